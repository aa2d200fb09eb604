//! Splits a round's rows among machines.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use locarena_base::error::OrRefuse;
use locarena_base::record::Row;
use locarena_base::secrets;

const MAX_SHARDS: usize = 10_000;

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
        let (index, count) = given.trim().split_once('/').unwrap_or((given.trim(), ""));
        let count = count.parse().ok();
        let shard = if index == "auto" {
            Some(Shard::from_scheduler(count)?)
        } else {
            index
                .parse()
                .ok()
                .zip(count)
                .map(|(index, count)| Shard { index, count })
        };
        let is_valid =
            |shard: &Shard| (1..=shard.count).contains(&shard.index) && shard.count <= MAX_SHARDS;
        shard.filter(is_valid).or_refuse(|| {
            format!(
                "--shard takes I/N, with I from 1 to N and N up to {MAX_SHARDS}, \
                 or `auto` or `auto/N`; not `{given}`"
            )
        })
    }

    fn from_scheduler(given_count: Option<usize>) -> Result<Shard> {
        let count = given_count.or(number_in("LOCARENA_SHARDS"));
        if let Some(task) = number_in("SLURM_ARRAY_TASK_ID") {
            return Shard::of_slurm_task(task, count);
        }
        let no_index = "--shard auto found neither SLURM_ARRAY_TASK_ID nor JOB_COMPLETION_INDEX; use --shard I/N";
        let no_count = "Kubernetes doesn't tell a pod how many shards there are; use --shard \
                        auto/N, or set LOCARENA_SHARDS";
        Ok(Shard {
            index: number_in("JOB_COMPLETION_INDEX")
                .or_refuse(|| no_index)?
                .saturating_add(1),
            count: count.or_refuse(|| no_count)?,
        })
    }

    fn of_slurm_task(task: usize, count: Option<usize>) -> Result<Shard> {
        // An array that is submitted again for one failed task has another minimum and count than the first.
        if let Some(count) = count {
            return Ok(Shard {
                index: task.saturating_add(1),
                count,
            });
        }
        let first = number_in("SLURM_ARRAY_TASK_MIN").unwrap_or(0);
        let step = number_in("SLURM_ARRAY_TASK_STEP").unwrap_or(1).max(1);
        let count = number_in("SLURM_ARRAY_TASK_COUNT")
            .or_refuse(|| "SLURM_ARRAY_TASK_COUNT is not set; use --shard auto/N")?;
        Ok(Shard {
            index: (task.saturating_sub(first) / step).saturating_add(1),
            count,
        })
    }

    /// The positions of this shard's rows. Whole repositories are dealt out, largest first, to the shard with the
    /// most room, and one is split only where it doesn't fit.
    pub fn rows(self, rows: &[Row]) -> Vec<usize> {
        let even = rows.len() / self.count;
        let spare = rows.len() % self.count;
        let mut room: Vec<usize> = (0..self.count)
            .map(|shard| even + usize::from(shard < spare))
            .collect();
        let mut own = Vec::new();
        for mut group in by_repository(rows) {
            while !group.is_empty() {
                let shard = (0..self.count)
                    .rev()
                    .max_by_key(|shard| room[*shard])
                    .unwrap_or(0);
                // A fifth over an even share is better than a second clone and a cold parse cache.
                let fits = group.len() <= room[shard] + even / 5;
                let left_over = if fits { 0 } else { group.len() - room[shard] };
                let dealt = group.split_off(left_over);
                room[shard] = room[shard].saturating_sub(dealt.len());
                if shard + 1 == self.index {
                    own.extend(dealt);
                }
            }
        }
        own.sort_unstable();
        own
    }
}

fn number_in(variable: &str) -> Option<usize> {
    secrets::var(variable)?.trim().parse().ok()
}

/// The positions of each repository's rows, by id. The repository with the most comes first.
fn by_repository(rows: &[Row]) -> Vec<Vec<usize>> {
    let mut by_name = BTreeMap::<String, Vec<usize>>::new();
    for (at, row) in rows.iter().enumerate() {
        by_name.entry(row.repo.to_lowercase()).or_default().push(at);
    }
    let mut groups: Vec<Vec<usize>> = by_name.into_values().collect();
    for group in &mut groups {
        group.sort_by_key(|at| &rows[*at].id);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}
