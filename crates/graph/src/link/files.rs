//! Finds the file that an `#include` or a `require` names, without knowing the build's search path.

use rustc_hash::FxHashMap;

use super::{MAX_CANDIDATES, unique};
use crate::facts::{Import, ImportKind};
use crate::{File, FileId, Grammar};
use locarena_base::paths;

/// Where a project keeps what it includes, in any of the folders around the file that does.
const HEADER_FOLDERS: &[&str] = &["", "include", "inc", "src"];
const RUBY_FOLDERS: &[&str] = &["lib", "test", "spec"];
/// Projects have headers of their own by these names, but in angle brackets they mean the system's.
const SYSTEM_HEADERS: &str = "assert complex ctype dirent dlfcn endian errno fcntl float getopt glob iconv inttypes io \
    limits link locale malloc math memory netdb poll process pthread pwd regex sched search semaphore setjmp signal \
    stdarg stdatomic stdbool stddef stdint stdio stdlib string strings syslog termios threads time unistd utime wchar \
    windows";

pub enum Found {
    File(FileId),
    External,
    /// In this repository by the look of it, but missing or ambiguous.
    Unresolved,
}

pub struct Files<'p> {
    files: &'p [File],
    ids: FxHashMap<&'p str, FileId>,
    /// By each way in which a path ends: `a/b.h` is under `a/b.h` and `b.h`.
    by_ending: FxHashMap<&'p str, Vec<FileId>>,
}

fn is_system_header(path: &str) -> bool {
    let stem = path.trim_end_matches(".h");
    path.starts_with("sys/") || SYSTEM_HEADERS.split(' ').any(|known| known == stem)
}

/// How many folders two paths start with in common.
pub fn shared_folders(a: &str, b: &str) -> usize {
    let pairs = paths::folder(a).split('/').zip(paths::folder(b).split('/'));
    pairs.take_while(|(a, b)| a == b).count()
}

impl<'p> Files<'p> {
    pub fn new(files: &'p [File], members: &[FileId]) -> Self {
        let mut ids = FxHashMap::default();
        let mut by_ending = FxHashMap::<_, Vec<_>>::default();
        for &id in members {
            let path = files[id as usize].path.as_str();
            ids.insert(path, id);
            let shorter = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
            for ending in shorter.chain([path]) {
                by_ending.entry(ending).or_default().push(id);
            }
        }
        Files {
            files,
            ids,
            by_ending,
        }
    }

    pub fn find(&self, from: FileId, import: &Import) -> Found {
        let source = &self.files[from as usize];
        let path = import.module.as_str();
        let is_nearby = import.kind == ImportKind::NearbyFile;
        if is_nearby && let Some(beside) = self.below(paths::folder(&source.path), path) {
            return Found::File(beside);
        }
        match source.grammar {
            Grammar::Ruby if is_nearby => Found::Unresolved,
            Grammar::Ruby => self.on_ruby_path(source, path),
            Grammar::Php if path.contains("vendor/") => Found::External,
            Grammar::C | Grammar::Cpp if !is_nearby && is_system_header(path) => self
                .below("include", path)
                .map_or(Found::External, Found::File),
            _ => self.on_include_path(source, path, is_nearby),
        }
    }

    fn below(&self, folder: &str, path: &str) -> Option<FileId> {
        self.ids.get(&*paths::resolve(folder, path)?).copied()
    }

    /// The file below one of `folders`, in the nearest folder around `source` that has it.
    fn around(&self, source: &File, folders: &[&str], path: &str) -> Option<FileId> {
        paths::ancestors(&source.path).find_map(|ancestor| {
            let mut roots = folders.iter().map(|folder| paths::join(ancestor, folder));
            roots.find_map(|root| self.below(&root, path))
        })
    }

    fn ending_in(&self, path: &str) -> &[FileId] {
        self.by_ending.get(path).map_or(&[], Vec::as_slice)
    }

    fn path(&self, id: FileId) -> &'p str {
        &self.files[id as usize].path
    }

    fn on_include_path(&self, source: &File, path: &str, is_nearby: bool) -> Found {
        // A header that wraps another of its name includes that one, and not itself.
        let is_other = |id: &FileId| self.path(*id) != source.path;
        if let Some(found) = self.around(source, HEADER_FOLDERS, path).filter(is_other) {
            return Found::File(found);
        }
        let candidates = self.ending_in(path);
        if candidates.len() > MAX_CANDIDATES {
            return Found::Unresolved;
        }
        let others: Vec<FileId> = candidates.iter().copied().filter(is_other).collect();
        if others.is_empty() {
            // Other projects' headers are also put in quotes, but nearly always with their folder.
            let looks_local = !path.contains('/') || path.starts_with('.');
            return if is_nearby && looks_local {
                Found::Unresolved
            } else {
                Found::External
            };
        }
        let nearness = |id: &FileId| shared_folders(&source.path, self.path(*id));
        let most = others.iter().map(nearness).max();
        let nearest = others.iter().filter(|id| Some(nearness(id)) == most);
        unique(nearest).map_or(Found::Unresolved, |id| Found::File(*id))
    }

    /// The file's own gem comes first, and then any other in the repository.
    fn on_ruby_path(&self, source: &File, path: &str) -> Found {
        if let Some(found) = self.around(source, RUBY_FOLDERS, path) {
            return Found::File(found);
        }
        match self.ending_in(&format!("lib/{path}")) {
            [] => Found::External,
            [only] => Found::File(*only),
            _ => Found::Unresolved,
        }
    }
}
