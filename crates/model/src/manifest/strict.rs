//! Checks that only make sense offline, where a slip can still be refused instead of worked around.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::buffer::BufferSpecObject;
use crate::capacity_quota::QuotaSpec;
use crate::cloud_quota::CloudQuotaSpec;
use crate::compute_class::ClassSpecObject;
use crate::well_known::{AT, ENFORCEMENT, PODS_PER_SECOND, SCHEDULE, TIME_ZONE, UNTIL};
use crate::{Kind, NodeGroupSpec, Problem, Standby};

const TOP_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const METADATA_FIELDS: [&str; 15] = [
    "name",
    "generateName",
    "namespace",
    "selfLink",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "labels",
    "annotations",
    "ownerReferences",
    "finalizers",
    "managedFields",
];
const ANNOTATIONS: [&str; 6] = [AT, UNTIL, PODS_PER_SECOND, ENFORCEMENT, SCHEDULE, TIME_ZONE];
/// Kinds of other projects that share an API group with CapacityQuota.
const NEIGHBOURS: [&str; 1] = ["ProvisioningRequest"];

/// `None` for a kind that has no bearing. What looks like one of our own kinds, slightly off, is an error.
pub(super) fn kind_of(api_version: &str, name: &str) -> Result<Option<Kind>, Problem> {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let found = Kind::find(api_version, name);
    if let Some(kind) = found.filter(|kind| kind.versions().contains(&version)) {
        return Ok(Some(kind));
    }
    // Other projects have a NodeGroup of their own, but none has our other kinds, and a CRD's group has a dot.
    let misplaced = Kind::ALL.iter().copied().find(|kind| {
        kind.name().eq_ignore_ascii_case(name.trim())
            && (matches!(kind, Kind::CapacityQuota | Kind::CapacityBuffer | Kind::ComputeClass)
                || kind.group() == group
                || !group.contains('.')
                || group.contains("plimsoll"))
    });
    if let Some(kind) = misplaced.filter(|kind| kind.name() != name) {
        return Err(Problem::new(&["kind"], format!("there is no kind {name:?}; did you mean {kind}?")));
    }
    if let Some(kind) = found.or(misplaced) {
        let cause = format!("{api_version:?} is not served; a {kind} is {}", kind.api_version());
        return Err(Problem::new(&["apiVersion"], cause));
    }
    // GKE keeps many other kinds beside ComputeClass.
    let ours =
        Kind::ALL.iter().filter(|&&kind| kind.is_custom() && kind != Kind::ComputeClass && kind.group() == group);
    let alike = |kind: &&Kind| kind.name().bytes().zip(name.bytes()).filter(|(a, b)| a.eq_ignore_ascii_case(b)).count();
    match ours.rev().max_by_key(alike) {
        Some(kind) if !NEIGHBOURS.contains(&name) => {
            Err(Problem::new(&["kind"], format!("{group} has no kind {name:?}; did you mean {kind}?")))
        }
        _ => Ok(None),
    }
}

/// Refuses fields that one of our own kinds does not have, and unknown annotations of ours on any kind.
pub(super) fn check_fields(kind: Kind, object: &Value) -> Result<(), Problem> {
    let keys =
        |value: &Value| value.as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect::<Vec<_>>();
    let ours = |key: &&String| {
        key.starts_with("plimsoll.dev/") && ANNOTATIONS.iter().chain(&Standby::ANNOTATIONS).all(|known| known != key)
    };
    if let Some(key) = keys(&object["metadata"]["annotations"]).iter().find(ours) {
        let cause = format!("unknown annotation; there are {}", ANNOTATIONS.join(", "));
        return Err(Problem::new(&["metadata", "annotations", key], cause));
    }
    let in_spec = match kind {
        Kind::CapacityQuota => first_unknown::<QuotaSpec>(&object["spec"]),
        Kind::ComputeClass => first_unknown::<ClassSpecObject>(&object["spec"]),
        Kind::CapacityBuffer => first_unknown::<BufferSpecObject>(&object["spec"]),
        Kind::CloudQuota => first_unknown::<CloudQuotaSpec>(&object["spec"]),
        Kind::NodeGroup => first_unknown::<NodeGroupSpec>(&object["spec"]),
        _ => return Ok(()),
    };
    let stranger = |value: &Value, known: &[&str]| keys(value).into_iter().find(|key| !known.contains(&key.as_str()));
    let path = (stranger(object, &TOP_FIELDS).map(|key| vec![key]))
        .or_else(|| stranger(&object["metadata"], &METADATA_FIELDS).map(|key| vec!["metadata".to_owned(), key]))
        .or(in_spec);
    path.map_or(Ok(()), |path| Err(Problem { path, cause: "unknown field".to_owned() }))
}

fn first_unknown<Spec: DeserializeOwned>(spec: &Value) -> Option<Vec<String>> {
    let mut first = None;
    // Any other fault is reported, with its own path, when the object is decoded.
    let _: Result<Spec, _> = serde_ignored::deserialize(spec, |path| {
        first.get_or_insert_with(|| steps(&path));
    });
    first
}

fn steps(path: &serde_ignored::Path<'_>) -> Vec<String> {
    use serde_ignored::Path;
    let (parent, step) = match path {
        Path::Root => return vec!["spec".to_owned()],
        Path::Seq { parent, index } => (parent, Some(index.to_string())),
        Path::Map { parent, key } => (parent, Some(key.clone())),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => (parent, None),
    };
    steps(parent).into_iter().chain(step).collect()
}
