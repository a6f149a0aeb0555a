use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

/// These libraries log what they send and receive, so no setting turns them on.
const SILENCED: [&str; 4] = ["reqsign=off", "rmcp=off", "tungstenite=off", "tokio_tungstenite=off"];

pub fn start(format: LogFormat) {
    let chosen = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,baton=info,sqlx=error"));
    let filter = SILENCED.iter().filter_map(|directive| directive.parse().ok()).fold(chosen, EnvFilter::add_directive);
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    match format {
        LogFormat::Json => logs.json().flatten_event(true).init(),
        LogFormat::Text => logs.with_target(false).without_time().with_ansi(std::io::stderr().is_terminal()).init(),
    }
}
