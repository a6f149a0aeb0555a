//! Embedding a project's articles from the command line, with a progress bar.

use std::sync::Arc;

use anyhow::Result;
use baton_abl::{Sources, is_article_path};
use baton_nlu::Embedder;
use baton_nlu::knowledge::Article;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;
use serde_json::json;

use crate::client::Client;
use crate::embeddings::keep;

/// A server embeds this much text in a second or two.
const BATCH_BYTES: usize = 50_000;

fn progress_bar(articles: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("Indexing articles {bar:30} {pos}/{len}")?;
    Ok(ProgressBar::new(articles as u64).with_style(style))
}

/// Each article's vectors. They are kept in the user's cache folder, so only a changed article is embedded again.
pub fn embed_here(articles: &[Article], embedder: &Arc<Embedder>) -> Result<Vec<Vec<u8>>> {
    let cache = dirs::cache_dir().map(|folder| folder.join("baton").join("articles"));
    let bar = progress_bar(articles.len())?;
    let vectors_of = |article: &Article| {
        let path = cache.as_ref().map(|cache| cache.join(hex::encode(article.embedding_key(embedder.model()))));
        let cached = path.as_ref().and_then(|path| std::fs::read(path).ok());
        cached.filter(|vectors| vectors.len() == article.embedding_bytes()).unwrap_or_else(|| {
            let vectors = article.embed(embedder);
            // A cache that cannot be written costs only time.
            _ = path.map(|path| keep(&path, &vectors));
            vectors
        })
    };
    Ok(bar.wrap_iter(articles.iter()).map(vectors_of).collect())
}

/// Has the server embed the articles in short requests, so that the deploy which follows is short too.
pub async fn embed_on_server(client: &Client, sources: &Sources) -> Result<()> {
    let settings = sources.iter().find(|(path, _)| path.eq_ignore_ascii_case("baton.toml"));
    let articles = Vec::from_iter(sources.iter().filter(|(path, _)| is_article_path(path)));
    let bar = progress_bar(articles.len())?;
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for (sent, article) in (1..).zip(&articles) {
        batch.push(*article);
        bytes += article.1.len();
        if bytes < BATCH_BYTES && sent < articles.len() {
            continue;
        }
        let files = std::collections::BTreeMap::from_iter(batch.drain(..).chain(settings));
        client.send(Method::POST, &["article-embeddings"], &[], Some(json!({"files": files}))).await?;
        bytes = 0;
        bar.set_position(sent as u64);
        // A bar needs a terminal, and a CI log has none.
        if bar.is_hidden() {
            eprintln!("Indexed {sent} of {} articles", articles.len());
        }
    }
    Ok(())
}
