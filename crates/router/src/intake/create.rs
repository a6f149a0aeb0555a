//! Starting a conversation. Its start is turn 0, and is committed at once unless it calls outside.

use std::pin::pin;
use std::sync::Arc;

use baton_engine::{Input, Start, State};
use baton_privacy::DataKey;
use baton_store::NewConversation;
use uuid::Uuid;

use crate::commit::Attempt;
use crate::intake::submit::{IfCompleted, QueuedInput};
use crate::intake::threads::NextInThread;
use crate::telemetry::{TraceContext, TraceParent};
use crate::turn::session::{Session, key_place};
use crate::turn::worker::AcceptedTurn;
use crate::turn::world::RunResult;
use crate::{Account, Error, Result, Role, Router, Submitted, Task};

/// The idempotency key of a named conversation's start. No client can send it.
const START: &str = "\0start";

pub struct CreateRequest {
    pub project: String,
    pub user_id: Option<String>,
    /// Another request under this name gets the same conversation.
    pub name: Option<[u8; 32]>,
    pub start: Start,
    pub parent: Option<TraceParent>,
}

impl Router {
    pub async fn create(self: &Arc<Self>, tenant: &Arc<Account>, request: CreateRequest) -> Result<Submitted> {
        self.create_in(tenant, request, None).await
    }

    pub(crate) async fn create_in(
        self: &Arc<Self>,
        tenant: &Arc<Account>,
        request: CreateRequest,
        thread: Option<&NextInThread<'_>>,
    ) -> Result<Submitted> {
        let task = Task::default();
        task.run(pin!(self.open(&task, tenant, request, thread))).await
    }

    async fn open(
        self: &Arc<Self>,
        task: &Task,
        tenant: &Arc<Account>,
        request: CreateRequest,
        thread: Option<&NextInThread<'_>>,
    ) -> Result<Submitted> {
        let CreateRequest { project, user_id, name, start, parent } = request;
        let trace = TraceContext::within(parent, self.telemetry.as_ref());
        let queued = QueuedInput {
            input: Input::Start(start),
            answers_turn: None,
            by_token: false,
            if_completed: IfCompleted::Answer,
            by: None,
            trace,
        };
        let permit = self.admit_turn(tenant, &queued.input)?;
        let (id, key) = (Uuid::now_v7(), Arc::new(DataKey::generate()));
        let mut cached = self.current_versions.get(&(tenant.id, project.clone()));
        let idempotency_key = name.map(|_| START.to_owned());
        let claim = queued.claim(&key, idempotency_key.as_ref())?;
        // The commit checks that the version is still current, and a deploy may overtake it more than once.
        for round in 0..4 {
            if let Some(name) = name.filter(|_| round > 0)
                && let Some(known) = self.store.tenant(tenant.id).named(&name).await?
            {
                let row = self.row(tenant.id, known).await?;
                if (&row.project, &row.user_id) != (&project, &user_id) {
                    return Err(Error::KeyReused);
                }
                let key = self.key_of(tenant.id, &row)?;
                return Box::pin(self.enqueue((tenant.id, known), &key, queued, idempotency_key, None, permit)).await;
            }
            let was_cached = cached.is_some();
            let deployed = match cached.take() {
                Some(version) => match self.version(tenant.id, version).await {
                    // A restore has taken it away.
                    Err(Error::NotFound(_)) => continue,
                    deployed => deployed?,
                },
                None => Box::pin(self.current_version(tenant.id, &project)).await?,
            };
            let new = NewConversation {
                project: project.clone(),
                version_id: deployed.version.id,
                user_id: user_id.clone(),
                name,
                wrapped_key: self.master_key.wrap(&key_place(tenant.id, id), &key),
                thread: thread.map(|thread| thread.sealed_with(&key)),
            };
            let mut session = Session {
                tenant: tenant.id,
                id,
                deployed,
                user_id: user_id.clone(),
                key: key.clone(),
                state: State::default(),
                vault: Arc::default(),
                recent: Default::default(),
                done: 0,
                events: 0,
                trace_events: 0,
                head: 0,
                spent: Default::default(),
                cached_bytes: None,
            };
            let attempt = Attempt { creates: Some(new.clone()), ..Attempt::new(queued.trace, claim.clone()) };
            match self.run(task, &session, &queued, None).await? {
                RunResult::Done(outcome, reads) => {
                    let Some(recorded) =
                        self.commit_turn(task, &mut session, *outcome, Attempt { reads, ..attempt }).await?
                    else {
                        continue;
                    };
                    if self.role == Role::Gateway {
                        self.keys.insert((tenant.id, id), key);
                    } else if recorded.worth_caching {
                        self.sessions.insert((tenant.id, id), Arc::new(Some(session).into()));
                    }
                    return Ok(Submitted::Done(recorded.view));
                }
                RunResult::Refused(_) if was_cached => {}
                // A repeat gets the conversation that its name already has.
                RunResult::Refused(_) if name.is_some() && round == 0 => {}
                RunResult::Refused(refusal) => {
                    self.count_if_over_budget(tenant, &refusal);
                    return Err(Error::Refused(refusal));
                }
                RunResult::NeedsLease => {
                    let store = self.store.tenant(tenant.id);
                    let state = serde_json::to_string(&State::default())?;
                    let runs_here = self.takes_work();
                    let follower = self.follow((tenant.id, id), key.clone());
                    if Box::pin(store.accept_start(id, &new, &state, (&queued.seal(&key)?, claim.as_ref()), runs_here))
                        .await?
                    {
                        let accepted = AcceptedTurn { turn: 0, head: None, queued, claim };
                        self.start_accepted((tenant.id, id), runs_here.then_some(1), None, accepted, permit);
                        return Ok(Submitted::Accepted(follower.awaiting_own(0).into()));
                    }
                }
            }
        }
        Err(Error::Unavailable("the project is being deployed".into()))
    }
}
