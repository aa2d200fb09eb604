//! What counts as the same run, for approvals, resuming, merging and reuse.

use crate::support::model::Model;
use crate::support::{World, fake};

#[test]
fn an_edit_to_a_source_outside_git_makes_another_server() {
    let world = World::new();
    world.write("server/notes.py", "one");
    world.round("", &fake("tag=a"), &(fake("tag=b") + "source = \"server\""));
    world.run("run round.toml --shard 1/2").exits(0);
    world.write("server/notes.py", "two");
    world.run("run round.toml --shard 2/2").exits(0);
    world.run("merge round.toml").exits(1).says("the server b");
    world
        .run("run round.toml --shard 1/2")
        .exits(0)
        .says("Starting a new run");
    world.run("merge round.toml").exits(0);
}

#[test]
fn a_passed_setting_is_part_of_a_server_and_a_key_is_not() {
    let mut world = World::new();
    let challenger = fake("tag=b") + "pass_env = [\"MODE\", \"SERVICE_KEY\"]";
    world.round("", &fake("tag=a"), &challenger);
    let mut run_shard = |shard: &str, mode: &str, key: &str| {
        world.env = vec![("MODE", mode.into()), ("SERVICE_KEY", key.into())];
        world
            .run(&format!("run round.toml --shard {shard}"))
            .exits(0);
        world.run("merge round.toml")
    };
    run_shard("1/2", "fast", "the-first-key");
    run_shard("2/2", "deep", "the-first-key")
        .exits(1)
        .says("the server b");
    run_shard("2/2", "fast", "the-second-key").exits(0);
}

#[test]
fn a_cell_with_a_flipped_bit_is_run_again() {
    let world = World::new();
    let model = Model::diligent(1);
    world.plain_round(&model.free(""));
    world.play();
    let journal = "evidence/round/runs/001/journal.jsonl";
    let flipped = world
        .read(journal)
        .replacen("\"hops\":[[0", "\"hops\":[[1", 1);
    assert_ne!(flipped, world.read(journal));
    world.write(journal, flipped);

    let report = world.json("run round.toml --reuse");
    assert_eq!(report["reused"][0]["cells"], 3);
    assert_eq!(model.count(), 8 + 2);
}

#[test]
fn each_kind_of_work_keeps_its_own_approval() {
    let world = World::new();
    let model = Model::diligent(1);
    world.plain_round(&model.at(1.0, ""));
    world.run("approve-cost round.toml").exits(0);
    world
        .run("approve-cost round.toml --mode stability-probe")
        .exits(0);
    assert_eq!(world.play()["cost_approval"], "approved");
    assert_eq!(
        world.json("stability-probe round.toml")["cost_approval"],
        "approved"
    );
}
