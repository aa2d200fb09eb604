//! All that the sandbox keeps from a server, for those who copy folders.

use std::path::{Path, PathBuf};

use super::hidden;
use super::mirror::Mirror;
use locarena_base::record::Row;
use locarena_config::Round;

pub fn private_paths(round: &Round, rows: &[Row], out: &Path) -> Vec<PathBuf> {
    let mut paths = hidden::paths(round, out);
    for mirror in Mirror::all(round, rows) {
        paths.extend(mirror.folders().cloned());
    }
    paths
}
