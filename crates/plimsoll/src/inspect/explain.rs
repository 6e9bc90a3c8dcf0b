//! `plimsoll explain`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use plimsoll_model::{Condition, Key, Kind, Name};
use plimsoll_plan::{Details, Explanation, GroupVerdict, Preview, Subject, explain};
use plimsoll_sim::{Scenario, simulate};

use super::plan::write_waiting;
use super::source::{DEFAULT_NAMESPACE, Reading, Source};
use super::{Format, Out, bullets};
use crate::flags::{Autoscaling, CatalogFile};
use crate::report::{table, whole_table};
use crate::simulate::{Input, Timing};

/// Each kind that can be explained, with its names other than kubectl's singular and plural.
const KINDS: [(Kind, &[&str]); 9] = [
    (Kind::Pod, &["po"]),
    (Kind::Node, &["no"]),
    (Kind::CapacityQuota, &["cq", "quota", "quotas"]),
    (Kind::ComputeClass, &["cc", "ccs", "class", "classes"]),
    (Kind::CapacityBuffer, &["cb", "buffer", "buffers"]),
    (Kind::Deployment, &["deploy"]),
    (Kind::ReplicaSet, &["rs"]),
    (Kind::StatefulSet, &["sts"]),
    (Kind::Job, &[]),
];

#[derive(Args, Debug)]
#[command(mut_group("Timing", |group| group.requires("simulate").conflicts_with("Source")))]
pub struct ExplainCommand {
    /// pod, node, quota (cq), class (cc), buffer (cb), or a workload such as deployment, for its pod that is worst off
    #[arg(value_name = "KIND[/NAME]")]
    kind: String,
    /// The name, if it is not given after a slash
    name: Option<String>,
    /// The namespace of a pod, buffer or workload [default: that of the context]
    #[arg(short, long, value_name = "NAME", value_parser = crate::flags::dns_label)]
    namespace: Option<String>,
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    catalog: CatalogFile,
    /// Look at the end of a simulation of these manifests instead of a cluster
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "Source", help_heading = "Simulation")]
    simulate: Vec<PathBuf>,
    #[command(flatten, next_help_heading = "Simulation")]
    timing: Timing,
    #[command(flatten)]
    autoscaling: Autoscaling,
}

fn parse_target(kind: &str, name: Option<&str>) -> Result<(Kind, Name), String> {
    let (word, name) = match (kind.split_once('/'), name) {
        (Some((word, name)), None) if !name.is_empty() => (word, name),
        (None, Some(name)) => (kind, name),
        _ => return Err("name one object, as in `explain pod/web-0` or `explain pod web-0`".to_owned()),
    };
    if name.contains('/') {
        return Err(format!("{name:?} is not a name; give the namespace with -n"));
    }
    // kubectl also takes a kind with its group, and `-o name` prints it that way.
    let short = word.split('.').next().unwrap_or(word).to_ascii_lowercase();
    let is_named = |(kind, more): &&(Kind, &[&str])| {
        kind.name().eq_ignore_ascii_case(&short) || kind.plural() == short || more.contains(&short.as_str())
    };
    let unknown = || {
        format!(
            "{word:?} cannot be explained; there are pod, node, quota, class, buffer, deployment, replicaset, statefulset and job"
        )
    };
    KINDS.iter().find(is_named).map(|&(kind, _)| (kind, name.into())).ok_or_else(unknown)
}

impl ExplainCommand {
    pub fn execute(self) -> crate::Outcome {
        let (kind, name) = parse_target(&self.kind, self.name.as_deref())?;
        let settings = self.autoscaling.settings();
        let (mut engine, now, assumptions, namespace) = if self.simulate.is_empty() {
            let catalog = self.catalog.load()?;
            let Reading { mut survey, what_if, namespace } = self.source.read(&catalog, &settings)?;
            what_if.map(|manifests| survey.suppose(manifests, &catalog)).transpose()?;
            let preview = Preview::run(survey, settings);
            (preview.engine, preview.now, preview.assumptions, namespace)
        } else {
            let mut scenario = Input { paths: self.simulate, catalog: self.catalog }.read(Scenario::new)?;
            let options = self.timing.options(&mut scenario, settings)?;
            let outcome = simulate(scenario, options)?;
            let ended = outcome.ended();
            (outcome.engine, ended, Vec::new(), DEFAULT_NAMESPACE.into())
        };
        let key = Key::new(self.namespace.map_or(namespace, Name::from), name);
        let subject = match kind {
            Kind::Pod => Subject::Pod(key),
            Kind::Node => Subject::Node(key.name),
            Kind::CapacityQuota => Subject::Quota(key.name),
            Kind::ComputeClass => Subject::Class(key.name),
            Kind::CapacityBuffer => Subject::Buffer(key),
            _ => Subject::Workload(kind, key),
        };
        self.output.print(&Explanation { assumptions, ..explain(&mut engine, now, &subject)? }, write)
    }
}

fn write(out: &mut Out, explanation: &Explanation) -> io::Result<()> {
    let Explanation { kind, namespace, name, summary, remedy, details, assumptions, .. } = explanation;
    writeln!(out, "{kind} {} {summary}", Key::new(namespace.clone(), name.clone()))?;
    remedy.iter().try_for_each(|remedy| writeln!(out, "Smallest change: {remedy}"))?;
    match details {
        Details::Pod { event, groups } => {
            write_obstacles(out, groups)?;
            event.iter().try_for_each(|event| writeln!(out, "\nEvent: {event}"))?;
        }
        Details::Node { pods, .. } => {
            let rows = pods.iter().map(|pod| {
                let fate = pod
                    .block
                    .as_ref()
                    .map_or(pod.fate.clone(), |block| format!("{block}; if evicted, it {}", pod.fate));
                [pod.pod.clone(), fate]
            });
            whole_table(out, ["POD", "IF THE NODE GOES"], rows.collect())?;
        }
        Details::Class { status, priorities, waiting } => {
            let rows = priorities.iter().map(|priority| {
                let (nodes, on_order) = (priority.nodes.to_string(), priority.on_order.to_string());
                let held_by = priority.held_by.clone().unwrap_or("nothing".to_owned());
                [priority.identifier.clone(), priority.rule.clone(), nodes, on_order, held_by]
            });
            whole_table(out, ["PRIORITY", "RULE", "NODES", "ON ORDER", "HELD BY"], rows.collect())?;
            write_conditions(out, status.iter().flat_map(|status| &status.conditions))?;
            write_waiting(out, waiting)?;
        }
        Details::Buffer { status, target, rooms, groups } => {
            bullets(out, "Target", target)?;
            let rows = rooms.iter().map(|room| {
                let (node, group) =
                    (room.node.as_deref().unwrap_or("new nodes"), room.group.as_deref().unwrap_or("none"));
                [&room.units.to_string(), node, group, room.state].map(str::to_owned)
            });
            table(out, ["UNITS", "ON", "GROUP", "STATE"], rows.collect())?;
            write_obstacles(out, groups)?;
            write_conditions(out, status.iter().flat_map(|status| &status.conditions))?;
        }
        Details::Quota { status, groups, waiting } => {
            let figures = status.iter().flat_map(|status| &status.summary);
            let rows =
                figures.map(|figures| [figures.used.clone(), figures.on_order.clone(), figures.remaining.clone()]);
            table(out, ["USED", "ON ORDER", "LEFT"], rows.collect())?;
            let rows = groups.iter().map(|group| [group.group.to_string(), group.remedy.clone().unwrap_or_default()]);
            table(out, ["GROUP AT THE LIMIT", "FOR ONE MORE NODE"], rows.collect())?;
            write_waiting(out, waiting)?;
        }
    }
    bullets(out, "Assumed", assumptions)
}

fn write_obstacles(out: &mut Out, groups: &[GroupVerdict]) -> io::Result<()> {
    table(out, ["GROUP", "OBSTACLE"], groups.iter().map(|g| [g.group.to_string(), g.obstacle.clone()]).collect())
}

fn write_conditions<'a>(out: &mut Out, conditions: impl Iterator<Item = &'a Condition>) -> io::Result<()> {
    let rows = conditions.map(|condition| {
        let status = if condition.status { "True" } else { "False" };
        [condition.kind, status, condition.reason, &condition.message].map(str::to_owned)
    });
    whole_table(out, ["CONDITION", "STATUS", "REASON", "MESSAGE"], rows.collect())
}
