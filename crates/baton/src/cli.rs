//! The command line. Results go to stdout, and logs and progress to stderr.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::*;
use crate::logging::{self, LogFormat};

#[derive(Parser)]
#[command(name = "baton", version, about)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// JSON for `serve`, and text for the other commands, unless set
    #[arg(long, env = "BATON_LOG_FORMAT", global = true)]
    log_format: Option<LogFormat>,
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
    pub fn run(self) -> ExitCode {
        logging::start(self.log_format.unwrap_or(if matches!(self.command, Command::Serve(_)) {
            LogFormat::Json
        } else {
            LogFormat::Text
        }));
        let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
            let outcome = runtime.block_on(self.command.run());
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
    async fn run(self) -> anyhow::Result<()> {
        match self {
            Command::Init(arguments) => init::run(arguments),
            Command::Flows(arguments) => flows::run(arguments),
            Command::Test(arguments) => test::run(arguments).await,
            Command::Replay(arguments) => replay::run(arguments).await,
            Command::Traces(arguments) => traces::run(arguments).await,
            Command::Ready(client) => client.ready().await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut <Cli as clap::CommandFactory>::command(), "baton", &mut script);
                Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
            }
            Command::Dev(arguments) => dev::run(arguments).await,
            Command::Serve(arguments) => serve::run(arguments).await,
            Command::Migrate(database) => Ok(database.connect().await?.migrate().await?),
            Command::Tenant(command) => tenant::run(command).await,
            Command::Deploy(arguments) => deploy::run(arguments).await,
            Command::RotateMasterKey(arguments) => rotate::run(arguments).await,
            Command::Versions(managed) => versions::run(managed).await,
            Command::Check(arguments) => check::run(&arguments),
            Command::Chat(arguments) => chat::run(arguments).await,
            Command::Classify(arguments) => classify::run(arguments).await,
            Command::Redact(arguments) => redact::run(arguments),
            Command::Key(managed) => manage::key(managed).await,
            Command::Secret(managed) => manage::secret(managed).await,
            Command::Model(managed) => model::run(managed).await,
        }
    }
}
