//! Keys under which to index selectors and labelled things, so that each finds the other without a scan.

use plimsoll_model::{Labels, Operator, Selector};

use crate::store::hash_of;

/// Every set of labels has it, and so has a selector that no one label narrows down.
pub(crate) const ANY: u64 = 0;

/// Whatever it matches has exactly one of these.
pub(crate) fn of_selector(selector: &Selector) -> Vec<u64> {
    match selector.requirements().iter().rfind(|requirement| requirement.operator == Operator::In) {
        Some(required) => required.values.iter().map(|value| hash_of(&(&required.key, value))).collect(),
        None => vec![ANY],
    }
}

pub(crate) fn of_labels(labels: &Labels) -> impl Iterator<Item = u64> {
    labels.iter().map(|(key, value)| hash_of(&(key, value))).chain([ANY])
}
