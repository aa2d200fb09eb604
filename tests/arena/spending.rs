//! Where the cost went, what a budget buys, and how little a report says of it.

use serde_json::{Value, json};

use crate::support::http::reply;
use crate::support::model::Model;
use crate::support::{World, fake};

/// It bills a token for each four bytes of a request, with the first 200 from its cache.
fn model_that_counts() -> Model {
    Model::serving(|turn| {
        let usage = json!({
            "prompt_tokens": turn.request.to_string().len() / 4,
            "prompt_tokens_details": {"cached_tokens": 200},
            "completion_tokens": 30,
        });
        reply(
            200,
            json!({"choices": [{"message": turn.diligent(2)}], "usage": usage}).to_string(),
            &[],
        )
    })
}

fn paid_world(model: &Model, top: &str) -> World {
    let mut world = World::new();
    world.env = vec![("LOCARENA_SKIP_COST_APPROVAL", "1".into())];
    let price = "price = { input = 2.0, output = 10.0, cached_input = 0.2 }";
    let evaluator = model
        .free("")
        .replace("price = { input = 0.0, output = 0.0 }", price);
    world.plain_round(&(evaluator + top));
    world
}

#[test]
fn the_parts_add_up_and_a_reply_counts_for_each_step_that_repeats_it() {
    let world = paid_world(&model_that_counts(), "");
    let long_reply = format!("b:{}", "src/a.py ".repeat(500));
    world.rows(&[&long_reply]);
    let report = world.play();
    let standing = &report["contestants"]["b"];
    let parts = standing["cost_parts"].as_array().unwrap();
    let names = Vec::from_iter(parts.iter().map(|part| part["part"].as_str().unwrap()));
    assert_eq!(names, ["tool_definitions", "prompt", "output", "replies"]);
    assert_eq!(standing["per_task"]["steps"], 3.0);

    let number = |value: &Value| value.as_f64().unwrap();
    let total = |field: &str| parts.iter().map(|part| number(&part[field])).sum::<f64>();
    let usage = &standing["usage"];
    assert_eq!(
        total("tokens"),
        number(&usage["input_tokens"]) + number(&usage["output_tokens"])
    );
    assert!((total("cost_usd") - number(&usage["cost_usd"])).abs() < 1e-12);
    // Of two like replies, the first is sent twice and the second once.
    let times =
        number(&parts[3]["tokens"]) / (number(&standing["tools"]["search"]["reply_tokens"]) / 2.0);
    assert!((2.9..3.4).contains(&times), "{times}");
    // The definitions start a request, so they are what the cache holds.
    let usd_a_token = |part: &Value| number(&part["cost_usd"]) / number(&part["tokens"]);
    assert!(usd_a_token(&parts[0]) < usd_a_token(&parts[3]) / 5.0);
    world
        .run("report bundles/round-001 --format md")
        .says("| search replies |");
}

#[test]
fn a_report_of_one_challenger_fits_twenty_lines_or_forty_of_markdown() {
    let world = paid_world(&model_that_counts(), "sandbox.mode = \"off\"");
    world.rows(&["a:src/far.py", "b:src/far.py", "", ""]);
    let terminal = world
        .run("run round.toml")
        .exits(0)
        .says("more warning")
        .stdout;
    assert!(terminal.lines().count() <= 20, "{terminal}");
    let markdown = world.run("report bundles/round-001 --format md").stdout;
    assert!(markdown.lines().count() <= 40, "{markdown}");
    for short in [terminal, markdown] {
        assert!(
            short.contains("for 100 tasks") && !short.contains("The score that decides"),
            "{short}"
        );
    }
    world
        .run("report bundles/round-001 --full")
        .says("The score that decides")
        .says("cost approval was skipped");
    world
        .run("report bundles/round-001 --full --format csv")
        .exits(2);
}

#[test]
fn an_estimate_leads_with_what_the_budget_buys() {
    let world = paid_world(&model_that_counts(), "budget.max_usd = 2.0");
    world.rows(&[""; 30]);
    let estimate = world.run("estimate-cost round.toml --json").exits(1).json();
    let rows = &estimate["budget_buys"]["rows"];
    let said = world
        .run("estimate-cost round.toml")
        .says("times the other's")
        .says(&format!("`--rows {rows}`"));
    assert!(
        said.stdout
            .starts_with(&format!("$2.00 buys about {rows} rows")),
        "{}",
        said.stdout
    );
    world
        .run(&format!("estimate-cost round.toml --rows {rows}"))
        .exits(0);
    let one_more = rows.as_u64().unwrap() + 1;
    world
        .run(&format!("estimate-cost round.toml --rows {one_more}"))
        .exits(1);
}

#[test]
fn a_smoke_test_never_lowers_an_estimate() {
    let world = paid_world(&model_that_counts(), "");
    let expected = || {
        world.json("estimate-cost round.toml")["expected"]["usd"]
            .as_f64()
            .unwrap()
    };
    let before = expected();
    world.run("live-smoke round.toml").exits(0);
    assert_eq!(expected(), before);
    world.play();
    assert!(expected() < before / 2.0);
}

#[test]
fn the_time_of_a_round_counts_its_indexing() {
    let world = World::new();
    world.rows(&[""; 4]);
    let indexing = fake("tag=b") + "prepare = [[\"sleep\", \"1\"]]";
    world.round("limits.max_preparing = 2", &fake("tag=a"), &indexing);
    let seconds = || {
        world.json("estimate-cost round.toml")["expected"]["seconds"]
            .as_f64()
            .unwrap()
    };
    assert_eq!(seconds(), 4.0 * 20.0 / 2.0);
    let report = world.play();
    let millis = |name: &str| {
        report["contestants"][name]["timings"]["prepare_ms"]
            .as_f64()
            .unwrap()
    };
    let measured = (millis("a") + millis("b")) / 1e3 / 2.0;
    assert!(
        measured >= 2.0 && (seconds() - measured).abs() < 1.001,
        "{measured}"
    );
}
