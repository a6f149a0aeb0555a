//! Trains the tagger on sentences written from the templates in `training/tagger`, and on real messages.

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::ops::Range;
use std::path::Path;

use baton_nlu::learned::Training;
use baton_nlu::tagger::{Direction, Field, Kind, Sought};
use serde_json::Value;

use crate::templates::{Rng, expand, read_lists};

type Lists = HashMap<String, Vec<String>>;

const FIELDS: usize = 500_000;
const ASKED: usize = 800_000;
const VOLUNTEERED: usize = 600_000;
/// The share of features hidden in each example. Real messages never match a template in every feature.
const DROPOUT: f64 = 0.3;

/// Another word in the place of one of these would change what is right.
const DECISIVE_WORDS: [&str; 8] = ["from", "name", "never", "instead", "rather", "except", "leaving", "address"];

pub fn train(data: &Path, crate_dir: &Path) -> Result<(), Box<dyn Error>> {
    let mut writer = Writer::new(crate_dir)?;
    let real = RealMessages::read(data)?;
    let weights = crate_dir.join("weights");
    fs::write(weights.join("tagger-fields.bin"), train_fields(&mut writer))?;
    let asked = train_spans(19, ASKED, || writer.reply(&real));
    fs::write(weights.join("tagger-asked.bin"), asked)?;
    let volunteered = train_spans(18, VOLUNTEERED, || writer.unasked(&real));
    fs::write(weights.join("tagger-volunteered.bin"), volunteered)?;
    Ok(())
}

fn train_fields(writer: &mut Writer) -> Vec<u8> {
    let mut training = Training::new(17, 0.1, 1e-3);
    for _ in 0..FIELDS {
        let topic = match writer.rng.below(4) {
            0 => writer.prose,
            1 => writer.rng.below(writer.topics.len()),
            _ => *writer.rng.pick(&writer.shares),
        };
        let is_prose = topic == writer.prose;
        let (mut name, mut prompt) = writer.start(topic);
        let Topic { mut kind, mut direction, .. } = writer.topics[topic];
        match writer.rng.below(20) {
            0..4 => prompt = writer.write("{vague prompt}"),
            4..6 => name = writer.write("({vague name}|{vague name}|{common noun})"),
            // "City" or "name" alone leaves the rest to the prompt.
            6..8 if writer.topics[topic].lists.contains_key("plain name") => name = writer.write("{plain name}"),
            // When the two disagree, the name is right: "Where to?" may ask for a payee.
            8 if direction != Some(Direction::At) && name != "name" => {
                let other = *writer.rng.pick(&writer.shares);
                prompt = writer.start(other).1;
            }
            // With nothing to go by, the whole message is kept.
            9 if is_prose => {
                name = writer.write("({vague name}|{vague name}|{invented})");
                prompt = writer.write("{vague prompt}");
                (kind, direction) = (None, None);
            }
            _ => {}
        }
        for example in Field::new(&name, &prompt).examples(kind, direction) {
            training.learn(&example);
        }
    }
    training.to_bytes()
}

fn train_spans(bits: u32, count: usize, mut next: impl FnMut() -> (Sought, String)) -> Vec<u8> {
    let mut training = Training::new(bits, 0.17, 0.0);
    let mut rng = Rng::new(2);
    for _ in 0..count {
        let (sought, marked) = next();
        let (text, value) = unmark(&marked);
        if let Some(example) = sought.example(&text, value, |features| features.retain(|_| !rng.chance(DROPOUT))) {
            training.learn(&example);
        }
    }
    training.to_bytes()
}

/// The text without its square brackets, and the bytes that were between them.
fn unmark(marked: &str) -> (String, Option<Range<usize>>) {
    let value = marked.find('[').zip(marked.find(']')).map(|(open, close)| open..close - 1);
    (marked.replace(['[', ']'], ""), value)
}

/// What people typed. A value is marked as in a template.
struct RealMessages {
    /// To a restaurant, with a full name or with no name.
    with_name: Vec<String>,
    without_name: Vec<String>,
    /// Requests and questions that answer nothing.
    requests: Vec<String>,
}

impl RealMessages {
    fn read(data: &Path) -> Result<RealMessages, Box<dyn Error>> {
        let rows = |file: &str| -> Result<Vec<Value>, Box<dyn Error>> {
            let text = fs::read_to_string(data.join(file))?;
            Ok(text.lines().skip(1).map(serde_json::from_str).collect::<Result<_, _>>()?)
        };
        let text = |row: &Value| row["text"].as_str().unwrap_or_default().replace(['[', ']'], " ");
        let mut real = RealMessages { with_name: Vec::new(), without_name: Vec::new(), requests: Vec::new() };
        for row in rows("answers/restaurants.jsonl")? {
            match row["accept"][0].as_str() {
                Some(name) if row["field"] == "full_name" => {
                    real.with_name.push(text(&row).replacen(name, &format!("[{name}]"), 1));
                }
                _ if row["group"] == "no answer" => real.without_name.push(text(&row)),
                _ => {}
            }
        }
        for row in rows("pii/chat.jsonl")? {
            match (row["spans"][0]["value"].as_str(), row["spans"][1]["value"].as_str()) {
                (Some(given), Some(surname)) => {
                    let name = format!("{given} {surname}");
                    real.with_name.push(text(&row).replacen(&name, &format!("[{name}]"), 1));
                }
                (None, _) => real.without_name.push(text(&row)),
                _ => {}
            }
        }
        real.with_name.retain(|marked| marked.contains('['));
        for row in rows("intents/clinc150.messages.jsonl")?.iter().chain(&rows("intents/banking77.messages.jsonl")?) {
            if !row["intent"].as_str().is_some_and(|intent| INTENTS_WITH_VALUES.contains(&intent)) {
                real.requests.push(text(row));
            }
        }
        Ok(real)
    }
}

/// Their messages could be answers, as "I need a hotel in Boston" is.
const INTENTS_WITH_VALUES: [&str; 11] = [
    "book_flight",
    "book_hotel",
    "car_rental",
    "travel_suggestion",
    "travel_notification",
    "transfer",
    "play_music",
    "order",
    "change_user_name",
    "change_ai_name",
    "shopping_list_update",
];

struct Topic {
    /// `None` for prose.
    kind: Option<Kind>,
    direction: Option<Direction>,
    lists: Lists,
}

impl Topic {
    /// The topic, and its share of the examples. `None` for a section that only lends its lines to others.
    fn read(name: &str, sections: &Lists) -> Option<(Topic, usize)> {
        let mut lists = Lists::new();
        Topic::collect(name, sections, &mut lists);
        let is = lists.remove("is")?;
        let [kind, direction, share] = is[0].split(' ').collect::<Vec<_>>()[..] else { panic!("bad `is` in {name}") };
        let kind = Kind::ALL.into_iter().find(|known| format!("{known:?}") == kind);
        let direction = Direction::ALL.into_iter().find(|known| format!("{known:?}") == direction);
        Some((Topic { kind, direction, lists }, share.parse().expect("a whole number")))
    }

    fn collect(name: &str, sections: &Lists, lists: &mut Lists) {
        for line in &sections[name] {
            match line.split_once(": ").unwrap_or_else(|| panic!("no key in `{line}`")) {
                ("like", parent) => Topic::collect(parent, sections, lists),
                (key, template) => lists.entry(key.to_owned()).or_default().push(template.to_owned()),
            }
        }
    }
}

/// Writes examples. In `lists`, those of the current topic replace those of the one before.
struct Writer {
    rng: Rng,
    lists: Lists,
    topics: Vec<Topic>,
    /// Indexes of topics, each as often as its share.
    shares: Vec<usize>,
    prose: usize,
    /// The lexicon's groups of common words that are used alike.
    clusters: Vec<Vec<String>>,
    cluster_of: HashMap<String, usize>,
}

impl Writer {
    fn new(crate_dir: &Path) -> Result<Writer, Box<dyn Error>> {
        let folder = crate_dir.join("training/tagger");
        let mut lists = Lists::new();
        for file in ["sentences.txt", "languages.txt", "values.txt", "drawn.txt"] {
            lists.extend(read_lists(&folder.join(file))?);
        }
        lists.extend(read_lists(&crate_dir.join("src/tagger/lexicon/things.txt"))?);
        for (name, file) in [
            ("listed given name", "given-names.txt"),
            ("listed surname", "surnames.txt"),
            ("listed place", "places.txt"),
            ("foreign word", "foreign.txt"),
        ] {
            let text = fs::read_to_string(crate_dir.join("src/tagger/lexicon").join(file))?;
            lists.insert(name.to_owned(), text.lines().map(str::to_owned).collect());
        }
        for name in ["common noun", "adjective"] {
            lists.insert(title_case(name), lists[name].iter().map(|word| title_case(word)).collect());
        }
        let sections = read_lists(&folder.join("topics.txt"))?;
        let mut names = Vec::from_iter(sections.keys());
        names.sort();
        let (mut topics, mut shares) = (Vec::new(), Vec::new());
        for (topic, share) in names.into_iter().filter_map(|name| Topic::read(name, &sections)) {
            shares.extend([topics.len()].repeat(share));
            topics.push(topic);
        }
        let prose = topics.iter().position(|topic| topic.kind.is_none()).ok_or("no topic for prose")?;
        let common = |line: &str| {
            line.split(' ').filter(|word| word.starts_with(char::is_lowercase)).map(str::to_owned).collect()
        };
        let clusters: Vec<Vec<String>> =
            fs::read_to_string(crate_dir.join("src/tagger/lexicon/clusters.txt"))?.lines().map(common).collect();
        let members =
            clusters.iter().enumerate().flat_map(|(index, words)| words.iter().map(move |word| (word.clone(), index)));
        let cluster_of = members.collect();
        Ok(Writer { rng: Rng::new(1), lists, topics, shares, prose, clusters, cluster_of })
    }

    fn write(&mut self, template: &str) -> String {
        expand(template, &self.lists, &mut self.rng)
    }

    /// Makes this the current topic, and gives a field's name and prompt.
    fn start(&mut self, topic: usize) -> (String, String) {
        self.lists.extend(self.topics[topic].lists.clone());
        let name = self.write("{name}");
        let short = name.strip_suffix(" name").filter(|_| !self.is_own_name(topic)).unwrap_or(&name);
        let mut field = vec![name.clone(), short.to_owned()];
        // "City" names `hotel_city`, but could be either of `from_city` and `to_city`.
        if !matches!(self.topics[topic].direction, Some(Direction::From | Direction::To)) && !short.contains(" of ") {
            field.extend(short.rsplit(' ').next().map(str::to_owned));
        }
        self.lists.insert("field".to_owned(), field);
        (name, self.write("({prompt lead} ||){prompt}"))
    }

    fn is_own_name(&self, topic: usize) -> bool {
        matches!(self.topics[topic].kind, Some(Kind::Name | Kind::FirstName | Kind::LastName))
    }

    fn field(&mut self) -> (usize, Sought) {
        let topic = *self.rng.pick(&self.shares);
        let (name, prompt) = self.start(topic);
        let Topic { kind, direction, .. } = self.topics[topic];
        (topic, Sought::new(kind.expect("prose has no share"), direction, &name, &prompt))
    }

    /// A field, and a message in reply to its question.
    fn reply(&mut self, real: &RealMessages) -> (Sought, String) {
        let (topic, sought) = self.field();
        let own = &self.topics[topic];
        let message = match self.rng.below(100) {
            0..14 => self.write("[{value}]"),
            14..17 => self.write("({lead} [{value}]|[{value}] {tail})"),
            17..25 if own.kind == Some(Kind::Name) => self.rng.pick(&real.with_name).clone(),
            17..66 => self.write("({lead} ||||){answer}( {tail}|||)"),
            66..71 => self.write("({foreign lead} |||){foreign}( {foreign tail}|||)"),
            71 if own.lists.contains_key("foreign other") => self.write("{foreign other}"),
            71..75 => self.write("({foreign lead} ||||){foreign chat}"),
            75..84 if self.is_own_name(topic) => self.rng.pick(&real.without_name).clone(),
            75..81 => self.rng.pick(&real.requests).clone(),
            _ => self.write("({lead} ||||){other}( {tail}|||||)"),
        };
        (sought, self.roughen(&message))
    }

    /// A field, and a message that was not a reply to its question.
    fn unasked(&mut self, real: &RealMessages) -> (Sought, String) {
        let (other, _) = self.field();
        let (other_field, other_value) = (self.write("{field}"), self.write("{value}"));
        let (topic, sought) = self.field();
        let is_ambiguous = other == topic
            || (self.is_own_name(other) && self.is_own_name(topic))
            || self.lists["field"][0].split(' ').any(|word| other_field.ends_with(word));
        let other_field = if is_ambiguous { self.write("{common noun}") } else { other_field };
        self.lists.insert("other field".to_owned(), vec![other_field]);
        self.lists.insert("other value".to_owned(), vec![other_value]);
        let has_foreign = self.topics[topic].lists.contains_key("foreign unasked");
        let message = match self.rng.below(100) {
            0..4 => self.write("({lead} ||||){named}( {tail}|||)"),
            4..33 => self.write("({lead} ||||){unasked}( {tail}|||)"),
            33..37 if has_foreign => self.write("({foreign lead} |||){foreign unasked}( {foreign tail}|||)"),
            33..35 => self.write("{foreign named}"),
            35..41 => self.write("{foreign chat}"),
            41..48 if self.is_own_name(topic) => self.rng.pick(&real.without_name).clone(),
            41..58 => self.rng.pick(&real.requests).clone(),
            _ => self.write("({lead} ||||){unasked other}( {tail}|||||)"),
        };
        (sought, self.roughen(&message))
    }

    /// Misspells or swaps a few words around the value, so that the model copes with wording that no template has.
    fn reword(&mut self, message: &str) -> String {
        let mut words = Vec::from_iter(message.split(' ').map(str::to_owned));
        let rate = if words.len() > 3 { *self.rng.pick(&[0.0, 0.1, 0.3]) } else { 0.0 };
        let mut is_in_value = false;
        for word in &mut words {
            is_in_value = (is_in_value || word.contains('[')) && !word.contains(']');
            let is_plain = word.len() > 3 && word.bytes().all(|byte| byte.is_ascii_lowercase());
            let is_decisive = DECISIVE_WORDS.contains(&word.as_str()) || self.lists["field"][0].contains(word.as_str());
            if is_in_value || !is_plain || is_decisive || !self.rng.chance(rate) {
                continue;
            }
            match self.cluster_of.get(word) {
                Some(&cluster) if self.rng.chance(0.8) => word.clone_from(self.rng.pick(&self.clusters[cluster])),
                _ => _ = word.remove(1 + self.rng.below(word.len() - 1)),
            }
        }
        words.join(" ")
    }

    /// The message as someone might really type it.
    fn roughen(&mut self, message: &str) -> String {
        let mut text = self.reword(message).replace(" ,", ",").replace(" .", ".").replace(" !", "!");
        if text.ends_with(|c: char| c.is_alphanumeric() || c == ']') {
            text += *self.rng.pick(&["", "", "", ".", ".", "!"]);
        }
        if self.rng.chance(0.12) {
            text = without_punctuation(&text);
        }
        match self.rng.below(40) {
            0..9 => text.to_lowercase(),
            9..13 => capitalise(&text.to_lowercase()),
            13 => text.to_uppercase(),
            14 if text.len() < 30 => title_case(&text),
            15..18 => with_value(&text, str::to_lowercase),
            18..21 => with_value(&text, title_case),
            21..23 => with_value(&text, |value| capitalise(&value.to_lowercase())),
            23..27 => text,
            _ => capitalise(&text),
        }
    }
}

/// The value keeps its own.
fn without_punctuation(marked: &str) -> String {
    let mut is_in_value = false;
    let is_kept = |character: &char| {
        is_in_value = *character == '[' || (is_in_value && *character != ']');
        is_in_value || !matches!(character, ',' | '.' | '?' | '!' | '\'')
    };
    marked.chars().filter(is_kept).collect()
}

fn with_value(marked: &str, change: impl Fn(&str) -> String) -> String {
    match marked.find('[').zip(marked.find(']')) {
        Some((open, close)) => [&marked[..open], &change(&marked[open..close]), &marked[close..]].concat(),
        None => marked.to_owned(),
    }
}

fn capitalise(text: &str) -> String {
    let Some((at, letter)) = text.char_indices().find(|(_, character)| character.is_alphanumeric()) else {
        return text.to_owned();
    };
    format!("{}{}{}", &text[..at], letter.to_uppercase(), &text[at + letter.len_utf8()..])
}

fn title_case(text: &str) -> String {
    Vec::from_iter(text.split(' ').map(capitalise)).join(" ")
}
