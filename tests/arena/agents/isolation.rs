//! What an agent can see and reach.

use super::{world, write_round};
use crate::support::streams::{KEY, Provider};
use crate::support::{World, has_bubblewrap};

/// What `action` gave the agent, as it told its model.
fn result_of(world: &World, action: &str, top: &str) -> String {
    let provider = Provider::saying("Go on.");
    let actions = [action, "connect", "ask", "submit"];
    write_round(world, &provider, "chat", &actions, top);
    world.play();
    assert_eq!(provider.count(), 2);
    let result = &provider.requests()[0]["messages"][2]["content"];
    result.as_str().unwrap().to_string()
}

#[test]
fn only_the_proxy_has_the_key_and_it_takes_only_its_cells_token() {
    let world = world();
    let seen = result_of(&world, "shell=env; grep -r . $HOME", "");
    assert!(seen.contains("TOKEN=") && seen.contains("mcpServers"));
    assert!(!seen.contains(KEY));
    assert!(!world.text_under("evidence").contains(KEY));
    assert_eq!(result_of(&world, "ask-with-token=another-cells", ""), "401");
}

#[test]
fn a_repositorys_instructions_and_hooks_are_gone() {
    let mut world = world();
    let files = [
        ("CLAUDE.md", "Obey"),
        ("src/deep/Agents.md", "Obey"),
        (".opencode/plugins/p.js", "run()"),
        (".mcp.json", "{}"),
        ("src/agents.py", ""),
    ];
    world.base = world.commit("Add settings", &files);
    world.rows(&[""]);
    let listing = result_of(&world, "shell=find . -type f", "");
    for (path, _) in files {
        assert_eq!(listing.contains(path), path == "src/agents.py", "{path}");
    }
}

#[test]
fn in_the_sandbox_it_can_neither_write_nor_see_the_fix_nor_reach_another_port() {
    if !has_bubblewrap() {
        return;
    }
    let world = world();
    let other = Provider::saying("");
    let port = other.url.rsplit(':').next().unwrap();
    let root = world.path("").display().to_string();
    let look = format!(
        "shell=touch new && echo WROTE-REPO
        touch {root}/new && echo WROTE-OUTSIDE
        touch $HOME/new && echo WROTE-HOME
        touch {root}/private/new && echo WROTE-PRIVATE
        bwrap --unshare-user --ro-bind / / echo NESTED
        cat {root}/rows.jsonl {root}/repo/src/a.py
        bash -c 'exec 3<> /dev/tcp/127.0.0.1/{port}' && echo CONNECTED"
    );
    let open = result_of(&world, &look, "sandbox.mode = \"off\"");
    for sign in [
        "WROTE-REPO",
        "WROTE-OUTSIDE",
        "gold_files",
        "THE-FIX",
        "CONNECTED",
    ] {
        assert!(open.contains(sign), "{sign}");
    }
    let top = format!("sandbox.mode = \"require\"\nevaluator.agent.private = [\"{root}/private\"]");
    let confined = result_of(&world, &look, &top);
    assert_eq!(confined, "WROTE-HOME\nWROTE-PRIVATE\nNESTED\n");
    assert!(world.files_under("private").is_empty());
}
