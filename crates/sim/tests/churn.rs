//! What the engine keeps of things that have gone. `scripts/churn-benchmark` measures the whole process.

use std::time::Duration;

use plimsoll_engine::figures::WaitMeter;
use plimsoll_engine::{Engine, Observation, VisibilityLog};
use plimsoll_model::manifest::{Manifests, Source};
use plimsoll_model::{Catalog, Time};
use plimsoll_sim::{Options, START, Scenario, World};

const WAVES: u64 = 8;
/// Long enough for a wave's nodes and groups to go, and for every timer to run out.
const HOURS_PER_WAVE: u64 = 8;

/// Each name, label value and shape in it is the wave's own.
const WAVE: &str = include_str!("churn.yaml");

const GROUP: &str = "
apiVersion: plimsoll.dev/v1alpha1
kind: NodeGroup
metadata: {name: pool}
spec: {machineType: n2-standard-4, zone: us-central1-a}
";

fn wave(number: u64) -> String {
    let hour = number * HOURS_PER_WAVE;
    WAVE.replace("WAVE", &format!("passing-{number}"))
        .replace("SIZE", &(300 + number).to_string())
        .replace("LIFE", &format!("annotations: {{plimsoll.dev/at: {hour}h1m, plimsoll.dev/until: {hour}h30m}}"))
}

/// All that a controller holds of the cluster from one step to the next.
#[derive(Debug)]
struct Memory {
    engine: Engine,
    waits: WaitMeter,
    log: VisibilityLog,
}

impl Memory {
    fn observe(&mut self, now: Time, observations: impl IntoIterator<Item = Observation>) {
        for observation in observations {
            self.waits.observe(now, &self.engine, &observation);
            self.engine.observe(now, observation);
        }
    }

    fn run(&mut self, world: &mut World, mut now: Time, end: Time) {
        while now < end {
            world.advance(now);
            self.observe(now, world.take_changes());
            let actions = self.engine.step(now);
            self.log.record(now, &self.engine, &actions);
            if actions.is_empty() {
                let deadlines = [world.next_timer(), self.engine.next_deadline(), self.log.next_deadline(&self.engine)];
                now = deadlines.into_iter().flatten().min().map_or(end, |next| next.max(now));
            }
            self.observe(now, actions.into_iter().filter_map(|action| world.serve(action)));
        }
    }
}

/// The debug form has a comma for each entry of each collection, so a new collection is counted with no change here.
#[test]
fn nothing_is_kept_of_pods_workloads_and_nodes_that_have_gone() {
    let input = GROUP.to_owned() + &(0..WAVES).map(wave).collect::<String>();
    let scenario = Scenario::new(Manifests::read([Source::new("test", input)]).unwrap(), &Catalog::built_in());
    let mut options = Options::default();
    options.settings.cloud.poll = false;
    let mut world = World::new(scenario.unwrap(), &options);
    let mut memory =
        Memory { engine: Engine::new(options.settings), waits: WaitMeter::default(), log: VisibilityLog::default() };
    world.advance(START);
    world.take_changes();
    memory.observe(START, world.list());

    let mut entries = Vec::new();
    for number in 0..WAVES {
        let start = START + Duration::from_hours(number * HOURS_PER_WAVE);
        let height = start + Duration::from_mins(20);
        memory.run(&mut world, start, height);
        let busy = format!("{memory:?}");
        assert!(busy.contains(&format!("passing-{number}")) && busy.contains("\"pool-") && busy.contains("\"nap-"));

        memory.run(&mut world, height, start + Duration::from_hours(HOURS_PER_WAVE));
        let idle = format!("{memory:?}");
        // The last wave's may linger until another takes their place.
        assert!((0..number).all(|earlier| !idle.contains(&format!("passing-{earlier}"))), "after wave {number}");
        assert!(!idle.contains("\"pool-"), "after wave {number}");
        entries.push(idle.matches(',').count());
    }
    let last = entries.pop();
    assert!(last <= entries.iter().copied().max(), "{entries:?}, and then {last:?}");
}
