//! A tool's binding and its arguments, as one request. Tokens are opened here, last of all.

use baton_abl::expr::{EvalError, Expr};
use baton_abl::program::*;
use baton_abl::template::{Printer, Template};
use baton_abl::value::{number, root, to_text};
use baton_nlu::knowledge::Query;
use baton_privacy::{REDACTED, map_strings, rewrite};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use crate::scope::Scope;
use crate::thread::Arguments;
use crate::{Failure, FailureKind, ToolRequest, Transport};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone, Copy)]
enum Destination {
    Path,
    /// Encoded later, as a whole.
    Plain,
    Header,
    Body(BodyKind),
}

/// Prints values as the tool may have them, escaped for where they go.
struct RequestPrinter<'t, 'a> {
    scope: &'t mut Scope<'a>,
    access: PiiAccess,
    destination: Destination,
    /// The names whose protected values have gone out in plain form.
    released: Vec<String>,
}

impl RequestPrinter<'_, '_> {
    fn release(&mut self, name: &str, stored: &Value) -> Value {
        let vault = self.scope.vault;
        match self.access {
            PiiAccess::Plain => {
                let plain = vault.open(stored);
                self.released.extend(
                    (plain != *stored && !self.released.iter().any(|own| own == name)).then(|| name.to_owned()),
                );
                plain
            }
            PiiAccess::Tokens => map_strings(stored, &mut |text| baton_privacy::show_tokens(text).into()),
            PiiAccess::Redacted => map_strings(stored, &mut |text| rewrite(text, |_, out| *out += REDACTED).into()),
            PiiAccess::Masked => map_strings(stored, &mut |text| {
                let mask = |entry: baton_privacy::Entry| {
                    entry.shown.clone().unwrap_or_else(|| baton_abl::expr::mask_middle(&entry.text(), 0, 4, '*'))
                };
                rewrite(text, |token, out| out.extend(vault.entry(token.id).map(mask))).into()
            }),
        }
    }

    fn render(&mut self, template: &Template, destination: Destination) -> Result<String, Failure> {
        self.destination = destination;
        template.render(self).map_err(|error| Failure::new(FailureKind::InvalidInput, error.0))
    }

    fn pairs(
        &mut self,
        templates: &[(String, Template)],
        destination: Destination,
    ) -> Result<Vec<(String, String)>, Failure> {
        templates.iter().map(|(name, template)| Ok((name.clone(), self.render(template, destination)?))).collect()
    }
}

fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&apos;")
}

impl Printer for RequestPrinter<'_, '_> {
    fn text(&mut self, text: &str, out: &mut String) {
        *out += text;
    }

    fn print(&mut self, expr: &Expr, out: &mut String) -> Result<(), EvalError> {
        let (stored, name) = (self.scope.evaluate(expr)?.value, expr.paths().first().copied().unwrap_or_default());
        let is_config = expr.as_path().is_some_and(|path| root(path) == "config");
        if is_config && stored.is_null() {
            return Err(EvalError(format!("`{name}` is not set under [config]")));
        }
        let value = self.release(name, &stored);
        let text = to_text(&value);
        match self.destination {
            Destination::Path if is_config => *out += &text,
            Destination::Path if ["", ".", ".."].contains(&&*text) && !out.contains('?') => {
                return Err(EvalError(format!("`{name}` cannot be part of a path")));
            }
            Destination::Path | Destination::Body(BodyKind::Form) => out.extend(utf8_percent_encode(&text, RESERVED)),
            Destination::Header if text.contains(char::is_control) => {
                return Err(EvalError(format!("`{name}` cannot be part of a header")));
            }
            Destination::Body(BodyKind::Xml) => *out += &escape_xml(&text),
            Destination::Body(BodyKind::Json) => {
                // Between the template's own quotes a value is the inside of a string. Elsewhere it is a whole value.
                let quotes = out.replace("\\\\", "").replace("\\\"", "").matches('"').count();
                let quoted = Value::from(&*text).to_string();
                *out += &if quotes % 2 == 1 { quoted[1..quoted.len() - 1].to_owned() } else { value.to_string() };
            }
            _ => *out += &text,
        }
        Ok(())
    }

    fn test(&mut self, expr: &Expr) -> Result<bool, EvalError> {
        self.scope.test(expr)
    }

    fn items(&mut self, expr: &Expr) -> Result<Vec<Value>, EvalError> {
        Ok(self.scope.evaluate(expr)?.value.as_array().cloned().unwrap_or_default())
    }

    fn enter_item(&mut self, item: Value, index: usize) {
        self.scope.enter_item(item, index);
    }

    fn leave_item(&mut self) {
        self.scope.leave_item();
    }
}

fn query_of(tool: &Tool, path_prefix: &str, arguments: &Map<String, Value>) -> Query {
    const MOST_PASSAGES: f64 = 100.0;
    let number = |name| arguments.get(name).and_then(Value::as_f64);
    let query = Query::new(&arguments.get(tool.search_query_name()).map(to_text).unwrap_or_default());
    Query {
        path_prefix: path_prefix.into(),
        limit: number(TOP_K).map_or(query.limit, |limit| limit.clamp(1.0, MOST_PASSAGES) as usize),
        least_score: number(SIMILARITY_THRESHOLD).map_or(query.least_score, |score| score as f32),
        ..query
    }
}

fn encode_pairs(pairs: impl IntoIterator<Item = (String, String)>) -> String {
    serde_urlencoded::to_string(pairs.into_iter().collect::<Vec<_>>()).unwrap_or_default()
}

fn as_pairs(arguments: Map<String, Value>) -> impl Iterator<Item = (String, String)> {
    arguments.into_iter().map(|(name, value)| (name, to_text(&value).into()))
}

/// The request, and the names whose protected values it holds in plain form.
pub(crate) fn tool_request(
    scope: &mut Scope,
    tool: &Tool,
    arguments: &Arguments,
) -> Result<(ToolRequest, Vec<String>), Failure> {
    let (program, settings) = (&scope.project.program, &scope.project.program.settings);
    let timeout_ms = scope.timeout(tool.timeout_ms.unwrap_or(scope.agent().execution.tool_timeout_ms));
    let budget_ms = scope.calls.deadline_ms.map(|_| scope.timeout(u64::MAX));
    let bound = program.endpoint(tool);
    let outer = scope.locals.len();
    scope.locals.push(("config".into(), settings.config.clone().into()));
    scope.locals.push(("input".into(), arguments.values.clone().into()));
    scope.locals.extend(
        tool.parameters
            .iter()
            .map(|parameter| (parameter.name.clone(), arguments.values.get(&parameter.name).cloned().into())),
    );
    let mut printer =
        RequestPrinter { scope, access: tool.pii_access, destination: Destination::Plain, released: Vec::new() };
    let built = printer.build(tool, arguments, program.bound_url(tool));
    let released = printer.released;
    scope.locals.truncate(outer);
    let (url, transport, headers, arguments) = built?;
    let auth = bound.and_then(|bound| bound.auth()).unwrap_or_else(|| tool.auth.clone());
    let request = ToolRequest {
        agent: scope.thread.agent.clone(),
        name: tool.name.clone(),
        url,
        transport,
        arguments,
        headers,
        auth,
        read_only: tool.read_only,
        effect: None,
        retry: tool.retry,
        retry_on_timeout: tool.retry,
        breaker: tool.breaker,
        timeout_ms,
        budget_ms,
    };
    Ok((request, released))
}

/// A URL, what is sent to it, the headers, and the arguments.
type Built = (String, Transport, Vec<(String, String)>, Map<String, Value>);

impl RequestPrinter<'_, '_> {
    fn build(&mut self, tool: &Tool, arguments: &Arguments, bound_url: Option<&Template>) -> Result<Built, Failure> {
        let mut values = Map::new();
        for parameter in &tool.parameters {
            let invalid = |problem| Failure::new(FailureKind::InvalidInput, format!("`{}` {problem}", parameter.name));
            let Some(stored) = arguments.values.get(&parameter.name) else {
                if parameter.required && parameter.default.is_none() {
                    return Err(invalid("is required"));
                }
                continue;
            };
            let plain = self.scope.vault.open(stored);
            let converted =
                parameter.kind.convert(plain.clone()).ok_or_else(|| invalid("is not of its declared type"))?;
            // A model may write 40 one time and 40.0 the next, and that is the same call.
            let converted = converted.as_f64().filter(|_| converted.is_f64()).map_or(converted, number);
            let given = self.release(&parameter.name, stored);
            values.insert(parameter.name.clone(), if given == plain { converted } else { given });
        }
        let (headers, given) = (self.pairs(&tool.headers, Destination::Header)?, values.clone());
        let mut bound = || {
            let url = bound_url
                .ok_or_else(|| Failure::new(FailureKind::NotConfigured, "baton.toml does not bind this tool"))?;
            self.render(url, Destination::Path)
        };
        let (url, transport) = match &tool.binding {
            Binding::Project => (
                bound()?,
                Transport::Http { method: "POST", body: Some(("application/json", Value::from(values).to_string())) },
            ),
            Binding::Mcp { tool: name, .. } => {
                (bound()?, Transport::Mcp { tool: name.clone(), arguments: values, returns: tool.returns.clone() })
            }
            Binding::Knowledge { path_prefix } => {
                (String::new(), Transport::Search(query_of(tool, path_prefix, &values)))
            }
            Binding::Http(http) => {
                let base = if tool.has_only_a_path() { bound()? } else { String::new() };
                let (url, transport) = self.http(http, &tool.headers, values)?;
                (format!("{}{url}", base.trim_end_matches('/')), transport)
            }
        };
        Ok((url, transport, headers, given))
    }

    fn http(
        &mut self,
        http: &HttpBinding,
        headers: &[(String, Template)],
        mut values: Map<String, Value>,
    ) -> Result<(String, Transport), Failure> {
        let mut url = self.render(&http.endpoint, Destination::Path)?;
        let mut query = self.pairs(&http.query, Destination::Plain)?;
        query.retain(|(_, value)| !value.is_empty());
        // Arguments that a template has placed are not sent again.
        let placed =
            std::iter::once(&http.endpoint).chain(http.query.iter().chain(headers).map(|(_, template)| template));
        for (path, _) in placed.flat_map(Template::paths) {
            values.shift_remove(root(path.strip_prefix("input.").unwrap_or(path)));
        }
        let content_type = match http.body_kind {
            BodyKind::Form => "application/x-www-form-urlencoded",
            BodyKind::Xml => "application/xml",
            BodyKind::Text => "text/plain; charset=utf-8",
            BodyKind::Json | BodyKind::None => "application/json",
        };
        let body = match (http.body_kind, &http.body) {
            (BodyKind::None, _) => {
                query.extend(as_pairs(values).filter(|_| http.method == "GET"));
                None
            }
            (kind, Some(template)) => Some(self.render(template, Destination::Body(kind))?),
            (BodyKind::Form, None) => Some(encode_pairs(as_pairs(values))),
            (BodyKind::Xml, None) => Some(format!(
                "<request>{}</request>",
                as_pairs(values)
                    .map(|(name, value)| format!("<{name}>{}</{name}>", escape_xml(&value)))
                    .collect::<String>()
            )),
            (BodyKind::Json | BodyKind::Text, None) => Some(Value::from(values).to_string()),
        };
        if !query.is_empty() {
            url = format!("{url}{}{}", if url.contains('?') { '&' } else { '?' }, encode_pairs(query));
        }
        Ok((url, Transport::Http { method: http.method, body: body.map(|body| (content_type, body)) }))
    }
}
