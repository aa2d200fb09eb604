//! Which results the leaderboard ranks together, and which it takes for one contestant.

use serde_json::Value;

use crate::support::model::Model;
use crate::support::{World, fake};

fn rankings(world: &World) -> Vec<Value> {
    let leaderboard = world.json("leaderboard");
    let mut sections = leaderboard["sections"].as_array().unwrap().clone();
    sections.retain(|section| section["table"]["header"][0] == "rank");
    sections
}

fn contestants(world: &World) -> Vec<String> {
    let rankings = rankings(world);
    assert_eq!(rankings.len(), 1);
    let rows = rankings[0]["table"]["rows"].as_array().unwrap();
    let mut names: Vec<String> = rows
        .iter()
        .map(|row| row[1].as_str().unwrap().into())
        .collect();
    names.sort();
    names
}

#[test]
fn settings_that_change_what_the_model_does_are_ranked_apart() {
    let world = World::new();
    world.rows(&[""]);
    let model = Model::diligent(1);
    for setting in ["", "max_retries = 1"] {
        world.plain_round(&model.free(setting)).play();
    }
    assert_eq!(rankings(&world).len(), 1);

    for setting in [
        "temperature = 0.5",
        "max_tool_output_chars = 900",
        "extra_body = { reasoning_effort = \"low\" }",
    ] {
        world.plain_round(&model.free(setting)).play();
    }
    world
        .plain_round(&format!("scoring = 1\n{}", model.free("")))
        .play();
    let rankings = rankings(&world);
    assert_eq!(rankings.len(), 5);
    let title = rankings[1]["title"].as_str().unwrap();
    assert!(title.contains("temperature = 0.5"), "{title}");
}

#[test]
fn unnamed_challengers_are_one_entry_only_if_they_are_the_same() {
    let world = World::new();
    for tag in ["tag=x", "tag=y", "tag=y"] {
        world.round("", &fake(""), &fake(tag));
        let unnamed = world.read("round.toml").replace("name = \"b\"", "");
        world.write("round.toml", unnamed);
        world.play();
    }
    assert_eq!(
        contestants(&world),
        ["a", "challenger of round-001", "challenger of round-003"]
    );
}

#[test]
fn a_contestant_with_companions_is_another_entry() {
    let world = World::new();
    let model = Model::diligent(1);
    for companions in ["", "with = [\"a\"]"] {
        let challenger = fake("tag=b") + companions;
        world.round(&model.free(""), &fake(""), &challenger).play();
    }
    assert_eq!(contestants(&world), ["a", "b", "b with a"]);
}
