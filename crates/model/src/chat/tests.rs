use super::*;

fn read(content: &str, ending: ModelEnding) -> Message {
    let reply = ModelStep {
        ending,
        message: json!({"content": content}),
        ..ModelStep::default()
    };
    Message::read(&reply, &mut Vec::new())
}

fn files(content: &str, ending: ModelEnding) -> Option<Value> {
    read(content, ending).submitted(|given| given.get("files").cloned())
}

#[test]
fn the_final_answer_counts_and_no_draft() {
    for content in [
        r#"<think>{"files": ["draft"]} no</think>{"files": ["a"]}"#,
        r#"Maybe {"files": ["draft"]}. No.</think> ```json {"files": ["a"]} ```"#,
        r#"{"name": "submit", "arguments": {"files": ["draft"]}}</think>{"files": ["a"]}"#,
        r#"[THINK]{"files": ["draft"]}[/THINK]{'files': ['a'],}"#,
        r#"{"files": ["a"]}<think>or {"files": ["draft"]}</think>"#,
        r#"First {"files": ["draft"]}, but really {"answer": {"files": ["a"]}}"#,
        r#"<|channel|>analysis<|message|>{"files": ["draft"]}<|end|><|channel|>final<|message|>{"files": ["a"]}<|end|>"#,
    ] {
        assert_eq!(
            files(content, ModelEnding::Message),
            Some(json!(["a"])),
            "{content}"
        );
    }
    let draft = r#"{"files": ["draft"]} or"#;
    assert_eq!(
        files(&format!("<think>{draft}"), ModelEnding::Message),
        None
    );
    assert_eq!(
        files(
            &format!("{draft}</think>I can't tell."),
            ModelEnding::Message
        ),
        None
    );
    assert_eq!(files(draft, ModelEnding::CutOff), None);
}

#[test]
fn a_call_is_read_in_every_templates_syntax() {
    for content in [
        r#"<tool_call>{"name": "search", "arguments": {"query": "a<b"}}</tool_call>"#,
        r#"<tool_call>{"name": "search", "arguments": "{\"query\": \"a<b\"}"}"#,
        "<tool_call>\n<function=search>\n<parameter=query>\na<b\n</parameter>\n</function>\n</tool_call>",
        "<function=search><parameter=query>a<b</function>",
        r#"<function=search>{"query": "a<b"}</function>"#,
        r#"<minimax:tool_call><invoke name="search"><parameter name="query">a<b</parameter></invoke>"#,
        r#"<｜DSML｜invoke name="search"><｜DSML｜parameter name="query" string="true">a<b</｜DSML｜parameter>"#,
        "<tool_call>search\n<arg_key>query</arg_key>\n<arg_value>a<b</arg_value>\n</tool_call>",
        r#"[TOOL_CALLS][{"name": "search", "arguments": {"query": "a<b"}}]"#,
        r#"[TOOL_CALLS]search[ARGS]{"query": "a<b"}"#,
        r#"<|python_tag|>{"name": "search", "parameters": {"query": "a<b"}}<|eom_id|>"#,
        r#"<|python_tag|>search.call(query="a<b")<|eom_id|>"#,
        "[search(query='a<b')]",
        "```tool_code\nprint(default_api.search(query=\"a<b\"))\n```",
        "<｜tool▁call▁begin｜>function<｜tool▁sep｜>search\n```json\n{\"query\": \"a<b\"}\n```",
        r#"<|tool_call_begin|>functions.search:0<|tool_call_argument_begin|>{"query": "a<b"}"#,
        r#"<|tool_call>call:search{query:<|"|>a<b<|"|>}<tool_call|>"#,
        r#"<|channel|>commentary to=functions.search<|message|>{"query": "a<b"}"#,
    ] {
        let calls = read(content, ModelEnding::Message).calls;
        assert_eq!(calls.len(), 1, "{content}");
        assert_eq!(calls[0].name, "search", "{content}");
        assert_eq!(
            json!(calls[0].arguments.as_ref().ok()),
            json!({"query": "a<b"}),
            "{content}"
        );
    }
}

#[test]
fn every_call_in_a_text_is_read_and_prose_has_none() {
    let count = |content: &str| read(content, ModelEnding::Message).calls.len();
    let call = r#"<tool_call>{"name": "search", "arguments": {"query": "</think>"}}</tool_call>"#;
    assert_eq!(count(&call.repeat(2)), 2);
    assert_eq!(count("[search(query='a'), read(path='b', whole=True)]"), 2);
    assert_eq!(count("<function=submit><parameter=files>['src/a"), 0);
    assert_eq!(count("handle(x=1) is where it fails."), 0);
    assert_eq!(count(&"{a:[".repeat(20_000)), 0);
}
