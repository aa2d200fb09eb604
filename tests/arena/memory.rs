//! What a model knows without looking: the no-tools control, and `screen`.

use serde_json::{Value, json};

use crate::support::http::reply;
use crate::support::model::{Model, Turn, call, completion};
use crate::support::{World, fake};

const ROWS: [&str; 4] = ["known", "known", "known", "a:src/far.py"];

/// Knows the rows that say so, and searches for the others.
fn recall(turn: &Turn) -> Value {
    if turn.messages("user")[0].contains("known") {
        return call("submit", json!({"files": ["src/a.py"]}));
    }
    turn.diligent(1)
}

#[test]
fn a_control_gives_the_remembered_share_and_the_findings_on_the_rest() {
    let world = World::new();
    world.rows(&ROWS);
    let model = Model::saying(recall);
    world
        .plain_round(&model.free(""))
        .run("run round.toml --full")
        .says("memory wasn't checked");

    let with_control = fake("tag=b") + "[[contestants]]\nuse = \"no-tools\"";
    let report = world
        .round(&model.free(""), &fake("tag=a"), &with_control)
        .play();
    assert_eq!(report["memory"]["share"], 0.75);
    let rest = report["memory"]["rest"].as_object().unwrap();
    assert_eq!(Vec::from_iter(rest.keys()), ["b"]);
    assert_eq!(rest["b"]["rows"], 1);
    assert_eq!(rest["b"]["accuracy"]["difference"], 1.0);
    assert!(
        report["warnings"]
            .to_string()
            .contains("on 3 of the 4 rows with no tools")
    );
    assert!(!report["warnings"].to_string().contains("wasn't checked"));
}

#[test]
fn screen_needs_approval_resumes_and_leaves_later_attempts_fresh() {
    let world = World::new();
    world.rows(&ROWS);
    let model = Model::serving(|turn| match turn.number {
        2 => reply(402, "", &[]),
        _ => completion(recall(turn)),
    });
    let top = format!("concurrency = 1\n{}", model.at(1.0, ""));
    let screen = "screen round.toml --output kept.jsonl";
    world
        .plain_round(&top)
        .run(screen)
        .exits(1)
        .says("approve-cost round.toml --mode screen");
    world.run("approve-cost round.toml --mode screen").exits(0);
    world.run("screen round.toml --output rows.jsonl").exits(2);
    world.run(screen).exits(3);
    assert!(!world.path("kept.jsonl").exists());
    world.run(screen).exits(0).says("Kept 1 of 4 rows");
    assert_eq!(model.count(), 5);
    let screening_seed = model.requests()[0]["seed"].clone();

    let later = Model::saying(recall);
    world.plain_round(&format!(
        "dataset.path = \"kept.jsonl\"\n{}",
        later.free("")
    ));
    let report = world.json("run round.toml -n 3");
    assert_eq!(report["rows"], 1);
    assert_eq!(report["screened"][0]["keep"], "unremembered");
    let warnings = report["warnings"].to_string();
    assert!(warnings.contains("scripted missed them with no tools"));
    assert!(!warnings.contains("wasn't checked"));
    assert!(
        later
            .requests()
            .iter()
            .all(|request| request["seed"] != screening_seed)
    );
}

#[test]
fn rows_that_the_incumbent_must_miss_again_promote_nobody() {
    // Each of the two is right on half of the rows.
    let world = World::new();
    world.rows(&["a:src/far.py", "b:src/far.py"].repeat(8));
    world
        .plain_round("")
        .run("screen round.toml --output kept.jsonl")
        .exits(2)
        .says("--keep hard");
    assert_eq!(
        world.json("screen round.toml --keep hard --output kept.jsonl")["kept"],
        8
    );
    let report = world.plain_round("dataset.path = \"kept.jsonl\"").play();
    assert_eq!(report["comparisons"]["b"]["wins"], 8);
    assert_eq!(report["decision"], "REVIEW");
    assert_eq!(
        report["comparisons"]["b"]["failed_gates"][0]["gate"],
        "row_selection"
    );
}
