//! The same server as `serve`, with everything that it needs made ready.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use baton_abl::{Located, Sources};
use baton_gateway::{add_key, new_key};
use baton_privacy::MasterKey;
use baton_router::telemetry::Telemetry;
use baton_router::{FailedSave, ProjectSource, Role, Router};
use baton_store::{Actor, Limits, TenantId};

use super::print;
use crate::folder::{CompileError, Folder};
use crate::mocks::{MockFlag, Mocks, with_every_tool_bound};
use crate::postgres::{Embedded, find_programs};
use crate::server::{Server, stop_signal};
use crate::settings::{DEFAULT_CONNECTIONS, Database, Outside, PublicUrl};

#[derive(clap::Args)]
pub struct Arguments {
    /// Each project's folder
    #[arg(default_value = ".")]
    folders: Vec<PathBuf>,
    #[arg(long, env = "BATON_LISTEN", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    public_url: PublicUrl,
    /// Where the database and the keys are kept
    #[arg(long, env = "BATON_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// A Postgres to use in place of the embedded one
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
    /// The admin key of the tenant `dev`. One is made and kept unless set
    #[arg(long, env = "BATON_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// One is made and kept unless set
    #[arg(long, env = "BATON_MASTER_KEY", hide_env_values = true)]
    master_key: Option<String>,
    #[command(flatten)]
    mocks: MockFlag,
    #[command(flatten)]
    pub outside: Outside,
}

/// The secret in `file`, which is made on first use.
fn kept(file: &Path, make: fn() -> String) -> Result<String> {
    if !file.exists() {
        File::options().write(true).create_new(true).mode(0o600).open(file)?.write_all(make().as_bytes())?;
    }
    Ok(fs::read_to_string(file).with_context(|| format!("could not read {}", file.display()))?.trim().into())
}

fn default_data_dir() -> Option<PathBuf> {
    // Root's home is closed to the user that Postgres runs as.
    if nix::unistd::Uid::effective().is_root() {
        Some("/var/lib/baton-dev".into())
    } else {
        Some(dirs::data_local_dir()?.join("baton"))
    }
}

pub async fn run(arguments: Arguments, telemetry: Option<Telemetry>) -> Result<()> {
    let Arguments { folders, listen, public_url, data_dir, database_url, api_key, master_key, mocks, outside } =
        arguments;
    let public_url = public_url.checked()?;
    let stop = stop_signal()?;
    let folders: Vec<Folder> = folders.iter().map(|path| Folder::read(path)).collect::<Result<_>>()?;
    let mocks = mocks.open(&Vec::from_iter(folders.iter().map(|folder| folder.path.clone())))?;
    let projects: Vec<Checked> =
        folders.iter().map(|folder| check(folder, mocks.as_deref(), &Shown::new())).collect::<Result<_>>()?;
    let has_namesake = |own: &&Checked| projects.iter().any(|other| other.name == own.name && other.path != own.path);
    if let Some(Checked { name, .. }) = projects.iter().find(has_namesake) {
        bail!("two of these projects are named `{name}`; set `name` in baton.toml");
    }
    let data_dir = data_dir.or_else(default_data_dir).context("set BATON_DATA_DIR")?;
    fs::create_dir_all(&data_dir)
        .with_context(|| format!("could not create {}; set BATON_DATA_DIR", data_dir.display()))?;
    let master_key = master_key.map_or_else(|| kept(&data_dir.join("master-key"), MasterKey::generate_encoded), Ok)?;
    let api_key = api_key.filter(|key| !key.is_empty()).map_or_else(|| kept(&data_dir.join("api-key"), new_key), Ok)?;

    let lock = File::create(data_dir.join("lock"))?;
    let (database_url, embedded) = match database_url.filter(|url| !url.is_empty()) {
        Some(url) => (url, None),
        None if lock.try_lock().is_err() => {
            bail!("another `baton dev` is using {}; stop it, or set BATON_DATA_DIR", data_dir.display())
        }
        None => {
            let (programs, home) =
                (find_programs(outside.ca_bundle()).await?, data_dir.canonicalize()?.join("postgres"));
            let embedded = Embedded::start_with(&programs, None, &home, false).await?;
            (embedded.url.clone(), Some(embedded))
        }
    };
    if embedded.is_some() {
        // The port changes with each start, and the URL holds a password.
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(data_dir.join("database-url"))?;
        file.write_all(database_url.as_bytes())?;
    }
    let outside = outside.allowing_loopback();
    let mut options = super::serve::options(
        Role::All,
        &Database { database_url, database_connections: DEFAULT_CONNECTIONS },
        None,
        &master_key,
        &outside,
        telemetry,
    )
    .await?;
    if let Some(mocks) = &mocks {
        options.outbound = options.outbound.with_stand_in(mocks.clone());
    }
    options
        .store
        .migrate()
        .await
        .with_context(|| format!("could not migrate the database in {}", data_dir.display()))?;
    let (tenant, _) = options.store.ensure_tenant("dev", Limits::default()).await?;
    add_key(&options.store, tenant, Actor::CLI, &api_key, baton_gateway::Role::Admin, "dev")
        .await?
        .context("BATON_API_KEY belongs to another tenant")?;
    let server = Server::start(options).await?;
    if let Some(url) = public_url {
        server.router.set_public_url(url);
    }
    let mut watched = Vec::new();
    for (folder, project) in folders.into_iter().zip(&projects) {
        let shown = deploy(&server.router, tenant, project, &Shown::new()).await?;
        watched.push(Watched { path: folder.path.clone(), name: project.name.clone(), seen: Ok(folder), shown });
    }
    let address = server.listen(&listen).await?;
    // The banner is a courtesy: a closed stdout must not stop the server.
    _ = banner(&format!("http://{address}"), &api_key, projects.first().map_or("", |project| &project.name));

    tokio::select! {
        () = stop => {}
        () = reload(&server.router, tenant, watched, mocks.as_deref()) => {}
    }
    server.shut_down(Duration::ZERO, Duration::from_secs(3)).await;
    Ok(())
}

/// A project that is ready to deploy.
struct Checked {
    path: PathBuf,
    name: String,
    sources: Sources,
    warnings: Shown,
}

/// The warnings about a running version, which a save does not print again.
type Shown = BTreeSet<String>;

/// Leaves out the line's number, which an edit above it changes.
fn identity(Located { at, code, .. }: &Located) -> String {
    format!("{} {code} {}", at.file, at.message)
}

fn check(folder: &Folder, mocks: Option<&Mocks>, shown: &Shown) -> Result<Checked> {
    let compilation = folder.compile_showing("", |warning| !shown.contains(&identity(warning)))?;
    let name = folder.name(&compilation)?;
    let sources = match mocks {
        Some(mocks) => {
            mocks.add(&name, &folder.path, &compilation.program)?;
            with_every_tool_bound(&folder.sources, &compilation.program)?
        }
        None => folder.sources.clone(),
    };
    let warnings = compilation.diagnostics.iter().map(identity).collect();
    Ok(Checked { path: folder.path.clone(), name, sources, warnings })
}

async fn deploy(router: &Router, tenant: TenantId, project: &Checked, shown: &Shown) -> Result<Shown> {
    let Checked { name, sources, warnings, .. } = project;
    let deployment = router
        .deploy(
            &*router.account(tenant).await?,
            Actor::CLI,
            name,
            ProjectSource { files: sources.clone(), ..ProjectSource::default() },
            baton_router::DeployChecks { allows_unbound: true, allows_erasure: true },
        )
        .await?;
    tracing::info!("serving {name}, version {}", deployment.deployed.version.number);
    super::deploy::show_new_flows(&deployment.new_flows)?;
    // The first deploy comes before the server listens, and so before it knows its own address.
    let gaps = deployment.gaps.iter().filter(|gap| **gap != baton_router::MissingSetting::PublicUrl);
    let gaps = Shown::from_iter(gaps.map(ToString::to_string));
    gaps.difference(shown).for_each(|gap| tracing::warn!("{gap}"));
    Ok(&gaps | warnings)
}

struct Watched {
    path: PathBuf,
    /// The name that it was last deployed under.
    name: String,
    seen: Result<Folder, String>,
    shown: Shown,
}

/// Deploys each project again when its files change. One that does not compile leaves the running version alone.
async fn reload(router: &Router, tenant: TenantId, mut watched: Vec<Watched>, mocks: Option<&Mocks>) {
    loop {
        tokio::time::sleep(Duration::from_millis(400)).await;
        for Watched { path, name, seen, shown } in &mut watched {
            let now = Folder::read(path).map_err(|error| format!("{error:#}"));
            if now == *seen {
                continue;
            }
            let deployed = async {
                let folder = now.as_ref().map_err(|error| anyhow::anyhow!(error.clone()))?;
                let project = check(folder, mocks, shown)?;
                deploy(router, tenant, &project, shown).await.map(|warnings| (project.name, warnings))
            };
            match deployed.await {
                Ok((deployed_as, warnings)) => {
                    router.note_save(tenant, name, None);
                    *name = deployed_as;
                    *shown = warnings;
                }
                Err(error) => {
                    tracing::error!("{error:#}; the running version stays");
                    router.note_save(tenant, name, Some(failed_save(error)));
                }
            }
            *seen = now;
        }
    }
}

fn failed_save(error: anyhow::Error) -> FailedSave {
    let reason = format!("{error:#}");
    let errors = error.downcast().map(|CompileError { errors, .. }| errors).unwrap_or_default();
    FailedSave { at: chrono::Utc::now(), reason, errors }
}

fn banner(url: &str, key: &str, project: &str) -> Result<()> {
    let quoted = |text: String| format!("'{}'", text.replace('\'', r"'\''"));
    let (authorization, body) =
        (quoted(format!("Authorization: Bearer {key}")), quoted(serde_json::json!({"project": project}).to_string()));
    let sign_in: String = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
    print(format_args!(
        "\nBaton is listening on {url}\n\nOpen the console:\n\n  {url}/console#key={sign_in}\n\nStart a conversation:\n\n  \
         curl {url}/v1/conversations -H {authorization} -H 'Content-Type: application/json' -d {body}\n\n\
         Then send {{\"text\":\"...\"}} the same way, to /v1/conversations/ID/messages\n"
    ))
}
