//! A piece of a reply that a model is still writing.

use std::ops::Range;

use baton_engine::ShownValue;
use baton_privacy::Token;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delta {
    pub turn: i32,
    pub attempt: u32,
    pub agent: String,
    /// How many bytes of the reply come before `text`.
    pub(crate) offset: usize,
    /// As the user may read it.
    pub text: String,
    /// The protected values in `text`, in order.
    pub(crate) values: Vec<ShownValue>,
}

impl Delta {
    /// Names the reply that it is a part of. A later reply compares greater.
    pub(crate) fn reply(&self) -> (i32, u32) {
        (self.turn, self.attempt)
    }

    pub(crate) fn end(&self) -> usize {
        self.offset + self.text.len()
    }

    pub(crate) fn extend(&mut self, next: &Delta) {
        let length = self.text.len();
        let moved = |ShownValue { bytes, label }: &ShownValue| ShownValue {
            bytes: length + bytes.start..length + bytes.end,
            label: label.clone(),
        };
        self.values.extend(next.values.iter().map(moved));
        self.text += &next.text;
    }

    /// A value that the cut goes through is protected on both sides of it.
    pub(crate) fn part(&self, part: Range<usize>) -> Delta {
        let within = |at: usize| at.clamp(part.start, part.end) - part.start;
        let cut = |ShownValue { bytes, label }: &ShownValue| {
            let bytes = within(bytes.start)..within(bytes.end);
            (!bytes.is_empty()).then(|| ShownValue { bytes, label: label.clone() })
        };
        Delta {
            agent: self.agent.clone(),
            offset: self.offset + part.start,
            text: self.text[part.clone()].into(),
            values: self.values.iter().filter_map(cut).collect(),
            ..*self
        }
    }

    /// The text for anyone but the user. Its tokens have the number 0, since a new value gets one only when it is stored.
    pub fn with_tokens(&self) -> String {
        let (mut shown, mut at) = (String::new(), 0);
        for ShownValue { bytes, label } in &self.values {
            shown += &self.text[at..bytes.start];
            shown += &Token { label, id: 0, number: 0, sensitive: false }.to_string();
            at = bytes.end;
        }
        shown + &self.text[at..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_a_token_however_deltas_are_joined_and_cut() {
        let delta = |text: &str, values| Delta {
            turn: 1,
            attempt: 0,
            agent: "Hub".into(),
            offset: 0,
            text: text.into(),
            values,
        };
        let mut whole = delta("Hello ", Vec::new());
        whole.extend(&delta("dear Kim, bye", vec![ShownValue { bytes: 5..8, label: "name".into() }]));
        assert_eq!(whole.with_tokens(), "Hello dear [[pii:name:0]], bye");
        assert_eq!(whole.part(6..12).with_tokens(), "dear [[pii:name:0]]");
        assert_eq!(whole.part(12..19).with_tokens(), "[[pii:name:0]], bye");
    }
}
