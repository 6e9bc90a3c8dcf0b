//! The status of each ComputeClass.

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_model::{
    ClassSpec, ClassStatus, CloudErrorKind, ComputeClass, Condition, Menu, Name, Priority, PriorityStatus,
    ResourceInfo, Resources, Time,
};

use super::{Niche, matching};
use crate::book::Backoff;
use crate::fleet::{Fleet, GroupState};
use crate::purchase::Supply;
use crate::reason::joined;
use crate::{Action, ClassBar};

const REPORT_AFTER: Duration = Duration::from_secs(1);
const LAST_RESORT: &str = "ScaleUpAnyway";
/// In one message.
const MAX_NAMES: usize = 100;

#[derive(Debug, Default)]
pub(crate) struct Statuses {
    /// With the uid of the class.
    reported: BTreeMap<Name, (Name, ClassStatus)>,
    pub due: Option<Time>,
}

/// A condition's type, status, reason and message.
type Finding = (&'static str, bool, &'static str, String);

/// A group of the class.
struct Member<'a> {
    group: &'a GroupState,
    /// Its nodes, and those with its orders.
    sizes: [u32; 2],
    backoff: Option<&'a Backoff>,
}

impl Statuses {
    pub fn touch(&mut self, now: Time) {
        self.due.get_or_insert(now + REPORT_AFTER);
    }

    pub fn last(&self, class: &str) -> Option<&ClassStatus> {
        self.reported.get(class).map(|(_, status)| status)
    }

    pub fn report(&mut self, supply: Supply<'_>, out: &mut Vec<Action>) {
        if self.due.take_if(|due| *due <= supply.now).is_none() {
            return;
        }
        let (fleet, failures) = (supply.fleet, supply.failures());
        self.reported.retain(|name, (uid, _)| fleet.classes().get(name).is_some_and(|class| class.uid == *uid));
        let mut members = BTreeMap::<&Name, Vec<Member<'_>>>::new();
        // A group that could merely be created adds nothing to a status, unless it shares in a failure.
        let backed_off = supply.orders.failures(supply.now).any(|(_, backoff)| supply.now < backoff.until);
        let groups: Vec<_> = if backed_off { fleet.groups().collect() } else { fleet.groups_in_use().collect() };
        for (name, group) in groups {
            let Some(class) = &group.rank.class else { continue };
            let backoff = failures.of(name, group).filter(|backoff| supply.now < backoff.until);
            let sizes = [group.registered(), supply.ledger.size_of(name)];
            members.entry(class).or_default().push(Member { group, sizes, backoff });
        }
        for class in fleet.classes().iter() {
            let last = self.last(&class.name);
            let members: Vec<_> = members.get(&class.name).into_iter().flatten().collect();
            let status = status(supply.now, class, &members, fleet, last);
            if last != Some(&status) {
                out.push(Action::ClassStatus { name: class.name.clone(), status: status.clone() });
                self.reported.insert(class.name.clone(), (class.uid.clone(), status));
            }
        }
    }
}

fn status(
    now: Time,
    class: &ComputeClass,
    members: &[&Member<'_>],
    fleet: &Fleet,
    last: Option<&ClassStatus>,
) -> ClassStatus {
    let date = |findings: Vec<Finding>, last: Option<&[Condition]>| {
        let condition = |(kind, status, reason, message): Finding| {
            let before = match last {
                Some(last) => last.iter().find(|c| c.kind == kind).map(|c| (c.status, c.last_transition_time)),
                None => class.transitions.iter().find(|stored| stored.0 == kind).map(|stored| (stored.1, stored.2)),
            };
            Condition::new(kind, status, reason, message, class.generation, now, before)
        };
        findings.into_iter().map(condition).collect::<Vec<_>>()
    };
    let mut faults = Vec::from_iter(
        class.spec.as_ref().err().map(|problem| ("CrdMisconfigured", true, "InvalidSpec", problem.to_string())),
    );
    let mut notes = Vec::new();
    let mut priority_statuses = Vec::new();
    if let Ok(spec) = &class.spec {
        let indexes = (0..spec.priorities.len()).map(Some).chain(spec.scale_up_anyway.then_some(None));
        let mut broken = Vec::new();
        for index in indexes {
            let own: Vec<_> = members
                .iter()
                .copied()
                .filter(|m| m.group.rank.priority == index && m.group.rank.bar.is_none())
                .collect();
            let identifier = index.map_or(LAST_RESORT.to_owned(), |index| index.to_string());
            let rule = index.map(|index| &spec.priorities[index]);
            let fault = rule.and_then(|rule| {
                rule_fault(&class.name, spec, rule, members, own.iter().any(|m| !m.group.unborn), fleet)
            });
            broken.extend(
                fault.as_ref().map(|(_, _, reason, message)| (*reason, format!("priorities[{identifier}]: {message}"))),
            );
            let findings =
                fault.into_iter().chain(provisioning(&own)).chain(minimum(rule.map_or(0, |rule| rule.min_nodes), &own));
            let before =
                last.iter().flat_map(|last| &last.priority_statuses).find(|status| status.identifier == identifier);
            let conditions = date(findings.collect(), Some(before.map_or(&[], |status| &status.conditions)));
            priority_statuses.push(PriorityStatus { identifier, conditions, resource_info: resources(&own) });
        }
        faults.extend(broken.first().map(|&(reason, _)| {
            ("RuleMisconfigured", true, reason, some_of(broken.iter().map(|(_, text)| text), "; "))
        }));
        faults.extend(class_fault(spec, members, fleet.menu()));
        let misfits = |bar| members.iter().filter(move |m| m.group.rank.bar == Some(bar)).map(|m| &m.group.spec.name);
        let never = |reason, bar: ClassBar| {
            misfits(bar).next().map(|_| {
                (
                    "NodepoolMisconfigured",
                    true,
                    reason,
                    format!("{} will never grow: {bar}", some_of(misfits(bar), ", ")),
                )
            })
        };
        match never("NodepoolWillNeverScaleUp", ClassBar::MarksMissing) {
            Some(fault) => faults.push(fault),
            None => notes.extend(never("NoRuleMatching", ClassBar::NoPriority)),
        }
        if !spec.unhonoured.is_empty() {
            let message = format!("The provider cannot honour {}", some_of(spec.unhonoured.iter(), ", "));
            notes.push(("FieldsNotHonoured", true, "UnsupportedByProvider", message));
        }
        notes.extend(minimum(spec.min_nodes, members));
    }
    let health = (
        "Health",
        faults.is_empty(),
        "Health",
        if faults.is_empty() { "Crd is healthy." } else { "Crd is not healthy." }.to_owned(),
    );
    let findings = [health].into_iter().chain(faults).chain(notes).collect();
    ClassStatus {
        conditions: date(findings, last.map(|last| &last.conditions[..])),
        priority_statuses,
        resource_info: resources(members),
    }
}

fn some_of<T: std::fmt::Display>(items: impl Iterator<Item = T>, separator: &str) -> String {
    let items: Vec<_> = items.collect();
    let more = if items.len() > MAX_NAMES { format!(" and {} more", items.len() - MAX_NAMES) } else { String::new() };
    joined(items.iter().take(MAX_NAMES), separator) + &more
}

fn class_fault(spec: &ClassSpec, members: &[&Member<'_>], menu: Option<&Menu>) -> Option<Finding> {
    let (reason, message) = match &spec.creation_barred_by {
        _ if spec.auto_creation && menu.is_none() => {
            ("NapCannotBeEnabled", "The provider cannot create node groups".to_owned())
        }
        Some(field) if spec.auto_creation => {
            ("NapCannotBeEnabled", format!("No group is created, because {field} cannot be honoured"))
        }
        _ if spec.priorities.is_empty() && !spec.scale_up_anyway => {
            ("NoRuleMatching", "It has no priorities, and whenUnsatisfiable is DoNotScaleUp".to_owned())
        }
        _ if !spec.auto_creation && members.iter().all(|member| member.group.rank.bar.is_some()) => {
            ("NapDisabledAndNoMatchingNodegroups", "No node group matches it, and auto-creation is off".to_owned())
        }
        _ => return None,
    };
    Some(("CrdMisconfigured", true, reason, message))
}

fn rule_fault(
    class: &Name,
    spec: &ClassSpec,
    rule: &Priority,
    members: &[&Member<'_>],
    has_group: bool,
    fleet: &Fleet,
) -> Option<Finding> {
    let missing = rule.nodepools.iter().find(|name| members.iter().all(|member| member.group.spec.name != **name));
    if let Some(name) = missing {
        return Some((
            "RuleMisconfigured",
            true,
            "NodePoolNotExist",
            format!("no group {name} has this class's label"),
        ));
    }
    let menu = fleet.menu().filter(|_| spec.auto_creation && !has_group && rule.nodepools.is_empty())?;
    let types = &menu.catalog.machine_types;
    let has_family = |family: &Name| types.iter().any(|(name, machine)| machine.family(name) == family);
    let (reason, message) = match (&rule.creation_barred_by, &rule.machine_type, &rule.machine_family) {
        (Some(field), ..) => {
            ("UnavailableMachineType", format!("no group is created, because {field} cannot be honoured"))
        }
        (_, Some(name), _) if !types.contains_key(name) => {
            ("MachineTypeNotFound", format!("there is no machine type {name}"))
        }
        (_, _, Some(family)) if !has_family(family) => {
            ("MachineFamilyNotFound", format!("there is no machine family {family}"))
        }
        _ if !rule.zones.is_empty() && !rule.zones.iter().any(|zone| menu.zones.contains(zone)) => (
            "LocationNotEnabledForAutoprovisioning",
            format!("groups can be created only in {}", joined(&menu.zones, ", ")),
        ),
        _ if Niche::can_create(rule, menu) || is_on_offer(class, rule, fleet) => {
            return None;
        }
        _ => ("NoSuitableMachineExists", "no machine type meets it".to_owned()),
    };
    Some(("RuleMisconfigured", true, reason, message))
}

/// Whether some pod has led to a group that could be created for the priority.
fn is_on_offer(class: &Name, rule: &Priority, fleet: &Fleet) -> bool {
    let mut unborn = fleet.groups().filter(|(_, group)| group.unborn && group.rank.class.as_ref() == Some(class));
    unborn.any(|(name, group)| group.spec.template.as_ref().is_some_and(|node| matching::matches(rule, name, node)))
}

fn provisioning(members: &[&Member<'_>]) -> impl Iterator<Item = Finding> {
    let coming: u32 = members.iter().map(|member| member.sizes[1].saturating_sub(member.sizes[0])).sum();
    let progress = (coming > 0)
        .then(|| ("NodeProvisioningInProgress", true, "PodPending", format!("Nodes on their way: {coming}")));
    let trouble =
        members.iter().filter_map(|member| member.backoff).max_by_key(|backoff| backoff.failed_at).map(|last| {
            let whole = members.iter().all(|member| member.backoff.is_some());
            let reason = match last.error.kind {
                CloudErrorKind::Stockout => "OutOfResources",
                CloudErrorKind::Quota => "QuotaExceeded",
                CloudErrorKind::Other => "InternalError",
            };
            let message = format!("{}; it is tried again at {}", last.error, last.until.whole_seconds());
            (if whole { "ProvisioningSuspended" } else { "ProvisioningConstrained" }, true, reason, message)
        });
    progress.into_iter().chain(trouble)
}

fn minimum(wanted: u32, members: &[&Member<'_>]) -> Vec<Finding> {
    let [nodes, ordered] = [0, 1].map(|which| members.iter().map(|member| member.sizes[which]).sum::<u32>());
    let reason = match wanted {
        0 => return Vec::new(),
        _ if nodes >= wanted => "ProvisioningComplete",
        _ if ordered >= wanted => "ProvisioningInProgress",
        _ => "ProvisioningFailed",
    };
    let message = format!(
        "{} of {wanted} nodes are there, and {} more on order",
        nodes.min(wanted),
        ordered.min(wanted).saturating_sub(nodes)
    );
    vec![
        ("MinCapacityProvisioning", nodes < wanted && ordered > nodes, reason, message.clone()),
        ("MinCapacityProvisioned", nodes >= wanted, reason, message),
    ]
}

fn resources(members: &[&Member<'_>]) -> Vec<ResourceInfo> {
    let mut totals = [Resources::default(), Resources::default()];
    for (member, template) in members.iter().filter_map(|member| Some((member, member.group.template.as_ref()?))) {
        totals.iter_mut().zip(member.sizes).for_each(|(total, nodes)| total.add(&template.capacity, nodes.into()));
    }
    let info = |name, unit, amount: fn(&Resources) -> i64| ResourceInfo {
        name,
        unit,
        current_count: amount(&totals[0]),
        target_count: amount(&totals[1]),
    };
    let gpus = Some(info("nvidia.com/gpu", "Cards", Resources::gpus))
        .filter(|gpus| gpus.target_count + gpus.current_count > 0);
    [info("cpu", "Cores", |total| total.cpu / 1000), info("memory", "GiB", |total| total.memory >> 30)]
        .into_iter()
        .chain(gpus)
        .collect()
}
