//! The policy of a challenger that is the built-in `graph`, as its command line names it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use locarena_base::error::require;
use locarena_base::files;
use locarena_config::{Contestant, Round};
use locarena_host::resolved;
use locarena_search::{Policy, signal_names};

const FLAG: &str = "--policy";
/// For a challenger that has none yet.
const NEW_NAME: &str = "policy.toml";

#[derive(Clone)]
pub struct PolicyFile {
    /// The challenger's `source`, or the manifest's folder, or the file's own: the first that holds it.
    pub root: PathBuf,
    pub relative: PathBuf,
    /// Whether the challenger's command names it.
    pub is_named: bool,
    without: Vec<String>,
}

impl PolicyFile {
    pub fn of(round: &Round, challenger: &Contestant) -> Result<PolicyFile> {
        let words = challenger.command_line();
        require!(
            words.windows(2).any(|pair| pair == ["serve", "graph"]),
            round.source.complaint(
                "improve.proposer",
                "the proposer \"weights\" fits the built-in `graph`, and the challenger is another server; \
                 under [improve], set `proposer` to a command that edits it"
            )
        );
        let joined = words.iter().find_map(|word| word.strip_prefix("--policy="));
        require!(
            joined.is_none_or(|path| path.starts_with(['/', '{'])),
            round.source.complaint(
                "challenger.args",
                "a path after `=` starts from the row's repository; write \"--policy\" and the path as two arguments"
            )
        );
        let mut roots = Vec::from_iter(challenger.source.iter().map(|source| round.path(source)));
        roots.push(round.folder.clone());
        let mut roots: Vec<PathBuf> = roots.iter().flat_map(|root| root.canonicalize()).collect();

        let named = values_of(FLAG, &words).pop();
        let path = match &named {
            Some(path) => {
                let path = path.replace("{manifest_dir}", &round.folder.to_string_lossy());
                resolved(&round.path(Path::new(&path)))
            }
            None => unused_name(&roots[0]),
        };
        roots.retain(|root| path.starts_with(root));
        let root = roots.first().map_or(files::parent(&path), PathBuf::as_path);
        let without = values_of("--without", &words).join(",");
        let policy = PolicyFile {
            relative: path.strip_prefix(root)?.to_path_buf(),
            root: root.to_path_buf(),
            is_named: named.is_some(),
            without: without.split_terminator(',').map(String::from).collect(),
        };
        // A slip in it is the user's, and no candidate's.
        Policy::load(named.is_some().then_some(&path), &policy.without)?;
        Ok(policy)
    }

    /// Its relative path, if a version's `folder` has it.
    pub fn file_in(&self, folder: &Path) -> Option<PathBuf> {
        let exists = folder.join(&self.relative).is_file();
        exists.then(|| self.relative.clone())
    }

    pub fn load_from(&self, folder: &Path) -> Result<Policy> {
        let path = self.file_in(folder).map(|relative| folder.join(relative));
        Policy::load(path.as_deref(), &self.without)
    }

    /// Empty if a version's `folder` has none.
    pub fn text_in(&self, folder: &Path) -> Result<String> {
        match self.file_in(folder) {
            Some(relative) => files::read_text(&folder.join(relative), files::MIB),
            None => Ok(String::new()),
        }
    }

    /// For each signal, whether the command line leaves it on.
    pub fn free_signals(&self) -> Vec<bool> {
        let is_free = |name: &&str| !self.without.iter().any(|off| off == name);
        signal_names().iter().map(is_free).collect()
    }

    pub fn reading_from(&self, challenger: &Contestant, copy: &Path) -> Contestant {
        let mut words = Vec::new();
        let mut given = challenger.command_line().into_iter();
        while let Some(word) = given.next() {
            if word == FLAG {
                given.next();
            } else if !word.starts_with("--policy=") {
                words.push(word);
            }
        }
        let mut args = Vec::new();
        if let Some(relative) = self.file_in(copy) {
            args = vec![FLAG.into(), copy.join(relative).display().to_string()];
        }
        Contestant {
            command: words,
            args,
            ..challenger.clone()
        }
    }
}

fn values_of(flag: &str, words: &[String]) -> Vec<String> {
    let mut values = Vec::new();
    for (previous, word) in words.iter().zip(&words[1..]) {
        if previous == flag {
            values.push(word.clone());
        } else if let Some(value) = word.strip_prefix(&format!("{flag}=")) {
            values.push(value.into());
        }
    }
    values
}

/// A file of that name may be there already, for another contestant.
fn unused_name(folder: &Path) -> PathBuf {
    let mut path = folder.join(NEW_NAME);
    let mut number = 1;
    while path.exists() {
        number += 1;
        path = folder.join(format!("policy-{number}.toml"));
    }
    path
}
