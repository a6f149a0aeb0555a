//! What kind of thing a message is: a question, a refusal, assent, a correction.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

macro_rules! patterns {
    ($($name:ident = $source:literal;)*) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| pattern(&concat!("(?i)", $source).replace('\'', "['’]?")));)*
    };
}

patterns! {
    QUESTION = r"[?？]\s*$|^\W*(?:(?:what|why|how|who|where|when|which)(?:'s| (?:is|are|was|do|does|did|can|could|should|would|will|much|many|long))|(?:can|could|would|will|do|does|should|may|is|are) (?:you|i|we|this|that|there))(?-u:\b)";
    REFUSAL = r"^\W*(?:(?:no|sorry|um+|hmm+|well)\W+)?(?:(?:i )?(?:really )?(?:don't|do not|dont) (?:know|have|remember)(?: (?:it|that|one|yet|sorry|(?:it|that) (?:on me|handy|with me|right now)))?\W*$|(?:i )?(?:don't|do not) want to (?:say|tell|share|give|answer)|(?:i'd|i would|i) (?:rather|prefer) not|(?:i )?(?:won't|will not|refuse to|can't|cannot) (?:say|tell|share|give|answer|remember|recall)|none of your|(?:i have )?no idea|(?:i'm )?not sure\W*$|(?:skip(?: it| this| that)?|pass|never ?mind|forget it|no thanks|no thank you|dunno|idk|i forgot)\W*$)";
    TOPIC_CHANGE = r"^\W*(?:(?:actually|wait|instead|forget (?:it|that)|never ?mind|by the way|btw|on second thoughts?)\W+(?:i (?:want|need|would like|'d like|have a)|i'd|can|could|let's|tell|show)|(?:let's|i (?:want|need|would like) to|i'd like to) (?:talk|speak|ask|chat) (?:about|to|with)|(?:let's )?change (?:the )?(?:subject|topic)|(?:a |one )?(?:different|another|other) question|tell me (?:about|a |the |my ))";
    GIVING_UP = r"^\W*(?:(?:actually|no|please|just)\W+)?(?:cancel|stop|quit|go back|never ?mind|forget (?:it|that))(?:$|\W)";
    SMALL_TALK = r"^\W*(?:hi|hello|hey|hiya|howdy|good (?:morning|afternoon|evening)|thanks|thank you|thx|bye|goodbye|help|um+|hmm+|huh|wait|what|sorry|(?:one|just a) (?:moment|sec|second|minute)|hold on)(?: there| again)?\W*$";
    CLOSING = r"^\W*(?:(?:ok|okay|great|perfect|no)\W+)?(?:thanks|thank you|thx|cheers|bye|goodbye|that's all|that is all)(?: (?:a lot|so much|very much))?(?:\W+(?:bye|goodbye|thanks))?\W*$";
    YES = r"^\W*(?:(?:well|oh|um+|uh)\W+)?(?:y|1|true|yes+|yep|yup|yeah?|ya|aye|sure|ok|okay|alright|all right|fine|correct|right|exactly|indeed|absolutely|definitely|certainly|of course|affirmative|confirm(?:ed)?|approved?|agreed?|i (?:do|am|agree|confirm)|it is|please(?: do)?\W*$|go ahead|do it|proceed|sounds good|that's (?:right|correct|fine)|why not|no (?:problem|worries)|go for it|k|perfect|great|that works|(?:book|send|order|place|submit) it|s[ií]|oui|ja)(?:$|\W)";
    NO = r"^\W*(?:(?:well|oh|um+|uh|sorry|please|absolutely|definitely|certainly|of course)\W+)?(?:n|0|false|no+|nope|nah|not|never|negative|wrong|incorrect|cancel|stop|don't|do not|i (?:don't|do not|am not|disagree)|i'm not|(?:i'd )?rather not|it (?:isn't|is not)|that's (?:wrong|not|incorrect)|non|nein)(?:$|\W)";
    PLAIN_YES = r"^\W*(?:(?:well|oh|um+|uh)\W+)?(?:yes+|yep|yup|yeah?|correct|absolutely|definitely|of course|i (?:do|am|agree|confirm)|s[ií]|oui|ja)(?:$|\W)";
    COURTESY = r"^\W*(?:please|thanks|thank you|then|now|and|good|thing|sir|i'm sure|no rush|(?:let's )?do (?:it|that|so)|(?:book|send|pay|order|place|submit|confirm) (?:it|that|(?:the|my) \w+))(?:$|\W)";
    LACKING = r"(?-u:\b)(?:(?:don't|do not) (?:have|know|remember)|(?:can't|cannot|couldn't) (?:find|remember)|lost) (?:it|that|one|(?:the|my) (?:\w+ )?(?:number|id|code|reference))(?-u:\b)";
    STALLING = r"^\W*(?:(?:(?:ok|sorry|please|just|wait|hold on|hang on|give me|gimme)\W+)+(?:an?|one|two|[1-5]) ?(?:secs?|seconds?|moments?|mins?|minutes?)|(?:one|1) ?(?:sec|moment))(?:\W+please)?\W*$";
    HEDGE = r"(?-u:\b)(?:but|if|as long as|provided|later|not sure|maybe|perhaps|unless|only if|except|wait|don't know|do not know|no idea|and no|or no|actually no|instead)(?-u:\b)";
    CORRECTION = r"(?-u:\b)(?:actually|sorry|oops|i meant?|make (?:it|that)|correction|scratch that|no wait|should (?:be|have been)|change (?:it|that|my|the)|instead|rather)(?-u:\b)|(?:^|[,.;-]\s*)no[,.!]";
    MISTAKE = r"(?-u:\b)(?:wrong|typo|mistake|mistyped|incorrect|correct one|right one|real one)(?-u:\b)";
    NEGATION = r"(?-u:\b)(?:not|no|never|neither|without|don't|didn't|doesn't|isn't|wasn't|won't|can't|cannot|nothing to)(?-u:\b)";
    DECLINES = r"(?-u:\b)(?:(?:don't|do not|didn't|no longer|never) (?:want|need|wish|ask)|(?:is|'s|am|'m) not (?:about|an?|here|calling|looking|trying|asking|interested)|no need|nothing to do with)(?-u:\b)|^\W*(?:please )?(?:not|no|don't|do not) ";
    AMENDS = r"^\W*(?:(?:sorry|oops|no|wait)\W+)*(?:i meant|(?:it|that) should (?:be|have been)|correction|scratch that)(?-u:\b)";
    THANKS_FOR = r"^\W*(?:(?:ok|great|many)\W+)?(?:thanks|thank you|cheers)(?: (?:a lot|so much|very much))? for(?: \w+){1,4}\W*$";
    WISH = r"^\W*(?:i (?:want|need|would like)|i'd like) to [^0-9]*$";
    RETRY = r"^\W*(?:(?:ok|okay|yes|please|just|can you|could you)\W+)*(?:(?:try|do|send)(?: it| that)? )?(?:again|retry|once more)(?:\W+(?:please|now))?\W*$";
    ELSEWHERE = r"(?-u:\b)(?:another|other|different|separate|second|third|next|new|previous|older|earlier|else|one more)(?-u:\b)";
    POLITE_ORDER = r"^\W*(?:please )?(?:can|could|would|will) you(?-u:\b)";
    CLAUSE_BREAK = r"[.?!;]\s+|,? (?:and also|and then|and|also|plus|as well as) |, ";
}

pub fn is_question(text: &str) -> bool {
    QUESTION.is_match(text)
}

/// A question that is not a polite way to give an order.
pub fn only_asks(text: &str) -> bool {
    is_question(text) && !POLITE_ORDER.is_match(text)
}

pub fn is_refusal(text: &str) -> bool {
    REFUSAL.is_match(text)
}

/// A question, a refusal, small talk or a change of topic answers nothing.
pub fn is_non_answer(text: &str) -> bool {
    is_question(text)
        || is_refusal(text)
        || TOPIC_CHANGE.is_match(text)
        || is_small_talk(text)
        || (GIVING_UP.is_match(text) && !text.trim().contains(' '))
}

/// "I want to pay my bill" can be a reason, but is no name or address.
pub(crate) fn is_wish(text: &str) -> bool {
    WISH.is_match(text)
}

/// Whether the user wants out of the current question altogether.
pub fn gives_up(text: &str) -> bool {
    GIVING_UP.is_match(text) || TOPIC_CHANGE.is_match(text)
}

pub fn is_small_talk(text: &str) -> bool {
    SMALL_TALK.is_match(text) || is_stalling(text)
}

/// Where the user says that they lack what was asked for. A number after that is something else.
pub(crate) fn lack_end(text: &str) -> Option<usize> {
    LACKING.find(text).map(|lack| lack.end())
}

/// "One sec" holds a number and gives none.
pub(crate) fn is_stalling(text: &str) -> bool {
    STALLING.is_match(text)
}

pub fn is_closing(text: &str) -> bool {
    CLOSING.is_match(text)
}

/// Yes or no. `None` for anything hedged or unclear.
pub fn assent(text: &str) -> Option<bool> {
    if HEDGE.is_match(text) || (text.contains('?') && text.split_whitespace().count() > 1) {
        return None;
    }
    let is_digit_of_longer = text.trim().starts_with(['0', '1']) && text.trim().len() > 1;
    match PLAIN_YES.find(text) {
        _ if is_digit_of_longer => None,
        // "OK" and "right" also just open a sentence, so they agree only when nothing else is said.
        _ if only_agrees(text) => Some(true),
        Some(yes) if NO.find(text).is_none_or(|no| no.len() < yes.len()) => {
            let rest = &text[yes.end()..];
            (!NO.is_match(rest) && !has_negation(rest)).then_some(true)
        }
        _ => NO.find(text).filter(|no| YES.find(text).is_none_or(|yes| yes.len() < no.len())).map(|_| false),
    }
}

/// Like [`assent`], for an action that cannot be undone: "yes, and make it three" approves nothing.
pub fn approval(text: &str) -> Option<bool> {
    assent(text).filter(|yes| !yes || only_agrees(text))
}

pub fn asks_to_retry(text: &str) -> bool {
    RETRY.is_match(text) || approval(text) == Some(true)
}

fn only_agrees(text: &str) -> bool {
    const MOST_PHRASES: usize = 8;
    let (mut rest, mut agrees) = (text, false);
    for _ in 0..MOST_PHRASES {
        let yes = YES.find(rest);
        agrees |= yes.is_some();
        let Some(end) = yes.into_iter().chain(COURTESY.find(rest)).map(|phrase| phrase.end()).max() else { break };
        rest = &rest[end..];
    }
    agrees && !rest.contains(char::is_alphanumeric)
}

/// Where the last word that takes something back ends.
pub fn correction_end(text: &str) -> Option<usize> {
    CORRECTION.find_iter(text).last().map(|cue| cue.end())
}

/// Whether the message opens by going back on the last one.
pub fn amends(text: &str) -> bool {
    AMENDS.is_match(text)
}

/// Whether the user may be putting right something that they said.
pub fn takes_back(text: &str) -> bool {
    CORRECTION.is_match(text) || MISTAKE.is_match(text) || has_negation(text)
}

/// Whether the message is about something other than what was last spoken of.
pub fn points_elsewhere(text: &str) -> bool {
    ELSEWHERE.is_match(text)
}

pub fn has_negation(text: &str) -> bool {
    NEGATION.is_match(text)
}

/// Whether a clause names its subject without asking for it: "I don't want a refund", "thanks for the refund".
pub fn declines(clause: &str) -> bool {
    DECLINES.is_match(clause) || THANKS_FOR.is_match(clause)
}

/// Whether the message has the phrase, and not as in "don't cancel".
pub fn asks_for(text: &str, phrase: &str) -> bool {
    let negations = ["don't", "dont", "not", "never", "don't want to", "not want to", "no need to"];
    crate::has_phrase(text, phrase)
        && !negations.iter().any(|negation| crate::has_phrase(text, &format!("{negation} {phrase}")))
}

/// The byte ranges of a message's clauses.
pub fn clauses(text: &str) -> Vec<std::ops::Range<usize>> {
    let mut start = 0;
    let breaks = CLAUSE_BREAK.find_iter(text).map(|found| found.range()).chain(std::iter::once(text.len()..text.len()));
    breaks.map(|gap| std::mem::replace(&mut start, gap.end)..gap.start).filter(|clause| !clause.is_empty()).collect()
}
