use plimsoll_quota::Prefix;

use crate::Ledger;

#[test]
fn of_many_rows_the_fullest_are_shown_in_order() {
    let mut ledger = Ledger::new(&[]);
    for project in 0..2500 {
        let calls = if project % 1000 == 7 { 2 } else { 1 };
        (0..calls).for_each(|_| _ = ledger.call_in(&format!("p{project:04}"), "prod", "get"));
    }
    let (rows, total) = ledger.records.usage(&ledger.policy, None, ledger.now).unwrap();
    let projects: Vec<_> = rows.iter().map(|row| row.dimensions["project"].as_str()).collect();
    assert_eq!((total, projects.len(), projects[999]), (2500, 1000, "p0997"));
    assert_eq!(projects[..5], ["p0007", "p1007", "p2007", "p0000", "p0001"]);
}

#[test]
fn a_prefix_finds_one_consumers_records_until_they_are_dropped() {
    let mut ledger = Ledger::new(&[]);
    ["ac", "acme", "acme-2"].into_iter().for_each(|project| _ = ledger.call_in(project, "prod", "saveSnapshot"));
    let prefix = Prefix::counters(Some("acme")).unwrap();
    let keys: Vec<_> = ledger.records.under(&prefix, None).map(|(key, _)| key).collect();
    let rest: Vec<_> = ledger.records.under(&prefix, Some(keys[0])).map(|(key, _)| key).collect();
    assert_eq!((keys.len(), &keys[1..]), (3, &rest[..]));

    ledger.wait(60);
    ledger.records.sweep(0..usize::MAX, ledger.now);
    assert_eq!(ledger.records.under(&prefix, None).count(), 2);
}
