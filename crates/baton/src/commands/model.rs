//! A tenant's own models, through the API, and a test of any model.

use anyhow::{Context, Result, ensure};
use baton_connect::{Finding, Prices};
use clap::Subcommand;
use reqwest::Method;
use serde_json::json;

use super::manage::Managed;
use super::print;
use crate::live::TENANT;
use crate::settings::Outside;

#[derive(Subcommand)]
pub enum Model {
    /// Add or replace a model. The one named `default` replaces the server's
    Set {
        name: String,
        /// provider/name
        model: String,
        #[arg(long)]
        model_url: Option<String>,
        #[arg(long, env = "BATON_MODEL_API_KEY", hide_env_values = true)]
        model_api_key: Option<String>,
        /// What a million tokens cost, as in input=3,cached=0.3,output=15
        #[arg(long)]
        model_prices: Option<Prices>,
    },
    List,
    Remove {
        name: String,
    },
    /// Have a model make a streamed tool call, and explain any failure
    Test {
        /// One of the tenant's models, which the server tests. With no name, BATON_MODEL is tested from this machine
        name: Option<String>,
        #[command(flatten)]
        outside: Outside,
    },
}

pub async fn run(Managed { action, client }: Managed<Model>) -> Result<()> {
    match action {
        Model::Set { name, model, model_url, model_api_key, model_prices } => {
            let settings = json!({"model": model, "url": model_url, "api_key": model_api_key, "prices": model_prices});
            client.send(Method::PUT, &["models", &name], &[], Some(settings)).await.map(drop)
        }
        Model::List => print(client.list(&["models"]).await?),
        Model::Remove { name } => client.send(Method::DELETE, &["models", &name], &[], None).await.map(drop),
        Model::Test { name: Some(name), .. } => {
            let mut test = client.send(Method::POST, &["models", &name, "test"], &[], None).await?;
            report(serde_json::from_value(test["findings"].take())?)
        }
        Model::Test { name: None, outside } => {
            let target = outside.default_model()?.context("set BATON_MODEL, or name one of the tenant's models")?;
            report(outside.outbound()?.test_model(TENANT, &target).await)
        }
    }
}

fn report(findings: Vec<Finding>) -> Result<()> {
    for Finding { ok, text } in &findings {
        print(format!("{} {text}", if *ok { "ok  " } else { "FAIL" }))?;
    }
    ensure!(findings.iter().all(|finding| finding.ok), "the model does not work with Baton as it is set up");
    Ok(())
}
