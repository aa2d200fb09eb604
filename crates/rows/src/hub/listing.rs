//! A dataset's files, as the hub lists them.

use serde::Deserialize;

use locarena_base::paths;
use locarena_base::text::pattern;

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

    pub fn is_parquet(&self) -> bool {
        self.path.ends_with(".parquet")
    }

    /// JSONL, JSON or CSV that is no description of the dataset.
    pub fn is_text_of_rows(&self) -> bool {
        let is_description = pattern!(r"(^|/)(\.|(dataset_\w+|state|repos|metadata)\.json$)");
        pattern!(r"\.(jsonl|json|ndjson|csv|tsv)(\.gz)?$").is_match(&self.path)
            && !is_description.is_match(&self.path)
    }

    /// The file's name less its endings.
    pub fn stem(&self) -> &str {
        let name = paths::file_name(&self.path);
        name.split('.').next().unwrap_or(name)
    }

    pub fn is_in_split(&self, split: &str) -> bool {
        self.stem().split('-').next() == Some(split) || self.folders().contains(&split)
    }

    pub fn names_a_split(&self) -> bool {
        let is_numbered = pattern!("-[0-9]+-of-[0-9]+").is_match(&self.path);
        let usual = ["train", "test", "dev", "validation"];
        is_numbered || usual.iter().any(|split| self.is_in_split(split))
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
