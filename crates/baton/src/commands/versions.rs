//! A project's versions, through the API.

use anyhow::Result;
use clap::Subcommand;
use reqwest::Method;
use serde_json::json;

use super::manage::Managed;
use super::print;

#[derive(Subcommand)]
pub enum Version {
    /// Print a project's versions, oldest first
    List { project: String },
    /// Make an earlier version the one that new conversations start on. Retention is never shortened
    Rollback { project: String, version: u32 },
    /// Stop a version's agents for good, and end its open conversations
    Retire {
        project: String,
        version: u32,
        /// Give its open conversations to the desk instead
        #[arg(long)]
        escalate: bool,
    },
}

pub async fn run(Managed { action, client }: Managed<Version>) -> Result<()> {
    let (project, version, action, body) = match action {
        Version::List { project } => return print(client.list(&["projects", &project, "versions"]).await?),
        Version::Rollback { project, version } => (project, version, "rollback", None),
        Version::Retire { project, version, escalate } => {
            (project, version, "retire", Some(json!({"escalate": escalate})))
        }
    };
    print(
        client.send(Method::POST, &["projects", &project, "versions", &version.to_string(), action], &[], body).await?,
    )
}
