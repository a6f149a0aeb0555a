name: rebooking gets the booking reference, and not the reason
tools:
  Rebooking: {say: You now fly on Friday., values: {departure: Friday}}
steps:
  - say: I need to change my flight, because I am having surgery
  - say: QX7P2L
    expect:
      reply: fly on Friday
      agent: Reception
      values: {departure: Friday}
      called:
        Rebooking: {booking_reference: QX7P2L}
      never_saw:
        Rebooking: surgery
---
name: the luggage desk does not get the booking reference
values: {booking_reference: QX7P2L}
tools:
  Lost_Luggage: {say: What does the bag look like?, continues: true}
steps:
  - say: My suitcase is lost
  - say: kim@example.org
    expect:
      agent: Lost_Luggage
      never_saw:
        Lost_Luggage: QX7P2L
