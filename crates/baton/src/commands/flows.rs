//! Which fields and messages can reach which agent.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use baton_abl::flows::{AgentFlows, Flows, Form};
use indexmap::IndexSet;

use crate::flow_summary::{self, Scope, summary};
use crate::folder::Folder;

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[arg(long, default_value = "table")]
    format: Format,
    /// Report on one agent with its paths, in full however large the project is
    #[arg(long)]
    agent: Option<String>,
    /// List every source for every agent, with each step on its way
    #[arg(long)]
    paths: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Mermaid,
}

const KEY: &str = "\
This is what can happen at most, not what has. An e-mail address, a card number or the like inside any
text is a token for models, outside agents and the desk, unless it is revealed. A tool's answer counts as new data.";

pub fn run(Arguments { folder, format, agent, paths }: Arguments) -> Result<()> {
    let program = Folder::read(&folder)?.compile_despite("POLICY_VIOLATION")?.program;
    if let Some(name) = agent.as_ref().filter(|name| !program.agents.contains_key(*name)) {
        let advice = super::did_you_mean(baton_abl::closest(name, program.agents.keys().map(String::as_str)));
        bail!("the project has no agent `{name}`{advice}");
    }
    let (flows, mut out) = (Flows::of(&program, agent.as_deref()), BufWriter::new(std::io::stdout().lock()));
    match format {
        Format::Json => {
            serde_json::to_writer(&mut out, &flows).map_err(std::io::Error::from).and_then(|()| writeln!(out))?
        }
        Format::Mermaid => mermaid(&mut out, &flows)?,
        Format::Table if !paths && agent.is_none() => writeln!(
            out,
            "The most that each agent's model, tools, desk and outside agents can get:\n\n{}\n{}\n\
             An agent's own data is listed only where it leaves Baton. `--agent NAME` or `--paths` shows all, and how.",
            summary(&flows.agents, Scope::Crossings),
            flow_summary::KEY,
        )?,
        Format::Table => table(&mut out, &flows.agents).and_then(|()| writeln!(out, "{KEY}"))?,
    }
    Ok(out.flush()?)
}

fn table(out: &mut impl Write, agents: &[AgentFlows]) -> std::io::Result<()> {
    const WIDEST: usize = 56;
    for AgentFlows { name, receivers, kept_out } in agents {
        writeln!(out, "{name}\n{}", "=".repeat(name.chars().count()))?;
        let label = |flow: &baton_abl::flows::Flow| {
            let form = match flow.form {
                Form::Plain => "",
                Form::Token => " (only as a token)",
                Form::Revealed => " (protected, and revealed)",
            };
            format!("{}{form}", flow.source.text)
        };
        let width = receivers
            .iter()
            .flat_map(|receiver| &receiver.flows)
            .map(|flow| label(flow).chars().count())
            .max()
            .unwrap_or(0)
            .min(WIDEST);
        for receiver in receivers {
            writeln!(out, "{}:", receiver.title)?;
            for flow in &receiver.flows {
                let mut label = label(flow);
                // The heading has already said that the model is shown it.
                for hop in flow.path.iter().filter(|hop| hop.via != "shown") {
                    writeln!(
                        out,
                        "  {:width$} | {} ({}:{})",
                        std::mem::take(&mut label),
                        hop.text,
                        hop.file,
                        hop.line
                    )?;
                }
                if !label.is_empty() {
                    writeln!(out, "  {label:width$} | its own")?;
                }
            }
            if let Some(note) = &receiver.note {
                writeln!(out, "  {note}")?;
            }
            if !receiver.complete {
                writeln!(out, "  ...and more from further away. `baton flows --agent {name}` lists all.")?;
            }
        }
        if !kept_out.is_empty() {
            writeln!(out, "It can never get:")?;
            kept_out.iter().try_for_each(|source| writeln!(out, "  {}", source.text))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn mermaid(out: &mut impl Write, flows: &Flows) -> std::io::Result<()> {
    let quoted =
        |text: &str| -> String {
            text.chars()
                .map(|c| {
                    if c.is_alphanumeric() || " _.,-".contains(c) {
                        c.to_string()
                    } else {
                        format!("#{};", u32::from(c))
                    }
                })
                .collect()
        };
    let mut parties: IndexSet<&str> = flows.agents.iter().map(|agent| &*agent.name).collect();
    let agents = parties.len();
    parties.extend(flows.links.iter().flat_map(|link| [&*link.from, &*link.to]));
    writeln!(out, "flowchart LR")?;
    for (index, party) in parties.iter().enumerate() {
        let (open, close) = if index < agents { ("[", "]") } else { ("([", "])") };
        writeln!(out, "  n{index}{open}\"{}\"{close}", quoted(party))?;
    }
    for link in &flows.links {
        let [from, to] = [&link.from, &link.to].map(|party| parties.get_index_of(&**party).unwrap_or_default());
        writeln!(
            out,
            "  n{from} -->|\"{}\"| n{to}",
            link.carries.iter().map(|cargo| quoted(cargo)).collect::<Vec<_>>().join("<br>")
        )?;
    }
    Ok(())
}
