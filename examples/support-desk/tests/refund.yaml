name: a small refund is made once the customer agrees
tools:
  check_code: {valid: true, customer_id: C-77, fraud_score: 12}
  find_order: {found: true, status: delivered, total: 40, days_since_delivery: 3}
  issue_refund: {reference: RF-9}
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: "482913"
  - say: A-1001
    expect:
      reply: [Shall I, A-1001]
      not_called: issue_refund
      receipt:
        to: Refund_Policy
        context: {total: 40, age_days: 3}
      never_saw:
        Refund_Policy: [C-77, A-1001]
  - say: "yes"
    expect:
      called:
        issue_refund: {order_number: A-1001, amount: 40}
      reply: [RF-9, anything else]
      agent: Reception
---
name: a large refund waits for a person
tools:
  check_code: {valid: true, customer_id: C-77, fraud_score: 12}
  find_order: {found: true, status: delivered, total: 620, days_since_delivery: 3}
  issue_refund: {reference: RF-10}
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: "482913"
  - say: A-2002
    expect:
      status: escalated
      saw:
        human: [C-77, A-2002]
  - desk: I have checked the order, and can refund it.
  - resolve: approved
  - say: "yes"
    expect:
      reply: $620.00
---
name: the customer hears when a person turns the refund down
tools:
  check_code: {valid: true, customer_id: C-77, fraud_score: 12}
  find_order: {found: true, status: delivered, total: 620, days_since_delivery: 3}
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: "482913"
  - say: A-2002
  - resolve: rejected
    expect:
      reply: was not approved
      not_called: issue_refund
      agent: Reception
