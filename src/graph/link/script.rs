//! How JavaScript and TypeScript find a module: by relative path, `tsconfig.json` alias or workspace package.

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::lookup::Lookup;
use super::{BuildFiles, Named, Project, Rules, Target};
use crate::graph::facts::Import;
use crate::graph::{FileId, Grammar};
use crate::support::paths;

const EXTENSIONS: [&str; 9] = ["ts", "tsx", "js", "jsx", "mjs", "cjs", "mts", "cts", "d.ts"];

#[derive(Default)]
pub struct Script {
    /// `package.json` and `compilerOptions`, each by its folder.
    packages: FxHashMap<String, Value>,
    options: FxHashMap<String, Value>,
    /// A package's folder, by its name; none where two share it.
    homes: FxHashMap<String, Option<String>>,
}

/// Where a table such as `paths` or `exports` sends `specifier`, under any condition.
fn mapped(table: &Value, specifier: &str, base: &str) -> Vec<String> {
    fn targets(value: &Value) -> Vec<&str> {
        match value {
            Value::Array(items) => items.iter().flat_map(targets).collect(),
            Value::Object(fields) => fields
                .iter()
                .filter(|(key, _)| !key.starts_with('.'))
                .flat_map(|(_, field)| targets(field))
                .collect(),
            other => other.as_str().into_iter().collect(),
        }
    }
    let matching = table
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(alias, value)| {
            let starred = alias
                .split_once('*')
                .and_then(|(start, end)| specifier.strip_prefix(start)?.strip_suffix(end));
            let rest = starred.or((alias == specifier).then_some(""))?;
            Some(
                targets(value)
                    .into_iter()
                    .filter_map(move |target| paths::resolve(base, &target.replace('*', rest))),
            )
        });
    matching.flatten().collect()
}

impl Script {
    pub fn new(build_files: &BuildFiles) -> Self {
        let mut script = Script::default();
        // Both files may hold comments, but a deep nest would overflow the JSON5 reader's stack.
        let shallow = |text: &str| text.matches(['{', '[']).count() < 2000;
        for (path, text) in build_files
            .iter()
            .filter(|(path, text)| path.ends_with(".json") && shallow(text))
        {
            let (folder, content) = (
                paths::folder(path).to_string(),
                json5::from_str::<Value>(text).unwrap_or_default(),
            );
            if paths::stem(path) != "package" {
                // Configurations that extend or refer to each other stand beside or above one another.
                let options = &content["compilerOptions"];
                if options.get("paths").or(options.get("baseUrl")).is_some() {
                    script
                        .options
                        .entry(folder)
                        .or_insert_with(|| options.clone());
                }
                continue;
            }
            if let Some(name) = content["name"].as_str() {
                script
                    .homes
                    .entry(name.to_string())
                    .and_modify(|home| *home = None)
                    .or_insert(Some(folder.clone()));
            }
            script.packages.insert(folder, content);
        }
        script
    }

    /// The paths that a specifier may stand for, likeliest first. None for another project's package.
    fn candidates(&self, importer: &str, specifier: &str) -> Vec<String> {
        if specifier.starts_with('.') {
            return paths::resolve(paths::folder(importer), specifier)
                .into_iter()
                .collect();
        }
        let mut found = Vec::new();
        for (folder, options) in paths::ancestors(importer)
            .filter_map(|folder| Some((folder, self.options.get(folder)?)))
        {
            let base = paths::join(folder, options["baseUrl"].as_str().unwrap_or_default());
            found.extend(mapped(&options["paths"], specifier, &base));
        }
        if let Some((folder, package)) =
            paths::ancestors(importer).find_map(|folder| Some((folder, self.packages.get(folder)?)))
        {
            found.extend(mapped(&package["imports"], specifier, folder));
        }
        for name in std::iter::once(specifier).chain(paths::ancestors(specifier)) {
            if let Some(Some(home)) = self.homes.get(name) {
                let below = specifier[name.len()..].trim_start_matches('/');
                let (exports, subpath) = (&self.packages[home]["exports"], paths::join(".", below));
                // Without subpaths, all of `exports` is about the package itself.
                let whole = serde_json::json!({".": exports.get(".").unwrap_or(exports)});
                found.extend(mapped(
                    if below.is_empty() { &whole } else { exports },
                    &subpath,
                    home,
                ));
                found.extend([
                    paths::join(home, below),
                    paths::join(&paths::join(home, "src"), below),
                ]);
            }
        }
        found
    }

    fn at(&self, project: &Project<'_>, path: &str) -> Option<FileId> {
        let file = |path: &str| {
            // TypeScript imports `a.ts` as `a.js`.
            let bare = Grammar::of(path)
                .and(path.rsplit_once('.'))
                .map_or(path, |(bare, _)| bare);
            project.id(path).or_else(|| {
                EXTENSIONS
                    .iter()
                    .find_map(|extension| project.id(&format!("{bare}.{extension}")))
            })
        };
        let entry = || {
            let package = self.packages.get(path)?;
            let entries = ["source", "main", "module", "types"]
                .iter()
                .filter_map(|key| package[key].as_str());
            entries
                .filter_map(|entry| paths::resolve(path, entry))
                .find_map(|entry| file(&entry))
        };
        file(path)
            .or_else(entry)
            .or_else(|| file(&paths::join(path, "index")))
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
        let from_base = paths::ancestors(importer)
            .filter(|_| !import.module.starts_with('.'))
            .filter_map(|folder| {
                paths::resolve(
                    &paths::join(folder, self.options.get(folder)?["baseUrl"].as_str()?),
                    &import.module,
                )
            });
        let mut candidates = self
            .candidates(importer, &import.module)
            .into_iter()
            .chain(from_base);
        candidates
            .find_map(|path| self.at(lookup.project, &path))
            .map(Target::Module)
    }

    fn named<'p>(&self, lookup: &mut Lookup<'p>, file: FileId, import: &'p Import) -> Named {
        let is_asset = matches!(
            paths::extension(&import.module),
            "json" | "css" | "scss" | "svg" | "png" | "html" | "wasm" | "node"
        );
        match self.module(lookup, file, import) {
            Some(module) => Named::Found(module),
            None if is_asset
                || self
                    .candidates(&lookup.project.file(file).path, &import.module)
                    .is_empty() =>
            {
                Named::External
            }
            None => Named::Unresolved,
        }
    }
}
