//! A model call as lines for the terminal.

use baton_abl::value::to_text;
use serde_json::Value;

/// Customers and models wrote the text, so none of it may drive the terminal.
fn indented(title: &str, text: &str) -> Vec<String> {
    let printable = |line: &str| line.replace(|c: char| c.is_control() && c != '\t', "\u{FFFD}");
    let lines = text.lines().enumerate();
    lines.map(|(index, line)| format!("    {:<10} {}", if index == 0 { title } else { "" }, printable(line))).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// From the forms that `shown_request` and `shown_reply` give. Either may be null.
pub fn lines(request: &Value, reply: &Value) -> Vec<String> {
    let called = |call: &Value| format!("{}({})", to_text(&call["name"]), call["arguments"]);
    let mut lines = indented("system", &to_text(&request["system"]));
    for tool in items(&request["tools"]) {
        let (name, description) = (to_text(&tool["name"]), to_text(&tool["description"]));
        lines.extend(indented("may call", &format!("{name}: {description}\n{}", tool["parameters"])));
    }
    for message in items(&request["messages"]) {
        lines.extend(match message["text"].as_str() {
            Some(text) => indented(&to_text(&message["role"]), text),
            None => indented("tool", &format!("{} -> {}", called(message), to_text(&message["result"]))),
        });
    }
    lines.extend(indented("=> says", &to_text(&reply["text"])));
    lines.extend(items(&reply["calls"]).flat_map(|call| indented("=> calls", &called(call))));
    let error = ["message", "provider_message"].map(|key| to_text(&reply["error"][key]));
    lines.extend(indented("=> fails", error.join("\n").trim()));
    lines
}
