//! Estimates, approvals and the cap.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::http::reply;
use crate::support::model::{INPUT_TOKENS, Model, OUTPUT_TOKENS, completion};
use crate::support::{Ran, World};

#[test]
fn nothing_is_spent_without_an_approval_of_this_very_plan() {
    let world = World::new();
    let model = Model::diligent(1);
    world.plain_round(&model.at(1.0, ""));
    world
        .run("evaluate_matrix round.toml --rows 1")
        .exits(1)
        .says("locarena approve-cost round.toml --mode evaluate-matrix --rows 1");
    world.run("stability-probe round.toml").exits(1);
    world.run("approve-cost round.toml").exits(0);
    world
        .run("run round.toml -n 2")
        .exits(1)
        .says("other settings");
    for changed in [
        model.at(2.0, ""),
        model.at(1.0, "prompt = \"x\""),
        model.at(1.0, "max_steps = 13"),
        model.at(1.0, "") + "budget.max_usd = 9",
    ] {
        world.plain_round(&changed).run("run round.toml").exits(1);
    }
    assert_eq!(model.count(), 0);
    let report = world
        .plain_round(&format!("concurrency = 2\n{}", model.at(1.0, "")))
        .play();
    assert_eq!(report["cost_approval"], "approved");
    assert_eq!(report["contestants"]["a"]["usage"]["cost_usd"], 0.00044);
    world.run("live-smoke round.toml --rows 9").exits(2);
    assert_eq!(
        world.json("live-smoke round.toml")["cost_approval"],
        "not_needed"
    );
}

#[test]
fn the_estimate_warns_and_blocks_by_the_cap() {
    let world = World::new();
    let model = Model::diligent(1);
    let estimate = |cap: f64, code| {
        world
            .plain_round(&format!("{}budget.max_usd = {cap:?}", model.at(1.0, "")))
            .run("preflight round.toml --json")
            .exits(code)
            .json()
    };
    assert_eq!(estimate(1.0, 0)["status"], "OK");
    assert_eq!(estimate(0.5, 0)["status"], "WARN");
    assert_eq!(estimate(0.01, 1)["status"], "BLOCK");
    world.run("approve-cost round.toml").exits(1);
    for name in ["cost-plan.json", "cost-estimate.json", "cost-report.txt"] {
        assert!(world.path("evidence/round").join(name).exists(), "{name}");
    }
    assert!(!world.path("evidence/round/approval.json").exists());
    assert_eq!(model.count(), 0);
    let unpriced = world
        .plain_round("evaluator = { use = \"openai\", model = \"new\" }")
        .run("estimate-cost round.toml --json")
        .exits(1)
        .says("price is unknown");
    assert_eq!(unpriced.json()["expected"]["usd"], Value::Null);
    let priced = world
        .plain_round("evaluator.use = \"cerebras\"")
        .json("estimate-cost round.toml");
    assert!(priced["expected"]["usd"].as_f64().unwrap() > 0.0);
}

#[test]
fn history_counts_each_live_run_of_the_model_once() {
    let mut world = World::new();
    let model = Model::diligent(1);
    world.env = vec![("LOCARENA_SKIP_COST_APPROVAL", "1".into())];
    assert_eq!(
        world.plain_round(&model.at(1.0, "")).play()["cost_approval"],
        "skipped"
    );
    world
        .plain_round(&model.at(1.0, "").replace("scripted", "another"))
        .play();
    world.write("answers.jsonl", r#"{"id": "row-0", "files": []}"#);
    world
        .round(
            &model.at(1.0, ""),
            "predictions = \"answers.jsonl\"",
            "tools = []",
        )
        .play();
    let estimate = world
        .plain_round(&format!(
            "{}budget.historical_sources = [\".\", \"bundles\"]",
            model.at(1.0, "")
        ))
        .json("estimate-cost round.toml -n 5");
    assert_eq!(estimate["basis"], "history");
    assert_eq!(estimate["historical_runs"], json!(["round-001"]));
    assert_eq!(estimate["expected"]["input_tokens"], json!(4000.0));
    let shorter = world
        .plain_round(&model.at(1.0, "max_steps = 1"))
        .json("estimate-cost round.toml -n 5");
    assert_eq!(shorter["expected"]["input_tokens"], 2000.0);
}

#[test]
fn the_cap_holds_at_any_concurrency_and_raising_it_resumes() {
    let mut world = World::new();
    let model = Model::diligent(3);
    world.env = vec![("LOCARENA_SKIP_COST_APPROVAL", "1".into())];
    world.rows(&[""; 16]);
    let capped = |usd: f64| {
        format!(
            "concurrency = 16\n{}budget.max_usd = {usd:?}",
            model.at(1000.0, "max_output_tokens = 10")
        )
    };
    world
        .plain_round(&capped(8.0))
        .run("run round.toml")
        .exits(3)
        .says("Raise `budget.max_usd`");
    let spent = model.count() as f64 * (INPUT_TOKENS + OUTPUT_TOKENS) as f64 / 1000.0;
    assert!((4.0..=8.0).contains(&spent), "{spent}");
    assert!(!world.path("bundles").exists());
    let report = world.plain_round(&capped(20.0)).play();
    assert_eq!(model.count(), 128);
    assert_eq!(report["spend"]["total"]["requests"], 128);
}

/// A model whose replies from number `from` on are billed with this `usage`.
fn billing(from: usize, usage: Value) -> Model {
    Model::serving(move |turn| {
        // Long enough for every cell that may send a request to have sent it.
        std::thread::sleep(Duration::from_millis(50));
        if turn.number < from {
            return completion(turn.diligent(1));
        }
        let body = json!({"choices": [{"message": turn.diligent(1)}], "usage": usage});
        reply(200, body.to_string(), &[])
    })
}

/// Runs 32 cells at once.
fn run_capped(world: &mut World, model: &Model, cap: f64) -> Ran {
    world.env = vec![("LOCARENA_SKIP_COST_APPROVAL", "1".into())];
    world.rows(&[""; 16]);
    let top = format!(
        "concurrency = 32\n{}budget.max_usd = {cap:?}",
        model.at(2.5, "")
    );
    world.plain_round(&top).run("run round.toml --json")
}

#[test]
fn reasoning_beyond_the_output_cap_is_learnt_and_remembered() {
    let usd_each = (100.0 + 8.0 * 4096.0) * 2.5 / 1e6;
    for honest_replies in [0, 20] {
        let mut world = World::new();
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 8 * 4096});
        let model = billing(honest_replies, usage);
        let spent = || (model.count() - honest_replies) as f64 * usd_each;
        for _ in 0..2 {
            run_capped(&mut world, &model, 1.0).exits(3);
            assert!((0.8..=1.0).contains(&spent()), "{}", spent());
        }
        run_capped(&mut world, &model, 6.0).exits(0);
        assert_eq!(model.count(), 64);
    }
}

#[test]
fn the_providers_own_figure_counts_where_it_is_higher() {
    let mut world = World::new();
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.0625});
    let model = billing(0, usage);
    run_capped(&mut world, &model, 0.5).exits(3);
    assert!((6..=8).contains(&model.count()), "{}", model.count());
    let report = run_capped(&mut world, &model, 5.0).exits(0).json();
    assert_eq!(report["spend"]["total"]["cost_usd"], 4.0);
    assert_eq!(report["contestants"]["a"]["usage"]["cost_usd"], 2.0);
}
