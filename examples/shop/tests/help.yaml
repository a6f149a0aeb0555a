name: a general question needs no identity, and a person is always there
steps:
  - say: Do gift cards expire?
    expect:
      reply: [never expire, "Source: Discounts and gift cards"]
      agent: Front_Desk
  - say: Who is your chief executive?
    expect: {reply: "I don't know"}
  - say: Can I talk to a person?
    expect: {status: escalated}
