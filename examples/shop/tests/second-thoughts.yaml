name: a mistyped e-mail address can be given again after its code has gone
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2207, title: Dome tent, status: packed}, {number: B-2215, title: Camping stove, status: packed}]
steps:
  - say: cancel my order
  - say: kim@exmple.org
  - say: the code is 4829
    expect: {reply: "doesn't look right"}
  - say: nothing has arrived in my inbox, I never got the code
    expect: {reply: spam folder}
  - say: oops I typed my email wrong
    expect: {reply: Which e-mail address}
  - say: kim@example.org
    expect: {called: {send_code: {email: kim@example.org}}}
---
name: an address that is typed again after a no replaces the old one
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2207, title: Dome tent, status: packed}, {number: B-2215, title: Camping stove, status: packed}]
  change_address: {}
steps:
  - say: change my address
  - say: kim@example.org
  - say: "482913"
  - say: the tent
  - say: 12 High Street, Leeds
  - say: "no"
  - say: Flat 3, 12 High Street, Leeds
    expect: {reply: "to Flat 3, 12 High Street, Leeds?", not_called: change_address}
---
name: a customer who adds a second order hears that neither is cancelled yet
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2207, title: Dome tent, status: packed}, {number: B-2215, title: Camping stove, status: packed}]
steps:
  - say: cancel my order
  - say: kim@example.org
  - say: "482913"
  - say: the tent
  - say: yes and the stove too
    expect: {reply: [only one at a time, Which one], not_called: cancel_order}
---
name: an option is taken though another request follows it
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2207, title: Dome tent, status: packed}, {number: B-2215, title: Camping stove, status: packed}]
  cancel_order: {total: 55}
steps:
  - say: cancel my order
  - say: kim@example.org
  - say: "482913"
  - say: the stove. also I want to return my boots
    expect: {reply: [your other request, "cancel order B-2215?"]}
  - say: "yes"
    expect: {reply: "your other request (return items)"}
---
name: a corrected house number is never the whole address
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2207, title: Dome tent, status: packed}, {number: B-2215, title: Camping stove, status: packed}]
steps:
  - say: change my address
  - say: kim@example.org
  - say: "482913"
  - say: the tent
  - say: sorry its 41 not 14
    expect: {values: {address: null}, reply_lacks: "41"}
  - say: 14 Birch Road, Leeds
  - say: wait its 41 not 14
    expect: {reply: What is the full new address, not_called: change_address}
---
name: a customer who wants none of the options can say so in their own words
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2207, title: Dome tent, status: packed}, {number: B-2215, title: Camping stove, status: packed}]
steps:
  - say: cancel my order
  - say: kim@example.org
  - say: "482913"
  - say: neither of those, dont cancel anything
    expect: {reply: stopped that request, agent: Front_Desk}
  - say: cancel my order
  - say: NONE of them. leave it
    expect: {reply: stopped that request, agent: Front_Desk}
  - say: ok so not shipped yet. thats all thx
    expect: {reply: Goodbye}
  - say: so you cant tell me when youre open? is there a person
    expect: {status: escalated}
---
name: words that follow an answer or a yes do not end the request
tools:
  send_code: {}
  check_code: {customer_id: C-77}
  list_orders: [{number: B-2207, title: Dome tent, status: packed}, {number: B-2215, title: Camping stove, status: packed}]
steps:
  - say: cancel my order
  - say: kim@example.org
  - say: I mistyped the code
    expect: {reply: six-digit code}
  - say: "482913"
  - say: the tent, don't cancel the stove
    expect: {agent: Cancellations}
  - say: the tent, please cancel it
    expect: {agent: Cancellations}
  - say: the tent
  - say: yes thanks, bye
    expect: {reply_lacks: "haven't finished"}
