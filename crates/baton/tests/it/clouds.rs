//! Azure, Bedrock and Vertex, with keys and with a pod's identity. Every identity service here is a stand-in on loopback.

use reqwest::Method;

use crate::support::process::Process;
use crate::support::providers::{ANSWER, answer, clock_agent};
use crate::support::*;

const VERTEX_PATH: &str = "/v1/projects/p/locations/global";

async fn prepared() -> (Server, baton_abl::Sources) {
    let tools = Mock::in_turn([Reply::json(json!({"time": "12:00"}))]).await;
    (Server::prepared().await, clock_agent(&tools, "    side_effects: false"))
}

#[tokio::test]
async fn a_tenants_key_goes_where_each_cloud_wants_it() {
    let (server, sources) = prepared().await;
    let server = server.replica(baton_router::Role::All, None).await;
    server.deploy(&sources).await;
    let cases = [
        ("azure/d", "/openai/deployments/d/chat/completions?api-version=2025-01-01", "key", "api-key", "key"),
        ("azure/d", "/", "key", "api-key", "key"),
        ("azure/claude", "/anthropic/v1/messages", "key", "x-api-key", "key"),
        ("bedrock/m", "", "ABSKkey", "authorization", "Bearer ABSKkey"),
        ("bedrock/m", "", "AKIDTENANT:se/cret", "authorization", "AWS4-HMAC-SHA256 Credential=AKIDTENANT/"),
        ("vertex/gemini", VERTEX_PATH, "key", "x-goog-api-key", "key"),
    ];
    for (name, path, key, header, value) in cases {
        let model = Mock::start(answer).await;
        server
            .put("/v1/models/default", json!({"model": name, "url": format!("{}{path}", model.url), "api_key": key}))
            .await;
        assert_eq!(server.chat().await.say("Time?").await, ANSWER, "{name} at {path}");
        assert!(model.requests().iter().all(|request| request.header(header).starts_with(value)), "{name} at {path}");
    }
}

/// Plays Microsoft Entra, AWS's STS, the EKS pod identity agent and Google's metadata server.
fn identity_service(request: &mock::Request) -> Reply {
    let expiration =
        (chrono::Utc::now() + chrono::Duration::hours(1)).to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    let presented = request.uri.clone() + &request.text();
    match request.uri.as_str() {
        uri if uri.starts_with("/pod") && request.header("authorization") == "pod-token" => Reply::json(
            json!({"AccessKeyId": "ASIAPOD", "SecretAccessKey": "s", "Token": "t", "Expiration": expiration}),
        ),
        _ if presented.contains("AssumeRoleWithWebIdentity") && presented.contains("pod-token") => {
            let credentials = format!(
                "<AccessKeyId>ASIAROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>{expiration}</Expiration>"
            );
            let result = format!(
                "<AssumeRoleWithWebIdentityResult><Credentials>{credentials}</Credentials></AssumeRoleWithWebIdentityResult>"
            );
            Reply::Raw(
                200,
                Vec::new(),
                format!("<AssumeRoleWithWebIdentityResponse>{result}</AssumeRoleWithWebIdentityResponse>"),
            )
        }
        "/tenant/oauth2/v2.0/token"
            if presented.contains("client_assertion=pod-token") && presented.contains("cognitiveservices") =>
        {
            Reply::json(json!({"access_token": "entra-token", "token_type": "Bearer", "expires_in": 3600}))
        }
        uri if uri.contains("/service-accounts/default/token") && request.header("metadata-flavor") == "Google" => {
            Reply::json(json!({"access_token": "google-token", "token_type": "Bearer", "expires_in": 3600}))
        }
        _ => Reply::status(404),
    }
}

#[tokio::test]
async fn the_operators_model_uses_the_pods_identity_and_a_tenants_never_does() {
    let (base, sources) = prepared().await;
    let home = tempfile::tempdir().unwrap();
    let token_file = home.path().join("token");
    std::fs::write(&token_file, "pod-token").unwrap();
    let (token_file, identity) = (token_file.to_str().unwrap(), Mock::start(identity_service).await);
    let pod_url = format!("{}/pod", identity.url);
    let azure = [("AZURE_TENANT_ID", "tenant"), ("AZURE_CLIENT_ID", "app"), ("AZURE_FEDERATED_TOKEN_FILE", token_file)];
    let role = [("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/baton"), ("AWS_WEB_IDENTITY_TOKEN_FILE", token_file)];
    let pod = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", pod_url.as_str()),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token_file),
    ];
    let cases = [
        ("azure/d", "", &azure[..], "Bearer entra-token"),
        ("bedrock/m", "", &role, "AWS4-HMAC-SHA256 Credential=ASIAROLE/"),
        ("bedrock/m", "", &pod, "AWS4-HMAC-SHA256 Credential=ASIAPOD/"),
        ("vertex/claude-x", VERTEX_PATH, &[], "Bearer google-token"),
    ];
    for (name, path, own, authorization) in cases {
        let model = Mock::start(answer).await;
        let url = format!("{}{path}", model.url);
        let common = [
            ("BATON_MODEL", name),
            ("BATON_MODEL_URL", &url),
            ("HOME", home.path().to_str().unwrap()),
            ("AWS_REGION", "eu-west-1"),
            ("AWS_ENDPOINT_URL_STS", &identity.url),
            ("AZURE_AUTHORITY_HOST", &identity.url),
            ("GCE_METADATA_HOST", identity.url.trim_start_matches("http://")),
        ];
        let (_process, server) = Process::serve(&base, &[&common, own].concat()).await;
        server.deploy(&sources).await;
        assert_eq!(server.chat().await.say("Time?").await, ANSWER, "{name}");
        let asked = identity.requests().len();
        assert_eq!(server.chat().await.say("Time?").await, ANSWER, "{name}");
        assert!(
            model.requests().iter().all(|request| request.header("authorization").starts_with(authorization)),
            "{name}"
        );

        let keyless = server.request(Method::PUT, "/v1/models/default").json(&json!({"model": name, "url": url}));
        assert!(Server::send(keyless).await.body["detail"].as_str().unwrap().contains("needs a key"), "{name}");
        server.put("/v1/models/default", json!({"model": "openai/m", "url": model.url})).await;
        server.chat().await.say("Time?").await;
        assert_eq!(model.requests().pop().unwrap().header("authorization"), "", "{name}");
        assert_eq!((server.delete("/v1/models/default").await, identity.requests().len()), (204, asked), "{name}");
    }
}
