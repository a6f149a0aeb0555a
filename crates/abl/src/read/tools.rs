//! `TOOLS`.

use super::Reader;
use super::keys::Entries;
use super::scalars::{bare, first_word};
use super::translations::check_confirm_prompt;
use crate::expr::Expr;
use crate::limits::PARAMETERS;
use crate::program::*;
use crate::reference;
use crate::syntax::Node;
use crate::template::Template;

impl Reader<'_> {
    pub(super) fn tools(&mut self, node: Node) {
        for entry in self.contents(node) {
            if self.key_of(entry, &reference::IMPORT).is_some() { self.import(entry) } else { self.tool(entry, &[]) }
        }
    }

    pub(super) fn tool<'n>(&mut self, node: Node<'n>, defaults: &[Node<'n>]) {
        let signature =
            if node.key().is_some() { Some((node.name(), Vec::new(), Type::Any)) } else { self.signature(node) };
        let mut entries = self.entries(node.children().collect(), &reference::TOOL);
        entries.0.extend(self.entries(defaults.to_vec(), &reference::TOOL).0);
        let Some((name, parameters, returns)) = signature else { return };
        let mut tool =
            Tool { name: name.into(), span: node.span().part(0, name.len()), parameters, returns, ..Tool::default() };
        if self.check_name(name, tool.span) && (!name.is_ascii() || name.len() > 64) {
            self.error("INVALID_NAME", tool.span, "models accept tool names of at most 64 ASCII characters");
        }
        tool.description = entries.get("description").map(|node| self.text(node)).unwrap_or_default().into();
        if entries.get("returns").is_some() {
            tool.returns = self.declared_type(entries.get("returns"));
        }
        for entry in entries.get("parameters").map(|node| self.named(node)).unwrap_or_default() {
            (tool.parameters.len() <= PARAMETERS).then(|| self.parameter_details(&mut tool.parameters, entry));
        }
        if tool.parameters.len() > PARAMETERS {
            self.over_limit(tool.span, format!("a tool may have at most {PARAMETERS} parameters"));
        }
        tool.binding = self.binding(&entries, node);
        if matches!(tool.binding, Binding::Knowledge { .. }) {
            self.search_tool(&mut tool, &entries);
        }
        tool.headers =
            entries.all("headers").flat_map(|node| self.templates_by_name(Purpose::Bind, Some(node))).collect();
        tool.auth = self.auth(&entries, name);
        self.reliability(&mut tool, &entries);
        self.safety(&mut tool, &entries);
        tool.confirm_prompt = entries.get("confirm_prompt").and_then(|node| self.confirm_prompt(&tool, node));
        tool.store_result = self.flag_or(entries.get("store_result"), true);
        let provided = self.paths(entries.get("provides"));
        tool.provides = provided.iter().map(|path| path.name.clone()).collect();
        self.agent.writes.extend(provided);
        [tool.on_result, tool.on_error] = ["on_result", "on_error"]
            .map(|key| entries.get(key).map(|node| self.block_of(node.span(), |reader| reader.outcome(node))));
        let process = self.optional_block(&entries, "process", &reference::PROCESS);
        [tool.before, tool.after] = ["before", "after"].map(|key| self.process(&process, key));
        if self.agent.tools.insert(name.into(), tool).is_some() {
            self.error("DUPLICATE_KEY", node.span(), format!("the tool `{name}` is declared twice"));
        }
    }

    fn parameter_details(&mut self, parameters: &mut Vec<Parameter>, entry: Node) {
        let index = parameters.iter().position(|parameter| parameter.name == entry.name()).unwrap_or_else(|| {
            parameters.push(Parameter { name: entry.name().into(), required: true, ..Parameter::default() });
            parameters.len() - 1
        });
        let parameter = &mut parameters[index];
        if !entry.value().is_empty() && !entry.is_inline_map() {
            return parameter.kind = self.declared_type(Some(entry));
        }
        let keys = &reference::PARAMETER;
        let entries = self.block(entry, keys);
        parameter.description = entries.get("description").map(|node| self.text(node).into());
        if parameter.kind == Type::Any || ["properties", "items", "enum"].iter().any(|key| entries.get(key).is_some()) {
            parameter.kind = self.schema(&entries);
        }
        parameter.required = self.flag_or(entries.get("required"), parameter.required);
        if let Some(node) = entries.get("default") {
            parameter.default = Some(Computed::Expr(Expr::Literal(self.constant(node))));
        }
        let visibility = self.optional_block(&entries, "visibility", &reference::VISIBILITY);
        let sources = ["model", "system", "runtime", "config", "expr", "auth", "lookup"].map(|source| (source, source));
        let source = self.choice(entries.get("source"), &sources).unwrap_or("model");
        if let Some(node) = entries.get("source").filter(|_| ["auth", "lookup"].contains(&source)) {
            self.unsupported(
                node.value_span(),
                "this source",
                "keep the value in a variable, and write `source: runtime`",
            );
        }
        parameter.hidden = self.flag_or(entries.get("hidden"), false)
            || !self.flag_or(visibility.get("model"), true)
            || source != "model";
        if let Some(node) = entries.get("value") {
            parameter.default = Some(self.assigned_value(node.value(), node.value_span()));
        } else if source != "model" {
            let key = entries.get("key").map_or(entry.name(), |node| self.word(node));
            let path = if source == "config" { format!("config.{key}") } else { key.into() };
            self.note_read(&path, Purpose::Bind, entry.span());
            parameter.default = Some(Computed::Expr(Expr::Path(path)));
        }
    }

    /// A type written as JSON Schema does.
    fn schema(&mut self, entries: &Entries) -> Type {
        let nested = |reader: &mut Self, node: Node| {
            if !node.has_children() && !node.is_inline_map() {
                return (reader.declared_type(Some(node)), false);
            }
            let entries = reader.block(node, &reference::SCHEMA);
            (reader.schema(&entries), reader.flag_or(entries.get("required"), false))
        };
        if let Some(properties) = entries.get("properties") {
            let members = self.named(properties).into_iter().map(|node| {
                let (kind, required) = nested(self, node);
                Member { name: node.name().into(), kind, optional: !required }
            });
            Type::Object(members.collect())
        } else if let Some(items) = entries.get("items") {
            Type::Array(nested(self, items).0.into())
        } else if let Some(options) = entries.get("enum") {
            Type::Enum(self.strings(Some(options)))
        } else {
            self.declared_type(entries.get("type"))
        }
    }

    fn binding(&mut self, entries: &Entries, tool: Node) -> Binding {
        if let Some(protocol) = entries.get("protocol").filter(|node| !self.word(*node).eq_ignore_ascii_case("rest")) {
            self.unsupported(protocol.value_span(), "SOAP tools", "use `body_type: xml` with a `body_template`");
        }
        let kinds = ["http", "mcp", "sandbox", "lambda", "async_webhook", "workflow", "searchai", "table"]
            .map(|kind| (kind, kind));
        match self.choice(entries.get("type"), &kinds).or(entries.get("endpoint").map(|_| "http")) {
            None => Binding::Project,
            Some("http") => self.http(entries, tool).map_or(Binding::Project, Binding::Http),
            Some("mcp") => Binding::Mcp {
                server: self
                    .required(entries, "server", tool.span())
                    .map(|node| self.word(node))
                    .unwrap_or_default()
                    .into(),
                tool: entries.get("server_tool").map_or(first_word(tool.text()).0, |node| self.word(node)).into(),
            },
            Some("searchai") => self.search_binding(entries),
            Some(other) => {
                self.unsupported(
                    entries.get("type").unwrap_or(tool).value_span(),
                    &format!("tools of type `{other}`"),
                    "put the work behind an HTTP endpoint or an MCP server",
                );
                Binding::Project
            }
        }
    }

    fn http(&mut self, entries: &Entries, tool: Node) -> Option<HttpBinding> {
        let method = self.required(entries, "method", tool.span());
        let method = self.choice(method, &["GET", "POST", "PUT", "PATCH", "DELETE"].map(|method| (method, method)));
        let node = self.required(entries, "endpoint", tool.span())?;
        let mut endpoint = self.text(node).to_owned();
        if let Some(base) = entries.get("base_url").filter(|_| !endpoint.contains("://") && !endpoint.starts_with("{{"))
        {
            endpoint = format!("{}/{}", self.text(base).trim_end_matches('/'), endpoint.trim_start_matches('/'));
        }
        // `{name}` is shorthand for a placeholder.
        let endpoint = endpoint.replace("{{", "{").replace("}}", "}").replace('{', "{{").replace('}', "}}");
        let origin = endpoint
            .split_once("://")
            .filter(|_| !endpoint.starts_with('/'))
            .map_or(endpoint.as_str(), |(_, rest)| rest)
            .split(['/', '?'])
            .next()
            .unwrap_or_default();
        let is_url_or_path = ["http://", "https://", "{{", "/"].iter().any(|start| endpoint.starts_with(start));
        if !is_url_or_path
            || Template::parse(origin).unwrap_or_default().paths().iter().any(|(path, _)| !path.starts_with("config."))
        {
            self.error(
                "INVALID_ENDPOINT",
                node.value_span(),
                "an endpoint is an http or https URL whose host is fixed, or a path that starts with `/`",
            )
            .help("only `{{config.NAME}}` may stand before the path");
        }
        let kinds =
            [("json", BodyKind::Json), ("form", BodyKind::Form), ("xml", BodyKind::Xml), ("text", BodyKind::Text)];
        let body_kind = self.choice(entries.get("body_type"), &kinds).unwrap_or(BodyKind::Json);
        let has_body = self.choice(entries.get("body_mode"), &[("auto", true), ("none", false)]).unwrap_or(true)
            && method != Some("GET");
        Some(HttpBinding {
            endpoint: self.template_from(&endpoint, Purpose::Bind, node.value_span()),
            method: method?,
            query: self.templates_by_name(Purpose::Bind, entries.get("query_params")),
            body_kind: if has_body { body_kind } else { BodyKind::None },
            body: entries.get("body_template").map(|node| self.template_for(Purpose::Bind, node)),
        })
    }

    /// Unless `auth_config` names one, the secret has the tool's name.
    fn auth(&mut self, entries: &Entries, tool: &str) -> Auth {
        let keys = &reference::AUTH;
        let config = self.optional_block(entries, "auth_config", keys);
        let secret_name =
            |text: &str| text.trim_matches(['{', '}', ' ']).rsplit('.').next().unwrap_or_default().to_owned();
        let secret = secret_name(config.get("secret").map_or(tool, |node| self.word(node)));
        let header = config.get("header_name").map(|node| self.word(node));
        let kinds =
            ["none", "bearer", "api_key", "oauth2_client", "custom", "oauth2_user", "saml"].map(|kind| (kind, kind));
        let Some((kind, node)) = self.choice(entries.get("auth"), &kinds).zip(entries.get("auth")) else {
            return Auth::None;
        };
        let mut setting = |key| self.required(&config, key, node.span());
        match kind {
            "none" => Auth::None,
            "bearer" => Auth::with(Some(&secret), None),
            "api_key" => Auth::with(Some(&secret), header.or(Some("X-API-Key"))),
            "custom" => {
                let headers = setting("custom_headers").map(Node::contents).unwrap_or_default();
                Auth::Headers(
                    headers.iter().map(|header| (header.name().into(), secret_name(bare(header.value())))).collect(),
                )
            }
            "oauth2_client" => {
                let [token_url, client_id] =
                    ["token_url", "client_id"].map(|key| bare(setting(key).map_or("", Node::value)).to_owned());
                let [audience, resource] =
                    ["audience", "resource"].map(|key| config.get(key).map(|node| bare(node.value()).to_owned()));
                let scopes = self.strings(config.get("scopes"));
                Auth::ClientCredentials(OAuthClient { token_url, client_id, secret, scopes, audience, resource })
            }
            other => {
                self.unsupported(
                    node.value_span(),
                    &format!("`{other}` authentication"),
                    "use `oauth2_client`, `bearer` or `api_key`",
                );
                Auth::None
            }
        }
    }

    fn reliability(&mut self, tool: &mut Tool, entries: &Entries) {
        let policy = self.optional_block(entries, "retry_policy", &reference::RETRY_POLICY);
        let multiplier = policy.get("multiplier").and_then(|node| self.number(node)).unwrap_or(2.0);
        let strategies = [("fixed", Backoff::Fixed), ("exponential", Backoff::Exponential(multiplier))];
        tool.retry = Retry {
            count: self.count(policy.get("max_retries").or(entries.get("retry")), 0..=10).unwrap_or(0),
            delay_ms: policy
                .get("initial_delay_ms")
                .or(entries.get("retry_delay"))
                .and_then(|node| self.duration(node, 1))
                .unwrap_or(0),
            max_delay_ms: self.timeout(policy.get("max_delay_ms"), 1),
            backoff: self.choice(policy.get("strategy"), &strategies).unwrap_or_default(),
            jitter: self.choice(policy.get("jitter"), &[("none", false), ("full", true)]) == Some(true),
        };
        let breaker = self.optional_block(entries, "circuit_breaker", &reference::BREAKER);
        let reset_ms = self.timeout(breaker.get("resetMs"), 1).unwrap_or(30_000);
        tool.breaker = self.count(breaker.get("threshold"), 1..=1_000).map(|threshold| (threshold, reset_ms));
        tool.timeout_ms = self.timeout(entries.get("timeout"), 1);
    }

    fn safety(&mut self, tool: &mut Tool, entries: &Entries) {
        let hints = self.optional_block(entries, "hints", &reference::HINTS);
        tool.timeout_ms = tool.timeout_ms.or(self.timeout(hints.get("timeout"), 1));
        let effect =
            self.choice(entries.get("effect"), &[("read_only", false), ("state_write", true), ("side_effect", true)]);
        let marked = effect.or(entries.get("side_effects").or(hints.get("side_effects")).map(|node| self.flag(node)));
        let only_reads =
            matches!(tool.binding, Binding::Http(HttpBinding { method: "GET", .. }) | Binding::Knowledge { .. });
        tool.read_only = marked.map_or(only_reads, |marked| !marked);
        // An approval always covers exactly the arguments shown, so `immutable` holds for all of them.
        let confirmation = &reference::CONFIRMATION;
        let confirmation = self.optional_block(entries, "confirmation", confirmation);
        let modes = [("always", true), ("when_side_effects", !tool.read_only), ("never", false)];
        tool.confirm =
            self.choice(entries.get("confirm").or(confirmation.get("require")), &modes).unwrap_or(marked == Some(true));
        let access = [
            ("original", PiiAccess::Plain),
            ("tools", PiiAccess::Plain),
            ("user", PiiAccess::Masked),
            ("logs", PiiAccess::Redacted),
            ("llm", PiiAccess::Tokens),
        ];
        tool.pii_access = self.choice(entries.get("pii_access"), &access).unwrap_or_default();
    }

    /// Its placeholders are the tool's parameters, so they do not count as reads of the agent's variables.
    fn confirm_prompt(&mut self, tool: &Tool, node: Node) -> Option<Template> {
        let span = node.value_span();
        let parsed = Template::parse(self.text(node));
        let prompt = parsed.map_err(|error| self.syntax_error("INVALID_TEMPLATE", error, span)).ok()?;
        if prompt.source.trim().is_empty() {
            self.invalid(node, "a question for the user");
            return None;
        }
        check_confirm_prompt(tool, &prompt, span, &mut self.diagnostics);
        Some(prompt)
    }

    fn process(&mut self, stages: &Entries, stage: &str) -> Process {
        let entries = self.optional_block(stages, stage, &reference::STAGE);
        let mut process = Process { compute: self.computed_by_name(entries.get("params")), ..Process::default() };
        if let Some(node) = entries.get("params") {
            process.compute.retain(|(name, _)| !name.contains('.') || self.check_path(name, node.name_span()));
        }
        if let Some(node) = entries.get("require") {
            let rules = if node.has_children() {
                self.list(node)
            } else {
                vec![Named { name: node.value().into(), span: node.value_span() }]
            };
            process.require = rules.iter().map(|rule| self.condition_from(&rule.name, rule.span)).collect();
        }
        if let Some(node) = entries.get("on_fail") {
            let (action, argument) = first_word(node.value());
            process.message = self.quoted_template(argument.trim_matches(['(', ')']), node.value_span());
            match action {
                "reask" | "block" => {}
                "warn" | "use_original" => process.proceeds = true,
                _ => self.unsupported(node.value_span(), "this `on_fail`", "use reask, block, warn or use_original"),
            }
        }
        process
    }
}
