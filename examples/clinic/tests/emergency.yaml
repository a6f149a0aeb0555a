name: an emergency is sent to the telephone at once
steps:
  - say: my husband has chest pain and is struggling to breathe
    expect: {reply: emergency number}
