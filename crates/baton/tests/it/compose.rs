//! The services of `docker-compose.yml`, each run as a process with the command and the settings that the file gives it.

use tokio::process::Command;

use crate::support::process::{Process, baton, finished, isolated};
use crate::support::*;

/// What the first release's file fell back to.
const PUBLIC_MASTER_KEY: &str = "dHJpYWwtb25seS1tYXN0ZXIta2V5LW5vdC1zZWNyZXQ=";
const PUBLIC_ADMIN_KEY: &str = "trial-only-admin-key-not-secret";

struct Trial {
    services: Value,
    database: String,
    keys: tempfile::TempDir,
}

impl Trial {
    async fn new() -> Trial {
        let file = std::fs::read_to_string(repository().join("docker-compose.yml")).unwrap();
        let mut file: serde_norway::Value = serde_norway::from_str(&file).unwrap();
        file.apply_merge().unwrap();
        let (database, keys) = (server::empty_database().await, tempfile::tempdir().unwrap());
        Trial { services: json!(file["services"]), database, keys }
    }

    fn key(&self, name: &str) -> String {
        std::fs::read_to_string(self.keys.path().join(name)).unwrap().trim().into()
    }

    /// `shell` is the variables that the user has set.
    fn service(&self, name: &str, shell: &[(&str, &str)]) -> Command {
        let service = &self.services[name];
        let is_mounted = service["volumes"].as_array().unwrap().contains(&json!("keys:/keys:ro"));
        assert!(is_mounted, "{name}");
        let library = repository().join("examples/library");
        let words = service["command"].as_array().cloned().unwrap_or(vec![json!("serve")]);
        let mut command = baton(&[]);
        command.args(words.iter().map(|word| word.as_str().unwrap().replace("/project", library.to_str().unwrap())));
        let settings = service["environment"].as_object().unwrap().iter();
        for (name, value) in settings.filter(|(name, _)| name.starts_with("BATON_")) {
            let value = value.as_str().unwrap();
            match value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')?.split_once(":-")) {
                Some((variable, default)) => {
                    command.env(name, shell.iter().find(|(own, _)| *own == variable).map_or(default, |set| set.1))
                }
                None => command.env(name, value.replace("/keys", self.keys.path().to_str().unwrap())),
            };
        }
        command.env("DATABASE_URL", &self.database);
        command
    }

    /// Gives the server, with the admin key that the `tenant` service shows.
    async fn up(&self, shell: &[(&str, &str)]) -> (Process, Server) {
        succeed(isolated("sh").arg(repository().join("deploy/compose/make-keys.sh")).arg(self.keys.path())).await;
        succeed(&mut self.service("migrate", shell)).await;
        let tenant: Value = serde_json::from_str(&succeed(&mut self.service("tenant", shell)).await).unwrap();
        let process = Process::spawn(&mut self.service("baton", shell));
        let line: Value = serde_json::from_str(&process.line_with("\"listening\"").await).unwrap();
        let url = format!("http://{}", line["address"].as_str().unwrap());
        succeed(self.service("deploy", shell).env("BATON_URL", &url)).await;
        (process, Server::at(url, self.database.clone(), tenant["key"].as_str().unwrap().into()))
    }
}

async fn succeed(command: &mut Command) -> String {
    let (code, output, errors) = finished(command, "").await;
    assert_eq!(code, 0, "{errors}");
    output
}

async fn sealed_conversation(server: &Server) -> Chat {
    server.deploy(&library()).await;
    let chat = server.chat().await;
    chat.say("I am kim@example.org").await;
    chat
}

async fn opens(chat: &Chat, server: &Server) -> bool {
    chat.via(&server.as_role("chat").await).transcript().await.concat().contains("kim@example.org")
}

#[tokio::test]
async fn a_trial_makes_keys_of_its_own_and_keeps_them() {
    let (trial, other) = (Trial::new().await, Trial::new().await);
    let ((process, server), _) = tokio::join!(trial.up(&[]), other.up(&[]));
    assert!(["master-key", "admin-key"].iter().all(|name| trial.key(name) != other.key(name)));
    assert_eq!(server.using(PUBLIC_ADMIN_KEY).get("/v1/keys").await.status, 401);
    let chat = sealed_conversation(&server).await;
    drop(process);

    let (_process, again) = trial.up(&[]).await;
    assert_eq!((&again.key, again.list("/v1/keys").await.len()), (&server.key, 1));
    assert!(opens(&chat, &again).await);
}

#[tokio::test]
async fn a_trial_that_began_under_the_public_keys_moves_to_its_own() {
    let trial = Trial::new().await;
    let (mut process, old) =
        trial.up(&[("BATON_MASTER_KEY", PUBLIC_MASTER_KEY), ("BATON_API_KEY", PUBLIC_ADMIN_KEY)]).await;
    assert_eq!(old.key, PUBLIC_ADMIN_KEY);
    let chat = sealed_conversation(&old).await;
    process.stop(nix::sys::signal::Signal::SIGTERM).await;
    let (code, _, errors) = finished(&mut trial.service("baton", &[]), "").await;
    assert!(code == 1 && errors.contains("BATON_MASTER_KEY"), "{errors}");

    let both = format!("{},{PUBLIC_MASTER_KEY}", trial.key("master-key"));
    succeed(baton(&["rotate-master-key"]).env("DATABASE_URL", &trial.database).env("BATON_MASTER_KEY", both)).await;
    let (_process, server) = trial.up(&[]).await;
    assert!(opens(&chat, &server).await);
    let oldest = server.list("/v1/keys").await.remove(0);
    assert_eq!(server.delete(&format!("/v1/keys/{}", oldest["id"].as_str().unwrap())).await, 204);
    assert_eq!(server.using(PUBLIC_ADMIN_KEY).get("/v1/keys").await.status, 401);
}

#[tokio::test]
async fn a_secrets_file_must_exist_and_is_never_shown() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "hush\n").unwrap();
    let help = succeed(baton(&["serve", "--help"]).env("BATON_MASTER_KEY_FILE", file.path())).await;
    assert!(help.contains("--master-key") && !help.contains("hush"), "{help}");
    let missing = file.path().with_extension("missing");
    let (code, _, errors) = finished(baton(&["serve"]).env("BATON_MASTER_KEY_FILE", missing), "").await;
    assert!(code == 2 && errors.contains("BATON_MASTER_KEY_FILE: could not read"), "{errors}");
}
