use reqwest::Method;

use crate::support::*;

/// The roles that may not call an operation which asks for `role`.
fn refused_roles(role: &str) -> &'static [&'static str] {
    match role {
        "chat" => &["desk"],
        "desk" => &["chat"],
        "operator" => &["chat", "desk"],
        "admin" => &["chat", "desk", "operator"],
        other => panic!("{other} is no role"),
    }
}

/// A body that the operation accepts, so that only access can be the reason for a refusal.
fn valid_body(operation: &str) -> Value {
    match operation {
        "create_conversation" => json!({"project": "test"}),
        "send_message" | "send_thread_message" | "send_escalation_message" => json!({"text": "hello"}),
        "claim_escalation" => json!({"name": "Desk"}),
        "resolve_escalation" => json!({"decision": "done"}),
        "deploy_project" | "embed_articles" | "replay" => json!({"files": library()}),
        "run_conversation" | "run_thread" => json!({"threadId": "t", "runId": "r", "messages": []}),
        "create_key" => json!({"role": "chat"}),
        "set_identity_provider" => json!({"issuer": "", "client_id": "", "redirect_uri": "", "roles": {}}),
        "set_secret" => json!({"value": "another"}),
        "set_model" => json!({"model": "openai/another"}),
        _ => json!({}),
    }
}

#[test]
fn openapi_yaml_is_current() {
    let (path, generated) = (repository().join("openapi.yaml"), baton_gateway::openapi_yaml());
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == generated, "run `UPDATE_OPENAPI=1 cargo test openapi`");
}

#[tokio::test]
async fn every_operation_refuses_no_key_a_weak_role_and_another_tenant() {
    let owner = Server::with(&library(), None).await;
    let chat = owner
        .chat_with(
            json!({"user_id": "owned", "agent": "Fines_Desk", "handoff": {"member_number": "M-1", "fine_amount": 90}}),
        )
        .await;
    let escalation = owner.list("/v1/escalations").await[0]["id"].as_str().unwrap().to_owned();
    let key = owner.post("/v1/keys", json!({"role": "chat"})).await.body["id"].as_str().unwrap().to_owned();
    owner.put("/v1/secrets/owned", json!({"value": "first"})).await;
    owner.put("/v1/models/owned", json!({"model": "openai/first"})).await;
    let stranger = owner.as_tenant("second").await;
    let mut weaker = std::collections::HashMap::new();
    for role in refused_roles("admin") {
        weaker.insert(role, owner.as_role(role).await);
    }
    let foreign_token = owner.using(&owner.chat().await.token().await);
    let owned_rows = async || {
        server::dump(&owner.database)
            .await
            .lines()
            .filter(|row| row.contains(" (1,") && !row.starts_with("usage"))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let before = owned_rows().await;

    let document: Value =
        serde_norway::from_str(&std::fs::read_to_string(repository().join("openapi.yaml")).unwrap()).unwrap();
    let mut operations: Vec<_> = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, item)| {
            item.as_object().unwrap().iter().map(move |(method, operation)| (path, method, operation))
        })
        .collect();
    // These make something of the stranger's own under the same name, so they go last.
    let creates_own = |operation: &Value| {
        ["deploy_project", "embed_articles", "create_key", "set_secret", "set_model", "erase_user", "sign_in"]
            .contains(&operation["operationId"].as_str().unwrap())
    };
    operations.sort_by_key(|(_, _, operation)| (creates_own(operation), operation["operationId"] == "export_user"));
    assert!(operations.len() > 25);
    for (template, method, operation) in operations {
        let name = operation["operationId"].as_str().unwrap();
        let Some(role) = operation["security"][0]["key"][0].as_str() else {
            let has_own_token = operation["security"][0]["callback"].is_array();
            assert!(
                has_own_token
                    || ["/healthz", "/readyz", "/openapi.yaml", "/openapi.json", "/metrics"]
                        .contains(&template.as_str())
                    || template.starts_with("/v1/session/sso/"),
                "{name} asks for no key"
            );
            continue;
        };
        let id = [("conversations", &chat.id), ("escalations", &escalation), ("keys", &key)]
            .into_iter()
            .find(|(kind, _)| template.contains(kind))
            .map_or("", |(_, id)| id);
        let path = template
            .replace("{id}", id)
            .replace("{project}", "test")
            .replace("{agent}", "Fines_Desk")
            .replace("{name}", "owned")
            .replace("{version}", "1")
            .replace("/changes", "/changes?since=1")
            .replace("{user_id}", "owned");
        let ask = async |caller: &Server| {
            Server::send(
                caller
                    .request(Method::from_bytes(method.to_uppercase().as_bytes()).unwrap(), &path)
                    .json(&valid_body(name)),
            )
            .await
        };

        assert_eq!(ask(&owner.using("")).await.status, 401, "{name} with no key");
        assert_eq!(ask(&owner.using("btk_unknown")).await.status, 401, "{name} with an unknown key");
        for weak in refused_roles(role) {
            assert_eq!(ask(&weaker[weak]).await.status, 403, "{name} with the role {weak}");
        }
        assert_eq!(
            ask(&foreign_token).await.status,
            if operation["security"][1].is_null() { 403 } else { 404 },
            "{name} with another conversation's token"
        );
        if name == "follow_activity" {
            // It names nothing of the owner's, and its stream has no end.
            continue;
        }
        let answer = ask(&stranger).await;
        match &answer.body["data"] {
            Value::Array(items) => assert_eq!(
                (answer.status, items.len()),
                (200, usize::from(["list_keys", "list_audit"].contains(&name))),
                "{name} lists another tenant's things"
            ),
            _ if name == "get_usage" => assert_eq!(answer.body["total"]["turns"], 0),
            _ if name == "count_escalations" => assert_eq!(answer.body["projects"], json!([])),
            _ if name == "export_user" => assert_eq!(answer.body["conversations"], json!([])),
            _ if name == "set_identity_provider" => assert_eq!(answer.body["code"], "invalid_field"),
            _ if creates_own(operation) => assert!(answer.status < 300, "{name}: {}", answer.body),
            _ => assert_eq!(answer.status, 404, "{name} with another tenant's key"),
        }
    }
    assert_eq!(owned_rows().await, before);
}

#[tokio::test]
async fn keys_are_stored_as_hashes_and_stop_working_when_revoked() {
    let server = Server::with(&library(), None).await;
    let made = server.post("/v1/keys", json!({"role": "chat", "name": "website"})).await.body;
    let website = server.using(made["key"].as_str().unwrap());
    let token = website.chat().await.token().await;
    let dump = server::dump(&server.database).await;
    assert!(dump.contains("website") && !dump.contains(&website.key) && !dump.contains(&token));

    assert_eq!(
        Server::send(server.request(Method::DELETE, &format!("/v1/keys/{}", made["id"].as_str().unwrap())))
            .await
            .status,
        204
    );
    assert_eq!(website.get("/v1/conversations").await.status, 401);
}
