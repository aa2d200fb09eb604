//! Our own loop on Messages and Responses.

use serde_json::{Value, json};

use crate::support::model::{Turn, call};
use crate::support::native::{APIS, Native};
use crate::support::{World, fake};

const PRICE: &str = "price = { input = 2.0, output = 10.0, cached_input = 0.5, cache_write = 3.0 }";

fn world_of_one_row() -> World {
    let mut world = World::new();
    world.env = vec![("LOCARENA_SKIP_COST_APPROVAL", "1".into())];
    world.rows(&[""]);
    world
}

/// The incumbent's cell, in a round in which the provider had nothing to refuse.
#[track_caller]
fn first_cell(model: &Native, more: &str) -> Value {
    let world = world_of_one_row();
    let report = world.plain_round(&model.evaluator(more)).play();
    assert_eq!(model.provider().refusals, [""; 0]);
    world.cells(&report, "a").remove(0)
}

fn with(mut message: Value, field: &str, value: impl Into<Value>) -> Value {
    message[field] = value.into();
    message
}

fn search() -> Value {
    call("search", json!({"query": "x"}))
}

fn submit() -> Value {
    call("submit", json!({"files": ["src/a.py"]}))
}

/// Says `first`, and then answers.
fn starting_with(api: &'static str, first: Value) -> Native {
    Native::saying(api, move |turn| match turn.step() {
        0 => first.clone(),
        _ => submit(),
    })
}

fn until_the_last_step(turn: &Turn) -> Value {
    if turn.request.to_string().contains("This is your last step") {
        return submit();
    }
    search()
}

#[test]
fn reasoning_is_carried_over_and_the_bill_is_the_providers() {
    for api in APIS {
        let mut world = world_of_one_row();
        world.env.push(("KEY", "key-1234567890".into()));
        let model = Native::saying(api, |turn| with(turn.diligent(2), "content", "LOOKING"));
        let evaluator = model.evaluator(&format!("api_key_env = \"KEY\", {PRICE}"));
        let report = world.plain_round(&evaluator).play();
        assert_eq!(world.cells(&report, "a")[0]["files"][0], "src/a.py");
        assert_eq!(model.reasoning_sent_back(), [0, 1, 2, 0, 1, 2], "{api}");

        let provider = model.provider();
        assert_eq!(provider.refusals, [""; 0]);
        let key = match api {
            "messages" => json!(["key-1234567890", ""]),
            _ => json!(["", "Bearer key-1234567890"]),
        };
        assert_eq!(provider.requests[0]["key"], key);
        let billed = provider.billed;
        assert!(billed.read > billed.written + billed.plain, "{billed:?}");
        let usage = &report["usage"];
        assert_eq!(
            usage["input_tokens"],
            billed.plain + billed.read + billed.written
        );
        assert_eq!(usage["cached_input_tokens"], billed.read);
        assert_eq!(usage["cache_write_tokens"], billed.written);
        assert_eq!(usage["output_tokens"], billed.output);
        let half_dollars = 4 * billed.plain + billed.read + 6 * billed.written + 20 * billed.output;
        let due = half_dollars as f64 / 2e6;
        assert!((usage["cost_usd"].as_f64().unwrap() - due).abs() < 1e-12);

        world.run("validate-bundle bundles").exits(0);
        let page = world.read(report["html"].as_str().unwrap());
        assert!(page.contains("LOOKING\\nsearch"), "{api}");
        assert!(!world.text_under("bundles").contains("LOOKING"));
    }
}

#[test]
fn each_request_reads_all_of_the_one_before_from_the_cache() {
    for api in APIS {
        // Its second step adds more blocks than Messages looks back over.
        let model = Native::saying(api, |turn| match turn.step() {
            0 => search(),
            1 => json!({"tool_calls": vec![search()["tool_calls"][0].clone(); 16]}),
            _ => submit(),
        });
        let world = world_of_one_row();
        world.plain_round(&model.evaluator("max_steps = 3")).play();
        let journal = world.read("evidence/round/runs/001/journal.jsonl");
        let usage_of = |line: &str| {
            let event: Value = serde_json::from_str(line).unwrap();
            event["step"]["step"].get("usage").cloned()
        };
        let usages: Vec<Value> = journal.lines().filter_map(usage_of).collect();
        for at in [1, 2] {
            assert_eq!(
                usages[at]["cached_input_tokens"],
                usages[at - 1]["input_tokens"]
            );
        }
        if api == "messages" {
            assert_eq!(usages[2]["cache_write_tokens"], 0, "the last step");
        }
    }
}

#[test]
fn cells_share_the_prompt_in_the_cache_unless_caching_is_off() {
    let read_by = |more: &str| {
        let model = Native::diligent("messages", 0);
        let world = World::new();

        world
            .round(&model.evaluator(more), &fake(""), "tools = []")
            .play();
        let billed = model.provider().billed;
        (billed.read, billed.written)
    };
    assert!(read_by("").0 > 0);
    assert_eq!(read_by("omit_fields = [\"cache_control\"]"), (0, 0));
}

#[test]
fn worked_examples_and_the_last_step_are_taken_by_each_api() {
    let examples = "max_steps = 2, prompt = \"\", temperature = 1.5, examples = [\
                    { issue = \"x\", calls = [{ tool = \"search\", result = \"\" }], files = [\"x\"] }, \
                    { issue = \"y\", files = [\"y\"] }]";
    for (api, reasons) in [("messages", true), ("messages", false), ("responses", true)] {
        let model = Native::saying(api, move |turn| {
            with(until_the_last_step(turn), "reasons", reasons)
        });
        let world = world_of_one_row();
        let top = model.evaluator(examples);
        let report = world.plain_round(&top).play();
        assert_eq!(report["contestants"]["a"]["outcomes"]["answered"], 1);
        assert_eq!(model.reasoning_sent_back()[1], usize::from(reasons));
        let provider = model.provider();
        assert_eq!(provider.refusals, [""; 0]);
        let last = &provider.requests[1];
        assert_eq!(last["tools"].as_array().unwrap().len(), 2, "{api}");
        assert!(last.to_string().contains("Bug report:\\ny"));
    }
}

#[test]
fn an_odd_reply_goes_back_in_a_form_that_is_taken() {
    let in_text =
        "<tool_call>{\"name\": \"search\", \"arguments\": {\"query\": \"x\"}}</tool_call>";
    for api in APIS {
        for (first, calls) in [
            (json!({}), 0),
            (json!({"reasons": false}), 0),
            (json!({"content": " \n"}), 0),
            (json!({"content": "Hm.", "stop": "a_new_reason"}), 0),
            (with(search(), "content", ""), 1),
            (json!({"content": in_text}), 1),
            (call("no.such tool", json!({})), 1),
        ] {
            let cell = first_cell(&starting_with(api, first.clone()), "");
            // The draft in its reasoning is no answer.
            assert_eq!(cell["files"], json!(["src/a.py"]), "{api}: {first}");
            assert_eq!(cell["tool_calls"], calls, "{api}: {first}");
        }
    }
}

#[test]
fn a_reply_that_stops_early_ends_the_cell_with_its_cause() {
    let too_long = |words: &str, code: &str| json!({"instead": [400, {"error": {"message": words, "code": code}}]});
    for (api, said, cause) in [
        ("messages", json!({"stop": "max_tokens"}), "output_limit"),
        (
            "messages",
            with(submit(), "stop", "max_tokens"),
            "output_limit",
        ),
        (
            "messages",
            with(search(), "stop", "model_context_window_exceeded"),
            "context_limit",
        ),
        (
            "messages",
            with(submit(), "stop", "schema_enforcement_failed"),
            "step_limit",
        ),
        (
            "messages",
            too_long("prompt is too long: 9 tokens > 8 maximum", ""),
            "context_limit",
        ),
        (
            "responses",
            json!({"stop": "max_output_tokens"}),
            "output_limit",
        ),
        (
            "responses",
            too_long("", "context_length_exceeded"),
            "context_limit",
        ),
    ] {
        let is_billed = said["instead"].is_null();
        let cell = first_cell(&Native::saying(api, move |_| said.clone()), "max_steps = 2");
        assert_eq!(cell["cause"], cause, "{api}");
        assert_eq!(cell["usage"]["output_tokens"] != 0, is_billed, "{cause}");
    }
}

#[test]
fn a_refused_report_is_left_out_for_all() {
    let failed = |code: &str| {
        let body = json!({"status": "failed", "output": [], "error": {"code": code}});
        json!({"instead": [200, body]})
    };
    for (api, refusal) in [
        ("messages", with(submit(), "stop", "refusal")),
        ("responses", json!({"stop": "content_filter"})),
        ("responses", failed("invalid_prompt")),
        ("responses", failed("bio_policy")),
    ] {
        let model = Native::saying(api, move |turn| {
            if turn.messages("user")[0].contains("row-1") {
                return refusal.clone();
            }
            submit()
        });
        let world = World::new();
        let report = world.plain_round(&model.evaluator("")).play();
        let metadata = world.bundle_file(&report, "metadata.json");
        assert_eq!(metadata["unevaluable"][0]["id"], "row-1", "{api}");
        assert_eq!(report["rows"], 1);
    }
}

#[test]
fn a_passing_failure_is_retried_whatever_the_prompt_says() {
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error"}});
    let cancelled = json!({"status": "cancelled", "instructions": "The prompt is too long."});
    for (api, failure) in [
        ("messages", json!([529, overloaded])),
        ("messages", json!([200, "<html>"])),
        (
            "responses",
            json!([200, {"status": "failed", "error": {"code": "server_error"}}]),
        ),
        ("responses", json!([200, cancelled])),
    ] {
        let model = Native::saying(api, move |turn| match turn.number {
            0 => json!({"instead": failure}),
            _ => submit(),
        });
        let world = world_of_one_row();
        let report = world.plain_round(&model.evaluator("")).play();
        for contestant in ["a", "b"] {
            assert_eq!(world.cells(&report, contestant)[0]["outcome"], "answered");
        }
    }
}

#[test]
fn the_last_of_a_cells_tokens_make_a_request_that_is_taken() {
    let thinking = "extra_body.thinking = { type = \"enabled\", budget_tokens = 2000 }";
    for (cell_tokens, has_thinking) in [(2000, true), (900, false)] {
        let model = Native::diligent("messages", 0);
        first_cell(
            &model,
            &format!("max_cell_tokens = {cell_tokens}, {thinking}"),
        );
        assert_eq!(
            model.provider().requests[0]["thinking"].is_object(),
            has_thinking
        );
    }

    let model = Native::diligent("responses", 0);
    first_cell(&model, "max_cell_tokens = 2000");
    let left = model.provider().requests[0]["max_output_tokens"].as_u64();
    first_cell(
        &model,
        &format!("max_cell_tokens = {}", 2001 - left.unwrap()),
    );
    assert_eq!(model.provider().requests[2]["max_output_tokens"], 16);
}

#[test]
fn a_resumed_cell_keeps_its_reasoning_or_goes_on_without_what_is_refused() {
    for api in APIS {
        for (account, sent_back) in [(0, [2, 3, 4]), (1, [0, 1, 2])] {
            let model = Native::saying(api, |turn| match turn.number {
                2 => json!({"instead": [402, ""]}),
                _ => turn.diligent(4),
            });
            let world = world_of_one_row();
            world.plain_round(&model.evaluator(""));
            world.run("run round.toml").exits(3);
            model.provider().account = account;
            let report = world.play();
            assert_eq!(report["usage"]["requests"], 10);
            let counts = model.reasoning_sent_back();
            assert_eq!(counts[3..6], sent_back, "{api}");
            assert_eq!(counts[6..], [0, 1, 2, 3, 4], "the other cell");
            assert_eq!(model.provider().refusals.len(), account as usize);
            let is_warned = report["warnings"].to_string().contains("earlier reasoning");
            assert_eq!(is_warned, account == 1);
        }
    }
}

#[test]
fn responses_runs_without_encrypted_reasoning() {
    let model = Native::diligent("responses", 1);
    let cell = first_cell(&model, "omit_fields = [\"include\"]");
    assert_eq!(cell["outcome"], "answered");

    model.provider().is_plain_model = true;
    let report = World::new().plain_round(&model.evaluator("")).play();
    assert_eq!(report["contestants"]["a"]["outcomes"]["answered"], 2);
    assert_eq!(model.provider().refusals.len(), 1);
}

#[test]
fn a_reasoning_effort_of_chat_reaches_responses() {
    let model = Native::diligent("responses", 1);
    let extra = "extra_body = { reasoning_effort = \"high\", reasoning.summary = \"auto\" }";
    first_cell(&model, extra);
    let reasoning = json!({"summary": "auto", "effort": "high"});
    assert_eq!(model.provider().requests[0]["reasoning"], reasoning);
}

#[test]
fn judges_screens_and_probes_speak_both() {
    for api in APIS {
        let judge = Native::saying(api, |_| {
            call(
                "submit",
                json!({"scores": {"A": 8, "B": 2}, "reason": "first"}),
            )
        });
        let model = Native::diligent(api, 1);
        let world = World::new();
        world.rows(&["a:src/far.py"]);
        world.plain_round(&format!(
            "{}judges = [{}]",
            model.evaluator(""),
            judge.table("")
        ));
        world.play();
        let judged = world.json("judge bundles/round-001 --round round.toml");
        let judgments = world.bundle_file(&judged, "judgments.json");
        assert_eq!(judgments["position_bias"]["scripted"]["first_wins"], 1.0);

        world.json("screen round.toml --output kept.jsonl");
        assert!(world.read("kept.jsonl").contains("row-0"));
        let probe = world.json("stability-probe round.toml");
        assert_eq!(world.cells(&probe, "a")[0]["replay"]["calls"], 1);
        assert_eq!(model.provider().refusals, [""; 0]);
    }
}
