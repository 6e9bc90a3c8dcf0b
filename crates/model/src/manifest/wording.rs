//! The parsers' messages, for someone who has only the file in front of them.

/// How serde names what it wanted.
const RUST_TYPES: [(&[&str], &str); 5] = [
    (&["u8", "u16", "u32", "u64", "usize"], "a whole number, 0 or more, with no quotes"),
    (&["i32", "i64"], "a whole number, with no quotes"),
    (&["f64"], "a number such as 0.25, with no quotes"),
    (&["a boolean"], "true or false, with no quotes"),
    (&["a sequence"], "a list"),
];

pub(super) fn without_rust_types(message: String) -> String {
    let Some((found, wanted)) = message.rsplit_once(", expected ") else { return message };
    let is_scalar = ["type: integer", "type: floating point", "type: boolean"].iter().any(|kind| found.contains(kind));
    if is_scalar && wanted == "a string" {
        return format!("{found}, expected text; put it in quotes");
    }
    let plain = RUST_TYPES.iter().find(|(types, _)| types.contains(&wanted)).map(|(_, plain)| *plain);
    match plain.or(wanted.starts_with("struct ").then_some("a map of fields")) {
        Some(plain) => format!("{found}, expected {plain}"),
        None => message,
    }
}

/// A parser often stumbles a line or two after the slip, and over something else.
pub(super) fn syntax_hint(text: &str, error_line: usize) -> Option<String> {
    let mut nearby = (1..=error_line).zip(text.lines()).skip(error_line.saturating_sub(3));
    nearby.find_map(|(number, line)| Some(format!("line {number} has {}", slip(line.trim_start_matches(' '))?)))
}

fn slip(line: &str) -> Option<&'static str> {
    if line.starts_with('#') {
        None
    } else if line.contains('\u{a0}') {
        Some("a no-break space; replace it with a plain one")
    } else if line.starts_with("//") {
        Some("a // comment, which neither JSON nor YAML allows")
    } else if line.starts_with("{{") || line.contains(": {{") {
        Some("a {{ template }}; render the file first")
    } else {
        None
    }
}
