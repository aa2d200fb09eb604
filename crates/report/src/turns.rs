//! A transcript in numbered steps, as `max_steps` counts them.

use locarena_base::record::{ModelStep, Step, ToolStep};

/// One reply of the model, with the calls that followed it. Without a model, one call.
pub struct Turn<'a> {
    /// From 1.
    pub number: usize,
    pub reply: Option<&'a ModelStep>,
    pub calls: Vec<&'a ToolStep>,
}

pub fn turns(steps: &[Step]) -> Vec<Turn<'_>> {
    let mut turns: Vec<Turn<'_>> = Vec::new();
    for step in steps {
        if let Some(call) = step.as_call()
            && let Some(turn) = turns.last_mut()
            && turn.reply.is_some()
        {
            turn.calls.push(call);
            continue;
        }
        turns.push(Turn {
            number: turns.len() + 1,
            reply: step.as_reply(),
            calls: Vec::from_iter(step.as_call()),
        });
    }
    turns
}
