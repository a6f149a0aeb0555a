//! Ids on the wire: a prefix that says what each names, then a UUID.

use uuid::Uuid;

use crate::http::problem::{ApiResult, Problem};

pub struct Kind {
    prefix: &'static str,
    noun: &'static str,
}

pub const CONVERSATION: Kind = Kind { prefix: "conv_", noun: "conversation" };
pub const ESCALATION: Kind = Kind { prefix: "esc_", noun: "escalation" };
pub const AUDIT: Kind = Kind { prefix: "aud_", noun: "audit entry" };
pub const KEY: Kind = Kind { prefix: "key_", noun: "key" };

impl Kind {
    pub fn write(&self, id: Uuid) -> String {
        format!("{}{}", self.prefix, id.simple())
    }

    pub fn parse(&self, text: &str) -> Option<Uuid> {
        text.strip_prefix(self.prefix).and_then(|id| Uuid::try_parse(id).ok())
    }

    /// A malformed id in a path names nothing.
    pub fn find(&self, text: &str) -> ApiResult<Uuid> {
        self.parse(text).ok_or_else(|| self.missing())
    }

    pub fn filter(&self, text: Option<&str>) -> ApiResult<Option<Uuid>> {
        let malformed =
            || Problem::bad_request("invalid_query", format!("a {}'s id starts with `{}`", self.noun, self.prefix));
        text.map(|text| self.parse(text).ok_or_else(malformed)).transpose()
    }

    pub fn missing(&self) -> Problem {
        Problem::not_found(self.noun)
    }
}
