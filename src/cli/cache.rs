//! `cache`: what is kept between runs, all of which can be fetched or worked out again.

use anyhow::Result;
use serde_json::json;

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
    secrets::load_dotenv(std::path::Path::new("."))?;
    let (root, mut json, mut lines) = (
        files::cache_dir(),
        json!({"cleared": action == CacheAction::Clear, "bytes": {}}),
        Vec::new(),
    );
    for (part, holds) in PARTS {
        let folder = root.join(part);
        let bytes: u64 = files::walk(&folder)
            .filter_map(|entry| entry.metadata().ok())
            .filter(|found| found.is_file())
            .map(|found| found.len())
            .sum();
        if action == CacheAction::Clear {
            files::remove_tree(&folder);
            require!(
                !folder.exists(),
                "can't remove {}; check its permissions",
                folder.display()
            );
        }
        json["bytes"][part] = bytes.into();
        lines.push(vec![
            part.into(),
            format!("{:.1}", bytes as f64 / files::MIB as f64),
            holds.into(),
        ]);
    }
    json["path"] = root.display().to_string().into();
    let heading = if action == CacheAction::Clear {
        "Cleared"
    } else {
        "The cache is"
    };
    Ok(Output::new(
        json,
        format!(
            "{heading} {}\n{}",
            root.display(),
            Table::new(["part", "MiB", "holds"], lines).text()
        ),
    ))
}
