//! Writes a bundle aside, validates it, and renames it into place.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Bundle, Metadata, validate};
use crate::report;
use crate::support::{digest, files};

/// Seals `bundle` as `<out>/bundles/<id>-NNN`. A run that was sealed just before a crash isn't sealed twice.
pub fn seal(bundle: &Bundle, out: &Path) -> Result<PathBuf> {
    let (id, bundles) = (&bundle.settings().id, out.join("bundles"));
    let evidence = out.join("evidence").join(id);
    let _turn = files::wait_for_lock(&evidence.join("seal.lock"))?;
    let number = |path: &PathBuf| {
        files::name_of(path)
            .strip_prefix(id)?
            .strip_prefix('-')?
            .parse::<u32>()
            .ok()
    };
    let latest = files::children(&bundles)
        .into_iter()
        .filter(|path| number(path).is_some())
        .max_by_key(number);
    if let Some(latest) = &latest
        && let Ok(sealed) = files::read_json::<Metadata>(&latest.join("metadata.json"))
        && (&sealed.run_id, &sealed.created_at)
            == (&bundle.metadata().run_id, &bundle.metadata().created_at)
        && sealed.parent.is_some() == bundle.judged.is_some()
        && validate(latest).is_ok()
    {
        return Ok(latest.clone());
    }
    let target = bundles.join(format!(
        "{id}-{:03}",
        latest
            .as_ref()
            .and_then(number)
            .unwrap_or(0)
            .saturating_add(1)
    ));
    files::create_dir(&bundles)?;
    let place = |aside: PathBuf| {
        let placed = write(bundle, &aside).and_then(|()| Ok(fs::rename(&aside, &target)?));
        files::remove_tree(&aside);
        placed
    };
    // Aside under `evidence/`, nothing that lists `bundles/` can see it, unless the two are on different disks.
    let crosses_disks = |error: &anyhow::Error| {
        error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|e| e.kind() == std::io::ErrorKind::CrossesDevices)
    };
    match place(evidence.join(".sealing")) {
        Err(error) if crosses_disks(&error) => place(bundles.join(format!(".sealing-{id}"))),
        placed => placed,
    }
    .with_context(|| format!("can't write the bundle {}", target.display()))?;
    Ok(target)
}

fn write(bundle: &Bundle, folder: &Path) -> Result<()> {
    files::remove_tree(folder);
    files::create_dir(folder)?;
    let mut digests = BTreeMap::new();
    let save = |name: &str, content: &str| -> Result<String> {
        let mut file = File::create(folder.join(name))?;
        file.write_all(content.as_bytes())?;
        file.sync_all()?;
        Ok(digest::of(content))
    };
    digests.insert(
        "evidence.jsonl",
        save("evidence.jsonl", &files::json_lines(&bundle.record.cells)?)?,
    );
    digests.insert(
        "metadata.json",
        save("metadata.json", &files::pretty_json(bundle.metadata())?)?,
    );
    digests.insert(
        "resolved-round.json",
        save(
            "resolved-round.json",
            &files::pretty_json(&bundle.record.round.json)?,
        )?,
    );
    digests.insert("report.txt", save("report.txt", &report::text(bundle))?);
    for (name, content) in bundle.derived_files() {
        digests.insert(name, save(name, &files::pretty_json(&content)?)?);
    }
    let sums: String = digests
        .iter()
        .map(|(name, sum)| format!("{sum}  {name}\n"))
        .collect();
    save("COMPLETE", &format!("{}\n", save("SHA256SUMS", &sums)?))?;
    validate(folder).map(drop)
}
