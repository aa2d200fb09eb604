//! Groups the bundles whose scores can be compared, and finds each contestant's result among them.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::catalog::{Dataset, ListedBundle, Status};
use crate::pairing::Side;
use crate::summary;
use crate::terms::{self, Identity, Terms};
use locarena_base::digest;
use locarena_base::record::{AgentRecord, Cell, Metric};
use locarena_base::text::{count, head};
use locarena_bundle::Bundle;
use locarena_bundle::score::mean;
use locarena_bundle::verdict::Standing;

/// Bundles whose scores can be compared, oldest first.
pub struct League<'e> {
    entries: Vec<&'e ListedBundle<'e>>,
    terms: Terms,
    /// The terms that set it apart from leagues that would have the same title.
    distinctions: Vec<String>,
}

/// Flavours, which are the same servers with other settings, are ranked apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    Main,
    Flavours,
}

/// A contestant's result in one bundle.
pub struct Competitor<'e> {
    pub entry: &'e ListedBundle<'e>,
    pub standing: &'e Standing,
    /// Unique in its league.
    pub label: String,
    pub version: Option<String>,
    identity: Identity,
    pub is_imported: bool,
    division: Division,
    /// Among its bundle's contestants.
    position: usize,
}

impl<'e> Competitor<'e> {
    fn all_in(entry: &'e ListedBundle<'e>) -> impl Iterator<Item = Competitor<'e>> {
        let standings = entry.bundle.findings.standings.iter();
        let entrants = entry.bundle.settings().entrants();
        standings
            .zip(entrants)
            .zip(Identity::all_in(&entry.bundle))
            .enumerate()
            .map(
                move |(position, ((standing, entrant), identity))| Competitor {
                    entry,
                    standing,
                    label: identity.label(),
                    version: identity.stated_version().map(String::from),
                    identity,
                    is_imported: entrant.predictions.is_some(),
                    division: match entrant.flavour_of {
                        Some(_) => Division::Flavours,
                        None => Division::Main,
                    },
                    position,
                },
            )
    }

    pub fn objective(&self) -> Option<f64> {
        self.standing.mean(Metric::Objective)
    }

    pub fn is(&self, other: &Competitor<'_>) -> bool {
        self.identity == other.identity
    }

    pub fn side(&self) -> Side<'e> {
        Side {
            label: self.label.clone(),
            path: self.entry.path_for_readers(),
            bundle: &self.entry.bundle,
            contestant: self.position,
        }
    }

    /// Its attempts at each row.
    pub fn cells_by_row(&self) -> HashMap<&'e str, &'e [Cell]> {
        let by_row = self.entry.bundle.grid().by_row(self.position);
        by_row
            .map(|attempts| (attempts[0].row.as_str(), attempts))
            .collect()
    }
}

impl<'e> League<'e> {
    /// The leagues of the active entries, in the order of the catalog.
    pub fn group(entries: &'e [ListedBundle<'e>]) -> Vec<League<'e>> {
        let mut leagues: Vec<League<'e>> = Vec::new();
        for entry in entries {
            if entry.status != Status::Active {
                continue;
            }
            let terms = terms::of(&entry.bundle);
            match leagues.iter_mut().find(|league| league.terms == terms) {
                Some(league) => league.entries.push(entry),
                None => leagues.push(League {
                    entries: vec![entry],
                    terms,
                    distinctions: Vec::new(),
                }),
            }
        }
        for league in &mut leagues {
            league
                .entries
                .sort_by_key(|entry| &entry.bundle.metadata().created_at);
        }
        let distinctions: Vec<_> = leagues
            .iter()
            .map(|league| league.distinctions_among(&leagues))
            .collect();
        for (league, distinctions) in leagues.iter_mut().zip(distinctions) {
            league.distinctions = distinctions;
        }
        leagues
    }

    fn distinctions_among(&self, leagues: &[League<'_>]) -> Vec<String> {
        let title = self.title();
        let namesakes: Vec<_> = leagues
            .iter()
            .filter(|league| league.title() == title)
            .collect();
        let differs_only_in_graph = namesakes.iter().any(|other| {
            let mut differing = self
                .terms
                .iter()
                .filter(|(key, value)| other.terms.get(*key) != Some(value));
            differing.next().is_some_and(|(key, _)| key == "graph") && differing.next().is_none()
        });
        let mut distinctions = Vec::new();
        for (key, value) in &self.terms {
            let is_shared = namesakes
                .iter()
                .all(|other| other.terms.get(key) == Some(value));
            match value {
                _ if is_shared => {}
                // Other rows or rules bring another graph with them.
                _ if key == "graph" && !differs_only_in_graph => {}
                Value::Null => distinctions.push(format!("{key} unset")),
                _ => distinctions.push(format!("{key} = {value}")),
            }
        }
        distinctions
    }

    pub fn first_bundle(&self) -> &'e Bundle {
        &self.entries[0].bundle
    }

    /// The latest bundle that checked what the model remembers, or else the latest.
    pub fn bundle_for_memory(&self) -> &'e Bundle {
        let mut bundles = self.entries.iter().map(|entry| &entry.bundle);
        let checked = bundles.rfind(|bundle| bundle.findings.memory.is_some());
        checked.unwrap_or(&self.latest_entry().bundle)
    }

    pub fn bundles(&self) -> impl Iterator<Item = &'e Bundle> {
        self.entries.iter().map(|entry| &entry.bundle)
    }

    fn latest_entry(&self) -> &'e ListedBundle<'e> {
        self.entries[self.entries.len() - 1]
    }

    /// Names it in a page's address, and stays as bundles come and go.
    pub fn id(&self) -> String {
        head(&digest::of_value(&self.terms), 8).to_string()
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
        details.extend(metadata.agent.as_ref().map(AgentRecord::label));
        for mark in self.bundles().flat_map(summary::marks) {
            if !details.contains(&mark) {
                details.push(mark);
            }
        }
        details.extend(self.distinctions.iter().cloned());
        format!("{name} ({})", details.join(", "))
    }

    /// The latest result of each version of each contestant, best first.
    pub fn all_competitors(&self) -> Vec<Competitor<'e>> {
        let mut latest = BTreeMap::new();
        for entry in &self.entries {
            for competitor in Competitor::all_in(entry) {
                latest.insert(competitor.identity.clone(), competitor);
            }
        }
        let labels: Vec<String> = latest.keys().map(Identity::label).collect();
        for competitor in latest.values_mut() {
            let namesakes = labels.iter().filter(|label| **label == competitor.label);
            if namesakes.count() > 1 {
                competitor.label += &format!(" of {}", competitor.entry.name);
                competitor.version = Some(competitor.identity.exact_version());
            }
        }
        let mut competitors: Vec<_> = latest.into_values().collect();
        let score = |competitor: &Competitor<'_>| competitor.objective().unwrap_or(0.0);
        competitors.sort_by(|left, right| score(right).total_cmp(&score(left)));
        competitors
    }

    pub fn competitors(&self, division: Division) -> Vec<Competitor<'e>> {
        let mut competitors = self.all_competitors();
        competitors.retain(|competitor| competitor.division == division);
        competitors
    }

    /// The contestant with that label, or else the latest version of the one with that name.
    pub fn competitor_named(&self, name: &str) -> Option<Competitor<'e>> {
        let mut competitors = self.all_competitors();
        competitors.retain(|one| one.label == name || one.identity.label() == name);
        competitors.into_iter().max_by_key(|competitor| {
            let is_its_own = |entry: &&ListedBundle<'_>| std::ptr::eq(*entry, competitor.entry);
            self.entries.iter().position(is_its_own)
        })
    }

    /// The incumbent of its latest round.
    pub fn incumbent(&self) -> Competitor<'e> {
        let latest = self.latest_entry();
        let mut competitors = self.all_competitors().into_iter();
        competitors
            .find(|competitor| std::ptr::eq(competitor.entry, latest) && competitor.position == 0)
            .expect("no later result replaces those of the latest bundle")
    }

    /// Of the main division's competitors.
    pub fn average_precisions(&self) -> impl Iterator<Item = f64> {
        self.competitors(Division::Main)
            .into_iter()
            .filter_map(|competitor| competitor.standing.mean(Metric::AveragePrecision))
    }

    pub fn ease(&self) -> Option<f64> {
        mean(self.average_precisions())
    }
}
