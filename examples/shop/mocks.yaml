# Try it:  baton chat examples/shop --mocks
#
# Ask "do you ship to Canada?", or track, cancel, return or redirect an order. Then give:
#
#   e-mail  kim@example.org
#   code    482913             any other is wrong
tools:
  send_code: {}
  check_code:
    $cases:
      - when: {email: kim@example.org, code: "482913"}
        then: {customer_id: C-77}
      - then: {}

  list_orders:
    $cases:
      - when: {stage: unshipped}
        then:
          - &tent {number: B-2207, title: Dome tent, status: being packed}
          - &stove {number: B-2215, title: Camping stove, status: waiting for stock}
      - when: {stage: delivered}
        then:
          - &clothes {number: B-1984, title: Hiking clothes, status: delivered on Monday}
      - then: [*clothes, *tent, *stove]
  list_items: [Rain jacket, Hiking boots, Wool socks]

  cancel_order:
    $cases:
      - when: {order: B-2207}
        then: {total: 240}
      - then: {total: 55}
  change_address: {}
  start_return: {reference: RT-5120}
