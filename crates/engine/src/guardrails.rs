//! `GUARDRAILS`: checks over text, by an expression or by a model. They fail closed.

use std::sync::LazyLock;

use baton_abl::program::{Fix, GuardAction, GuardTest, Guardrail, Reply, Subject};
use baton_abl::value::to_text;
use baton_privacy::{REDACTED, Text};
use regex::Regex;
use serde_json::{Value, json};

use crate::Message;
use crate::model::judge;
use crate::scope::{Escalation, Result, Scope, Stock};

static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<[^<>]*>").expect("a valid pattern"));

#[derive(Debug, PartialEq)]
pub(crate) enum Guarded {
    /// The text, as any fixes have left it.
    Passed(Text),
    /// With what to tell the user.
    Blocked(Text),
    Escalates(Text),
    /// A model may try again this many times, told `advice`. After that the user gets `exhausted`.
    Reask {
        most: u32,
        advice: Text,
        exhausted: Text,
    },
}

pub(crate) fn guards(scope: &Scope, subject: Subject) -> bool {
    scope.agent().guardrails.iter().any(|guardrail| guardrail.subjects.contains(&subject))
}

/// Sets the names by which a guardrail reads what it checks, such as `content`. JSON can also be read by key.
fn bind_subject(scope: &mut Scope, guardrail: &Guardrail, text: &Text) {
    let is_structured = !matches!(guardrail.subjects[..], [Subject::Input | Subject::Output, ..]);
    let by_key =
        matches!(&guardrail.test, GuardTest::Expr(check) if check.expr.paths().iter().any(|path| path.contains('.')));
    let value = serde_json::from_str(text.as_stored())
        .ok()
        .filter(|_| is_structured && by_key)
        .unwrap_or_else(|| Value::from(text.clone()));
    let state = scope.thread.values.iter().map(|(key, slot)| (key.clone(), slot.value.clone())).collect();
    let results = scope.lookup("result").map(|slot| slot.value).into();
    scope.spend([&value, &state, &results].into_iter().map(baton_abl::value::weight).sum());
    scope.locals.extend(guardrail.subjects.iter().map(|subject| (subject.name().to_owned(), value.clone())));
    scope.locals.extend([("content".into(), value), ("session_state".into(), state), ("tool_results".into(), results)]);
}

/// A check that cannot be made counts as a violation.
async fn violates(scope: &mut Scope<'_>, guardrail: &Guardrail, text: &Text) -> Result<bool> {
    match &guardrail.test {
        GuardTest::Model(question) => Ok(judge(
            scope,
            &format!("Does the text violate this rule, or meet this test? {question}"),
            text.as_stored(),
        )
        .await?
            != Some(false)),
        GuardTest::Expr(check) => {
            let outer = scope.locals.len();
            bind_subject(scope, guardrail, text);
            let result = scope.test(&check.expr).unwrap_or(true);
            scope.locals.truncate(outer);
            Ok(result)
        }
    }
}

pub(crate) async fn guard_text(scope: &mut Scope<'_>, subject: Subject, mut text: Text) -> Result<Guarded> {
    for guardrail in scope.agent().guardrails.iter().filter(|guardrail| guardrail.subjects.contains(&subject)) {
        let violated = Box::pin(violates(scope, guardrail, &text)).await?;
        scope.note("guardrail_check", json!({"name": guardrail.name, "kind": subject.name(), "passed": !violated}));
        if !violated || matches!(guardrail.action, GuardAction::Warn) {
            continue;
        }
        let message = match &guardrail.message {
            Some(message) => scope.render_or_empty(message),
            None => scope.stock(Stock::GuardrailBlocked, &[]),
        };
        let mended = match &guardrail.action {
            GuardAction::Escalate => return Ok(Guarded::Escalates(message)),
            GuardAction::Reask { most, exhausted } => {
                let exhausted =
                    exhausted.as_ref().map_or(message.clone(), |exhausted| scope.render_or_empty(exhausted));
                return Ok(Guarded::Reask { most: *most, advice: message, exhausted });
            }
            GuardAction::Block | GuardAction::Warn => None,
            _ => Box::pin(apply_fix(scope, guardrail, &text)).await?,
        };
        let Some(mended) = mended else { return Ok(Guarded::Blocked(message)) };
        text = mended;
    }
    Ok(Guarded::Passed(text))
}

/// Text that passes the check, or `None` if it cannot be made to.
async fn apply_fix(scope: &mut Scope<'_>, guardrail: &Guardrail, text: &Text) -> Result<Option<Text>> {
    let stored = text.as_stored();
    let without_pii = || Text::literal(&baton_privacy::rewrite(stored, |_, out| *out += REDACTED));
    let is_local = matches!(guardrail.test, GuardTest::Expr(_));
    let mended = match &guardrail.action {
        GuardAction::Redact => {
            let mut redacted = without_pii();
            if let GuardTest::Expr(check) = &guardrail.test {
                check.expr.walk(&mut |expr| {
                    if let baton_abl::expr::Expr::Matches(_, pattern, _) = expr {
                        redacted = without_matches(pattern, &baton_privacy::show_tokens(redacted.as_stored()));
                    }
                });
            }
            let is_clean = is_local && !violates(scope, guardrail, &redacted).await?;
            return Ok(Some(if is_clean { redacted } else { Text::literal(REDACTED) }));
        }
        GuardAction::Filter(shortest) => {
            let mut kept = String::new();
            for sentence in stored.split_inclusive(['.', '?', '\n']).take(200).filter(|_| is_local) {
                kept += if violates(scope, guardrail, &Text::from_stored(sentence)).await? { "" } else { sentence };
            }
            Some(kept.trim()).filter(|kept| kept.chars().count() >= (*shortest).max(1)).map(Text::from_stored)
        }
        GuardAction::Fix(Fix::Truncate) => {
            // The longest run of whole words that passes.
            let ends: Vec<usize> =
                stored.match_indices(char::is_whitespace).map(|(at, _)| at).filter(|_| is_local).collect();
            let (mut passing, mut failing) = (0, ends.len() + 1);
            while failing - passing > 1 {
                let middle = (passing + failing) / 2;
                *(if violates(scope, guardrail, &Text::from_stored(&stored[..ends[middle - 1]])).await? {
                    &mut failing
                } else {
                    &mut passing
                }) = middle;
            }
            passing.checked_sub(1).map(|last| Text::from_stored(&stored[..ends[last]]))
        }
        GuardAction::Fix(Fix::StripHtml) => Some(Text::from_stored(TAG.replace_all(stored, ""))),
        GuardAction::Fix(Fix::RedactPii) => Some(without_pii()),
        GuardAction::Fix(Fix::Normalize) => {
            Some(Text::from_stored(stored.split_whitespace().collect::<Vec<_>>().join(" ")))
        }
        GuardAction::Fix(Fix::Custom(expr)) => {
            let outer = scope.locals.len();
            bind_subject(scope, guardrail, text);
            let fixed = scope
                .evaluate(expr)
                .ok()
                .filter(|slot| !slot.hidden)
                .map(|slot| Text::from_stored(to_text(&slot.value)));
            scope.locals.truncate(outer);
            fixed
        }
        _ => None,
    };
    Ok(match mended {
        Some(mended) if !violates(scope, guardrail, &mended).await? => Some(mended),
        _ => None,
    })
}

/// Checks a structured subject. The error is what stopped it.
pub(crate) async fn guard_value(
    scope: &mut Scope<'_>,
    subject: Subject,
    value: Value,
) -> Result<std::result::Result<Value, Guarded>> {
    if !guards(scope, subject) {
        return Ok(Ok(value));
    }
    Ok(match guard_text(scope, subject, Text::from_stored(value.to_string())).await? {
        Guarded::Passed(text) => serde_json::from_str(text.as_stored())
            .map_err(|_| Guarded::Blocked(scope.stock(Stock::GuardrailBlocked, &[]))),
        blocked => Err(blocked),
    })
}

/// Tells the user that a guardrail stopped the text, and calls for a person if it asks for one.
pub(crate) fn report(scope: &mut Scope, guarded: Guarded) {
    if let Guarded::Escalates(_) = guarded {
        scope.out.escalation = Some(Escalation::because(Text::literal("A guardrail asked for a person")).into());
    }
    let (Guarded::Passed(message)
    | Guarded::Blocked(message)
    | Guarded::Escalates(message)
    | Guarded::Reask { exhausted: message, .. }) = guarded;
    scope.say_text(message);
    scope.out.has_failed = true;
}

pub(crate) async fn say(scope: &mut Scope<'_>, reply: &Reply) -> Result<()> {
    let message = scope.compose(reply);
    say_guarded(scope, message).await
}

pub(crate) async fn say_guarded(scope: &mut Scope<'_>, mut message: Message) -> Result<()> {
    match guard_text(scope, Subject::Output, message.text.clone()).await? {
        Guarded::Passed(text) => {
            // If the guardrail changed the text, the other formats are dropped, since they still hold the original.
            message.formats.retain(|_| text == message.text);
            scope.say_message(Message { text, ..message });
        }
        blocked => report(scope, blocked),
    }
    Ok(())
}

fn without_matches(pattern: &regex::Regex, text: &str) -> Text {
    let (mut kept, mut from) = (String::new(), 0);
    for found in baton_privacy::matches(pattern, text) {
        kept.extend([&text[from..found.start], REDACTED]);
        from = found.end;
    }
    Text::literal(&(kept + &text[from..]))
}
