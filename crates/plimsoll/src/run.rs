//! `plimsoll run`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use plimsoll_api::Client;
use plimsoll_cloud::Provider;
use plimsoll_cloud::fake::{Fake, Latencies};
use plimsoll_controller::{Controller, VisibilityFile, listen};
use plimsoll_model::{Menu, parse_duration};
use tracing::info;

use crate::Outcome;
use crate::flags::{Autoscaling, CatalogFile, Election, ForeignFlags, Status, dns_label};
use crate::inspect::{Cluster, dry_run};
use crate::provider::{CloudFlags, CloudProvider, CloudReader, Opened, Workload, Zones};
use crate::service::{shutdown_signal, start_logging};

#[derive(Args, Debug)]
pub struct Run {
    /// Where machines come from
    #[arg(long, value_name = "NAME", required_unless_present = "dry_run")]
    cloud_provider: Option<CloudProvider>,
    /// Log what would be done, and write nothing; with no provider, groups are inferred from the nodes' labels
    #[arg(long)]
    dry_run: bool,
    /// The cluster; by default $KUBECONFIG, ~/.kube/config or the pod's service account
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Where the Lease, the order book and plimsoll-control are kept; all replicas must agree
    #[arg(long, value_name = "NAME", default_value = "kube-system", value_parser = dns_label)]
    namespace: String,
    /// Where /health-check and /metrics are served
    #[arg(long, value_name = "[HOST]:PORT", default_value = ":8085")]
    address: String,
    /// With the fake provider, how long a machine takes to become a Node
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = parse_duration)]
    cold_start: Duration,
    /// With the fake provider, how long a suspended machine takes to run again
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = parse_duration)]
    resume: Duration,
    #[command(flatten)]
    zones: Zones,
    /// Append decisions and their reasons to this file as JSON lines; - is standard output
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    visibility_log: Option<PathBuf>,
    #[command(flatten)]
    catalog: CatalogFile,
    #[command(flatten)]
    cloud: CloudFlags,
    #[command(flatten)]
    status: Status,
    #[command(flatten)]
    election: Election,
    #[command(flatten)]
    autoscaling: Autoscaling,
    #[command(flatten)]
    foreign: ForeignFlags,
}

impl Run {
    pub fn execute(self) -> Outcome {
        start_logging();
        give_memory_back_at_once();
        // The engine has this thread to itself; one more is plenty for decoding and calls, on any size of host.
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?.block_on(self.start())
    }

    async fn start(self) -> Outcome {
        let (settings, election) = (self.autoscaling.settings(), self.election.settings()?);
        self.foreign.notes.iter().for_each(|note| info!("{note}"));
        let visibility = self.visibility_log.as_deref().map(open_visibility_log).transpose()?;
        let shutdown = shutdown_signal()?;
        let client = Client::connect(self.kubeconfig.as_deref()).await?;
        let listener = listen(&self.address).await?;
        let workload = Workload { kubeconfig: self.kubeconfig.as_deref(), context: None };
        let Some(provider) = self.cloud_provider.filter(|_| !self.dry_run) else {
            let menu = Menu { catalog: self.catalog.load()?, zones: self.zones.names };
            let reader = CloudReader::open(self.cloud_provider, &self.cloud, workload, menu, &settings).await?;
            return dry_run(Cluster::watch(&client, reader, &self.namespace), settings, listener, shutdown).await;
        };
        let provider = provider.open(&self.cloud, workload, &self.catalog.load()?, &settings).await?;
        let mut controller = Controller {
            client: client.clone(),
            settings,
            election,
            namespace: self.namespace,
            listener,
            reporting: self.status.settings(),
            visibility,
        };
        match provider {
            Opened::Aws(provider) => control(controller, *provider, shutdown).await,
            Opened::Gce(provider) => control(controller, *provider, shutdown).await,
            Opened::ClusterApi(provider) => control(controller, *provider, shutdown).await,
            Opened::ExternalGrpc(provider) => control(controller, *provider, shutdown).await,
            Opened::Fake => {
                let latencies = Latencies { cold_start: self.cold_start, resume: self.resume };
                let nodes = &mut controller.settings.nodes;
                (nodes.cold_start_guess, nodes.resume_guess) = (self.cold_start, self.resume);
                let fake = Fake::start(client, self.catalog.load()?, self.zones.names, latencies);
                control(controller, fake, shutdown).await
            }
        }
    }
}

fn open_visibility_log(path: &Path) -> Result<VisibilityFile, String> {
    let file = if path == "-" { VisibilityFile::new(io::stdout()) } else { VisibilityFile::append_to(path) };
    file.map_err(|error| format!("--visibility-log {}: {error}", path.display()))
}

async fn control(controller: Controller, provider: impl Provider, shutdown: impl Future<Output = ()>) -> Outcome {
    let address = controller.listener.local_addr()?;
    info!("Plimsoll {} is running; its health check is on {address}", env!("CARGO_PKG_VERSION"));
    controller.run(provider, shutdown).await;
    Ok(())
}

/// The allocator would sit on the garbage of the first lists, which is more than all that is kept of them.
fn give_memory_back_at_once() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    mimalloc::option_set(mimalloc::sys::mi_option_page_full_retain, 0);
}
