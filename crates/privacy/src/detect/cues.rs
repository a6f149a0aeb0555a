//! Cues: the words that say what a value is, as "passport" does. Text, JSON keys and questions all use the list in
//! `cues.txt`.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use baton_nlu::{fold, is_unspaced};

use super::{CONTEXT_WORDS, before};

const LONGEST_PHRASE: usize = 5;
const WINDOW_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cue {
    Card,
    Ssn,
    Phone,
    /// Suggests a phone number in a sentence, but not as a key: "call", "message".
    Calling,
    NationalId,
    BankAccount,
    /// An access, verification or one-time code.
    Code,
    /// The bare word "code", whose meaning depends on the word before it. The next two are the same for "name" and
    /// "id".
    AnyCode,
    AnyName,
    AnyId,
    Birth,
    /// "Birthday" may be about a party's date, so it counts only right beside the date.
    Birthday,
    Name,
    Person,
    Street,
    Address,
    OtherAddress,
    /// Something whose number is not protected, such as an order.
    Record,
    /// Something whose name is not protected, such as a product.
    Thing,
    Place,
    Determiner,
    /// "Is", which joins a cue to its value.
    Link,
    Filler,
}

use Cue::*;

#[rustfmt::skip]
const ALL: [Cue; 23] = [
    Card, Ssn, Phone, Calling, NationalId, BankAccount, Code, AnyCode, AnyName, AnyId, Birth, Birthday, Name, Person,
    Street, Address, OtherAddress, Record, Thing, Place, Determiner, Link, Filler,
];
const EMPTY_WORDS: [Cue; 3] = [Determiner, Link, Filler];
/// The cues that say what a number is. If a phrase has two of them, the first in this list counts.
pub(super) const OF_NUMBERS: [Cue; 10] =
    [Code, NationalId, Ssn, BankAccount, Card, Phone, Calling, AnyCode, Record, AnyId];

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Cues(u32);

impl Cues {
    pub fn has(self, cue: Cue) -> bool {
        self.0 & 1 << cue as u32 != 0
    }

    pub fn first_of(self, cues: &[Cue]) -> Option<Cue> {
        cues.iter().copied().find(|cue| self.has(*cue))
    }

    pub fn has_any(self, cues: &[Cue]) -> bool {
        self.first_of(cues).is_some()
    }

    pub fn without(self, cue: Cue) -> Cues {
        Cues(self.0 & !Cues::from(cue).0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl From<Cue> for Cues {
    fn from(cue: Cue) -> Cues {
        Cues(1 << cue as u32)
    }
}

static PHRASES: LazyLock<HashMap<String, Cues>> = LazyLock::new(|| {
    let mut phrases: HashMap<String, Cues> = HashMap::new();
    for section in include_str!("cues.txt").split("\n== ").skip(1) {
        let mut entries = section.split_whitespace();
        let title = entries.next().unwrap_or_default();
        let cue = ALL.into_iter().find(|cue| format!("{cue:?}") == title).expect("a section is named after a cue");
        for phrase in entries.map(|entry| Words::new(entry).folded) {
            // Keys often run their words together, as in `firstname`.
            for form in [phrase.replace(' ', ""), phrase] {
                phrases.entry(form).or_default().0 |= Cues::from(cue).0;
            }
        }
    }
    phrases
});

/// The words of a short text. Each character of Chinese and the like counts as one.
pub(super) struct Words {
    /// With one space between words.
    folded: String,
    /// Where each word is in `folded`, and where it ends in the text.
    words: Vec<(Range<usize>, usize)>,
}

impl Words {
    pub fn new(text: &str) -> Words {
        let (mut folded, mut words) = (String::with_capacity(text.len()), Vec::with_capacity(16));
        let mut rest = text;
        while let Some((start, first)) = rest.char_indices().find(|(_, c)| c.is_alphanumeric()) {
            rest = &rest[start..];
            let length = match is_unspaced(first) {
                true => first.len_utf8(),
                false => rest.find(|c| !super::is_in_word(c)).unwrap_or(rest.len()),
            };
            folded += if words.is_empty() { "" } else { " " };
            let from = folded.len();
            folded += &fold(&rest[..length]);
            rest = &rest[length..];
            words.push((from..folded.len(), text.len() - rest.len()));
        }
        Words { folded, words }
    }

    pub fn count(&self) -> usize {
        self.words.len()
    }

    /// The longest listed phrase among the first `end` words that ends with the last of them, and its first word.
    pub fn phrase(&self, end: usize) -> (Cues, usize) {
        let listed = |start: usize| PHRASES.get(&self.folded[self.words[start].0.start..self.words[end - 1].0.end]);
        let found = (end.saturating_sub(LONGEST_PHRASE)..end).find_map(|start| Some((*listed(start)?, start)));
        found.unwrap_or((Cues::default(), end.saturating_sub(1)))
    }

    /// The last phrase among the first `end` words, past words such as "number" that say nothing. `None` if all do.
    pub fn head(&self, end: usize) -> Option<(Cues, usize)> {
        (1..=end).rev().map(|end| self.phrase(end)).find(|(cues, _)| !cues.has_any(&EMPTY_WORDS))
    }

    /// The cues of all the phrases. A bare "code" is resolved by the word before it.
    pub fn all(&self) -> Cues {
        let (mut all, mut end) = (0, self.count());
        while end > 0 {
            let (cues, start) = self.phrase(end);
            all |= if cues.has(AnyCode) { self.code_at(start).into() } else { cues }.0;
            end = start;
        }
        Cues(all)
    }

    /// "My code" is a secret, and "error code" is not.
    fn code_at(&self, at: usize) -> Cue {
        match self.phrase(at).0.first_of(&[Record, Thing, Place, Determiner]) {
            Some(Determiner) => Code,
            Some(_) => Record,
            None => AnyCode,
        }
    }
}

/// The nearest cue before a value, and what stands between them.
pub(super) struct Lead<'a> {
    pub cue: Cue,
    /// The cue is a bare "code", as in "my code" or "the code".
    pub is_vague: bool,
    between: &'a str,
    words: usize,
    /// Only words such as "number is" stand between the cue and the value.
    is_direct: bool,
    ends_in_link: bool,
}

impl Lead<'_> {
    pub fn of<'a>(text: &'a str, start: usize, sought: &[Cue]) -> Option<Lead<'a>> {
        let mut window = before(text, start, WINDOW_BYTES);
        if window.len() < start {
            window = window.trim_start_matches(super::is_in_word);
        }
        let words = Words::new(window);
        let (mut is_direct, mut ends_in_link) = (true, window.trim_end().ends_with([':', '=']));
        for end in (1..=words.count()).rev() {
            let (cues, first) = words.phrase(end);
            if let Some(found) = cues.first_of(sought) {
                let cue = if found == AnyCode { words.code_at(first) } else { found };
                let (between, words) = (&window[words.words[end - 1].1..], words.count() - end);
                return Some(Lead { cue, is_vague: found == AnyCode, between, words, is_direct, ends_in_link });
            }
            ends_in_link |= end == words.count() && cues.has(Link);
            is_direct &= cues.has_any(&EMPTY_WORDS);
        }
        None
    }

    /// As in "passport no. …" and "the code that you sent me is …", but not "my passport expires in …".
    pub fn introduces(&self) -> bool {
        self.is_direct || (self.ends_in_link && self.is_within(6))
    }

    /// In the same clause, with no other number between.
    pub fn is_within(&self, words: usize) -> bool {
        self.words <= words && !self.between.contains(|c: char| c.is_numeric() || ",;".contains(c))
    }

    pub fn is_direct(&self) -> bool {
        self.is_direct
    }
}

/// The cue that follows a value, as in "482913 is your verification code".
pub(super) fn trailing(text: &str, value: &Range<usize>, sought: &[Cue]) -> Option<Cue> {
    let rest = &text[value.end..text.floor_char_boundary(value.end + WINDOW_BYTES)];
    let words = Words::new(rest.strip_prefix(' ')?.split(['.', ',', ';', '?', '!', '\n']).next()?);
    let reach = (CONTEXT_WORDS + 1).saturating_sub(text[value.clone()].split(' ').count()).min(words.count());
    if reach < 3 || !words.phrase(1).0.has(Link) || !words.phrase(2).0.has(Determiner) {
        return None;
    }
    // The last one, since "code" may open a longer phrase.
    (3..=reach).rev().find_map(|end| {
        let (cues, first) = words.phrase(end);
        cues.first_of(sought).map(|cue| if cue == AnyCode { words.code_at(first) } else { cue })
    })
}
