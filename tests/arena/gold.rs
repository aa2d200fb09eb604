//! Which of a patch's files are gold, under each version of the scoring.

use serde_json::{Value, json};

use crate::support::World;
use crate::support::http::reply;
use crate::support::model::{Model, completion};

fn edit(path: &str) -> String {
    format!(
        "diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-import b\n+b\n"
    )
}

fn row_with(world: &World, id: &str, patch: &str) -> Value {
    json!({
        "instance_id": id,
        "repo": "acme/app",
        "base_commit": world.base,
        "problem_statement": "It fails",
        "patch": patch,
    })
}

const COPY: &str = "diff --git a/src/a.py b/src/twin.py\nsimilarity index 90%\n\
                    copy from src/a.py\ncopy to src/twin.py\n--- a/src/a.py\n+++ b/src/twin.py\n\
                    @@ -4 +4 @@\n-    return 1\n+    return 3\n";
const MODE: &str = "diff --git a/src/b.py b/src/b.py\nold mode 100644\nnew mode 100755\n";
const RENAME: &str = "diff --git a/src/c.py b/src/d.py\nold mode 100644\nnew mode 100755\n\
                      similarity index 100%\nrename from src/c.py\nrename to src/d.py\n";

#[test]
fn what_a_fix_leaves_as_it_is_or_only_describes_is_gold_in_scoring_1_alone() {
    let world = World::new();
    let gold = |top: &str, patch: &str| {
        world.save_rows(&[row_with(&world, "x", patch)]);
        world.plain_round(top);
        world.run("materialize-dataset round.toml").exits(0).json()["gold_files"].clone()
    };
    let fix = edit("src/app.py");
    for (beside, path) in [
        (edit("docs/conf.py"), "docs/conf.py"),
        (edit("Doc/examples/basket.cpp"), "Doc/examples/basket.cpp"),
        (edit("examples/shop.rb"), "examples/shop.rb"),
        (edit("src/matrix_unittest.cc"), "src/matrix_unittest.cc"),
        (COPY.into(), "src/a.py"),
        (MODE.into(), "src/b.py"),
        (RENAME.into(), "src/c.py"),
    ] {
        let patch = beside + &fix;
        assert_eq!(gold("", &patch), json!(["src/app.py"]));
        assert_eq!(gold("scoring = 1", &patch), json!([path, "src/app.py"]));
    }
    let edited_too = format!("{MODE}--- a/src/b.py\n+++ b/src/b.py\n@@ -1 +1 @@\n-a\n+b\n");
    let deleted = "diff --git a/src/c.py b/src/c.py\ndeleted file mode 100644\n";
    let patch = [&edited_too, deleted, &edit("src/docs/render.py")].concat();
    assert_eq!(
        gold("", &patch),
        json!(["src/b.py", "src/c.py", "src/docs/render.py"])
    );
    assert_eq!(gold("", RENAME), json!(["src/c.py"]));
    assert_eq!(gold("", &edit("docs/conf.py")), json!([]));
}

#[test]
fn the_lines_of_a_copy_are_not_those_of_its_source() {
    let world = World::new();
    world.save_rows(&[row_with(&world, "x", &(edit("src/a.py") + COPY))]);
    let symbols = |top: &str| {
        let report = world.plain_round(top).play();
        world.cells(&report, "a")[0]["gold_symbols"].clone()
    };
    assert_eq!(symbols(""), json!([]));
    assert_eq!(symbols("scoring = 1"), json!(["src/a.py:handle"]));
}

#[test]
fn a_byte_order_mark_hides_no_gold_symbol() {
    let mut world = World::new();
    let source = "\u{FEFF}def total():\n    return 1\n";
    world.base = world.commit("Add a total", &[("src/marked.py", source)]);
    let patch = "--- a/src/marked.py\n+++ b/src/marked.py\n@@ -1,2 +1,2 @@\n \u{FEFF}def total():\n-    return 1\n+    return 2\n";
    world.save_rows(&[row_with(&world, "x", patch)]);
    let report = world.plain_round("").play();
    let cell = &world.cells(&report, "a")[0];
    assert_eq!(cell["gold_symbols"], json!(["src/marked.py:total"]));
}

#[test]
fn a_run_that_began_under_scoring_1_keeps_its_gold_and_its_approval() {
    let world = World::new();
    let patch = edit("src/a.py") + MODE;
    world.save_rows(&["x", "y"].map(|id| row_with(&world, id, &patch)));
    let model = Model::serving(|turn| match turn.number {
        2 => reply(402, "", &[]),
        _ => completion(turn.diligent(0)),
    });
    let top = format!("concurrency = 1\n{}", model.at(1.0, ""));
    world.plain_round(&format!("scoring = 1\n{top}"));
    world.run("approve-cost round.toml").exits(0);
    world.run("run round.toml").exits(3);

    let report = world.plain_round(&top).play();
    assert_eq!(report["scoring_version"], 1);
    assert_eq!(model.count(), 5);
    for cell in world.cells(&report, "b") {
        assert_eq!(cell["gold_files"], json!(["src/a.py", "src/b.py"]));
    }
    let later = world.play();
    assert_eq!(
        world.cells(&later, "b")[0]["gold_files"],
        json!(["src/a.py"])
    );
}
