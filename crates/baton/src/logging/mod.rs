mod json;

use std::io::IsTerminal;

use baton_gateway::ACCESS_LOG;
use baton_router::telemetry::{LIVE_SPANS, LOG_CONTEXT, Telemetry};
use clap::builder::FalseyValueParser;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

#[derive(clap::Args)]
pub struct Logging {
    /// JSON for `serve`, and text for the other commands, unless set
    #[arg(long, env = "BATON_LOG_FORMAT", global = true)]
    log_format: Option<LogFormat>,
    /// Log a line for each response of `serve` or `dev`
    #[arg(long, env = "BATON_ACCESS_LOG", global = true, value_parser = FalseyValueParser::new())]
    access_log: bool,
}

/// These libraries log what they send and receive, so no setting turns them on.
const SILENCED: [&str; 4] = ["reqsign", "rmcp", "tungstenite", "tokio_tungstenite"];

impl Logging {
    pub fn start(&self, usual_format: LogFormat, telemetry: Option<&Telemetry>) {
        let chosen = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,baton=info,sqlx=error"));
        let switches = [(LOG_CONTEXT, true), (ACCESS_LOG, self.access_log), (LIVE_SPANS, telemetry.is_some())];
        let filter = (switches.into_iter().chain(SILENCED.map(|target| (target, false))))
            .filter_map(|(target, is_on)| format!("{target}={}", if is_on { "info" } else { "off" }).parse().ok())
            .fold(chosen, EnvFilter::add_directive);
        let subscriber = tracing_subscriber::registry().with(telemetry.map(Telemetry::layer));
        match self.log_format.unwrap_or(usual_format) {
            LogFormat::Json => subscriber.with(json::JsonLines).with(filter).init(),
            LogFormat::Text => {
                let text = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
                let text = text.with_target(false).without_time().with_ansi(std::io::stderr().is_terminal());
                subscriber.with(text).with(filter).init()
            }
        }
    }
}
