//! What a reviewer would look for before a project goes live, as far as the source can tell.

use std::collections::HashSet;

use super::outline::{Outline, Outlines, declared};
use crate::diagnostic::Diagnostics;
use crate::program::*;
use crate::value::{below, root};
use crate::{Program, Span};

/// Whether the words of `name` include one of `terms`, which may each be several words.
fn mentions(name: &str, terms: &[&str]) -> bool {
    let words = format!("_{}_", name.to_lowercase().replace('.', "_"));
    terms.iter().any(|term| words.contains(&format!("_{term}_")))
}

fn sounds_secret(name: &str) -> bool {
    const SECRETS: [&str; 18] = [
        "password",
        "passcode",
        "passphrase",
        "pin",
        "otp",
        "cvv",
        "cvc",
        "security_code",
        "ssn",
        "social_security",
        "card_number",
        "iban",
        "routing_number",
        "passport",
        "tax_id",
        "national_id",
        "date_of_birth",
        "dob",
    ];
    mentions(name, &SECRETS)
}

fn is_personal(agent: &Agent, name: &str) -> bool {
    const PERSONAL: [&str; 10] = [
        "email",
        "phone",
        "address",
        "full_name",
        "first_name",
        "last_name",
        "surname",
        "customer_name",
        "birthday",
        "card_last4",
    ];
    agent.field(name).is_some_and(|field| matches!(field.kind, FieldKind::Email | FieldKind::Phone))
        || mentions(name, &PERSONAL)
        || sounds_secret(name)
}

pub(super) fn project(program: &Program, settings_file: usize, report: &mut Diagnostics) {
    let settings = Span { file: settings_file, start: 0, end: 0 };
    if !program.settings.pii.detect {
        report
            .notice(
                "PII_DETECTION_OFF",
                settings,
                "card numbers, e-mail addresses and the like are stored, traced and shown to models as typed",
            )
            .help("remove `detect = false` under [pii]");
    }
    let tools =
        HashSet::<&str>::from_iter(program.agents.values().flat_map(|agent| agent.tools.keys()).map(|name| &**name));
    for field in &program.settings.pii.not_personal {
        let place = Span { file: settings_file, start: field.span().start, end: field.span().end };
        let message = match field.get_ref().split_once('.') {
            Some((tool, _)) if !tools.contains(tool) => format!("no agent has a tool named `{tool}`"),
            Some((_, key)) if !key.is_empty() && !key.contains('.') => continue,
            _ => "this is not a tool's name and one key".into(),
        };
        report
            .error("INVALID_SETTINGS", place, message)
            .help("write `TOOL.KEY`; the key may be at any depth in the result");
    }
    let sensitive =
        program.agents.values().flat_map(Agent::fields).find(|field| field.secrecy.is_some() && !field.transient);
    if let Some(field) = sensitive.filter(|_| program.settings.retention.is_none()) {
        report
            .notice(
                "RETENTION_NOT_SET",
                field.span,
                format!("`{}` is sensitive, and conversations and their traces are kept for ever", field.name),
            )
            .help("set `keep` under [retention] in baton.toml");
    }
}

pub(super) fn agent(program: &Program, agent: &Agent, outlines: &Outlines, report: &mut Diagnostics) {
    for field in agent
        .fields()
        .filter(|field| field.secrecy.is_none() && field.kind != FieldKind::Boolean && sounds_secret(&field.name))
    {
        report
            .notice(
                "FIELD_LOOKS_SENSITIVE",
                field.span,
                format!("`{}` sounds like a secret, and is not marked as one", field.name),
            )
            .help("add `SENSITIVE: true`");
    }
    for name in AUTOMATIC_KEYS.into_iter().filter(|_| !outlines[&*agent.name].targets.is_empty()) {
        let marks = Marks { sensitive: agent.is_sensitive(name), hidden: agent.is_hidden(name), received: false };
        let is_held = |write: &&Named| root(&write.name) == name && agent.memory.persistent_at(&write.name).is_none();
        let written = || agent.writes.iter().find(is_held).map(|write| write.span);
        let span = agent.variable(name).map(|variable| variable.span).or_else(written);
        if let Some(span) = span.filter(|_| agent.lets_cross(name, marks, None).is_ok()) {
            report
                .notice(
                    "AUTOMATIC_KEY_CROSSES",
                    span,
                    format!("`{name}` reaches every target, remote ones too, though no route names it"),
                )
                .help("use another name, unless that is what you want");
        }
    }
    if program.is_entry_point(&agent.name) && agent.accepts.is_none() {
        report
            .notice(
                "ENTRY_POINT_WITHOUT_ACCEPTS",
                agent.span,
                "an outside system can start here, and may fill any of this agent's fields",
            )
            .help("list what it may give under `ACCEPTS`");
    }
    for route in &agent.routes {
        let target = program.agents.get(&route.to.name).filter(|_| route.remote.is_none());
        history(agent, route, target, report);
        summary(agent, route, report);
        target.into_iter().for_each(|target| fields(agent, route, target, &outlines[&*target.name], report));
    }
    let delegates = agent.delegates.iter().map(|entry| (&entry.to, &entry.grants));
    for (to, grants) in agent.routes.iter().map(|route| (&route.to, &route.grants)).chain(delegates) {
        let Some(target) = outlines.get(&*to.name) else { continue };
        let is_written = |path: &str| {
            target.granted_writes.iter().any(|write| below(&write.name, &format!("granted_memory.{path}")).is_some())
        };
        for Grant { path, .. } in grants.iter().filter(|grant| grant.writable && !is_written(&grant.path.name)) {
            report
                .notice(
                    "HANDOFF_GRANT_NEVER_WRITTEN",
                    path.span,
                    format!("`{}` may write `{}`, and never does", to.name, path.name),
                )
                .help("grant `read`");
        }
    }
}

fn history(agent: &Agent, route: &Route, target: Option<&Agent>, report: &mut Diagnostics) {
    let (to, span) = (&route.to.name, route.history_span.unwrap_or(route.to.span));
    let sends_messages = route.widest_history(agent, target).sends_messages();
    if route.history == History::Auto && sends_messages {
        let why = match target {
            _ if route.summary.is_none() => "this route has no summary".into(),
            Some(target) if !target.runs_on_model() => format!("`{to}` does not run on a model"),
            _ => "the pipeline can choose this route".to_owned(),
        };
        report
            .notice("HANDOFF_AUTO_SENDS_MESSAGES", span, format!("`auto` sends the last five messages, since {why}"))
            .help("write `summary_only` with a `SUMMARY`, or `last_5` if that is what you want");
    }
    if let Some(field) = agent.lookups().first_sensitive.as_ref().filter(|_| sends_messages) {
        report
            .notice(
                "HANDOFF_HISTORY_AFTER_SENSITIVE",
                span,
                format!("this agent asks for the sensitive `{field}`, and sends `{to}` its messages"),
            )
            .help("use `none` or `summary_only` for regulated data");
    } else if route.history == History::Full && route.history_span.is_some() {
        report
            .notice("HANDOFF_HISTORY_FULL", span, format!("`{to}` gets everything that the user has told this agent"))
            .help("have a reviewer approve it, with `baton flows`");
    }
}

fn summary(agent: &Agent, route: &Route, report: &mut Diagnostics) {
    let Some((summary, span)) = &route.summary else { return };
    if ["auto", "automatic", "generate", "generated", "true", "yes"]
        .contains(&summary.source.trim().to_lowercase().as_str())
    {
        report
            .warning(
                "HANDOFF_SUMMARY_NOT_GENERATED",
                *span,
                format!("nothing writes a summary for you, so the target gets the word `{}`", summary.source.trim()),
            )
            .help("write the sentence yourself, with {{variables}} in it");
    }
    let paths = summary.paths();
    let tested = route.when.iter().flat_map(|when| &when.expr).flat_map(|expr| expr.paths());
    let guarded: HashSet<&str> =
        tested.chain(paths.iter().filter(|(_, printed)| !printed).map(|(path, _)| *path)).collect();
    for (path, _) in paths.iter().filter(|(path, printed)| *printed && !agent.is_sensitive(root(path))) {
        if is_personal(agent, path) {
            report
                .notice(
                    "HANDOFF_SUMMARY_PRINTS_PERSONAL",
                    *span,
                    format!("this summary prints `{path}`, which sounds personal"),
                )
                .help("name the case, not the person");
        }
        if agent.field(path).is_some_and(|field| !field.required && field.default.is_none()) && !guarded.contains(path)
        {
            report
                .notice(
                    "HANDOFF_SUMMARY_MAY_HAVE_GAP",
                    *span,
                    format!("`{path}` is optional, so this summary may have a gap"),
                )
                .help(format!("put that part inside {{{{#if {path}}}}}...{{{{/if}}}}"));
        }
    }
}

fn fields(agent: &Agent, route: &Route, target: &Agent, outline: &Outline, report: &mut Diagnostics) {
    for Named { name, span } in route.pass.iter().filter(|named| !agent.passes_message_as(&named.name)) {
        let is_used = outline.used.contains(root(name)) || outline.used.contains(&**name);
        // An agent that its model runs may use any value, without naming it.
        if !is_used && !target.needs_model() {
            report
                .notice("HANDOFF_PASS_UNUSED", *span, format!("`{}` never uses `{name}`", target.name))
                .suggest(name, declared(target))
                .or_help("leave it out");
        }
    }
    let named: HashSet<&str> = route.named_keys().collect();
    let is_repeated =
        |field: &&Field| field.required && agent.field(&field.name).is_some_and(|own| own.secrecy.is_none());
    for field in target.gather.iter().filter(is_repeated).filter(|field| !named.contains(&*field.name)) {
        if !route.returns && !outline.targets.contains(&*agent.name) {
            report
                .notice(
                    "HANDOFF_TARGET_ASKS_AGAIN",
                    route.to.span,
                    format!("`{}` asks for `{}` again, since this route does not pass it", target.name, field.name),
                )
                .help(format!("add `{}` to `PASS`", field.name));
        }
    }
    if !route.returns || route.widest_history(agent, Some(target)).sends_messages() {
        return;
    }
    for mapping in
        route.on_return.iter().flat_map(|on_return| &on_return.map).filter(|mapping| target.is_sensitive(&mapping.from))
    {
        report
            .notice(
                "HANDOFF_RETURN_WIDER_THAN_ROUTE",
                mapping.span,
                format!("this route sends no messages, but brings the sensitive `{}` back", mapping.from),
            )
            .help("return the result of the check, not the secret");
    }
}
