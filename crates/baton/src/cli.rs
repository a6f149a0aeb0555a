//! The command line. Results go to stdout, and logs and progress to stderr.

use std::process::ExitCode;

use anyhow::Result;
use baton_router::telemetry::Telemetry;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::*;
use crate::logging::{LogFormat, Logging};

#[derive(Parser)]
#[command(name = "baton", version, about)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: Logging,
}

#[derive(Subcommand)]
enum Command {
    /// Write a small project, with a test and a policy
    Init(init::Arguments),
    /// Serve projects on this machine, reloading them as they are saved
    Dev(dev::Arguments),
    /// Run the production server
    Serve(serve::Arguments),
    /// Apply the database's migrations
    Migrate(crate::settings::Database),
    /// Manage tenants, directly in the database
    #[command(subcommand)]
    Tenant(tenant::Command),
    /// Move all stored data to a new master key, while replicas run
    RotateMasterKey(rotate::Arguments),
    /// Check a project, and upload it as a new version
    Deploy(deploy::Arguments),
    /// List, roll back and retire a project's versions
    Versions(manage::Managed<versions::Version>),
    /// Report what is wrong with a project
    Check(check::Arguments),
    /// Run a language server for ABL, on standard input and output
    Lsp {
        /// Editors pass this. It changes nothing
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Show which fields and messages can reach which agent
    Flows(flows::Arguments),
    /// Run a project's conversation tests, with no database
    Test(test::Arguments),
    /// Run stored conversations again on changed agents, and show what would differ
    Replay(replay::Arguments),
    /// Query or follow trace events
    Traces(traces::Arguments),
    /// Talk to a project in the terminal, with no database
    Chat(chat::Arguments),
    /// Give the intent of each line of standard input
    Classify(classify::Arguments),
    /// Search the articles in knowledge/ for each line of standard input
    Search(search::Arguments),
    /// Find the personal data in each JSON string of standard input
    Redact(redact::Arguments),
    /// Manage a tenant's API keys
    Key(manage::Managed<manage::Key>),
    /// Manage a tenant's secrets
    Secret(manage::Managed<manage::Secret>),
    /// Manage a tenant's own models, and test a model
    Model(manage::Managed<model::Model>),
    /// Exit with 0 if the server at BATON_URL is ready
    Ready(crate::client::Client),
    /// Print a script that completes commands in your shell
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub fn from_arguments() -> Cli {
        let matches = crate::secret_files::as_defaults(Cli::command()).get_matches();
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }

    async fn start(self) -> Result<()> {
        let (format, telemetry) = match &self.command {
            Command::Serve(arguments) => (LogFormat::Json, arguments.outside.telemetry()?),
            Command::Dev(arguments) => (LogFormat::Text, arguments.outside.telemetry()?),
            _ => (LogFormat::Text, None),
        };
        self.logging.start(format, telemetry.as_ref());
        self.command.run(telemetry).await
    }

    pub fn run(self) -> ExitCode {
        let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
            let outcome = runtime.block_on(self.start());
            runtime.shutdown_background();
            outcome
        });
        match outcome {
            Ok(()) => ExitCode::SUCCESS,
            // Whoever was reading, such as `head`, has all that it wants.
            Err(error)
                if error
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
            {
                ExitCode::SUCCESS
            }
            Err(error) => {
                eprintln!("error: {error:#}");
                ExitCode::FAILURE
            }
        }
    }
}

impl Command {
    async fn run(self, telemetry: Option<Telemetry>) -> Result<()> {
        match self {
            Command::Init(arguments) => init::run(arguments),
            Command::Flows(arguments) => flows::run(arguments),
            Command::Test(arguments) => test::run(arguments).await,
            Command::Replay(arguments) => replay::run(arguments).await,
            Command::Traces(arguments) => traces::run(arguments).await,
            Command::Ready(client) => client.ready().await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "baton", &mut script);
                Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
            }
            Command::Dev(arguments) => dev::run(arguments, telemetry).await,
            Command::Serve(arguments) => serve::run(arguments, telemetry).await,
            Command::Migrate(database) => Ok(database.connect().await?.migrate().await?),
            Command::Tenant(command) => tenant::run(command).await,
            Command::Deploy(arguments) => deploy::run(arguments).await,
            Command::RotateMasterKey(arguments) => rotate::run(arguments).await,
            Command::Versions(managed) => versions::run(managed).await,
            Command::Lsp { .. } => crate::lsp::run(),
            Command::Check(arguments) => check::run(&arguments),
            Command::Chat(arguments) => chat::run(arguments).await,
            Command::Classify(arguments) => classify::run(arguments).await,
            Command::Search(arguments) => search::run(arguments).await,
            Command::Redact(arguments) => redact::run(arguments),
            Command::Key(managed) => manage::key(managed).await,
            Command::Secret(managed) => manage::secret(managed).await,
            Command::Model(managed) => model::run(managed).await,
        }
    }
}
