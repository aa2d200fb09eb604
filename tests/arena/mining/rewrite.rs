//! `mine --rewrite`, with a scripted model.

use serde_json::{Value, json};

use super::{change, clone_of, mined_rows, reports};
use crate::support::World;
use crate::support::http::reply;
use crate::support::model::{Model, Turn, completion};
use crate::support::native::{APIS, Native};

const MINE: &str = "mine repo --rewrite round.toml --output rows.jsonl";
const APPROVE: &str = "approve-cost round.toml --mode rewrite";

fn world_with_fixes(topics: &[&str]) -> World {
    let world = clone_of("git@github.com:acme/app.git");
    for topic in topics {
        change(&world, &format!("Fix a crash about {topic}"));
    }
    world
}

fn round(world: &World, top: &str) {
    world.round(top, "use = \"text\"", "use = \"graph\"");
}

fn topic(turn: &Turn) -> &str {
    let (_, rest) = turn.messages("user")[0].split_once("about ").unwrap();
    rest.split_whitespace().next().unwrap()
}

fn symptoms(turn: &Turn) -> Value {
    json!({"content": format!("It stops with {}", topic(turn))})
}

#[test]
fn a_rewrite_spends_only_under_approval_and_cap_and_never_twice() {
    let world = world_with_fixes(&["carts", "taxes"]);
    world.commit("Fix a crash about returns", &[("src/far.py", "a = 1\r\n")]);
    // The provider's own figure is far above the price, so the estimate passes and the cap stops the run.
    let model = Model::serving(|turn| {
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.4});
        let body = json!({"choices": [{"message": symptoms(turn)}], "usage": usage});
        reply(200, body.to_string(), &[])
    });
    let cap = |usd: f64| format!("{}budget.max_usd = {usd:?}", model.at(1.0, ""));
    round(&world, &cap(1.0));
    world
        .run(APPROVE)
        .exits(2)
        .says("run `locarena mine --rewrite` first");
    world.run(MINE).exits(1).says(APPROVE);
    world.run(APPROVE).exits(0).says("3 cells");
    assert_eq!(model.count(), 0);

    world
        .run(MINE)
        .exits(3)
        .says("the budget cap of $1 is reached");
    assert_eq!(model.count(), 2);
    assert!(!world.path("rows.jsonl").exists());
    round(&world, &cap(5.0));
    world.run(MINE).exits(1).says("changed: the cap");
    world.run(APPROVE).exits(0);
    assert_eq!(world.json(MINE)["spend"]["requests"], 1);
    let expected = ["carts", "taxes", "returns"].map(|topic| format!("It stops with {topic}"));
    assert_eq!(reports(&world), expected);
    assert!(model.requests()[0].get("tools").is_none());

    assert_eq!(
        world.json(MINE)["spend"],
        json!({"requests": 0, "cost_usd": 0.0})
    );
    change(&world, "Fix a crash about coupons");
    world.run(MINE).exits(1).says("changed: the dataset");
    world.run(APPROVE).exits(0);
    assert_eq!(world.json(MINE)["model_written"], 4);
    assert_eq!(model.count(), 4);

    world
        .run("run round.toml")
        .exits(1)
        .says("its cost is not approved");
    world
        .run("mine repo --output rows.jsonl")
        .exits(2)
        .says("holds model-written rows");
}

#[test]
fn a_report_that_gives_the_fix_away_is_written_again_or_dropped() {
    let world = world_with_fixes(&["paths", "nothing", "length", "silence"]);
    let fixed = "import b\n\ndef handle():\n    return round_half_up()\n";
    world.commit("Fix a crash about names", &[("src/a.py", fixed)]);
    let model = Model::serving(|turn| {
        let content = match (topic(turn), turn.step()) {
            ("paths", _) => "Look in src/c.py for it",
            ("nothing", _) => "NOT A BUG",
            ("silence", _) => "",
            ("length", _) => {
                let choice = json!({"message": {"content": "It stops when I try to"}, "finish_reason": "length"});
                return reply(200, json!({"choices": [choice]}).to_string(), &[]);
            }
            (_, 0) => "handle() should call roundHalfUp",
            _ => "<think>Not handle().</think>It can't handle a half cent",
        };
        completion(json!({"content": content}))
    });
    round(&world, &model.free(""));
    let skipped = world.json(MINE)["skipped"].take();
    assert_eq!(reports(&world), ["It can't handle a half cent"]);
    for reason in [
        "the model's report gave the fix away",
        "no bug, says the model",
        "cut off at max_output_tokens",
        "the model wrote no report",
    ] {
        assert_eq!(skipped[reason], 1, "{reason}");
    }
    assert!(
        json!(model.requests())
            .to_string()
            .contains("these: handle, roundHalfUp.")
    );
    assert_eq!(model.count(), 3 + 1 + 1 + 3 + 2);
    world.run(MINE).exits(0).says("0 new requests");

    let refuser = Model::saying(|_| json!({"content": "NOT A BUG"}));
    round(&world, &refuser.free(""));
    world.run(MINE).exits(1).says("no usable report");
    assert_eq!(reports(&world).len(), 1);
    round(&world, "");
    world.run(MINE).exits(2).says("--rewrite needs a model");
}

#[test]
fn model_written_rows_are_labelled_wherever_they_show() {
    let world = world_with_fixes(&["carts", "taxes"]);
    change(&world, "Fix a crash on start\n\nFixes #1");
    world.write(
        "issues.json",
        r#"[{"number": 1, "title": "No start", "body": "It crashes."}]"#,
    );
    let model = Model::saying(symptoms);
    let left_out = format!("acme/app@{}", &world.git("rev-parse HEAD~1")[..12]);
    round(
        &world,
        &format!(
            "{}dataset.leave_out = [{left_out:?}]",
            model.free("stand_in = true")
        ),
    );
    world
        .run(&format!("{MINE} --issues issues.json"))
        .exits(0)
        .says("from issues: 1; model-written: 1");
    assert_eq!(
        reports(&world),
        ["It stops with carts", "No start\n\nIt crashes."]
    );
    let written = &mined_rows(&world)[1];
    assert_eq!(written["origin"], "model-written");
    assert_eq!(written["written_by"], "scripted (stand-in)");

    round(&world, "");
    let report = world.play();
    assert_eq!(report["model_written_rows"], 1);
    let warnings = report["warnings"].to_string();
    assert!(
        warnings.contains("scripted (stand-in) saw the fix"),
        "{warnings}"
    );
    let metadata = world.bundle_file(&report, "metadata.json");
    assert!(
        metadata["rows"]
            .to_string()
            .contains("\"origin\":\"model-written\"")
    );
    let mut commands = Vec::from(
        [
            "validate-dataset rows.jsonl",
            "validate round.toml",
            "materialize-dataset round.toml",
            "validate-bundle bundles",
            "list bundles",
            "leaderboard --format md",
            "leaderboard --format html",
            "leaderboard --format json",
        ]
        .map(String::from),
    );
    for format in ["text", "md", "html", "csv", "junit", "json"] {
        commands.push(format!("report bundles/round-001 --format {format}"));
    }
    for command in commands {
        world.run(&command).exits(0).says("model-written");
    }
}

#[test]
fn the_native_apis_take_a_second_draft() {
    for api in APIS {
        let world = world_with_fixes(&["carts"]);
        let model = Native::saying(api, |turn| match turn.step() {
            0 => json!({"content": "It stops in c.py"}),
            _ => json!({"content": "It stops with carts"}),
        });
        round(&world, &model.evaluator(""));
        world.run(MINE).exits(0).says("2 new requests");
        assert_eq!(reports(&world), ["It stops with carts"]);
        assert_eq!(model.provider().refusals, [""; 0]);
    }
}

#[test]
fn a_key_that_a_model_echoes_reaches_no_file() {
    let mut world = world_with_fixes(&["carts"]);
    let key = "sk-0123456789abcdefghijklmnop";
    world.env = vec![("MODEL_KEY", key.into())];
    let model = Model::saying(move |_| json!({"content": format!("It stops with {key}")}));
    round(&world, &model.free("api_key_env = \"MODEL_KEY\""));
    world.run(MINE).exits(0);
    assert_eq!(reports(&world), ["It stops with [secret]"]);
    let evidence = world.text_under("evidence");
    assert!(evidence.contains("It stops with") && !evidence.contains(key));
}
