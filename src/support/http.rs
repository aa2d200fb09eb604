//! What the clients of web APIs share: pages, waits and redirects.

use std::time::Duration;

use reqwest::{Response, Url, redirect};

use super::text::pattern;

const MAX_REDIRECTS: usize = 10;

pub fn header<'r>(response: &'r Response, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}

/// From the `Link` header.
pub fn next_page(response: &Response) -> Option<Url> {
    let link = pattern!(r#"<([^>]+)>; *rel="?next"#).captures(header(response, "link")?)?;
    response.url().join(&link[1]).ok()
}

/// `Retry-After`, in seconds or as a date.
pub fn retry_after(response: &Response) -> Option<Duration> {
    let given = header(response, "retry-after")?;
    if let Ok(seconds) = given.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let until = jiff::fmt::rfc2822::parse(given).ok()?.timestamp();
    let seconds = until.as_second() - jiff::Timestamp::now().as_second();
    Some(Duration::from_secs(seconds.try_into().ok()?))
}

/// What was renamed leads to another address on the same host. Any other host must not get the token.
pub fn follow_within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let visited = attempt.previous();
    let stays = visited
        .iter()
        .all(|url| url.origin() == attempt.url().origin());
    if stays && visited.len() <= MAX_REDIRECTS {
        return attempt.follow();
    }
    attempt.stop()
}
