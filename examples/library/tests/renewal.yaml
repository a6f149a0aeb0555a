name: a renewal passes the member number, and keeps the PIN from every model
steps:
  - say: I want to renew a loan, I am on holiday in Tromsø
  - say: M-5521
    expect:
      agent: Renewals_Desk
      receipt:
        context: {member_number: M-5521}
        withheld: [{key: late_returns, reason: hidden}]
  - say: The Overstory
  - say: "12"
    expect:
      reply: four digits
  - say: "4711"
    expect:
      reply: The Overstory to be renewed for member M-5521
      status: completed
      never_saw:
        Renewals_Desk: [Tromsø, "4711"]
---
name: a new member number is not taken for a book
steps:
  - say: renew my book
  - say: M-5521
  - say: wait, my member number is M-5512
    expect: {reply: "can't change that here", values: {title: null}}
---
name: a second request is offered even though its route has no RETURN
steps:
  - say: I want to renew my book and also appeal a fine
  - say: M-5521
  - say: The Overstory
  - say: "4711"
    expect: {reply: "your other request (appealing a fine)", status: active}
  - say: "yes"
    expect: {reply: How much is the fine, never_saw: {Front_Desk: The Overstory}}
---
name: words that name no book are not taken for a title
steps:
  - say: renew my books
  - say: M-5521
  - say: all of them
    expect: {values: {title: null}}
