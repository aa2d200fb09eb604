//! Verdicts that the evidence doesn't support: repeated bugs, reused answers, and runs that measured nothing.

use serde_json::{Value, json};

use crate::support::http::reply;
use crate::support::model::{Model, call};
use crate::support::{World, failed_gates, fake};

const B_WINS: &str = "a:src/far.py";

fn patch(line: usize, fix: usize) -> String {
    format!(
        "--- a/src/a.py\n+++ b/src/a.py\n@@ -{line} +{line} @@\n-    return 1\n+    return {fix}\n"
    )
}

#[test]
fn rows_with_one_report_or_one_patch_count_once() {
    let world = World::new();
    let play = |top: &str, edit: &dyn Fn(usize, &mut Value)| {
        let mut rows = Vec::from_iter((0..8).map(|at| world.row(&format!("row-{at}"), B_WINS)));
        rows.iter_mut()
            .enumerate()
            .for_each(|(at, row)| edit(at, row));
        world.save_rows(&rows);
        world.plain_round(top).play()
    };
    let distinct = play("", &|at, row| row["patch"] = patch(4, at + 2).into());
    assert_eq!(distinct["decision"], "PROMOTE_CHALLENGER");

    let one_report = |at, row: &mut Value| {
        row["issue"] = format!("It{} breaks\n{B_WINS}", " ".repeat(at)).into()
    };
    let one_patch = |at, row: &mut Value| row["patch"] = patch(at + 1, 2).into();
    for report in [
        play("", &one_report),
        play("", &one_patch),
        play("decision = { sequential = true, alpha = 0.4 }", &one_report),
    ] {
        let comparison = &report["comparisons"]["b"];
        assert_eq!([&comparison["rows"], &comparison["repeated_rows"]], [1, 7]);
        assert_eq!(report["decision"], "REVIEW");
        let command = format!("report {}", report["bundle"].as_str().unwrap());
        world.run(&command).says("7 repeated rows counted once");
    }
    world.run("validate-bundle bundles").exits(0);
}

#[test]
fn reused_answers_give_a_bet_and_no_promotion() {
    let world = World::new();
    world.rows(&[B_WINS; 8]);
    world.plain_round("").json("run round.toml --rows 4");
    let report = world.json("run round.toml --reuse --fail-on-regression");
    assert_eq!(report["decision"], "REVIEW");
    assert_eq!([&report["best_bet"], &report["recommendation"]], ["b", "a"]);
    world
        .run("run round.toml --reuse --require-promotion")
        .exits(1)
        .says("a run that reuses answers never promotes");
    world.run("run round.toml --require-promotion").exits(0);
    world.run("validate-bundle bundles").exits(0);
}

#[test]
fn a_server_that_was_never_called_is_neither_promoted_nor_the_bet() {
    let world = World::new();
    world.rows(&[""; 10]);
    let model = Model::saying(|turn| {
        let has_server = turn.request["tools"].as_array().unwrap().len() > 1;
        call(
            "submit",
            json!({"files": [if has_server { "src/a.py" } else { "src/far.py" }]}),
        )
    });
    let report = world.round(&model.free(""), "tools = []", &fake("")).play();
    assert_eq!(report["comparisons"]["b"]["accuracy"]["finding"], "better");
    assert_eq!(failed_gates(&report), ["never_called"]);
    assert_eq!([&report["decision"], &report["best_bet"]], ["REVIEW", "a"]);
}

#[test]
fn prompts_that_the_provider_cut_fail_a_gate() {
    let world = World::new();
    let model = Model::serving(|turn| {
        let usage = json!({"prompt_tokens": 4096, "completion_tokens": 1});
        reply(
            200,
            json!({"choices": [{"message": turn.diligent(1)}], "usage": usage}).to_string(),
            &[],
        )
    });
    assert_eq!(
        failed_gates(&world.plain_round(&model.free("")).play()),
        ["prompts_cut"]
    );
}

#[test]
fn a_fall_past_the_tolerance_is_a_regression_though_it_is_not_proven() {
    let world = World::new();
    world.rows(&["b:src/far.py", "", "", ""]);
    let ran = world
        .plain_round("")
        .run("run round.toml --fail-on-regression --json");
    assert_eq!(
        ran.exits(1).says("fell by 0.250").json()["decision"],
        "REVIEW"
    );
    world
        .run("report bundles/round-001 --format junit")
        .says("fell by 0.250");
    world
        .plain_round("decision.tolerance = 0.3")
        .run("run round.toml --fail-on-regression")
        .exits(0);
}

#[test]
fn a_round_without_a_model_gives_no_advice() {
    let world = World::new();
    world.rows(&[B_WINS; 8]);
    assert_eq!(
        world.plain_round("").play()["decision"],
        "PROMOTE_CHALLENGER"
    );
    for format in ["text", "md", "html", "json", "junit"] {
        let report = world.run(&format!("report bundles/round-001 --format {format}"));
        let said = report.says("Beside a, b finds more of the code").stdout;
        assert!(
            !said.contains("Use b") && !said.contains("worth installing"),
            "{said}"
        );
    }
}
