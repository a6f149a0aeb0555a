//! Which of a message's numbers is the count that a field wants.

use std::ops::Range;

use super::numbers::Figure;
use super::pieces::Shape;
use super::tokens::{Token, Tokens, before};
use super::vocabulary::{Role, Thing, Unit};
use super::{Cues, Found, prefer};
use crate::text::stem;

/// The stems by which a field's name says that it is a count, and not of what.
const QUANTITY: [&str; 3] = ["count", "quantiti", "qty"];

/// What the words beside a number say that it counts.
#[derive(Clone, Copy, PartialEq)]
enum Counted {
    /// They are the field's own: "quantity is 3".
    Labelled,
    /// The noun is the field's own: "2 beds".
    Named,
    /// The noun is of the field's kind: "2 tickets" for `passengers`.
    Alike,
    Unsaid,
    UnknownNoun,
    /// Some other known thing: "1 bath" for `beds`.
    Another,
    /// A price, an age, a rating, a time or a label.
    NoCount,
}

struct Field<'f> {
    tokens: &'f Tokens,
    cues: &'f Cues,
    /// The things and units that its name speaks of.
    counts: Vec<Role>,
}

impl<'f> Field<'f> {
    fn new(tokens: &'f Tokens, cues: &'f Cues) -> Field<'f> {
        // The last noun of a name is what it is about: `room_nights` counts nights, and `table_size` counts no tables.
        let last = cues.stems().filter(|cue| !QUANTITY.contains(cue)).last().unwrap_or_default();
        let is_party_size = last == "size" && cues.stems().any(|cue| matches!(cue, "parti" | "group" | "tabl"));
        let counts = match last {
            _ if is_party_size => vec![Role::Thing(Thing::People)],
            "age" => vec![Role::Unit(Unit::Year), Role::Measure],
            _ => tokens.vocabulary.roles_of_noun(last).to_vec(),
        };
        let counts = counts.into_iter().filter(|role| *role != Role::Thing(Thing::Other)).collect();
        Field { tokens, cues, counts }
    }

    fn counts_people(&self) -> bool {
        self.counts.contains(&Role::Thing(Thing::People))
    }

    fn is_cue(&self, at: usize) -> bool {
        let word = self.tokens.word(at);
        let is_word = self.tokens[at].shape == Shape::Word;
        is_word && self.cues.stems().any(|cue| word.chars().next() == cue.chars().next() && stem(word) == cue)
    }

    /// The noun after a number, past the dash of "2-bed" and the adjective of "2 double rooms".
    fn noun_after(&self, end: usize) -> usize {
        let tokens = self.tokens;
        let at = end + usize::from(tokens.word(end) == "-" && tokens[end].is_glued);
        let is_adjective =
            tokens[at].roles.iter().all(|role| *role == Role::Plain) && !tokens.is_minor(at) && !self.is_cue(at);
        let has_noun = tokens[at + 1].is_thing() || self.is_cue(at + 1);
        at + usize::from(is_adjective && has_noun && !tokens[at].is_number())
    }

    fn counted(&self, span: &Range<usize>) -> Counted {
        let tokens = self.tokens;
        let at = self.noun_after(span.end);
        let noun = &tokens[at];
        let label = (0..span.start).rev().take(3).find(|&at| !matches!(tokens.word(at), "is" | ":" | "=" | "of"));
        let is_bare = tokens.leaves_a_number_bare(at);
        match label {
            _ if self.is_cue(at) => Counted::Named,
            _ if noun.is_any(&self.counts) => Counted::Alike,
            Some(label) if is_bare && self.is_cue(label) => Counted::Labelled,
            Some(label) if is_bare && tokens[label].is_any(&self.counts) && !tokens[label].is(Role::Label) => {
                Counted::Alike
            }
            _ if noun.is(Role::Measure) || noun.unit().is_some() => Counted::NoCount,
            _ if noun.is_thing() => Counted::Another,
            // "I'm 34" is no count, and is an age.
            _ if is_bare && self.cues.has("age") => Counted::Unsaid,
            Some(label) if is_bare && is_label(tokens, label, span.start) => Counted::NoCount,
            _ if is_bare => Counted::Unsaid,
            _ => Counted::UnknownNoun,
        }
    }

    /// Whether others come on top of this number: "3 friends", "2 adults and a child", "my wife and 2 kids".
    fn leaves_someone_out(&self, span: &Range<usize>) -> bool {
        let tokens = self.tokens;
        let noun = self.noun_after(span.end);
        let is_someone = |token: &Token| token.is_any(&[Role::Companion, Role::Me]);
        let link = if tokens.leaves_a_number_bare(span.end) { span.end } else { noun + 1 };
        let link = link + usize::from(tokens[link].is(Role::Comma));
        let mut other = tokens.skip(link + 1, &[Role::Possessive, Role::Indefinite, Role::Article]);
        other += usize::from(tokens[other].is_number());
        // "And I would like a table" adds nobody.
        let is_speaker =
            tokens[other].is(Role::Me) && tokens[other + 1].is_any(&[Role::Stop, Role::Comma, Role::Courtesy]);
        let adds_after =
            tokens[link].is_any(&[Role::And, Role::With]) && (is_speaker || tokens[other].is(Role::Companion));
        let lead = tokens.skip_back(span.start, &[Role::Possessive]);
        let adds_before = tokens[lead].is(Role::And) && is_someone(&tokens[before(lead)]);
        tokens[noun].is(Role::Companion) || adds_after || adds_before || tokens.word(lead) == "plus"
    }
}

/// "Room 12" and "order is 5512", but not "a table of 4" or "the number is 4".
fn is_label(tokens: &Tokens, label: usize, number: usize) -> bool {
    let is_general = tokens[label].is(Role::Item) && tokens.is_minor(before(label)) && label + 1 < number;
    tokens[label].is(Role::Label) && !tokens[before(number)].is(Role::Of) && !is_general
}

/// Drops the numbers that count something else, and marks those that are only a part of the count.
pub(super) fn keep_counts(figures: &mut Vec<Figure>, tokens: &Tokens, cues: &Cues) {
    if figures.is_empty() {
        return;
    }
    let field = Field::new(tokens, cues);
    let counted = |figure: &Figure| match field.counted(&figure.span) {
        Counted::Labelled => Counted::Labelled,
        _ if figure.is_money || figure.may_be_a_time => Counted::NoCount,
        counted => counted,
    };
    // The 3 of "2 weeks and 3 days" is not the number of days.
    if field.counts.iter().any(|role| matches!(role, Role::Unit(_))) {
        for figure in figures.iter_mut() {
            let link = before(figure.span.start);
            figure.is_inexact |= tokens[link].is(Role::And) && tokens[before(link)].unit().is_some();
        }
    }
    let is_other = |figure: &Figure| matches!(counted(figure), Counted::Another | Counted::NoCount);
    // When it is not known what the field counts, "57 cm" or "$500" may be just what it wants.
    if !field.counts.is_empty() {
        // "I have one question".
        let is_an_aside =
            |figure: &Figure| tokens.word(figure.span.start) == "one" && counted(figure) == Counted::UnknownNoun;
        figures.retain(|figure| !is_other(figure) && !is_an_aside(figure));
    } else {
        let is_a_quantity = cues.stems().any(|cue| QUANTITY.contains(&cue));
        let is_beside_the_point =
            |figure: &Figure| figure.may_be_a_time || (is_a_quantity && counted(figure) == Counted::NoCount);
        if !figures.iter().all(is_beside_the_point) {
            figures.retain(|figure| !is_beside_the_point(figure));
        }
    }
    // "Una mesa" is one table only to a field that counts tables.
    figures.retain(|figure| {
        !tokens[figure.span.start].is(Role::Indefinite) || figure.span.len() > 1 || counted(figure) != Counted::Another
    });
    let counts_adults = cues.stems().any(|cue| cue.starts_with("adult"));
    if field.counts_people() && !counts_adults {
        for figure in figures {
            figure.is_inexact |= field.leaves_someone_out(&figure.span);
        }
    }
}

/// Whether the words beside a number tie it to something other than the field, as "weeks" does for `rating`.
pub(super) fn counts_something_else(tokens: &Tokens, cues: &Cues, number: &Range<usize>) -> bool {
    matches!(Field::new(tokens, cues).counted(&tokens.span(number)), Counted::Another | Counted::NoCount)
}

/// "Just me" is one person, if nobody else is mentioned.
pub(super) fn speaker_alone(tokens: &Tokens, cues: &Cues) -> Option<Found> {
    let at = (0..tokens.len()).find(|&at| tokens[at].is(Role::Alone))?;
    let adds_nobody = |other: usize| {
        other == at || (tokens.is_minor(other) && !tokens[other].is_any(&[Role::And, Role::With, Role::Not]))
    };
    let is_certain = Field::new(tokens, cues).counts_people() && (0..tokens.len()).all(adds_nobody);
    is_certain.then(|| Found { value: 1.into(), range: tokens[at].range.clone(), evident: false })
}

/// Among several counts, keeps those that the message ties to the field.
pub(super) fn narrow(found: &mut Vec<Found>, text: &str, tokens: &Tokens, cues: &Cues) {
    if found.len() < 2 {
        return;
    }
    let field = Field::new(tokens, cues);
    let counted = |found: &Found| field.counted(&tokens.span(&found.range));
    let is_total = |found: &Found| {
        let span = tokens.span(&found.range);
        let after = if tokens.leaves_a_number_bare(span.end) { span.end } else { span.end + 1 };
        let lead = tokens.skip_back(span.start, &[Role::Of]);
        !found.value.is_null() && (tokens[after].is(Role::Total) || tokens[lead].is(Role::Total))
    };
    if (0..tokens.len()).any(|at| tokens[at].is(Role::Or)) {
        return;
    }
    prefer(found, is_total);
    prefer(found, |found| match counted(found) {
        Counted::Labelled => true,
        Counted::Unsaid | Counted::NoCount => field.counts.is_empty() && cues.announce(text, &found.range),
        _ => false,
    });
    // "Book one for 4 people".
    prefer(found, |found| {
        let span = tokens.span(&found.range);
        !(tokens.word(span.start) == "one"
            && tokens[span.end].is(Role::For)
            && tokens[span.end + 2].is_any(&field.counts))
    });
    // A number with no noun stays in the running, as the 5 of "4 people, maybe 5" must.
    if found.iter().any(|found| counted(found) == Counted::Named) {
        found.retain(|found| found.value.is_null() || matches!(counted(found), Counted::Named | Counted::Unsaid));
    } else if found.iter().any(|found| counted(found) == Counted::Alike) {
        found.retain(|found| found.value.is_null() || counted(found) != Counted::UnknownNoun);
    }
}
