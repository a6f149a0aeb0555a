//! Answers in words: the name or the place within a message, or the whole of it.

use std::borrow::Cow;
use std::ops::Range;

use baton_abl::program::Field;
use baton_nlu::acts::Act;
use baton_nlu::speech;
use baton_nlu::tagger::{Tagged, personal};
use baton_nlu::values::{Found, Kind, Reading, Wanted, free_text, overlap};
use serde_json::Value;

use super::Words;
use super::extract::{Pass, Read};
use super::words::declines_goal;
use crate::scope::Scope;

impl<'f> Pass<'_, 'f, '_> {
    /// The tagger's words, unless another field has taken some of them.
    pub fn words_at(&self, range: Range<usize>) -> Option<Found> {
        let is_free = !self.taken().iter().any(|other| overlap(other, &range));
        is_free.then(|| Found { value: self.text[range.clone()].into(), range, evident: true })
    }

    pub fn free_text(&mut self, field: &'f Field, is_only_question: bool) {
        let reader = self.scope.project.reader(field);
        let is_plain = matches!(self.words.act(), None | Some(Act::Inform)) && !self.words.is_question();
        // Where there is a model, it reads free text first: "near the Louvre" names a place, but no city.
        let loosely = |range| self.words_at(range).map(|found| Found { evident: false, ..found });
        let whole = || {
            let keeps_all = is_only_question && speech::correction_end(self.text).is_none();
            free_text(self.text, &reader.cues, &if keeps_all { Vec::new() } else { self.taken() })
        };
        let found = match (&reader.sought, reader.holds) {
            (None, None) if is_invited(self.scope, field, self.words) => whole(),
            _ if self.words.is_about_conversation() => None,
            (Some(_), _) if self.is_only_a_date(field) => None,
            (Some(sought), _) => match sought.in_answer(self.text) {
                Tagged::Words(range) if !sought.could_be(&self.text[range.clone()]) => None,
                Tagged::Words(range) if sought.is_anything() && self.is_doubtful(field, &range) => None,
                // "Thanks, it is Ada" gives a name whatever else it does.
                Tagged::Words(range) if self.is_name_within(&range) => loosely(range),
                _ if self.words.may_be_about_conversation() && field.secrecy.is_none() => None,
                Tagged::Words(range) => loosely(range),
                // A secret cannot be shown back in a "Did you mean…?", so it is taken as it was typed. A lookup table
                // makes its own suggestions.
                _ if is_plain && (field.secrecy.is_some() || field.lookup.is_some()) => whole(),
                _ if sought.is_anything() && self.reads.is_empty() && self.is_bare_answer_to(field) => whole(),
                _ => None,
            },
            (_, Some(kind)) => {
                match self.message.answer(&Wanted { kind, ..reader.wanted(field) }, &self.locale, &self.taken()) {
                    Reading::Value(found) => loosely(found.range),
                    // "Early next spring" is no date, but answers a field of text.
                    _ => whole().filter(|_| is_plain && kind == Kind::Date),
                }
            }
            _ if self.words.is_question() || declines_goal(self.scope, self.words) => None,
            // A short message that may be a repair is not taken the first time. If the user says it again, it is their
            // answer.
            _ if self.words.may_be_about_conversation()
                && self.words.count() <= 4
                && self.scope.thread.unanswered(&field.name) == 0 =>
            {
                None
            }
            _ => whole(),
        };
        self.add(field, found, true);
    }

    /// "12/03/1975" answers some other question than "Which medicine?".
    fn is_only_a_date(&self, field: &Field) -> bool {
        let reader = self.scope.project.reader(field);
        let dates = || self.message.all(&Wanted { kind: Kind::Date, ..reader.wanted(field) }, &self.locale);
        self.text.matches(char::is_numeric).count() > 4
            && dates().iter().any(|date| date.range.len() + 2 >= self.text.trim().len())
    }

    /// Where any words could be the answer, these are checked with the user first: "all of them" for a title, or a few
    /// words picked from a sentence when the user has already failed to name the thing.
    fn is_doubtful(&self, field: &Field, answer: &Range<usize>) -> bool {
        let said = &self.text[answer.clone()];
        let names_nothing = said.contains(' ') && baton_nlu::content_stems(said).is_empty();
        let is_picked_out = answer.start > 0 && !self.is_name_within(answer);
        let has_failed_before = self.scope.thread.unanswered(&field.name) > 0;
        let is_shown_back = field.secrecy.is_none() && field.lookup.is_none();
        if is_shown_back && (names_nothing || (is_picked_out && has_failed_before)) {
            return true;
        }
        let clauses = speech::clauses(self.text);
        self.has_rare_word_elsewhere(answer, &clauses) || self.is_followed_by_another(answer, &clauses)
    }

    /// Whether the user adds a second answer, as in "ramipril and also my inhaler". Taking the first would drop the
    /// second without a word.
    fn is_followed_by_another(&self, answer: &Range<usize>, clauses: &[Range<usize>]) -> bool {
        let Some(next) = clauses.iter().find(|clause| clause.start >= answer.end) else { return false };
        let is_free = !self.taken().iter().any(|other| overlap(other, next));
        is_free
            && speech::adds(&self.text[answer.end..next.end])
            && matches!(Words::new(&self.text[next.clone()]).act(), None | Some(Act::Inform))
    }

    /// Whether another clause may hold the real answer, as in "the white ones, ramipril".
    fn has_rare_word_elsewhere(&self, answer: &Range<usize>, clauses: &[Range<usize>]) -> bool {
        let is_rare = |word: &str| {
            word.len() > 4 && word.chars().all(|c| c.is_ascii_lowercase()) && !personal::is_everyday_word(word)
        };
        let used = [self.taken(), vec![answer.clone()]].concat();
        let mut others = clauses.iter().filter(|clause| !used.iter().any(|own| overlap(own, clause)));
        others.any(|clause| self.text[clause.clone()].split_whitespace().any(is_rare))
    }

    fn is_name_within(&self, range: &Range<usize>) -> bool {
        range.start > 0 && self.text[range.clone()].contains(char::is_uppercase)
    }

    /// Whether the message is a word or two that the tagger does not recognise: a size, a number, or a yes to a
    /// yes-or-no question.
    fn is_bare_answer_to(&self, field: &Field) -> bool {
        let prompt = field.prompt.as_ref().map_or("", |prompt| &prompt.source);
        match self.words.act() {
            Some(Act::Agree | Act::Refuse) => speech::invites_yes_or_no(prompt),
            None | Some(Act::Inform) => {
                self.words.count() <= 2 && !self.text.contains('?') && !speech::has_negation(self.text)
            }
            _ => false,
        }
    }
}

/// Whether the field asks for a kind of message that would otherwise be a repair, as a field for the user's question
/// does.
pub(super) fn is_invited(scope: &Scope, field: &Field, words: &Words) -> bool {
    scope.takes_prose(field) && scope.project.reader(field).invited_act.is_some_and(|act| words.sounds_like(act))
}

/// Words that may answer the one question that was asked, for the user to confirm.
pub(super) fn guess<'f>(scope: &Scope, words: &Words, fields: &'f [Cow<Field>], reads: &[Read]) -> Option<Read<'f>> {
    const MOST_WORDS: usize = 12;
    let name = scope.thread.asked().first().filter(|_| reads.is_empty())?;
    let field =
        fields.iter().find(|field| field.name == *name && field.secrecy.is_none() && scope.takes_free_text(field))?;
    let text = words.text;
    let reader = scope.project.reader(field);
    let sought = reader.sought.as_ref().filter(|_| field.lookup.is_none())?;
    let asks = words.is_question() && !sought.is_written_as_title(text);
    let range = match sought.in_answer(text) {
        _ if asks || words.is_about_conversation() || Pass::new(scope, words, &[]).is_only_a_date(field) => {
            return None;
        }
        Tagged::Words(range) | Tagged::Perhaps(range) => range,
        // A title can be any words at all, so a second try is offered back whole.
        _ if scope.thread.unanswered(name) > 0
            && words.count() <= MOST_WORDS
            && !matches!(words.act(), Some(Act::Agree | Act::Refuse)) =>
        {
            text.len() - text.trim_start().len()..text.trim_end().len()
        }
        _ => return None,
    };
    let value = Value::from(text.get(range.clone()).filter(|said| sought.could_be(said))?);
    scope.validate(field, &value).ok()?;
    Some(Read { field, found: Ok(Found { value, range, evident: false }) })
}
