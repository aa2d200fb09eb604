//! Which API a manifest gets.

use crate::support::World;
use crate::support::model::Model;
use crate::support::native::Native;

/// A preset names a real provider. Should anything be sent, this stand-in gets it.
fn world_behind_a_proxy() -> (World, Model) {
    let proxy = Model::diligent(0);
    let mut world = World::new();
    world.env = vec![("HTTPS_PROXY", proxy.url.clone())];
    (world, proxy)
}

#[test]
fn a_preset_speaks_its_own_api_unless_the_manifest_names_another() {
    let (world, _proxy) = world_behind_a_proxy();
    let elsewhere = "base_url = \"http://127.0.0.1:1/v1\"";
    for (preset, more, api) in [
        ("anthropic", "", "messages"),
        ("openai", "", "responses"),
        ("anthropic", "api = \"chat\"", "chat"),
        ("anthropic", elsewhere, "messages"),
        ("openai", "extra_body.stop = [\"x\"]", "responses"),
    ] {
        let table = format!(
            "use = \"{preset}\"\nmodel = \"m\"\napi_key_env = \"\"\nprice = {{ input = 0.0, output = 0.0 }}\n{more}\n"
        );
        world.plain_round("");
        let round = world.read("round.toml");
        world.write(
            "round.toml",
            format!("{round}[evaluator]\n{table}[[judges]]\nname = \"judge\"\n{table}"),
        );
        let said = world.run("doctor round.toml").exits(0).stdout;
        let found = said.matches(&format!("api = \"{api}\"")).count();
        assert_eq!(found, 2, "{preset} {more}: {said}");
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
