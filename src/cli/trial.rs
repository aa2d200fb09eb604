//! Starts a contestant on the embedded row and makes one search, for `init` and `doctor`.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::config::{Arguments, Contestant, Retrieve, Round};
use crate::contestant::{self, IndexSharing, Launch, Server, Tool, WorkArea};
use crate::demo;
use crate::evaluator::{Evaluator, Retrieval, Task, Transcript};
use crate::runner::row::PreparedRow;
use crate::snapshot::Repositories;
use crate::support::text::{self, pattern};

pub struct Trial {
    pub tools: Vec<Tool>,
    pub seconds: f64,
    /// The tool that was tried, and how many of the row's files its reply named.
    pub search: Option<(String, Result<usize>)>,
}

/// An error says why the server didn't start, and what to do about it.
pub async fn try_out(round: &Round, key: &str, contestant: &Contestant) -> Result<Trial> {
    contestant::check_launchable(round, key, contestant)?;
    let (work_area, turns) = (WorkArea::open()?, Semaphore::new(1));
    let row = demo::rows()?
        .into_iter()
        .next()
        .context("there is no embedded row")?;
    let row = PreparedRow::of(&row, &Repositories::default(), &work_area, false).await?;
    let folder = work_area
        .cell_folder(&row.folder_name(), Some(&row.folder.path))
        .await?;
    let (mut server, started) = Server::start(Launch {
        round,
        contestant,
        folder: &folder,
        turns: &turns,
        index: IndexSharing::Private,
    })
    .await;
    let mut search = None;
    if let Some(retrieve) = contestant
        .retrieve
        .clone()
        .or_else(|| propose_retrieve(&server.tools))
        .filter(|_| started.is_ok())
    {
        let task = Task {
            repo: &row.record.repo,
            report: &row.report,
            seed: 0,
            retrieve: Some(&retrieve),
            finder: &row.finder,
            workspace: &folder.repo.to_string_lossy(),
        };
        let mut transcript = Transcript::new(Vec::new(), "", &|_, _| Ok(()));
        let ending = Retrieval
            .attempt(&task, &mut server, &mut transcript)
            .await?;
        let calls = transcript.calls();
        let said = calls.last().map_or("the server has no tools", |call| {
            text::head(&call.reply, 400)
        });
        let found = ending
            .map(|answer| answer.files.len())
            .map_err(|_| anyhow!("{said}"));
        search = Some((retrieve.tool, found));
    }
    let trial = Trial {
        tools: server.tools.clone(),
        seconds: server.preparation.as_secs_f64(),
        search,
    };
    let stderr = server.stop().await;
    match started {
        Ok(()) => Ok(trial),
        Err(fault) => bail!(
            "{}{}\nMend [{key}] in the manifest. A server gets no variable but those in `env` and `pass_env`, and starts in the checked-out repository.",
            fault.detail,
            contestant::last_lines(&stderr)
        ),
    }
}

/// Arguments for a tool's required parameters, and for its query if `asks`; none if one can't be guessed.
fn guess_arguments(tool: &Tool, asks: bool) -> Option<Arguments> {
    let schema = Value::Object(tool.schema.clone());
    let (properties, required) = (
        schema["properties"].as_object()?,
        schema["required"].as_array().cloned().unwrap_or_default(),
    );
    let is_query = |name: &&String| {
        pattern!(
            r"(?i)^(q|.*quer(y|ies)|question|issue|task|prompt|text|search.*|keywords?|terms?|pattern|regex)$"
        )
        .is_match(name)
    };
    let is_needed = |name: &&String| required.contains(&json!(name));
    let query = properties
        .keys()
        .filter(is_query)
        .min_by_key(|name| !is_needed(name))
        .filter(|_| asks);
    let is_place = |name: &String| {
        pattern!(r"(?i)^(\w*_)?(path|dir|directory|folder|root|repo|repository|project|workspace|cwd)(_?(path|dir|root))?$").is_match(name) && !name.contains("file")
    };
    let guess = |name: &String| match () {
        () if Some(name) == query && properties[name]["type"] == "array" => {
            Some(json!(["{title}"]))
        }
        () if Some(name) == query => Some(json!(if pattern!("(?i)pattern|regex|keyword|term")
            .is_match(name)
        {
            "{title}"
        } else {
            "{issue}"
        })),
        () if is_place(name) => Some(json!("{repo}")),
        () => properties[name]
            .get("default")
            .or(properties[name]["enum"].get(0))
            .cloned()
            .or((properties[name]["type"] == "integer").then(|| json!(10))),
    };
    let arguments = properties
        .keys()
        .filter(|name| is_needed(name) || Some(*name) == query)
        .map(|name| Some((name.clone(), guess(name)?)));
    arguments
        .collect::<Option<_>>()
        .filter(|_| query.is_some() == asks)
}

/// Only tools that sound like a search are ever tried, since the others may change things.
pub fn propose_retrieve(tools: &[Tool]) -> Option<Retrieve> {
    let searches =
        pattern!("(?i)search|find|explore|resolve|query|retriev|locate|lookup|grep|context|ask");
    let changes = pattern!("(?i)replace|write|edit|delete|remove|create|update|exec");
    let candidates = tools.iter().filter(|tool| {
        !changes.is_match(&tool.name)
            && (searches.is_match(&tool.name) || searches.is_match(&tool.description))
    });
    let fit = |(tool, arguments): &(&Tool, Arguments)| {
        (
            !searches.is_match(&tool.name),
            !arguments.values().any(|value| value == "{issue}"),
            arguments.len(),
        )
    };
    let (tool, arguments) = candidates
        .filter_map(|tool| Some((tool, guess_arguments(tool, true)?)))
        .min_by_key(fit)?;
    let limit = arguments
        .keys()
        .find_map(|name| tool.schema.get("properties")?[name]["maxLength"].as_u64());
    Some(Retrieve {
        tool: tool.name.clone(),
        arguments,
        max_query_chars: limit.map(|limit| limit as usize),
        pattern: None,
    })
}

/// A tool that must be told to index the folder first.
pub fn propose_setup(tools: &[Tool]) -> Option<(&str, Arguments)> {
    let indexers = tools.iter().filter(|tool| {
        pattern!("(?i)^(index|set_project|activate_project)|(build|create)_index")
            .is_match(&tool.name)
    });
    indexers
        .filter_map(|tool| Some((&*tool.name, guess_arguments(tool, false)?)))
        .find(|(_, arguments)| arguments.values().any(|value| value == "{repo}"))
}
