//! Points a program's settings at a copy of its source folder.

use std::path::{Path, PathBuf};

use locarena_base::text::pattern;
use locarena_config::{Contestant, Round};
use locarena_host::{located, resolved};

pub struct Relocation<'a> {
    pub round: &'a Round,
    /// Canonical.
    pub source: &'a Path,
    pub copy: &'a Path,
}

impl Relocation<'_> {
    pub fn of(&self, original: &Contestant) -> Contestant {
        let mut moved = original.clone();
        self.command(&mut moved.command);
        for word in &mut moved.args {
            *word = self.argument(word);
        }
        for command in moved.prepare.iter_mut().chain(moved.launchers.values_mut()) {
            self.command(command);
        }
        for value in moved.env.values_mut() {
            *value = self.text(value);
        }
        moved
    }

    fn command(&self, words: &mut [String]) {
        let Some((program, arguments)) = words.split_first_mut() else {
            return;
        };
        // An activated virtual environment may lie in the source.
        let on_path = which::which_in(&*program, std::env::var_os("PATH"), &self.round.folder);
        *program = match on_path.ok().and_then(|path| self.in_copy(&path)) {
            Some(moved) => moved,
            None => self.argument(program),
        };
        for word in arguments {
            *word = self.argument(word);
        }
    }

    /// A relative name means a file beside the manifest, if there is one. Else it starts from the snapshot.
    fn argument(&self, word: &str) -> String {
        let path = self.round.path(Path::new(word));
        if path.is_file()
            && let Some(moved) = self.in_copy(&path)
        {
            return moved;
        }
        self.text(word)
    }

    /// Moves each whole path in a flag, a list or a script.
    fn text(&self, text: &str) -> String {
        let whole = self.filled(text);
        if whole.is_absolute()
            && whole.exists()
            && let Some(moved) = self.in_copy(&whole)
        {
            return moved;
        }
        let paths = pattern!(r#"(^|[\s=:,;'"(])((?:\{manifest_dir\}|~/|/)[^\s:,;'"()]*)"#);
        let replacement = |found: &regex::Captures<'_>| match self.in_copy(&self.filled(&found[2]))
        {
            Some(moved) => format!("{}{moved}", &found[1]),
            None => found[0].to_string(),
        };
        paths.replace_all(text, replacement).into_owned()
    }

    fn filled(&self, path: &str) -> PathBuf {
        if path.starts_with("~/") {
            return self.round.path(Path::new(path));
        }
        let folder = self.round.folder.to_string_lossy();
        path.replace("{manifest_dir}", &folder).into()
    }

    /// None for a path outside the source.
    fn in_copy(&self, path: &Path) -> Option<String> {
        // A link in the source moves, wherever it leads, and so does a link to the source.
        let mut places = [located(path), resolved(path)].into_iter();
        let inside = places.find(|place| place.starts_with(self.source))?;
        let mut moved = self.copy.to_path_buf();
        moved.extend(inside.strip_prefix(self.source).ok()?);
        Some(moved.to_string_lossy().into_owned())
    }
}
