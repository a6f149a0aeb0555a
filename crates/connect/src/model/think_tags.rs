//! Takes out what a model writes into its text for itself, as in `<think>…</think>`, while the text streams.

/// A server that does not know a model's format leaves these in the text.
const TAGS: [(&str, &str); 10] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel>", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<tool_response>", "</tool_response>"),
    (CALL, "</tool_call>"),
];
const CALL: &str = "<tool_call>";

#[derive(Default)]
pub(super) struct ThinkTags {
    /// The text outside the tags.
    pub text: String,
    /// A closing tag came with no opening one, which the model's template had written. All before it was reasoning.
    pub began_inside: bool,
    /// The model wrote a call as text.
    pub has_call: bool,
    /// What may be the start of a tag.
    pending: String,
    /// The tag that ends the reasoning in hand.
    closing: Option<&'static str>,
}

impl ThinkTags {
    pub fn push(&mut self, chunk: &str) {
        let all = std::mem::take(&mut self.pending) + chunk;
        let mut rest = all.as_str();
        while let Some(at) = rest.find(['<', '[']) {
            self.keep(&rest[..at]);
            rest = &rest[at..];
            let tags = TAGS.iter().flat_map(|(opening, closing)| [*opening, *closing]);
            let mut tags = tags.filter(|tag| self.closing.is_none_or(|closing| closing == *tag));
            match tags.find(|tag| rest.starts_with(tag) || tag.starts_with(rest)) {
                Some(tag) if tag.len() > rest.len() => return self.pending.push_str(rest),
                Some(tag) => {
                    self.meet(tag);
                    rest = &rest[tag.len()..];
                }
                None => {
                    self.keep(&rest[..1]);
                    rest = &rest[1..];
                }
            }
        }
        self.keep(rest);
    }

    pub fn finish(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        self.keep(&pending);
    }

    /// Whatever followed the open tag is lost, and may have been meant for the user.
    pub fn is_unclosed(&self) -> bool {
        self.closing.is_some() && !self.has_call
    }

    fn keep(&mut self, text: &str) {
        if self.closing.is_none() {
            self.text += text;
        }
    }

    fn meet(&mut self, tag: &str) {
        self.has_call |= tag == CALL;
        let opened = TAGS.iter().find(|(opening, _)| *opening == tag).map(|(_, closing)| *closing);
        if opened.is_none() && self.closing.is_none() {
            // No template writes the other opening tags, so their ends alone are ordinary text.
            if tag != "</think>" {
                return self.keep(tag);
            }
            self.began_inside = true;
            self.text.clear();
        }
        self.closing = opened;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_taken_out_wherever_the_stream_is_split() {
        let cases = [
            ("<think>a <b> ü</think>Yes.", "Yes.", false),
            ("One.<thinking>a</think></thinking> Two.", "One. Two.", false),
            ("a\n</think>\nYes.", "\nYes.", true),
            ("Do not pay. A </thought> is harmless.", "Do not pay. A </thought> is harmless.", false),
            ("<thought>never closed", "", false),
            ("[THINK]a[/THINK]1 < 2 [[pii:email:1]] <thin", "1 < 2 [[pii:email:1]] <thin", false),
        ];
        for (written, text, began_inside) in cases {
            for size in 1..=written.len() {
                let (mut tags, characters) = (ThinkTags::default(), Vec::from_iter(written.chars()));
                characters.chunks(size).for_each(|chunk| tags.push(&String::from_iter(chunk)));
                tags.finish();
                assert_eq!((tags.text.as_str(), tags.began_inside), (text, began_inside), "{written} by {size}");
            }
        }
    }
}
