//! Wires the store, the router and the gateway into a listening server.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use baton_router::{Options, Role, Router};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinHandle;

pub struct Server {
    pub router: Arc<Router>,
    probes_only: bool,
    serving: Option<JoinHandle<std::io::Result<()>>>,
}

impl Server {
    /// Starts the router. Nothing is served until [`Server::listen`].
    pub async fn start(options: Options) -> Result<Server> {
        options.store.prepare().await?;
        Ok(Server { probes_only: options.role == Role::Router, router: Router::start(options), serving: None })
    }

    pub async fn listen(&mut self, address: &str) -> Result<SocketAddr> {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("could not listen on {address}; set another with BATON_LISTEN"))?;
        let bound = listener.local_addr()?;
        let serving = axum::serve(
            listener.tap_io(|stream| _ = stream.set_nodelay(true)),
            baton_gateway::app(self.router.clone(), self.probes_only),
        );
        self.serving = Some(tokio::spawn(
            serving.with_graceful_shutdown(self.router.draining().clone().cancelled_owned()).into_future(),
        ));
        Ok(bound)
    }

    /// Stops taking work, and gives requests and turns up to `grace` to finish.
    pub async fn shut_down(self, grace: Duration) {
        let deadline = tokio::time::Instant::now() + grace;
        self.router.draining().cancel();
        if let Some(serving) = self.serving {
            _ = tokio::time::timeout_at(deadline, serving).await;
        }
        self.router.shut_down(deadline.saturating_duration_since(tokio::time::Instant::now())).await;
    }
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
