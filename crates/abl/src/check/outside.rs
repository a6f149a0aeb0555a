//! What `baton.toml` says about remote agents and desks, checked against what is sent to them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::diagnostic::Diagnostics;
use crate::program::{AUTOMATIC_KEYS, RemoteProtocol, Route, SUMMARY_KEY};
use crate::settings::{Name, PiiKind};
use crate::{Program, Span};

pub(super) fn check(program: &Program, settings_file: usize, report: &mut Diagnostics) {
    let (settings, agents) = (&program.settings, || program.agents.values());
    let place = |name: &Name| Span { file: settings_file, start: name.span().start, end: name.span().end };
    let check_reveal = |reveal: &[Name], party: &str, sent: &BTreeSet<String>, report: &mut Diagnostics| {
        for name in reveal.iter().filter(|name| !sent.contains(name.get_ref())) {
            let message = format!("{party} is sent no field `{}`, so this reveals nothing", name.get_ref());
            report
                .warning("REVEAL_UNKNOWN_FIELD", place(name), message)
                .suggest(name.get_ref(), sent.iter().map(String::as_str))
                .or_help(
                    "name a field that crosses; `reveal_kinds` gives a remote agent a kind of value, such as `email`",
                );
        }
    };

    let mut sent_to: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for route in agents().flat_map(|agent| &agent.routes) {
        let Some(remote) = &route.remote else { continue };
        let to = &route.to.name;
        let is_signed = settings.remote.get(to).is_some_and(|bound| bound.signing_secret.is_some());
        if remote.protocol == RemoteProtocol::Rest && !is_signed {
            report
                .notice("REMOTE_UNSIGNED", route.to.span, format!("requests to `{to}` are not signed"))
                .help(format!("set `signing_secret` under [remote.{to}] in baton.toml"));
        }
        sent_to.entry(to).or_default().extend(keys_of(route));
    }
    for (to, bound) in &settings.remote {
        check_reveal(&bound.reveal, &format!("`{to}`"), &sent_to.remove(to.as_str()).unwrap_or_default(), report);
        let is_kind = |kind: &String| {
            settings.pii.patterns.contains_key(kind) || PiiKind::deserialize(serde_json::json!(kind)).is_ok()
        };
        for kind in bound.reveal_kinds.iter().filter(|kind| !is_kind(kind.get_ref())) {
            report
                .error("INVALID_SETTINGS", place(kind), format!("`{}` is not a kind that can be revealed", kind.get_ref()))
                .help("write a kind that `[pii] allow` takes, such as `email`, or the name of one of your `[pii.patterns]`");
        }
    }

    let for_people = agents().flat_map(|agent| &agent.escalate).flat_map(|block| &block.context);
    let for_people = for_people.map(|named| named.name.clone()).collect();
    for desk in settings.connections.values().chain([&settings.desk]) {
        check_reveal(&desk.reveal, "the desk", &for_people, report);
    }

    for bound in settings.tools.values().chain(settings.mcp.values()) {
        for name in bound.reveal.iter().chain(&bound.reveal_kinds).chain(&bound.signing_secret) {
            report
                .warning("UNSUPPORTED", place(name), "this has no effect on a tool, and belongs under [remote.NAME]")
                .help("remove it");
        }
    }
}

/// The keys that the route's handoff object can have.
fn keys_of(route: &Route) -> impl Iterator<Item = String> {
    let granted = route.grants.iter().map(|grant| format!("granted_memory.{}", grant.path.name));
    let summary = route.summary.as_ref().map(|_| SUMMARY_KEY);
    route.named_keys().chain(AUTOMATIC_KEYS).chain(summary).map(String::from).chain(granted)
}
