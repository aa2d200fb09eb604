//! The round without a model: its queries, its merged calls, and the servers that it can't judge.

use serde_json::{Value, json};

use crate::support::{World, fake_server};

/// A fake server that answers with its query, and is asked `retrieve`.
fn asked(settings: &[&str], retrieve: &str) -> String {
    let mut command = vec![fake_server().display().to_string()];
    command.extend(settings.iter().map(|setting| setting.to_string()));
    format!("command = {}\nretrieve = {retrieve}\n", json!(command))
}

fn search_for(query: &str) -> String {
    format!("{{ tool = \"search\", arguments = {{ query = \"{query}\" }} }}")
}

fn files(world: &World, report: &Value, contestant: &str) -> Value {
    world.cells(report, contestant)[0]["files"].clone()
}

#[test]
fn several_calls_are_merged_and_one_may_fail() {
    let world = World::new();
    let calls = ["a:src/far.py src/a.py", "a:src/c.py", "a:src/b.py src/a.py"].map(search_for);
    let calls = format!("[{}]", calls.join(", "));
    let report = world
        .round("", &asked(&[], &calls), &asked(&["fail-every=2"], &calls))
        .play();
    assert_eq!(
        files(&world, &report, "a"),
        json!(["src/a.py", "src/far.py", "src/c.py", "src/b.py"])
    );
    assert_eq!(
        files(&world, &report, "b"),
        json!(["src/a.py", "src/far.py", "src/b.py"])
    );
    world.run("validate-bundle bundles").exits(0);

    let mistyped = asked(&[], "[\n{ tool = \"search\" },\n{ tol = \"search\" }]");
    world
        .round("", &asked(&[], &calls), &mistyped)
        .run("validate round.toml")
        .exits(2)
        .says("did you mean `tool`")
        .says("| { tol = ");
}

#[test]
fn a_call_gets_the_reports_identifiers_and_the_rows_commit() {
    let world = World::new();
    let mut row = world.row("only", "");
    row["issue"] = "It breaks when parse_config() meets an HttpClient".into();
    row["base_sha"] = world.base[..10].into();
    world.save_rows(&[row]);
    let call = search_for("{identifiers} / {identifiers_regex} / {base_sha}");
    let log = format!("log={}", world.path("log-").display()) + "{base_sha}";
    world
        .round("", &asked(&["echo"], &call), &asked(&["spy", &log], &call))
        .play();
    let query = format!(
        "parse_config HttpClient / parse_config|HttpClient / {}",
        world.base
    );
    assert!(world.text_under("evidence").contains(&query));
    assert!(world.path(format!("log-{}", world.base)).exists());
}
