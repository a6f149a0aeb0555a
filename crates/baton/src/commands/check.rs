use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, bail};
use baton_abl::Severity;

use super::print;
use crate::folder::Folder;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = Folder::read(&arguments.folder)?;
    let compilation = baton_abl::compile(&folder.sources);
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let count = |severity| compilation.diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity).count();
    match arguments.format {
        Format::Json => print(serde_json::json!({"diagnostics": compilation.diagnostics}))?,
        Format::Text => print(format_args!(
            "{}Checked {}: {}, {}, {}.",
            folder.render(compilation.diagnostics.iter(), std::io::stdout().is_terminal()),
            counted(compilation.program.agents.len(), "agent"),
            counted(count(Severity::Error), "error"),
            counted(count(Severity::Warning), "warning"),
            counted(count(Severity::Notice), "notice"),
        ))?,
    }
    if compilation.has_errors() {
        bail!("{} does not compile", folder.path.display());
    }
    Ok(())
}
