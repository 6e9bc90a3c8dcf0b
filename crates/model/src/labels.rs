use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Name;
use crate::meta::nullable;

/// Anything that a selector can be matched against.
pub trait LabelLookup {
    fn label(&self, key: &str) -> Option<&str>;
}

/// An immutable map of labels or annotations. Cloning never allocates.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels(Arc<[(Name, Name)]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&Name> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// In order of key.
    pub fn iter(&self) -> impl Iterator<Item = &(Name, Name)> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn with(&self, key: &str, value: &str) -> Self {
        self.iter().cloned().chain([(key.into(), value.into())]).collect()
    }

    /// Both sets; `other` wins where they differ.
    pub fn merged(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).cloned().collect()
    }

    pub fn filtered(&self, keep: impl Fn(&str, &str) -> bool) -> Self {
        Self(self.iter().filter(|(key, value)| keep(key, value)).cloned().collect())
    }
}

impl LabelLookup for Labels {
    fn label(&self, key: &str) -> Option<&str> {
        self.get(key).map(Name::as_str)
    }
}

/// An object that has not been seen has no labels.
impl LabelLookup for Option<&Labels> {
    fn label(&self, key: &str) -> Option<&str> {
        self.and_then(|labels| labels.label(key))
    }
}

/// A later pair replaces an earlier one with the same key.
impl<K: Into<Name>, V: Into<Name>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let sorted: BTreeMap<Name, Name> = pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Self(sorted.into_iter().collect())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let sorted: BTreeMap<Name, Name> = nullable(deserializer)?;
        Ok(Self(sorted.into_iter().collect()))
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(key, value)| (key, value)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Requirement {
    pub key: Name,
    pub operator: Operator,
    #[serde(default, deserialize_with = "nullable")]
    pub values: Vec<Name>,
}

impl Requirement {
    pub fn new(key: &str, operator: Operator, values: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self { key: key.into(), operator, values: values.into_iter().map(Into::into).collect() }
    }

    /// A malformed requirement matches nothing.
    pub fn matches(&self, labels: &impl LabelLookup) -> bool {
        self.flaw().is_none() && self.accepts(labels.label(&self.key))
    }

    pub(crate) fn accepts(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        }
    }

    /// What is wrong with the number of values, if anything.
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        match (self.operator, self.values.len()) {
            (Operator::In | Operator::NotIn, 0) => Some("In and NotIn need at least one value"),
            (Operator::Exists | Operator::DoesNotExist, 1..) => Some("Exists and DoesNotExist take no values"),
            (Operator::Gt | Operator::Lt, 0 | 2..) => Some("Gt and Lt take exactly one value"),
            _ => None,
        }
    }
}

/// Requirements that must all hold. With none it matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "LabelSelector")]
pub struct Selector(Vec<Requirement>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LabelSelector {
    pub match_labels: Labels,
    #[serde(deserialize_with = "nullable")]
    pub match_expressions: Vec<Requirement>,
}

impl From<LabelSelector> for Selector {
    fn from(selector: LabelSelector) -> Self {
        Self::equal_to(&selector.match_labels).and(selector.match_expressions)
    }
}

impl Selector {
    pub fn equal_to(labels: &Labels) -> Self {
        Self(labels.iter().map(|(key, value)| Requirement::new(key, Operator::In, [value.clone()])).collect())
    }

    pub fn and(mut self, more: impl IntoIterator<Item = Requirement>) -> Self {
        self.0.extend(more);
        self.0.sort();
        self.0.dedup();
        self
    }

    pub fn requirements(&self) -> &[Requirement] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &impl LabelLookup) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }
}

fn is_label_word(word: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    word.len() <= 63
        && word.starts_with(alphanumeric)
        && word.ends_with(alphanumeric)
        && word.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

pub(crate) fn is_dns_subdomain(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_part =
        |part: &str| part.starts_with(plain) && part.ends_with(plain) && part.chars().all(|c| plain(c) || c == '-');
    name.len() <= 253 && name.split('.').all(is_part)
}

/// Why the API server would refuse this key or one of these values.
pub(crate) fn label_flaw<'a>(key: &str, values: impl IntoIterator<Item = &'a Name>) -> Option<String> {
    let valid_key = match key.split_once('/') {
        Some((prefix, word)) => is_dns_subdomain(prefix) && is_label_word(word),
        None => is_label_word(key),
    };
    if !valid_key {
        return Some(format!("{key:?} is not a valid label key"));
    }
    let bad = values.into_iter().find(|value| !value.is_empty() && !is_label_word(value))?;
    Some(format!("{bad:?} is not a valid label value: at most 63 letters, digits, '-', '_' or '.'"))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
    use regex::Regex;

    use super::*;

    #[test]
    fn names_and_labels_are_valid_where_the_api_servers_patterns_match() {
        let part = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
        let (domain, word) = (format!(r"{part}(\.{part})*"), "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]");
        let [name, key, value] = [domain.clone(), format!("({domain}/)?{word}"), format!("({word})?")]
            .map(|pattern| Regex::new(&format!("^{pattern}$")).unwrap());
        let (mut rng, pieces) = (ChaCha8Rng::seed_from_u64(1), ["a", "b", "7", "Z", "-", "_", ".", "/", " ", "é"]);
        for _ in 0..3000 {
            let text: String = (0..rng.random_range(0..6)).map(|_| pieces[rng.random_range(0..pieces.len())]).collect();
            assert_eq!(is_dns_subdomain(&text), name.is_match(&text), "{text}");
            assert_eq!(label_flaw(&text, []).is_none(), key.is_match(&text), "{text}");
            assert_eq!(label_flaw("a", [&text.as_str().into()]).is_none(), value.is_match(&text), "{text}");
        }
    }
}
