//! How a server in a cell gets records from the runner.
//!
//! The server sends one line: its build, and the name of what it wants. The runner replies with those records
//! of the cell's own snapshot, each as its key, its length in four bytes, and its bytes. Nothing else travels
//! to the runner, so a cell can neither name another commit's record nor store one.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{SNAPSHOT, SnapshotListing, encode};
use locarena_base::store::{BUILD, Key};

/// Names the socket to a cell's servers.
pub const VARIABLE: &str = "LOCARENA_INDEX_SOCKET";
const MAX_REQUEST_BYTES: u64 = 200;
/// How long the runner waits for a server that neither asks nor reads.
const PATIENCE: Duration = Duration::from_secs(30);
const BUFFER_BYTES: usize = 1 << 17;

pub(super) fn of_this_cell() -> Option<PathBuf> {
    std::env::var_os(VARIABLE).map(PathBuf::from)
}

/// Hands `receive` each record of that name. They may end early, and an error is only the end of them.
pub(super) fn ask(socket: &Path, name: &str, mut receive: impl FnMut(Key, &[u8])) {
    let mut exchange = || -> io::Result<()> {
        let mut stream = UnixStream::connect(socket)?;
        stream.write_all(format!("{} {name}\n", *BUILD).as_bytes())?;
        let mut reply = BufReader::with_capacity(BUFFER_BYTES, stream);
        let mut key = Key(Default::default());
        let mut length = [0; 4];
        let mut record = Vec::new();
        loop {
            reply.read_exact(&mut key.0)?;
            reply.read_exact(&mut length)?;
            record.resize(u32::from_le_bytes(length) as usize, 0);
            reply.read_exact(&mut record)?;
            receive(key, &record);
        }
    };
    let _ = exchange();
}

/// The runner's end of a connection. Dropping it ends the reply.
pub struct Reply {
    /// The name of the records that the server asks for.
    pub wanted: String,
    stream: BufWriter<UnixStream>,
}

impl Reply {
    /// None unless a server of this very build has asked.
    pub fn to(stream: UnixStream) -> Option<Reply> {
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        stream.set_write_timeout(Some(PATIENCE)).ok()?;
        let mut line = String::new();
        let mut request = BufReader::new((&stream).take(MAX_REQUEST_BYTES));
        request.read_line(&mut line).ok()?;
        let (build, name) = line.trim_end().split_once(' ')?;
        if build != *BUILD {
            return None;
        }
        Some(Reply {
            wanted: name.to_string(),
            stream: BufWriter::with_capacity(BUFFER_BYTES, stream),
        })
    }

    pub fn send_snapshot(&mut self, snapshot: &SnapshotListing) -> io::Result<()> {
        let bytes = encode(snapshot).unwrap_or_default();
        self.send(Key::new(SNAPSHOT, "", &[]), &bytes)
    }

    pub(super) fn send(&mut self, key: Key, record: &[u8]) -> io::Result<()> {
        let length = u32::try_from(record.len()).map_err(io::Error::other)?;
        self.stream.write_all(&key.0)?;
        self.stream.write_all(&length.to_le_bytes())?;
        self.stream.write_all(record)
    }
}
