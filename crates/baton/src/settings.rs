//! Settings that several commands share. Each is a flag and an environment variable.

use anyhow::{Context, Result, anyhow};
use baton_connect::{Certificate, IpNet, ModelTarget, Outbound, Owner};
use baton_router::telemetry::Telemetry;
use baton_store::Store;
use clap::Args;

use crate::embeddings::Embeddings;

pub const DEFAULT_CONNECTIONS: u32 = 20;

#[derive(Args)]
pub struct Database {
    /// Postgres 15 or later
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    pub database_url: String,
    /// The size of the pool that requests share
    #[arg(long, env = "BATON_DATABASE_CONNECTIONS", default_value_t = DEFAULT_CONNECTIONS, value_parser = clap::value_parser!(u32).range(2..))]
    pub database_connections: u32,
}

impl Database {
    pub async fn connect(&self) -> Result<Store> {
        Store::connect(&self.database_url, self.database_connections).await.context("could not use DATABASE_URL")
    }
}

#[derive(Args, Clone, Default)]
pub struct CaBundle {
    /// A PEM file of certificate authorities that outbound calls, downloads and telemetry trust, beside the system's
    #[arg(long = "ca-bundle", env = "BATON_CA_BUNDLE", value_name = "FILE")]
    pub ca_file: Option<std::path::PathBuf>,
}

impl CaBundle {
    fn pem(&self) -> Result<Vec<u8>> {
        let pem = self.ca_file.as_deref().map(baton_connect::read_authorities).transpose();
        Ok(pem.map_err(|reason| anyhow!("BATON_CA_BUNDLE: {reason}"))?.unwrap_or_default())
    }

    pub fn certificates(&self) -> Result<Vec<Certificate>> {
        Ok(Certificate::from_pem_bundle(&self.pem()?)?)
    }
}

#[derive(Args)]
pub struct PublicUrl {
    /// Where outside systems reach this server, such as https://baton.example.com. On a loopback address, that address unless set
    #[arg(long = "public-url", env = "BATON_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
}

impl PublicUrl {
    pub fn checked(&self) -> Result<Option<&str>> {
        let is_base = |url: url::Url| {
            let has_more = url.query().is_some() || url.fragment().is_some() || !url.username().is_empty();
            ["http", "https"].contains(&url.scheme()) && !has_more
        };
        match self.public_url.as_deref().map(str::trim).filter(|text| !text.is_empty()) {
            Some(text) if !url::Url::parse(text).is_ok_and(is_base) => {
                Err(anyhow!("BATON_PUBLIC_URL: write an address such as https://baton.example.com, with no query"))
            }
            url => Ok(url),
        }
    }
}

/// What agents can reach.
#[derive(Args, Default)]
pub struct Outside {
    /// The default model, as provider/name. The providers are openai, openai-responses, anthropic, gemini, azure, bedrock and vertex
    #[arg(long, env = "BATON_MODEL")]
    pub model: Option<String>,
    /// The model's base URL, when it is not the provider's own
    #[arg(long, env = "BATON_MODEL_URL", hide_env_values = true)]
    pub model_url: Option<String>,
    #[arg(long, env = "BATON_MODEL_API_KEY", hide_env_values = true)]
    pub model_api_key: Option<String>,
    /// What a million of its tokens cost, as in input=3,cached=0.3,output=15
    #[arg(long, env = "BATON_MODEL_PRICES")]
    pub model_prices: Option<String>,
    /// Private ranges that tools, tenants' models and remote agents may reach, as CIDRs
    #[arg(long, env = "BATON_ALLOW_OUTBOUND", value_delimiter = ',')]
    pub allow_outbound: Vec<String>,
    #[command(flatten)]
    pub embeddings: Embeddings,
}

impl Outside {
    /// The flag is declared with the embeddings, since a command that calls nothing else may still download those.
    pub fn ca_bundle(&self) -> &CaBundle {
        &self.embeddings.ca_bundle
    }

    pub fn telemetry(&self) -> Result<Option<Telemetry>> {
        Telemetry::from_environment(&self.ca_bundle().pem()?).map_err(|reason| anyhow!(reason))
    }

    pub fn allowing_loopback(mut self) -> Outside {
        self.allow_outbound.extend(["127.0.0.0/8".into(), "::1/128".into()]);
        self
    }

    /// For a conversation on this machine, whose tools may be on it too.
    pub fn live(&self) -> Result<crate::live::Live> {
        let loopback = Outside {
            allow_outbound: self.allow_outbound.clone(),
            embeddings: self.embeddings.clone(),
            ..Outside::default()
        };
        Ok(crate::live::Live {
            outbound: loopback.allowing_loopback().outbound()?.into(),
            model: self.default_model()?,
        })
    }

    pub fn default_model(&self) -> Result<Option<ModelTarget>> {
        let is_set = |value: &&String| !value.trim().is_empty();
        let Some(model) = self.model.as_ref().filter(is_set) else { return Ok(None) };
        let target =
            ModelTarget::parse(model, self.model_url.as_deref(), self.model_api_key.as_deref(), Owner::Operator);
        let mut target = target.map_err(|reason| anyhow!("BATON_MODEL: {reason}"))?;
        let prices = self.model_prices.as_ref().filter(is_set).map(|prices| prices.parse()).transpose();
        target.prices = prices.map_err(|reason| anyhow!("BATON_MODEL_PRICES: {reason}"))?;
        Ok(Some(target))
    }

    pub fn outbound(&self) -> Result<Outbound> {
        let ranges = self.allow_outbound.iter().flat_map(|ranges| ranges.split_whitespace()).map(private_range);
        Ok(Outbound::new(
            ranges.collect::<Result<_>>().context("BATON_ALLOW_OUTBOUND")?,
            self.ca_bundle().certificates()?,
        )?)
    }
}

pub fn private_range(text: &str) -> Result<IpNet> {
    let range = text.trim().parse().or_else(|_| text.trim().parse::<std::net::IpAddr>().map(IpNet::from));
    range.map_err(|_| anyhow!("`{text}` is not a range such as 10.0.0.0/8"))
}
