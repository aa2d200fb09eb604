//! What an agent's table can get wrong.

use std::path::{Component, Path};

use serde_json::json;

use super::Checker;
use crate::{Agent, Evaluator, Round, agent};

const TABLE: &str = "evaluator.agent";

impl Checker<'_> {
    pub(super) fn agent(&mut self, round: &Round) {
        let evaluator = &round.manifest.evaluator;
        let Some(agent) = &evaluator.agent else {
            return;
        };
        if !self.abilities.is_agent {
            return self.fault(
                TABLE,
                "[evaluator.agent] needs `kind = \"agent\"` under [evaluator]; set that, or \
                 remove the table",
            );
        }
        self.keys_of_our_own_loop(evaluator);
        self.agent_program(evaluator, agent);
        self.agent_files(agent);
        if let Some(Err(error)) = agent.hook_text.as_deref().map(regex::Regex::new) {
            let message = format!("`hook_text` is no regular expression: {error}");
            self.fault(&format!("{TABLE}.hook_text"), &message);
        }
    }

    fn keys_of_our_own_loop(&mut self, evaluator: &Evaluator) {
        self.require(
            evaluator.examples.is_empty(),
            "evaluator.examples",
            "an agent's conversation can't start with `examples`; describe them in `prompt`",
        );
        self.require(
            evaluator.temperature.is_none(),
            "evaluator.temperature",
            "an agent sets its own temperature; remove `temperature`, or set it in `extra_body`",
        );
    }

    fn agent_program(&mut self, evaluator: &Evaluator, agent: &Agent) {
        self.require(
            !agent.command.is_empty(),
            "evaluator",
            "no agent is named; set `use` to a preset such as \"claude-code\", or give \
             `command` under [evaluator.agent]",
        );
        let key = format!("{TABLE}.pass_env");
        for variable in &agent.pass_env {
            self.variable_name(&key, variable);
            self.require(
                Some(variable.as_str()) != evaluator.key_variable(),
                &key,
                "the agent must not get the real key, which only the proxy holds; remove this \
                 variable from `pass_env`, and set it to `{token}` in `env`",
            );
        }
        let known = agent::PLACEHOLDERS;
        self.placeholders_in(TABLE, "command", json!(agent.command), &known);
        self.placeholders_in(TABLE, "args", json!(agent.args), &known);
        self.placeholders_in(TABLE, "env", json!(agent.env), &known);
    }

    fn agent_files(&mut self, agent: &Agent) {
        let known = [agent::PLACEHOLDERS.as_slice(), &["server"]].concat();
        for (field, files) in [("files", &agent.files), ("visible", &agent.visible)] {
            self.placeholders_in(TABLE, field, json!(files), &known);
            for (path, content) in files {
                let mut parts = Path::new(path).components();
                let stays_inside = parts.all(|part| matches!(part, Component::Normal(_)));
                self.require(
                    stays_inside && !path.is_empty() && content.is_object(),
                    &format!("{TABLE}.{field}"),
                    &format!("`{path}` must be a path inside the agent's home, and hold a table"),
                );
            }
        }
    }
}
