//! Ranks contestants across bundles, but only among those that faced the same rows, model and scoring.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{html, sections, summary};
use crate::bundle::{self, Bundle, Freshness};
use crate::config::TomlSource;
use crate::record::Metric;
use crate::score::mean;
use crate::support::error::{Exit, require};
use crate::support::table::{
    ABSENT, Section, Table, decimal, dollars, escape_markdown, grouped, out_of, percent,
};
use crate::support::text::{count, word};
use crate::support::{digest, files};
use crate::verdict::{Standing, TIE, row_mean};

const INTRODUCTION: &str = "Built by locarena leaderboard from validated bundles. Each ranking has one set of rows, one model and one scoring \
version. A rank is no verdict: each bundle's paired test says which gaps are real. AP is average_precision, and acc is file_acc.";
const ONE_CALL: &str = "A round without a model sends each server one search and reads the paths in its reply. It can't show how a model \
would use that server: shorter queries, its other tools, reading code, or the tokens that all this costs. It understates servers that are \
built for a model's short queries, and the built-in graph server was built for exactly this call.";

/// `configs/datasets.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    pub datasets: Vec<Dataset>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dataset {
    pub name: String,
    pub description: String,
    /// Folders in `bundles/`.
    pub active: Vec<PathBuf>,
    pub superseded: Vec<PathBuf>,
}

impl Catalog {
    pub fn under(root: &Path) -> Result<Option<Catalog>> {
        let path = root.join("configs/datasets.toml");
        path.exists()
            .then(|| TomlSource::read(&path)?.parse())
            .transpose()
    }
}

struct Entry<'c> {
    name: String,
    dataset: &'c Dataset,
    status: &'static str,
    digest: String,
    bundle: Bundle,
}

#[derive(Serialize)]
pub struct Leaderboard {
    title: &'static str,
    introduction: Vec<&'static str>,
    sections: Vec<Section>,
}

/// Bundles whose scores can be compared, oldest first.
struct League<'e>(Vec<&'e Entry<'e>>);

fn load<'c>(root: &Path, catalog: &'c Catalog) -> Result<Vec<Entry<'c>>> {
    let mut entries = Vec::new();
    for dataset in &catalog.datasets {
        for (listed, is_active) in dataset
            .active
            .iter()
            .map(|path| (path, true))
            .chain(dataset.superseded.iter().map(|path| (path, false)))
        {
            let folder = Some(root.join("bundles").join(listed))
                .filter(|folder| folder.exists())
                .unwrap_or_else(|| root.join(listed));
            let invalid = |error| {
                Exit::CheckFailed.because(format!(
                    "{} is not a valid bundle: {error:#}; mend the catalog, or move it away",
                    folder.display()
                ))
            };
            let bundle = bundle::validate(&folder).map_err(invalid)?;
            let status = match (is_active, bundle.metadata().mode.may_decide()) {
                (false, _) => "superseded",
                (true, false) => "not ranked: its mode never decides",
                (true, true) => "active",
            };
            entries.push(Entry {
                name: files::name_of(&folder),
                dataset,
                status,
                digest: bundle::digest_of(&folder)?,
                bundle,
            });
        }
    }
    Ok(entries)
}

fn league_key(bundle: &Bundle) -> String {
    let (metadata, json) = (bundle.metadata(), &bundle.record.round.json);
    let mut rows: Vec<_> = metadata
        .rows
        .iter()
        .map(|row| (&row.id, &row.commit))
        .collect();
    rows.sort();
    // Imported answers take `efficiency` out of everyone's objective.
    let model = metadata.model.as_ref().map(|model| {
        let limits = ["max_steps", "max_cell_tokens"].map(|limit| &json["evaluator"][limit]);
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

impl<'e> League<'e> {
    fn first(&self) -> &'e Bundle {
        &self.0[0].bundle
    }

    fn title(&self) -> String {
        let (metadata, named) = (self.first().metadata(), &self.0[0].dataset.name);
        let model = metadata
            .model
            .as_ref()
            .map_or("one call, no model", |model| &model.name);
        let marks: String = summary::labels(self.first())
            .iter()
            .skip(1)
            .map(|label| format!(", {label}"))
            .collect();
        format!(
            "{} ({}, {model}{marks})",
            if named.is_empty() {
                &metadata.dataset.name
            } else {
                named
            },
            count(metadata.rows.len(), "row")
        )
    }

    /// Each contestant's latest result, best first, with its position in its bundle.
    fn entrants(&self, flavours: bool) -> Vec<(&'e Entry<'e>, usize, &'e Standing)> {
        let all = self.0.iter().flat_map(|entry| {
            entry
                .bundle
                .findings
                .standings
                .iter()
                .enumerate()
                .map(move |(at, standing)| (&standing.name, (*entry, at, standing)))
        });
        let mut latest: Vec<_> = all.collect::<BTreeMap<_, _>>().into_values().collect();
        latest.retain(|(entry, at, _)| {
            entry
                .bundle
                .settings()
                .entrants()
                .nth(*at)
                .is_some_and(|entrant| entrant.flavour_of.is_some() == flavours)
        });
        latest.sort_by(|a, b| {
            b.2.mean(Metric::Objective)
                .unwrap_or(0.0)
                .total_cmp(&a.2.mean(Metric::Objective).unwrap_or(0.0))
        });
        latest
    }

    fn ranking(&self, flavours: bool) -> Section {
        let entrants = self.entrants(flavours);
        let rows = entrants.iter().map(|(entry, at, standing)| {
            let own = standing.mean(Metric::Objective);
            let ahead = entrants
                .iter()
                .filter(|(.., other)| other.mean(Metric::Objective) > own.map(|own| own + TIE))
                .count();
            let is_imported = entry
                .bundle
                .settings()
                .entrants()
                .nth(*at)
                .is_some_and(|entrant| entrant.predictions.is_some());
            let version = entry
                .bundle
                .metadata()
                .servers
                .get(&standing.name)
                .and_then(|server| server.version.clone());
            let lead = [
                (ahead + 1).to_string(),
                standing.name.clone(),
                version.unwrap_or(if is_imported { "imported" } else { ABSENT }.into()),
            ];
            let scores = [
                decimal(own),
                decimal(standing.mean(Metric::AveragePrecision)),
                sections::rate(standing, Metric::FileAccAt1),
                sections::rate(standing, Metric::FileAccAt5),
            ];
            let cost = standing
                .usage
                .cost_usd
                .map(|usd| usd / standing.cells as f64);
            [
                &lead[..],
                &scores,
                &[
                    dollars(cost),
                    out_of(standing.server_failures() as f64, standing.cells),
                    entry.name.clone(),
                ],
            ]
            .concat()
        });
        let header = [
            "rank",
            "contestant",
            "version",
            "objective",
            "AP",
            "acc@1",
            "acc@5",
            "cost a cell",
            "failed",
            "bundle",
        ];
        let (prefix, note) = if flavours {
            ("Flavours on ", "The same servers with other settings.")
        } else {
            ("", &*self.0[0].dataset.description)
        };
        Section::new(
            format!("{prefix}{}", self.title()),
            note,
            Table::new(header, rows),
        )
    }

    fn ease(&self) -> f64 {
        mean(
            self.entrants(false)
                .iter()
                .filter_map(|(.., standing)| standing.mean(Metric::AveragePrecision)),
        )
        .unwrap_or(0.0)
    }

    fn rung(&self) -> Vec<String> {
        let (grid, best) = (
            self.first().grid(),
            self.entrants(false)
                .iter()
                .filter_map(|(.., s)| s.mean(Metric::AveragePrecision))
                .reduce(f64::max),
        );
        let over_rows =
            |value: &dyn Fn(usize) -> Option<f64>| mean((0..grid.rows.len()).filter_map(value));
        vec![
            self.title(),
            grouped(
                over_rows(&|row| Some(grid.rows[row].source_files as f64))
                    .unwrap_or(0.0)
                    .round() as u64,
            ),
            format!(
                "{:.1}",
                over_rows(&|row| Some(grid.attempts_of(row, 0)[0].placed.gold_files.len() as f64))
                    .unwrap_or(0.0)
            ),
            over_rows(&|row| grid.rows[row].issue_hop.map(f64::from))
                .map_or(ABSENT.into(), |hops| format!("{hops:.2}")),
            percent(over_rows(&|row| {
                Some(f64::from(grid.rows[row].issue_hop.is_none()))
            })),
            decimal(Some(self.ease())),
            decimal(best),
        ]
    }

    fn by_row(&self) -> Section {
        let (grid, entrants) = (self.first().grid(), self.entrants(false));
        let scores_of =
            |(entry, at, _): &(&'e Entry<'e>, usize, &Standing)| -> BTreeMap<&str, Option<f64>> {
                entry
                    .bundle
                    .grid()
                    .by_row(*at)
                    .map(|attempts| {
                        (
                            &*attempts[0].row,
                            row_mean(attempts, Metric::AveragePrecision),
                        )
                    })
                    .collect()
            };
        let scores: Vec<_> = entrants.iter().map(scores_of).collect();
        let ease = |id: &str| mean(scores.iter().filter_map(|own| own[id])).unwrap_or(0.0);
        let mut order: Vec<_> = grid.rows.iter().zip(grid.by_row(0)).collect();
        order.sort_by(|(a, _), (b, _)| ease(&b.id).total_cmp(&ease(&a.id)).then(a.id.cmp(&b.id)));
        let rows = order.into_iter().map(|(row, cells)| {
            let sizes = [
                grouped(row.source_files as u64),
                cells[0].placed.gold_files.len().to_string(),
                row.issue_hop.map_or(ABSENT.into(), |hops| hops.to_string()),
            ];
            std::iter::once(row.id.clone())
                .chain(sizes)
                .chain(scores.iter().map(|own| decimal(own[&*row.id])))
                .collect()
        });
        let header = ["row", "source files", "gold files", "issue_hop"]
            .into_iter()
            .chain(entrants.iter().map(|(.., standing)| &*standing.name));
        Section::new(
            format!("Rows of {}", self.title()),
            "AP, from easy to hard.",
            Table::new(header, rows),
        )
    }
}

impl Leaderboard {
    /// From `root`'s catalog, or from all of its `bundles/` where it has none.
    pub fn under(root: &Path) -> Result<Leaderboard> {
        let everything = || {
            bundle::find(&root.join("bundles"))
                .iter()
                .filter_map(|path| Some(path.strip_prefix(root).ok()?.into()))
                .collect()
        };
        let catalog = Catalog::under(root)?.unwrap_or_else(|| Catalog {
            datasets: vec![Dataset {
                active: everything(),
                ..Dataset::default()
            }],
        });
        let entries = load(root, &catalog)?;
        require!(
            !entries.is_empty(),
            "there is no bundle to rank; run a round first, and list its bundle in configs/datasets.toml if you have that file"
        );
        let mut leagues: Vec<League<'_>> = Vec::new();
        for entry in entries.iter().filter(|entry| entry.status == "active") {
            match leagues
                .iter_mut()
                .find(|league| league_key(league.first()) == league_key(&entry.bundle))
            {
                Some(league) => league.0.push(entry),
                None => leagues.push(League(vec![entry])),
            }
        }
        leagues.iter_mut().for_each(|league| {
            league
                .0
                .sort_by_key(|entry| &entry.bundle.metadata().created_at)
        });
        let mut sections: Vec<Section> = leagues
            .iter()
            .flat_map(|league| [league.ranking(false), league.ranking(true)])
            .collect();
        leagues.sort_by(|a, b| b.ease().total_cmp(&a.ease()));
        let header = [
            "dataset",
            "source files",
            "gold files",
            "issue_hop",
            "no anchor",
            "mean AP",
            "best AP",
        ];
        let note =
            "From easy to hard, by the mean AP of whoever ran there. Sizes are means over rows.";
        sections.push(Section::new(
            "Dataset ladder",
            note,
            Table::new(header, leagues.iter().map(League::rung)),
        ));
        let provenance = entries.iter().map(|entry| {
            let (labels, day) = (
                summary::labels(&entry.bundle).join(", "),
                crate::support::text::head(&entry.bundle.metadata().created_at, 10),
            );
            vec![
                entry.name.clone(),
                entry.status.into(),
                day.into(),
                labels,
                word(&entry.bundle.findings.decision()),
                format!("sha256:{}", &entry.digest[..12]),
            ]
        });
        sections.push(Section::new(
            "Bundles",
            "",
            Table::new(
                [
                    "bundle",
                    "status",
                    "date",
                    "freshness",
                    "decision",
                    "COMPLETE",
                ],
                provenance,
            ),
        ));
        sections.extend(leagues.iter().map(League::by_row));
        sections.retain(|section| !section.table.rows.is_empty());
        let has_one_call = leagues
            .iter()
            .any(|league| league.first().metadata().model.is_none());
        Ok(Leaderboard {
            title: "Leaderboard",
            introduction: std::iter::once(INTRODUCTION)
                .chain(has_one_call.then_some(ONE_CALL))
                .collect(),
            sections,
        })
    }

    pub fn markdown(&self) -> String {
        let introduction = self
            .introduction
            .iter()
            .map(|paragraph| format!("{}\n\n", escape_markdown(paragraph)));
        let body: String = introduction
            .chain(self.sections.iter().map(|section| section.markdown("##")))
            .collect();
        format!("# {}\n\n{}\n", self.title, body.trim_end())
    }

    pub fn html(&self) -> Result<String> {
        html::render("leaderboard.html", self)
    }
}
