//! Accepting connections, and dropping those of clients that stall.

mod heads;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::Listener;
use futures::FutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::heads::{HEAD_BYTES, Head, LargeHeads};

/// Not counting WebSockets, which are held to their tenant's limit.
const MOST_CONNECTIONS: usize = 50_000;
/// It outlasts the 60 seconds for which most load balancers keep an idle connection.
pub const DEFAULT_IDLE_SECONDS: u16 = 75;

#[derive(Clone)]
pub struct Listeners {
    /// How long to wait for the next request.
    pub idle: Duration,
    closing: CancellationToken,
    connections: TaskTracker,
    large_heads: LargeHeads,
}

impl Default for Listeners {
    fn default() -> Listeners {
        let (closing, connections, large_heads) = Default::default();
        Listeners { idle: Duration::from_secs(DEFAULT_IDLE_SECONDS.into()), closing, connections, large_heads }
    }
}

fn tune(stream: &TcpStream) {
    _ = stream.set_nodelay(true);
    // The kernel drops a client that has taken none of its data for this long.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(stream).set_tcp_user_timeout(Some(Duration::from_secs(15)));
}

impl Listeners {
    pub async fn serve(&self, address: &str, setting: &str, app: axum::Router) -> Result<SocketAddr> {
        let failed = || format!("could not listen on {address}; set another with {setting}");
        let mut listener = TcpListener::bind(address).await.with_context(failed)?;
        // The default backlog is too short for a crowd that reconnects at once.
        socket2::SockRef::from(&listener).listen(4_096).with_context(failed)?;
        let (bound, own, room) = (listener.local_addr()?, self.clone(), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(async move {
            loop {
                let (stream, _) = Listener::accept(&mut listener).await;
                if let Ok(place) = room.clone().try_acquire_owned() {
                    let serving = own.clone().serve_connection(stream, app.clone());
                    own.connections.spawn(async move { (serving.await, place) });
                }
            }
        }));
        Ok(bound)
    }

    async fn serve_connection(self, stream: TcpStream, app: axum::Router) {
        tune(&stream);
        let (inflow, service) = (baton_gateway::Inflow::default(), TowerToHyperService::new(app));
        let head = Arc::new(Head::default());
        let (told, counted, served) = (inflow.clone(), head.clone(), head.clone());
        let stream = InspectReader::new(stream, move |bytes: &[u8]| {
            counted.received(bytes.len());
            told.received(bytes.len());
        });
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            if request.headers().contains_key(hyper::header::UPGRADE) {
                request.extensions_mut().insert(inflow.clone());
            }
            let serving = served.finished();
            service.call(request).inspect(move |_| drop(serving))
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.idle)
            .max_buf_size(HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        let mut connection = std::pin::pin!(connection);
        // A token of its own keeps connections from contending for one lock each time they wake.
        let watched = self.large_heads.unless_stalled(&head, connection.as_mut());
        if self.closing.child_token().run_until_cancelled(watched).await.is_none() {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }

    /// Stops accepting, and waits for the responses that are under way.
    pub async fn close(&self) {
        self.closing.cancel();
        self.connections.close();
        self.connections.wait().await;
    }
}
