//! A pretend cloud for a cluster with no machines. NodeGroup objects describe its groups, and it stands in for the
//! kubelets of their nodes.

mod fleet;
mod kubelet;
mod machine;
mod options;
mod world;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use plimsoll_api::{Client, Error};
use plimsoll_model::well_known::ZONE;
use plimsoll_model::{
    Catalog, CloudError, Group, GroupSize, Kind, MachineRef, Menu, Name, OrderOutcome, Power, Recipe,
};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use self::fleet::Fleet;
use self::machine::Switch;
use self::world::World;
use crate::remote::{Cause, Fault, order_outcome};
use crate::{Failure, Provider, now};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// How long the cloud's machines take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Latencies {
    /// From an order to a Node.
    pub cold_start: Duration,
    /// From the call to a kubelet that works again.
    pub resume: Duration,
}

/// It reads the API server directly, never a cache, so another replica's order shows at once.
pub struct Fake {
    client: Client,
    catalog: Arc<Catalog>,
    zones: BTreeSet<Name>,
    last_menu: Mutex<Arc<Menu>>,
    latencies: Latencies,
    hints: Mutex<mpsc::UnboundedReceiver<Option<Name>>>,
    /// Dropping it stops the nodes' heartbeats.
    tasks: JoinSet<()>,
}

impl Fake {
    /// Groups can be created in `zones`, and in those of the user's own groups.
    pub fn start(client: Client, catalog: Catalog, zones: Vec<Name>, latencies: Latencies) -> Self {
        let passive = Self::passive(client, catalog, zones);
        let (hint, hints) = mpsc::unbounded_channel();
        let tasks = World::start(passive.client.clone(), Arc::clone(&passive.catalog), hint);
        Self { latencies, hints: Mutex::new(hints), tasks, ..passive }
    }

    /// For reading the groups: it plays no kubelet and gives no hints.
    pub fn passive(client: Client, catalog: Catalog, zones: Vec<Name>) -> Self {
        Self {
            client,
            last_menu: Mutex::new(Arc::new(Menu { catalog: catalog.clone(), zones: Vec::new() })),
            catalog: Arc::new(catalog),
            zones: zones.into_iter().collect(),
            latencies: Latencies::default(),
            hints: Mutex::new(mpsc::unbounded_channel().1),
            tasks: JoinSet::new(),
        }
    }

    /// Changes a group's machines by compare-and-swap, and gives what `edit` gave for the version that was stored.
    /// With a recipe, a group that is missing is created first.
    async fn change<T>(
        &self,
        group: &str,
        recipe: Option<&Recipe>,
        edit: impl Fn(&mut Fleet) -> Result<T, String>,
    ) -> Result<T, Fault> {
        in_time(async {
            loop {
                let found = match (Fleet::read(&self.client, group).await, recipe) {
                    (Err(Error::NotFound(_)), Some(recipe)) => Fleet::create(&self.client, recipe).await,
                    (found, _) => found,
                };
                let mut fleet = match found {
                    Err(Error::Conflict(_)) => continue,
                    found => found.map_err(before_landing)?,
                };
                let outcome = edit(&mut fleet).map_err(Fault::refused)?;
                match fleet.write(&self.client).await {
                    Ok(()) => return Ok(outcome),
                    Err(Error::Conflict(_)) => {}
                    Err(Error::NotFound(_)) if recipe.is_some() => {}
                    Err(error) => return Err(error.into()),
                }
            }
        })
        .await
    }

    async fn remove_if_empty(&self, group: &str) -> Result<(), Fault> {
        loop {
            let mut fleet = match Fleet::read(&self.client, group).await {
                Err(Error::NotFound(_)) => return Ok(()),
                found => found.map_err(before_landing)?,
            };
            if !resolve(&mut fleet, &self.catalog).map_err(Fault::refused)?.auto_created {
                return Err(Fault::refused(format!("group {group} was not created by Plimsoll")));
            }
            if !fleet.machines().is_empty() {
                return Err(Fault::refused(format!("group {group} still has machines")));
            }
            match fleet.remove(&self.client).await {
                Ok(()) | Err(Error::NotFound(_)) => return Ok(()),
                Err(Error::Conflict(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    async fn fleets(&self) -> Result<Vec<Fleet>, CloudError> {
        match self.client.list(Kind::NodeGroup.into()).await {
            Err(Error::NotFound(_)) => Ok(Vec::new()),
            listed => listed.map_err(CloudError::other),
        }
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let late = |_| Fault::new(Cause::Unknown, format!("no answer within {CALL_TIMEOUT:?}"));
    tokio::time::timeout(CALL_TIMEOUT, call).await.map_err(late)?
}

impl Provider for Fake {
    fn call_timeout(&self) -> Duration {
        CALL_TIMEOUT
    }

    async fn groups(&self) -> Result<Vec<Group>, CloudError> {
        let fleets = self.fleets().await?;
        Ok(fleets.into_iter().filter_map(|mut fleet| resolve(&mut fleet, &self.catalog).ok()).collect())
    }

    async fn menu(&self) -> Result<Option<Arc<Menu>>, CloudError> {
        let mut zones = self.zones.clone();
        for mut fleet in self.fleets().await? {
            // A group that Plimsoll created must not keep its zone on the menu.
            let own = resolve(&mut fleet, &self.catalog).ok().filter(|group| !group.auto_created);
            zones.extend(own.and_then(|group| group.template?.labels.get(ZONE).cloned()));
        }
        let mut last = self.last_menu.lock().await;
        if !last.zones.iter().eq(&zones) {
            Arc::make_mut(&mut last).zones = zones.into_iter().collect();
        }
        Ok(Some(Arc::clone(&last)))
    }

    async fn size(&self, group: &Name) -> Result<GroupSize, CloudError> {
        match Fleet::read(&self.client, group).await {
            Ok(mut fleet) => {
                // An invalid group keeps the machines that it has.
                let _ = resolve(&mut fleet, &self.catalog);
                Ok(fleet.size(now()))
            }
            Err(Error::NotFound(_)) => Ok(GroupSize::default()),
            Err(error) => Err(CloudError::other(error)),
        }
    }

    async fn order(&self, group: &Name, count: u32) -> OrderOutcome {
        let order = |fleet: &mut Fleet| {
            resolve(fleet, &self.catalog)?;
            Ok(fleet.order(count, now() + self.latencies.cold_start))
        };
        self.change(group, None, order).await.unwrap_or_else(|fault| order_outcome(Err(fault), 0))
    }

    async fn create_and_order(&self, recipe: &Recipe, count: u32) -> OrderOutcome {
        let wanted = match recipe.node_group().resolve(&self.catalog) {
            Ok(wanted) => wanted,
            Err(problem) => return order_outcome(Err(Fault::refused(problem)), 0),
        };
        let order = |fleet: &mut Fleet| {
            // Room was reserved for the recipe's machines, and for no others.
            if resolve(fleet, &self.catalog)?.template != wanted.template {
                return Err(format!("a different group is already named {}", wanted.name));
            }
            Ok(fleet.order(count, now() + self.latencies.cold_start))
        };
        self.change(&wanted.name, Some(recipe), order).await.unwrap_or_else(|fault| order_outcome(Err(fault), 0))
    }

    async fn delete(&self, group: &Name, machines: &[MachineRef]) -> Result<(), Failure> {
        let delete = |fleet: &mut Fleet| resolve(fleet, &self.catalog).and_then(|_| fleet.delete(machines));
        Ok(self.change(group, None, delete).await?)
    }

    async fn switch(&self, group: &Name, power: Power, machines: &[Name]) -> Result<(), Failure> {
        let switch = |fleet: &mut Fleet| {
            let (described, now) = (resolve(fleet, &self.catalog)?, now());
            let switch = match (power, described.suspend_bar) {
                (Power::Suspend, Some(bar)) => return Err(bar.to_string()),
                (Power::Suspend, None) => Switch::SuspendedAt(now + described.draw.suspend_time()),
                (Power::Resume, _) if fleet.group.as_ref()?.spec.resumes => {
                    Switch::ResumedAt(now + self.latencies.resume)
                }
                (Power::Resume, _) => Switch::NeverResumed,
            };
            fleet.switch(machines, switch, now)
        };
        Ok(self.change(group, None, switch).await?)
    }

    async fn delete_group(&self, group: &Name) -> Result<(), Failure> {
        Ok(in_time(self.remove_if_empty(group)).await?)
    }

    /// This cloud names each machine as it accepts the order, so its target is never above its machines.
    async fn cancel(&self, group: &Name, _count: u32) -> Result<(), Failure> {
        Err(Failure::Refused(CloudError::other(format!("group {group} has no unfilled order"))))
    }

    async fn changed(&self) -> Option<Name> {
        match self.hints.lock().await.recv().await {
            Some(hint) => hint,
            None => {
                assert!(self.tasks.is_empty(), "the fake cloud runs for as long as its provider exists");
                std::future::pending().await
            }
        }
    }
}

/// Checks the spec, and if it is valid gives a new group its first machines.
fn resolve(fleet: &mut Fleet, catalog: &Catalog) -> Result<Group, String> {
    let mut group = fleet.group.as_ref()?.resolve(catalog).map_err(|problem| problem.to_string())?;
    options::apply(&fleet.metadata.annotations, &mut group.options)?;
    fleet.seed();
    Ok(group)
}

fn before_landing(error: Error) -> Fault {
    Fault::from(error).harmless()
}
