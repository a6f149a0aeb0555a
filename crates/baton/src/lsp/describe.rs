//! What the word at the cursor is, and where it is defined.

use baton_abl::index::{Definition, NameKind};
use baton_abl::program::stock_lines;
use baton_abl::reference::{FIELD_TYPES, FUNCTIONS, FunctionEntry, Key, Keys, Support, Term, VARIABLES, takes};
use baton_abl::value::holders;
use serde_json::{Value, json};

use super::text::{self, path_around};
use super::workspace::{Analysis, Cursor};

/// The kind of the project's names that the key takes.
pub fn kind_named_by(key: &Key) -> Option<NameKind> {
    Some(match key.takes {
        takes::AGENT => NameKind::Agent,
        takes::STEP | takes::NEXT | takes::OUTCOME => NameKind::Step,
        takes::CALL | takes::TOOLS => NameKind::Tool,
        takes::ENTITY => NameKind::Entity,
        takes::TABLE => NameKind::LookupTable,
        takes::HANDLER => NameKind::ReturnHandler,
        takes::MESSAGE => NameKind::Message,
        takes::VARIABLES => NameKind::Variable,
        _ => return None,
    })
}

pub fn key_text(table: &Keys, key: &Key) -> String {
    let heading = format!("`{}`, in {}", key.name(), table.place);
    let default = match key.default {
        "" => String::new(),
        "required" => " It is required.".into(),
        default => format!(" Default: {default}."),
    };
    match key.support {
        Support::Runs => format!("{heading}\n\n{}\n\nTakes {}.{default}", key.about, key.takes),
        _ => format!("{heading}\n\nBaton does not run this. {}", key.about),
    }
}

pub fn function_text(function: &FunctionEntry) -> String {
    let FunctionEntry { usage, about, example, gives } = function;
    let example = if gives.is_empty() { String::new() } else { format!("\n\n`{example}` gives `{gives}`.") };
    format!("`{usage}`\n\n{about}{example}")
}

pub fn definition_text(analysis: &Analysis, Definition { kind, name, agent, .. }: &Definition) -> String {
    let agent = analysis.program.agents.get(agent.as_ref().unwrap_or(name));
    let (noun, about) = match kind {
        NameKind::Agent => ("agent", agent.map(|agent| &agent.brief.goal.source)),
        NameKind::Tool => ("tool", agent.and_then(|agent| agent.tools.get(name)).map(|tool| &tool.description)),
        NameKind::Intent => ("intent", agent.and_then(|agent| agent.intents.get(name)).map(|own| &own.description)),
        NameKind::Message => ("text", agent.and_then(|agent| agent.messages.get(name)).map(|text| &text.source)),
        NameKind::Variable => match agent.and_then(|agent| agent.field(name)) {
            Some(field) => ("field", field.prompt.as_ref().map(|prompt| &prompt.source)),
            None => ("variable", agent.and_then(|agent| agent.variable(name)?.description.as_ref())),
        },
        NameKind::Step => ("step", None),
        NameKind::Entity => ("entity", None),
        NameKind::Template => ("template", None),
        NameKind::ReturnHandler => ("return handler", None),
        NameKind::LookupTable => ("lookup table", None),
    };
    format!("The {noun} `{name}`\n\n{}", about.map_or("", String::as_str)).trim_end().into()
}

/// A step and a variable may share a name, so the kind that the line's key takes comes first.
fn defined<'a>(analysis: &'a Analysis, path: &str) -> Option<&'a Definition> {
    let wanted = analysis.key().and_then(|used| kind_named_by(used.key)).unwrap_or(NameKind::Variable);
    holders(path).find_map(|name| analysis.names().filter(|own| own.name == name).min_by_key(|own| own.kind != wanted))
}

pub fn definition(cursor: &Cursor) -> Option<Value> {
    let analysis = cursor.analyse();
    let found = defined(&analysis, &cursor.text()[path_around(cursor.text(), cursor.offset)])?;
    let (uri, range) = cursor.files.location(found.span)?;
    Some(json!({"uri": uri, "range": range}))
}

pub fn hover(cursor: &Cursor) -> Option<Value> {
    let (analysis, place) = (cursor.analyse(), path_around(cursor.text(), cursor.offset));
    let (word, key) = (&cursor.text()[place.clone()], analysis.key());
    let term = |terms: &[Term], name: &str| {
        let term = terms.iter().find(|term| term.names().any(|own| own == name))?;
        Some(format!("`{name}`\n\n{}", term.about))
    };
    let function = || {
        let name = word.rsplit('.').next().filter(|_| cursor.text()[place.end..].starts_with('('))?;
        FUNCTIONS.iter().find(|function| function.name().eq_ignore_ascii_case(name)).map(function_text)
    };
    let stock_line = || Some(format!("Rewords Baton's own line:\n\n> {}", stock_lines().get(word)?));
    let about = match key {
        Some(used) if cursor.offset <= used.span.end => Some(key_text(used.table, used.key)),
        Some(used) if used.key.takes == takes::FIELD_TYPE => term(FIELD_TYPES, &word.to_lowercase()),
        _ => function()
            .or_else(stock_line)
            .or_else(|| Some(definition_text(&analysis, defined(&analysis, word)?)))
            .or_else(|| holders(word).find_map(|name| term(VARIABLES, name))),
    };
    Some(json!({"contents": {"kind": "markdown", "value": about?}, "range": text::range(cursor.text(), place)}))
}
