//! `plimsoll size --measured`: the times that a running Plimsoll has measured, from its order book.

use std::path::PathBuf;

use clap::Args;
use plimsoll_api::Client;
use plimsoll_controller::read_book;
use plimsoll_model::format_duration;

use crate::simulate::Timing;

#[derive(Args, Debug)]
#[group(skip)]
pub struct Measured {
    /// Use the cold start and resume times that Plimsoll has measured in a cluster; their flags stand for any it has not
    #[arg(long)]
    measured: bool,
    /// That cluster; by default $KUBECONFIG, ~/.kube/config or the pod's service account
    #[arg(long, value_name = "FILE", requires = "measured")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, instead of its current one
    #[arg(long, value_name = "NAME", requires = "measured")]
    context: Option<String>,
    /// The --namespace of `run`
    #[arg(long, value_name = "NAME", default_value = "kube-system", value_parser = crate::flags::dns_label)]
    #[arg(requires = "measured")]
    plimsoll_namespace: String,
}

impl Measured {
    pub fn apply(&self, timing: &mut Timing) -> crate::Outcome {
        if !self.measured {
            return Ok(());
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(Client::connect_in(self.kubeconfig.as_deref(), self.context.as_deref()))?;
        let latencies = runtime.block_on(read_book(&client, &self.plimsoll_namespace))?.latencies();
        if latencies.cold_start().or(latencies.resume()).is_none() {
            let namespace = &self.plimsoll_namespace;
            return Err(format!("no Plimsoll in namespace {namespace} has started or resumed a node yet").into());
        }
        for (what, measured, used) in [
            ("cold start", latencies.cold_start(), &mut timing.cold_start),
            ("resume", latencies.resume(), &mut timing.resume),
        ] {
            match measured {
                Some(time) => {
                    eprintln!("note: a {what} has lately taken {:.1}s", time.as_secs_f64());
                    *used = time.into();
                }
                None => eprintln!("note: no {what} has been measured, so it takes {}", format_duration(used.most())),
            }
        }
        Ok(())
    }
}
