//! Files and standard input, read up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::failure::Failure;

pub const MIB: usize = 1 << 20;

/// A file, or standard input for `-`.
#[derive(Clone, Copy)]
pub struct Source<'a>(pub &'a Path);

impl Source<'_> {
    /// The first MiB as text, and whether more follows. A byte-order mark gives the encoding.
    pub fn start(self) -> Result<(String, bool), Failure> {
        let decoded = DecodeReaderBytesBuilder::new().build(self.open()?);
        let bytes = self.read(decoded, MIB)?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Ok((text, bytes.len() > MIB))
    }

    /// The lines that are not blank, trimmed.
    pub fn lines(self) -> Result<Vec<String>, Failure> {
        let (text, more) = self.start()?;
        if more {
            return Err(self.fault("it is larger than 1 MiB"));
        }
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        Ok(lines.map(str::to_owned).collect())
    }

    /// Everything, if that is at most `mebibytes`.
    pub fn bytes(self, mebibytes: usize) -> Result<Vec<u8>, Failure> {
        let bytes = self.read(self.open()?, mebibytes * MIB)?;
        if bytes.len() > mebibytes * MIB {
            return Err(self.fault(format_args!("it is larger than {mebibytes} MiB")));
        }
        Ok(bytes)
    }

    /// The failure to read this source.
    pub fn fault(self, why: impl std::fmt::Display) -> Failure {
        Failure::Input(if self.is_stdin() {
            format!("cannot read standard input: {why}")
        } else {
            format!("cannot read {}: {why}", self.0.display())
        })
    }

    fn is_stdin(self) -> bool {
        self.0 == Path::new("-")
    }

    fn open(self) -> Result<Box<dyn Read>, Failure> {
        if self.is_stdin() {
            return Ok(Box::new(io::stdin()));
        }
        let file = File::open(self.0).map_err(|error| self.fault(error))?;
        Ok(Box::new(file))
    }

    /// Reads one byte past the limit, to show that there is more.
    fn read(self, reader: impl Read, limit: usize) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        let read = reader.take(limit as u64 + 1).read_to_end(&mut bytes);
        read.map(|_| bytes).map_err(|error| self.fault(error))
    }
}
