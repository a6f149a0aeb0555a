//! A client that connects in the middle of a reply.

use axum::body::Body;
use baton_router::Role;
use futures::channel::mpsc;

use crate::support::server::Socket;
use crate::support::*;

/// A model whose one reply is written piece by piece, and lasts until the sender is dropped.
async fn slow_model() -> (String, mpsc::UnboundedSender<String>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (pieces, written) = mpsc::unbounded::<String>();
    let written = std::sync::Arc::new(std::sync::Mutex::new(Some(written)));
    let answer = async move || {
        let chunk = |text| Ok::<_, String>(format!("data: {}\n\n", json!({"choices": [{"delta": {"content": text}}]})));
        let chunks = futures::StreamExt::map(written.lock().unwrap().take().unwrap(), chunk);
        ([("content-type", "text/event-stream")], Body::from_stream(chunks))
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (url, pieces)
}

/// Adds the socket's deltas to `text` until it has `wanted`.
async fn read_until(socket: &mut Socket, text: &mut String, wanted: &str) {
    while !text.contains(wanted) {
        let event = socket.next().await;
        assert_eq!(event["type"], "delta", "{event}");
        *text += event["text"].as_str().unwrap();
    }
}

#[tokio::test]
async fn a_late_client_on_any_replica_gets_the_message_and_the_whole_text_once() {
    let (url, pieces) = slow_model().await;
    let mut model = Mock::in_turn([say("")]).await;
    model.url = url;
    let server = Server::with(&project("AGENT: Talker\nGOAL: \"Answer\""), Some(&model)).await;
    let gateway = server.replica(Role::Gateway, None).await;
    let chat = server.chat().await;
    let mut clients = vec![(chat.socket("").await, String::new())];
    chat.leave("I am kim@example.org, card 4111 1111 1111 1111").await;
    // It takes several hints.
    let opening = format!("{}so far, and then ", "Schön. ".repeat(400));
    pieces.unbounded_send(opening.clone()).unwrap();
    let (first, text) = &mut clients[0];
    read_until(first, text, "so far").await;

    for replica in [&server, &gateway, &gateway] {
        let (mut socket, mut text) = (chat.via(replica).socket("?running=true").await, String::new());
        let running = socket.next().await;
        let said = running["text"].as_str().unwrap();
        assert_eq!((&running["type"], &running["turn"]), (&json!("turn_running"), &json!(1)));
        assert!(said.starts_with("I am kim@example.org") && !said.contains("4111 1111"), "{said}");
        read_until(&mut socket, &mut text, "so far").await;
        clients.push((socket, text));
    }
    pieces.unbounded_send("the rest of it follows ".into()).unwrap();
    for (socket, text) in &mut clients {
        read_until(socket, text, "the rest").await;
        assert!(text.starts_with(&format!("{opening}the rest")), "{text}");
    }
}

#[tokio::test]
async fn with_no_turn_running_a_socket_only_answers_its_ping() {
    let chat = Server::with(&project(COUNTER), None).await.chat().await;
    let mut socket = chat.socket("?running=true").await;
    socket.send(json!({"type": "ping"})).await;
    assert_eq!(socket.next().await, json!({"type": "pong"}));
}
