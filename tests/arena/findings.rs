//! The two findings, accuracy and cost, and what is said of them before and after a run.

use serde_json::{Value, json};

use crate::support::http::reply;
use crate::support::model::{Model, call};
use crate::support::{World, fake, mean};

/// Always right. The challenger is the one with a tool, and costs `tokens` where the incumbent costs 1,000.
fn model_costing(tokens: u64) -> Model {
    Model::serving(move |turn| {
        let is_challenger = turn.request["tools"].as_array().unwrap().len() > 1;
        let noise = turn.number as u64 % 3;
        let input = noise + if is_challenger { tokens / 2 } else { 1000 };
        let mut message = call("submit", json!({"files": ["src/a.py"]}));
        if is_challenger && turn.step() == 0 {
            message = call("search", json!({"query": ""}));
        }
        // A count that stands still would look like a cut prompt.
        let usage =
            json!({"prompt_tokens": input + 3 * turn.step() as u64, "completion_tokens": 1});
        reply(
            200,
            json!({"choices": [{"message": message}], "usage": usage}).to_string(),
            &[],
        )
    })
}

fn tied_round(rows: usize, tokens: u64, more: &str) -> (World, Value) {
    let world = World::new();
    world.rows(&vec![""; rows]);
    let top = format!("{}{more}", model_costing(tokens).free(""));
    let report = world.round(&top, "tools = []", &fake("")).play();
    (world, report)
}

#[test]
fn the_same_answers_for_more_tokens_are_ties_and_dearer() {
    let (world, report) = tied_round(20, 4000, "");
    let comparison = &report["comparisons"]["b"];
    assert_eq!(report["decision"], "REVIEW");
    assert_eq!(report["recommendation"], "a");
    assert_eq!(comparison["ties"], 20);
    assert_eq!(comparison["accuracy"]["finding"], "unsettled");
    assert_eq!(comparison["accuracy"]["difference"], 0.0);
    assert_eq!(comparison["cost"]["finding"], "dearer");
    assert_eq!(comparison["cost"]["basis"], "tokens");
    assert_eq!(comparison["cost"]["runaway_one_in"], 8);
    assert_eq!(report["best_bet"], "a");
    let opening = "Keep a. b finds about the same code and costs more: typically 4.00 times, or 300,000 more tokens \
                   for 100 tasks. The odds that it is worth installing are about 1 in ";
    let verdict = report["verdict"].as_str().unwrap();
    assert!(verdict.starts_with(opening), "{verdict}");
    world
        .run("report bundles/round-001")
        .says(opening)
        .says("rows would settle whether it is as accurate")
        .says("Accuracy: unsettled. Probably from 0.17 worse to 0.17 better. Rows won 0, lost 0, tied 20.")
        .says("Cost: dearer. Typically 4.00 times the tokens")
        .says("a runaway cost that strikes 1 task in 8");
}

#[test]
fn a_challenger_that_is_no_worse_is_promoted_for_saving_a_tenth() {
    for (tokens, finding, decision) in [
        (500, "cheaper", "PROMOTE_CHALLENGER"),
        (980, "same", "REVIEW"),
    ] {
        let (_, report) = tied_round(80, tokens, "decision.tolerance = 0.1");
        let comparison = &report["comparisons"]["b"];
        assert_eq!(comparison["accuracy"]["finding"], "same");
        assert_eq!(comparison["cost"]["finding"], finding);
        assert_eq!(report["decision"], decision);
    }
    let (_, too_few) = tied_round(20, 500, "decision.tolerance = 0.1");
    assert_eq!(too_few["decision"], "REVIEW");
    assert_eq!(too_few["best_bet"], "b");
    let needed = too_few["comparisons"]["b"]["rows_to_promote"]
        .as_u64()
        .unwrap() as usize;
    let (_, enough) = tied_round(needed, 500, "decision.tolerance = 0.1");
    assert_eq!(enough["decision"], "PROMOTE_CHALLENGER");
    assert!(needed < 40, "{needed}");
}

#[test]
fn a_sequential_round_stops_on_either_finding_and_validates() {
    let rules = "decision = { sequential = true, tolerance = 0.2 }";
    for (tokens, decision) in [(400, "PROMOTE_CHALLENGER"), (3000, "REVIEW")] {
        let (world, report) = tied_round(60, tokens, rules);
        assert_eq!(report["decision"], decision);
        assert_eq!(
            report["comparisons"]["b"]["sequential"]["stopped_at"],
            report["rows"]
        );
        assert!(report["rows"].as_u64().unwrap() < 40);
        world.run("validate-bundle bundles").exits(0);
    }
}

#[test]
fn tokens_lose_no_row_even_where_the_objective_weighs_them() {
    let (world, report) = tied_round(8, 4000, "objective = { mrr = 1.0, efficiency = 1.0 }");
    assert_eq!(report["comparisons"]["b"]["ties"], 8);
    assert_eq!(
        world.bundle_file(&report, "round-report.json")["regressions"],
        json!({"b": []})
    );
}

#[test]
fn the_prompt_states_the_limit_and_asks_for_lines() {
    let model = Model::diligent(0);
    World::new()
        .plain_round(&model.free("max_steps = 7"))
        .play();
    let request = model.requests()[0].to_string();
    for words in ["at most 7 steps", "spans", "If you have tools"] {
        assert!(request.contains(words), "{words}");
    }
}

#[test]
fn the_best_promoted_challenger_is_recommended_and_every_failed_gate_is_named() {
    let world = World::new();
    world.rows(&["a:src/far.py\nb:src/b.py src/a.py"; 16]);
    let others = format!(
        "{}[[contestants]]\nname = \"best\"\n{}[[contestants]]\nname = \"broken\"\n{}",
        fake("tag=b"),
        fake("tag=c"),
        fake("exit")
    );
    let report = world.round("", &fake("tag=a"), &others).play();
    assert_eq!(report["decision"], "PROMOTE_CHALLENGER");
    assert_eq!(report["recommendation"], "best");
    assert_eq!(report["comparisons"]["b"]["cost"], Value::Null);
    let verdict = report["verdict"].as_str().unwrap();
    assert!(
        verdict.starts_with("Beside a, best finds more"),
        "{verdict}"
    );
    assert!(
        verdict.contains("broken's server failed in 16 of 16 cells"),
        "{verdict}"
    );
}

#[test]
fn what_the_rows_can_show_is_said_before_the_run() {
    let world = World::new();
    let model = Model::diligent(1);
    world.plain_round(&model.free(""));
    world.rows(&[""; 5]);
    world
        .run("estimate-cost round.toml")
        .exits(0)
        .says("too few for any verdict");
    world
        .run("doctor round.toml")
        .says("too few for any verdict");

    world.rows(&[""; 40]);
    let smallest = |estimate: &Value| {
        estimate["sensitivity"]["smallest_difference"]
            .as_f64()
            .unwrap()
    };
    let assumed = world.json("estimate-cost round.toml");
    assert!((0.11..0.14).contains(&smallest(&assumed)), "{assumed}");
    // These contestants always tie, so their rows vary less than was assumed.
    world.run("run round.toml --rows 8").exits(0);
    let known = world.json("estimate-cost round.toml");
    assert_eq!(
        known["sensitivity"]["historical_runs"],
        json!(["round-001"])
    );
    assert!((0.09..0.10).contains(&smallest(&known)), "{known}");
}

#[test]
fn bad_terms_are_refused_before_anything_is_spent() {
    let world = World::new();
    let model = Model::diligent(1);
    for (keys, fault) in [
        (
            "decision.tolerance = -0.1",
            "`tolerance` must be from 0 to 0.5",
        ),
        (
            "decision.tolerance = nan",
            "`tolerance` must be from 0 to 0.5",
        ),
        ("scoring = 2", "can be run; remove this line"),
        ("scoring = 9", "can be run; remove this line"),
        ("objective = { line_recall = 1.0 }", "use `line_f1`"),
        (
            "objective = { line_f1 = 1.0 }",
            "`line_f1` needs a row with a patch",
        ),
        (
            "objective = { symbol_average_precision = 1.0 }",
            "can't be measured on any row",
        ),
    ] {
        world.plain_round(&format!("{}{keys}", model.free("")));
        world.run("run round.toml").exits(2).says(fault);
        world.run("validate round.toml").exits(2).says(fault);
    }
    assert_eq!(model.count(), 0);

    world.save_rows(&[patched_row(&world)]);
    world.plain_round("objective = { line_f1 = 1.0 }");
    world
        .run("run round.toml")
        .exits(2)
        .says("one search call doesn't give");
}

fn patched_row(world: &World) -> Value {
    let mut row = world.row("patched", "");
    row["patch"] = "--- a/src/a.py\n+++ b/src/a.py\n@@ -3,2 +3,2 @@\n def handle():\n-    return 1\n+    return 2\n".into();
    row
}

#[test]
fn symbols_and_lines_are_scored_and_a_whole_file_does_not_pay() {
    let world = World::new();
    let play = |row: Value, spans: Value| {
        let model = Model::saying(move |turn| {
            if turn.step() < 2 {
                let query = ["a:src/far.py", ""][turn.step()];
                return call("search", json!({"query": query}));
            }
            let symbols = ["src/a.py:other", "src/a.py:handle"];
            call(
                "submit",
                json!({"files": ["src/a.py"], "symbols": symbols, "spans": spans}),
            )
        });
        world.save_rows(&[row]);
        world.plain_round(&model.free("")).play()
    };
    let exact = play(patched_row(&world), json!(["./src/a.py:4", "src/a.py:4-4"]));
    assert_eq!(mean(&exact, "b", "symbol_average_precision"), 0.5);
    assert_eq!(mean(&exact, "b", "line_f1"), 1.0);
    assert_eq!(mean(&exact, "a", "tokens_to_gold"), 220.0);

    let whole = play(
        patched_row(&world),
        json!([{"path": "src/a.py", "start_line": 1, "end_line": 100}]),
    );
    assert_eq!(mean(&whole, "b", "line_recall"), 1.0);
    assert_eq!(mean(&whole, "b", "line_precision"), 0.01);

    let mut with_own_spans = patched_row(&world);
    with_own_spans["gold_spans"] = json!(["src/a.py:1-4"]);
    assert_eq!(
        mean(
            &play(with_own_spans, json!("src/a.py:4")),
            "b",
            "line_recall"
        ),
        0.25
    );
}

#[test]
fn the_default_objective_rewards_the_exact_place_and_no_padding() {
    let world = World::new();
    let objective = |row: Value, answer: Value| {
        let model = Model::saying(move |_| call("submit", answer.clone()));
        world.save_rows(&[row]);
        mean(&world.plain_round(&model.free("")).play(), "b", "objective")
    };
    let answer = |symbols: Value, spans: Value| json!({"files": ["src/a.py"], "symbols": symbols, "spans": spans});
    let exact = answer(json!(["src/a.py:handle"]), json!(["src/a.py:4"]));
    let files_alone = answer(json!([]), json!([]));
    let mut padded = answer(
        json!(["src/a.py:handle", "src/b.py:x"]),
        json!(["src/a.py:1-4"]),
    );
    padded["files"] = json!(["src/a.py", "src/b.py", "src/c.py"]);

    let mut insertion = world.row("insertion", "");
    insertion["patch"] =
        "--- a/src/a.py\n+++ b/src/a.py\n@@ -1,2 +1,3 @@\n import b\n+import c\n \n".into();
    for (row, answer, expected) in [
        (patched_row(&world), exact, 1.0),
        (patched_row(&world), padded, 0.6 + 0.4 * 0.4),
        (patched_row(&world), files_alone.clone(), 0.3),
        // A row is scored on the kinds of gold that it has.
        (world.row("no patch", ""), files_alone, 1.0),
        (insertion, answer(json!([]), json!(["src/a.py:1"])), 1.0),
    ] {
        let found = objective(row, answer);
        assert!((found - expected).abs() < 1e-12, "{found} for {expected}");
    }
}

#[test]
fn a_server_that_returns_only_paths_has_no_score_for_symbols() {
    let world = World::new();
    let mut row = patched_row(&world);
    row["issue"] = "It breaks\nb:src/a.py:4".into();
    world.save_rows(&[row]);
    let symbols = |report: &Value, name: &str| {
        report["contestants"][name]["metrics"]["symbol_average_precision"]["mean"].clone()
    };
    let report = world.plain_round("").play();
    assert_eq!(
        [symbols(&report, "a"), symbols(&report, "b")],
        [Value::Null, json!(1.0)]
    );
    let weighed = world
        .plain_round("objective = { symbol_average_precision = 1.0 }")
        .play();
    assert_eq!(symbols(&weighed, "a"), 0.0);
}

#[test]
fn the_money_of_the_opening_follows_the_rows_that_count() {
    let world = World::new();
    let mut rows = Vec::from_iter((0..8).map(|at| world.row(&format!("row-{at}"), "")));
    for row in &mut rows[6..] {
        row["issue"] = "One dear bug".into();
    }
    world.save_rows(&rows);
    let model = Model::serving(|turn| {
        let is_challenger = turn.request["tools"].as_array().unwrap().len() > 1;
        let is_dear = turn.messages("user")[0].contains("dear bug");
        let tokens = match (is_challenger, is_dear) {
            (false, _) => 100,
            (true, false) => 30,
            (true, true) => 140,
        };
        let usage = json!({"prompt_tokens": tokens - 1, "completion_tokens": 1});
        reply(
            200,
            json!({"choices": [{"message": turn.diligent(1)}], "usage": usage}).to_string(),
            &[],
        )
    });
    let report = world.round(&model.free(""), "tools = []", &fake("")).play();
    assert_eq!(
        report["comparisons"]["b"]["cost"]["total_ratio"],
        640.0 / 700.0
    );
    world
        .run("report bundles/round-001")
        .says("typically 0.60 times, or 860 fewer tokens for 100 tasks");
}
