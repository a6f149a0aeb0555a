//! Measures intents, the PII detector and article search: `cargo run --release --example accuracy -- DATA`.
//! The formats of the files in DATA are in docs/intents.md.

mod knowledge;
mod pii;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use baton::embeddings::Embeddings;
use baton_nlu::{Classifier, Embedder, EmbeddingModel, IntentText, Verdict};
use clap::Parser;
use rand::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Parser)]
struct Arguments {
    /// A folder with `intents/`, `pii/` and `knowledge/`
    data: PathBuf,
    /// Use the multilingual model, as a project with `languages` does
    #[arg(long)]
    multilingual: bool,
    #[command(flatten)]
    embeddings: Embeddings,
}

#[derive(Clone, Deserialize)]
struct Intent {
    router: String,
    intent: String,
    description: String,
    examples: Vec<String>,
}

#[derive(Clone, Deserialize)]
struct Message {
    router: String,
    text: String,
    intent: Option<String>,
}

type Router = (Vec<Intent>, Vec<Message>);

/// The first line of a file is its credit.
fn records<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
    let lines = text.lines().skip(1).filter(|line| !line.trim().is_empty());
    lines.map(|line| serde_json::from_str(line).with_context(|| path.display().to_string())).collect()
}

/// The names of the folder's files that have this ending, without it.
fn data_sets(folder: &Path, ending: &str) -> Result<Vec<String>> {
    let entries = std::fs::read_dir(folder).with_context(|| folder.display().to_string())?.flatten();
    let mut names: Vec<String> =
        entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(ending)?.to_owned())).collect();
    names.sort();
    Ok(names)
}

fn routers(folder: &Path, name: &str) -> Result<Vec<Router>> {
    let mut routers: BTreeMap<String, Router> = BTreeMap::new();
    for intent in records::<Intent>(&folder.join(format!("{name}.intents.jsonl")))? {
        routers.entry(intent.router.clone()).or_default().0.push(intent);
    }
    for message in records::<Message>(&folder.join(format!("{name}.messages.jsonl")))? {
        routers.entry(message.router.clone()).or_default().1.push(message);
    }
    Ok(routers.into_values().collect())
}

fn percent(part: usize, whole: usize) -> String {
    format!("{:.1}", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Routers of one to five intents without examples. A fifth as many messages again belong to none of them.
fn small_routers(routers: &[Router]) -> Vec<Router> {
    let mut random = StdRng::seed_from_u64(1);
    let sample = |index: usize| {
        let (intents, messages) = &routers[index % routers.len()];
        let chosen = intents.sample(&mut random, 1 + index / routers.len() % 5);
        let chosen: Vec<Intent> = chosen.map(|intent| Intent { examples: Vec::new(), ..intent.clone() }).collect();
        let is_own = |message: &Message| chosen.iter().any(|intent| Some(&intent.intent) == message.intent.as_ref());
        let (mut own, others): (Vec<Message>, Vec<Message>) = messages.iter().cloned().partition(is_own);
        own.extend(others.sample(&mut random, own.len() / 5).cloned().collect::<Vec<_>>());
        (chosen, own)
    };
    (0..25).map(sample).collect()
}

/// The messages of the intents that are removed become neighbours of the rest.
fn without_every_third(routers: &[Router]) -> Vec<Router> {
    let kept = |intents: &[Intent]| intents.chunks(3).flat_map(|three| three.iter().take(2)).cloned().collect();
    routers.iter().map(|(intents, messages)| (kept(intents), messages.clone())).collect()
}

fn is_routed_or_offered(verdict: &Verdict, intent: usize) -> bool {
    if verdict.clear { verdict.best == intent } else { verdict.likely.contains(&Some(intent as u16)) }
}

fn measure_intents(name: &str, routers: &[Router], embedder: Option<&Arc<Embedder>>) {
    let (mut results, mut in_scope) = (Vec::<(Verdict, bool)>::new(), 0);
    let (mut strays_routed, mut within_reach) = (0, 0);
    let (mut training, mut classifying) = (0.0_f64, 0.0);
    for (intents, messages) in routers {
        let text = |intent: &Intent| IntentText {
            name: intent.intent.clone(),
            description: intent.description.clone(),
            examples: intent.examples.clone(),
            keywords: Vec::new(),
        };
        let start = Instant::now();
        let classifier = Classifier::new(&intents.iter().map(text).collect::<Vec<_>>(), embedder);
        training = training.max(start.elapsed().as_secs_f64());
        let start = Instant::now();
        for message in messages {
            let wanted = intents.iter().position(|intent| Some(&intent.intent) == message.intent.as_ref());
            let verdict = classifier.classify(&message.text);
            in_scope += usize::from(wanted.is_some());
            strays_routed += usize::from(wanted.is_none() && verdict.clear);
            within_reach += usize::from(wanted.is_some_and(|wanted| is_routed_or_offered(&verdict, wanted)));
            results.push((verdict, wanted == Some(verdict.best)));
        }
        classifying += start.elapsed().as_secs_f64();
    }
    let taken = |takes: fn(&Verdict) -> bool| {
        let taken: Vec<bool> = results.iter().filter(|(verdict, _)| takes(verdict)).map(|(_, right)| *right).collect();
        let right = taken.iter().filter(|right| **right).count();
        format!("{} at {}", percent(right, in_scope), percent(right, taken.len()))
    };
    println!(
        "| {name} | {} | {} | {} | {} | {} | {:.2} | {training:.2} |",
        percent(results.iter().filter(|(_, right)| *right).count(), in_scope),
        taken(|verdict| verdict.sure),
        taken(|verdict| verdict.clear),
        percent(within_reach, in_scope),
        percent(strays_routed, results.len() - in_scope),
        1000.0 * classifying / results.len() as f64,
    );
}

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let Arguments { data, multilingual, embeddings } = Arguments::parse();
    let model = if multilingual { EmbeddingModel::Multilingual } else { EmbeddingModel::English };
    let (embedder, intents, pii) = (embeddings.load(model).await?, data.join("intents"), data.join("pii"));
    let (embedder, own) = (embedder.as_ref(), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/accuracy"));
    println!(
        "| Routers | Accuracy | Sure, at precision | Routed with no model, at precision | Routed or offered \
         | Out of scope, routed | ms a message | s to train |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for name in data_sets(&own, ".intents.jsonl")? {
        measure_intents(&name, &routers(&own, &name)?, embedder);
    }
    for name in data_sets(&intents, ".intents.jsonl")? {
        let routers = routers(&intents, &name)?;
        measure_intents(&name, &routers, embedder);
        for router in routers.chunks(1).filter(|_| routers.len() > 1) {
            measure_intents(&format!("{name}, {}", router[0].0[0].router), router, embedder);
        }
        if !multilingual {
            measure_intents(&format!("{name}, a third removed"), &without_every_third(&routers), embedder);
            measure_intents(&format!("{name}, small"), &small_routers(&routers), embedder);
        }
        measure_intents(&format!("{name}, by words alone"), &routers, None);
    }
    for name in data_sets(&pii, ".jsonl")? {
        pii::measure(&name, &records(&pii.join(format!("{name}.jsonl")))?);
    }
    knowledge::measure_all(&data.join("knowledge"), &own, embedder)
}
