//! `fit`: the weights of `graph` from all of a round's rows, and what each group of signals is worth.
//!
//! It holds no rows out, and decides nothing. Each repository is scored by weights fitted without it.

use locarena_bundle::score::Measures;
use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::policy_file::PolicyFile;
use super::weights;
use crate::Plan;
use crate::row::main_language;
use locarena_base::error::{OrRefuse, require};
use locarena_base::record::{Cell, Metric, Placed};
use locarena_base::text::count;
use locarena_bundle::score::{Scoring, mean};
use locarena_search::fit::{Example, without_repository};
use locarena_search::{policy_text, signal_groups, signal_names};

/// As many as an answer may have.
const FILES_ANSWERED: usize = 10;

pub struct Fitted {
    /// The text of a policy file.
    pub policy: String,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub struct Line {
    pub signals: String,
    pub average_precision: Option<f64>,
    pub top_1: Option<f64>,
    pub top_5: Option<f64>,
    /// Average precision, with each language's name.
    pub by_language: Vec<(&'static str, Option<f64>)>,
}

pub async fn fit(plan: Plan, ablate: bool) -> Result<Fitted> {
    let challenger = plan.round.manifest.challenger.as_ref();
    let challenger =
        challenger.or_refuse(|| "`fit` needs a [challenger] with `use = \"graph\"`")?;
    let policy = PolicyFile::of(&plan.round, challenger)?;
    let rows = weights::examples(&plan, challenger, plan.rows.clone(), None).await?;
    require!(
        rows.iter().any(|(example, _)| example.gold_count() > 0),
        "`graph` ranked no row's gold file, so there is nothing to fit; `locarena doctor` helps to find out why"
    );

    let all_signals = policy.free_signals();
    let examples = || rows.iter().map(|(example, _)| example);
    let weights = without_repository(examples(), &all_signals, None);
    let mut lines = vec![line("All, fitted on these very rows", &rows, |_| &weights)];
    let repositories: BTreeSet<&String> = rows.iter().map(|(example, _)| &example.repo).collect();
    let mut trials = vec![("All".to_string(), all_signals.clone())];
    if ablate {
        trials.extend(without_each_group(&all_signals));
    }
    // With one repository, nothing is left to fit on.
    if repositories.len() > 1 {
        for (title, is_free) in trials {
            let fit_for = |repo: &&String| {
                (
                    (*repo).clone(),
                    without_repository(examples(), &is_free, Some(repo)),
                )
            };
            let by_repository: HashMap<String, Vec<f64>> =
                repositories.par_iter().map(fit_for).collect();
            lines.push(line(&title, &rows, |example| &by_repository[&example.repo]));
        }
    }
    let heading = format!("Fitted by `locarena fit` on {}.", count(rows.len(), "row"));
    Ok(Fitted {
        policy: policy_text(&heading, &weights, &policy.text_in(&policy.root)?)?,
        lines,
    })
}

fn without_each_group(all_signals: &[bool]) -> Vec<(String, Vec<bool>)> {
    let mut trials = Vec::new();
    for group in signal_groups() {
        let mut is_free = all_signals.to_vec();
        for (is_free, name) in is_free.iter_mut().zip(signal_names()) {
            *is_free &= !group.signals.iter().any(|signal| signal == name);
        }
        trials.push((format!("Without: {}", group.title), is_free));
    }
    trials
}

fn line<'a>(
    title: &str,
    rows: &[(Example, Cell)],
    weights_for: impl Fn(&Example) -> &'a Vec<f64>,
) -> Line {
    let answer = |(example, cell): &(Example, Cell)| rescored(cell, example, weights_for(example));
    let cells: Vec<Cell> = rows.iter().map(answer).collect();
    let language_of = |cell: &Cell| main_language(&cell.placed.gold_files);
    let has_gold_within = |count: usize| {
        let is_hit = |cell: &Cell| {
            let mut first = cell.placed.files.iter().take(count);
            first.any(|file| cell.placed.gold_files.contains(file))
        };
        mean(cells.iter().map(|cell| f64::from(is_hit(cell))))
    };
    let precision = |cell: &Cell| cell.metric(Metric::AveragePrecision);
    let mut by_language = Vec::new();
    for language in cells.iter().map(language_of).collect::<BTreeSet<_>>() {
        let own = cells.iter().filter(|cell| language_of(cell) == language);
        by_language.push((language, mean(own.filter_map(precision))));
    }
    Line {
        signals: title.into(),
        average_precision: mean(cells.iter().filter_map(precision)),
        top_1: has_gold_within(1),
        top_5: has_gold_within(5),
        by_language,
    }
}

/// The cell as it would be with these weights, scored by the arena's own rules.
fn rescored(cell: &Cell, example: &Example, weights: &[f64]) -> Cell {
    let best = example.ranked_by(weights).into_iter().take(FILES_ANSWERED);
    let files: Vec<String> = best.map(|file| file.path.clone()).collect();
    let mut cell = cell.clone();
    cell.placed = Placed {
        exists: vec![true; files.len()],
        files,
        gold_files: cell.placed.gold_files,
        ..Placed::default()
    };
    let scoring = Scoring {
        measures: Measures::TODAY,
        objective: &[(Metric::AveragePrecision, 1.0)].into(),
        max_cell_tokens: 1,
    };
    scoring.score_row(std::slice::from_mut(&mut cell));
    cell
}
