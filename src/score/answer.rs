//! An answer as given, and as it counts.

use crate::record::{Answer, MAX_RANK};
use crate::support::text::pattern;
use crate::support::{digest, paths};

/// The first ten distinct files and symbols, as paths from `workspace`.
///
/// An entry that is neither in the snapshot nor shaped like a path keeps its rank as a digest. It could be
/// anything that a model saw, and a bundle must hold no report text, code or absolute path.
pub fn normalize(answer: &Answer, workspace: &str, exists: impl Fn(&str) -> bool) -> Answer {
    let prefix = format!("{workspace}/");
    let path = |given: &str| {
        let tidy = paths::tidy(given.trim().trim_start_matches("file://"));
        let relative = tidy
            .strip_prefix(&prefix)
            .filter(|_| !workspace.is_empty())
            .unwrap_or(&tidy);
        let plain = exists(relative)
            || pattern!(r"^[\w.@+-][\w.@+/:-]{0,199}$").is_match(relative)
                && !relative.contains(":/");
        if plain {
            relative.to_string()
        } else {
            unnamed(relative)
        }
    };
    let symbol = |given: &str| {
        let (file, name) = given
            .trim_start_matches("file://")
            .split_once(':')
            .unwrap_or((given, ""));
        let name = name
            .trim_end_matches("()")
            .trim_matches([':', ' '])
            .replace("::", ".");
        let is_name = pattern!(r"^[\w$.#<>-]{1,200}$").is_match(&name);
        if is_name {
            format!("{}:{name}", path(file))
        } else {
            path(given)
        }
    };
    Answer {
        files: first_distinct(&answer.files, path),
        symbols: answer
            .symbols
            .as_ref()
            .map(|all| first_distinct(all, symbol)),
    }
}

fn unnamed(text: &str) -> String {
    format!("[not a path: {}]", digest::short(text))
}

fn first_distinct(given: &[String], normalize: impl Fn(&str) -> String) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let filled = given.iter().filter(|entry| !entry.trim().is_empty());
    filled
        .map(|entry| normalize(entry))
        .filter(|entry| seen.insert(entry.clone()))
        .take(MAX_RANK)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalized_but_never_in_case() {
        let files = [
            "./a.py",
            "/w/a.py",
            "src\\b.py",
            "A.py",
            "my dir/c.py",
            "/etc/passwd",
            "def secret(): pass",
        ];
        let answer = Answer {
            files: files.map(String::from).into(),
            symbols: Some(vec!["/w/a.rs::Foo::bar()".into()]),
        };
        let counted = normalize(&answer, "/w", |path| path == "my dir/c.py");
        assert_eq!(
            counted.files[..4],
            ["a.py", "src/b.py", "A.py", "my dir/c.py"]
        );
        assert!(
            counted.files[4..]
                .iter()
                .all(|file| file.starts_with("[not a path"))
                && counted.files.len() == 6
        );
        assert_eq!(counted.symbols.unwrap(), ["a.rs:Foo.bar"]);
    }
}
