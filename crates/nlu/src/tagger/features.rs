//! The features of each run of words in a message, and of the choice that it holds no value.
//!
//! Most of a run's features depend only on where it opens, where it closes, or one word inside it. So they are
//! scored once for each word, and not once for each run.

use std::ops::Range;

use super::Sought;
use super::field::Kind;
use super::lexicon::{COMMON, PLACE, THING};
use super::words::{self, EDGE, Gap, Word};
use crate::learned::Feature;

pub const MAX_WORDS: usize = 48;

/// How many words of its clause, on each side, a run sees in any order.
const WINDOW: usize = 5;

const NEGATIONS: [Feature; 18] = {
    let words = [
        "not", "dont", "isnt", "wasnt", "wont", "cant", "cannot", "never", "except", "without", "than", "hate",
        "nicht", "pas", "non", "nao", "niet", "doesnt",
    ];
    let (mut keys, mut at) = ([EDGE.key; 18], 0);
    while at < keys.len() {
        keys[at] = Feature::of(words[at]);
        at += 1;
    }
    keys
};

/// A feature with a name and any number of values.
macro_rules! feature {
    ($name:literal $(, $value:expr)*) => { const { Feature::of($name) }$(.with($value))* };
}

/// A small number as the value of a feature.
pub fn number(value: usize) -> Feature {
    feature!("number").with_number(value as u64)
}

impl Word {
    pub fn cluster(&self) -> Feature {
        number(self.entry.cluster.into())
    }

    /// The first branches of the cluster's path, which are close to a part of speech.
    pub fn class(&self) -> Feature {
        number((self.entry.cluster & 0x3f).into())
    }

    pub fn tags(&self) -> Feature {
        number(self.entry.tags.into())
    }

    pub fn shape(&self) -> Feature {
        number(self.shape as usize)
    }
}

pub struct Message<'a> {
    sought: &'a Sought,
    pub words: Vec<Word>,
    /// For each word, whether the field's name or prompt has it too.
    cues: Vec<Feature>,
    family: Feature,
    kind: Feature,
    direction: Feature,
}

impl<'a> Message<'a> {
    pub fn new(sought: &'a Sought, text: &str) -> Message<'a> {
        let words = words::split(text, MAX_WORDS);
        let cue = |word: &Word| match word.key {
            key if sought.name_words.contains(&key) => feature!("in name"),
            key if sought.prompt_words.contains(&key) => feature!("in prompt"),
            _ => feature!("no cue"),
        };
        let family = match sought.kind {
            Kind::Name | Kind::FirstName | Kind::LastName | Kind::Person => feature!("person"),
            Kind::Place | Kind::Region | Kind::Address => feature!("place"),
            Kind::Title | Kind::Thing => feature!("thing"),
        };
        Message {
            sought,
            cues: words.iter().map(cue).collect(),
            words,
            family,
            kind: feature!("kind", number(sought.kind as usize)),
            direction: feature!("direction", number(sought.direction.map_or(0, |direction| 1 + direction as usize))),
        }
    }

    /// The runs of words that could be the value.
    pub fn runs(&self) -> Vec<Range<usize>> {
        let longest = if self.sought.kind == Kind::Address { 14 } else { 10 };
        let mut runs = Vec::new();
        for start in 0..self.words.len() {
            let rest = self.words[start + 1..].iter().take(longest - 1);
            let more = rest.take_while(|word| !word.before.ends_sentence()).count();
            runs.extend((start..=start + more).map(|last| start..last + 1));
        }
        runs
    }

    pub fn opening(&self, at: usize, out: &mut Vec<Feature>) {
        let [word, one, two, three] = [0, 1, 2, 3].map(|back| self.word(at.wrapping_sub(back)));
        let [cue_one, cue_two, cue_three] = [1, 2, 3].map(|back| self.cue(at.wrapping_sub(back)));
        let gap = number(word.before as usize);
        let clause = &self.words[self.back_to(at, Gap::ends_clause)..at];
        let sentence = self.back_to(at, Gap::ends_sentence);
        let is_question = number(usize::from(self.word(self.on_to(at, Gap::ends_sentence)).after == Gap::Question));
        let negation = clause.iter().rev().position(|word| NEGATIONS.contains(&word.key));
        let opener = if sentence == at { &EDGE } else { self.word(sentence) };
        let has_earlier_place = self.words[..at].iter().any(|word| word.entry.tags & (PLACE | COMMON) == PLACE);
        let near = || clause.iter().rev().take(WINDOW);
        self.add_directed(
            out,
            [feature!("<1", one.form), feature!("<2", one.form, two.form), feature!("<cue 2", cue_two, one.form)],
        );
        out.push(feature!("<3", one.form, two.form, three.form, self.family));
        out.push(feature!("<clusters", one.cluster(), two.cluster(), self.family));
        self.add_directed(out, near().map(|word| feature!("<bag", word.form)));
        self.add(
            out,
            [
                feature!("<cluster", one.cluster()),
                feature!("<word class", one.form, two.class()),
                feature!("<classes", one.class(), word.class()),
                feature!("<gap", gap, one.form),
                feature!("<shapes", gap, one.shape(), word.shape()),
                feature!("<tags", gap, one.tags(), word.tags()),
                feature!("<word tags", one.form, word.tags()),
                feature!("<word shape", one.form, word.shape()),
                feature!("<cue 1", cue_one, gap),
                feature!("<cue 3", cue_three, two.form, one.form),
                feature!("<cue pair", cue_two, three.form),
                feature!("<cues", cue_one, cue_two, cue_three),
                feature!("first", word.form),
                feature!("first cluster", word.cluster()),
                feature!("first class", word.class(), word.shape()),
                feature!("first tags", word.tags(), word.shape()),
                feature!("earlier place", number(has_earlier_place.into()), one.form),
                feature!("negation", number(negation.map_or(9, |distance| distance.min(5)))),
                feature!("opener", opener.form, is_question),
                feature!("question", is_question, number(usize::from(sentence == 0))),
            ],
        );
    }

    pub fn closing(&self, at: usize, out: &mut Vec<Feature>) {
        let [word, one, two, three] = [0, 1, 2, 3].map(|ahead| self.word(at + ahead));
        let gap = number(word.after as usize);
        let clause = &self.words[at + 1..=self.on_to(at, Gap::ends_clause)];
        let negation = clause.iter().position(|word| NEGATIONS.contains(&word.key));
        self.add_directed(out, [feature!(">1", one.form, gap)]);
        out.push(feature!(">3", one.form, two.form, three.form, self.family));
        self.add_directed(out, clause.iter().take(WINDOW).map(|word| feature!(">bag", word.form)));
        self.add(
            out,
            [
                feature!(">word", one.form),
                feature!(">2", one.form, two.form),
                feature!(">cluster", one.cluster()),
                feature!(">classes", word.class(), one.class()),
                feature!(">gap", gap),
                feature!(">shapes", gap, word.shape(), one.shape()),
                feature!(">tags", gap, word.tags(), one.tags()),
                feature!(">word shape", one.form, two.shape()),
                feature!(">word tags", one.form, two.tags()),
                feature!(">cues", self.cue(at + 1), self.cue(at + 2), self.cue(at + 3)),
                feature!(">negation", number(negation.map_or(9, |distance| distance.min(4)))),
                feature!("last", word.form),
                feature!("last cue", self.cue(at)),
                feature!("last cluster", word.cluster()),
                feature!("last class", word.class(), word.shape()),
                feature!("last tags", word.tags(), word.shape()),
            ],
        );
    }

    pub fn inside(&self, at: usize, out: &mut Vec<Feature>) {
        let word = self.word(at);
        self.add(
            out,
            [
                feature!("in", word.form),
                feature!("in cluster", word.cluster()),
                feature!("in tags", word.tags(), word.shape()),
                feature!("in cue", self.cue(at)),
                feature!("in list", number((word.entry.tags & (PLACE | THING)).into())),
            ],
        );
    }

    /// What depends on both ends of the run.
    pub fn whole(&self, run: Range<usize>, out: &mut Vec<Feature>) {
        let (before, words) = (self.word(run.start.wrapping_sub(1)), &self.words[run.clone()]);
        let (first, last) = (&words[0], &words[words.len() - 1]);
        let length = number(words.len().min(7));
        let bounds = number(usize::from(run.start == 0) + 2 * usize::from(run.end == self.words.len()));
        let gaps = number(words[1..].iter().fold(0, |seen, word| seen | 1 << word.before as usize));
        let shapes = number(words.iter().fold(0, |seen, word| seen | 1 << word.shape as usize));
        self.add(
            out,
            [
                feature!("length", length, bounds),
                feature!("gaps", gaps, number(first.before as usize), number(last.after as usize)),
                feature!("shapes", shapes, bounds, before.shape()),
                feature!("ends", first.tags(), last.tags(), number(words.len().min(3)), bounds),
            ],
        );
    }

    pub fn no_value(&self, out: &mut Vec<Feature>) {
        let (first, last) = (self.word(0), self.word(self.words.len().wrapping_sub(1)));
        let (length, end) = (number(self.words.len().min(8)), number(last.after as usize));
        self.add_directed(out, [feature!("none")]);
        self.add(
            out,
            [
                feature!("none length", length, end),
                feature!("none first", first.form, end),
                feature!("none opening", first.form, self.word(1).form),
            ],
        );
        for (at, word) in self.words.iter().enumerate() {
            let pair = feature!("none pair", word.form, self.word(at + 1).form);
            out.push(feature!("none tags", word.tags(), word.shape(), self.family));
            out.extend([pair.with(self.family), feature!("none word", word.form, self.kind)]);
        }
    }

    /// Each feature counts for all fields, for fields like this one, and for this kind, so that they share what they can.
    fn add(&self, out: &mut Vec<Feature>, features: impl IntoIterator<Item = Feature>) {
        for feature in features {
            out.extend([feature, feature.with(self.family), feature.with(self.kind)]);
        }
    }

    fn add_directed(&self, out: &mut Vec<Feature>, features: impl IntoIterator<Item = Feature>) {
        for feature in features {
            self.add(out, [feature]);
            out.push(feature.with(self.direction));
        }
    }

    fn word(&self, at: usize) -> &Word {
        self.words.get(at).unwrap_or(&EDGE)
    }

    fn cue(&self, at: usize) -> Feature {
        self.cues.get(at).copied().unwrap_or(EDGE.key)
    }

    /// The first word of the clause or sentence that holds this one.
    fn back_to(&self, at: usize, is_end: fn(Gap) -> bool) -> usize {
        self.words[..=at].iter().rposition(|word| is_end(word.before)).unwrap_or(0)
    }

    /// Its last word.
    fn on_to(&self, at: usize, is_end: fn(Gap) -> bool) -> usize {
        at + self.words[at..].iter().position(|word| is_end(word.after)).unwrap_or(0)
    }
}
