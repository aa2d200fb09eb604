//! `evidence/held-out.json`: which rows each campaign trained on, and which it tested on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use locarena_base::error::OrRefuse;
use locarena_base::files;
use locarena_bundle::FORMAT_VERSION;

/// No other campaign can change it while it is open.
pub struct Ledger {
    path: PathBuf,
    stored: Stored,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format_version: u32,
    /// By id.
    campaigns: BTreeMap<String, Uses>,
}

#[derive(Default, Serialize, Deserialize)]
struct Uses {
    trained_on: BTreeSet<String>,
    tested_on: BTreeSet<String>,
    test_number: Option<usize>,
}

impl Ledger {
    pub fn open(out: &Path) -> Result<Ledger> {
        let path = out.join("evidence/held-out.json");
        let lock = files::wait_for_lock(&path.with_extension("lock"))?;
        let stored = match files::read_stored(&path, FORMAT_VERSION) {
            Ok(None) => Ok(Stored {
                format_version: FORMAT_VERSION,
                campaigns: BTreeMap::new(),
            }),
            Ok(Some(stored)) => files::from_stored(&path, stored),
            Err(error) => Err(error),
        };
        let stored = stored.or_refuse(|| "the record of which rows earlier campaigns used can't be read, and without it you need new rows")?;
        Ok(Ledger {
            path,
            stored,
            _lock: lock,
        })
    }

    pub fn was_trained_on(&self, row: &str) -> bool {
        let mut campaigns = self.stored.campaigns.values();
        campaigns.any(|uses| uses.trained_on.contains(row))
    }

    pub fn tests_on(&self, row: &str) -> usize {
        let campaigns = self.stored.campaigns.values();
        campaigns
            .filter(|uses| uses.tested_on.contains(row))
            .count()
    }

    /// The most worn of the rows counts.
    pub fn next_test_number(&self, rows: &[String]) -> usize {
        1 + rows.iter().map(|row| self.tests_on(row)).max().unwrap_or(0)
    }

    pub fn record_training(&mut self, campaign: &str, rows: &[String]) -> Result<()> {
        let uses = self.stored.campaigns.entry(campaign.into()).or_default();
        uses.trained_on.extend(rows.iter().cloned());
        files::write_json(&self.path, &self.stored)
    }

    /// Returns the test's number. One that is resumed keeps its own.
    pub fn record_test(&mut self, campaign: &str, rows: &[String]) -> Result<usize> {
        let next = self.next_test_number(rows);
        let uses = self.stored.campaigns.entry(campaign.into()).or_default();
        let number = *uses.test_number.get_or_insert(next);
        uses.tested_on.extend(rows.iter().cloned());
        files::write_json(&self.path, &self.stored)?;
        Ok(number)
    }
}
