//! The flags of the autoscaler, which several commands share.

mod foreign;
mod names;
mod purchase;
mod removal;
mod replica;

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args};
use plimsoll_engine::{
    BackoffSettings, ClusterLimits, CreationSettings, DemandSettings, NodeSettings, Settings, Total,
};
use plimsoll_model::manifest::{InputError, Source};
use plimsoll_model::well_known::{CPU, MEMORY};
use plimsoll_model::{Catalog, Name, parse_duration};

pub use self::foreign::ForeignFlags;
pub use self::names::dns_label;
use self::purchase::Purchase;
use self::removal::Removal;
pub use self::replica::{Election, Status};

/// Lets a switch be written as Go programs take it: `--flag`, `--flag=true` or `--flag=false`.
pub trait GoSwitch {
    fn go_switch(self, default: bool) -> Self;
}

impl GoSwitch for clap::Arg {
    fn go_switch(self, default: bool) -> Self {
        self.action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .default_value(if default { "true" } else { "false" })
            .value_name("BOOL")
            .value_parser(clap::builder::BoolishValueParser::new())
            .required(false)
            .hide_possible_values(true)
    }
}

/// The flags that shape decisions. They have Cluster Autoscaler's names and meanings.
#[derive(Args, Debug)]
#[command(next_help_heading = "Autoscaling")]
pub struct Autoscaling {
    /// The most nodes in the cluster; 0 is no limit
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    max_nodes_total: u32,
    /// The fewest and most cores in the cluster
    #[arg(long, value_name = "MIN:MAX", value_parser = |text: &str| total(CPU, 1000, text))]
    cores_total: Option<Total>,
    /// The least and most memory in the cluster, in GiB
    #[arg(long, value_name = "MIN:MAX", value_parser = |text: &str| total(MEMORY, 1 << 30, text))]
    memory_total: Option<Total>,
    /// The fewest and most GPUs of one type in the cluster; repeat it for other types
    #[arg(long, value_name = "TYPE:MIN:MAX", value_parser = gpu_total)]
    gpu_total: Vec<Total>,

    #[command(flatten)]
    purchase: Purchase,
    /// Create node groups for pods that name no ComputeClass
    #[arg(long, go_switch = false)]
    node_autoprovisioning_enabled: bool,
    /// Taint the groups that are created for a ComputeClass, as GKE does; its pods must then tolerate that
    #[arg(long, go_switch = false)]
    taint_compute_class_nodes: bool,
    /// Pods of a lower priority cause no purchase
    #[arg(long, value_name = "PRIORITY", default_value_t = -10, allow_negative_numbers = true)]
    expendable_pods_priority_cutoff: i32,
    /// Pods younger than this cause no purchase
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    new_pod_scale_up_delay: Duration,

    /// A taint that a node has only while it starts; repeatable
    #[arg(long, value_name = "KEY", alias = "ignore-taint")]
    startup_taint: Vec<Name>,
    /// The same for every taint whose key begins so; repeatable
    #[arg(long, value_name = "PREFIX")]
    startup_taint_prefix: Vec<Name>,
    /// A taint that some nodes have for a while, and new nodes do not; repeatable
    #[arg(long, value_name = "KEY")]
    status_taint: Vec<Name>,
    /// How long an ordered machine may take to register
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = positive_duration)]
    max_node_provision_time: Duration,
    /// How long a registered node may take to become ready
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = positive_duration)]
    max_node_startup_time: Duration,
    /// How long a group is left alone after its first failure; each further one doubles it
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = positive_duration)]
    initial_node_group_backoff_duration: Duration,
    /// The longest that a group is left alone
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = positive_duration)]
    max_node_group_backoff_duration: Duration,
    /// How long after its last failure a group's failures are forgotten
    #[arg(long, value_name = "DURATION", default_value = "3h", value_parser = positive_duration)]
    node_group_backoff_reset_timeout: Duration,

    #[command(flatten)]
    removal: Removal,
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|duration| duration.as_millis() > 0).ok_or("must be longer than zero".into())
}

fn total(resource: &str, unit: i64, range: &str) -> Result<Total, String> {
    let bound = |text: &str| Some(i64::from(text.parse::<u32>().ok()?) * unit);
    let bounds = range.split_once(':').and_then(|(min, max)| Some((bound(min)?, bound(max)?)));
    match bounds.ok_or("expected two whole numbers, such as 0:64")? {
        (min, max) if min > max => Err("the minimum is above the maximum".into()),
        (min, max) => Ok(Total { resource: resource.into(), min, max }),
    }
}

fn gpu_total(text: &str) -> Result<Total, String> {
    match text.split_once(':') {
        Some((kind, range)) if !kind.is_empty() && range.contains(':') => total(kind, 1, range),
        _ => Err("expected a type and two whole numbers, such as nvidia-tesla-t4:0:16".into()),
    }
}

impl Autoscaling {
    pub fn settings(self) -> Settings {
        Settings {
            limits: ClusterLimits {
                max_nodes: Some(self.max_nodes_total).filter(|&max| max > 0),
                totals: self.cores_total.into_iter().chain(self.memory_total).chain(self.gpu_total).collect(),
            },
            demand: DemandSettings {
                priority_cutoff: self.expendable_pods_priority_cutoff,
                new_pod_delay: self.new_pod_scale_up_delay,
            },
            purchase: self.purchase.settings(),
            creation: CreationSettings {
                for_classless_pods: self.node_autoprovisioning_enabled,
                taint_class_nodes: self.taint_compute_class_nodes,
            },
            nodes: NodeSettings {
                startup_taints: self.startup_taint,
                startup_taint_prefixes: self.startup_taint_prefix,
                status_taints: self.status_taint,
                provision_time: self.max_node_provision_time,
                startup_time: self.max_node_startup_time,
                ..NodeSettings::default()
            },
            removal: self.removal.settings(),
            backoff: BackoffSettings {
                initial: self.initial_node_group_backoff_duration,
                max: self.max_node_group_backoff_duration,
                reset: self.node_group_backoff_reset_timeout,
            },
            ..Settings::default()
        }
    }
}

#[derive(Args, Debug)]
pub struct CatalogFile {
    /// Machine types and prices for NodeGroups, instead of those that `plimsoll catalog` prints
    #[arg(long, value_name = "FILE")]
    machine_catalog: Option<PathBuf>,
}

impl CatalogFile {
    pub fn load(&self) -> Result<Catalog, InputError> {
        self.machine_catalog.as_ref().map_or_else(|| Ok(Catalog::built_in()), |path| Catalog::read(Source::open(path)?))
    }
}
