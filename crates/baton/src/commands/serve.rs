use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use baton_privacy::MasterKey;
use baton_router::telemetry::Telemetry;
use baton_router::{Options, Role};

use crate::server::{Server, stop_signal};
use crate::settings::{Database, Outside};

/// Inside Kubernetes' default grace period of 30 seconds.
const GRACE: Duration = Duration::from_secs(25);

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, env = "BATON_ROLE", default_value = "all")]
    role: RoleName,
    #[arg(long, env = "BATON_LISTEN", default_value = "0.0.0.0:8080")]
    listen: String,
    /// 32 bytes in base64. It wraps the keys that seal protected values
    #[arg(long, env = "BATON_MASTER_KEY", hide_env_values = true)]
    master_key: String,
    /// A direct connection for LISTEN, when DATABASE_URL is a transaction pooler
    #[arg(long, env = "BATON_NOTIFY_URL", hide_env_values = true)]
    notify_url: Option<String>,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    outside: Outside,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RoleName {
    All,
    /// Serve the API, and leave turns to routers
    Gateway,
    /// Run turns, and serve only health checks
    Router,
}

pub async fn options(
    role: Role,
    database: &Database,
    notify_url: Option<String>,
    master_key: &str,
    outside: &Outside,
) -> Result<Options> {
    Ok(Options {
        role,
        master_key: MasterKey::parse(master_key).context("BATON_MASTER_KEY")?,
        outbound: outside.outbound()?,
        default_model: outside.default_model()?,
        embedder: outside.embeddings.load().await?,
        telemetry: Telemetry::from_environment().map_err(|reason| anyhow!(reason))?,
        notify_url: notify_url.unwrap_or_else(|| database.database_url.clone()),
        store: database.connect().await?,
    })
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { role, listen, master_key, notify_url, database, outside } = arguments;
    let (stop, role) = (stop_signal()?, [Role::All, Role::Gateway, Role::Router][role as usize]);
    let mut server = Server::start(options(role, &database, notify_url, &master_key, &outside).await?).await?;
    let address = server.listen(&listen).await?;
    tracing::info!(%address, ?role, "listening");
    stop.await;
    tracing::info!("shutting down");
    server.shut_down(GRACE).await;
    Ok(())
}
