name: two items are returned, with a question on the way
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-1984, title: Hiking clothes, status: delivered}]
  list_items: [Rain jacket, Hiking boots, Wool socks]
  start_return: {reference: RT-5120}
steps:
  - say: I want to send some things back
  - say: kim@example.org
  - say: "482913"
    expect:
      agent: Returns
      never_saw: {Returns: kim@example.org}
  - say: the hiking clothes
  - say: Are returns free?
    expect:
      reply: [prepaid label, "Source: Returns", Which items]
  - say: the jacket and the socks
    expect: {not_called: start_return}
  - say: yes please
    expect:
      called: {start_return: {order: B-1984, items: [Rain jacket, Wool socks]}}
      reply: RT-5120
---
name: a customer who is checked once can track, redirect and cancel
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders:
    - {number: B-2207, title: Dome tent, status: being packed}
    - {number: B-2215, title: Camping stove, status: waiting for stock}
  change_address: {}
  cancel_order: {total: 55}
steps:
  - say: Where is my order?
  - say: kim@example.org
  - say: "482913"
    expect: {reply: "Dome tent (B-2207): being packed"}
  - say: I gave the wrong address
    expect: {agent: Addresses, not_called: send_code}
  - say: the tent
  - say: 14 Mill Lane, Boise, ID 83702
  - say: "yes"
    expect:
      called: {change_address: {order: B-2207, address: "14 Mill Lane, Boise, ID 83702"}}
  - say: I want to cancel an order
  - say: the second one
  - say: "yes"
    expect:
      called: {cancel_order: {customer_id: C-77, order: B-2215}}
---
name: a change of mind at the approval is asked about, and boots are no request for a person
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-1984, title: Hiking clothes, status: delivered}]
  list_items: [Rain jacket, Hiking boots, Wool socks]
  start_return: {reference: RT-1}
steps:
  - say: start a return
  - say: kim@example.org
  - say: "482913"
  - say: "1"
  - say: jacket and boots
  - say: actually not the boots
    expect: {agent: Returns, reply: "Which items", not_called: start_return}
  - say: the jacket
  - say: "yes"
    expect: {called: {start_return: {items: [Rain jacket]}}}
---
name: a request that the customer had to pick is kept while they are checked
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2041, title: Two-person tent, status: packed}, {number: B-2050, title: Gas stove, status: packed}]
steps:
  - say: cancel my tent
    expect: {reply: Is it about this}
  - say: "yes"
  - say: kim@exmaple.org
  - say: oh typo, it's kim@example.org
    expect: {reply: Which e-mail address}
  - say: kim@example.org
  - say: "482913"
    expect: {agent: Cancellations}
  - say: tent first then
    expect: {reply_lacks: Source}
---
name: a request that comes with an answer is offered once the first is done
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2041, title: Two-person tent, status: packed}, {number: B-2050, title: Gas stove, status: packed}]
  cancel_order: {total: 55}
steps:
  - say: cancel my order
  - say: kim@example.org
  - say: "482913"
  - say: the gas stove
  - say: yes, and I also want to track my other parcel
    expect: {agent: Cancellations, not_called: cancel_order, reply: [your other request, Shall I cancel]}
  - say: ok never mind, yes
    expect: {agent: Cancellations, not_called: cancel_order, reply: Shall I cancel}
  - say: yes that one
    expect: {called: {cancel_order: {order: B-2050}}, reply: "your other request (order status)"}
  - say: "yes"
    expect: {reply: "Two-person tent (B-2041): packed", never_saw: {Front_Desk: my other parcel}}
---
name: a request in place of the first is taken up at once
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2041, title: Two-person tent, status: packed}, {number: B-2050, title: Gas stove, status: packed}]
steps:
  - say: cancel my order
  - say: kim@example.org
  - say: "482913"
  - say: the gas stove. Actually, I want to change the delivery address instead
    expect: {agent: Addresses, not_called: cancel_order, reply_lacks: your other request}
---
name: the second request of a first message is offered too
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2041, title: Two-person tent, status: packed}]
  cancel_order: {total: 55}
steps:
  - say: cancel my order and tell me where my parcel is
  - say: kim@example.org
  - say: "482913"
  - say: the tent
  - say: "yes"
    expect: {reply: 'You also said: "tell me where my parcel is"'}
