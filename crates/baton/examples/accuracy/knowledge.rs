//! Measures the search of help articles.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use baton::folder::Folder;
use baton_nlu::Embedder;
use baton_nlu::knowledge::{Article, Index, Match, Query};
use serde::Deserialize;

use crate::{percent, records};

#[derive(Deserialize)]
struct File {
    file: String,
    text: String,
}

/// A question that no article answers has no file and no answer.
#[derive(Deserialize)]
struct Question {
    text: String,
    file: Option<String>,
    answer: Option<String>,
}

pub fn measure_all(data: &Path, own: &Path, embedder: Option<&Arc<Embedder>>) -> Result<()> {
    println!("\n| Articles | First result right | One of three | Sure and right | Precision when sure | ms a search |");
    println!("|---|---|---|---|---|---|");
    let shop = Folder::read(&own.join("../../../../examples/shop"))?;
    let shop = baton_engine::articles_of(&mut baton_abl::compile(&shop.sources).program);
    let shop_questions: Vec<Question> = records(&own.join("knowledge/questions.jsonl"))?;
    let files: Vec<File> = records(&data.join("articles.jsonl"))?;
    let articles = Vec::from_iter(files.iter().map(|own| Article::parse(&own.file, &own.text)));
    let questions: Vec<Question> = records(&data.join("questions.jsonl"))?;
    for (suffix, embedder) in [("", embedder), (", by words alone", None)] {
        measure(&format!("The shop{suffix}"), &shop, shop_questions.iter(), embedder);
        measure(&format!("Tuning half{suffix}"), &articles, questions.iter().step_by(2), embedder);
        measure(&format!("Unseen half{suffix}"), &articles, questions.iter().skip(1).step_by(2), embedder);
    }
    Ok(())
}

fn measure<'q>(
    name: &str,
    articles: &[Article],
    questions: impl Iterator<Item = &'q Question>,
    embedder: Option<&Arc<Embedder>>,
) {
    let vectors = embedder.map(|own| (own.clone(), articles.iter().map(|article| article.embed(own)).collect()));
    let index = Index::new(articles.to_vec(), vectors);
    let (mut asked, mut answerable, mut first, mut of_three, mut sure, mut sure_and_right) = (0, 0, 0, 0, 0, 0);
    let start = Instant::now();
    for question in questions {
        let found = index.search(&Query { limit: 3, ..Query::new(&question.text) });
        let is_right = |result: &Match| {
            question.file.as_ref() == Some(&result.source)
                && question.answer.as_ref().is_some_and(|answer| result.text.contains(answer))
        };
        let place = found.results.iter().position(is_right);
        asked += 1;
        answerable += usize::from(question.file.is_some());
        first += usize::from(place == Some(0));
        of_three += usize::from(place.is_some());
        sure += usize::from(found.sure);
        sure_and_right += usize::from(found.sure && place == Some(0));
    }
    let shares = [first, of_three, sure_and_right].map(|count| percent(count, answerable)).join(" | ");
    let milliseconds = start.elapsed().as_secs_f64() * 1e3 / f64::from(asked);
    println!("| {name} | {shares} | {} | {milliseconds:.2} |", percent(sure_and_right, sure));
}
