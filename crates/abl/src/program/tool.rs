use serde::{Deserialize, Serialize};

use super::*;

#[derive(Clone, Debug, Default)]
pub struct Tool {
    pub name: String,
    pub span: Span,
    pub description: String,
    pub parameters: Vec<Parameter>,
    pub returns: Type,
    pub binding: Binding,
    pub headers: Vec<(String, Template)>,
    pub auth: Auth,
    pub timeout_ms: Option<u64>,
    pub retry: Retry,
    /// Failures in a row after which calls are refused, and for how many milliseconds.
    pub breaker: Option<(u32, u64)>,
    /// Whether repeating a call is harmless.
    pub read_only: bool,
    pub confirm: bool,
    /// Asks for a call's approval. It prints only parameters, and none that is hidden.
    pub confirm_prompt: Option<Template>,
    pub pii_access: PiiAccess,
    pub store_result: bool,
    pub provides: Vec<String>,
    pub on_result: Option<Block>,
    pub on_error: Option<Block>,
    pub before: Process,
    pub after: Process,
}

impl Tool {
    /// Such an endpoint takes the start of its URL from `baton.toml`.
    pub fn has_only_a_path(&self) -> bool {
        matches!(&self.binding, Binding::Http(http) if http.endpoint.source.starts_with('/'))
    }

    /// The parameter that holds a search's question: `query`, or else the first.
    pub fn search_query_name(&self) -> &str {
        let named = self.parameters.iter().find(|parameter| parameter.name == "query");
        named.or(self.parameters.first()).map_or("query", |parameter| &parameter.name)
    }

    /// What it does, in words for the user.
    pub fn action(&self) -> String {
        if self.description.is_empty() {
            self.name.replace('_', " ")
        } else {
            self.description.trim_end_matches('.').into()
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Parameter {
    pub name: String,
    pub kind: Type,
    pub description: Option<String>,
    pub required: bool,
    pub default: Option<Computed>,
    /// A model neither sees nor supplies it.
    pub hidden: bool,
}

#[derive(Clone, Debug, Default)]
pub enum Binding {
    /// Bound by name in `baton.toml`.
    #[default]
    Project,
    Http(HttpBinding),
    Mcp {
        server: String,
        tool: String,
    },
    /// Searches the project's articles whose path starts with this.
    Knowledge {
        path_prefix: String,
    },
}

/// The parameters of a search for how many passages it gives, and for the least score that they need.
pub const TOP_K: &str = "topK";
pub const SIMILARITY_THRESHOLD: &str = "similarityThreshold";

#[derive(Clone, Debug)]
pub struct HttpBinding {
    pub endpoint: Template,
    pub method: &'static str,
    pub query: Vec<(String, Template)>,
    pub body_kind: BodyKind,
    pub body: Option<Template>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyKind {
    None,
    Json,
    Form,
    Xml,
    Text,
}

/// How a request signs in. Secrets are named here and only opened as the request leaves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Auth {
    #[default]
    None,
    Bearer {
        secret: String,
    },
    /// Pairs of a header and the secret that fills it.
    Headers(Vec<(String, String)>),
    ClientCredentials(OAuthClient),
}

/// What OAuth 2.0's client credentials grant presents for a token.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuthClient {
    pub token_url: String,
    pub client_id: String,
    pub secret: String,
    #[serde(default)]
    pub scopes: Vec<String>,
    /// The API that the token is for, as Auth0 and others name it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// The same in RFC 8707, which MCP servers use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
}

impl Auth {
    /// The secret in `header`, or else as a bearer token.
    pub fn with(secret: Option<&str>, header: Option<&str>) -> Auth {
        match (secret, header) {
            (None, _) => Auth::None,
            (Some(secret), None) => Auth::Bearer { secret: secret.into() },
            (Some(secret), Some(header)) => Auth::Headers(vec![(header.into(), secret.into())]),
        }
    }

    pub fn secrets(&self) -> Vec<&str> {
        match self {
            Auth::None => Vec::new(),
            Auth::Bearer { secret } | Auth::ClientCredentials(OAuthClient { secret, .. }) => vec![secret],
            Auth::Headers(headers) => headers.iter().map(|(_, secret)| secret.as_str()).collect(),
        }
    }
}

/// The form in which a tool receives protected values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PiiAccess {
    #[default]
    Plain,
    Masked,
    Redacted,
    Tokens,
}

/// Work on a tool's arguments before the call, or on its result after it.
#[derive(Clone, Debug, Default)]
pub struct Process {
    pub compute: Vec<(String, Computed)>,
    pub require: Vec<Condition>,
    pub message: Option<Template>,
    /// A failed requirement is only recorded.
    pub proceeds: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Retry {
    pub count: u32,
    pub delay_ms: u64,
    pub max_delay_ms: Option<u64>,
    pub backoff: Backoff,
    pub jitter: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Backoff {
    #[default]
    Fixed,
    Linear,
    Exponential(f64),
}

impl Retry {
    /// The pause before each retry, in milliseconds.
    pub fn delays(self) -> impl Iterator<Item = u64> {
        const LONGEST_MS: u64 = 60_000;
        (0..self.count).map(move |attempt| {
            let factor = match self.backoff {
                Backoff::Fixed => 1.0,
                Backoff::Linear => f64::from(attempt + 1),
                Backoff::Exponential(multiplier) => multiplier.powf(attempt.into()),
            };
            ((self.delay_ms as f64 * factor) as u64).min(self.max_delay_ms.unwrap_or(LONGEST_MS))
        })
    }
}
