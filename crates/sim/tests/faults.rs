//! The seeded fault simulation. `PLIMSOLL_SEEDS=1000..2000` picks other seeds.

use plimsoll_sim::faults::{SECOND_CHANCES, Tally, Trial, TrialError, generate, parse_seeds, run_seed};

const SEEDS: &str = "0..300";
/// A run that had none of one of these would leave some check with nothing to judge.
const EXERCISED: [&str; 20] = [
    "book writes fenced",
    "calls timed out",
    "drains begun",
    "evictions",
    "evictions refused",
    "groups created",
    "groups created without their order",
    "groups deleted",
    "leaders killed",
    "leaders overlapped",
    "migrations",
    "nodes sealed",
    "orders accepted",
    "orders not delivered",
    "orders refused",
    "protected pods raced a taint",
    "resumes",
    "shrinks",
    "suspensions",
    "switches refused",
];

#[test]
fn the_promises_hold_under_faults() {
    let chosen = std::env::var("PLIMSOLL_SEEDS").ok();
    let mut tally = Tally::new();
    let (seeds, mut second_chances) = (parse_seeds(chosen.as_deref().unwrap_or(SEEDS)).unwrap(), 0);
    for seed in seeds.clone() {
        match run_seed(seed) {
            Ok(mut report) => {
                second_chances += usize::from(report.tally.remove(SECOND_CHANCES).is_some());
                tally.extend(report.tally);
            }
            Err(failure) => panic!("{failure}\nThis manifest replays it:\n{}", generate(seed).manifest()),
        }
    }
    assert!(second_chances <= 1 + seeds.count() / 500, "{second_chances} {SECOND_CHANCES}");
    if chosen.is_none() {
        assert_eq!(tally.into_keys().collect::<Vec<_>>(), EXERCISED);
    }
}

/// Each has a turn of events that only one seed in thousands comes to.
#[test]
fn the_promises_hold_in_rare_trials() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/trials")).unwrap() {
        let path = entry.unwrap().path();
        let trial = Trial::from_manifest(&std::fs::read_to_string(&path).unwrap()).unwrap();
        if let Err(violation) = trial.run(None) {
            panic!("{}: {violation}", path.display());
        }
    }
}

#[test]
fn a_manifest_without_a_plan_is_refused() {
    assert!(matches!(Trial::from_manifest(r#"{"items": []}"#), Err(TrialError::NoPlan)));
    assert!(matches!(Trial::from_manifest("kind: List"), Err(TrialError::Malformed(_))));
}
