//! Splits a round's rows among machines, and merges their records into one bundle.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::run::{Identity, all_runs};
use super::{Finished, record};
use crate::bundle::Record;
use crate::config::Round;
use crate::record::{Row, seeded_rank};
use crate::support::error::{Exit, OrRefuse, refuse, require};
use crate::support::{digest, files, secrets, text};

const MAX_SHARDS: usize = 10_000;
const RECORD: &str = "shard.json";
const CHECKSUM: &str = "shard.sha256";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shard {}/{}", self.index, self.count)
    }
}

impl Shard {
    pub fn parse(given: &str) -> Result<Shard> {
        let (index, count) = given
            .trim()
            .split_once('/')
            .map_or((given.trim(), None), |(index, count)| {
                (index, count.parse().ok())
            });
        let shard = if index == "auto" {
            Some(Shard::from_scheduler(count)?)
        } else {
            index
                .parse()
                .ok()
                .zip(count)
                .map(|(index, count)| Shard { index, count })
        };
        let valid = shard
            .filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= MAX_SHARDS);
        valid.or_refuse(|| format!("--shard takes I/N, with I from 1 to N and N up to {MAX_SHARDS}, or `auto` or `auto/N`; not `{given}`"))
    }

    fn from_scheduler(given_count: Option<usize>) -> Result<Shard> {
        let number =
            |name: &str| secrets::var(name).and_then(|value| value.trim().parse::<usize>().ok());
        let count = given_count.or(number("LOCARENA_SHARDS"));
        if let Some(task) = number("SLURM_ARRAY_TASK_ID") {
            // An array that is submitted again for one failed task has another minimum and count than the first.
            let first = if count.is_some() {
                0
            } else {
                number("SLURM_ARRAY_TASK_MIN").unwrap_or(0)
            };
            let step = number("SLURM_ARRAY_TASK_STEP")
                .filter(|_| count.is_none())
                .unwrap_or(1)
                .max(1);
            let count = count
                .or(number("SLURM_ARRAY_TASK_COUNT"))
                .or_refuse(|| "SLURM_ARRAY_TASK_COUNT is not set; use --shard auto/N")?;
            return Ok(Shard {
                index: task.saturating_sub(first) / step + 1,
                count,
            });
        }
        let index = number("JOB_COMPLETION_INDEX").or_refuse(||
            "--shard auto found neither SLURM_ARRAY_TASK_ID nor JOB_COMPLETION_INDEX; use --shard I/N",
        )?;
        let count = count.or_refuse(||
            "Kubernetes doesn't tell a pod how many there are; use --shard auto/N, or set LOCARENA_SHARDS",
        )?;
        Ok(Shard {
            index: index.saturating_add(1),
            count,
        })
    }

    /// The positions of this shard's rows. Whole repositories are dealt out, largest first, to the shard with the
    /// most room, and one is split only where it doesn't fit.
    pub fn rows(self, rows: &[Row]) -> Vec<usize> {
        let mut by_repository = BTreeMap::<String, Vec<usize>>::new();
        rows.iter().enumerate().for_each(|(at, row)| {
            by_repository
                .entry(row.repo.to_lowercase())
                .or_default()
                .push(at)
        });
        let mut groups: Vec<Vec<usize>> = by_repository.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let (even, spare) = (rows.len() / self.count, rows.len() % self.count);
        let mut room: Vec<usize> = (0..self.count)
            .map(|shard| even + usize::from(shard < spare))
            .collect();
        let mut own = Vec::new();
        for mut group in groups {
            group.sort_by_key(|at| &rows[*at].id);
            while let Some(shard) = (0..self.count)
                .rev()
                .max_by_key(|shard| room[*shard])
                .filter(|_| !group.is_empty())
            {
                // A fifth over an even share is better than a second clone and a cold parse cache.
                let fits = group.len() <= room[shard] + even / 5;
                let dealt = group.split_off(if fits { 0 } else { group.len() - room[shard] });
                room[shard] = room[shard].saturating_sub(dealt.len());
                own.extend(dealt.into_iter().filter(|_| shard + 1 == self.index));
            }
        }
        own.sort_unstable();
        own
    }
}

pub(super) fn save(folder: &Path, record: &Record) -> Result<()> {
    let content = serde_json::to_vec(record)?;
    files::write(&folder.join(CHECKSUM), digest::of(&content))?;
    files::write(&folder.join(RECORD), content)
}

fn load(folder: &Path, shard: Shard) -> Result<Record> {
    let path = folder.join(RECORD);
    require!(
        path.is_file(),
        "{shard} in {} is unfinished; run it again to resume",
        folder.display()
    );
    let is_whole =
        std::fs::read_to_string(folder.join(CHECKSUM)).ok() == Some(digest::of_file(&path)?);
    require!(
        is_whole,
        "{shard} in {} is damaged; run it again, which costs nothing",
        folder.display()
    );
    files::read_json(&path)
}

/// The shards that a manifest, a shard's folder or a folder above some stands for.
fn shards_at(path: &Path, out: &Path) -> Result<Vec<(PathBuf, Identity, Shard)>> {
    let with_shard = |(folder, identity): (PathBuf, Identity)| {
        identity.shard.map(|shard| (folder, identity, shard))
    };
    if let Ok(identity) = files::read_json(&path.join("run.json")) {
        return Ok(with_shard((path.to_path_buf(), identity))
            .into_iter()
            .collect());
    }
    let rounds = match path.is_dir() {
        true => [
            vec![path.to_path_buf(), files::parent(path).to_path_buf()],
            files::children(path),
            files::children(&path.join("evidence")),
        ]
        .concat(),
        false => vec![out.join("evidence").join(Round::load(path)?.manifest.id)],
    };
    let mut found = Vec::new();
    for evidence in rounds {
        // A later run of a shard replaces an earlier one, and a later split replaces an earlier split.
        let runs: Vec<_> = all_runs(&evidence)
            .into_iter()
            .filter_map(with_shard)
            .collect();
        let count = runs.last().map(|(.., shard)| shard.count);
        let latest: BTreeMap<Shard, _> = runs
            .into_iter()
            .filter(|(.., shard)| Some(shard.count) == count)
            .map(|run| (run.2, run))
            .collect();
        found.extend(latest.into_values());
    }
    Ok(found)
}

pub fn merge(paths: &[PathBuf], out: &Path) -> Result<Finished> {
    let mut shards = Vec::new();
    for path in paths {
        let found = shards_at(path, out)?;
        require!(
            !found.is_empty(),
            "no shard was found for {}; give the manifest with the shards' --out, or their folders",
            path.display()
        );
        shards.extend(found);
    }
    shards.sort_by_key(|(.., shard)| *shard);
    let Some((first_folder, first, lead)) = shards.first() else {
        refuse!("name a manifest, or the shards' folders")
    };
    let (mut faults, mut records) = (Vec::new(), Vec::new());
    for (at, (folder, identity, shard)) in shards.iter().enumerate() {
        let mut changes = identity.changes_from(first);
        changes.extend((shard.count != lead.count).then_some("the number of shards"));
        changes.extend((identity.mode != first.mode).then_some("the mode"));
        if !changes.is_empty() {
            faults.push(format!(
                "{shard} in {} is mismatched with {lead} in {}, in {}",
                folder.display(),
                first_folder.display(),
                changes.join(" and ")
            ));
        } else if let Some((other, ..)) =
            shards[..at].last().filter(|(.., earlier)| earlier == shard)
        {
            faults.push(format!(
                "{shard} is repeated, in {} and {}",
                other.display(),
                folder.display()
            ));
        }
        load(folder, *shard).map_or_else(
            |fault| faults.push(format!("{fault:#}")),
            |record| records.push(record),
        );
    }
    let missing = (1..=lead.count)
        .map(|index| Shard {
            index,
            count: lead.count,
        })
        .filter(|due| !shards.iter().any(|(.., shard)| shard == due));
    faults.extend(missing.map(|shard| {
        format!(
            "{shard} is missing; run it with --shard {}/{}",
            shard.index, shard.count
        )
    }));
    let Some(mut merged) = records
        .into_iter()
        .reduce(join)
        .filter(|_| faults.is_empty())
    else {
        return Err(Exit::CheckFailed.because(format!(
            "can't merge, for {}:\n{}",
            text::count(faults.len(), "reason"),
            faults.join("\n")
        )));
    };
    let seed = merged.round.settings.seed;
    merged
        .metadata
        .rows
        .sort_by_cached_key(|row| seeded_rank(seed, &row.id));
    merged
        .metadata
        .unevaluable
        .sort_by_cached_key(|row| seeded_rank(seed, &row.id));
    record::publish(
        record::bundle_of(merged)?,
        out,
        &shards
            .into_iter()
            .map(|(folder, ..)| folder)
            .collect::<Vec<_>>(),
    )
}

fn join(mut all: Record, part: Record) -> Record {
    let (whole, own) = (&mut all.metadata, part.metadata);
    whole.run_id = digest::of(format!("{}{}", whole.run_id, own.run_id))[..32].to_string();
    whole.cost_approval = whole.cost_approval.max(own.cost_approval);
    whole.spend.total = [whole.spend.total, own.spend.total].into_iter().sum();
    whole.spend.unanswered_requests += own.spend.unanswered_requests;
    whole.spend.unanswered_usd_at_most += own.spend.unanswered_usd_at_most;
    whole
        .model
        .iter_mut()
        .zip(own.model)
        .for_each(|(model, own)| model.served_as.extend(own.served_as));
    whole.servers.extend(own.servers);
    whole.unevaluable.extend(own.unevaluable);
    whole.rows.extend(own.rows);
    all.cells.extend(part.cells);
    all
}
