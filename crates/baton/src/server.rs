//! Wires the store, the router and the gateway into a listening server.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use baton_gateway::{App, Surface};
use baton_router::{Options, Role, Router};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, timeout, timeout_at};

use crate::listener::Listeners;

pub struct Server {
    pub router: Arc<Router>,
    app: App,
    surface: Surface,
    listeners: Listeners,
}

impl Server {
    /// Starts the router. Nothing is served until [`Server::listen`].
    pub async fn start(options: Options) -> Result<Server> {
        options.store.prepare().await?;
        baton_router::check_master_key(&options.store, &options.master_key).await.context("BATON_MASTER_KEY")?;
        raise_file_limit();
        let surface = Surface { api: options.role != Role::Router, metrics: true };
        let router = Router::start(options);
        Ok(Server { app: App::new(router.clone()), router, surface, listeners: Listeners::default() })
    }

    /// For the addresses that are given afterwards.
    pub fn keep_idle_connections(&mut self, period: Duration) {
        self.listeners.idle = period;
    }

    /// Takes `/metrics` off the address that [`Server::listen`] is given afterwards.
    pub async fn listen_for_metrics(&mut self, address: &str) -> Result<SocketAddr> {
        self.surface.metrics = false;
        self.listeners
            .serve(address, "BATON_METRICS_LISTEN", self.app.routes(Surface { api: false, metrics: true }))
            .await
    }

    pub async fn listen(&self, address: &str) -> Result<SocketAddr> {
        let address = self.listeners.serve(address, "BATON_LISTEN", self.app.routes(self.surface)).await?;
        // Only a caller on this machine can reach such a server, and this is its address for them.
        if address.ip().is_loopback() && self.surface.api {
            self.router.set_public_url(&format!("http://{address}"));
        }
        Ok(address)
    }

    /// Fails readiness at once, and goes on answering for `delay`, and for up to `grace` while turns run.
    pub async fn shut_down(self, delay: Duration, grace: Duration) {
        const LAST_WORDS: Duration = Duration::from_secs(4);
        let deadline = Instant::now() + grace;
        _ = timeout_at(deadline, async {
            tokio::join!(self.router.drain(), tokio::time::sleep(delay));
            self.listeners.close().await;
            self.router.drain().await;
        })
        .await;
        _ = timeout(LAST_WORDS, self.router.stop()).await;
    }
}

/// The usual soft limit of 1,024 open files is far below what the connection limits allow.
pub fn raise_file_limit() {
    _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
}

/// Completes on Ctrl-C, SIGTERM or SIGHUP. Signals are caught from the moment this is called.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate, mut hangup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
