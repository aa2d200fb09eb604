//! Replies as servers really send them, over pipes and over HTTP.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{World, fake};

const HTTP: &str = "url = \"http://127.0.0.1:{port}/mcp\"\nheaders_env = { x-key = \"MCP_KEY\" }";

fn over_http(settings: &str) -> String {
    fake(&format!("{settings} port={{port}}")) + HTTP
}

fn over_every_transport(settings: &str) -> [String; 3] {
    let as_events = over_http(&format!("{settings} events"));
    [fake(settings), over_http(settings), as_events]
}

/// The server's one cell, and all that the run kept of it.
fn cell_of(server: &str) -> (Value, String) {
    let mut world = World::new();
    world.env = vec![("MCP_KEY", "header-secret-123".into())];
    world.rows(&[""]);
    let report = world.round("", &fake(""), server).play();
    let cell = world.cells(&report, "b").remove(0);
    (cell, world.text_under("evidence"))
}

#[test]
fn a_reply_that_ends_in_half_an_emoji_gives_its_path() {
    for server in over_every_transport("half-emoji") {
        assert_eq!(cell_of(&server).0["files"], json!(["src/a.py"]), "{server}");
    }
}

#[test]
fn a_reply_that_is_too_deep_or_too_large_is_an_error_at_once() {
    for (settings, reason) in [("deep", "can't be read"), ("huge", "limit of 16 MiB")] {
        for server in over_every_transport(settings) {
            let (cell, evidence) = cell_of(&server);
            assert_eq!(cell["tool_errors"], 1, "{server}");
            assert!(evidence.contains(reason), "{server}");
        }
    }
}

#[test]
fn a_tool_that_appears_during_setup_is_known() {
    let server = fake("indexed late-tools")
        + "setup = [{ tool = \"index\", capture = { id = \"/id\" } }]\n\
           bind = { index = \"{id}\" }\n\
           tools = [\"search\"]";
    assert_eq!(cell_of(&server).0["files"], json!(["src/a.py"]));
}

#[test]
fn a_redirect_is_followed_only_within_its_origin() {
    let (cell, _) = cell_of(&over_http("redirect=/mcp/"));
    assert_eq!(cell["files"], json!(["src/a.py"]));

    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    elsewhere.set_nonblocking(true).unwrap();
    let redirect = format!("redirect=http://{}/mcp/", elsewhere.local_addr().unwrap());
    assert_eq!(cell_of(&over_http(&redirect)).0["cause"], "start_failed");
    assert!(elsewhere.accept().is_err());
}

#[cfg(target_os = "linux")]
#[test]
fn pings_whose_answers_are_never_read_dont_pile_up() {
    let world = World::new();
    world.rows(&[""]);
    // 200 MB of them.
    world.round("", &fake(""), &fake("pings=4000"));
    let mut run = world.command("--json run round.toml");
    let mut runner = run.stdout(std::process::Stdio::null()).spawn().unwrap();
    let status_file = format!("/proc/{}/status", runner.id());
    let mut peak_kib = 0;
    while runner.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(&status_file).unwrap_or_default();
        if let Some(line) = status.lines().find(|line| line.starts_with("VmHWM")) {
            peak_kib = line.split_whitespace().nth(1).unwrap().parse().unwrap();
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert!((1..150_000).contains(&peak_kib), "{peak_kib} KiB");
    let report = json!({"bundle": "bundles/round-001"});
    assert_eq!(world.cells(&report, "b")[0]["files"], json!(["src/a.py"]));
}
