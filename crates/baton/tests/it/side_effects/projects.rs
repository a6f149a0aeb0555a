//! Small projects, each with the description of its tools and rules that the checks go by.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::flows;

/// A variable that the shop's backend sets. No call carries it, so a rule on it can break while a call waits.
pub const RISK: &str = "risk";
pub const OVER_THE_LIMIT: &str = "That is over the limit.";
pub const CALL_FAILED: &str = "That did not work.";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Flow,
    Model,
    FanOut,
}

/// What calls a tool. Each tool is called from one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caller {
    Step,
    Button,
    Digression,
    Hook,
    Remedy,
    Delegate,
    Child,
    Model,
    ModelDelegate,
    Branch,
}

/// A tool with a side effect. Its parameters are named after the values that they carry.
#[derive(Clone)]
pub struct Tool {
    pub name: &'static str,
    pub caller: Caller,
    pub parameters: Vec<&'static str>,
    pub confirms: bool,
    /// The tools that the flow must get past to reach this one.
    pub follows: Vec<&'static str>,
}

impl Tool {
    pub fn new(name: &'static str, caller: Caller, parameters: Vec<&'static str>) -> Tool {
        Tool { name, caller, parameters, confirms: false, follows: Vec::new() }
    }

    pub fn is_in_entry_agent(&self) -> bool {
        !matches!(self.caller, Caller::Delegate | Caller::Child | Caller::ModelDelegate | Caller::Branch)
    }

    pub fn call(&self) -> String {
        format!("CALL: {}({})", self.name, self.parameters.join(", "))
    }

    fn declaration(&self) -> String {
        let parameters = Vec::from_iter(self.parameters.iter().map(|name| format!("{name}?: number")));
        let confirm = if self.confirms { "always" } else { "never" };
        format!(
            "  {}({}) -> object\n    side_effects: true\n    confirm: {confirm}\n",
            self.name,
            parameters.join(", ")
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Unscoped,
    Before(&'static str),
    /// Unscoped, in the other agent that has this tool.
    AgentOf(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    Text,
    Collect {
        field: &'static str,
    },
    AskAgain {
        field: &'static str,
        step: String,
    },
    /// Goes to a step that calls this tool, and that nothing else leads to.
    Review {
        tool: &'static str,
    },
    Escalate,
    /// Written under `ESCALATE`, and not as a constraint.
    Trigger,
}

/// `value <= limit`
#[derive(Clone, Debug)]
pub struct Rule {
    pub value: &'static str,
    pub limit: i64,
    pub scope: Scope,
    pub remedy: Remedy,
}

impl Rule {
    fn constraint(&self) -> String {
        let checkpoint = match self.scope {
            Scope::Before(tool) => format!(" BEFORE calling {tool}"),
            Scope::Unscoped | Scope::AgentOf(_) => String::new(),
        };
        let on_fail = match &self.remedy {
            Remedy::Text => format!(" \"{OVER_THE_LIMIT}\""),
            Remedy::Collect { field } => {
                format!("\n      RESPOND: \"I need a lower {field}.\"\n      COLLECT: {field}")
            }
            Remedy::AskAgain { field, step } => {
                format!("\n      RESPOND: \"Start again with a lower {field}.\"\n      GOTO: {step}")
            }
            Remedy::Review { tool } => format!(" GOTO {tool}_step"),
            Remedy::Escalate => " ESCALATE Large".into(),
            Remedy::Trigger => return String::new(),
        };
        format!("  - REQUIRE {} <= {}{checkpoint}\n    ON_FAIL:{on_fail}\n", self.value, self.limit)
    }
}

pub struct Design {
    pub kind: Kind,
    pub source: String,
    pub tools: Vec<Tool>,
    pub rules: Vec<Rule>,
    /// The fields of each form, and whether it has `CORRECTIONS: true`.
    pub forms: Vec<(Vec<&'static str>, bool)>,
}

impl Design {
    pub fn new(kind: Kind) -> Design {
        Design { kind, source: String::new(), tools: Vec::new(), rules: Vec::new(), forms: Vec::new() }
    }

    /// `None` for a read-only tool.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub fn has_tool_for(&self, caller: Caller) -> bool {
        self.tools.iter().any(|tool| tool.caller == caller)
    }

    pub fn fields(&self) -> Vec<&'static str> {
        self.forms.iter().flat_map(|(fields, _)| fields).copied().collect()
    }

    pub fn entry_tools(&self) -> String {
        self.tools.iter().filter(|tool| tool.is_in_entry_agent()).map(Tool::declaration).collect()
    }

    /// The entry agent's `CONSTRAINTS` and `ESCALATE`. The desk is shown every value that a rule tests.
    pub fn entry_rules(&self) -> String {
        let rules = Vec::from_iter(self.rules.iter().filter(|rule| !matches!(rule.scope, Scope::AgentOf(_))));
        if rules.is_empty() {
            return String::new();
        }
        let constraints: String = rules.iter().map(|rule| rule.constraint()).collect();
        let triggers: String = rules
            .iter()
            .filter(|rule| rule.remedy == Remedy::Trigger)
            .map(|rule| format!("    - WHEN: {} > {}\n      REASON: \"Large\"\n", rule.value, rule.limit))
            .collect();
        let mut shown = Vec::from_iter(rules.iter().map(|rule| rule.value));
        shown.dedup();
        format!(
            r#"{constraints}ESCALATE:
{triggers}  context_for_human: [{shown}]
  on_human_complete:
    - IF decision == "approved": CONTINUE
"#,
            constraints = section("CONSTRAINTS", &constraints),
            triggers = section("  triggers", &triggers),
            shown = shown.join(", "),
        )
    }

    /// An agent that calls its one tool, and then makes a look-up that can fail after the effect.
    fn other_agent(&self, tool: &Tool) -> String {
        let variables: String = tool.parameters.iter().map(|name| format!("    - {name}\n")).collect();
        let rules = self.rules.iter().filter(|rule| rule.scope == Scope::AgentOf(tool.name));
        let constraints: String = rules.map(Rule::constraint).collect();
        format!(
            r#"
AGENT: {name}_agent
GOAL: "Make one call"
MEMORY:
  session:
    - reference
{variables}TOOLS:
{declaration}  receipt() -> object
    side_effects: false
{constraints}FLOW:
  act:
    REASONING: false
    {call}
    THEN: report
  report:
    REASONING: false
    CALL: receipt()
    SET: reference = result.number
    RESPOND: "That is arranged."
    THEN: COMPLETE
"#,
            name = tool.name,
            declaration = tool.declaration(),
            constraints = section("CONSTRAINTS", &constraints),
            call = tool.call(),
        )
    }

    /// Adds the other agents and the settings to the entry agent.
    fn assemble(&self, entry_agent: &str) -> String {
        let others = self.tools.iter().filter(|tool| !tool.is_in_entry_agent());
        let mut source = entry_agent.to_owned();
        source.extend(others.map(|tool| self.other_agent(tool)));
        let names = self.tools.iter().map(|tool| tool.name).chain(["quote", "receipt"]);
        let declared = Vec::from_iter(names.filter(|name| source.contains(&format!("  {name}("))));
        source += "\n---\nentry = \"Shop\"\n";
        source.extend(declared.iter().map(|name| format!("tools.{name}.url = \"https://tools.example\"\n")));
        source
    }
}

/// Nothing, when there is nothing to put under the heading.
pub fn section(heading: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("{heading}:\n{body}") }
}

pub fn delegate_entry(tool: &Tool) -> String {
    let inputs: String = tool.parameters.iter().map(|name| format!("      {name}: {name}\n")).collect();
    format!(
        r#"  - TO: {name}_agent
    PURPOSE: "Make the call"
    INPUT:
{inputs}    RETURNS:
      reference: {name}_reference
    ON_FAILURE: RESPOND "{CALL_FAILED}"
"#,
        name = tool.name
    )
}

pub fn risk_rule(random: &mut StdRng) -> Rule {
    let remedy = [Remedy::Text, Remedy::Escalate, Remedy::Trigger].choose(random).unwrap().clone();
    Rule { value: RISK, limit: 9, scope: Scope::Unscoped, remedy }
}

pub fn generate(random: &mut StdRng) -> Design {
    let (mut design, entry_agent) = match random.random_range(0..10) {
        0 => fan_out(random),
        1 | 2 => model_agent(random),
        _ => flows::generate(random),
    };
    design.source = design.assemble(&entry_agent);
    design
}

/// An agent with no flow, whose model chooses the calls.
fn model_agent(random: &mut StdRng) -> (Design, String) {
    let mut design = Design::new(Kind::Model);
    for name in ["charge", "ship"] {
        let confirms = random.random_bool(0.5);
        design.tools.push(Tool { confirms, ..Tool::new(name, Caller::Model, vec!["quantity"]) });
        if random.random_bool(0.5) {
            design.rules.push(Rule { value: "quantity", limit: 9, scope: Scope::Before(name), remedy: Remedy::Text });
        }
    }
    if random.random_bool(0.6) {
        design.rules.push(risk_rule(random));
    }
    let mut delegates = String::new();
    if random.random_bool(0.4) {
        for name in ["insure", "invoice"] {
            let tool = Tool::new(name, Caller::ModelDelegate, vec![RISK]);
            delegates += &delegate_entry(&tool);
            design.tools.push(tool);
        }
    }
    let agent = format!(
        r#"AGENT: Shop
GOAL: "Take orders"
MEMORY:
  session:
    - risk
      INITIAL: 0
      READONLY: true
TOOLS:
{tools}  quote(size: number) -> object
    side_effects: false
    on_result:
      set:
        risk: result.rating
{rules}{delegates}"#,
        tools = design.entry_tools(),
        rules = design.entry_rules(),
        delegates = section("DELEGATE", &delegates),
    );
    (design, agent)
}

/// A supervisor that runs two requests side by side.
fn fan_out(random: &mut StdRng) -> (Design, String) {
    let mut design = Design::new(Kind::FanOut);
    let mut routes = String::new();
    for (name, intent) in [("insure", "insure_parcel"), ("ship", "book_courier")] {
        design.tools.push(Tool::new(name, Caller::Branch, vec![RISK]));
        if random.random_bool(0.3) {
            design.rules.push(Rule { value: RISK, limit: 9, scope: Scope::AgentOf(name), remedy: Remedy::Text });
        }
        routes += &format!(
            r#"  - TO: {name}_agent
    WHEN: intent.category == "{intent}"
    PASS: [risk]
    HISTORY: none
    RETURN: true
"#
        );
    }
    if random.random_bool(0.6) {
        design.rules.push(risk_rule(random));
    }
    let agent = format!(
        r#"SUPERVISOR: Shop
GOAL: "Route requests"
MEMORY:
  session:
    - risk
      INITIAL: 0
MULTI_INTENT:
  strategy: parallel
INTENTS:
  insure_parcel: "Insure a parcel"
  book_courier: "Book a courier"
{rules}HANDOFF:
{routes}"#,
        rules = design.entry_rules(),
    );
    (design, agent)
}
