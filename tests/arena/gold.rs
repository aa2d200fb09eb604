//! Which of a patch's files are gold, under each version of the scoring.

use serde_json::{Value, json};

use crate::support::World;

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
fn what_a_fix_leaves_as_it_is_or_only_describes_is_no_gold() {
    let world = World::new();
    let gold = |patch: &str| {
        world.save_rows(&[row_with(&world, "x", patch)]);
        world.plain_round("");
        world.run("materialize-dataset round.toml").exits(0).json()["gold_files"].clone()
    };
    let fix = edit("src/app.py");
    for beside in [
        edit("docs/conf.py"),
        edit("Doc/examples/basket.cpp"),
        edit("examples/shop.rb"),
        edit("src/matrix_unittest.cc"),
        COPY.into(),
        MODE.into(),
        RENAME.into(),
    ] {
        assert_eq!(gold(&(beside + &fix)), json!(["src/app.py"]));
    }
    let edited_too = format!("{MODE}--- a/src/b.py\n+++ b/src/b.py\n@@ -1 +1 @@\n-a\n+b\n");
    let deleted = "diff --git a/src/c.py b/src/c.py\ndeleted file mode 100644\n";
    let patch = [&edited_too, deleted, &edit("src/docs/render.py")].concat();
    assert_eq!(
        gold(&patch),
        json!(["src/b.py", "src/c.py", "src/docs/render.py"])
    );
    assert_eq!(gold(RENAME), json!(["src/c.py"]));
    assert_eq!(gold(&edit("docs/conf.py")), json!([]));
}

#[test]
fn the_lines_of_a_copy_are_not_those_of_its_source() {
    let world = World::new();
    world.save_rows(&[row_with(&world, "x", &(edit("src/a.py") + COPY))]);
    let report = world.plain_round("").play();
    assert_eq!(world.cells(&report, "a")[0]["gold_symbols"], json!([]));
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
