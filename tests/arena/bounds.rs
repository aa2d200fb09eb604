//! Large and pathological inputs, and a machine that runs short.

use std::os::unix::process::CommandExt;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::{Value, json};

use crate::support::World;

/// The exit code and JSON of a command that may use only `most` of `resource`.
fn run_within(
    world: &World,
    arguments: &str,
    resource: Resource,
    most: u64,
) -> (Option<i32>, Value) {
    let limit = Rlimit {
        current: Some(most),
        maximum: Some(most),
    };
    let mut command = world.command(&format!("--json {arguments}"));
    // SAFETY: it is one system call, which allocates nothing.
    unsafe { command.pre_exec(move || Ok(setrlimit(resource, limit)?)) };
    let output = command.output().unwrap();
    let json = serde_json::from_slice(&output.stdout).unwrap_or_default();
    (output.status.code(), json)
}

#[test]
fn a_lack_of_file_handles_never_changes_a_rows_record() {
    let world = World::new();
    // A pack that can't be opened looks like a commit that is gone.
    world.git("gc -q");
    let sound = world.round("", "tools = []", "tools = []").play();
    let expected = world.bundle_file(&sound, "metadata.json");
    let mut codes = Vec::new();
    for handles in (12..30).chain([200]) {
        std::fs::remove_dir_all(world.path("cache")).ok();
        let command = format!("run round.toml --out {handles}");
        let (code, report) = run_within(&world, &command, Resource::Nofile, handles);
        codes.push(code);
        assert!(
            !world
                .text_under(&handles.to_string())
                .contains("not in the repository")
        );
        if code == Some(0) {
            let metadata = world.bundle_file(&report, "metadata.json");
            assert_eq!(metadata["rows"], expected["rows"], "{handles}");
        }
    }
    assert!(codes.contains(&Some(3)), "{codes:?}");
    assert_eq!(codes.last(), Some(&Some(0)));
}

#[test]
#[cfg(target_os = "linux")]
fn memory_follows_the_rows_selected() {
    let world = World::new();
    let issue = "word ".repeat(20_000);
    let mut objects = Vec::new();
    let mut csv = "id,repo,base_sha,issue,gold_files\n".to_string();
    for id in 0..400 {
        objects.push(format!(
            r#"{{"id":{id},"repo":"o/n","base_sha":"abcdef0","issue":"{issue}","gold_files":["a.py"]}}"#
        ));
        csv += &format!("{id},o/n,abcdef0,{issue},a.py\n");
    }
    world.plain_round("dataset.path = \"rows\"\ndataset.skip = 390\ndataset.max = 5");
    let mut digests = Vec::new();
    for content in [objects.join("\n"), format!("[{}]", objects.join(",")), csv] {
        let size = content.len() as u64;
        world.write("rows", content);
        let (code, json) = run_within(&world, "validate round.toml", Resource::Data, size);
        assert_eq!(code, Some(0), "{json}");
        assert_eq!(json["rows"], 5);
        digests.push(json["digest"].clone());
    }
    digests.dedup();
    assert_eq!(digests.len(), 1);
}

#[test]
fn a_parse_that_runs_away_only_lowers_the_coverage() {
    let mut world = World::new();
    let table = format!("package a\nvar x = []int{{{}}}\n", "1,".repeat(100_000));
    world.base = world.commit(
        "Add garbage",
        &[
            ("comments.kt", &"/*".repeat(50_000)),
            ("calls.go", &"f(".repeat(500_000)),
            ("table.go", &table),
        ],
    );
    world.rows(&[""]);
    let report = world.plain_round("").play();
    let graph = &world.bundle_file(&report, "metadata.json")["rows"][0]["graph"];
    assert_eq!([&graph["parsed"], &graph["files"]], [&json!(5), &json!(7)]);
}

#[test]
fn validate_and_run_agree_on_the_most_cells() {
    let world = World::new();
    world.plain_round("attempts = 1000");
    world.rows(&[""; 500]);
    world.run("validate round.toml").exits(0);
    world.rows(&[""; 501]);
    for command in ["validate round.toml", "run round.toml"] {
        world.run(command).exits(2).says("1002000 cells are over");
    }
}
