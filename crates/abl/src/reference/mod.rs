//! The language's keys, functions and types. The compiler accepts a key only by finding it here, and the manual's
//! tables and the editor's help are made from the same rows.

/// `NAME in "place" + SHARED = [keys];` makes a table. It also takes the keys of each shared one.
macro_rules! tables {
    ($($name:ident in $place:literal $(+ $shared:ident)* = [$($key:expr),* $(,)?];)*) => {
        $(pub static $name: Keys = Keys { id: stringify!($name), place: $place, own: &[$($key),*], shared: &[$(&$shared),*] };)*
        pub(super) static TABLES: &[&Keys] = &[$(&$name),*];
    };
}

mod agents;
mod fields;
mod flows;
mod routes;
mod terms;
mod tools;

pub use agents::HEADER;
pub use terms::{FIELD_TYPES, FUNCTIONS, FunctionEntry, TYPES, Term, VARIABLES};

pub(crate) use self::{agents::*, fields::*, flows::*, routes::*, tools::*};
use crate::syntax::same_key;

/// What a key takes, where an editor can offer the project's own names.
pub mod takes {
    pub const AGENT: &str = "an agent";
    pub const STEP: &str = "a step";
    pub const NEXT: &str =
        "a step, `COMPLETE`, `ESCALATE`, `HANDOFF` and an agent, `RETRY_STEP`, `BACKTRACK` or `CONTINUE`";
    pub const OUTCOME: &str = "actions, branches, a step or a quoted reply";
    pub const CALL: &str = "a tool, perhaps with arguments in brackets";
    pub const TOOLS: &str = "a list of tools";
    pub const FIELD_TYPE: &str = "a field type";
    pub const ENTITY: &str = "an entity";
    pub const TABLE: &str = "a lookup table";
    pub const HANDLER: &str = "a return handler";
    pub const MESSAGE: &str = "a key of `MESSAGES` or of a locale file";
    pub const CONDITION: &str = "a condition";
    pub const EXPRESSION: &str = "an expression";
    pub const WHEN: &str = "a condition, or a phrase in quotes";
    pub const ASSIGNMENTS: &str = "`name = expression`, or a block of them";
    pub const VARIABLES: &str = "a list of variables";

    pub(super) const FLAG: &str = "`true` or `false`";
    pub(super) const TEXT: &str = "text";
    pub(super) const TEMPLATE: &str = "a template";
    pub(super) const NAME: &str = "a name";
    pub(super) const LIST: &str = "a list";
    pub(super) const BLOCK: &str = "a block";
    pub(super) const NUMBER: &str = "a number";
    pub(super) const FRACTION: &str = "0 to 1";
    pub(super) const MILLISECONDS: &str = "a time such as 20s, or milliseconds";
    pub(super) const SECONDS: &str = "a time such as 20s, or seconds";
}

/// The keys that one kind of block may hold.
#[derive(Debug)]
pub struct Keys {
    /// Names the table in the manual's source.
    pub id: &'static str,
    /// The block, in words: "a tool".
    pub place: &'static str,
    pub own: &'static [Key],
    pub shared: &'static [&'static Keys],
}

#[derive(Debug)]
pub struct Key {
    /// Separated by `|`. The first is the usual one.
    spellings: &'static str,
    pub takes: &'static str,
    /// Empty when there is none.
    pub default: &'static str,
    /// What it does, or else what to use in its place.
    pub about: &'static str,
    pub support: Support,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Runs,
    /// An old or misplaced form, which draws a diagnostic of its own.
    Retired,
    /// Baton does not run it, and it guards data, control or a side effect. That is an error.
    Refused,
    /// Baton does not run it, and it is only presentation or tuning. That is a warning.
    Ignored,
}

const fn key(spellings: &'static str, takes: &'static str, about: &'static str) -> Key {
    Key { spellings, takes, default: "", about, support: Support::Runs }
}

const fn retired(spellings: &'static str, advice: &'static str) -> Key {
    Key { support: Support::Retired, ..key(spellings, "", advice) }
}

const fn refused(spellings: &'static str, advice: &'static str) -> Key {
    Key { support: Support::Refused, ..key(spellings, "", advice) }
}

const fn ignored(spellings: &'static str, advice: &'static str) -> Key {
    Key { support: Support::Ignored, ..key(spellings, "", advice) }
}

impl Key {
    const fn or(self, default: &'static str) -> Key {
        Key { default, ..self }
    }

    const fn required(self) -> Key {
        self.or("required")
    }

    pub fn name(&self) -> &'static str {
        self.spellings().next().unwrap_or_default()
    }

    pub fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.spellings.split('|')
    }

    /// What to use in its place, as a diagnostic's help is written.
    pub(crate) fn advice(&self) -> String {
        let sentence = self.about.trim_end_matches('.');
        match sentence.split_at_checked(1) {
            Some((first, rest)) if !sentence.starts_with("Baton") => first.to_lowercase() + rest,
            _ => sentence.into(),
        }
    }

    /// The fixed words among what it takes.
    pub fn words(&self) -> impl Iterator<Item = &'static str> + use<> {
        let is_word = |word: &&str| !word.ends_with("_N") && word.chars().all(|c| c.is_alphanumeric() || c == '_');
        self.takes.split('`').skip(1).step_by(2).filter(is_word)
    }
}

impl Keys {
    /// Its own keys and the shared ones, each with the table that lists it.
    pub fn all(&'static self) -> Box<dyn Iterator<Item = (&'static Keys, &'static Key)>> {
        let own = self.own.iter().map(move |key| (self, key));
        Box::new(own.chain(self.shared.iter().flat_map(|shared| shared.all())))
    }

    pub(crate) fn find(&'static self, name: &str) -> Option<(&'static Keys, &'static Key)> {
        let own = self.own.iter().find(|key| key.spellings().any(|spelling| same_key(spelling, name)));
        own.map(|key| (self, key)).or_else(|| self.shared.iter().find_map(|shared| shared.find(name)))
    }

    /// The usual spelling of each key that Baton runs.
    pub(crate) fn names(&'static self) -> impl Iterator<Item = &'static str> {
        self.all().filter(|(_, key)| key.support == Support::Runs).map(|(_, key)| key.name())
    }
}

pub fn tables() -> impl Iterator<Item = &'static Keys> {
    [agents::TABLES, fields::TABLES, flows::TABLES, tools::TABLES, routes::TABLES].into_iter().flatten().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_hides_another_of_its_block() {
        for table in tables() {
            for (_, key) in table.all() {
                let is_found = |spelling| table.find(spelling).is_some_and(|(_, found)| std::ptr::eq(found, key));
                assert!(key.spellings().all(is_found), "{} in {}", key.name(), table.id);
            }
        }
    }
}
