//! `improve` and `fit`.

use locarena_config::Round;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::Output;
use super::args::{Conclusion, Fit, Run};
use super::rounds::{conclude, plan};
use locarena_base::files;
use locarena_base::record::Work;
use locarena_base::table::{Table, decimal, dollars, percent, signed, wrap};
use locarena_base::text::{count, word};
use locarena_bundle::verdict::Decision;
use locarena_run::improve::{self, Improved, Tested, ablation};
use locarena_run::{Finished, Options};

pub async fn improve(run: Run) -> Result<Output> {
    let plan = plan(Round::load(&run.round)?, Work::Improve, run.options).await?;
    let mut improved = improve::improve(plan).await?;
    let mut output = match improved.tested.take() {
        Some(tested) => with_test(tested, run.conclusion),
        None => without_test(&improved, run.conclusion),
    };
    output.text = generations(&improved) + &output.text;
    output.text += &format!("Record: {}\n", improved.record_path.display());
    output.json["record"] = json!(improved.record_path);
    output.json["campaign"] = json!(improved.record);
    Ok(output)
}

fn generations(improved: &Improved) -> String {
    let record = &improved.record;
    let mut lines = Vec::new();
    for generation in &record.generations {
        let figures = &generation.figures;
        lines.push(vec![
            record.name_of(generation.number),
            word(&generation.ending).replace('_', " "),
            figures.rows_played.to_string(),
            figures.difference.map_or(decimal(None), signed),
        ]);
    }
    let table = Table::new(
        ["candidate", "ending", "rows played", "against the best"],
        lines,
    );
    let mut text = format!(
        "On {}, where {} began at {}:\n{}",
        count(record.split.training.len(), "training row"),
        record.challenger,
        decimal(record.start_score),
        table.text()
    );
    if let Some(conclusion) = &record.conclusion
        && conclusion.spend.requests > 0
    {
        let spend = dollars(conclusion.spend.cost_usd);
        text += &format!("The whole campaign cost {spend}, without the proposer's own bill.\n");
    }
    text + "\n"
}

fn with_test(tested: Tested, conclusion: Conclusion) -> Output {
    let is_promoted = matches!(&tested.finished, Finished::Sealed { bundle, .. }
        if bundle.findings.decision() == Decision::PromoteChallenger);
    let mut output = conclude(tested.finished, conclusion);
    output.json["patch"] = json!(tested.patch);
    output.text += &format!("Patch: {}\n", tested.patch.display());
    output.json["unpatched"] = json!(tested.unpatched);
    if let Some(first) = tested.unpatched.first() {
        output.text += &wrap(&format!(
            "Warning: the patch lacks changes to {} that git ignores, such as {}. The version that was tested is \
             whole in {}",
            count(tested.unpatched.len(), "file"),
            first.display(),
            tested.whole_copy.display()
        ));
    }
    if !is_promoted {
        output.text += "The held-out rows did not show that the patch helps.\n";
        return output;
    }
    // Inside a repository, git would take the patch's paths from that repository's root, and skip them all.
    output.text += &format!(
        "To apply it: git -C {} --git-dir=none apply < {}\n",
        quoted(&tested.root),
        quoted(&tested.patch)
    );
    if let Some(policy) = &tested.new_policy {
        let args = json!(["--policy", policy]);
        output.text += &format!("Then add this to the challenger: args = {args}\n");
    }
    output
}

fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).unwrap_or_default().into_owned()
}

fn without_test(improved: &Improved, conclusion: Conclusion) -> Output {
    let verdict = format!(
        "no candidate beat {} on the training rows, so the held-out rows were not used",
        improved.record.challenger
    );
    let json =
        json!({"decision": Decision::Withheld, "verdict": verdict, "bundle": null, "patch": null});
    let output = Output::new(json, wrap(&format!("NO_DECISION: {verdict}.")));
    if conclusion.require_promotion {
        return output.failing(Some(format!("--require-promotion is unmet; {verdict}")));
    }
    output
}

pub async fn fit(arguments: Fit) -> Result<Output> {
    let options = Options {
        out: arguments.out,
        ..Options::default()
    };
    let round = Round::load(&arguments.round)?;
    if let Some(output) = &arguments.output {
        super::destination::refuse_inputs_of(&round, output)?;
    }
    let plan = plan(round, Work::Fit, options).await?;
    let fitted = ablation::fit(plan, arguments.ablate).await?;

    let mut header = Vec::from(["signals", "AP", "top 1", "top 5"].map(String::from));
    for (language, _) in &fitted.lines[0].by_language {
        header.push(format!("{language} AP"));
    }
    let mut lines = Vec::new();
    for line in &fitted.lines {
        let mut cells = vec![
            line.signals.clone(),
            decimal(line.average_precision),
            percent(line.top_1),
            percent(line.top_5),
        ];
        cells.extend(
            line.by_language
                .iter()
                .map(|(_, precision)| decimal(*precision)),
        );
        lines.push(cells);
    }
    let mut text = Table::new(header, lines).text();
    text += &wrap(
        "AP is average precision. The first line flatters the weights. In any other, each repository is scored by \
         weights that were fitted without it. For a verdict, use `locarena improve`.",
    );
    if let Some(path) = &arguments.output {
        files::write(path, &fitted.policy)?;
        text += &format!("Wrote {}\n", path.display());
    }
    let json = json!({"policy": fitted.policy, "lines": fitted.lines, "output": arguments.output});
    Ok(Output::new(json, text))
}
