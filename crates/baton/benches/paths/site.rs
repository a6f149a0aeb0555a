//! A private Postgres, and real servers on it with their default settings.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use baton::postgres::Embedded;
use baton_gateway::{Role, add_key, new_key};
use baton_store::{Actor, Limits, Store};
use serde_json::{Value, json};

use crate::client::Client;

pub const CLAIMS: &str = include_str!("projects/claims.agent.abl");
pub const PARROT: &str = include_str!("projects/parrot.agent.abl");
const PROJECTS: [(&str, &str); 4] = [
    ("claims", CLAIMS),
    ("diary", include_str!("projects/diary.agent.abl")),
    ("parrot", PARROT),
    ("talk", "AGENT: Talker\nGOAL: \"Talk\""),
];

pub struct Site {
    pub store: Store,
    pub key: String,
    pub database: Embedded,
    master_key: String,
}

pub struct Replica {
    child: Child,
    pub address: String,
    key: String,
}

impl Drop for Replica {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Site {
    pub async fn new() -> Site {
        let home = std::env::temp_dir().join(format!("baton-bench-{:x}", rand::random::<u64>()));
        let database = Embedded::start(&home, true).await.unwrap();
        let store = Store::connect(&database.url, 2).await.unwrap();
        store.migrate().await.unwrap();
        let mut site =
            Site { store, key: String::new(), database, master_key: baton_privacy::MasterKey::generate_encoded() };
        site.key = site.tenant("bench", Limits::default()).await;
        site
    }

    /// Gives its admin key.
    pub async fn tenant(&self, name: &str, limits: Limits) -> String {
        let ((tenant, _), key) = (self.store.ensure_tenant(name, limits).await.unwrap(), new_key());
        add_key(&self.store, tenant, Actor::CLI, &key, Role::Admin, name).await.unwrap();
        key
    }

    /// Unless it is only a router, with the projects deployed.
    pub async fn serve(&self, settings: &[(&str, &str)]) -> Replica {
        let mut command = Command::new(env!("CARGO_BIN_EXE_baton"));
        command.arg("serve").env("DATABASE_URL", &self.database.url).env("BATON_MASTER_KEY", &self.master_key);
        let command = command.env("BATON_LISTEN", "127.0.0.1:0").envs(settings.iter().copied()).stderr(Stdio::piped());
        let mut replica = Replica { child: command.spawn().unwrap(), address: String::new(), key: self.key.clone() };
        let mut log = BufReader::new(replica.child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let listening = log.find(|line| line.contains("\"listening\"")).expect("the server starts");
        replica.address = serde_json::from_str::<Value>(&listening).unwrap()["address"].as_str().unwrap().into();
        std::thread::spawn(move || log.for_each(|line| eprintln!("{line}")));
        if !settings.contains(&("BATON_ROLE", "router")) {
            for (name, source) in PROJECTS {
                deploy(&mut replica.client().await, name, source).await;
            }
        }
        replica
    }
}

pub async fn deploy(client: &mut Client, name: &str, source: &str) {
    deploy_with(client, name, source, "").await;
}

pub async fn deploy_with(client: &mut Client, name: &str, source: &str, settings: &str) {
    let files = json!({"all.agent.abl": source, "baton.toml": settings});
    client.json("POST", &format!("/v1/projects/{name}/versions"), json!({"files": files})).await;
}

impl Replica {
    pub async fn client(&self) -> Client {
        Client::connect(&self.address, &self.key).await
    }

    pub async fn clients(&self) -> Vec<Client> {
        futures::future::join_all([0; crate::load::CLIENTS].map(|_| self.client())).await
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn resident_mb(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let kb = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
        kb.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1_024.0
    }
}
