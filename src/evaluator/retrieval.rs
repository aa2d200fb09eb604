//! The `retrieval` evaluator: one call, and the paths of its reply in order.

use anyhow::Result;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::echo::without_echoes;
use super::finder::{unescaped, without_colours};
use super::{Ending, Evaluator, Kind, Sighting, Task, Transcript};
use crate::config::{Abilities, Arguments, Retrieve};
use crate::contestant::{Server, Toolbox};
use crate::record::{Answer, Cause};
use crate::support::text;

pub const KIND: Kind = Kind {
    abilities: Abilities {
        uses_model: false,
        needs_retrieve: true,
        names_symbols: false,
        is_agent: false,
    },
    prompt: |_| None,
    build: |_| Ok(Box::new(Retrieval)),
};

const MAX_REPLY_CHARS: usize = 4 << 20;

pub struct Retrieval;

impl Evaluator for Retrieval {
    fn attempt<'a>(
        &'a self,
        task: &'a Task<'a>,
        toolbox: &'a mut Toolbox,
        transcript: &'a mut Transcript<'_>,
    ) -> LocalBoxFuture<'a, Result<Ending>> {
        search(task, toolbox, transcript).boxed_local()
    }

    fn shown(&self, _: &Task<'_>, _: &Transcript<'_>, answer: &Answer) -> Vec<Sighting> {
        let paths = answer.files.iter().cloned();
        paths.map(|path| Sighting { path, tokens: 0 }).collect()
    }

    fn cut(&self, reply: &str) -> String {
        text::cut(reply, MAX_REPLY_CHARS)
    }
}

async fn search(
    task: &Task<'_>,
    toolbox: &mut Toolbox,
    transcript: &mut Transcript<'_>,
) -> Result<Ending> {
    let Some(retrieve) = task.retrieve else {
        return Ok(Err(Cause::NoTools));
    };
    if toolbox.own.name.is_none() && toolbox.own.tools.is_empty() {
        return Ok(Err(Cause::NoTools));
    }
    let arguments = search_arguments(retrieve, &toolbox.own, task.report);
    let queries = queries_in(retrieve, &arguments);

    let step = transcript
        .call(toolbox, &retrieve.tool, Ok(arguments), |reply| {
            Retrieval.cut(reply)
        })
        .await?;
    if step.server_died {
        return Ok(Err(Cause::ServerDied));
    }
    if step.is_error {
        return Ok(Err(Cause::AllCallsFailed));
    }
    let ranked = match &retrieve.pattern {
        Some(pattern) => matches_of(
            pattern,
            &without_echoes(without_colours(&step.reply), &queries),
        )?,
        None => without_echoes(unescaped(&step.reply), &queries),
    };
    let files = task
        .finder
        .find(&ranked, task.workspace)
        .into_iter()
        .map(String::from)
        .collect();
    Ok(Ok(Answer {
        files,
        ..Answer::default()
    }))
}

pub fn search_arguments(retrieve: &Retrieve, server: &Server, report: &str) -> Arguments {
    let limit = retrieve.max_query_chars.unwrap_or(usize::MAX);
    let mut variables = server.variables.clone();
    variables.set("issue", text::head(report, limit));
    variables.set("title", text::head(text::first_line(report), limit));
    variables.fill_arguments(&retrieve.arguments)
}

/// The text of the arguments that carry the report.
fn queries_in(retrieve: &Retrieve, arguments: &Arguments) -> Vec<String> {
    let mut queries = Vec::new();
    for (name, template) in &retrieve.arguments {
        let template = template.to_string();
        if template.contains("{issue}") || template.contains("{title}") {
            queries.push(unescaped(
                &Value::from([arguments[name].clone()]).to_string(),
            ));
        }
    }
    queries
}

/// A line for each match of `pattern`: its first group, if it has one.
fn matches_of(pattern: &str, reply: &str) -> Result<String> {
    let pattern = regex::Regex::new(pattern)?;
    let picked = pattern
        .captures_iter(reply)
        .filter_map(|found| Some(found.get(1).or(found.get(0))?.as_str()));
    Ok(picked.collect::<Vec<_>>().join("\n"))
}
