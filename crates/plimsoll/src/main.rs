//! The command line.

mod arguments;
mod flags;
mod inspect;
mod measured;
mod page;
mod progress;
mod provider;
mod quota;
mod report;
mod run;
mod service;
mod simulate;
mod size;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use plimsoll_model::{CAPACITY_BUFFER_CRD, CAPACITY_QUOTA_CRD, COMPUTE_CLASS_CRD, Catalog, NODE_GROUP_CRD};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome = Result<(), Box<dyn Error>>;

/// A Kubernetes node autoscaler that never crosses a limit
#[derive(Parser)]
#[command(name = "plimsoll", version, args_override_self = true, max_term_width = 120)]
enum Command {
    /// Run manifests on a built-in cluster and cloud, in virtual time
    Simulate(Box<simulate::Simulate>),
    /// Autoscale a live cluster
    Run(Box<run::Run>),
    /// Say what would be bought and removed now, and change nothing
    Plan(Box<inspect::PlanCommand>),
    /// Say why a pod waits, why a node stays, how a buffer stands, or what a quota or class holds back
    Explain(Box<inspect::ExplainCommand>),
    /// Size an active and a standby buffer, by formula or by searching a recorded workload
    Size(Box<size::Size>),
    /// Validate manifests, with no cluster
    Check(simulate::Input),
    /// Run or call the quota service for APIs
    #[command(subcommand)]
    Quota(Box<quota::Quota>),
    /// Print the CustomResourceDefinitions
    Crds,
    /// Print the built-in machine catalog
    Catalog,
    /// Print a script that completes commands and flags in a shell
    Completions { shell: Shell },
}

fn main() -> ExitCode {
    let outcome = match Command::parse_from(arguments::translate(std::env::args_os())) {
        Command::Simulate(command) => command.execute(),
        Command::Size(command) => command.execute(),
        Command::Check(input) => input.check(),
        Command::Run(command) => command.execute(),
        Command::Plan(command) => command.execute(),
        Command::Explain(command) => command.execute(),
        Command::Quota(command) => command.execute(),
        Command::Crds => {
            print(&[CAPACITY_QUOTA_CRD, CAPACITY_BUFFER_CRD, COMPUTE_CLASS_CRD, NODE_GROUP_CRD].join("---\n"))
        }
        Command::Catalog => print(Catalog::BUILT_IN),
        Command::Completions { shell } => print_completions(shell),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has seen all that it wants.
        Err(error)
            if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn print(text: &str) -> Outcome {
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn print_completions(shell: Shell) -> Outcome {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "plimsoll", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
