//! The hints that replicas send each other by `NOTIFY`. Each is one line, such as `done 7 <conversation> 3`.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use baton_privacy::DataKey;
use baton_store::{LONGEST_HINT, TenantId};

use crate::{Address, Delta};

/// The label under which a delta is sealed.
pub(crate) const DELTA: &[u8] = b"delta";
pub(super) const MOST_HINTS: usize = 50_000;
/// Sealed and in base64, a delta of this size fits one hint even if every byte is escaped.
const DELTA_BYTES: usize = 900;

#[derive(Debug, PartialEq)]
pub(super) enum Hint {
    /// Something was cancelled, revoked or erased.
    Alert,
    /// A stored turn waits for a replica to run it.
    Work(Address),
    /// This many turns are committed.
    Done(Address, i32),
    /// A sealed piece of a reply.
    Delta(Address, Vec<u8>),
    /// A client has joined in the middle of a reply, and needs its start.
    DraftRequest(Address),
}

impl Hint {
    pub fn parse(line: &str) -> Option<Hint> {
        let mut words = line.split(' ');
        let kind = words.next()?;
        if kind == "alert" {
            return Some(Hint::Alert);
        }
        let address = (TenantId(words.next()?.parse().ok()?), words.next()?.parse().ok()?);
        match kind {
            "work" => Some(Hint::Work(address)),
            "done" => Some(Hint::Done(address, words.next()?.parse().ok()?)),
            "delta" => Some(Hint::Delta(address, BASE64_STANDARD.decode(words.next()?).ok()?)),
            "draft" => Some(Hint::DraftRequest(address)),
            _ => None,
        }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Hint::Alert => write!(f, "alert"),
            Hint::Work((tenant, id)) => write!(f, "work {} {}", tenant.0, id.simple()),
            Hint::Done((tenant, id), done) => write!(f, "done {} {} {done}", tenant.0, id.simple()),
            Hint::Delta((tenant, id), sealed) => {
                write!(f, "delta {} {} {}", tenant.0, id.simple(), BASE64_STANDARD.encode(sealed))
            }
            Hint::DraftRequest((tenant, id)) => write!(f, "draft {} {}", tenant.0, id.simple()),
        }
    }
}

/// The hints that wait to be sent.
#[derive(Default)]
pub(super) struct Outbox {
    work: Vec<Address>,
    alert: bool,
    done: Vec<(Address, i32)>,
    draft_requests: HashSet<Address>,
    deltas: HashMap<Address, (Arc<DataKey>, Vec<Delta>)>,
}

impl Outbox {
    fn count(&self) -> usize {
        self.work.len() + self.done.len() + self.deltas.len() + self.draft_requests.len()
    }

    pub fn is_empty(&self) -> bool {
        !self.alert && self.count() == 0
    }

    pub fn is_full(&self) -> bool {
        self.count() >= MOST_HINTS
    }

    pub fn has_commit_of(&self, tenant: TenantId) -> bool {
        self.done.iter().any(|((owner, _), _)| *owner == tenant)
    }

    pub fn add_alert(&mut self) {
        self.alert = true;
    }

    pub fn add_work(&mut self, address: Address) {
        self.work.push(address);
    }

    pub fn add_done(&mut self, address: Address, done: i32) {
        self.done.push((address, done));
    }

    pub fn add_draft_request(&mut self, address: Address) {
        self.draft_requests.insert(address);
    }

    /// Joins the delta to the one before it, if it follows on.
    pub fn add_delta(&mut self, address: Address, key: &Arc<DataKey>, delta: Delta) {
        let (_, deltas) = self.deltas.entry(address).or_insert_with(|| (key.clone(), Vec::new()));
        // A whole draft that is sent again replaces the waiting pieces that it contains.
        deltas.retain(|waiting| {
            waiting.reply() != delta.reply() || waiting.offset < delta.offset || waiting.end() > delta.end()
        });
        match deltas.last_mut().filter(|last| last.reply() == delta.reply() && last.end() == delta.offset) {
            Some(last) => last.extend(&delta),
            None => deltas.push(delta),
        }
    }

    /// `Done` comes last, so that a client gets a turn's deltas before the turn.
    pub fn into_hints(self) -> Vec<Hint> {
        let mut hints: Vec<Hint> = self.work.into_iter().map(Hint::Work).collect();
        if self.alert {
            hints.push(Hint::Alert);
        }
        hints.extend(self.draft_requests.into_iter().map(Hint::DraftRequest));
        for (address, (key, deltas)) in self.deltas {
            for delta in deltas {
                let mut start = 0;
                while start < delta.text.len() {
                    let end = delta.text.floor_char_boundary(start + DELTA_BYTES);
                    let part = serde_json::to_vec(&delta.part(start..end)).unwrap_or_default();
                    hints.push(Hint::Delta(address, key.seal(DELTA, &part)));
                    start = end;
                }
            }
        }
        hints.extend(self.done.into_iter().map(|(address, done)| Hint::Done(address, done)));
        hints
    }
}

/// Packs hints into as few payloads as `NOTIFY` allows. Each starts with a line that names its sender.
pub(super) fn payloads(sender: &str, hints: Vec<Hint>) -> Vec<String> {
    let mut payloads: Vec<String> = Vec::new();
    for line in hints.iter().map(Hint::to_string).filter(|line| line.len() + sender.len() < LONGEST_HINT) {
        match payloads.last_mut().filter(|payload| payload.len() + line.len() < LONGEST_HINT) {
            Some(payload) => payload.extend(["\n", &line]),
            None => payloads.push(format!("{sender}\n{line}")),
        }
    }
    payloads
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADDRESS: Address = (TenantId(7), uuid::Uuid::from_u128(10));

    #[test]
    fn a_hint_is_one_line_that_replicas_of_other_versions_also_read() {
        for (hint, line) in [
            (Hint::Alert, "alert"),
            (Hint::Work(ADDRESS), "work 7 0000000000000000000000000000000a"),
            (Hint::Done(ADDRESS, 3), "done 7 0000000000000000000000000000000a 3"),
            (Hint::Delta(ADDRESS, b"abc".into()), "delta 7 0000000000000000000000000000000a YWJj"),
            (Hint::DraftRequest(ADDRESS), "draft 7 0000000000000000000000000000000a"),
        ] {
            assert_eq!(hint.to_string(), line);
            assert_eq!(Hint::parse(line), Some(hint));
        }
        for line in ["", "work 7", "done 7 0000000000000000000000000000000a", "new 7 0000000000000000000000000000000a"]
        {
            assert_eq!(Hint::parse(line), None, "{line}");
        }
    }

    #[test]
    fn many_hints_are_split_into_payloads_that_fit() {
        let payloads = payloads("me", (0..1000).map(|done| Hint::Done(ADDRESS, done)).collect());
        assert!(payloads.iter().all(|payload| payload.starts_with("me\n") && payload.len() <= LONGEST_HINT));
        assert_eq!(payloads.iter().map(|payload| payload.lines().count() - 1).sum::<usize>(), 1000);
    }
}
