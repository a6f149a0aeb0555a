//! Where a call goes and in which protocol, from a base URL or from the full one that a cloud's portal shows.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::protocol::Protocol;
use super::{ModelTarget, Provider};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// For a deployment's URL that names no version.
const AZURE_VERSION: &str = "2024-10-21";

pub(super) struct Endpoint {
    pub protocol: Protocol,
    pub url: Url,
}

/// A URL's path, without the operation that it may end with.
struct Base<'a> {
    path: &'a str,
    /// The protocol that the operation belongs to.
    named: Option<Protocol>,
}

impl<'a> Base<'a> {
    fn of(path: &'a str) -> Base<'a> {
        let path = path.trim_end_matches('/');
        let operations = [
            ("/chat/completions", Protocol::Chat),
            ("/responses", Protocol::Responses),
            ("/messages", Protocol::Messages),
        ];
        let found = operations.into_iter().find_map(|(ending, protocol)| Some((path.strip_suffix(ending)?, protocol)));
        found.map_or(Base { path, named: None }, |(path, protocol)| Base { path, named: Some(protocol) })
    }

    fn before(&self, marker: &str) -> &'a str {
        self.path.split(marker).next().unwrap_or_default()
    }

    /// Providers' SDKs differ on whether a base URL includes the version, so a bare origin gets it.
    fn or(&self, version: &'a str) -> &'a str {
        if self.path.is_empty() && self.named.is_none() { version } else { self.path }
    }

    fn speaking(&self, protocol: Protocol, version: &'a str) -> (Protocol, String) {
        let path = match protocol {
            // Servers with several protocols keep this one under `/anthropic`, and its SDKs add the version.
            Protocol::Messages if self.path.ends_with("/anthropic") => format!("{}/v1/messages", self.path),
            Protocol::Messages => format!("{}/messages", self.or(version)),
            Protocol::Responses => format!("{}/responses", self.or(version)),
            _ => format!("{}/chat/completions", self.or(version)),
        };
        (protocol, path)
    }

    /// A cloud serves several protocols, and the path tells which is meant.
    fn evident(&self) -> Option<Protocol> {
        self.named.or(self.path.contains("/anthropic").then_some(Protocol::Messages))
    }
}

impl Endpoint {
    pub fn of(target: &ModelTarget, streams: bool) -> Result<Endpoint, String> {
        let given = Url::parse(target.url.as_deref().map_or_else(|| own_service(target), Ok)?).ok();
        let given = given.filter(|url| ["http", "https"].contains(&url.scheme()));
        let given = given.ok_or("a model's URL starts with http:// or https://")?;
        let base = Base::of(given.path());
        let (protocol, path) = match target.provider {
            Provider::OpenAi if target.url.is_some() => base.speaking(base.named.unwrap_or(Protocol::Chat), "/v1"),
            Provider::OpenAi | Provider::OpenAiResponses => base.speaking(Protocol::Responses, "/v1"),
            Provider::Anthropic => base.speaking(Protocol::Messages, "/v1"),
            Provider::Gemini => gemini(Base::of(base.before("/models/")).or("/v1beta"), &target.name, streams),
            Provider::Azure => azure(&base),
            Provider::Bedrock => bedrock(&base, given.host_str().unwrap_or_default(), &target.name, streams),
            Provider::Vertex => vertex(&base, target, streams)?,
        };

        let mut url = given.clone();
        url.set_path(&path);
        let has = |name: &str| given.query_pairs().any(|(own, _)| own == name);
        if protocol == Protocol::Gemini && streams && !has("alt") {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        if target.provider == Provider::Azure && path.contains("/deployments/") && !has("api-version") {
            url.query_pairs_mut().append_pair("api-version", AZURE_VERSION);
        }
        Ok(Endpoint { protocol, url })
    }
}

fn own_service(target: &ModelTarget) -> Result<&'static str, &'static str> {
    match target.provider {
        Provider::OpenAi | Provider::OpenAiResponses => Ok("https://api.openai.com"),
        Provider::Anthropic => Ok("https://api.anthropic.com"),
        Provider::Gemini => Ok("https://generativelanguage.googleapis.com"),
        Provider::Azure => Err("an `azure` model needs its URL, such as https://RESOURCE.openai.azure.com"),
        Provider::Bedrock => {
            Err("a `bedrock` model needs its URL, such as https://bedrock-runtime.REGION.amazonaws.com")
        }
        Provider::Vertex => Ok("https://aiplatform.googleapis.com"),
    }
}

fn gemini(root: &str, name: &str, streams: bool) -> (Protocol, String) {
    let name = utf8_percent_encode(name.strip_prefix("models/").unwrap_or(name), SEGMENT);
    let operation = if streams { "streamGenerateContent" } else { "generateContent" };
    (Protocol::Gemini, format!("{root}/models/{name}:{operation}"))
}

fn azure(base: &Base) -> (Protocol, String) {
    match base.evident() {
        Some(protocol) => base.speaking(protocol, "/openai/v1"),
        None if base.path.contains("/deployments/") || base.path.ends_with("/models") => {
            base.speaking(Protocol::Chat, "")
        }
        // A resource's or a project's address, or `/openai/v1` under it.
        None => (Protocol::Responses, format!("{}/openai/v1/responses", base.before("/openai"))),
    }
}

fn bedrock(base: &Base, host: &str, name: &str, streams: bool) -> (Protocol, String) {
    let is_like_openai = host.contains("bedrock-mantle.") || base.path.ends_with("/v1");
    let evident = base.evident().filter(|_| !base.path.contains("/model/"));
    if let Some(protocol) = evident.or(is_like_openai.then_some(Protocol::Chat)) {
        return base.speaking(protocol, "/v1");
    }
    let operation = if streams { "converse-stream" } else { "converse" };
    (Protocol::Converse, format!("{}/model/{}/{operation}", base.before("/model/"), utf8_percent_encode(name, SEGMENT)))
}

fn vertex(base: &Base, target: &ModelTarget, streams: bool) -> Result<(Protocol, String), String> {
    if base.path.contains("/endpoints/") || base.named.is_some() {
        return Ok(base.speaking(base.named.unwrap_or(Protocol::Chat), ""));
    }
    let root = Base::of(base.before("/publishers")).or("/v1");
    let is_claude = target.name.starts_with("claude") || base.path.contains("/publishers/anthropic");
    // Only an API key stands for a project by itself.
    let has_api_key = target.api_key.as_ref().is_some_and(|key| !key.starts_with('{'));
    if !root.contains("/projects/") && (is_claude || !has_api_key) {
        let example = "https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global";
        return Err(format!("this `vertex` model needs a URL with its project, such as {example}"));
    }
    if !is_claude {
        return Ok(gemini(&format!("{root}/publishers/google"), &target.name, streams));
    }
    const VERSIONED: &AsciiSet = &SEGMENT.remove(b'@');
    let name = utf8_percent_encode(&target.name, VERSIONED);
    let operation = if streams { "streamRawPredict" } else { "rawPredict" };
    Ok((Protocol::Messages, format!("{root}/publishers/anthropic/models/{name}:{operation}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Owner;

    /// Each line has a model, its URL or `-`, the protocol, and where a streamed call goes.
    const CASES: &str = "
        openai/m - Responses https://api.openai.com/v1/responses
        openai/m http://h:1 Chat http://h:1/v1/chat/completions
        openai/m http://h/v2/?v=7 Chat http://h/v2/chat/completions?v=7
        openai/m http://h/chat/completions Chat http://h/chat/completions
        openai-responses/m http://h/v1 Responses http://h/v1/responses
        anthropic/m - Messages https://api.anthropic.com/v1/messages
        anthropic/m http://h/v1/messages Messages http://h/v1/messages
        anthropic/m http://h/anthropic Messages http://h/anthropic/v1/messages
        gemini/models/m http://h Gemini http://h/v1beta/models/m:streamGenerateContent?alt=sse
        gemini/a?b/../c http://h/v1/models/x:generateContent Gemini http://h/v1/models/a%3Fb%2F..%2Fc:streamGenerateContent?alt=sse
        azure/d https://r.openai.azure.com/ Responses https://r.openai.azure.com/openai/v1/responses
        azure/d https://r/openai/v1/ Responses https://r/openai/v1/responses
        azure/d https://r/api/projects/p Responses https://r/api/projects/p/openai/v1/responses
        azure/d https://r/openai/responses?api-version=x Responses https://r/openai/responses?api-version=x
        azure/d https://r/openai/deployments/d/chat/completions?api-version=x Chat https://r/openai/deployments/d/chat/completions?api-version=x
        azure/d https://r/openai/deployments/d Chat https://r/openai/deployments/d/chat/completions?api-version=2024-10-21
        azure/d https://r/anthropic/v1/messages Messages https://r/anthropic/v1/messages
        bedrock/us.x-v1:0 https://b Converse https://b/model/us.x-v1%3A0/converse-stream
        bedrock/arn:aws:bedrock:r:1:profile/p https://b/model/anthropic.x/converse Converse https://b/model/arn%3Aaws%3Abedrock%3Ar%3A1%3Aprofile%2Fp/converse-stream
        bedrock/m https://b/openai/v1 Chat https://b/openai/v1/chat/completions
        bedrock/m https://bedrock-mantle.r.api.aws Chat https://bedrock-mantle.r.api.aws/v1/chat/completions
        bedrock/m https://bedrock-mantle.r.api.aws/anthropic Messages https://bedrock-mantle.r.api.aws/anthropic/v1/messages
        vertex/g - Gemini https://aiplatform.googleapis.com/v1/publishers/google/models/g:streamGenerateContent?alt=sse
        vertex/g https://v/v1/projects/p/locations/l/publishers/google/models/x:generateContent Gemini https://v/v1/projects/p/locations/l/publishers/google/models/g:streamGenerateContent?alt=sse
        vertex/claude-x@1 https://v/v1/projects/p/locations/l Messages https://v/v1/projects/p/locations/l/publishers/anthropic/models/claude-x@1:streamRawPredict
        vertex/meta/m https://v/v1/projects/p/locations/l/endpoints/openapi Chat https://v/v1/projects/p/locations/l/endpoints/openapi/chat/completions";

    #[test]
    fn a_url_as_a_portal_or_an_sdk_shows_it_leads_to_the_right_operation() {
        for case in CASES.trim().lines() {
            let [model, given, protocol, url] = case.split_whitespace().collect::<Vec<_>>()[..] else {
                panic!("{case}")
            };
            let target = ModelTarget::parse(model, Some(given).filter(|url| *url != "-"), Some("k"), Owner::Tenant);
            let found = Endpoint::of(&target.unwrap(), true).unwrap();
            assert_eq!((format!("{:?}", found.protocol).as_str(), found.url.as_str()), (protocol, url));
        }
    }

    #[test]
    fn a_model_that_cannot_be_reached_as_it_is_set_up_says_what_it_lacks() {
        let cases = [
            ("gpt", None, "provider/name"),
            ("azure/d", None, "needs its URL"),
            ("vertex/g", None, "with its project"),
            ("openai/m", Some("localhost:9000"), "starts with http"),
        ];
        for (model, url, reason) in cases {
            assert!(ModelTarget::parse(model, url, None, Owner::Operator).err().unwrap().contains(reason), "{model}");
        }
    }
}
