//! The flags of `run` for what a replica reports, and when it leads.

use std::time::Duration;

use clap::Args;
use plimsoll_controller::{ElectionSettings, Reporting};

use super::names::object_name;
use super::{GoSwitch, positive_duration};

#[derive(Args, Debug)]
#[command(next_help_heading = "Status")]
pub struct Status {
    /// Keep a status ConfigMap, and send events about the whole cluster to it
    #[arg(long, go_switch = true)]
    write_status_configmap: bool,
    /// That ConfigMap's name
    #[arg(long, value_name = "NAME", default_value = "cluster-autoscaler-status", value_parser = object_name)]
    status_config_map_name: String,
    /// Give each node group metrics of its own
    #[arg(long, go_switch = false)]
    emit_per_nodegroup_metrics: bool,
}

impl Status {
    pub fn settings(self) -> Reporting {
        let status_config_map = self.write_status_configmap.then_some(self.status_config_map_name);
        Reporting { status_config_map, per_group_metrics: self.emit_per_nodegroup_metrics }
    }
}

#[derive(Args, Debug)]
#[command(next_help_heading = "Leader election")]
pub struct Election {
    /// Act only while holding the Lease
    #[arg(long, go_switch = true)]
    leader_elect: bool,
    /// The Lease's name
    #[arg(long, value_name = "NAME", default_value = "cluster-autoscaler", value_parser = object_name)]
    leader_elect_resource_name: String,
    /// How long a standby waits after the last renewal that it saw
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = positive_duration)]
    leader_elect_lease_duration: Duration,
    /// How long the leader goes on acting after its last renewal
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = positive_duration)]
    leader_elect_renew_deadline: Duration,
    /// The time between tries to take or renew the Lease
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = positive_duration)]
    leader_elect_retry_period: Duration,
}

impl Election {
    pub fn settings(self) -> Result<Option<ElectionSettings>, &'static str> {
        let settings = || {
            ElectionSettings::new(
                self.leader_elect_resource_name,
                self.leader_elect_lease_duration,
                self.leader_elect_renew_deadline,
                self.leader_elect_retry_period,
            )
        };
        self.leader_elect.then(settings).transpose()
    }
}
