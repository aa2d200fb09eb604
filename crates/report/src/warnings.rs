//! What a reader of a bundle's numbers should be wary of, with a remedy where there is one.

use std::collections::{BTreeMap, BTreeSet};

use locarena_base::record::{Cause, Keep, Metric, Origin, Outcome, RowRecord, SandboxKind};
use locarena_base::table::{dollars, percent};
use locarena_base::text::count;
use locarena_bundle::verdict::{Comparison, Standing};
use locarena_bundle::{Approval, Bundle, Freshness, Metadata, flaws};

/// Below this, only a very large difference can show.
const FEW_ROWS: usize = 30;
const MIN_ADOPTION: f64 = 0.5;
const MIN_PARSED: f64 = 0.9;

pub fn of(bundle: &Bundle) -> Vec<String> {
    [
        labelled(bundle),
        about_the_run(bundle),
        about_the_rows(bundle),
    ]
    .concat()
}

/// For where only a few fit. Those that have a label come last.
pub fn by_novelty(bundle: &Bundle) -> Vec<String> {
    [
        about_the_run(bundle),
        about_the_rows(bundle),
        labelled(bundle),
    ]
    .concat()
}

/// Those that [`in_brief`] has a few words for.
fn labelled(bundle: &Bundle) -> Vec<String> {
    let mut warnings = about_origins(bundle);
    warnings.extend(super::rescored::warnings(bundle));
    warnings.extend(super::tuning::warnings(bundle));
    warnings.extend(super::one_call::no_model(bundle));
    warnings.extend(no_sandbox(bundle));
    warnings.extend(super::reuse::warnings(bundle));
    warnings.extend(about_writers(bundle));
    warnings.extend(repeats(bundle).map(|rows| {
        format!(
            "{} had the report or the patch of another row. Such rows count once.",
            count(rows, "row")
        )
    }));
    warnings
}

/// What went wrong, or may have.
fn about_the_run(bundle: &Bundle) -> Vec<String> {
    let metadata = bundle.metadata();
    let mut warnings = Vec::new();
    for server in &metadata.could_see_fix {
        warnings.push(format!(
            "{server} could see the fix, since its own code lies in a mirror; \
             move the server out, or use another clone as the mirror."
        ));
    }
    for standing in &bundle.findings.standings {
        warnings.extend(unanswered_cells(standing));
        warnings.extend(unused_server(metadata, standing));
    }
    warnings.extend(super::one_call::warnings(bundle));
    warnings.extend(failed_companions(bundle));
    if let Some(model) = &metadata.model {
        warnings.extend(model.warnings.iter().cloned());
    }
    if let Some(agent) = &metadata.agent {
        warnings.extend(agent.warnings.iter().cloned());
        warnings.extend(blind_agent(bundle));
    }
    warnings.extend(unevaluable_rows(metadata));
    warnings.extend(metrics_left_out(bundle));
    warnings.extend(about_spending(metadata));
    warnings.extend(super::campaign::warnings(bundle));
    if let Some(scoring) = metadata.begun_under {
        warnings.push(format!(
            "an earlier release began this run, under scoring {}. The rows that it finished keep that \
             release's prompt, gold and built-in servers.",
            u32::from(scoring)
        ));
    }
    warnings
}

/// What the rows can't speak for.
fn about_the_rows(bundle: &Bundle) -> Vec<String> {
    let metadata = bundle.metadata();
    let mut warnings = Vec::new();
    if metadata.mode.may_decide() {
        warnings.extend(about_memory(bundle));
        warnings.extend(too_few_rows(bundle));
        warnings.extend(dominant_repository(bundle));
    }
    warnings.extend(about_screening(bundle));
    warnings.extend(undated_rows(metadata));
    warnings.extend(poorly_parsed(metadata));
    warnings.extend(rows_outside_the_graph(metadata));
    warnings
}

fn repeats(bundle: &Bundle) -> Option<usize> {
    let comparisons = bundle.findings.comparisons.iter();
    comparisons
        .map(|comparison| comparison.repeated_rows)
        .max()
        .filter(|rows| *rows > 0)
}

/// A few words for each of the gravest, to stand beside the advice.
pub fn in_brief(bundle: &Bundle) -> Vec<String> {
    let mut labels = super::summary::marks(bundle);
    if bundle.metadata().run_freshness() == Freshness::Imported {
        labels.push("imported answers".into());
    }
    if bundle.metadata().rescored.is_some() {
        labels.push("rescored".into());
    }
    if bundle.metadata().run_freshness() == Freshness::Reused {
        labels.push("reused answers".into());
    }
    labels.extend(
        repeats(bundle).map(|rows| format!("{} counted once", count(rows, "repeated row"))),
    );
    labels.extend(super::tuning::labels(bundle));
    if super::one_call::no_model(bundle).is_some() {
        labels.push("one call, no model".into());
    }
    if no_sandbox(bundle).is_some() {
        labels.push("no sandbox".into());
    }
    if is_memory_unchecked(bundle) {
        labels.push("memory not checked".into());
    }
    labels
}

/// Rows, models and answers that are not the real thing, or are unchecked.
fn about_origins(bundle: &Bundle) -> Vec<String> {
    let metadata = bundle.metadata();
    let mut warnings = Vec::new();
    if bundle.rows_from(Origin::Synthetic) > 0 {
        warnings.push("synthetic rows show that the pipeline works, and say nothing of real bugs.");
    }
    if bundle.rows_from(Origin::Mined) > 0 {
        warnings.push(
            "these rows are mined from commits, and a commit message is easier than a bug report; \
             trust the difference more than the scores.",
        );
    }
    if metadata.model.as_ref().is_some_and(|model| model.stand_in) {
        warnings.push("the model is a stand-in, so its scores say nothing of any real one.");
    }
    if metadata.run_freshness() == Freshness::Imported {
        warnings.push(
            "imported answers are taken as given: \
             their model, cost and access to the fix are unchecked.",
        );
    }
    warnings.into_iter().map(String::from).collect()
}

/// Format 1 doesn't say, since the release that wrote it had no sandbox.
fn no_sandbox(bundle: &Bundle) -> Option<String> {
    let metadata = bundle.metadata();
    let ran_nothing = metadata.servers.is_empty() && metadata.agent.is_none();
    if ran_nothing || metadata.sandbox == Some(SandboxKind::Bubblewrap) {
        return None;
    }
    Some(
        "the round ran with no sandbox, so a server or an agent could have read the fixes; \
         install bubblewrap, and set `mode = \"require\"` under [sandbox]."
            .into(),
    )
}

fn about_writers(bundle: &Bundle) -> Option<String> {
    let written = bundle.rows_from(Origin::ModelWritten);
    if written == 0 {
        return None;
    }
    let rows = &bundle.metadata().rows;
    let writers: BTreeSet<&str> = rows
        .iter()
        .filter_map(|row| row.written_by.as_deref())
        .collect();
    let mut who = Vec::from_iter(writers).join(" and ");
    if who.is_empty() {
        who = "a model".into();
    }
    Some(format!(
        "model-written rows: {who} saw the fix, and then wrote the report of {written} of {}; \
         trust the difference more than the scores.",
        count(rows.len(), "row")
    ))
}

pub(super) fn about_memory(bundle: &Bundle) -> Option<String> {
    let metadata = bundle.metadata();
    if is_memory_unchecked(bundle) {
        let remedy = match metadata.agent {
            Some(_) => "run `locarena screen` first",
            None => "add a contestant with `use = \"no-tools\"`, or run `locarena screen` first",
        };
        return Some(format!(
            "memory wasn't checked: if these rows are public, the model may know their answers; {remedy}."
        ));
    }
    let remembered = bundle.findings.memory.as_ref()?.remembered;
    if remembered == 0 {
        return None;
    }
    Some(format!(
        "the model named a right file first on {remembered} of the {} with no tools at all, \
         from memory or from the report alone. No tool can help on those; \
         `locarena screen` keeps the others.",
        count(metadata.rows.len(), "row")
    ))
}

fn is_memory_unchecked(bundle: &Bundle) -> bool {
    let metadata = bundle.metadata();
    let Some(model) = &metadata.model else {
        return false;
    };
    if !metadata.mode.may_decide() || !bundle.settings().controls().is_empty() {
        return false;
    }
    let may_be_known = |row: &RowRecord| {
        let screening = row.screened.as_ref();
        let is_screened = screening.is_some_and(|screening| {
            screening.model.as_ref() == Some(&model.name) && screening.keep == Keep::Unremembered
        });
        matches!(row.origin, None | Some(Origin::Issue)) && !is_screened
    };
    metadata.rows.iter().any(may_be_known)
}

fn about_screening(bundle: &Bundle) -> Vec<String> {
    let mut warnings = Vec::new();
    for (screening, rows) in bundle.screenings() {
        let model = screening.model.as_deref().unwrap_or("one search call");
        let who = match screening.keep {
            Keep::Unremembered => format!("{model} missed them with no tools"),
            Keep::Hard => format!("{model} missed them with {}", screening.by),
        };
        warnings.push(format!(
            "`screen` chose {rows} of these rows because {who}, so the result speaks for such rows only. \
             Every attempt here is a fresh one."
        ));
    }
    warnings
}

fn too_few_rows(bundle: &Bundle) -> Option<String> {
    let metadata = bundle.metadata();
    let rows = metadata.rows.len() - repeats(bundle).unwrap_or(0);
    let comparison = bundle.findings.comparisons.first();
    let fewest = comparison.map_or(0, Comparison::fewest_rows);
    if rows < fewest {
        let verb = if rows == 1 { "is" } else { "are" };
        return Some(format!(
            "{} {verb} too few for any verdict, which needs {fewest}; \
             add rows, {FEW_ROWS} or more if you can.",
            count(rows, "row")
        ));
    }
    if metadata.stopped_early() || rows >= FEW_ROWS {
        return None;
    }
    Some(format!(
        "{rows} rows are too few to show any but a large difference in accuracy; add rows, not attempts."
    ))
}

fn dominant_repository(bundle: &Bundle) -> Option<String> {
    let rows = bundle.metadata().rows.len();
    let repositories = &bundle.findings.groups.by_repository;
    let (name, largest) = repositories.iter().max_by_key(|(_, group)| group.rows)?;
    if 2 * largest.rows <= rows {
        return None;
    }
    Some(format!(
        "one repository dominates: {name} has {} of the {rows} rows; \
         add rows from others before you generalize.",
        largest.rows
    ))
}

/// Rows without a patch, or one file of answers without symbols, can take most of the weight out of the objective.
fn metrics_left_out(bundle: &Bundle) -> Option<String> {
    let counts_anywhere = |metric: Metric| {
        let mut rows = bundle.grid().whole_rows();
        rows.any(|cells| cells.iter().all(|cell| cell.metric(metric).is_some()))
    };
    let mut left_out = Vec::new();
    for (metric, weight) in &bundle.settings().objective {
        if *weight > 0.0 && !counts_anywhere(*metric) {
            left_out.push(format!("`{metric}`"));
        }
    }
    (!left_out.is_empty()).then(|| {
        format!(
            "no row has {} for every contestant, so the objective is made of its other metrics.",
            left_out.join(" or ")
        )
    })
}

fn unevaluable_rows(metadata: &Metadata) -> Option<String> {
    let first = metadata.unevaluable.first()?;
    let warning = format!(
        "{} were unevaluable and left out for everyone, such as `{}` ({}); metadata.json lists them.",
        count(metadata.unevaluable.len(), "row"),
        first.id,
        first.reason
    );
    Some(warning.replace("1 row were", "1 row was"))
}

fn undated_rows(metadata: &Metadata) -> Option<String> {
    let left_out = metadata.dataset.undated_left_out;
    if left_out == 0 {
        return None;
    }
    let rows = count(left_out, "undated row");
    Some(format!("`since` and `until` left out {rows}."))
}

fn poorly_parsed(metadata: &Metadata) -> Option<String> {
    let mut files = 0.0;
    let mut parsed = 0.0;
    for row in &metadata.rows {
        files += row.graph.files as f64;
        parsed += row.graph.parsed as f64;
    }
    if parsed >= MIN_PARSED * files {
        return None;
    }
    Some(format!(
        "only {} of the source files parsed cleanly; weigh `proximity` less in [objective].",
        percent(Some(parsed / files))
    ))
}

fn rows_outside_the_graph(metadata: &Metadata) -> Option<String> {
    let rows = metadata.rows.iter();
    let outside = rows.filter(|row| row.random_proximity.is_none()).count();
    if outside == 0 {
        return None;
    }
    Some(format!(
        "`proximity` is null on {}, whose language the code graph doesn't read; \
         the objective there is made of its other metrics, alike for all.",
        count(outside, "row")
    ))
}

fn unanswered_cells(standing: &Standing) -> Option<String> {
    if standing.outcomes[&Outcome::Answered] >= standing.cells {
        return None;
    }
    let causes: Vec<String> = standing
        .causes
        .iter()
        .map(|(cause, cells)| format!("{cells} {cause}"))
        .collect();
    let mut remedy = "the transcripts in evidence/ say more";
    if standing.causes.contains_key(&Cause::OutputLimit) {
        remedy = "raise `max_output_tokens`, or see the transcripts in evidence/";
    }
    Some(format!(
        "{} gave no answer in {} of {}, and those score 0 ({}); {remedy}.",
        standing.name,
        standing.cells - standing.outcomes[&Outcome::Answered],
        count(standing.cells, "attempt"),
        causes.join(", ")
    ))
}

fn failed_companions(bundle: &Bundle) -> Vec<String> {
    let mut failures = BTreeMap::<_, usize>::new();
    for cell in &bundle.record.cells {
        for (companion, cause) in &cell.failed_companions {
            *failures
                .entry((companion, &cell.contestant, cause))
                .or_default() += 1;
        }
    }
    let mut warnings = Vec::new();
    for ((companion, contestant, cause), cells) in failures {
        let cells = count(cells, "attempt");
        warnings.push(format!("{companion} failed beside {contestant} in {cells} ({cause}), and the model went on without it."));
    }
    warnings
}

fn unused_server(metadata: &Metadata, standing: &Standing) -> Option<String> {
    let name = &standing.name;
    let server = metadata.servers.get(name)?;
    if metadata.model.is_none() || server.tools == 0 {
        return None;
    }
    // Scoring version 1 has no `adoption`.
    let adoption = standing
        .mean(Metric::Adoption)
        .unwrap_or(f64::from(standing.tool_calls > 0));
    let finding = if adoption == 0.0 {
        format!("the model never called a tool of {name}, so this says nothing of that server")
    } else if adoption < MIN_ADOPTION {
        let share = percent(Some(adoption));
        format!(
            "the model called {name}'s own tools in only {share} of its attempts (`adoption`), so this says little of that server"
        )
    } else {
        return None;
    };
    let remedy = match metadata.agent {
        Some(_) => {
            "its users would see the same, unless their agent shows its tools (`agent.show_tools`)"
        }
        None => "try another model, or worked `examples`",
    };
    Some(format!("{finding}; {remedy}."))
}

fn blind_agent(bundle: &Bundle) -> Option<String> {
    let cells = flaws::blind_cells(&bundle.record.cells)?.len();
    Some(format!(
        "in {cells} attempts the agent's own search never showed a file to fix. If it is broken, \
         every server looks better than it is; `locarena doctor` tries it."
    ))
}

fn about_spending(metadata: &Metadata) -> Vec<String> {
    let spend = &metadata.spend;
    let mut warnings = Vec::new();
    if spend.total.estimated_requests > 0 {
        warnings.push(format!(
            "the provider gave no usage for {}, whose tokens are estimated.",
            count(spend.total.estimated_requests as usize, "request")
        ));
    }
    if spend.unanswered_requests > 0 {
        warnings.push(format!(
            "{} got no reply, and may have cost up to {} more.",
            count(spend.unanswered_requests as usize, "request"),
            dollars(Some(spend.unanswered_usd_at_most))
        ));
    }
    if metadata.cost_approval == Approval::Skipped {
        warnings.push("cost approval was skipped by LOCARENA_SKIP_COST_APPROVAL.".into());
    }
    warnings
}
