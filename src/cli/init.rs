//! `init`: a short manifest, with the servers in it tried once.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::args::Init;
use super::import::{Imported, USUAL_PLACES};
use super::{Output, mine, rounds, trial};
use crate::config::Contestant;
use crate::support::error::require;
use crate::support::text::{count, first_line, one_line};
use crate::support::{files, secrets};

const HEAD: &str = r#"# A locarena round. `locarena doctor` checks it, and `locarena run` runs it.
attempts = 1
concurrency = 4

[evaluator]
# One search call and no model, which is free. For a model in a tool loop, replace the next
# line with `use = "cerebras"` (`locarena list presets` has more), and set a cap under [budget].
kind = "retrieval"

[budget]
max_usd = 5.0

[incumbent]
use = "text" # plain BM25, built in; "graph" is a higher bar
"#;

const NO_REPOSITORY: &str =
    "# Synthetic rows, to try the wiring. For real ones, replace this table with the lines that
# `locarena mine REPO --output rows.jsonl` prints.
[dataset]
embedded = true
";

/// The keys that are set, one to a line.
fn table(contestant: &Contestant) -> Result<String> {
    fn set_only(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| {
                !field.is_null() && ![json!([]), json!({}), json!(false), json!("")].contains(field)
            });
        }
    }
    let mut settings = json!(contestant);
    set_only(&mut settings["retrieve"]);
    settings["setup"]
        .as_array_mut()
        .into_iter()
        .flatten()
        .for_each(set_only);
    set_only(&mut settings);
    settings
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| Ok(format!("{key} = {}\n", toml::Value::try_from(value)?)))
        .collect()
}

/// Starts the server, and fills in the calls that it seems to need. Returns its tools' names.
async fn explore(server: &mut Imported) -> Result<Vec<String>> {
    server
        .withheld
        .iter()
        .for_each(|(name, value)| secrets::provide(name, value));
    // With a model, a contestant needs no `retrieve`; no request is ever sent to this one.
    let head = "id = \"init\"\ndataset.embedded = true\nincumbent = { name = \"-\", tools = [] }\nevaluator.use = \"llamacpp\"\n[challenger]\n";
    let round = rounds::inline(&format!("{head}{}", table(&server.contestant)?))?;
    let whole = round.manifest.challenger.clone().unwrap_or_default();
    let trial = trial::try_out(&round, "challenger", &whole).await?;
    if whole.retrieve.is_none() {
        server.contestant.retrieve = trial::propose_retrieve(&trial.tools);
        let setup = trial::propose_setup(&trial.tools)
            .map(|(tool, arguments)| json!({"tool": tool, "arguments": arguments}));
        server.contestant.setup = serde_json::from_value(setup.into_iter().collect())?;
    }
    Ok(trial.tools.into_iter().map(|tool| tool.name).collect())
}

fn servers(arguments: &Init) -> Result<Vec<Imported>> {
    let usual = || {
        USUAL_PLACES
            .iter()
            .map(PathBuf::from)
            .find(|path| path.is_file())
    };
    match arguments.from.clone().or_else(usual) {
        _ if !arguments.command.is_empty() => {
            let mut server = Imported::from_command(&arguments.command);
            server.contestant.name = server.contestant.preset.clone().unwrap_or("mine".into());
            Ok(vec![server])
        }
        Some(path) => Imported::from_file(&path, &arguments.server),
        None => Ok(Vec::new()),
    }
}

pub async fn init(arguments: Init) -> Result<Output> {
    let (output, folder) = (&arguments.output, files::parent(&arguments.output));
    require!(
        arguments.force || !output.exists(),
        "{} exists; give another --output, or --force to replace it",
        output.display()
    );
    secrets::load_dotenv(Path::new("."))?;
    let repository = arguments
        .repo
        .as_deref()
        .map(mine::open)
        .transpose()?
        .or_else(|| git2::Repository::open(".").ok());
    let (mut manifest, mut text, mut described, mut failure) =
        (HEAD.to_string(), String::new(), Vec::new(), None);
    for (at, mut server) in servers(&arguments)?.into_iter().enumerate() {
        if server.contestant.name == "text" {
            server.contestant.name = "text-imported".into();
        }
        let (tools, name) = (explore(&mut server).await, server.contestant.name.clone());
        match &tools {
            Ok(tools) => {
                text += &format!(
                    "{name} started, and has {}: {}\n",
                    count(tools.len(), "tool"),
                    tools.join(", ")
                )
            }
            Err(error) => {
                text += &format!("{name} did not start: {error:#}\n");
                failure = Some(format!(
                    "{name} did not start ({}); mend it in {}, then run `locarena doctor`",
                    first_line(&error.to_string()),
                    output.display()
                ));
            }
        }
        match (&server.contestant.preset, &server.contestant.retrieve) {
            (Some(preset), _) => server.remarks.push(format!("the preset `{preset}` supplies its other settings, `retrieve` among them")),
            (None, Some(retrieve)) => server.remarks.push(format!("`retrieve` proposes `{}` as the one search call; check its arguments", retrieve.tool)),
            (None, None) => server.remarks.push("no search tool was found; add `retrieve = { tool = \"...\", arguments = { query = \"{issue}\" } }`".into()),
        }
        manifest += if at == 0 {
            "\n[challenger]\n"
        } else {
            "\n[[contestants]]\n"
        };
        manifest.extend(
            server
                .remarks
                .iter()
                .map(|remark| format!("# Note: {}.\n", one_line(remark))),
        );
        manifest += &table(&server.contestant)?;
        text.extend(
            server
                .remarks
                .iter()
                .map(|remark| format!("  note: {remark}\n")),
        );
        described.push(json!({"name": name, "tools": tools.ok(), "retrieve": server.contestant.retrieve, "notes": server.remarks}));
    }
    if described.is_empty() {
        manifest += "\n[challenger]\nuse = \"graph\" # or your own server: command = [\"my-server\", \"{repo}\"]\n";
    }
    files::create_dir(folder)?;
    manifest += &format!(
        "\n{}",
        repository
            .as_ref()
            .map_or(NO_REPOSITORY.into(), |found| mine::manifest_lines(
                found,
                Path::new("rows.jsonl"),
                folder
            ))
    );
    files::write(output, manifest)?;
    let quoted = |path: &Path| {
        shlex::try_quote(&path.to_string_lossy())
            .map(String::from)
            .unwrap_or_default()
    };
    let mining = format!(
        "  locarena mine {} --output {}\n",
        quoted(arguments.repo.as_deref().unwrap_or(Path::new("."))),
        quoted(&output.with_file_name("rows.jsonl"))
    );
    text += &format!(
        "Wrote {0}. Next:\n{1}  locarena doctor {0}\n  locarena run {0}\n",
        quoted(output),
        if repository.is_some() { &mining } else { "" }
    );
    Ok(Output::new(
        json!({"manifest": output.display().to_string(), "servers": described}),
        secrets::scrub(&text),
    )
    .failing(failure))
}
