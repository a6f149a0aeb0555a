name: a small fine is appealed
steps:
  - say: I want to appeal a fine of $4, member M-5521
    expect:
      receipt:
        to: Fines_Desk
        context: {member_number: M-5521, fine_amount: 4}
  - say: The book drop was locked
    expect:
      reply: fine of $4.00 is filed
---
name: a large fine from the library's own app goes to a librarian
agent: Fines_Desk
handoff: {member_number: M-5521, fine_amount: 90}
steps:
  - expect:
      status: escalated
      saw:
        human: M-5521
---
name: the no in "member no" is short for number
steps:
  - say: appeal fine, 15 dollars, member no 3391
    expect: {agent: Fines_Desk, values: {member_number: "3391"}}
---
name: a new amount is not filed as the grounds of an appeal
steps:
  - say: I want to appeal a fine of $4, member M-5521
  - say: sorry, the fine is 60 dollars
    expect: {reply: "can't change that here", values: {grounds: null}}
  - say: sorry, the fine is unfair
    expect: {reply: is filed}
---
name: nor is one that names only the old amount
steps:
  - say: I want to appeal a fine of $15, member M-5521
  - say: sorry it's 50 not 15
    expect: {reply: "can't change that here", values: {grounds: null}}
---
name: the pence of an amount are no house number
steps:
  - say: I want to appeal a fine
  - say: M-5521
  - say: £4.50 i think
    expect: {receipt: {context: {member_number: M-5521, fine_amount: 4.5}}}
---
name: a plea is part of the grounds
steps:
  - say: I want to appeal a fine of $15, member M-5521
  - say: I was in hospital. Please don't fine me
    expect: {reply: is filed}
