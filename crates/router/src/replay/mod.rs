//! Runs stored conversations again on changed agents. Nothing outside is called, and nothing is stored.

mod compare;
mod model_calls;
mod recording;

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_engine::{Conceal, Identity, LocalConversation, Project, Stop};
use baton_privacy::LateSecrets;
use baton_store::{Actor, ConversationRow, Page, READ_BYTES};
pub use compare::{Aspect, Difference};
use uuid::Uuid;

use self::compare::TurnSummary;
pub use self::model_calls::RecordedCall;
use self::recording::{Playback, Recording};
use crate::queries::conversations::conversation_name;
use crate::tenants::secrets::Models;
use crate::turn::journal::Entry;
use crate::{Account, Error, ProjectSource, Result, Router};

/// Of one conversation.
const MOST_TURNS: i32 = 1_000;
const MOST_DIFFERENCES: usize = 20;

pub struct Replayed {
    pub conversation: Uuid,
    pub version: i32,
    /// How many turns were compared.
    pub turns: usize,
    pub differences: Vec<Difference>,
    /// The turn at which the recording gave out, and why.
    pub uncovered: Option<(i32, String)>,
    /// Turns in which a model's recorded answer stood in for one to a changed request.
    pub assumed: Vec<i32>,
}

impl Router {
    pub async fn replay(
        &self,
        account: &Arc<Account>,
        actor: Actor<'_>,
        name: &str,
        source: ProjectSource,
        conversations: Vec<ConversationRow>,
    ) -> Result<Vec<Replayed>> {
        let current = self.current_version(account.id, name).await?;
        let with_config = move |compilation: &mut baton_abl::Compilation| {
            for (key, value) in &current.project.program.settings.config {
                compilation.program.settings.config.entry(key).or_insert_with(|| value.clone());
            }
            crate::projects::deploy::without_errors(compilation)
        };
        let crate::projects::versions::BuiltProject { project, alone, .. } =
            self.build(account, account.quota.lock_project_work().await, source, with_config).await?;
        drop(alone);
        let (project, models) = (Arc::new(project), self.models(account).await?);
        self.store.tenant(account.id).note_replay(actor, name, conversations.len()).await?;
        let mut results = Vec::new();
        for row in conversations {
            let (recording, project, models, tenant) = (
                account.quota.run(self.recording(account, row)).await?,
                project.clone(),
                models.clone(),
                account.name.clone(),
            );
            results.push(
                account
                    .quota
                    .compute(move || futures::executor::block_on(recording.replay(&project, &models, &tenant)))
                    .await?,
            );
        }
        Ok(results)
    }

    async fn recording(&self, account: &Account, row: ConversationRow) -> Result<Recording> {
        let (store, row) = (self.store.tenant(account.id), self.row(account.id, row.id).await?);
        let (key, vault) = (self.key_of(account.id, &row)?, self.vault(account.id, row.id).await?);
        let count = store.turns_within_a_read(row.id, MOST_TURNS).await?;
        let mut journal: BTreeMap<i32, Vec<(Vec<u32>, Entry)>> = BTreeMap::new();
        for (turn, call, sealed) in store.journal(row.id, count).await? {
            let order = call.split('.').filter_map(|part| part.parse().ok()).collect();
            journal.entry(turn).or_default().push((order, Entry::open(&key, turn, &call, &sealed)?));
        }
        let (page, traces) =
            (Page { after: None, limit: count as usize, descending: false }, store.turn_traces(row.id, count).await?);
        let mut turns = Vec::new();
        for (turn, trace) in self.turns(account.id, row.id, page).await?.items.into_iter().zip(traces) {
            let mut entries = journal.remove(&turn.turn()).unwrap_or_default();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            let trace = serde_json::from_str(&trace).map_err(Error::from)?;
            turns.push(recording::Turn {
                record: turn.record,
                trace,
                entries: entries.into_iter().map(|(_, entry)| entry).collect(),
            });
        }
        Ok(Recording { row, key, vault, turns })
    }
}

impl Recording {
    async fn replay(self, project: &Project, models: &Models, tenant: &str) -> Replayed {
        let (row, name) = (&self.row, conversation_name(self.row.id));
        let identity = Identity { tenant, project: &row.project, conversation: &name, user: row.user_id.as_deref() };
        let mut conversation = LocalConversation::new(project, identity);
        let mut result = Replayed {
            conversation: row.id,
            version: row.version,
            turns: 0,
            differences: Vec::new(),
            uncovered: None,
            assumed: Vec::new(),
        };
        let (secrets, late) = (self.secrets(), LateSecrets::of(&self.vault));
        for turn in self.replayable() {
            let (number, playback) = (turn.record.turn, Playback::new(&self, turn, models));
            let taken = match self.input(turn, &conversation) {
                Some(input) => conversation.take(&input, &playback).await,
                None => Err(playback.halt_replay("its recording was erased with a transient value".into()).into()),
            };
            let mut outcome = match taken {
                Ok(outcome) => outcome,
                Err(stop) => {
                    let why = if let Stop::Refused(refusal) = stop {
                        format!("the changed project refuses its input ({})", refusal.code)
                    } else {
                        playback.gap()
                    };
                    result.uncovered = Some((number, why));
                    break;
                }
            };
            result.turns += 1;
            result.assumed.extend(playback.has_assumed().then_some(number));
            // What the changed agents make of a value that they leave unprotected could give it away.
            let exposed = turn.protected(&self.vault).find(|entry| !conversation.vault.protects(&entry.value));
            if let Some(entry) = exposed {
                let (before, after) = (format!("the user's {} is protected", entry.label), "it is not".into());
                result.differences.push(Difference { turn: number, aspect: Aspect::Protection, before, after });
                break;
            }
            // The stored turn has been rewritten for what later proved sensitive, so this one is too.
            outcome.events.conceal(&late);
            outcome.trace.conceal(&late);
            let before = TurnSummary::of(&turn.record.events, &turn.trace, &turn.record.agent, turn.record.status);
            let after = TurnSummary::of(&outcome.events, &outcome.trace, outcome.state.agent(), outcome.state.status);
            result.differences.extend(before.differences(&after, number, &secrets));
            // After another route, the user's later messages answer questions that were not asked.
            if result.differences.len() >= MOST_DIFFERENCES
                || result.differences.iter().any(|found| found.aspect == Aspect::Routing)
            {
                break;
            }
        }
        if result.uncovered.is_none() && result.differences.is_empty() && row.done as usize > self.turns.len() {
            let why = format!("a replay covers a conversation's first {MOST_TURNS} turns or {} MiB", READ_BYTES >> 20);
            result.uncovered = Some((self.turns.len() as i32, why));
        }
        result
    }
}
