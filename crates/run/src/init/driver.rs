//! For `init`: what drives the contestants, and the incumbent that goes with it.

use anyhow::Result;
use locarena_config::Round;

use super::Init;
use locarena_base::error::{refuse, require};
use locarena_base::text;
use locarena_config::presets::Presets;

const HEAD: &str = "# A locarena round. `locarena doctor` checks it, and `locarena run` runs it.
attempts = 1
concurrency = 4
";

const ONE_CALL: &str = r#"
[evaluator]
# One search call and no model, which is free. To judge a server inside your agent, run `init` again with
# `--force --agent claude-code`; for a model in a plain tool loop, with `--force --evaluator cerebras`.
# `locarena list presets` has more of both.
kind = "retrieval"

[incumbent]
use = "text" # plain BM25, built in; "graph" is a higher bar
"#;

const GREP: &str = r#"
[incumbent]
use = "grep" # what an agent has anyway; each challenger gets it too, through `with`

# To learn which rows the model answers from memory, add this control:
# [[contestants]]
# use = "no-tools"
"#;

const AS_IT_COMES: &str = r#"# Claude Code and Codex hide a server's tools until the model asks. To show them from the start:
# agent.show_tools = true

[incumbent]
use = "no-tools" # the agent as it comes, with its own search
"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    OneCall,
    Model,
    Agent,
}

impl Driver {
    pub fn incumbent(self) -> &'static str {
        match self {
            Driver::OneCall => "text",
            Driver::Model => "grep",
            Driver::Agent => "no-tools",
        }
    }
}

/// The driver that the flags name, and its manifest up to the first challenger.
pub fn opening_of_manifest(arguments: &Init) -> Result<(Driver, String)> {
    let head = |max_usd: f64| format!("{HEAD}\n[budget]\nmax_usd = {max_usd:.1}\n");
    if let Some(agent) = &arguments.agent {
        let mut agents = Presets::Evaluators.names();
        agents.retain(|name| is_agent(name));
        require!(
            is_agent(agent),
            "--agent: `{agent}` is not a known agent; {}",
            text::suggest(agent, &agents)
        );
    }
    let named = arguments.agent.as_ref().or(arguments.evaluator.as_ref());
    let (preset, model) = match (named, &arguments.model) {
        (None, None) => return Ok((Driver::OneCall, head(5.0) + ONE_CALL)),
        (Some(preset), model) => (preset, model.as_deref()),
        (None, Some(name)) if Presets::Evaluators.get(name).is_ok() => (name, None),
        (None, Some(_)) => refuse!(
            "--model needs --evaluator or --agent, which names one of {}",
            Presets::Evaluators.names().join(", ")
        ),
    };
    let table = evaluator_table(preset, model)?;
    if is_agent(preset) {
        // An agent's cell costs several times one of our loop's.
        return Ok((Driver::Agent, head(50.0) + &table + AS_IT_COMES));
    }
    Ok((Driver::Model, head(5.0) + &table + GREP))
}

fn is_agent(preset: &str) -> bool {
    let table = Presets::Evaluators.get(preset);
    table.is_ok_and(|table| table.contains_key("agent"))
}

fn evaluator_table(preset: &str, model: Option<&str>) -> Result<String> {
    let has_default = Presets::Evaluators.get(preset)?.contains_key("model");
    require!(
        has_default || model.is_some(),
        "the preset `{preset}` has no default model; name one with --model"
    );
    let mut table = format!("\n[evaluator]\nuse = {}\n", toml::Value::from(preset));
    if let Some(model) = model {
        table += &format!("model = {}\n", toml::Value::from(model));
    }
    let rest = "dataset.embedded = true\nincumbent.use = \"grep\"\nchallenger.use = \"graph\"";
    let round = Round::inline(&format!("{rest}\n{table}"))?;
    if round.manifest.evaluator.price.is_none() {
        table += "# Its price is not listed. Fill this in, in USD per million tokens:\n\
                  # price = { input = 1.0, output = 5.0 }\n";
    }
    Ok(table)
}
