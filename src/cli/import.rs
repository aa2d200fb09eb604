//! Reads servers from a command line, or from the JSON of Claude, Cursor or VS Code, leaving their secrets behind.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::project::Project;
use crate::config::Contestant;
use crate::config::presets::Presets;
use crate::support::error::{refuse, require};
use crate::support::text::{self, pattern};
use crate::support::{files, paths, secrets};

pub const USUAL_PLACES: [&str; 3] = [".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json"];
const MAX_NESTING: usize = 64;

#[derive(Default)]
pub struct Imported {
    /// As it is written to the manifest.
    pub contestant: Contestant,
    /// The values of what is passed by name, so that the server can be tried now.
    pub withheld: BTreeMap<String, String>,
    /// What the user has to know or do.
    pub remarks: Vec<String>,
}

/// The preset of the program that `command` runs, whose settings are the best that we know for it.
fn preset_for(command: &[String]) -> Option<&'static str> {
    let packages: Vec<String> = command.iter().map(|word| package_name(word)).collect();
    let is_in_command = |word: &String| packages.contains(&package_name(word));
    for name in Presets::Servers.names() {
        let Some(preset) = server_preset(name) else {
            continue;
        };
        for (program, launcher) in &preset.launchers {
            if is_in_command(program) || launcher.last().is_some_and(is_in_command) {
                return Some(name);
            }
        }
    }
    None
}

fn server_preset(name: &str) -> Option<Contestant> {
    let table = Presets::Servers.get(name).ok()?;
    table.try_into().ok()
}

/// A program or package without its folder, scope and version.
fn package_name(word: &str) -> String {
    let unversioned = pattern!(r"(.)(@|==)[^/]*$").replace(word, "$1");
    paths::file_name(&unversioned).to_string()
}

impl Imported {
    pub fn from_command(command: &[String], project: &Project) -> Imported {
        let mut imported = Imported::default();
        let secret_values = secrets::in_command(command);
        for word in command {
            let mut word = word.clone();
            for secret in &secret_values {
                word = word.replace(secret, "REMOVED");
            }
            imported.contestant.command.push(project.with_repo(&word));
        }
        if !secret_values.is_empty() {
            imported.remark("what looked like a secret in `command` now reads REMOVED; give it through `pass_env`");
        }
        let has_editor_variable = |word: &String| pattern!(r"\$\{\w+:").is_match(word);
        if imported.contestant.command.iter().any(has_editor_variable) {
            imported
                .remark("`command` has an editor's ${...} variable, which locarena doesn't fill");
        }
        imported.contestant.preset = preset_for(command).map(String::from);
        imported
    }

    pub fn from_file(path: &Path, only: &[String], project: &Project) -> Result<Vec<Imported>> {
        let settings = read_settings(path)?;
        let entries = server_entries(&settings, project)?;
        let names: Vec<&String> = entries.iter().map(|(name, _)| *name).collect();
        require!(
            !names.is_empty(),
            "{} has no server under `mcpServers` or `servers`",
            path.display()
        );
        for name in only {
            require!(
                names.contains(&name),
                "--server: {} has no `{name}`; {}",
                path.display(),
                text::suggest(name, &names)
            );
        }

        let mut servers = Vec::new();
        for (name, entry) in entries {
            let is_wanted = if only.is_empty() {
                entry["disabled"] != true
            } else {
                only.contains(name)
            };
            if is_wanted {
                let server = Imported::from_entry(name, entry, project)
                    .with_context(|| path.display().to_string())?;
                servers.push(server);
            }
        }
        Ok(servers)
    }

    fn from_entry(name: &str, entry: &Value, project: &Project) -> Result<Imported> {
        let mut imported = Imported::from_command(&command_of(entry, project), project);
        imported.contestant.name = text::one_line(text::head(name, 100));
        if entry["envFile"].is_string() {
            imported.remark(
                "`envFile` is not read; put its variables in .env, and list them in `pass_env`",
            );
        }
        if let Some(variables) = entry["env"].as_object() {
            for (variable, value) in variables {
                imported.add_variable(variable, project.with_repo(&text_of(value)));
            }
        }
        if let Some(headers) = entry["headers"].as_object() {
            for (header, value) in headers {
                imported.add_header(name, header, &text_of(value));
            }
        }
        if let Some(url) = entry["url"].as_str().or(entry["serverUrl"].as_str()) {
            imported.set_url(url);
            if entry["type"] == "sse" {
                imported.remark("the old HTTP+SSE transport is not supported; use the server's streamable HTTP address");
            }
        }
        require!(
            imported.contestant.has_server(),
            "the server `{name}` has neither `command` nor `url`"
        );
        Ok(imported)
    }

    fn remark(&mut self, remark: &str) {
        self.remarks.push(remark.to_string());
    }

    fn add_variable(&mut self, variable: &str, value: String) {
        // Only a switch or the project's folder is surely no secret.
        let harmless = pattern!(r"^([A-Za-z]{0,7}|[0-9.]{1,6}|\{repo\}[\w./-]*)$");
        if !secrets::is_secret_name(variable) && harmless.is_match(&value) {
            self.contestant.env.insert(variable.into(), value);
        } else {
            self.contestant.pass_env.push(variable.into());
            self.pass_by_name(variable.into(), &value);
        }
    }

    fn add_header(&mut self, server: &str, header: &str, value: &str) {
        let variable = text::slug(&format!("MCP_{server}_{header}"))
            .replace('-', "_")
            .to_uppercase();
        self.contestant
            .headers_env
            .insert(header.into(), variable.clone());
        self.pass_by_name(variable, value);
    }

    fn set_url(&mut self, url: &str) {
        let without_query = url.split('?').next().unwrap_or_default();
        let bare = pattern!(r"://[^/@]+@").replace(without_query, "://");
        if bare != url {
            self.remark("the address is given without its query and password; use `headers_env` for secrets");
        }
        self.contestant.url = Some(bare.into_owned());
    }

    fn pass_by_name(&mut self, variable: String, value: &str) {
        let source = match pattern!(r"\$\{[\w:-]+\}").find(value) {
            Some(reference) => format!(" ({})", reference.as_str()),
            None => String::new(),
        };
        self.remarks.push(format!(
            "set {variable} in the environment or in .env; its value{source} was not copied"
        ));
        if !value.contains("${") {
            secrets::hide(value);
            self.withheld.insert(variable, value.into());
        }
    }
}

fn read_settings(path: &Path) -> Result<Value> {
    let content = files::read_text(path, 64 * files::MIB)?;
    let strict_error = match serde_json::from_str(&content) {
        Ok(settings) => return Ok(settings),
        Err(error) => error,
    };
    // VS Code allows comments and trailing commas. The reader's own message could quote a secret.
    if nesting_depth(&content) <= MAX_NESTING
        && let Ok(settings) = json5::from_str(&content)
    {
        return Ok(settings);
    }
    let line = strict_error.line();
    refuse!("{}:{line}: this is not JSON", path.display())
}

fn nesting_depth(json: &str) -> usize {
    let mut depth: usize = 0;
    let mut deepest = 0;
    for byte in json.bytes() {
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Each server's name and entry, wherever an editor keeps them.
fn server_entries<'a>(
    settings: &'a Value,
    project: &Project,
) -> Result<Vec<(&'a String, &'a Value)>> {
    let here = std::env::current_dir()?.display().to_string();
    let clone = project.folder().display().to_string();
    let projects = &settings["projects"];
    let own = projects.get(here).unwrap_or(&projects[clone]);
    let sections = [
        &settings["mcpServers"],
        &settings["servers"],
        &settings["mcp"]["servers"],
        &own["mcpServers"],
    ];
    let servers = sections.into_iter().filter_map(Value::as_object);
    Ok(servers.flatten().collect())
}

fn command_of(entry: &Value, project: &Project) -> Vec<String> {
    let mut command = Vec::new();
    if let Some(program) = entry["command"].as_str() {
        let may_be_whole_line = entry["args"].is_null() && !Path::new(program).exists();
        if may_be_whole_line && let Some(words) = shlex::split(program) {
            command.extend(words);
        } else {
            command.push(program.to_string());
        }
    }
    if let Some(arguments) = entry["args"].as_array() {
        command.extend(arguments.iter().map(text_of));
    }
    // A server here starts in the snapshot, so what it found in its own folder needs a whole path.
    if let Some(cwd) = entry["cwd"].as_str() {
        let folder = project
            .with_repo(cwd)
            .replace("{repo}", &project.folder().to_string_lossy());
        for word in &mut command {
            if let Ok(path) = Path::new(&folder).join(&word).canonicalize()
                && path.is_file()
            {
                *word = path.display().to_string();
            }
        }
    }
    command
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
