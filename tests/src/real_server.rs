//! Rate-limited servers that others wrote, run on free loopback ports.

use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

/// A server process, which ends when this is dropped.
#[derive(Debug)]
pub struct RealServer {
    process: Child,
    port: u16,
    _directory: Option<TempDir>,
}

impl RealServer {
    /// Starts express-rate-limit with `legacy`, `draft-7` or `draft-8` headers.
    ///
    /// # Errors
    ///
    /// If Node.js or the packages are missing.
    pub fn express(headers: &str, limit: u64, period: Duration) -> Result<Self> {
        let mut process = Command::new("node")
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/servers/express/server.mjs"
            ))
            .args([headers, &limit.to_string(), &period.as_millis().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run node: install Node.js")?;
        let mut line = String::new();
        BufReader::new(process.stdout.take().context("no pipe from node")?).read_line(&mut line)?;
        let port = line.trim().parse();
        let port = port.context("express did not start: run `npm ci` in tests/servers/express")?;
        Ok(Self {
            process,
            port,
            _directory: None,
        })
    }

    /// Starts nginx with `limit_req` at 10 a second and a burst of 20, refusing with 429.
    ///
    /// # Errors
    ///
    /// If nginx is missing or does not come up.
    pub fn nginx() -> Result<Self> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
            .local_addr()?
            .port();
        let directory = tempfile::tempdir()?;
        let config = include_str!("../servers/nginx.conf").replace("{port}", &port.to_string());
        fs::write(directory.path().join("nginx.conf"), config)?;
        let process = Command::new("nginx")
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(directory.path())
            .spawn()
            .context("cannot run nginx: install it and put it on the PATH")?;
        let mut server = Self {
            process,
            port,
            _directory: Some(directory),
        };
        for _ in 0..500 {
            thread::sleep(Duration::from_millis(20));
            if let Some(status) = server.process.try_wait()? {
                bail!("nginx ended with {status}");
            }
            if TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok() {
                return Ok(server);
            }
        }
        bail!("nginx did not listen within ten seconds")
    }

    /// Where to call.
    #[must_use]
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }
}

impl Drop for RealServer {
    fn drop(&mut self) {
        // These fail only if the process has already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
