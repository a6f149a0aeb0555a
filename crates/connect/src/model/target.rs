//! A model as an operator or a tenant sets it up.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::credentials;
use super::draft::Usage;
use super::endpoint::Endpoint;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    OpenAi,
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    Anthropic,
    Gemini,
    Azure,
    Bedrock,
    Vertex,
}

impl Provider {
    const ALL: [Provider; 7] = {
        use Provider::*;
        [OpenAi, OpenAiResponses, Anthropic, Gemini, Azure, Bedrock, Vertex]
    };

    pub fn name(self) -> &'static str {
        match self {
            Provider::OpenAi => "openai",
            Provider::OpenAiResponses => "openai-responses",
            Provider::Anthropic => "anthropic",
            Provider::Gemini => "gemini",
            Provider::Azure => "azure",
            Provider::Bedrock => "bedrock",
            Provider::Vertex => "vertex",
        }
    }
}

/// Who set a model up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    #[default]
    Tenant,
    /// The model may be at a private address, and may use the server's own cloud identity.
    Operator,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ModelTarget {
    pub provider: Provider,
    pub name: String,
    /// `None` for the provider's own service.
    pub url: Option<String>,
    pub api_key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    /// Only tenants' models are stored, so whatever is read back is a tenant's.
    #[serde(skip)]
    pub(super) owner: Owner,
}

impl ModelTarget {
    /// `model` is `provider/name`. The name goes to the provider exactly as it is written.
    pub fn parse(model: &str, url: Option<&str>, api_key: Option<&str>, owner: Owner) -> Result<ModelTarget, String> {
        let (provider, name) = model.trim().split_once('/').filter(|(_, name)| !name.is_empty()).unwrap_or_default();
        let provider = Provider::ALL.into_iter().find(|own| own.name().eq_ignore_ascii_case(provider));
        let provider = provider.ok_or_else(|| {
            let providers = Provider::ALL.map(Provider::name).join(", ");
            format!("a model is named `provider/name`, and the providers are {providers}")
        })?;
        // A value that comes from a file or a Kubernetes secret often ends with a line break.
        let set = |value: Option<&str>| value.map(str::trim).filter(|value| !value.is_empty()).map(String::from);
        let target =
            ModelTarget { provider, name: name.into(), url: set(url), api_key: set(api_key), prices: None, owner };
        credentials::Source::of(&target, &Endpoint::of(&target, true)?)?;
        Ok(target)
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.provider.name(), self.name)
    }

    /// The protocol that the model is spoken to in, and the address of a streamed call, less any credentials.
    pub fn describe(&self) -> Result<(&'static str, String), String> {
        let Endpoint { protocol, url } = Endpoint::of(self, true)?;
        Ok((protocol.name(), format!("{}{}", url.origin().ascii_serialization(), url.path())))
    }
}

/// What a million tokens cost, in the one currency that all of a tenant's models are priced in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    /// Input that is read from the provider's cache. The price of other input, unless set.
    pub cached: Option<f64>,
    /// Input that is written to that cache. The price of other input, unless set.
    pub cache_write: Option<f64>,
}

impl Prices {
    pub fn checked(self) -> Result<Prices, String> {
        const HIGHEST: f64 = 1e9;
        let mut all = [self.input, self.output].into_iter().chain(self.cached).chain(self.cache_write);
        let are_valid = all.all(|price| (0.0..=HIGHEST).contains(&price));
        if are_valid { Ok(self) } else { Err("a price is a number from 0 to a billion".into()) }
    }

    /// `None` when the provider has not said what was used.
    pub(super) fn cost(&self, usage: &Usage) -> Option<f64> {
        let (cached, written) = (usage.cached.unwrap_or(0), usage.cache_written.unwrap_or(0));
        let fresh = usage.input?.saturating_sub(cached).saturating_sub(written);
        let parts = [
            (fresh, self.input),
            (cached, self.cached.unwrap_or(self.input)),
            (written, self.cache_write.unwrap_or(self.input)),
            (usage.output?, self.output),
        ];
        Some(parts.iter().map(|(tokens, price)| f64::from(*tokens) * price).sum::<f64>() / 1e6)
    }
}

impl FromStr for Prices {
    type Err = String;

    fn from_str(text: &str) -> Result<Prices, String> {
        const FORM: &str =
            "write prices for a million tokens as `input=3,output=15`, with `cached` and `cache_write` if they differ";
        let (mut input, mut output, mut cached, mut cache_write) = (None, None, None, None);
        for part in text.split(',') {
            let (name, price) = part.split_once('=').ok_or(FORM)?;
            let slot = match name.trim() {
                "input" => &mut input,
                "output" => &mut output,
                "cached" => &mut cached,
                "cache_write" => &mut cache_write,
                _ => return Err(FORM.into()),
            };
            *slot = Some(price.trim().parse().map_err(|_| FORM)?);
        }
        Prices { input: input.ok_or(FORM)?, output: output.ok_or(FORM)?, cached, cache_write }.checked()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_token_has_its_own_price() {
        let usage = Usage {
            input: Some(1_000_000),
            cached: Some(600_000),
            cache_written: Some(100_000),
            output: Some(200_000),
        };
        let cases = [("input=2,output=10", 4.0), ("input=2, output=10, cached=0.5, cache_write=3", 3.2)];
        for (prices, cost) in cases {
            assert_eq!(prices.parse::<Prices>().unwrap().cost(&usage), Some(cost), "{prices}");
        }
        assert_eq!("input=2,output=10".parse::<Prices>().unwrap().cost(&Usage::default()), None);
        for wrong in ["", "3", "input=3", "input=3,output=-1", "input=NaN,output=1", "input=3,output=1,chached=1"] {
            assert!(wrong.parse::<Prices>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_model_stored_by_the_first_release_loads_as_a_tenants() {
        let stored = r#"{"provider":"openai","name":"m","url":null,"api_key":"k","owner":"Operator"}"#;
        let target: ModelTarget = serde_json::from_str(stored).unwrap();
        assert_eq!((target.full_name().as_str(), target.owner, target.prices), ("openai/m", Owner::Tenant, None));
    }
}
