//! The tools that a model is offered: the agent's own, and the runtime's.

use baton_abl::program::*;
use baton_privacy::Text;
use serde_json::{Value, json};

use super::Task;
use crate::ToolSpec;
use crate::routing::{Fit, fillable, fit, open_routes};
use crate::scope::Scope;

pub(super) const EXTRACT: &str = "_extract_entities";
pub(super) const CLARIFY: &str = "__clarify_routing__";

#[derive(Clone)]
pub(crate) enum Action<'a> {
    Extract(Vec<&'a Field>),
    SetContext,
    Tool(&'a Tool),
    FetchTranscript,
    Delegate(&'a str),
    Handoff(&'a str),
    Escalate,
    Clarify,
    Digress,
    ReturnToParent,
    Finish,
    ExitStep,
}

impl Action<'_> {
    pub fn lets_model_speak(&self) -> bool {
        matches!(self, Action::Tool(_) | Action::Delegate(_) | Action::SetContext | Action::Finish | Action::ExitStep)
    }
}

/// Descriptions are in stored form until the request is built.
pub(crate) type Toolset<'a> = Vec<(ToolSpec, Action<'a>)>;

fn spec(name: &str, description: &str, parameters: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: Text::literal(description).into_stored(), parameters }
}

fn text_parameter(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

/// Providers take names of at most 64 ASCII characters.
fn tool_name(prefix: &str, agent: &str, index: usize) -> String {
    let fits =
        agent.len() + prefix.len() <= 64 && agent.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if fits { format!("{prefix}{agent}") } else { format!("{prefix}{index}") }
}

pub(crate) fn toolset<'a>(scope: &mut Scope<'a>, task: &Task) -> Toolset<'a> {
    let (agent, mut tools) = (scope.agent(), Toolset::new());
    if !matches!(task, Task::Reword(_)) {
        offer_extraction(scope, &mut tools);
        offer_digressions(scope, &mut tools);
    }
    if matches!(task, Task::Reword(_) | Task::Extract) {
        return tools;
    }
    let step = if let Task::Step(step) = task { Some(*step) } else { None };
    offer_tools(scope, step, &mut tools);
    offer_delegates(scope, &mut tools);
    offer_routes(scope, &mut tools);

    let none = || object_schema([]);
    let writable: Vec<&Variable> =
        agent.memory.session.values().filter(|variable| scope.model_may_set(&variable.name)).collect();
    if !writable.is_empty() {
        let described = |variable: &Variable| {
            let mut schema =
                if variable.kind == Type::Any { Type::String.json_schema() } else { variable.kind.json_schema() };
            variable.description.iter().for_each(|description| schema["description"] = description.as_str().into());
            schema
        };
        let schema =
            object_schema(writable.iter().map(|variable| (variable.name.as_str(), described(variable), false)));
        tools.push((spec("__set_context__", "Save values in the session's memory.", schema), Action::SetContext));
    }
    if scope.thread.transcript.is_some() {
        tools.push((
            spec("fetch_transcript", "Read the conversation that took place before it was handed to you.", none()),
            Action::FetchTranscript,
        ));
    }
    let triggers: Vec<&Trigger> = agent
        .escalate
        .iter()
        .flat_map(|escalate| &escalate.triggers)
        .filter(|trigger| trigger.when.phrase.is_some())
        .collect();
    if !triggers.is_empty() {
        let cases: Vec<String> =
            triggers.iter().map(|trigger| format!("{} ({})", trigger.reason.source, json!(trigger.priority))).collect();
        let priority = json!({"type": "string", "enum": ["low", "medium", "high", "critical"]});
        let schema =
            object_schema([("reason", text_parameter("Why a person is needed."), true), ("priority", priority, false)]);
        tools.push((
            spec(
                "__escalate__",
                &format!(
                    "Hand the conversation to a person, after trying once to help. Use it for: {}",
                    cases.join("; ")
                ),
                schema,
            ),
            Action::Escalate,
        ));
    }
    if agent.role == Some(Role::Router) {
        let schema = object_schema([("message", text_parameter("The question for the user."), true)]);
        tools.push((spec(CLARIFY, "Ask the user one question, when no route clearly fits.", schema), Action::Clarify));
    }
    if scope.thread.returns {
        tools.push((
            spec(
                "__return_to_parent__",
                "Give the conversation back, because the user wants something outside your goal.",
                none(),
            ),
            Action::ReturnToParent,
        ));
        if agent.completions.is_empty() && agent.flow.is_none() {
            let schema = object_schema([("message", text_parameter("Your last words to the user."), false)]);
            tools.push((spec("__finish__", "Your goal is met: give the conversation back.", schema), Action::Finish));
        }
    }
    if let Some(phrase) = step.and_then(|step| step.exit_when.as_ref()?.phrase.as_ref()) {
        tools.push((
            spec("__exit_step__", &format!("Go on to the next step. Call it once this is true: {phrase}"), none()),
            Action::ExitStep,
        ));
    }
    tools
}

/// Models never fill sensitive fields.
fn offer_extraction<'a>(scope: &mut Scope<'a>, tools: &mut Toolset<'a>) {
    let corrects = scope.current_form().map_or(crate::read::takes_back(scope), |form| form.corrections);
    let mut fields: Vec<&Field> = scope.current_fields().iter().collect();
    fields.retain(|field| {
        let is_open = !scope.has_value(field) || corrects || scope.thread.asked().contains(&field.name);
        let counts = field.satisfied_by.is_empty() || field.satisfied_by.contains(&Satisfier::UserInput);
        is_open
            && counts
            && field.secrecy.is_none()
            && !field.local_only
            && scope.project.program.writers.model_may_write(scope.agent(), &field.name)
            && scope.is_active(field)
    });
    if fields.is_empty() || scope.open_request().is_none_or(|heard| heard.is_summary) {
        return;
    }
    let inferable: Vec<&str> = fields
        .iter()
        .filter(|field| field.infer.is_some() && !scope.thread.counts.wrongly_inferred.contains(&field.name))
        .map(|field| field.name.as_str())
        .collect();
    let inferred = (!inferable.is_empty()).then(|| {
        let mut schema = object_schema(inferable.iter().map(|name| (*name, json!({"type": "number"}), false)));
        schema["description"] =
            "For each value that you inferred rather than read in the last message, your confidence from 0 to 1."
                .into();
        ("_inferred", schema, false)
    });
    let schema =
        object_schema(fields.iter().map(|field| (field.name.as_str(), field.json_schema(), false)).chain(inferred));
    tools.push((spec(EXTRACT, "Record the values that the user gave.", schema), Action::Extract(fields)));
}

fn offer_digressions(scope: &Scope, tools: &mut Toolset) {
    let digressions = Vec::from_iter(scope.open_digressions());
    if digressions.is_empty() || scope.open_request().is_none() {
        return;
    }
    let described = digressions.iter().map(|own| match scope.agent().intents.get(&own.intent) {
        Some(intent) => format!("{} ({})", own.intent, intent.description),
        None if own.keywords.is_empty() => own.intent.clone(),
        None => format!("{} ({})", own.intent, own.keywords.join(", ")),
    });
    let description =
        format!("Call this when the user turns to one of these topics: {}", Vec::from_iter(described).join("; "));
    let topics = indexmap::IndexSet::<&String>::from_iter(digressions.iter().map(|own| &own.intent));
    let schema = object_schema([("topic", json!({"type": "string", "enum": topics}), true)]);
    tools.push((spec("__digress__", &description, schema), Action::Digress));
}

fn offer_tools<'a>(scope: &mut Scope<'a>, step: Option<&Reasoning>, tools: &mut Toolset<'a>) {
    let agent = scope.agent();
    if agent.execution.inline_gather && !scope.missing(scope.current_fields()).is_empty() {
        return;
    }
    let is_listed = |tool: &&Tool| {
        step.and_then(|step| step.tools.as_ref())
            .is_none_or(|listed| listed.iter().any(|named| named.name == tool.name))
    };
    let mut offered: Vec<&Tool> = agent.tools.values().filter(is_listed).collect();
    if let Some(most) =
        agent.execution.pipeline.as_ref().and_then(|pipeline| pipeline.max_tools).filter(|most| offered.len() > *most)
    {
        let overlap = crate::read::overlap_with_request(scope);
        offered.sort_by_cached_key(|tool| std::cmp::Reverse(overlap(&format!("{} {}", tool.name, tool.description))));
        offered.truncate(most);
    }
    for tool in offered {
        let parameters = tool.parameters.iter().filter(|parameter| !parameter.hidden).map(|parameter| {
            let mut schema = parameter.kind.json_schema();
            parameter.description.iter().for_each(|description| schema["description"] = description.as_str().into());
            (parameter.name.as_str(), schema, parameter.required && parameter.default.is_none())
        });
        tools.push((spec(&tool.name, &tool.description, object_schema(parameters)), Action::Tool(tool)));
    }
}

fn offer_delegates<'a>(scope: &mut Scope<'a>, tools: &mut Toolset<'a>) {
    for (index, entry) in scope.agent().delegates.iter().enumerate() {
        let name = tool_name("delegate_to_", &entry.to.name, index);
        if scope.is_enabled(entry.enabled_when.as_ref()) && !tools.iter().any(|(spec, _)| spec.name == name) {
            let mut description =
                entry.purpose.as_ref().and_then(|purpose| scope.render(purpose).ok()).unwrap_or_default().0;
            entry.when.iter().for_each(|when| description.push_literal(&format!(" Use it when: {}", when.source)));
            tools.push((
                ToolSpec { name, description: description.into_stored(), parameters: object_schema([]) },
                Action::Delegate(&entry.to.name),
            ));
        }
    }
}

/// One tool for each target. A route that is plainly false now, whatever the user wants, is left out.
fn offer_routes<'a>(scope: &mut Scope<'a>, tools: &mut Toolset<'a>) {
    // After a return, only a replayed request is routed again.
    let mut routes = if scope.is_delegate() || (scope.visit.just_returned && scope.heard.is_none()) {
        Vec::new()
    } else {
        open_routes(scope)
    };
    routes.retain(|(index, route)| {
        let has_fired = scope.hops.fired.contains(&(scope.thread.agent.clone(), *index));
        !has_fired
            && (route.when.as_ref().is_some_and(|when| when.tests_intent) || !matches!(fit(scope, route), Fit::No))
    });
    for (rank, (index, route)) in routes
        .iter()
        .enumerate()
        .filter(|(rank, (_, route))| !routes[..*rank].iter().any(|(_, earlier)| earlier.to.name == route.to.name))
    {
        let entries = || routes.iter().map(|(_, route)| *route).filter(|other| other.to.name == route.to.name);
        let whens = || entries().filter_map(|route| route.when.as_ref());
        let conditions: Vec<&str> = whens()
            .map(|when| {
                if when.is_fallback() { "no other route fits" } else { when.phrase.as_deref().unwrap_or(&when.source) }
            })
            .collect();
        let description = format!(
            "[Priority {}] Hand the conversation to {}. Use it when: {}",
            rank + 1,
            route.to.name,
            conditions.join("; or: ")
        );
        let categories: Vec<&String> = scope.agent().intents.keys().collect();
        let intent = (whens().any(|when| when.tests_intent) && !categories.is_empty())
            .then(|| ("intent", json!({"type": "string", "enum": categories}), false));
        let required = |name: &str| {
            scope
                .project
                .agent(&route.to.name)
                .accepts
                .iter()
                .flatten()
                .any(|field| field.name == name && field.required)
                && scope.agent().field(name).is_none()
        };
        let fields = entries().flat_map(|route| route.pass.iter().map(move |named| (route, named.name.as_str())));
        let fields = fields.filter_map(|(route, name)| Some((name, fillable(scope, route, name)?, required(name))));
        tools.push((
            spec(
                &tool_name("handoff_to_", &route.to.name, *index),
                &description,
                object_schema(intent.into_iter().chain(fields)),
            ),
            Action::Handoff(&route.to.name),
        ));
    }
}
