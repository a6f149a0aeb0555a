//! Keys and secrets, through the API.

use anyhow::Result;
use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::json;

use super::print;
use crate::client::Client;

#[derive(Args)]
pub struct Managed<T: Subcommand> {
    #[command(subcommand)]
    pub action: T,
    #[command(flatten)]
    pub client: Client,
}

#[derive(Subcommand)]
pub enum Key {
    /// Make a key. It is shown only this once
    Create {
        #[arg(long, default_value = "chat", value_parser = ["chat", "desk", "operator", "admin"])]
        role: String,
        /// What the key is for
        #[arg(long)]
        name: Option<String>,
    },
    List,
    Revoke {
        id: String,
    },
}

#[derive(Subcommand)]
pub enum Secret {
    /// Set a secret to what standard input holds
    Set {
        name: String,
    },
    List,
    Remove {
        name: String,
    },
}

pub async fn key(Managed { action, client }: Managed<Key>) -> Result<()> {
    match action {
        Key::Create { role, name } => {
            print(client.send(Method::POST, &["keys"], &[], Some(json!({"role": role, "name": name}))).await?)
        }
        Key::List => print(client.list(&["keys"]).await?),
        Key::Revoke { id } => client.send(Method::DELETE, &["keys", &id], &[], None).await.map(drop),
    }
}

pub async fn secret(Managed { action, client }: Managed<Secret>) -> Result<()> {
    match action {
        Secret::Set { name } => {
            let value = std::io::read_to_string(std::io::stdin())?;
            client
                .send(
                    Method::PUT,
                    &["secrets", &name],
                    &[],
                    Some(json!({"value": value.trim_end_matches(['\r', '\n'])})),
                )
                .await
                .map(drop)
        }
        Secret::List => print(client.list(&["secrets"]).await?),
        Secret::Remove { name } => client.send(Method::DELETE, &["secrets", &name], &[], None).await.map(drop),
    }
}
