//! The ways out of an agent: handoffs, delegates, escalation and completion.

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Clone, Debug, Default)]
pub struct Route {
    pub to: Named,
    pub when: Option<When>,
    pub enabled_when: Option<Condition>,
    pub pass: Vec<Named>,
    pub set: Vec<Assignment>,
    pub summary: Option<(Template, Span)>,
    pub history: History,
    /// `None` when the route leaves its history to the default.
    pub history_span: Option<Span>,
    pub grants: Vec<Grant>,
    pub transcript_on_request: bool,
    pub returns: bool,
    pub on_return: Option<OnReturn>,
    pub on_failure: Option<OnFailure>,
    pub remote: Option<Remote>,
    /// The caller's required fields that the route uses, as indexes into its `gather`.
    pub needs: Vec<usize>,
    /// Set on the route of a scripted `HANDOFF` that has its own `RETURN`. Only that instruction takes it.
    pub only_at: Option<Block>,
}

impl Route {
    /// Whether it tests only the agent's values, as `WHEN: verified != true` does. Such a route comes before the later
    /// ones whatever the user wants, and is typically an identity check.
    pub fn is_gate(&self) -> bool {
        self.when.as_ref().is_some_and(|when| when.phrase.is_none() && !when.tests_intent && !when.is_fallback())
    }
    /// The names that the route itself puts into the handoff object.
    pub fn named_keys(&self) -> impl Iterator<Item = &str> {
        self.pass.iter().map(|named| named.name.as_str()).chain(self.set.iter().map(|set| set.target.as_str()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum History {
    #[default]
    Full,
    Last(usize),
    None,
    SummaryOnly,
    Auto,
}

impl std::fmt::Display for History {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            History::Full => f.write_str("full"),
            History::Last(count) => write!(f, "last_{count}"),
            History::None => f.write_str("none"),
            History::SummaryOnly => f.write_str("summary_only"),
            History::Auto => f.write_str("auto"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Grant {
    pub path: Named,
    pub writable: bool,
}

#[derive(Clone, Debug, Default)]
pub struct OnReturn {
    pub resumes_intent: bool,
    pub resume_with: Option<ResumeWith>,
    pub clear: Vec<String>,
    pub map: Vec<Mapping>,
    pub set: Vec<Assignment>,
    pub respond: Option<Reply>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ResumeWith {
    OriginalHandoffUtterance,
    LatestChildUserUtterance,
    LatestSessionUserUtterance,
    ForwardedReturnMessage,
}

#[derive(Clone, Debug)]
pub enum OnFailure {
    Continue,
    Escalate,
    /// With no text, the built-in message is said.
    Respond(Option<Template>),
}

#[derive(Clone, Debug, Default)]
pub struct Remote {
    pub protocol: RemoteProtocol,
    pub endpoint: Option<String>,
    /// The header that carries the credential, when it is not a bearer token.
    pub auth_header: Option<String>,
    pub needs_credential: bool,
    /// For each call.
    pub timeout_ms: Option<u64>,
    /// Set by `ASYNC: true`: how long the agent may take to call back.
    pub callback_within_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RemoteProtocol {
    #[default]
    A2a,
    Rest,
}

impl RemoteProtocol {
    pub fn name(self) -> &'static str {
        ["a2a", "rest"][self as usize]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Delegate {
    pub to: Named,
    pub when: Option<When>,
    pub enabled_when: Option<Condition>,
    pub purpose: Option<Template>,
    pub input: Vec<Mapping>,
    pub returns: Vec<Mapping>,
    pub result_name: String,
    pub timeout_ms: Option<u64>,
    pub on_failure: Option<OnFailure>,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, Default)]
pub struct Escalate {
    pub triggers: Vec<Trigger>,
    pub context: Vec<Named>,
    pub history: History,
    pub routing: Vec<DeskRoute>,
    pub on_human_complete: Vec<AfterHuman>,
}

#[derive(Clone, Debug)]
pub struct Trigger {
    pub when: When,
    pub reason: Template,
    pub priority: Priority,
    pub tags: Vec<String>,
    pub set: Vec<Assignment>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

impl Priority {
    pub fn parse(text: &str) -> Option<Priority> {
        Some(match (text.to_lowercase().as_str(), text.parse::<i64>()) {
            ("critical", _) | (_, Ok(..=0)) => Priority::Critical,
            ("high", _) | (_, Ok(1)) => Priority::High,
            ("medium", _) | (_, Ok(2)) => Priority::Medium,
            ("low", _) | (_, Ok(3..)) => Priority::Low,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct DeskRoute {
    pub id: Option<String>,
    pub when: Option<Condition>,
    pub connection: Option<String>,
    pub queue: Option<Template>,
    pub skills: Vec<String>,
    pub priority: Option<f64>,
    /// `post_agent: return`.
    pub returns: bool,
    pub metadata: Vec<(String, Template)>,
    pub user_info: Vec<(String, Template)>,
}

#[derive(Clone, Debug)]
pub struct AfterHuman {
    pub when: Condition,
    pub then: Block,
}

#[derive(Clone, Debug)]
pub struct Completion {
    pub when: Condition,
    pub respond: Option<Reply>,
    pub set: Vec<Assignment>,
    /// The name under which the agent's values are recorded on the trace.
    pub store: Option<String>,
    pub terminal: bool,
}
