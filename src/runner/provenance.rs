//! What exactly was run: the git state of the manifest and of each server, and digests of the rest.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use git2::{Delta, DiffFormat, DiffOptions, Repository};

use super::Plan;
use crate::bundle::{GitState, Provenance};
use crate::contestant::program_files;
use crate::support::{digest, files};

pub fn of(plan: &Plan) -> Result<Provenance> {
    let (round, out) = (&plan.round, std::path::absolute(plan.out.join("."))?);
    let out = out.canonicalize().unwrap_or(out);
    let own_output = [out.join("evidence"), out.join("bundles"), files::cache_dir()];
    let (mut sources, mut contestant_sha256, mut known) = (BTreeMap::new(), BTreeMap::new(), HashMap::new());
    for (key, contestant) in round.manifest.keyed_contestants() {
        if let Some(source) = contestant.source.as_ref().map(|source| round.path(source)) {
            ensure!(
                source.is_dir(),
                round.source.complaint(&format!("{key}.source"), "`source` is not a folder")
            );
            sources.insert(contestant.name.clone(), git_state(&source, &own_output)?);
        }
        let programs = program_files(round, contestant)
            .into_iter()
            .chain(contestant.predictions.iter().map(|path| round.path(path)));
        let programs: Vec<_> = programs
            .map(|path| known.entry(path).or_insert_with_key(|path| digest::of_file(path).ok()).clone())
            .collect();
        let whole =
            digest::of_value(&(digest::of_settings(contestant), programs, sources.get(&contestant.name)));
        contestant_sha256.insert(contestant.name.clone(), whole);
    }
    // The demo's manifest is in the binary, and has nothing to do with the folder that it is run in.
    let git = if round.source.path.is_file() { git_state(&round.folder, &own_output)? } else { None };
    Ok(Provenance {
        git,
        sources,
        contestant_sha256,
        config_sha256: digest::of_value(&plan.resolved()?.json),
        prompt_sha256: plan.prompt_digest(),
    })
}

/// None outside a git work tree.
fn git_state(folder: &Path, own_output: &[PathBuf]) -> Result<Option<GitState>> {
    let Ok(repository) = Repository::discover(folder) else { return Ok(None) };
    let Some(work_tree) = repository.workdir() else { return Ok(None) };
    let head = repository.head().and_then(|head| head.peel_to_commit()).ok();
    let tree = head.as_ref().map(|commit| commit.tree()).transpose()?;
    let mut options = DiffOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true).show_binary(true);
    let diff = repository.diff_tree_to_workdir_with_index(tree.as_ref(), Some(&mut options));
    let diff = diff.with_context(|| format!("can't read the git state of {}", work_tree.display()))?;
    let counts = |delta: &git2::DiffDelta<'_>| {
        delta
            .new_file()
            .path()
            .map(|path| work_tree.join(path))
            .filter(|path| !own_output.iter().any(|own| path.starts_with(own)))
    };
    let mut changes = Vec::new();
    diff.print(DiffFormat::Patch, |delta, _, line| {
        if delta.status() != Delta::Untracked && counts(&delta).is_some() {
            changes.push(line.origin() as u8);
            changes.extend(line.content());
        }
        true
    })?;
    for path in
        diff.deltas().filter(|delta| delta.status() == Delta::Untracked).filter_map(|delta| counts(&delta))
    {
        let content = std::fs::read_link(&path)
            .map(|target| target.display().to_string())
            .ok()
            .or_else(|| digest::of_file(&path).ok());
        changes.extend(
            format!("\0{}\0{}", path.strip_prefix(work_tree)?.display(), content.unwrap_or_default()).bytes(),
        );
    }
    let (head, tree) = (head.map(|commit| commit.id().to_string()), tree.map(|tree| tree.id().to_string()));
    Ok(Some(GitState { head, tree, dirty: !changes.is_empty(), changes_sha256: digest::of(changes) }))
}
