//! Runs cells: a fresh server in a private copy of the snapshot, an evaluator, and a record of what happened.

use std::collections::BTreeMap;

use anyhow::Result;

use super::journal::{CellKey, Event};
use super::row::PreparedRow;
use super::transcripts::{self, Saved};
use super::{Arena, Job};
use crate::bundle::{Mode, ServerRecord};
use crate::config::Contestant;
use crate::contestant::{CellFolder, IndexSharing, Launch, Server};
use crate::evaluator::{self, Offered, Step, Task, ToolStep, Transcript};
use crate::record::{Answer, Cause, Cell, Outcome, Replay, Timings, ToolUse};
use crate::support::{blocking, digest, files, text};

/// The tool that calls are counted under when they reach none.
const INVALID: &str = "(invalid calls)";
/// Copying a snapshot of fewer files is not worth waiting behind a server that is indexing.
const MIN_FILES_FOR_A_TURN: usize = 100;

/// All that an attempt leaves behind.
struct Attempt {
    answer: Answer,
    cause: Option<Cause>,
    saved: Saved,
    workspace: String,
    /// The paths that tool replies showed; none for an imported answer.
    shown: Option<Vec<String>>,
    prepare_ms: u64,
    server: Option<ServerRecord>,
    replay: Option<Replay>,
}

pub(super) async fn run(arena: &Arena, job: Job) -> Result<()> {
    let (row, contestant) = (&*job.row, &arena.plan.contestants[job.contestant]);
    let key = |attempt: &u32| CellKey::new(&row.record.id, &contestant.name, *attempt);
    if let Some(answers) = arena.predictions.get(&contestant.name) {
        let has_symbols = answers.values().any(|answer| answer.symbols.is_some());
        return job.attempts.iter().try_for_each(|attempt| {
            record(
                arena,
                row,
                key(attempt),
                imported(answers.get(&row.record.id), has_symbols),
            )
        });
    }
    let (mut folder, mut is_saved) = (
        arena
            .meter
            .unless_halted(new_place(arena, row, contestant))
            .await??,
        false,
    );
    for (done, attempt) in job.attempts.iter().enumerate() {
        match done {
            0 => {}
            _ if is_saved => arena.meter.unless_halted(folder.restore()).await??,
            _ => {
                std::mem::replace(&mut folder, new_place(arena, row, contestant).await?)
                    .remove()
                    .await
            }
        }
        let index = match () {
            () if is_saved => IndexSharing::Reuse,
            () if done + 1 < job.attempts.len() => IndexSharing::Keep,
            () => IndexSharing::Private,
        };
        let launch = Launch {
            round: &arena.plan.round,
            contestant,
            folder: &folder,
            turns: &arena.turns,
            index,
        };
        let (finished, kept) = attempt_at(arena, row, &key(attempt), launch).await?;
        is_saved |= kept;
        record(arena, row, key(attempt), finished)?;
    }
    // The last job of a row takes the row's snapshot with it, and removing either is slow.
    blocking(move || {
        drop((folder, job));
        Ok(())
    })
    .await
}

async fn new_place(
    arena: &Arena,
    row: &PreparedRow,
    contestant: &Contestant,
) -> Result<CellFolder> {
    let _turn = if row.files.len() >= MIN_FILES_FOR_A_TURN {
        Some(arena.turns.acquire().await)
    } else {
        None
    };
    arena
        .work_area
        .cell_folder(
            &row.folder_name(),
            Some(&*row.folder.path).filter(|_| !contestant.offers_no_tools()),
        )
        .await
}

fn imported(answer: Option<&Answer>, has_symbols: bool) -> Attempt {
    let cause = answer.is_none().then_some(Cause::NoPrediction);
    let mut answer = answer.cloned().unwrap_or_default();
    answer.symbols = answer.symbols.or(has_symbols.then(Vec::new));
    Attempt {
        answer,
        cause,
        saved: Saved::default(),
        workspace: String::new(),
        shown: None,
        prepare_ms: 0,
        server: None,
        replay: None,
    }
}

/// Also says whether the place was saved for later attempts.
async fn attempt_at(
    arena: &Arena,
    row: &PreparedRow,
    key: &CellKey,
    launch: Launch<'_>,
) -> Result<(Attempt, bool)> {
    let (folder, contestant, workspace) = (
        launch.folder,
        launch.contestant,
        launch.folder.repo.to_string_lossy().into_owned(),
    );
    let (mut server, started) = arena.meter.unless_halted(Server::start(launch)).await?;
    // Without a model there is nothing to pay for twice, and a reply can be megabytes long.
    let save = |index, step: &Step| {
        arena.model.iter().try_for_each(|_| {
            arena.emit(Event::Step {
                cell: key.clone(),
                index,
                step: step.clone(),
            })
        })
    };
    let earlier = arena.run.state().steps.remove(key).unwrap_or_default();
    let mut transcript = Transcript::new(
        earlier,
        &files::parent(&folder.repo).to_string_lossy(),
        &save,
    );
    let task = Task {
        repo: &row.record.repo,
        report: &row.report,
    };
    let seed = arena
        .plan
        .round
        .manifest
        .seed
        .wrapping_add(u64::from(key.attempt) - 1);
    let ending = match (&started, &arena.model) {
        (Err(fault), _) => Ok(Err(fault.cause)),
        (Ok(()), Some(model)) => {
            evaluator::with_model(&task, model, seed, &mut server, &mut transcript).await
        }
        (Ok(()), None) => {
            evaluator::without_model(
                &task,
                contestant.retrieve.as_ref(),
                &mut server,
                (&row.finder, &workspace),
                &mut transcript,
            )
            .await
        }
    };
    // The other cells must hear of a dead provider now, not after this server has had its time to end.
    ending
        .as_ref()
        .err()
        .into_iter()
        .for_each(|error| arena.halt(error));
    let (prepare_ms, tool_schema_sha256) = (
        server.preparation.as_millis() as u64,
        digest::of_value(&Offered::of(&server.tools).specs),
    );
    let described = ServerRecord {
        name: server.name.clone(),
        version: server.version.clone(),
        tools: server.tools.len(),
        tool_schema_sha256,
    };
    let (kept, stderr) = (server.kept_index, server.stop().await);
    let ending = ending?;
    let cause = ending.as_ref().err().copied();
    let mut answer = ending.unwrap_or_default();
    let calls: Vec<ToolStep> = transcript
        .calls()
        .filter(|call| !call.is_invalid)
        .map(|call| transcript.here(call))
        .collect();
    let shown = match arena.model {
        Some(_) => calls
            .iter()
            .filter(|call| !call.is_error)
            .flat_map(|call| row.finder.in_reply(&call.reply, &workspace))
            .map(String::from)
            .collect(),
        None => answer.files.clone(),
    };
    answer.symbols = answer.symbols.or(arena.model.as_ref().map(|_| Vec::new()));
    let server = started
        .is_ok()
        .then_some(described)
        .filter(|_| contestant.has_server());
    let last_error = || {
        calls
            .last()
            .filter(|_| cause.map(Cause::outcome) == Some(Outcome::ServerFailed))
            .map(|call| text::cut(&call.reply, 2000))
    };
    let fault = started.err().map(|fault| fault.detail).or_else(last_error);
    let replay = if arena.plan.mode == Mode::StabilityProbe {
        Some(replay(arena, row, launch, &calls).await?)
    } else {
        None
    };
    let saved = Saved {
        steps: transcript.finish(),
        fault,
        stderr,
    };
    Ok((
        Attempt {
            answer,
            cause,
            saved,
            workspace,
            shown: Some(shown),
            prepare_ms,
            server,
            replay,
        },
        kept,
    ))
}

/// Sends the same calls to a fresh server. What differs then is the server's own doing.
async fn replay(
    arena: &Arena,
    row: &PreparedRow,
    first: Launch<'_>,
    calls: &[ToolStep],
) -> Result<Replay> {
    let folder = new_place(arena, row, first.contestant).await?;
    let (mut server, started) = Server::start(Launch {
        folder: &folder,
        ..first
    })
    .await;
    let [then, now] = [first.folder, &folder]
        .map(|folder| files::parent(&folder.repo).to_string_lossy().into_owned());
    let max_chars = arena
        .model
        .as_ref()
        .map_or(usize::MAX, |model| model.settings.max_tool_output_chars);
    let (workspace, mut replay) = (first.folder.repo.to_string_lossy(), Replay::default());
    for call in calls.iter().filter(|_| started.is_ok()) {
        let mut arguments = call.arguments.clone();
        text::map_strings(&mut arguments, &|text| text.replace(&then, &now));
        let again = server
            .call(
                &call.tool,
                arguments.as_object().cloned().unwrap_or_default(),
            )
            .await;
        let again = text::cut(&again.text, max_chars).replace(&now, &then);
        replay.calls += 1;
        replay.different_text += u64::from(again != call.reply);
        replay.different_paths += u64::from(
            row.finder.in_reply(&again, &workspace) != row.finder.in_reply(&call.reply, &workspace),
        );
    }
    server.stop().await;
    folder.remove().await;
    Ok(replay)
}

fn record(arena: &Arena, row: &PreparedRow, key: CellKey, attempt: Attempt) -> Result<()> {
    let Attempt {
        answer,
        cause,
        saved,
        workspace,
        shown,
        prepare_ms,
        server,
        replay,
    } = attempt;
    if let (Some(fault), Some(cause)) = (&saved.fault, cause) {
        let stderr = crate::contestant::last_lines(&saved.stderr);
        let message = format!(
            "warning: {} failed on row `{}` ({cause}): {fault}{stderr}",
            key.contestant, key.row
        );
        arena
            .run
            .progress
            .warn_once(format!("{} {cause}", key.contestant), message);
    }
    let (mut tools, mut timings, mut replies) = (
        BTreeMap::<String, ToolUse>::new(),
        Timings {
            prepare_ms,
            ..Timings::default()
        },
        Vec::new(),
    );
    for step in &saved.steps {
        match step {
            Step::Model(reply) => replies.push(reply),
            Step::Tool(call) => {
                // A name that a model made up could be any text.
                let name = if call.is_invalid {
                    INVALID
                } else {
                    text::head(&call.tool, 100)
                };
                let used = ToolUse {
                    calls: 1,
                    errors: call.is_error.into(),
                    millis: call.millis,
                    reply_tokens: text::tokens_in(call.reply.len()),
                };
                tools.entry(name.to_string()).or_default().add(used);
                timings.tool_ms += call.millis;
            }
        }
    }
    timings.model_ms = replies.iter().map(|reply| reply.millis).sum();
    let exists = |path: &str| row.files.contains(path);
    let mut cell = Cell {
        outcome: cause.map_or(Outcome::Answered, Cause::outcome),
        cause,
        placed: row
            .gold
            .place(crate::score::normalize(&answer, &workspace, exists), exists),
        gold_seen: shown.as_ref().map(|shown| {
            row.gold
                .files
                .iter()
                .map(|gold| shown.contains(gold))
                .collect()
        }),
        metrics: BTreeMap::new(),
        has_model: shown.is_some() && arena.model.is_some(),
        usage: replies.iter().map(|reply| reply.usage).sum(),
        tool_calls: tools.values().map(|used| used.calls).sum(),
        tool_errors: tools.values().map(|used| used.errors).sum(),
        invalid_calls: tools.get(INVALID).map_or(0, |used| used.calls),
        transcript_sha256: String::new(),
        row: key.row,
        contestant: key.contestant,
        attempt: key.attempt,
        tools,
        timings,
        replay,
    };
    cell.transcript_sha256 = transcripts::write(&arena.run.folder, &cell, &row.report, saved)?;
    arena.emit(Event::CellDone {
        cell: Box::new(cell),
        server,
    })
}
