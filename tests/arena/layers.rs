//! The modules of `src/` import in one direction, as the map in `docs/architecture.md` shows them.

use std::collections::HashMap;
use std::path::Path;

use regex::Regex;

use crate::support::{CHECKOUT, World};

/// Each module's line in the map, from the top.
fn layers() -> HashMap<String, usize> {
    let page = std::fs::read_to_string(Path::new(CHECKOUT).join("docs/architecture.md")).unwrap();
    let (_, map) = page.split_once("```layers\n").unwrap();
    let mut layers = HashMap::new();
    for (depth, line) in map.lines().take_while(|line| *line != "```").enumerate() {
        for module in line.split_whitespace() {
            layers.insert(module.to_string(), depth);
        }
    }
    layers
}

/// The top-level modules that a file names. `depth` is how many `super`s lead from it to the crate's root.
fn modules_named(source: &str, depth: usize) -> Vec<String> {
    let source = Regex::new(r#"(?m)//.*$|"(?s:\\.|[^"\\])*""#)
        .unwrap()
        .replace_all(source, "");
    let root = Regex::new(&format!(
        r"\b(?:crate::|(?:super::){{{depth}}})(\w+|\{{[^;]*)"
    ))
    .unwrap();
    let first_in_item = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    let mut named = Vec::new();
    for path in root.captures_iter(&source) {
        named.extend(
            first_in_item
                .captures_iter(&path[1])
                .map(|item| item[1].to_string()),
        );
    }
    named
}

fn upward_imports(file: &Path, source: &str, layers: &HashMap<String, usize>) -> Vec<String> {
    let module = Path::new(file.iter().next().unwrap()).with_extension("");
    let module = module.to_str().unwrap();
    let own = layers
        .get(module)
        .unwrap_or_else(|| panic!("`{module}` is not on the map"));
    let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
    let mut named = modules_named(source, depth);
    named.retain(|other| other != module && layers.get(other).is_some_and(|layer| layer <= own));
    named
}

#[test]
fn no_module_imports_from_its_own_line_or_above() {
    let layers = layers();
    let src = Path::new(CHECKOUT).join("src");
    let world = World::new();
    for path in world.files_under(src.to_str().unwrap()) {
        let file = path.strip_prefix(&src).unwrap();
        if file == Path::new("main.rs") || file.extension().unwrap() != "rs" {
            continue;
        }
        let upward = upward_imports(file, &world.read(&path), &layers);
        assert!(upward.is_empty(), "{} imports {upward:?}", file.display());
    }
}

#[test]
fn an_upward_import_is_seen_however_it_is_written() {
    for source in [
        "use crate::runner::Plan;",
        "use crate::{record, runner};",
        "use crate::{\n    record::Row,\n    runner::Plan,\n};",
        "use super::super::runner;",
        "fn f() { crate::runner::run(); }",
    ] {
        let upward = upward_imports(Path::new("score/gold.rs"), source, &layers());
        assert_eq!(upward, ["runner"], "{source}");
    }
}
