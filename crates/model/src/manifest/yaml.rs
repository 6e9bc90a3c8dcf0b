//! The dialect of YAML that Kubernetes' tools write, and how far a file may expand.

use serde_saphyr::{NonFiniteFloatPolicy, Options, UserMessageFormatter};

const MAX_DEPTH: usize = 100;
const MAX_TEXT_BYTES: usize = 2 << 30;
/// How many values aliases may add to one document.
const MAX_ALIASED_VALUES: usize = 5_000_000;
pub(super) const OVEREXPANDED: &str = "larger than the limit for YAML, with its aliases expanded; write it out as JSON";

/// What a file of so many bytes may hold with its aliases expanded. No file without aliases reaches it.
pub(super) fn most_values(bytes: usize) -> usize {
    bytes.saturating_mul(4).saturating_add(100_000)
}

/// For a file of at most so many bytes.
pub(super) fn options(bytes: usize) -> Options {
    serde_saphyr::options! {
        // Zones and label values such as `n` and `on` stay text.
        strict_booleans: true,
        // File modes are written as 0644.
        legacy_octal_numbers: true,
        non_finite_float_policy: NonFiniteFloatPolicy::Reject,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_VALUES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: most_values(bytes),
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            max_total_scalar_bytes: most_values(bytes).saturating_mul(64).min(MAX_TEXT_BYTES),
            max_reader_input_bytes: None,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// To kubectl a commit such as 1234e567 is text, as it is too large for a number, and so it writes it with no quotes.
/// The parser gives that text only in its refusal, after which it can go on. `.inf` and `.nan` stay refused.
pub(super) fn overflowing_text(refusal: &impl ToString) -> Option<String> {
    let said = refusal.to_string();
    let (text, _) = said.strip_prefix("non-finite float `")?.split_once('`')?;
    text.contains(|letter: char| letter.is_ascii_digit()).then(|| text.to_owned())
}

/// Its line, if known, and its cause.
pub(super) fn fault(error: &serde_saphyr::Error) -> (Option<usize>, String) {
    let said = error.render_with_formatter(&UserMessageFormatter);
    // Under an alias, the parser keeps only the text of a breach.
    let cause = if said.contains("breached: Depth") || said.starts_with("recursion limit") {
        format!("nested deeper than the limit of {MAX_DEPTH} levels")
    } else if said.contains("too large or too complex") {
        OVEREXPANDED.to_owned()
    } else if said.contains("is not a finite number") {
        format!("{said}; if it is text, put it in quotes")
    } else {
        said
    };
    (error.location().map(|location| location.line() as usize), cause)
}
