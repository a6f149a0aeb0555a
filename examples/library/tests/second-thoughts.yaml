name: a member who does not want to appeal gets no appeal
steps:
  - say: I want to appeal a fine
  - say: M-8080
  - say: $5
  - say: I dont want to appeal, I just want to pay it
    expect: {reply: stopped that request, reply_lacks: is filed}
