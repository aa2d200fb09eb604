//! No server sees the fix, or outlives its cell. What needs bubblewrap is skipped, and says so, where it can't run.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{BINARY, World, failed_gates, fake, fake_server, has_bubblewrap, mean};

const OFF: &str = "sandbox.mode = \"off\"";
const REQUIRE: &str = "sandbox.mode = \"require\"";

/// As in a container without user namespaces.
fn break_bubblewrap(world: &mut World) {
    world.put_on_path("bwrap", "echo no namespaces >&2\nexit 1");
}

fn recorded(world: &World, report: &Value) -> Value {
    world.bundle_file(report, "metadata.json")["sandbox"].clone()
}

/// A fake server that runs `script` first, as does its `prepare`. There `$W` is the world, and `$D` is `{downloads}`.
fn scripted(world: &World, file: &str, script: &str) -> String {
    let root = world.path("");
    let head = format!("W={}\nD=$1\nshift\n", root.display());
    let body = format!("({script}\n) >> $W/seen 2> /dev/null\nexec \"$@\"\n");
    world.write(file, head + &body);
    let start = ["sh", file, "{downloads}"].map(Value::from);
    let then = |program: Value| json!([start.as_slice(), &[program]].concat());
    format!(
        "command = {}\nprepare = [{}]\nretrieve = {{ tool = \"search\" }}\n",
        then(json!(fake_server())),
        then(json!("true"))
    )
}

/// What `look` prints in a cell, while a cell of a later row, whose code has the fix, is running.
fn seen_by(world: &World, top: &str, look: &str) -> String {
    let mut later = world.row("later", "");
    later["base_sha"] = world.git("rev-parse HEAD").into();
    world.save_rows(&[world.row("earlier", ""), later]);
    let script = format!(
        "if grep -q THE-FIX src/a.py; then
           touch $W/ready
           until [ -e $W/looked ]; do sleep 0.02; done
         else
           until [ -e $W/ready ]; do sleep 0.02; done
           echo LOOKED; cat src/a.py $W/notes.txt
           {look}
           touch $W/looked
         fi"
    );
    world.write("notes.txt", "HARMLESS");
    let top = format!("{top}\nlimits.max_preparing = 4");
    let spy = scripted(world, "spy.sh", &script);
    let report = world.round(&top, &fake(""), &spy).play();
    assert_eq!(mean(&report, "b", "mrr"), 1.0);
    let seen = world.read("seen");
    assert_eq!(seen.matches("LOOKED").count(), 2, "{seen}");
    assert!(seen.contains("return 1") && seen.contains("HARMLESS"));
    seen
}

const NEARBY: &str = "grep -rh THE-FIX ../../*/ $HOME/../../*/; cat $D/../repos/* $D/../trees/*";

const EVERYWHERE: &str = "grep -rh THE-FIX ../../.. /proc/$PPID/cwd/ /proc/$PPID/root$W/repo
    cat /proc/$PPID/cwd/rows.jsonl $W/rows.jsonl $W/.env $W/repo/src/a.py $W/linked/src/a.py
    cat $W/cache/*/* $W/bundles/*/* $W/evidence/*/* $W/answers.jsonl
    git -C $W/repo log -p; git -C $W/linked log -p";

const SPOILERS: [&str; 7] = [
    "THE-FIX",
    "REPORT-TEXT",
    "DOTENV",
    "CACHED",
    "BUNDLED",
    "JOURNALLED",
    "ANSWERED",
];

fn world_with_spoilers() -> World {
    let world = World::new();
    world.git("worktree add -q ../linked");
    world.write(".env", "A=DOTENV\n");
    world.write("cache/repos/x", "CACHED");
    world.write("cache/trees/x", "CACHED");
    world.write("bundles/old/x", "BUNDLED");
    world.write("evidence/old/x", "JOURNALLED");
    world.write("answers.jsonl", r#"{"id": "later", "files": ["ANSWERED"]}"#);
    world
}

fn spoilers_in(seen: &str) -> Vec<&'static str> {
    let found = SPOILERS.into_iter().filter(|word| seen.contains(word));
    found.collect()
}

const LINKED_MIRROR: &str = "repos.mirrors = { \"acme/app\" = \"linked\" }\n\
                             contestants = [{ predictions = \"answers.jsonl\" }]";

#[test]
fn a_server_that_looks_everywhere_finds_no_fix() {
    let look = format!("{NEARBY}\n{EVERYWHERE}");
    let unconfined = format!("{OFF}\n{LINKED_MIRROR}");
    let seen = seen_by(&world_with_spoilers(), &unconfined, &look);
    assert_eq!(spoilers_in(&seen), SPOILERS, "the spy itself is broken");

    if has_bubblewrap() {
        let seen = seen_by(&world_with_spoilers(), LINKED_MIRROR, &look);
        assert!(spoilers_in(&seen).is_empty(), "{seen}");
    }
}

#[test]
fn without_a_sandbox_the_fix_is_still_no_neighbour() {
    let seen = seen_by(&world_with_spoilers(), OFF, NEARBY);
    assert!(spoilers_in(&seen).is_empty(), "{seen}");
}

#[test]
fn where_bubblewrap_cant_run_auto_says_so_and_require_refuses() {
    let mut world = World::new();
    break_bubblewrap(&mut world);
    let offline = fake("") + "network = false";
    world.round("", &fake(""), &offline);
    let ran = world.run("--json run round.toml").exits(0);
    assert_eq!(ran.stderr.matches("without a sandbox").count(), 1);
    assert_eq!(recorded(&world, &ran.json()), "none");
    ran.says("no namespaces").says("b can use the network");
    world.run("doctor round.toml").says("without a sandbox");

    world.plain_round(REQUIRE);
    world
        .run("run round.toml")
        .exits(2)
        .says("install bubblewrap");
    world.run("doctor round.toml").exits(1);

    world.plain_round(OFF);
    let ran = world.run("--json run round.toml").exits(0);
    assert!(!ran.stderr.contains("without a sandbox"));
    assert_eq!(recorded(&world, &ran.json()), "none");
}

#[test]
fn a_bundle_records_the_weakest_sandbox_of_its_parts() {
    if !has_bubblewrap() {
        return;
    }
    let world = World::new();
    assert_eq!(
        recorded(&world, &world.plain_round("").play()),
        "bubblewrap"
    );

    world
        .plain_round(REQUIRE)
        .json("run round.toml --shard 1/2");
    world.json("run round.toml --shard 2/2");
    let merged = world.json("merge round.toml");
    assert_eq!(recorded(&world, &merged), "bubblewrap");

    world.json("run round.toml --shard 1/2");
    world.plain_round(OFF).json("run round.toml --shard 2/2");
    world
        .plain_round(REQUIRE)
        .run("run round.toml --shard 2/2")
        .exits(0)
        .says("Resuming");
    let merged = world.json("merge round.toml");
    assert_eq!(recorded(&world, &merged), "none");
}

#[test]
fn a_contestant_that_is_pointed_at_the_mirror_is_refused() {
    let world = World::new();
    std::os::unix::fs::symlink("repo", world.path("link")).unwrap();
    let root = world.path("repo").display().to_string();
    for server in [
        fake(&root),
        fake(&format!("--root={root}/")),
        fake("{manifest_dir}/link"),
        fake("") + &format!("env = {{ PROJECT = \"{root}\" }}"),
        fake("") + &format!("prepare = [[\"ls\", \"{root}\"]]"),
        fake("") + &format!("bind = {{ path = \"file://{root}\" }}"),
    ] {
        world
            .round(OFF, &fake(""), &server)
            .run("run round.toml")
            .exits(2)
            .says("write {repo} in its place");
    }
    assert!(!world.path("evidence").exists());
}

#[test]
fn a_server_inside_the_mirror_runs_and_fails_a_gate() {
    let world = World::new();
    world.write("repo/tools/library.sh", "echo LOADED");
    let script = ". $W/repo/tools/library.sh";
    let inside = scripted(&world, "repo/tools/server.sh", script);
    let ran = world
        .round("", &fake(""), &inside)
        .run("--json run round.toml")
        .exits(0)
        .says("b could see the fix");
    assert!(!ran.stderr.contains("a could see the fix"));
    let report = ran.json();
    assert_eq!(mean(&report, "b", "mrr"), 1.0);
    assert!(world.read("seen").contains("LOADED"));

    let metadata = world.bundle_file(&report, "metadata.json");
    assert_eq!(metadata["could_see_fix"], json!(["b"]));
    assert_eq!(failed_gates(&report), ["could_see_fix"]);
    let verdict = report["verdict"].as_str().unwrap();
    assert!(verdict.contains("b could see the fix"), "{verdict}");
    world.run("validate-bundle bundles").exits(0);
}

#[test]
fn built_in_servers_run_from_a_binary_and_settings_inside_the_mirror() {
    let world = World::new();
    let binary = world.path("repo/locarena");
    // A copy made by this process could still be open for writing in another test's child.
    let copied = Command::new("cp").arg(BINARY).arg(&binary).status();
    assert!(copied.unwrap().success());
    world.write("repo/policy.toml", "");
    let tuned = "use = \"graph\"\nargs = [\"--policy\", \"repo/policy.toml\"]";
    world.round("", "use = \"text\"", tuned);
    let output = Command::new(binary)
        .args(["--json", "live-smoke", "round.toml"])
        .current_dir(world.path(""))
        .env("HOME", world.path("home"))
        .env("LOCARENA_CACHE", world.path("repo/cache"))
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    assert!(!stderr.contains("the mirror"), "{stderr}");
}

#[test]
fn without_network_a_server_is_reached_but_reaches_nothing() {
    if !has_bubblewrap() {
        return;
    }
    let mut world = World::new();
    world.env = vec![("MCP_KEY", "header-secret-123".into())];
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let dial = format!("dial={}", listener.local_addr().unwrap());
    let http = fake(&format!("{dial} port={{port}}"))
        + "url = \"http://127.0.0.1:{port}/mcp\"\nheaders_env = { x-key = \"MCP_KEY\" }\n";
    for server in [fake(&dial), http] {
        let offline = format!("{server}network = false");
        let report = world.round("", &server, &offline).play();
        assert_eq!(world.cells(&report, "a")[0]["files"], json!(["src/b.py"]));
        assert_eq!(world.cells(&report, "b")[0]["files"], json!(["src/c.py"]));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_helper_in_its_own_session_ends_with_its_cell() {
    for top in ["", OFF] {
        for ending in ["", "die-at=1"] {
            let world = World::new();
            let log = world.path("log").display().to_string();
            let server = fake(&format!("grandchild escape {ending} log={log}"));
            // The other contestant keeps the run going, since its end would clear up anyway.
            let wait = "until [ -e $W/go ]; do sleep 0.02; done";
            let waiting = scripted(&world, "wait.sh", wait);
            world.rows(&[""]);
            let top = format!("{top}\nlimits.max_preparing = 2");
            world.round(&top, &waiting, &server);
            let mut run = world.command("run round.toml");
            run.stdout(std::process::Stdio::null());
            let mut runner = run.stderr(std::process::Stdio::null()).spawn().unwrap();
            crate::support::eventually(|| world.path("log").exists());
            crate::support::eventually(|| !crate::support::is_any_process_given(&log));
            assert!(runner.try_wait().unwrap().is_none());
            world.write("go", "");
            assert!(runner.wait().unwrap().success());
        }
    }
}

#[test]
fn clearing_the_cache_clears_the_downloads_and_nothing_beside_them() {
    let mut world = World::new();
    let downloads = world.json("cache")["downloads_path"].clone();
    let package = format!("{}/uv/package", downloads.as_str().unwrap());
    world.write(&package, "12345");
    assert_eq!(world.json("cache clear")["bytes"]["downloads"], 5);
    assert!(!world.path(package).exists());

    let chosen = world.path("mine").display().to_string();
    world.env = vec![("LOCARENA_DOWNLOADS", chosen)];
    world.write("mine/npm/package", "123");
    world.write("mine/thesis.txt", "kept");
    assert_eq!(world.json("cache clear")["bytes"]["downloads"], 3);
    assert_eq!(world.files_under("mine"), [world.path("mine/thesis.txt")]);
}
