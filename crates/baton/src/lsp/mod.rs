//! `baton lsp`: diagnostics, completion, hover and definitions, over the Language Server Protocol.

mod complete;
mod describe;
mod text;
mod workspace;

use anyhow::{Result, ensure};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use self::text::Position;
use self::workspace::{Cursor, Workspace};

#[derive(Deserialize)]
struct Document {
    uri: Url,
    text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    text_document: Document,
    #[serde(default)]
    content_changes: Vec<Content>,
}

#[derive(Deserialize)]
struct Content {
    text: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Question {
    text_document: Document,
    position: Position,
}

pub fn run() -> Result<()> {
    const WHOLE_TEXT: u8 = 1;
    let (connection, threads) = Connection::stdio();
    connection.initialize(json!({
        "textDocumentSync": {"openClose": true, "change": WHOLE_TEXT, "save": true},
        "completionProvider": {"triggerCharacters": ["{", "(", "[", "\""]},
        "hoverProvider": true,
        "definitionProvider": true,
    }))?;
    let was_shut_down = serve(&connection)?;
    drop(connection);
    threads.join()?;
    ensure!(was_shut_down, "the editor left without a shutdown");
    Ok(())
}

/// Says whether the editor asked for the end.
fn serve(connection: &Connection) -> Result<bool> {
    let mut workspace = Workspace::default();
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => return Ok(true),
            Message::Request(request) => connection.sender.send(answer(&workspace, request).into())?,
            Message::Notification(notification) => take(&mut workspace, notification),
            Message::Response(_) => {}
        }
        // Fast typing is checked once, when it pauses.
        if connection.receiver.is_empty() {
            for published in workspace.check_changed() {
                connection
                    .sender
                    .send(Notification::new("textDocument/publishDiagnostics".into(), published).into())?;
            }
        }
    }
    Ok(false)
}

fn take(workspace: &mut Workspace, Notification { method, params }: Notification) {
    if method == "workspace/didChangeWatchedFiles" {
        return workspace.mark_all_changed();
    }
    let Ok(Change { text_document: Document { uri, text }, mut content_changes }) = serde_json::from_value(params)
    else {
        return;
    };
    match (method.as_str(), content_changes.pop().map(|content| content.text).or(text)) {
        ("textDocument/didOpen" | "textDocument/didChange", Some(text)) => workspace.set_text(uri, &text),
        ("textDocument/didClose", _) => workspace.close(&uri),
        ("textDocument/didSave", _) => workspace.mark_all_changed(),
        _ => {}
    }
}

fn answer(workspace: &Workspace, Request { id, method, params }: Request) -> Response {
    let assist: fn(&Cursor) -> Option<Value> = match method.as_str() {
        "textDocument/completion" => |cursor| Some(complete::items(cursor).into()),
        "textDocument/hover" => describe::hover,
        "textDocument/definition" => describe::definition,
        _ => return Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("there is no method `{method}`")),
    };
    match serde_json::from_value::<Question>(params) {
        Ok(Question { text_document, position }) => {
            Response::new_ok(id, workspace.cursor(&text_document.uri, position).and_then(|cursor| assist(&cursor)))
        }
        Err(error) => Response::new_err(id, ErrorCode::InvalidParams as i32, error.to_string()),
    }
}
