//! What is stored of a sensitive answer. Which field an answer goes to is tested in `tests/fixtures/flows`.

use crate::support::*;

fn guarded(field: &str, kind: &str) -> baton_abl::Sources {
    project(&format!(
        r#"
AGENT: A
GOAL: "Test"
GATHER:
  {field}:
    {kind}
    PROMPT: "Yours?"
    SENSITIVE: true
  day:
    PROMPT: "Which day?"
    TYPE: date
"#
    ))
}

#[tokio::test]
async fn a_sensitive_answer_stays_protected_when_it_is_corrected_or_written_another_way() {
    for (field, answer, later, question, private) in [
        ("address", "4 Mill Lane, Bath", "no, the address is 9 Pond Row, Wells", "Which day?", ["pond", "wells"]),
        ("home_address", "4 Mill Lane, Bath", "my home address is 9 Pond Row, Wells", "Which day?", ["pond", "wells"]),
        (
            "address",
            "4 Mill Lane, Bath",
            "no, the correct address is Flat 2, 9 Old Pond Row, Wells",
            "Which day?",
            ["pond", "wells"],
        ),
        ("address", "4 Mill Lane, Bath", "sorry, it's 9 Pond Row, Wells", "Yours?", ["pond", "wells"]),
        ("address", "4 Mill Lane, Bath", "will you come to 4 Mill Lane then", "Which day?", ["mill", "lane"]),
        ("name", "Åse Møller", "ÅSE MØLLER", "Which day?", ["åse", "møller"]),
        ("income", "61500", "I did say 61,500 before", "Which day?", ["61", "500"]),
    ] {
        let model = Mock::start(|_| say("I see.")).await;
        let kind = if field == "income" { "TYPE: number" } else { "" };
        let mut talk = Talk::new(&guarded(field, kind), Some(&model)).await;
        talk.expect(&[("hello", "Yours?"), (answer, "Which day?"), (later, question)]).await;
        let stored: String = (0..6).map(|number| talk.message(number)).collect();
        let seen = (stored + &Vec::from_iter(model.requests().iter().flat_map(mock::Request::conversation)).concat())
            .to_lowercase();
        assert!(private.iter().all(|word| !seen.contains(word)), "{later}: {seen}");
    }
}
