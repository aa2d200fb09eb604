//! `cache`: what is kept between runs, all of which can be fetched or worked out again.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, json};

use super::Output;
use super::args::CacheAction;
use crate::support::error::require;
use crate::support::table::Table;
use crate::support::{files, secrets};

/// Only these are ever removed, since `LOCARENA_CACHE` may name a folder that holds other things.
const PARTS: [(&str, &str); 5] = [
    ("trees", "large snapshots"),
    ("repos", "fetched commits"),
    ("hub", "rows and archives"),
    ("graph", "parsed files"),
    ("downloads", "servers from uvx and npx"),
];

pub fn cache(action: CacheAction) -> Result<Output> {
    secrets::load_dotenv(Path::new("."))?;
    let root = files::cache_dir();
    let is_clearing = action == CacheAction::Clear;
    let mut bytes_by_part = Map::new();
    let mut rows = Vec::new();
    for (part, holds) in PARTS {
        let folder = root.join(part);
        let bytes = size_of_tree(&folder);
        if is_clearing {
            files::remove_tree(&folder);
            require!(
                !folder.exists(),
                "can't remove {}; check its permissions",
                folder.display()
            );
        }
        bytes_by_part.insert(part.into(), bytes.into());
        let mebibytes = bytes as f64 / files::MIB as f64;
        rows.push(vec![part.into(), format!("{mebibytes:.1}"), holds.into()]);
    }

    let json = json!({
        "cleared": is_clearing,
        "bytes": bytes_by_part,
        "path": root.display().to_string(),
    });
    let heading = if is_clearing {
        "Cleared"
    } else {
        "The cache is"
    };
    let table = Table::new(["part", "MiB", "holds"], rows);
    let text = format!("{heading} {}\n{}", root.display(), table.text());
    Ok(Output::new(json, text))
}

fn size_of_tree(folder: &Path) -> u64 {
    files::walk(folder)
        .filter_map(|entry| entry.metadata().ok())
        .filter(|metadata| metadata.is_file())
        .map(|metadata| metadata.len())
        .sum()
}
