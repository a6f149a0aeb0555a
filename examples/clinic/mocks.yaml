# Try it:  baton chat examples/clinic --mocks
#
# Say "I need to refill my prescription", then give:
#
#   medicine       Naproxen       or any other, which is ready on Friday
#                  Insulin        the pharmacy asks a question first
#                  Codeine        the pharmacy is down
#   date of birth  3 April 1980   or any other
#
# "What are your opening hours?" goes to Advice, which needs BATON_MODEL. Its branches are Harbour Road and Mill Lane.
tools:
  Pharmacy:
    $cases:
      - when: {medicine: Insulin}
        then: {say: "Would you like pens or vials?", continues: true}
      - when: {medicine: Codeine}
        then: {$fail: unreachable}
      - then: {say: It will be ready on Friday.}

  branch_details:
    $cases:
      - when: {branch: Harbour Road}
        then: {hours: Monday to Friday from 8 to 18, parking: behind the building}
      - when: {branch: Mill Lane}
        then: {hours: Monday to Saturday from 9 to 17, parking: on the street}
      - then: {$fail: status}
