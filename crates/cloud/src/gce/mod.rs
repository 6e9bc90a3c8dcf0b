//! Compute Engine's zonal managed instance groups.

mod api;
mod create;
mod describe;
mod machines;
mod quotas;
mod scope;
mod wire;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::Method;
use plimsoll_model::{
    Catalog, CloudError, CloudQuota, Group, GroupSize, Machine, MachineRef, MachineState, Menu, Name, OrderOutcome,
    Power, Recipe,
};

use self::api::Api;
use self::describe::Template;
use self::scope::{Member, Scope};
use crate::account::Account;
use crate::remote::{CALL_TIMEOUT, Cause, Errand, Fault, Memo, Turns, order_outcome};
use crate::{CloudSettings, Failure, Provider, by_group, read_all, warn_once};

pub struct Gce {
    api: Api,
    scope: Scope,
    catalog: Catalog,
    account: Account,
    turns: Turns,
    /// By zone. One that cannot be listed must not hide the others.
    last_listed: Memo<Name, Vec<Member>>,
    templates: Memo<String, Arc<Template>>,
    shapes: Memo<String, Arc<wire::Shape>>,
    /// By architecture.
    menus: Memo<Name, Arc<Menu>>,
    /// By the group as it was listed, and our changes to it so far.
    at_rest: Memo<(wire::Manager, u64), Vec<Machine>>,
    changes: Mutex<HashMap<Name, u64>>,
}

impl Gce {
    /// With `regional`, groups are discovered in every zone of the region rather than only the local one.
    pub async fn open(settings: &CloudSettings, regional: bool) -> Result<Self, String> {
        let (scope, api) = Scope::open(settings, regional).await?;
        Ok(Self {
            api,
            scope,
            catalog: settings.catalog.clone(),
            account: Account::new(settings),
            turns: Turns::default(),
            last_listed: Memo::new(Duration::ZERO),
            templates: Memo::new(Duration::from_mins(30)),
            shapes: Memo::new(Duration::from_hours(24)),
            menus: Memo::new(Duration::from_hours(24 * 365)),
            at_rest: Memo::new(Duration::from_mins(5)),
            changes: Mutex::default(),
        })
    }

    fn changes_to(&self, group: &Name) -> u64 {
        self.changes.lock().expect("nothing panics with it").get(group).copied().unwrap_or_default()
    }

    fn note_change(&self, group: &Name) {
        *self.changes.lock().expect("nothing panics with it").entry(group.clone()).or_default() += 1;
    }

    async fn list(&self, zone: &Name) -> Result<Vec<Member>, Fault> {
        let path = self.api.path(&format!("zones/{zone}/instanceGroupManagers"));
        let managers = self.api.list(Errand::POLL, Method::GET, &path).await?;
        Ok(managers.into_iter().filter_map(|manager| self.scope.member(zone, manager)).collect())
    }

    /// A zone that has always refused has no group that could be ours. One that is only out of reach may have machines
    /// on their way, which no limit could count.
    async fn members(&self) -> Result<Vec<Member>, Fault> {
        let zones = self.scope.zones.iter().map(|zone| self.last_listed.get(zone.clone(), self.list(zone)));
        let listings = join_all(zones).await;
        let some_answer = listings.iter().any(Result::is_ok);
        let mut members = Vec::new();
        for (zone, listing) in self.scope.zones.iter().zip(listings) {
            match listing {
                Err(fault) if some_answer && matches!(fault.cause, Cause::Refused | Cause::Missing) => {
                    warn_once(format!("the groups of zone {zone} are left out: {fault}"));
                }
                listing => members.extend(listing.map_err(|fault| fault.about(format!("zone {zone}")))?),
            }
        }
        Ok(members)
    }

    /// Reads it afresh. `None` means that it does not exist; one that exists and is not ours is an error.
    async fn find(&self, errand: Errand, group: &Name) -> Result<Option<Member>, Fault> {
        let look = |(zone, name): (&Name, String)| {
            let (zone, path) = (zone.clone(), self.api.path(&format!("zones/{zone}/instanceGroupManagers/{name}")));
            async move {
                let manager = Fault::unless(Cause::Missing, self.api.get(errand, &path).await)?;
                manager
                    .map(|manager| self.scope.member(&zone, manager).ok_or_else(|| Fault::not_ours(group)))
                    .transpose()
            }
        };
        let found = join_all(self.scope.places(group).into_iter().map(look).collect::<Vec<_>>()).await;
        // Trouble in another zone does not matter once it is found.
        found.into_iter().filter_map(Result::transpose).max_by_key(Result::is_ok).transpose()
    }

    async fn member(&self, errand: Errand, group: &Name) -> Result<Member, Fault> {
        self.find(errand, group).await?.ok_or_else(|| Fault::no_group(group))
    }

    async fn size_among(
        &self,
        listed: &BTreeMap<&Name, Result<Vec<Member>, Fault>>,
        group: &Name,
    ) -> Result<GroupSize, Fault> {
        let member = match listed.values().flatten().flatten().find(|member| member.name == *group) {
            Some(member) => Some(member.clone()),
            None => self.find(Errand::POLL, group).await?,
        };
        match member {
            Some(member) => self.measure(&member).await,
            None if self.scope.places(group).is_empty() => Err(Fault::not_ours(group)),
            None => self.account.size_of_missing(group),
        }
    }
}

impl Provider for Gce {
    fn call_timeout(&self) -> Duration {
        CALL_TIMEOUT
    }

    async fn groups(&self) -> Result<Vec<Group>, CloudError> {
        let members = self.members().await?;
        for name in self.scope.named.keys().filter(|name| members.iter().all(|member| member.name != **name)) {
            warn_once(format!("--nodes: {}", Fault::no_group(name)));
        }
        Ok(read_all(members.iter().map(|member| self.describe(member).map(|found| found.group)).collect()).await)
    }

    async fn size(&self, group: &Name) -> Result<GroupSize, CloudError> {
        Ok(self.size_among(&BTreeMap::new(), group).await?)
    }

    async fn sizes(&self, groups: Vec<Name>) -> Vec<(Name, Result<GroupSize, CloudError>)> {
        let places = groups.iter().flat_map(|group| self.scope.places(group));
        let lists: BTreeMap<_, _> = places.map(|(zone, _)| (zone, self.list(zone))).collect();
        let (zones, lists): (Vec<_>, Vec<_>) = lists.into_iter().unzip();
        let listed = zones.into_iter().zip(read_all(lists).await).collect();
        let sizes = read_all(groups.iter().map(|group| self.size_among(&listed, group)).collect()).await;
        by_group(groups, Ok(sizes))
    }

    async fn order(&self, group: &Name, count: u32) -> OrderOutcome {
        let (errand, mut accepted) = (Errand::urgent(), 0);
        let order = async { self.grow(errand, &self.member(errand, group).await?, count, &mut accepted).await };
        let outcome = self.turns.take(group, errand, order).await;
        order_outcome(outcome, accepted)
    }

    async fn create_and_order(&self, recipe: &Recipe, count: u32) -> OrderOutcome {
        let (errand, mut accepted) = (Errand::urgent(), 0);
        let outcome = self.turns.take(&recipe.name(), errand, self.create(errand, recipe, count, &mut accepted)).await;
        order_outcome(outcome, accepted)
    }

    async fn delete(&self, group: &Name, machines: &[MachineRef]) -> Result<(), Failure> {
        let (ids, due) =
            (machines.iter().map(|machine| &machine.id).collect(), |state: &_| *state != MachineState::Deleting);
        Ok(self.act_on(Errand::routine(), group, ids, "deleteInstances", due).await?)
    }

    /// Each VM of the target has a name from the start, and one that cannot be created is deleted by it.
    async fn cancel(&self, group: &Name, _count: u32) -> Result<(), Failure> {
        Err(Fault::refused(format!("group {group} has no unfilled order")).into())
    }

    async fn switch(&self, group: &Name, power: Power, machines: &[Name]) -> Result<(), Failure> {
        let (verb, done) = match power {
            Power::Suspend => ("suspendInstances", [MachineState::Suspending, MachineState::Suspended]),
            Power::Resume => ("resumeInstances", [MachineState::Resuming, MachineState::Running]),
        };
        let due = |state: &_| !done.contains(state) && *state != MachineState::Deleting;
        Ok(self.act_on(Errand::of_switch(power), group, machines.iter().collect(), verb, due).await?)
    }

    async fn delete_group(&self, group: &Name) -> Result<(), Failure> {
        let errand = Errand::routine();
        Ok(self.turns.take(group, errand, self.remove(errand, group)).await?)
    }

    async fn quotas(&self) -> Result<Vec<CloudQuota>, CloudError> {
        Ok(self.account.quotas(self.read_quotas()).await)
    }

    async fn menu(&self) -> Result<Option<Arc<Menu>>, CloudError> {
        Ok(self.account.menu(|base| self.read_menu(base)).await)
    }
}
