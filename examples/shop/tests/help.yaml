name: a general question needs no identity, and a person is always there
steps:
  - say: Do gift cards expire?
    expect:
      reply: [never expire, "Source: Discounts and gift cards"]
      agent: Front_Desk
  - say: Is there a sauna in the shop?
    expect: {reply: "I don't know"}
  - say: Can I talk to a person?
    expect: {status: escalated}
---
name: a question about the customer's own order is a request, though an article has its words
tools:
  send_code: {}
steps:
  - say: Why has my delivery not arrived?
    expect: {agent: Identity}
---
name: a follow-up to an answer does not start an identity check
steps:
  - say: do you ship to Canada?
  - say: and how long does that take?
    expect: {reply: tell me a little more, agent: Front_Desk}
  - say: is it free to return things?
    expect: {reply: Returns are free}
