//! What each model was told, and what it answered. Replies are in the journal. Requests are not stored: they are made
//! again by replaying the conversation on its own version, and checked against the hash that the journal has of each.

use std::sync::Arc;

use baton_engine::*;
use baton_privacy::{LateSecrets, map_strings, show_tokens};
use baton_store::{Page, Part, READ_BYTES};
use serde_json::Value;
use uuid::Uuid;

use super::recording::{Playback, Recording, Turn};
use crate::queries::conversations::conversation_name;
use crate::tenants::secrets::Models;
use crate::turn::journal::{Entry, EntrySubject, hash};
use crate::{Account, Result, Router};

pub struct RecordedCall {
    /// Its place among the conversation's model calls.
    pub number: usize,
    pub turn: i32,
    pub agent: String,
    /// `None` when it cannot be made again.
    pub request: Option<Value>,
    /// Whether `request` is proved to be the one that was sent.
    pub is_exact: bool,
    /// `None` when the recording has been erased.
    pub reply: Option<Value>,
    /// The data of its `llm_call` event.
    pub trace: Option<Value>,
}

impl Router {
    pub async fn model_calls(
        &self,
        account: &Arc<Account>,
        conversation: Uuid,
        turn: Option<i32>,
        page: Page<usize>,
    ) -> Result<Part<RecordedCall>> {
        let row = self.row(account.id, conversation).await?;
        let (deployed, models) = (self.version(account.id, row.version_id).await?, self.models(account).await?);
        let _alone = account.quota.lock_project_work().await;
        let (recording, tenant) = (self.recording(account, row).await?, account.name.clone());
        let derive = async move { recording.model_calls(&deployed.project, &models, &tenant, turn, page).await };
        account.quota.compute(move || futures::executor::block_on(derive)).await
    }
}

/// A turn's calls, by their entries and their trace events. A failed turn has no events, and an erased one no entries.
fn calls_of(turn: &Turn) -> Vec<(&str, Option<&Entry>, Option<&Value>)> {
    let mut events = Vec::from_iter(turn.trace.iter().filter(|event| event.kind == TraceKind::LlmCall));
    let mut calls = Vec::new();
    for entry in &turn.entries {
        if let EntrySubject::Model { agent } = &entry.about {
            let event = events.iter().position(|event| event.agent == *agent).map(|index| events.remove(index));
            calls.push((agent.as_str(), Some(entry), event.map(|event| &event.data)));
        }
    }
    calls.extend(events.into_iter().map(|event| (event.agent.as_str(), None, Some(&event.data))));
    calls
}

impl Recording {
    async fn model_calls(
        self,
        project: &Project,
        models: &Models,
        tenant: &str,
        only_turn: Option<i32>,
        page: Page<usize>,
    ) -> Part<RecordedCall> {
        let all = self.turns.iter().flat_map(|turn| calls_of(turn).into_iter().map(|call| (turn.record.turn, call)));
        let mut wanted = Vec::from_iter(all.enumerate().filter(|(number, (turn, _))| {
            let follows = |after: usize| if page.descending { *number < after } else { *number > after };
            only_turn.is_none_or(|only| only == *turn) && page.after.is_none_or(follows)
        }));
        if page.descending {
            wanted.reverse();
        }
        // A request's history is bounded, so this many fit one read.
        let most = READ_BYTES / limits::HISTORY_BYTES;
        let is_cut = wanted.len() > most;
        wanted.truncate(page.limit.min(most));

        let entries = Vec::from_iter(wanted.iter().filter_map(|(_, (_, (_, entry, _)))| *entry));
        let requests = self.requests(project, models, tenant, &entries).await;
        let late = LateSecrets::of(&self.vault);
        let concealed = |mut request: Value| {
            request["system"].conceal(&late);
            for message in request["messages"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
                message.iter_mut().filter(|(key, _)| *key != "role").for_each(|(_, value)| value.conceal(&late));
            }
            map_strings(&request, &mut |text| show_tokens(text).into())
        };
        let items = wanted.into_iter().map(|(number, (turn, (agent, entry, trace)))| {
            let request = requests.iter().find(|(own, _)| entry.is_some_and(|entry| std::ptr::eq(entry, *own)));
            let reply = entry.and_then(Entry::result::<Timed<ModelReply>>);
            RecordedCall {
                number,
                turn,
                agent: agent.into(),
                is_exact: request
                    .is_some_and(|(entry, own)| hash(&self.key, own).is_ok_and(|own| own == entry.request)),
                request: request.map(|(_, request)| concealed(shown_request(request))),
                reply: reply.map(|reply| shown_reply(&reply.result, &self.vault, &project.detector)),
                trace: trace.cloned(),
            }
        });
        Part { items: items.collect(), is_cut }
    }

    /// The requests that these entries answered, as far as a replay reaches.
    async fn requests<'r>(
        &'r self,
        project: &Project,
        models: &'r Models,
        tenant: &str,
        entries: &[&Entry],
    ) -> Vec<(&'r Entry, ModelRequest)> {
        let (row, name) = (&self.row, conversation_name(self.row.id));
        let identity = Identity { tenant, project: &row.project, conversation: &name, user: row.user_id.as_deref() };
        let mut conversation = LocalConversation::new(project, identity);
        let mut requests = Vec::new();
        for turn in self.replayable() {
            let Some(input) = self.input(turn, &conversation).filter(|_| requests.len() < entries.len()) else { break };
            let playback = Playback::new(self, turn, models);
            let has_ended = conversation.take(&input, &playback).await.is_ok();
            // A replay that has gone another way may hold in plain form what the conversation protected.
            if turn.protected(&self.vault).any(|entry| !conversation.vault.protects(&entry.value)) {
                break;
            }
            let is_wanted = |(entry, _): &(&Entry, _)| entries.iter().any(|wanted| std::ptr::eq(*wanted, *entry));
            requests.extend(playback.into_requests().into_iter().filter(is_wanted));
            if !has_ended {
                break;
            }
        }
        requests
    }
}
