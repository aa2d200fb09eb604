//! What is left of one cell's steps and tokens. An agent may have several requests in flight.

use std::sync::Mutex;

use locarena_base::record::Cause;
use locarena_base::{locked, text};
use locarena_config::Evaluator;

/// With less room than this, a reply would only be cut off.
const LEAST_OUTPUT_TOKENS: u64 = 2048;

#[derive(Default)]
pub struct Allowance(Mutex<Used>);

#[derive(Default)]
struct Used {
    steps: u32,
    /// Those billed, and an estimate for the requests in flight.
    tokens: u64,
    failures_in_a_row: u32,
}

/// Leave for one request.
pub struct Grant {
    pub output_tokens: u64,
    input_tokens: u64,
}

impl Allowance {
    pub fn grant(&self, settings: &Evaluator, request_bytes: usize) -> Result<Grant, Cause> {
        let mut used = locked(&self.0);
        if used.steps >= settings.max_steps {
            return Err(Cause::StepLimit);
        }
        let input_tokens = text::tokens_in(request_bytes);
        let left = settings
            .max_cell_tokens
            .saturating_sub(used.tokens.saturating_add(input_tokens));
        if left < LEAST_OUTPUT_TOKENS.min(settings.max_output_tokens) {
            return Err(Cause::TokenLimit);
        }
        used.steps += 1;
        used.tokens += input_tokens;
        Ok(Grant {
            output_tokens: settings.max_output_tokens.min(left),
            input_tokens,
        })
    }

    pub fn settle(&self, grant: Grant, billed_tokens: u64) {
        let mut used = locked(&self.0);
        used.tokens = (used.tokens - grant.input_tokens).saturating_add(billed_tokens);
        used.failures_in_a_row = 0;
    }

    /// A provider's failure costs the cell no step. Gives how many there have now been in a row.
    pub fn give_back(&self, grant: Grant) -> u32 {
        let mut used = locked(&self.0);
        used.steps -= 1;
        used.tokens -= grant.input_tokens;
        used.failures_in_a_row += 1;
        used.failures_in_a_row
    }
}
