//! Amounts that are held until they are released or expire.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::key::{self, Kind, checked};
use crate::{Bill, Counter, Decision, Error, Memory, Record, Time, Transaction};

/// A pool is rewritten whole by each change, so its size needs a bound.
const MAX_EXPIRIES: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AllocationId(String);

impl AllocationId {
    /// Each consumer has ids of its own.
    pub fn new(consumer: &str, id: &str) -> Result<Self, Error> {
        Ok(Self(Kind::Allocation.key([checked("the consumer", consumer)?, checked("the id", id)?])))
    }

    /// No caller's id can be one of these.
    pub fn of_pod(namespace: &str, name: &str, uid: &str) -> Self {
        Self(Kind::Pod.key([namespace, name, uid]))
    }

    /// The namespace and name of the pod that it is for.
    pub fn pod(&self) -> Option<(&str, &str)> {
        let mut fields = key::fields(&self.0);
        let (namespace, name, _uid) = (fields.next()?, fields.next()?, fields.next()?);
        Some((namespace, name))
    }
}

/// What one id holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    amounts: BTreeMap<Counter, u64>,
    pub(crate) expires: Option<Time>,
}

impl Allocation {
    pub fn new(bill: &Bill, expires: Option<Time>) -> Self {
        let held = bill.debits().filter(|item| item.limit.period.is_none());
        Self { amounts: held.map(|item| (item.counter.clone(), item.amount)).collect(), expires }
    }
}

/// The sum of the allocations under one count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    /// By time of expiry. `None` is never.
    amounts: BTreeMap<Option<Time>, u64>,
}

impl Pool {
    pub(crate) fn held(&self, now: Time) -> u64 {
        let live = self.amounts.iter().filter(|(expires, _)| expires.is_none_or(|end| now < end));
        live.fold(0, |sum, (_, &amount)| sum.saturating_add(amount))
    }

    pub(crate) fn empties(&self) -> Option<Time> {
        if self.amounts.contains_key(&None) { None } else { *self.amounts.last_key_value()?.0 }
    }
}

impl Transaction<'_> {
    /// Charges the whole bill or none of it. With an id that already holds the same, it succeeds and changes nothing.
    pub fn allocate(&mut self, id: &AllocationId, bill: &Bill, lifetime: Option<Duration>) -> Result<Decision, Error> {
        let wanted = Allocation::new(bill, lifetime.map(|lifetime| self.now + lifetime));
        let mut decision = self.check(bill);
        match self.allocation(id) {
            Some(held) if held.amounts == wanted.amounts => {
                decision.standings.iter_mut().for_each(|standing| standing.exceeded = false);
                Ok(decision)
            }
            Some(_) => Err(Error::Conflict("the id already holds a different allocation".to_owned())),
            None if decision.is_allowed() => {
                self.charge_windows(bill);
                self.hold(id, wanted)?;
                Ok(decision.into_charged())
            }
            None => Ok(decision),
        }
    }

    /// Records what the id holds in fact, in place of what it held and whatever the limits say.
    pub fn hold(&mut self, id: &AllocationId, allocation: Allocation) -> Result<(), Error> {
        self.release(id);
        for (counter, &amount) in &allocation.amounts {
            if self.change_pool(counter, allocation.expires, |held| held.saturating_add(amount)) > MAX_EXPIRIES {
                let cause = format!("one count takes allocations with at most {MAX_EXPIRIES} different expiries");
                return Err(Error::Precondition(cause));
            }
        }
        self.set(&id.0, Some(Record::Allocation(Box::new(allocation))));
        Ok(())
    }

    /// Tells whether the id held anything.
    pub fn release(&mut self, id: &AllocationId) -> bool {
        let Some(allocation) = self.allocation(id).cloned() else { return false };
        for (counter, &amount) in &allocation.amounts {
            self.change_pool(counter, allocation.expires, |held| held.saturating_sub(amount));
        }
        self.set(&id.0, None);
        true
    }

    pub fn allocation(&self, id: &AllocationId) -> Option<&Allocation> {
        match self.get(&id.0) {
            Some(Record::Allocation(allocation)) => Some(allocation),
            _ => None,
        }
    }

    /// Gives the pool's new size.
    fn change_pool(&mut self, counter: &Counter, expires: Option<Time>, change: impl FnOnce(u64) -> u64) -> usize {
        let mut pool = match self.get(&counter.0) {
            Some(Record::Pool(pool)) => pool.clone(),
            _ => Box::default(),
        };
        let held = pool.amounts.entry(expires).or_default();
        *held = change(*held);
        pool.amounts.retain(|expires, amount| *amount > 0 && expires.is_none_or(|end| self.now < end));
        let size = pool.amounts.len();
        self.set(&counter.0, (size > 0).then_some(Record::Pool(pool)));
        size
    }
}

impl Memory {
    pub fn allocations(&self) -> impl Iterator<Item = (AllocationId, &Allocation)> {
        self.iter().filter_map(|(key, record)| match record {
            Record::Allocation(allocation) => Some((AllocationId(key.to_owned()), &**allocation)),
            _ => None,
        })
    }
}
