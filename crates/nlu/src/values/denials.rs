//! Values that a message names in order to turn them down.

use std::ops::Range;

use serde_json::Value;

use super::tokens::Tokens;
use super::vocabulary::Role;
use super::{Found, Kind, words};

/// Words that may stand between "not" and the value that it denies.
const BETWEEN: [Role; 8] =
    [Role::Wish, Role::Aside, Role::To, Role::Article, Role::Indefinite, Role::On, Role::For, Role::At];

/// Drops the values that are plainly turned down, and empties those that may be.
pub(super) fn apply(found: &mut Vec<Found>, text: &str, tokens: &Tokens, kind: Kind) {
    let is_english = tokens.vocabulary.is_english();
    found.retain_mut(|found| {
        let span = tokens.span(&found.range);
        let lead = tokens.skip_back(span.start, &BETWEEN);
        // "No on the 4th" lacks its comma, and in Portuguese "no" means "on the".
        let is_other_no = (span.start.saturating_sub(3)..span.start)
            .any(|at| tokens.word(at) == "no" && (kind.is_on_the_calendar() || tokens[at].is(Role::On)));
        let is_negated = tokens[lead].is(Role::Not)
            || (!is_english && tokens[lead].is(Role::Without))
            || (!is_other_no && words::is_negated(text, found.range.start));
        let is_a_choice = kind == Kind::Choice || kind.is_on_the_calendar();
        if (is_negated && !found.value.is_null()) || (is_a_choice && words::is_rejected(text, found.range.end)) {
            return false;
        }
        // English has its own patterns for options and numbers, so that "I never got my card" can pick "card".
        let may_be_denied = (kind.is_on_the_calendar() || !is_english) && tokens.is_in_denial(&span);
        if may_be_denied || (is_a_choice && is_in_a_reason(tokens, &span)) {
            found.value = Value::Null;
        }
        true
    });
}

/// In "I work mornings, so after 6" the answer is what follows. "I need the morning, so I can go out" gives its answer
/// first, and then a purpose.
fn is_in_a_reason(tokens: &Tokens, value: &Range<usize>) -> bool {
    let so = tokens.skip(value.end, &[Role::Comma]);
    let gives_purpose = tokens[so + 1].is(Role::Pointer) || tokens.words(so + 1).take(1).any(|(word, _)| word == "i");
    tokens[so].is(Role::Therefore)
        && tokens.clause_before(value.start).any(|at| tokens[at].is(Role::Me))
        && !gives_purpose
}
