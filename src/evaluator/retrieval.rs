//! The `retrieval` evaluator: one call, and the paths of its reply in order.

use anyhow::Result;
use serde_json::Value;

use super::finder::{PathFinder, unescaped};
use super::{Ending, Task, Transcript};
use crate::config::Retrieve;
use crate::contestant::Server;
use crate::record::{Answer, Cause};
use crate::support::text;

const MAX_REPLY_CHARS: usize = 4 << 20;
/// A reply that has this much of the query's start is repeating it.
const MIN_ECHO_CHARS: usize = 24;

pub async fn drive(
    task: &Task<'_>,
    retrieve: Option<&Retrieve>,
    server: &mut Server,
    (finder, workspace): (&PathFinder, &str),
    transcript: &mut Transcript<'_>,
) -> Result<Ending> {
    let Some(retrieve) = retrieve.filter(|_| server.name.is_some() || !server.tools.is_empty())
    else {
        return Ok(Err(Cause::NoTools));
    };
    let (limit, mut variables) = (
        retrieve.max_query_chars.unwrap_or(usize::MAX),
        server.variables.clone(),
    );
    variables.set("issue", text::head(task.report, limit));
    variables.set("title", text::head(text::first_line(task.report), limit));
    let arguments = variables.fill_arguments(&retrieve.arguments);
    let asks = |template: &Value| {
        ["{issue}", "{title}"]
            .iter()
            .any(|name| template.to_string().contains(name))
    };
    let queries = retrieve
        .arguments
        .iter()
        .filter(|(_, template)| asks(template))
        .map(|(name, _)| unescaped(&Value::from([arguments[name].clone()]).to_string()));
    let queries: Vec<String> = queries.collect();
    let step = transcript
        .call(server, &retrieve.tool, Ok(arguments), MAX_REPLY_CHARS)
        .await?;
    if step.is_error {
        return Ok(Err(if step.server_died {
            Cause::ServerDied
        } else {
            Cause::AllCallsFailed
        }));
    }
    let unechoed = |reply: String| {
        queries.iter().fold(reply, |reply, query| {
            // Printed as a string literal, the query has `\n` for its line ends.
            let literal = Value::from(&**query).to_string();
            let escaped = Some(&literal[1..literal.len() - 1]).filter(|escaped| escaped != query);
            escaped
                .into_iter()
                .chain([&**query])
                .fold(reply, |reply, form| without_echo(&reply, form))
        })
    };
    let ranked = match retrieve
        .pattern
        .as_deref()
        .map(regex::Regex::new)
        .transpose()?
    {
        Some(pattern) => {
            let reply = unechoed(step.reply);
            let picked = pattern
                .captures_iter(&reply)
                .filter_map(|found| Some(found.get(1).or(found.get(0))?.as_str()));
            picked.collect::<Vec<_>>().join("\n")
        }
        None => unechoed(unescaped(&step.reply)),
    };
    let files = finder
        .find(&ranked, workspace)
        .into_iter()
        .map(String::from)
        .collect();
    Ok(Ok(Answer {
        files,
        symbols: None,
    }))
}

/// `reply` less where it repeats `query`, whole or cut short, with any change to the white space.
fn without_echo(reply: &str, query: &str) -> String {
    let wanted: Vec<char> = query.chars().filter(|c| !c.is_whitespace()).collect();
    let (Some(first), enough) = (wanted.first(), wanted.len().min(MIN_ECHO_CHARS)) else {
        return reply.to_string();
    };
    // A query of one word may be a path, which a real hit repeats too.
    let mut echoes_left = if query.trim().contains(char::is_whitespace) {
        usize::MAX
    } else {
        1
    };
    let (mut kept, mut rest) = (String::new(), reply);
    while let Some(start) = rest.find(*first).filter(|_| echoes_left > 0) {
        let letters = rest[start..]
            .char_indices()
            .filter(|(_, c)| !c.is_whitespace());
        let same = letters
            .zip(&wanted)
            .take_while(|((_, found), wanted)| found == *wanted);
        let (count, end) = same.fold((0, 0), |(count, _), ((at, c), _)| {
            (count + 1, start + at + c.len_utf8())
        });
        let (is_echo, next) = (count >= enough, start + first.len_utf8());
        kept.push_str(&rest[..if is_echo { start } else { next }]);
        kept.extend(is_echo.then_some('\n'));
        (rest, echoes_left) = (
            &rest[if is_echo { end } else { next }..],
            echoes_left - usize::from(is_echo),
        );
    }
    kept + rest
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
