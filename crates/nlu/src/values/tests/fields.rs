//! What a field's name and kind let it take.

use super::*;

#[test]
fn a_field_that_was_not_asked_takes_only_what_shows_its_kind() {
    ask("day", Kind::Date).finds_unasked(
        "book me in for tomorrow => 2027-03-11
        I fly on the 20th => 2027-03-20
        how are you today => -
        I'll take the 2nd => -
        today or tomorrow => -",
    );
    ask("time", TIME).finds_unasked("a table at 7pm => 19:00\n1830 => -");
    choose("kind", &["Dentist", "Eye Surgeon"]).finds_unasked("a dentist => Dentist\na surgeon => -");
}

#[test]
fn a_string_field_asks_for_a_time_of_day_or_for_something_else() {
    let cases = [
        ("pickup_time", "When shall we come?", true),
        ("slot", "What time suits you?", true),
        ("hora", "¿Cuándo?", true),
        ("delivery_time_estimate", "What were you told?", false),
        ("cooking_time", "And the cooking?", false),
        ("time", "How long did it take?", false),
        ("tries", "How many times did you try?", false),
        ("zone", "What time zone are you in?", false),
        ("time", "What date and time?", false),
    ];
    for (name, prompt, is_a_time) in cases {
        assert_eq!(kind_asked_by(name, prompt) == TYPED_TIME, is_a_time, "{name}: {prompt}");
    }
}

#[test]
fn a_code_keeps_the_letters_at_its_end() {
    ask("reference", Kind::Identifier).reads(
        "A-1001 DHL has lost it => A-1001
        RT 4829 10 GB => RT 4829 10 GB
        A100 PLS => A100
        4471 TV => 4471
        AB12 CDE => AB12 CDE
        my plate is ab12 cde => ab12 cde
        AB12 and nothing else => AB12
        AB1234 DHL => AB1234
        ab1234 btw => ab1234
        ab12 pls => ab12
        1012 NX => 1012 NX",
    );
}
