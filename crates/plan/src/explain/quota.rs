//! What a CapacityQuota holds back.

use plimsoll_engine::{Engine, Limit, Obstacle, Shortfall, WaitReason};
use plimsoll_model::{Key, Kind, Name};

use super::{Details, Explanation, GroupVerdict, NotFound, miss};
use crate::counted;
use crate::plan::{Waiting, lots};

/// How many of the things that a quota holds back its summary names.
const NAMED: usize = 2;

pub(super) fn explain(engine: &Engine, name: &Name) -> Result<Explanation, NotFound> {
    let key = Key::cluster(name.clone());
    let known = || engine.quota_names().cloned().map(Key::cluster);
    let (quota, status) =
        engine.quota(name).ok_or_else(|| NotFound::among(Kind::CapacityQuota, key.clone(), known()))?;
    let limit = Limit::Quota(name.clone());
    let verdict_on = |group: &Name, short: &[Shortfall]| {
        miss::verdict(engine, None, group, &[Obstacle::Exceeds(limit.clone(), short.to_vec())])
    };
    let mut held = lots(engine);
    held.retain(|(_, _, reason)| overruns(reason, &limit).next().is_some());
    let pods = counted(held.iter().map(|(_, count, _)| count).sum(), "pod");
    let mut victims = Vec::from_iter((!held.is_empty()).then_some(pods));
    let mut reasons: Vec<_> = held.iter().map(|(_, _, reason)| *reason).collect();
    for report in engine.buffers() {
        if let Some((reason, status)) = report.shortage.zip(report.status)
            && overruns(reason, &limit).next().is_some()
        {
            let units = counted(status.units.missing as usize, "unit");
            victims.push(format!("{units} of CapacityBuffer {}", report.buffer.key));
            reasons.push(reason);
        }
    }
    let nearest = reasons.into_iter().flat_map(|reason| overruns(reason, &limit));
    let nearest = nearest.min_by_key(|(_, short)| miss::overshoot(short).to_bits());
    let figures = status.and_then(|status| status.summary.as_ref());
    let figures = figures.map_or(String::new(), |figures| format!(": {} is left", figures.remaining));
    let verdict = match (&quota.rule, nearest) {
        (Err(problem), _) => ("Invalid", format!("is not valid, and is not enforced: {problem}"), None),
        (_, Some((group, short))) => {
            let GroupVerdict { obstacle, remedy, .. } = verdict_on(group, short);
            let more = victims.len().saturating_sub(NAMED);
            let more = (more > 0).then(|| format!("units of {}", counted(more, "more buffer")));
            let victims = miss::listed(victims.into_iter().take(NAMED).chain(more));
            ("Blocking", format!("holds back {victims}: group {group} fits, but {obstacle}"), remedy)
        }
        _ if quota.audit => ("Audit", format!("is for audit only, and holds back no pod{figures}"), None),
        _ => ("NotBlocking", format!("holds back no pod{figures}"), None),
    };
    let groups = engine.groups_stopped_by(quota).iter().map(|(group, short)| verdict_on(group, short)).collect();
    let waiting = held.into_iter().map(|(pod, count, reason)| Waiting::new(engine, pod, count, reason)).collect();
    Ok(Explanation::new(Kind::CapacityQuota, key, verdict, Details::Quota { status: status.cloned(), groups, waiting }))
}

fn overruns<'a>(reason: &'a WaitReason, limit: &'a Limit) -> impl Iterator<Item = (&'a Name, &'a [Shortfall])> {
    reason.obstacles().iter().filter_map(move |(group, obstacle)| match obstacle {
        Obstacle::Exceeds(exceeded, short) if exceeded == limit => Some((group, short.as_slice())),
        _ => None,
    })
}
