//! A scripted HTTP server that records what it is sent. It plays a model, a tool, a desk or a collector.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub uri: String,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    pub json: Value,
}

impl Request {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn system(&self) -> &str {
        self.json["messages"][0]["content"].as_str().unwrap_or_default()
    }

    pub fn is_for(&self, agent: &str) -> bool {
        self.system().starts_with(&format!("You are {agent},"))
    }

    pub fn last(&self) -> &Value {
        self.json["messages"].as_array().unwrap().last().unwrap()
    }

    pub fn last_text(&self) -> &str {
        self.last()["content"].as_str().unwrap_or_default()
    }

    pub fn follows_tool(&self) -> bool {
        self.last()["role"] == "tool"
    }

    /// The user's and the assistants' own words, without the runtime's notices.
    pub fn conversation(&self) -> Vec<&str> {
        let spoken = self.json["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["role"] == "user" || message["role"] == "assistant");
        spoken
            .filter_map(|message| message["content"].as_str())
            .filter(|text| !text.is_empty() && !text.starts_with("[Notice from the runtime"))
            .collect()
    }

    pub fn tool(&self, name: &str) -> Option<&Value> {
        self.json["tools"].as_array()?.iter().map(|tool| &tool["function"]).find(|tool| tool["name"] == name)
    }
}

#[derive(Clone)]
pub enum Reply {
    /// A model's text and calls, in OpenAI's protocol.
    Model(String, Vec<(String, Value)>),
    Raw(u16, Vec<(&'static str, String)>, String),
    /// A content type, and a body that is not text.
    Binary(&'static str, Vec<u8>),
    After(Duration, Box<Reply>),
    /// Waits for [`Mock::release`].
    Held(Box<Reply>),
}

pub fn say(text: &str) -> Reply {
    Reply::Model(text.into(), Vec::new())
}

pub fn call(tool: &str, arguments: Value) -> Reply {
    Reply::Model(String::new(), vec![(tool.into(), arguments)])
}

impl Reply {
    pub fn json(value: Value) -> Reply {
        Reply::Raw(200, vec![("content-type", "application/json".into())], value.to_string())
    }

    pub fn status(status: u16) -> Reply {
        Reply::Raw(status, Vec::new(), "{}".into())
    }

    pub fn error(status: u16, body: Value) -> Reply {
        Reply::Raw(status, vec![("content-type", "application/json".into())], body.to_string())
    }

    pub fn events(events: impl IntoIterator<Item = String>) -> Reply {
        Reply::Raw(
            200,
            vec![("content-type", "text/event-stream".into())],
            events.into_iter().map(|event| event + "\n\n").collect(),
        )
    }

    pub fn after(self, ms: u64) -> Reply {
        Reply::After(Duration::from_millis(ms), self.into())
    }

    pub fn held(self) -> Reply {
        Reply::Held(self.into())
    }

    pub fn and_call(self, tool: &str, arguments: Value) -> Reply {
        let Reply::Model(text, calls) = self else { panic!("only a model calls tools") };
        Reply::Model(text, [calls, vec![(tool.into(), arguments)]].concat())
    }
}

/// A stream gives three characters at a time, so that every value and token is split.
fn in_openai_form(text: &str, calls: &[(String, Value)], streams: bool) -> Reply {
    let call = |(index, (name, arguments)): (usize, &(String, Value))| json!({"index": index, "id": format!("provider_{index}"), "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
    let (calls, usage): (Vec<Value>, _) = (
        calls.iter().enumerate().map(call).collect(),
        json!({"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}),
    );
    let finish = if calls.is_empty() { "stop" } else { "tool_calls" };
    if !streams {
        return Reply::json(
            json!({"model": "scripted", "choices": [{"index": 0, "message": {"role": "assistant", "content": text, "tool_calls": calls}, "finish_reason": finish}], "usage": usage}),
        );
    }
    let characters: Vec<char> = text.chars().collect();
    let deltas = characters
        .chunks(3)
        .map(|chunk| json!({"content": String::from_iter(chunk)}))
        .chain(calls.iter().map(|call| json!({"tool_calls": [call]})));
    let chunks = deltas.map(|delta| json!({"choices": [{"index": 0, "delta": delta}]}));
    let ending = [
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}),
        json!({"choices": [], "usage": usage}),
    ];
    Reply::events(chunks.chain(ending).map(|chunk| format!("data: {chunk}")).chain(["data: [DONE]".into()]))
}

#[derive(Clone)]
pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    gate: Arc<Semaphore>,
    /// Served as its A2A agent card. A request for that is neither scripted nor recorded.
    card: Arc<Mutex<Option<Value>>>,
}

impl Mock {
    pub async fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Mock {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Mock {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
            gate: Semaphore::new(0).into(),
            card: Arc::default(),
        };
        let (own, script) = (mock.clone(), Arc::new(script));
        let answer = async move |method: Method, uri: Uri, headers: HeaderMap, bytes: Bytes| {
            let request = Request {
                method,
                uri: uri.to_string(),
                headers,
                json: serde_json::from_slice(&bytes).unwrap_or_default(),
                bytes,
            };
            let streams = request.json["stream"] == true;
            let mut reply;
            if request.uri.ends_with("/.well-known/agent-card.json") {
                reply = own.card.lock().unwrap().clone().map_or(Reply::status(404), Reply::json);
            } else {
                reply = script(&request);
                own.requests.lock().unwrap().push(request);
            }
            loop {
                reply = match reply {
                    Reply::Model(text, calls) => in_openai_form(&text, &calls, streams),
                    Reply::After(pause, next) => {
                        tokio::time::sleep(pause).await;
                        *next
                    }
                    Reply::Held(next) => {
                        drop(own.gate.acquire().await);
                        *next
                    }
                    Reply::Binary(kind, body) => {
                        return Response::builder().header("content-type", kind).body(Body::from(body)).unwrap();
                    }
                    Reply::Raw(status, headers, body) => {
                        let response =
                            headers.into_iter().fold(Response::builder().status(status), |response, (name, value)| {
                                response.header(name, value)
                            });
                        return response.body(Body::from(body)).unwrap();
                    }
                }
            }
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        mock
    }

    /// Gives these replies in order, and then the last one again.
    pub async fn in_turn(replies: impl IntoIterator<Item = Reply>) -> Mock {
        let replies = Mutex::new(std::collections::VecDeque::from_iter(replies));
        Mock::start(move |_| {
            let mut replies = replies.lock().unwrap();
            if replies.len() > 1 { replies.pop_front().unwrap() } else { replies[0].clone() }
        })
        .await
    }

    pub fn with_card(self, card: Value) -> Mock {
        *self.card.lock().unwrap() = Some(card);
        self
    }

    pub fn release(&self) {
        self.gate.add_permits(1);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub async fn received(&self, count: usize) -> Vec<Request> {
        super::eventually("requests to a mock", async || {
            Some(self.requests()).filter(|requests| requests.len() >= count)
        })
        .await
    }

    /// The requests that this agent's model got. There must be one, or a test of what it never saw would prove nothing.
    pub fn seen_by(&self, agent: &str) -> Vec<Request> {
        let own: Vec<Request> = self.requests().into_iter().filter(|request| request.is_for(agent)).collect();
        assert!(!own.is_empty(), "{agent}'s model was never called");
        own
    }

    pub fn text_seen_by(&self, agent: &str) -> String {
        self.seen_by(agent).iter().map(Request::text).collect()
    }
}
