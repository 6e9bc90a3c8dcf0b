//! One ledger for every limit. An order can only be made from a [`Reservation`] in it.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use plimsoll_model::well_known::NODES;
use plimsoll_model::{CloudQuota, Draw, Labels, Name, Node, ResourceList, Resources, Selector};
use rustc_hash::FxHashMap;

use crate::{ClusterLimits, Limit, Shortfall, label_keys};

/// One way that a machine looks, or may come to look.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Footprint {
    pub labels: Labels,
    pub capacity: Resources,
    pub draw: Draw,
}

impl Footprint {
    pub fn of(node: &Node, draw: Draw) -> Self {
        Self { labels: node.labels.clone(), capacity: node.capacity.clone(), draw }
    }

    pub fn amount(&self, resource: &str) -> i64 {
        // Providers name the GPU type under different labels, and a limit may be keyed by that type.
        let is_gpu_type = || self.capacity.gpus() > 0 && self.labels.iter().any(|(_, value)| value == resource);
        match self.capacity.get(resource) {
            _ if resource == NODES => 1,
            0 if is_gpu_type() => self.capacity.gpus(),
            amount => amount,
        }
    }
}

/// A registered node: what it shows, and what it may show once its drivers and labels are there.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeAccount {
    pub actual: Footprint,
    pub possible: Vec<Footprint>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct GroupAccount {
    /// Each way that a new machine may look. It is charged the most that any of them would be.
    pub possible: Vec<Footprint>,
    /// The machines that exist or may exist and have no Node.
    pub unregistered: u32,
    /// With unsettled orders.
    pub size: u32,
    pub max_size: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub resource: Name,
    pub limit: i64,
    /// What registered nodes show.
    pub used: i64,
    /// That, and all that may yet come.
    pub taken: i64,
}

impl Line {
    fn shortfall(&self, each: i64, count: u32) -> Option<Shortfall> {
        let needs = each.saturating_mul(count.into());
        let over = each > 0 && self.taken.saturating_add(needs) > self.limit;
        over.then(|| Shortfall { resource: self.resource.clone(), limit: self.limit, taken: self.taken, needs })
    }
}

#[derive(Debug)]
pub(crate) struct Row {
    selector: Selector,
    pub audit: bool,
    /// It counts what machines draw from the cloud, which is less while they are suspended.
    cloud: bool,
    pub lines: Vec<Line>,
}

impl Row {
    pub fn new(selector: Selector, audit: bool, limits: impl IntoIterator<Item = (Name, i64)>) -> Self {
        let lines = limits.into_iter().map(|(resource, limit)| Line { resource, limit, used: 0, taken: 0 }).collect();
        Self { selector, audit, cloud: false, lines }
    }

    pub fn of_quota(selector: &Selector, audit: bool, limits: &ResourceList) -> Self {
        let limits = limits.iter().map(|(name, &limit)| (name.clone(), Resources::amount(name, limit)));
        Self::new(selector.clone(), audit, limits)
    }

    fn amount(&self, look: &Footprint, resource: &str) -> i64 {
        self.cloud.then(|| look.draw.get(resource)).flatten().unwrap_or_else(|| look.amount(resource))
    }

    /// What one machine costs on each line, or nothing if the row does not select it.
    fn charges<'a>(&self, looks: impl IntoIterator<Item = &'a Footprint>) -> Vec<i64> {
        let mut charges = Vec::new();
        for look in looks.into_iter().filter(|look| self.selector.matches(&look.labels)) {
            charges.resize(self.lines.len(), i64::MIN);
            for (most, line) in charges.iter_mut().zip(&self.lines) {
                *most = self.amount(look, &line.resource).max(*most);
            }
        }
        charges
    }

    /// Returns whether the row selects it.
    fn post(&mut self, actual: Option<&Footprint>, possible: &[Footprint], times: i64) -> bool {
        let (used, taken) = (self.charges(actual), self.charges(actual.into_iter().chain(possible)));
        for (index, (line, taken)) in self.lines.iter_mut().zip(&taken).enumerate() {
            line.used = line.used.saturating_add(used.get(index).unwrap_or(&0).saturating_mul(times));
            line.taken = line.taken.saturating_add(taken.saturating_mul(times));
        }
        !taken.is_empty() && times != 0
    }
}

/// Room in every limit for that many machines of a group.
#[derive(Debug)]
#[must_use]
pub(crate) struct Reservation {
    group: Name,
    count: u32,
}

impl Reservation {
    /// Joins it with another for the same group.
    pub fn and(self, other: Option<Self>) -> Self {
        Self { count: self.count + other.map_or(0, |other| other.count), ..self }
    }

    pub fn into_parts(self) -> (Name, u32) {
        (self.group, self.count)
    }
}

/// What is left of the enforced limits, as plain numbers for a search to spend.
#[derive(Clone, Debug, Default)]
pub(crate) struct Allowance {
    pub left: Vec<i64>,
    /// For each group, the lines that one machine draws on, and how much.
    pub charges: Vec<Vec<(usize, i64)>>,
}

impl Allowance {
    /// Adds a limit on that group alone.
    pub fn cap(&mut self, group: usize, machines: u32) {
        self.charges[group].push((self.left.len(), 1));
        self.left.push(machines.into());
    }

    pub fn affordable(&self, group: usize) -> u32 {
        affordable(&self.charges[group], &self.left)
    }

    pub fn spend(&mut self, group: usize, machines: i64) {
        spend(&self.charges[group], &mut self.left, machines);
    }
}

pub(crate) fn affordable(charges: &[(usize, i64)], left: &[i64]) -> u32 {
    let copies = charges.iter().map(|&(line, amount)| left[line].max(0) / amount).min();
    copies.and_then(|copies| copies.try_into().ok()).unwrap_or(u32::MAX)
}

pub(crate) fn spend(charges: &[(usize, i64)], left: &mut [i64], machines: i64) {
    charges.iter().for_each(|&(line, amount)| left[line] -= amount * machines);
}

/// Finds the rows that may select a machine, by their positions.
#[derive(Debug, Default)]
struct RowIndex {
    by_label: FxHashMap<u64, Vec<usize>>,
    /// Where the lines of each row begin in an [`Allowance`].
    first_lines: Vec<usize>,
}

impl RowIndex {
    fn new(rows: &[(Limit, Row)]) -> Self {
        let (mut index, mut lines) = (Self::default(), 0);
        for (position, (_, row)) in rows.iter().enumerate() {
            for label in label_keys::of_selector(&row.selector).into_iter().filter(|_| !row.lines.is_empty()) {
                index.by_label.entry(label).or_default().push(position);
            }
            index.first_lines.push(lines);
            lines += if row.audit { 0 } else { row.lines.len() };
        }
        index
    }

    fn rows_for<'a>(&self, looks: impl IntoIterator<Item = &'a Footprint>) -> Vec<usize> {
        let looks = looks.into_iter().filter(|_| !self.by_label.is_empty());
        let labels = looks.flat_map(|look| label_keys::of_labels(&look.labels));
        let mut rows: Vec<_> = labels.filter_map(|label| self.by_label.get(&label)).flatten().copied().collect();
        rows.sort();
        rows.dedup();
        rows
    }
}

/// A change to a node or a group takes time in the rows that select it; a change to a row takes time in the nodes.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    /// In order.
    rows: Vec<(Limit, Row)>,
    index: OnceCell<RowIndex>,
    /// The groups that have machines on the way whose size and labels are unknown.
    uncountable: BTreeSet<Name>,
    nodes: FxHashMap<Name, NodeAccount>,
    groups: FxHashMap<Name, GroupAccount>,
    edition: u64,
    /// The rows whose figures have changed.
    pub touched: BTreeSet<Limit>,
}

impl Ledger {
    pub fn new(limits: &ClusterLimits) -> Self {
        let mut ledger = Self::default();
        let totals = limits.totals.iter().map(|total| (total.resource.clone(), total.max));
        let nodes = limits.max_nodes.map(|max| (NODES.into(), max.into()));
        ledger.set_row(Limit::ClusterWide, Some(Row::new(Selector::default(), false, totals)));
        ledger.set_row(Limit::MaxNodes, Some(Row::new(Selector::default(), false, nodes)));
        ledger
    }

    /// It changes whenever a limit comes, goes or is edited.
    pub fn edition(&self) -> u64 {
        self.edition
    }

    pub fn row(&self, limit: &Limit) -> Option<&Row> {
        Some(&self.rows[self.position(limit).ok()?].1)
    }

    fn position(&self, limit: &Limit) -> Result<usize, usize> {
        self.rows.binary_search_by(|(other, _)| other.cmp(limit))
    }

    fn index(&self) -> &RowIndex {
        self.index.get_or_init(|| RowIndex::new(&self.rows))
    }

    /// In order, and perhaps with some that do not select the machine.
    fn rows_for(&self, looks: &[Footprint]) -> impl Iterator<Item = &(Limit, Row)> {
        self.index().rows_for(looks).into_iter().map(|position| &self.rows[position])
    }

    fn rows_changed(&mut self) {
        self.edition += 1;
        self.index.take();
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Limit, &Row)> {
        self.rows.iter().map(|(limit, row)| (limit, row))
    }

    pub fn set_row(&mut self, limit: Limit, row: Option<Row>) {
        self.rows_changed();
        let position = self.position(&limit).inspect(|&at| drop(self.rows.remove(at))).unwrap_or_else(|at| at);
        let Some(mut row) = row else { return };
        for node in self.nodes.values() {
            row.post(Some(&node.actual), &node.possible, 1);
        }
        for group in self.groups.values().filter(|group| group.unregistered > 0) {
            row.post(None, &group.possible, group.unregistered.into());
        }
        self.rows.insert(position, (limit, row));
    }

    pub fn set_cloud_quotas(&mut self, quotas: Vec<CloudQuota>) {
        self.rows_changed();
        self.rows.retain(|(_, row)| !row.cloud);
        for CloudQuota { name, selector, limits } in quotas {
            self.set_row(Limit::Cloud(name), Some(Row { cloud: true, ..Row::of_quota(&selector, false, &limits) }));
        }
    }

    /// Books `draw` as what the node's machine takes of the cloud's quotas, unless that would pass one on which it takes
    /// more than it would `otherwise`.
    pub fn redraw(&mut self, node: &Name, draw: Draw, otherwise: Draw) -> Result<(), (Limit, Vec<Shortfall>)> {
        let Some(booked) = self.nodes.get(node) else { return Ok(()) };
        let (mut new, left_alone) = (booked.clone(), Footprint { draw: otherwise, ..booked.actual.clone() });
        new.possible.iter_mut().chain([&mut new.actual]).for_each(|look| look.draw = draw);
        let selecting = |(_, row): &&(Limit, Row)| row.cloud && row.selector.matches(&left_alone.labels);
        for (limit, row) in self.rows_for(std::slice::from_ref(&left_alone)).filter(selecting) {
            let shortfall = |line: &Line| {
                let [booked, alone, new] =
                    [&booked.actual, &left_alone, &new.actual].map(|look| row.amount(look, &line.resource));
                Line { taken: line.taken - booked + alone, ..line.clone() }.shortfall(new - alone, 1)
            };
            let short: Vec<_> = row.lines.iter().filter_map(shortfall).collect();
            if !short.is_empty() {
                return Err((limit.clone(), short));
            }
        }
        self.set_node(node, Some(new));
        Ok(())
    }

    fn post(&mut self, actual: Option<&Footprint>, possible: &[Footprint], times: i64) {
        for position in self.index().rows_for(actual.into_iter().chain(possible).filter(|_| times != 0)) {
            let (limit, row) = &mut self.rows[position];
            if row.post(actual, possible, times) {
                self.touched.insert(limit.clone());
            }
        }
    }

    /// Returns whether anything changed.
    pub fn set_node(&mut self, name: &Name, account: Option<NodeAccount>) -> bool {
        if self.nodes.get(name) == account.as_ref() {
            return false;
        }
        if let Some(old) = self.nodes.remove(name) {
            self.post(Some(&old.actual), &old.possible, -1);
        }
        if let Some(new) = account {
            self.post(Some(&new.actual), &new.possible, 1);
            self.nodes.insert(name.clone(), new);
        }
        true
    }

    /// Returns whether anything changed.
    pub fn set_group(&mut self, name: &Name, account: Option<GroupAccount>) -> bool {
        if self.groups.get(name) == account.as_ref() {
            return false;
        }
        if let Some(old) = self.groups.remove(name) {
            self.post(None, &old.possible, -i64::from(old.unregistered));
        }
        self.uncountable.remove(name);
        if let Some(new) = account {
            self.uncountable.extend((new.unregistered > 0 && new.possible.is_empty()).then(|| name.clone()));
            self.post(None, &new.possible, new.unregistered.into());
            self.groups.insert(name.clone(), new);
        }
        true
    }

    pub fn size_of(&self, group: &str) -> u32 {
        self.groups.get(group).map_or(0, |group| group.size)
    }

    /// A group with machines on the way whose size and labels are unknown.
    pub fn uncountable(&self) -> Option<&Name> {
        self.uncountable.first()
    }

    /// Whether the group shares an enforced limit with other machines.
    pub fn shares_a_limit(&self, group: &str) -> bool {
        let possible = self.groups.get(group).map_or(&[][..], |group| &group.possible);
        self.rows_for(possible).any(|(_, row)| !row.audit && row.charges(possible).iter().any(|&amount| amount > 0))
    }

    /// The enforced limits, or the audit-only ones, that `count` more machines of the group would be over. A limit
    /// on something that they have none of does not stop them.
    pub fn overruns(&self, group: &str, count: u32, audit: bool) -> Vec<(Limit, Vec<Shortfall>)> {
        let Some(group) = self.groups.get(group) else { return Vec::new() };
        let shortfall = |(line, amount): (&Line, i64)| line.shortfall(amount, count);
        let own = Line { resource: NODES.into(), limit: group.max_size.into(), used: 0, taken: group.size.into() };
        let own = (!audit).then(|| (Limit::GroupSize, Vec::from_iter(shortfall((&own, 1)))));
        let rows = self.rows_for(&group.possible).filter(|(_, row)| row.audit == audit).map(|(limit, row)| {
            (limit.clone(), row.lines.iter().zip(row.charges(&group.possible)).filter_map(shortfall).collect())
        });
        rows.chain(own).filter(|(_, shortfalls)| !shortfalls.is_empty()).collect()
    }

    /// Books the machines at once. The group's next account, which includes its orders, takes over from this.
    pub fn reserve(&mut self, group: &Name, count: u32) -> Option<Reservation> {
        let mut account = self.groups.get(group).filter(|account| !account.possible.is_empty())?.clone();
        if !self.overruns(group, count, false).is_empty() {
            return None;
        }
        account.unregistered += count;
        account.size += count;
        self.set_group(group, Some(account));
        Some(Reservation { group: group.clone(), count })
    }

    /// By the lines of an [`Allowance`].
    fn charges<'a>(&self, looks: impl IntoIterator<Item = &'a Footprint> + Clone) -> Vec<(usize, i64)> {
        let (mut charges, index) = (Vec::new(), self.index());
        for position in index.rows_for(looks.clone()).into_iter().filter(|&position| !self.rows[position].1.audit) {
            let (first, row) = (index.first_lines[position], &self.rows[position].1);
            charges.extend((first..).zip(row.charges(looks.clone())).filter(|&(_, amount)| amount > 0));
        }
        charges
    }

    /// Counts those amounts as taken, or with a `sign` of -1 no longer. No row may change in between.
    pub fn earmark(&mut self, amounts: &BTreeMap<usize, i64>, sign: i64) {
        let enforced = self.rows.iter_mut().filter(|(_, row)| !row.audit && !amounts.is_empty());
        let lines = enforced.flat_map(|(_, row)| &mut row.lines);
        lines.enumerate().for_each(|(index, line)| line.taken += sign * amounts.get(&index).unwrap_or(&0));
    }

    pub fn charges_of_node(&self, node: &str) -> Vec<(usize, i64)> {
        self.charges(self.nodes.get(node).into_iter().flat_map(|node| node.possible.iter().chain([&node.actual])))
    }

    pub fn charges_of_group(&self, group: &str) -> Vec<(usize, i64)> {
        self.charges(self.groups.get(group).into_iter().flat_map(|group| &group.possible))
    }

    pub fn allowance<'a>(&self, groups: impl Iterator<Item = &'a Name>) -> Allowance {
        let groups: Vec<_> = groups.map(|name| &self.groups[name]).collect();
        let lines = self.rows.iter().filter(|(_, row)| !row.audit).flat_map(|(_, row)| &row.lines);
        let mut allowance = Allowance {
            left: lines.map(|line| line.limit - line.taken).collect(),
            charges: groups.iter().map(|group| self.charges(&group.possible)).collect(),
        };
        for (index, group) in groups.iter().enumerate() {
            allowance.cap(index, group.max_size.saturating_sub(group.size));
        }
        allowance
    }
}
