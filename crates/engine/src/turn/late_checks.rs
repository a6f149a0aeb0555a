//! The checks on an answer that need more than its field's own rules: a list, a lookup table, or a model's judgement.

use baton_abl::program::{Field, LookupSource, LookupTable, Shape, Tool};
use baton_abl::value::{is_blank, to_text};
use baton_privacy::Text;
use serde_json::{Value, json};

use super::Turn;
use crate::gate;
use crate::model::judge;
use crate::scope::{Result, Stock};
use crate::thread::{Arguments, Slot, Source};

/// The value to store, or why the answer is refused.
type Checked = std::result::Result<Value, Stock>;

/// What a table says of one value, in plain form.
enum Found {
    Entry(Value),
    Near(String),
    Nothing,
    /// The table could not be asked, which is neither a match nor a miss.
    Failed,
}

impl<'a> Turn<'a> {
    pub(super) async fn check_late(&mut self, field: &Field, stored: &Value) -> Result<Checked> {
        let mut checked = match &field.listed {
            Some(listed) => self.scope.among_listed(listed, stored).ok_or(Stock::Invalid("option")),
            None => Ok(stored.clone()),
        };
        let table = self.scope.project.program.lookup_table(self.scope.agent(), field);
        if let (Ok(stored), Some(table)) = (&checked, table) {
            checked = self.check_in_table(field, table, stored).await?;
        }
        Ok(match checked {
            Ok(stored) if !self.passes_judgement(field, &stored).await? => Err(Stock::Invalid("value")),
            checked => checked,
        })
    }

    /// Has a model judge a rule written in words. It fails if the model does, and always for a sensitive value, which
    /// no model is shown.
    async fn passes_judgement(&mut self, field: &Field, stored: &Value) -> Result<bool> {
        let Some(rule) = &field.judged_rule else { return Ok(true) };
        let question = format!("Does this value satisfy the rule? Rule: {rule}");
        Ok(field.secrecy.is_none() && judge(&mut self.scope, &question, &to_text(stored)).await? == Some(true))
    }

    async fn check_in_table(&mut self, field: &Field, table: &'a LookupTable, stored: &Value) -> Result<Checked> {
        let (plain, event) = (self.scope.vault.open(stored), json!({"field": field.name, "table": table.name}));
        let mut entries = Vec::new();
        for value in plain.as_array().map_or(std::slice::from_ref(&plain), Vec::as_slice) {
            match self.look_up(field, table, value, stored).await? {
                Found::Entry(entry) => entries.push(entry),
                Found::Failed => return Ok(Err(Stock::Error)),
                Found::Near(entry) => {
                    self.scope.note("lookup_fuzzy_confirmation_requested", event);
                    let guess = (field.name.clone(), Text::literal(&entry).into());
                    self.scope.heard.iter_mut().for_each(|heard| heard.guess = Some(guess.clone()));
                    return Ok(Err(Stock::Invalid("lookup")));
                }
                Found::Nothing => {
                    self.scope.note("lookup_validation_failed", event);
                    return Ok(Err(Stock::Invalid("lookup")));
                }
            }
        }
        let spelt = if plain.is_array() { entries.into() } else { entries.pop().unwrap_or_default() };
        Ok(Ok(self.scope.stored_respelt(field, stored, spelt)))
    }

    /// `value` is the whole of the stored `answer`, or one of its items.
    async fn look_up(&mut self, field: &Field, table: &'a LookupTable, value: &Value, answer: &Value) -> Result<Found> {
        let entries = match &table.source {
            LookupSource::Entries(entries) => entries,
            LookupSource::Service(tool) => return self.ask_service(tool, field, value, answer).await,
            LookupSource::MissingFile(_) => return Ok(Found::Failed),
        };
        let text = to_text(value);
        if let Some(entry) = entries.exact(&text) {
            return Ok(Found::Entry(if value.is_string() { entry.into() } else { value.clone() }));
        }
        // A suggestion would give a secret away, or tell someone who is guessing one how near they are.
        let may_suggest = field.secrecy.is_none() && !field.transient && field.shape == Shape::Single;
        let may_search = may_suggest && self.scope.spend_on_searching(entries.cost_of_near(&text));
        Ok(may_search.then(|| entries.near(&text)).flatten().map_or(Found::Nothing, |entry| Found::Near(entry.into())))
    }

    async fn ask_service(&mut self, tool: &'a Tool, field: &Field, value: &Value, answer: &Value) -> Result<Found> {
        let mut arguments = Arguments::default();
        arguments.set("value", Slot::new(self.scope.stored_respelt(field, answer, value.clone()), Source::User));
        let Ok(permit) = gate::tool(&mut self.scope, tool, arguments, None).await? else { return Ok(Found::Failed) };
        let (_, reply) = self.sender.tool(&mut self.scope, permit, Default::default()).await?;
        let Ok(reply) = reply.map(|slot| self.scope.vault.open(&slot.value)) else { return Ok(Found::Failed) };
        Ok(match &reply["matched_value"] {
            _ if reply["found"] != true => Found::Nothing,
            matched if is_blank(matched) => Found::Entry(value.clone()),
            Value::Array(_) | Value::Object(_) => Found::Failed,
            matched => Found::Entry(matched.clone()),
        })
    }
}
