//! Finds out whether a cell's servers work, where a model's calls leave that in doubt.

use std::collections::BTreeMap;

use super::blame::{self, CallsRuling};
use crate::evaluator::search_arguments;
use locarena_base::record::{Cause, ToolStep};
use locarena_config::Retrieve;
use locarena_host::{Launch, Toolbox};

pub async fn failed_companions(
    toolbox: &mut Toolbox,
    launch: Launch<'_>,
    calls: &[ToolStep],
    report: &str,
) -> BTreeMap<String, Cause> {
    let mut failed = BTreeMap::new();
    // None was started if the contestant's own server failed to.
    let started = 0..toolbox.companions.len();
    for (at, companion) in started.zip(launch.round.companions_of(launch.contestant)) {
        let retrieve = companion.retrieve.as_ref();
        let cause = match &toolbox.companions[at].failure {
            Some(failure) => Some(failure.cause),
            None => failure_in_calls(toolbox, Some(at), calls, retrieve, report).await,
        };
        if let Some(cause) = cause {
            failed.insert(companion.name.clone(), cause);
        }
    }
    failed
}

/// How a server failed in a model's calls, if it did: a companion, by position, or else the contestant's own.
pub async fn failure_in_calls(
    toolbox: &mut Toolbox,
    companion: Option<usize>,
    calls: &[ToolStep],
    retrieve: Option<&Retrieve>,
    report: &str,
) -> Option<Cause> {
    let name = companion.map(|at| &toolbox.companions[at].name);
    let its_calls: Vec<&ToolStep> = calls
        .iter()
        .filter(|call| call.companion.as_ref() == name)
        .collect();
    if its_calls.is_empty() {
        return None;
    }
    let otherwise = match blame::of_calls(&its_calls, &toolbox.tools()) {
        CallsRuling::Sound => return None,
        CallsRuling::Failed(cause) => return Some(cause),
        CallsRuling::InDoubt { otherwise } => otherwise,
    };
    let Some(search) = retrieve.and_then(|retrieve| retrieve.calls().first()) else {
        return otherwise;
    };
    let server = match companion {
        Some(at) => &mut toolbox.companions[at].server,
        None => &mut toolbox.own,
    };
    let arguments = search_arguments(search, server, report);
    let reply = server.call(&search.tool, arguments).await;
    reply.is_error.then_some(Cause::AllCallsFailed)
}
