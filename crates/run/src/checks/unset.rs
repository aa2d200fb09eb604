//! Finds the environment variables that a server lacks.

use std::collections::BTreeSet;

use locarena_base::secrets;
use locarena_base::text::pattern;
use locarena_config::Contestant;
use locarena_config::presets::Presets;

/// Settings of `uvx` and `npx`, and those of a built-in preset, are handed on only in case the user has any.
fn is_optional(contestant: &Contestant, variable: &str) -> bool {
    if pattern!("(?i)^(UV|npm_config)_").is_match(variable) {
        return true;
    }
    let preset = contestant.preset.as_ref();
    let preset = preset.and_then(|name| Presets::Servers.get(name).ok());
    let preset: Option<Contestant> = preset.and_then(|table| table.try_into().ok());
    preset.is_some_and(|preset| preset.pass_env.iter().any(|name| name == variable))
}

/// What its settings expect of the environment, and won't get.
pub fn in_settings(contestant: &Contestant) -> Vec<String> {
    let mut faults = Vec::new();
    for variable in &contestant.pass_env {
        if secrets::var(variable).is_none() && !is_optional(contestant, variable) {
            faults.push(format!(
                "{variable} is in `pass_env`, but is not set; export it or put it in .env"
            ));
        }
    }
    let command = contestant.command_line();
    let before_a_script = command
        .iter()
        .take_while(|word| !pattern!("^-l?[ce]$").is_match(word));
    for word in before_a_script.chain(contestant.env.values()) {
        for found in pattern!(r"\$\{(?:env:)?(\w+)[^}]*\}|^\$([A-Z]\w*)").captures_iter(word) {
            let (written, [variable]) = found.extract();
            faults.push(format!(
                "`{written}` is not expanded, because no shell is used; write {{env:{variable}}}"
            ));
        }
    }
    faults
}

/// A sentence for each variable that a server's complaint names, and that it was not given.
pub fn in_complaint(contestant: &Contestant, complaint: &str) -> Vec<String> {
    let is_about_a_lack = pattern!(
        r"(?i)not (been )?(set|defined|found)|unset|missing|required|must be|KeyError|env|unbound"
    );
    let name = pattern!(r"\b[A-Z][A-Z0-9]*(_[A-Z0-9]+)+\b");
    let mut variables = BTreeSet::new();
    for line in complaint
        .lines()
        .filter(|line| is_about_a_lack.is_match(line))
    {
        variables.extend(name.find_iter(line).map(|found| found.as_str()));
    }

    let mut sentences = Vec::new();
    for variable in variables {
        let is_error_code = pattern!("^ERR_|_NOT_FOUND$|_ERROR$").is_match(variable);
        if is_error_code || contestant.env.contains_key(variable) {
            continue;
        }
        let is_passed = contestant.pass_env.iter().any(|name| name == variable);
        let remedy = match (is_passed, secrets::var(variable).is_some()) {
            (true, true) => continue,
            (true, false) => "is not set. Export it, or put it in .env",
            (false, true) => "is set here, but the server doesn't get it. Add it to `pass_env`",
            (false, false) => "is not set. Add it to `env`, or to `pass_env` and .env",
        };
        sentences.push(format!("{variable} {remedy}."));
    }
    sentences
}
