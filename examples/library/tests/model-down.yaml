name: with its model down, the front desk still offers what it can do
steps:
  - say: hello
    model: [{fail: timeout}]
    expect: {reply: How can I help}
  - say: ich möchte mein Buch verlängern
    model: [{fail: timeout}]
    expect: {reply: renewing a loan}
  - say: renewing a loan
    expect: {reply: member number}
  - say: why do you need to know?
    model: [{fail: timeout}]
    expect: {reply: ["couldn't answer", member number]}
  - say: M-204
    expect: {agent: Renewals_Desk}
