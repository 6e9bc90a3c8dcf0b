use plimsoll_quota::{AdjustmentRequest, AllocationId, Bill, Policy, SafetyCheck, Verdict};
use tempfile::TempDir;

use super::*;
use crate::example_policy as policy;

const FIRST_FILE: &str = "00000001.journal";

fn bill(policy: &Policy, project: &str, metrics: &[&str]) -> Bill {
    let dimensions = [("project".into(), project.into()), ("environment".into(), "e".into())].into();
    policy.bill_costs(&metrics.iter().map(|&metric| (metric.into(), 7)).collect(), &dimensions).unwrap()
}

fn open(dir: &TempDir) -> Embedded {
    Embedded::open(dir.path(), usize::MAX).unwrap()
}

fn allocate(store: &Embedded, policy: &Policy, project: &str) {
    let id = AllocationId::new(project, "id").unwrap();
    store.apply(|records| records.allocate(&id, &bill(policy, project, &["task_pods"]), None)).unwrap();
}

fn contents(records: &Memory) -> Vec<Change> {
    let mut all = copies(records.at(0..usize::MAX));
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}

/// Writes a record of every kind, in the year 2100.
fn write_every_kind(dir: &TempDir) -> Memory {
    let (policy, now, mut records) = (policy(), "2100-01-01T00:00Z".parse().unwrap(), Memory::default());
    let request = AdjustmentRequest {
        consumer: "p".into(),
        limit: "TaskPodsPerEnvironment".into(),
        value: 300,
        dimensions: [("environment".into(), "e".into())].into(),
        justification: "why".into(),
        ignore_safety_checks: vec![SafetyCheck::PercentageTooHigh],
    };
    let work = |records: &mut Transaction<'_>| {
        let bill = bill(&policy, "p", &["read", "task_pods"]);
        records.allocate(&AllocationId::new("p", "id")?, &bill, Some(Duration::from_secs(1)))?;
        records.request_adjustment(&policy, &request, &"ann".into(), &[])?;
        records.decide_adjustment(
            &policy,
            ("p", 1),
            &Verdict { approve: true, by: "bob".into(), comment: "ok".into() },
            &[],
        )
    };
    let (_, changes) = Transaction::run(&records, now, work).unwrap();
    let mut journal = Journal::open(dir.path(), |_, _| {}).unwrap();
    journal.append(now, &changes);
    journal.write().unwrap();
    records.apply(changes);
    records
}

#[test]
fn the_format_has_fixed_bytes() {
    let (written, kept) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let records = write_every_kind(&written);
    let version_1 = include_bytes!("version-1.journal");
    assert_eq!(fs::read(written.path().join(FIRST_FILE)).unwrap(), version_1);
    fs::write(kept.path().join(FIRST_FILE), version_1).unwrap();
    assert_eq!(contents(&open(&kept).state().records), contents(&records));
}

#[test]
fn a_clock_that_is_behind_the_journal_grants_nothing_even_after_compaction() {
    let dir = TempDir::new().unwrap();
    write_every_kind(&dir);
    open(&dir).compact().unwrap();
    let (store, bill) = (open(&dir), bill(&policy(), "p", &["read"]));
    assert!(store.state().now() >= "2100-01-01T00:00Z".parse().unwrap());
    let (decision, _) = store.apply(|records| records.charge(&bill)).unwrap();
    assert_eq!(decision.standings[0].used, 14);
    assert!(decision.standings[0].resets_in <= Some(Duration::from_secs(60)));
}

#[test]
fn an_unfinished_write_is_dropped_whole_and_other_damage_stops_the_store() {
    let (dir, policy) = (TempDir::new().unwrap(), policy());
    let (store, path) = (open(&dir), dir.path().join(FIRST_FILE));
    let [first, second] = ["a", "b"].map(|project| {
        allocate(&store, &policy, project);
        store.sync_all().unwrap();
        fs::read(&path).unwrap()
    });
    drop(store);
    let reopen = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        Embedded::open(dir.path(), usize::MAX).map(|store| store.keys()).map_err(|error| error.to_string())
    };
    for length in (first.len()..second.len() - 1).step_by(9) {
        assert_eq!(reopen(&second[..length]), Ok(2));
        assert_eq!(reopen(&[&second[..length], &[0; 500]].concat()), Ok(2));
        assert_eq!(fs::read(&path).unwrap(), first);
    }
    for at in 0..first.len() {
        let mut damaged = second.clone();
        damaged[at] ^= 2;
        let expected = match at {
            ..23 => "is not a quota journal",
            23 => "has format version 3, and this program reads 1",
            _ => "is damaged at byte 24",
        };
        assert!(reopen(&damaged).unwrap_err().contains(expected), "byte {at}");
        assert_eq!(fs::read(&path).unwrap(), damaged);
    }
}

#[test]
fn compaction_loses_nothing_while_calls_go_on_or_if_it_is_cut_short() {
    let (dir, policy) = (TempDir::new().unwrap(), policy());
    let store = open(&dir);
    (0..3000).for_each(|project| allocate(&store, &policy, &project.to_string()));
    store.rotate().unwrap();
    allocate(&store, &policy, "after the cut");
    store.sync_all().unwrap();
    drop(store);

    let store = open(&dir);
    assert_eq!(store.keys(), 6002);
    thread::scope(|scope| {
        scope.spawn(|| store.compact().unwrap());
        for project in 0..1000 {
            store.apply(|records| Ok(records.release(&AllocationId::new(&project.to_string(), "id")?))).unwrap();
        }
    });
    store.sync_all().unwrap();
    let expected = contents(&store.state().records);
    drop(store);
    assert!(!dir.path().join(FIRST_FILE).exists());
    assert_eq!((contents(&open(&dir).state().records), 4002), (expected.clone(), expected.len()));
}

#[test]
fn a_scan_finds_every_record_under_its_prefixes_and_no_other() {
    let (dir, policy) = (TempDir::new().unwrap(), policy());
    let store = open(&dir);
    (0..2 * STRIDE).for_each(|project| allocate(&store, &policy, &project.to_string()));
    let found = |consumer| store.scan(&[Prefix::counters(consumer).unwrap(), Prefix::pods()]).keys();
    assert_eq!([found(None), found(Some("1")), found(Some("x"))], [2 * STRIDE, 1, 0]);
}

#[test]
fn a_directory_serves_one_process() {
    let dir = TempDir::new().unwrap();
    let _first = open(&dir);
    assert!(Embedded::open(dir.path(), 1).is_err_and(|error| error.to_string().contains("another process")));
}
