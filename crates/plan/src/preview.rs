//! The engine's driver on paper: every order is accepted, and nothing else in the cluster moves.

use std::collections::BTreeMap;
use std::time::Duration;

use plimsoll_engine::{Action, Engine, Notice, Observation, OrderBook, PrioritySource, Settings, WATCHED, WatchState};
use plimsoll_model::{Key, Kind, Name, Object, OrderOutcome, PodState, Scale, ScaleTarget, Time};

use crate::{Cloud, Survey};

/// Longer than any pod waits for company, so that the first decision is about all of them.
const SEEN_FOR: Duration = Duration::from_secs(1);
/// Time for a decision that takes several rounds, and for the statuses that follow it.
const HORIZON: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(crate) struct Ordered {
    pub nodes: u32,
    pub pods: Vec<Key>,
    /// How many units of each buffer.
    pub units: BTreeMap<Key, u32>,
    pub creates_group: bool,
}

/// An engine that has decided all that is due.
pub struct Preview {
    pub engine: Engine,
    pub now: Time,
    pub assumptions: Vec<String>,
    pub(crate) orders: BTreeMap<Name, Ordered>,
    /// The engine's own account of replacements, failures and holds.
    pub(crate) notices: Vec<Notice>,
    /// The nodes to resume, each with whether that is for use.
    pub(crate) resumes: BTreeMap<Name, bool>,
    pub(crate) cloud: Cloud,
    scales: BTreeMap<ScaleTarget, Result<Scale, String>>,
    book: OrderBook,
}

impl Preview {
    pub fn run(mut survey: Survey, mut settings: Settings) -> Self {
        settings.cloud.poll = false;
        let pause = survey.pause.take().unwrap_or(Ok(Default::default())).unwrap_or_else(|cause| {
            survey.assume(format!("Nothing is taken to be paused, though `run` would stop at this: {cause}."));
            Default::default()
        });
        match survey.priorities.take().unwrap_or(Err("--expander-priorities gives their ConfigMap".to_owned())) {
            _ if !settings.purchase.lacks_priorities() => {}
            Ok(priorities) => settings.purchase.priorities = PrioritySource::Given(priorities),
            Err(cause) => survey.assume(format!("All groups are taken to have the same priority: {cause}.")),
        }
        let (mut engine, now) = (Engine::new(settings), survey.now.whole_seconds());
        let objects = survey.objects.into_iter().filter(|((kind, _), _)| WATCHED.contains(kind));
        let changes = objects.map(|(_, object)| Observation::Changed(as_judged(object)));
        let synced = WATCHED.map(|kind: Kind| Observation::Watch(kind, WatchState::Synced));
        let menu = survey.cloud.menu.clone().map(Observation::Menu);
        let rest = [Observation::CloudQuotas(survey.cloud.quotas.clone()), Observation::Pause(Ok(pause))];
        for observation in changes.chain(synced).chain(menu).chain(rest) {
            engine.observe(now - SEEN_FOR, observation);
        }
        let (orders, notices, resumes) = Default::default();
        let Survey { assumptions, cloud, scales, book, .. } = survey;
        let mut preview = Self { engine, now, assumptions, orders, notices, resumes, cloud, scales, book };
        preview.come_to_rest();
        let creates = preview.orders.values().any(|ordered| ordered.creates_group);
        let suspends = preview.engine.buffers().any(|report| report.buffer.is_standby());
        let assumptions = [
            (
                creates && preview.cloud.menu_is_assumed,
                "The provider is taken to create groups of any type in the machine catalog.",
            ),
            (
                suspends && preview.cloud.suspension_is_assumed,
                "The provider is taken to suspend any machine whose node shows nothing against that.",
            ),
        ];
        preview.assumptions.extend(assumptions.into_iter().filter(|(made, _)| *made).map(|(_, text)| text.to_owned()));
        preview
    }

    fn come_to_rest(&mut self) {
        let (mut now, mut end) = (self.now, self.now + HORIZON);
        loop {
            let actions = self.engine.step(now);
            end = self.engine.last_postponed_order().map_or(end, |due| end.max(due + HORIZON));
            if actions.is_empty() {
                match self.engine.next_deadline().filter(|&next| next <= end) {
                    Some(next) => now = next.max(now + Duration::from_millis(1)),
                    None => return,
                }
            }
            if now > end {
                return;
            }
            for action in actions {
                self.answer(action).into_iter().for_each(|answer| self.engine.observe(now, answer));
            }
        }
    }

    fn answer(&mut self, action: Action) -> Vec<Observation> {
        match action {
            Action::ReadGroups => return vec![Observation::Groups(Ok(self.cloud.groups.clone()))],
            Action::ReadSizes(groups) => {
                let size = |group: Name| (group.clone(), self.cloud.size_mut(group).clone());
                return vec![Observation::Sizes(groups.into_iter().map(size).collect())];
            }
            Action::ReadBook => return vec![Observation::Book(Ok(self.book.clone()))],
            Action::WriteBook(_) => return vec![Observation::BookWritten(Ok(()))],
            Action::Order { id, group, count, create, .. } => {
                let ordered = self.orders.entry(group.clone()).or_default();
                ordered.nodes += count;
                if let Some((recipe, menu)) = create.zip(self.cloud.menu.as_ref())
                    && !std::mem::replace(&mut ordered.creates_group, true)
                {
                    self.cloud.groups.extend(recipe.node_group().resolve(&menu.catalog));
                }
                self.cloud.size_mut(group).iter_mut().for_each(|size| size.target += count);
                return vec![Observation::Ordered(id, OrderOutcome::Accepted)];
            }
            Action::Announce { about, notice: Notice::TriggeredScaleUp(growth) } => {
                self.orders.entry(growth.group).or_default().pods.extend(about.into_iter().map(|pod| pod.key));
            }
            Action::Announce { about, notice: Notice::BufferScaleUp(units, growth) } => {
                let bought = &mut self.orders.entry(growth.group).or_default().units;
                about.into_iter().for_each(|buffer| *bought.entry(buffer.key).or_default() += units);
            }
            Action::Log(Notice::Resuming { node, for_use }) => drop(self.resumes.insert(node, for_use)),
            Action::FollowScales(targets) => {
                let scale =
                    |target| self.scales.get(target).cloned().unwrap_or(Err("only a live cluster has it".into()));
                return targets.iter().map(|target| Observation::Scale(target.clone(), scale(target))).collect();
            }
            Action::Announce { notice, .. } | Action::Log(notice) => self.notices.push(notice),
            // The engine keeps the statuses that it reports, and a call with no answer takes a removal no further.
            _ => {}
        }
        Vec::new()
    }
}

/// The scheduler is about to judge a queued pod, and the engine looks for room on existing nodes first.
fn as_judged(mut object: Object) -> Object {
    if let Object::Pod(pod) = &mut object
        && pod.state == PodState::Queued
    {
        pod.state = PodState::Unschedulable;
    }
    object
}
