#![no_main]

use std::sync::LazyLock;

use baton_nlu::tagger::{Sought, Tagged};
use baton_nlu::values::{Cues, Kind, Locale, Message, Reading, Wanted, free_text, restated};
use baton_nlu::{acts, speech};

static CUES: LazyLock<Cues> = LazyLock::new(|| Cues::of("order_number").with_prompt("What is your order number?"));
static ADDRESS: LazyLock<Cues> = LazyLock::new(|| Cues::of("home_address"));

static CITY: LazyLock<Sought> = LazyLock::new(|| Sought::by("city", "Which city?").unwrap());

// The first line lists the options, and the rest is the user's message.
libfuzzer_sys::fuzz_target!(|input: &str| {
    use Kind::*;
    let (options, text) = input.split_once('\n').unwrap_or(("small,extra large", input));
    let options: Vec<_> = options.split(',').take(8).map(|option| (option.into(), vec![option.into()])).collect();
    let language = ["en-GB", "de", "es", "fr", "it", "nl", "pt"][input.len() % 7];
    let locale = Locale { now: chrono::DateTime::UNIX_EPOCH, timezone: Some("Europe/Oslo"), language: Some(language) };
    let (message, mut found) = (Message::new(text), Vec::new());
    let figures = [Figure { money: true }, Figure { money: false }, Integer, Number, Currency];
    let times = [Time { as_typed: true }, Time { as_typed: false }];
    for kind in [FreeText, Identifier, Boolean, Date, DateTime, Email, Phone, Choice].into_iter().chain(figures).chain(times) {
        let (in_the_past, needs_year, unit, pattern) = (false, false, None, None);
        let period_start = chrono::NaiveDate::from_ymd_opt(1970, 1, 31).filter(|_| input.len() % 2 == 0);
        let wanted = Wanted { kind, cues: &CUES, options: &options, unit, period_start, in_the_past, needs_year, pattern };
        if let Reading::Value(answer) = message.answer(&wanted, &locale, &[]) {
            found.push(answer);
        }
        found.extend(message.cued(&wanted, &locale, &[]));
        found.extend(message.evident(&wanted, &locale, &[], true));
        message.all(&wanted, &locale);
        message.list(&wanted, &locale);
        message.range(&wanted, &locale);
        found.extend(message.period(&wanted, &locale).into_iter().flatten());
    }
    let taken: Vec<_> = found.iter().take(1).map(|first| first.range.clone()).collect();
    found.extend([&*CUES, &*ADDRESS].into_iter().filter_map(|cues| free_text(text, cues, &taken)));
    assert!(restated(text).is_none_or(|range| text.get(range).is_some()));
    assert!(found.iter().all(|value| text.get(value.range.clone()).is_some()));
    assert!(speech::clauses(text).into_iter().all(|clause| text.get(clause).is_some()));
    if let Tagged::Words(range) | Tagged::Perhaps(range) = CITY.in_answer(text) {
        assert!(text.get(range).is_some());
    }
    assert!(CITY.volunteered(text).is_none_or(|range| text.get(range).is_some()));
    (acts::act(text), acts::assent(text, "Cancel order A100"));
});
