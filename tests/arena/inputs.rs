//! Manifests and rows as people really save them.

use serde_json::json;

use crate::support::{CHECKOUT, World, fake, http, mean};

#[test]
fn every_format_and_shape_gives_the_same_rows() {
    let world = World::new();
    let sha = "abcdef0123";
    let digest = |name: &str, content: &[u8]| {
        world.write(name, content);
        world.json(&format!("validate-dataset {name}"))["digest"].clone()
    };
    let row = json!({
        "id": "é 1",
        "repo": "o/n",
        "base_sha": sha,
        "issue": "One, two",
        "gold_files": ["a b.py"],
        "created_at": "2020-04-16",
    });
    let lca = json!({
        "text_id": "é 1",
        "repo_owner": "o",
        "repo_name": "n",
        "issue_title": "One, two",
        "issue_body": "",
        "base_sha": sha,
        "changed_files": "['a b.py', 'tests/t.py']",
        "pull_create_at": "2020-04-16 10:00:00",
    });
    let csv = "Bugs of 2020\r\n\r\n\
               ID;Repo;Base SHA;Issue;Gold files;Created at\r\n\
               ;;;;;\r\n\
               é 1;o/n;ABCDEF0123;One, two;a b.py;16.04.2020\r\n";
    let tab_separated = format!("\u{FEFF}{}", csv.replace(';', "\t"));
    let utf16: Vec<u8> = tab_separated
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let clean = digest("clean.jsonl", row.to_string().as_bytes());
    for (name, content) in [
        (
            "bom.jsonl",
            format!("\u{FEFF}\r\n{row}\r\n\r\n").into_bytes(),
        ),
        ("array.json", format!("{:#}", json!([row])).into_bytes()),
        (
            "null-body.jsonl",
            lca.to_string().replace("\"\"", "null").into_bytes(),
        ),
        ("lca.parquet", http::parquet(std::slice::from_ref(&lca))),
        ("sheet.csv", csv.into()),
        ("mac.csv", csv.replace('\n', "").into_bytes()),
        ("unicode.txt", utf16),
    ] {
        assert_eq!(digest(name, &content), clean, "{name}");
    }
}

#[test]
fn a_patch_gives_only_its_source_files_as_gold() {
    let world = World::new();
    let patch: String = ["CHANGELOG.md", "api/lib.api", "Cargo.lock", "src/A.kt"]
        .map(|path| format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-a\n+b\n"))
        .concat();
    world.save_rows(&[json!({
        "instance_id": "x",
        "repo": "o/n",
        "base_commit": "abcdef0",
        "problem_statement": "p",
        "patch": patch,
    })]);
    world.plain_round("");
    let row = world.run("materialize-dataset round.toml").exits(0).json();
    assert_eq!(row["gold_files"], json!(["src/A.kt"]));
}

#[test]
fn all_bad_rows_are_reported_at_once_with_their_lines() {
    let world = World::new();
    let good = world.row("a", "");
    let mut option = world.row("b", "");
    option["repo"] = "--upload-pack=x/../y".into();
    let mut branch = world.row("c", "");
    branch["base_sha"] = "main".into();
    world.write(
        "rows.jsonl",
        format!("{good}\n\n{option}\n{{broken\n{branch}\n{good}\n"),
    );
    world
        .run("validate-dataset rows.jsonl")
        .exits(2)
        .says("4 bad rows")
        .says("rows.jsonl:3: the repository")
        .says("rows.jsonl:4: this is not")
        .says("rows.jsonl:5: `base_sha`")
        .says("rows.jsonl:6: the id `a` is already used at rows.jsonl:1");
    let whole = http::parquet(&[json!({"id": "x"})]);
    world.write("cut.parquet", &whole[..40]);
    world
        .run("validate-dataset cut.parquet")
        .exits(2)
        .says("damaged Parquet");
}

#[test]
fn any_id_and_a_short_sha_run() {
    let world = World::new();
    let mut rows =
        ["../../../escape", "--flag", "/", &"long".repeat(200)].map(|id| world.row(id, ""));
    rows[0]["base_sha"] = world.base[..8].to_uppercase().into();
    world.save_rows(&rows);
    assert_eq!(world.plain_round("").play()["rows"], 4);
    assert_eq!(world.files_under("evidence/round/runs/001/cells").len(), 8);
}

#[test]
fn a_manifests_fault_shows_its_line_and_a_remedy() {
    let world = World::new();
    for (top, expected) in [
        (
            "\natempts = 3",
            "round.toml:2: unknown key `atempts`; did you mean `attempts`?",
        ),
        ("attempts = 0", "round.toml:1: `attempts` must be from 1"),
        ("evaluator.use = \"cerebrus\"", "did you mean `cerebras`?"),
        (
            "objective.gold_hop = 1",
            "is not a metric that an objective can weigh",
        ),
        ("id = \"../x\"", "`id` is used as a folder's name"),
        (
            "repos.mirrors = { \"a/b\" = \"nowhere\" }",
            "is not a git repository",
        ),
    ] {
        world
            .plain_round(top)
            .run("validate round.toml")
            .exits(2)
            .says(expected);
    }
    let pasted = world
        .plain_round("evaluator = { use = \"openai\", model = \"m\", api_key = \"sk-pasted\" }")
        .run("validate round.toml --json")
        .exits(2);
    assert_eq!(pasted.json()["exit_code"], 2);
    assert!(!pasted.stderr.contains("sk-pasted"));

    world.plain_round("");
    let with_crlf = world.read("round.toml").replace('\n', "\r\n");
    world.write("round.toml", format!("\u{FEFF}{with_crlf}"));
    world.run("validate round.toml").exits(0);

    world.write(
        ".env",
        "OWNER=Bob's\nKEY=\"two words\nSHOP_NAME=Corner Shop # here\n",
    );
    let script = "test \"$SHOP_NAME\" = 'Corner Shop' && exec $0";
    let command = json!(["sh", "-c", script, crate::support::fake_server()]);
    let server =
        format!("command = {command}\nretrieve.tool = \"search\"\npass_env = [\"SHOP_NAME\"]");
    let ran = world
        .round("", &server, &server)
        .run("run round.toml --json")
        .exits(0)
        .says(".env:2");
    assert!(!ran.stderr.contains("two words"));
    assert_eq!(
        ran.json()["contestants"]["a"]["outcomes"]["server_failed"],
        0
    );
}

#[test]
fn the_shipped_rounds_and_schema_are_current() {
    let world = World::new();
    let rounds = std::fs::read_dir(format!("{CHECKOUT}/rounds")).unwrap();
    for entry in rounds.flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|kind| kind == "toml") {
            world
                .run(&format!("validate '{}'", path.display()))
                .exits(0);
        }
    }
    let committed = world.read(format!("{CHECKOUT}/docs/manifest.schema.json"));
    assert!(
        world.run("schema").stdout == committed,
        "run: locarena schema > docs/manifest.schema.json"
    );
}

#[test]
fn the_projects_own_files_beside_the_manifest_change_no_score() {
    let world = World::new();
    world.write(".env", "DB_PASSWORD=src/a.py\nOTHER=abc$UNSET\n");
    world.write("src/a.py", "THE-FIX");
    let prepared = fake("") + "prepare = [[\"grep\", \"return 1\", \"src/a.py\"]]";
    let report = world
        .round("", "tools = []", &prepared)
        .run("run round.toml --json")
        .exits(0)
        .says(".env:2: a `$`")
        .json();
    assert_eq!(mean(&report, "b", "mrr"), 1.0);
}

#[test]
fn an_lca_date_that_is_a_million_times_too_small_is_the_real_one() {
    let world = World::new();
    let row = |date: serde_json::Value| {
        json!({
            "text_id": "x",
            "repo_owner": "o",
            "repo_name": "n",
            "issue_title": "t",
            "base_sha": "abcdef0",
            "changed_files": "['a.py']",
            "pull_create_at": date,
        })
    };

    world.plain_round("dataset.since = \"2014-01-01\"");
    for (written, day) in [
        (json!("1970-01-01 00:23:39"), "2014-12-19"),
        (json!("1970-01-01T00:23:39.500 +00:00"), "2014-12-25"),
        (json!(1_419_000), "2014-12-19"),
    ] {
        world.save_rows(&[row(written)]);
        let read = world.run("materialize-dataset round.toml").exits(0).json();
        assert_eq!(read["created_at"], day);
    }
}

#[test]
fn a_late_row_shows_the_order_of_an_early_date_and_a_late_fault_has_its_line() {
    let world = World::new();
    let long = "é\r\n".repeat(100_000);
    let csv = format!(
        "id,repo,base_sha,issue,gold_files,created_at\r\n\
         a,o/n,abcdef0,\"{long}\",a.py,03/04/2021\r\n\r\n\
         b,o/n,abcdef0,short,a.py,25/04/2021"
    );
    world.write("rows.csv", &csv);
    world.plain_round("dataset.path = \"rows.csv\"\ndataset.max = 1");
    let row = world.run("materialize-dataset round.toml").exits(0).json();
    assert_eq!(row["created_at"], "2021-04-03");
    assert!(row["issue"] == "é\n".repeat(100_000).trim());

    world.write("rows.csv", csv.replace("b,o/n", "b,nameless"));
    world
        .run("validate round.toml")
        .exits(2)
        .says("rows.csv:100004: the repository");
}

#[test]
fn spans_and_screening_survive_a_data_frame() {
    let world = World::new();
    world.plain_round("dataset.path = \"rows.csv\"");
    let read = |spans: &str, screened: &str| {
        let header = "id;repo;base_sha;issue;gold_files;gold_spans;screened";
        world.write(
            "rows.csv",
            format!("{header}\nx;o/n;abcdef0;t;a.py;{spans};{screened}"),
        );
        world.run("materialize-dataset round.toml")
    };
    let spans = "[{'path': 'None.py', 'start_line': 3.0, 'end_line': 7.0}]";
    let screened = "{'keep': 'hard', 'by': 'a', 'model': None, 'repeatable': True}";
    let row = read(spans, screened).exits(0).json();
    assert_eq!(
        row["gold_spans"],
        json!([{"path": "None.py", "start_line": 3, "end_line": 7}])
    );
    assert_eq!(
        row["screened"],
        json!({"keep": "hard", "by": "a", "model": null, "repeatable": true})
    );
    read(&spans.replace("7.0", "'seven'"), "")
        .exits(2)
        .says("`gold_spans` must be");
    read("", "{'keep': 'hard'")
        .exits(2)
        .says("`screened` is not");
}

#[test]
fn no_output_replaces_stored_work_or_an_input() {
    let world = World::new();
    world.round("", "use = \"text\"", "use = \"graph\"").play();
    std::os::unix::fs::symlink("bundles/round-001/report.json", world.path("link.json")).unwrap();
    world.write("rows.json", world.read("rows.jsonl"));
    let before = world.text_under("");
    for (command, cause) in [
        (
            "materialize-dataset round.toml -o bundles/round-001/evidence.jsonl",
            "inside a bundle",
        ),
        ("materialize-dataset round.toml -o round.toml", "manifest"),
        (
            "materialize-dataset round.toml -o evidence/round/runs/001/journal.jsonl",
            "paid work",
        ),
        (
            "materialize-dataset round.toml -o all.parquet",
            "writes JSONL",
        ),
        (
            "mine repo -o bundles/round-001/new/rows.jsonl",
            "inside a bundle",
        ),
        ("fit round.toml -o rows.jsonl", "file of rows"),
        ("init --force -o rows.jsonl", "file of rows"),
        ("report bundles/round-001 -o link.json", "inside a bundle"),
        ("report bundles/round-001 -o rows.json", "file of rows"),
        (
            "report bundles/round-001 -o report.parquet",
            "give --format",
        ),
        ("show bundles/round-001 -o row.html", "give --format"),
        ("leaderboard -f json -o rows.jsonl", "file of rows"),
        ("run round.toml --out bundles/round-001", "inside a bundle"),
    ] {
        world.run(command).exits(2).says(cause);
    }
    assert!(world.text_under("") == before);
}

#[test]
fn a_flag_that_would_do_nothing_is_refused() {
    let world = World::new();
    world.plain_round("");
    for (command, flag) in [
        ("serve text", "--policy x.toml"),
        ("serve text", "--without body"),
        ("estimate-cost round.toml", "--require-promotion"),
        ("approve-cost round.toml", "--fail-on-regression"),
        ("estimate-cost round.toml", "--keep hard"),
        ("run round.toml --shard 1/2", "--require-promotion"),
    ] {
        let name = flag.split(' ').next().unwrap();
        world.run(&format!("{command} {flag}")).exits(2).says(name);
    }
}
