//! In a message, square brackets mark the words that must be found. With none, nothing may be stored.

use super::*;

fn check(field: &str, prompt: &str, messages: &[&str], read: fn(&Sought, &str) -> Option<Range<usize>>) -> Vec<String> {
    let sought = Sought::by(field, prompt).expect("not prose");
    let mistake = |marked: &&str| {
        let text = marked.replace(['[', ']'], "");
        let expected = marked.find('[').zip(marked.find(']')).map(|(open, close)| open..close - 1);
        let found = read(&sought, &text);
        (found != expected).then(|| format!("{field}: `{marked}` gave {:?}", found.map(|range| &text[range])))
    };
    messages.iter().filter_map(mistake).collect()
}

fn stored(sought: &Sought, text: &str) -> Option<Range<usize>> {
    match sought.in_answer(text) {
        Tagged::Words(range) => Some(range),
        Tagged::Perhaps(_) | Tagged::Nothing => None,
    }
}

#[test]
fn a_field_says_what_it_seeks() {
    use Direction::*;
    use Kind::*;
    let cases = [
        ("customerName", "", Name, None),
        ("x", "Wie heißen Sie?", Name, None),
        ("surname", "", LastName, None),
        ("recipient_name", "Where to?", Person, Some(To)),
        ("city", "Details please", Place, Some(At)),
        ("city", "Where are you leaving from?", Place, Some(From)),
        ("destino", "¿A dónde va?", Place, Some(To)),
        ("state", "Which state?", Region, None),
        ("shipping_address", "", Address, None),
        ("title", "Which book would you like to renew?", Title, None),
        ("plant", "Which plant is it?", Thing, None),
    ];
    for (name, prompt, kind, direction) in cases {
        let sought = Sought::by(name, prompt).map(|sought| (sought.kind, sought.direction));
        assert_eq!(sought, Some((kind, direction)), "{name}: {prompt}");
    }
}

#[test]
fn prose_takes_the_whole_message() {
    let cases = [
        ("reason", ""),
        ("issueDescription", "Which problem are you seeing?"),
        ("address_change_reason", "Details please"),
        ("hotel_feedback", "What did you make of the hotel?"),
        ("appeal", "Tell me why you disagree"),
        ("topic", "How can I help?"),
        ("symptoms", "Quels sont vos symptômes ?"),
        ("foo", ""),
        ("", ""),
    ];
    for (name, prompt) in cases {
        assert!(Sought::by(name, prompt).is_none(), "{name}: {prompt}");
    }
}

#[test]
fn a_reply_gives_its_value_or_nothing() {
    let cases: [(&str, &str, &[&str]); 10] = [
        ("name", "What is your name?", &["[mcthige]", "[Åse Møller]", "[o'brien-smith]", "my name is [ada byron]"]),
        (
            "name",
            "",
            &["me llamo [José García]", "ich heiße [Jürgen Weiß]", "I’m [Ada] 🙂", "Do they have parking", "no"],
        ),
        ("last_name", "", &["my name is Ada [Byron]", "[de la cruz]", "hold on"]),
        ("city", "Which city?", &["[北京]", "[St. Louis]", "[Washington, D.C.]", "[LEEDS] PLEASE", "à [Lyon]", "yes"]),
        ("city", "Which city?", &["not Paris, [Lyon]", "Paris or Lyon", "not Paris", "can you look in [Wells]?"]),
        ("origin", "Where from?", &["from [Boston] to Chicago", "I'm going to Rome", "Can I talk to a person"]),
        ("destination", "Where to?", &["from Boston to [Chicago]", "im going to [paris]", "nach [München]"]),
        ("address", "Where do you live?", &["[4 Mill Lane, Bath BA1 2AB]", "why do you need that?"]),
        ("title", "Which book?", &["[The Left Hand of Darkness]", "I'd like to renew [Emma], please.", "no idea"]),
        ("department", "Which department?", &["[payroll]", "I work in [finance]", "I want to cancel my order"]),
    ];
    let mistakes = cases.map(|(field, prompt, messages)| check(field, prompt, messages, stored)).concat();
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[test]
fn a_message_that_is_written_as_a_title_is_never_cut_or_lost() {
    let sought = Sought::by("title", "Which book?").unwrap();
    for title in ["Are You There God? It's Me, Margaret", "Who Moved My Cheese?", "Goodbye to Berlin"] {
        let (Tagged::Words(range) | Tagged::Perhaps(range)) = sought.in_answer(title) else { panic!("{title}") };
        assert_eq!(title[range].trim_end_matches('?'), title.trim_end_matches('?'));
    }
    for sentence in ["Is it in London?", "WHERE IS IT", "Do you have Emma?", "Emma", ""] {
        assert!(!sought.is_written_as_title(sentence), "{sentence}");
    }
}

#[test]
fn a_field_that_was_not_asked_needs_a_cue() {
    let cases: [(&str, &[&str]); 8] = [
        ("name", &["my name is [Ada]", "I'm [Ada Byron] and I need a room", "this is [Ada]", "I'm angry", "Ada"]),
        ("recipient", &["my name is Ada", "the recipient is [Ada Byron]"]),
        ("hotel_name", &["my name is Ada", "the hotel is [Casa Verde]"]),
        ("origin", &["from [Leeds]", "a refund from you", "to York"]),
        ("destination", &["to [York]", "I want to cancel", "I want to speak to Sarah"]),
        ("city", &["change the city to [Leeds]", "the city is lovely"]),
        ("address", &["no, the address is [9 Pond Row, Wells]", "the address is wrong"]),
        ("medicine", &["the medicine is [ibuprofen]", "the medicine is making me drowsy"]),
    ];
    let mistakes = cases.map(|(field, messages)| check(field, "", messages, Sought::volunteered)).concat();
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[test]
fn nothing_is_stored_from_a_message_that_was_not_read_to_its_end() {
    let sought = Sought::by("name", "").unwrap();
    let long = format!("My name is Ada Byron. {}", "I need a room. ".repeat(2000));
    for text in [&long, &"é".repeat(32_000), &"'-.".repeat(10_000), "\u{301}", ""] {
        assert_eq!((stored(&sought, text), sought.volunteered(text)), (None, None));
    }
}
