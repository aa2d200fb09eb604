//! A bundle in sentences: the verdict, its setting, and what to be wary of.

use crate::bundle::{Approval, Bundle, Freshness};
use crate::record::{Miss, Origin, Outcome, Usage};
use crate::support::table::{decimal, dollars, grouped, percent, signed};
use crate::support::text::{count, word};
use crate::verdict::{Comparison, Decision};

/// Below this, only a very large difference can show.
const FEW_ROWS: usize = 30;
const MIN_PARSED: f64 = 0.9;
const MAX_ROWS_NAMED: usize = 5;

/// What must be said wherever this bundle's numbers show.
pub fn labels(bundle: &Bundle) -> Vec<String> {
    let metadata = bundle.metadata();
    let marks = [
        (bundle.rows_from(Origin::Synthetic) > 0, "synthetic rows"),
        (bundle.rows_from(Origin::Mined) > 0, "mined rows"),
        (
            metadata.model.as_ref().is_some_and(|model| model.stand_in),
            "stand-in model",
        ),
    ];
    std::iter::once(word(&metadata.freshness))
        .chain(
            marks
                .into_iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, mark)| mark.into()),
        )
        .collect()
}

pub fn interval(comparison: &Comparison) -> String {
    format!(
        "{} to {}",
        signed(comparison.interval[0]),
        signed(comparison.interval[1])
    )
}

pub fn p_value(comparison: &Comparison) -> String {
    if comparison.p_value < 0.001 {
        "<0.001".into()
    } else {
        decimal(Some(comparison.p_value))
    }
}

pub fn verdict(bundle: &Bundle) -> String {
    let labels = labels(bundle).join(", ");
    let Some(comparison) = bundle.findings.comparisons.first() else {
        return format!(
            "{} ran alone, so there is nothing to decide [{labels}].",
            bundle.contestants[0]
        );
    };
    let (challenger, incumbent, difference) = (
        &comparison.challenger,
        &comparison.incumbent,
        comparison.mean_difference.unwrap_or(0.0),
    );
    let gap = decimal(Some(difference.abs()));
    let standing = match comparison.decision {
        Decision::PromoteChallenger => format!("{challenger} beats {incumbent} by {gap}"),
        Decision::Reject => format!("{challenger} loses to {incumbent} by {gap}"),
        _ if difference == 0.0 => format!("{challenger} ties with {incumbent}"),
        _ => format!(
            "{challenger} is {gap} {} {incumbent}",
            if difference > 0.0 {
                "ahead of"
            } else {
                "behind"
            }
        ),
    };
    let sureness = format!(
        "{} interval {}, p {}",
        percent(Some(1.0 - comparison.alpha)),
        interval(comparison),
        p_value(comparison)
    );
    let cost = comparison.cost_ratio.map_or(String::new(), |ratio| {
        format!(", at {ratio:.2} times the cost")
    });
    let caveat = if matches!(comparison.decision, Decision::Review | Decision::Withheld) {
        format!("; {}", comparison.reason)
    } else {
        String::new()
    };
    format!(
        "{standing} in objective over {} ({sureness}){cost}{caveat} [{labels}].",
        count(comparison.rows, "row")
    )
}

pub fn setting(bundle: &Bundle) -> String {
    let (metadata, settings, repositories) = (
        bundle.metadata(),
        bundle.settings(),
        bundle.findings.groups.by_repository.len(),
    );
    let usage: Usage = bundle
        .findings
        .standings
        .iter()
        .map(|standing| standing.usage)
        .sum();
    let driver = match &metadata.model {
        Some(model) => format!(
            "driven by {} for {} tokens and {}",
            model.name,
            grouped(usage.tokens()),
            dollars(metadata.spend.total.cost_usd)
        ),
        None => "with one search call and no model, at no cost".into(),
    };
    format!(
        "Round {} ({}): {} from {repositories} {}, {} each, {driver}. It speaks for these rows' repositories{} only.",
        settings.id,
        word(&metadata.mode),
        count(metadata.rows.len(), "row"),
        if repositories == 1 {
            "repository"
        } else {
            "repositories"
        },
        count(settings.attempts as usize, "attempt"),
        if metadata.model.is_some() {
            " and this model"
        } else {
            ""
        },
    )
}

/// The lines under the tables of the one-screen report.
pub fn notes(bundle: &Bundle) -> Vec<String> {
    let (findings, metadata) = (&bundle.findings, bundle.metadata());
    let mut notes: Vec<String> = bundle
        .random_proximity()
        .map(|random| format!("Random files would score {random:.3} in proximity."))
        .into_iter()
        .collect();
    let stopped = findings.comparisons.iter().all(|comparison| {
        comparison
            .sequential
            .as_ref()
            .is_some_and(|path| path.stopped_at.is_some())
    });
    if stopped && !findings.comparisons.is_empty() {
        let past = metadata.spend.past_stop;
        let (rows, selected) = (metadata.rows.len(), metadata.dataset.rows_selected);
        notes.push(format!("The sequential test stopped after {rows} of {selected} rows; {} tokens ({}) were spent past the stop.", grouped(past.tokens()), dollars(past.cost_usd)));
    }
    if let Some((comparison, standing)) =
        findings.comparisons.first().zip(findings.standings.get(1))
    {
        let regressed: Vec<&str> = findings
            .rows
            .iter()
            .filter(|row| row.regressed(&comparison.challenger))
            .map(|row| &*row.row)
            .collect();
        let (named, more) = regressed.split_at(regressed.len().min(MAX_ROWS_NAMED));
        let list = format!(
            ": {}{}",
            named.join(", "),
            if more.is_empty() {
                ""
            } else {
                ", and more in round-report.json"
            }
        );
        notes.push(
            format!(
                "Rows won {}, lost {}, tied {}. {}",
                comparison.wins,
                comparison.losses,
                comparison.ties,
                if named.is_empty() {
                    String::new()
                } else {
                    format!("Regressed{list}.")
                }
            )
            .trim_end()
            .into(),
        );
        let [unseen, passed, cut] =
            [Miss::NeverShown, Miss::PassedOver, Miss::CutShort].map(|miss| standing.misses[&miss]);
        let passed_over = if metadata.model.is_some() {
            format!("the model passed over {passed}")
        } else {
            format!("{passed} ranked past the tenth")
        };
        let causes = format!(
            "Of the gold files that {} missed, {unseen} never appeared in a tool reply, {passed_over}, and {cut} came after a limit or failure.",
            standing.name
        );
        notes.extend((unseen + passed + cut > 0).then_some(causes));
    }
    notes
}

pub fn warnings(bundle: &Bundle) -> Vec<String> {
    let (metadata, findings, mut warnings) = (bundle.metadata(), &bundle.findings, Vec::new());
    let (rows, decides) = (metadata.rows.len(), metadata.mode.may_decide());
    let mut warn = |holds: bool, warning: String| warnings.extend(holds.then_some(warning));
    warn(
        bundle.rows_from(Origin::Synthetic) > 0,
        "synthetic rows show that the pipeline works, and say nothing of real bugs.".into(),
    );
    warn(bundle.rows_from(Origin::Mined) > 0, "these rows are mined from commits, and a commit message is easier than a bug report; trust the difference more than the scores.".into());
    warn(
        metadata.model.as_ref().is_some_and(|model| model.stand_in),
        "the model is a stand-in, so its scores say nothing of any real one.".into(),
    );
    warn(
        metadata.freshness == Freshness::Imported,
        "imported answers are taken as given: their model, cost and access to the fix are unchecked.".into(),
    );
    let fewest = findings
        .comparisons
        .first()
        .map_or(0, Comparison::fewest_rows);
    let stopped = metadata.rows.len() + metadata.unevaluable.len() < metadata.dataset.rows_selected;
    warn(
        decides && rows < fewest,
        format!(
            "{} are too few for any verdict, which needs {fewest}; add rows, {FEW_ROWS} or more if you can.",
            count(rows, "row")
        ),
    );
    warn(
        decides && !stopped && (fewest..FEW_ROWS).contains(&rows),
        format!(
            "{rows} rows are too few to show any but a large difference; add rows, not attempts."
        ),
    );
    if let Some((name, group)) = findings
        .groups
        .by_repository
        .iter()
        .max_by_key(|(_, group)| group.rows)
    {
        warn(
            decides && 2 * group.rows > rows,
            format!(
                "one repository dominates: {name} has {} of the {rows} rows; add rows from others before you generalize.",
                group.rows
            ),
        );
    }
    if let Some(first) = metadata.unevaluable.first() {
        warn(
            true,
            format!(
                "{} unevaluable and left out for everyone, such as {} ({}); metadata.json lists them.",
                count(metadata.unevaluable.len(), "row") + " were",
                first.id,
                first.reason
            )
            .replace("1 row were", "1 row was"),
        );
    }
    warn(
        metadata.dataset.undated_left_out > 0,
        format!(
            "`since` and `until` left out {}.",
            count(metadata.dataset.undated_left_out, "undated row")
        ),
    );
    let (files, parsed) = metadata
        .rows
        .iter()
        .fold((0.0, 0.0), |(files, parsed), row| {
            (
                files + row.graph.files as f64,
                parsed + row.graph.parsed as f64,
            )
        });
    warn(
        parsed < MIN_PARSED * files,
        format!(
            "only {} of the source files parsed cleanly; weigh `proximity` less in [objective].",
            percent(Some(parsed / files))
        ),
    );
    let outside = metadata
        .rows
        .iter()
        .filter(|row| row.random_proximity.is_none())
        .count();
    warn(
        outside > 0,
        format!(
            "graph metrics are null on {} in other languages, and the objective there is reweighted alike for all.",
            count(outside, "row")
        ),
    );
    for standing in findings
        .standings
        .iter()
        .filter(|standing| standing.outcomes[&Outcome::Answered] < standing.cells)
    {
        let causes: Vec<String> = standing
            .causes
            .iter()
            .map(|(cause, cells)| format!("{cells} {cause}"))
            .collect();
        warn(
            true,
            format!(
                "{} has cells without an answer, which score 0 ({}); the transcripts in evidence/ say more.",
                standing.name,
                causes.join(", ")
            ),
        );
    }
    for standing in findings
        .standings
        .iter()
        .filter(|standing| standing.tool_calls == 0)
    {
        warn(
            metadata.model.is_some()
                && metadata
                    .servers
                    .get(&standing.name)
                    .is_some_and(|server| server.tools > 0),
            format!(
                "the model never called a tool of {}, so this says nothing of that server; try another model, or worked `examples`.",
                standing.name
            ),
        );
    }
    let spend = &metadata.spend;
    warn(
        spend.total.estimated_requests > 0,
        format!(
            "the provider gave no usage for {}, whose tokens are estimated.",
            count(spend.total.estimated_requests as usize, "request")
        ),
    );
    let lost = format!(
        "{} got no reply, and may have cost up to {} more.",
        count(spend.unanswered_requests as usize, "request"),
        dollars(Some(spend.unanswered_usd_at_most))
    );
    warn(spend.unanswered_requests > 0, lost);
    warn(
        metadata.cost_approval == Approval::Skipped,
        "cost approval was skipped by LOCARENA_SKIP_COST_APPROVAL.".into(),
    );
    warnings
}
