//! Which words of a message are the name, the place or the title that was asked for, by a learned tagger.

use std::ops::Range;

/// What a field of text asks for, worked out once from its name and its prompt.
#[derive(Clone, Debug)]
pub struct Sought {}

#[derive(Clone, Debug, PartialEq)]
pub enum Tagged {
    /// Their byte range.
    Words(Range<usize>),
    /// The tagger's best guess, which must not be stored unless the user confirms it.
    Perhaps(Range<usize>),
    Nothing,
}

impl Sought {
    /// `None` for a field that takes the whole message, as a reason, a description or a comment does.
    pub fn by(_field_name: &str, _prompt: &str) -> Option<Sought> {
        None
    }

    /// The message is the reply to this field's question.
    pub fn in_answer(&self, _text: &str) -> Tagged {
        Tagged::Nothing
    }

    /// The field was not asked for, so the message itself must say what the words are: "I'm Ada", "from Leeds".
    pub fn volunteered(&self, _text: &str) -> Option<Range<usize>> {
        None
    }
}
