//! Which of a case's protected values a person reads in plain form. Each such reading is audited.

use std::cell::RefCell;
use std::collections::BTreeSet;

use baton_privacy::{Revealer, Vault, map_strings, show_tokens};
use baton_store::{SupportAgent, TenantId};
use serde_json::{Map, Value, json};

use crate::{Case, Error, Result, Router};

pub struct Reader {
    pub person: SupportAgent,
    /// A program with an operator's or an admin's key, which reads the fields in `reveal` with no claim.
    pub is_backend: bool,
}

/// What the project lets the holder of a case read.
#[derive(Default)]
pub struct Readable {
    pub kinds: Vec<String>,
    /// Keys of the case's context.
    pub fields: Vec<String>,
}

/// Shows a case's stored text to one reader. The default one opens nothing.
#[derive(Default)]
pub struct Reading<'a> {
    vault: Option<&'a Vault>,
    revealer: RefCell<Revealer>,
    fields: Vec<String>,
    opened_fields: RefCell<BTreeSet<String>>,
}

impl<'a> Reading<'a> {
    pub(crate) fn new(vault: &'a Vault, Readable { kinds, fields }: Readable) -> Reading<'a> {
        Reading { vault: Some(vault), revealer: Revealer::of_kinds(kinds).into(), fields, ..Reading::default() }
    }

    pub fn text(&self, stored: &str) -> String {
        match self.vault {
            Some(vault) => self.revealer.borrow_mut().show(vault, stored),
            None => show_tokens(stored).into(),
        }
    }

    fn value(&self, stored: &Value) -> Value {
        map_strings(stored, &mut |text| self.text(text).into())
    }

    pub fn values(&self, stored: &Map<String, Value>) -> Map<String, Value> {
        stored.iter().map(|(key, value)| (key.clone(), self.value(value))).collect()
    }

    /// As [`Reading::values`], and a field in `reveal` opens whatever it holds.
    pub fn context(&self, stored: &Map<String, Value>) -> Map<String, Value> {
        let show = |key: &String, value: &Value| match self.vault.filter(|_| self.fields.contains(key)) {
            Some(vault) => {
                self.opened_fields.borrow_mut().insert(key.clone());
                vault.open(value)
            }
            None => self.value(value),
        };
        stored.iter().map(|(key, value)| (key.clone(), show(key, value))).collect()
    }

    /// For the audit log. `None` if it has shown only tokens.
    fn opened(&self) -> Option<Value> {
        let (revealer, fields) = (self.revealer.borrow(), self.opened_fields.borrow());
        let has_opened = !revealer.opened().is_empty() || !fields.is_empty();
        has_opened.then(|| json!({"kinds": revealer.opened(), "fields": *fields}))
    }
}

impl Router {
    /// Both the conversation's version and the current one must allow it, so a deploy also locks the cases already open.
    pub async fn readable_in_case(&self, tenant: TenantId, case: &Case) -> Result<Readable> {
        let current = self.store.tenant(tenant).current_version_for(case.row.conversation).await?;
        let current = self.version(tenant, current.ok_or(Error::NotFound("escalation"))?).await?;
        let own = self.version(tenant, case.row.version_id).await?;
        let [own, current] = [&own.project.program, &current.project.program];
        let (agent, connection) = (&case.details.agent, case.details.connection.as_deref());
        if [own, current].iter().any(|program| !program.settings.desk_reads_protected(connection)) {
            return Ok(Readable::default());
        }
        let still_allowed = current.readable_at_desk(agent, connection);
        let mut kinds = own.readable_at_desk(agent, connection);
        kinds.retain(|kind| still_allowed.contains(kind));
        Ok(Readable { kinds, fields: case.details.revealed.clone() })
    }

    /// Gives what `show` makes of the case, once the audit log has whatever it opened.
    pub async fn read_case<T>(
        &self,
        tenant: TenantId,
        case: &Case,
        reader: &Reader,
        show: impl FnOnce(&Reading) -> T,
    ) -> Result<T> {
        let mut readable = match case.row.is_held_by(&reader.person) {
            true => self.readable_in_case(tenant, case).await?,
            false => Readable::default(),
        };
        if reader.is_backend {
            readable.fields.clone_from(&case.details.revealed);
        }
        if readable.kinds.is_empty() && readable.fields.is_empty() {
            return Ok(show(&Reading::default()));
        }
        let vault = self.vault(tenant, case.row.conversation).await?;
        let (shown, opened) = {
            let reading = Reading::new(&vault, readable);
            (show(&reading), reading.opened())
        };
        if let Some(opened) = opened {
            self.store.tenant(tenant).note_reading(&case.row, &reader.person, opened).await?;
        }
        Ok(shown)
    }
}
