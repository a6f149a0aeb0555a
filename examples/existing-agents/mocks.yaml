# Stand-ins for the two specialists, so that `baton chat --mocks` needs no Python and no model.
# Try "I need to change my flight" or "my suitcase is lost".
tools:
  Rebooking: {say: You now fly on Friday at 09:40., values: {departure: "Friday 09:40"}}
  Lost_Luggage: {say: I have opened claim LL-3071., values: {claim_number: LL-3071}}
