//! The leaderboard's `sections`. Programs read their columns by position, so those stay as they are.

use super::catalog::ListedBundle;
use super::league::{Competitor, Division, League};
use super::ranking::{Place, Ranking};
use crate::{glossary, summary};
use locarena_base::record::Metric;
use locarena_base::table::{ABSENT, Section, Table, Term, decimal, dollars, grouped, percent};
use locarena_base::text::{head, word};
use locarena_bundle::score::mean;
use locarena_bundle::verdict::row_mean;

pub fn ranking(ranking: &Ranking<'_>) -> Section {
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
    let table = Table::new(header, ranking.contestants.iter().map(ranking_row));
    Section::new(&ranking.title, &ranking.description, table)
}

fn ranking_row(place: &Place<'_>) -> Vec<String> {
    vec![
        place.rank.to_string(),
        place.name.clone(),
        place.version_text(),
        decimal(place.objective),
        place.average_precision(),
        place.rate(Metric::FileAccAt1),
        place.rate(Metric::FileAccAt5),
        dollars(place.cost_per_cell()),
        place.failures(),
        place.bundle.to_string(),
    ]
}

/// `leagues` must be in order, from easy to hard.
pub fn ladder(leagues: &[&League<'_>]) -> Section {
    let rows = leagues.iter().copied().map(ladder_row);
    let header = [
        "dataset",
        "source files",
        "gold files",
        "issue_hop",
        "no anchor",
        "mean AP",
        "best AP",
    ];
    let note = "From easy to hard, by the mean AP of whoever ran there. Sizes are means over rows.";
    Section::new("Dataset ladder", note, Table::new(header, rows)).explaining([
        Term::new(
            "issue_hop",
            "How many imports, calls or inheritances lie between the code that a report names and the gold.",
        ),
        Term::new("no anchor", "The reports that name no code that leads to the gold."),
    ])
}

fn ladder_row(league: &League<'_>) -> Vec<String> {
    let grid = league.first_bundle().grid();
    let rows = || grid.rows.iter();
    let source_files = mean(rows().map(|row| row.source_files as f64));
    let gold_files = mean(
        grid.by_row(0)
            .map(|attempts| attempts[0].placed.gold_files.len() as f64),
    );
    let issue_hop = mean(rows().filter_map(|row| row.issue_hop.map(f64::from)));
    let without_anchor = mean(rows().map(|row| f64::from(row.issue_hop.is_none())));
    let best = league.average_precisions().reduce(f64::max);
    vec![
        league.title(),
        grouped(source_files.unwrap_or(0.0).round() as u64),
        format!("{:.1}", gold_files.unwrap_or(0.0)),
        issue_hop.map_or(ABSENT.into(), |hops| format!("{hops:.2}")),
        percent(without_anchor),
        decimal(league.ease()),
        decimal(best),
    ]
}

pub fn bundles(entries: &[ListedBundle<'_>]) -> Section {
    let rows = entries.iter().map(|entry| {
        let day = head(&entry.bundle.metadata().created_at, 10);
        vec![
            entry.name.clone(),
            entry.status.label().into(),
            day.into(),
            summary::labels(&entry.bundle).join(", "),
            word(&entry.bundle.findings.decision()),
            format!("sha256:{}", &entry.digest[..12]),
        ]
    });
    let header = [
        "bundle",
        "status",
        "date",
        "freshness",
        "decision",
        "COMPLETE",
    ];
    let note = "A bundle is the sealed record of a run, and COMPLETE is its digest.";
    let freshness = Term::new(
        "freshness",
        "fresh_live_run: a model gave every answer in that run. fresh_local_run: the same, without a model. \
         Otherwise, answers came from a file or an earlier run.",
    );
    Section::new("Bundles", note, Table::new(header, rows))
        .explaining([freshness, glossary::decision()])
}

pub fn by_row(league: &League<'_>) -> Section {
    let grid = league.first_bundle().grid();
    let competitors = league.competitors(Division::Main);
    let columns: Vec<_> = competitors.iter().map(Competitor::cells_by_row).collect();
    let scores_at = |id: &str| -> Vec<Option<f64>> {
        let attempts = columns.iter().map(|cells| cells[id]);
        attempts
            .map(|attempts| row_mean(attempts, Metric::AveragePrecision))
            .collect()
    };
    let ease = |id: &str| mean(scores_at(id).into_iter().flatten()).unwrap_or(0.0);
    let mut easiest_first: Vec<_> = grid.rows.iter().zip(grid.by_row(0)).collect();
    easiest_first.sort_by(|(left, _), (right, _)| {
        let by_ease = ease(&right.id).total_cmp(&ease(&left.id));
        by_ease.then(left.id.cmp(&right.id))
    });

    let mut lines = Vec::new();
    for (row, attempts) in easiest_first {
        let mut line = vec![
            row.id.clone(),
            grouped(row.source_files as u64),
            attempts[0].placed.gold_files.len().to_string(),
            row.issue_hop.map_or(ABSENT.into(), |hops| hops.to_string()),
        ];
        line.extend(scores_at(&row.id).into_iter().map(decimal));
        lines.push(line);
    }
    let mut header = vec!["row", "source files", "gold files", "issue_hop"];
    for competitor in &competitors {
        header.push(&competitor.label);
    }
    let title = format!("Rows of {}", league.title());
    Section::new(title, "AP, from easy to hard.", Table::new(header, lines))
}
