//! Replies and what is read from them. A row is "reply => value", with "-" where nothing may be stored.
//! Today is Wednesday 10 March 2027.

mod choices;
mod dates;
mod fields;
mod numbers;
mod times;

use super::*;

const TIME: Kind = Kind::Time { as_typed: false };
const TYPED_TIME: Kind = Kind::Time { as_typed: true };

struct Question {
    kind: Kind,
    cues: Cues,
    options: Vec<(String, Vec<String>)>,
    language: Option<&'static str>,
    in_the_past: bool,
    period_start: Option<NaiveDate>,
}

fn ask(field: &str, kind: Kind) -> Question {
    Question {
        kind,
        cues: Cues::of(field),
        options: Vec::new(),
        language: None,
        in_the_past: false,
        period_start: None,
    }
}

fn choose(field: &str, options: &[&str]) -> Question {
    let options = options.iter().map(|option| (option.to_string(), vec![option.to_string()])).collect();
    Question { options, ..ask(field, Kind::Choice) }
}

fn joined(values: impl IntoIterator<Item = Value>) -> Found {
    let texts = Vec::from_iter(values.into_iter().map(|value| value.as_str().unwrap().to_owned()));
    Found { value: texts.join(", ").into(), range: 0..0, evident: true }
}

impl Question {
    fn speaking(self, language: &'static str) -> Question {
        Question { language: Some(language), ..self }
    }

    fn wanted(&self) -> Wanted<'_> {
        let Question { kind, ref cues, ref options, in_the_past, .. } = *self;
        Wanted {
            kind,
            cues,
            options,
            unit: None,
            period_start: self.period_start,
            in_the_past,
            needs_year: false,
            pattern: None,
        }
    }

    fn locale(&self) -> Locale<'_> {
        Locale { now: "2027-03-10T15:00:00Z".parse().unwrap(), timezone: None, language: self.language }
    }

    #[track_caller]
    fn reads(&self, rows: &str) {
        self.check(rows, |message| match message.answer(&self.wanted(), &self.locale(), &[]) {
            Reading::Value(found) => Some(found),
            _ => None,
        });
    }

    #[track_caller]
    fn lists(&self, rows: &str) {
        self.check(rows, |message| Some(joined(message.list(&self.wanted(), &self.locale())?)));
    }

    #[track_caller]
    fn reads_period(&self, rows: &str) {
        self.check(rows, |message| Some(joined(message.period(&self.wanted(), &self.locale())?.map(|end| end.value))));
    }

    #[track_caller]
    fn finds_unasked(&self, rows: &str) {
        self.check(rows, |message| message.evident(&self.wanted(), &self.locale(), &[], false));
    }

    #[track_caller]
    fn check(&self, rows: &str, read: impl Fn(&Message) -> Option<Found>) {
        let mut misread = Vec::new();
        for row in rows.lines().map(str::trim).filter(|row| !row.is_empty()) {
            let (reply, expected) = row.split_once(" => ").unwrap();
            let value =
                read(&Message::new(reply)).map_or("-".into(), |found| found.value.to_string().replace("\\\"", "'"));
            if value.trim_matches('"') != expected {
                misread.push(format!("{row}, but read {value}"));
            }
        }
        assert!(misread.is_empty(), "{}", misread.join("\n"));
    }
}
