//! `cargo bench -- [NAME...]` measures each path through real servers on a private Postgres, and prints Markdown.
//!
//! `BENCH_SECONDS` sets the length of a measurement. `soak` runs only when it is named.

mod channels;
mod client;
mod compiler;
#[path = "../../tests/it/support/link.rs"]
mod link;
mod load;
mod neighbours;
mod network;
mod queries;
mod search;
mod site;
mod stand_ins;
mod turns;

use std::time::Duration;

pub fn period() -> Duration {
    Duration::from_secs(std::env::var("BENCH_SECONDS").map_or(8, |seconds| seconds.parse().unwrap()))
}

pub fn report(path: &str, result: impl std::fmt::Display) {
    println!("| {path} | {result} |");
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let names: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    baton::server::raise_file_limit();
    let mut known = Vec::new();
    let mut runs = |name: &'static str| {
        known.push(name);
        names.iter().any(|wanted| wanted == name) || (names.is_empty() && name != "soak")
    };
    macro_rules! paths {
        ($($module:ident::$name:ident),*) => { $(if runs(stringify!($name)) { $module::$name().await })* };
    }
    println!("| Path | Result |\n|---|---|");
    paths!(
        turns::rest,
        turns::sockets,
        turns::otlp,
        turns::split,
        turns::embedding,
        turns::model,
        turns::memory,
        turns::slow_model,
        turns::long,
        turns::idle_sockets,
        channels::a2a,
        channels::mcp,
        channels::threads,
        channels::webhooks,
        channels::remote,
        network::distance,
        network::round_trips,
        network::first_word,
        neighbours::tenants,
        neighbours::flood,
        neighbours::heavy,
        neighbours::takeover,
        queries::queries,
        queries::desk,
        search::knowledge,
        search::indexer,
        compiler::compiler,
        turns::soak
    );
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("there is no path `{unknown}`; they are: {}", known.join(", "));
        std::process::exit(2);
    }
}
