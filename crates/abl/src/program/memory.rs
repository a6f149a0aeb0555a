use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::*;
use crate::value::{Value, below, holders};

#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub session: IndexMap<String, Variable>,
    pub persistent: IndexMap<String, Persistent>,
    pub remember: Vec<Remember>,
    pub recall: Vec<Recall>,
}

impl Memory {
    /// The persistent entry that holds `path`, and the rest of the path inside it.
    pub fn persistent_at<'a>(&self, path: &'a str) -> Option<(&Persistent, &'a str)> {
        if self.persistent.is_empty() {
            return None;
        }
        holders(path).find_map(|holder| Some((self.persistent.get(holder)?, below(path, holder)?)))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub name: String,
    pub span: Span,
    pub kind: Type,
    pub description: Option<String>,
    pub initial: Option<Computed>,
    pub reset: Reset,
    /// `MODEL_VISIBLE: false`.
    pub hidden: bool,
    pub read_only: bool,
    /// The agents whose models may write it, when that is limited.
    pub model_writers: Option<Vec<String>>,
    pub secrecy: Option<Secrecy>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reset {
    #[default]
    PerSession,
    PerActivation,
    PerStep,
}

#[derive(Clone, Debug, Default)]
pub struct Persistent {
    pub path: String,
    pub span: Span,
    pub scope: MemoryScope,
    pub readable: bool,
    pub writable: bool,
    /// `MODEL_VISIBLE: false`, which covers all that is below the path.
    pub hidden: bool,
    pub kind: Type,
    pub default: Option<Value>,
    pub secrecy: Option<Secrecy>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryScope {
    #[default]
    User,
    Project,
    ExecutionTree,
}

#[derive(Clone, Debug)]
pub struct Remember {
    pub when: Option<Condition>,
    pub store: Assignment,
    pub append: Option<Append>,
    pub ttl_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Append {
    pub unique: bool,
    pub max_size: usize,
}

/// Shows stored values, or an instruction, to the agent's model from the moment an event happens.
#[derive(Clone, Debug)]
pub struct Recall {
    pub event: String,
    pub paths: Vec<String>,
    pub instruction: Option<String>,
}

/// A declared type of a variable, a tool's parameter or its result.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    #[default]
    Any,
    String,
    Number,
    Integer,
    Boolean,
    Date,
    DateTime,
    Time,
    Enum(Vec<String>),
    Array(Box<Type>),
    /// With no members, any object.
    Object(Vec<Member>),
    Union(Vec<Type>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub kind: Type,
    pub optional: bool,
}
