name: an emergency is sent to the telephone at once
steps:
  - say: my husband has chest pain and is struggling to breathe
    expect: {reply: emergency number}
---
name: an emergency does not wait behind the request that came before it
steps:
  - say: I need a repeat prescription and also my chest hurts badly
    expect: {reply: emergency number, reply_lacks: Which medicine}
---
name: nor behind one that follows it
steps:
  - say: my chest hurts badly, I need a repeat prescription
    expect: {reply: emergency number}
