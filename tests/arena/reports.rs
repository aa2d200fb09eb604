//! Reports, the leaderboard and the judges.

use serde_json::{Value, json};

use crate::support::model::{Model, call};
use crate::support::{CHECKOUT, World, fake};

#[test]
fn hostile_text_stays_text_in_every_format() {
    let (world, hostile) = (
        World::new(),
        "=cmd|</script><img src=x>\u{1b}[31m[a](http://x)",
    );
    let mut row = world.row(hostile, "b:src/far.py");
    row["category"] = hostile.into();
    world.save_rows(&[row]);
    let run = world
        .plain_round("")
        .run("run round.toml")
        .exits(0)
        .says("evidence/round/round-001.html");
    let [text, md, html, csv, junit, json] =
        ["text", "md", "html", "csv", "junit", "json"].map(|format| {
            world
                .run(&format!("report bundles/round-001 --format {format}"))
                .exits(0)
                .stdout
        });
    let boards = ["md", "html"].map(|format| {
        world
            .run(&format!("leaderboard --format {format}"))
            .exits(0)
            .stdout
    });
    assert!(
        [&run.stdout, &text, &md, &html, &csv, &junit, &json]
            .into_iter()
            .chain(&boards)
            .all(|shown| !shown.contains('\u{1b}'))
    );
    assert!(
        [&md, &html, &junit]
            .into_iter()
            .chain(&boards)
            .all(|shown| shown.contains("=cmd") && !shown.contains("<img"))
    );
    assert!(!md.contains("[a](") && csv.lines().skip(1).all(|line| line.starts_with("'=cmd")));
    assert!(
        html.contains("REPORT-TEXT")
            && junit.contains("failures=\"1\"")
            && text == world.read("bundles/round-001/report.txt")
    );
    assert_eq!(html, world.read("evidence/round/round-001.html"));
    std::fs::remove_dir_all(world.path("evidence")).unwrap();
    assert!(
        !world
            .run("report bundles/round-001 --format html")
            .exits(0)
            .stdout
            .contains("REPORT-TEXT")
    );
}

#[test]
fn each_miss_has_its_reason() {
    let model = Model::saying(
        |turn| match turn.messages("user")[0].lines().last().unwrap() {
            "ignore" if turn.step() > 0 => call("submit", json!({"files": ["src/c.py"]})),
            "dither" => call("search", json!({"query": ""})),
            _ => turn.diligent(1),
        },
    );
    let world = World::new();
    world.rows(&["a:src/b.py", "ignore", "dither", ""]);
    let report = world.plain_round(&model.free("max_steps = 3")).play();
    assert_eq!(
        report["contestants"]["a"]["misses"],
        json!({"never_shown": 1, "passed_over": 1, "cut_short": 1, "unknown": 0})
    );
    let paths: Vec<Value> = world
        .cells(&report, "a")
        .iter()
        .map(|cell| cell["graph_path"].clone())
        .collect();
    assert!(paths.contains(&json!(["src/c.py", "src/b.py", "src/a.py"])));
    assert!(unwrapped_summary(&world).contains("the model passed over 1,"));
}

#[test]
fn no_miss_is_blamed_on_a_model_when_none_ran() {
    let world = World::new();
    world.rows(&["b:src/far.py"]);
    world.plain_round("").play();
    assert!(
        unwrapped_summary(&world)
            .contains("1 never appeared in a tool reply, 0 ranked past the tenth,")
    );
}

fn unwrapped_summary(world: &World) -> String {
    world
        .read("bundles/round-001/report.txt")
        .replace("\n  ", " ")
}

#[test]
fn the_leaderboard_never_mixes_rows_and_ranks_flavours_apart() {
    let world = World::new();
    world
        .round("", &fake(""), &(fake("tag=b") + "flavour_of = \"a\""))
        .play();
    world.rows(&["other"]);
    world.plain_round("").play();
    let titles = || {
        world.json("leaderboard")["sections"]
            .as_array()
            .unwrap()
            .iter()
            .map(|section| section["title"].as_str().unwrap().to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        titles()[..3],
        [
            "rows.jsonl (2 rows, one call, no model)",
            "Flavours on rows.jsonl (2 rows, one call, no model)",
            "rows.jsonl (1 row, one call, no model)"
        ]
    );
    world.write(
        "configs/datasets.toml",
        "[[datasets]]\nname = \"Mine\"\nactive = [\"round-002\"]\nsuperseded = [\"round-001\"]",
    );
    assert_eq!(
        titles()[..3],
        [
            "Mine (1 row, one call, no model)",
            "Dataset ladder",
            "Bundles"
        ]
    );
    world.run("leaderboard").says("| round-001 | superseded");
    world.write("bundles/round-001/report.txt", "");
    world
        .run("leaderboard")
        .exits(1)
        .says("round-001 is not a valid bundle");
}

#[test]
fn the_committed_leaderboard_is_not_stale() {
    let world = World::new();
    let built = world
        .command("leaderboard")
        .current_dir(CHECKOUT)
        .output()
        .unwrap()
        .stdout;
    assert!(
        built
            == world
                .read(format!("{CHECKOUT}/docs/leaderboard.md"))
                .into_bytes(),
        "run: locarena leaderboard --output docs/leaderboard.md"
    );
}

fn panel(judges: &[(&str, &Model)]) -> String {
    let keys = |(name, model): &(&str, &Model)| {
        model
            .at(1.0, &format!("name = \"{name}\""))
            .replace("evaluator = ", "")
    };
    format!(
        "judges = [{}]\n",
        judges.iter().map(keys).collect::<Vec<_>>().join(",")
    )
}

#[test]
fn a_blind_panel_adds_judgments_and_moves_no_decision() {
    let fair = Model::saying(|turn| {
        let score = |label: &str| {
            9 * u8::from(
                turn.messages("user")[0]
                    .contains(&format!("Answer {label}: {{\"files\":[\"src/a.py\"")),
            )
        };
        call(
            "submit",
            json!({"scores": {"A": score("A"), "B": score("B")}, "reason": "it names the fix"}),
        )
    });
    let biased = Model::saying(
        |_| json!({"content": "{\"scores\": {\"A\": 8, \"B\": 2}, \"reason\": \"first\"}"}),
    );
    let world = World::new();
    world.rows(&["a:src/far.py"; 2]);
    world.plain_round(&panel(&[("fair", &fair), ("biased", &biased)]));
    world.write(
        "round.toml",
        world
            .read("round.toml")
            .replace("name = \"b\"", "name = \"famous\""),
    );
    let (parent, command) = (world.play(), "judge bundles/round-001 --round round.toml");
    world.run(command).exits(1).says("--mode judge");
    world.run("approve-cost round.toml --mode judge").exits(0);
    let judged = world.json(command);
    let judgments = world.bundle_file(&judged, "judgments.json");
    assert_eq!(
        json!([judgments["wins"], judgments["agreement"]]),
        json!([{"a": 0, "famous": 2}, 0.0])
    );
    assert_eq!(
        judgments["position_bias"],
        json!({"biased": {"first_wins": 1.0, "consistency": 0.0}, "fair": {"first_wins": 0.5, "consistency": 1.0}})
    );
    assert_eq!(
        json!([
            judged["comparisons"],
            world.bundle_file(&judged, "matrix.json")["parent"]["bundle"]
        ]),
        json!([parent["comparisons"], "round-001"])
    );
    assert!(fair.count() == 4 && !json!(fair.requests()).to_string().contains("famous"));
}

#[test]
fn a_panel_that_misses_a_row_seals_nothing() {
    let (world, mute) = (
        World::new(),
        Model::saying(
            |turn| json!({"content": if turn.messages("user")[0].contains("row-1") { "no" } else { "{\"scores\": {\"A\": 1, \"B\": 1}}" }}),
        ),
    );
    world.plain_round(&panel(&[("mute", &mute)])).play();
    world.run("approve-cost round.toml --mode judge").exits(0);
    world
        .run("judge bundles/round-001 --round round.toml")
        .exits(3)
        .says("no usable scores for row `row-1`");
    assert!(!world.path("bundles/round-002").exists());
}
