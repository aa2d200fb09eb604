//! The `llm` evaluator: a model in a tool loop.

use anyhow::Result;
use serde_json::{Value, json};

use super::chat::{self, Call, Message, SUBMIT};
use super::model::{Model, Request};
use super::{Ending, Offered, Task, Transcript};
use crate::config::Evaluator;
use crate::contestant::Server;
use crate::record::Cause;
use crate::support::text;

const PROMPT: &str = "You are given a bug report about a code repository. Find the source files that must be changed to fix it.\n\
Use the tools to search and read the code, in as few calls as you need. Then call `submit` with the files, likeliest first, \
as paths from the repository's root, and with the functions or methods to change, as path:Class.method. Leave out tests and documentation.";
const LAST_STEP: &str = "This is your last step. Call `submit` now with your best answer.";
const NUDGE: &str = "Call a tool, or call `submit` with your answer.";
const MAX_INSTRUCTION_CHARS: usize = 20_000;
/// Without a bound, one reply could make the next request any size.
pub const MAX_CALLS_PER_STEP: usize = 16;

pub fn system_prompt(settings: &Evaluator) -> &str {
    settings.prompt.as_deref().unwrap_or(PROMPT)
}

fn opening(
    task: &Task<'_>,
    settings: &Evaluator,
    instructions: Option<&str>,
    ids: &mut Vec<String>,
) -> Vec<Value> {
    let about = instructions.map(|text| {
        format!(
            "\n\nThe tools' own instructions:\n{}",
            text::cut(text, MAX_INSTRUCTION_CHARS)
        )
    });
    let mut messages = vec![
        json!({"role": "system", "content": format!("{}{}", system_prompt(settings), about.unwrap_or_default())}),
    ];
    for example in &settings.examples {
        messages.push(chat::user(&format!("Bug report:\n{}", example.issue)));
        let answer = json!({"files": example.files, "symbols": example.symbols})
            .as_object()
            .cloned()
            .unwrap_or_default();
        let calls = example
            .calls
            .iter()
            .map(|call| (&*call.tool, call.arguments.clone(), &*call.result));
        for (tool, arguments, result) in calls.chain([(SUBMIT, answer, "Accepted.")]) {
            ids.push(format!("example_{}", ids.len()));
            let message = Message {
                content: String::new(),
                calls: vec![Call::new(ids[ids.len() - 1].clone(), tool, arguments)],
            };
            messages.extend([
                message.for_history(&Value::Null, &[]),
                message.calls[0].reply(result),
            ]);
        }
    }
    messages.push(chat::user(&format!(
        "Repository: {}\nBug report:\n{}",
        task.repo,
        text::cut(task.report, settings.max_report_chars)
    )));
    messages
}

fn tokens_of(messages: &[Value]) -> u64 {
    text::tokens_in(
        messages
            .iter()
            .map(|message| message.to_string().len())
            .sum(),
    )
}

pub async fn drive(
    task: &Task<'_>,
    model: &Model,
    seed: u64,
    server: &mut Server,
    transcript: &mut Transcript<'_>,
) -> Result<Ending> {
    let ending = converse(task, model, seed, server, transcript).await?;
    let mut reached = transcript
        .calls()
        .filter(|call| !call.is_invalid)
        .peekable();
    let all_failed = reached.peek().is_some() && reached.all(|call| call.is_error);
    Ok(if all_failed && ending != Err(Cause::ServerDied) {
        Err(Cause::AllCallsFailed)
    } else {
        ending
    })
}

async fn converse(
    task: &Task<'_>,
    model: &Model,
    seed: u64,
    server: &mut Server,
    transcript: &mut Transcript<'_>,
) -> Result<Ending> {
    let (settings, offered, mut ids) = (&model.settings, Offered::of(&server.tools), Vec::new());
    let mut messages = opening(task, settings, server.instructions.as_deref(), &mut ids);
    let (mut spent, mut next_input) = (0u64, offered.tokens() + tokens_of(&messages));
    for step in 1..=settings.max_steps {
        // A reply that was paid for is played back whatever the estimate says.
        let left = settings
            .max_cell_tokens
            .saturating_sub(spent)
            .saturating_sub(next_input);
        if left == 0 && !transcript.has_saved_steps() {
            return Ok(Err(Cause::TokenLimit));
        }
        let is_last = step == settings.max_steps || left <= next_input + next_input / 4;
        messages.extend(is_last.then(|| chat::user(LAST_STEP)));
        let tools = if is_last {
            &offered.specs[offered.specs.len() - 1..]
        } else {
            &offered.specs
        };
        let request = Request {
            messages: &messages,
            tools,
            seed,
            max_output_tokens: settings.max_output_tokens.min(left.max(1)),
        };
        let reply = transcript.ask(model.complete(request)).await?;
        if reply.message.is_null() {
            return Ok(Err(Cause::ContextLimit));
        }
        let (message, asked) = (Message::read(&reply.message, &mut ids), messages.len());
        if let Some(answer) = message.submitted(chat::answer) {
            return Ok(Ok(answer));
        }
        if is_last {
            return Ok(Err(if step == settings.max_steps {
                Cause::StepLimit
            } else {
                Cause::TokenLimit
            }));
        }
        messages.push(message.for_history(&reply.message, &settings.echo_fields));
        messages.extend(message.calls.is_empty().then(|| chat::user(NUDGE)));
        for (at, call) in message.calls.iter().enumerate() {
            let tool = offered.own_name(&call.name);
            let arguments = match tool {
                _ if at >= MAX_CALLS_PER_STEP => Err(format!(
                    "at most {MAX_CALLS_PER_STEP} calls are made in one step"
                )),
                Some(_) => call.arguments.clone(),
                None if call.name == SUBMIT => {
                    Err("`submit` needs `files`, a list of paths".into())
                }
                None => Err(offered.unknown_tool(&call.name)),
            };
            let made = transcript
                .call(
                    server,
                    tool.unwrap_or(&call.name),
                    arguments,
                    settings.max_tool_output_chars,
                )
                .await?;
            if made.server_died {
                return Ok(Err(Cause::ServerDied));
            }
            messages.push(call.reply(&if made.is_error {
                format!("Error: {}", made.reply)
            } else {
                made.reply
            }));
        }
        spent = spent.saturating_add(reply.usage.tokens());
        next_input = reply
            .usage
            .input_tokens
            .saturating_add(tokens_of(&messages[asked..]));
    }
    Ok(Err(Cause::StepLimit))
}
