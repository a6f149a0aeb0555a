//! A turn's shape: the set of its kinds of trace event, by which the traces query finds it.

use baton_engine::TraceEvent;
use baton_store::{Facets, Shape};

use crate::TurnMark;

pub(crate) fn facets(event: &TraceEvent) -> Facets<'_> {
    Facets {
        kind: event.kind.name(),
        agent: &event.agent,
        target: event.target().unwrap_or_default(),
        outcome: event.outcome().unwrap_or_default(),
    }
}

/// Names the turn's set of trace events, and its marks.
pub(super) fn shape(version_id: i32, trace: &[TraceEvent], marks: impl Iterator<Item = TurnMark>) -> Option<Shape<'_>> {
    let mut events: Vec<Facets> = trace.iter().map(facets).chain(marks.map(|mark| mark.facets())).collect();
    events.sort_unstable();
    events.dedup();
    let mut described = version_id.to_le_bytes().to_vec();
    events
        .iter()
        .flat_map(|event| [event.kind, event.agent, event.target, event.outcome])
        .for_each(|part| described.extend(part.bytes().chain([0])));
    let id = i64::from_le_bytes(blake3::hash(&described).as_bytes().first_chunk().copied().unwrap_or_default());
    (!events.is_empty()).then_some(Shape { id, version_id, events })
}
