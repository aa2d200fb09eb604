//! Takes a model's reasoning out of its text, so that a draft is never read as its answer.

use super::lenient;
use locarena_base::text::pattern;

/// What is left of `text` without its reasoning.
///
/// Many templates put the opening tag in the prompt. So all that comes before a lone closing tag is
/// reasoning, and so is all of a text that `may_be_unfinished` and has no tag.
pub fn without(text: &str, may_be_unfinished: bool) -> String {
    let tags = pattern!(concat!(
        r"(?i)(?<opening><(?:seed:)?(?:think|thinking|thought|reasoning)>|\[THINK\]|◁think▷",
        r"|<\|channel>thought|<\|channel\|>analysis<\|message\|>|<\|START_THINKING\|>)",
        r"|</(?:seed:)?(?:think|thinking|thought|reasoning)>|\[/THINK\]|◁/think▷",
        r"|<channel\|>|<\|channel\|>final|assistantfinal|<\|END_THINKING\|>",
        r"|(?<end><\|end\|>)",
    ));
    // A search for a tag is a call like any other.
    let objects = lenient::objects(text);
    let is_quoted = |at: usize| {
        let next = objects.partition_point(|(_, place)| place.end <= at);
        objects
            .get(next)
            .is_some_and(|(_, place)| place.contains(&at))
    };

    let mut kept = String::new();
    let mut from = 0;
    let mut is_reasoning = false;
    for tag in tags.captures_iter(text) {
        let place = tag.get_match().range();
        // gpt-oss ends every message so, and not only its reasoning.
        let ends_other_message = tag.name("end").is_some() && !is_reasoning;
        if ends_other_message || is_quoted(place.start) {
            continue;
        }
        let is_opening = tag.name("opening").is_some();
        match (is_reasoning, is_opening) {
            (false, true) => kept += &text[from..place.start],
            (false, false) => kept.clear(),
            (true, _) => {}
        }
        is_reasoning = is_opening;
        from = place.end;
    }
    if is_reasoning || from == 0 && may_be_unfinished {
        return kept;
    }
    kept + &text[from..]
}
