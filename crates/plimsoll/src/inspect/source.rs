//! The flags that say which cluster `plan` and `explain` look at.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Args;
use plimsoll_api::Client;
use plimsoll_engine::Settings;
use plimsoll_model::manifest::{self, Dump, Manifests};
use plimsoll_model::{Catalog, Menu, Name};
use plimsoll_plan::Survey;

use super::Cluster;
use crate::provider::{CloudFlags, CloudProvider, CloudReader, Workload, Zones};

pub const DEFAULT_NAMESPACE: &str = "default";

#[derive(Args, Debug)]
#[group(args = ["dump", "what_if", "kubeconfig", "context", "cloud_provider", "plimsoll_namespace"])]
pub struct Source {
    /// Read `kubectl get -o yaml` or `-o json` output instead of a cluster: a file, a folder or -; repeatable
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["kubeconfig", "context"])]
    dump: Vec<PathBuf>,
    /// Manifests to suppose applied: a file, a folder or -; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    what_if: Vec<PathBuf>,
    /// The cluster; by default $KUBECONFIG, ~/.kube/config or the pod's service account
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, instead of its current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Read node groups from this provider, instead of inferring them from the nodes' labels
    #[arg(long, value_name = "NAME")]
    cloud_provider: Option<CloudProvider>,
    #[command(flatten)]
    zones: Zones,
    /// The --namespace of `run`, whose order book and pause switch count when a provider is given
    #[arg(long, value_name = "NAME", default_value = "kube-system", value_parser = crate::flags::dns_label)]
    plimsoll_namespace: String,
    #[command(flatten)]
    cloud: CloudFlags,
}

pub struct Reading {
    pub survey: Survey,
    pub what_if: Option<Manifests>,
    /// That of the kubeconfig's context.
    pub namespace: Name,
}

impl Source {
    pub fn read(self, catalog: &Catalog, settings: &Settings) -> Result<Reading, Box<dyn Error>> {
        if [&self.dump, &self.what_if].iter().all(|paths| paths.iter().any(|path| path == Path::new("-"))) {
            return Err("standard input cannot be both the dump and the what-if manifests".into());
        }
        let what_if = (!self.what_if.is_empty()).then(|| read_what_if(&self.what_if)).transpose()?;
        let menu = Menu { catalog: catalog.clone(), zones: self.zones.names };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        runtime.block_on(async {
            let workload = Workload { kubeconfig: self.kubeconfig.as_deref(), context: self.context.as_deref() };
            let reader = CloudReader::open(self.cloud_provider, &self.cloud, workload, menu, settings).await?;
            if self.dump.is_empty() {
                let client = Client::connect_in(self.kubeconfig.as_deref(), self.context.as_deref()).await;
                let client = client.map_err(|error| format!("{error}; --dump reads a saved cluster instead"))?;
                let supposed = what_if.as_ref().map_or(&[][..], |manifests| &manifests.items);
                let survey = Cluster::watch(&client, reader, &self.plimsoll_namespace).survey(supposed).await?;
                return Ok(Reading { survey, what_if, namespace: client.default_namespace().into() });
            }
            let dump = Dump::open(&self.dump)?;
            if dump.objects.is_empty() {
                return Err("the dump has no nodes or pods; take it with `kubectl get nodes,pods -A -o json`".into());
            }
            let mut survey = Survey::of_dump(dump, SystemTime::now().into());
            reader.complete(&mut survey, None).await?;
            Ok(Reading { survey, what_if, namespace: DEFAULT_NAMESPACE.into() })
        })
    }
}

fn read_what_if(paths: &[PathBuf]) -> Result<Manifests, Box<dyn Error>> {
    let manifests = Manifests::read(manifest::Source::open_all(paths)?)?;
    if manifests.items.is_empty() {
        return Err("the what-if manifests have nothing that bears on autoscaling".into());
    }
    Ok(manifests)
}
