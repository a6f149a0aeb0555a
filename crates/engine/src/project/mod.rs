//! A program with what the engine derives from it once: classifiers, and how each field is read.

mod options;
mod person;
mod positions;
mod readers;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use baton_abl::pattern::places;
use baton_abl::program::*;
use baton_abl::settings::Repair;
use baton_abl::{Program, Span};
use baton_nlu::acts::{self, Act};
use baton_nlu::knowledge::{Article, Index};
use baton_nlu::{Classifier, Embedder, IntentText, Verdict};
use baton_privacy::Detector;

pub(crate) use self::positions::{Layout, Position};
pub(crate) use self::readers::Reader;
use self::readers::readers;

pub struct Project {
    pub program: Program,
    pub detector: Detector,
    /// `None` if the project has no articles.
    pub knowledge: Option<Arc<Index>>,
    /// For what an expression makes of values that have been searched already. Only its patterns can find more there.
    pub(crate) pattern_detector: Detector,
    /// The most work that finding protected values takes, for each byte of text.
    pub(crate) detecting_cost: usize,
    understanding: HashMap<String, Understanding>,
    readers: HashMap<Span, Reader>,
    /// By the span of a field with options, a classifier over them.
    meanings: HashMap<Span, Arc<Classifier>>,
    layouts: HashMap<String, Layout>,
}

#[derive(Default)]
pub(crate) struct Understanding {
    /// The most work that reading a message takes, for each byte of it.
    reading_cost: usize,
    pub intents: Option<Arc<Classifier>>,
    /// The agent's phrases that can be judged from a message alone, and a classifier over them.
    pub phrases: Option<(Vec<String>, Arc<Classifier>)>,
    /// The indexes of the route, and of the trigger, that a plain request for a person would take.
    route_to_person: Option<usize>,
    trigger_for_person: Option<usize>,
    goal_stems: Vec<String>,
    /// By its body, each act that a digression's name or keywords stand for.
    digression_acts: Vec<(Block, Act)>,
}

/// Stands for a remote agent, which has no text in this project.
static REMOTE_AGENT: LazyLock<Agent> = LazyLock::new(Agent::default);

/// Takes the articles out of the program, and cuts them into passages.
pub fn articles_of(program: &mut Program) -> Vec<Article> {
    std::mem::take(&mut program.articles).iter().map(|(path, text)| Article::parse(path, text)).collect()
}

impl Project {
    /// Gives the project its articles. `vectors` is as for [`Index::new`].
    pub fn with_articles(self, articles: Vec<Article>, vectors: Option<(Arc<Embedder>, Vec<Vec<u8>>)>) -> Project {
        if articles.is_empty() {
            return self;
        }
        let intents = Vec::from_iter(self.program.agents.values().flat_map(|agent| &agent.intents).map(intent_text));
        Project { knowledge: Some(Arc::new(Index::new(articles, vectors).beside_intents(&intents))), ..self }
    }

    /// Trains the classifiers, which blocks for about a millisecond for each description and example.
    pub fn new(program: Program, embedder: Option<&Arc<Embedder>>) -> Project {
        let pii = &program.settings.pii;
        let allowed = pii.allow.iter().filter_map(|kind| serde_json::json!(kind).as_str().map(String::from)).collect();
        let detector = Detector::new(pii.detect, program.pii_patterns.clone()).allowing(allowed);
        let agents = || program.agents.values();
        let patterns = program.pii_patterns.iter().filter(|_| detector.finds_personal_data());
        Project {
            understanding: agents()
                .map(|agent| (agent.name.clone(), Understanding::of(&program, agent, embedder)))
                .collect(),
            readers: agents().flat_map(readers).collect(),
            meanings: embedder.map(|embedder| options::classifiers(&program, embedder)).unwrap_or_default(),
            layouts: agents().map(|agent| (agent.name.clone(), Layout::of(agent))).collect(),
            detecting_cost: 24 + patterns.map(|(_, own)| 32 + places(own)).sum::<usize>(),
            pattern_detector: detector.without_tagger(),
            knowledge: None,
            detector,
            program,
        }
    }

    /// About the memory that [`Project::new`] would keep.
    pub fn footprint(program: &Program, embedder: Option<&Arc<Embedder>>) -> usize {
        let texts = program.agents.values().filter(|_| embedder.is_some()).flat_map(|agent| texts_to_classify(agent).1);
        let options = embedder.map(|_| options::lists(program)).into_iter().flatten().map(|(texts, _)| texts);
        program.footprint + texts.chain(options).map(|texts| Classifier::footprint_of_meanings(&texts)).sum::<usize>()
    }

    pub fn uses_embeddings(program: &Program) -> bool {
        program.agents.values().any(|agent| !agent.intents.is_empty() || !phrases(agent).is_empty())
            || !options::lists(program).is_empty()
            || !program.articles.is_empty()
    }

    pub(crate) fn agent(&self, name: &str) -> &Agent {
        self.program.agents.get(name).unwrap_or(&REMOTE_AGENT)
    }

    pub(crate) fn layout(&self, agent: &str) -> &Layout {
        static NO_CODE: LazyLock<Layout> = LazyLock::new(Layout::default);
        self.layouts.get(agent).unwrap_or(&NO_CODE)
    }

    pub fn intent_classifier(&self, agent: &str) -> Option<&Arc<Classifier>> {
        self.understanding.get(agent)?.intents.as_ref()
    }

    /// Applies the agent's pipeline settings and keywords to its classifier's verdict. Names a keyword that decided.
    pub fn settle(&self, agent: &Agent, mut verdict: Verdict, words: &str, has_model: bool) -> (Verdict, Option<&str>) {
        if let Some(pipeline) = &agent.execution.pipeline {
            let vetoed = pipeline
                .veto_keywords
                .iter()
                .chain(agent.tools.keys())
                .any(|keyword| baton_nlu::has_phrase(words, keyword));
            verdict.sure = verdict.clear
                && !vetoed
                && pipeline.short_circuit.is_some_and(|threshold| verdict.confidence >= threshold);
        }
        let uses_keywords =
            agent.keyword_use == KeywordUse::Always || (agent.keyword_use == KeywordUse::WhenUnavailable && !has_model);
        let classifier = self.intent_classifier(&agent.name).filter(|_| uses_keywords && !verdict.sure);
        match classifier.and_then(|classifier| classifier.keyword(words)) {
            Some((best, keyword)) => {
                (Verdict { best, confidence: 0.5, clear: true, sure: true, ..verdict }, Some(keyword))
            }
            None => (verdict, None),
        }
    }

    pub(crate) fn reading_cost(&self, agent: &str) -> usize {
        self.detecting_cost + self.understanding.get(agent).map_or(0, |own| own.reading_cost)
    }

    pub(crate) fn phrases(&self, agent: &str) -> Option<&(Vec<String>, Arc<Classifier>)> {
        self.understanding.get(agent)?.phrases.as_ref()
    }

    pub(crate) fn reader(&self, field: &Field) -> std::borrow::Cow<'_, Reader> {
        self.readers
            .get(&field.span)
            .map_or_else(|| std::borrow::Cow::Owned(Reader::of(field)), std::borrow::Cow::Borrowed)
    }

    pub(crate) fn meanings_of(&self, field: &Field) -> Option<&Arc<Classifier>> {
        self.meanings.get(&field.span)
    }

    pub(crate) fn route_to_person(&self, agent: &str) -> Option<usize> {
        self.understanding.get(agent)?.route_to_person
    }

    pub(crate) fn trigger_for_person(&self, agent: &str) -> Option<usize> {
        self.understanding.get(agent)?.trigger_for_person
    }

    pub(crate) fn has_repair(&self, repair: Repair) -> bool {
        self.program.settings.repairs.is_on(repair)
    }

    pub(crate) fn goal_stems(&self, agent: &str) -> &[String] {
        self.understanding.get(agent).map_or(&[], |own| &own.goal_stems)
    }

    /// Whether the digression's name or a keyword does what `act` does, as "cancel" does what "never mind" does.
    pub(crate) fn is_named_for(&self, agent: &str, digression: &Digression, act: Act) -> bool {
        self.understanding.get(agent).is_some_and(|own| own.digression_acts.contains(&(digression.body, act)))
    }

    /// The tenant's name for a model that the ABL names.
    pub fn model_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.program.settings.model.aliases.get(name).map_or(name, String::as_str)
    }
}

impl Understanding {
    fn of(program: &Program, agent: &Agent, embedder: Option<&Arc<Embedder>>) -> Understanding {
        let (phrases, [intents, phrase_texts]) = texts_to_classify(agent);
        let classifier = |texts: &[IntentText]| (!texts.is_empty()).then(|| Arc::new(Classifier::new(texts, embedder)));
        let phrase_classifier = classifier(&phrase_texts);
        let patterns = |field: &Field| {
            field.pattern.iter().chain(field.extraction.iter().map(|(own, _)| own)).map(places).sum::<usize>()
        };
        let fields = agent.fields().map(|field| 32 + field.options.len() + patterns(field));
        let keywords = intents.iter().map(|intent| &intent.keywords).chain(digressions(agent).map(|own| &own.keywords));
        let mut understanding = Understanding {
            reading_cost: fields.sum::<usize>() + keywords.map(|keywords| 8 * keywords.len()).sum::<usize>(),
            intents: classifier(&intents),
            phrases: phrase_classifier.map(|classifier| (phrases, classifier)),
            goal_stems: baton_nlu::content_stems(&agent.brief.goal.source),
            digression_acts: digressions(agent).flat_map(acts_named_by).collect(),
            ..Understanding::default()
        };
        (understanding.route_to_person, understanding.trigger_for_person) =
            person::find(program, agent, &understanding);
        understanding
    }
}

fn intent_text((name, intent): (&String, &Intent)) -> IntentText {
    IntentText {
        name: name.clone(),
        description: intent.description.clone(),
        examples: intent.examples.clone(),
        keywords: intent.keywords.clone(),
    }
}

/// The agent's phrases, and what its classifiers of intents and of phrases learn from.
fn texts_to_classify(agent: &Agent) -> (Vec<String>, [Vec<IntentText>; 2]) {
    let intents: Vec<IntentText> = agent.intents.iter().map(intent_text).collect();
    let phrases = phrases(agent);
    let phrase = |text: &String| {
        agent
            .intents
            .get_key_value(text)
            .map_or(IntentText { name: text.clone(), ..IntentText::default() }, intent_text)
    };
    let phrase_texts = phrases.iter().map(phrase).collect();
    (phrases, [intents, phrase_texts])
}

fn digressions(agent: &Agent) -> impl Iterator<Item = &Digression> {
    agent.flow.iter().flat_map(|flow| flow.steps.values().flat_map(|step| &step.digressions).chain(&flow.digressions))
}

fn acts_named_by(digression: &Digression) -> impl Iterator<Item = (Block, Act)> {
    let names = digression.keywords.iter().cloned().chain([digression.intent.replace('_', " ")]);
    names.filter_map(|name| acts::act(&name)).filter(|act| !act.is_open()).map(|act| (digression.body, act))
}

fn phrases(agent: &Agent) -> Vec<String> {
    let triggers = agent.escalate.iter().flat_map(|escalate| &escalate.triggers).map(|trigger| &trigger.when);
    let whens = agent.routes.iter().filter_map(|route| route.when.as_ref()).chain(triggers);

    let mut phrases: Vec<String> =
        whens.filter_map(|when| when.phrase.clone()).filter(|phrase| is_about_the_message(phrase)).collect();
    phrases.extend(digressions(agent).map(|digression| digression.intent.clone()));
    phrases.sort_unstable();
    phrases.dedup();
    phrases
}

/// A negated phrase, or one about who the user is, cannot be matched against what they say.
fn is_about_the_message(phrase: &str) -> bool {
    let says = |words: &str| baton_nlu::has_phrase(phrase, words);
    let describes_user = ["user", "customer", "caller", "account", "member"].iter().any(|who| {
        let states = ["is", "has", "was", "are"].iter().any(|verb| says(&format!("{who} {verb}")));
        let acts = ["is asking", "is requesting", "is looking", "is trying", "is reporting", "has a question"]
            .iter()
            .any(|verb| says(&format!("{who} {verb}")));
        states && !acts
    });
    !describes_user && !baton_nlu::speech::has_negation(phrase)
}

#[cfg(test)]
pub(crate) fn for_tests(abl: &str) -> Project {
    let compilation = baton_abl::compile(&[("agents/test.agent.abl".into(), abl.into())].into());
    assert!(!compilation.has_errors(), "{:#?}", compilation.diagnostics);
    Project::new(compilation.program, None)
}
