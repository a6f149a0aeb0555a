//! An agent's share of the locale files, and the places that may print `locale.KEY`.

use super::Reader;
use crate::diagnostic::Diagnostics;
use crate::expr::Expr;
use crate::locales::{Entries, Entry};
use crate::program::{CONFIRMATION_PREFIX, Purpose, Tool, locale_key};
use crate::template::Template;
use crate::value::root;
use crate::{Span, limits};

/// Plain text takes far less memory than ABL of the same length. Placeholders take as much.
fn size_of_copy(key: &str, text: &Template) -> usize {
    const ENTRY_BYTES: usize = 24;
    let source = &text.source;
    ENTRY_BYTES + key.len() / 16 + if source.contains("{{") { limits::size(source) } else { source.len() / 16 }
}

/// Each entry's tag and key, and the entry.
fn flattened(entries: Option<&Entries>) -> impl Iterator<Item = (&String, &String, &Entry)> {
    entries.into_iter().flatten().flat_map(|(tag, by_key)| by_key.iter().map(move |(key, entry)| (tag, key, entry)))
}

/// Checks that a `confirm_prompt` prints only the call's visible parameters, since the user approves the call by it.
pub(super) fn check_confirm_prompt(tool: &Tool, prompt: &Template, span: Span, report: &mut Diagnostics) {
    let shown = || tool.parameters.iter().filter(|own| !own.hidden).map(|own| own.name.as_str());
    for name in prompt.paths().into_iter().map(|(path, _)| root(path)).filter(|name| *name != "this") {
        match tool.parameters.iter().find(|own| own.name == name) {
            Some(parameter) if !parameter.hidden => {}
            Some(_) => report
                .error("INVALID_CONFIRM_PROMPT", span, format!("`{name}` is hidden, so the user may not be shown it"))
                .help("leave it out"),
            None => report
                .error("INVALID_CONFIRM_PROMPT", span, format!("`{}` has no parameter `{name}`", tool.name))
                .suggest(name, shown())
                .or_help("this sentence can only print the call's own arguments"),
        }
    }
}

impl Reader<'_> {
    /// Comes before the agent's sections, which refer to its keys.
    pub(super) fn copy_translations(&mut self) {
        let locales = self.surroundings.locales;
        // The agent's own file comes second, so that it wins.
        for (tag, key, entry) in flattened(locales.shared()).chain(flattened(locales.of_agent(&self.agent.name))) {
            if !self.may_repeat(size_of_copy(key, &entry.text), entry.span) {
                return;
            }
            self.agent.translations.entry(key.clone()).or_default().insert(tag.clone(), entry.text.clone());
        }
    }

    /// Comes after the agent's sections, since a translated approval is checked against its tool.
    pub(super) fn check_translations(&mut self) {
        if self.is_over_limit {
            return;
        }
        let locales = self.surroundings.locales;
        let own = locales.of_agent(&self.agent.name);
        for (_, key, entry) in flattened(own) {
            self.check_translation(key, entry, false);
        }
        for (tag, key, entry) in flattened(locales.shared()) {
            if !own.and_then(|own| own.get(tag)).is_some_and(|by_key| by_key.contains_key(key)) {
                self.check_translation(key, entry, true);
            }
        }
    }

    fn check_translation(&mut self, key: &str, Entry { text, span }: &Entry, is_shared: bool) {
        if let Some(tool) = key.strip_prefix(CONFIRMATION_PREFIX).and_then(|name| self.agent.tools.get(name)) {
            return check_confirm_prompt(tool, text, *span, &mut self.diagnostics);
        }
        self.refuse_entries_in(text, *span);
        for (path, is_printed) in text.paths() {
            // A shared line may be meant for another agent, so a name that this one lacks is no mistake.
            if !is_shared || self.is_variable(path) {
                self.note_read(path, if is_printed { Purpose::Print } else { Purpose::Compute }, *span);
            }
        }
    }

    fn names_entry(&mut self, path: &str) -> bool {
        locale_key(path).is_some_and(|key| self.agent.has_text(key)) && !self.is_variable(path)
    }

    /// `locale.KEY` is a whole value or a whole placeholder, and never decides anything.
    pub(super) fn check_entries_in(&mut self, expr: &Expr, is_value: bool, span: Span) {
        if is_value && expr.as_path().is_some() {
            return;
        }
        if let Some(path) = expr.paths().into_iter().find(|path| self.names_entry(path)) {
            self.error(
                "LOCALE_KEY_MISPLACED",
                span,
                format!("`{path}` cannot be part of a larger expression or a test"),
            )
            .help(format!("write it alone, or in quoted text as {{{{{path}}}}}"));
        }
    }

    /// Entries do not nest, which rules out a circle of them.
    pub(super) fn refuse_entries_in(&mut self, entry: &Template, span: Span) {
        if let Some((path, _)) = entry.paths().into_iter().find(|(path, _)| self.names_entry(path)) {
            self.error("LOCALE_KEY_MISPLACED", span, format!("one entry cannot print another, as this does `{path}`"))
                .help("write the text out");
        }
    }
}
