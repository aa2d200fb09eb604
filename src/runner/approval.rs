//! `approval.json`: a person's yes to one exact plan.

use std::io::IsTerminal;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::identity::STORED_VERSION;
use super::{Plan, improve};
use crate::bundle::{Approval, Mode};
use crate::config::{Contestant, Evaluator, Round, StableSettings};
use crate::dataset;
use crate::estimate::{Estimate, Status};
use crate::record::Keep;
use crate::support::error::{Exit, refuse};
use crate::support::{digest, files, note, secrets, text};

/// All that bears on the cost. An approval is bound to its digest, so its form must never change.
fn cost_plan(plan: &Plan, mode: Mode) -> Value {
    let manifest = &plan.round.manifest;
    let limits = &manifest.limits;
    let terms_of = |contestant| contestant_terms(&plan.round, contestant);
    let mut terms = json!({
        "mode": mode,
        "rows": plan.rows.len(),
        "rows_sha256": dataset::digest_of(&plan.rows),
        "attempts": manifest.attempts,
        "contestants": plan.contestants.iter().map(terms_of).collect::<Value>(),
        "models": plan.models().into_iter().map(model_terms).collect::<Value>(),
        "timeouts_s": [limits.tool_timeout_s, limits.start_timeout_s, limits.setup_timeout_s],
        "max_usd": manifest.budget.max_usd,
    });
    if !manifest.repos.history.is_none() {
        terms["history"] = json!(manifest.repos.history);
    }
    if mode == Mode::Improve {
        let improve = &manifest.improve;
        terms["improve"] = json!({
            "generations": improve.generations_to_run(),
            "held_out": improve.held_out,
            "proposer_sha256": digest::of_value(&improve.proposer),
        });
    }
    terms
}

fn contestant_terms(round: &Round, contestant: &Contestant) -> Value {
    let mut settings = contestant.stable_digest(&[]);
    for companion in round.companions_of(contestant) {
        settings = digest::of(settings + &companion.stable_digest(&[]));
    }
    json!({"name": contestant.name, "settings_sha256": settings})
}

fn model_terms(model: &Evaluator) -> Value {
    let stable = model.stable_json();
    let mut terms = json!({
        "model": model.model,
        "endpoint_sha256": digest::of(&model.base_url),
        "price": stable["price"],
        "prompt_sha256": digest::of_value(&(&model.prompt, &stable["examples"])),
        "options_sha256": digest::of_value(&(&model.extra_body, model.temperature)),
        "max_steps": model.max_steps,
        "max_cell_tokens": model.max_cell_tokens,
        "max_output_tokens": model.max_output_tokens,
        "max_tool_output_chars": model.max_tool_output_chars,
        "max_report_chars": model.max_report_chars,
    });
    if let Some(agent) = &model.agent {
        terms["agent_sha256"] = digest::of_value(agent).into();
    }
    terms
}

/// Estimates the plan, and leaves the figures in its `evidence/` folder.
pub fn estimate(plan: &Plan) -> Result<Estimate> {
    let cost_plan = cost_plan(plan, plan.mode);
    let workload = match plan.mode {
        Mode::Improve => improve::workload(plan)?,
        _ => plan.workload(),
    };
    let estimate = Estimate::of(&workload, digest::of_value(&cost_plan));
    let folder = plan.evidence();
    files::write_json(&folder.join("cost-plan.json"), &cost_plan)?;
    files::write_json(&folder.join("cost-estimate.json"), &estimate)?;
    files::write(&folder.join("cost-report.txt"), estimate.report())?;
    Ok(estimate)
}

pub fn approve(plan: &Plan, estimate: &Estimate) -> Result<Value> {
    if estimate.status == Status::Block {
        return Err(Exit::CheckFailed.because(format!("BLOCK: {}", estimate.reason)));
    }
    let mut approval = json!({
        "format_version": STORED_VERSION,
        "digest": estimate.digest,
        "parts": part_digests(&cost_plan(plan, plan.mode)),
        "mode": plan.mode,
        "status": estimate.status,
        "expected_usd": estimate.expected.usd,
        "worst_case_usd": estimate.worst_case.usd,
        "max_usd": estimate.max_usd,
        "approved_at": format!("{:.0}", jiff::Timestamp::now()),
    });
    if estimate.reused_cells > 0 {
        approval["reused_cells"] = estimate.reused_cells.into();
    }
    files::write_json(&plan.evidence().join("approval.json"), &approval)?;
    Ok(approval)
}

pub fn is_needed(plan: &Plan) -> bool {
    let is_all_reused = plan.options.reuse && plan.earlier.cell_count() == plan.cells();
    if plan.mode.is_smoke() || is_all_reused {
        return false;
    }
    plan.models().iter().any(|model| !model.is_free())
}

/// Lets a run spend, or says how to allow it.
pub fn require(plan: &Plan) -> Result<Approval> {
    if let Some(part) = &plan.part {
        return Ok(part.approval);
    }
    if !is_needed(plan) {
        check_cap_can_count(plan)?;
        return Ok(Approval::NotNeeded);
    }
    if secrets::var("LOCARENA_SKIP_COST_APPROVAL").is_some_and(|value| value.trim() == "1") {
        check_cap_can_count(plan)?;
        return Ok(Approval::Skipped);
    }
    let stored = files::read_stored(&plan.evidence().join("approval.json"), STORED_VERSION)?;
    if stored.as_ref().is_some_and(|stored| covers(stored, plan)) || is_approved_on_terminal(plan)?
    {
        return Ok(Approval::Approved);
    }
    let state = match stored {
        Some(stored) if is_for_plan(&stored, plan) => format!(
            "the approval counted on reusing {} cells, where this run reuses {}",
            stored["reused_cells"],
            plan.earlier.cell_count()
        ),
        Some(stored) => format!(
            "the approval is for other settings{}",
            changed_parts(&stored, plan)
        ),
        None => "its cost is not approved".into(),
    };
    let command = command_for(plan);
    Err(Exit::CheckFailed.because(format!(
        "this run spends money, and {state}. To see the estimate and approve it:\n  {command}"
    )))
}

/// A yes to paying for the new cells is no yes to paying for all.
fn covers(stored: &Value, plan: &Plan) -> bool {
    let counted_on = stored["reused_cells"].as_u64().unwrap_or(0);
    is_for_plan(stored, plan) && plan.earlier.cell_count() as u64 >= counted_on
}

fn is_for_plan(stored: &Value, plan: &Plan) -> bool {
    let names = plan.mode.same_plan();
    names
        .into_iter()
        .any(|mode| stored["digest"] == digest::of_value(&cost_plan(plan, mode)))
}

/// A digest for each key of the cost plan, so that a change can be named.
fn part_digests(cost_plan: &Value) -> Map<String, Value> {
    let parts = cost_plan.as_object().into_iter().flatten();
    parts
        .map(|(key, part)| (key.clone(), digest::of_value(part).into()))
        .collect()
}

/// An approval of version 1 has only the digest of the whole, and so can't say what changed.
fn changed_parts(stored: &Value, plan: &Plan) -> String {
    let Some(approved) = stored["parts"].as_object() else {
        return String::new();
    };
    let mut parts = part_digests(&cost_plan(plan, plan.mode));
    parts.retain(|key, digest| approved.get(key) != Some(digest));
    let changed: Vec<&str> = parts
        .keys()
        .map(|key| key.trim_end_matches("_sha256"))
        .collect();
    format!(" (changed: {})", changed.join(", "))
}

fn check_cap_can_count(plan: &Plan) -> Result<()> {
    let has_cap = plan.round.manifest.budget.max_usd.is_some();
    if has_cap && plan.models().iter().any(|model| model.price.is_none()) {
        let remedy = "the spending cap needs the model's price; set `price = { input = ..., \
                      output = ... }`";
        refuse!(plan.round.source.complaint("budget.max_usd", remedy));
    }
    Ok(())
}

fn is_approved_on_terminal(plan: &Plan) -> Result<bool> {
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return Ok(false);
    }
    let estimate = estimate(plan)?;
    note(estimate.report());
    if estimate.status != Status::Block {
        note("Spend this? [y/N]");
        let mut reply = String::new();
        std::io::stdin().read_line(&mut reply)?;
        if !matches!(reply.trim().to_lowercase().as_str(), "y" | "yes") {
            return Ok(false);
        }
    }
    approve(plan, &estimate)?;
    Ok(true)
}

/// The command line that approves this very plan.
pub fn command_for(plan: &Plan) -> String {
    let options = &plan.options;
    let manifest = plan.round.source.path.display().to_string();
    let mut words = vec!["locarena".into(), "approve-cost".into(), manifest];
    if plan.mode != Mode::EvaluateN {
        words.extend(["--mode".into(), text::word(&plan.mode)]);
    }
    if plan.mode == Mode::Screen && options.screen.keep != Keep::default() {
        words.extend(["--keep".into(), text::word(&options.screen.keep)]);
    }
    if let Some(attempts) = options.attempts {
        words.extend(["-n".into(), attempts.to_string()]);
    }
    if let Some(rows) = options.rows {
        words.extend(["--rows".into(), rows.to_string()]);
    }
    if !options.ids.is_empty() {
        words.extend(["--ids".into(), options.ids.join(",")]);
    }
    if !options.only.is_empty() {
        words.extend(["--only".into(), options.only.join(",")]);
    }
    if options.reuse {
        words.push("--reuse".into());
    }
    if let Some(out) = &options.out {
        words.extend(["--out".into(), out.display().to_string()]);
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_else(|_| words.join(" "))
}
