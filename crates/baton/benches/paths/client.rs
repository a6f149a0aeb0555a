//! A client that is lean enough to share two cores with the server that it measures.

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Message, Utf8Bytes};

/// One end of an HTTP/1.1 connection, on which every message has a `Content-Length` or no body.
pub struct Wire {
    pub stream: TcpStream,
    buffer: Vec<u8>,
}

impl Wire {
    pub fn new(stream: TcpStream) -> Wire {
        stream.set_nodelay(true).unwrap();
        Wire { stream, buffer: Vec::with_capacity(4_096) }
    }

    /// The next message's head and body. `None` once the other end has closed.
    pub async fn receive(&mut self) -> Option<(&str, &[u8])> {
        self.buffer.clear();
        let mut ends = None;
        let (head, whole) = loop {
            self.stream.read_buf(&mut self.buffer).await.ok().filter(|read| *read > 0)?;
            ends = ends.or_else(|| {
                let head = self.buffer.windows(4).position(|window| window == b"\r\n\r\n")? + 4;
                let length = str::from_utf8(&self.buffer[..head])
                    .unwrap()
                    .lines()
                    .find_map(|line| line.strip_prefix("content-length: "));
                Some((head, head + length.map_or(0, |length| length.parse().unwrap())))
            });
            if let Some(ends) = ends.filter(|(_, whole)| self.buffer.len() >= *whole) {
                break ends;
            }
        };
        Some((str::from_utf8(&self.buffer[..head]).unwrap(), &self.buffer[head..whole]))
    }
}

pub struct Client {
    wire: Wire,
    pub address: String,
    pub key: String,
}

impl Client {
    pub async fn connect(address: &str, key: &str) -> Client {
        Client { wire: Wire::new(TcpStream::connect(address).await.unwrap()), address: address.into(), key: key.into() }
    }

    pub async fn send(&mut self, method: &str, path: &str, headers: &str, body: &str) -> (u16, &str) {
        let (key, length) = (&self.key, body.len());
        let request = format!(
            "{method} {path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {key}\r\n{headers}content-length: {length}\r\n\r\n{body}"
        );
        self.wire.stream.write_all(request.as_bytes()).await.unwrap();
        let (head, body) = self.wire.receive().await.expect("the server answers");
        (head[9..12].parse().unwrap(), str::from_utf8(body).unwrap())
    }

    pub async fn succeed(&mut self, method: &str, path: &str, body: &str) -> &str {
        let (status, body) = self.send(method, path, "", body).await;
        assert!(status < 300, "{method} {path}: {body}");
        body
    }

    pub async fn json(&mut self, method: &str, path: &str, body: Value) -> Value {
        serde_json::from_str(
            self.succeed(method, path, &if body.is_null() { String::new() } else { body.to_string() }).await,
        )
        .unwrap()
    }

    /// Gives the new conversation's path.
    pub async fn start(&mut self, new: Value) -> String {
        format!("/v1/conversations/{}", self.json("POST", "/v1/conversations", new).await["id"].as_str().unwrap())
    }

    pub async fn say(&mut self, conversation: &str, text: &str, expected: &str) {
        let reply = self.succeed("POST", &format!("{conversation}/messages"), &json!({"text": text}).to_string()).await;
        assert!(reply.contains(expected), "after {text:?}: {reply}");
    }

    /// On a connection of its own, as a browser's is.
    pub async fn socket(&self, conversation: &str) -> Socket {
        let mut own = Client::connect(&self.address, &self.key).await;
        let upgrade = "connection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n";
        assert_eq!(own.send("GET", &format!("{conversation}/ws"), upgrade, "").await.0, 101);
        // Closing with a reset leaves no port waiting, of which a run would use up the machine's.
        socket2::SockRef::from(&own.wire.stream).set_linger(Some(std::time::Duration::ZERO)).unwrap();
        let small = WebSocketConfig::default().read_buffer_size(2_048);
        Socket(WebSocketStream::from_raw_socket(own.wire.stream, Role::Client, Some(small)).await)
    }
}

pub struct Socket(WebSocketStream<TcpStream>);

impl Socket {
    async fn send(&mut self, text: &str) {
        self.0.send(Message::text(json!({"type": "message", "text": text}).to_string())).await.unwrap();
    }

    async fn next(&mut self) -> Utf8Bytes {
        loop {
            if let Message::Text(event) = self.0.next().await.unwrap().unwrap() {
                assert!(!event.contains("\"error\""), "{event}");
                return event;
            }
        }
    }

    pub async fn say(&mut self, text: &str, expected: &str) {
        self.send(text).await;
        self.until_end(expected).await;
    }

    pub async fn until_first_word(&mut self, text: &str) {
        self.send(text).await;
        while !self.next().await.contains("\"delta\"") {}
    }

    pub async fn until_end(&mut self, expected: &str) {
        let mut was_said = false;
        loop {
            let event = self.next().await;
            was_said |= event.contains(expected) && event.contains("\"assistant\"");
            if event.contains("\"turn_completed\"") {
                return assert!(was_said, "no reply held {expected:?}");
            }
        }
    }
}
