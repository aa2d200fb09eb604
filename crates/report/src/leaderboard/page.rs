//! What the leaderboard's HTML page is filled with. Its script only filters and orders what is drawn here.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::{Value, json};

use super::league::{Competitor, League};
use super::ranking::{Place, Ranking};
use crate::glossary;
use locarena_base::record::{Cell, HOP_CAP, Metric, RowRecord};
use locarena_base::table::{ABSENT, decimal, grouped};
use locarena_base::text::word;
use locarena_bundle::score::mean;
use locarena_bundle::verdict::{TIE, row_mean};

/// Where `Ranking::table` has the accuracy, which the page also draws.
const ACCURACY_COLUMN: usize = 3;
/// No drawing spans less than this on each side of zero, so that a small gap doesn't look large.
const MIN_REACH: f64 = 0.1;

/// A league's rankings and rows.
pub fn league(league: &League<'_>, rankings: &[Ranking<'_>], incumbent: &Competitor<'_>) -> Value {
    let competitors = league.all_competitors();
    let rows = rows(league, &competitors, incumbent);
    let values_of = |field: fn(&RowRecord) -> &String| -> BTreeSet<&String> {
        let records = league.first_bundle().metadata().rows.iter();
        records.map(field).collect()
    };
    let names: Vec<&String> = competitors.iter().map(|one| &one.label).collect();
    json!({
        "id": league.id(),
        "title": league.title(),
        "objective": glossary::objective(league.first_bundle()).meaning,
        "incumbent": incumbent.label,
        "rankings": Vec::from_iter(rankings.iter().map(ranking)),
        "contestants": names,
        "languages": values_of(|row| &row.language),
        "categories": values_of(|row| &row.category),
        "category_terms": glossary::categories(league.first_bundle()),
        "repos": values_of(|row| &row.repo),
        "hop_cap": HOP_CAP,
        "rows": rows,
    })
}

fn ranking(ranking: &Ranking<'_>) -> Value {
    let places = ranking.contestants.iter();
    let ends = places
        .clone()
        .filter_map(|place| place.accuracy.as_ref())
        .flat_map(|accuracy| accuracy.interval);
    let reach = ends.map(f64::abs).fold(MIN_REACH, f64::max);
    json!({
        "title": ranking.title,
        "description": ranking.description,
        "summary": ranking.summary,
        "legend": ranking.legend(),
        "warnings": ranking.warnings,
        "table": ranking.table(),
        "accuracy_column": ACCURACY_COLUMN,
        "bars": Vec::from_iter(places.map(|place| Bar::of(place, reach))),
    })
}

/// An interval, in hundredths of a drawing's width. Zero is in the middle.
#[derive(Serialize)]
struct Bar {
    finding: String,
    low: f64,
    middle: f64,
    high: f64,
}

impl Bar {
    fn of(place: &Place<'_>, reach: f64) -> Option<Bar> {
        let accuracy = place.accuracy.as_ref()?;
        let position = |value: f64| (50.0 + 47.0 * value / reach).round();
        let [low, high] = accuracy.interval;
        Some(Bar {
            finding: word(&accuracy.finding),
            low: position(low),
            middle: position(accuracy.difference?),
            high: position(high),
        })
    }
}

#[derive(Serialize)]
struct Row<'e> {
    id: &'e str,
    repo: &'e str,
    language: &'e str,
    category: &'e str,
    source_files: String,
    issue_hop: Option<u8>,
    gold_files: &'e [String],
    /// The mean objective of all who ran.
    ease: f64,
    /// One for each competitor.
    results: Vec<RowResult>,
}

#[derive(Serialize)]
struct RowResult {
    objective: String,
    /// `won`, `lost` or `tied`, against the incumbent.
    outcome: &'static str,
    /// Where the first gold file stood in each attempt's answer.
    gold_ranks: String,
    /// The command that shows the answer and its transcript.
    command: String,
}

/// From easy to hard.
fn rows<'e>(
    league: &League<'e>,
    competitors: &[Competitor<'e>],
    incumbent: &Competitor<'e>,
) -> Vec<Row<'e>> {
    let cells: Vec<HashMap<_, _>> = competitors.iter().map(Competitor::cells_by_row).collect();
    let incumbent_cells = incumbent.cells_by_row();
    let mut rows = Vec::new();
    for record in &league.first_bundle().metadata().rows {
        let id = record.id.as_str();
        let to_beat = row_mean(incumbent_cells[id], Metric::Objective);
        let mut results = Vec::new();
        for (competitor, by_row) in competitors.iter().zip(&cells) {
            results.push(RowResult::of(competitor, by_row[id], to_beat));
        }
        let objectives = cells
            .iter()
            .filter_map(|by_row| row_mean(by_row[id], Metric::Objective));
        rows.push(Row {
            id,
            repo: &record.repo,
            language: &record.language,
            category: &record.category,
            source_files: grouped(record.source_files as u64),
            issue_hop: record.issue_hop,
            gold_files: &incumbent_cells[id][0].placed.gold_files,
            ease: mean(objectives).unwrap_or(0.0),
            results,
        });
    }
    rows.sort_by(|left, right| right.ease.total_cmp(&left.ease).then(left.id.cmp(right.id)));
    rows
}

impl RowResult {
    fn of(competitor: &Competitor<'_>, attempts: &[Cell], to_beat: Option<f64>) -> RowResult {
        let objective = row_mean(attempts, Metric::Objective);
        let outcome = match objective.zip(to_beat) {
            Some((own, other)) if own - other >= TIE => "won",
            Some((own, other)) if other - own >= TIE => "lost",
            _ => "tied",
        };
        let rank_in = |cell: &Cell| match cell.placed.first_gold_rank() {
            Some(rank) => rank.to_string(),
            None => ABSENT.into(),
        };
        let gold_ranks: Vec<String> = attempts.iter().map(rank_in).collect();
        let cell = &attempts[0];
        let folder = competitor.entry.path_for_readers();
        let words = [
            "locarena",
            "show",
            &folder,
            &cell.row,
            "-c",
            &cell.contestant,
        ];
        RowResult {
            objective: decimal(objective),
            outcome,
            gold_ranks: gold_ranks.join(", "),
            command: shlex::try_join(words).unwrap_or_default(),
        }
    }
}
