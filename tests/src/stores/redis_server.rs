//! A real `redis-server` on a free loopback port. `REDIS_SERVER` names another program to run.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use redis::{Cmd, FromRedisValue, cmd};
use tempfile::TempDir;

/// A server process, which ends when this is dropped.
#[derive(Debug)]
pub struct RedisServer {
    process: Child,
    port: u16,
    options: Vec<String>,
    directory: TempDir,
}

#[expect(clippy::missing_errors_doc, reason = "any failure fails the test")]
impl RedisServer {
    /// Starts a server with these further options, in which `{port}` stands for its port.
    pub fn start(options: &[&str]) -> Result<Self> {
        let (port, directory) = (free_port()?, tempfile::tempdir()?);
        let options = options.iter();
        let options: Vec<_> = (options.map(|o| o.replace("{port}", &port.to_string()))).collect();
        let mut server = Self {
            process: spawn(port, directory.path(), &options)?,
            port,
            options,
            directory,
        };
        server.await_listening()?;
        Ok(server)
    }

    /// Starts three nodes, and waits until they form a Cluster.
    pub fn cluster() -> Result<Vec<Self>> {
        let mut nodes: Vec<Self> = Vec::new();
        for (epoch, slots) in (1..).zip([(0, 5_460), (5_461, 10_922), (10_923, 16_383)]) {
            let bus = free_port()?.to_string();
            let node = Self::start(&["--cluster-enabled", "yes", "--cluster-port", &bus])?;
            node.query::<()>(cmd("CLUSTER").arg(("SET-CONFIG-EPOCH", epoch)))?;
            node.query::<()>(cmd("CLUSTER").arg(("ADDSLOTSRANGE", slots)))?;
            for other in &nodes {
                other.query::<()>(cmd("CLUSTER").arg(("MEET", "127.0.0.1", node.port, &bus)))?;
            }
            nodes.push(node);
        }
        for node in &nodes {
            wait_for("the Cluster to form", || {
                let info: String = node.query(cmd("CLUSTER").arg("INFO"))?;
                Ok(info.contains("cluster_state:ok"))
            })?;
        }
        Ok(nodes)
    }

    /// The host and port.
    #[must_use]
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The URL, without TLS or a password.
    #[must_use]
    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// Where it keeps `dump.rdb`.
    #[must_use]
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Runs one command on a connection of its own.
    pub fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        Ok(command.query(&mut redis::Client::open(self.url())?.get_connection()?)?)
    }

    /// Kills the server, which saves nothing.
    pub fn stop(&mut self) {
        // These fail only if the process has already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Starts it again on the same port, from its last `SAVE` if there was one.
    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        self.process = spawn(self.port, self.directory.path(), &self.options)?;
        self.await_listening()
    }

    /// Suspends or resumes the process. Its port still accepts connections meanwhile.
    pub fn freeze(&self, frozen: bool) -> Result<()> {
        let signal = if frozen { "STOP" } else { "CONT" };
        let kill = format!("kill -s {signal} {}", self.process.id());
        let status = Command::new("sh").args(["-c", &kill]).status()?;
        ensure!(status.success(), "{kill} ended with {status}");
        Ok(())
    }

    fn await_listening(&mut self) -> Result<()> {
        wait_for("redis-server to listen", || {
            if let Some(status) = self.process.try_wait()? {
                bail!("redis-server ended with {status}");
            }
            Ok(TcpStream::connect(self.address()).is_ok())
        })
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn spawn(port: u16, directory: &Path, options: &[String]) -> Result<Child> {
    Command::new(env::var_os("REDIS_SERVER").unwrap_or(OsString::from("redis-server")))
        .args(["--bind", "127.0.0.1", "--port", &port.to_string()])
        .args(["--save", ""])
        .args(options)
        .current_dir(directory)
        .stdout(Stdio::null())
        .spawn()
        .context("cannot run redis-server: install it and put it on the PATH")
}

fn free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    Ok(listener.local_addr()?.port())
}

/// Polls for up to twenty seconds.
///
/// # Errors
///
/// If `done` fails, or never says yes.
pub fn wait_for(what: &str, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    for _ in 0..1_000 {
        if done()? {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(20));
    }
    bail!("waited in vain for {what}")
}
