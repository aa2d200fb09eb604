//! `mine`: rows from a local repository, and the manifest lines that use them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Repository;
use serde_json::json;

use super::Output;
use super::args::Mine;
use crate::dataset;
use crate::record::Origin;
use crate::support::error::{OrRefuse, require};
use crate::support::text::{count, pattern, slug};
use crate::support::{dates, files, note};

pub fn open(path: &Path) -> Result<Repository> {
    require!(
        path.is_dir(),
        "{} is not a folder; clone the repository first",
        path.display()
    );
    Repository::discover(path).or_refuse(|| format!("{} is not a git repository", path.display()))
}

fn folder_of(repository: &Repository) -> PathBuf {
    let folder = match repository.workdir() {
        Some(work_tree) if work_tree.join(".git").exists() => work_tree,
        _ => repository.path(),
    };
    without_trailing_slash(folder)
}

fn without_trailing_slash(path: &Path) -> PathBuf {
    path.components().collect()
}

/// `owner/name` as its remote has it, or else `local/` and its folder's name.
pub fn name_of(repository: &Repository) -> String {
    let remote = repository
        .config()
        .and_then(|config| config.get_string("remote.origin.url"))
        .unwrap_or_default();
    let hosted = pattern!(r"^(?:\w+://[^/]+/|[^/]+:)(?:.*/)?([^/]+/[^/]+)/?$");
    if let Some(groups) = hosted.captures(&remote)
        && let Ok(name) = dataset::repo_name(&groups[1])
    {
        return name;
    }
    let folder_name = files::name_of(&folder_of(repository));
    let name = slug(folder_name.trim_end_matches(".git"));
    if name.is_empty() {
        return "local/repository".into();
    }
    format!("local/{name}")
}

/// The tables of a manifest in `manifest_folder` that runs `rows` on `repository`.
pub fn manifest_lines(repository: &Repository, rows: &Path, manifest_folder: &Path) -> String {
    let mirror = as_seen_from(manifest_folder, &folder_of(repository));
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let rows = quoted(&rows.to_string_lossy());
    let name = quoted(&name_of(repository));
    let mirror = quoted(&mirror.to_string_lossy());
    format!("[dataset]\npath = {rows}\n\n[repos]\nmirrors = {{ {name} = {mirror} }}\n")
}

/// `folder` as a relative path if it lies below `base` or its parent, and otherwise as it is.
fn as_seen_from(base: &Path, folder: &Path) -> PathBuf {
    let base = base.canonicalize().unwrap_or_default();
    if let Ok(below) = folder.strip_prefix(&base) {
        return without_trailing_slash(&Path::new(".").join(below));
    }
    if let Some(parent) = base.parent()
        && let Ok(below) = folder.strip_prefix(parent)
    {
        return without_trailing_slash(&Path::new("..").join(below));
    }
    folder.to_path_buf()
}

/// Whether writing to `output` would destroy something that mining can't make again.
fn holds_other_work(output: &Path) -> bool {
    let has_content = output
        .metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0);
    if !has_content {
        return false;
    }
    match dataset::read_files(&[output.to_path_buf()]) {
        Ok(rows) => rows.iter().any(|row| row.origin != Some(Origin::Mined)),
        Err(_) => true,
    }
}

pub fn mine(arguments: Mine) -> Result<Output> {
    let repository = open(&arguments.repo)?;
    let output = &arguments.output;
    let since = match &arguments.since {
        Some(day) => Some(dates::parse(day, None).or_refuse(|| "--since")?),
        None => None,
    };
    require!(
        !holds_other_work(output),
        "{} holds something other than mined rows; give another --output",
        output.display()
    );

    let name = name_of(&repository);
    let mined = dataset::mine::mine(&repository, &name, arguments.max.get(), since)?;
    let skipped = mined
        .skipped
        .iter()
        .map(|(reason, commits)| format!("{reason}: {commits}"))
        .collect::<Vec<_>>()
        .join("; ");
    let remedy = if repository.is_shallow() {
        "this clone is shallow, so run `git fetch --unshallow`"
    } else {
        "a fix is known by words such as fix, bug or crash"
    };
    require!(
        !mined.rows.is_empty(),
        "no bug-fix commit was found ({skipped}); {remedy}"
    );
    files::write(output, files::json_lines(&mined.rows)?)?;
    note(format!(
        "Mined {} into {}. Commits passed over: {}.",
        count(mined.rows.len(), "row"),
        output.display(),
        if skipped.is_empty() { "none" } else { &skipped }
    ));
    note(
        "A commit message is easier than a bug report. A manifest in this folder uses the rows with:\n",
    );
    let lines = manifest_lines(&repository, output, Path::new("."));
    let json = json!({
        "rows": mined.rows.len(),
        "repo": name,
        "output": output.display().to_string(),
        "skipped": mined.skipped,
        "manifest": lines,
    });
    Ok(Output::new(json, lines))
}
