//! The files and folders, other than clones, that hold a fix, an answer or a key.

use std::path::{Path, PathBuf};

use super::view::resolved;
use locarena_base::cache;
use locarena_base::files;
use locarena_config::Round;

pub fn paths(round: &Round, out: &Path) -> Vec<PathBuf> {
    let manifest = &round.manifest;
    let here = Path::new(".");
    let mut hidden = vec![here.join(".env"), round.folder.join(".env")];
    // A virtual environment goes by that name too.
    hidden.retain(|path| path.is_file());

    if let Some(rows) = &manifest.dataset.path {
        hidden.extend(rows.all().iter().map(|path| round.path(path)));
    }
    for contestant in manifest.all_contestants() {
        hidden.extend(contestant.predictions.iter().map(|path| round.path(path)));
    }
    for folder in [out, here, &round.folder] {
        hidden.extend(results_in(folder));
    }
    let earlier = manifest.historical_sources.iter();
    for source in earlier.chain(&manifest.budget.historical_sources) {
        let source = round.path(source);
        hidden.extend(results_in(&source));
        if !holds_other_things(&source, round) {
            hidden.push(source);
        }
    }

    let usual_cache = dirs::cache_dir().map(|folder| folder.join("locarena"));
    for cache in std::iter::once(cache::folder()).chain(usual_cache) {
        if holds_other_things(&cache, round) {
            for (part, _) in cache::PARTS {
                // A part that is made later could not be hidden.
                let _ = files::create_dir(&cache.join(part));
                hidden.push(cache.join(part));
            }
        } else {
            hidden.push(cache);
        }
    }
    hidden
}

fn results_in(folder: &Path) -> [PathBuf; 2] {
    [folder.join("evidence"), folder.join("bundles")]
}

/// A setting may name a folder as wide as `.` or `/tmp`, without which no server would run.
fn holds_other_things(folder: &Path, round: &Round) -> bool {
    let folder = resolved(folder);
    let needed = [round.folder.clone(), std::env::temp_dir()];
    let mut needed = needed.into_iter().chain(dirs::home_dir());
    needed.any(|path| resolved(&path).starts_with(&folder))
}
