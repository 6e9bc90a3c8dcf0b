//! Limits, costs and routes, checked once.

mod check;
mod pods;
mod spec;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::check::PolicyError;
use self::pods::PodQuota;
pub use self::pods::{PodBill, PodFacts};
use self::spec::MetricKind;
pub use self::spec::PolicySpec;
use crate::error::quoted;
use crate::route::Routes;
use crate::window::Calendar;
use crate::{Bill, Costs, Counter, Dimensions, Error, Item, Name, Period};

#[derive(Debug)]
pub struct Policy {
    pub service: Name,
    /// The dimension that names a consumer, such as `project`.
    pub consumer: Name,
    metrics: BTreeMap<Name, Metric>,
    limits: Vec<Arc<Limit>>,
    limits_by_name: BTreeMap<Name, Arc<Limit>>,
    limits_by_metric: BTreeMap<Name, Vec<Arc<Limit>>>,
    default_cost: Option<Costs>,
    costs: BTreeMap<Name, Costs>,
    routes: Routes,
    pods: PodQuota,
}

#[derive(Clone, Debug)]
pub struct Metric {
    pub name: Name,
    pub display_name: Name,
    kind: MetricKind,
}

#[derive(Debug)]
pub struct Limit {
    pub name: Name,
    pub display_name: Name,
    pub metric: Metric,
    /// For consumers with no adjustment.
    pub value: u64,
    /// `None` for an allocation limit.
    pub period: Option<Period>,
    /// In order of name.
    pub dimensions: Vec<Name>,
    pub fixed: bool,
    /// Among the policy's limits.
    pub(crate) position: usize,
    pub(crate) auto_approve_up_to: u64,
    /// The policy's consumer dimension, if it is one of this limit's.
    pub(crate) consumer: Option<Name>,
    pub(crate) calendar: Calendar,
}

impl Limit {
    pub fn is_adjustable(&self) -> bool {
        !self.fixed && self.consumer.is_some()
    }
}

impl Policy {
    pub fn limits(&self) -> &[Arc<Limit>] {
        &self.limits
    }

    /// By the first route that fits the method and path. `header` takes a name in lower case.
    pub fn bill_request<'a>(
        &self,
        method: &str,
        target: &str,
        header: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<Bill, Error> {
        let (route, dimensions) = self.routes.resolve(method, target, header)?;
        self.bill_costs(&route.costs, &dimensions)
    }

    /// `operation` may also be the full name of a gRPC method that has a route.
    pub fn bill(&self, operation: &str, dimensions: &Dimensions) -> Result<Bill, Error> {
        let routed = || {
            let (service, method) = operation.rsplit_once('/').or_else(|| operation.rsplit_once('.'))?;
            Some(&self.routes.find("POST", &format!("{service}/{method}"))?.costs)
        };
        let costs = self.costs.get(operation).or_else(routed).or(self.default_cost.as_ref());
        let unknown = || Error::NotFound(format!("{} has no cost, and there is no defaultCost", quoted(operation)));
        self.bill_costs(costs.ok_or_else(unknown)?, dimensions)
    }

    pub fn bill_costs(&self, costs: &Costs, dimensions: &Dimensions) -> Result<Bill, Error> {
        if let Some(unknown) = costs.keys().find(|name| !self.metrics.contains_key(*name)) {
            return Err(Error::Invalid(format!("the policy has no metric {}", quoted(unknown))));
        }
        let mut due = Vec::new();
        for (metric, &amount) in costs {
            due.extend(self.limits_on(metric).map(|limit| (limit, amount)));
        }
        due.sort_unstable_by_key(|(limit, _)| limit.position);
        let mut items = Vec::with_capacity(due.len());
        for (limit, amount) in due {
            items.push(Item { limit: Arc::clone(limit), counter: Counter::new(limit, dimensions)?, amount });
        }
        Ok(Bill { items, leaves_free: 0 })
    }

    pub(crate) fn limit(&self, name: &str) -> Option<&Limit> {
        self.limits_by_name.get(name).map(Arc::as_ref)
    }

    pub(crate) fn limits_on<'a>(&'a self, metric: &str) -> impl Iterator<Item = &'a Arc<Limit>> + use<'a> {
        self.limits_by_metric.get(metric).into_iter().flatten()
    }
}
