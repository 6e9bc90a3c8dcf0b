//! A simulation's outcome, for a person.

use std::io::{self, Write};

use comfy_table::{Table, presets};
use plimsoll_engine::WaitReason;
use plimsoll_model::{BufferStatus, QuotaStatus, Strategy, format_duration};
use plimsoll_plan::{Stay, counted, dollars, stays};
use plimsoll_sim::{Deed, Outcome, Record, Waiting};

/// Longer lists are cut short. `-o json` has everything.
pub const MAX_ROWS: usize = 30;
const MAX_OBSTACLES: usize = 4;

pub fn write(out: &mut impl Write, outcome: &Outcome) -> io::Result<()> {
    let summary = &outcome.summary;
    writeln!(
        out,
        "After {}: {}{}, {} running, {} waiting",
        format_duration(summary.duration),
        counted(summary.nodes, "node"),
        if summary.suspended_nodes > 0 { format!(" ({} suspended)", summary.suspended_nodes) } else { String::new() },
        counted(summary.running_pods, "pod"),
        summary.pending_pods
    )?;
    let [p50, p95, p99, max] =
        [summary.waits.p50, summary.waits.p95, summary.waits.p99, summary.waits.max].map(format_duration);
    writeln!(out, "Pod wait: p50 {p50}, p95 {p95}, p99 {p99}, max {max}")?;
    writeln!(out, "Cost: ${:.2} in all, ${:.2} an hour at the end", summary.cost_usd, summary.usd_per_hour)?;

    table(out, ["TIME", "ACTION", "GROUP"], timeline(outcome.records()))?;
    let groups = outcome.groups.iter().map(|(name, group)| {
        [name.to_string(), group.machines.to_string(), dollars(group.price), format!("${:.2}", group.cost)]
    });
    table(out, ["GROUP", "MACHINES", "PRICE/HOUR", "COST"], groups.collect())?;
    let quotas = outcome.quotas().filter_map(|(name, status)| {
        let (figures, exhausted) = (status.summary.as_ref()?, status.condition(QuotaStatus::EXHAUSTED)?);
        let state =
            format!("{}{}", exhausted.message, if figures.enforcement == "audit" { " (audit only)" } else { "" });
        Some([name.to_string(), figures.used.clone(), figures.on_order.clone(), figures.remaining.clone(), state])
    });
    table(out, ["QUOTA", "USED", "ON ORDER", "LEFT", "STATE"], quotas.collect())?;
    let buffers = outcome.buffers().map(|(key, status)| {
        let kind = if status.provisioning_strategy == Strategy::STANDBY { "standby" } else { "active" };
        let failed = status.condition(BufferStatus::READY).filter(|ready| !ready.status);
        let state = failed.or(status.condition(BufferStatus::PROVISIONED)).map(|it| it.message.clone());
        let target = status.replicas.map_or("-".to_owned(), |units| units.to_string());
        [key.to_string(), kind.to_owned(), target, state.unwrap_or_default()]
    });
    table(out, ["BUFFER", "STRATEGY", "UNITS", "STATE"], buffers.collect())?;

    staying(out, &stays(&outcome.engine, |_, _| true))?;

    let warnings = outcome.warnings().map(|(kind, key, message)| [format!("{kind} {key}"), message.to_owned()]);
    table(out, ["OBJECT", "WARNING"], warnings.collect())?;
    outcome.waiting.iter().take(MAX_ROWS).try_for_each(|lot| waiting(out, lot))?;
    omitted(out, outcome.waiting.len(), MAX_ROWS, "waiting workload")
}

fn timeline(records: &[Record]) -> Vec<[String; 3]> {
    let mut rows = Vec::new();
    for moment in records.chunk_by(|a, b| format_duration(a.at) == format_duration(b.at)) {
        let mut deeds: Vec<_> = moment.iter().map(|record| (record.deed, &record.group)).collect();
        deeds.sort();
        for alike in deeds.chunk_by(|a, b| a == b) {
            let (verb, noun) = match alike[0].0 {
                Deed::Create => ("bought", "node"),
                Deed::Refused => ("the cloud refused", "node"),
                Deed::Suspend => ("suspended", "node"),
                Deed::Resume => ("resumed", "node"),
                Deed::Evict => ("evicted", "pod"),
                Deed::Delete => ("removed", "node"),
            };
            rows.push([
                format_duration(moment[0].at),
                format!("{verb} {}", counted(alike.len(), noun)),
                alike[0].1.to_string(),
            ]);
        }
    }
    rows
}

fn waiting(out: &mut impl Write, lot: &Waiting) -> io::Result<()> {
    let (kind, key) = &lot.workload;
    writeln!(out, "\n{} of {kind} {key} waiting", counted(lot.pods, "pod"))?;
    writeln!(out, "  {}", lot.why())?;
    let Some(WaitReason::Groups(obstacles)) = lot.reason.as_deref() else { return Ok(()) };
    let mut nearest = obstacles.list(MAX_OBSTACLES);
    nearest.sort_by_key(|(_, obstacle)| !obstacle.is_near_miss());
    nearest.iter().take(MAX_OBSTACLES).try_for_each(|(group, obstacle)| writeln!(out, "  - {group}: {obstacle}"))?;
    omitted(out, obstacles.len(), MAX_OBSTACLES, "group")
}

pub fn staying(out: &mut impl Write, stays: &[Stay]) -> io::Result<()> {
    let row = |stay: &Stay| [stay.nodes.len().to_string(), stay.nodes[0].to_string(), stay.reason.to_string()];
    table(out, ["NODES", "SUCH AS", "STAYS BECAUSE"], stays.iter().map(row).collect())
}

pub fn table<const COLUMNS: usize>(
    out: &mut impl Write,
    header: [&str; COLUMNS],
    rows: Vec<[String; COLUMNS]>,
) -> io::Result<()> {
    let count = rows.len();
    whole_table(out, header, rows.into_iter().take(MAX_ROWS).collect())?;
    omitted(out, count, MAX_ROWS, "row")
}

pub fn whole_table<const COLUMNS: usize>(
    out: &mut impl Write,
    header: [&str; COLUMNS],
    rows: Vec<[String; COLUMNS]>,
) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 3));
    });
    writeln!(out, "\n{}", table.trim_fmt())
}

pub fn omitted(out: &mut impl Write, count: usize, shown: usize, noun: &str) -> io::Result<()> {
    if count > shown { writeln!(out, "  and {}", counted(count - shown, &format!("more {noun}"))) } else { Ok(()) }
}
