//! What the server does for browsers. The pages themselves are tested in `web/`.

use reqwest::Method;

use crate::support::*;

struct Browser {
    server: Server,
    cookie: String,
    csrf_token: String,
}

impl Browser {
    async fn signed_in(server: &Server) -> Browser {
        let answer = server.post("/v1/session", json!({})).await;
        let cookie = answer.headers["set-cookie"].to_str().unwrap();
        assert!(cookie.contains("HttpOnly; SameSite=Strict") && !cookie.contains(&server.key), "{cookie}");
        let (cookie, csrf_token) = (cookie.split(';').next().unwrap(), answer.body["csrf_token"].as_str().unwrap());
        Browser { server: server.using(""), cookie: format!("theme=dark; {cookie}"), csrf_token: csrf_token.into() }
    }

    async fn ask(&self, method: Method, path: &str, body: Value) -> server::Answer {
        let request = self.server.request(method, path).header("cookie", &self.cookie);
        Server::send(request.header("x-csrf-token", &self.csrf_token).json(&body)).await
    }

    async fn status_of(&self, path: &str) -> u16 {
        self.ask(Method::GET, path, json!({})).await.status
    }
}

#[tokio::test]
async fn a_session_has_its_keys_role_needs_its_csrf_token_and_ends_with_the_key() {
    let server = Server::with(&library(), None).await;
    let key = server.post("/v1/keys", json!({"role": "operator"})).await.body;
    let operator = server.using(key["key"].as_str().unwrap());
    let (browser, other) = (Browser::signed_in(&operator).await, Browser::signed_in(&operator).await);
    assert_eq!((browser.status_of("/v1/traces").await, browser.status_of("/v1/keys").await), (200, 403));
    assert_eq!(browser.ask(Method::POST, "/v1/session", json!({})).await.status, 401, "it cannot renew itself");

    for csrf_token in [String::new(), other.csrf_token.clone()] {
        let forged = Browser { csrf_token, server: browser.server.clone(), cookie: browser.cookie.clone() };
        let answer = forged.ask(Method::POST, "/v1/conversations", json!({"project": "test"})).await;
        assert_eq!(answer.body["code"], "csrf_token_invalid");
    }
    assert_eq!(server.list("/v1/conversations").await, [] as [Value; 0]);
    let socket = browser.server.request(Method::GET, &server.chat().await.path("/ws")).header("upgrade", "websocket");
    assert_eq!(Server::send(socket.header("cookie", &browser.cookie)).await.status, 401);

    assert_eq!(browser.ask(Method::DELETE, "/v1/session", json!({})).await.status, 204);
    assert_eq!((browser.status_of("/v1/session").await, other.status_of("/v1/session").await), (401, 200));
    server.delete(&format!("/v1/keys/{}", key["id"].as_str().unwrap())).await;
    assert_eq!(other.status_of("/v1/session").await, 401);
}

#[tokio::test]
async fn a_session_reads_a_protected_value_only_in_a_case_that_it_holds() {
    let agent = r#"AGENT: Desk
GOAL: "Escalate"
GATHER:
  email:
    TYPE: email
ESCALATE:
  triggers:
    - WHEN: email IS SET
      REASON: "Write to {{email}}"
  context_for_human: [email]
---
[desk]
reveal = ["email"]"#;
    let server = Server::with(&project(agent), None).await;
    let (browser, chat) = (Browser::signed_in(&server).await, server.chat_with(json!({"user_id": "u"})).await);
    let mut answers =
        vec![browser.ask(Method::POST, &chat.path("/messages"), json!({"text": "kim@example.org"})).await];
    let case = format!("/v1/escalations/{}", server.list("/v1/escalations").await[0]["id"].as_str().unwrap());
    assert_eq!(server.get(&case).await.body["context"]["email"], "kim@example.org");
    answers.push(browser.ask(Method::GET, &case, json!({})).await);
    let claimed = browser.ask(Method::POST, &format!("{case}/claim"), json!({"name": "Desk"})).await;
    assert_eq!(claimed.body["context"]["email"], "kim@example.org");
    for path in ["/v1/escalations".into(), chat.path("/messages"), chat.path("/agents/Desk/view")] {
        answers.push(browser.ask(Method::GET, &path, json!({})).await);
    }
    for answer in answers {
        assert!(answer.status == 200 && !answer.body.to_string().contains("kim@"), "{}", answer.body);
    }
    assert_eq!(browser.status_of("/v1/users/u/export").await, 403);
}

#[tokio::test]
async fn only_a_listed_origin_reaches_a_conversation_and_the_current_version_decides() {
    let listing = |origin: &str| {
        project(&format!(
            "AGENT: A\nGOAL: \"Ask\"\nGATHER:\n  x:\n    PROMPT: \"?\"\n---\n[frontend]\norigins = [\"{origin}\"]"
        ))
    };
    let server = Server::with(&listing("HTTPS://Shop.example.com:443/"), None).await;
    let chat = server.chat().await;
    let page = chat.via(&server.using(&chat.token().await));
    let from = async |origin: &str| Server::send(page.message("hello").header("origin", origin)).await;

    let before = chat.transcript().await;
    for origin in ["https://shop.example.com.evil.example", "http://shop.example.com", "null"] {
        assert_eq!(from(origin).await.body["code"], "origin_not_allowed");
    }
    assert_eq!(chat.transcript().await, before);
    let allowed = from("https://shop.example.com").await;
    assert!(allowed.status == 200 && allowed.headers["access-control-allow-origin"] == "https://shop.example.com");
    let listed =
        Server::send(server.request(Method::GET, "/v1/traces").header("origin", "https://shop.example.com")).await;
    assert!(listed.status == 403 && !listed.headers.contains_key("access-control-allow-origin"));

    server.deploy(&listing("https://other.example.com")).await;
    assert_eq!(from("https://shop.example.com").await.status, 403);
    assert!(!complaints(&listing("https://*.example.com")).is_empty());
}

#[tokio::test]
async fn an_agents_view_is_what_its_model_was_sent() {
    for history in ["none", "last_2", "full"] {
        let agents = format!(
            r#"AGENT: Front
GOAL: "Route"

GATHER:
  first:
    TYPE: number
  second:
    TYPE: number
HANDOFF:
  - TO: Clerk
    WHEN: first IS SET AND second IS SET
    PASS: [second]
    HISTORY: {history}
AGENT: Clerk
GOAL: "Help""#
        );
        let model = Mock::start(|_| say("Noted.")).await;
        let server = Server::with(&project(&agents), Some(&model)).await;
        let chat = server.chat().await;
        for text in ["hello", "11", "22", "and now?"] {
            chat.say(text).await;
        }
        let view = server.get(&chat.path("/agents/Clerk/view")).await.body;
        let mut shown: Vec<&str> =
            view["messages"].as_array().unwrap().iter().map(|seen| seen["text"].as_str().unwrap()).collect();
        assert_eq!(shown.pop(), Some("Noted."));
        let request = model.seen_by("Clerk").pop().unwrap();
        let mut sent = request.conversation();
        sent.retain(|text| !text.starts_with("[Notice"));
        assert_eq!(shown, sent, "{history}");
        assert_eq!(view["received"][0]["data"]["context"]["second"], 22);
    }
}

#[tokio::test]
async fn no_token_or_key_lets_its_maker_read_more() {
    let server = Server::with(&library(), None).await;
    let (chat, browser) = (server.chat().await, Browser::signed_in(&server).await);
    chat.say("write to kim@example.org").await;
    for (path, body) in [(chat.path("/tokens"), json!({})), ("/v1/keys".into(), json!({"role": "chat"}))] {
        assert_eq!(browser.ask(Method::POST, &path, body).await.status, 403);
    }
    for (role, is_plain) in [("operator", false), ("chat", true)] {
        let token = chat.via(&server.as_role(role).await).token().await;
        assert_eq!(chat.via(&server.using(&token)).transcript().await.concat().contains("kim@"), is_plain, "{role}");
    }
}

#[test]
fn the_console_knows_the_same_trace_events_as_the_server() {
    let types = std::fs::read_to_string(repository().join("crates/console/pages/types.d.ts")).unwrap();
    let members = types.lines().skip_while(|line| *line != "interface TraceData {").take_while(|line| *line != "}");
    let declared = members.filter_map(|line| Some(line.strip_prefix("  ")?.split_once(':')?.0));
    let declared: Vec<&str> = declared.filter(|name| !name.starts_with([' ', '/'])).collect();
    assert_eq!(declared, baton_engine::TraceKind::KNOWN.iter().map(|kind| kind.name()).collect::<Vec<_>>());
}
