//! What could stand at the cursor.

use baton_abl::index::NameKind;
use baton_abl::program::stock_lines;
use baton_abl::reference::{self, FIELD_TYPES, FUNCTIONS, Key, Support, Term, VARIABLES, takes};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::describe::{self, kind_named_by};
use super::text::is_in_word;
use super::workspace::{Analysis, Cursor};

/// Stands in for the key that is being typed. The compiler then tells in which tables it looked for it.
const PROBE: &str = "NO_SUCH_KEY";

/// The protocol's numbers for the kinds of item.
#[derive(Clone, Copy)]
enum Icon {
    Function = 3,
    Variable = 6,
    Property = 10,
    Reference = 18,
    Word = 20,
}

/// By label. The first of a label stays.
#[derive(Default)]
struct Items(IndexMap<String, Value>);

impl Items {
    fn add(&mut self, label: &str, icon: Icon, inserted: &str, about: &str) {
        let documentation = json!({"kind": "markdown", "value": about});
        let item = json!({"label": label, "kind": icon as u8, "insertText": inserted, "documentation": documentation});
        self.0.entry(label.into()).or_insert(item);
    }

    fn add_terms(&mut self, terms: &[Term], icon: Icon) {
        terms.iter().for_each(|term| term.names().for_each(|name| self.add(name, icon, name, term.about)));
    }

    fn add_names(&mut self, analysis: &Analysis, kind: NameKind) {
        let icon = if kind == NameKind::Variable { Icon::Variable } else { Icon::Reference };
        for own in analysis.names().filter(|own| own.kind == kind) {
            self.add(&own.name, icon, &own.name, &describe::definition_text(analysis, own));
        }
    }

    fn add_expression_parts(&mut self, analysis: &Analysis) {
        self.add_names(analysis, NameKind::Variable);
        self.add_terms(VARIABLES, Icon::Variable);
        FUNCTIONS
            .iter()
            .for_each(|own| self.add(own.name(), Icon::Function, own.name(), &describe::function_text(own)));
    }

    fn add_values_of(&mut self, key: &Key, analysis: &Analysis) {
        let is_expression = [takes::CONDITION, takes::WHEN, takes::ASSIGNMENTS, takes::EXPRESSION].contains(&key.takes);
        match kind_named_by(key) {
            Some(kind) => self.add_names(analysis, kind),
            None if is_expression => self.add_expression_parts(analysis),
            None if key.takes == takes::FIELD_TYPE => self.add_terms(FIELD_TYPES, Icon::Word),
            None => {}
        }
        key.words().for_each(|word| self.add(word, Icon::Word, word, key.about));
    }
}

pub fn items(cursor: &Cursor) -> Vec<Value> {
    let (text, line) = (cursor.text(), cursor.line());
    let (before, after) = (&text[line.start..cursor.offset], &text[cursor.offset..line.end]);
    let margin = before.trim_end_matches(is_in_word);
    let mut items = Items::default();
    if ["", "-"].contains(&margin.trim()) && !margin.ends_with('-') {
        let ending = if after.trim_start_matches(is_in_word).starts_with(':') { "" } else { ": " };
        add_keys(&mut items, cursor, margin, ending);
    } else if !before.trim_start().starts_with('#') {
        add_values(&mut items, &cursor.analyse(), margin);
    }
    items.0.into_values().collect()
}

fn add_keys(items: &mut Items, cursor: &Cursor, margin: &str, ending: &str) {
    let analysis = cursor.analyse_with_line(&format!("{margin}{PROBE}:"));
    let expected = analysis.index.expected.iter().filter(|(span, _)| analysis.leads_to_cursor(*span));
    let headers = margin.is_empty().then_some(&reference::HEADER);
    for (table, key) in expected.map(|(_, table)| *table).chain(headers).flat_map(|table| table.all()) {
        if key.support == Support::Runs {
            items.add(key.name(), Icon::Property, &format!("{}{ending}", key.name()), &describe::key_text(table, key));
        }
    }
    if analysis.names().any(|own| own.kind == NameKind::Message && own.name == PROBE) {
        stock_lines().iter().for_each(|(key, line)| items.add(key, Icon::Property, &format!("{key}{ending}"), line));
    }
}

/// `before` is the line up to the word that is being typed.
fn add_values(items: &mut Items, analysis: &Analysis, before: &str) {
    let is_in_placeholder = before.rfind("{{") > before.rfind("}}");
    let is_in_quotes = before.matches('"').count() % 2 == 1;
    match analysis.key() {
        _ if before.ends_with('.') => {}
        _ if is_in_placeholder => items.add_expression_parts(analysis),
        _ if is_in_quotes && before.contains("intent.category") => items.add_names(analysis, NameKind::Intent),
        _ if is_in_quotes => {}
        _ if before.ends_with("TEMPLATE(") => items.add_names(analysis, NameKind::Template),
        _ if before.ends_with("HANDOFF ") => items.add_names(analysis, NameKind::Agent),
        _ if before.ends_with("calling ") => items.add_names(analysis, NameKind::Tool),
        Some(used) if used.key.takes == takes::CALL && before.contains('(') => items.add_expression_parts(analysis),
        Some(used) => items.add_values_of(used.key, analysis),
        None if before.contains('=') => items.add_expression_parts(analysis),
        None => {}
    }
}
