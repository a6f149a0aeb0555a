//! Finds `MESSAGES` keys that nothing uses. Most are misspelt, and would leave the built-in message in place unnoticed.

use std::collections::BTreeSet;

use crate::diagnostic::Diagnostics;
use crate::locales::Locales;
use crate::program::{Agent, CONFIRMATION_PREFIX, Named, locale_key, stock_lines};
use crate::{Program, Severity, closest};

/// The largest edit distance at which a key counts as a misspelling of another.
const MISSPELT: usize = 2;

fn used_keys(agent: &Agent) -> BTreeSet<String> {
    let parameters = agent.tools.values().flat_map(|tool| &tool.parameters).map(|parameter| &parameter.name);
    let labelled = agent.every_field().map(|field| &field.name).chain(parameters).chain(&agent.known);
    let options = agent.every_field().flat_map(|field| &field.options);
    let mut keys = BTreeSet::from_iter(agent.used_message_keys.iter().cloned());
    keys.extend(agent.reads.iter().filter_map(|read| locale_key(&read.path)).map(String::from));
    keys.extend(labelled.map(|name| format!("gather_field_label_{name}")));
    keys.extend(options.map(|option| format!("option_label_{}", option.value)));
    keys.extend(agent.intents.keys().map(|name| format!("intent_label_{name}")));
    keys.extend(agent.tools.keys().map(|name| format!("{CONFIRMATION_PREFIX}{name}")));
    keys
}

pub(crate) fn project(program: &Program, locales: &Locales, report: &mut Diagnostics) {
    let mut used_anywhere = BTreeSet::new();
    let has_shared = locales.shared().is_some();
    for agent in program.agents.values().filter(|agent| !agent.messages.is_empty() || !agent.translations.is_empty()) {
        let used = used_keys(agent);
        for key in &agent.message_keys {
            check(key, &used, Severity::Error, report);
        }
        for key in locales.keys_of(Some(&agent.name)) {
            check(&key, &used, Severity::Warning, report);
        }
        used_anywhere.extend(used.into_iter().filter(|_| has_shared));
    }
    locales.keys_of(None).for_each(|key| check(&key, &used_anywhere, Severity::Warning, report));
}

fn check(Named { name, span }: &Named, used: &BTreeSet<String>, if_misspelt: Severity, report: &mut Diagnostics) {
    if used.contains(name) || stock_lines().contains_key(name) {
        return;
    }
    let known = || stock_lines().keys().chain(used).map(String::as_str);
    let stock = report.may_suggest().then(|| closest(name, stock_lines().keys().map(String::as_str))).flatten();
    let is_misspelt = stock.is_some_and(|stock| strsim::osa_distance(&name.to_lowercase(), stock) <= MISSPELT);
    let severity = if is_misspelt { if_misspelt } else { Severity::Warning };
    report
        .report(severity, "UNKNOWN_MESSAGE_KEY", *span, format!("Baton has no line `{name}`, and nothing names it"))
        .suggest(name, known())
        .or_help("name it with `MESSAGE_KEY`, or remove it");
}
