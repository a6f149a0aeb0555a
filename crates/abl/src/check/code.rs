//! What scripted actions and rules refer to: steps, tools and other agents.

use std::collections::HashSet;

use super::find_agent;
use crate::diagnostic::Diagnostics;
use crate::program::*;
use crate::{Program, Span};

pub(super) fn check(program: &Program, agent: &Agent, is_entry: bool, report: &mut Diagnostics) {
    for Instruction { op, span } in &agent.code {
        match op {
            Op::Goto(step) if !agent.flow.as_ref().is_some_and(|flow| flow.steps.contains_key(step)) => {
                let steps = agent.flow.iter().flat_map(|flow| flow.steps.keys()).map(String::as_str);
                report
                    .error("UNKNOWN_STEP", *span, format!("there is no step `{step}`"))
                    .suggest(step, steps.chain(["COMPLETE", "ESCALATE"]));
            }
            Op::Handoff(to)
                if !agent.lookups().routed_to.contains(to)
                    && find_agent(program, to, *span, "INVALID_HANDOFF_TARGET", report).is_some() =>
            {
                report
                    .notice(
                        "HANDOFF_WITHOUT_ROUTE",
                        *span,
                        format!("`{to}` has no entry under `HANDOFF`, so it gets the conversation and no fields"),
                    )
                    .help("add an entry to say what crosses");
            }
            Op::Delegate { to, .. } if !agent.lookups().delegates.contains_key(to) => {
                find_agent(program, to, *span, "INVALID_DELEGATE_TARGET", report);
            }
            Op::Call(call) => arguments(agent, call, *span, report),
            Op::Reason(reasoning) => {
                reasoning.tools.iter().flatten().for_each(|tool| _ = find_tool(agent, &tool.name, tool.span, report))
            }
            _ => {}
        }
    }
    let reached: HashSet<&String> =
        agent.code.iter().filter_map(|at| if let Op::Goto(step) = &at.op { Some(step) } else { None }).collect();
    for step in agent
        .flow
        .iter()
        .flat_map(|flow| flow.steps.values().filter(|step| step.name != flow.entry && !reached.contains(&step.name)))
    {
        report
            .warning("UNREACHABLE_STEP", step.span, format!("nothing leads to the step `{}`", step.name))
            .help("name it in another step's `THEN`: a list of steps does not chain them");
    }
    for constraint in &agent.constraints {
        if let Checkpoint::BeforeTool(tool) = &constraint.checkpoint {
            find_tool(agent, tool, constraint.holds.span, report);
        }
    }
    if let Some(start) = agent.on_start.filter(|_| !is_entry) {
        report
            .warning(
                "ON_START_NEVER_RUNS",
                agent.code[start].span,
                "`ON_START` runs only for the agent that a conversation starts at",
            )
            .help("use the `before_agent` hook");
    }
}

fn find_tool<'a>(agent: &'a Agent, name: &str, span: Span, report: &mut Diagnostics) -> Option<&'a Tool> {
    let tool = agent.tools.get(name);
    if tool.is_none() {
        report
            .error("UNKNOWN_TOOL", span, format!("this agent has no tool `{name}`"))
            .suggest(name, agent.tools.keys().map(String::as_str))
            .or_help("declare it under `TOOLS`");
    }
    tool
}

fn arguments(agent: &Agent, call: &Call, span: Span, report: &mut Diagnostics) {
    let Some(tool) = find_tool(agent, &call.tool, span, report) else { return };
    for (position, (name, _)) in call.arguments.iter().enumerate() {
        let parameters = || tool.parameters.iter().map(|parameter| parameter.name.as_str());
        match name {
            Some(name) if !parameters().any(|known| known == name) => {
                report
                    .error("UNKNOWN_PARAMETER", span, format!("`{}` has no parameter `{name}`", tool.name))
                    .suggest(name, parameters());
            }
            None if position >= tool.parameters.len() => {
                report.error(
                    "UNKNOWN_PARAMETER",
                    span,
                    format!("`{}` takes {} arguments", tool.name, tool.parameters.len()),
                );
            }
            _ => {}
        }
    }
}
