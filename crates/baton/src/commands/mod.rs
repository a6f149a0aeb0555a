//! One module for each command.

pub mod chat;
pub mod check;
pub mod classify;
pub mod deploy;
pub mod dev;
pub mod flows;
pub mod init;
pub mod manage;
pub mod model;
pub mod redact;
pub mod replay;
pub mod rotate;
pub mod search;
pub mod serve;
pub mod tenant;
pub mod test;
pub mod traces;
pub mod versions;

use std::io::{BufRead, Write};

use anyhow::Context;

/// Unlike `println!`, does not panic when the reader has gone.
fn print(result: impl std::fmt::Display) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{result}")?)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Prints one line of JSON for each line of standard input.
fn answer_lines(mut answer: impl FnMut(&str) -> anyhow::Result<serde_json::Value>) -> anyhow::Result<()> {
    let mut input = std::io::BufReader::with_capacity(1 << 16, std::io::stdin());
    let (mut output, mut line) = (std::io::BufWriter::new(std::io::stdout().lock()), String::new());
    for number in 1.. {
        line.clear();
        if input.read_line(&mut line).with_context(|| format!("line {number}"))? == 0 {
            break;
        }
        let text = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        serde_json::to_writer(&mut output, &answer(text).with_context(|| format!("line {number}"))?)
            .map_err(std::io::Error::from)?;
        writeln!(output)?;
        // A caller that waits for each answer gets it at once.
        if input.buffer().is_empty() {
            output.flush()?;
        }
    }
    Ok(output.flush()?)
}

/// `NAME=VALUE`, where the value is JSON or else text.
fn named_value(text: &str) -> Result<(String, serde_json::Value), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

/// The end of an error about an unknown name.
pub(crate) fn did_you_mean(closest: Option<&str>) -> String {
    closest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}
