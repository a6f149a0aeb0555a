//! Single sign-on with a provider that misbehaves. `web/tests/sign-on.test.js` signs in with a real one.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;

use crate::support::server::Answer;
use crate::support::*;

const SECRET: &str = "the-secret-of-the-client";

/// It gives back the code as the ID token, so a test says what the token holds.
async fn provider() -> Mock {
    Mock::start(|request| {
        let issuer = format!("http://{}", request.header("host"));
        let metadata = |issuer: &str, page: &str| {
            json!({
                "issuer": issuer,
                "authorization_endpoint": page,
                "token_endpoint": format!("{issuer}/token"),
                "jwks_uri": format!("{issuer}/keys"),
                "response_types_supported": ["code"],
                "subject_types_supported": ["public"],
                "id_token_signing_alg_values_supported": ["HS256"],
            })
        };
        let body = request.text();
        let code = body.split('&').find_map(|field| field.strip_prefix("code="));
        Reply::json(match request.uri.as_str() {
            "/token" => json!({"access_token": "unused", "token_type": "Bearer", "id_token": code}),
            path if path.ends_with("/keys") => json!({"keys": []}),
            path if path.starts_with("/scripted/") => metadata(&format!("{issuer}/scripted"), "javascript:alert(1)"),
            _ => metadata(&issuer, &format!("{issuer}/authorize")),
        })
    })
    .await
}

fn signed(claims: &Value, secret: &str) -> String {
    let parts = [&json!({"alg": "HS256"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    mac.update(parts.join(".").as_bytes());
    format!("{}.{}", parts.join("."), BASE64_URL_SAFE_NO_PAD.encode(mac.finalize().into_bytes()))
}

struct Tenant {
    server: Server,
    name: String,
    settings: Value,
}

/// A sign-in that has started: the request that finishes it, and the claims of a valid token.
struct Pending {
    finish: Value,
    claims: Value,
}

impl Tenant {
    async fn new(server: Server, provider: &Mock) -> Tenant {
        let name = server.post("/v1/session", json!({})).await.body["tenant"].as_str().unwrap().to_owned();
        let settings = json!({
            "issuer": provider.url,
            "client_id": "baton",
            "client_secret": SECRET,
            "redirect_uri": format!("{}/console/sso/{name}", server.url),
            "roles": {"admin": ["platform"]},
        });
        server.put("/v1/identity-provider", settings.clone()).await;
        Tenant { server, name, settings }
    }

    async fn start(&self) -> Pending {
        let started = self.server.using("").post("/v1/session/sso/start", json!({"tenant": self.name})).await.body;
        let url = reqwest::Url::parse(started["url"].as_str().unwrap()).unwrap();
        let query: HashMap<_, _> = url.query_pairs().collect();
        assert_eq!(query["code_challenge_method"], "S256");
        let now = chrono::Utc::now().timestamp();
        Pending {
            finish: json!({"tenant": self.name, "ticket": started["ticket"], "state": query["state"]}),
            claims: json!({
                "iss": self.settings["issuer"], "aud": "baton", "sub": "7", "iat": now, "exp": now + 300,
                "nonce": query["nonce"], "name": "Kim", "groups": ["platform"],
                "updated_at": "2020-01-01T00:00:00.000Z", "email_verified": "true",
            }),
        }
    }

    async fn finish(&self, Pending { mut finish, claims }: Pending, secret: &str) -> Answer {
        finish["code"] = signed(&claims, secret).into();
        self.server.using("").post("/v1/session/sso/finish", finish).await
    }

    async fn ask_as(&self, session: &Answer, method: Method, path: &str, body: &Value) -> Answer {
        let cookie = session.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
        let request = self.server.using("").request(method, path).header("cookie", cookie);
        Server::send(request.header("x-csrf-token", session.body["csrf_token"].as_str().unwrap()).json(body)).await
    }
}

#[tokio::test]
async fn only_a_valid_token_for_this_very_sign_in_starts_a_session() {
    let provider = provider().await;
    let tenant = Tenant::new(Server::start(None).await, &provider).await;
    for (claim, value, code) in [
        ("iss", json!(format!("{}/other", provider.url)), "identity_provider_failed"),
        ("aud", json!("another-client"), "identity_provider_failed"),
        ("exp", json!(1_000_000), "identity_provider_failed"),
        ("nonce", json!("of-another-sign-in"), "identity_provider_failed"),
        ("groups", json!(["sales"]), "no_role"),
    ] {
        let mut pending = tenant.start().await;
        pending.claims[claim] = value;
        assert_eq!(tenant.finish(pending, SECRET).await.body["code"], code, "{claim}");
    }
    assert_eq!(tenant.finish(tenant.start().await, "another-secret").await.body["code"], "identity_provider_failed");

    let other = Tenant::new(tenant.server.as_tenant("second").await, &provider).await;
    for (field, value) in [("state", "of-another-sign-in"), ("ticket", "made.up"), ("tenant", "second")] {
        let mut pending = tenant.start().await;
        pending.finish[field] = value.into();
        assert_eq!(tenant.finish(pending, SECRET).await.body["code"], "sign_in_expired", "{field}");
    }
    assert_eq!(tenant.server.count("SELECT count(*) FROM console_sessions WHERE person IS NOT NULL").await, 0);

    let session = other.finish(other.start().await, SECRET).await.body;
    assert_eq!([&session["tenant"], &session["role"], &session["identity"]["name"]], ["second", "admin", "Kim"]);
    assert!(!server::dump(&tenant.server.database).await.contains(SECRET));
}

#[tokio::test]
async fn a_person_gives_lasting_access_only_just_after_signing_in() {
    let provider = provider().await;
    let tenant = Tenant::new(Server::start(None).await, &provider).await;
    let (session, new_key) = (tenant.finish(tenant.start().await, SECRET).await, json!({"role": "chat"}));
    assert_eq!(tenant.ask_as(&session, Method::POST, "/v1/keys", &new_key).await.status, 201);
    let made = tenant.server.list("/v1/audit?action=key.created").await.pop().unwrap();
    assert_eq!((&made["actor"], &made["actor_name"]), (&session.body["identity"]["id"], &json!("Kim")));

    tenant.server.execute("UPDATE console_sessions SET expires_at = expires_at - interval '11 minutes'").await;
    // Any change of settings makes the server look its callers up again.
    tenant.server.put("/v1/secrets/any", json!({"value": "any"})).await;
    for (method, path, body) in
        [(Method::POST, "/v1/keys", &new_key), (Method::PUT, "/v1/identity-provider", &tenant.settings)]
    {
        assert_eq!(tenant.ask_as(&session, method, path, body).await.body["code"], "sign_in_too_old", "{path}");
    }
    assert_eq!(tenant.ask_as(&session, Method::GET, "/v1/keys", &json!({})).await.status, 200);
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_and_the_stored_ones_stay() {
    let other_provider = provider().await;
    let provider = provider().await;
    let tenant = Tenant::new(Server::start(None).await, &provider).await;
    let set = async |field: &str, value: Value| {
        let mut settings = tenant.settings.clone();
        settings.as_object_mut().unwrap().remove("client_secret");
        settings[field] = value;
        Server::send(tenant.server.request(Method::PUT, "/v1/identity-provider").json(&settings)).await
    };
    let stored = async || tenant.server.get("/v1/identity-provider").await.body;
    let before = stored().await;
    for (field, value, reason) in [
        ("issuer", json!(format!("{}/mistyped", provider.url)), "unexpected issuer"),
        ("issuer", json!(format!("{}/scripted", provider.url)), "must use https"),
        ("issuer", json!("accounts"), "not a URL"),
        ("redirect_uri", json!(format!("{}/console/sso/other", tenant.server.url)), "/console/sso/"),
        ("roles", json!({}), "names no group"),
        ("roles", json!({"chat": ["all"]}), "unknown field"),
    ] {
        let answer = set(field, value).await;
        assert!(answer.status == 422 && answer.body["detail"].as_str().unwrap().contains(reason), "{}", answer.body);
    }
    assert_eq!(stored().await, before);
    let audited = tenant.server.list("/v1/audit?action=identity_provider.set").await;
    assert_eq!((audited.len(), &audited[0]["details"]["roles"]), (1, &before["roles"]));

    set("groups_claim", json!("teams")).await;
    assert_eq!(stored().await["has_client_secret"], true);
    set("issuer", json!(other_provider.url)).await;
    assert_eq!(stored().await["has_client_secret"], false, "the secret goes to no other provider");
}

#[tokio::test]
async fn another_site_signs_no_one_in() {
    let server = Server::start(None).await.using("");
    let finish = json!({"tenant": "any", "ticket": "any", "code": "any", "state": "any"});
    let request = server.request(Method::POST, "/v1/session/sso/finish").header("origin", "https://example.com");
    assert_eq!(Server::send(request.json(&finish)).await.body["code"], "origin_not_allowed");
}

#[tokio::test]
async fn a_flood_of_sign_ins_is_refused_for_its_tenant_alone() {
    let provider = provider().await;
    let tenant = Tenant::new(Server::start(None).await, &provider).await;
    let other = Tenant::new(tenant.server.as_tenant("second").await, &provider).await;
    let anyone = tenant.server.using("");
    let finish = json!({"tenant": tenant.name, "ticket": "any", "code": "any", "state": "any"});
    eventually("a refusal", async || {
        let flood = (0..50).map(|_| anyone.post("/v1/session/sso/finish", finish.clone()));
        futures::future::join_all(flood).await.into_iter().find(|answer| answer.status == 429)
    })
    .await;
    assert_eq!(tenant.server.get("/v1/keys").await.status, 200);
    assert_eq!(other.finish(other.start().await, SECRET).await.status, 201);
}
