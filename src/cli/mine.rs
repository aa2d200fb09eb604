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
    repository
        .workdir()
        .filter(|folder| folder.join(".git").exists())
        .unwrap_or(repository.path())
        .components()
        .collect()
}

/// `owner/name` as its remote has it, or else `local/` and its folder's name.
pub fn name_of(repository: &Repository) -> String {
    let remote = repository
        .config()
        .and_then(|config| config.get_string("remote.origin.url"))
        .unwrap_or_default();
    let hosted = pattern!(r"^(?:\w+://[^/]+/|[^/]+:)(?:.*/)?([^/]+/[^/]+)/?$")
        .captures(&remote)
        .and_then(|found| dataset::repo_name(&found[1]).ok());
    let local = slug(files::name_of(&folder_of(repository)).trim_end_matches(".git"));
    hosted.unwrap_or_else(|| {
        format!(
            "local/{}",
            if local.is_empty() {
                "repository"
            } else {
                &local
            }
        )
    })
}

/// The tables of a manifest in `manifest_folder` that runs `rows` on `repository`.
pub fn manifest_lines(repository: &Repository, rows: &Path, manifest_folder: &Path) -> String {
    let (folder, base) = (
        folder_of(repository),
        manifest_folder.canonicalize().unwrap_or_default(),
    );
    let near = |up: &str, above: &Path| {
        Some(
            Path::new(up)
                .join(folder.strip_prefix(above).ok()?)
                .components()
                .collect(),
        )
    };
    let mirror: PathBuf = near(".", &base)
        .or_else(|| near("..", base.parent()?))
        .unwrap_or(folder.clone());
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let (rows, mirror) = (
        quoted(&rows.to_string_lossy()),
        quoted(&mirror.to_string_lossy()),
    );
    format!(
        "[dataset]\npath = {rows}\n\n[repos]\nmirrors = {{ {} = {mirror} }}\n",
        quoted(&name_of(repository))
    )
}

pub fn mine(arguments: Mine) -> Result<Output> {
    let (repository, output) = (open(&arguments.repo)?, &arguments.output);
    let since = arguments
        .since
        .map(|day| dates::parse(&day, None).or_refuse(|| "--since"))
        .transpose()?;
    let was_mined = || {
        dataset::read_files(std::slice::from_ref(output))
            .is_ok_and(|rows| rows.iter().all(|row| row.origin == Some(Origin::Mined)))
    };
    let holds_work = output
        .metadata()
        .is_ok_and(|found| found.is_file() && found.len() > 0)
        && !was_mined();
    require!(
        !holds_work,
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
    let json = json!({"rows": mined.rows.len(), "repo": name, "output": output.display().to_string(), "skipped": mined.skipped, "manifest": lines});
    Ok(Output::new(json, lines))
}
