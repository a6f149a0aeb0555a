//! Models differ in the settings that they take, and say so only by refusing a request.

use serde_json::Value;

/// A way to change a request that a model has refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Workaround {
    /// DeepSeek wants `reasoning_content` even on a message that another model, or Baton, wrote.
    BlankReasoning,
    /// Gemini's compatible endpoint wants a signature even on such a call.
    BlankSignature,
    /// Claude refuses its own reasoning once anything before it has changed. This lasts for one call.
    NoEarlierReasoning,
    NoTemperature,
    NoForcedTool,
    /// OpenAI's name for `max_tokens`.
    MaxCompletionTokens,
    NoStreamOptions,
    NoCaching,
    NoEncryptedReasoning,
    /// Newer Claude models take no budget, and decide for themselves how long to think.
    AdaptiveThinking,
    NoThinking,
    /// Some OpenAI models take tools over Chat Completions only with reasoning turned off.
    ReasoningOff,
}

use Workaround::*;

impl Workaround {
    pub fn describe(self) -> &'static str {
        match self {
            BlankReasoning | BlankSignature => "a call with no reasoning",
            NoEarlierReasoning => "its earlier reasoning",
            NoTemperature => "a temperature",
            NoForcedTool => "being made to call a tool",
            MaxCompletionTokens => "the name `max_tokens`",
            NoStreamOptions => "`stream_options`",
            NoCaching => "prompt caching",
            NoEncryptedReasoning => "a request for encrypted reasoning",
            AdaptiveThinking | NoThinking => "a thinking budget",
            ReasoningOff => "reasoning beside tools",
        }
    }
}

/// Each workaround, and words of an error that call for it. The first that fits is made.
const CALLED_FOR_BY: [(Workaround, &[&str]); 12] = [
    (BlankReasoning, &["passed back", "missing `reasoning_content`", "reasoning_content is missing"]),
    (BlankSignature, &["missing a thought_signature"]),
    (
        NoEarlierReasoning,
        &["signature", "reasoning_content", "reasoningcontent", "encrypted content", "'reasoning'", "thinking` block"],
    ),
    (NoTemperature, &["temperature"]),
    (NoForcedTool, &["tool_choice", "toolchoice", "tool choice", "function calling mode"]),
    (MaxCompletionTokens, &["max_completion_tokens"]),
    (NoStreamOptions, &["stream_options"]),
    (NoCaching, &["cache_control", "cachepoint", "prompt caching"]),
    (NoEncryptedReasoning, &["encrypted", "include"]),
    (AdaptiveThinking, &["adaptive", "thinking.type"]),
    (NoThinking, &["thinking", "reasoning"]),
    (ReasoningOff, &["reasoning_effort"]),
];

/// What is tried in turn when an error names nothing. These are the settings that models most often refuse.
const GUESSES: [&[Workaround]; 2] =
    [&[NoTemperature, NoForcedTool, NoStreamOptions, NoCaching, NoEncryptedReasoning, NoThinking], &[ReasoningOff]];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Workarounds(u16);

impl Workarounds {
    pub fn has(self, workaround: Workaround) -> bool {
        self.0 & 1 << workaround as u16 != 0
    }

    pub fn with(self, more: &[Workaround]) -> Workarounds {
        Workarounds(more.iter().fold(self.0, |all, workaround| all | 1 << *workaround as u16))
    }

    /// The changes to remember for later calls to this model. `NoEarlierReasoning` is about one conversation only.
    pub fn lasting(self) -> Workarounds {
        Workarounds(self.0 & !(1 << NoEarlierReasoning as u16))
    }

    pub fn all(self) -> impl Iterator<Item = Workaround> {
        CALLED_FOR_BY.into_iter().map(|(workaround, _)| workaround).filter(move |workaround| self.has(*workaround))
    }

    /// What to try after `error`, if anything would change the request that `write` makes.
    pub fn after(self, error: &str, may_guess: bool, write: impl Fn(Workarounds) -> Value) -> Option<Workarounds> {
        let (error, refused) = (error.to_lowercase(), write(self));
        let named = CALLED_FOR_BY.iter().filter(|(_, words)| words.iter().any(|word| error.contains(word)));
        let named = named.map(|(workaround, _)| self.with(&[*workaround]));
        let guessed = GUESSES.iter().filter(|_| may_guess).map(|guess| self.with(guess));
        named.chain(guessed).find(|next| *next != self && write(*next) != refused)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_setting_that_an_error_names_is_given_up() {
        let cases = [
            ("`temperature` is deprecated for this model", NoTemperature),
            ("Thinking mode does not support this tool_choice", NoForcedTool),
            ("'max_tokens' is not supported. Use 'max_completion_tokens'", MaxCompletionTokens),
            ("thinking.type.enabled is not supported, use thinking.type.adaptive", AdaptiveThinking),
            ("The reasoning_content in the thinking mode must be passed back", BlankReasoning),
            ("Invalid `signature` in `thinking` block", NoEarlierReasoning),
        ];
        for (error, workaround) in cases {
            let next = Workarounds::default().after(error, true, |made| made.0.into());
            assert_eq!(next, Some(Workarounds::default().with(&[workaround])), "{error}");
        }
    }

    #[test]
    fn a_request_is_never_sent_again_unchanged() {
        let write = |made: Workarounds| made.has(NoTemperature).into();
        let guessed = Workarounds::default().after("bad tool_choice", true, write).unwrap();
        assert!(guessed.has(NoTemperature));
        assert_eq!(guessed.after("bad temperature", true, write), None);
        assert_eq!(Workarounds::default().after("no", false, write), None);
    }
}
