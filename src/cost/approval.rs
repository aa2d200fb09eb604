//! `approval.json`: a person's yes to one exact plan.

use std::io::IsTerminal;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Estimate, Status};
use crate::bundle::{Approval, FORMAT_VERSION};
use crate::runner::Plan;
use crate::support::error::{Exit, require};
use crate::support::{digest, files, note, secrets};

pub fn approve(plan: &Plan, estimate: &Estimate) -> Result<Value> {
    if estimate.status == Status::Block {
        return Err(Exit::CheckFailed.because(format!("BLOCK: {}", estimate.reason)));
    }
    let approval = json!({
        "format_version": FORMAT_VERSION,
        "digest": estimate.digest,
        "mode": plan.mode,
        "status": estimate.status,
        "expected_usd": estimate.expected.usd,
        "worst_case_usd": estimate.worst_case.usd,
        "max_usd": estimate.max_usd,
        "approved_at": format!("{:.0}", jiff::Timestamp::now()),
    });
    files::write_json(&plan.evidence().join("approval.json"), &approval).map(|()| approval)
}

/// Lets a run spend, or says how to allow it.
pub fn require_approval(plan: &Plan) -> Result<Approval> {
    let is_skipped =
        secrets::var("LOCARENA_SKIP_COST_APPROVAL").is_some_and(|value| value.trim() == "1");
    let is_free = plan.models().iter().all(|model| model.is_free());
    if is_free || plan.mode.is_smoke() || is_skipped {
        let can_count = plan.round.manifest.budget.max_usd.is_none()
            || plan.models().iter().all(|model| model.price.is_some());
        require!(
            can_count,
            plan.round.source.complaint(
                "budget.max_usd",
                "a cap needs the model's price; set `price = { input = ..., output = ... }`"
            )
        );
        return Ok(if is_free || plan.mode.is_smoke() {
            Approval::NotNeeded
        } else {
            Approval::Skipped
        });
    }
    let approved = files::read_json::<Value>(&plan.evidence().join("approval.json")).ok();
    if approved
        .as_ref()
        .is_some_and(|approval| approval["digest"] == digest::of_value(&plan.for_approval()))
    {
        return Ok(Approval::Approved);
    }
    if std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
        let (estimate, mut reply) = (Estimate::of(plan), String::new());
        estimate.write(plan)?;
        note(estimate.report());
        if estimate.status != Status::Block {
            note("Spend this? [y/N]");
            std::io::stdin().read_line(&mut reply)?;
        }
        if estimate.status == Status::Block || matches!(&*reply.trim().to_lowercase(), "y" | "yes")
        {
            return approve(plan, &estimate).map(|_| Approval::Approved);
        }
    }
    let state = if approved.is_some() {
        "the approval is for other settings"
    } else {
        "its cost is not approved"
    };
    Err(Exit::CheckFailed.because(format!(
        "this run spends money, and {state}. To see the estimate and approve it:\n  {}",
        plan.approval_command()
    )))
}
