# Try it:  baton chat examples/support-desk --mocks
# Add `--language de` for the German in locales/, which is model-written.
#
# Ask "where is my parcel?" or say "I want a refund", then give:
#
#   e-mail  kim@example.org    the customer
#           sam@example.org    a risky account, which goes to a person
#           down@example.org   the code cannot be checked
#   code    482913             any other is wrong
#   order   A-1001             delivered, and refunded once you agree
#           A-1002             on its way
#           A-2002             too large to refund without a person
#           A-4000             found, but its refund fails
#           A-5000             the order system is down. Any other number is not found
tools:
  check_code:
    $cases:
      - when: {email: kim@example.org, access_code: "482913"}
        then: {valid: true, customer_id: C-77, fraud_score: 12}
      - when: {email: sam@example.org, access_code: "482913"}
        then: {valid: true, customer_id: C-13, fraud_score: 95}
      - when: {email: down@example.org}
        then: {$fail: unreachable}
      - then: {valid: false}

  find_order:
    $cases:
      - when: {order_number: A-1001}
        then: {found: true, status: delivered, total: 40, days_since_delivery: 3}
      - when: {order_number: A-1002}
        then: {found: true, status: on its way, total: 65, days_since_delivery: 0}
      - when: {order_number: A-2002}
        then: {found: true, status: delivered, total: 620, days_since_delivery: 3}
      - when: {order_number: A-4000}
        then: {found: true, status: delivered, total: 25, days_since_delivery: 9}
      - when: {order_number: A-5000}
        then: {$fail: unreachable}
      - then: {found: false}

  issue_refund:
    $cases:
      - when: {order_number: A-4000}
        then: {$fail: status}
      - then: {reference: RF-2291}
