//! Several of a question's options: "the jacket and the boots", "both", "everything but the boots".

use std::ops::Range;

use serde_json::Value;

use super::tokens::{Tokens, before};
use super::vocabulary::Role;
use super::{Found, Wanted};

/// Words that may stand right before an option's name.
const DETERMINERS: [Role; 3] = [Role::Article, Role::Indefinite, Role::Possessive];
/// The only words that may come with "all", so that "that's all" and "keep all of them" choose nothing.
const AROUND_ALL: [Role; 8] =
    [Role::Wish, Role::Courtesy, Role::Article, Role::Possessive, Role::Of, Role::For, Role::Comma, Role::Stop];

/// Every option, less the `named` ones that follow an "except".
pub(super) fn all_but(named: &[Found], tokens: &Tokens, wanted: &Wanted) -> Option<Vec<Value>> {
    let count = wanted.options.len() as u64;
    let all = (0..tokens.len()).find(|&at| tokens[at].is(Role::All) || (tokens[at].is(Role::Both) && count == 2))?;
    let except = (all + 1..tokens.len()).find(|&at| tokens[at].is(Role::Except));
    let mut is_exception = vec![false; tokens.len()];
    for found in named {
        let span = tokens.span(&found.range);
        except.filter(|except| *except < span.start)?;
        is_exception[span].fill(true);
    }
    let is_part_of_it = |at: usize| match except {
        Some(except) if at >= except => at == except || is_exception[at] || tokens[at].is(Role::And),
        _ => at == all || (at == all + 1 && tokens[at].cardinal() == Some(count)),
    };
    let says_only_that = (0..tokens.len()).all(|at| is_part_of_it(at) || tokens[at].is_any(&AROUND_ALL));
    let values = wanted.options.iter().map(|(value, _)| Value::from(value.as_str()));
    let rest = values.filter(|value| named.iter().all(|found| found.value != *value));
    (says_only_that && except.is_some() != named.is_empty()).then(|| rest.collect())
}

/// Whether the `chosen` options are the items of one list. `named` has those that the message turns down too.
///
/// In "the jacket, the boots are fine" and "the jacket and I'm keeping the boots", something else is said of the second.
pub(super) fn is_one_list(named: &[Found], chosen: &[Found], tokens: &Tokens) -> bool {
    let is_chosen = |found: &Found| chosen.binary_search_by_key(&found.range.start, |own| own.range.start).is_ok();
    named.windows(2).filter(|pair| is_chosen(&pair[1])).all(|pair| {
        let (previous, item) = (tokens.span(&pair[0].range), tokens.span(&pair[1].range));
        let link = before(start_of_noun_phrase(tokens, &item).max(previous.end));
        let follows_directly = link < previous.end || (previous.end..link).all(|at| tokens[at].is(Role::Comma));
        let ends_a_series = tokens[link].is(Role::And) && follows_directly;
        let has_remark = tokens.clause_from(item.end).any(|at| !tokens[at].is(Role::Courtesy));
        match is_chosen(&pair[0]) {
            true if link < previous.end => true,
            true => ends_a_series || (tokens[link].ends_a_clause() && !has_remark),
            // "Not the jacket and the boots" may turn down both.
            false => !ends_a_series && !has_remark,
        }
    })
}

/// Where "the brown boots" or "2 jackets" starts, given where the option's name is.
fn start_of_noun_phrase(tokens: &Tokens, name: &Range<usize>) -> usize {
    let previous = before(name.start);
    let has_adjective = !tokens[previous].ends_a_clause() && tokens[before(previous)].is_any(&DETERMINERS);
    let start = name.start - usize::from(has_adjective || tokens[previous].is_number());
    tokens.skip_back(start, &DETERMINERS).wrapping_add(1)
}
