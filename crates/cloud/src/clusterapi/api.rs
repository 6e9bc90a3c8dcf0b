//! Paced calls to the management cluster, whose groups and versions are only known at run time.

use std::num::NonZeroU32;
use std::time::Duration;

use plimsoll_api::{Client, Patch, Resource};
use plimsoll_model::{Key, Name};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::remote::{Effect, Errand, Fault, Memo, Pace, Page, all_pages};

const RATE: NonZeroU32 = NonZeroU32::new(40).unwrap();

pub struct Api {
    client: Client,
    pace: Pace,
    /// The preferred one of each API group.
    versions: Memo<Name, Name>,
}

/// Whether it can go into a path as it is.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}

impl Api {
    pub fn new(client: Client, rate: Option<NonZeroU32>) -> Self {
        Self { client, pace: Pace::new(rate.unwrap_or(RATE)), versions: Memo::new(Duration::from_mins(10)) }
    }

    pub async fn preferred_version(&self, errand: Errand, group: &Name) -> Result<Name, Fault> {
        let read = self.pace.call(errand, Effect::Read, || async { Ok(self.client.preferred_version(group).await?) });
        let unserved = |fault: Fault| fault.harmless().about(format!("the API group {group}"));
        self.versions.get(group.clone(), read).await.map_err(unserved)
    }

    pub async fn get<T: DeserializeOwned>(&self, errand: Errand, resource: Resource, key: &Key) -> Result<T, Fault> {
        self.pace.call(errand, Effect::Read, || async { Ok(self.client.get(resource, key).await?) }).await
    }

    /// An empty namespace or selector takes in all.
    pub async fn list<T: DeserializeOwned>(
        &self,
        errand: Errand,
        resource: Resource,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<T>, Fault> {
        all_pages(|token| async move {
            let token = token.unwrap_or_default();
            let read = || async { Ok(self.client.list_page(resource, namespace, selector, &token).await?) };
            self.pace.call(errand, Effect::Read, read).await.map(|(items, next)| Page { items, next: Some(next) })
        })
        .await
    }

    pub async fn patch(&self, errand: Errand, resource: Resource, key: &Key, patch: &Value) -> Result<(), Fault> {
        let write = || async { Ok(self.client.patch(resource, key, Patch::Merge, patch).await.map(|IgnoredAny| ())?) };
        self.pace.call(errand, Effect::CHANGE, write).await
    }

    pub async fn delete(&self, errand: Errand, resource: Resource, key: &Key, options: &Value) -> Result<(), Fault> {
        self.pace.call(errand, Effect::CHANGE, || async { Ok(self.client.delete(resource, key, options).await?) }).await
    }
}
