//! Reads servers from a command line, or from the JSON of Claude, Cursor or VS Code, leaving their secrets behind.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::config::Contestant;
use crate::config::presets::Presets;
use crate::support::error::{OrRefuse, require};
use crate::support::text::{self, pattern};
use crate::support::{files, secrets};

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

/// An editor's name for the project's folder is our `{repo}`, unless it leads to the server's own script.
fn with_repo(text: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let text = text.replace(
        "${userHome}",
        &dirs::home_dir().unwrap_or_default().to_string_lossy(),
    );
    let project = pattern!(r"\$\{(workspaceFolder|workspaceRoot|CLAUDE_PROJECT_DIR)\}");
    let own = project
        .replace_all(&text, regex::NoExpand(&here.to_string_lossy()))
        .into_owned();
    match Path::new(&own) {
        path if path == here => "{repo}".into(),
        path if path.is_file() => own,
        _ => project.replace_all(&text, "{repo}").into(),
    }
}

/// The preset of the program that `command` runs, whose settings are the best that we know for it.
fn preset_for(command: &[String]) -> Option<&'static str> {
    let package = |word: &str| {
        pattern!(r"(.)(@|==)[^/]*$")
            .replace(word, "$1")
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_string()
    };
    Presets::Servers.names().into_iter().find(|name| {
        let preset = Presets::Servers
            .get(name)
            .ok()
            .and_then(|table| table.try_into::<Contestant>().ok())
            .unwrap_or_default();
        let mut known = preset
            .launchers
            .iter()
            .flat_map(|(program, launcher)| launcher.last().into_iter().chain([program]));
        known.any(|known| command.iter().any(|word| package(word) == package(known)))
    })
}

impl Imported {
    pub fn from_command(command: &[String]) -> Imported {
        let mut imported = Imported::default();
        let found = secrets::in_command(command);
        let blanked = |word: &String| {
            found
                .iter()
                .fold(word.clone(), |word, secret| word.replace(secret, "REMOVED"))
        };
        imported.contestant.command = command
            .iter()
            .map(|word| with_repo(&blanked(word)))
            .collect();
        let unfilled = imported
            .contestant
            .command
            .iter()
            .any(|word| pattern!(r"\$\{\w+:").is_match(word));
        let remarks = [
            (
                !found.is_empty(),
                "what looked like a secret in `command` now reads REMOVED; give it through `pass_env`",
            ),
            (
                unfilled,
                "`command` has an editor's ${...} variable, which locarena doesn't fill",
            ),
        ];
        imported.remarks.extend(
            remarks
                .into_iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, remark)| remark.to_string()),
        );
        imported.contestant.preset = preset_for(command).map(String::from);
        imported
    }

    fn pass_by_name(&mut self, variable: String, value: &str) {
        let from = pattern!(r"\$\{[\w:-]+\}")
            .find(value)
            .map_or(String::new(), |source| format!(" ({})", source.as_str()));
        self.remarks.push(format!(
            "set {variable} in the environment or in .env; its value{from} was not copied"
        ));
        if !value.contains("${") {
            secrets::hide(value);
            self.withheld.insert(variable, value.into());
        }
    }

    fn from_entry(name: &str, entry: &Value) -> Result<Imported> {
        let text_of = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from)
        };
        let program = entry["command"]
            .as_str()
            .map(|program| match shlex::split(program) {
                Some(words) if entry["args"].is_null() && !Path::new(program).exists() => words,
                _ => vec![program.to_string()],
            });
        let command: Vec<String> = program
            .into_iter()
            .flatten()
            .chain(entry["args"].as_array().into_iter().flatten().map(text_of))
            .collect();
        // A server here starts in the snapshot, so what it found in its own folder needs a whole path.
        let folder = entry["cwd"]
            .as_str()
            .map(|cwd| with_repo(cwd).replace("{repo}", "."));
        let in_folder = |word: &String| {
            Some(
                Path::new(folder.as_ref()?)
                    .join(word)
                    .canonicalize()
                    .ok()
                    .filter(|path| path.is_file())?
                    .display()
                    .to_string(),
            )
        };
        let command: Vec<String> = command
            .into_iter()
            .map(|word| in_folder(&word).unwrap_or(word))
            .collect();
        let mut imported = Imported::from_command(&command);
        imported.remarks.extend(entry["envFile"].as_str().map(|_| {
            "`envFile` is not read; put its variables in .env, and list them in `pass_env`".into()
        }));
        imported.contestant.name = text::one_line(text::head(name, 100));
        for (variable, value) in entry["env"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(variable, value)| (variable.clone(), with_repo(&text_of(value))))
        {
            // Only a switch or the project's folder is surely no secret.
            if !secrets::is_secret_name(&variable)
                && pattern!(r"^([A-Za-z]{0,7}|[0-9.]{1,6}|\{repo\}[\w./-]*)$").is_match(&value)
            {
                imported.contestant.env.insert(variable, value);
            } else {
                imported.contestant.pass_env.push(variable.clone());
                imported.pass_by_name(variable, &value);
            }
        }
        for (header, value) in entry["headers"].as_object().into_iter().flatten() {
            let variable = text::slug(&format!("MCP_{name}_{header}"))
                .replace('-', "_")
                .to_uppercase();
            imported
                .contestant
                .headers_env
                .insert(header.clone(), variable.clone());
            imported.pass_by_name(variable, &text_of(value));
        }
        if let Some(url) = entry["url"].as_str().or(entry["serverUrl"].as_str()) {
            let bare = pattern!(r"://[^/@]+@")
                .replace(url.split('?').next().unwrap_or_default(), "://")
                .into_owned();
            imported.remarks.extend((bare != url).then(|| {
                "the address is given without its query and password; use `headers_env` for secrets".into()
            }));
            imported.remarks.extend((entry["type"] == "sse").then(|| {
                "the old HTTP+SSE transport is not supported; use the server's streamable HTTP address".into()
            }));
            imported.contestant.url = Some(bare);
        }
        require!(
            imported.contestant.has_server(),
            "the server `{name}` has neither `command` nor `url`"
        );
        Ok(imported)
    }

    pub fn from_file(path: &Path, only: &[String]) -> Result<Vec<Imported>> {
        let content = files::read_text(path, 64 * files::MIB)?;
        let depths = content.bytes().scan(0usize, |depth, byte| {
            *depth = (*depth + usize::from(b"{[".contains(&byte)))
                .saturating_sub(usize::from(b"}]".contains(&byte)));
            Some(*depth)
        });
        // VS Code allows comments and trailing commas. The reader's own message could quote a secret.
        let lenient = |strict: serde_json::Error| {
            let parsed = Some(&content)
                .filter(|_| depths.max() <= Some(MAX_NESTING))
                .and_then(|content| json5::from_str(content).ok());
            parsed.or_refuse(|| format!("{}:{}: this is not JSON", path.display(), strict.line()))
        };
        let settings: Value = serde_json::from_str(&content).or_else(lenient)?;
        let here = std::env::current_dir()?.display().to_string();
        let places = [
            &settings["mcpServers"],
            &settings["servers"],
            &settings["mcp"]["servers"],
            &settings["projects"][here]["mcpServers"],
        ];
        let entries: Vec<(&String, &Value)> = places
            .into_iter()
            .filter_map(Value::as_object)
            .flatten()
            .collect();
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
        let wanted = entries.into_iter().filter(|(name, entry)| {
            if only.is_empty() {
                entry["disabled"] != true
            } else {
                only.contains(name)
            }
        });
        wanted
            .map(|(name, entry)| {
                Imported::from_entry(name, entry).with_context(|| path.display().to_string())
            })
            .collect()
    }
}
