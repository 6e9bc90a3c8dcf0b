//! A CSV with one pod to a row.

use plimsoll_model::Quantity;

use super::clock::{Clock, Millis};
use super::number::{self, Style};
use super::table::Table;
use super::{Fault, quoted};

pub(super) const CREATED: &[&str] =
    &["created", "createdat", "creationtime", "creationtimestamp", "start", "starttime"];
const DELETED: &[&str] = &["deleted", "deletedat", "deletiontime", "deletiontimestamp", "end", "endtime"];
const CPU: &[&str] = &["cpu", "cpus", "cores"];
const MEMORY: &[&str] = &["memory", "mem"];
const GPU: &[&str] = &["gpu", "gpus", "numgpu", "nvidiacomgpu"];

/// No machine has more, so a larger figure is most likely in millicores.
const MOST_CORES: i64 = 2000;
/// No container starts with less, so a smaller figure is most likely in MiB or GiB.
const LEAST_BYTES: i64 = 4 << 20;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lifetime {
    pub created: Millis,
    pub deleted: Option<Millis>,
    pub size: Size,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Size {
    pub millicores: i64,
    pub bytes: i64,
    pub gpus: i64,
}

/// The pods in order of time, whatever the order of the rows, and what was left out.
pub(super) fn read(table: &Table<'_>, clock: &mut Clock) -> Result<(Vec<Lifetime>, Vec<String>), Fault> {
    let (created, deleted) = (table.required(CREATED)?, table.required(DELETED)?);
    let (cpu, memory, gpu) = (table.required(CPU)?, table.required(MEMORY)?, table.column(GPU)?);
    let mut pods = Vec::new();
    table.for_each_row(|row| {
        let pod = Lifetime {
            created: row.parse(created, |text| clock.read(text))?,
            deleted: row.parse(deleted, |text| (!text.is_empty()).then(|| clock.read(text)).transpose())?,
            size: Size {
                millicores: row.parse(cpu, |text| millicores(text, table.style))?,
                bytes: row.parse(memory, |text| bytes(text, table.style))?,
                gpus: gpu.map_or(Ok(0), |gpu| row.parse(gpu, |text| gpus(text, table.style)))?,
            },
        };
        if pod.deleted.is_some_and(|deleted| deleted < pod.created) {
            return Err(row.fault("the pod is deleted before it is created".to_owned()));
        }
        pods.push(pod);
        Ok(())
    })?;
    pods.sort_unstable();
    let used = [Some(created), Some(deleted), Some(cpu), Some(memory), gpu];
    let unused = table.header.iter().enumerate().filter(|(column, _)| !used.contains(&Some(*column)));
    let unused: Vec<_> = unused.map(|(_, name)| format!("{name:?}")).collect();
    let note = (!unused.is_empty()).then(|| format!("skipped columns of the trace: {}", unused.join(", ")));
    Ok((pods, note.into_iter().collect()))
}

fn quantity(text: &str, style: Style) -> Result<Quantity, String> {
    let plain = number::plain(text, style)?;
    // Dashboards write GiB and GB for Gi and G.
    let spelled = plain.strip_suffix('B').unwrap_or(&plain);
    spelled.parse().map_err(|_| format!("{} is not a quantity such as 4, 500m or 16Gi", quoted(text)))
}

fn millicores(text: &str, style: Style) -> Result<i64, String> {
    match quantity(text, style)? {
        cores if cores.units() >= MOST_CORES => Err(format!("no machine has {text} cores; write millicores as 500m")),
        cores => Ok(cores.millis()),
    }
}

fn bytes(text: &str, style: Style) -> Result<i64, String> {
    match quantity(text, style)?.units() {
        1..LEAST_BYTES if !text.ends_with(['i', 'M', 'B']) => {
            Err(format!("{text} would be bytes; give a unit, as in 512Mi or 16Gi"))
        }
        bytes => Ok(bytes),
    }
}

/// A share of a GPU takes a whole one.
fn gpus(text: &str, style: Style) -> Result<i64, String> {
    if text.is_empty() { Ok(0) } else { quantity(text, style).map(Quantity::units) }
}
