//! A stored conversation, playing the outside for its own replay.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use baton_engine::*;
use baton_privacy::{DataKey, Portable, Vault, tokens};
use baton_store::ConversationRow;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::queries::conversations::TurnRecord;
use crate::tenants::secrets::Models;
use crate::turn::journal::{Entry, EntrySubject, hash};

pub(super) struct Recording {
    pub row: ConversationRow,
    pub key: Arc<DataKey>,
    pub vault: Arc<Vault>,
    pub turns: Vec<Turn>,
}

pub(super) struct Turn {
    pub record: Arc<TurnRecord>,
    pub trace: Vec<TraceEvent>,
    /// In the order of their calls.
    pub entries: Vec<Entry>,
}

impl Turn {
    pub fn has(&self, kind: TraceKind) -> bool {
        self.trace.iter().any(|event| event.kind == kind)
    }

    fn result<T: DeserializeOwned>(&self, about: &EntrySubject) -> Option<T> {
        self.entries.iter().find(|entry| entry.about == *about)?.result()
    }

    fn users_words(&self) -> Option<&str> {
        Some(
            self.record
                .events
                .iter()
                .filter_map(Event::message)
                .find(|message| message.role == Role::User)?
                .text
                .as_stored(),
        )
    }

    fn tokens(&self) -> impl Iterator<Item = u32> {
        tokens(self.users_words().unwrap_or_default()).map(|token| token.id)
    }

    /// What was protected in the user's message when it came.
    pub fn protected(&self, vault: &Vault) -> impl Iterator<Item = baton_privacy::Entry> {
        self.tokens().filter_map(|id| vault.entry(id)).filter(|entry| !entry.transient && !entry.late)
    }
}

impl Recording {
    /// What to give `conversation` for this turn. `None` when some of it has been erased.
    pub fn input(&self, turn: &Turn, conversation: &LocalConversation) -> Option<Input> {
        let is_whole = turn.tokens().all(|id| self.vault.entry(id).is_some());
        let typed =
            || Some(Input::Message { text: self.vault.open_text(turn.users_words().filter(|_| is_whole)?).into() });
        let has_lost_entries = (1..=self.vault.last_id()).any(|id| self.vault.entry(id).is_none());
        // Erasing a value clears the journal, and with it whatever the conversation was started with.
        let bare_start = || (turn.record.turn == 0 && !has_lost_entries).then(|| Input::Start(Start::default()));
        let mut input = turn.result(&EntrySubject::Input).or_else(typed).or_else(bare_start)?;
        // A replay names its callbacks afresh. One that counted at the time counts for the one that is awaited now.
        let has_counted = turn.has(TraceKind::HandoffCompleted)
            || turn.entries.iter().any(|own| matches!(own.about, EntrySubject::Remote { .. }));
        if let Input::Callback { id, .. } | Input::CallbackExpired { id } = &mut input
            && let Some(awaited) = conversation.callback().filter(|_| has_counted)
        {
            id.clone_from(&awaited.id);
        }
        Some(input)
    }

    /// The turns that agents ran to their end.
    pub fn replayable(&self) -> impl Iterator<Item = &Turn> {
        let open = self.turns.iter().take_while(|turn| !turn.has(TraceKind::ConversationClosed));
        open.filter(|turn| !turn.has(TraceKind::TurnFailed))
    }

    /// Every protected value as text, the longest first.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets: Vec<String> =
            (1..=self.vault.last_id()).filter_map(|id| Some(self.vault.entry(id)?.text().into())).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
    }
}

pub(super) struct Playback<'a> {
    recording: &'a Recording,
    turn: &'a Turn,
    models: &'a Models,
    unused: Mutex<Vec<&'a Entry>>,
    gap: Mutex<Option<String>>,
    has_assumed: AtomicBool,
    /// Each request that a model was sent, with the entry that answered it.
    requests: Mutex<Vec<(&'a Entry, ModelRequest)>>,
}

impl<'a> Playback<'a> {
    pub fn new(recording: &'a Recording, turn: &'a Turn, models: &'a Models) -> Playback<'a> {
        Playback {
            recording,
            turn,
            models,
            unused: Mutex::new(turn.entries.iter().collect()),
            gap: Mutex::default(),
            has_assumed: false.into(),
            requests: Mutex::default(),
        }
    }

    pub fn halt_replay(&self, why: String) -> Halt {
        self.gap.lock().get_or_insert(why);
        Halt
    }

    pub fn gap(&self) -> String {
        self.gap.lock().take().unwrap_or_default()
    }

    pub fn has_assumed(&self) -> bool {
        self.has_assumed.load(Ordering::Relaxed)
    }

    pub fn into_requests(self) -> Vec<(&'a Entry, ModelRequest)> {
        self.requests.into_inner()
    }

    fn answer<T: DeserializeOwned>(
        &self,
        about: EntrySubject,
        request: &impl Serialize,
        call: String,
    ) -> Result<T, Halt> {
        Ok(self.find(about, request, call)?.1)
    }

    /// The answer to the very same request, or else the next one about the same thing.
    fn find<T: DeserializeOwned>(
        &self,
        about: EntrySubject,
        request: &impl Serialize,
        call: String,
    ) -> Result<(&'a Entry, T), Halt> {
        let (mut unused, request) = (self.unused.lock(), hash(&self.recording.key, request).map_err(|_| Halt)?);
        let same = unused.iter().position(|entry| entry.about == about && entry.request == request);
        let found =
            same.or_else(|| unused.iter().position(|entry| entry.about == about)).map(|index| unused.remove(index));
        self.has_assumed.fetch_or(
            found.is_some() && same.is_none() && !matches!(about, EntrySubject::Tool { .. }),
            Ordering::Relaxed,
        );
        let result = found.and_then(|entry| Some((entry, entry.result()?)));
        result.ok_or_else(|| self.halt_replay(format!("{call}, and no such call is on record")))
    }
}

#[async_trait]
impl Outside for Playback<'_> {
    fn now(&self) -> DateTime<Utc> {
        self.turn.result(&EntrySubject::Time).unwrap_or(self.turn.record.at)
    }

    fn seed(&self) -> u64 {
        crate::turn::world::seed(&self.recording.key, self.turn.record.turn)
    }

    fn has_model(&self, name: Option<&str>) -> bool {
        self.models.find(name).is_some()
    }

    async fn model(&self, request: &ModelRequest) -> Result<Timed<ModelReply>, Halt> {
        let about = EntrySubject::Model { agent: request.agent.clone() };
        let (entry, reply) = self.find(about, request, format!("{} asks its model", request.agent))?;
        self.requests.lock().push((entry, request.clone()));
        Ok(reply)
    }

    async fn tool(&self, _: &str, request: &ToolRequest) -> Result<Timed<Value>, Halt> {
        let about = crate::turn::world::about_tool(&self.recording.key, request).map_err(|_| Halt)?;
        self.answer(about, request, format!("{} calls `{}` with these arguments", request.agent, request.name))
    }

    async fn remote(&self, _: &str, request: &RemoteRequest) -> Result<Timed<RemoteReply>, Halt> {
        self.answer(
            EntrySubject::Remote { name: request.name.clone() },
            request,
            format!("{} calls the remote agent {}", request.agent, request.name),
        )
    }

    fn recall(&self, key: &MemoryKey, _: Option<&Portable>) -> Result<Option<Portable>, Halt> {
        let recorded = self.turn.entries.iter().find_map(|entry| {
            let EntrySubject::Memory(keys) = &entry.about else { return None };
            entry.result::<Vec<Option<Portable>>>()?.into_iter().nth(keys.iter().position(|own| own == key)?)
        });
        recorded.ok_or_else(|| {
            self.halt_replay(format!(
                "an agent reads the stored `{}`, whose value at the time is not on record",
                key.path
            ))
        })
    }
}
