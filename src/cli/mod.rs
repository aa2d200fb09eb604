//! The command line: parses it, runs a command, and prints what comes back.

mod args;
mod cache;
mod checks;
mod doctor;
mod import;
mod init;
mod inspect;
mod list;
mod mine;
mod reports;
mod rounds;
mod self_test;
mod stand_in;
mod trial;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use serde_json::{Value, json};

use crate::bundle::Mode;
use crate::support::error::Exit;
use crate::support::{files, note, secrets, text};
use crate::{config, contestant, servers};
use args::{BuiltIn, Cli, Command};

/// What a command has to say. With `--json`, stdout is `json` and nothing else.
#[derive(Default)]
struct Output {
    json: Value,
    text: String,
    /// A check that failed, though there is still a result to print.
    failure: Option<anyhow::Error>,
}

impl Output {
    fn new(json: Value, text: impl Into<String>) -> Output {
        Output {
            json,
            text: text::printable(&text.into()),
            failure: None,
        }
    }

    /// A file's content: to `path`, or else to stdout as it is.
    fn document(content: String, mut json: Value, path: Option<&Path>) -> Result<Output> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Output {
                json,
                text: content,
                failure: None,
            });
        };
        files::write(path, content)?;
        json["output"] = path.display().to_string().into();
        Ok(Output::new(json, format!("Wrote {}\n", path.display())))
    }

    fn failing(self, reason: Option<String>) -> Output {
        Output {
            failure: reason.map(|reason| Exit::CheckFailed.because(reason)),
            ..self
        }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    // SAFETY: ignoring a signal installs no handler. Past a file size limit, a write then fails as on a full disk.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let result = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(anyhow::Error::from)
        .and_then(|runtime| {
            let result = runtime.block_on(run(cli.command));
            // A parse or a fetch that is still going has nobody to report to.
            runtime.shutdown_background();
            result
        });
    let mut output = result.unwrap_or_else(|error| Output {
        failure: Some(error),
        ..Output::default()
    });
    let failure = output.failure.take().map(|error| {
        (
            Exit::of(&error) as u8,
            secrets::scrub(&format!("{error:#}")),
        )
    });
    if let Some((code, message)) = &failure {
        output.json["error"] = json!(message);
        output.json["exit_code"] = json!(code);
    }
    let printed = if cli.json && !output.json.is_null() {
        format!("{:#}\n", output.json)
    } else {
        output.text
    };
    let written = std::io::stdout()
        .write_all(printed.as_bytes())
        .and_then(|()| std::io::stdout().flush());
    // A reader that has seen enough, such as `head`, is no failure.
    let unwritten = written
        .err()
        .filter(|error| error.kind() != std::io::ErrorKind::BrokenPipe);
    match failure.or(unwritten.map(|error| {
        (
            Exit::BadInput as u8,
            format!("can't write the output: {error}"),
        )
    })) {
        Some((code, message)) => {
            note(format!("error: {message}"));
            ExitCode::from(code)
        }
        None => ExitCode::SUCCESS,
    }
}

async fn run(command: Command) -> Result<Output> {
    match command {
        Command::Demo { out, gates } => rounds::demo(out, gates).await,
        Command::Init(arguments) => init::init(arguments).await,
        Command::Mine(arguments) => mine::mine(arguments),
        Command::Doctor { round } => doctor::doctor(&round).await,
        Command::Validate { round } => inspect::validate(&round),
        Command::ValidateDataset { files } => inspect::validate_dataset(&files),
        Command::MaterializeDataset { round, output } => {
            inspect::materialize(&round, output.as_deref()).await
        }
        Command::LiveSmoke(run) => rounds::run(run, Mode::LiveSmoke).await,
        Command::RealLcaSmoke(run) => rounds::run(run, Mode::RealLcaSmoke).await,
        Command::EvaluateN(run) => rounds::run(run, Mode::EvaluateN).await,
        Command::EvaluateMatrix(run) => rounds::run(run, Mode::EvaluateMatrix).await,
        Command::StabilityProbe(run) => rounds::run(run, Mode::StabilityProbe).await,
        Command::EstimateCost(cost) => rounds::estimate(cost, false).await,
        Command::ApproveCost(cost) => rounds::estimate(cost, true).await,
        Command::Merge { shards, out, gates } => rounds::merge(&shards, out, gates),
        Command::Judge { bundle, round, out } => rounds::judge(&bundle, &round, out).await,
        Command::ValidateBundle { folders } => reports::validate(&folders),
        Command::Report(arguments) => reports::report(arguments),
        Command::Leaderboard { format, output } => reports::leaderboard(format, output.as_deref()),
        Command::Graph { folder, edges } => inspect::graph(&folder, edges),
        Command::List { what } => list::list(what),
        Command::Cache { action } => cache::cache(action),
        Command::SelfTest { round } => self_test::self_test(round.as_deref()),
        Command::Serve {
            server: BuiltIn::Text,
            root,
            ..
        } => servers::serve_text(&root).await.map(|()| Output::default()),
        Command::Serve {
            server: BuiltIn::Graph,
            root,
            policy,
            without,
        } => servers::serve_graph(&root, servers::Policy::load(policy.as_deref(), &without)?)
            .await
            .map(|()| Output::default()),
        Command::Schema => {
            let schema = json!(schemars::schema_for!(config::Manifest));
            Output::document(files::pretty_json(&schema)?, schema, None)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "locarena", &mut script);
            let script = String::from_utf8(script)?;
            Output::document(script.clone(), json!({"script": script}), None)
        }
        Command::Reap { folder } => contestant::reap(&folder).map(|()| Output::default()),
    }
}
