name: a customer picks a time
steps:
  - say: hello
  - say: This afternoon
    expect: {reply: 2 pm, status: completed}
---
name: a person agrees any other time
steps:
  - say: hello
  - say: Another time
    expect: {status: escalated}
