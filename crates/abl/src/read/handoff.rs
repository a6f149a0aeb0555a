//! `HANDOFF` in both spellings, and `RETURN_HANDLERS`.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Reader;
use super::keys::Entries;
use super::scalars::first_word;
use crate::Span;
use crate::expr::{self, Expr};
use crate::index::NameKind;
use crate::program::*;
use crate::reference;
use crate::syntax::Node;
use crate::value::root;

/// What a scripted `HANDOFF` says about coming back.
pub(super) struct ScriptedReturn {
    at: Block,
    to: Named,
    returns: Option<bool>,
    on_return: Option<OnReturn>,
    size: usize,
}

impl Reader<'_> {
    pub(super) fn routes(&mut self, node: Node) {
        let mut highest_priority = f64::MIN;
        for (span, entries) in self.items(node, &reference::ROUTE) {
            if let Some((priority, node)) = entries.get("PRIORITY").and_then(|node| Some((self.number(node)?, node))) {
                if priority < highest_priority {
                    self.warning(
                        "HANDOFF_PRIORITY_ORDER",
                        node.span(),
                        "routes are tried in written order, which this priority contradicts",
                    )
                    .help("reorder the routes, or remove `PRIORITY`");
                }
                highest_priority = highest_priority.max(priority);
            }
            let Some(route) = self.route(span, &entries) else { continue };
            let size = entries.0.iter().map(|(_, node)| node.size()).sum();
            self.listed_routes.entry(route.to.name.clone()).or_default().push((self.agent.routes.len(), size));
            self.agent.routes.push(route);
        }
    }

    pub(super) fn scripted_return(&mut self, at: Block, to: Named, entries: &Entries) {
        let returns = entries.get("RETURN").map(|node| self.flag(node));
        let on_return = entries.get("ON_RETURN").map(|node| self.on_return(node));
        let size = entries.0.iter().map(|(_, node)| node.size()).sum();
        self.scripted_returns.push(ScriptedReturn { at, to, returns, on_return, size });
    }

    /// The target's entries under `HANDOFF` still say what crosses. The action only decides the way back.
    fn add_scripted_routes(&mut self, ScriptedReturn { at, to, returns, on_return, size }: ScriptedReturn) {
        let listed = self.listed_routes.get(&to.name).map_or(&[][..], Vec::as_slice);
        let copied_size = listed.iter().map(|(_, own_size)| own_size + size).sum();
        if !self.surroundings.size_budget.take(copied_size, to.span, &mut self.diagnostics) {
            return;
        }
        let mut routes = Vec::from_iter(listed.iter().map(|(place, _)| self.agent.routes[*place].clone()));
        if routes.is_empty() {
            routes.push(Route { to: to.clone(), ..Route::default() });
        }
        for route in routes {
            let returns = returns.unwrap_or(route.returns);
            if on_return.is_some() && !returns {
                self.never_returns(to.span);
            }
            let on_return = on_return.clone().or(route.on_return);
            self.agent.routes.push(Route { when: None, returns, on_return, only_at: Some(at), ..route });
        }
    }

    fn never_returns(&mut self, span: Span) {
        self.warning("HANDOFF_ON_RETURN_WITHOUT_RETURN", span, "this route never returns, so `ON_RETURN` never runs")
            .help("add `RETURN: true`");
    }

    fn route(&mut self, span: Span, entries: &Entries) -> Option<Route> {
        let context = self.context(entries);
        let mut route = Route {
            when: entries.get("WHEN").map(|node| self.when(node)),
            enabled_when: entries.get("ENABLED_WHEN").map(|node| self.enabled_when(node)),
            pass: self.paths(context.get("PASS")),
            set: context.all("SET").flat_map(|node| self.bindings(node)).collect(),
            summary: context.get("SUMMARY").map(|node| (self.template_for(Purpose::Compute, node), node.value_span())),
            history: context.get("HISTORY").map(|node| self.history(node)).unwrap_or_default(),
            history_span: context.get("HISTORY").map(Node::span),
            grants: self.grants(context.get("MEMORY_GRANTS")),
            transcript_on_request: self.choice(context.get("TRANSCRIPT"), &[("never", false), ("on_request", true)])
                == Some(true),
            returns: self.flag_or(entries.get("RETURN"), false),
            on_return: entries.get("ON_RETURN").map(|node| self.on_return(node)),
            on_failure: entries.get("ON_FAILURE").map(|node| self.on_failure(node, "INVALID_HANDOFF_FAILURE_ACTION")),
            remote: self.remote(entries),
            ..Route::default()
        };
        route.summary.take_if(|(summary, _)| summary.source.trim().is_empty());
        route.pass.iter().for_each(|named| self.note_read(&named.name, Purpose::Compute, named.span));
        route.set.iter().for_each(|set| _ = self.check_path(&set.target, set.span));
        if let Some(map) = entries.get("MAP") {
            self.warning("DEPRECATED", map.name_span(), "`MAP` belongs under `ON_RETURN`").help("move it there");
            route.on_return.get_or_insert_default().map.extend(self.mappings(Some(map)));
        }
        if let Some(node) = entries.get("ON_RETURN").or(entries.get("MAP")).filter(|_| !route.returns) {
            self.never_returns(node.name_span());
        }
        let to = self.required(entries, "TO", span)?;
        route.to = Named { name: self.word(to).into(), span: to.value_span() };
        self.check_history(&route, context.get("HISTORY"));
        Some(route)
    }

    /// The context settings, whether written on the route or under `CONTEXT`.
    fn context<'n>(&mut self, entries: &Entries<'n>) -> Entries<'n> {
        let mut context = self.optional_block(entries, "CONTEXT", &reference::CONTEXT);
        for &(key, node) in &entries.0 {
            match key {
                "SET" | "MEMORY_GRANTS" => {
                    self.error("UNKNOWN_KEY", node.name_span(), format!("`{}` is not a key of a route", node.name()))
                        .help("put it under `CONTEXT:`");
                }
                "PASS" | "SUMMARY" | "HISTORY" | "TRANSCRIPT" if context.get(key).is_some() => {
                    self.error(
                        "DUPLICATE_KEY",
                        node.name_span(),
                        format!("`{key}` is set both here and under `CONTEXT`"),
                    )
                    .help("keep one");
                }
                "PASS" | "SUMMARY" | "HISTORY" | "TRANSCRIPT" | "GRANT_MEMORY" => context.0.push((key, node)),
                _ => {}
            }
        }
        if let Some(node) = context.get("GRANT_MEMORY") {
            self.error("E322", node.name_span(), "`grant_memory` is no longer part of ABL")
                .help("use `memory_grants`, with a `path` and an `access` each");
        }
        context
    }

    fn check_history(&mut self, route: &Route, written: Option<Node>) {
        let (target, span) = (&route.to.name, written.map_or(route.to.span, Node::span));
        let no_messages = matches!(route.history, History::None | History::SummaryOnly);
        let no_context = route.named_keys().next().is_none() && route.grants.is_empty() && !route.transcript_on_request;
        if written.is_none() && route.remote.is_some() {
            self.error("REMOTE_HISTORY_REQUIRED", span, format!("state which messages leave for `{target}`"))
                .help("add `HISTORY: none`, or a small window such as `last_2`");
        } else if written.is_none() {
            self.notice(
                "HANDOFF_HISTORY_DEFAULT",
                span,
                format!("`{target}` gets the whole conversation, since this route sets no `HISTORY`"),
            )
            .help("set `HISTORY` on purpose: none, summary_only, last_N or full");
        } else if route.summary.is_none() && route.history == History::SummaryOnly {
            self.warning("HANDOFF_SUMMARY_ONLY_WITHOUT_SUMMARY", span, "this route sends only a summary, but has none")
                .help("add `SUMMARY`");
        } else if route.summary.is_none() && no_messages && no_context {
            self.warning(
                "HANDOFF_WITHOUT_CONTEXT",
                span,
                format!("`{target}` gets no message, summary or field, so it cannot know what was asked"),
            )
            .help("add `SUMMARY` or `PASS`");
        }
    }

    /// A value that cannot be read is an error and sends nothing: a typo never widens history.
    pub(super) fn history(&mut self, node: Node) -> History {
        let (mode, count) = if node.has_children() || node.is_inline_map() {
            let entries = self.block(node, &reference::WINDOW);
            let mode = entries.get("mode").map(|mode| self.word(mode)).or(entries.get("last_n").map(|_| "last_n"));
            (
                mode.unwrap_or_default().to_lowercase(),
                entries.get("count").or(entries.get("last_n")).map(|count| self.word(count)),
            )
        } else {
            match first_word(self.word(node)) {
                (mode, "") => (mode.to_lowercase(), None),
                (mode, count) if mode.eq_ignore_ascii_case("last_n") => {
                    self.warning("DEPRECATED", node.value_span(), "this is an old spelling")
                        .help(format!("write `last_{count}`"));
                    (mode.to_lowercase(), Some(count))
                }
                _ => (self.word(node).to_owned(), None),
            }
        };
        let window = if mode == "last_n" { count } else { mode.strip_prefix("last_") };
        match (mode.as_str(), window.and_then(|count| count.parse().ok())) {
            ("full", _) => return History::Full,
            ("auto", _) => return History::Auto,
            ("summary_only", _) => return History::SummaryOnly,
            ("none", _) | (_, Some(0)) => {}
            (_, Some(count)) => return History::Last(count),
            ("last_n", None) => self
                .error("E331", node.value_span(), "`last_n` needs a count")
                .help("write `last_5`, or add `count: 5`"),
            _ => self
                .error("E330", node.value_span(), format!("`{mode}` is not a history mode"))
                .suggest(&mode, ["full", "none", "summary_only", "auto"])
                .or_help("use full, none, summary_only, auto or last_N"),
        }
        History::None
    }

    pub(super) fn enabled_when(&mut self, node: Node) -> Condition {
        let span = node.value_span();
        if node.value().is_empty() && !node.has_children() {
            self.error("ENABLED_WHEN_EMPTY", span, "`ENABLED_WHEN` has no condition");
            return Condition { expr: Expr::Literal(false.into()), source: String::new(), span };
        }
        let quoted = crate::syntax::unquote(node.value());
        let is_phrase = quoted.is_some_and(|text| expr::parse(text).is_err());
        let unread = || Condition { expr: Expr::Literal(false.into()), source: node.value().into(), span };
        let condition = if is_phrase { unread() } else { self.condition(node) };
        if is_phrase || condition.expr.paths().iter().any(|path| ["intent", "routing", "input"].contains(&root(path))) {
            self.error("ENABLED_WHEN_SEMANTIC_REFERENCE", span, "availability cannot depend on what the user says")
                .help("move this test to `WHEN`");
        }
        condition
    }

    pub(super) fn grants(&mut self, node: Option<Node>) -> Vec<Grant> {
        let items = node.map(|node| self.items(node, &reference::GRANT)).unwrap_or_default();
        let grant = |(span, entries): (Span, Entries)| {
            let path = entries.get("path").map(|node| Named { name: self.word(node).into(), span: node.value_span() });
            let writable = self.choice(entries.get("access"), &[("read", false), ("readwrite", true)]) == Some(true);
            let path = path.unwrap_or(Named { name: String::new(), span });
            self.note_read(&path.name, Purpose::Compute, path.span);
            Grant { path, writable }
        };
        items.into_iter().map(grant).collect()
    }

    pub(super) fn on_failure(&mut self, node: Node, code: &'static str) -> OnFailure {
        self.word(node);
        let (action, rest) = first_word(node.value());
        match action.to_lowercase().as_str() {
            "respond" => return OnFailure::Respond(self.quoted_template(rest, node.value_span())),
            "escalate" if rest.is_empty() => return OnFailure::Escalate,
            "continue" if rest.is_empty() => {}
            _ => self
                .error(code, node.value_span(), "this is not a failure action")
                .help("use CONTINUE, ESCALATE or RESPOND \"text\""),
        }
        OnFailure::Continue
    }

    fn on_return(&mut self, node: Node) -> OnReturn {
        const ACTIONS: [(&str, bool); 2] = [("continue", false), ("resume_intent", true)];
        if !node.has_children() && !node.is_inline_map() {
            let word = self.word(node);
            return match ACTIONS.iter().find(|(action, _)| action.eq_ignore_ascii_case(word)) {
                Some(&(_, resumes_intent)) => OnReturn { resumes_intent, ..OnReturn::default() },
                None => self.return_handler(node),
            };
        }
        let entries = self.block(node, &reference::ON_RETURN);
        let mut on_return = entries.get("handler").map(|node| self.return_handler(node)).unwrap_or_default();
        if let Some(action) = entries.get("action") {
            let resumes = self.coded_choice("UNSUPPORTED_HANDOFF_ON_RETURN_ACTION", action, &ACTIONS) == Some(true);
            if entries.get("handler").is_some() && resumes != on_return.resumes_intent {
                self.error(
                    "HANDOFF_ON_RETURN_ACTION_AND_HANDLER",
                    action.span(),
                    "the action and the handler disagree",
                )
                .help("keep one");
            }
            on_return.resumes_intent = resumes;
        }
        let sources = [
            ("original_handoff_utterance", ResumeWith::OriginalHandoffUtterance),
            ("latest_child_user_utterance", ResumeWith::LatestChildUserUtterance),
            ("latest_session_user_utterance", ResumeWith::LatestSessionUserUtterance),
            ("forwarded_return_message", ResumeWith::ForwardedReturnMessage),
        ];
        on_return.resume_with = self.choice(entries.get("resume_with"), &sources);
        on_return.map = self.mappings(entries.get("map"));
        on_return.set = self.assignments(entries.all("set"));
        on_return
    }

    fn return_handler(&mut self, node: Node) -> OnReturn {
        let name = self.word(node);
        self.copy_of(|reader| &reader.return_handlers, name, node.value_span()).unwrap_or_else(|| {
            self.diagnostics
                .error(
                    "UNSUPPORTED_HANDOFF_ON_RETURN_ACTION",
                    node.value_span(),
                    format!("`{name}` is neither an action nor a return handler"),
                )
                .suggest(name, self.return_handlers.keys().map(String::as_str).chain(["continue", "resume_intent"]));
            OnReturn::default()
        })
    }

    pub(super) fn return_handlers(&mut self, node: Node) {
        for entry in self.named(node) {
            let entries = self.block(entry, &reference::RETURN_HANDLER);
            let clear = self.paths(entries.get("CLEAR"));
            clear.iter().for_each(|path| self.note_write(&path.name, path.span));
            let handler = OnReturn {
                resumes_intent: self.flag_or(entries.get("RESUME_INTENT"), false),
                clear: clear.into_iter().map(|path| path.name).collect(),
                respond: self.reply_in(&entries),
                ..OnReturn::default()
            };
            if self.flag_or(entries.get("CONTINUE"), false) && handler.resumes_intent {
                self.error(
                    "HANDOFF_ON_RETURN_ACTION_AND_HANDLER",
                    entry.name_span(),
                    "a handler cannot both wait for the user and resume the intent",
                )
                .help("keep `RESUME_INTENT` or `CONTINUE`");
            }
            self.define(NameKind::ReturnHandler, entry);
            self.return_handlers.insert(entry.name().into(), (handler, entry.size()));
        }
    }

    fn remote(&mut self, route: &Entries) -> Option<Remote> {
        let mut entries = self.optional_block(route, "REMOTE", &reference::REMOTE);
        let nested_timeout = entries.get("TIMEOUT");
        entries.0.extend(&route.0);
        let located = self.choice(entries.get("LOCATION"), &[("local", false), ("remote", true)]);
        let is_remote = located.unwrap_or(entries.get("ENDPOINT").or(route.get("REMOTE")).is_some());
        let is_async = self.flag_or(entries.get("ASYNC"), false);
        let remote_key =
            entries.get("TIMEOUT").or(entries.get("ENDPOINT")).or(entries.get("ASYNC").filter(|_| is_async));
        if let Some(node) = remote_key.filter(|_| !is_remote) {
            self.ignored(node.name_span(), &format!("`{}` on a local route", node.name()));
        }
        let auth = self.optional_block(&entries, "AUTH", &reference::REMOTE_AUTH);
        let default_header =
            self.choice(auth.get("type"), &[("bearer", None), ("api_key", Some("X-API-Key"))]).flatten();
        // With `ASYNC`, the route's `TIMEOUT` is for the callback. A second one, under `REMOTE`, is for each call.
        let call_timeout = if is_async { route.get("TIMEOUT").and(nested_timeout) } else { entries.get("TIMEOUT") };
        let protocols = [("a2a", RemoteProtocol::A2a), ("rest", RemoteProtocol::Rest)];
        let remote = Remote {
            protocol: self.choice(entries.get("PROTOCOL"), &protocols).unwrap_or_default(),
            endpoint: entries.get("ENDPOINT").map(|node| self.word(node).into()),
            auth_header: auth.get("header").map(|node| self.word(node)).or(default_header).map(String::from),
            needs_credential: entries.get("AUTH").is_some(),
            timeout_ms: self.timeout(call_timeout, 1_000),
            callback_within_ms: is_async.then(|| self.callback_timeout(route.get("TIMEOUT").or(nested_timeout))),
        };
        is_remote.then_some(remote)
    }

    fn callback_timeout(&mut self, node: Option<Node>) -> u64 {
        const DEFAULT_MS: u64 = 300_000;
        const LONGEST_MS: u64 = 30 * 86_400_000;
        let Some(node) = node else { return DEFAULT_MS };
        let timeout = self.duration(node, 1_000).unwrap_or(DEFAULT_MS);
        if !(1_000..=LONGEST_MS).contains(&timeout) {
            self.invalid(node, "a time from 1 second to 30 days");
        }
        timeout
    }

    /// Adds the routes of scripted handoffs, and finds what each route needs the router to have gathered.
    pub(super) fn finish_routes(&mut self) {
        for scripted in std::mem::take(&mut self.scripted_returns) {
            self.add_scripted_routes(scripted);
        }
        let Agent { routes, gather, .. } = &mut self.agent;
        let places: HashMap<&str, usize> =
            gather.iter().enumerate().map(|(place, field)| (&*field.name, place)).collect();
        for route in routes {
            let when = route.when.as_ref().and_then(|when| when.expr.as_ref());
            let may_be_absent = HashSet::<&str>::from_iter(when.map(Expr::absence_tests).unwrap_or_default());
            let mut used = when.map(Expr::paths).unwrap_or_default();
            used.extend(route.pass.iter().map(|named| named.name.as_str()));
            used.extend(route.set.iter().flat_map(|set| set.value.paths()));
            used.extend(route.summary.iter().flat_map(|(summary, _)| summary.paths()).map(|(path, _)| path));
            let is_needed = |field: &Field| field.needs_answer() && !may_be_absent.contains(&*field.name);
            let needed = used
                .into_iter()
                .filter_map(|path| places.get(root(path)).copied())
                .filter(|place| is_needed(&gather[*place]));
            route.needs = BTreeSet::from_iter(needed).into_iter().collect();
        }
    }
}
