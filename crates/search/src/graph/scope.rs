//! The files that `resolve` is told to search.

use anyhow::Result;

use crate::grep::{glob_set, split_globs};
use crate::workspace::Workspace;

/// Those of `listed` that `written` means: files, folders or globs. Each may leave out the folders above it.
pub fn files_meant(workspace: &Workspace, listed: &[String], written: &str) -> Result<Vec<String>> {
    // One path may have spaces or commas in it.
    let parts: Vec<&str> = match workspace.inside(written) {
        Ok(_) => vec![written],
        Err(_) => split_globs(written).collect(),
    };
    let mut places = Vec::new();
    let mut globs = Vec::new();
    for part in parts {
        match workspace.inside(part) {
            Ok(place) => places.push(place),
            Err(_) => globs.push(format!("**/{}", part.trim_start_matches('/'))),
        }
    }
    let globs = glob_set(globs.iter().map(String::as_str))?;
    let is_meant = |path: &&String| {
        let path = std::path::Path::new(path);
        places.iter().any(|place| path.starts_with(place))
            || globs.matched_path_or_any_parents(path, false).is_ignore()
    };
    Ok(listed.iter().filter(is_meant).cloned().collect())
}
