//! `noDecisionStatus`: why pods wait and why nodes stay.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plimsoll_model::{Name, Pod, Time};
use serde_json::{Value, json};

use super::holdback::Holdback;
use super::messages::{self, Message, Stay};
use super::shapes::{self, MAX_MIGS};
use crate::store::hash_of;
use crate::{Engine, Obstacle, WaitReason};

#[derive(Debug, Default)]
pub(super) struct Inaction {
    pod_groups: Holdback,
    nodes: Holdback,
    cluster: Holdback,
}

/// Pods of one controller that wait for the same reason.
struct PodGroup<'a> {
    sample: &'a Pod,
    count: usize,
    reason: &'a WaitReason,
}

type Whys = Vec<(Name, Message)>;

impl Inaction {
    pub fn measure(&mut self, now: Time, engine: &Engine) -> Vec<Value> {
        let ups = self.no_scale_up(now, engine).into_iter().map(|body| ("noScaleUp", body));
        let downs = self.no_scale_down(now, engine).into_iter().map(|body| ("noScaleDown", body));
        let entry = |(key, body): (&str, _)| json!({"noDecisionStatus": {"measureTime": shapes::time(now), key: body}});
        ups.chain(downs).map(entry).collect()
    }

    pub fn deadline(&self) -> Option<Time> {
        [&self.pod_groups, &self.nodes, &self.cluster].into_iter().filter_map(|holdback| holdback.deadline).min()
    }

    fn no_scale_up(&mut self, now: Time, engine: &Engine) -> Option<Value> {
        let (groups, total) = self.pod_groups.due(now, pod_groups(engine));
        if groups.is_empty() {
            return None;
        }
        let held = groups.iter().map(|group| group.reason).find(|reason| matches!(reason, WaitReason::Held(_)));
        let creation_is_off = groups.iter().all(|group| engine.fleet.access(&group.sample.shape).niche.is_none());
        let (mut all_skipped, mut unhandled) = (BTreeMap::new(), Vec::new());
        for PodGroup { sample, count, reason } in groups {
            let obstacles = if let WaitReason::Groups(all) = reason { all.list(MAX_MIGS) } else { Vec::new() };
            let (rejected, skipped) = sort_out(&obstacles);
            unhandled.push(json!({
                "podGroup": {"samplePod": shapes::pod(sample), "totalPodCount": count},
                "rejectedMigs": whys(engine, &rejected),
                "skippedMigs": whys(engine, &skipped),
                "napFailureReasons": not_created(engine, reason),
                "reason": (obstacles.is_empty() && held != Some(reason)).then(|| messages::not_tried(reason)),
            }));
            all_skipped.extend(skipped);
        }
        Some(json!({
            "reason": held.map(messages::not_tried),
            "napFailureReason": creation_is_off.then(messages::creation_disabled),
            "skippedMigs": whys(engine, &all_skipped.into_iter().collect()),
            "unhandledPodGroups": unhandled,
            "unhandledPodGroupsTotalCount": total,
        }))
    }

    /// An entry has room for one reason that is not a node's own.
    fn no_scale_down(&mut self, now: Time, engine: &Engine) -> Vec<Value> {
        let (mut of_cluster, mut of_nodes) = (BTreeMap::new(), Vec::new());
        for (node, reason) in engine.stay_reasons() {
            match messages::stay(&reason) {
                Some(Stay::OfCluster(message)) => drop(of_cluster.insert(hash_of(&message), message)),
                Some(Stay::OfNode(message)) => of_nodes.push((hash_of(&(node, &message)), (node, message))),
                None => {}
            }
        }
        let (nodes, total) = self.nodes.due(now, of_nodes);
        let why = |(node, reason): (&Name, _)| {
            Some(json!({"node": shapes::node(engine, engine.fleet.node(node)?), "reason": reason}))
        };
        let nodes: Vec<_> = nodes.into_iter().filter_map(why).collect();
        let reasons = self.cluster.due(now, of_cluster).0.into_iter().map(|reason| json!({"reason": reason}));
        reasons.chain((total > 0).then(|| json!({"nodes": nodes, "nodesTotalCount": total}))).collect()
    }
}

fn pod_groups(engine: &Engine) -> impl Iterator<Item = (u64, PodGroup<'_>)> {
    let mut groups = BTreeMap::new();
    // The pods of a class come together and share their reason, which is costly to put into words.
    let mut last = None::<(&Arc<WaitReason>, u64)>;
    for (pod, reason) in engine.demand.reasons() {
        let known = last.filter(|(last, _)| Arc::ptr_eq(last, reason));
        let (_, words) = *last.insert(known.unwrap_or_else(|| (reason, hash_of(&reason.to_string()))));
        let sample = &engine.snapshot.pod(pod).pod;
        let key = (&sample.key.namespace, sample.owner.as_ref().ok_or(&sample.key.name), words);
        groups.entry(key).or_insert(PodGroup { sample, count: 0, reason }).count += 1;
    }
    groups.into_iter().map(|(key, group)| (hash_of(&key), group))
}

/// The groups whose nodes the pod does not fit, and those that cannot grow.
fn sort_out(obstacles: &[(Name, Obstacle)]) -> (Whys, Whys) {
    let (mut rejected, mut skipped) = (Vec::new(), Vec::new());
    for of_group in obstacles.chunk_by(|(a, _), (b, _)| a == b) {
        let (group, first) = &of_group[0];
        match messages::rejected(first) {
            Some(message) => rejected.push((group.clone(), message)),
            None => skipped.push((group.clone(), messages::skipped(of_group.iter().map(|(_, obstacle)| obstacle)))),
        }
    }
    (rejected, skipped)
}

/// Why no group is created for the pod.
fn not_created(engine: &Engine, reason: &WaitReason) -> BTreeSet<Message> {
    let of_unborn = |(group, obstacle): &(Name, Obstacle)| {
        let recipe = engine.fleet.find_group(group).filter(|group| group.unborn)?.recipe.as_ref()?;
        messages::not_created(&recipe.zone, obstacle)
    };
    match reason {
        WaitReason::Class(class, fault) => [messages::class_fault(class, fault)].into(),
        _ => reason.obstacles().iter().filter_map(of_unborn).collect(),
    }
}

fn whys(engine: &Engine, whys: &Whys) -> Vec<Value> {
    let why = |(group, reason): &(Name, _)| json!({"mig": shapes::mig(engine, group), "reason": reason});
    whys.iter().take(MAX_MIGS).map(why).collect()
}
