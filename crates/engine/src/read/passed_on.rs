//! Reading a message that is already stored, for a thread that has been given it.

use baton_abl::program::Field;
use baton_privacy::Text;
use serde_json::Value;

use super::assign::read_fields;
use super::corrections::drop_values_in_doubt;
use super::early::early_answers;
use super::in_play::fields_in_play;
use super::{Words, answer_from};
use crate::scope::{Answer, Scope};
use crate::thread::Source;

/// Lets a thread that has just been given the current message take the values that it plainly holds.
pub(crate) fn read_forwarded(scope: &mut Scope) {
    read_passed_on(scope, false);
}

/// For a router that has been given a message with its intent: the values are read, and it is not classified again.
pub(crate) fn read_routed(scope: &mut Scope) {
    let confidence = scope.thread.requests.intent.as_ref().map_or(1.0, |intent| intent.confidence);
    let verdict = baton_nlu::Verdict { confidence, clear: true, sure: true, ..Default::default() };
    scope.heard.iter_mut().for_each(|heard| heard.verdict = Some(verdict));
    read_passed_on(scope, true);
}

/// Reads values from a message that another thread received. If it `is_new`, they may replace this thread's values. A
/// replayed message is older than those, and may not.
pub(crate) fn read_passed_on(scope: &mut Scope, is_new: bool) {
    let Some(stored) =
        scope.open_request().filter(|heard| !heard.sensitive && !heard.is_summary).map(|heard| heard.text.clone())
    else {
        return;
    };
    read_request(scope, &stored, is_new);
}

pub(crate) fn read_request(scope: &mut Scope, stored: &Text, is_new: bool) {
    if baton_privacy::is_sensitive(&stored.clone().into()) {
        return;
    }
    scope.expect(stored.as_stored().len() * scope.project.reading_cost(&scope.thread.agent));
    let (text, protected) = scope.vault.reopen(stored.as_stored(), &scope.project.detector);
    let (mut fields, _) = fields_in_play(scope, "");
    // A secret read from here would already be stored in plain form in the message, so it is asked for instead.
    fields
        .retain(|field| field.secrecy.is_none() && field.judged_rule.is_none() && (is_new || !scope.has_value(field)));
    let words = Words::new(&text);
    let reads = read_fields(scope, &words, &fields, &[], &protected);
    let early = early_answers(scope, &words, &fields, &reads, &protected);
    scope.thread.run.early.extend(early);
    if is_new {
        drop_values_in_doubt(scope, &text, &fields, &reads);
    }
    let found: Vec<(&Field, Answer)> =
        reads.into_iter().map(|read| (read.field, answer_from(scope, read, &text, &protected))).collect();
    let mut filled = Vec::new();
    for (field, value) in found.into_iter().filter_map(|(field, answer)| Some((field, answer.value.ok()?))) {
        let Some(value) = in_its_table(scope, field, value) else { continue };
        if !scope.may_change(&field.name, &value) {
            continue;
        }
        scope.fill(field, value, Source::User);
        filled.push(field.name.as_str());
    }
    scope.note_collected(&filled);
}

/// The table's spelling of a value for a lookup field. One that the table lacks, or that only a service can check, is
/// asked for instead.
fn in_its_table(scope: &Scope, field: &Field, stored: Value) -> Option<Value> {
    let Some(table) = scope.project.program.lookup_table(scope.agent(), field) else { return Some(stored) };
    let entry = table.entries()?.exact(scope.vault.open(&stored).as_str()?)?;
    Some(scope.stored_respelt(field, &stored, entry.into()))
}
