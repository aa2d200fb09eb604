//! JSON as models write it: among prose, in single quotes, or inside a string.

use locarena_base::text::without_lone_surrogates;
use std::ops::Range;

use serde_json::Value;

use locarena_base::text::pattern;

/// These bound the work on a text that is full of braces.
const MAX_FAILED_TRIES: usize = 1000;
const MAX_LOOSE_BYTES: usize = 32 << 10;
const MAX_LOOSE_DEPTH: usize = 32;

/// Real JSON, where half a surrogate pair reads as the replacement character.
pub fn strict_json(text: &str) -> Option<Value> {
    if let Ok(value) = serde_json::from_str(text) {
        return Some(value);
    }
    serde_json::from_str(&without_lone_surrogates(text)?).ok()
}

/// The value that is all of `text`.
pub fn value(text: &str) -> Option<Value> {
    let text = text.trim();
    if let Some(value) = strict_json(text) {
        return Some(value);
    }
    match text {
        "True" => return Some(true.into()),
        "False" => return Some(false.into()),
        "None" => return Some(Value::Null),
        _ => {}
    }
    if text.starts_with(['{', '[']) && closing_bracket(text) != Some(text.len()) {
        return None;
    }
    // A comment could hide any depth of brackets from the check above.
    if text.matches(['{', '[']).count() > 4 * MAX_LOOSE_DEPTH {
        return None;
    }
    json5::from_str(text).ok()
}

/// Where the bracket that opens `text` is closed.
fn closing_bracket(text: &str) -> Option<usize> {
    let mut depth = 0usize;
    let mut quote = None;
    let mut bytes = text.bytes().enumerate().take(MAX_LOOSE_BYTES);
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) if byte == open => quote = None,
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'{' | b'[') => depth += 1,
            (None, b'}' | b']') => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if depth == 0 {
            return Some(at + 1);
        }
        if depth > MAX_LOOSE_DEPTH {
            return None;
        }
    }
    None
}

/// The object that `text` starts with, and its length.
pub fn leading_object(text: &str) -> Option<(Value, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    if let Some(Ok(object)) = values.next() {
        return Some((object, values.byte_offset()));
    }
    let end = closing_bracket(text)?;
    Some((value(&text[..end])?, end))
}

/// The outermost objects in `text`, in order, with their places.
pub fn objects(text: &str) -> Vec<(Value, Range<usize>)> {
    let opening = pattern!(r#"\{\s*["']?[A-Za-z0-9_-]+["']?\s*:"#);
    let mut objects = Vec::new();
    let mut failed_tries = 0;
    let mut from = 0;
    while failed_tries < MAX_FAILED_TRIES
        && let Some(found) = opening.find_at(text, from)
    {
        let start = found.start();
        match leading_object(&text[start..]) {
            Some((object, length)) => {
                from = start + length;
                objects.push((object, start..from));
            }
            None => {
                from = start + 1;
                failed_tries += 1;
            }
        }
    }
    objects
}

/// `given`, or what it encodes if it is a string that holds a list or an object.
pub fn unwrapped(given: &Value) -> Value {
    let mut inner = given.clone();
    while let Some(decoded) = inner.as_str().and_then(value) {
        inner = decoded;
    }
    if inner.is_array() || inner.is_object() {
        return inner;
    }
    given.clone()
}

/// What `accept` makes of `given`, or else of the first value inside it that it takes.
pub fn find<T>(given: &Value, accept: &impl Fn(&Value) -> Option<T>) -> Option<T> {
    match unwrapped(given) {
        Value::Array(items) => items.iter().find_map(|item| find(item, accept)),
        Value::Object(fields) => accept(&Value::Object(fields.clone()))
            .or_else(|| fields.values().find_map(|field| find(field, accept))),
        _ => None,
    }
}
