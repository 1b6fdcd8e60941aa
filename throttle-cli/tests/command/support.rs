//! Running the command, and a server for it to call.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};

use serde_json::Value;

/// A finished run. Its output was valid UTF-8.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

/// The command, with no proxy, store or colour setting from the environment.
pub fn throttle(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_throttle"));
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_ascii_uppercase();
        if ["PROXY", "THROTTLE_", "COLOR"]
            .iter()
            .any(|part| upper.contains(part))
        {
            command.env_remove(name);
        }
    }
    command
        .args(args)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

pub fn run(args: &[&str]) -> Run {
    feed(&mut throttle(args), "")
}

pub fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Run {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // The command need not read it all.
    _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    Run {
        code: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Probes a saved response.
pub fn saved(file: impl AsRef<[u8]>, args: &[&str]) -> Run {
    feed(throttle(&["probe", "--saved", "-"]).args(args), file)
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.code, 0, "{self:#?}");
        serde_json::from_str(&self.out).unwrap()
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        assert!(
            self.code == 0 && self.out.contains(text),
            "{text}: {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn fails(&self, code: i32, text: &str) -> &Self {
        assert_eq!((self.code, &*self.out), (code, ""), "{self:#?}");
        assert!(self.err.contains(text), "{text}: {self:#?}");
        self
    }

    #[track_caller]
    pub fn omits(&self, text: &str) -> &Self {
        let all = format!("{}{}", self.out, self.err).to_lowercase();
        assert!(!all.contains(&text.to_lowercase()), "{text}: {self:#?}");
        self
    }

    #[track_caller]
    pub fn is_inert(&self) -> &Self {
        let acts = |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{202e}' | '\u{2066}');
        assert!(
            !self.out.contains(acts) && !self.err.contains(acts),
            "{self:#?}"
        );
        self
    }
}

/// A free loopback port, and its URL.
pub fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

/// Answers one request with `head` and a blank line. The thread gives the request.
pub fn serve(head: impl Into<Vec<u8>>) -> (String, JoinHandle<String>) {
    let ((listener, url), head) = (listen(), head.into());
    let server = thread::spawn(move || answer(listener.accept().unwrap().0, &head).unwrap());
    (url, server)
}

pub fn answer(stream: impl Read + Write, head: &[u8]) -> std::io::Result<String> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut request)? > 2 {}
    let length = (request.lines()).find_map(|line| line.strip_prefix("content-length: "));
    let length = length.map_or(0, |length| length.parse().unwrap());
    (&mut stream).take(length).read_to_string(&mut request)?;
    stream.get_mut().write_all(&[head, b"\r\n\r\n"].concat())?;
    stream.get_mut().flush()?;
    Ok(request)
}
