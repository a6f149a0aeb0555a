//! Which fields a message may fill or change, by what the thread waits for.

use std::borrow::Cow;

use baton_abl::program::{Field, FieldKind, Op};
use baton_nlu::speech;

use super::words::has_room_for_a_cue;
use crate::scope::Scope;
use crate::thread::{Access, Source, Wait};

/// The fields that this message may fill, and which of them were asked for.
pub(super) fn fields_in_play<'a>(scope: &mut Scope<'a>, text: &str) -> (Vec<Cow<'a, Field>>, Vec<String>) {
    let (fields, asked) = declared_in_play(scope, text);
    (fields.into_iter().map(|field| scope.with_listed_options(field)).collect(), asked)
}

fn declared_in_play<'a>(scope: &mut Scope<'a>, text: &str) -> (Vec<Cow<'a, Field>>, Vec<String>) {
    let asked = scope.thread.asked().to_vec();
    match (&scope.thread.run.wait, scope.current_op()) {
        (Wait::Fields(names), Some(Op::Call(_))) => {
            return (names.iter().filter_map(|name| scope.field_named(name)).collect(), asked);
        }
        (Wait::Approval(_), Some(Op::Call(_) | Op::Delegate { .. })) => {
            return (correctable(scope, text).into_iter().map(Cow::Borrowed).collect(), asked);
        }
        _ => {}
    }
    // A router takes one request after another, and each may name a value of its own.
    let restates = || (scope.agent().is_router() && asked.is_empty()) || speech::correction_end(text).is_some();
    let corrects = scope.current_form().map_or_else(restates, |form| form.corrections);
    let mut fields: Vec<&Field> = scope.current_fields().iter().collect();
    let reopened = asked.iter().filter(|name| !fields.iter().any(|field| field.name == **name));
    fields.extend(reopened.filter_map(|name| scope.agent().field(name)).collect::<Vec<_>>());
    fields.retain(|field| {
        let is_open = !scope.has_value(field) || has_default(scope, field) || (corrects && is_users(scope, field));
        (asked.contains(&field.name) || (is_open && !scope.project.program.writers.is_read_only(&field.name)))
            && scope.is_active(field)
    });
    // A message that names an earlier answer changes it, unless prose is asked for: a reason may only mention it.
    let is_story = asked.iter().filter_map(|name| scope.field_declared(name)).any(|field| scope.takes_prose(field));
    let mut others = match scope.thread.run.wait {
        Wait::Held { .. } => correctable(scope, text),
        Wait::Fields(_) if awaits_a_yes(scope) && speech::correction_end(text).is_none() => {
            let has_form = |field: &Field| !scope.takes_free_text(field) && field.secrecy.is_none();
            changeable_answers(scope).filter(|field| has_form(field) || is_named(scope, field, text)).collect()
        }
        Wait::Fields(_) if text.contains('@') && !is_story && speech::correction_end(text).is_none() => {
            let is_meant = |field: &&Field| {
                field.kind == FieldKind::Email || (has_room_for_a_cue(text) && is_named(scope, field, text))
            };
            changeable_answers(scope).filter(is_meant).collect()
        }
        Wait::Fields(_) if !has_room_for_a_cue(text) => Vec::new(),
        // In "actually, make it Monday" the kind of value says which answer is meant.
        Wait::Fields(_) if speech::correction_end(text).is_some() => {
            let is_meant = |field: &&Field| {
                !scope.takes_free_text(field) && field.secrecy.is_none() || is_named(scope, field, text)
            };
            // An answer of the same step must be named, unless the step has `CORRECTIONS: true`, which has added it
            // already.
            let is_of_this_step = |field: &Field| scope.current_fields().iter().any(|own| own.name == field.name);
            changeable_answers(scope)
                .filter(is_meant)
                .filter(|field| !is_of_this_step(field) || is_named(scope, field, text))
                .collect()
        }
        Wait::Fields(_) if !is_story => named_answers(scope, text),
        _ => Vec::new(),
    };
    others.retain(|own| fields.iter().all(|field| field.name != own.name));
    fields.extend(others);
    (fields.into_iter().map(Cow::Borrowed).collect(), asked)
}

fn is_users(scope: &Scope, field: &Field) -> bool {
    scope.thread.values.get(&field.name).is_some_and(|slot| slot.source == Source::User)
}

fn has_default(scope: &Scope, field: &Field) -> bool {
    let held = scope.thread.values.get(&field.name);
    held.is_some_and(|slot| slot.source == Source::System && Some(&slot.value) == field.default.as_ref())
}

fn is_changeable(scope: &Scope, field: &Field) -> bool {
    (is_users(scope, field) || has_default(scope, field)) && !scope.project.program.writers.is_read_only(&field.name)
}

/// The answers that the user gave, and defaults. Frozen ones are included, so that the user can be told that they
/// cannot change.
pub(super) fn changeable_answers<'a>(scope: &Scope<'a>) -> impl Iterator<Item = &'a Field> {
    let answers = scope.thread.values.keys().filter_map(|name| scope.field_declared(name));
    answers.filter(|field| is_changeable(scope, field))
}

fn is_named(scope: &Scope, field: &Field, text: &str) -> bool {
    scope.project.reader(field).cues.are_named_in(text)
}

fn named_answers<'a>(scope: &Scope<'a>, text: &str) -> Vec<&'a Field> {
    changeable_answers(scope).filter(|field| is_named(scope, field, text)).collect()
}

/// The answers that can be corrected where a flow has stopped: those that the current call uses, and any that the
/// message names.
fn correctable<'a>(scope: &Scope<'a>, text: &str) -> Vec<&'a Field> {
    let mut fields = scope.answers_behind(&scope.current_inputs());
    fields.retain(|field| is_changeable(scope, field));
    let mut named = named_answers(scope, text);
    named.retain(|field| scope.agent().flow.is_some() && fields.iter().all(|own| own.name != field.name));
    [fields, named].concat()
}

/// Whether the user has been asked to approve their answers, by the runtime or by the author's own "Is that right?".
pub(super) fn awaits_a_yes(scope: &Scope) -> bool {
    match &scope.thread.run.wait {
        Wait::Approval(_) => true,
        Wait::Fields(asked) if asked.len() == 1 => {
            scope.field_declared(&asked[0]).is_some_and(|field| scope.project.reader(field).is_confirmation)
        }
        _ => false,
    }
}

/// Whether the flow stands at a call that waits for a yes, or has been declined or has failed.
pub(super) fn has_stopped_at_call(scope: &Scope) -> bool {
    matches!(scope.thread.run.wait, Wait::Approval(_) | Wait::Held { retry: Some(_), .. })
        && matches!(scope.current_op(), Some(Op::Call(_) | Op::Delegate { .. }))
}

/// The answers used by the current call that the user can change by naming them.
pub(crate) fn open_to_change<'a>(scope: &Scope<'a>) -> Vec<&'a Field> {
    let mut fields = correctable(scope, "");
    fields.retain(|field| field.secrecy.is_none() && scope.thread.run.trail.access(&field.name) == Access::Free);
    fields
}
