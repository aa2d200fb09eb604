use serde_json::json;

use super::*;

#[test]
fn a_key_buys_only_a_models_replies() {
    for (api, path) in [
        (Api::Chat, "/v1/chat/completions"),
        (Api::Messages, "/v1/messages"),
        (Api::Responses, "/responses"),
        (Api::Gemini, "/v1beta/models/m-1.5:streamGenerateContent"),
    ] {
        assert!(route(api, path).unwrap().purpose == Purpose::Reply);
    }
    for (api, path) in [
        (Api::Chat, "/v1/files"),
        (Api::Chat, "/v1/messages"),
        (Api::Messages, "/v1/messages/batches"),
        (Api::Responses, "/v1/responses/../files"),
        (Api::Gemini, "/v1beta/models/../files/x:generateContent"),
        (Api::Gemini, "/v1beta/models/m:batchGenerateContent"),
    ] {
        assert!(route(api, path).is_none(), "{path}");
    }
}

#[test]
fn every_request_gets_an_output_limit_and_keeps_a_lower_one() {
    let limited = |api, request: Value| {
        let settings = Evaluator {
            api: Some(api),
            ..Evaluator::default()
        };
        let mut fields = Fields::of(request.to_string().as_bytes()).unwrap();
        limit_output(&settings, &mut fields, 2000);
        let changed = fields.changed_body()?;
        serde_json::from_slice::<Value>(&changed).ok()
    };
    assert_eq!(
        limited(Api::Chat, json!({"max_tokens": 100, "stream": true})).unwrap(),
        json!({"max_completion_tokens": 100, "stream": true, "stream_options": {"include_usage": true}})
    );
    let thinking = json!({"max_tokens": 9000, "thinking": {"budget_tokens": 8000}});
    assert_eq!(
        limited(Api::Messages, thinking).unwrap(),
        json!({"max_tokens": 2000, "thinking": {"budget_tokens": 1999}})
    );
    assert_eq!(limited(Api::Messages, json!({"max_tokens": 50})), None);
    assert_eq!(
        limited(Api::Responses, json!({})).unwrap(),
        json!({"max_output_tokens": 2000})
    );
    assert_eq!(
        limited(Api::Gemini, json!({"generationConfig": {"topK": 1}})).unwrap(),
        json!({"generationConfig": {"topK": 1, "maxOutputTokens": 2000}})
    );
}
