//! Writes a bundle aside, validates it, and renames it into place.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Bundle, Metadata, Wording, validate};
use locarena_base::{digest, files};

/// Seals `bundle` as `<out>/bundles/<id>-NNN`. A run that was sealed just before a crash isn't sealed twice.
pub fn seal(bundle: &Bundle, wording: &Wording, out: &Path) -> Result<PathBuf> {
    let id = &bundle.settings().id;
    let bundles = out.join("bundles");
    let evidence = out.join("evidence").join(id);
    let _turn = files::wait_for_lock(&evidence.join("seal.lock"))?;

    let mut number = 1;
    if let Some((latest_number, latest)) = latest(&bundles, id) {
        if holds(&latest, bundle) {
            return Ok(latest);
        }
        number = latest_number.saturating_add(1);
    }
    let target = bundles.join(format!("{id}-{number:03}"));
    files::create_dir(&bundles)?;
    let place_from = |aside: PathBuf| {
        let placed = write(bundle, wording, &aside).and_then(|()| Ok(fs::rename(&aside, &target)?));
        files::remove_tree(&aside);
        placed
    };
    // Aside under `evidence/`, nothing that lists `bundles/` can see it, unless the two are on different disks.
    let mut placed = place_from(evidence.join(".sealing"));
    if placed.as_ref().is_err_and(crosses_disks) {
        placed = place_from(bundles.join(format!(".sealing-{id}")));
    }
    placed.with_context(|| format!("can't write the bundle {}", target.display()))?;
    Ok(target)
}

/// The round's bundle with the highest number.
fn latest(bundles: &Path, id: &str) -> Option<(u32, PathBuf)> {
    let numbered = |path: PathBuf| {
        let number = files::name_of(&path)
            .strip_prefix(id)?
            .strip_prefix('-')?
            .parse()
            .ok()?;
        Some((number, path))
    };
    files::children(bundles)
        .into_iter()
        .filter_map(numbered)
        .max()
}

fn holds(folder: &Path, bundle: &Bundle) -> bool {
    let Ok(sealed) = files::read_json::<Metadata>(&folder.join("metadata.json")) else {
        return false;
    };
    sealed.run_id == bundle.metadata().run_id
        && sealed.created_at == bundle.metadata().created_at
        && parent_digest(&sealed) == parent_digest(bundle.metadata())
        && sealed.provenance.config_sha256 == bundle.metadata().provenance.config_sha256
        && folder.join("judgments.json").exists() == bundle.judged.is_some()
        && validate(folder).is_ok()
}

fn parent_digest(metadata: &Metadata) -> Option<&str> {
    Some(&metadata.parent.as_ref()?.sha256)
}

fn crosses_disks(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::CrossesDevices)
}

fn write(bundle: &Bundle, wording: &Wording, folder: &Path) -> Result<()> {
    files::remove_tree(folder);
    files::create_dir(folder)?;
    let mut digests = BTreeMap::new();
    let mut add = |name: &'static str, content: &str| -> Result<()> {
        digests.insert(name, digest::of(content));
        write_to_disk(&folder.join(name), content)
    };
    add("evidence.jsonl", &files::json_lines(&bundle.record.cells)?)?;
    add("metadata.json", &files::pretty_json(bundle.metadata())?)?;
    add(
        "resolved-round.json",
        &files::pretty_json(&bundle.record.round.json)?,
    )?;
    add("report.txt", &wording.text)?;
    for (name, content) in bundle.derived_files(wording) {
        add(name, &files::pretty_json(&content)?)?;
    }
    let sums: String = digests
        .iter()
        .map(|(name, sum)| format!("{sum}  {name}\n"))
        .collect();
    write_to_disk(&folder.join("SHA256SUMS"), &sums)?;
    write_to_disk(
        &folder.join("COMPLETE"),
        &format!("{}\n", digest::of(&sums)),
    )?;
    validate(folder)?;
    Ok(())
}

fn write_to_disk(path: &Path, content: &str) -> Result<()> {
    let mut file = File::create(path)?;
    file.write_all(content.as_bytes())?;
    Ok(file.sync_all()?)
}
