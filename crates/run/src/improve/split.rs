//! Parts the rows into those that a proposer may learn from, and those that judge it.
//!
//! Rows of one repository share their code, so whole repositories go to one side. With a single repository the
//! newer rows are held out, since a newer snapshot holds the older rows' fixes.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use locarena_base::error::{refuse, require};
use locarena_base::record::{Row, seeded_rank};
use locarena_bundle::SplitBy;

#[derive(Clone, Serialize, Deserialize)]
pub struct Split {
    pub by: SplitBy,
    /// Row ids, in the seeded order.
    pub training: Vec<String>,
    pub held_out: Vec<String>,
}

impl Split {
    /// A row that any campaign trained on is never held out.
    pub fn new(rows: &[Row], share: f64, seed: u64, ledger: &Ledger) -> Result<Split> {
        require!(
            rows.len() > 1,
            "a campaign trains on some rows and tests on others, and this round has one; add rows"
        );
        let wanted = (share * rows.len() as f64).round() as usize;
        let wanted = wanted.clamp(1, rows.len() - 1);
        let mut repositories = BTreeMap::<String, Vec<&Row>>::new();
        for row in rows {
            let repository = repositories.entry(row.repo.to_lowercase()).or_default();
            repository.push(row);
        }
        let (by, held_out) = if repositories.len() > 1 {
            let held_out = whole_repositories(repositories, wanted, seed, ledger);
            (SplitBy::Repository, held_out)
        } else {
            (SplitBy::Date, newest(rows, wanted, ledger)?)
        };
        require!(
            !held_out.is_empty(),
            "earlier campaigns trained on the rows that could be held out, so none can judge this one; \
             add rows that are newer, or from other repositories"
        );

        let held_out: HashSet<&String> = held_out.iter().map(|row| &row.id).collect();
        let ids = rows.iter().map(|row| row.id.clone());
        let (held_out, training) = ids.partition(|id| held_out.contains(id));
        Ok(Split {
            by,
            training,
            held_out,
        })
    }
}

/// The least worn first, for as long as each brings the count nearer to `wanted`.
fn whole_repositories<'a>(
    repositories: BTreeMap<String, Vec<&'a Row>>,
    wanted: usize,
    seed: u64,
    ledger: &Ledger,
) -> Vec<&'a Row> {
    let all_rows: usize = repositories.values().map(Vec::len).sum();
    let mut unseen = Vec::from_iter(repositories);
    unseen.retain(|(_, rows)| !rows.iter().any(|row| ledger.was_trained_on(&row.id)));
    unseen.sort_by_cached_key(|(name, rows)| {
        let tests = rows.iter().map(|row| ledger.tests_on(&row.id)).max();
        (tests, seeded_rank(seed, name))
    });

    let mut held_out = Vec::new();
    for (_, rows) in &unseen {
        let with_these = held_out.len() + rows.len();
        let is_nearer = with_these.abs_diff(wanted) < held_out.len().abs_diff(wanted);
        if is_nearer && with_these < all_rows {
            held_out.extend(rows);
        }
    }
    if held_out.is_empty() {
        let smallest = unseen.into_iter().min_by_key(|(_, rows)| rows.len());
        return smallest.map(|(_, rows)| rows).unwrap_or_default();
    }
    held_out
}

fn newest<'a>(rows: &'a [Row], wanted: usize, ledger: &Ledger) -> Result<Vec<&'a Row>> {
    if let Some(undated) = rows.iter().find(|row| row.created_at.is_none()) {
        refuse!(
            "the rows of a single repository are split by date, and `{}` has no `created_at`; \
             give each row one, as `locarena mine` does, or add rows of another repository",
            undated.id
        );
    }
    let mut by_date = Vec::from_iter(rows);
    by_date.sort_by_key(|row| &row.created_at);
    let newest_first = by_date.into_iter().rev().take(wanted);
    let is_unseen = |row: &&Row| !ledger.was_trained_on(&row.id);
    Ok(newest_first.take_while(is_unseen).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A row for each letter, which is its repository. They are dated in this order.
    fn rows(repositories: &str) -> Vec<Row> {
        let row = |(at, repository): (usize, char)| Row {
            id: format!("{repository}{at}"),
            repo: format!("acme/{repository}"),
            created_at: Some(format!("2020-01-{:02}", at + 1)),
            ..Row::default()
        };
        repositories.chars().enumerate().map(row).collect()
    }

    #[test]
    fn no_repository_is_on_both_sides_and_neither_side_is_empty() {
        let out = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(out.path()).unwrap();
        for letters in ["ab", "aaaaaaab", "aAbB", "aabbbcdddde"] {
            for (seed, share) in (0..30).zip([0.01, 0.5, 0.99].into_iter().cycle()) {
                let split = Split::new(&rows(letters), share, seed, &ledger).unwrap();
                let repositories = |ids: &[String]| -> HashSet<String> {
                    ids.iter().map(|id| id[..1].to_lowercase()).collect()
                };
                assert!(!split.training.is_empty() && !split.held_out.is_empty());
                assert!(repositories(&split.training).is_disjoint(&repositories(&split.held_out)));
            }
        }
    }

    #[test]
    fn no_other_seed_or_share_holds_out_a_row_that_was_trained_on() {
        for letters in ["aabbccdd", "aaaaaaaa"] {
            let out = tempfile::tempdir().unwrap();
            let mut ledger = Ledger::open(out.path()).unwrap();
            let first = Split::new(&rows(letters), 0.5, 1, &ledger).unwrap();
            assert_eq!(first.held_out.len(), 4);
            ledger.record_training("first", &first.training).unwrap();
            for seed in 2..10 {
                let later = Split::new(&rows(letters), 0.9, seed, &ledger).unwrap();
                assert_eq!(later.held_out, first.held_out);
            }
            ledger.record_training("second", &first.held_out).unwrap();
            assert!(Split::new(&rows(letters), 0.5, 1, &ledger).is_err());
        }
    }
}
