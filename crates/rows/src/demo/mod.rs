//! The embedded synthetic rows, and the small repositories that they are about.
//!
//! Each file of `projects/` is one repository with its bugs. The commits are built on demand with a fixed
//! author and time, so their ids are the same everywhere and no `git` program is needed.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use git2::{IndexEntry, IndexTime, Oid, Repository, Signature, Time};
use include_dir::{Dir, include_dir};
use serde::Deserialize;

use locarena_base::record::{Origin, Row};

static PROJECTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/demo/projects");

#[derive(Deserialize)]
struct Project {
    repo: String,
    files: BTreeMap<String, String>,
    bugs: Vec<Bug>,
}

#[derive(Deserialize)]
struct Bug {
    id: String,
    issue: String,
    file: String,
    wrong: String,
    right: String,
}

fn projects() -> Result<Vec<Project>> {
    let mut files: Vec<_> = PROJECTS.files().collect();
    files.sort_by_key(|file| file.path());
    files
        .iter()
        .map(|file| Ok(toml::from_slice(file.contents())?))
        .collect()
}

impl Project {
    /// A repository in memory that holds the project's one commit.
    fn commit(&self) -> Result<(Repository, Oid)> {
        let objects = git2::Odb::new()?;
        objects.add_new_mempack_backend(1)?;
        let repository = Repository::from_odb(objects)?;
        let mut index = git2::Index::new()?;
        for (path, content) in &self.files {
            let id = repository.blob(content.as_bytes())?;
            let never = IndexTime::new(0, 0);
            index.add(&IndexEntry {
                ctime: never,
                mtime: never,
                dev: 0,
                ino: 0,
                mode: 0o100644,
                uid: 0,
                gid: 0,
                file_size: 0,
                id,
                flags: 0,
                flags_extended: 0,
                path: path.clone().into_bytes(),
            })?;
        }
        let author = Signature::new("locarena", "demo@example.com", &Time::new(0, 0))?;
        let commit = {
            let tree = repository.find_tree(index.write_tree_to(&repository)?)?;
            repository.commit(None, &author, &author, "Synthetic demo project", &tree, &[])?
        };
        Ok((repository, commit))
    }

    /// The patch that fixes `bug`.
    fn fix_for(&self, bug: &Bug) -> Result<String> {
        let before = self
            .files
            .get(&bug.file)
            .context("a demo bug names a missing file")?;
        ensure!(
            before.contains(&bug.wrong),
            "the demo bug {} is not in its file",
            bug.id
        );
        let after = before.replacen(&bug.wrong, &bug.right, 1);
        let path = Some(Path::new(&bug.file));
        let mut patch =
            git2::Patch::from_buffers(before.as_bytes(), path, after.as_bytes(), path, None)?;
        Ok(String::from_utf8_lossy(&patch.to_buf()?).into_owned())
    }
}

pub fn rows() -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for project in projects()? {
        let (_, commit) = project.commit()?;
        for bug in &project.bugs {
            rows.push(Row {
                id: bug.id.clone(),
                repo: project.repo.clone(),
                base_sha: commit.to_string(),
                issue: bug.issue.trim().to_string(),
                gold_files: vec![bug.file.clone()],
                patch: Some(project.fix_for(bug)?),
                origin: Some(Origin::Synthetic),
                ..Row::default()
            });
        }
    }
    Ok(rows)
}

/// The embedded repository that a synthetic row is about, if it is one of ours.
pub fn repository(row: &Row) -> Result<Option<Repository>> {
    if row.origin != Some(Origin::Synthetic) {
        return Ok(None);
    }
    for project in projects()? {
        if project.repo == row.repo {
            let (repository, _) = project.commit()?;
            return Ok(Some(repository));
        }
    }
    Ok(None)
}
