//! One module for each command.

pub mod chat;
pub mod check;
pub mod deploy;
pub mod dev;
pub mod manage;
pub mod serve;
pub mod tenant;

use std::io::Write;

/// Unlike `println!`, does not panic when the reader has gone.
fn print(result: impl std::fmt::Display) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{result}")?)
}

/// `NAME=VALUE`, where the value is JSON or else text.
fn named_value(text: &str) -> Result<(String, serde_json::Value), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}
