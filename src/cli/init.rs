//! `init`: a short manifest, with the servers in it tried once.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::args::Init;
use super::driver::{self, Driver};
use super::import::{Imported, USUAL_PLACES};
use super::project::Project;
use super::{Output, guess, mine, rounds, trial};
use crate::config::{Contestant, Retrieve};
use crate::support::error::require;
use crate::support::text::{count, first_line, one_line};
use crate::support::{files, secrets};

const NO_REPOSITORY: &str =
    "# Synthetic rows, to try the wiring. For real ones, replace this table with the lines that
# `locarena mine REPO --output rows.jsonl` prints.
[dataset]
embedded = true
";

const NO_SERVER: &str = r#"
[challenger]
use = "graph" # or your own server: command = ["my-server", "{repo}"]
"#;

/// With a model, a contestant needs no `retrieve`; no request is ever sent to this one.
const TRIAL_HEAD: &str = r#"id = "init"
dataset.embedded = true
incumbent = { name = "-", tools = [] }
evaluator.use = "llamacpp"
[challenger]
"#;

fn remove_unset_keys(value: &mut Value) {
    let unset = [Value::Null, json!([]), json!({}), json!(false), json!("")];
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !unset.contains(field));
    }
}

/// The keys that are set, one to a line.
fn table(contestant: &Contestant) -> Result<String> {
    let mut settings = json!(contestant);
    remove_unset_keys(&mut settings["retrieve"]);
    if let Some(calls) = settings["setup"].as_array_mut() {
        for call in calls {
            remove_unset_keys(call);
        }
    }
    remove_unset_keys(&mut settings);

    let mut lines = String::new();
    if let Some(fields) = settings.as_object() {
        for (key, value) in fields {
            lines += &format!("{key} = {}\n", toml::Value::try_from(value)?);
        }
    }
    Ok(lines)
}

/// Starts the server, and fills in the calls that it seems to need. Returns its tools' names.
async fn explore(server: &mut Imported) -> Result<Vec<String>> {
    for (name, value) in &server.withheld {
        secrets::provide(name, value);
    }
    let round = rounds::inline(&format!("{TRIAL_HEAD}{}", table(&server.contestant)?))?;
    let with_preset = round.manifest.challenger.clone().unwrap_or_default();
    let trial = trial::try_out(&round, "challenger", &with_preset).await?;
    if with_preset.retrieve.is_none() {
        server.contestant.retrieve = guess::propose_search(&trial.tools).map(Retrieve::One);
        let mut setup = Vec::new();
        if let Some((tool, arguments)) = guess::propose_setup(&trial.tools) {
            setup.push(json!({"tool": tool, "arguments": arguments}));
        }
        server.contestant.setup = serde_json::from_value(Value::Array(setup))?;
    }
    Ok(trial.tools.into_iter().map(|tool| tool.name).collect())
}

fn servers(arguments: &Init, project: &Project) -> Result<Vec<Imported>> {
    if !arguments.command.is_empty() {
        let mut server = Imported::from_command(&arguments.command, project);
        server.contestant.name = server.contestant.preset.clone().unwrap_or("mine".into());
        return Ok(vec![server]);
    }
    let usual_place = || {
        USUAL_PLACES
            .iter()
            .map(PathBuf::from)
            .find(|path| path.is_file())
    };
    match arguments.from.clone().or_else(usual_place) {
        Some(path) => Imported::from_file(&path, &arguments.server, project),
        None => Ok(Vec::new()),
    }
}

fn remark_on_retrieve(contestant: &Contestant) -> String {
    if let Some(preset) = &contestant.preset {
        return format!("the preset `{preset}` supplies its other settings, `retrieve` among them");
    }
    if let Some(call) = contestant.search_calls().first() {
        let tool = &call.tool;
        return format!("`retrieve` proposes `{tool}` as the one search call; check its arguments");
    }
    let example = r#"retrieve = { tool = "...", arguments = { query = "{issue}" } }"#;
    format!("no search tool was found; add `{example}`")
}

/// The manifest so far, and what there is to tell of the servers in it.
struct Draft {
    driver: Driver,
    manifest: String,
    text: String,
    servers: Vec<Value>,
    failure: Option<String>,
}

impl Draft {
    async fn add_server(&mut self, mut server: Imported, output: &Path) -> Result<()> {
        let incumbent = self.driver.incumbent();
        if server.contestant.name == incumbent {
            server.contestant.name += "-imported";
        }
        let tools = explore(&mut server).await;
        let name = &server.contestant.name;
        match &tools {
            Ok(tools) => {
                let how_many = count(tools.len(), "tool");
                self.text += &format!("{name} started, and has {how_many}: {}\n", tools.join(", "));
            }
            Err(error) => {
                self.text += &format!("{name} did not start: {error:#}\n");
                self.failure = Some(format!(
                    "{name} did not start ({}); mend it in {}, then run `locarena doctor`",
                    first_line(&error.to_string()),
                    output.display()
                ));
            }
        }
        match self.driver {
            Driver::OneCall => server.remarks.push(remark_on_retrieve(&server.contestant)),
            Driver::Model => server.contestant.with = vec![incumbent.into()],
            Driver::Agent => {}
        }

        if self.servers.is_empty() {
            self.manifest += "\n[challenger]\n";
        } else {
            self.manifest += "\n[[contestants]]\n";
        }
        for remark in &server.remarks {
            self.manifest += &format!("# Note: {}.\n", one_line(remark));
            self.text += &format!("  note: {remark}\n");
        }
        self.manifest += &table(&server.contestant)?;
        self.servers.push(json!({
            "name": name,
            "tools": tools.ok(),
            "retrieve": server.contestant.retrieve,
            "notes": server.remarks,
        }));
        Ok(())
    }
}

fn shell_quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy())
        .map(String::from)
        .unwrap_or_default()
}

fn next_steps(arguments: &Init, driver: Driver, has_repository: bool) -> String {
    let manifest = shell_quoted(&arguments.output);
    let mut text = format!("Wrote {manifest}. Next:\n");
    if has_repository {
        let repository = shell_quoted(arguments.repo.as_deref().unwrap_or(Path::new(".")));
        let rows = shell_quoted(&arguments.output.with_file_name("rows.jsonl"));
        text += &format!("  locarena mine {repository} --output {rows}\n");
    }
    text += &format!("  locarena doctor {manifest}\n");
    if driver != Driver::OneCall {
        text += &format!("  locarena approve-cost {manifest}\n");
    }
    text += &format!("  locarena run {manifest}\n");
    text
}

pub async fn init(arguments: Init) -> Result<Output> {
    let output = &arguments.output;
    require!(
        arguments.force || !output.exists(),
        "{} exists; give another --output, or --force to replace it",
        output.display()
    );
    secrets::load_dotenv(Path::new("."))?;
    let repository = match &arguments.repo {
        Some(path) => Some(mine::open(path)?),
        None => git2::Repository::open(".").ok(),
    };

    let (driver, manifest) = driver::opening_of_manifest(&arguments)?;
    let mut draft = Draft {
        driver,
        manifest,
        text: String::new(),
        servers: Vec::new(),
        failure: None,
    };
    for server in servers(&arguments, &Project::of(repository.as_ref()))? {
        draft.add_server(server, output).await?;
    }
    if draft.servers.is_empty() {
        draft.manifest += NO_SERVER;
        if driver == Driver::Model {
            draft.manifest += "with = [\"grep\"]\n";
        }
    }

    let folder = files::parent(output);
    files::create_dir(folder)?;
    let dataset = match &repository {
        Some(repository) => mine::manifest_lines(repository, Path::new("rows.jsonl"), folder),
        None => NO_REPOSITORY.into(),
    };
    files::write(output, format!("{}\n{dataset}", draft.manifest))?;

    let text = draft.text + &next_steps(&arguments, draft.driver, repository.is_some());
    let json = json!({"manifest": output.display().to_string(), "servers": draft.servers});
    Ok(Output::new(json, secrets::scrub(&text)).failing(draft.failure))
}
