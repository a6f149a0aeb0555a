//! Reading conversations and their turns. Reads always go to the database.

use std::borrow::Cow;
use std::sync::Arc;

use baton_engine::{Event, Message, Ranges, Refusal, State, Status};
use baton_privacy::{Text, Vault};
use baton_store::{ConversationFilter, ConversationRow, Page, Part, READ_BYTES, TenantId, TurnRow};
use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::{Error, EventCursor, Result, Router};

/// How a conversation is named to users, in spans and in ABL.
pub(crate) fn conversation_name(id: Uuid) -> String {
    format!("conv_{}", id.simple())
}

pub struct Conversation {
    pub row: ConversationRow,
    pub status: Status,
}

pub(crate) struct TurnRecord {
    pub turn: i32,
    pub position: i64,
    pub at: DateTime<Utc>,
    pub first_event: i32,
    pub first_message: u32,
    pub status: Status,
    pub agent: String,
    pub events: Vec<Event>,
}

impl TurnRecord {
    pub fn read(row: TurnRow) -> Result<TurnRecord> {
        let TurnRow { turn, position, at, first_event, agent, .. } = row;
        Ok(TurnRecord {
            turn,
            position,
            at,
            first_event,
            first_message: row.first_message as u32,
            status: serde_json::from_value(row.status.into())?,
            agent,
            events: serde_json::from_str(&row.events)?,
        })
    }

    /// Its messages, each with its number in the conversation.
    pub fn messages(&self) -> impl Iterator<Item = (u32, &Message)> {
        (self.first_message..).zip(self.events.iter().filter_map(Event::message))
    }
}

/// A committed turn, as a client may see it.
#[derive(Clone)]
pub struct TurnView {
    pub conversation: Uuid,
    pub(crate) record: Arc<TurnRecord>,
    pub(crate) vault: Option<Arc<Vault>>,
}

impl TurnView {
    pub fn turn(&self) -> i32 {
        self.record.turn
    }

    pub fn at(&self) -> DateTime<Utc> {
        self.record.at
    }

    pub fn agent(&self) -> &str {
        &self.record.agent
    }

    pub fn status(&self) -> Status {
        self.record.status
    }

    /// The client's events, each with its sequence number.
    pub fn events(&self) -> impl Iterator<Item = (i32, &Event)> {
        (self.record.first_event..).zip(self.record.events.iter().filter(|event| event.is_for_client()))
    }

    /// The sequence number of `turn_completed`, which follows them.
    pub fn last_seq(&self) -> i32 {
        self.record.first_event + self.events().count() as i32
    }

    /// For one of this turn's events.
    pub fn cursor(&self, seq: i32) -> EventCursor {
        EventCursor { seq, position: self.record.position }
    }

    /// The conversation's language, if this turn set or changed it.
    pub fn new_language(&self) -> Option<&str> {
        let mut events = self.record.events.iter();
        events.find_map(|event| if let Event::Language { tag } = event { Some(tag.as_str()) } else { None })
    }

    pub fn closes_actions(&self) -> bool {
        self.record.events.contains(&Event::ActionsClosed)
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        self.record.events.iter().find_map(|event| if let Event::Error(refusal) = event { Some(refusal) } else { None })
    }

    /// Text for the conversation's own user has their values restored. For anyone else it has tokens.
    pub fn show<'t>(&self, text: &'t Text, for_user: bool) -> Cow<'t, str> {
        match self.vault.as_ref().filter(|_| for_user) {
            Some(vault) => vault.show(text.as_stored()),
            None => baton_privacy::show_tokens(text.as_stored()),
        }
    }
}

pub(crate) fn conversation(row: ConversationRow) -> Result<Conversation> {
    Ok(Conversation { status: serde_json::from_value(row.status.as_str().into())?, row })
}

impl Router {
    pub async fn conversation(&self, tenant: TenantId, id: Uuid) -> Result<Conversation> {
        conversation(self.row(tenant, id).await?)
    }

    pub async fn conversations(
        &self,
        tenant: TenantId,
        mut filter: ConversationFilter,
        page: Page<Uuid>,
    ) -> Result<Vec<Conversation>> {
        if filter.statuses.is_empty() {
            filter.statuses = Status::ALL.map(|status| status.name().into()).into();
        }
        self.store.tenant(tenant).conversations(&filter, page).await?.into_iter().map(conversation).collect()
    }

    /// The current version decides, so that removing an origin also stops its open conversations.
    pub async fn allows_origin(&self, tenant: TenantId, id: Uuid, origin: &str) -> Result<bool> {
        let version = self.store.tenant(tenant).current_version_for(id).await?;
        let current = self.version(tenant, version.ok_or(Error::NotFound("conversation"))?).await?;
        Ok(current.project.program.settings.frontend.origins.iter().any(|allowed| allowed.0 == origin))
    }

    pub(crate) async fn vault(&self, tenant: TenantId, id: Uuid) -> Result<Arc<Vault>> {
        Ok(self.state_and_vault(tenant, id).await?.1)
    }

    async fn state_and_vault(&self, tenant: TenantId, id: Uuid) -> Result<(State, Arc<Vault>)> {
        let (row, state) = self.with_state(tenant, self.row(tenant, id).await?).await?;
        let vault = self.load_vault(tenant, id, &*self.key_of(tenant, &row)?, state.vault).await?;
        Ok((state, vault))
    }

    /// What the conversation's agents hold, as its user may read it.
    pub async fn values(&self, tenant: TenantId, id: Uuid) -> Result<serde_json::Value> {
        let (state, vault) = self.state_and_vault(tenant, id).await?;
        Ok(baton_privacy::map_strings(&state.values(), &mut |text| vault.show(text).into()))
    }

    pub async fn turns(&self, tenant: TenantId, id: Uuid, page: Page<i32>) -> Result<Part<TurnView>> {
        self.views(tenant, id, self.store.tenant(tenant).turns(id, page).await?).await
    }

    pub async fn turn(&self, tenant: TenantId, id: Uuid, number: i32) -> Result<TurnView> {
        let rows = self.store.tenant(tenant).few_turns(id, number, 1).await?;
        self.views(tenant, id, rows).await?.items.pop().ok_or(Error::NotFound("turn"))
    }

    pub(crate) async fn views(&self, tenant: TenantId, id: Uuid, rows: Part<TurnRow>) -> Result<Part<TurnView>> {
        let has_tokens = rows.items.iter().any(|row| matches!(baton_privacy::show_tokens(&row.events), Cow::Owned(_)));
        let vault = if has_tokens { Some(self.vault(tenant, id).await?) } else { None };
        let (mut views, mut restored) = (Part { items: Vec::new(), is_cut: rows.is_cut }, 0);
        for row in rows.items {
            // A token is short, and the value that it stands for need not be.
            if restored > READ_BYTES {
                return Ok(Part { is_cut: true, ..views });
            }
            restored += vault.as_ref().map_or(0, |vault| vault.bytes_behind_text(&row.events));
            views.items.push(TurnView {
                conversation: id,
                record: TurnRecord::read(row)?.into(),
                vault: vault.clone(),
            });
        }
        Ok(views)
    }

    /// Oldest first. If they are more than one read takes, the oldest are left out.
    pub(crate) async fn newest_messages(
        &self,
        tenant: TenantId,
        id: Uuid,
        numbers: &Ranges,
    ) -> Result<Vec<(u32, Message)>> {
        Ok(self.messages(tenant, id, numbers, true).await?.items.into_iter().rev().collect())
    }

    /// The stored messages with these numbers.
    pub(crate) async fn messages(
        &self,
        tenant: TenantId,
        id: Uuid,
        numbers: &Ranges,
        descending: bool,
    ) -> Result<Part<(u32, Message)>> {
        let rows = self.store.tenant(tenant).turns_with_messages(id, numbers.spans(), descending).await?;
        let mut messages = Vec::new();
        for row in rows.items {
            let record = TurnRecord::read(row)?;
            let wanted = record.messages().filter(|(number, _)| numbers.contains(*number));
            messages.extend(wanted.map(|(number, message)| (number, message.clone())));
        }
        messages.sort_by_key(|(number, _)| if descending { u32::MAX - number } else { *number });
        Ok(Part { items: messages, is_cut: rows.is_cut })
    }
}
