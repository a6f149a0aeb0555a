//! A Postgres of one test's own, which it may crash, fail over and restore, and PgBouncer.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::PathBuf;

use baton::postgres::Embedded;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid};
use tempfile::TempDir;
use url::Url;

use super::process::{Process, finished, piped};
use super::{Server, eventually};

fn open_folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::set_permissions(folder.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
    folder
}

pub struct Cluster {
    pub url: String,
    running: Option<Embedded>,
    folder: TempDir,
}

impl Cluster {
    pub async fn start() -> Cluster {
        let folder = open_folder();
        let running = Embedded::start(&folder.path().join("postgres"), false).await.unwrap();
        Cluster { url: running.url.clone(), running: Some(running), folder }
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("postgres/data")
    }

    /// An immediate shutdown: no checkpoint is written, so the next start recovers from the log.
    pub fn crash(&mut self) {
        let pid = std::fs::read_to_string(self.data().join("postmaster.pid")).unwrap();
        kill(Pid::from_raw(pid.lines().next().unwrap().parse().unwrap()), Signal::SIGQUIT).unwrap();
        self.running = None;
    }

    pub async fn recover(&mut self) {
        let port = Url::parse(&self.url).unwrap().port();
        self.running = Some(Embedded::start_on(port, &self.folder.path().join("postgres"), false).await.unwrap());
    }

    /// Runs one of the programs that came with this Postgres.
    async fn run(&self, program: &str, arguments: &[&str], input: &str) -> String {
        let mut connection = <sqlx::PgConnection as sqlx::Connection>::connect(&self.url).await.unwrap();
        let find = sqlx::query_scalar("SELECT setting FROM pg_config WHERE name = 'BINDIR'");
        let folder: String = find.fetch_one(&mut connection).await.unwrap();
        let mut command = piped(PathBuf::from(folder).join(program));
        let (code, output, log) = finished(command.args(["--dbname", &self.url]).args(arguments), input).await;
        assert_eq!(code, 0, "{program}: {log}");
        output
    }

    fn standby(&self) -> PathBuf {
        self.data().with_file_name("standby")
    }

    /// Makes a standby that gets nothing after this.
    pub async fn make_standby(&self) {
        let standby = self.standby();
        self.run("pg_basebackup", &["--no-sync", "--checkpoint=fast", "--pgdata", standby.to_str().unwrap()], "").await;
        std::fs::write(standby.join("standby.signal"), "").unwrap();
        let owner = std::fs::metadata(self.data()).unwrap();
        for entry in walkdir::WalkDir::new(standby) {
            chown(entry.unwrap().path(), Some(owner.uid()), Some(owner.gid())).unwrap();
        }
    }

    /// The standby takes the primary's address, and is then promoted.
    pub async fn fail_over(&mut self) {
        self.crash();
        std::fs::remove_dir_all(self.data()).unwrap();
        std::fs::rename(self.standby(), self.data()).unwrap();
        self.recover().await;
        self.run("psql", &["-Xc", "SELECT pg_promote()"], "").await;
    }

    pub async fn dump(&self) -> String {
        self.run("pg_dump", &[], "").await
    }

    /// In place of the database, under whatever is connected to it.
    pub async fn restore(&self, dump: &str) {
        let elsewhere = Server::at(String::new(), self.url.replace("/postgres", "/template1"), String::new());
        elsewhere.execute("DROP DATABASE postgres WITH (FORCE)").await;
        elsewhere.execute("CREATE DATABASE postgres TEMPLATE template0").await;
        self.run("psql", &["-Xq1", "--set=ON_ERROR_STOP=1", "--file=-", "--output=/dev/null"], dump).await;
    }
}

pub struct Pooler {
    pub url: String,
    /// From version 1.21, it can keep track of prepared statements.
    pub keeps_statements: bool,
    _process: Process,
    _folder: TempDir,
}

impl Pooler {
    /// In transaction mode, handing each transaction to another server connection.
    pub async fn start(program: PathBuf, database: &str) -> Pooler {
        let (folder, mut url) = (open_folder(), Url::parse(database).unwrap());
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let (_, version, _) = finished(piped(&program).arg("--version"), "").await;
        let keeps_statements = version.split('.').nth(1).unwrap().parse::<u32>().unwrap() >= 21;
        let statements = if keeps_statements { "max_prepared_statements = 200" } else { "" };
        let settings = format!(
            "[databases]\n* = host={} port={} user={} password={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n{statements}\n",
            url.host_str().unwrap(),
            url.port().unwrap_or(5432),
            url.username(),
            url.password().unwrap_or("none"),
        );
        std::fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
        let mut command = piped(program);
        command.args(Uid::effective().is_root().then_some("--user=nobody")).arg(folder.path().join("pgbouncer.ini"));
        let process = Process::spawn(&mut command);
        eventually("PgBouncer", async || tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(port)).unwrap();
        Pooler { url: url.into(), keeps_statements, _process: process, _folder: folder }
    }
}
