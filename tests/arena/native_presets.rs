//! Which API a manifest gets.

use serde_json::{Value, json};

use crate::support::World;
use crate::support::model::Model;
use crate::support::native::Native;

/// Its cap is below the first request's worst case, so a run begins and stops with nothing sent.
const STOPS_AT_ONCE: &str = "model = \"m\", api_key_env = \"\", price = { input = 1.0, output = 10.0 }, \
                             max_output_tokens = 1_000_000, max_cell_tokens = 2_000_000";

/// A preset names a real provider. Should anything be sent, this stand-in gets it.
fn world_behind_a_proxy() -> (World, Model) {
    let proxy = Model::diligent(0);
    let mut world = World::new();
    world.env = vec![("HTTPS_PROXY", proxy.url.clone())];
    (world, proxy)
}

#[test]
fn a_preset_speaks_its_own_api_unless_the_manifest_was_written_for_chat() {
    let (world, _proxy) = world_behind_a_proxy();
    let elsewhere = "base_url = \"http://127.0.0.1:1/v1\"";
    for (top, preset, more, api) in [
        ("", "anthropic", "", "messages"),
        ("", "openai", "", "responses"),
        (
            "",
            "openai",
            "extra_body.reasoning_effort = \"low\"",
            "responses",
        ),
        (
            "",
            "anthropic",
            "extra_body.tool_choice.type = \"auto\"",
            "messages",
        ),
        ("", "anthropic", "api = \"chat\"", "chat"),
        ("", "anthropic", elsewhere, "chat"),
        ("", "openai", elsewhere, "chat"),
        ("", "openai", "extra_body.stop = [\"x\"]", "chat"),
        (
            "",
            "anthropic",
            "extra_body.tool_choice = \"required\"",
            "chat",
        ),
        ("scoring = 1", "anthropic", "", "chat"),
        ("scoring = 1", "openai", "api = \"responses\"", "responses"),
        ("scoring = 2", "openai", "", "responses"),
    ] {
        let table = format!(
            "use = \"{preset}\"\nmodel = \"m\"\napi_key_env = \"\"\nprice = {{ input = 0.0, output = 0.0 }}\n{more}\n"
        );
        world.plain_round(top);
        let round = world.read("round.toml");
        world.write(
            "round.toml",
            format!("{round}[evaluator]\n{table}[[judges]]\nname = \"judge\"\n{table}"),
        );
        let said = world.run("doctor round.toml").exits(0).stdout;
        let found = said.matches(&format!("api = \"{api}\"")).count();
        assert_eq!(found, 2, "{top} {preset} {more}: {said}");
    }
}

#[test]
fn a_preset_with_its_api_named_speaks_it_anywhere() {
    for (preset, api) in [("anthropic", "messages"), ("openai", "responses")] {
        let model = Native::diligent(api, 1);
        let evaluator = model.evaluator(&format!("use = \"{preset}\", api_key_env = \"\""));
        // As users paste it, with the path at its end.
        let evaluator = evaluator.replace("/v1\"", &format!("/v1/{api}/\""));
        let report = World::new().plain_round(&evaluator).play();
        assert_eq!(report["contestants"]["a"]["outcomes"]["answered"], 2);
    }
}

#[test]
fn an_agents_model_is_screened_through_the_agents_api() {
    for (preset, api) in [("claude-code", "messages"), ("codex", "responses")] {
        let model = Native::diligent(api, 0);
        let named = format!("api = \"{api}\"");
        let evaluator = model.evaluator("api_key_env = \"\"");
        let world = World::new();
        world.plain_round(&evaluator.replace(&named, &format!("use = \"{preset}\"")));
        world.json("screen round.toml --output kept.jsonl");
        assert_eq!(model.provider().requests.len(), 2);
    }
}

#[test]
fn a_version_1_run_of_a_preset_resumes_with_its_approval() {
    for (preset, as_released) in [
        (
            "anthropic",
            "base_url = \"https://api.anthropic.com/v1\", omit_fields = [\"seed\"]",
        ),
        ("openai", "base_url = \"https://api.openai.com/v1\""),
    ] {
        let (world, _proxy) = world_behind_a_proxy();
        let round = |top: &str, keys: &str| {
            world.plain_round(&format!(
                "{top}\nbudget.max_usd = 1.0\nevaluator = {{ {keys}, {STOPS_AT_ONCE} }}"
            ))
        };
        round("scoring = 1", &format!("{as_released}, echo_fields = []"));
        world.run("approve-cost round.toml").exits(0);
        world.run("run round.toml").exits(3).says("budget cap");

        round("", &format!("use = \"{preset}\""))
            .run("run round.toml")
            .exits(3)
            .says("began under scoring version 1")
            .says("Resuming")
            .says("budget cap");
        let run: Value =
            serde_json::from_str(&world.read("evidence/round/runs/001/run.json")).unwrap();
        assert_eq!(run["approval"], json!("approved"));
    }
}

#[test]
fn settings_that_an_api_cannot_take_are_refused_with_a_remedy() {
    let world = World::new();
    for (keys, remedy) in [
        ("api = \"gemini\"", "set `use = \"gemini\"`"),
        (
            "api = \"messages\", extra_body.system = \"x\"",
            "can't change `system`",
        ),
        (
            "api = \"responses\", extra_body.max_output_tokens = 9",
            "can't change `max_output_tokens`",
        ),
        (
            "api = \"messages\", extra_body.thinking.budget_tokens = 8000",
            "raise `max_output_tokens`",
        ),
    ] {
        let table = format!("{{ base_url = \"http://127.0.0.1:1\", model = \"m\", {keys} }}");
        for top in [
            format!("evaluator = {table}"),
            format!("judges = [{table}]"),
        ] {
            world
                .plain_round(&top)
                .run("run round.toml")
                .exits(2)
                .says(remedy);
        }
    }
}
