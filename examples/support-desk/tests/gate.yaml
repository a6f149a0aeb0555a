name: a verified customer's first request is taken up again
tools:
  check_code: {valid: true, customer_id: C-77, fraud_score: 12}
  find_order: {found: true, status: on its way, total: 40, days_since_delivery: 0}
steps:
  - say: Where is my parcel? It is for my aunt's birthday
    expect:
      agent: Verifier
  - say: kim@example.org
  - say: "482913"
    expect:
      called:
        check_code: {email: kim@example.org, access_code: "482913"}
      agent: Orders
      receipt:
        to: Orders
        context: {customer_id: C-77}
  - say: A-1001
    expect:
      reply: Order A-1001 is on its way.
      never_saw:
        Orders: [aunt, kim@example.org, "482913", fraud_score]
        Reception: "482913"
---
name: three wrong codes end at a person, and no order is looked up
tools:
  check_code: {valid: false}
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: "111111"
    expect:
      reply: does not match
  - say: "222222"
  - say: "333333"
    expect:
      status: escalated
      agent: Verifier
      not_called: find_order
      never_saw:
        human: ["333333", I want a refund]
---
name: a risky account is not let in, even with the right code
tools:
  check_code: {valid: true, customer_id: C-13, fraud_score: 95}
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: "482913"
    expect:
      status: escalated
      values: {verified_id: null}
---
name: a customer who is not verified can still reach a person
steps:
  - say: can I talk to someone
    expect: {agent: Help_Desk, status: escalated}
---
name: a question about the code does not replace the request
tools:
  check_code: {valid: true, customer_id: C-77, fraud_score: 12}
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: where do I find the code
    expect: {reply: "can't answer that"}
  - say: "482913"
    expect: {agent: Refunds}
