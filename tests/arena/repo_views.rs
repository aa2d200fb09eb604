//! A cell gets its snapshot as a copy or a read-only view, and can't tell by its files.

use serde_json::{Value, json};

use crate::support::{World, fake_server, has_bubblewrap, mean};

const OFF: &str = "sandbox.mode = \"off\"";

/// Large enough to be kept in the cache, with one tracked file that `.gitignore` names.
fn world() -> World {
    let mut world = World::new();
    for at in 0..1000 {
        world.write(&format!("repo/data/{at}.txt"), "same");
    }
    world.base = world.commit("Grow", &[(".gitignore", "a.py\n")]);
    world.rows(&["handle", "handle"]);
    world
}

/// Notes each of bubblewrap's command lines.
fn watch_bubblewrap(world: &mut World) {
    let real = which::which("bwrap").unwrap();
    let mut script = format!("echo \"$*\" >> {}\n", world.path("mounts").display());

    script += &format!("exec {} \"$@\"", real.display());
    world.put_on_path("bwrap", &script);
}

/// How many cells were started with `option` for a cached snapshot.
fn cells_with(world: &World, option: &str) -> usize {
    let mount = format!("{option} {}", world.path("cache/trees").display());
    let started = world.read("mounts");
    let cells = started.lines().filter(|line| line.contains("supervise"));
    cells.filter(|line| line.contains(&mount)).count()
}

/// Each server starts only if it finds the files untouched, and can then change them.
fn play_servers_that_write(world: &World, top: &str) {
    let script = "grep -q handle src/a.py && test -e data/7.txt -a ! -e index &&
                  echo spoilt > src/a.py && rm data/7.txt && mkdir index && mv data moved && exec $0";
    let command = json!(["sh", "-c", script, fake_server()]);
    let server = format!("command = {command}\nretrieve = {{ tool = \"search\" }}");
    let report = world.round(top, &server, &server).play();
    assert_eq!(mean(&report, "a", "mrr"), 1.0);
    assert_eq!(mean(&report, "b", "mrr"), 1.0);
    assert!(!world.text_under("cache/trees").contains("spoilt"));
}

#[test]
fn a_server_can_change_and_rename_anything_and_that_stays_in_its_cell() {
    play_servers_that_write(&world(), OFF);
    play_servers_that_write(&world(), "");
}

#[test]
#[cfg(target_os = "linux")]
fn no_time_of_a_file_tells_that_another_commit_came_before() {
    let mut world = world();
    let without_gold = world.base.clone();
    world.git("rm -q src/b.py");
    world.base = world.commit("Later", &[]);
    world.rows(&[""]);
    world.plain_round("").play();

    // Going back, the cached snapshot gets `b.py` anew. In the cell it is still older than `c.py`.
    world.base = without_gold;
    world.rows(&[""]);
    let script = "stat -c '%w %y' src/a.py src/b.py src/c.py | LC_ALL=C sort -c && exec $0";
    let command = json!(["sh", "-c", script, fake_server()]);
    let server = format!("command = {command}\nretrieve = {{ tool = \"search\" }}");
    let report = world.round("", &server, &server).play();
    assert_eq!(mean(&report, "a", "mrr"), 1.0);
}

fn answers_of_built_in_servers(world: &World, top: &str) -> Vec<Value> {
    let top = format!("attempts = 2\n{top}");
    let report = world
        .round(&top, "use = \"text\"", "use = \"graph\"")
        .play();
    let cells = [world.cells(&report, "a"), world.cells(&report, "b")].concat();
    cells.iter().map(|cell| cell["files"].clone()).collect()
}

#[test]
fn the_built_in_servers_read_the_snapshot_itself_and_answer_as_from_a_copy() {
    let mut world = world();
    let linked = answers_of_built_in_servers(&world, OFF);
    assert_eq!(linked.len(), 8);
    assert!(linked.iter().all(|files| files[0] == "src/a.py"));

    if has_bubblewrap() {
        watch_bubblewrap(&mut world);
        assert_eq!(answers_of_built_in_servers(&world, ""), linked);
        assert_eq!(cells_with(&world, "--ro-bind"), 8);
    }

    // Inside a work tree, the snapshot's `.gitignore` would hide the gold file.
    let cache = world.path("repo/cache").display().to_string();
    world.env.push(("LOCARENA_CACHE", cache));
    assert_eq!(answers_of_built_in_servers(&world, OFF), linked);
}
