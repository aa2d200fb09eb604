//! Rows from the hub, and snapshots from git.

use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::support::http::{self, REVISION};
use crate::support::model::Model;
use crate::support::{World, fake, mean};

const HUB: &str = "dataset.hub = \"acme/bugs\"\ndataset.config = \"py\"\n";

fn shard(id: &str, base: &str) -> Vec<u8> {
    http::parquet(&[json!({
        "text_id": id, "repo_owner": "acme", "repo_name": "app", "issue_title": "Title", "issue_body": "Body", "base_sha": base,
        "changed_files": "['src/a.py', 'Tests/test_a.py']", "pull_create_at": "2020-01-01 10:00:00", "stars": "3",
    })])
}

fn remote(world: &World) -> String {
    format!(
        "repos.url = \"{}/{{owner}}/{{name}}.git\"\n",
        http::git_host(world.path("repo"))
    )
}

#[test]
fn a_real_smoke_goes_from_the_hub_and_a_remote_to_a_bundle_and_again_offline() {
    let (mut world, model) = (World::new(), Model::diligent(1));
    let shards = [
        "py/test-00000-of-00002.parquet",
        "py/test-00001-of-00002.parquet",
        "py/train-00000-of-00001.parquet",
        "kt/test-00000-of-00001.parquet",
    ];
    let (endpoint, hub) = http::hub(shards.map(|path| (path, shard(path, &world.base))).into());
    world.env = vec![
        ("HF_ENDPOINT", endpoint),
        ("HF_TOKEN", "hub-secret-123".into()),
    ];
    world.plain_round(&format!(
        "{HUB}dataset.revision = \"{REVISION}\"\n{}{}",
        remote(&world),
        model.free("")
    ));
    assert_eq!(
        (
            &world.json("validate round.toml")["rows"],
            hub.requests.load(SeqCst)
        ),
        (&Value::Null, 0)
    );
    let report = world.json("real-lca-smoke round.toml");
    let metadata = world.bundle_file(&report, "metadata.json");
    assert_eq!(
        json!([
            report["decision"],
            metadata["dataset"]["source"],
            metadata["dataset"]["revision"]
        ]),
        json!(["NO_DECISION", "huggingface", REVISION])
    );
    assert_eq!(
        json!([
            metadata["rows"][0]["commit"],
            world.cells(&report, "a")[0]["gold_files"]
        ]),
        json!([world.base, ["src/a.py"]])
    );
    assert_eq!(*hub.authorization.lock().unwrap(), "Bearer hub-secret-123");
    std::fs::remove_dir_all(world.path("repo")).unwrap();
    let (requests, report) = (hub.requests.load(SeqCst), world.play());
    assert_eq!(
        json!([
            report["rows"],
            world.bundle_file(&report, "metadata.json")["dataset"]["source"],
            hub.requests.load(SeqCst)
        ]),
        json!([2, "huggingface_reuse", requests])
    );
    assert!(!world.text_under("cache").contains("hub-secret"));
}

#[test]
fn a_real_smoke_refuses_synthetic_rows_and_a_gold_file_outside_the_graph() {
    let mut world = World::new();
    world
        .plain_round("")
        .run("real-lca-smoke round.toml")
        .exits(2)
        .says("refuses synthetic");
    let broken = world.commit("Break", &[("src/a.py", "def broken(:\n")]);
    world.env = vec![(
        "HF_ENDPOINT",
        http::hub(vec![("py/test-0.parquet", shard("x", &broken))]).0,
    )];
    world
        .plain_round(HUB)
        .run("real-lca-smoke round.toml")
        .exits(1)
        .says("strict");
    assert_eq!(
        world.bundle_file(&world.play(), "metadata.json")["rows"][0]["graph"]["coverage"],
        0.75
    );
}

#[test]
fn damage_to_a_download_or_to_any_cache_is_mended() {
    let mut world = World::new();
    let (endpoint, hub) = http::hub(vec![("py/test-0.parquet", shard("x", &world.base))]);
    hub.spoil.store(1, SeqCst);
    world.env = vec![("HF_ENDPOINT", endpoint)];
    let sound = world
        .round(
            &format!("{HUB}{}", remote(&world)),
            &fake(""),
            "use = \"graph\"",
        )
        .play();
    for path in world.files_under("cache").iter().filter(|path| {
        !path.is_symlink()
            && ["blobs", "pack", "graph"]
                .iter()
                .any(|part| path.iter().any(|own| own == *part))
    }) {
        let mut bytes = std::fs::read(path).unwrap();
        bytes
            .iter_mut()
            .skip(20)
            .take(60)
            .for_each(|byte| *byte ^= 0x55);
        std::fs::remove_file(path).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    let mended = world
        .run("run round.toml --json")
        .exits(0)
        .says("test-0.parquet is damaged")
        .says("clone of acme/app is damaged")
        .json();
    assert_eq!(
        mended["contestants"]["b"]["metrics"],
        sound["contestants"]["b"]["metrics"]
    );
}

#[test]
fn a_commit_that_is_gone_comes_from_the_datasets_archive() {
    let mut world = World::new();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for path in world.files_under("repo/.git") {
        zip.start_file(
            path.strip_prefix(world.path("repo"))
                .unwrap()
                .to_str()
                .unwrap(),
            zip::write::SimpleFileOptions::default(),
        )
        .unwrap();
        zip.write_all(&std::fs::read(path).unwrap()).unwrap();
    }
    let files = vec![
        ("py/test-0.parquet", shard("x", &world.base)),
        ("repos/py/acme__app.zip", zip.finish().unwrap().into_inner()),
    ];
    world.env = vec![("HF_ENDPOINT", http::hub(files).0)];
    let spy = fake(&format!("spy log={}", world.path("log").display()));
    let report = world
        .round(
            &format!("{HUB}{}", remote(&world).replace("{owner}", "gone")),
            &fake(""),
            &spy,
        )
        .play();
    assert!(mean(&report, "a", "mrr") == 1.0 && !world.read("log").contains("THE-FIX"));
}

#[test]
fn rows_that_cant_be_had_are_listed_and_a_network_fault_is_not_one() {
    let world = World::new();
    let [good, mut gone, mut moved, mut added] =
        ["good", "gone", "moved", "added"].map(|id| world.row(id, ""));
    (gone["base_sha"], moved["repo"], added["gold_files"]) = (
        "1".repeat(40).into(),
        "acme/gone".into(),
        json!(["src/new.py"]),
    );
    world.save_rows(&[good, gone, moved, added]);
    let report = world.plain_round(&remote(&world)).play();
    assert_eq!(
        json!([report["rows"], report["unevaluable_rows"]]),
        json!([1, 3])
    );
    let failing = http::listen(|_, _| http::reply(503, "", &[]));
    world
        .plain_round(&format!("repos.url = \"{failing}/{{name}}\""))
        .run("run round.toml")
        .exits(3)
        .says("can't fetch");
}

#[test]
fn two_runs_share_one_cache() {
    let world = World::new();
    world.plain_round(&remote(&world));
    let world = &world;
    std::thread::scope(|scope| {
        let runs = ["one", "two"]
            .map(|out| scope.spawn(move || world.json(&format!("run round.toml --out {out}"))));
        assert_eq!(runs.map(|run| run.join().unwrap()["rows"].clone()), [2, 2]);
    });
}

#[test]
fn a_tree_never_writes_or_leads_outside_its_snapshot() {
    let mut world = World::new();
    world.write("outside/secret.py", "OUTSIDE");
    let repository = git2::Repository::open(world.path("repo")).unwrap();
    let object = |kind, bytes: &[u8]| repository.odb().unwrap().write(kind, bytes).unwrap();
    let tree = |entries: &[(&str, git2::Oid)]| {
        object(
            git2::ObjectType::Tree,
            &entries
                .iter()
                .flat_map(|(entry, id)| [entry.as_bytes(), b"\0", id.as_bytes()].concat())
                .collect::<Vec<_>>(),
        )
    };
    let blob = |text: &str| object(git2::ObjectType::Blob, text.as_bytes());
    let (planted, outside) = (
        tree(&[("100644 planted", blob("x"))]),
        world.path("outside").display().to_string(),
    );
    let sources = tree(&[
        (
            "100644 a.py",
            object(git2::ObjectType::Blob, b"x = '\xff'\n"),
        ),
        ("120000 alias.py", blob("a.py")),
    ]);
    let root = tree(&[
        ("40000 ..", planted),
        ("40000 .git", planted),
        ("120000 out", blob(&outside)),
        ("40000 src", sources),
        ("160000 sub", planted),
        ("120000 up", blob("../..")),
    ]);
    let author = "t <t@example.com> 0 +0000";
    world.base = object(
        git2::ObjectType::Commit,
        format!("tree {root}\nauthor {author}\ncommitter {author}\n\nx\n").as_bytes(),
    )
    .to_string();
    world.rows(&[""]);
    world
        .round(
            "",
            &fake(""),
            &fake(&format!("spy log={}", world.path("log").display())),
        )
        .play();
    let log = world.read("log");
    assert!(
        log.contains("./src/alias.py")
            && ["planted", "./out", "./up", "OUTSIDE"]
                .iter()
                .all(|hidden| !log.contains(hidden)),
        "{log}"
    );
    assert_eq!(world.files_under("outside").len(), 1);
}

#[test]
fn a_shelved_snapshot_is_exactly_its_commit_whatever_it_held_before() {
    let mut world = World::new();
    (0..1000).for_each(|at| world.write(&format!("repo/data/{at}.txt"), "same"));
    let commits = [("src/b.py", "EARLY"), ("later/new.py", "LATE")]
        .map(|file| world.commit("Change", &[file]));
    world.round(
        "",
        "tools = []",
        &fake(&format!("spy log={}", world.path("log").display())),
    );
    for commit in [&commits[1], &commits[0]] {
        world.base.clone_from(commit);
        world.rows(&[""]);
        world.write("log", "");
        world.play();
        let shelved = world
            .files_under("cache/trees")
            .into_iter()
            .find(|path| path.ends_with("data/7.txt"))
            .unwrap();
        std::fs::write(shelved, "ROT!").unwrap();
    }
    let log = world.read("log");
    assert!(
        log.contains("EARLY") && log.matches(".txt same").count() == 1000 && !log.contains("later"),
        "{log}"
    );
}
