//! The interface to a cloud, and the providers that implement it.

mod account;
pub mod aws;
pub mod clusterapi;
mod creation;
pub mod externalgrpc;
pub mod fake;
pub mod gce;
mod notation;
mod registration;
mod remote;
mod settings;
mod sketch;

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use futures_util::{StreamExt, stream};
use plimsoll_model::{
    CloudError, CloudQuota, Group, GroupSize, MachineRef, Menu, Name, OrderOutcome, Power, Recipe, Time,
};

use self::remote::Fault;
pub use self::settings::{Bounds, CloudSettings, NamedGroup};

/// How many groups are read at a time.
const CONCURRENT_READS: usize = 16;

fn now() -> Time {
    SystemTime::now().into()
}

/// The results come in the order of the readings.
async fn read_all<T>(readings: Vec<impl Future<Output = T>>) -> Vec<T> {
    stream::iter(readings).buffered(CONCURRENT_READS).collect().await
}

/// Sizes that were read together, so that they may all have failed together.
fn by_group(
    groups: Vec<Name>,
    sizes: Result<Vec<Result<GroupSize, Fault>>, Fault>,
) -> Vec<(Name, Result<GroupSize, CloudError>)> {
    let sizes = sizes.unwrap_or_else(|fault| vec![Err(fault); groups.len()]);
    groups.into_iter().zip(sizes.into_iter().map(|size| Ok(size?))).collect()
}

/// For what every reading would say again.
fn warn_once(message: String) {
    const MOST_REMEMBERED: usize = 1000;
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut said = SAID.lock().expect("nothing panics with it");
    if said.len() >= MOST_REMEMBERED {
        said.clear();
    }
    if said.insert(message.clone()) {
        tracing::warn!("{message}");
    }
}

/// Why a call that changes a group or its machines did not succeed.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The cloud certainly did nothing.
    Refused(CloudError),
    /// It may have taken effect, in whole or in part, or may yet.
    Unknown(CloudError),
}

/// A cloud's node groups. A provider decides nothing, and each of its calls has a deadline.
pub trait Provider: Send + Sync + 'static {
    /// The deadline of a call that changes something.
    fn call_timeout(&self) -> Duration;

    /// A group whose details cannot be read must not hide the others.
    fn groups(&self) -> impl Future<Output = Result<Vec<Group>, CloudError>> + Send;

    /// As of the last [`Provider::refresh`], or later. A provider with a menu gives zero for a group that it knows not
    /// to exist. For any other that is an error: a server that has forgotten a group may still have its machines.
    fn size(&self, group: &Name) -> impl Future<Output = Result<GroupSize, CloudError>> + Send;

    /// Asks for `count` more machines. It is never retried, as the first try may have worked.
    fn order(&self, group: &Name, count: u32) -> impl Future<Output = OrderOutcome> + Send;

    /// Deletes exactly these machines, and lowers the target by as many. It is never retried.
    fn delete(&self, group: &Name, machines: &[MachineRef]) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Lowers the target by `count` machines that do not exist yet, and fails rather than delete any. It is never retried.
    fn cancel(&self, group: &Name, count: u32) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Begins to suspend or resume exactly these machines, whose state shows how far that has come. Their Nodes stay,
    /// and so does the group's target. It is only called for a group with no [`Group::suspend_bar`], and never retried.
    fn switch(
        &self,
        _group: &Name,
        _power: Power,
        _machines: &[Name],
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Err(Failure::Refused(CloudError::other("this provider cannot suspend machines"))) }
    }

    /// The cloud's own quotas, less what machines outside these groups use. It is read before each list of groups.
    fn quotas(&self) -> impl Future<Output = Result<Vec<CloudQuota>, CloudError>> + Send {
        async { Ok(Vec::new()) }
    }

    /// What groups can be created of, if any can. It is the same `Arc` for as long as nothing changes.
    fn menu(&self) -> impl Future<Output = Result<Option<Arc<Menu>>, CloudError>> + Send {
        async { Ok(None) }
    }

    /// Creates the group [`Recipe::name`] unless it exists, then orders from it. One deadline covers both.
    fn create_and_order(&self, _recipe: &Recipe, _count: u32) -> impl Future<Output = OrderOutcome> + Send {
        async { OrderOutcome::Refused { accepted: 0, error: CloudError::other("this provider cannot create groups") } }
    }

    /// Deletes a group, and fails unless it is marked as auto-created and has no target and no machine.
    fn delete_group(&self, _group: &Name) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Err(Failure::Refused(CloudError::other("this provider cannot delete groups"))) }
    }

    /// Drops whatever the provider has cached.
    fn refresh(&self) -> impl Future<Output = Result<(), CloudError>> + Send {
        async { Ok(()) }
    }

    /// Waits for a hint that a group's size, or with `None` anything, has changed. Safe to cancel.
    fn changed(&self) -> impl Future<Output = Option<Name>> + Send {
        pending()
    }

    /// The current size of each group, in the order asked.
    fn sizes(&self, groups: Vec<Name>) -> impl Future<Output = Vec<(Name, Result<GroupSize, CloudError>)>> + Send {
        async move {
            // A cached size could lack an order that has just stopped being counted by itself.
            if let Err(error) = self.refresh().await {
                return groups.into_iter().map(|group| (group, Err(error.clone()))).collect();
            }
            let read = |group| async move {
                let size = self.size(&group).await;
                (group, size)
            };
            stream::iter(groups).map(read).buffered(CONCURRENT_READS).collect().await
        }
    }
}
