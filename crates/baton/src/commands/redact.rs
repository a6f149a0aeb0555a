//! What the detector finds in each text.

use std::path::PathBuf;

use anyhow::{Context, Result};
use baton_engine::Project;
use baton_privacy::Detector;
use serde_json::json;

use super::answer_lines;
use crate::folder::Folder;

#[derive(clap::Args)]
pub struct Arguments {
    /// A project whose `[pii]` settings to use
    folder: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let detector = match arguments.folder {
        Some(folder) => Project::new(Folder::read(&folder)?.compile()?.program, None).detector,
        None => Detector::new(true, Vec::new()),
    };
    answer_lines(|line| {
        // The parser's own message can quote the line, which may be the very thing to hide.
        let text: String = match line.trim() {
            "" => String::new(),
            line => serde_json::from_str(line).ok().context("expected a JSON string, such as \"call 555-0100\"")?,
        };
        let (mut redacted, mut spans, mut copied) = (String::new(), Vec::new(), 0);
        for found in detector.find(&text) {
            redacted.extend([&text[copied..found.range.start], "[", &found.kind.to_uppercase(), "]"]);
            spans.push(json!({"kind": found.kind, "start": found.range.start, "end": found.range.end}));
            copied = found.range.end;
        }
        Ok(json!({"text": redacted + &text[copied..], "spans": spans}))
    })
}
