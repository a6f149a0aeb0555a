//! Expressions and templates see real values; what they produce stays protected.

use std::ops::Range;

use baton_abl::expr::{self, EvalError, Expr};
use baton_abl::limits::NESTING;
use baton_abl::program::{Computed, Condition, Process};
use baton_abl::template::{Printer, Template};
use baton_abl::value::{depth, is_blank, is_truthy, root, to_text, weight};
use baton_privacy::{Entry, REDACTED, Text, is_sensitive};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{STEP, Scope, Stock};
use crate::limits::{STATE_BYTES, STEPS};
use crate::thread::{Arguments, Arrival, Slot, Source};

/// What kinds of value an evaluation has read. Its result inherits these.
#[derive(Clone, Copy, Default)]
struct Marks {
    hidden: bool,
    protected: bool,
    sensitive: bool,
    from_tool: bool,
    from_model: bool,
}

struct Evaluator<'t, 'a> {
    scope: &'t mut Scope<'a>,
    /// When false, tokens are left as they are.
    opens: bool,
    marks: Marks,
    unordered: bool,
}

impl expr::Scope for Evaluator<'_, '_> {
    fn get(&mut self, path: &str) -> Value {
        let Some(slot) = self.scope.read(path) else { return Value::Null };
        let plain = self.scope.vault.open(&slot.value);
        self.marks.hidden |= slot.hidden;
        self.marks.from_tool |= slot.source == Source::Tool;
        self.marks.from_model |= slot.source == Source::Model;
        self.marks.protected |= plain != slot.value;
        self.marks.sensitive |= is_sensitive(&slot.value);
        if self.opens { plain } else { slot.value }
    }

    fn spend(&mut self, work: usize) -> Result<(), EvalError> {
        require_budget(self.scope.spend(work))
    }

    fn spend_on_searching(&mut self, at_worst: usize) -> Result<(), EvalError> {
        require_budget(self.scope.spend_on_searching(at_worst))
    }

    fn now(&mut self) -> DateTime<Utc> {
        self.scope.now()
    }

    fn random(&mut self) -> u64 {
        self.scope.calls.random()
    }

    fn find_pii(&mut self, text: &str) -> Vec<(String, Range<usize>)> {
        // Over budget, the search is skipped. The evaluation then fails as soon as this function returns.
        let text = if self.scope.spend_on_detecting(text.len()) { text } else { "" };
        self.scope.project.detector.find_all(text).into_iter().map(|found| (found.kind.into(), found.range)).collect()
    }

    fn matched(&mut self, groups: Value) {
        let (scope, marks) = (&*self.scope, self.marks);
        let stored = |group: &Value| match group {
            Value::String(_) if marks.protected => scope.seal_derived(group.clone(), marks.sensitive, false),
            group => scope.vault.protect(group, &scope.project.detector),
        };
        let is_read = scope.agent().reads.iter().any(|read| root(&read.path) == "match");
        let stored = groups
            .as_object()
            .into_iter()
            .flatten()
            .filter(|_| is_read)
            .map(|(name, group)| (name.clone(), stored(group)))
            .collect();
        if self.opens && !self.marks.hidden {
            self.scope.set_local("match", stored);
        }
    }

    fn unordered(&mut self) {
        self.unordered = true;
    }
}

/// Prints a template in stored form.
struct StoredPrinter<'t, 'a> {
    scope: &'t mut Scope<'a>,
    /// Text that a person or a model will read leaves hidden values out. An assignment keeps them, and their mark.
    keeps_hidden: bool,
    hidden: bool,
    blank: Vec<String>,
}

impl StoredPrinter<'_, '_> {
    fn slot(&mut self, expr: &Expr) -> Result<Slot, EvalError> {
        let slot = self.scope.evaluate(expr)?;
        self.hidden |= slot.hidden;
        if is_blank(&slot.value) {
            self.blank.extend(expr.as_path().map(String::from));
        }
        Ok(if slot.hidden && !self.keeps_hidden { Slot::default() } else { slot })
    }
}

impl Printer for StoredPrinter<'_, '_> {
    fn text(&mut self, text: &str, out: &mut String) {
        *out += Text::literal(text).as_stored();
    }

    fn print(&mut self, expr: &Expr, out: &mut String) -> Result<(), EvalError> {
        let slot = self.slot(expr)?;
        let text = to_text(&slot.value);
        // A locale's entry is the author's own wording.
        if !self.keeps_hidden && expr.as_path().is_none_or(|path| self.scope.entry_at(path).is_none()) {
            self.scope.out.quotes.note(&text, slot.source);
        }
        *out += &text;
        Ok(())
    }

    fn test(&mut self, expr: &Expr) -> Result<bool, EvalError> {
        self.scope.test(expr)
    }

    fn items(&mut self, expr: &Expr) -> Result<Vec<Value>, EvalError> {
        Ok(if let Value::Array(items) = self.slot(expr)?.value { items } else { Vec::new() })
    }

    fn enter_item(&mut self, item: Value, index: usize) {
        self.scope.enter_item(item, index);
    }

    fn leave_item(&mut self) {
        self.scope.leave_item();
    }
}

fn require_budget(is_within_budget: bool) -> Result<(), EvalError> {
    if is_within_budget { Ok(()) } else { Err(EvalError("the turn has done too much work".into())) }
}

/// Limits nesting. A loop can wrap a value in itself without end, and JSON that is too deep cannot be read back.
fn shallow(value: &Value) -> Result<(), EvalError> {
    if depth(value) <= NESTING { Ok(()) } else { Err(EvalError(format!("a value may nest at most {NESTING} deep"))) }
}

impl Scope<'_> {
    pub fn test(&mut self, expr: &Expr) -> Result<bool, EvalError> {
        let mut evaluator = Evaluator { scope: self, opens: true, marks: Marks::default(), unordered: false };
        let result = expr.evaluate(&mut evaluator).map(|value| is_truthy(&value));
        if evaluator.unordered {
            self.note("condition_unordered", json!({"variables": expr.paths()}));
        }
        require_budget(self.spend(STEP)).and(result)
    }

    /// A condition that fails to evaluate permits nothing.
    pub fn holds(&mut self, expr: &Expr) -> bool {
        self.test(expr).map_err(|error| self.note_error("evaluation", &error.0)).unwrap_or(false)
    }

    pub fn allows(&mut self, condition: Option<&Condition>) -> bool {
        condition.is_none_or(|condition| self.holds(&condition.expr))
    }

    /// Tests an availability condition, such as `ENABLED_WHEN`. It is false if it reads a missing value, unless it
    /// tests for that with `IS NOT SET` or the like.
    pub fn is_enabled(&mut self, condition: Option<&Condition>) -> bool {
        let Some(Condition { expr, .. }) = condition else { return true };
        let expected = expr.absence_tests();
        expr.paths()
            .iter()
            .all(|path| expected.contains(path) || self.read(path).is_some_and(|slot| !is_blank(&slot.value)))
            && self.holds(expr)
    }

    /// The expression's value in stored form, with the marks of all that it read.
    pub fn evaluate(&mut self, expr: &Expr) -> Result<Slot, EvalError> {
        if let Some(path) = expr.as_path() {
            if let Some(entry) = self.entry_at(path) {
                return require_budget(self.spend(STEP + entry.source.len())).and_then(|()| self.fill_entry(entry));
            }
            let slot = self.read(path).unwrap_or(Slot::new(Value::Null, Source::System));
            require_budget(self.spend(weight(&slot.value) + 8)).and_then(|()| shallow(&slot.value))?;
            return Ok(Slot { arrival: Arrival::Own, ..slot });
        }
        let mut evaluator = Evaluator { scope: self, opens: true, marks: Marks::default(), unordered: false };
        let (plain, marks) = (expr.evaluate(&mut evaluator)?, evaluator.marks);
        shallow(&plain).and_then(|()| require_budget(evaluator.scope.spend_on_detecting(weight(&plain))))?;
        let value = if marks.protected {
            // Evaluate again on the tokens. If that gives the same text once opened, as joining two values does, the
            // result keeps those tokens. Otherwise it becomes a new protected value.
            evaluator.opens = false;
            let opaque = expr.evaluate(&mut evaluator).unwrap_or_default();
            let is_masked = matches!(expr, Expr::Call(function, _) if function.name == "MASK");
            self.merge(plain, opaque, marks.sensitive, is_masked)
        } else {
            self.vault.protect(&plain, &self.project.pattern_detector)
        };
        require_budget(self.spend(if self.vault.bytes() > STATE_BYTES { STEPS * STEP } else { STEP }))?;
        let source = if marks.from_model {
            Source::Model
        } else if marks.from_tool {
            Source::Tool
        } else {
            Source::System
        };
        Ok(Slot { hidden: marks.hidden, ..Slot::new(value, source) })
    }

    fn merge(&self, plain: Value, opaque: Value, sensitive: bool, is_masked: bool) -> Value {
        if plain.is_null() || (self.vault.open(&opaque) == plain && (!sensitive || is_sensitive(&opaque))) {
            return if plain.is_null() { plain } else { opaque };
        }
        match (plain, opaque) {
            (Value::Array(plain), opaque) => plain
                .into_iter()
                .enumerate()
                .map(|(index, item)| self.merge(item, opaque[index].clone(), sensitive, false))
                .collect(),
            (Value::Object(plain), Value::Object(mut opaque)) if plain.keys().eq(opaque.keys()) => plain
                .into_iter()
                .map(|(key, item)| (key.clone(), self.merge(item, opaque[&key].take(), sensitive, false)))
                .collect(),
            // A yes or no about detected data, such as `email != ""`, holds none of that data and stays plain.
            (Value::Bool(flag), _) if !sensitive => flag.into(),
            (plain, _) => self.seal_derived(plain, sensitive, is_masked),
        }
    }

    fn seal_derived(&self, plain: Value, sensitive: bool, is_masked: bool) -> Value {
        let has_card = || {
            self.project
                .detector
                .find(&to_text(&plain))
                .iter()
                .any(|found| found.kind == "card" || found.kind == "credential")
        };
        let shown = ((sensitive && !is_masked) || has_card()).then(|| REDACTED.into());
        self.vault.keep(Entry { label: "value".into(), value: plain, shown, sensitive, ..Entry::default() }).into()
    }

    pub fn compute(&mut self, computed: &Computed) -> Result<Slot, EvalError> {
        let template = match computed {
            Computed::Expr(expr) => return self.evaluate(expr),
            Computed::Text(template) => template,
        };
        if let Some(expr) = template.as_expr() {
            return self.evaluate(expr);
        }
        let mut printer = StoredPrinter { scope: self, keeps_hidden: true, hidden: false, blank: Vec::new() };
        let text = template.render(&mut printer)?;
        require_budget(printer.scope.spend(text.len()))?;
        Ok(Slot { hidden: printer.hidden, ..Slot::new(text.into(), Source::System) })
    }

    /// An error leaves the value empty, and a trace event.
    pub fn compute_or_null(&mut self, computed: &Computed) -> Slot {
        self.compute(computed).map_err(|error| self.note_fault(error)).unwrap_or_default()
    }

    /// Records that the current instruction has failed, because an expression or a template could not be evaluated.
    pub fn note_fault(&mut self, error: EvalError) {
        self.note_error("evaluation", &error.0);
        self.touched.fault = Some(error.0);
    }

    /// The text, and the variables that had no value.
    pub fn render(&mut self, template: &Template) -> Result<(Text, Vec<String>), EvalError> {
        let mut printer = StoredPrinter { scope: self, keeps_hidden: false, hidden: false, blank: Vec::new() };
        let text = template.render(&mut printer)?;
        printer.scope.spend(text.len());
        Ok((Text::from_stored(text), printer.blank))
    }

    pub fn render_or_empty(&mut self, template: &Template) -> Text {
        let (text, blank) = self.render(template).map_err(|error| self.note_fault(error)).unwrap_or_default();
        if !blank.is_empty() {
            self.note("template_variable_blank", json!({"variables": blank}));
        }
        text
    }

    /// The paths whose values are in the template's text. A hidden one prints as nothing.
    pub fn printed_by(&self, template: &Template) -> Vec<String> {
        let is_shown = |path: &str| self.lookup(path).is_some_and(|slot| !slot.hidden && !is_blank(&slot.value));
        let printed = template.paths().into_iter().filter(|(_, is_printed)| *is_printed);
        let paths = printed.flat_map(|own| self.entry_at(own.0).map_or_else(|| vec![own], Template::paths));
        let paths = paths.filter(|(path, is_printed)| *is_printed && is_shown(path));
        paths.map(|(path, _)| path.to_owned()).collect()
    }

    /// Adds an argument unless its value is empty. A literal `""` in the source is added all the same.
    pub fn add_argument(&mut self, arguments: &mut Arguments, name: &str, value: &Computed) {
        let slot = self.compute_or_null(value);
        let is_written = matches!(value, Computed::Expr(Expr::Literal(Value::String(_))));
        if is_written || !is_blank(&slot.value) {
            arguments.set(name, slot);
        }
    }

    /// What to say when a requirement fails and the call may not proceed.
    pub fn unmet(&mut self, process: &Process) -> Option<Text> {
        let failed = process.require.iter().find(|condition| !self.holds(&condition.expr))?;
        self.note("tool_requirement_failed", json!({"condition": failed.source, "proceeds": process.proceeds}));
        let message = process.message.as_ref().map(|message| self.render_or_empty(message));
        (!process.proceeds).then(|| message.unwrap_or_else(|| self.stock(Stock::Blocked, &[])))
    }
}
