//! Whose fault a failure is. This is the one place that decides it.
//!
//! | Owner | Result |
//! |---|---|
//! | The server | Its cell scores 0, and counts toward its gate |
//! | The model | The step or the cell is lost |
//! | The row | It is left out for all, and the run goes on |
//! | The environment | Never scored: the cell is redone, now or after a resume |

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::attempt::Attempt;
use super::machine::{self, Shortage};
use locarena_base::error::Exit;
use locarena_base::record::{Cause, Step, ToolStep};
use locarena_base::row_fault::{AgentFailure, MayBeTheRow, Unavailable};
use locarena_host::Tool;

/// A server that fails this often in the same way, on a sound machine, does so by itself.
const MAX_TRIES: usize = 3;
/// A shorter argument turns up in any message by chance.
const MIN_QUOTED_CHARS: usize = 3;

/// What becomes of an attempt.
pub enum Ruling {
    /// It went well, or the server or the model is at fault.
    Score,
    /// The environment may be at fault.
    TryAgain,
    /// The environment is at fault, and the user must mend it.
    Stop(anyhow::Error),
}

/// The row's own fault, or else the error that stops the run.
pub fn of_error(row: &str, error: anyhow::Error) -> Result<Unavailable> {
    with_row(row, error).downcast()
}

/// Names the row in an error that may be the row's, and says how to leave it out.
pub fn with_row(row: &str, error: anyhow::Error) -> anyhow::Error {
    if !error.is::<MayBeTheRow>() {
        return error;
    }
    Exit::Incomplete.because(format!(
        "row `{row}`: {error:#}\nIf only this row is refused, add `leave_out = [{}]` under [dataset]. \
         Finished cells are kept, and no new approval is needed.",
        Value::from(row)
    ))
}

/// What went wrong with an agent's program, if that is what ended an attempt.
pub fn agent_failure_in<T>(ending: &Result<T>) -> Option<String> {
    let AgentFailure(what) = ending.as_ref().err()?.downcast_ref()?;
    Some(what.clone())
}

/// `tries` counts this attempt too. The cell's folder must still be there, with all that it wrote.
pub fn of_attempt(attempt: &Attempt, tries: usize, work_area: &Path) -> Ruling {
    let stop =
        |shortage: Shortage| Ruling::Stop(Exit::Incomplete.because(shortage.advice(work_area)));
    // Even a server that answers may have indexed only half of the code.
    if machine::is_full(work_area) {
        return stop(Shortage::Disk);
    }
    if let Some(agent_failure) = &attempt.agent_failure {
        if tries < MAX_TRIES {
            return Ruling::TryAgain;
        }
        let advice = "`locarena doctor` tries the agent for free";
        let message = format!(
            "{agent_failure}\nIt failed {tries} times, and no cell is scored for that; {advice}."
        );
        return Ruling::Stop(MayBeTheRow(message).into());
    }
    let shortage = shortage_named_by(attempt);
    let is_suspect = shortage.is_some() || attempt.has_failed_server() && attempt.was_signalled;
    if is_suspect && tries < MAX_TRIES {
        return Ruling::TryAgain;
    }
    match shortage {
        Some(shortage) if shortage.is_credible(work_area) => stop(shortage),
        _ => Ruling::Score,
    }
}

fn shortage_named_by(attempt: &Attempt) -> Option<Shortage> {
    let log = &attempt.log;
    for call in log.steps.iter().filter_map(Step::as_call) {
        // A report may be about a full disk, and an error may quote the query.
        if call.is_error
            && Shortage::named_in(&call.arguments.to_string()).is_none()
            && let Some(shortage) = Shortage::named_in(&call.reply)
        {
            return Some(shortage);
        }
    }
    if !attempt.has_failed_server() {
        return None;
    }
    let mut complaints = attempt.start_faults.iter().chain([&log.stderr]);
    complaints.find_map(|complaint| Shortage::named_in(complaint))
}

/// How a server seems to have failed in the `calls` that a model made to it.
pub enum CallsRuling {
    Sound,
    Failed(Cause),
    /// Every call that fits its tool's schema failed. A call that is known to be good would tell whose fault that is.
    InDoubt {
        /// What holds if there is no such call.
        otherwise: Option<Cause>,
    },
}

pub fn of_calls(calls: &[&ToolStep], tools: &[Tool]) -> CallsRuling {
    if calls.iter().any(|call| call.server_died) {
        return CallsRuling::Failed(Cause::ServerDied);
    }
    let valid: Vec<_> = calls
        .iter()
        .filter(|call| fits_its_schema(call, tools))
        .collect();
    if valid.is_empty() || calls.iter().any(|call| !call.is_error) {
        return CallsRuling::Sound;
    }
    let is_unexplained = valid.iter().any(|call| !blames_an_argument(call));
    CallsRuling::InDoubt {
        otherwise: is_unexplained.then_some(Cause::AllCallsFailed),
    }
}

/// As "no such file: a.py" does.
fn blames_an_argument(call: &ToolStep) -> bool {
    let arguments = call.arguments.as_object().into_iter().flatten();
    arguments
        .filter_map(|(_, value)| value.as_str())
        .any(|value| value.len() >= MIN_QUOTED_CHARS && call.reply.contains(value))
}

/// Only the top level is checked, which is where models go wrong.
fn fits_its_schema(call: &ToolStep, tools: &[Tool]) -> bool {
    let Some(tool) = tools.iter().find(|tool| tool.name == call.tool) else {
        return false;
    };
    let schema = Value::from(tool.schema.clone());
    let required = schema["required"].as_array().into_iter().flatten();
    let has_required = required
        .filter_map(Value::as_str)
        .all(|name| !call.arguments[name].is_null());
    let mut arguments = call.arguments.as_object().into_iter().flatten();
    has_required
        && arguments.all(|(name, value)| match schema["properties"].get(name) {
            Some(property) => fits(value, property),
            None => schema["additionalProperties"] != false,
        })
}

fn fits(value: &Value, property: &Value) -> bool {
    if let Some(choices) = property["enum"].as_array() {
        return choices.contains(value);
    }
    match property["type"].as_str() {
        Some("string") => value.is_string(),
        Some("integer") => value.is_i64() || value.is_u64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some("object") => value.is_object(),
        _ => true,
    }
}
