//! What the tagger of names and addresses knows of each word, and of the words around it.

use super::lists::{FOREIGN, GIVEN_NAME, Lists, PLACE, PROPER_NOUN, STREET, SURNAME, TITLE, WORD};
use super::{LOOKAHEAD, Personal};
use crate::learned::Feature;
use crate::tagger::features::number;
use crate::tagger::lexicon::{self, Entry};
use crate::tagger::words::{self, EDGE, Gap, Shape, Word};
use crate::text::{fold, is_apostrophe};

/// How many words back letter case and cues are looked for.
const LOOKBACK: usize = 6;

/// What a word is by itself.
#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Ordinary,
    /// Such as "will" and "baker".
    OrdinaryOrName,
    GivenName,
    Surname,
    EitherName,
    NameOrPlace,
    Place,
    ProperNoun,
    /// Unlisted, but an everyday word with a few more letters.
    Inflected,
    Unknown,
    Letter,
    Street,
    Title,
    Digits,
    /// Part of an identifier, a file's name, a link, a time or a token.
    Technical,
    Edge,
}

#[derive(Clone, Copy)]
struct Facts {
    lists: u8,
    sort: Sort,
}

pub struct Message<'a> {
    text: &'a str,
    pub words: Vec<Word>,
    facts: Vec<Facts>,
}

impl<'a> Message<'a> {
    /// `is_forgotten` lets training treat some listed names as new ones.
    pub fn new(text: &'a str, lists: Lists, mut is_forgotten: impl FnMut() -> bool) -> Message<'a> {
        let mut words = words::scan(text, usize::MAX);
        let facts = Vec::from_iter(words.iter_mut().map(|word| {
            // A line, a list's item and a quotation open with a capital, as a sentence does.
            if word.shape == Shape::Capital && matches!(word.before, Gap::Break | Gap::Quote) {
                word.shape = Shape::ForcedCapital;
            }
            let mut own = lists_of(&text[word.range.clone()], word, lists);
            let is_rare = own & (WORD | STREET | TITLE) == 0 && (own & FOREIGN == 0 || word.range.len() > 5);
            if is_rare && is_forgotten() {
                own = 0;
                word.entry = Entry::default();
            }
            let sort = match sort(text, word, own) {
                Sort::Unknown if has_known_stem(&text[word.range.clone()], lists) => Sort::Inflected,
                sort => sort,
            };
            Facts { lists: own, sort }
        }));
        let mut message = Message { text, words, facts };
        if (0..message.words.len()).any(|at| Personal::ALL.iter().any(|kind| message.can_open(*kind, at))) {
            words::mark_phrases(&mut message.words);
        }
        message
    }

    /// Most words can open nothing, and are never scored.
    pub fn can_open(&self, kind: Personal, at: usize) -> bool {
        let (sort, is_capital) = (self.sort(at), self.words[at].shape == Shape::Capital);
        match (kind, sort) {
            (_, Sort::Technical | Sort::Title) | (Personal::Name, Sort::Digits) => false,
            // As in "Mr van Dijk" and "Precious Okafor".
            (Personal::Name, Sort::Ordinary) => {
                self.is_title(at.wrapping_sub(1)) || (is_capital && self.lists(at + 1) & SURNAME != 0)
            }
            (Personal::Name, _) => true,
            (Personal::Address, Sort::Ordinary) if !is_capital && self.sort(at + 1) != Sort::Street => false,
            (Personal::Address, Sort::Digits) if self.is_in_amount(at) => false,
            (Personal::Address, _) => self.shortest_address(at).is_some(),
        }
    }

    /// Whether the digits follow a currency sign or a decimal point, as both numbers in "£4.50" do.
    fn is_in_amount(&self, at: usize) -> bool {
        let before = &self.text[..self.words[at].range.start];
        let is_fraction = before.strip_suffix('.').is_some_and(|whole| whole.ends_with(|c: char| c.is_ascii_digit()));
        is_fraction || before.ends_with(['$', '£', '€'])
    }

    /// A word that is a name in one place is the same name in the next, which "Will" and "Rose" need not be.
    pub fn is_distinctive(&self, at: usize) -> bool {
        self.lists(at) & (WORD | FOREIGN | STREET | TITLE) == 0 && self.words[at].range.len() > 2
    }

    pub fn is_title(&self, at: usize) -> bool {
        self.sort(at) == Sort::Title
    }

    /// An address has a number and a word. This is the last word of the shortest one that could open here.
    pub fn shortest_address(&self, at: usize) -> Option<usize> {
        let mut next = (at + 1..=at + LOOKAHEAD).take_while(|next| self.can_continue(Personal::Address, *next));
        next.find(|next| (self.sort(*next) == Sort::Digits) != (self.sort(at) == Sort::Digits))
    }

    pub fn can_continue(&self, kind: Personal, at: usize) -> bool {
        let (sort, gap) = (self.sort(at), self.word(at).before);
        match (kind, sort) {
            (_, Sort::Technical | Sort::Edge) | (Personal::Name, Sort::Digits) => false,
            (Personal::Name, _) => matches!(gap, Gap::Space | Gap::InPhrase | Gap::Abbreviation | Gap::Tight),
            // "Avda. Mayor" has a stop, but a number before one ends its sentence.
            (Personal::Address, _) if gap == Gap::Stop => {
                self.word(at - 1).range.len() <= 4 && self.sort(at - 1) != Sort::Digits
            }
            (Personal::Address, _) => !matches!(gap, Gap::Question | Gap::Quote),
        }
    }

    /// `open` is what the word before belongs to, and how many words that has so far.
    pub fn describe(&self, at: usize, open: Option<(Personal, usize)>, out: &mut Vec<Feature>) {
        self.itself(at, out);
        self.neighbours(at, out);
        self.run(at, out);
        let state = number(open.map_or(0, |(kind, _)| 1 + kind as usize));
        let length = number(open.map_or(0, |(_, length)| length.min(6)));
        out.push(feature!("length", length, self.outline(at), self.gap(at)));
        for index in 0..out.len() {
            out.push(out[index].with(state));
        }
    }

    fn itself(&self, at: usize, out: &mut Vec<Feature>) {
        let (word, style, language) = (&self.words[at], self.style(at), self.language(at));
        let lists = number(self.facts[at].lists.into());
        out.extend([
            feature!("bias"),
            feature!("form", self.form(at)),
            feature!("form shape", self.form(at), word.shape(), style),
            feature!("outline", self.outline(at), style),
            feature!("language", self.outline(at), language),
            feature!("language before", self.outline(at), language, self.gap(at), self.outline(at + 1)),
            feature!("lists", lists, word.tags()),
            feature!("lists shape", lists, word.tags(), word.shape()),
            feature!("cluster", word.cluster()),
            feature!("cluster shape", word.cluster(), word.shape()),
        ]);
        if word.entry.cluster != 0 {
            out.push(feature!("known", word.key));
        }
        if self.facts[at].lists & (WORD | FOREIGN) == 0 && self.sort(at) != Sort::Digits {
            let folded = fold(&self.text[word.range.clone()]);
            out.extend((2..=4).map(|length| feature!("ending").and(ending(&folded, length))));
            out.push(feature!("beginning").and(&folded[..folded.ceil_char_boundary(3)]));
        }
    }

    fn neighbours(&self, at: usize, out: &mut Vec<Feature>) {
        let [b1, b2, b3] = [1, 2, 3].map(|back| at.wrapping_sub(back));
        let (own, gap, next_gap) = (self.outline(at), self.gap(at), self.gap(at + 1));
        let shape = self.words[at].shape();
        out.extend([
            feature!("<1", self.form(b1), gap),
            feature!("<1 shape", self.form(b1), shape),
            feature!("<1 own", self.form(b1), own),
            feature!("<1 form", self.form(b1), self.form(at)),
            feature!("<2", self.form(b1), self.form(b2)),
            feature!("<3", self.form(b1), self.form(b2), self.form(b3)),
            feature!("<skip", self.form(b2), self.outline(b1)),
            feature!("<cluster", self.word(b1).cluster(), gap),
            feature!("<cluster 2", self.form(b1), self.word(b2).cluster()),
            feature!("<outline", self.outline(b1), gap, own),
            feature!("<outlines", self.outline(b2), self.outline(b1), gap, own),
            feature!(">1", self.form(at + 1), next_gap),
            feature!(">1 own", self.form(at + 1), own),
            feature!(">1 form", self.form(at + 1), self.form(at)),
            feature!(">2", self.form(at + 1), self.form(at + 2)),
            feature!(">skip", self.outline(at + 1), self.form(at + 2)),
            feature!(">cluster", self.word(at + 1).cluster(), next_gap),
            feature!(">outline", own, next_gap, self.outline(at + 1)),
            feature!(">outlines", own, next_gap, self.outline(at + 1), self.gap(at + 2), self.outline(at + 2)),
            feature!(">lists", own, next_gap, number(self.lists(at + 1).into()), self.word(at + 1).tags()),
            feature!("<>", self.form(b1), own, self.outline(at + 1)),
            feature!("gaps", gap, own, next_gap),
        ]);
        out.extend((at.saturating_sub(LOOKBACK)..at).map(|back| feature!("<bag", self.form(back))));
    }

    /// What follows the words that may be one name with this one: "said" suggests a person, and "Ltd" a firm.
    fn run(&self, at: usize, out: &mut Vec<Feature>) {
        let is_joined = |next: &usize| {
            let is_plain = matches!(self.sort(*next), Sort::Ordinary | Sort::OrdinaryOrName)
                && self.word(*next).shape != Shape::Capital;
            self.can_continue(Personal::Name, *next) && !is_plain
        };
        let last = (at + 1..at + LOOKAHEAD).take_while(is_joined).last().unwrap_or(at);
        let sorts = (at..=last).fold(feature!("sorts"), |sorts, next| sorts.with_number(self.sort(next) as u64));
        let (before, after) = (self.form(at.wrapping_sub(1)), self.form(last + 1));
        let distance = |sort| number((0..=LOOKAHEAD).find(|ahead| self.sort(at + ahead) == sort).unwrap_or(9));
        out.extend([
            sorts.with(self.words[at].shape()),
            sorts.with(before),
            feature!("run last", self.form(last), number(usize::from(last == at))),
            feature!("run last cluster", self.word(last).cluster(), number(usize::from(last == at))),
            feature!("run after", after, self.gap(last + 1)),
            feature!("run after cluster", self.word(last + 1).cluster(), self.gap(last + 1)),
            feature!("run between", before, after),
            feature!("ahead", number(self.sort(at) as usize), distance(Sort::Street), distance(Sort::Digits)),
        ]);
        out.extend((at + 1..=at + LOOKAHEAD).map(|next| feature!(">bag", self.form(next))));
    }

    /// Whether the writer uses small letters, capitals or both, which says how much a capital means.
    fn style(&self, at: usize) -> Feature {
        let near = (at.saturating_sub(LOOKBACK)..=at + LOOKAHEAD).filter(|near| *near != at);
        number(near.fold(0, |seen, near| match self.word(near).shape {
            Shape::Lower => seen | 1,
            Shape::Capital => seen | 2,
            Shape::ForcedCapital => seen | 4,
            _ => seen,
        }))
    }

    /// How many words nearby are English, foreign and unlisted. An unlisted word says little in a language full of them.
    fn language(&self, at: usize) -> Feature {
        let mut counts = [0; 3];
        for near in (at.saturating_sub(LOOKBACK)..=at + LOOKAHEAD).filter(|near| *near != at) {
            match (self.lists(near) & (WORD | FOREIGN), self.sort(near)) {
                (WORD, _) => counts[0] += 1,
                (FOREIGN, _) => counts[1] += 1,
                (_, Sort::Unknown | Sort::Inflected) if self.word(near).shape == Shape::Lower => counts[2] += 1,
                _ => {}
            }
        }
        counts.into_iter().fold(feature!("counts"), |all, count: u64| all.with_number(count.min(2)))
    }

    /// An everyday word stands for itself, and any other for its sort.
    fn form(&self, at: usize) -> Feature {
        match self.sort(at) {
            Sort::Digits | Sort::Edge => self.word(at).form,
            Sort::Ordinary | Sort::OrdinaryOrName | Sort::Letter | Sort::Street | Sort::Title => self.word(at).key,
            _ if self.lists(at) & PROPER_NOUN != 0 => self.word(at).key,
            sort => number(sort as usize),
        }
    }

    fn outline(&self, at: usize) -> Feature {
        self.word(at).shape().with_number(self.sort(at) as u64)
    }

    /// The gap before a word. Being inside a phrase depends on words past the lookahead, so that counts as a space.
    fn gap(&self, at: usize) -> Feature {
        let gap = self.word(at).before;
        number(if gap == Gap::InPhrase { Gap::Space } else { gap } as usize)
    }

    fn word(&self, at: usize) -> &Word {
        self.words.get(at).unwrap_or(&EDGE)
    }

    fn sort(&self, at: usize) -> Sort {
        self.facts.get(at).map_or(Sort::Edge, |facts| facts.sort)
    }

    fn lists(&self, at: usize) -> u8 {
        self.facts.get(at).map_or(0, |facts| facts.lists)
    }
}

fn ending(word: &str, bytes: usize) -> &str {
    &word[word.floor_char_boundary(word.len().saturating_sub(bytes))..]
}

fn lists_of(spelling: &str, word: &Word, lists: Lists) -> u8 {
    if matches!(word.shape, Shape::Number | Shape::Code | Shape::Long) {
        return 0;
    }
    let shared = [
        (lexicon::COMMON, WORD),
        (lexicon::FOREIGN, FOREIGN),
        (lexicon::GIVEN_NAME, GIVEN_NAME),
        (lexicon::SURNAME, SURNAME),
        (lexicon::PLACE, PLACE),
    ];
    let mut own = lists.of(word.key);
    own |= shared.iter().fold(0, |all, (tag, list)| if word.entry.tags & tag != 0 { all | list } else { all });
    if own == 0 && word.entry.is_keyword {
        return WORD;
    }
    // "Anne-Marie" and "l'avenue" are known by their last part, but "use-case" is no name.
    if let Some((first, last)) = spelling.rsplit_once(|c| c == '-' || is_apostrophe(c)).filter(|_| own == 0) {
        own = lists.of(lexicon::key(last));
        if own & (WORD | FOREIGN) != 0 && lists.of(lexicon::key(first)) & (GIVEN_NAME | SURNAME) == 0 && first != "O" {
            own &= !(GIVEN_NAME | SURNAME);
        }
    }
    // The list of streets has endings too, such as "-straat".
    if own & (WORD | FOREIGN | GIVEN_NAME | SURNAME | PLACE) == 0 && spelling.len() > 6 {
        let folded = fold(spelling);
        let key = |length| Feature::of_bytes("-".bytes().chain(ending(&folded, length).bytes()));
        own |= (3..=7).fold(0, |all, length| all | lists.of(key(length))) & STREET;
    }
    own
}

fn has_known_stem(spelling: &str, lists: Lists) -> bool {
    let folded = fold(spelling);
    let mut stems = (folded.len().saturating_sub(4).max(5)..folded.len()).filter_map(|end| folded.get(..end));
    stems.any(|stem| matches!(lists.of(Feature::of(stem)), WORD | FOREIGN))
}

fn sort(text: &str, word: &Word, lists: u8) -> Sort {
    let is_in = |any: u8| lists & any != 0;
    match word.shape {
        Shape::Long => Sort::Technical,
        _ if is_technical(text, word) => Sort::Technical,
        Shape::Number | Shape::Code => Sort::Digits,
        Shape::Capital | Shape::ForcedCapital if word.range.len() == 1 => Sort::Letter,
        _ if is_in(TITLE) => Sort::Title,
        _ if is_in(STREET) => Sort::Street,
        _ if is_in(WORD | FOREIGN) && is_in(GIVEN_NAME | SURNAME) => Sort::OrdinaryOrName,
        _ if is_in(WORD | FOREIGN) => Sort::Ordinary,
        _ if is_in(GIVEN_NAME | SURNAME) && is_in(PLACE) => Sort::NameOrPlace,
        _ if is_in(GIVEN_NAME) && is_in(SURNAME) => Sort::EitherName,
        _ if is_in(GIVEN_NAME) => Sort::GivenName,
        _ if is_in(SURNAME) => Sort::Surname,
        _ if is_in(PLACE) => Sort::Place,
        _ if is_in(PROPER_NOUN) => Sort::ProperNoun,
        _ => Sort::Unknown,
    }
}

/// As in `Billing_Agent`, `smith.pdf`, `/users/ada`, `ada@example.org` and `[[pii:name:1]]`.
fn is_technical(text: &str, word: &Word) -> bool {
    let (before, rest) = (&text.as_bytes()[..word.range.start], &text.as_bytes()[word.range.start..]);
    let is_small = rest[0].is_ascii_lowercase();
    let follows = match before {
        [.., b'@' | b'\\'] | [.., b'[', b'['] | [.., b'{', b'{'] | [.., b'/', b'/'] => true,
        [.., hour, b':'] if hour.is_ascii_digit() => rest[0].is_ascii_digit(),
        [.., joined, b'_'] => joined.is_ascii_alphanumeric(),
        [.., first, second, b'.' | b'/'] => is_small && first.is_ascii_alphanumeric() && second.is_ascii_alphanumeric(),
        _ => before.ends_with(b"[[pii:"),
    };
    follows
        || match &rest[word.range.len()..] {
            [b'@', ..] | [b']', b']', ..] => true,
            [b':', minute, ..] => minute.is_ascii_digit() && rest[0].is_ascii_digit(),
            [b'_', joined, ..] => joined.is_ascii_alphanumeric(),
            // An extension is short, and a sentence typed with no space after its stop seldom starts so.
            [b'.', after @ ..] if word.range.len() > 1 => {
                (2..=4).contains(&after.iter().take(5).take_while(|byte| byte.is_ascii_lowercase()).count())
            }
            _ => false,
        }
}
