//! Choosing a cloud provider, and reading one without acting on it.

mod flags;

use std::error::Error;
use std::path::Path;

use clap::{Args, ValueEnum};
use plimsoll_api::Client;
use plimsoll_cloud::Provider;
use plimsoll_cloud::aws::Aws;
use plimsoll_cloud::clusterapi::ClusterApi;
use plimsoll_cloud::externalgrpc::{ExternalGrpc, GroupDefaults};
use plimsoll_cloud::fake::Fake;
use plimsoll_cloud::gce::Gce;
use plimsoll_engine::{Hold, Settings};
use plimsoll_model::{Catalog, Menu, Name};
use plimsoll_plan::{Cloud, Survey};

pub use self::flags::CloudFlags;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "lower")]
pub enum CloudProvider {
    /// Auto Scaling groups
    Aws,
    /// Compute Engine's managed instance groups
    Gce,
    /// Cluster API's MachineDeployments, MachineSets and MachinePools
    ClusterApi,
    /// A server of Cluster Autoscaler's gRPC protocol
    ExternalGrpc,
    /// Pretend machines, described by NodeGroup objects
    Fake,
}

#[derive(Args, Debug)]
pub struct Zones {
    /// With the fake provider, where groups can be created, besides the zones of its NodeGroups
    #[arg(long = "zones", value_name = "ZONE,...", value_delimiter = ',', value_parser = zone)]
    #[arg(default_value = "us-central1-a,us-central1-b,us-central1-c")]
    pub names: Vec<Name>,
}

fn zone(text: &str) -> Result<Name, &'static str> {
    crate::flags::dns_label(text).map(Name::from)
}

fn group_defaults(Settings { removal, nodes, .. }: &Settings) -> GroupDefaults {
    GroupDefaults {
        utilization_threshold: removal.utilization_threshold,
        gpu_utilization_threshold: removal.gpu_utilization_threshold,
        unneeded_time: removal.unneeded_time,
        unready_time: removal.unready_time.unwrap_or_default(),
        provision_time: nodes.provision_time,
    }
}

/// A provider that needs nothing more. The fake one still needs the cluster that it lives in.
pub enum Opened {
    Aws(Box<Aws>),
    Gce(Box<Gce>),
    ClusterApi(Box<ClusterApi>),
    ExternalGrpc(Box<ExternalGrpc>),
    Fake,
}

/// The cluster that is scaled.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub kubeconfig: Option<&'a Path>,
    pub context: Option<&'a str>,
}

impl CloudProvider {
    pub async fn open(
        self,
        flags: &CloudFlags,
        workload: Workload<'_>,
        catalog: &Catalog,
        settings: &Settings,
    ) -> Result<Opened, Box<dyn Error>> {
        let cloud = flags.settings(self, catalog, settings)?;
        Ok(match self {
            Self::Aws => Opened::Aws(Box::new(Aws::open(&cloud).await?)),
            Self::Gce => Opened::Gce(Box::new(Gce::open(&cloud, flags.regional).await?)),
            Self::ClusterApi => {
                let management = match cloud.cloud_config.as_deref() {
                    Some(kubeconfig) => Client::connect(Some(kubeconfig)).await,
                    None if flags.clusterapi_cloud_config_authoritative => Client::in_cluster(),
                    None => Client::connect_in(workload.kubeconfig, workload.context).await,
                };
                let management = management.map_err(|error| format!("the management cluster: {error}"))?;
                Opened::ClusterApi(Box::new(ClusterApi::new(management, &cloud)?))
            }
            Self::ExternalGrpc => {
                let config = cloud.cloud_config.ok_or("externalgrpc needs --cloud-config")?;
                Opened::ExternalGrpc(Box::new(ExternalGrpc::open(&config, group_defaults(settings), cloud.api_rate)?))
            }
            Self::Fake => Opened::Fake,
        })
    }
}

/// Where the read-only commands get node groups from: a provider, or else the nodes' labels.
pub struct CloudReader {
    pub provider: Option<Opened>,
    menu: Menu,
}

impl CloudReader {
    pub async fn open(
        provider: Option<CloudProvider>,
        flags: &CloudFlags,
        workload: Workload<'_>,
        menu: Menu,
        settings: &Settings,
    ) -> Result<Self, Box<dyn Error>> {
        let provider = match provider {
            Some(provider) => Some(provider.open(flags, workload, &menu.catalog, settings).await?),
            None => None,
        };
        Ok(Self { provider, menu })
    }

    /// A dump has no `client`, and the fake provider's groups are then among its objects.
    pub async fn complete(&self, survey: &mut Survey, client: Option<&Client>) -> Result<(), String> {
        let menu = &self.menu;
        match (&self.provider, client) {
            (Some(Opened::Aws(provider)), _) => survey.cloud = read(&**provider).await?,
            (Some(Opened::Gce(provider)), _) => survey.cloud = read(&**provider).await?,
            (Some(Opened::ClusterApi(provider)), _) => survey.cloud = read(&**provider).await?,
            (Some(Opened::ExternalGrpc(provider)), _) => survey.cloud = read(&**provider).await?,
            (Some(Opened::Fake), Some(client)) => {
                survey.cloud = read(&Fake::passive(client.clone(), menu.catalog.clone(), menu.zones.clone())).await?;
            }
            (Some(Opened::Fake) | None, _) => survey.infer_groups(menu),
        }
        Ok(())
    }
}

async fn read(provider: &impl Provider) -> Result<Cloud, String> {
    let unreadable = |error| Hold::Cloud(error).to_string();
    let (menu, groups) = (provider.menu().await.map_err(unreadable)?, provider.groups().await.map_err(unreadable)?);
    let quotas = provider.quotas().await.map_err(unreadable)?;
    let sizes = provider.sizes(groups.iter().map(|group| group.name.clone()).collect()).await;
    Ok(Cloud { groups, sizes: sizes.into_iter().collect(), quotas, menu, ..Cloud::default() })
}
