//! Indexing a project's articles. Each is embedded once, and other replicas and later versions read the result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use baton_abl::{Sources, is_article_path};
use baton_engine::{Refusal, articles_of};
use baton_nlu::Embedder;
use baton_nlu::knowledge::Article;

use crate::{Account, Error, Result, Router, embedding_model};

/// How many articles' vectors one query reads.
const BATCH: usize = 200;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

impl Router {
    /// Embeds the articles among `files`, for the languages in their `baton.toml`, so that a deploy finds that done.
    /// Gives how many there are.
    pub async fn embed_articles(&self, tenant: &Account, files: &Sources) -> Result<usize> {
        if !files.keys().any(|path| is_article_path(path)) {
            return Ok(0);
        }
        let is_needed = |path: &str| is_article_path(path) || path.eq_ignore_ascii_case("baton.toml");
        let needed = files.iter().filter(|(path, _)| is_needed(path));
        let needed = Sources::from_iter(needed.map(|(path, text)| (path.clone(), text.clone())));
        let parse = move || {
            let mut program = baton_abl::compile(&needed).program;
            (embedding_model(&program), articles_of(&mut program))
        };
        let (model, articles) = tenant.quota.compute(parse).await?;
        self.check_room(baton_nlu::knowledge::Index::footprint(&articles))?;
        let count = articles.len();
        if let Some((embedders, model)) = self.embedders.as_ref().zip(model)
            && let Some(embedder) = embedders.get(model).await
        {
            self.vectors_of(tenant, articles.into(), &embedder).await?;
        }
        Ok(count)
    }

    /// Refuses a project that would take more memory than all of its tenant's may.
    pub(crate) fn check_room(&self, bytes: usize) -> Result<()> {
        let room = self.half_tenant_memory;
        if bytes <= room {
            return Ok(());
        }
        let message = format!("the project needs more than the {} MiB that a tenant's projects may take", room >> 20);
        Err(Error::Refused(Refusal::new("project_too_large", message)))
    }

    /// Each article's vectors. One that is not stored yet is embedded now, and stored at once so that no work is lost.
    pub(crate) async fn vectors_of(
        &self,
        tenant: &Account,
        articles: Arc<Vec<Article>>,
        embedder: &Arc<Embedder>,
    ) -> Result<Vec<Vec<u8>>> {
        let store = self.store.tenant(tenant.id);
        let (all, model) = (articles.clone(), embedder.model());
        let keys = move || Vec::from_iter(all.iter().map(|article| article.embedding_key(model)));
        let keys = tenant.quota.compute(keys).await?;
        let (mut vectors, mut reported) = (Vec::with_capacity(keys.len()), Instant::now());
        for batch in keys.chunks(BATCH) {
            let stored = store.embeddings(batch).await?;
            for key in batch {
                if let Some(known) = stored.get(key) {
                    vectors.push(known.clone());
                    continue;
                }
                let (all, embedder, place) = (articles.clone(), embedder.clone(), vectors.len());
                let new = tenant.quota.compute(move || all[place].embed(&embedder)).await?;
                store.add_embedding(key, &new).await?;
                vectors.push(new);
                if reported.elapsed() >= PROGRESS_INTERVAL {
                    tracing::info!(tenant = tenant.name, "embedded {} of {} articles", vectors.len(), keys.len());
                    reported = Instant::now();
                }
            }
        }
        Ok(vectors)
    }
}
