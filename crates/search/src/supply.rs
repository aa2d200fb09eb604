//! What the runner gives the servers of a row that ask: the cached records of that row's snapshot.

use std::os::unix::net::UnixStream;

use super::graph::WordsOfFile;
use super::text::PlainWords;
use locarena_graph::cache::{Analysis, Reply, SNAPSHOT, SnapshotListing, Sources};
use locarena_graph::{LINKS, Parse};

pub struct Supply {
    sources: Sources,
    snapshot: Option<SnapshotListing>,
}

impl Supply {
    pub fn new(sources: Sources, snapshot: Option<SnapshotListing>) -> Supply {
        Supply { sources, snapshot }
    }

    /// Records that the cache lacks are worked out now, so a round pays only for those that its servers use.
    pub fn answer(&self, connection: UnixStream) {
        let Some(mut reply) = Reply::to(connection) else {
            return;
        };
        let sources = &self.sources;
        let reply = &mut reply;
        // A server that has gone needs no more.
        let _ = match reply.wanted.as_str() {
            SNAPSHOT => match &self.snapshot {
                Some(snapshot) => reply.send_snapshot(snapshot),
                None => Ok(()),
            },
            LINKS => sources.send_joint_record(reply),
            Parse::NAME => sources.send_records(&Parse, reply),
            PlainWords::NAME => sources.send_records(&PlainWords, reply),
            WordsOfFile::NAME => sources.send_records(&WordsOfFile::new(sources), reply),
            _ => Ok(()),
        };
    }
}
