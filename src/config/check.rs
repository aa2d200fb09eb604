//! What a well-formed manifest can still get wrong. All faults are reported at once.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Abilities, AbilitiesOf, Contestant, Evaluator, Manifest, Round, TomlSource, placeholders,
};
use crate::record::Metric;
use crate::support::error::require;
use crate::support::{dates, text};

pub const MAX_ATTEMPTS: u32 = 1000;
const MAX_CONCURRENCY: usize = 1024;
const MAX_SECONDS: f64 = 7.0 * 86_400.0;

struct Checker<'a> {
    source: &'a TomlSource,
    abilities: Abilities,
    faults: Vec<String>,
}

pub fn is_round_id(id: &str) -> bool {
    text::pattern!("^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$").is_match(id)
}

pub fn check(round: &Round, abilities_of: AbilitiesOf) -> Result<()> {
    let manifest = &round.manifest;
    let mut checker = Checker {
        source: &round.source,
        abilities: round.abilities,
        faults: Vec::new(),
    };
    checker.round(manifest);
    checker.dataset(manifest);
    checker.decision(manifest);
    if let Some(model) = round.model() {
        checker.model("evaluator", model);
    }
    let mut names = Vec::new();
    for (index, judge) in manifest.judges.iter().enumerate() {
        let key = format!("judges.{index}");
        if abilities_of(judge.kind()).uses_model {
            checker.model(&key, judge);
        } else {
            checker.fault(
                &key,
                "a judge needs a model: set `use`, or `base_url` and `model`",
            );
        }
        checker.require(
            !names.contains(&judge.label()),
            &key,
            "two judges share a name; set `name`",
        );
        names.push(judge.label());
    }
    names.clear();
    for (key, contestant) in manifest.keyed_contestants() {
        let name = contestant.name.as_str();
        if names.contains(&name) {
            checker.fault(
                &key,
                &format!("two contestants are named `{name}`; give one its own `name`"),
            );
        }
        names.push(name);
        checker.contestant(&key, contestant);
        checker.placeholders(&key, contestant);
    }
    require!(checker.faults.is_empty(), checker.faults.join("\n"));
    Ok(())
}

impl Checker<'_> {
    fn fault(&mut self, key: &str, message: &str) {
        self.faults.push(self.source.complaint(key, message));
    }

    fn require(&mut self, holds: bool, key: &str, message: &str) {
        if !holds {
            self.fault(key, message);
        }
    }

    fn within(&mut self, key: &str, value: f64, low: f64, high: f64) {
        let name = key.rsplit('.').next().unwrap_or(key);
        self.require(
            (low..=high).contains(&value),
            key,
            &format!("`{name}` must be from {low} to {high}"),
        );
    }

    fn web_address(&mut self, key: &str, url: &str) {
        let parsed = reqwest::Url::parse(&url.replace("{port}", "1"));
        let is_web = parsed.is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        self.require(
            is_web,
            key,
            "expected an address that starts with http:// or https://",
        );
    }

    fn variable_name(&mut self, key: &str, name: &str) {
        let is_name = text::pattern!("^[A-Za-z_][A-Za-z0-9_]*$").is_match(name);
        self.require(
            is_name,
            key,
            "expected the name of an environment variable, never the secret itself",
        );
    }

    fn round(&mut self, manifest: &Manifest) {
        self.require(
            is_round_id(&manifest.id),
            "id",
            "`id` names folders: use up to 100 letters, digits, `.`, `_` and `-`",
        );
        self.within(
            "attempts",
            manifest.attempts.into(),
            1.0,
            MAX_ATTEMPTS.into(),
        );
        self.within(
            "concurrency",
            manifest.concurrency as f64,
            1.0,
            MAX_CONCURRENCY as f64,
        );
        let limits = &manifest.limits;
        self.within(
            "limits.tool_timeout_s",
            limits.tool_timeout_s,
            0.001,
            MAX_SECONDS,
        );
        self.within(
            "limits.start_timeout_s",
            limits.start_timeout_s,
            0.001,
            MAX_SECONDS,
        );
        self.within(
            "limits.setup_timeout_s",
            limits.setup_timeout_s,
            0.001,
            MAX_SECONDS,
        );
        self.within(
            "limits.max_preparing",
            limits.max_preparing.unwrap_or(1) as f64,
            1.0,
            1024.0,
        );
        self.within(
            "budget.max_usd",
            manifest.budget.max_usd.unwrap_or(0.0),
            0.0,
            1e9,
        );
        self.require(
            manifest.incumbent.is_some(),
            "incumbent",
            "add an [incumbent], such as `use = \"text\"`",
        );
        let has_challenger = manifest.challenger.is_some() || !manifest.contestants.is_empty();
        self.require(
            has_challenger,
            "challenger",
            "add a [challenger], such as `use = \"graph\"`",
        );
    }

    fn dataset(&mut self, manifest: &Manifest) {
        let dataset = &manifest.dataset;
        let sources = [
            dataset.hub.is_some(),
            dataset.path.is_some(),
            dataset.embedded,
        ];
        let one_source = sources.iter().filter(|given| **given).count() == 1;
        self.require(
            one_source,
            "dataset",
            "[dataset] needs exactly one of `hub`, `path` and `embedded`",
        );
        let is_hub_id = |hub: &String| text::pattern!(r"^\w[\w.-]*/\w[\w.-]*$").is_match(hub);
        self.require(
            dataset.hub.iter().all(is_hub_id),
            "dataset.hub",
            "`hub` must be `owner/name`",
        );
        self.require(
            dataset.max != Some(0),
            "dataset.max",
            "`max` must be at least 1",
        );
        for (key, day) in [
            ("dataset.since", &dataset.since),
            ("dataset.until", &dataset.until),
        ] {
            if let Some(Err(cause)) = day.as_ref().map(|day| dates::parse(day, None)) {
                self.fault(key, &cause);
            }
        }
    }

    fn decision(&mut self, manifest: &Manifest) {
        self.within("decision.alpha", manifest.decision.alpha, 0.0001, 0.5);
        self.within("decision.margin", manifest.decision.margin, 0.0, 0.99);
        self.within(
            "decision.max_cost_ratio",
            manifest.decision.max_cost_ratio.unwrap_or(1.0),
            0.001,
            1e6,
        );
        let weighable: Vec<&str> = Metric::ALL
            .iter()
            .filter(|metric| metric.is_weighable())
            .map(|metric| metric.name())
            .collect();
        for (metric, weight) in &manifest.objective {
            let key = format!("objective.{metric}");
            let unknown = format!(
                "`{metric}` is no metric in [0, 1]; {}",
                text::suggest(metric, &weighable)
            );
            self.require(
                Metric::named(metric).is_some_and(Metric::is_weighable),
                &key,
                &unknown,
            );
            self.within(&key, *weight, 0.0, 1e6);
        }
        let counts = |metric: &str| metric != "efficiency" || self.abilities.uses_model;
        let weighs = manifest
            .objective
            .iter()
            .any(|(metric, weight)| *weight > 0.0 && counts(metric));
        self.require(
            weighs,
            "objective",
            "[objective] needs a positive weight on a metric that this round has",
        );
    }

    fn model(&mut self, table: &str, evaluator: &Evaluator) {
        let key = |name: &str| format!("{table}.{name}");
        self.require(
            !evaluator.model.is_empty(),
            &key("model"),
            "name the `model`",
        );
        match evaluator.base_url.as_str() {
            "" => self.fault(
                table,
                "set `base_url`, or `use` a preset such as \"cerebras\"",
            ),
            url => self.web_address(&key("base_url"), url),
        }
        if let Some(name) = evaluator.key_variable() {
            self.variable_name(&key("api_key_env"), name);
        }
        if let Some(price) = evaluator.price {
            self.within(&key("price.input"), price.input, 0.0, 1e9);
            self.within(&key("price.output"), price.output, 0.0, 1e9);
        }
        for (name, value, low, high) in [
            ("max_steps", evaluator.max_steps.into(), 1.0, 1000.0),
            (
                "max_cell_tokens",
                evaluator.max_cell_tokens as f64,
                1.0,
                1e10,
            ),
            (
                "max_output_tokens",
                evaluator.max_output_tokens as f64,
                1.0,
                1e7,
            ),
            (
                "max_tool_output_chars",
                evaluator.max_tool_output_chars as f64,
                1.0,
                1e7,
            ),
            (
                "max_report_chars",
                evaluator.max_report_chars as f64,
                1.0,
                1e7,
            ),
            (
                "temperature",
                evaluator.temperature.unwrap_or(0.0),
                0.0,
                2.0,
            ),
            ("max_retries", evaluator.max_retries.into(), 0.0, 100.0),
            (
                "request_timeout_s",
                evaluator.request_timeout_s,
                0.001,
                MAX_SECONDS,
            ),
            (
                "requests_per_minute",
                evaluator.requests_per_minute.unwrap_or(1).into(),
                1.0,
                1e9,
            ),
            (
                "tokens_per_minute",
                evaluator.tokens_per_minute.unwrap_or(1) as f64,
                1.0,
                1e12,
            ),
        ] {
            self.within(&key(name), value, low, high);
        }
        // The cap on spending rests on one reply of bounded length to each request.
        for field in [
            "model",
            "messages",
            "tools",
            "n",
            "stream",
            "max_tokens",
            "max_completion_tokens",
        ] {
            let changed = evaluator.extra_body.contains_key(field)
                || evaluator.omit_fields.iter().any(|f| f == field);
            self.require(
                !changed,
                table,
                &format!("`extra_body` and `omit_fields` can't change `{field}`"),
            );
        }
    }

    fn contestant(&mut self, table: &str, contestant: &Contestant) {
        let key = |name: &str| format!("{table}.{name}");
        let plain_name =
            contestant.name.chars().count() <= 100 && !contestant.name.contains(char::is_control);
        self.require(
            plain_name,
            &key("name"),
            "a name is one line of up to 100 characters",
        );
        if contestant.predictions.is_some() {
            let alone = contestant.command.is_empty() && contestant.url.is_none();
            return self.require(
                alone,
                &key("predictions"),
                "give `predictions` or a server, not both",
            );
        }
        if contestant.offers_no_tools() {
            return;
        }
        self.require(
            contestant.has_server(),
            table,
            "a contestant needs `use`, `command`, `url` or `predictions`",
        );
        if let Some(url) = &contestant.url {
            self.web_address(&key("url"), url);
            let port_is_served = !url.contains("{port}") || !contestant.command.is_empty();
            self.require(
                port_is_served,
                &key("url"),
                "`{port}` needs a `command` that listens on it",
            );
        }
        self.require(
            !contestant.prepare.iter().any(Vec::is_empty),
            &key("prepare"),
            "a command can't be empty",
        );
        contestant
            .pass_env
            .iter()
            .for_each(|name| self.variable_name(&key("pass_env"), name));
        for (header, variable) in &contestant.headers_env {
            let is_header = reqwest::header::HeaderName::try_from(header).is_ok();
            self.require(
                is_header,
                &key("headers_env"),
                &format!("`{header}` is no HTTP header name"),
            );
            self.variable_name(&key("headers_env"), variable);
        }
        for pointer in contestant
            .setup
            .iter()
            .flat_map(|call| call.capture.values())
        {
            let is_pointer = pointer.is_empty() || pointer.starts_with('/');
            self.require(
                is_pointer,
                &key("setup"),
                &format!("`{pointer}` is no JSON pointer; write \"/{pointer}\""),
            );
        }
        let Some(retrieve) = &contestant.retrieve else {
            let remedy = "the retrieval evaluator needs `retrieve = { tool = \"search\", arguments = { query = \"{issue}\" } }`";
            return self.require(!self.abilities.needs_retrieve, table, remedy);
        };
        let allowed = !self.abilities.needs_retrieve
            || contestant
                .tools
                .iter()
                .all(|tools| tools.contains(&retrieve.tool));
        self.require(
            allowed,
            &key("retrieve"),
            &format!("`{}` is not among this contestant's `tools`", retrieve.tool),
        );
        if let Some(Err(error)) = retrieve.pattern.as_deref().map(regex::Regex::new) {
            self.fault(
                &key("retrieve.pattern"),
                &format!("`pattern` is no regular expression: {error}"),
            );
        }
    }

    /// Each placeholder must have a value by the time it is filled.
    fn placeholders(&mut self, table: &str, contestant: &Contestant) {
        let mut known: Vec<&str> = placeholders::BUILT_IN.to_vec();
        let mut check = |name: &str, value: Value, known: &[&str]| {
            for unknown in
                placeholders::names_in(&value.to_string()).filter(|used| !known.contains(used))
            {
                // Inline scripts have braces of their own; only a near miss there is a typing error.
                let near = known
                    .iter()
                    .any(|name| strsim::damerau_levenshtein(&unknown.to_lowercase(), name) <= 1);
                let in_script = matches!(name, "command" | "args" | "prepare")
                    && !near
                    && !value.to_string().contains(&format!("{{{unknown}}}\""));
                let message = format!(
                    "`{{{unknown}}}` has no value here (write `{{{{{unknown}}}}}` for the text itself); {}",
                    text::suggest(unknown, known)
                );
                self.require(in_script, &format!("{table}.{name}"), &message);
            }
        };
        check("command", json!(contestant.command), &known);
        check("args", json!(contestant.args), &known);
        check("prepare", json!(contestant.prepare), &known);
        check("env", json!(contestant.env), &known);
        check("url", json!(contestant.url), &known);
        for call in &contestant.setup {
            check("setup", json!(call.arguments), &known);
            known.extend(call.capture.keys().map(String::as_str));
        }
        check("bind", json!(contestant.bind), &known);
        known.extend(["issue", "title"]);
        check(
            "retrieve",
            json!(contestant.retrieve.as_ref().map(|call| &call.arguments)),
            &known,
        );
    }
}
