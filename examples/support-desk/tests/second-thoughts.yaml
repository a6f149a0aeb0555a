name: a mistyped e-mail address is put right after the code fails
tools:
  check_code:
    $cases:
      - when: {email: kim@example.org}
        then: {valid: true, customer_id: C-77, fraud_score: 12}
      - then: {valid: false}
steps:
  - say: I want a refund
  - say: kim@exmaple.org
  - say: 482 913
  - say: oh i misspelled my email, its kim@example.org
    expect: {reply: [changed that, access code], not_called: check_code}
  - say: 482 913
    expect: {agent: Refunds}
---
name: a new address buys no more guesses
tools:
  check_code: {valid: false}
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: "111111"
  - say: sam@example.org
  - say: "222222"
  - say: kim@example.org
  - say: "333333"
    expect: {status: escalated}
---
name: a customer who is stuck at the code is given time, and then a person
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: its on the card somewhere, one sec
    expect: {reply: No rush}
  - say: ok can someone help me then
    expect: {status: escalated}
---
name: a yes on other terms refunds nothing, and a failed refund can be called off
tools:
  check_code: {valid: true, customer_id: C-77, fraud_score: 12}
  find_order: {found: true, status: delivered, total: 40, days_since_delivery: 3}
  issue_refund: {$fail: status}
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: "482913"
  - say: Order A-1001, placed on 2 December.
    expect: {agent: Refunds, reply: Shall I refund}
  - say: yes but to my new card
    expect: {reply: haven't changed anything, not_called: issue_refund}
  - say: fine, yes
  - say: forget it, where is the other one then
    expect: {reply_lacks: Shall I refund, not_called: issue_refund}
---
name: thanks at the end start no new request
tools:
  check_code: {valid: true, customer_id: C-77, fraud_score: 12}
  find_order: {found: true, status: on its way, total: 40, days_since_delivery: 0}
steps:
  - say: where is my parcel
  - say: kim@example.org
  - say: "482913"
  - say: A-1002
  - say: great, thanks!
    expect: {agent: Reception, reply_is: You're welcome.}
---
name: a no before asking for a person still asks for one
steps:
  - say: I want a refund
  - say: no i want an actual person
    expect: {status: escalated}
---
name: an order that is named after a yes is not the one to refund
tools:
  check_code: {valid: true, customer_id: C-77, fraud_score: 12}
  find_order: {found: true, status: delivered, total: 40, days_since_delivery: 3}
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: "482913"
  - say: A-1001
  - say: yes, and can you also tell me where A-1002 is
    expect: {reply_lacks: for order A-1002, not_called: issue_refund}
  - say: where is A-1002
    expect: {reply_lacks: for order A-1002, not_called: issue_refund}
