//! A real server on a free port, with a database of its own.

use std::sync::LazyLock;
use std::time::Duration;

use baton::postgres::Embedded;
use baton_abl::Sources;
use baton_connect::ModelTarget;
use baton_gateway::{add_key, new_key};
use baton_privacy::MasterKey;
use baton_router::{Options, Role};
use baton_store::Store;
use futures::{SinkExt, StreamExt};
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite};

use super::Mock;

pub const MASTER_KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

/// `DATABASE_URL`, or else an embedded cluster that ends with this process.
static CLUSTER: LazyLock<(String, Option<Embedded>)> = LazyLock::new(|| match std::env::var("DATABASE_URL") {
    Ok(url) => (url, None),
    Err(_) => {
        let home = std::env::temp_dir().join(format!("baton-test-{:x}", rand::random::<u64>()));
        let start = move || tokio::runtime::Runtime::new().unwrap().block_on(Embedded::start(&home, true)).unwrap();
        let embedded = std::thread::spawn(start).join().unwrap();
        (embedded.url.clone(), Some(embedded))
    }
});

pub async fn empty_database() -> String {
    let (name, mut url) = (format!("baton_test_{:x}", rand::random::<u64>()), url::Url::parse(&CLUSTER.0).unwrap());
    let mut connection = PgConnection::connect(url.as_str()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.unwrap();
    url.set_path(&name);
    url.into()
}

/// Every row of every table as text, with binary columns readable too.
pub async fn dump(database: &str) -> String {
    rows_of(database, &[]).await
}

/// With no `wanted` tables, of all.
pub async fn rows_of(database: &str, wanted: &[&str]) -> String {
    let mut connection = PgConnection::connect(database).await.unwrap();
    sqlx::raw_sql("SET bytea_output = escape").execute(&mut connection).await.unwrap();
    let tables: Vec<String> = sqlx::query_scalar("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")
        .fetch_all(&mut connection)
        .await
        .unwrap();
    let mut text = String::new();
    for table in tables.into_iter().filter(|table| wanted.is_empty() || wanted.contains(&table.as_str())) {
        let rows: Vec<String> = sqlx::query_scalar(AssertSqlSafe(format!("SELECT t::text FROM {table} t")))
            .fetch_all(&mut connection)
            .await
            .unwrap();
        text.extend(rows.iter().map(|row| format!("{table} {row}\n")));
    }
    text
}

pub struct Answer {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub body: Value,
}

#[derive(Clone)]
pub struct Server {
    pub url: String,
    pub database: String,
    pub key: String,
    client: reqwest::Client,
}

impl Server {
    pub fn at(url: String, database: String, key: String) -> Server {
        Server {
            url,
            database,
            key,
            client: reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(60)).build().unwrap(),
        }
    }

    /// A migrated database with one tenant, and no server yet.
    pub async fn prepared() -> Server {
        Server::prepared_on(empty_database().await).await
    }

    pub async fn prepared_on(database: String) -> Server {
        Store::connect(&database, 2).await.unwrap().migrate().await.unwrap();
        Server::at(String::new(), database, String::new()).as_tenant("first").await
    }

    pub async fn start(model: Option<&Mock>) -> Server {
        Server::prepared().await.replica(Role::All, model).await
    }

    pub async fn with(sources: &Sources, model: Option<&Mock>) -> Server {
        let server = Server::start(model).await;
        server.deploy(sources).await;
        server
    }

    /// Another server on the same database.
    pub async fn replica(&self, role: Role, model: Option<&Mock>) -> Server {
        self.replica_with_memory(role, model, 1024).await
    }

    pub async fn replica_with_memory(&self, role: Role, model: Option<&Mock>, tenant_mib: usize) -> Server {
        let options = Options {
            role,
            store: Store::connect(&self.database, 8).await.unwrap(),
            notify_url: Some(self.database.clone()),
            master_key: MasterKey::parse(MASTER_KEY).unwrap(),
            outbound: super::outbound(),
            default_model: model.map(|mock| {
                ModelTarget::parse("openai/scripted", Some(&mock.url), None, baton_connect::Owner::Tenant).unwrap()
            }),
            embedders: None,
            telemetry: None,
            tenant_memory: tenant_mib << 20,
        };
        let address = baton::server::Server::start(options).await.unwrap().listen("127.0.0.1:0").await.unwrap();
        Server { url: format!("http://{address}"), ..self.clone() }
    }

    pub async fn as_tenant(&self, name: &str) -> Server {
        let (store, key) = (Store::connect(&self.database, 2).await.unwrap(), new_key());
        add_key(
            &store,
            store.ensure_tenant(name, Default::default()).await.unwrap().0,
            baton_store::Actor::CLI,
            &key,
            baton_gateway::Role::Admin,
            "test",
        )
        .await
        .unwrap();
        self.using(&key)
    }

    pub async fn as_role(&self, role: &str) -> Server {
        self.using(self.post("/v1/keys", json!({"role": role})).await.body["key"].as_str().unwrap())
    }

    pub fn using(&self, key: &str) -> Server {
        Server { key: key.into(), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        if self.key.is_empty() { request } else { request.bearer_auth(&self.key) }
    }

    pub async fn send(request: reqwest::RequestBuilder) -> Answer {
        let response = request.send().await.unwrap();
        Answer {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.json().await.unwrap_or_default(),
        }
    }

    pub async fn get(&self, path: &str) -> Answer {
        Server::send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Server::send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        Server::send(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) {
        assert_eq!(Server::send(self.request(Method::PUT, path).json(&body)).await.status, 204);
    }

    pub async fn delete(&self, path: &str) -> u16 {
        Server::send(self.request(Method::DELETE, path)).await.status
    }

    pub async fn metric(&self, series: &str) -> Option<f64> {
        let text = self.request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap();
        text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    pub async fn execute(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut self.connection().await).await.unwrap();
    }

    pub async fn count(&self, query: &str) -> i64 {
        sqlx::Row::get(&sqlx::raw_sql(AssertSqlSafe(query)).fetch_one(&mut self.connection().await).await.unwrap(), 0)
    }

    /// A session that has run `statements`, and keeps their transaction open until it is dropped.
    pub async fn open_transaction(&self, statements: &str) -> PgConnection {
        let mut connection = self.connection().await;
        sqlx::raw_sql(AssertSqlSafe(format!("BEGIN; {statements}"))).execute(&mut connection).await.unwrap();
        connection
    }

    pub async fn until_readiness_is(&self, status: u16) {
        super::eventually("readiness", async || (self.get("/readyz").await.status == status).then_some(())).await
    }

    async fn connection(&self) -> PgConnection {
        let options = self.database.parse::<sqlx::postgres::PgConnectOptions>().unwrap();
        PgConnection::connect_with(&options.extra_float_digits(None)).await.unwrap()
    }

    pub async fn list(&self, path: &str) -> Vec<Value> {
        let answer = self.get(path).await;
        answer.body["data"].as_array().unwrap_or_else(|| panic!("{path}: {}", answer.body)).clone()
    }

    /// Every item of a list, and the number of pages that it took.
    pub async fn pages(&self, path: &str) -> (Vec<Value>, usize) {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        for pages in 1.. {
            let mut page = self.get(&format!("{path}{cursor}")).await.body;
            items.append(page["data"].as_array_mut().unwrap());
            match page["next_cursor"].as_str() {
                Some(next) => cursor = format!("&cursor={next}"),
                None => return (items, pages),
            }
        }
        unreachable!()
    }

    /// As the project `test`.
    pub async fn deploy(&self, sources: &Sources) -> Value {
        let answer = self.post("/v1/projects/test/versions", json!({"files": sources})).await;
        assert!(answer.status < 300, "{:#}", answer.body);
        answer.body
    }

    pub async fn chat(&self) -> Chat {
        self.chat_with(json!({})).await
    }

    pub async fn chat_with(&self, mut new: Value) -> Chat {
        new["project"] = "test".into();
        let started = self.post("/v1/conversations", new).await;
        assert_eq!(started.status, 201, "{}", started.body);
        Chat {
            server: self.clone(),
            id: started.body["id"].as_str().unwrap().into(),
            greeting: texts(&started.body["messages"]),
        }
    }
}

pub fn texts(messages: &Value) -> String {
    messages
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|message| message["text"].as_str())
        .collect::<Vec<_>>()
        .join("\n")
}

#[derive(Clone)]
pub struct Chat {
    pub server: Server,
    pub id: String,
    pub greeting: String,
}

impl Chat {
    pub fn via(&self, server: &Server) -> Chat {
        Chat { server: server.clone(), ..self.clone() }
    }

    pub fn path(&self, rest: &str) -> String {
        format!("/v1/conversations/{}{rest}", self.id)
    }

    pub fn message(&self, text: &str) -> reqwest::RequestBuilder {
        self.server.request(Method::POST, &self.path("/messages")).json(&json!({"text": text}))
    }

    pub async fn say(&self, text: &str) -> String {
        let answer = Server::send(self.message(text)).await;
        assert_eq!(answer.status, 200, "{}", answer.body);
        texts(&answer.body["messages"])
    }

    /// Returns once the message is stored.
    pub async fn leave(&self, text: &str) {
        assert_eq!(Server::send(self.message(text).header("prefer", "respond-async")).await.status, 202);
    }

    pub async fn transcript(&self) -> Vec<String> {
        self.server
            .list(&self.path("/messages?limit=1000"))
            .await
            .iter()
            .map(|message| message["text"].as_str().unwrap().into())
            .collect()
    }

    pub async fn events(&self, kind: &str) -> Vec<Value> {
        self.server
            .list(&format!("/v1/traces?conversation_id={}&type={kind}", self.id))
            .await
            .iter()
            .map(|event| event["data"].clone())
            .collect()
    }

    pub async fn token(&self) -> String {
        self.server.post(&self.path("/tokens"), json!({})).await.body["token"].as_str().unwrap().into()
    }

    /// Connects as a browser does, with a token as a subprotocol.
    pub async fn socket(&self, query: &str) -> Socket {
        let mut request = format!("{}{}{query}", self.server.url.replace("http", "ws"), self.path("/ws"))
            .into_client_request()
            .unwrap();
        request
            .headers_mut()
            .insert("sec-websocket-protocol", format!("baton, {}", self.token().await).parse().unwrap());
        Socket(tokio_tungstenite::connect_async(request).await.unwrap().0)
    }
}

pub struct Socket(WebSocketStream<MaybeTlsStream<tokio::net::TcpStream>>);

impl Socket {
    pub async fn send(&mut self, frame: Value) {
        self.0.send(tungstenite::Message::text(frame.to_string())).await.unwrap();
    }

    pub async fn next(&mut self) -> Value {
        loop {
            if let tungstenite::Message::Text(text) =
                tokio::time::timeout(Duration::from_secs(60), self.0.next()).await.unwrap().unwrap().unwrap()
            {
                return serde_json::from_str(&text).unwrap();
            }
        }
    }

    pub async fn close_code(&mut self) -> u16 {
        match self.0.next().await {
            Some(Ok(tungstenite::Message::Close(Some(frame)))) => frame.code.into(),
            other => panic!("the socket gave {other:?}"),
        }
    }

    /// The events up to the end of the next turn.
    pub async fn turn(&mut self) -> Vec<Value> {
        let mut events = vec![self.next().await];
        while events.last().unwrap()["type"] != "turn_completed" {
            events.push(self.next().await);
        }
        events
    }

    pub async fn say(&mut self, text: &str) -> Vec<Value> {
        self.send(json!({"type": "message", "text": text})).await;
        self.turn().await
    }
}
