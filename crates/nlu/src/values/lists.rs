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

/// Words that may stand between two items.
const LINKS: [Role; 4] = [Role::And, Role::Comma, Role::Stop, Role::Courtesy];

/// Whether the message says "all but", after which every name is one to leave out.
pub(super) fn has_exceptions(tokens: &Tokens) -> bool {
    (0..tokens.len()).skip_while(|&at| !tokens[at].is(Role::All)).any(|at| tokens[at].is(Role::Except))
}

pub(super) fn is_none(tokens: &Tokens) -> bool {
    let declines = |at: usize| tokens[at].is_any(&[Role::Nothing, Role::Without]);
    let is_filler = |at: usize| tokens[at].is_any(&AROUND_ALL) && tokens.word(at) != "?";
    (0..tokens.len()).any(declines) && (0..tokens.len()).all(|at| declines(at) || is_filler(at))
}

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
    // "All?" asks, and "I like all of them" praises.
    let asks_or_praises = |at: usize| tokens.word(at) == "?" || (tokens.word(at), tokens.word(at + 1)) == ("i", "like");
    let is_filler = |at: usize| tokens[at].is_any(&AROUND_ALL) && !asks_or_praises(at);
    let says_only_that = (0..tokens.len()).all(|at| is_part_of_it(at) || is_filler(at));
    let values = wanted.options.iter().map(|(value, _)| Value::from(value.as_str()));
    let rest = values.filter(|value| named.iter().all(|found| found.value != *value));
    (says_only_that && except.is_some() != named.is_empty()).then(|| rest.collect())
}

/// Whether the `chosen` options are the items of one list. `named` has those that the message turns down too.
///
/// In "the jacket, the boots are fine" and "the jacket and I'm keeping the boots", something else is said of the second.
pub(super) fn is_one_list(named: &[Found], chosen: &[Found], tokens: &Tokens) -> bool {
    let is_chosen = |found: &Found| chosen.binary_search_by_key(&found.range.start, |own| own.range.start).is_ok();
    let is_link = |at: usize| tokens[at].is_any(&LINKS) || (tokens[at].roles.is_empty() && tokens.is_minor(at));
    named.windows(2).filter(|pair| is_chosen(&pair[1])).all(|pair| {
        let item = tokens.span(&pair[1].range);
        let mut gap = tokens.span(&pair[0].range).end..start_of_noun_phrase(tokens, &item);
        let has_and = gap.clone().any(|at| tokens[at].is(Role::And));
        let has_remark = tokens.clause_from(item.end).any(|at| !tokens[at].is(Role::Courtesy));
        if is_chosen(&pair[0]) {
            // After "and", a remark is about every item: "the jacket and the boots are torn".
            gap.all(is_link) && (has_and || !has_remark)
        } else {
            // The "not" of "not the jacket and the boots" or "not the jacket, boots or hat" may cover them all.
            let is_last = named.last() == Some(&pair[1]);
            gap.all(|at| is_link(at) || tokens[at].is(Role::Except)) && is_last && !has_and && !has_remark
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
