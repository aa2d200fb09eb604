use super::*;

fn meaning_for(settings: &Evaluator, status: u16, headers: &HeaderMap, body: &str) -> String {
    let sent = Sent {
        settings,
        bytes: 400,
        adaptations: &[],
    };
    match read(status, headers, body, sent) {
        Reply::Step(step) => text::word(&step.ending),
        Reply::TryAgain { after, trouble } => format!("again {after:?} {}", trouble.cause),
        Reply::Adapt(_) => "adapt".into(),
        Reply::Refused(trouble) if trouble.may_be_the_row => format!("row: {}", trouble.cause),
        Reply::Refused(trouble) => trouble.cause,
    }
}

/// Each line is a status and a body.
#[track_caller]
fn assert_all_mean(expected: &str, replies: &str) {
    for line in replies.trim().lines() {
        let (status, body) = line.trim().split_once(' ').unwrap();
        let status = status.parse().unwrap();
        let found = meaning_for(&Evaluator::default(), status, &HeaderMap::new(), body);
        assert!(found.starts_with(expected), "{line}: {found}");
    }
}

#[test]
fn an_overflow_is_known_however_it_is_wrapped() {
    assert_all_mean(
        "context_overflow",
        r#"
        400 {"message": "Current length is 140000", "code": "context_length_exceeded"}
        400 {"error": {"code": 400, "type": "exceed_context_size_error"}}
        400 {"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": "{\"error\":{\"message\":\"prompt is too long: 213462 tokens > 200000 maximum\"}}"}}}
        200 {"error": {"message": "Provider returned error", "code": 502, "metadata": {"raw": "Your input exceeds the context window"}}}
        400 [{"error": {"code": 400, "message": "The input token count (1196265) exceeds the maximum number of tokens allowed"}}]
        400 {"object": "error", "message": "The decoder prompt (length 9000) is longer than the maximum model length of 8192"}
        400 {"error": "This model's maximum prompt length is 131072"}
        422 {"error": "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096", "error_type": "validation"}
        413 <html>Request Entity Too Large</html>
    "#,
    );
}

#[test]
fn a_refusal_through_responses_is_a_filter() {
    let settings = Evaluator {
        api: Some(Api::Responses),
        ..Evaluator::default()
    };
    let refusal =
        json!({"type": "message", "content": [{"type": "refusal", "refusal": "I cannot help"}]});
    let body = json!({"status": "completed", "output": [refusal]}).to_string();
    assert_eq!(
        meaning_for(&settings, 200, &HeaderMap::new(), &body),
        "filtered"
    );
}

#[test]
fn a_filter_is_the_rows_whatever_the_report_says() {
    assert_all_mean(
        "filtered",
        r#"
        400 {"error": {"code": "invalid_prompt", "message": "Invalid prompt"}}
        200 {"choices": [{"finish_reason": "stop", "message": {"content": null, "refusal": "I cannot help"}}]}
        403 {"error": {"code": 403, "message": "moderated", "metadata": {"reasons": ["violence"], "flagged_input": "error parsing tool call"}}}
        200 {"choices": [{"finish_reason": "content_filter", "index": 0}]}
        200 {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "message": {"content": null}}]}
        200 {"choices": [], "promptFeedback": {"blockReason": "OTHER"}}
        400 {"error": {"message": "Content Exists Risk", "type": "invalid_request_error"}}
        400 {"error": {"message": "Output blocked by content filtering policy"}}
    "#,
    );
}

#[test]
fn a_call_that_the_provider_cannot_read_is_a_lost_step() {
    assert_all_mean(
        "unreadable_call",
        r#"
        400 {"error": {"code": "tool_use_failed"}}
        500 {"error": "error parsing tool call: raw='{\"query\": \"context length\"}]'"}
        500 {"error": {"code": 500, "message": "Failed to parse input at pos 184: <tool_call>"}}
        500 {"error": {"message": "XML syntax error on line 3: element <parameter> closed by </function>"}}
        200 {"choices": [{"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL", "message": {"role": "assistant"}}]}
    "#,
    );
}

#[test]
fn what_passes_is_retried_after_the_wait_that_it_asks_for() {
    assert_all_mean(
        "again None",
        r#"
        500 {"error": {"code": 500, "message": "Context size has been exceeded.", "type": "server_error"}}
        429 {"message": "Tokens per minute limit exceeded", "code": "token_quota_exceeded"}
        200 {"choices": [{"finish_reason": "error", "message": {}}]}
        503 busy
    "#,
    );
    assert_all_mean(
        "again None the reply holds no message of the model (HTTP 200",
        "200 <html>",
    );
    assert_all_mean(
        "again Some(30s)",
        r#"
        429 [{"error": {"message": "check your plan and billing details", "details": [{"violations": [{"quotaId": "RequestsPerMinute"}]}, {"retryDelay": "30s"}]}}]
        429 {"error": {"message": "Rate limit reached. Please try again in 30s."}}
    "#,
    );
    for (wait, expected) in [("1.5", "again Some(1.5s)"), ("86399", "the daily quota")] {
        let headers =
            HeaderMap::from_iter([("retry-after".parse().unwrap(), wait.parse().unwrap())]);
        let found = meaning_for(&Evaluator::default(), 429, &headers, "{}");
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn a_lasting_refusal_names_its_cause() {
    assert_all_mean(
        "the key was refused",
        r#"
        401 {"message": "Wrong API Key", "code": "wrong_api_key"}
        200 {"error": {"code": 401, "message": "No auth"}}
        400 [{"error": {"code": 400, "message": "API key not valid. Please pass a valid API key."}}]
    "#,
    );
    assert_all_mean(
        "the account has no credit left",
        r#"
        429 {"error": {"code": "insufficient_quota", "message": "You exceeded your current quota"}}
        400 {"error": {"message": "Your credit balance is too low to access the Anthropic API."}}
    "#,
    );
    assert_all_mean(
        "the daily quota",
        r#"
        429 {"message": "Tokens per day limit exceeded", "code": "token_quota_exceeded"}
        429 [{"error": {"details": [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}, {"retryDelay": "30s"}]}}]
    "#,
    );
    assert_all_mean(
        "row: one request is larger",
        r#"
        429 {"message": "Request too large: limit 30000", "code": "token_quota_exceeded"}
        413 {"error": {"message": "Request too large on tokens per minute (TPM)", "code": "rate_limit_exceeded"}}
    "#,
    );
    assert_all_mean(
        "payment is required",
        r#"402 {"error": {"code": "payment_required"}}"#,
    );
    assert_all_mean(
        "the model is unknown",
        r#"404 [{"error": {"code": 404, "message": "gone"}}]"#,
    );
    assert_all_mean(
        "this model takes no temperature",
        r#"
        400 {"error": {"message": "Unsupported parameter: 'temperature' is not supported with this model."}}
        400 {"error": {"message": "`temperature` is deprecated for this model."}}
    "#,
    );
    assert_all_mean(
        "this model writes no reply that long",
        r#"400 {"error": {"message": "max_tokens: 1000000 > 128000, which is the maximum allowed number of output tokens"}}"#,
    );
    assert_all_mean(
        "row: the request was refused",
        r#"
        400 {"message": "bad", "code": "wrong_api_format", "param": "response_format"}
        422 {"detail": [{"msg": "Extra inputs are not permitted", "input": "the context length is wrong"}]}
    "#,
    );
}

#[test]
fn a_message_is_never_taken_for_an_error() {
    assert_all_mean(
        "message",
        r#"
        200 {"choices": [{"finish_reason": "eos", "message": {"content": "the prompt is too long"}}]}
        200 {"choices": [{"finish_reason": "stop", "message": {"content": "half \ud83d"}}]}
    "#,
    );
    assert_all_mean(
        "cut_off",
        r#"200 {"choices": [{"finish_reason": "length"}]}"#,
    );
}
