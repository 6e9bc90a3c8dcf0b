//! Why a call failed, and what that means for an order or another change.

use std::fmt::Display;
use std::time::Duration;

use http::StatusCode;
use plimsoll_api::Error;
use plimsoll_model::{CloudError, CloudErrorKind, OrderOutcome};
use tracing::warn;

use crate::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The cloud did nothing, and wants a pause: perhaps of this length.
    Throttled(Option<Duration>),
    /// Nothing changed, through no fault of the group.
    Unavailable,
    Missing,
    /// It exists already, or has changed since it was read.
    Conflict,
    Refused,
    /// The only cause after which something may have changed.
    Unknown,
}

impl Cause {
    /// A server's error may come after the work, and a gateway's says nothing of it.
    pub fn of_status(status: StatusCode) -> Self {
        match status.as_u16() {
            429 => Self::Throttled(None),
            408 | 499 => Self::Unknown,
            400..500 => Self::Refused,
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{error}")]
pub struct Fault {
    pub cause: Cause,
    pub error: CloudError,
}

impl Fault {
    pub fn new(cause: Cause, message: impl Display) -> Self {
        Self { cause, error: CloudError::other(message) }
    }

    pub fn refused(message: impl Display) -> Self {
        Self::new(Cause::Refused, message)
    }

    pub fn no_group(group: &str) -> Self {
        Self::refused(format!("there is no group {group}"))
    }

    pub fn not_ours(group: &str) -> Self {
        Self::refused(format!("{group} is not one of this cluster's node groups"))
    }

    pub fn of_kind(mut self, kind: CloudErrorKind) -> Self {
        self.error.kind = kind;
        self
    }

    pub fn about(mut self, subject: impl Display) -> Self {
        self.error.message = format!("{subject}: {}", self.error.message);
        self
    }

    /// For a step that follows one that took effect.
    pub fn midway(self) -> Self {
        Self { cause: Cause::Unknown, ..self }
    }

    /// For a step that cannot add, remove or switch a machine, however it ends.
    pub fn harmless(self) -> Self {
        if self.cause == Cause::Unknown { Self { cause: Cause::Unavailable, ..self } } else { self }
    }

    /// Takes a failure with that cause for `None`.
    pub fn unless<T>(cause: Cause, result: Result<T, Self>) -> Result<Option<T>, Self> {
        result.map(Some).or_else(|fault| if fault.cause == cause { Ok(None) } else { Err(fault) })
    }

    pub fn unless_unfilled(unfilled: u32, count: u32) -> Result<(), Self> {
        let filled = || Self::refused(format!("only {unfilled} of the {count} machines to cancel are still unfilled"));
        if count <= unfilled { Ok(()) } else { Err(filled()) }
    }

    pub fn unless_within(max_size: u32, target: u32, count: u32) -> Result<(), Self> {
        let wanted = target.saturating_add(count);
        let above = || Self::refused(format!("{wanted} machines is above the group's maximum of {max_size}"));
        if wanted <= max_size { Ok(()) } else { Err(above()) }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let cause = match error {
            Error::TooManyRequests(_) => Cause::Throttled(None),
            Error::NotFound(_) => Cause::Missing,
            Error::Conflict(_) => Cause::Conflict,
            Error::NotSent(_) | Error::Expired(_) => Cause::Unavailable,
            Error::Forbidden { .. } | Error::Invalid(_) => Cause::Refused,
            Error::Other(_) => Cause::Unknown,
        };
        Self::new(cause, error)
    }
}

impl From<Fault> for CloudError {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

impl From<Fault> for Failure {
    fn from(Fault { cause, error }: Fault) -> Self {
        if cause == Cause::Unknown { Self::Unknown(error) } else { Self::Refused(error) }
    }
}

/// `accepted` machines were taken before any failure.
pub fn order_outcome(result: Result<(), Fault>, accepted: u32) -> OrderOutcome {
    let Err(Fault { cause, error }) = result else { return OrderOutcome::Accepted };
    match cause {
        Cause::Unknown => OrderOutcome::Unknown(error),
        Cause::Throttled(_) | Cause::Unavailable if accepted == 0 => {
            warn!("an order did not get through: {error}");
            OrderOutcome::NotSent
        }
        _ => OrderOutcome::Refused { accepted, error },
    }
}
