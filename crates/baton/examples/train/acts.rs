//! Trains the classifiers of `baton_nlu::acts`, and builds their lexicon.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::error::Error;
use std::fmt::Debug;
use std::fs;
use std::path::Path;

use baton_nlu::acts::Act;
use baton_nlu::acts::training::{
    Key, LONGEST_PHRASE, Lexicon, Stance, Tags, Word, accept_phrases, features, for_class, normalize, probabilities,
    split,
};
use baton_nlu::learned::{Example, Training, Weights};
use serde_json::Value;

use crate::templates::{Rng, expand, read_lists};

type Lists = HashMap<String, Vec<String>>;
/// A message with no act is an `Inform`, a `Request` or a `Question`.
type Message = (String, Option<Act>);

/// Each language, with how many sentences are drawn for each class.
const LANGUAGES: [(&str, usize); 7] =
    [("en", 20000), ("es", 3000), ("de", 3000), ("fr", 3000), ("it", 3000), ("pt", 3000), ("nl", 3000)];
/// In a template, a word that the classifier does not know.
const UNKNOWN_WORD: &str = "xxx";
/// How often one sentence may be drawn for a class, so that the effort goes to varied ones.
const MOST_COPIES: usize = 40;
/// The lists that say why someone wants a repair. Their words say nothing of which repair it is.
const REASONS: [&str; 6] = ["tells", "reason", "excuse", "distraction", "about", "mistake"];
/// With a smaller table, features share slots so often that even sentences from training are misread.
const BITS: u32 = 20;
/// Lists that are an act as they stand. A random draw of whole messages would miss many of their plainest phrases.
const PLAIN_ACTS: [(&str, Act); 13] = [
    ("human", Act::Person),
    ("person", Act::Person),
    ("cancel", Act::Cancel),
    ("restart", Act::Restart),
    ("pause", Act::Pause),
    ("repeat", Act::Repeat),
    ("skip", Act::Skip),
    ("retry", Act::Retry),
    ("help", Act::Help),
    ("dont know", Act::DontKnow),
    ("grateful", Act::Thank),
    ("bye", Act::Goodbye),
    ("status question", Act::Question),
];
const PLAIN_STANCES: [(&str, Stance); 2] = [("agrees", Stance::Yes), ("refuses", Stance::No)];
const RATE: f32 = 0.35;
const DECAY: f32 = 1e-3;

pub fn train(data: &Path, crate_dir: &Path) -> Result<(), Box<dyn Error>> {
    let mut rng = Rng::new(1);
    let languages = read_languages(&crate_dir.join("training/acts"))?;
    let mut acts = draw(&languages, "act", &Act::ALL, &mut rng);
    let mut stances = draw(&languages, "reply", &Stance::ALL, &mut rng);
    let plain_acts = short_phrases(&PLAIN_ACTS, &languages, &mut rng);
    stances.extend(short_phrases(&PLAIN_STANCES, &languages, &mut rng));
    remove_courtesies_that_agree(&mut stances);
    let natural = read_natural(data)?;
    let labelled = Vec::from_iter(natural.iter().filter_map(|(text, act)| Some((text.clone(), (*act)?))));
    let unlabelled = Vec::from_iter(natural.into_iter().filter(|(_, act)| act.is_none()).map(|(text, _)| text));

    let mut vocabulary = Vocabulary::default();
    vocabulary.add_words(&acts);
    vocabulary.add_acts(&draw(&without_reasons(&languages), "act", &Act::ALL, &mut rng));
    for sentences in [plain_acts, labelled] {
        vocabulary.add_acts(&sentences);
        acts.extend(sentences);
    }
    vocabulary.add_replies(&stances, &languages, &mut rng);
    vocabulary.add_common_words(&unlabelled);
    let lexicon_file = vocabulary.to_bytes();
    let lexicon = Lexicon::from_bytes(&lexicon_file);

    // Words at random, as in a title, teach that "over" or "door" means little away from its phrase.
    let fragments = vocabulary.fragments(|_| true, &acts, &mut rng);
    acts.extend(fragments.into_iter().map(|text| (text, Act::Inform)));
    for text in vocabulary.fragments(|tags| tags.has(Tags::AGREEMENT), &stances, &mut rng) {
        stances.push((format!("yes, {text}"), Stance::YesAndMore));
        stances.push((text, Stance::Unclear));
    }
    let first_weights = train_acts(&acts, lexicon, &mut rng);
    for text in unlabelled {
        let words = split(&text, lexicon);
        let act = likeliest_open_act(&words, Weights::from_bytes(&first_weights));
        if !words.iter().take(2).any(|word| word.tags.has(Tags::YES.and(Tags::DOUBT))) {
            let stance = if act == Act::Question { Stance::Question } else { Stance::Statement };
            stances.push((text.clone(), stance));
        }
        acts.extend([(text.clone(), act), (text, act)]);
    }
    let weights = crate_dir.join("weights");
    fs::write(weights.join("acts.bin"), train_acts(&acts, lexicon, &mut rng))?;
    fs::write(weights.join("assent.bin"), train_stances(&stances, lexicon, &mut rng))?;
    fs::write(weights.join("acts-lexicon.bin"), &lexicon_file)?;
    Ok(())
}

fn read_languages(folder: &Path) -> Result<Vec<Lists>, Box<dyn Error>> {
    let mut languages = Vec::new();
    for (language, _) in LANGUAGES {
        let mut lists = read_lists(&folder.join("common.txt"))?;
        for (name, entries) in read_lists(&folder.join(format!("{language}.txt")))? {
            // An entry with more alternatives is picked more often, so that each of them is seen.
            let copies = |entry: &String| vec![entry.clone(); 1 + entry.matches('|').count() / 10];
            lists.insert(name, entries.iter().flat_map(copies).collect());
        }
        languages.push(lists);
    }
    Ok(languages)
}

/// Normalized sentences for each class, from the list that is named like `act Cancel`.
fn draw<Class: Copy + Debug>(
    languages: &[Lists],
    kind: &str,
    classes: &[Class],
    rng: &mut Rng,
) -> Vec<(String, Class)> {
    let mut sentences = Vec::new();
    for (lists, (_, count)) in languages.iter().zip(LANGUAGES) {
        for &class in classes {
            let name = format!("{kind} {class:?}");
            let mut copies: HashMap<String, usize> = HashMap::new();
            // A class that is put together in more ways needs more sentences.
            for _ in 0..count * lists[&name].len().div_ceil(8) {
                let sentence = normalize(&expand(rng.pick(&lists[&name]).as_str(), lists, rng));
                let seen = copies.entry(sentence.clone()).or_default();
                *seen += 1;
                if *seen <= MOST_COPIES {
                    sentences.push((sentence, class));
                }
            }
        }
    }
    sentences
}

fn short_phrases<Class: Copy>(lists: &[(&str, Class)], languages: &[Lists], rng: &mut Rng) -> Vec<(String, Class)> {
    const MOST_WORDS: usize = 4;
    const COPIES: usize = 2;
    let mut phrases = Vec::new();
    for &(name, class) in lists {
        let short = every(name, languages, rng).into_iter().filter(|text| spellings(text).count() <= MOST_WORDS);
        phrases.extend(short.flat_map(|text| vec![(text, class); COPIES]));
    }
    phrases
}

fn without_reasons(languages: &[Lists]) -> Vec<Lists> {
    let mut languages = languages.to_vec();
    for lists in &mut languages {
        lists.extend(REASONS.map(|name| (name.to_owned(), vec![String::new()])));
    }
    languages
}

/// Dutch "graag" is "please", but alone it is a yes.
fn remove_courtesies_that_agree(sentences: &mut Vec<(String, Stance)>) {
    let agreements = sentences.iter().filter(|(_, stance)| *stance == Stance::Yes);
    let agreements = HashSet::<String>::from_iter(agreements.map(|(text, _)| text.clone()));
    sentences.retain(|(text, stance)| *stance != Stance::Courtesy || !agreements.contains(text));
}

/// Real people's messages.
fn read_natural(data: &Path) -> Result<Vec<Message>, Box<dyn Error>> {
    let files = [
        "intents/clinc150.messages.jsonl",
        "intents/banking77.messages.jsonl",
        "answers/restaurants.jsonl",
        "pii/chat.jsonl",
    ];
    let mut messages = Vec::new();
    for file in files {
        let lines = fs::read_to_string(data.join(file)).map_err(|error| format!("{file}: {error}"))?;
        // The first line is the credit.
        for line in lines.lines().skip(1) {
            let row: Value = serde_json::from_str(line)?;
            let act = match row["intent"].as_str().or(row["group"].as_str()) {
                Some("greeting") => Some(Act::Greet),
                Some("goodbye") => Some(Act::Goodbye),
                Some("thank_you") => Some(Act::Thank),
                Some("what_can_i_ask_you") => Some(Act::Help),
                Some("count" | "name or place") => Some(Act::Inform),
                // These mix several acts.
                Some("no answer" | "next_song") => continue,
                _ if row["spans"].as_array().is_some_and(Vec::is_empty) => continue,
                _ => None,
            };
            messages.push((normalize(row["text"].as_str().ok_or("a row has no text")?), act));
        }
    }
    Ok(messages)
}

fn likeliest_open_act(words: &[Word], weights: Weights) -> Act {
    let scored = Act::ALL.into_iter().zip(probabilities::<{ Act::ALL.len() }>(words, weights));
    scored.filter(|(act, _)| act.is_open()).max_by(|a, b| a.1.total_cmp(&b.1)).map_or(Act::Inform, |(act, _)| act)
}

fn train_acts(sentences: &[(String, Act)], lexicon: Lexicon, rng: &mut Rng) -> Vec<u8> {
    let mut training = Training::new(BITS, RATE, DECAY);
    for (text, act) in epochs(sentences, rng) {
        let forgetting = if act.is_open() { 0.06 } else { 0.0 };
        let words = roughen(split(text, lexicon), forgetting, rng);
        training.learn(&example(&words, Act::ALL.len(), *act as usize));
    }
    training.to_bytes()
}

fn train_stances(sentences: &[(String, Stance)], lexicon: Lexicon, rng: &mut Rng) -> Vec<u8> {
    let mut training = Training::new(BITS, RATE, DECAY);
    for (text, stance) in epochs(sentences, rng) {
        let mut words = roughen(split(text, lexicon), 0.0, rng);
        accept_phrases(&mut words, lexicon);
        // A reply that has something of its own to say may say it in unknown words.
        if matches!(stance, Stance::YesAndMore | Stance::Change | Stance::Statement | Stance::Question) {
            let content = words.iter_mut().skip(2).filter(|word| !word.tags.has(Tags::FUNCTION));
            content.filter(|_| rng.chance(0.1)).for_each(Word::forget);
        }
        training.learn(&example(&words, Stance::ALL.len(), *stance as usize));
    }
    training.to_bytes()
}

/// The order of training. Short sentences come round more often: they are the commonest in a chat, and have the
/// fewest features to learn from.
fn epochs<'a, T>(sentences: &'a [(String, T)], rng: &mut Rng) -> Vec<&'a (String, T)> {
    let rounds = |text: &str| match text.split_whitespace().count() {
        0..=1 => 32,
        2..=3 => 10,
        4..=5 => 6,
        _ => 4,
    };
    let mut order = Vec::from_iter(sentences.iter().flat_map(|sentence| vec![sentence; rounds(&sentence.0)]));
    rng.shuffle(&mut order);
    order
}

/// Often drops the punctuation, as people do, and makes some words unknown.
fn roughen<'a>(mut words: Vec<Word<'a>>, forgetting: f64, rng: &mut Rng) -> Vec<Word<'a>> {
    let drops_commas = rng.chance(0.4);
    for word in &mut words {
        word.ends_clause &= !drops_commas;
        if rng.chance(forgetting) {
            word.forget();
        }
    }
    words
}

fn example(words: &[Word], classes: usize, right: usize) -> Example {
    let features = features(words);
    Example { candidates: (0..classes).map(|class| for_class(&features, class).collect()).collect(), right }
}

fn spellings(text: &str) -> impl Iterator<Item = &str> {
    let words = split(text, Lexicon::from_bytes(&[])).into_iter();
    words.filter(|word| !word.is_number() && word.text != UNKNOWN_WORD).map(|word| word.text)
}

#[derive(Default)]
struct Vocabulary {
    words: BTreeMap<String, Tags>,
    phrases: BTreeSet<Key>,
}

impl Vocabulary {
    fn tag(&mut self, word: &str, tags: Tags) {
        let known = self.words.entry(word.to_owned()).or_default();
        *known = known.and(tags);
    }

    fn add_words(&mut self, sentences: &[(String, Act)]) {
        for (text, _) in sentences {
            spellings(text).for_each(|word| self.tag(word, Tags::default()));
        }
    }

    fn add_acts(&mut self, sentences: &[(String, Act)]) {
        for (text, act) in sentences {
            spellings(text).for_each(|word| self.tag(word, Tags::of(*act)));
        }
    }

    fn add_replies(&mut self, sentences: &[(String, Stance)], languages: &[Lists], rng: &mut Rng) {
        let doubt = Tags::DOUBT.and(Tags::FUNCTION);
        let word_lists = [
            ("negation words", doubt.and(Tags::NEGATION)),
            ("doubt words", doubt),
            ("function words", Tags::FUNCTION),
            ("check words", Tags::CHECK),
            ("change words", Tags::CHANGE),
            ("human words", Tags::HUMAN),
            ("removal words", Tags::REMOVAL),
            ("onward words", Tags::ONWARD),
            ("name words", Tags::NAME),
            ("yes", Tags::YES.and(Tags::PLAIN)),
            ("polite", Tags::PLAIN),
        ];
        for (name, tags) in word_lists {
            for text in every(name, languages, rng) {
                // Neither word of "of course" is a yes by itself.
                let tags = if name == "yes" && spellings(&text).count() > 1 { Tags::PLAIN } else { tags };
                spellings(&text).for_each(|word| self.tag(word, tags));
            }
        }
        for phrase in every("set phrases", languages, rng) {
            assert!((2..=LONGEST_PHRASE).contains(&spellings(&phrase).count()), "the length of `{phrase}`");
            self.phrases.insert(Key::phrase(spellings(&phrase).map(Key::word)));
        }
        let limiting = every("limiting words", languages, rng);
        let limiting = BTreeSet::from_iter(limiting.iter().flat_map(|line| spellings(line)));
        for (text, stance) in sentences {
            for word in spellings(text) {
                let is_risky =
                    limiting.contains(word) || self.words.get(word).is_some_and(|tags| tags.has(Tags::DOUBT));
                let agrees = matches!(stance, Stance::Yes | Stance::Wants | Stance::Courtesy) && !is_risky;
                self.tag(word, if agrees { Tags::AGREEMENT.and(Tags::FUNCTION) } else { Tags::default() });
            }
        }
    }

    /// Rarer words stay unknown, so that training meets unknown words where they really occur.
    fn add_common_words(&mut self, texts: &[String]) {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for word in texts.iter().flat_map(|text| spellings(text)) {
            *counts.entry(word).or_default() += 1;
        }
        counts.into_iter().filter(|(_, count)| *count >= 3).for_each(|(word, _)| self.tag(word, Tags::default()));
    }

    /// Runs of one to three of the wanted words, other than those that are already labelled.
    fn fragments<T>(&self, is_wanted: fn(Tags) -> bool, labelled: &[(String, T)], rng: &mut Rng) -> Vec<String> {
        let labelled = HashSet::<&str>::from_iter(labelled.iter().map(|(text, _)| text.as_str()));
        let words =
            Vec::from_iter(self.words.iter().filter(|(_, tags)| is_wanted(**tags)).map(|(word, _)| word.as_str()));
        let fragment = |index: usize| Vec::from_iter((0..=index % 3).map(|_| *rng.pick(&words))).join(" ");
        (0..3 * words.len()).map(fragment).filter(|text| !labelled.contains(text.as_str())).collect()
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut tags = BTreeMap::from_iter(self.words.iter().map(|(word, tags)| (Key::word(word), *tags)));
        tags.extend(self.phrases.iter().map(|phrase| (*phrase, Tags::AGREEMENT.and(Tags::FUNCTION))));
        let closed_acts = Act::ALL.into_iter().filter(|act| !act.is_open());
        let decisive = closed_acts.map(Tags::of).fold(Tags::AGREEMENT.and(Tags::DOUBT), Tags::and);
        let mut words = Vec::from_iter(self.words.iter().filter(|(word, tags)| word.is_ascii() && tags.has(decisive)));
        // Where words share a loose spelling the last wins: the shortest, unless another one raises doubt.
        words.sort_by_key(|(word, tags)| (tags.has(Tags::DOUBT), std::cmp::Reverse(word.len())));
        let titles = words.iter().filter(|(_, tags)| tags.has(Tags::HUMAN));
        let mut spellings = BTreeMap::from_iter(titles.flat_map(|(word, _)| with_a_letter_missing(word)));
        spellings.extend(words.into_iter().map(|(word, _)| (Key::loose(word), Key::word(word))));
        Lexicon::to_bytes(&tags, &spellings)
    }
}

/// Loose spellings of a long ASCII word, such as "supervsor", each with the word. A short one would become another word.
fn with_a_letter_missing(word: &str) -> Vec<(Key, Key)> {
    const SHORTEST: usize = 7;
    if word.len() < SHORTEST {
        return Vec::new();
    }
    let typo = |at: usize| format!("{}{}", &word[..at], &word[at + 1..]);
    (1..word.len() - 1).map(|at| (Key::loose(&typo(at)), Key::word(word))).collect()
}

/// The sentences that a list of small templates allows, in all languages.
fn every(name: &str, languages: &[Lists], rng: &mut Rng) -> BTreeSet<String> {
    const DRAWS: usize = 300;
    let mut sentences = BTreeSet::new();
    for lists in languages {
        for template in &lists[name] {
            let draws = if template.contains(['(', '{']) { DRAWS } else { 1 };
            sentences.extend((0..draws).map(|_| normalize(&expand(template, lists, rng))));
        }
    }
    sentences
}
