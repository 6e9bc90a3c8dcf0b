//! Labels, taints and options as tags, annotations and kubelet flags spell them. What cannot be read is passed over.

use plimsoll_model::{Effect, GroupOptions, Labels, Price, ResourceList, Taint, parse_duration};

use crate::warn_once;

/// A tag or an annotation, for one node and one hour.
pub const PRICE: &str = "plimsoll.dev/price";

const EFFECTS: [(&str, Effect); 3] = [
    ("NoSchedule", Effect::NoSchedule),
    ("PreferNoSchedule", Effect::PreferNoSchedule),
    ("NoExecute", Effect::NoExecute),
];

/// `key=value,...`
pub fn pairs(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split(',').filter_map(|pair| pair.split_once('=')).map(|(key, value)| (key.trim(), value.trim()))
}

pub fn label_list(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

/// `key=value:Effect` or `key:Effect`.
pub fn taint(text: &str) -> Option<Taint> {
    let (pair, effect) = text.trim().rsplit_once(':')?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    let (_, effect) = EFFECTS.into_iter().find(|(name, _)| *name == effect)?;
    (!key.is_empty()).then(|| Taint::new(key, value, effect))
}

pub fn taints(list: &str) -> Vec<Taint> {
    list.split(',').filter_map(taint).collect()
}

pub fn taint_list(taints: &[Taint]) -> String {
    let spell = |Taint { key, value, effect }: &Taint| {
        let (effect, _) = EFFECTS.into_iter().find(|(_, known)| known == effect).expect("all effects are listed");
        if value.is_empty() { format!("{key}:{effect}") } else { format!("{key}={value}:{effect}") }
    };
    taints.iter().map(spell).collect::<Vec<_>>().join(",")
}

/// A later taint replaces an earlier one with the same key and effect.
pub fn distinct(taints: impl IntoIterator<Item = Taint>) -> Vec<Taint> {
    let mut kept: Vec<Taint> = Vec::new();
    for taint in taints {
        kept.retain(|other| (&other.key, other.effect) != (&taint.key, taint.effect));
        kept.push(taint);
    }
    kept
}

/// Whether the key's prefix is that domain or one below it.
pub fn is_in_domain(key: &str, domain: &str) -> bool {
    let below = key.split_once('/').and_then(|(prefix, _)| prefix.strip_suffix(domain));
    below.is_some_and(|part| part.is_empty() || part.ends_with('.'))
}

/// The entries whose keys have the prefix, without it.
pub fn under<'a>(entries: &'a Labels, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    entries.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
}

fn noted<T>(group: &str, name: &str, text: &str, value: Option<T>) -> Option<T> {
    if value.is_none() {
        warn_once(format!("group {group}: {text:?} is no value for {name}, and is ignored"));
    }
    value
}

pub fn quantities<'a>(group: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> ResourceList {
    let read = |(name, text): (&str, &str)| Some((name.into(), noted(group, name, text, text.parse().ok())?));
    pairs.into_iter().filter_map(read).collect()
}

pub fn price(group: &str, entries: &Labels) -> Option<f64> {
    let text = entries.get(PRICE)?;
    let price = text.parse::<f64>().ok().and_then(|price| Price::try_from(price).ok());
    noted(group, PRICE, text, price).map(|price| price.0)
}

/// Cluster Autoscaler's options for one group.
pub fn options<'a>(group: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> GroupOptions {
    let mut options = GroupOptions::default();
    for (name, text) in pairs {
        let share = || noted(group, name, text, text.parse().ok().filter(|share| (0.0..=1.0).contains(share)));
        let time = || noted(group, name, text, parse_duration(text).ok());
        match name {
            "scaledownutilizationthreshold" => options.utilization_threshold = share(),
            "scaledowngpuutilizationthreshold" => options.gpu_utilization_threshold = share(),
            "scaledownunneededtime" => options.unneeded_time = time(),
            "scaledownunreadytime" => options.unready_time = time(),
            _ => warn_once(format!("group {group}: the option {name} has no effect")),
        }
    }
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_taint_and_label_reads_back() {
        let (keys, values) = (["a", "nvidia.com/gpu", "NoSchedule"], ["", "b", "1.5", "NoExecute"]);
        let entries = keys.into_iter().flat_map(|key| values.map(|value| (key, value)));
        let all: Vec<_> = entries
            .clone()
            .flat_map(|(key, value)| EFFECTS.map(|(_, effect)| Taint::new(key, value, effect)))
            .collect();
        assert_eq!(taints(&taint_list(&all)), all);
        assert_eq!(taints(&taint_list(&all).replace(',', " , nonsense,:NoSchedule,a:Never, ")), all);
        for entry in entries {
            let labels = Labels::from_iter([entry, ("z", "y")]);
            assert_eq!(pairs(&label_list(&labels).replace(',', " , ")).collect::<Labels>(), labels);
        }
    }
}
