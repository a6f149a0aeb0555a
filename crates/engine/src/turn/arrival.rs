//! A conversation starts at an entry point, with what an outside system has brought.

use baton_abl::program::Subject;
use serde_json::{Map, Value};

use super::Turn;
use crate::boundary::{arrive, cross_from_outside};
use crate::guardrails::{Guarded, guard_text};
use crate::read::{self, Words};
use crate::scope::{Heard, Result};
use crate::thread::Thread;
use crate::{Message, OUTSIDE_AGENT, Ranges, Referral, Said};

impl Turn<'_> {
    pub(super) async fn arrive_at(
        &mut self,
        agent: &str,
        object: &Map<String, Value>,
        referral: &Referral,
    ) -> Result<()> {
        let crossing = cross_from_outside(&self.scope, agent, object, referral)?;
        // The messages are protected and guarded by the rules of the agent that will read them.
        self.scope.thread = Thread::of(agent);
        let mut passed = Ranges::default();
        for said in &referral.history {
            let text = read::protect(&self.scope, &Words::new(said.text()));
            if let Said::ToUser(_) = said {
                let reply = Message { agent: OUTSIDE_AGENT.into(), text, ..Message::default() };
                passed.insert(self.scope.push_message(reply));
            } else if let Guarded::Passed(text) = guard_text(&mut self.scope, Subject::Input, text.clone()).await? {
                let number = self.scope.push_message(self.users_message(text.clone()));
                passed.insert(number);
                self.scope.heard = Some(Heard::passed_on(text, Some(number)));
            } else {
                self.scope.push_message(Message { unheard: true, ..self.users_message(text) });
            }
        }
        self.scope.out.brought = referral.history.len();
        arrive(&mut self.scope, crossing, passed, referral.history.len());
        Ok(())
    }
}
