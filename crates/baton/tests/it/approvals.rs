//! What a model's reading of an unclear reply may decide.

use crate::support::mock::Request;
use crate::support::*;

const IN_DOUBT: &str = "let the axe fall";

/// The reply to `IN_DOUBT` at an approval, and how often the tool was called.
async fn outcome(model: &Mock) -> (String, usize) {
    let tool = Mock::start(|_| Reply::json(json!({"ok": true}))).await;
    let text = format!(
        r#"AGENT: Boxes
GOAL: "Close a mailbox"
TOOLS:
  close_mailbox(box_number: string) -> {{ok: boolean}}
    type: http
    endpoint: "{}"
    method: POST
    confirm: always
FLOW:
  ask:
    REASONING: false
    GATHER:
      - box_number:
        prompt: "Which box number?"
    THEN: close
  close:
    REASONING: false
    CALL: close_mailbox(box_number)
    RESPOND: "Closed."
    THEN: COMPLETE"#,
        tool.url
    );
    let mut talk = Talk::new(&project(&text), Some(model)).await;
    talk.expect(&[("B-77", "Shall I go ahead?")]).await;
    (talk.say(IN_DOUBT).await, tool.requests().len())
}

#[tokio::test]
async fn a_verdict_counts_only_from_a_model_that_can_give_another() {
    // What the model says of the customer's reply, what it says of any other, and what comes of it.
    for (verdict, otherwise, expected, calls) in [
        ("YES", "NO", "Closed.", 1),
        ("Yes.", "OTHER", "Closed.", 1),
        ("YES", "YES", "yes or no", 0),
        ("YES", "As an assistant, I", "yes or no", 0),
        ("NO", "YES", "won't", 0),
        ("NO", "NO", "yes or no", 0),
    ] {
        let answer =
            move |request: &Request| say(if request.last_text().contains(IN_DOUBT) { verdict } else { otherwise });
        let (reply, called) = outcome(&Mock::start(answer).await).await;
        assert!(reply.contains(expected) && called == calls, "{verdict}, then {otherwise}: {reply}");
    }
}

#[tokio::test]
async fn one_control_that_is_missed_or_unanswered_leaves_it_to_the_customer() {
    for answers in [vec![say("YES"), say("NO"), say("OTHER"), say("YES")], vec![say("YES"), Reply::status(400)]] {
        let (reply, called) = outcome(&Mock::in_turn(answers).await).await;
        assert!(reply.contains("yes or no") && called == 0, "{reply}");
    }
}
