//! `TRANSFORM`: filter, map, sort and limit a list.

use std::cmp::Ordering;

use baton_abl::program::Transform;
use baton_abl::value::{descend, order, to_text};
use serde_json::Value;

use super::{STEP, Scope};
use crate::thread::Slot;

impl Scope<'_> {
    pub fn transform(&mut self, transform: &Transform) {
        let source = self.compute_or_null(&transform.source);
        let (mut items, mut hidden) = (Vec::new(), source.hidden);
        for item in source.value.as_array().into_iter().flatten() {
            self.set_local(&transform.item, item.clone());
            if !self.spend(STEP) {
                break;
            }
            if self.allows(transform.filter.as_ref()) {
                let mapped = transform.map.as_ref().map(|map| self.compute_or_null(map));
                hidden |= mapped.as_ref().is_some_and(|mapped| mapped.hidden);
                let item = mapped.map_or_else(|| item.clone(), |mapped| mapped.value);
                self.spend_on_keeping(&item);
                items.push(item);
            }
        }
        self.drop_local(&transform.item);
        if let Some((key, descending)) = &transform.sort {
            let mut keyed: Vec<(Value, Value)> = items
                .into_iter()
                .map(|item| (descend(&item, key).map(|key| self.vault.open(key)).into(), item))
                .collect();
            // Sorting needs one order over all the keys, so a list of mixed kinds is sorted as text.
            let mut keys = keyed.iter().map(|(key, _)| key).filter(|key| !key.is_null()).peekable();
            let is_ordered = keys.peek().copied().is_none_or(|first| keys.all(|key| order(key, first).is_some()));
            keyed.sort_by(|(a, _), (b, _)| {
                let ordering =
                    if is_ordered { order(a, b).unwrap_or(Ordering::Equal) } else { to_text(a).cmp(&to_text(b)) };
                a.is_null().cmp(&b.is_null()).then(if *descending { ordering.reverse() } else { ordering })
            });
            items = keyed.into_iter().map(|(_, item)| item).collect();
        }
        items.truncate(transform.limit.unwrap_or(usize::MAX));
        self.write_or_fail(&transform.into, Slot { hidden, ..Slot::new(items.into(), source.source) });
    }
}
