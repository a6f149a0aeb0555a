//! A project's `baton.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::program::{Auth, OAuthClient};
use crate::template::Template;
use crate::value::Value;

/// A name, with its place in the file.
pub type Name = Spanned<String>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub name: Option<String>,
    pub entry: Option<Spanned<String>>,
    pub entry_points: BTreeSet<Spanned<String>>,
    /// What customers write in, as BCP 47 tags. The first is the default. Empty means English.
    pub languages: Vec<Spanned<String>>,
    pub config: serde_json::Map<String, Value>,
    pub model: ModelSettings,
    pub pii: PiiSettings,
    pub repairs: Repairs,
    pub tools: BTreeMap<String, Endpoint>,
    /// What comes before an `endpoint` that is only a path.
    pub http: Endpoint,
    pub(crate) lookup_tables: Vec<Spanned<crate::lookup_tables::Declaration>>,
    pub mcp: BTreeMap<String, Endpoint>,
    pub remote: BTreeMap<String, Endpoint>,
    pub desk: Desk,
    pub frontend: Frontend,
    pub events: Option<Events>,
    pub retention: Option<Retention>,
    /// Outside desks, by the name that `ESCALATE` gives as its `connection`.
    pub connections: BTreeMap<String, Desk>,
    pub(crate) policy: Policies,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Policies {
    pub never: Vec<Never>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Never {
    pub field: Spanned<String>,
    pub reaches: Spanned<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    #[serde(rename = "use")]
    pub usage: ModelUse,
    pub aliases: BTreeMap<String, String>,
    /// The channels whose frontends show Markdown. On any other, a model is told to write plain text.
    pub markdown_channels: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelUse {
    #[default]
    WhenNeeded,
    Always,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PiiSettings {
    /// Credentials and `SENSITIVE` fields are protected even when this is off.
    pub detect: bool,
    pub allow: Vec<PiiKind>,
    pub patterns: BTreeMap<String, Spanned<String>>,
    /// As `TOOL.KEY`: what lies under that key in the tool's results is not searched.
    pub not_personal: Vec<Spanned<String>>,
    /// Models are shown a card's last four digits.
    pub card_endings: bool,
}

impl Default for PiiSettings {
    fn default() -> Self {
        let (allow, patterns, not_personal) = Default::default();
        PiiSettings { detect: true, allow, patterns, not_personal, card_endings: false }
    }
}

impl PiiSettings {
    pub fn protects(&self, kind: PiiKind) -> bool {
        self.detect && !self.allow.contains(&kind)
    }
}

/// The kinds of value that a project may leave plain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PiiKind {
    Name,
    Address,
    BirthDate,
    NationalId,
    BankAccount,
    Code,
    Card,
    Email,
    Phone,
    Ssn,
    Iban,
    Ip,
}

/// What Baton does by itself when a message is not the answer that an agent waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    Person,
    Cancel,
    StartOver,
    ChangeOfSubject,
    SideQuestion,
    Pause,
    Repeat,
    Skip,
    Help,
    SmallTalk,
    NotUnderstood,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Repairs {
    off: Vec<Repair>,
}

impl Repairs {
    pub fn is_on(&self, repair: Repair) -> bool {
        !self.off.contains(&repair)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Frontend {
    /// The pages that may call the project's conversations.
    pub origins: Vec<Origin>,
}

/// Where each turn is sent, for a backend that does not hold a stream open.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Events {
    #[serde(deserialize_with = "web_address")]
    pub webhook: String,
    /// The name of the secret that signs each delivery.
    pub secret: String,
}

fn web_address<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    let is_web = url::Url::parse(&text).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    if is_web {
        Ok(text)
    } else {
        Err(serde::de::Error::custom("write a whole URL, such as \"https://example.com/hooks\""))
    }
}

/// As a browser writes it in the `Origin` header.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Origin(pub String);

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Origin, Self::Error> {
        let is_bare = |url: &url::Url| url.has_host() && url.path().len() <= 1 && !text.contains(['*', '?', '#', '@']);
        let url = url::Url::parse(&text).ok().filter(is_bare);
        url.map(|url| Origin(url[..url::Position::AfterPort].into()))
            .ok_or("write a scheme and a host, with no path or wildcard, such as \"https://shop.example.com\"")
    }
}

/// Both are counted from a conversation's last activity. `None` is never.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// When an open conversation is ended.
    #[serde(deserialize_with = "period")]
    pub idle: Option<Duration>,
    /// When a conversation is erased.
    #[serde(deserialize_with = "period")]
    pub keep: Option<Duration>,
}

const DAY: Duration = Duration::from_secs(86_400);

impl Default for Retention {
    fn default() -> Self {
        Retention { idle: Some(30 * DAY), keep: None }
    }
}

fn period<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(deserializer)?.trim().to_lowercase();
    if ["never", "forever"].contains(&text.as_str()) {
        return Ok(None);
    }
    // `6m` could be minutes or months, and the wrong guess would erase conversations.
    let is_ambiguous = text.strip_suffix('m').is_some_and(|rest| rest.trim().ends_with(|c: char| c.is_ascii_digit()));
    let period = humantime::parse_duration(&text)
        .ok()
        .filter(|period| !is_ambiguous && (1..=36_600 * DAY.as_secs()).contains(&period.as_secs()));
    let advice =
        || serde::de::Error::custom("write a period such as \"30min\", \"12h\", \"90d\" or \"6months\", or \"never\"");
    period.map(|period| Some(Duration::from_secs(period.as_secs()))).ok_or_else(advice)
}

fn template<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Template>, D::Error> {
    let text = String::deserialize(deserializer)?;
    Ok(Some(Template::parse(&text).unwrap_or_else(|_| Template::literal(&text))))
}

/// Where a tool, an MCP server or a remote agent is, and how to sign in to it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    #[serde(deserialize_with = "template")]
    pub url: Option<Template>,
    /// The name of one of the tenant's secrets, sent as a bearer token unless `header` is set.
    pub secret: Option<String>,
    pub header: Option<String>,
    /// Signs in with an access token, in place of `secret`.
    pub oauth: Option<OAuthClient>,
    /// The name of the secret that signs each request to a remote agent.
    pub signing_secret: Option<Name>,
    /// Protected fields that a remote agent receives in plain form.
    pub reveal: Vec<Name>,
    /// The same for each detected value of these kinds, wherever it is in what crosses.
    pub reveal_kinds: Vec<Name>,
}

impl Endpoint {
    pub fn reveals_kind(&self, kind: &str) -> bool {
        self.reveal_kinds.iter().any(|own| own.get_ref() == kind)
    }

    /// `None` leaves it to the ABL.
    pub fn auth(&self) -> Option<Auth> {
        let with_secret = || self.secret.as_deref().map(|secret| Auth::with(Some(secret), self.header.as_deref()));
        self.oauth.clone().map(Auth::ClientCredentials).or_else(with_secret)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Desk {
    pub webhook: Option<String>,
    /// The name of the secret that signs each webhook.
    pub secret: Option<String>,
    pub reveal: Vec<Name>,
    /// Whether the holder of a case reads its names, contact details and addresses, and the fields in `reveal`.
    pub read_protected: bool,
}

impl Default for Desk {
    fn default() -> Self {
        Desk { webhook: None, secret: None, reveal: Vec::new(), read_protected: true }
    }
}
