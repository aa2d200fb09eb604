//! Turns every name for the user's project, in a client's settings, into `{repo}`.
//!
//! The project's own folder has the fixes in it, so a server must search the row's copy instead.

use std::path::{Path, PathBuf};

use git2::Repository;

use crate::support::text::pattern;

pub struct Project {
    /// The clone that rows will come from, if there is one.
    clone: Option<PathBuf>,
    /// What a client would mean by the working folder.
    folder: PathBuf,
}

impl Project {
    pub fn of(repository: Option<&Repository>) -> Project {
        let root = repository.map(|clone| clone.workdir().unwrap_or(clone.path()));
        let clone = root.and_then(|root| root.canonicalize().ok());
        let here = std::env::current_dir().unwrap_or_default();
        Project {
            folder: clone.clone().unwrap_or(here),
            clone,
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A path that leads to a file, such as the server's own script, is left to lead there.
    pub fn with_repo(&self, word: &str) -> String {
        let home = dirs::home_dir().unwrap_or_default();
        let word = word.replace("${userHome}", &home.to_string_lossy());
        let variable = pattern!(
            r"\$\{(workspaceFolder|workspaceRoot|CLAUDE_PROJECT_DIR|(env:)?PWD)(:-[^}]*)?\}|\$PWD\b|\$\(pwd\)"
        );
        for folder in [&self.folder, &std::env::current_dir().unwrap_or_default()] {
            let folder = folder.to_string_lossy();
            let expanded = variable.replace_all(&word, regex::NoExpand(&folder));
            if Path::new(&*expanded).is_file() {
                return expanded.into_owned();
            }
        }
        let word = variable.replace_all(&word, "{repo}");
        if let Some(inside) = self.in_clone(&word) {
            return inside;
        }
        // The path may be part of a flag, a list, an address or a shell's line.
        let part = pattern!(
            r#"(?<before>^|file://|[\s=:,"'])(?<path>(?:~|\.\.|\$HOME|\$\{HOME\})?(?:/[^\s=:,;"'/]+)+/?)"#
        );
        let replacement = |found: &regex::Captures<'_>| match self.in_clone(&found["path"]) {
            Some(inside) => format!("{}{inside}", &found["before"]),
            None => found[0].to_string(),
        };
        part.replace_all(&word, replacement).into_owned()
    }

    /// `{repo}` or a path below it, if `text` names the clone or a folder in it, by whatever links.
    fn in_clone(&self, text: &str) -> Option<String> {
        let path = match pattern!(r"^(~|\$HOME|\$\{HOME\})/").find(text) {
            Some(home) => dirs::home_dir()?.join(&text[home.end()..]),
            None if text.starts_with('/') || text.starts_with("../") => PathBuf::from(text),
            None => return None,
        };
        let real = path.canonicalize().ok().filter(|real| real.is_dir())?;
        let below = real.strip_prefix(self.clone.as_ref()?).ok()?;
        if below.as_os_str().is_empty() {
            return Some("{repo}".into());
        }
        Some(format!("{{repo}}/{}", below.display()))
    }
}
