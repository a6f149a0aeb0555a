//! Values for fuzzed expressions and templates to read.

use baton_abl::expr::{EvalError, Expr, Scope};
use baton_abl::template::Printer;
use serde_json::{Value, json};

#[derive(Default)]
pub struct Values {
    items: Vec<Value>,
}

impl Scope for Values {
    fn get(&mut self, path: &str) -> Value {
        match path {
            "this" => self.items.last().cloned().unwrap_or_default(),
            "s" => json!("Zoë paid €5 on 2030-05-06"),
            "d" => json!("2030-05-06T09:00:00Z"),
            "n" => json!(-1.5e308),
            "i" => json!(i64::MIN),
            "l" => json!([1, "two", [3], {"k": null}]),
            "o" => json!({"k": {"k": 1}, "l": []}),
            _ => Value::Null,
        }
    }

    fn now(&mut self) -> chrono::DateTime<chrono::Utc> {
        chrono::DateTime::UNIX_EPOCH
    }

    fn random(&mut self) -> u64 {
        u64::MAX
    }

    fn find_pii(&mut self, text: &str) -> Vec<(String, std::ops::Range<usize>)> {
        baton_privacy::Detector::default()
            .find(text)
            .into_iter()
            .map(|found| (found.kind.into(), found.range))
            .collect()
    }
}

impl Printer for Values {
    fn text(&mut self, text: &str, out: &mut String) {
        out.push_str(text);
    }

    fn print(&mut self, expr: &Expr, out: &mut String) -> Result<(), EvalError> {
        expr.evaluate(self).map(|value| out.push_str(&value.to_string()))
    }

    fn test(&mut self, expr: &Expr) -> Result<bool, EvalError> {
        expr.evaluate(self).map(|value| !value.is_null())
    }

    fn items(&mut self, expr: &Expr) -> Result<Vec<Value>, EvalError> {
        expr.evaluate(self).map(|value| value.as_array().cloned().unwrap_or_default())
    }

    fn enter_item(&mut self, item: Value, _index: usize) {
        self.items.push(item);
    }

    fn leave_item(&mut self) {
        self.items.pop();
    }
}
