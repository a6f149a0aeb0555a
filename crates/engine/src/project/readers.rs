//! How each field's answer is read, which is worked out once for a project.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use baton_abl::Span;
use baton_abl::program::*;
use baton_abl::value::root;
use baton_nlu::acts::Act;
use baton_nlu::tagger::Sought;
use baton_nlu::values::{
    Cues, Kind, Wanted, act_invited_by, asks_for_a_day, asks_to_confirm, kind_asked_by, names_a_birth,
};

/// Each value, and the words for it.
type Options = Arc<[(String, Vec<String>)]>;

#[derive(Clone)]
pub(crate) struct Reader {
    pub kind: Kind,
    pub cues: Cues,
    pub options: Options,
    /// Free text that is not among `options` is still an answer.
    pub open_ended: bool,
    pub is_birth_date: bool,
    /// For a date that ends a period, the field that starts it.
    pub start_field: Option<String>,
    /// A code that is called a number, as an order number is, and has no pattern to say more.
    pub is_number_in_name: bool,
    /// For a field that takes just a name, a place or a title from its answer.
    pub sought: Option<Sought>,
    /// For a plain field that asks for a day, an e-mail address or a phone number: it takes those words as typed.
    pub holds: Option<Kind>,
    /// A yes-or-no question about what has been said so far, to which asking for a change is a no.
    pub is_confirmation: bool,
    /// A question answers "What would you like to know?", and thanks answer "How did we do?".
    pub invited_act: Option<Act>,
}

pub(crate) fn readers(agent: &Agent) -> Vec<(Span, Reader)> {
    let mut base: Vec<(&Field, Reader)> = agent.fields().map(|field| (field, Reader::of(field))).collect();
    pair_dates(&mut base);
    // A cue that names two fields tells nothing: "account" in `source_account` and `target_account`.
    let mut owners: HashMap<&str, Option<&str>> = HashMap::new();
    for (field, reader) in &base {
        for stem in reader.cues.stems() {
            owners.entry(stem).or_insert(Some(&field.name)).take_if(|owner| *owner != field.name);
        }
    }
    let directions = HashSet::<_>::from_iter(base.iter().filter_map(|(_, reader)| reader.cues.direction()));
    let (compared, tests_difference) = words_in_routes(agent);
    let refine = |(field, reader): &(&Field, Reader)| {
        let cues = reader.cues.only(|stem| owners[stem].is_some(), directions.len() > 1);
        let mut reader = Reader { cues, ..reader.clone() };
        // Where routes compare a plain field with fixed words, those words are its options.
        let is_plain = reader.kind == Kind::FreeText && field.pattern.is_none() && field.lookup.is_none();
        if let Some((options, is_in_every_route)) = compared.get(&*field.name).filter(|_| is_plain) {
            reader.kind = Kind::Choice;
            reader.options = options.clone();
            reader.sought = None;
            reader.open_ended = !is_in_every_route || !agent.completions.is_empty() || tests_difference;
        }
        (field.span, reader)
    };
    base.iter().map(refine).collect()
}

/// Finds the dates that start and end a period.
fn pair_dates(readers: &mut [(&Field, Reader)]) {
    let mut dates =
        readers.iter_mut().filter(|(field, _)| field.kind == FieldKind::Date && field.shape == Shape::Single);
    let Some(mut previous) = dates.next() else { return };
    for date in dates {
        if previous.1.cues.pair_with(&mut date.1.cues) {
            date.1.start_field = Some(previous.0.name.clone());
        }
        previous = date;
    }
}

/// The words that each path is compared with, and whether every route does so. Then whether any route tests with `!=`.
fn words_in_routes(agent: &Agent) -> (HashMap<&str, (Options, bool)>, bool) {
    let whens = Vec::from_iter(agent.routes.iter().filter_map(|route| route.when.as_ref()));
    let mut found: HashMap<&str, Vec<(usize, &str)>> = HashMap::new();
    for (route, when) in whens.iter().enumerate() {
        for (path, word) in when.expr.iter().flat_map(|expr| expr.comparisons()) {
            found.entry(path).or_default().push((route, word));
        }
    }
    found.retain(|_, words| words.iter().any(|(_, word)| !word.is_empty()));
    let compared = found.into_iter().map(|(path, words)| {
        let options = words.iter().map(|(_, word)| (word.to_string(), vec![word.to_string()])).collect();
        (path, (options, words.chunk_by(|a, b| a.0 == b.0).count() == whens.len()))
    });
    (compared.collect(), whens.iter().any(|when| when.source.contains("!=")))
}

impl Reader {
    pub fn of(field: &Field) -> Reader {
        let prompt = field.prompt.as_ref().map_or("", |prompt| &prompt.source);
        let kind = match field.kind {
            _ if !field.options.is_empty() || field.listed.is_some() => Kind::Choice,
            FieldKind::String => kind_asked_by(&field.name, prompt),
            FieldKind::Passcode => Kind::Identifier,
            FieldKind::Integer => Kind::Integer,
            FieldKind::Number => Kind::Number,
            FieldKind::Currency => Kind::Currency,
            FieldKind::Boolean => Kind::Boolean,
            FieldKind::Date => Kind::Date,
            FieldKind::DateTime => Kind::DateTime,
            FieldKind::Time => Kind::Time { as_typed: false },
            FieldKind::Email => Kind::Email,
            FieldKind::Phone => Kind::Phone,
            _ => Kind::FreeText,
        };
        let names = |option: &FieldOption| {
            (option.value.clone(), std::iter::once(&option.value).chain(&option.synonyms).cloned().collect())
        };
        let cues = Cues::of(root(&field.name)).with_prompt(prompt);
        let is_plain_text = field.kind == FieldKind::String && kind == Kind::FreeText && field.shape == Shape::Single;
        let name = baton_nlu::name_as_words(&field.name);
        let holds = match name.rsplit(' ').next() {
            _ if !is_plain_text => None,
            Some("email" | "mail") => Some(Kind::Email),
            Some("phone" | "telephone" | "mobile") => Some(Kind::Phone),
            _ => asks_for_a_day(&field.name, prompt).then_some(Kind::Date),
        };
        Reader {
            kind,
            cues: if matches!(field.kind, FieldKind::Passcode | FieldKind::Password) {
                cues.of_a_credential()
            } else {
                cues
            },
            options: field.options.iter().map(names).collect(),
            open_ended: false,
            start_field: None,
            is_number_in_name: kind == Kind::Identifier && field.pattern.is_none() && name.ends_with("number"),
            sought: (is_plain_text && holds.is_none()).then(|| Sought::by(&field.name, prompt)).flatten(),
            holds,
            is_confirmation: kind == Kind::Boolean && asks_to_confirm(&field.name, prompt),
            invited_act: act_invited_by(&field.name),
            is_birth_date: kind == Kind::Date
                && field.temporal.is_none_or(|temporal| temporal == Temporal::Past)
                && names_a_birth(&field.name),
        }
    }

    pub fn wanted<'a>(&'a self, field: &'a Field) -> Wanted<'a> {
        Wanted {
            kind: self.kind,
            cues: &self.cues,
            options: &self.options,
            unit: field.unit.as_deref(),
            period_start: None,
            in_the_past: self.is_birth_date || field.temporal == Some(Temporal::Past),
            needs_year: self.is_birth_date,
            pattern: field.pattern.as_ref(),
        }
    }
}
