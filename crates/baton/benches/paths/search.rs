//! Searching help articles, and indexing conversations.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use baton_nlu::EmbeddingModel;
use baton_nlu::knowledge::{Article, Index, Query};
use sqlx::{Connection, PgConnection};

use crate::load::*;
use crate::site::{Replica, Site};
use crate::{period, report};

/// The articles are copies of the shop's, so that a question matches hundreds of them.
pub async fn knowledge() {
    const ARTICLES: usize = 2_000;
    let embedder = baton::embeddings::Embeddings::default().load(EmbeddingModel::English).await.unwrap();
    let embedder = embedder.expect("the embedding model can be downloaded");
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    let shop = baton::folder::Folder::read(&own.join("../../examples/shop")).unwrap();
    let shop: Vec<Article> = baton_engine::articles_of(&mut baton_abl::compile(&shop.sources).program);
    let embedded = Vec::from_iter(shop.into_iter().map(|article| (article.embed(&embedder), article)));
    let (vectors, articles) = embedded.into_iter().cycle().take(ARTICLES).unzip();
    let index = Index::new(articles, Some((embedder, vectors)));

    let questions = std::fs::read_to_string(own.join("examples/accuracy/knowledge/questions.jsonl")).unwrap();
    let timings = Timings::default();
    // The first line is the credit.
    for line in questions.lines().skip(1) {
        let query = Query::new(serde_json::from_str::<serde_json::Value>(line).unwrap()["text"].as_str().unwrap());
        timings.time(async { std::hint::black_box(index.search(&query)) }).await;
    }
    report("A search of 2,000 articles", format!("p50 {:.1} ms, p99 {:.1} ms", timings.ms(0.5), timings.ms(0.99)));
}

/// The clock ticks that the server and each of its Postgres backends have used.
async fn cpu_by_process(server: &Replica, postgres: &mut PgConnection) -> HashMap<i32, u64> {
    let backends = sqlx::query_scalar("SELECT pid FROM pg_stat_activity WHERE application_name = 'baton'");
    let backends: Vec<i32> = backends.fetch_all(postgres).await.unwrap();
    let ticks = |pid| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
        Some((pid, user_and_system.map(|ticks| ticks.parse::<u64>().unwrap()).sum()))
    };
    backends.into_iter().chain([server.pid() as i32]).filter_map(ticks).collect()
}

fn used_between(before: &HashMap<i32, u64>, after: &HashMap<i32, u64>) -> f64 {
    after.iter().map(|(pid, ticks)| ticks - before.get(pid).unwrap_or(&0)).sum::<u64>() as f64
}

/// Its cost is less than a rate varies by. So it is held off during the load, and its CPU is counted afterwards.
pub async fn indexer() {
    let site = Site::new().await;
    let server = site.serve(&[]).await;
    let postgres = &mut PgConnection::connect(&site.database.url).await.unwrap();
    let hold_off = "SELECT pg_advisory_lock(hashtext('baton search'), id) FROM tenants";
    sqlx::raw_sql(hold_off).execute(&mut *postgres).await.unwrap();
    let at_start = cpu_by_process(&server, postgres).await;
    let turns = run_for(2 * period(), &mut server.clients().await, claim).await.count();
    let after_load = cpu_by_process(&server, postgres).await;

    sqlx::raw_sql("SELECT pg_advisory_unlock_all()").execute(&mut *postgres).await.unwrap();
    // The last block is left until it is full.
    let is_behind = "SELECT coalesce((SELECT max(high) FROM search_blocks), 0) <= (
        SELECT position FROM turns WHERE tenant = (SELECT id FROM tenants) AND shape IS NOT NULL AND turn > 0
        ORDER BY position DESC OFFSET 256 LIMIT 1
    ) IS TRUE";
    while sqlx::query_scalar(is_behind).fetch_one(&mut *postgres).await.unwrap() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let indexing = used_between(&after_load, &cpu_by_process(&server, postgres).await);
    let share = 100.0 * indexing / (indexing + used_between(&at_start, &after_load));
    report(
        "Indexing conversations for search",
        format!("{share:.1}% of the server's and Postgres's CPU, over {turns} turns"),
    );
}
