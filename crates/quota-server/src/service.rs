//! What every interface shares.

use plimsoll_quota::{Adjustment, Bill, Counter, Decision, Error, Policy, Prefix, Transaction, Usage};

use crate::metrics::Metrics;
use crate::reload::Reloading;
use crate::store::{Durability, Store, blocking};
use crate::tokens::Tokens;

pub struct Service {
    pub policy: Reloading<Policy>,
    pub tokens: Reloading<Tokens>,
    pub store: Store,
    pub metrics: Metrics,
}

impl Service {
    pub async fn charge(&self, bill: Bill) -> Result<Decision, Error> {
        self.store.transact(Durability::Written, move |transaction| transaction.charge(&bill)).await
    }

    /// `work` is given the consumer's counts only if it lowers a limit.
    pub async fn adjust(
        &self,
        consumer: &str,
        work: impl Fn(&mut Transaction<'_>, &[Counter]) -> Result<Adjustment, Error> + Clone + Send + 'static,
    ) -> Result<Adjustment, Error> {
        let first_try = work.clone();
        let unless_lower = move |records: &mut Transaction<'_>| {
            let adjustment = first_try(records, &[])?;
            let lowers = adjustment.request.value < adjustment.previous_value;
            if lowers { Err(Error::Precondition("a decrease depends on usage".to_owned())) } else { Ok(adjustment) }
        };
        match self.store.transact(Durability::Synced, unless_lower).await {
            Err(Error::Precondition(_)) => {}
            settled => return settled,
        }
        let counters: Vec<_> = self.store.scan(vec![Prefix::counters(Some(consumer))?]).await?.0.counters().collect();
        self.store.transact(Durability::Synced, move |records| work(records, &counters)).await
    }

    /// The fullest rows, and how many there are in all.
    pub async fn usage(&self, consumer: Option<&str>) -> Result<(Vec<Usage>, usize), Error> {
        let (records, now) = self.store.scan(vec![Prefix::counters(consumer)?, Prefix::grants(consumer)?]).await?;
        let (policy, consumer) = (self.policy.current(), consumer.map(str::to_owned));
        blocking(move || records.usage(&policy, consumer.as_deref(), now)).await
    }
}
