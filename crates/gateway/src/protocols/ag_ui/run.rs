//! One turn, as AG-UI events.

use axum::response::{Response, sse};
use baton_engine::{Event, Role};
use baton_router::{Delta, Error, LiveEvent, STALE_ANSWER, Submission, Submitted, TurnView};
use baton_store::Page;
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::RunAgentInput;
use crate::access::Participant;
use crate::app::App;
use crate::http::ids;
use crate::http::problem::{ApiResult, Problem};
use crate::wire::message::Message;
use crate::wire::sse::event_stream;

const SNAPSHOT_TURNS: usize = 1_000;

struct Draft {
    id: String,
    attempt: u32,
    text: String,
}

pub(super) struct Run {
    app: App,
    participant: Participant,
    thread_id: String,
    run_id: String,
    /// The reply that is being streamed.
    draft: Option<Draft>,
    /// The client holds text that was not kept. AG-UI can take that back only with a snapshot.
    has_stale_draft: bool,
}

/// Whether the client has this message from a snapshot.
pub(super) fn is_stored_id(id: &str) -> bool {
    id.split_once('.').is_some_and(|(conversation, _)| ids::CONVERSATION.parse(conversation).is_some())
}

fn opened(id: &str, agent: &str) -> Value {
    json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant", "name": agent})
}

fn content(id: &str, text: &str) -> Option<Value> {
    (!text.is_empty()).then(|| json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": text}))
}

fn closed(id: &str) -> Value {
    json!({"type": "TEXT_MESSAGE_END", "messageId": id})
}

fn failed(problem: Problem) -> Value {
    json!({"type": "RUN_ERROR", "code": problem.code, "message": problem.detail})
}

impl Run {
    pub fn new(app: App, participant: Participant, input: &RunAgentInput) -> Run {
        let (thread_id, run_id) = (input.thread_id.clone(), input.run_id.clone());
        Run { app, participant, thread_id, run_id, draft: None, has_stale_draft: false }
    }

    pub async fn start(mut self, newest: Option<Submission>, greeting: Option<TurnView>) -> ApiResult<Response> {
        let (router, tenant, id) =
            (self.app.router.clone(), self.participant.caller.tenant.clone(), self.participant.conversation);

        let (mut events, mut running) = (vec![self.boundary("RUN_STARTED")], None);
        events[0]["protocolVersion"] = "1.0".into();
        match newest {
            None => {
                router.conversation(tenant.id, id).await?;
                events.extend(self.snapshot().await?.into_iter().chain([self.boundary("RUN_FINISHED")]));
            }
            Some(submission) => {
                events.extend(greeting.iter().flat_map(|greeting| self.replies(greeting)));
                match router.submit(&tenant, id, submission).await {
                    Ok(submitted) => running = Some((self, submitted)),
                    Err(Error::Refused(refusal)) => events.push(failed(refusal.into())),
                    Err(error) => return Err(error.into()),
                }
            }
        }
        let rest = stream::unfold(running, async |running| {
            let (mut run, mut turn) = running?;
            let (events, goes_on) = run.next(&mut turn).await.unwrap_or_else(|problem| (vec![failed(problem)], false));
            Some((stream::iter(events), goes_on.then_some((run, turn))))
        });
        Ok(event_stream(
            stream::iter(events).chain(rest.flatten()).map(|event| sse::Event::default().data(event.to_string())),
        ))
    }

    async fn next(&mut self, turn: &mut Submitted) -> ApiResult<(Vec<Value>, bool)> {
        let turn = match turn.next().await? {
            LiveEvent::Delta(delta) => return Ok((self.stream(&delta), true)),
            LiveEvent::Turn(turn) => turn,
        };
        let mut events = self.replies(&turn);
        // The client shows a message that was not taken, and may lack the reply that came before it.
        let was_stale = turn.refusal().is_some_and(|refusal| refusal.code == STALE_ANSWER);
        if self.has_stale_draft || was_stale {
            events.extend(self.snapshot().await?);
        } else {
            events.push(self.state(&turn, &turn));
        }
        events.push(
            turn.refusal().map_or_else(|| self.boundary("RUN_FINISHED"), |refusal| failed(refusal.clone().into())),
        );
        Ok((events, false))
    }

    fn boundary(&self, kind: &str) -> Value {
        json!({"type": kind, "threadId": self.thread_id, "runId": self.run_id})
    }

    fn message_id(&self, turn: i32, place: impl std::fmt::Display) -> String {
        format!("{}.{turn}.{place}", ids::CONVERSATION.write(self.participant.conversation))
    }

    fn shown(&self, turn: &TurnView, message: &baton_engine::Message) -> Message {
        Message::of(message, |text| turn.show(text, self.participant.caller.may_read_plain()).into_owned())
    }

    fn stream(&mut self, delta: &Delta) -> Vec<Value> {
        let mut events = Vec::new();
        if !self.participant.caller.may_read_plain() {
            return events;
        }
        if let Some(replaced) = self.draft.take_if(|draft| draft.attempt != delta.attempt) {
            self.has_stale_draft = true;
            events.push(closed(&replaced.id));
        }
        let place = if self.has_stale_draft { format!("draft{}", delta.attempt) } else { "0".into() };
        let id = self.message_id(delta.turn, place);
        let draft = self.draft.get_or_insert_with(|| {
            events.push(opened(&id, &delta.agent));
            Draft { id, attempt: delta.attempt, text: String::new() }
        });
        draft.text += &delta.text;
        events.extend(content(&draft.id, &delta.text));
        events
    }

    fn replies(&mut self, turn: &TurnView) -> Vec<Value> {
        let (mut events, mut place) = (Vec::new(), 0);
        for (_, event) in turn.events() {
            match event {
                Event::AgentChanged { from, to } => {
                    events.push(json!({"type": "CUSTOM", "name": "agent_changed", "value": {"from": from, "to": to}}));
                }
                Event::Message(message) if message.role != Role::User => {
                    let (id, text) = (self.message_id(turn.turn(), place), self.shown(turn, message).text);
                    place += 1;
                    match self.draft.take() {
                        Some(draft) => {
                            let rest = text.strip_prefix(&draft.text);
                            self.has_stale_draft |= rest.is_none();
                            events.extend(
                                rest.and_then(|rest| content(&draft.id, rest)).into_iter().chain([closed(&draft.id)]),
                            );
                        }
                        None => events.extend(
                            [opened(&id, &message.agent)].into_iter().chain(content(&id, &text)).chain([closed(&id)]),
                        ),
                    }
                }
                _ => {}
            }
        }
        if let Some(dropped) = self.draft.take() {
            self.has_stale_draft = true;
            events.push(closed(&dropped.id));
        }
        events
    }

    /// The state after `turn`. The open question is the last message of `spoken`.
    fn state(&self, turn: &TurnView, turn_replies: &TurnView) -> Value {
        let last = turn_replies
            .events()
            .filter_map(|(_, event)| event.message())
            .last()
            .map(|last| self.shown(turn_replies, last));
        let (actions, sensitive) = last.map(|last| (last.actions, last.sensitive)).unwrap_or_default();
        let id = ids::CONVERSATION.write(turn.conversation);
        let state = json!({"conversation_id": id, "turn": turn.turn(), "agent": turn.agent(), "status": turn.status(), "actions": actions, "sensitive": sensitive});
        json!({"type": "STATE_SNAPSHOT", "snapshot": state})
    }

    async fn snapshot(&self) -> ApiResult<Vec<Value>> {
        let Participant { caller, conversation } = &self.participant;
        let newest = Page { after: None, limit: SNAPSHOT_TURNS, descending: true };
        let turns =
            caller.tenant.quota.run(self.app.router.turns(caller.tenant.id, *conversation, newest)).await?.items;
        let mut messages = Vec::new();
        for turn in turns.iter().rev() {
            let mut replies = 0..;
            for message in turn.events().filter_map(|(_, event)| event.message()) {
                let text = turn.show(&message.text, caller.is_user());
                messages.push(match message.role {
                    Role::User => json!({"id": self.message_id(turn.turn(), "user"), "role": "user", "content": text}),
                    _ => {
                        let id = self.message_id(turn.turn(), replies.next().unwrap_or(0));
                        json!({"id": id, "role": "assistant", "name": message.agent, "content": text})
                    }
                });
            }
        }
        // A client leaves the messages that it knows where they are, so it is emptied first.
        let snapshots =
            [Vec::new(), messages].map(|messages| json!({"type": "MESSAGES_SNAPSHOT", "messages": messages}));
        let turn_replies = turns.iter().find(|turn| turn.events().any(|(_, event)| event.message().is_some()));
        let state = turns.first().map(|last| self.state(last, turn_replies.unwrap_or(last)));
        Ok(snapshots.into_iter().chain(state).collect())
    }
}
