//! The replies of a mining that is not finished, so that one which a rate limit stops goes on where it was.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use locarena_base::cache;
use locarena_base::{digest, files, secrets};

const MAX_AGE: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize, Deserialize)]
pub struct Reply {
    /// Null if the host has no such thing.
    pub body: Value,
    /// The address of the next page.
    pub next: Option<String>,
}

pub struct SavedReplies {
    folder: PathBuf,
}

impl SavedReplies {
    pub fn of(project: &Url) -> SavedReplies {
        cache::start_using();
        let folder = cache::folder().join("issue-pages");
        SavedReplies {
            folder: folder.join(digest::short(project.as_str())),
        }
    }

    fn path(&self, url: &Url) -> PathBuf {
        self.folder.join(digest::of(url.as_str()))
    }

    pub fn get(&self, url: &Url) -> Option<Reply> {
        let path = self.path(url);
        let age = path.metadata().ok()?.modified().ok()?.elapsed();
        if age.is_ok_and(|age| age > MAX_AGE) {
            return None;
        }
        files::read_json(&path).ok()
    }

    pub fn put(&self, url: &Url, reply: &Reply) -> Result<()> {
        let json = serde_json::to_string(reply)?;
        files::write(&self.path(url), secrets::scrub(&json))
    }

    pub fn clear(&self) {
        files::remove_tree(&self.folder);
    }
}
