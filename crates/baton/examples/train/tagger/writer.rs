//! Writes fields and messages from the templates.

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::path::Path;

use baton_nlu::tagger::{Direction, Kind, Sought};

use super::real::RealMessages;
use super::typist::{Typist, title_case};
use crate::templates::{Rng, expand, read_lists};

type Lists = HashMap<String, Vec<String>>;

/// A field, and what it asks for.
pub struct Labelled {
    pub name: String,
    pub prompt: String,
    pub kind: Option<Kind>,
    pub direction: Option<Direction>,
}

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

/// The lists of sentences and values that belong to no topic.
pub fn shared_lists(crate_dir: &Path) -> Result<Lists, Box<dyn Error>> {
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
    Ok(lists)
}

/// Writes examples. In `lists`, those of the current topic replace those of the one before.
pub struct Writer {
    rng: Rng,
    lists: Lists,
    topics: Vec<Topic>,
    /// Indexes of topics, each as often as its share.
    shares: Vec<usize>,
    prose: usize,
    typist: Typist,
}

impl Writer {
    pub fn new(crate_dir: &Path) -> Result<Writer, Box<dyn Error>> {
        let lists = shared_lists(crate_dir)?;
        let sections = read_lists(&crate_dir.join("training/tagger/topics.txt"))?;
        let mut names = Vec::from_iter(sections.keys());
        names.sort();
        let (mut topics, mut shares) = (Vec::new(), Vec::new());
        for (topic, share) in names.into_iter().filter_map(|name| Topic::read(name, &sections)) {
            shares.extend([topics.len()].repeat(share));
            topics.push(topic);
        }
        let prose = topics.iter().position(|topic| topic.kind.is_none()).ok_or("no topic for prose")?;
        Ok(Writer { rng: Rng::new(1), lists, topics, shares, prose, typist: Typist::new(crate_dir)? })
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

    pub fn labelled_field(&mut self) -> Labelled {
        let topic = match self.rng.below(4) {
            0 => self.prose,
            1 => self.rng.below(self.topics.len()),
            _ => *self.rng.pick(&self.shares),
        };
        let is_prose = topic == self.prose;
        let (mut name, mut prompt) = self.start(topic);
        let Topic { mut kind, mut direction, .. } = self.topics[topic];
        match self.rng.below(20) {
            0..4 => prompt = self.write("{vague prompt}"),
            4..6 => name = self.write("({vague name}|{vague name}|{common noun})"),
            // "City" or "name" alone leaves the rest to the prompt.
            6..8 if self.topics[topic].lists.contains_key("plain name") => name = self.write("{plain name}"),
            // When the two disagree, the name is right: "Where to?" may ask for a payee.
            8 if direction != Some(Direction::At) && name != "name" => {
                let other = *self.rng.pick(&self.shares);
                prompt = self.start(other).1;
            }
            // With nothing to go by, the whole message is kept.
            9 if is_prose => {
                name = self.write("({vague name}|{vague name}|{invented})");
                prompt = self.write("{vague prompt}");
                (kind, direction) = (None, None);
            }
            _ => {}
        }
        Labelled { name, prompt, kind, direction }
    }

    fn field(&mut self) -> (usize, Sought) {
        let topic = *self.rng.pick(&self.shares);
        let (name, prompt) = self.start(topic);
        let Topic { kind, direction, .. } = self.topics[topic];
        (topic, Sought::new(kind.expect("prose has no share"), direction, &name, &prompt))
    }

    /// A field, and a message in reply to its question.
    pub fn reply(&mut self, real: &RealMessages) -> (Sought, String) {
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
        (sought, self.typist.roughen(&message, &self.lists["field"][0]))
    }

    /// A field, and a message that was not a reply to its question.
    pub fn unasked(&mut self, real: &RealMessages) -> (Sought, String) {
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
            0..8 => self.write("({lead} ||||){named}( {tail}|||)"),
            8..33 => self.write("({lead} ||||){unasked}( {tail}|||)"),
            33..37 if has_foreign => self.write("({foreign lead} |||){foreign unasked}( {foreign tail}|||)"),
            33..35 => self.write("{foreign named}"),
            35..41 => self.write("{foreign chat}"),
            41..48 if self.is_own_name(topic) => self.rng.pick(&real.without_name).clone(),
            41..58 => self.rng.pick(&real.requests).clone(),
            _ => self.write("({lead} ||||){unasked other}( {tail}|||||)"),
        };
        (sought, self.typist.roughen(&message, &self.lists["field"][0]))
    }
}
