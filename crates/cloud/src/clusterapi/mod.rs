//! Cluster API's MachineDeployments, MachineSets and MachinePools.
//!
//! It reads the management cluster directly, never a cache, so another replica's order shows at once.

mod api;
mod change;
mod describe;
mod objects;
mod roster;
mod scope;

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_api::{Client, Resource};
use plimsoll_model::{Catalog, CloudError, Group, GroupSize, MachineRef, Name, OrderOutcome};

use self::api::{Api, is_name};
use self::objects::{Kind, Scalable, Shape};
use self::roster::{Roster, shrink_bar};
use self::scope::{Member, Scope, locate};
use crate::remote::{CALL_TIMEOUT, Cause, Errand, Fault, Memo, order_outcome};
use crate::{CloudSettings, Failure, Provider, by_group, read_all, warn_once};

pub struct ClusterApi {
    api: Api,
    scope: Scope,
    catalog: Catalog,
    usual_arch: Name,
    shapes: Memo<String, Shape>,
}

/// The objects of each kind, in the namespaces that are searched.
type Listing = Vec<(Kind, Scalable)>;

impl ClusterApi {
    /// `client` is of the management cluster.
    pub fn new(client: Client, settings: &CloudSettings) -> Result<Self, String> {
        let usual_arch = settings.environment.get("CAPI_SCALE_ZERO_DEFAULT_ARCH").filter(|arch| !arch.is_empty());
        Ok(Self {
            api: Api::new(client, settings.api_rate),
            scope: Scope::new(settings)?,
            catalog: settings.catalog.clone(),
            usual_arch: usual_arch.map_or("amd64", String::as_str).into(),
            shapes: Memo::new(Duration::from_mins(5)),
        })
    }

    async fn resource(&self, errand: Errand, plural: &str) -> Result<Resource, Fault> {
        let version = match &self.scope.version {
            Some(version) => version.clone(),
            None => self.api.preferred_version(errand, &self.scope.group).await?,
        };
        Ok(Resource::discovered(&self.scope.group, &version, plural))
    }

    async fn list(&self) -> Result<Listing, Fault> {
        let mut listing = Listing::new();
        for kind in Kind::ALL {
            let resource = self.resource(Errand::POLL, kind.plural()).await?;
            for namespace in self.scope.namespaces() {
                let objects = match self.api.list::<Scalable>(Errand::POLL, resource, namespace, "").await {
                    // Only MachineSets are always served.
                    Err(Fault { cause: Cause::Missing, .. }) if kind != Kind::Set => Vec::new(),
                    // A role that was written for a cluster with no pools.
                    Err(fault @ Fault { cause: Cause::Refused, .. }) if kind == Kind::Pool => {
                        warn_once(format!("MachinePools are left out: {fault}"));
                        Vec::new()
                    }
                    listed => listed?,
                };
                listing.extend(objects.into_iter().map(|object| (kind, object)));
            }
        }
        Ok(listing)
    }

    fn members(&self, listing: Listing) -> Vec<Member> {
        let members = listing.into_iter().map(|(kind, object)| self.scope.member(kind, object));
        members.filter_map(|member| member.map_err(|fault| warn_once(fault.to_string())).ok()?).collect()
    }

    async fn member(&self, errand: Errand, group: &Name) -> Result<Member, Fault> {
        let (kind, key) = locate(group)?;
        let object = self.api.get(errand, self.resource(errand, kind.plural()).await?, &key).await?;
        self.scope.member(kind, object)?.ok_or_else(|| Fault::not_ours(group))
    }

    async fn roster(&self, errand: Errand, Member { object, .. }: &Member) -> Result<Roster, Fault> {
        let (namespace, cluster) = (&object.metadata.namespace, &object.spec.cluster_name);
        // It only saves reading: owners tell whose a machine is.
        let selector =
            if is_name(cluster) { format!("{}={cluster}", self.scope.key("cluster-name")) } else { String::new() };
        // Sets come second, so that each machine's set is among them.
        let machines = self.api.list(errand, self.resource(errand, "machines").await?, namespace, &selector).await?;
        let sets = self.api.list(errand, self.resource(errand, Kind::Set.plural()).await?, namespace, "").await?;
        Ok(Roster { sets, machines })
    }

    /// Each cluster's machines are listed once, however many groups it has.
    async fn read_sizes(&self, groups: &[Name]) -> Result<Vec<Result<GroupSize, Fault>>, Fault> {
        let (members, mut rosters) = (self.members(self.list().await?), BTreeMap::new());
        let mut sizes = Vec::new();
        for group in groups {
            let Some(member) = members.iter().find(|member| member.name == *group) else {
                sizes.push(Err(Fault::not_ours(group)));
                continue;
            };
            let cluster = (&member.object.metadata.namespace, &member.object.spec.cluster_name);
            let roster = match rosters.remove(&cluster) {
                Some(roster) => roster,
                None => self.roster(Errand::POLL, member).await,
            };
            sizes.push(roster.as_ref().map(|roster| roster.size(member)).map_err(Fault::clone));
            rosters.insert(cluster, roster);
        }
        Ok(sizes)
    }
}

impl Provider for ClusterApi {
    fn call_timeout(&self) -> Duration {
        CALL_TIMEOUT
    }

    async fn groups(&self) -> Result<Vec<Group>, CloudError> {
        let listing = self.list().await?;
        let sets: Vec<_> = listing.iter().filter(|(kind, _)| *kind == Kind::Set).map(|(_, set)| set.clone()).collect();
        let members = self.members(listing);
        let describe = |member| self.describe(member, shrink_bar(member, &sets).map(warn_once).is_none());
        Ok(read_all(members.iter().map(describe).collect()).await)
    }

    async fn size(&self, group: &Name) -> Result<GroupSize, CloudError> {
        let member = self.member(Errand::POLL, group).await?;
        Ok(self.roster(Errand::POLL, &member).await?.size(&member))
    }

    async fn sizes(&self, groups: Vec<Name>) -> Vec<(Name, Result<GroupSize, CloudError>)> {
        let sizes = self.read_sizes(&groups).await;
        by_group(groups, sizes)
    }

    async fn order(&self, group: &Name, count: u32) -> OrderOutcome {
        order_outcome(self.grow(Errand::urgent(), group, count).await, 0)
    }

    async fn delete(&self, group: &Name, machines: &[MachineRef]) -> Result<(), Failure> {
        Ok(self.remove(Errand::routine(), group, machines).await?)
    }

    async fn cancel(&self, group: &Name, count: u32) -> Result<(), Failure> {
        Ok(self.lower(Errand::routine(), group, count, count).await?)
    }
}
