//! Recognizes a server that has a preset, whose settings are the best that we know for it.

use std::path::Path;

use locarena_base::paths;
use locarena_base::text::pattern;
use locarena_config::Contestant;
use locarena_config::presets::Presets;

pub fn preset_for(command: &[String]) -> Option<&'static str> {
    // A folder may be called anything.
    let words = command
        .iter()
        .filter(|word| !word.starts_with("{repo}") && !Path::new(word).is_dir());
    let packages: Vec<String> = words.map(|word| package_name(word)).collect();
    let is_in_command = |word: &String| packages.contains(&package_name(word));
    for name in Presets::Servers.names() {
        let Some(preset) = server_preset(name) else {
            continue;
        };
        let program = preset
            .command
            .first()
            .filter(|program| !program.starts_with('{'));
        let launched = preset
            .launchers
            .values()
            .filter_map(|launcher| launcher.last());
        if program.into_iter().chain(launched).any(is_in_command) {
            return Some(name);
        }
    }
    None
}

pub fn server_preset(name: &str) -> Option<Contestant> {
    let table = Presets::Servers.get(name).ok()?;
    table.try_into().ok()
}

/// A program or package without its folder, scope and version.
fn package_name(word: &str) -> String {
    let unversioned = pattern!(r"(.)(@|==)[^/]*$").replace(word, "$1");
    paths::file_name(&unversioned).to_string()
}
