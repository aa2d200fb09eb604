//! The built-in servers, over MCP, and the `graph` command.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{World, eventually};

struct Session(Child, Lines<BufReader<ChildStdout>>);

impl Session {
    fn open(world: &World, server: &str) -> Session {
        let mut child = world
            .command(&format!("serve {server} --root repo"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut session = Session(child, replies);
        session.request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}));
        writeln!(
            session.0.stdin.as_ref().unwrap(),
            "{}",
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
        )
        .unwrap();
        session
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        writeln!(
            self.0.stdin.as_ref().unwrap(),
            "{}",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        )
        .unwrap();
        serde_json::from_str::<Value>(&self.1.next().unwrap().unwrap()).unwrap()["result"].take()
    }

    /// The reply's text, marked if it is an error.
    fn call(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        format!(
            "{}{}",
            if result["isError"] == true {
                "ERROR "
            } else {
                ""
            },
            result["content"][0]["text"].as_str().unwrap()
        )
    }

    fn first_file(&mut self, query: &str) -> String {
        self.call("resolve", json!({"query": query}))
            .lines()
            .nth(1)
            .unwrap_or_default()
            .split(' ')
            .nth(1)
            .unwrap_or_default()
            .into()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

fn project() -> World {
    let world = World::new();
    world.write(
        "repo/src/dates.py",
        "def parse_date(text):\n    if not text:\n        raise ValueError('the month is out of range')\n",
    );
    world.write("repo/src/forms.py", "from dates import parse_date\n\nclass Form:\n    def clean(self):\n        return parse_date(self.month)\n");
    world.write(
        "repo/tests/test_dates.py",
        "from dates import parse_date\n\ndef test_month():\n    parse_date('month month')\n",
    );
    world
}

#[test]
fn both_servers_stay_inside_their_root() {
    let world = project();
    world.write("secret.py", "OUTSIDE");
    std::os::unix::fs::symlink(world.path("secret.py"), world.path("repo/link.py")).unwrap();
    let [mut text, mut graph] = ["text", "graph"].map(|server| Session::open(&world, server));
    for path in [
        json!("../secret.py"),
        json!("link.py"),
        json!(world.path("secret.py")),
        json!(".."),
    ] {
        let replies = [
            graph.call("read", json!({"path": path})),
            text.call("read", json!({"path": path})),
            text.call("list", json!({"path": path})),
        ];
        assert!(
            replies.iter().all(|reply| reply.starts_with("ERROR")),
            "{replies:?}"
        );
    }
    [("repo/.gitignore", ".env"), ("repo/.env", "OUTSIDE")]
        .iter()
        .for_each(|(path, text)| world.write(path, text));
    assert!([".env", ".git/config"].iter().all(|path| {
        text.call("read", json!({"path": path}))
            .starts_with("ERROR")
    }));
    assert_eq!(
        text.call("grep", json!({"pattern": "OUTSIDE"})),
        "No line matches."
    );
}

#[test]
fn text_searches_greps_lists_and_reads() {
    let world = project();
    let mut text = Session::open(&world, "text");
    let found = text.call(
        "search",
        json!({"query": "the month is out of range", "limit": null}),
    );
    assert!(found.starts_with("src/dates.py") && !found.contains("tests/"));
    assert_eq!(
        text.call("search", json!({"query": "?! ..."})),
        "No file matches."
    );
    assert_eq!(
        text.call("grep", json!({"pattern": "class form", "path": "src"})),
        "src/forms.py:3: class Form:\n"
    );
    assert!(
        text.call("grep", json!({"pattern": "("}))
            .starts_with("ERROR")
    );
    assert_eq!(
        text.call("list", json!({"path": "tests"})),
        "tests/test_dates.py\n"
    );
    assert_eq!(
        text.call(
            "read",
            json!({"path": "./src/forms.py", "start_line": 3, "end_line": 3})
        ),
        "src/forms.py (5 lines)\n3 class Form:\n"
    );
}

#[test]
fn graph_resolves_expands_and_says_how_sure_it_is() {
    let world = project();
    let mut graph = Session::open(&world, "graph");
    let traceback = "Crash\nFile \"/x/src/forms.py\", line 5, in clean\nFile \"/x/src/dates.py\", line 3, in parse_date\nValueError: the month is out of range";
    assert!(
        graph
            .call("resolve", json!({"query": traceback}))
            .contains("\n1. src/dates.py  parse_date L1-3\n")
    );
    assert!(
        graph
            .call("resolve", json!({"query": "parse_date"}))
            .starts_with("sure")
    );
    assert!(["", "?!", "zebra"].iter().all(|query| {
        graph
            .call("resolve", json!({"query": query}))
            .starts_with("not_found")
    }));
    assert!(
        graph
            .call("resolve", json!({"query": "month", "max_chars": 90}))
            .contains("[cut: ")
    );
    let neighbours = graph.call("expand", json!({"anchor": "parse_date"}));
    assert_eq!(
        neighbours.lines().nth(1),
        Some("- src/forms.py (caller)  Form.clean L4-5")
    );
    assert!(
        graph
            .call("resolve_and_expand", json!({"query": "Form.clean"}))
            .contains("- src/dates.py (callee, imported)")
    );
    assert!(
        graph
            .call("read", json!({"path": "src/forms.py:Form.clean"}))
            .starts_with("src/forms.py (5 lines)\n4 ")
    );
    world.write("repo/src/twin.py", "def parse_date(text):\n    pass\n");
    eventually(|| {
        graph
            .call("resolve", json!({"query": "parse_date"}))
            .starts_with("ambiguous")
    });
}

#[test]
fn a_policy_file_makes_a_flavour() {
    let world = project();
    world.write("tests-first.toml", "[weights]\ntest = 50");
    assert_eq!(
        Session::open(&world, "graph").first_file("month out of range"),
        "src/dates.py"
    );
    assert_eq!(
        Session::open(&world, "graph --policy tests-first.toml").first_file("month out of range"),
        "tests/test_dates.py"
    );
    world.write("typo.toml", "[weights]\nframs = 1");
    world
        .run("serve graph --policy typo.toml")
        .exits(2)
        .says("typo.toml:2")
        .says("did you mean `frames`");
    let report = world
        .round(
            "",
            "use = \"grep\"",
            "use = \"graph\"\nargs = [\"--policy\", \"tests-first.toml\"]",
        )
        .play();
    assert_eq!(
        json!([
            report["contestants"]["b"]["outcomes"]["answered"],
            world.bundle_file(&report, "resolved-round.json")["challenger"]["flavour_of"]
        ]),
        json!([2, "graph"])
    );
}

#[test]
fn the_graph_command_prints_edges_and_parses_each_blob_once() {
    let world = World::new();
    assert_eq!(
        world.run("graph repo --edges").exits(0).stdout,
        "imports\tsrc/a.py\tsrc/b.py\nimports\tsrc/b.py\tsrc/c.py\n"
    );
    let cached = world.files_under("cache/graph").len();
    world.write("repo/src/b.py", "def broken(:\n");
    assert_eq!(
        (
            &world.json("graph repo")["coverage"],
            world.files_under("cache/graph").len()
        ),
        (&json!(0.75), cached + 1)
    );
}

#[test]
fn a_name_that_thousands_of_files_define_makes_no_hub() {
    let world = World::new();
    for at in 0..1000 {
        world.write(&format!("many/m{at}.py"), "def run():\n    other.run()\n");
        world.write(
            &format!("many/m{at}.kt"),
            format!(
                "package p\n{}\n",
                ["fun run() {}", "fun go() = run()"][at % 2]
            ),
        );
    }
    assert_eq!(world.run("graph many --edges").exits(0).stdout, "");
}
