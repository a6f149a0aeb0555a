use std::time::Duration;

use anyhow::{Context, Result};
use baton_privacy::MasterKey;
use baton_router::telemetry::Telemetry;
use baton_router::{Options, Role};
use baton_store::Route;

use crate::listener::DEFAULT_IDLE_SECONDS;
use crate::server::{Server, stop_signal};
use crate::settings::{Database, Outside, PublicUrl};

const DEFAULT_TENANT_MIB: u32 = 1024;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, env = "BATON_ROLE", default_value = "all")]
    role: RoleName,
    #[arg(long, env = "BATON_LISTEN", default_value = "0.0.0.0:8080")]
    listen: String,
    #[command(flatten)]
    public_url: PublicUrl,
    /// Serve /metrics at this address, and not at the public one
    #[arg(long, env = "BATON_METRICS_LISTEN")]
    metrics_listen: Option<String>,
    /// After SIGTERM, the least time to go on answering, while load balancers notice
    #[arg(long, env = "BATON_DRAIN_SECONDS", default_value_t = 0)]
    drain_seconds: u16,
    /// After SIGTERM, the most time to wait for running turns. Stopping takes up to 4 seconds more
    #[arg(long, env = "BATON_GRACE_SECONDS", default_value_t = 25)]
    grace_seconds: u16,
    /// How long an idle connection is kept. It must outlast the load balancer's own: Google's need over 600
    #[arg(long, env = "BATON_IDLE_SECONDS", default_value_t = DEFAULT_IDLE_SECONDS, value_parser = clap::value_parser!(u16).range(1..))]
    idle_seconds: u16,
    /// The MiB that one tenant may hold on this replica: half in loaded projects, and half in requests and turns
    #[arg(long, env = "BATON_TENANT_MEMORY", default_value_t = DEFAULT_TENANT_MIB, value_parser = clap::value_parser!(u32).range(16..))]
    tenant_memory: u32,
    /// 32 bytes in base64. It wraps the keys that seal protected values. While rotating, the new and the old, with a comma
    #[arg(long, env = "BATON_MASTER_KEY", hide_env_values = true)]
    master_key: String,
    /// A direct connection for LISTEN, when DATABASE_URL is a transaction pooler
    #[arg(long, env = "BATON_NOTIFY_URL", hide_env_values = true)]
    notify_url: Option<String>,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    pub outside: Outside,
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
    telemetry: Option<Telemetry>,
) -> Result<Options> {
    let (master_key, store) = (MasterKey::parse(master_key).context("BATON_MASTER_KEY")?, database.connect().await?);
    let direct_url = Some(database.database_url.clone()).filter(|_| store.route() == Route::Direct);
    let notify_url = notify_url.filter(|url| !url.is_empty()).or(direct_url);
    if notify_url.is_none() {
        tracing::info!(
            "DATABASE_URL is a pooler and BATON_NOTIFY_URL is not set, so replicas poll, and stream only their own turns"
        );
    }
    if store.route().wraps_statements() {
        tracing::info!(
            route = ?store.route(),
            "through this pooler a statement takes four round trips; see \"PgBouncer\" in docs/operations.md"
        );
    }
    Ok(Options {
        role,
        master_key,
        outbound: outside.outbound()?,
        default_model: outside.default_model()?,
        embedders: outside.embeddings.for_server().await?,
        telemetry,
        tenant_memory: (DEFAULT_TENANT_MIB as usize) << 20,
        notify_url,
        store,
    })
}

pub async fn run(arguments: Arguments, telemetry: Option<Telemetry>) -> Result<()> {
    let Arguments {
        role,
        tenant_memory,
        listen,
        public_url,
        metrics_listen,
        drain_seconds,
        grace_seconds,
        idle_seconds,
        master_key,
        notify_url,
        database,
        outside,
    } = arguments;
    let public_url = public_url.checked()?;
    let (stop, role) = (stop_signal()?, [Role::All, Role::Gateway, Role::Router][role as usize]);
    let options = options(role, &database, notify_url, &master_key, &outside, telemetry).await?;
    let mut server = Server::start(Options { tenant_memory: (tenant_memory as usize) << 20, ..options }).await?;
    if let Some(url) = public_url {
        server.router.set_public_url(url);
    }
    server.keep_idle_connections(Duration::from_secs(idle_seconds.into()));
    if let Some(address) = metrics_listen.filter(|address| !address.is_empty()) {
        let address = server.listen_for_metrics(&address).await?;
        tracing::info!(%address, "serving metrics");
    }
    let address = server.listen(&listen).await?;
    tracing::info!(%address, ?role, "listening");
    stop.await;
    tracing::info!("shutting down");
    server.shut_down(Duration::from_secs(drain_seconds.into()), Duration::from_secs(grace_seconds.into())).await;
    Ok(())
}
