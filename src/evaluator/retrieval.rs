//! The `retrieval` evaluator: one call, and the paths of its reply in order.

use anyhow::Result;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::finder::unescaped;
use super::{Ending, Evaluator, Kind, Sighting, Task, Transcript};
use crate::config::{Abilities, Arguments, Retrieve};
use crate::contestant::Toolbox;
use crate::record::{Answer, Cause};
use crate::support::text;

pub const KIND: Kind = Kind {
    abilities: Abilities {
        uses_model: false,
        needs_retrieve: true,
        names_symbols: false,
    },
    prompt: |_| None,
    build: |_| Ok(Box::new(Retrieval)),
};

const MAX_REPLY_CHARS: usize = 4 << 20;
/// A reply that has this much of the query's start is repeating it.
const MIN_ECHO_CHARS: usize = 24;

pub struct Retrieval;

impl Evaluator for Retrieval {
    fn attempt<'a>(
        &'a self,
        task: &'a Task<'a>,
        toolbox: &'a mut Toolbox,
        transcript: &'a mut Transcript<'_>,
    ) -> LocalBoxFuture<'a, Result<Ending>> {
        search(task, toolbox, transcript).boxed_local()
    }

    fn shown(&self, _: &Task<'_>, _: &Transcript<'_>, answer: &Answer) -> Vec<Sighting> {
        let paths = answer.files.iter().cloned();
        paths.map(|path| Sighting { path, tokens: 0 }).collect()
    }

    fn cut(&self, reply: &str) -> String {
        text::cut(reply, MAX_REPLY_CHARS)
    }
}

async fn search(
    task: &Task<'_>,
    toolbox: &mut Toolbox,
    transcript: &mut Transcript<'_>,
) -> Result<Ending> {
    let Some(retrieve) = task.retrieve else {
        return Ok(Err(Cause::NoTools));
    };
    if toolbox.own.name.is_none() && toolbox.own.tools.is_empty() {
        return Ok(Err(Cause::NoTools));
    }
    let limit = retrieve.max_query_chars.unwrap_or(usize::MAX);
    let mut variables = toolbox.own.variables.clone();
    variables.set("issue", text::head(task.report, limit));
    variables.set("title", text::head(text::first_line(task.report), limit));
    let arguments = variables.fill_arguments(&retrieve.arguments);
    let queries = queries_in(retrieve, &arguments);

    let step = transcript
        .call(toolbox, &retrieve.tool, Ok(arguments), |reply| {
            Retrieval.cut(reply)
        })
        .await?;
    if step.server_died {
        return Ok(Err(Cause::ServerDied));
    }
    if step.is_error {
        return Ok(Err(Cause::AllCallsFailed));
    }
    let ranked = match &retrieve.pattern {
        Some(pattern) => matches_of(pattern, &without_echoes(step.reply, &queries))?,
        None => without_echoes(unescaped(&step.reply), &queries),
    };
    let files = task
        .finder
        .find(&ranked, task.workspace)
        .into_iter()
        .map(String::from)
        .collect();
    Ok(Ok(Answer {
        files,
        ..Answer::default()
    }))
}

/// The text of the arguments that carry the report.
fn queries_in(retrieve: &Retrieve, arguments: &Arguments) -> Vec<String> {
    let mut queries = Vec::new();
    for (name, template) in &retrieve.arguments {
        let template = template.to_string();
        if template.contains("{issue}") || template.contains("{title}") {
            queries.push(unescaped(
                &Value::from([arguments[name].clone()]).to_string(),
            ));
        }
    }
    queries
}

/// A line for each match of `pattern`: its first group, if it has one.
fn matches_of(pattern: &str, reply: &str) -> Result<String> {
    let pattern = regex::Regex::new(pattern)?;
    let picked = pattern
        .captures_iter(reply)
        .filter_map(|found| Some(found.get(1).or(found.get(0))?.as_str()));
    Ok(picked.collect::<Vec<_>>().join("\n"))
}

fn without_echoes(mut reply: String, queries: &[String]) -> String {
    for query in queries {
        // Printed as a string literal, the query has `\n` for its line ends.
        let literal = Value::from(query.as_str()).to_string();
        let escaped = &literal[1..literal.len() - 1];
        if escaped != query {
            reply = without_echo(&reply, escaped);
        }
        reply = without_echo(&reply, query);
    }
    reply
}

/// `reply` less where it repeats `query`, whole or cut short, with any change to the white space.
fn without_echo(reply: &str, query: &str) -> String {
    let wanted: Vec<char> = query.chars().filter(|c| !c.is_whitespace()).collect();
    let Some(first) = wanted.first() else {
        return reply.to_string();
    };
    // A query of one word may be a path, which a real hit repeats too.
    let is_one_word = !query.trim().contains(char::is_whitespace);
    let mut kept = String::new();
    let mut rest = reply;
    while let Some(start) = rest.find(*first) {
        let Some(length) = echo_length(&rest[start..], &wanted) else {
            let (passed, after) = rest.split_at(start + first.len_utf8());
            kept.push_str(passed);
            rest = after;
            continue;
        };
        kept.push_str(&rest[..start]);
        kept.push('\n');
        rest = &rest[start + length..];
        if is_one_word {
            break;
        }
    }
    kept + rest
}

/// How many bytes at the start of `text` repeat `wanted`, if they are enough to be an echo.
fn echo_length(text: &str, wanted: &[char]) -> Option<usize> {
    let letters = text.char_indices().filter(|(_, c)| !c.is_whitespace());
    let mut count = 0;
    let mut length = 0;
    for ((at, letter), wanted) in letters.zip(wanted) {
        if letter != *wanted {
            break;
        }
        count += 1;
        length = at + letter.len_utf8();
    }
    (count >= wanted.len().min(MIN_ECHO_CHARS)).then_some(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_goes_even_when_cut_or_rewrapped() {
        let query = "Crash in a.py when\nthe list is empty, see b.py";
        assert_eq!(
            without_echo(
                "For: Crash in a.py when the list is empty, see b.py\nc.py a.py",
                query
            ),
            "For: \n\nc.py a.py"
        );
        assert_eq!(
            without_echo("Crash in a.py when the list is em... c.py", query),
            "\n... c.py"
        );
        assert_eq!(without_echo("Crash.py", query), "Crash.py");
    }
}
