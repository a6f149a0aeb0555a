//! A value as a thread holds it.

use baton_abl::value::descend;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::conceal::conceals;
use crate::sparse::sparse;

sparse! {
    /// A value in stored form, which has tokens in place of protected text, and where it came from. The tokens say
    /// whether it is sensitive.
    pub(crate) struct Slot {
        pub value: Value,
        pub source: Source,
        pub arrival: Arrival,
        /// `MODEL_VISIBLE: false`, or computed from such a value.
        pub hidden: bool,
        /// The part of a tool's result that its signature declares, which is all that a model sees.
        pub declared: Option<Value>,
    }
}

impl Slot {
    pub fn new(value: Value, source: Source) -> Slot {
        Slot { value, source, ..Slot::default() }
    }

    pub fn narrowed(&self, path: &str) -> Option<Slot> {
        let value = descend(&self.value, path).filter(|value| !value.is_null())?.clone();
        let declared = self
            .declared
            .as_ref()
            .and_then(|declared| descend(declared, path))
            .filter(|declared| **declared != value)
            .cloned();
        Some(Slot { value, declared, ..*self })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    #[default]
    User,
    /// An authored action, or the caller's backend.
    System,
    Tool,
    Model,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Arrival {
    #[default]
    Own,
    /// From another agent, and authorised for this one's model.
    Named,
    /// From another agent, for this one's steps and tools. Its model is not shown it.
    Unnamed,
}

/// Writes `value` at `path` inside `whole`, making objects on the way.
pub(crate) fn put(whole: &mut Value, path: &str, value: Value) {
    let place = path.split('.').filter(|key| !key.is_empty()).fold(whole, |place, key| {
        let index =
            key.parse::<usize>().ok().filter(|index| place.as_array().is_some_and(|items| *index < items.len()));
        if index.is_none() && !place.is_object() {
            *place = Map::new().into();
        }
        match index {
            Some(index) => &mut place[index],
            None => &mut place[key],
        }
    });
    *place = value;
}

conceals!(Slot: value, declared);
