//! Turns every name for the user's project, in a client's settings, into `{repo}`.
//!
//! The project's own folder has the fixes in it, so a server must search the row's copy instead.

use std::path::{Path, PathBuf};

use git2::Repository;

use locarena_base::text::pattern;

/// How the project is written between the reading of a client's variables and [`Project::with_repo`].
pub const PROJECT: &str = "${PWD}";

#[derive(Clone)]
pub struct Project {
    /// The clone that rows will come from, if there is one.
    clone: Option<PathBuf>,
    /// What a client would mean by the working folder.
    folder: PathBuf,
    /// Where a server's own files are looked for, in order.
    starts: Vec<PathBuf>,
}

impl Project {
    pub fn of(repository: Option<&Repository>) -> Project {
        let root = repository.map(|clone| clone.workdir().unwrap_or(clone.path()));
        let clone = root.and_then(|root| root.canonicalize().ok());
        let here = std::env::current_dir().unwrap_or_default();
        let folder = clone.clone().unwrap_or(here.clone());
        Project {
            starts: vec![folder.clone(), here],
            folder,
            clone,
        }
    }

    /// The project as an entry sees it, which may have a working folder, and whose file lies in `home`.
    pub fn seen_from(&self, working_folder: Option<&Path>, home: PathBuf) -> Project {
        let mut project = self.clone();
        project.starts.insert(1, home);
        if let Some(working_folder) = working_folder {
            project.starts.insert(0, working_folder.to_path_buf());
        }
        project
    }

    /// Whether `folder` is surely not the code that is to be searched.
    pub fn is_elsewhere(&self, folder: &Path) -> bool {
        self.clone.as_ref().is_some_and(|clone| clone != folder)
    }

    pub fn is_named_in(&self, text: &str) -> bool {
        let Some(clone) = &self.clone else {
            return false;
        };
        let mut words = text.split([':', '=', ' ', ',']);
        words.any(|word| Path::new(word).starts_with(clone))
    }

    /// The real place that `text` names, if there is one.
    pub fn locate(&self, text: &str) -> Option<PathBuf> {
        let text = with_home(text);
        self.starts.iter().find_map(|start| {
            let path = start.join(text.replace(PROJECT, &start.to_string_lossy()));
            // A link is kept, since a virtual environment's `python` is one.
            let plain_path: PathBuf = path.components().collect();
            path.exists().then_some(plain_path)
        })
    }

    /// A place where a server's own code lies. It stays where it is, since a row's old commit may not have it.
    pub fn own_code(&self, text: &str) -> String {
        match self.locate(text) {
            Some(path) if !text.is_empty() => path.display().to_string(),
            _ => self.with_repo(text),
        }
    }

    /// A server starts in the row's copy, so what it found from its own working folder needs a whole path.
    pub fn argument(&self, word: &str) -> String {
        if let Some((flag, value)) = word.split_once('=')
            && pattern!(r"^--?[\w-]+$").is_match(flag)
        {
            return format!("{flag}={}", self.argument(value));
        }
        let word = with_home(word);
        let may_be_a_path = word.contains(['/', '.']) && !word.starts_with('/');
        if !may_be_a_path {
            return self.with_repo(&word);
        }
        let Some(path) = self.locate(&word) else {
            return self.with_repo(&word);
        };
        let is_in_project = path
            .canonicalize()
            .is_ok_and(|path| path.starts_with(&self.folder));
        if path.is_dir() && is_in_project && self.clone.is_none() {
            return self.with_repo(&word);
        }
        self.with_repo(&path.to_string_lossy())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A path that leads to a file, such as the server's own script, is left to lead there.
    pub fn with_repo(&self, word: &str) -> String {
        let variable = pattern!(
            r"\$\{(workspaceFolder|workspaceRoot|CLAUDE_PROJECT_DIR|(env:)?PWD)(:-[^}]*)?\}|\$PWD\b|\$\(pwd\)"
        );
        let word = variable.replace_all(word, regex::NoExpand(PROJECT));
        // A script may name several.
        let below = pattern!(r#"\$\{PWD\}(/[^\s"';:,]*)?"#);
        let replacement = |found: &regex::Captures<'_>| match self.locate(&found[0]) {
            Some(path) if is_own_file(&path) => path.display().to_string(),
            _ => found[0].replace(PROJECT, "{repo}"),
        };
        let word = below.replace_all(&word, replacement);
        if let Some(inside) = self.in_clone(&word) {
            return inside;
        }
        // The path may be part of a flag, a list, an address or a shell's line.
        let part = pattern!(
            r#"(?<before>^|^-[A-Za-z]|file://|[\s=:,"'])(?<path>(?:~|\.\.|\$HOME|\$\{HOME\})?(?:/[^\s=:,;"'/]+)+/?)"#
        );
        let replacement = |found: &regex::Captures<'_>| match self.in_clone(&found["path"]) {
            Some(inside) => format!("{}{inside}", &found["before"]),
            None => found[0].to_string(),
        };
        part.replace_all(&word, replacement).into_owned()
    }

    /// `{repo}` or a path below it, if `text` names the clone or a place in it, by whatever links.
    fn in_clone(&self, text: &str) -> Option<String> {
        let path = PathBuf::from(with_home(text));
        if !(path.is_absolute() || text.starts_with("../")) || is_own_file(&path) {
            return None;
        }
        // The server may yet have to make it.
        let existing = path.ancestors().find(|above| above.exists())?;
        let to_make = path.strip_prefix(existing).ok()?;
        if to_make.to_string_lossy().contains([' ', ':', ',', ';']) {
            return None;
        }
        let real = existing.canonicalize().ok()?;
        let below = real.strip_prefix(self.clone.as_ref()?).ok()?;
        let inside: PathBuf = Path::new("{repo}")
            .join(below)
            .join(to_make)
            .components()
            .collect();
        Some(inside.display().to_string())
    }
}

/// An index is a file too, but it was made from the code that has the fixes.
fn is_own_file(path: &Path) -> bool {
    let index = pattern!(r"(?i)\.(db|sqlite3?|duckdb|idx|index|log)$");
    path.is_file() && !index.is_match(&path.to_string_lossy())
}

/// A server's own home folder is a private, empty one.
pub fn with_home(text: &str) -> String {
    let home = dirs::home_dir().unwrap_or_default();
    let start = pattern!(r"^(~|\$HOME|\$\{HOME\}|\$\{userHome\})/");
    let replacement = format!("{}/", home.display());
    start
        .replace(text, regex::NoExpand(&replacement))
        .into_owned()
}
