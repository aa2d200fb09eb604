//! The model loop, against what real models and providers do.

use std::sync::Mutex;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::http::reply;
use crate::support::model::{Model, call, completion};
use crate::support::{World, fake, mean};

pub fn first_cell(model: &Model, more: &str) -> Value {
    let world = World::new();
    world.rows(&[""]);
    let report = world
        .plain_round(&format!("concurrency = 1\n{}", model.free(more)))
        .play();
    world.cells(&report, "a").remove(0)
}

#[test]
fn both_contestants_get_one_prompt_and_the_models_counts() {
    let world = World::new();
    let model = Model::diligent(3);
    let example = "examples = [{ issue = \"EXAMPLE\", \
                   calls = [{ tool = \"search\", result = \"x\" }], \
                   files = [\"x\"] }]";
    let evaluator = model.free(&format!("prompt = \"PROMPT\", {example}"));
    let report = world.plain_round(&format!("seed = 7\n{evaluator}")).play();
    assert_eq!(report["freshness"], "fresh_live_run");
    assert_eq!(report["usage"]["input_tokens"], 800);
    assert_eq!(report["usage"]["output_tokens"], 80);
    assert_eq!(model.count(), 8);
    assert_eq!(mean(&report, "a", "efficiency"), 1.0 - 220.0 / 200_000.0);
    let requests = model.requests();
    for request in &requests {
        let copies = requests.iter().filter(|other| *other == request).count();
        assert_eq!(copies, 2, "{request}");
        assert_eq!(request["seed"], 7);
    }
    let first = requests[0].to_string();
    assert!(first.contains("PROMPT"));
    assert!(first.contains("EXAMPLE"));
}

#[test]
fn a_server_that_the_model_never_called_is_pointed_out() {
    for (searches, expected) in [(0, 2), (1, 0)] {
        let world = World::new();
        let model = Model::diligent(searches);
        let warnings = world.plain_round(&model.free("")).play()["warnings"].to_string();
        assert_eq!(
            warnings.matches("never called a tool").count(),
            expected,
            "{warnings}"
        );
    }
}

#[test]
fn sloppy_calls_are_mended_or_answered_with_an_error() {
    let raw = |name: &str, arguments: Value| {
        let function = json!({"name": name, "arguments": arguments});
        json!({"id": "", "function": function})
    };
    let call_as_text = "<|channel|>commentary to=functions.search<|message|>{\"query\": \"y\"}";
    let answer_as_text = concat!(
        "With auto=True, to=x:\n```json\n",
        r#"{"files": ["./src/b.py", "src\\a.py", "src/b.py", "ghost.py"], "#,
        r#""symbols": ["src/a.py:handle"]}"#,
        "\n```",
    );
    let model = Model::saying(move |turn| match turn.step() {
        0 => json!({
            "tool_calls": [
                raw("search<|channel|>commentary", json!({"query": "x"})),
                raw("search", json!("{not json")),
                raw("made up!", json!("")),
            ],
            "reasoning_content": "hm",
        }),
        1 => json!({"content": call_as_text}),
        2 => json!({"content": ""}),
        3 => call("submit", json!({"paths": 1})),
        _ => json!({"content": answer_as_text}),
    });
    let cell = first_cell(&model, "");
    assert_eq!(cell["files"], json!(["src/b.py", "src/a.py", "ghost.py"]));
    assert_eq!(cell["exists"], json!([true, true, false]));
    assert_eq!(cell["hops"], json!([[1], [0], [6]]));
    assert_eq!(cell["tool_calls"], 5);
    assert_eq!(cell["tool_errors"], 3);
    assert_eq!(cell["invalid_calls"], 3);
    assert_eq!(cell["usage"]["requests"], 5);
}

#[test]
fn every_limit_is_no_answer_with_its_tokens() {
    let endless = Model::saying(|_| call("search", json!({"query": "x"})));
    let cell = first_cell(&endless, "max_steps = 3");
    assert_eq!(cell["outcome"], "no_answer");
    assert_eq!(cell["cause"], "step_limit");
    assert_eq!(cell["usage"]["requests"], 3);
    assert_eq!(cell["metrics"]["objective"], json!(0.0));
    let last_messages = endless.requests()[2]["messages"].to_string();
    assert!(last_messages.contains("last step"));
    assert_eq!(
        first_cell(&endless, "max_cell_tokens = 900")["cause"],
        "token_limit"
    );
    let small = Model::serving(|turn| match turn.step() {
        0 => completion(turn.diligent(1)),
        _ => reply(
            400,
            r#"{"message": "too long", "code": "context_length_exceeded"}"#,
            &[],
        ),
    });
    let cell = first_cell(&small, "");
    assert_eq!(cell["outcome"], "no_answer");
    assert_eq!(cell["cause"], "context_limit");
    assert_eq!(cell["usage"]["input_tokens"], 100);
}

#[test]
fn an_empty_answer_is_an_answer_and_missing_usage_is_estimated() {
    let model = Model::serving(|_| {
        let message = call("submit", json!({"files": []}));
        let body = json!({"choices": [{"message": message}]});
        reply(200, body.to_string(), &[])
    });
    let cell = first_cell(&model, "");
    assert_eq!(cell["outcome"], "answered");
    assert_eq!(cell["metrics"]["gold_hop"], json!(6.0));
    assert_eq!(cell["usage"]["estimated_requests"], 1);
    assert!(cell["usage"]["input_tokens"].as_u64().unwrap() > 100);
}

#[test]
fn tool_output_is_cut_and_says_so() {
    let model = Model::diligent(1);
    first_cell(&model, "max_tool_output_chars = 3");
    assert_eq!(
        model.requests()[1]["messages"][3]["content"],
        "src\n[cut: 3 of 8 characters shown]"
    );
}

#[test]
fn each_preset_speaks_its_providers_dialect() {
    for (preset, cap, echoed, has_seed) in [
        ("cerebras", "max_completion_tokens", Some("reasoning"), true),
        ("openai", "max_completion_tokens", None, true),
        ("anthropic", "max_completion_tokens", None, false),
        ("gemini", "max_tokens", None, false),
        ("openrouter", "max_tokens", Some("reasoning_details"), true),
        ("ollama", "max_tokens", Some("reasoning"), true),
        ("vllm", "max_tokens", Some("reasoning"), true),
        ("llama.cpp", "max_tokens", None, true),
    ] {
        let model = Model::saying(|turn| {
            let mut message = turn.diligent(1);
            message["reasoning"] = json!("r");
            message["reasoning_details"] = json!([1]);
            message["tool_calls"][0]["extra_content"] = json!("signed");
            message
        });
        let keys = format!("use = \"{preset}\", api = \"chat\", api_key_env = \"\"");
        first_cell(&model, &keys);
        let request = &model.requests()[1];
        assert_eq!(request[cap], 4096, "{preset}");
        assert_eq!(request.get("seed").is_some(), has_seed, "{preset}");
        assert_eq!(request.get("temperature"), None, "{preset}");
        let said = &request["messages"][2];
        for field in ["reasoning", "reasoning_details"] {
            let is_echoed = said.get(field).is_some();
            assert_eq!(is_echoed, echoed == Some(field), "{preset}: {field}");
        }
        assert_eq!(said["tool_calls"][0]["extra_content"], "signed");
    }
}

#[test]
fn a_passing_failure_is_retried_after_the_wait_that_it_asks_for() {
    static TIMES: Mutex<Vec<Instant>> = Mutex::new(Vec::new());
    let model = Model::serving(|turn| {
        TIMES.lock().unwrap().push(Instant::now());
        match turn.number {
            0 => reply(
                429,
                r#"{"message": "Requests per minute limit exceeded"}"#,
                &[("retry-after", "1.2")],
            ),
            1 => reply(
                200,
                r#"{"error": {"code": 502, "message": "upstream"}}"#,
                &[],
            ),
            _ => completion(turn.diligent(1)),
        }
    });
    assert_eq!(first_cell(&model, "")["usage"]["requests"], 2);
    let times = TIMES.lock().unwrap();
    assert!((times[1] - times[0]).as_secs_f64() >= 1.2);
}

#[test]
fn the_request_rate_holds_at_any_concurrency() {
    let world = World::new();
    let model = Model::diligent(1);
    let start = Instant::now();
    world
        .plain_round(&model.free("requests_per_minute = 240"))
        .play();
    assert_eq!(model.count(), 8);
    assert!(start.elapsed().as_secs_f64() >= 7.0 * 0.25);
}

#[test]
fn a_providers_failure_is_nobodys_loss() {
    for (status, body, cause, requests) in [
        (
            401,
            r#"{"message": "Wrong API Key", "code": "wrong_api_key"}"#,
            "the key was refused",
            1,
        ),
        (
            404,
            r#"{"message": "no such model"}"#,
            "unknown or retired",
            1,
        ),
        (
            429,
            r#"{"message": "Tokens per day limit exceeded"}"#,
            "daily quota",
            1,
        ),
        (500, "", "failed 2 times", 2),
    ] {
        let world = World::new();
        let model = Model::serving(move |_| reply(status, body, &[]));
        let evaluator = model.free("max_retries = 1");
        world
            .plain_round(&format!("concurrency = 1\n{evaluator}"))
            .run("run round.toml")
            .exits(3)
            .says(cause);
        assert_eq!(model.count(), requests, "{cause}");
        assert!(!world.path("bundles").exists(), "{cause}");
    }
}

#[test]
fn no_secret_is_written_even_when_echoed() {
    let model = Model::serving(|turn| {
        let authorization = &turn.request["authorization"];
        if turn.number == 3 {
            let error = json!({"message": format!("bad {authorization}")});
            let escaped = error.to_string().replace('/', "\\/");
            return reply(401, escaped, &[]);
        }
        if turn.step() == 1 {
            let answer = json!({"files": [authorization, "model-secret-1/3"]});
            return completion(call("submit", answer));
        }
        completion(turn.diligent(1))
    });
    let world = World::new();
    world.write(
        ".env",
        "\u{FEFF}# keys\r\n\r\nexport MODEL_KEY=\"model-secret-1/3\"\r\nPASSED=passed-secret-456\r\n",
    );
    let leaky = |settings| {
        fake(settings) + "pass_env = [\"PASSED\"]\nenv = { API_TOKEN = \"inline-secret-789\" }"
    };
    let evaluator = model.free("api_key_env = \"MODEL_KEY\"");
    let top = format!("concurrency = 1\n{evaluator}");
    world.round(&top, &leaky("leak"), &leaky("leak exit"));
    let runs = [
        world.run("run round.toml").exits(3),
        world.run("run round.toml").exits(0),
        world.run("doctor round.toml").exits(1),
    ];
    let mut written = String::new();
    for ran in runs {
        written.push_str(&ran.stdout);
        written.push_str(&ran.stderr);
    }
    for folder in ["evidence", "bundles", "cache"] {
        written.push_str(&world.text_under(folder));
    }
    assert_eq!(
        model.requests()[0]["authorization"],
        "Bearer model-secret-1/3"
    );
    assert!(written.contains("[secret]"));
    assert!(!written.contains("-secret-"));
}

#[test]
fn a_model_may_reason_and_then_call_in_its_own_syntax() {
    let model = Model::saying(|turn| {
        let draft = r#"Perhaps {"files": ["src/far.py"]}. No.</think>"#;
        let call = match turn.step() {
            0 => "<function=search><parameter=query>7</parameter></function>",
            _ => "<function=submit><parameter=files>['src/a.py']</parameter></function>",
        };
        json!({"content": format!("{draft}<tool_call>{call}</tool_call>")})
    });
    let cell = first_cell(&model, "");
    assert_eq!(cell["files"], json!(["src/a.py"]));
    assert_eq!(cell["tool_calls"], 1);
    assert_eq!(cell["tool_errors"], 0);
}
