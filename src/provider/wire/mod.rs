//! How each API is spoken on the wire.

use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;

use crate::config::Api;

/// Adds the key, in the header where this API wants it.
pub(super) fn authorize(api: Api, request: RequestBuilder, key: &str) -> RequestBuilder {
    let name = match api {
        Api::Chat | Api::Responses => return request.bearer_auth(key),
        Api::Messages => "x-api-key",
        Api::Gemini => "x-goog-api-key",
    };
    let Ok(mut value) = HeaderValue::from_str(key) else {
        // The builder keeps the error for `send`, and doesn't quote the key in it.
        return request.header(name, key);
    };
    value.set_sensitive(true);
    request.header(name, value)
}
