//! The real binary, as a child process.

use std::path::Path;
use std::process::{Output, Stdio};
use std::sync::{Arc, Mutex};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::server::MASTER_KEY;
use super::{Server, eventually};

pub fn piped(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

/// With none of the settings that the tests' own environment may hold.
pub fn isolated(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = piped(program);
    let inherited = std::env::vars().map(|(name, _)| name).filter(|name| {
        name.starts_with("BATON_")
            || name.starts_with("OTEL_")
            || name == "DATABASE_URL"
            || name.to_uppercase().ends_with("_PROXY")
    });
    inherited.for_each(|name| _ = command.env_remove(name));
    command.env("BATON_EMBEDDINGS", "off").env("BATON_LISTEN", "127.0.0.1:0");
    command
}

pub fn baton(arguments: &[&str]) -> Command {
    let mut command = isolated(env!("CARGO_BIN_EXE_baton"));
    command.args(arguments);
    command
}

pub const NO_TELEMETRY: [(&str, &str); 3] =
    [("OTEL_SDK_DISABLED", "true"), ("LANGSMITH_TRACING", "false"), ("OPENAI_AGENTS_DISABLE_TRACING", "1")];

/// The Python that has the SDKs, with their own telemetry off. Without it, the test is skipped.
pub fn sdk_python() -> Option<Command> {
    let mut command = isolated(super::optional_path("SDK_PYTHON")?);
    command.envs(NO_TELEMETRY);
    Some(command)
}

/// Runs a script of `tests/peers` against the project `test`, and gives the JSON that it prints.
pub async fn run_client(mut python: Command, script: &str, server: &Server) -> serde_json::Value {
    python.arg(super::repository().join("crates/baton/tests/peers").join(script));
    python.env("BATON_URL", &server.url).env("BATON_API_KEY", &server.key);
    let (status, output, log) = finished(&mut python, "").await;
    assert_eq!(status, 0, "{output}\n{log}");
    serde_json::from_str(&output).unwrap()
}

pub async fn finished(command: &mut Command, input: &str) -> (i32, String, String) {
    let mut child = command.spawn().unwrap();
    _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
    let Output { status, stdout, stderr } = child.wait_with_output().await.unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

pub struct Process {
    child: Child,
    output: Arc<Mutex<String>>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Process {
        fn collect(stream: impl AsyncRead + Unpin + Send + 'static, output: Arc<Mutex<String>>) {
            tokio::spawn(async move {
                let mut lines = BufReader::new(stream).lines();
                while let Ok(Some(line)) = lines.next_line().await {
                    output.lock().unwrap().extend([&line, "\n"]);
                }
            });
        }
        let (mut child, output) = (command.spawn().unwrap(), Arc::<Mutex<String>>::default());
        collect(child.stdout.take().unwrap(), output.clone());
        collect(child.stderr.take().unwrap(), output.clone());
        Process { child, output }
    }

    /// `baton serve` on the database of `server`.
    pub async fn serve(server: &Server, settings: &[(&str, &str)]) -> (Process, Server) {
        Process::serve_with(env!("CARGO_BIN_EXE_baton").as_ref(), server, settings).await
    }

    /// The same, with another build.
    pub async fn serve_with(program: &Path, server: &Server, settings: &[(&str, &str)]) -> (Process, Server) {
        let mut command = isolated(program);
        command
            .arg("serve")
            .env("DATABASE_URL", &server.database)
            .env("BATON_MASTER_KEY", MASTER_KEY)
            .env("BATON_ALLOW_OUTBOUND", "127.0.0.0/8")
            .envs(settings.iter().copied());
        let process = Process::spawn(&mut command);
        let line: serde_json::Value = serde_json::from_str(&process.line_with("\"listening\"").await).unwrap();
        (
            process,
            Server::at(
                format!("http://{}", line["address"].as_str().unwrap()),
                server.database.clone(),
                server.key.clone(),
            ),
        )
    }

    pub fn output(&self) -> String {
        self.output.lock().unwrap().clone()
    }

    pub async fn line_with(&self, text: &str) -> String {
        eventually(text, async || self.output().lines().find(|line| line.contains(text)).map(String::from)).await
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().unwrap() as i32), signal).unwrap();
    }

    pub async fn stop(&mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        self.child.wait().await.unwrap().code()
    }
}
