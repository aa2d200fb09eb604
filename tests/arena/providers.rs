//! Whose fault a provider's refusal is, and the forms of request that providers insist on.

use std::time::Instant;

use serde_json::{Value, json};

use crate::models::first_cell;
use crate::support::World;
use crate::support::http::{Reply, reply};
use crate::support::model::{Model, Turn, call, completion};

fn refuse(status: u16, message: &str) -> Reply {
    reply(
        status,
        json!({"error": {"message": message}}).to_string(),
        &[],
    )
}

/// A model that refuses the report of `row-1`, and answers the others.
fn refusing_one_row(status: u16, body: &'static str) -> Model {
    Model::serving(move |turn| {
        if turn.messages("user")[0].contains("row-1") {
            return reply(status, body, &[]);
        }
        completion(turn.diligent(1))
    })
}

fn history(turn: &Turn) -> &[Value] {
    turn.request["messages"].as_array().unwrap()
}

/// Searches until it is told that this is its last step.
fn tireless(turn: &Turn) -> Value {
    if history(turn)
        .last()
        .unwrap()
        .to_string()
        .contains("last step")
    {
        return call("submit", json!({"files": ["src/a.py"]}));
    }
    call("search", json!({"query": "x"}))
}

#[test]
fn a_filtered_report_is_left_out_for_all() {
    for (status, body) in [
        (400, r#"{"error": {"code": "invalid_prompt"}}"#),
        (
            403,
            r#"{"error": {"code": 403, "metadata": {"reasons": ["violence"]}}}"#,
        ),
        (200, r#"{"choices": [{"finish_reason": "content_filter"}]}"#),
    ] {
        let world = World::new();
        let model = refusing_one_row(status, body);
        let report = world.plain_round(&model.free("")).play();
        assert_eq!(report["rows"], 1, "{body}");
        let metadata = world.bundle_file(&report, "metadata.json");
        assert_eq!(metadata["unevaluable"][0]["id"], "row-1", "{body}");
    }
}

#[test]
fn an_unknown_refusal_is_quoted_and_can_be_explained_without_paying_again() {
    let world = World::new();
    let model = refusing_one_row(400, r#"{"error": {"code": "E17", "message": "Too wordy"}}"#);
    let round =
        |more: &str| world.plain_round(&format!("concurrency = 1\n{}", model.at(1.0, more)));
    round("").run("approve-cost round.toml").exits(0);
    world
        .run("run round.toml")
        .exits(3)
        .says("E17: Too wordy")
        .says("row-1");
    let entry =
        |when: &str| format!("faults = [{{ when = {{ {when} }}, means = \"context_limit\" }}]");
    round(&entry(""))
        .run("run round.toml")
        .exits(2)
        .says("`when` needs");
    round(&entry("text = \"(\""))
        .run("run round.toml")
        .exits(2)
        .says("unclosed group");
    let report = round(&entry("status = [400], code = [\"e17\"]"))
        .run("run round.toml --json")
        .exits(0)
        .says("Resuming")
        .json();
    assert_eq!(report["spend"]["total"]["requests"], 4);
    assert_eq!(report["contestants"]["a"]["causes"]["context_limit"], 1);
}

#[test]
fn a_refused_row_is_left_out_without_a_new_approval_or_paying_again() {
    let world = World::new();
    world.rows(&[""; 4]);
    let model = refusing_one_row(400, r#"{"error": {"message": "Too wordy"}}"#);
    let answered = || {
        let mut requests = model.requests();
        requests.retain(|request| !request.to_string().contains("row-1"));
        requests.len()
    };
    // With this seed, two rows come before the refused one.
    let top = format!("seed = 3\nconcurrency = 1\n{}", model.at(1.0, ""));
    world
        .plain_round(&top)
        .run("approve-cost round.toml")
        .exits(0);
    world
        .run("run round.toml")
        .exits(3)
        .says("leave_out = [\"row-1\"]");
    assert!(answered() > 0, "no cell was paid for before the refusal");

    let report = world
        .plain_round(&format!("{top}dataset.leave_out = [\"row-1\"]"))
        .run("run round.toml --json")
        .exits(0)
        .says("Resuming")
        .json();
    assert_eq!(report["rows"], 3);
    // Each of the six cells searches once and answers.
    assert_eq!(answered(), 12);
    assert_eq!(model.count(), 13);
    assert_eq!(report["spend"]["total"]["requests"], 12);
}

#[test]
fn a_model_that_takes_no_request_gives_no_verdict_and_fails_a_smoke() {
    let world = World::new();
    let throttled = Model::serving(|_| refuse(429, "Request too large for tokens per min (TPM)"));
    world.plain_round(&throttled.free(""));
    for command in ["run round.toml", "live-smoke round.toml"] {
        world.run(command).exits(3).says("tokens for a minute");
    }
    assert!(!world.path("bundles").exists());

    let tiny = Model::serving(|_| refuse(400, "prompt is too long"));
    world.plain_round(&tiny.free(""));
    world.run("live-smoke round.toml").exits(1).says("window");
    world
        .run("run round.toml --fail-on-regression")
        .exits(1)
        .says("no request");
}

#[test]
fn a_model_that_is_always_cut_off_measures_nothing() {
    let world = World::new();
    let cut_off = json!({"choices": [{"finish_reason": "length", "message": {"content": ""}}]});
    let model = Model::serving(move |_| reply(200, cut_off.to_string(), &[]));
    world.plain_round(&model.free(""));
    world.run("live-smoke round.toml").exits(1);
    world
        .run("run round.toml --fail-on-regression")
        .exits(1)
        .says("neither a nor b")
        .says("`max_output_tokens`");
    world
        .run("screen round.toml --output kept.jsonl")
        .exits(1)
        .says("2 rows could not be screened");
    assert_eq!(world.read("kept.jsonl"), "");
}

#[test]
fn a_local_servers_500_is_a_retry_or_a_lost_step() {
    for (message, requests) in [
        ("Context size has been exceeded.", 2),
        ("error parsing tool call: raw='{'", 3),
        ("Failed to parse input at pos 7", 3),
    ] {
        let model = Model::serving(move |turn| match turn.number {
            0 => refuse(500, message),
            _ if turn.messages("tool").is_empty() => {
                completion(call("search", json!({"query": "x"})))
            }
            _ => completion(turn.diligent(0)),
        });
        let cell = first_cell(&model, "");
        assert_eq!(cell["files"], json!(["src/a.py"]), "{message}");
        assert_eq!(cell["usage"]["requests"], requests, "{message}");
    }
}

#[test]
fn a_wait_that_is_asked_for_in_the_body_is_kept() {
    let model = Model::serving(|turn| match turn.number {
        0 => reply(
            429,
            r#"[{"error": {"details": [{"retryDelay": "2s"}]}}]"#,
            &[],
        ),
        _ => completion(turn.diligent(1)),
    });
    let start = Instant::now();
    assert_eq!(first_cell(&model, "max_retries = 1")["outcome"], "answered");
    assert!(start.elapsed().as_secs() >= 2);
}

#[test]
fn a_huge_reply_is_named_and_not_bought_again() {
    let world = World::new();
    let model = Model::saying(|_| json!({"content": "x".repeat(17 << 20)}));
    world.plain_round(&format!("concurrency = 1\n{}", model.free("")));
    world.run("run round.toml").exits(3).says("over 16 MiB");
    assert_eq!(model.count(), 1);
}

#[test]
fn the_last_step_changes_no_tools_and_adds_no_message() {
    let model = Model::saying(tireless);
    assert_eq!(first_cell(&model, "max_steps = 2")["outcome"], "answered");
    let requests = model.requests();
    assert_eq!(requests[0]["tools"], requests[1]["tools"]);
    let last = requests[1]["messages"].as_array().unwrap().last().unwrap();
    assert_eq!(last["role"], "tool");
}

#[test]
fn worked_examples_adapt_to_mistral() {
    let model = Model::serving(|turn| {
        let messages = history(turn);
        if messages
            .windows(2)
            .any(|pair| pair[0]["role"] == "tool" && pair[1]["role"] == "user")
        {
            return refuse(400, "Unexpected role 'user' after role 'tool'");
        }
        let mut ids = messages
            .iter()
            .filter_map(|message| message["tool_call_id"].as_str());
        if ids.any(|id| id.len() != 9 || id.contains('_')) {
            return refuse(
                400,
                "Tool call id was x but must be a-z, A-Z, 0-9, with a length of 9.",
            );
        }
        completion(tireless(turn))
    });
    let evaluator = model.free("max_steps = 2, examples = [{ issue = \"x\", files = [\"x\"] }]");
    let report = World::new().plain_round(&evaluator).play();
    assert_eq!(report["contestants"]["a"]["outcomes"]["answered"], 2);
}

#[test]
fn reasoning_goes_back_to_a_provider_that_needs_it() {
    for (settings, refusals) in [("use = \"deepseek\", api_key_env = \"\"", 0), ("", 1)] {
        let model = Model::unchecked(|turn| {
            let mut said = history(turn)
                .iter()
                .filter(|message| message["role"] == "assistant");
            if said.any(|message| message["reasoning_content"] != "hm") {
                return refuse(
                    400,
                    "The `reasoning_content` in the thinking mode must be passed back to the API.",
                );
            }
            let mut message = turn.diligent(1);
            message["reasoning_content"] = "hm".into();
            completion(message)
        });
        assert_eq!(first_cell(&model, settings)["outcome"], "answered");
        assert_eq!(model.count(), 4 + refusals);
    }
}

#[test]
fn a_model_that_takes_tools_only_without_reasoning_runs_so_and_says_it() {
    let world = World::new();
    let model = Model::serving(|turn| {
        if turn.request["reasoning_effort"] != "none" {
            return refuse(
                400,
                "Function tools with reasoning_effort are not supported for gpt-5.6",
            );
        }
        completion(turn.diligent(1))
    });
    world.plain_round(&model.free(""));
    world
        .run("run round.toml")
        .exits(0)
        .says("ran with no reasoning");
    world.plain_round(&model.free("extra_body.reasoning_effort = \"high\""));
    world
        .run("run round.toml")
        .exits(3)
        .says("remove `reasoning_effort`");
}

#[test]
fn replies_that_are_cut_off_end_in_output_limit() {
    let model = Model::serving(|_| {
        let choice = json!({"finish_reason": "length", "message": {"content": "Maybe {\"files\": [\"x\"]}, or"}});
        reply(200, json!({"choices": [choice]}).to_string(), &[])
    });
    assert_eq!(first_cell(&model, "max_steps = 2")["cause"], "output_limit");
}

#[test]
fn a_prompt_that_the_window_cuts_is_warned_of() {
    let world = World::new();
    let model = Model::serving(|turn| {
        let usage = json!({"prompt_tokens": 4096, "completion_tokens": 10});
        let body = json!({"choices": [{"message": turn.diligent(1)}], "usage": usage});
        reply(200, body.to_string(), &[])
    });
    let warnings = world.plain_round(&model.free("")).play()["warnings"].to_string();
    assert_eq!(
        warnings.matches("window cuts the prompt").count(),
        1,
        "{warnings}"
    );
}
