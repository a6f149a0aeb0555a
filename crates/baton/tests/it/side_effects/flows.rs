//! Scripted agents. A flow has one or two stages, each of which asks, works values out and then acts on them.

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::projects::{
    CALL_FAILED, Caller, Design, Kind, RISK, Remedy, Rule, Scope, Tool, delegate_entry, risk_rule, section,
};

pub const WRAP_QUESTION: &str = "Gift or plain?";
pub const TIP_QUESTION: &str = "Which tip?";
pub const MORE_QUESTION: &str = "Another order, or finished?";

const VARIABLES: [&str; 8] = [RISK, "cost", "discount", "total", "lines", "fee", "wrap", "tip"];

/// The steps that can lie between a form and a call. A flow has each at most once.
#[derive(Clone, Copy)]
enum Calculation {
    Price,
    Discount,
    Total,
    Count,
    LookUp,
    Check,
    WrapQuestion,
}

struct FlowBuilder<'a> {
    random: &'a mut StdRng,
    design: Design,
    unused_fields: Vec<&'static str>,
    unused_tools: Vec<&'static str>,
    unused_calculations: Vec<Calculation>,
    /// The values that the steps so far have set.
    values: Vec<&'static str>,
    /// The tools that every path through the steps so far calls.
    called: Vec<&'static str>,
    /// The step that asks for each field.
    form_steps: Vec<(&'static str, String)>,
    steps: Vec<String>,
    side_steps: String,
    delegates: String,
    routes: String,
}

pub fn generate(random: &mut StdRng) -> (Design, String) {
    use Calculation::*;
    let mut unused_calculations = vec![Price, Discount, Total, Count, LookUp, Check, WrapQuestion];
    unused_calculations.shuffle(random);
    let mut builder = FlowBuilder {
        random,
        design: Design::new(Kind::Flow),
        unused_fields: vec!["depth", "height", "width", "quantity"],
        unused_tools: vec!["register", "notify", "invoice", "insure", "ship", "charge"],
        unused_calculations,
        values: Vec::new(),
        called: Vec::new(),
        form_steps: Vec::new(),
        steps: Vec::new(),
        side_steps: String::new(),
        delegates: String::new(),
        routes: String::new(),
    };
    builder.stage();
    if builder.chance(0.4) {
        builder.stage();
    }
    builder.closing();
    let agent = builder.agent();
    (builder.design, agent)
}

fn step(name: &str, body: &str) -> String {
    let lines: String = body.lines().map(|line| format!("    {line}\n")).collect();
    format!("  {name}:\n    REASONING: false\n{lines}")
}

impl FlowBuilder<'_> {
    fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    fn this_step(&self) -> String {
        format!("step_{}", self.steps.len())
    }

    fn next_step(&self) -> String {
        format!("step_{}", self.steps.len() + 1)
    }

    fn add_step(&mut self, body: &str) {
        self.steps.push(step(&self.this_step(), body));
    }

    fn add_step_and_go_on(&mut self, body: &str) {
        self.add_step(&format!("{body}\nTHEN: {}", self.next_step()));
    }

    fn any_field(&mut self) -> &'static str {
        self.form_steps.choose(self.random).unwrap().0
    }

    fn stage(&mut self) {
        let start = self.this_step();
        match self.random.random_range(0..4) {
            0 => self.form(2),
            1 => {
                self.form(1);
                self.calculations();
                self.form(1);
            }
            _ => self.form(1),
        }
        self.calculations();
        if self.chance(0.25) {
            self.fork(&start);
        }
        for _ in 0..self.random.random_range(1..=2) {
            match self.random.random_range(0..10) {
                0 if !self.values.contains(&"tip") => self.buttons(),
                1 => self.delegate(),
                2 => self.handoff(),
                _ => self.call(&start),
            }
        }
    }

    fn form(&mut self, size: usize) {
        let fields = self.unused_fields.split_off(self.unused_fields.len() - size);
        let takes_corrections = self.chance(0.5);
        let mut body = format!("CORRECTIONS: {takes_corrections}\nGATHER:");
        for field in &fields {
            body += &format!("\n  - {field}:\n      PROMPT: \"What {field}?\"\n      TYPE: number");
            self.form_steps.push((field, self.this_step()));
            self.add_value(field, 9, Some(field));
        }
        self.design.forms.push((fields, takes_corrections));
        self.add_step_and_go_on(&body);
    }

    fn calculations(&mut self) {
        for _ in 0..self.random.random_range(0..=2) {
            if let Some(calculation) = self.unused_calculations.pop() {
                self.calculation(calculation);
            }
        }
    }

    fn calculation(&mut self, calculation: Calculation) {
        let field = self.any_field();
        match calculation {
            Calculation::Price => {
                self.add_step_and_go_on(&format!("SET: cost = {field} * 10"));
                self.add_value("cost", 90, Some(field));
            }
            Calculation::Discount => {
                self.add_step_and_go_on(&format!("BRANCHES:\n  - IF: {field} > 6\n    SET: discount = 40"));
                self.add_value("discount", 10, None);
            }
            Calculation::Total => {
                self.add_step_and_go_on(&format!("SET: total = total + {field}"));
                self.add_value("total", 12, None);
            }
            Calculation::Count => {
                self.add_step_and_go_on("SET: lines = lines + 1");
                self.values.push("lines");
            }
            Calculation::LookUp => {
                self.add_step_and_go_on(&format!("CALL: quote({field})\nSET: fee = result.price"));
                self.add_value("fee", 27, Some(field));
            }
            Calculation::Check => self.add_step_and_go_on(&format!("CHECK: {field} <= 9")),
            Calculation::WrapQuestion => {
                self.add_step(&format!(
                    r#"RESPOND: "{WRAP_QUESTION}"
ON_INPUT:
  - IF: input contains "gift"
    SET: wrap = wrap + 3
    THEN: {next}
  - IF: input contains "plain"
    THEN: {next}
  - ELSE:
    THEN: {this}"#,
                    next = self.next_step(),
                    this = self.this_step(),
                ));
                self.values.push("wrap");
            }
        }
    }

    /// Sometimes puts a limit on the value. A lower answer to `source` brings it back within the limit.
    fn add_value(&mut self, value: &'static str, limit: i64, source: Option<&'static str>) {
        self.values.push(value);
        if !self.chance(0.35) {
            return;
        }
        let mut remedies = vec![Remedy::Text, Remedy::Text, Remedy::Escalate, Remedy::Trigger, Remedy::Trigger];
        if let Some((field, step)) = self.form_steps.iter().find(|(field, _)| Some(*field) == source).cloned() {
            remedies.push(Remedy::Collect { field });
            remedies.push(Remedy::AskAgain { field, step });
        }
        let review = Remedy::Review { tool: "review" };
        if self.design.rules.iter().all(|rule| rule.remedy != review) {
            remedies.push(review);
        }
        let remedy = remedies.choose(self.random).unwrap().clone();
        self.design.rules.push(Rule { value, limit, scope: Scope::Unscoped, remedy });
    }

    fn has_rule(&self, value: &str) -> bool {
        self.design.rules.iter().any(|rule| rule.value == value)
    }

    /// It carries every value that has a rule. It leaves some others out, so that they can still change afterwards.
    fn add_tool(&mut self, name: &'static str, caller: Caller) -> Tool {
        let mut parameters = Vec::new();
        for value in self.values.clone() {
            if self.has_rule(value) || self.chance(0.75) {
                parameters.push(value);
            }
        }
        if parameters.is_empty() {
            parameters.push(self.any_field());
        }
        let can_ask = !matches!(caller, Caller::Delegate | Caller::Hook);
        let mut tool = Tool::new(name, caller, parameters);
        tool.confirms = can_ask && self.chance(0.6);
        if !matches!(caller, Caller::Digression | Caller::Hook | Caller::Remedy) {
            tool.follows = self.called.clone();
        }
        if !tool.is_in_entry_agent() && self.chance(0.3) {
            let value = tool.parameters[0];
            self.design.rules.push(Rule { value, limit: 30, scope: Scope::AgentOf(name), remedy: Remedy::Text });
        }
        self.design.tools.push(tool.clone());
        tool
    }

    /// A tool that every path through the flow calls.
    fn add_required_tool(&mut self, caller: Caller) -> Tool {
        let name = self.unused_tools.pop().unwrap();
        let tool = self.add_tool(name, caller);
        self.called.push(name);
        tool
    }

    fn on_fail(&mut self, stage_start: &str) -> String {
        let speaks = format!("\nON_FAIL:\n  RESPOND: \"{CALL_FAILED}\"");
        match self.random.random_range(0..8) {
            0 | 1 => speaks,
            2 => format!("{speaks}\n  THEN: {stage_start}"),
            3 => format!("{speaks}\n  THEN: COMPLETE"),
            _ => String::new(),
        }
    }

    fn call(&mut self, stage_start: &str) {
        let call = self.add_required_tool(Caller::Step).call();
        let on_fail = self.on_fail(stage_start);
        self.add_step_and_go_on(&format!("{call}{on_fail}"));
    }

    /// A large answer is turned away, or needs one more call.
    fn fork(&mut self, stage_start: &str) {
        let field = self.any_field();
        let side = format!("{}_large", self.this_step());
        let next = self.next_step();
        let side_body = if self.chance(0.5) {
            "RESPOND: \"We cannot take that.\"\nTHEN: COMPLETE".into()
        } else {
            let name = self.unused_tools.pop().unwrap();
            let call = self.add_tool(name, Caller::Step).call();
            format!("{call}{}\nTHEN: {next}", self.on_fail(stage_start))
        };
        self.side_steps += &step(&side, &side_body);
        self.add_step(&format!("BRANCHES:\n  - IF: {field} > 7\n    THEN: {side}\n  - ELSE:\n    THEN: {next}"));
    }

    fn buttons(&mut self) {
        self.add_value("tip", 9, None);
        let call = self.add_required_tool(Caller::Button).call();
        self.add_step(&format!(
            r#"RESPOND: "{TIP_QUESTION}"
  ACTIONS:
    - BUTTON: "Small" -> small
    - BUTTON: "Large" -> large
ON_ACTION:
  small:
    SET: tip = 5
    {call}
    THEN: {next}
  large:
    SET: tip = 50
    {call}
    THEN: {next}"#,
            next = self.next_step(),
        ));
    }

    fn delegate(&mut self) {
        let tool = self.add_required_tool(Caller::Delegate);
        self.delegates += &delegate_entry(&tool);
        self.add_step_and_go_on(&format!("DO:\n  - DELEGATE: {}_agent", tool.name));
    }

    /// A child may come back without having acted, so the flow goes on only if it brings a reference.
    fn handoff(&mut self) {
        let Tool { name, parameters, .. } = self.add_required_tool(Caller::Child);
        self.routes += &format!(
            r#"  - TO: {name}_agent
    WHEN: false
    PASS: [{passed}]
    HISTORY: none
    RETURN: true
    ON_RETURN:
      action: continue
      MAP:
        reference: {name}_reference
"#,
            passed = parameters.join(", "),
        );
        self.add_step_and_go_on(&format!("CLEAR: {name}_reference"));
        self.add_step_and_go_on(&format!("HANDOFF: {name}_agent"));
        let next = self.next_step();
        self.add_step(&format!(
            "BRANCHES:\n  - IF: {name}_reference IS SET\n    THEN: {next}\n  - ELSE:\n    THEN: COMPLETE"
        ));
    }

    fn closing(&mut self) {
        if self.chance(0.5) {
            return self.add_step("RESPOND: \"All done.\"\nTHEN: COMPLETE");
        }
        self.add_step(&format!(
            r#"RESPOND: "{MORE_QUESTION}"
ON_INPUT:
  - IF: input contains "another"
    THEN: step_0
  - IF: input contains "finished"
    THEN: COMPLETE
  - ELSE:
    THEN: {this}"#,
            this = self.this_step(),
        ));
    }

    /// Narrows some rules to one of the calls that carry their value.
    fn scope_rules(&mut self) {
        for rule in &mut self.design.rules {
            let in_flow = self.design.tools.iter().filter(|tool| matches!(tool.caller, Caller::Step | Caller::Button));
            let carriers = Vec::from_iter(in_flow.filter(|tool| tool.parameters.contains(&rule.value)));
            let can_narrow = rule.scope == Scope::Unscoped && rule.remedy != Remedy::Trigger;
            if can_narrow
                && self.random.random_bool(0.35)
                && let Some(tool) = carriers.choose(self.random)
            {
                rule.scope = Scope::Before(tool.name);
            }
        }
    }

    fn review_step(&mut self) -> String {
        if self.design.rules.iter().all(|rule| !matches!(rule.remedy, Remedy::Review { .. })) {
            return String::new();
        }
        let call = self.add_tool("review", Caller::Remedy).call();
        step("review_step", &format!("{call}\nRESPOND: \"We will look into it.\"\nTHEN: COMPLETE"))
    }

    fn digression(&mut self) -> String {
        if !self.chance(0.3) {
            return String::new();
        }
        let call = self.add_tool("post_leaflet", Caller::Digression).call();
        format!(
            r#"  global_digressions:
    - INTENT: leaflet
      KEYWORDS: [leaflet]
      {call}
      RESPOND: "It is in the post."
      RESUME: true
"#
        )
    }

    fn hook(&mut self) -> String {
        if !self.chance(0.12) {
            return String::new();
        }
        let point = ["before_turn", "after_turn"].choose(self.random).unwrap();
        format!("HOOKS:\n  {point}:\n    {}\n", self.add_tool("log_visit", Caller::Hook).call())
    }

    fn error_handler(&mut self) -> String {
        let speaks = format!("ON_ERROR:\n  tool_error:\n    RESPOND: \"{CALL_FAILED}\"\n");
        match self.random.random_range(0..10) {
            0 | 1 => speaks,
            2 => format!("{speaks}    THEN: RETRY_STEP\n"),
            3 => format!("{speaks}    THEN: COMPLETE\n"),
            _ => String::new(),
        }
    }

    fn agent(&mut self) -> String {
        self.scope_rules();
        if self.chance(0.2) {
            self.design.rules.push(risk_rule(self.random));
        }
        let review_step = self.review_step();
        let digression = self.digression();
        let hook = self.hook();
        let error_handler = self.error_handler();

        let used = VARIABLES.iter().filter(|name| **name == RISK || self.values.contains(name));
        let mut variables: String = used.map(|name| format!("    - {name}\n      INITIAL: 0\n")).collect();
        let others = self.design.tools.iter().filter(|tool| !tool.is_in_entry_agent());
        variables.extend(others.map(|tool| format!("    - {}_reference\n", tool.name)));
        let mut tools = self.design.entry_tools();
        if self.values.contains(&"fee") {
            tools += "  quote(size: number) -> object\n    side_effects: false\n";
        }
        let flow = format!("{digression}{}{}{review_step}", self.steps.concat(), self.side_steps);
        [
            "AGENT: Shop\nGOAL: \"Take orders\"\n".into(),
            section("MEMORY:\n  session", &variables),
            section("TOOLS", &tools),
            self.design.entry_rules(),
            section("DELEGATE", &self.delegates),
            section("HANDOFF", &self.routes),
            hook,
            error_handler,
            section("FLOW", &flow),
        ]
        .concat()
    }
}
