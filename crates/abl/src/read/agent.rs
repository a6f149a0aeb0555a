//! A file's documents, and an agent's top-level sections.

use super::Reader;
use super::keys::find_key;
use crate::diagnostic::Diagnostics;
use crate::program::Role;
use crate::reference::{self, Key, Support};
use crate::syntax::{Line, Node};
use crate::template::Template;

/// An agent's header and the sections that follow it.
pub(crate) struct Document {
    header: Line,
    sections: Vec<Line>,
}

/// What a behaviour profile may hold. Its keys are in column 0, and nothing marks its end.
const PROFILE_KEYS: &str = "PRIORITY WHEN INSTRUCTIONS CONVERSATION CONSTRAINTS TOOLS RESPONSE VOICE GATHER FLOW";

fn rank(section: &str) -> Option<usize> {
    reference::SECTION.own.iter().position(|known| known.name() == section)
}

pub(crate) fn documents(lines: Vec<Line>, report: &mut Diagnostics) -> Vec<Document> {
    let mut documents: Vec<Document> = Vec::new();
    let mut flow_at = None;
    let mut is_in_profile = false;
    for line in lines {
        let node = line.node();
        let name = node.key().unwrap_or_default();
        if reference::HEADER.find(name).is_some() {
            documents.push(Document { header: line, sections: Vec::new() });
            flow_at = None;
            is_in_profile = false;
            continue;
        }
        if let Some((_, profile)) = reference::SECTION.find(name).filter(|_| node.is("behavior_profile")) {
            report
                .error("UNSUPPORTED", node.name_span(), "Baton does not run behaviour profiles")
                .help(profile.advice());
            is_in_profile = true;
            continue;
        }
        is_in_profile &= documents.is_empty() || find_key(PROFILE_KEYS, node).is_some();
        if is_in_profile {
            continue;
        }
        let Some(Document { sections, .. }) = documents.last_mut() else {
            report.error("MISSING_HEADER", node.span(), "an agent starts with `AGENT: Name` or `SUPERVISOR: Name`");
            return documents;
        };
        // A flow's steps may be written in column 0.
        let is_step = name.chars().any(char::is_lowercase) && node.value().is_empty();
        match flow_at.and_then(|at| sections.get_mut(at)).filter(|_| is_step) {
            Some(flow) => Line::adopt(flow, line),
            None => {
                flow_at = flow_at.or((name == "FLOW").then_some(sections.len()));
                sections.push(line);
            }
        }
    }
    documents
}

impl Reader<'_> {
    pub(super) fn document(&mut self, document: &Document) {
        let header = document.header.node();
        self.header(header);
        self.copy_translations();
        let nodes = document.sections.iter().map(Line::node).chain(header.children());
        let mut sections: Vec<(usize, Node)> =
            nodes.filter_map(|node| Some((self.section_rank(node)?, node))).collect();
        // Of `GOAL` and `IDENTITY` the later in the file wins, so they keep their order.
        let identity = rank("IDENTITY").unwrap_or_default();
        sections.sort_by_key(|(rank, _)| (*rank).max(identity));
        let mut seen = std::collections::HashSet::new();
        for (rank, node) in sections {
            if seen.insert(rank) || node.is("intents") {
                self.section(node);
            } else {
                self.error("DUPLICATE_SECTION", node.name_span(), format!("`{}` appears twice", node.name()))
                    .help("merge the two");
            }
        }
        if self.agent.brief.goal.source.trim().is_empty() {
            let message = format!("`{}` has no goal", self.agent.name);
            self.error("MISSING_GOAL", header.span(), message).help("add `GOAL: \"what this agent is for\"`");
        }
        self.finish_intents();
        self.finish_routes();
        self.check_translations();
    }

    fn header(&mut self, header: Node) {
        let name = self.word(header.alone());
        self.check_name(name, header.value_span());
        self.agent.name = name.into();
        self.agent.span = header.value_span();
        self.agent.is_supervisor = header.is("supervisor");
        self.key_of(header, &reference::HEADER);
        self.check_upper_case(header);
        if let Some(child) = header.children().next() {
            self.error("SYNTAX", child.span(), "sections start in column 0").help("remove the indent under the header");
        }
    }

    fn check_upper_case(&mut self, node: Node) {
        let upper = node.name().to_uppercase();
        if upper != node.name() {
            self.error("UNKNOWN_SECTION", node.name_span(), "section keywords are upper case")
                .help(format!("write `{upper}`"));
        }
    }

    fn section_rank(&mut self, node: Node) -> Option<usize> {
        let (name, span) = (node.name().to_uppercase(), node.name_span());
        // Unlike an inner key, a section keeps its underscores.
        let is_spelt_so = |key: &&Key| key.support != Support::Runs || key.name() == name;
        match self.key_of(node, &reference::SECTION).filter(is_spelt_so) {
            Some(key) if name == "ROUTING" => {
                self.error("E104", span, "`ROUTING` is no longer part of ABL").help(key.advice())
            }
            Some(key) if name == "MODEL" || name == "MODE" => {
                self.error("UNKNOWN_SECTION", span, format!("`{name}` is not a section")).help(key.advice())
            }
            Some(key) => {
                if self.runs(node, key) {
                    self.check_upper_case(node);
                    return rank(key.name());
                }
            }
            None if node.key().is_none() => self
                .error("SYNTAX", span, "expected a section such as `GOAL:`")
                .help("indent this line, or start it with `#`"),
            None => {
                self.error("UNKNOWN_SECTION", span, format!("`{}` is not a section", node.name()))
                    .suggest(&name, reference::SECTION.names());
            }
        }
        None
    }

    fn section(&mut self, node: Node) {
        match node.name().to_uppercase().as_str() {
            "VERSION" => {
                let parts: Vec<&str> = self.word(node).split('.').collect();
                if parts.len() > 3 || parts.iter().any(|part| part.parse::<u64>().is_err()) {
                    self.invalid(node, "a version such as \"1.0.0\"");
                }
            }
            "DESCRIPTION" => _ = self.text(node),
            "AGENTS" => _ = self.contents(node),
            "LANGUAGE" => self.agent.language = Some(self.word(node).into()),
            "GOAL" => self.agent.brief.goal = self.template(node),
            "PERSONA" => self.agent.brief.persona = Some(self.template(node)),
            "INSTRUCTIONS" => self.agent.brief.instructions = Some(self.guidance(node)),
            "SYSTEM_PROMPT" => self.agent.brief.system_prompt = Some(self.template(node)),
            "LIMITATIONS" => self.agent.brief.limitations = self.strings(Some(node)),
            "IDENTITY" => self.identity(node),
            "BEHAVIOR" => self.behavior(node),
            "EXECUTION" => self.execution(node),
            "MESSAGES" => self.messages(node),
            "TEMPLATES" => self.named_templates(node),
            "INTENTS" => self.intents(node),
            "NLU" => self.nlu(node),
            "MULTI_INTENT" => self.multi_intent(node),
            "ENTITIES" => self.entities(node),
            "MEMORY" => self.memory(node),
            "LOOKUP_TABLES" => self.lookup_tables(node),
            "GATHER" => self.agent.gather = self.top_level_fields(node),
            "ACCEPTS" => self.agent.accepts = Some(self.accepted_fields(node)),
            "TOOLS" => self.tools(node),
            "RETURN_HANDLERS" => self.return_handlers(node),
            "HANDOFF" => self.routes(node),
            "DELEGATE" => self.delegates(node),
            "FLOW" => self.flow(node),
            "ESCALATE" => self.escalate(node),
            "COMPLETE" => self.completions(node),
            "CONSTRAINTS" => self.constraints(node),
            "GUARDRAILS" => self.guardrails(node),
            "ON_START" => self.on_start(node),
            "HOOKS" => self.hooks(node),
            "ON_ERROR" => self.agent.error_handlers = self.error_handlers(node),
            _ => self.agent.action_handlers = self.action_handlers(node),
        }
    }

    /// Text, or a list of points.
    pub(super) fn guidance(&mut self, node: Node) -> Template {
        if !node.has_children() {
            return self.template(node);
        }
        let points: Vec<String> = self.list(node).into_iter().map(|point| format!("- {}", point.name)).collect();
        self.template_from(&points.join("\n"), crate::program::Purpose::Print, node.span())
    }

    fn identity(&mut self, node: Node) {
        let entries = self.block(node, &reference::IDENTITY);
        if let Some(role) = entries.get("role") {
            self.agent.brief.goal = self.template(role);
        }
        if let Some(persona) = entries.get("persona") {
            self.agent.brief.persona = Some(self.template(persona));
        }
        if let Some(limitations) = entries.get("limitations") {
            self.agent.brief.limitations = self.strings(Some(limitations));
        }
        if let Some(expertise) = entries.get("expertise") {
            let persona = self.agent.brief.persona.take().unwrap_or_default().source;
            let text = format!("{persona}\nExpertise: {}", self.strings(Some(expertise)).join(", "));
            self.agent.brief.persona = Some(Template::parse(text.trim()).unwrap_or_default());
        }
    }

    fn behavior(&mut self, node: Node) {
        let entries = self.block(node, &reference::BEHAVIOR);
        let roles = [("router", Role::Router), ("orchestrator", Role::Orchestrator), ("assistant", Role::Assistant)];
        let role = self.choice(entries.get("role"), &roles);
        let responds = entries.get("canRespondDirectly").map(|node| self.flag(node));
        if entries.get("role").is_none() {
            self.warning("DEPRECATED", node.span(), "`BEHAVIOR` should state a `role`")
                .help("add `role: router` or `role: orchestrator`");
        }
        let contradicted = role.zip(responds).is_some_and(|(role, responds)| (role == Role::Router) == responds);
        if contradicted || (role == Some(Role::Assistant) && self.agent.is_supervisor) {
            self.error(
                "AGENT_EXECUTION_ROLE_CONFLICT",
                node.span(),
                "this role contradicts the agent's other settings",
            )
            .help("a router cannot respond directly, and a supervisor cannot be an assistant");
        }
        self.agent.role = role.or(responds.map(|responds| if responds { Role::Orchestrator } else { Role::Router }));
    }
}
