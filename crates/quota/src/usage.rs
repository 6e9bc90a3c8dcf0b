//! Usage against limits, for people to read.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Counter, Dimensions, Error, Limit, Memory, Name, Period, Policy, Record, Time, Transaction, key};

const MAX_ROWS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub limit: Name,
    /// For a limit that nothing uses, some may be missing.
    pub dimensions: Dimensions,
    pub per: Option<Period>,
    pub used: u64,
    pub allowed: u64,
    pub fixed: bool,
    pub resets: Option<Time>,
}

impl Usage {
    /// 1 at the limit.
    pub fn fullness(&self) -> f64 {
        if self.allowed == 0 { 1.0 } else { self.used as f64 / self.allowed as f64 }
    }
}

impl Memory {
    pub fn counters(&self) -> impl Iterator<Item = Counter> {
        let counts = self.iter().filter(|(_, record)| matches!(record, Record::Window(_) | Record::Pool(_)));
        counts.map(|(key, _)| Counter(key.into()))
    }

    /// The fullest rows, and how many there are in all: one for each count and each adjustment and, with a consumer,
    /// for each of its unused limits.
    pub fn usage(&self, policy: &Policy, consumer: Option<&str>, now: Time) -> Result<(Vec<Usage>, usize), Error> {
        let report = |view: &mut Transaction<'_>| {
            let (mut fullest, mut unused) = (Fullest::default(), self.worth_showing(policy, consumer));
            for counter in self.counters() {
                for limit in policy.limits_on(counter.metric()).filter(|limit| counter.is_of(limit)) {
                    if let count @ (1.., _) = view.count(limit, &counter) {
                        let shown = (limit.position, counter.dimensions());
                        unused.remove(&shown);
                        fullest.add(limit, view.row(limit, shown.1, count));
                    }
                }
            }
            for (position, dimensions) in unused {
                let limit = &policy.limits()[position];
                fullest.add(limit, view.row(limit, dimensions, (0, None)));
            }
            fullest.trim();
            Ok((fullest.rows.into_iter().map(|(_, row)| row).collect(), fullest.total))
        };
        Ok(Transaction::run(self, now, report)?.0)
    }

    /// The limits, by position, and the dimensions that get a row even if nothing is used.
    fn worth_showing(&self, policy: &Policy, consumer: Option<&str>) -> BTreeSet<(usize, Dimensions)> {
        let of = |limit: &Limit, consumer: &str, mut dimensions: Dimensions| {
            dimensions.insert(limit.consumer.clone()?, consumer.into());
            Some((limit.position, dimensions))
        };
        let mut shown: BTreeSet<_> =
            policy.limits().iter().filter_map(|limit| of(limit, consumer?, Dimensions::new())).collect();
        for (key, record) in self.iter() {
            if let (Record::Grants(grants), Some(consumer)) = (record, key::fields(key).next()) {
                let grants = grants.in_force().iter();
                shown.extend(
                    grants.filter_map(|grant| of(policy.limit(&grant.limit)?, consumer, grant.dimensions.clone())),
                );
            }
        }
        shown
    }
}

/// Counts every row, and holds on to only a few more than are shown.
#[derive(Default)]
struct Fullest {
    /// With the position of the limit.
    rows: Vec<(usize, Usage)>,
    total: usize,
}

impl Fullest {
    fn add(&mut self, limit: &Limit, row: Usage) {
        self.rows.push((limit.position, row));
        self.total += 1;
        if self.rows.len() == 2 * MAX_ROWS {
            self.rows.select_nth_unstable_by(MAX_ROWS, Self::order);
            self.rows.truncate(MAX_ROWS);
        }
    }

    fn trim(&mut self) {
        self.rows.sort_unstable_by(Self::order);
        self.rows.truncate(MAX_ROWS);
    }

    fn order((a_position, a): &(usize, Usage), (b_position, b): &(usize, Usage)) -> Ordering {
        b.fullness()
            .total_cmp(&a.fullness())
            .then_with(|| (&a.dimensions, a_position).cmp(&(&b.dimensions, b_position)))
    }
}

impl Transaction<'_> {
    fn row(&self, limit: &Limit, dimensions: Dimensions, (used, resets): (u64, Option<Time>)) -> Usage {
        let consumer = limit.consumer.as_ref().and_then(|name| dimensions.get(name)).map_or("", Name::as_str);
        let allowed = self.allowed(limit, consumer, || dimensions.clone());
        let fixed = !limit.is_adjustable();
        Usage { limit: limit.name.clone(), dimensions, per: limit.period, used, allowed, fixed, resets }
    }
}
