name: the pharmacy gets the medicine and the birth date, and none of the talk
tools:
  Pharmacy: {say: It will be ready on Friday.}
steps:
  - say: I need to refill my prescription, my back is worse again
  - say: Naproxen
  - say: 3 April 1980
    expect:
      reply: ready on Friday
      called:
        Pharmacy: {medicine: Naproxen, date_of_birth: "1980-04-03"}
      never_saw:
        Pharmacy: my back
---
name: the patient is told when the pharmacy is down
tools:
  Pharmacy: {$fail: timeout}
steps:
  - say: I need to refill my prescription
  - say: Naproxen
  - say: 3 April 1980
    expect:
      reply: cannot be reached
      agent: Welcome
---
name: a medicine is not guessed from half of an answer
steps:
  - say: I need a repeat prescription
  - say: the blood pressure ones, ramipril 5mg
    expect: {values: {medicine: null}}
---
name: a patient can try again without saying it all again
tools:
  Pharmacy: {$fail: unreachable}
steps:
  - say: I need to refill my prescription
  - say: Naproxen
  - say: 3 April 1980
  - say: can you try again?
    tools:
      Pharmacy: {say: It will be ready on Friday.}
    expect: {reply: ready on Friday, called: {Pharmacy: {medicine: Naproxen}}}
---
name: asking after a prescription does not order another
steps:
  - say: has my prescription been sent yet
    expect: {reply: telephone your branch, not_called: Pharmacy}
---
name: what a medicine is for is not taken for its name
steps:
  - say: i need to refill my prescription
  - say: cant remember the name, the little white ones for blood pressure
  - say: its for my blood pressure
    expect: {values: {medicine: null}}
---
name: a second medicine is not dropped without a word
steps:
  - say: repeat prescription please
  - say: ramipril and also my inhaler
    expect: {values: {medicine: null}, reply: Did you mean}
