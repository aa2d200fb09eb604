//! The variables in a client's settings: `${NAME}`, `${NAME:-default}`, `${env:NAME}`, `$NAME`, `{env:NAME}`,
//! `{file:PATH}`, `${input:ID}`, and those that an editor defines.
//!
//! One that names a place is filled in now, so that a path into the project can become `{repo}`. Any other is
//! left for the run to read, as `{env:NAME}`, since it may be a secret.

use regex::Captures;

use super::project::{PROJECT, Project};
use super::settings::ServerEntry;
use super::{Imported, plain, variable_name};
use locarena_base::text::pattern;
use locarena_base::{files, secrets};

pub struct References<'a> {
    pub entry: &'a ServerEntry,
    pub project: &'a Project,
}

impl References<'_> {
    pub fn expand(&self, text: &str, server: &mut Imported) -> String {
        // A `$` in the middle of a word may be part of a password.
        let reference = pattern!(
            r"(?x) \$\{ (?<braced> (?: [^{}] | \$\{[^{}]*\} )+ ) \}
                 | \{ (?<prefixed> (?:env|file): [^{}]+ ) \}
                 | \B \$ (?<bare> [A-Z_][A-Z0-9_]* ) \b"
        );
        let replacement = |found: &Captures<'_>| {
            let inner = ["braced", "prefixed", "bare"]
                .iter()
                .find_map(|group| found.name(group));
            let inner = inner.map_or("", |inner| inner.as_str());
            self.value_of(inner, server).unwrap_or_else(|| {
                server.remark(format!(
                    "`{}` is a variable that only your editor or agent can fill in; replace it \
                     with its value",
                    &found[0]
                ));
                found[0].to_string()
            })
        };
        reference.replace_all(text, replacement).into_owned()
    }

    /// A shell fills in its script's variables itself, so it only has to get them.
    pub fn expand_script(&self, script: &str, server: &mut Imported) -> String {
        let reference = pattern!(r"\$\{[^{}]+\}|\{(env|file):[^{}]+\}|\$[A-Z_][A-Z0-9_]*\b");
        let replacement = |found: &Captures<'_>| {
            let written = &found[0];
            let Some(variable) = pattern!(r"^\$\{?(\w+)(\}|[:#%/]-?[^}]*\})?$").captures(written)
            else {
                return self.expand(written, server);
            };
            let name = &variable[1];
            if matches!(name, "env" | "input") || self.predefined(name).is_some() {
                return self.expand(written, server);
            }
            match secrets::var(name) {
                Some(value) if value.starts_with(&*self.project.folder().to_string_lossy()) => {
                    value
                }
                Some(_) => {
                    server.pass(name);
                    written.to_string()
                }
                None => written.to_string(),
            }
        };
        reference.replace_all(script, replacement).into_owned()
    }

    fn value_of(&self, inner: &str, server: &mut Imported) -> Option<String> {
        if let Some(id) = inner.strip_prefix("input:") {
            return Some(self.input(id, server));
        }
        if let Some(path) = inner.strip_prefix("file:") {
            return Some(self.file(path, server));
        }
        let inner = inner.strip_prefix("env:").unwrap_or(inner);
        let (name, default) = match inner.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inner, None),
        };
        if let Some(value) = self.predefined(name) {
            return Some(value);
        }
        let is_variable = pattern!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name);
        is_variable.then(|| self.variable(name, default, server))
    }

    fn predefined(&self, name: &str) -> Option<String> {
        let name = name.split(':').next().unwrap_or(name);
        let path = match name {
            "workspaceFolder" | "workspaceRoot" | "workspacePath" | "cwd" | "PWD"
            | "CLAUDE_PROJECT_DIR" | "GEMINI_PROJECT_DIR" | "ZED_WORKTREE_ROOT" => PROJECT.into(),
            "workspaceFolderBasename" => files::name_of(self.project.folder()).into(),
            "userHome" | "HOME" => dirs::home_dir()?,
            "CLAUDE_PLUGIN_ROOT" | "extensionPath" => self.entry.home_folder(),
            "pathSeparator" | "/" => "/".into(),
            _ => return None,
        };
        Some(path.display().to_string())
    }

    fn variable(&self, name: &str, default: Option<&str>, server: &mut Imported) -> String {
        match (secrets::var(name), default) {
            (Some(value), _) if plain::is_place(&value) && plain::is_plain(name, &value) => value,
            (Some(value), Some(_)) if plain::is_plain(name, &value) => value,
            (None, Some(default)) if secrets::is_secret_name(name) && !default.is_empty() => {
                server.withhold(name, default)
            }
            (None, Some(default)) => self.expand(default, server),
            _ => format!("{{env:{name}}}"),
        }
    }

    /// VS Code asks the user for these.
    fn input(&self, id: &str, server: &mut Imported) -> String {
        let definition = self.entry.inputs.iter().find(|input| input["id"] == id);
        if let Some(definition) = definition
            && definition["password"] != true
            && let Some(default) = definition["default"].as_str()
            && !default.contains("${input:")
            && !secrets::is_secret_name(id)
        {
            return self.expand(default, server);
        }
        format!("{{env:{}}}", variable_name(id))
    }

    fn file(&self, path: &str, server: &mut Imported) -> String {
        let name = variable_name(&format!(
            "MCP_{}_{}",
            self.entry.name,
            files::name_of(path.as_ref())
        ));
        let path = files::parent(&self.entry.file).join(super::project::with_home(path));
        match files::read_text(&path, files::MIB) {
            Ok(content) => server.withhold(&name, content.trim()),
            Err(_) => format!("{{env:{name}}}"),
        }
    }
}
