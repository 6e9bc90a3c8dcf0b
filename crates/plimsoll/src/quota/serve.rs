//! `plimsoll quota serve`.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use plimsoll_api::Client;
use plimsoll_quota_server::{Fault, Settings, StoreAddress, TlsFiles, serve};

use tokio::runtime::Builder;

use super::PolicyFile;
use crate::service::{shutdown_signal, start_logging};

#[derive(Args)]
#[command(group = ArgGroup::new("store").required(true))]
pub struct Serve {
    #[command(flatten)]
    policy: PolicyFile,
    /// Where HTTP and gRPC are served; any address but loopback needs --token-file
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8480")]
    listen: SocketAddr,
    /// Keep usage in this directory, which serves one replica
    #[arg(long, value_name = "DIR", group = "store")]
    data: Option<PathBuf>,
    /// Keep usage in Redis or Valkey, which serves several: redis[s]://[USER:PASSWORD@]HOST:PORT/DB
    #[arg(long, value_name = "URL", group = "store", env = "PLIMSOLL_QUOTA_REDIS", hide_env_values = true)]
    redis: Option<String>,
    /// With this many keys in the store, a call that needs a new one gets 503
    #[arg(long, value_name = "COUNT", default_value = "1000000")]
    max_keys: NonZeroUsize,
    /// Callers' tokens, one on each line
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Tokens that may adjust limits, as lines of NAME TOKEN
    #[arg(long, value_name = "FILE")]
    admin_token_file: Option<PathBuf>,
    /// Serve TLS with this chain of certificates, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Hold Kubernetes pods to the policy: serve the admission webhook and run its controller
    #[arg(long)]
    pods: bool,
    /// The cluster; by default $KUBECONFIG, ~/.kube/config or the pod's service account
    #[arg(long, value_name = "FILE", requires = "pods")]
    kubeconfig: Option<PathBuf>,
    /// Threads that answer calls
    #[arg(long, value_name = "COUNT", default_value = "1")]
    threads: NonZeroUsize,
}

impl Serve {
    pub fn execute(self) -> Result<(), Fault> {
        start_logging();
        // The work-stealing scheduler runs a task as soon as it is woken, which costs a write for each answer.
        let mut runtime =
            if self.threads.get() == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
        runtime.worker_threads(self.threads.get()).enable_all().build()?.block_on(self.start())
    }

    async fn start(self) -> Result<(), Fault> {
        let shutdown = shutdown_signal()?;
        let store = self.data.map(StoreAddress::Directory).or(self.redis.map(StoreAddress::Redis));
        let settings = Settings {
            policy: self.policy.path,
            listen: self.listen,
            store: store.expect("the group of flags is required"),
            max_keys: self.max_keys.get(),
            token_file: self.token_file,
            admin_token_file: self.admin_token_file,
            tls: self.tls_cert.zip(self.tls_key).map(|(certificates, key)| TlsFiles { certificates, key }),
            cluster: if self.pods { Some(Client::connect(self.kubeconfig.as_deref()).await?) } else { None },
        };
        serve(settings, shutdown).await
    }
}
