//! Many machines.

use crate::support::model::Model;
use crate::support::{World, fake};

#[test]
fn merged_shards_equal_one_machine_under_one_approval() {
    let mut world = World::new();
    let model = Model::diligent(1);
    let scripts = ["a:src/b.py src/a.py", "a:src/c.py", "b:src/b.py", ""];
    let mut rows = Vec::new();
    for at in 0..18 {
        let mut row = world.row(&at.to_string(), scripts[at % 4]);
        row["repo"] = format!("acme/r{}", at % 3).into();
        rows.push(row);
    }
    world.save_rows(&rows);
    let mirrors =
        r#"repos.mirrors = { "acme/r0" = "repo", "acme/r1" = "repo", "acme/r2" = "repo" }"#;
    world.plain_round(&(model.at(1.0, "") + mirrors));
    world.run("approve-cost round.toml").exits(0);
    let first = world.json("run round.toml --shard 1/3");
    let folder = first["shard"].as_str().unwrap();
    let shard = world.read(format!("{folder}/shard.json"));
    let repos_in_shard = ["r0", "r1", "r2"]
        .iter()
        .filter(|repo| shard.contains(&format!("\"repo\":\"acme/{repo}\"")))
        .count();
    assert_eq!(repos_in_shard, 1);
    world.env = vec![
        ("SLURM_ARRAY_TASK_ID", "2".into()),
        ("SLURM_ARRAY_TASK_MIN", "1".into()),
        ("SLURM_ARRAY_TASK_COUNT", "3".into()),
    ];
    world.run("run round.toml --shard auto").exits(0);
    world
        .run("merge round.toml")
        .exits(1)
        .says("shard 3/3 is missing");
    world.env = vec![("JOB_COMPLETION_INDEX", "2".into())];
    world.run("run round.toml --shard auto/3").exits(0);
    world.run("run round.toml --shard 3/3").exits(0);
    assert_eq!(model.count(), 18 * 4);
    let merged = world.json("merge round.toml");
    let whole = world.play();
    assert_eq!(merged["comparisons"], whole["comparisons"]);
    assert_eq!(
        merged["contestants"]["a"]["metrics"],
        whole["contestants"]["a"]["metrics"]
    );
    assert_eq!(merged["usage"], whole["usage"]);
}

#[test]
fn merge_names_a_repeated_or_mismatched_shard() {
    let world = World::new();
    for (out, shard) in [("one", "1/2"), ("again", "1/2"), ("two", "2/2")] {
        world
            .plain_round("")
            .run(&format!("run round.toml --shard {shard} --out {out}"))
            .exits(0);
    }
    world
        .round("", &fake("tag=a"), &fake("tag=c"))
        .run("run round.toml --shard 2/2 --out other")
        .exits(0);
    world
        .run("merge one again two")
        .exits(1)
        .says("shard 1/2 is repeated");
    world
        .run("merge one other")
        .exits(1)
        .says("shard 2/2 in other")
        .says("the server b");
    assert_eq!(world.json("merge one two")["rows"], 2);
    world
        .run("run round.toml --shard 0/2")
        .exits(2)
        .says("I from 1 to N");
}

#[test]
fn the_shards_caps_sum_to_the_rounds() {
    let mut world = World::new();
    let model = Model::diligent(1);
    world.env = vec![("LOCARENA_SKIP_COST_APPROVAL", "1".into())];
    world.rows(&[""; 4]);
    world.plain_round(&format!("{}budget.max_usd = 4", model.at(1e6, "")));
    for (shard, cap) in [("1/3", "$2"), ("2/3", "$1"), ("3/3", "$1")] {
        let capped = world.run(&format!("run round.toml --shard {shard}"));
        capped.exits(3).says(&format!("cap of {cap} "));
    }
}
