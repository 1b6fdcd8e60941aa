//! Processes that all start their work at the same moment.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::wait_for;

/// Running processes, which end when this is dropped.
#[derive(Debug)]
pub struct Fleet(Vec<(Child, BufReader<ChildStdout>)>);

#[expect(clippy::missing_errors_doc, reason = "any failure fails the test")]
impl Fleet {
    /// Runs `count` copies of a program, up to its call of [`await_start`].
    pub fn spawn(program: impl AsRef<Path>, arguments: &[&str], count: usize) -> Result<Self> {
        let mut fleet = Self(Vec::new());
        for _ in 0..count {
            let mut child = Command::new(program.as_ref())
                .args(arguments)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?;
            let output = BufReader::new(child.stdout.take().context("no pipe")?);
            fleet.0.push((child, output));
        }
        for (_, output) in &mut fleet.0 {
            output.read_line(&mut String::new())?;
        }
        Ok(fleet)
    }

    /// Lets them all go.
    pub fn start(&mut self) {
        for (child, _) in &mut self.0 {
            child.stdin = None;
        }
    }

    /// Kills the process with this id, wherever it is.
    pub fn kill(&mut self, id: u32) {
        let victim = self.0.extract_if(.., |(child, _)| child.id() == id);
        drop(Self(victim.collect()));
    }

    /// Waits for each process to succeed, and gives what it printed.
    pub fn finish(mut self) -> Result<Vec<String>> {
        let finish = |(child, output): &mut (Child, BufReader<ChildStdout>)| {
            wait_for("a process to end", || Ok(child.try_wait()?.is_some()))?;
            let mut printed = String::new();
            output.read_to_string(&mut printed)?;
            ensure!(child.wait()?.success(), "a process failed: {printed}");
            Ok(printed)
        };
        self.0.iter_mut().map(finish).collect()
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for (child, _) in &mut self.0 {
            // These fail only if the process has already gone.
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// Tells the parent that this process is ready, and waits for [`Fleet::start`].
///
/// # Errors
///
/// If standard input cannot be read.
pub fn await_start() -> Result<()> {
    println!("ready");
    io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}
