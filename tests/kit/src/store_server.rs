//! A real PostgreSQL or Redis server in a scratch folder, with a password and TLS.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

/// The password of every server.
pub const PASSWORD: &str = "FAKE-password-0001";
const NOBODY: u32 = 65534;

/// Which program to start.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// PostgreSQL.
    Postgres,
    /// Redis.
    Redis,
}

/// A running server. Dropping it stops it.
pub struct Server {
    kind: Kind,
    folder: TempDir,
    port: u16,
    tls_port: u16,
    process: Option<Child>,
}

impl Server {
    /// Starts an empty server, and waits until it answers.
    pub async fn start(kind: Kind) -> Self {
        let folder = TempDir::new().unwrap();
        // PostgreSQL refuses to run as root.
        if folder.path().metadata().unwrap().uid() == 0 {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let port = free_port();
        let tls_port = if kind == Kind::Redis { free_port() } else { port };
        let mut server = Self { kind, folder, port, tls_port, process: None };
        server.set_up();
        server.restart().await;
        server
    }

    /// A URL with the password.
    pub fn url(&self) -> String {
        match self.kind {
            Kind::Postgres => format!("postgres://u:{PASSWORD}@127.0.0.1:{}/postgres", self.port),
            Kind::Redis => format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port),
        }
    }

    /// A URL that checks the server's certificate.
    pub fn tls_url(&self) -> String {
        match self.kind {
            Kind::Postgres => format!("{}?sslmode=verify-full", self.url()),
            Kind::Redis => format!("rediss://:{PASSWORD}@127.0.0.1:{}", self.tls_port),
        }
    }

    /// The file of its self-signed certificate.
    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("cert.pem")
    }

    /// Stops the server with no chance to save anything. Redis loses all its data.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            // SIGQUIT is PostgreSQL's immediate stop, which takes its children along.
            let signal = if self.kind == Kind::Postgres { "QUIT" } else { "KILL" };
            let kill = format!("kill -{signal} {}", process.id());
            Command::new("sh").args(["-c", &kill]).status().unwrap();
            process.wait().unwrap();
        }
    }

    /// Crashes it if it is running, and starts it on the same ports.
    pub async fn restart(&mut self) {
        self.crash();
        let (port, tls_port) = (self.port, self.tls_port);
        let line = match self.kind {
            Kind::Postgres => format!(
                "postgres -D data -h 127.0.0.1 -p {port} --unix_socket_directories= --fsync=off \
                 --ssl=on --ssl_cert_file=../cert.pem --ssl_key_file=../key.pem"
            ),
            Kind::Redis => format!(
                "redis-server --bind 127.0.0.1 --port {port} --requirepass {PASSWORD} \
                 --tls-port {tls_port} --tls-cert-file cert.pem --tls-key-file key.pem \
                 --tls-auth-clients no"
            ),
        };
        self.process = Some(self.command(&line).spawn().expect(&line));
        let store = fanout_store::open(&self.url()).unwrap();
        for _ in 0..600 {
            match store.list().await {
                Err(error) if error.is_passing() => {}
                answer => return drop(answer.unwrap()),
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("no answer from `{line}`");
    }

    /// Runs a script through the server's own client.
    pub fn load(&self, script: &str) {
        let line = match self.kind {
            Kind::Postgres => format!("psql -v ON_ERROR_STOP=1 {}", self.url()),
            Kind::Redis => format!("redis-cli -p {} -a {PASSWORD}", self.port),
        };
        let mut client = self.command(&line).stdin(Stdio::piped()).spawn().expect(&line);
        client.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
        assert!(client.wait().unwrap().success(), "{line}");
    }

    fn set_up(&self) {
        let run = |line| assert!(self.command(line).status().expect(line).success(), "{line}");
        run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
             -keyout key.pem -out cert.pem");
        if self.kind == Kind::Postgres {
            fs::write(self.folder.path().join("password"), PASSWORD).unwrap();
            run(
                "initdb -D data -U u -A scram-sha-256 --pwfile password --no-sync --no-locale -E UTF8",
            );
        }
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(program(words.next().unwrap()));
        let owner = self.folder.path().metadata().unwrap();
        command.args(words).current_dir(&self.folder).uid(owner.uid());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}

/// Debian keeps PostgreSQL's programs off the PATH.
fn program(name: &str) -> PathBuf {
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let mut candidates = versions.map(|version| version.path().join("bin").join(name));
    candidates.find(|path| path.exists()).unwrap_or_else(|| name.into())
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
