//! Groups the bundles whose scores can be compared, and finds each contestant's result among them.

use std::collections::BTreeMap;

use serde_json::json;

use super::catalog::{Dataset, Entry, Status};
use crate::bundle::{Bundle, Freshness};
use crate::record::Metric;
use crate::report::summary;
use crate::score::mean;
use crate::support::digest;
use crate::support::text::count;
use crate::verdict::{Standing, row_mean};

/// Bundles whose scores can be compared, oldest first.
pub struct League<'e> {
    entries: Vec<&'e Entry<'e>>,
}

/// Flavours, which are the same servers with other settings, are ranked apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    Main,
    Flavours,
}

/// A contestant's result in one bundle.
pub struct Competitor<'e> {
    pub entry: &'e Entry<'e>,
    pub standing: &'e Standing,
    pub is_imported: bool,
    division: Division,
    /// Among its bundle's contestants.
    position: usize,
}

impl<'e> Competitor<'e> {
    fn all_in(entry: &'e Entry<'e>) -> impl Iterator<Item = Competitor<'e>> {
        let standings = entry.bundle.findings.standings.iter();
        let entrants = entry.bundle.settings().entrants();
        standings
            .zip(entrants)
            .enumerate()
            .map(move |(position, (standing, entrant))| Competitor {
                entry,
                standing,
                is_imported: entrant.predictions.is_some(),
                division: match entrant.flavour_of {
                    Some(_) => Division::Flavours,
                    None => Division::Main,
                },
                position,
            })
    }

    pub fn objective(&self) -> Option<f64> {
        self.standing.mean(Metric::Objective)
    }

    pub fn average_precision_by_row(&self) -> BTreeMap<&'e str, Option<f64>> {
        let mut by_row = BTreeMap::new();
        for attempts in self.entry.bundle.grid().by_row(self.position) {
            let score = row_mean(attempts, Metric::AveragePrecision);
            by_row.insert(attempts[0].row.as_str(), score);
        }
        by_row
    }
}

impl<'e> League<'e> {
    /// The leagues of the active entries, in the order of the catalog.
    pub fn group(entries: &'e [Entry<'e>]) -> Vec<League<'e>> {
        let mut leagues: Vec<League<'e>> = Vec::new();
        for entry in entries {
            if entry.status != Status::Active {
                continue;
            }
            let key = league_key(&entry.bundle);
            let same_key = leagues
                .iter_mut()
                .find(|league| league_key(league.first_bundle()) == key);
            match same_key {
                Some(league) => league.entries.push(entry),
                None => leagues.push(League {
                    entries: vec![entry],
                }),
            }
        }
        for league in &mut leagues {
            league
                .entries
                .sort_by_key(|entry| &entry.bundle.metadata().created_at);
        }
        leagues
    }

    pub fn first_bundle(&self) -> &'e Bundle {
        &self.entries[0].bundle
    }

    pub fn dataset(&self) -> &'e Dataset {
        self.entries[0].dataset
    }

    pub fn title(&self) -> String {
        let metadata = self.first_bundle().metadata();
        let mut name = &self.dataset().name;
        if name.is_empty() {
            name = &metadata.dataset.name;
        }
        let model = match &metadata.model {
            Some(model) => model.name.as_str(),
            None => "one call, no model",
        };
        let mut details = vec![count(metadata.rows.len(), "row"), model.to_string()];
        // The first label is the freshness, which the table of bundles gives.
        details.extend(summary::labels(self.first_bundle()).into_iter().skip(1));
        format!("{name} ({})", details.join(", "))
    }

    /// Each contestant's latest result, best first.
    pub fn competitors(&self, division: Division) -> Vec<Competitor<'e>> {
        let mut latest = BTreeMap::new();
        for entry in &self.entries {
            for competitor in Competitor::all_in(entry) {
                latest.insert(&competitor.standing.name, competitor);
            }
        }
        let mut competitors: Vec<_> = latest
            .into_values()
            .filter(|competitor| competitor.division == division)
            .collect();
        let score = |competitor: &Competitor<'_>| competitor.objective().unwrap_or(0.0);
        competitors.sort_by(|left, right| score(right).total_cmp(&score(left)));
        competitors
    }

    /// Of the main division's competitors.
    pub fn average_precisions(&self) -> impl Iterator<Item = f64> {
        self.competitors(Division::Main)
            .into_iter()
            .filter_map(|competitor| competitor.standing.mean(Metric::AveragePrecision))
    }

    pub fn ease(&self) -> f64 {
        mean(self.average_precisions()).unwrap_or(0.0)
    }
}

fn league_key(bundle: &Bundle) -> String {
    let metadata = bundle.metadata();
    let evaluator = &bundle.record.round.json["evaluator"];
    let mut rows: Vec<_> = metadata
        .rows
        .iter()
        .map(|row| (&row.id, &row.commit))
        .collect();
    rows.sort();
    // Imported answers take `efficiency` out of everyone's objective.
    let model = metadata.model.as_ref().map(|model| {
        let limits = ["max_steps", "max_cell_tokens"].map(|limit| &evaluator[limit]);
        json!([
            model.name,
            model.stand_in,
            metadata.provenance.prompt_sha256,
            limits,
            metadata.freshness == Freshness::Imported
        ])
    });
    digest::of_value(&(
        &metadata.dataset.digest,
        rows,
        model,
        metadata.scoring_version,
        &bundle.settings().objective,
    ))
}
