//! How JavaScript and TypeScript find a module: by relative path, `tsconfig.json` alias or workspace package.

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::lookup::Lookup;
use super::{BuildFiles, Project, Resolution, Rules, Target};
use crate::facts::Import;
use crate::{FileId, Grammar};
use locarena_base::paths;

const EXTENSIONS: [&str; 9] = ["ts", "tsx", "js", "jsx", "mjs", "cjs", "mts", "cts", "d.ts"];
/// A deep nest would overflow the JSON5 reader's stack.
const MAX_JSON_BRACKETS: usize = 2000;

#[derive(Default)]
pub struct Script {
    /// `package.json` and `compilerOptions`, each by its folder.
    packages: FxHashMap<String, Value>,
    options: FxHashMap<String, Value>,
    /// A package's folder, by its name; none where two share it.
    homes: FxHashMap<String, Option<String>>,
}

/// Where a table such as `paths` or `exports` sends `specifier`, under any condition.
fn mapped_paths(table: &Value, specifier: &str, base: &str) -> Vec<String> {
    let mut mapped = Vec::new();
    let Some(aliases) = table.as_object() else {
        return mapped;
    };
    for (alias, value) in aliases {
        let Some(starred) = match_alias(alias, specifier) else {
            continue;
        };
        for target in alias_targets(value) {
            if let Some(path) = paths::resolve(base, &target.replace('*', starred)) {
                mapped.push(path);
            }
        }
    }
    mapped
}

/// If `alias` matches `specifier`, the text that its `*` stands for, which is empty without one.
fn match_alias<'s>(alias: &str, specifier: &'s str) -> Option<&'s str> {
    match alias.split_once('*') {
        Some((start, end)) => specifier.strip_prefix(start)?.strip_suffix(end),
        None if alias == specifier => Some(""),
        None => None,
    }
}

fn alias_targets(value: &Value) -> Vec<&str> {
    match value {
        Value::String(target) => vec![target],
        Value::Array(items) => items.iter().flat_map(alias_targets).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| !key.starts_with('.'))
            .flat_map(|(_, field)| alias_targets(field))
            .collect(),
        _ => Vec::new(),
    }
}

/// The file at `path`, as it is or with one of the [`EXTENSIONS`].
fn file_with_any_extension(project: &Project<'_>, path: &str) -> Option<FileId> {
    if let Some(file) = project.id(path) {
        return Some(file);
    }
    // TypeScript imports `a.ts` as `a.js`. But `./user.c` may be `user.c.ts`.
    let bare = match path.rsplit_once('.') {
        Some((bare, _)) if Grammar::of(path).is_some_and(|grammar| !grammar.has_namespaces()) => {
            bare
        }
        _ => path,
    };
    EXTENSIONS
        .iter()
        .find_map(|extension| project.id(&format!("{bare}.{extension}")))
}

impl Script {
    pub fn new(build_files: &BuildFiles) -> Self {
        let mut script = Script::default();
        for (path, text) in build_files {
            if !path.ends_with(".json") || text.matches(['{', '[']).count() >= MAX_JSON_BRACKETS {
                continue;
            }
            let folder = paths::folder(path).to_string();
            // Both kinds of file may hold comments.
            let content = json5::from_str::<Value>(text).unwrap_or_default();
            if paths::stem(path) == "package" {
                script.add_package(folder, content);
            } else {
                script.add_options(folder, &content["compilerOptions"]);
            }
        }
        script
    }

    fn add_package(&mut self, folder: String, package: Value) {
        if let Some(name) = package["name"].as_str() {
            self.homes
                .entry(name.to_string())
                .and_modify(|home| *home = None)
                .or_insert(Some(folder.clone()));
        }
        self.packages.insert(folder, package);
    }

    /// Configurations that extend or refer to each other stand beside or above one another.
    fn add_options(&mut self, folder: String, options: &Value) {
        if options.get("paths").is_some() || options.get("baseUrl").is_some() {
            self.options
                .entry(folder)
                .or_insert_with(|| options.clone());
        }
    }

    /// The paths that a specifier may stand for, likeliest first. None for another project's package.
    fn candidates(&self, importer: &str, specifier: &str) -> Vec<String> {
        if specifier.starts_with('.') {
            let path = paths::resolve(paths::folder(importer), specifier);
            return path.into_iter().collect();
        }
        let mut candidates = Vec::new();
        for folder in paths::ancestors(importer) {
            if let Some(options) = self.options.get(folder) {
                let base = paths::join(folder, options["baseUrl"].as_str().unwrap_or_default());
                candidates.extend(mapped_paths(&options["paths"], specifier, &base));
            }
        }
        // Only the nearest package's `imports` apply.
        for folder in paths::ancestors(importer) {
            if let Some(package) = self.packages.get(folder) {
                candidates.extend(mapped_paths(&package["imports"], specifier, folder));
                break;
            }
        }
        for name in std::iter::once(specifier).chain(paths::ancestors(specifier)) {
            if let Some(Some(home)) = self.homes.get(name) {
                let below = specifier[name.len()..].trim_start_matches('/');
                candidates.extend(self.exported_paths(home, below));
                candidates.push(paths::join(home, below));
                candidates.push(paths::join(&paths::join(home, "src"), below));
            }
        }
        candidates
    }

    /// Where the `exports` of the package in `home` send the path `below` its name.
    fn exported_paths(&self, home: &str, below: &str) -> Vec<String> {
        let exports = &self.packages[home]["exports"];
        let subpath = paths::join(".", below);
        if !below.is_empty() {
            return mapped_paths(exports, &subpath, home);
        }
        // Without subpaths, all of `exports` is about the package itself.
        let whole = serde_json::json!({".": exports.get(".").unwrap_or(exports)});
        mapped_paths(&whole, &subpath, home)
    }

    /// `specifier` below the `baseUrl` that `folder` sets, if it sets one.
    fn below_base_url(&self, folder: &str, specifier: &str) -> Option<String> {
        let base_url = self.options.get(folder)?["baseUrl"].as_str()?;
        paths::resolve(&paths::join(folder, base_url), specifier)
    }

    fn module_at(&self, project: &Project<'_>, path: &str) -> Option<FileId> {
        file_with_any_extension(project, path)
            .or_else(|| self.package_entry(project, path))
            .or_else(|| file_with_any_extension(project, &paths::join(path, "index")))
    }

    fn package_entry(&self, project: &Project<'_>, folder: &str) -> Option<FileId> {
        let package = self.packages.get(folder)?;
        for key in ["source", "main", "module", "types"] {
            if let Some(entry) = package[key].as_str()
                && let Some(path) = paths::resolve(folder, entry)
                && let Some(file) = file_with_any_extension(project, &path)
            {
                return Some(file);
            }
        }
        None
    }
}

impl Rules for Script {
    fn module<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Option<Target> {
        let importer = &lookup.project.file(file).path;
        for path in self.candidates(importer, &import.module) {
            if let Some(module) = self.module_at(lookup.project, &path) {
                return Some(Target::Module(module));
            }
        }
        if import.module.starts_with('.') {
            return None;
        }
        paths::ancestors(importer)
            .filter_map(|folder| self.below_base_url(folder, &import.module))
            .find_map(|path| self.module_at(lookup.project, &path))
            .map(Target::Module)
    }

    fn resolve_import<'p>(
        &self,
        lookup: &mut Lookup<'p>,
        file: FileId,
        import: &'p Import,
    ) -> Resolution {
        if let Some(module) = self.module(lookup, file, import) {
            return Resolution::Resolved(module);
        }
        let importer = &lookup.project.file(file).path;
        let is_asset = matches!(
            paths::extension(&import.module),
            "json" | "css" | "scss" | "svg" | "png" | "html" | "wasm" | "node"
        );
        if is_asset || self.candidates(importer, &import.module).is_empty() {
            Resolution::External
        } else {
            Resolution::Unresolved
        }
    }
}
