//! The numbers of issues and pull requests in a message, as GitHub and GitLab read them.

use locarena_base::text::{first_line, pattern};

/// `#12`, `GH-12`, `owner/name#12` or an issue's address, which may be a Markdown link.
const REFERENCE: &str = r"(?ix) ^\[? (?: (?<path>[\w.-]+(?:/[\w.-]+)+)? \# | gh-?
    | <?https?://[^/\s]+/ (?<linked>[\w./-]+?) (?:/-)? /(?:issues|work_items)/ ) (?<number>[0-9]{1,9}) \b
    (?:\]\([^)]*\))? (?:\s*,)? (?:\s*(?:and|&))? \s*";

/// The issues of `projects` that `text` says it closes.
pub fn closed(text: &str, projects: &[String]) -> Vec<u64> {
    // A pull request's template has its example in a comment.
    let text = pattern!(r"(?s)<!--.*?-->").replace_all(text, "");
    let keyword = pattern!(
        r"(?i)(?<denied>(?:not|n't|partial(?:ly)?|partly) +)?\b(?:fix(?:e[sd]|ing)?|clos(?:e[sd]?|ing)|resolv(?:e[sd]?|ing))\b[:* ]*(?:for +)?(?:(?:issue|bug)s?:? *)?"
    );
    let mut numbers = Vec::new();
    for found in keyword.captures_iter(&text) {
        if found.name("denied").is_some() {
            continue;
        }
        let mut rest = &text[found.get_match().end()..];
        while let Some(reference) = pattern!(REFERENCE).captures(rest) {
            let project = reference.name("path").or(reference.name("linked"));
            let is_own = project.is_none_or(|named| {
                let is_named = |own: &String| own.eq_ignore_ascii_case(named.as_str());
                projects.iter().any(is_named)
            });
            if is_own {
                numbers.extend(reference["number"].parse::<u64>());
            }
            rest = &rest[reference[0].len()..];
        }
    }
    numbers
}

/// The number that a subject files its commit under: `Merge pull request #12`, `Title (#12)` or `#12: Title`.
pub fn tag(message: &str) -> Option<u64> {
    let shapes = [
        pattern!(r"^Merge pull request #([0-9]+)"),
        pattern!(r"\(#([0-9]+)\)$"),
        pattern!(r"^\[?#([0-9]+)\b"),
    ];
    let subject = first_line(message);
    let found = shapes.iter().find_map(|shape| shape.captures(subject))?;
    found[1].parse().ok()
}

/// The GitLab merge request that a commit merges.
pub fn merge_request(message: &str) -> Option<u64> {
    let found =
        pattern!(r"(?m)(?:^See merge request \S*|\A.*\()!([0-9]+)\)?$").captures(message)?;
    found[1].parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_closing_word_links_an_issue_of_this_project() {
        let cases: [(&str, &[u64]); 11] = [
            ("Fixes #1", &[1]),
            ("closes: #1, #2 and GH-3.", &[1, 2, 3]),
            ("Resolves Acme/App#4", &[4]),
            ("Fixed issue #5 -- A title", &[5]),
            (
                "Fix https://github.com/acme/app/issues/6#issuecomment-9",
                &[6],
            ),
            ("Closes https://gitlab.com/acme/app/-/issues/7", &[7]),
            ("**Fixes** [#8](https://github.com/acme/app/issues/8)", &[8]),
            (
                "Fixes other/app#1 and https://github.com/acme/lib/issues/2",
                &[],
            ),
            ("Fix a regression from #1. See #2. It prefixes #3", &[]),
            ("This doesn't fix #1, and partially fixes #2", &[]),
            ("<!-- such as: Fixes #1 -->", &[]),
        ];
        for (text, numbers) in cases {
            assert_eq!(closed(text, &["acme/app".into()]), numbers, "{text}");
        }
    }
}
