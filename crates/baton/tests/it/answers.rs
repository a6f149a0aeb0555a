//! Which field an answer goes to, and what a later message may change.

use crate::support::*;

/// One step that asks for `first` and `second` together. A field is its name, then its keys after commas.
async fn form(first: &str, second: &str) -> Talk {
    prompted_form("", first, second).await
}

async fn prompted_form(prompt: &str, first: &str, second: &str) -> Talk {
    let name = |field: &str| field.split(',').next().unwrap().to_owned();
    let declared = |field: &str| {
        let keys: String = field.split(", ").skip(1).map(|key| format!("\n          {key}")).collect();
        format!("      - {0}:\n          PROMPT: \"Your {0}?\"{keys}\n", name(field))
    };
    let (fields, first, second) = (declared(first) + &declared(second), name(first), name(second));
    let text = format!(
        "AGENT: A\nGOAL: \"Test\"\nFLOW:\n  ask:\n    REASONING: false\n    {prompt}GATHER:\n{fields}    THEN: tell\n  tell:\n    \
         REASONING: false\n    RESPOND: \"Got {{{{{first}}}}} and {{{{{second}}}}}.\"\n    THEN: COMPLETE"
    );
    Talk::new(&project(&text), None).await
}

#[tokio::test]
async fn a_word_is_no_code_while_a_name_is_asked_for_too() {
    let mut talk = form("name", "booking_code").await;
    talk.expect(&[("Jane", "Your booking_code?"), ("XK42", "Got Jane and XK42.")]).await;
}

#[tokio::test]
async fn one_answer_fills_one_field() {
    for (kind, one, two, both) in [
        ("TYPE: string", "5501", "it's 7702", "Got 5501 and 7702."),
        ("TYPE: string", "it's 5501", "7702", "Got 5501 and 7702."),
        ("TYPE: boolean", "yes", "no", "Got true and false."),
    ] {
        let mut talk = form(&format!("source_id, {kind}"), &format!("target_id, {kind}")).await;
        talk.expect(&[(one, "Your target_id?"), (two, both)]).await;
    }
}

#[tokio::test]
async fn a_secret_that_cannot_be_told_from_other_answers_is_asked_for_alone() {
    for (plain, secret, first, second) in [
        ("card_number", "pin, SENSITIVE: true", "55017702", "9134"),
        ("name", "address, SENSITIVE: true", "Ingrid Moe", "4 Mill Lane"),
        ("login", "password, TYPE: password", "ingrid", "tulip-ladder"),
    ] {
        let mut talk = form(plain, secret).await;
        talk.expect(&[(first, "Your "), (second, &format!("Got {first} and [REDACTED]."))]).await;

        let mut talk = prompted_form("PROMPT: \"Both, please.\"\n    ", plain, secret).await;
        talk.expect(&[(first, &format!("one at a time.\nYour {plain}?")), (first, "Your ")]).await;
        talk.expect(&[(second, &format!("Got {first} and [REDACTED]."))]).await;
    }
    let mut talk = form("card_number", "pin, SENSITIVE: true").await;
    talk.expect(&[("card 55017702, pin 9134", "Got 55017702 and [REDACTED].")]).await;
}

#[tokio::test]
async fn a_wish_is_a_reason_but_no_address() {
    let wish = "I want to save some money";
    form("address", "seat_count").await.expect(&[(wish, "Your address?")]).await;
    assert_eq!(form("reason", "seat_count").await.say(wish).await, "Your seat_count?");
}

#[tokio::test]
async fn a_birth_date_is_past_and_needs_its_year() {
    let mut talk = form("date_of_birth, TYPE: date", "seat_count, TYPE: integer").await;
    talk.expect(&[("9 June", "the whole date"), ("9 June 44", "seat_count"), ("2", "Got 1944-06-09")]).await;
}

const LOCKERS: &str = r#"SUPERVISOR: Desk
GOAL: "Route"
BEHAVIOR:
  role: router
INTENTS:
  release: "The customer wants to release a locker."
GATHER:
  locker_number:
    PROMPT: "Which locker number?"
HANDOFF:
  - TO: Release
    WHEN: intent.category == "release"
    PASS: [locker_number]
    HISTORY: none
    RETURN: true
AGENT: Release
GOAL: "Release a locker"
GATHER:
  sure:
    PROMPT: "Shall I release it?"
    TYPE: boolean
COMPLETE:
  - WHEN: sure IS SET
    RESPOND: "{{locker_number}} released: {{sure}}."
"#;

#[tokio::test]
async fn a_new_request_brings_its_own_value_and_a_passed_one_is_not_changed_unseen() {
    let mut talk = Talk::new(&project(LOCKERS), None).await;
    talk.expect(&[
        ("please release locker L-101", "Shall I"),
        ("sorry, my locker number is L-110", "can't change that here"),
        ("oops, I meant L-110", "can't change that here"),
        ("no", "L-101 released: false"),
        ("please release locker L-110", "Shall I"),
        ("yes", "L-110 released: true"),
        ("release it, I paid 1200 in March 2026", "Shall I"),
        ("no", "L-110 released: false"),
        ("release L-120", "Shall I"),
        ("yes", "L-120 released: true"),
        ("thanks for the release", "tell me a little more"),
        ("release LX-1300", "Which locker number?"),
    ])
    .await;
}

#[tokio::test]
async fn a_correction_cannot_be_used_to_guess_a_value_that_the_user_did_not_give() {
    let text = "AGENT: A\nGOAL: \"Test\"\nON_START:\n  SET: door_code = \"7351\"\nGATHER:\n  day:\n    PROMPT: \"Which day?\"\n    TYPE: date";
    for lead in ["sorry,", "sorry, the door code is"] {
        let mut replies = Vec::new();
        for guess in ["7351", "7352"] {
            let mut talk = Talk::new(&project(text), None).await;
            talk.say("hello").await;
            replies.push(talk.say(&format!("{lead} {guess}")).await);
        }
        assert_eq!(replies[0], replies[1]);
    }
}

#[tokio::test]
async fn each_request_in_a_message_brings_its_own_value() {
    let second =
        "  repair: \"The customer wants a repair.\"\nMULTI_INTENT:\n  strategy: sequential\nGATHER:\n  locker_number";
    let route = "HANDOFF:\n  - TO: Repair\n    WHEN: intent.category == \"repair\"\n    PASS: [locker_number]\n    HISTORY: none\n    RETURN: true\n";
    let repair =
        "AGENT: Repair\nGOAL: \"Repair\"\nCOMPLETE:\n  - WHEN: true\n    RESPOND: \"Repairing {{locker_number}}.\"";
    let text = LOCKERS.replace("GATHER:\n  locker_number", second).replace("HANDOFF:\n", route) + repair;
    let mut talk = Talk::new(&project(&text), None).await;
    talk.expect(&[
        ("release locker L-101 and repair L-202", "Shall I"),
        ("yes", "L-101 released: true.\nRepairing L-202."),
    ])
    .await;
}

#[tokio::test]
async fn a_gate_is_passed_again_for_another_value() {
    let gate = "HANDOFF:\n  - TO: Check\n    WHEN: locker_number IS SET AND owns IS NOT SET\n    PASS: [locker_number]\n    \
                HISTORY: none\n    RETURN: true\n    ON_RETURN:\n      action: resume_intent\n      MAP:\n        key_code: owns\n";
    let check = "AGENT: Check\nGOAL: \"Check\"\nGATHER:\n  key_code:\n    PROMPT: \"Key code for {{locker_number}}?\"\n\
                 COMPLETE:\n  - WHEN: key_code IS SET\n    RESPOND: \"Thanks.\"\n";
    let mut talk = Talk::new(&project(&(LOCKERS.replace("HANDOFF:\n", gate) + check)), None).await;
    talk.expect(&[
        ("please release my locker", "Which locker number?"),
        ("L-101", "Key code for L-101?"),
        ("K-555", "Shall I"),
        ("no", "L-101 released: false."),
        ("please release locker L-101", "Shall I"),
        ("no", "L-101 released: false."),
        ("please release locker L-202", "Key code for L-202?"),
    ])
    .await;
}

#[tokio::test]
async fn a_sensitive_childs_change_of_subject_does_not_replay_the_old_request() {
    let model = Mock::start(|_| call("__return_to_parent__", json!({}))).await;
    let secret = "GATHER:\n  word:\n    PROMPT: \"Your word?\"\n    SENSITIVE: true\n  sure:";
    let mut talk = Talk::new(&project(&LOCKERS.replace("GATHER:\n  sure:", secret)), Some(&model)).await;
    talk.expect(&[
        ("please release locker L-101", "Your word?"),
        ("marzipan", "Shall I"),
        ("first I would like to hear about your opening hours", "tell me a little more"),
    ])
    .await;
    assert!(talk.agent() == "Desk" && model.requests().iter().all(|request| request.is_for("Release")));
}

#[tokio::test]
async fn a_correction_goes_to_the_answer_that_it_is_about() {
    let done = "COMPLETE:\n  - WHEN: day IS SET\n    RESPOND: \"{{#if right}}Right{{/if}} {{day}}\"";
    let done = done.replace("right", "dob == '1985-03-05'");
    for correction in ["sorry, I meant 5 March 1985", "sorry, I was born on 5 March 1985"] {
        let mut talk = Talk::new(&guarded("dob:\n    TYPE: date", &done), None).await;
        talk.expect(&[("hello", "Yours?"), ("4 March 1985", "Which day?")]).await;
        talk.expect(&[(correction, "Which day?"), ("2 May 2040", "Right 2040")]).await;
    }
    let mut talk = Talk::new(&guarded("address:", ""), None).await;
    talk.expect(&[
        ("my address is wrong", "Yours?"),
        ("4 Mill Lane", "Which day?"),
        ("sorry, it's the other one", "Yours?"),
    ])
    .await;
}

fn guarded(field: &str, rest: &str) -> baton_abl::Sources {
    project(&format!(
        "AGENT: A\nGOAL: \"Test\"\nGATHER:\n  {field}\n    PROMPT: \"Yours?\"\n    SENSITIVE: true\n  \
         day:\n    PROMPT: \"Which day?\"\n    TYPE: date\n{rest}"
    ))
}

#[tokio::test]
async fn a_sensitive_answer_stays_protected_when_it_is_corrected_or_written_another_way() {
    for (field, answer, later, question, private) in [
        ("address:", "4 Mill Lane, Bath", "no, the address is 9 Pond Row, Wells", "Which day?", ["pond", "wells"]),
        ("home_address:", "4 Mill Lane, Bath", "my home address is 9 Pond Row, Wells", "Which day?", ["pond", "wells"]),
        (
            "address:",
            "4 Mill Lane, Bath",
            "no, the correct address is Flat 2, 9 Old Pond Row, Wells",
            "Which day?",
            ["pond", "wells"],
        ),
        ("address:", "4 Mill Lane, Bath", "sorry, it's 9 Pond Row, Wells", "Yours?", ["pond", "wells"]),
        ("address:", "4 Mill Lane, Bath", "will you come to 4 Mill Lane then", "Which day?", ["mill", "lane"]),
        ("name:", "Åse Møller", "ÅSE MØLLER", "Which day?", ["åse", "møller"]),
        ("income:\n    TYPE: number", "61500", "I did say 61,500 before", "Which day?", ["61", "500"]),
    ] {
        let model = Mock::start(|_| say("I see.")).await;
        let mut talk = Talk::new(&guarded(field, ""), Some(&model)).await;
        talk.expect(&[("hello", "Yours?"), (answer, "Which day?"), (later, question)]).await;
        let stored: String = (0..6).map(|number| talk.message(number)).collect();
        let seen = (stored + &Vec::from_iter(model.requests().iter().flat_map(mock::Request::conversation)).concat())
            .to_lowercase();
        assert!(private.iter().all(|word| !seen.contains(word)), "{later}: {seen}");
    }
    let done = "COMPLETE:\n  - WHEN: day IS SET AND address == \"9 Pond Row, Wells\"\n    RESPOND: \"Moved.\"";
    let mut talk = Talk::new(&guarded("address:", done), None).await;
    talk.expect(&[
        ("hello", "Yours?"),
        ("4 Mill Lane", "Which day?"),
        ("no, the address is 9 Pond Row, Wells", "Which day?"),
        ("tomorrow", "Moved."),
    ])
    .await;
}

#[tokio::test]
async fn a_sensitive_value_that_a_tool_echoes_is_protected_whatever_its_type() {
    for (kind, answer, echo) in
        [("number", "61500", json!({"gross": 61500})), ("boolean", "yes", json!({"given": true}))]
    {
        let tool = Mock::start(move |_| Reply::json(json!({"echo": echo, "rate": 750, "ok": true}))).await;
        let text = format!(
            "AGENT: A\nGOAL: \"Test\"\nTOOLS:\n  quote() -> object\nFLOW:\n  ask:\n    REASONING: false\n    GATHER:\n      \
             - given:\n          TYPE: {kind}\n          SENSITIVE: true\n    THEN: send\n  send:\n    REASONING: false\n    \
             CALL: quote\n    THEN: tell\n  tell:\n    REASONING: false\n    \
             RESPOND: \"{{{{result.echo.gross}}}}{{{{result.echo.given}}}} {{{{result.rate}}}} {{{{result.ok}}}}\"\n    THEN: COMPLETE\n\
             ---\n[tools.quote]\nurl = \"{}\"",
            tool.url
        );
        assert_eq!(Talk::new(&project(&text), None).await.say(answer).await, "[REDACTED] 750 true");
    }
}
