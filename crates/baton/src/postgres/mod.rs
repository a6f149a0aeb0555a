//! The embedded Postgres, for `baton dev` and the tests. It is the real thing, and it stops with its parent.

mod binaries;
pub mod release;

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::unistd::{Uid, User};

pub use self::binaries::find_programs;

/// Runs Postgres until its standard input closes, which happens however the parent ends.
const KEEPER: &str = r#"exec 3<&0
"$@" & postgres=$!
{ read -r _ <&3; kill -INT $postgres; } 2>/dev/null & watcher=$!
wait $postgres
kill $watcher 2>/dev/null
[ -z "$DISCARD" ] || rm -rf "$DISCARD""#;

pub struct Embedded {
    pub url: String,
    keeper: Child,
}

/// Postgres refuses to run as root, so root runs it as `nobody`.
fn unprivileged_user() -> Result<Option<User>> {
    Uid::effective()
        .is_root()
        .then(|| User::from_name("nobody")?.context("there is no user `nobody` to run Postgres as"))
        .transpose()
}

fn command_as(user: Option<&User>, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    // Its own process group keeps Ctrl-C from reaching it before the server has finished with it.
    command.current_dir("/").process_group(0).env_remove("PGDATA").env("LC_ALL", "C");
    user.into_iter().for_each(|user| _ = command.uid(user.uid.as_raw()).gid(user.gid.as_raw()));
    command
}

fn hand_over(path: &Path, user: Option<&User>, mode: u32) -> Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
    Ok(user.map_or(Ok(()), |user| chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())))?)
}

/// Makes `home`. If `user` cannot reach that place, it becomes a link to one that they can.
fn make_home(home: &Path, user: Option<&User>) -> Result<()> {
    let parent = home.parent().context("the data folder has no parent")?;
    let is_reachable = user.is_none()
        || command_as(user, "sh").args(["-c", r#"cd "$0""#]).arg(parent).stderr(Stdio::null()).status()?.success();
    let actual = if is_reachable {
        home.into()
    } else {
        PathBuf::from(format!("/var/lib/baton-postgres-{:08x}", rand::random::<u32>()))
    };
    fs::create_dir(&actual).with_context(|| format!("could not create {}", actual.display()))?;
    if !is_reachable {
        tracing::info!("`nobody` cannot reach {}, so the database is kept in {}", parent.display(), actual.display());
        std::os::unix::fs::symlink(&actual, home)?;
    }
    hand_over(&actual, user, 0o700)
}

impl Embedded {
    /// Keeps its files in `home`, whose parent must exist. With `discard`, they go when it stops.
    pub async fn start(home: &Path, discard: bool) -> Result<Embedded> {
        Embedded::start_on(None, home, discard).await
    }

    /// On a free port, unless given one.
    pub async fn start_on(port: Option<u16>, home: &Path, discard: bool) -> Result<Embedded> {
        Embedded::start_with(&find_programs(&Default::default()).await?, port, home, discard).await
    }

    /// With the programs in this folder.
    pub async fn start_with(programs: &Path, port: Option<u16>, home: &Path, discard: bool) -> Result<Embedded> {
        let user = unprivileged_user()?;
        let user = user.as_ref();
        if !home.exists() {
            make_home(home, user)?;
        }
        let home = home.canonicalize()?;
        let (data, password_file, log) = (home.join("data"), home.join("password"), home.join("log"));
        if !data.exists() {
            fs::write(&password_file, hex::encode(rand::random::<[u8; 24]>()))?;
            hand_over(&password_file, user, 0o600)?;
            // Made aside and then renamed, so that an interrupted first start leaves nothing half made.
            let fresh = home.join("data.new");
            _ = fs::remove_dir_all(&fresh);
            // SCRAM takes a debug build a large part of a second for each connection, and only tests discard their data.
            let auth = if discard { "password" } else { "scram-sha-256" };
            let mut initdb = command_as(user, programs.join("initdb"));
            initdb
                .args(["--username=baton", "--auth", auth, "--encoding=UTF8", "--no-locale", "--pwfile"])
                .arg(&password_file)
                .arg("--pgdata")
                .arg(&fresh);
            let made = initdb.args(discard.then_some("--no-sync")).output().context("could not run initdb")?;
            if !made.status.success() {
                bail!("initdb failed: {}", String::from_utf8_lossy(&made.stderr));
            }
            fs::rename(fresh, &data)?;
        }

        let port = port.map_or_else(
            || Ok::<_, std::io::Error>(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port()),
            Ok,
        )?;
        let mut keeper = command_as(user, "sh");
        keeper
            .args(["-c", KEEPER, "baton-postgres"])
            .arg(programs.join("postgres"))
            .arg("-D")
            .arg(&data)
            .arg(format!("--port={port}"));
        keeper.args([
            "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=",
            "--fsync=on",
            "--max_connections=300",
        ]);
        keeper.env("DISCARD", if discard { home.as_os_str() } else { "".as_ref() });
        let keeper = keeper
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(&log)?)
            .spawn()
            .context("could not start Postgres")?;
        let mut embedded = Embedded {
            url: format!("postgres://baton:{}@127.0.0.1:{port}/postgres", fs::read_to_string(password_file)?),
            keeper,
        };
        let deadline = Instant::now() + Duration::from_secs(120);
        while baton_store::Store::connect(&embedded.url, 1).await.is_err() {
            if embedded.keeper.try_wait()?.is_some() || Instant::now() > deadline {
                bail!("Postgres did not start:\n{}", fs::read_to_string(&log).unwrap_or_default());
            }
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
        Ok(embedded)
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        // Waiting closes the keeper's standard input first.
        _ = self.keeper.wait();
    }
}
