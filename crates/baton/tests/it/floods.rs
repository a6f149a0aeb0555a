//! What someone with no key can make a replica do.

use futures::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::process::Process;
use crate::support::*;

/// Sends `bytes`, and gives all that comes back before the server closes the connection.
async fn exchange(server: &Server, bytes: &str) -> String {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    let mut answer = String::new();
    let talk = async { (stream.write_all(bytes.as_bytes()).await, stream.read_to_string(&mut answer).await) };
    _ = tokio::time::timeout(std::time::Duration::from_secs(60), talk).await.expect("the server closes it");
    answer
}

#[tokio::test]
async fn wrong_keys_and_probes_that_pile_up_hold_one_connection_each() {
    let server = Server::with(&project(COUNTER), None).await;
    let chat = server.chat().await;
    chat.say("known").await;
    let lock = server.open_transaction("LOCK api_keys; SELECT FROM position_offset FOR UPDATE").await;
    let wrong = join_all((0..100).map(async |n| server.using(&format!("wrong-{n}")).get("/v1/keys").await.status));
    let probes = join_all((0..100).map(async |_| server.until_readiness_is(503).await));
    let watch = async {
        probes.await;
        let blocked =
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        assert_eq!((server.count(blocked).await, chat.transcript().await.len()), (2, 2));
        drop(lock);
    };
    assert_eq!(tokio::join!(wrong, watch).0, [401; 100]);
}

#[tokio::test]
async fn a_connection_is_closed_when_it_is_idle_or_its_headers_are_too_long() {
    let (_process, server) = Process::serve(&Server::prepared().await, &[("BATON_IDLE_SECONDS", "1")]).await;
    let head = "GET /healthz HTTP/1.1\r\nhost: test\r\n";
    assert!(exchange(&server, &format!("{head}\r\n")).await.starts_with("HTTP/1.1 200"));
    assert_eq!(exchange(&server, head).await, "");
    let with_cookie = async |bytes| exchange(&server, &format!("{head}cookie: {}\r\n\r\n", "a".repeat(bytes))).await;
    assert!(with_cookie(30_000).await.starts_with("HTTP/1.1 200"));
    assert!(!with_cookie(100_000).await.starts_with("HTTP/1.1 200"));
}
