//! The tools, as a model reads of them.

use baton_abl::program::object_schema;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use crate::http::validate::MESSAGE_CHARS;
use crate::protocols::dialogue::Dialogue;

pub(super) const START: &str = "start_conversation";
pub(super) const SEND: &str = "send_message";
pub(super) const READ: &str = "get_conversation";
/// An entry point's name follows.
pub(super) const HAND_OFF: &str = "hand_off_to_";

pub(super) fn instructions(dialogue: &Dialogue) -> String {
    format!(
        "These tools hold a conversation with the assistant \"{}\" for a customer. Start one, then pass each of the \
         customer's answers to {SEND} until `status` is `completed`. Put the assistant's questions to the customer, \
         and do not answer for them. While `status` is `escalated` a person has the conversation, and {READ} shows \
         their replies.",
        dialogue.project()
    )
}

pub(super) fn list(dialogue: &Dialogue) -> Vec<Tool> {
    let text = |description: &str| json!({"type": "string", "description": description});
    let message = json!({"type": "string", "maxLength": MESSAGE_CHARS, "description": "What the customer says, in their own words."});
    let id = ("conversation_id", text("From the result that started the conversation."), true);
    let key = (
        "idempotency_key",
        text("A unique name for this call. A retry under the same name runs nothing again."),
        false,
    );
    let starting = [
        ("message", message.clone(), false),
        ("language", text("The customer's language, as a BCP 47 tag."), false),
        ("timezone", text("The customer's time zone, as an IANA name."), false),
        key.clone(),
    ];

    let program = &dialogue.deployed.project.program;
    let mut about =
        format!("Start a conversation with the assistant \"{}\". Its goal: {}", dialogue.project(), dialogue.purpose());
    for (name, intent) in &program.agents[&program.entry].intents {
        about += &format!("\n- {name}: {}", intent.description);
    }
    let send = "Send the customer's next message, and get the reply. A number picks from a numbered list.";
    let read = "Read a conversation's status, and all that has been said since the customer's last message.";
    let mut tools = vec![
        tool(START.into(), about, starting.clone()),
        tool(SEND.into(), send.into(), [id.clone(), ("message", message, true), key]),
        tool(READ.into(), read.into(), [id]).with_annotations(ToolAnnotations::new().read_only(true)),
    ];
    tools.extend(program.entry_points().map(|agent| {
        let about = format!(
            "Start a conversation at {}, with the details that it takes. Its goal: {}",
            agent.name, agent.brief.goal.source
        );
        let arguments = [("handoff", agent.handoff_schema(), true)].into_iter().chain(starting.clone());
        tool(format!("{HAND_OFF}{}", agent.name), about, arguments)
    }));
    tools
}

fn tool<'a>(name: String, description: String, arguments: impl IntoIterator<Item = (&'a str, Value, bool)>) -> Tool {
    let mut input = object_schema(arguments);
    input["additionalProperties"] = false.into();
    Tool::new(name, description, as_object(input)).with_raw_output_schema(as_object(output_schema()).into())
}

fn output_schema() -> Value {
    let text = json!({"type": "string"});
    let message = object_schema(["role", "agent", "text"].map(|name| (name, text.clone(), true)));
    object_schema([
        ("conversation_id", text.clone(), true),
        ("agent", text, true),
        ("status", json!({"type": "string", "enum": baton_engine::Status::ALL}), true),
        ("messages", json!({"type": "array", "items": message}), true),
    ])
}

fn as_object(schema: Value) -> JsonObject {
    if let Value::Object(object) = schema { object } else { JsonObject::new() }
}
