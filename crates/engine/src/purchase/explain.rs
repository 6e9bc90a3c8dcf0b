//! Why no group is grown for a pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_model::Name;
use plimsoll_model::well_known::COMPUTE_CLASS;

use super::Supply;
use super::offers::Failures;
use crate::classes::{Access, Audience};
use crate::cluster::{ClassId, Cluster, Misfit, NodeId};
use crate::fleet::{GroupState, Template};
use crate::pack::worth;
use crate::{ClassFault, Obstacle, Obstacles, Shortfall, WaitReason};

/// What stands in one class's way. Of the many groups that could be created, one speaks for all that share a reason.
#[derive(Default)]
struct Findings {
    obstacles: Vec<(Name, Obstacle)>,
    /// For each reason, the smallest auto-created group that the pod would fit on.
    near: BTreeMap<Vec<String>, (f64, Name, Obstacle)>,
    /// The largest that it would not fit on, and preferably one that is merely too small.
    far: Option<((bool, f64), Name, Obstacle)>,
}

impl Findings {
    fn into_obstacles(mut self, groups: Arc<[Name]>) -> Obstacles {
        let far = self.far.filter(|_| self.near.is_empty()).map(|(_, name, obstacle)| (name, obstacle));
        self.obstacles.extend(self.near.into_values().map(|(_, name, obstacle)| (name, obstacle)).chain(far));
        Obstacles::new(self.obstacles, groups)
    }
}

impl Supply<'_> {
    pub fn explain(self, cluster: &mut Cluster, classes: &[ClassId]) -> Vec<WaitReason> {
        let shapes = classes.iter().map(|&class| &cluster.class(class).shape);
        let audience = Audience::new(shapes.map(|shape| (self.fleet.access(shape), Some(&shape.placement))));
        // For each circle, the groups that admit it and that a member may rule out by a label, without being asked.
        let mut rosters = vec![Vec::new(); audience.circles.len()];
        let mut findings: Vec<_> = classes.iter().map(|_| Findings::default()).collect();
        let (uncountable, failures) = (self.ledger.uncountable(), self.failures());
        for (name, group) in self.fleet.groups().filter(|_| !classes.is_empty()) {
            let auto = group.spec.auto_created;
            let mut askers = Vec::<usize>::new();
            let Some(template) = &group.template else {
                findings.iter_mut().for_each(|found| found.obstacles.push((name.clone(), Obstacle::NoTemplate)));
                continue;
            };
            // A pod that names a class is told nothing about groups outside it.
            for at in audience.within(template.class.labels.get(COMPUTE_CLASS)) {
                let circle = &audience.circles[at];
                match (circle.access.admits(name, &group.rank, auto), group.rank.reserved_for()) {
                    (true, _) if auto => askers.extend(&circle.members),
                    (true, _) => {
                        askers.extend(circle.content_with(&template.class.labels));
                        rosters[at].push(name.clone());
                    }
                    (false, Some(class)) if !auto => {
                        let reserved = || (name.clone(), Obstacle::Reserved(class.clone()));
                        circle.members.iter().for_each(|&index| findings[index].obstacles.push(reserved()));
                    }
                    (false, _) => {}
                }
            }
            if askers.is_empty() {
                continue;
            }
            let closed = self.obstacles(name, group, uncountable, &failures).into_iter();
            let closed: Vec<_> =
                closed.map(|obstacle| (if auto { obstacle.phrases() } else { Vec::new() }, obstacle)).collect();
            let (probe, size) = (template.spawn(cluster, 0), worth(&template.capacity));
            for index in askers {
                let (class, found) = (classes[index], &mut findings[index]);
                let misfit = match cluster.prospect(class, probe) {
                    Ok(_) if closed.is_empty() => Some(cluster.capacity(class, probe).err().unwrap_or(Misfit::Spread)),
                    verdict => verdict.err(),
                };
                let obstacle = |misfit| misfit_obstacle(cluster, class, probe, template, misfit);
                match misfit {
                    Some(misfit) if auto => {
                        let nearness = (!matches!(misfit, Misfit::NodeSelector | Misfit::Taint), size);
                        if found.far.as_ref().is_none_or(|(known, ..)| *known < nearness) {
                            found.far = Some((nearness, name.clone(), obstacle(misfit)));
                        }
                    }
                    Some(misfit) => found.obstacles.push((name.clone(), obstacle(misfit))),
                    None if auto => {
                        for (phrases, obstacle) in &closed {
                            if found.near.get(phrases).is_none_or(|(known, ..)| size < *known) {
                                found.near.insert(phrases.clone(), (size, name.clone(), obstacle.clone()));
                            }
                        }
                    }
                    None => found.obstacles.extend(closed.iter().map(|(_, obstacle)| (name.clone(), obstacle.clone()))),
                }
            }
            cluster.remove_node(probe);
        }
        let mut reasons = BTreeMap::new();
        for (circle, roster) in audience.circles.iter().zip(rosters.into_iter().map(Arc::<[Name]>::from)) {
            for &index in &circle.members {
                let obstacles = std::mem::take(&mut findings[index]).into_obstacles(roster.clone());
                reasons.insert(index, self.conclude(obstacles, &circle.access));
            }
        }
        reasons.into_values().collect()
    }

    /// What keeps the group from growing, whatever the pod.
    pub fn obstacles<'a>(
        self,
        name: &Name,
        group: &'a GroupState,
        uncountable: Option<&Name>,
        failures: &Failures<'a>,
    ) -> Vec<Obstacle> {
        let least = 1 + u32::from(self.draws_units(group));
        let limits =
            self.ledger.overruns(name, least, false).into_iter().map(|(limit, short)| Obstacle::Exceeds(limit, short));
        match self.closed(name, group, uncountable, failures) {
            Some(obstacle @ Obstacle::CannotSuspend(_)) => vec![obstacle],
            closed => closed.into_iter().chain(limits).collect(),
        }
    }

    fn conclude(self, obstacles: Obstacles, access: &Access) -> WaitReason {
        let Some(name) = access.class.clone().filter(|_| obstacles.is_empty()) else {
            return WaitReason::Groups(obstacles);
        };
        let fault = match self.fleet.classes().get(&name).map(|class| &class.spec) {
            None => ClassFault::Missing,
            Some(Err(problem)) => ClassFault::Invalid(problem.clone()),
            Some(Ok(spec)) if !spec.auto_creation => ClassFault::CreationOff,
            Some(Ok(_)) if self.fleet.menu().is_none() => ClassFault::CannotCreate,
            Some(Ok(_)) => ClassFault::NoMachine,
        };
        WaitReason::Class(name, fault)
    }
}

fn misfit_obstacle(cluster: &Cluster, class: ClassId, probe: NodeId, template: &Template, misfit: Misfit) -> Obstacle {
    if misfit != Misfit::Resources {
        return Obstacle::Misfit(misfit);
    }
    let shortfall = |(resource, needs, free): (Name, i64, i64)| {
        let limit = template.allocatable.get(&resource).max(0);
        Shortfall { limit, taken: (limit - free).max(0), needs, resource }
    };
    Obstacle::TooSmall(cluster.shortfalls(class, probe).map(shortfall).collect())
}
