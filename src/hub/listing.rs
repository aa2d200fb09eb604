//! A dataset's files, as the hub lists them.

use serde::Deserialize;

use crate::support::paths;

#[derive(Deserialize)]
pub struct Listed {
    #[serde(rename = "type")]
    pub kind: String,
    pub path: String,
    #[serde(default)]
    pub size: u64,
    lfs: Option<LargeFile>,
}

/// A listing names the digest `oid`, and other replies of the hub name it `sha256`.
#[derive(Deserialize)]
struct LargeFile {
    oid: Option<String>,
    sha256: Option<String>,
}

impl Listed {
    pub fn sha256(&self) -> Option<&str> {
        let lfs = self.lfs.as_ref()?;
        let digest = lfs.oid.as_ref().or(lfs.sha256.as_ref())?;
        Some(digest.trim_start_matches("sha256:"))
    }

    /// The folders around the file, innermost first.
    pub fn folders(&self) -> Vec<&str> {
        self.path.rsplit('/').skip(1).collect()
    }

    pub fn is_in_split(&self, split: &str) -> bool {
        let first_word = paths::file_name(&self.path).split(['-', '.']).next();
        first_word == Some(split) || self.folders().contains(&split)
    }

    pub fn is_in_config(&self, config: Option<&str>) -> bool {
        match config {
            None | Some("default") => true,
            Some(config) => self.folders().contains(&config),
        }
    }

    pub fn leads_outside(&self) -> bool {
        self.path.starts_with('/') || self.path.split('/').any(|part| part == "..")
    }
}
