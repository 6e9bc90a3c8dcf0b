//! From a policy as it is written to one that holds together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::tz::{TimeZone, TimeZoneDatabase};

use super::spec::{LimitSpec, MetricKind, MetricSpec, RouteSpec};
use super::{Limit, Metric, Policy, PolicySpec};
use crate::route::{Route, Routes};
use crate::window::Calendar;
use crate::{Costs, Name};

const MAX_NAME_BYTES: usize = 128;
const MAX_DIMENSIONS: usize = 8;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {cause}", path.join("."))]
pub struct PolicyError {
    /// The fields and list positions that lead to the fault.
    pub path: Vec<String>,
    pub cause: String,
}

pub(super) type Checked<T = ()> = Result<T, PolicyError>;

pub(super) fn fault(field: &str, cause: impl Into<String>) -> PolicyError {
    PolicyError { path: vec![field.to_owned()], cause: cause.into() }
}

impl PolicyError {
    pub(super) fn under(mut self, field: &str) -> Self {
        self.path.insert(0, field.to_owned());
        self
    }
}

/// Checks the items of a list.
pub(super) fn each<A, B>(field: &str, items: &[A], mut check: impl FnMut(&A) -> Checked<B>) -> Checked<Vec<B>> {
    let located = |(index, item): (usize, _)| check(item).map_err(|error| error.under(&index.to_string()).under(field));
    items.iter().enumerate().map(located).collect()
}

/// Names go into keys, headers and URLs as they are.
fn name(field: &str, name: &Name) -> Checked<Name> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if !plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Err(fault(field, format!("a name is 1 to {MAX_NAME_BYTES} letters, digits, '-', '_' or '.'")));
    }
    Ok(name.clone())
}

fn unique_name(given: &Name, taken: &mut BTreeSet<Name>) -> Checked<Name> {
    if taken.insert(given.clone()) {
        name("name", given)
    } else {
        Err(fault("name", format!("{given} is there twice")))
    }
}

impl Policy {
    pub fn new(spec: &PolicySpec) -> Result<Self, PolicyError> {
        let mut taken = BTreeSet::new();
        let metric = |MetricSpec { name, display_name, kind }: &MetricSpec| {
            let display_name = display_name.as_ref().unwrap_or(name).clone();
            Ok((name.clone(), Metric { name: unique_name(name, &mut taken)?, display_name, kind: *kind }))
        };
        let mut policy = Self {
            service: name("service", &spec.service)?,
            consumer: name("consumer", &spec.consumer)?,
            metrics: each("metrics", &spec.metrics, metric)?.into_iter().collect(),
            limits: Vec::new(),
            limits_by_name: BTreeMap::new(),
            limits_by_metric: BTreeMap::new(),
            default_cost: spec.default_cost.clone(),
            costs: spec.costs.clone(),
            routes: Routes::default(),
            pods: spec.pods.clone(),
        };
        let calendar = Calendar { zone: zone(spec.time_zone.as_deref())?, start: spec.windows_start };
        taken.clear();
        policy.limits = each("limits", &spec.limits, |limit| policy.checked_limit(limit, &calendar, &mut taken))?;
        if policy.limits.is_empty() {
            return Err(fault("limits", "a policy needs at least one limit"));
        }
        for limit in &policy.limits {
            policy.limits_by_name.insert(limit.name.clone(), Arc::clone(limit));
            policy.limits_by_metric.entry(limit.metric.name.clone()).or_default().push(Arc::clone(limit));
        }
        if let Some(costs) = &spec.default_cost {
            policy.check_costs(costs).map_err(|error| error.under("defaultCost"))?;
        }
        for (operation, costs) in &spec.costs {
            name(operation, operation).map_err(|error| error.under("costs"))?;
            policy.check_costs(costs).map_err(|error| error.under(operation).under("costs"))?;
        }
        policy.routes = Routes::new(each("routes", &spec.routes, |route| policy.checked_route(route))?);
        policy.check_pods().map_err(|error| error.under("pods"))?;
        Ok(policy)
    }

    pub(super) fn known_metric(&self, field: &str, name: &str) -> Checked<&Metric> {
        self.metrics.get(name).ok_or_else(|| {
            let known: Vec<_> = self.metrics.keys().map(Name::as_str).collect();
            fault(field, format!("there is no metric {name:?}; there are {}", known.join(", ")))
        })
    }

    /// Says what is wrong if a limit on one of the metrics needs a dimension that is not given.
    pub(super) fn missing_dimension(&self, metrics: &[&Name], given: &[&Name]) -> Option<String> {
        metrics.iter().flat_map(|metric| self.limits_on(metric)).find_map(|limit| {
            let missing = limit.dimensions.iter().find(|name| !given.contains(name))?;
            Some(format!("it does not give the dimension {missing}, which {} needs", limit.name))
        })
    }

    fn check_costs(&self, costs: &Costs) -> Checked {
        costs.keys().try_for_each(|metric| self.known_metric(metric, metric).map(|_| ()))
    }

    fn checked_limit(&self, spec: &LimitSpec, calendar: &Calendar, taken: &mut BTreeSet<Name>) -> Checked<Arc<Limit>> {
        let metric = self.known_metric("metric", &spec.metric)?;
        match (metric.kind, spec.per) {
            (MetricKind::Rate, None) => return Err(fault("per", "a rate limit is per second, minute, hour or day")),
            (MetricKind::Allocation, Some(_)) => return Err(fault("per", "an allocation limit has no period")),
            _ => {}
        }
        let written = spec.dimensions.as_deref().unwrap_or(std::slice::from_ref(&self.consumer));
        let dimensions: BTreeSet<_> = written.iter().map(|given| name("dimensions", given)).collect::<Checked<_>>()?;
        if dimensions.len() > MAX_DIMENSIONS {
            return Err(fault("dimensions", format!("a limit has at most {MAX_DIMENSIONS} dimensions")));
        }
        let limit = Limit {
            position: taken.len(),
            name: unique_name(&spec.name, taken)?,
            display_name: spec.display_name.as_ref().unwrap_or(&spec.name).clone(),
            metric: metric.clone(),
            value: spec.value,
            period: spec.per,
            consumer: dimensions.get(&self.consumer).cloned(),
            dimensions: dimensions.into_iter().collect(),
            fixed: spec.fixed,
            auto_approve_up_to: spec.auto_approve_up_to.unwrap_or(spec.value),
            calendar: calendar.clone(),
        };
        if spec.auto_approve_up_to.is_some() && !limit.is_adjustable() {
            return Err(fault("autoApproveUpTo", "a fixed limit, or one that consumers share, cannot be adjusted"));
        }
        if limit.auto_approve_up_to < limit.value {
            return Err(fault("autoApproveUpTo", "it is below the limit's value"));
        }
        Ok(Arc::new(limit))
    }

    fn checked_route(&self, spec: &RouteSpec) -> Checked<Route> {
        let costs = match &spec.operation {
            Some(operation) => self.costs.get(operation).ok_or_else(|| {
                fault("operation", format!("{operation} is not under costs; for the default cost, name no operation"))
            }),
            None => self.default_cost.as_ref().ok_or_else(|| fault("operation", "needed when there is no defaultCost")),
        }?;
        let metrics: Vec<_> = costs.keys().collect();
        let is_held = |name: &&&Name| self.metrics[**name].kind == MetricKind::Allocation;
        if let Some(held) = metrics.iter().find(is_held) {
            return Err(fault("operation", format!("it takes {held}, and a gateway cannot release an allocation")));
        }
        let (field, route) = match (&spec.http, &spec.grpc) {
            (Some(http), None) => ("http", Route::http(costs.clone(), http)),
            (None, Some(grpc)) => ("grpc", Route::grpc(costs.clone(), grpc)),
            _ => return Err(fault("http", "a route has either http or grpc")),
        };
        let route = route.map_err(|cause| fault(field, cause))?;
        let route = route.with_headers(&spec.headers).map_err(|cause| fault("headers", cause))?;
        let given: Vec<_> = route.dimensions().collect();
        given.iter().try_for_each(|dimension| name(field, dimension).map(|_| ()))?;
        if BTreeSet::from_iter(&given).len() < given.len() {
            return Err(fault(field, "the route gives one dimension twice"));
        }
        self.missing_dimension(&metrics, &given).map_or(Ok(route), |cause| Err(fault(field, cause)))
    }
}

/// From the built-in database, so that replicas and replays agree on any host.
fn zone(name: Option<&str>) -> Checked<TimeZone> {
    let Some(name) = name else { return Ok(TimeZone::UTC) };
    let unknown = |_| fault("timeZone", format!("unknown zone {name:?}; expected a name such as America/Los_Angeles"));
    TimeZoneDatabase::bundled().get(name).map_err(unknown)
}
