//! The tokens and the cost that a reply states.

use serde_json::Value;

use crate::record::Usage;
use crate::support::text;

/// No model's window is smaller.
const SMALLEST_WINDOW: u64 = 2000;
/// Neither code nor prose has more bytes to a token.
const MOST_BYTES_PER_TOKEN: u64 = 6;
const MAX_USD: f64 = 1e9;

/// A missing count is estimated and marked, never taken for zero.
pub fn usage(given: &Value, request_bytes: usize, message: &Value) -> Usage {
    let total = count(&given["total_tokens"]);
    let stated_output = stated_output(given);
    let input = count(&given["prompt_tokens"])
        .or_else(|| total?.checked_sub(stated_output?))
        .filter(|count| *count > 0);
    // Gemini counts reasoning in the total alone, and bills it.
    let rest_of_total = total
        .zip(input)
        .and_then(|(total, input)| total.checked_sub(input));
    let output = stated_output
        .max(rest_of_total)
        .filter(|count| *count > 0 || input.is_some());
    let output_tokens = output.unwrap_or_else(|| text::tokens_in(message.to_string().len()));
    Usage {
        input_tokens: input
            .or(total.and_then(|total| total.checked_sub(output_tokens)))
            .unwrap_or(text::tokens_in(request_bytes)),
        output_tokens,
        cost_usd: None,
        reported_usd: reported_usd(given),
        requests: 1,
        estimated_requests: (input.is_none() || output.is_none()).into(),
    }
}

fn count(given: &Value) -> Option<u64> {
    given.as_u64().map(|count| count.min(u32::MAX.into()))
}

fn stated_output(given: &Value) -> Option<u64> {
    let completion = count(&given["completion_tokens"])?;
    match count(&given["completion_tokens_details"]["reasoning_tokens"]) {
        // More than the whole can't be a part of it.
        Some(reasoning) if reasoning > completion => Some(completion + reasoning),
        _ => Some(completion),
    }
}

fn dollars(given: &Value) -> Option<f64> {
    let usd = given.as_f64().or_else(|| given.as_str()?.parse().ok())?;
    (usd >= 0.0).then_some(usd.min(MAX_USD))
}

fn reported_usd(given: &Value) -> Option<f64> {
    let places = [
        &given["cost"],
        &given["cost"]["total_cost"],
        &given["estimated_cost"],
    ];
    let usd = places.into_iter().find_map(dollars)?;
    // With the user's own upstream key, OpenRouter's `cost` is only its fee.
    if given["is_byok"] == true {
        let upstream = dollars(&given["cost_details"]["upstream_inference_cost"]);
        return Some(usd + upstream.unwrap_or(0.0));
    }
    Some(usd)
}

/// Ollama drops what doesn't fit its window, and says nothing. Only its count of the prompt shows that.
///
/// `earlier` is the count for the conversation's previous request.
pub fn cut_prompt_warning(
    usage: Usage,
    earlier: Option<u64>,
    request_bytes: usize,
) -> Option<String> {
    let counted = usage.input_tokens;
    if usage.estimated_requests > 0 || counted < SMALLEST_WINDOW {
        return None;
    }
    let window = counted.next_power_of_two();
    let is_stuck = earlier == Some(counted);
    let has_shrunk = earlier.is_some_and(|earlier| counted < earlier);
    let fills_window = window - counted <= 4;
    let is_too_few = counted * MOST_BYTES_PER_TOKEN < request_bytes as u64;
    let is_cut = is_stuck || is_too_few && (has_shrunk || fills_window);
    if !is_cut {
        return None;
    }
    Some(format!(
        "the provider's count of prompt tokens stopped growing, at {window} or fewer, \
         so its context window cuts the prompt and the model misses part of it; \
         raise the window (OLLAMA_CONTEXT_LENGTH for Ollama), or lower `max_tool_output_chars`."
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn missing_usage_is_estimated_and_marked() {
        let counts = |given: Value| {
            let usage = usage(&given, 400, &json!({"content": "hi"}));
            (
                usage.input_tokens,
                usage.output_tokens,
                usage.estimated_requests,
            )
        };
        let mut given = json!({"prompt_tokens": 7, "completion_tokens": 3});
        assert_eq!(counts(given.clone()), (7, 3, 0));
        given["total_tokens"] = 30.into();
        assert_eq!(counts(given), (7, 23, 0));
        assert_eq!(counts(Value::Null), (100, 4, 1));
    }

    #[test]
    fn only_a_count_that_lags_behind_the_prompt_is_warned_of() {
        let warns = |input_tokens, earlier, bytes| {
            let usage = Usage {
                input_tokens,
                ..Usage::default()
            };
            cut_prompt_warning(usage, earlier, bytes).is_some()
        };
        assert!(warns(4096, Some(4096), 17_000));
        assert!(warns(4096, None, 30_000));
        assert!(warns(3500, Some(3900), 40_000));
        assert!(!warns(4096, Some(3000), 17_000));
        assert!(!warns(3500, Some(3900), 16_000));
    }
}
