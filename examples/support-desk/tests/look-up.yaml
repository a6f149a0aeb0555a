name: an unknown order is told apart from one that could not be looked up
tools:
  check_code: {valid: true, customer_id: C-77, fraud_score: 12}
  find_order:
    $cases:
      - when: {order_number: A-5000}
        then: {$fail: unreachable}
      - then: {found: false}
steps:
  - say: Where is my parcel?
  - say: kim@example.org
  - say: "482913"
  - say: A-9999
    expect:
      reply: cannot find order A-9999
  - say: A-5000
    expect:
      reply: could not look that order up
      reply_lacks: cannot find
      agent: Reception
  - say: I want a refund
    expect:
      agent: Refunds
      not_called: check_code
  - say: A-9999
    expect:
      reply: cannot find order A-9999
  - say: A-5000
    expect:
      reply: could not look that order up
      reply_lacks: cannot find
---
name: a code that could not be checked is not called wrong
tools:
  check_code: {$fail: timeout}
steps:
  - say: I want a refund
  - say: kim@example.org
  - say: "482913"
    expect:
      reply: could not check your code
      reply_lacks: does not match
  - say: "482913"
    tools:
      check_code: {valid: true, customer_id: C-77, fraud_score: 12}
    expect:
      agent: Refunds
---
name: a German conversation is answered in German
language: de
tools:
  check_code: {valid: true, customer_id: C-77, fraud_score: 12}
  find_order: {found: true, status: on its way, total: 65, days_since_delivery: 0}
steps:
  - say: Wo ist mein Paket?
  - say: kim@example.org
  - say: "482913"
  - say: A-1002
    expect:
      reply: [Die Bestellung A-1002 ist unterwegs., sonst noch etwas]
