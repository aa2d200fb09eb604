//! Decisions, from the command line down.

use serde_json::{Value, json};

use crate::support::model::{Model, call};
use crate::support::{World, fake, mean};

const B_WINS: &str = "a:src/far.py";
const A_WINS: &str = "b:src/far.py";

#[test]
fn swapping_the_contestants_mirrors_every_difference() {
    let world = World::new();
    world.rows(
        &[
            [B_WINS, "a:src/b.py src/a.py", "a:src/c.py"].repeat(6),
            vec![A_WINS, ""],
        ]
        .concat(),
    );
    let forward = world
        .plain_round("")
        .json("run round.toml --require-promotion --fail-on-regression");
    let backward = world
        .round("", &fake("tag=b"), &fake("tag=a"))
        .run("run round.toml --fail-on-regression --json")
        .exits(1)
        .json();
    assert_eq!(
        [&forward["decision"], &backward["decision"]],
        ["PROMOTE_CHALLENGER", "REJECT"]
    );
    let figures = |report: &Value, sign: f64, ends: [usize; 2]| {
        let test = &report["comparisons"]["b"];
        let differences = [
            &test["mean_difference"],
            &test["interval"][ends[0]],
            &test["interval"][ends[1]],
        ];
        (
            differences.map(|difference| sign * difference.as_f64().unwrap()),
            test["p_value"].clone(),
        )
    };
    assert_eq!(
        figures(&forward, 1.0, [0, 1]),
        figures(&backward, -1.0, [1, 0])
    );
    assert_eq!(
        forward["contestants"]["a"]["metrics"],
        backward["contestants"]["b"]["metrics"]
    );
    assert_eq!(
        world.bundle_file(&forward, "round-report.json")["regressions"],
        json!({"b": ["row-18"]})
    );
}

#[test]
fn equal_contestants_tie_and_a_tie_passes_the_regression_gate() {
    let world = World::new();
    world.rows(&[B_WINS, "", "a:src/b.py"].repeat(3));
    let report = world
        .round("", &fake("tag=a"), &fake("tag=a"))
        .json("run round.toml --fail-on-regression");
    assert_eq!(
        json!([
            report["decision"],
            report["comparisons"]["b"]["mean_difference"],
            report["comparisons"]["b"]["p_value"]
        ]),
        json!(["REVIEW", 0.0, 1.0])
    );
    let ranks = &world.bundle_file(&report, "aggregate-report.json")["rankings"]["objective"];
    assert_eq!(
        json!([ranks[1]["rank"], ranks[1]["tied"]]),
        json!([1, true])
    );
    world
        .run("run round.toml --require-promotion")
        .exits(1)
        .says("one repository dominates")
        .says("too few");
}

#[test]
fn challengers_share_alpha_and_a_margin_must_be_cleared() {
    let world = World::new();
    world.rows(&[B_WINS; 6]);
    let third = format!("{}[[contestants]]\nuse = \"no-tools\"", fake("tag=b"));
    assert_eq!(
        world
            .round("", &fake("tag=a"), &third)
            .json("evaluate-matrix round.toml")["decisions"],
        json!({"b": "REVIEW", "no-tools": "REVIEW"})
    );
    assert_eq!(world.files_under("evidence/round/runs/001/cells").len(), 18);
    assert_eq!(
        world.json("evaluate-matrix round.toml --only a,b")["decision"],
        "PROMOTE_CHALLENGER"
    );
    world.rows(&["a:src/b.py src/a.py"; 8]);
    assert_eq!(
        world.plain_round("decision.margin = 0.6").play()["decision"],
        "REVIEW"
    );
}

#[test]
fn the_cost_gate_holds_back_a_dear_winner() {
    let (world, model) = (World::new(), Model::diligent(3));
    world.rows(&[""; 7]);
    let report = world
        .round(
            &(model.free("") + "decision.max_cost_ratio = 2"),
            "tools = []",
            &fake(""),
        )
        .play();
    assert_eq!(
        json!([
            report["decision"],
            report["comparisons"]["b"]["cost_ratio"],
            report["comparisons"]["b"]["wins"]
        ]),
        json!(["REVIEW", 4.0, 7])
    );
}

#[test]
fn attempts_are_averaged_and_their_spread_is_reported() {
    let model = Model::saying(|turn| {
        call(
            "submit",
            json!({"files": [if turn.request["seed"] == 1 { "src/a.py" } else { "src/far.py" }]}),
        )
    });
    let world = World::new();
    let report = world
        .plain_round(&model.free(""))
        .json("run round.toml -n 2");
    let own = &report["contestants"]["b"];
    assert_eq!(
        json!([
            own["pass_at_k"]["1"]["mean"],
            own["pass_at_k"]["2"]["mean"],
            own["all_attempts_pass"]["mean"]
        ]),
        json!([0.5, 1.0, 0.0])
    );
    assert_eq!(
        json!([
            own["metrics"]["mrr"]["attempt_variance"],
            report["comparisons"]["b"]["rows"]
        ]),
        json!([0.5, 2])
    );
}

#[test]
fn a_sequential_bundle_holds_the_same_rows_at_any_concurrency() {
    let (world, model) = (World::new(), Model::diligent(1));
    world.rows(&[B_WINS, B_WINS, ""].repeat(20));
    let [alone, crowded] = [1, 8].map(|cells| {
        world
            .plain_round(&format!(
                "concurrency = {cells}\ndecision.sequential = true\n{}",
                model.free("")
            ))
            .play()
    });
    let rows = alone["rows"].as_u64().unwrap();
    assert!(
        alone["decision"] == "PROMOTE_CHALLENGER"
            && rows < 25
            && alone["spend"]["past_stop"]["requests"] == 0
    );
    assert_eq!(
        (&alone["comparisons"], &crowded["rows"]),
        (&crowded["comparisons"], &json!(rows))
    );
    assert_eq!(
        model.count() as u64,
        2 * 4 * rows + crowded["spend"]["past_stop"]["requests"].as_u64().unwrap()
    );
    world
        .run("run round.toml --shard 1/2")
        .exits(2)
        .says("a sequential test takes the rows one by one");
}

#[test]
fn outside_answers_enter_a_round_and_null_metrics_leave_it_for_all() {
    let (world, model) = (World::new(), Model::diligent(1));
    let patch = "--- a/src/a.py\n+++ b/src/a.py\n@@ -13,2 +13,2 @@\n def handle():\n-    return 1\n+    return 2\n";
    let [mut first, mut ruby] = ["row-0", "ruby"].map(|id| world.row(id, "a:src/far.py src/a.py"));
    (first["patch"], ruby["gold_files"]) = (patch.into(), json!(["lib/x.rb", "lib/new.rb"]));
    world.save_rows(&[first, ruby]);
    world.write("answers.jsonl", r#"{"instance_id": "row-0", "found_files": ["src/b.py", "src/a.py"], "found_entities": ["src/a.py:handle"]}"#);
    let report = world
        .round(
            &model.free(""),
            &fake(""),
            "predictions = \"answers.jsonl\"",
        )
        .play();
    assert_eq!(
        json!([report["freshness"], report["contestants"]["b"]["outcomes"]]),
        json!(["imported", {"answered": 1, "no_answer": 1, "server_failed": 0}])
    );
    assert_eq!(
        [
            mean(&report, "b", "symbol_acc@1"),
            mean(&report, "b", "proximity")
        ],
        [1.0, 0.5]
    );
    let cell = |row: &str| {
        world
            .cells(&report, "a")
            .into_iter()
            .find(|cell| cell["row"] == row)
            .unwrap()
    };
    assert!(
        (cell("row-0")["metrics"]["objective"].as_f64().unwrap() - 0.7 * 0.5 / 0.9).abs() < 1e-12
    );
    assert_eq!(
        json!([
            cell("ruby")["gold_files"],
            cell("ruby")["metrics"]["proximity"],
            cell("ruby")["metrics"]["f1"]
        ]),
        json!([["lib/x.rb"], null, 0.0])
    );
}

#[test]
fn a_probe_tells_the_servers_noise_from_the_models() {
    let world = World::new();
    let steady = Model::diligent(1);
    let probed = world
        .round(&steady.free(""), &fake(""), &fake("random"))
        .json("stability-probe round.toml -n 6");
    assert_eq!(
        json!([
            probed["decision"],
            probed["rows"],
            probed["stability"]["a"]["variation_source"]
        ]),
        json!(["NO_DECISION", 1, "none"])
    );
    assert_eq!(
        json!([
            probed["stability"]["a"]["advised_attempts"],
            probed["stability"]["b"]["server_deterministic"]
        ]),
        json!([1, false])
    );
    let moody = Model::saying(|turn| {
        if turn.step() == 1 && turn.request["seed"] == 2 {
            call("submit", json!({"files": []}))
        } else {
            turn.diligent(1)
        }
    });
    let probe = &world
        .plain_round(&moody.free(""))
        .json("stability-probe round.toml -n 3")["stability"]["b"];
    assert_eq!(
        json!([
            probe["variation_source"],
            probe["agreement"],
            probe["advised_attempts"]
        ]),
        json!(["model", 1.0 / 3.0, 10])
    );
}

#[test]
fn rows_are_picked_by_date_and_sorted_into_categories() {
    let world = World::new();
    let dated = |id, issue, day: Value| {
        Value::from_iter(
            world
                .row(id, issue)
                .as_object()
                .unwrap()
                .clone()
                .into_iter()
                .chain([("created_at".into(), day)]),
        )
    };
    let rows = [
        ("old", "", json!("2019-12-31")),
        ("undated", "", json!(null)),
        ("named", "`handle` fails", json!("1 Jan 2020")),
        ("near", "see src/b.py", json!("2020-06-01")),
        ("far", "see src/c.py", json!("2020-06-01")),
        ("none", "", json!("2020-12-31T23:00:00Z")),
        ("new", "", json!("2021-01-01")),
    ];
    world.save_rows(&rows.map(|(id, issue, day)| dated(id, issue, day)));
    let report = world
        .plain_round("dataset.since = 2020-01-01\ndataset.until = \"2020-12-31\"")
        .play();
    assert_eq!(
        json!([report["rows"], report["undated_left_out"]]),
        json!([4, 1])
    );
    for row in world.bundle_file(&report, "metadata.json")["rows"]
        .as_array()
        .unwrap()
    {
        assert_eq!(
            row["category"],
            row["id"].as_str().unwrap().replace("none", "no anchor")
        );
    }
}

#[test]
fn provenance_follows_the_source_but_not_the_runs_own_output() {
    let world = World::new();
    world.round("", &fake(""), &(fake("") + "source = \"repo\""));
    let state = || {
        world.bundle_file(&world.json("run round.toml --out repo"), "metadata.json")["provenance"]["sources"]
            ["b"]
            .clone()
    };
    let clean = state();
    assert_eq!(
        json!([clean["head"], clean["tree"], clean["dirty"], state()]),
        json!([
            world.git("rev-parse HEAD"),
            world.git("rev-parse HEAD^{tree}"),
            false,
            clean
        ])
    );
    let digests = [
        ("repo/new/file", "1"),
        ("repo/new/file", "2"),
        ("repo/README.md", "edited"),
    ]
    .map(|(path, content)| {
        world.write(path, content);
        state()["changes_sha256"].to_string()
    });
    assert_eq!(std::collections::HashSet::from(digests).len(), 3);
}
