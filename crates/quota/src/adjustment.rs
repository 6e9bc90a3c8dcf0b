//! Changing a limit for one consumer.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::quoted;
use crate::key::{Kind, checked};
use crate::{Counter, Dimensions, Error, Limit, Memory, Name, Policy, Record, Time, Transaction, describe};

const MAX_NOTE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AdjustmentRequest {
    pub consumer: Name,
    pub limit: Name,
    pub value: u64,
    /// Some of the limit's other dimensions. One that is left out stands for every value with no adjustment of its own.
    #[serde(default)]
    pub dimensions: Dimensions,
    #[serde(default)]
    pub justification: String,
    #[serde(default)]
    pub ignore_safety_checks: Vec<SafetyCheck>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SafetyCheck {
    #[serde(rename = "QUOTA_DECREASE_BELOW_USAGE")]
    BelowUsage,
    /// A cut of more than a tenth.
    #[serde(rename = "QUOTA_DECREASE_PERCENTAGE_TOO_HIGH")]
    PercentageTooHigh,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Adjustment {
    /// Counts from 1 for each consumer.
    pub id: u64,
    pub request: AdjustmentRequest,
    /// The value in force when it was decided or, until then, requested.
    pub previous_value: u64,
    pub state: AdjustmentState,
    pub requested: Signature,
    /// `None` while it is pending, and if the policy approved it.
    pub decided: Option<Signature>,
    pub comment: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum AdjustmentState {
    Pending,
    Approved,
    Denied,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub by: Name,
    pub at: Time,
}

impl fmt::Display for AdjustmentState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Denied => "denied",
        })
    }
}

impl fmt::Display for Adjustment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, request: AdjustmentRequest { consumer, limit, value, dimensions, .. }, state, .. } = self;
        write!(f, "adjustment {id} of {consumer} is {state}: {limit} from {} to {value}", self.previous_value)?;
        if dimensions.is_empty() { Ok(()) } else { write!(f, " for {}", describe(dimensions)) }
    }
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub approve: bool,
    pub by: Name,
    pub comment: String,
}

/// One consumer's adjustments in force, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grants {
    last_id: u64,
    in_force: Vec<Grant>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub limit: Name,
    pub dimensions: Dimensions,
    value: u64,
}

impl Grants {
    pub(crate) fn in_force(&self) -> &[Grant] {
        &self.in_force
    }

    /// The one that names the most dimensions, and of those the newest.
    fn governing(&self, limit: &Limit, dimensions: &Dimensions) -> Option<&Grant> {
        let fitting = self.in_force.iter().filter(|grant| grant.limit == limit.name && grant.covers(dimensions));
        fitting.max_by_key(|grant| grant.dimensions.len())
    }
}

impl Grant {
    fn covers(&self, dimensions: &Dimensions) -> bool {
        self.dimensions.iter().all(|(name, value)| dimensions.get(name) == Some(value))
    }
}

/// In these, `counters` are the consumer's counts: a decrease is compared with the usage in them.
impl Transaction<'_> {
    /// Approves at once whatever is no increase or stays within the limit's ceiling.
    pub fn request_adjustment(
        &mut self,
        policy: &Policy,
        request: &AdjustmentRequest,
        by: &Name,
        counters: &[Counter],
    ) -> Result<Adjustment, Error> {
        let limit = adjustable(policy, request)?;
        check_note("justification", &request.justification)?;
        let mut grants = self.grants(&request.consumer).cloned().unwrap_or_default();
        grants.last_id += 1;
        let mut adjustment = Adjustment {
            id: grants.last_id,
            request: request.clone(),
            previous_value: self.allowed(limit, &request.consumer, || request.dimensions.clone()),
            state: AdjustmentState::Pending,
            requested: Signature { by: by.clone(), at: self.now },
            decided: None,
            comment: String::new(),
        };
        self.set_grants(&request.consumer, grants);
        if request.value <= limit.auto_approve_up_to.max(adjustment.previous_value) {
            self.approve(limit, &mut adjustment, counters)?;
        }
        Ok(self.keep(adjustment))
    }

    pub fn decide_adjustment(
        &mut self,
        policy: &Policy,
        (consumer, id): (&str, u64),
        verdict: &Verdict,
        counters: &[Counter],
    ) -> Result<Adjustment, Error> {
        check_note("comment", &verdict.comment)?;
        let Some(Record::Adjustment(adjustment)) = self.get(&key_of(checked("the consumer", consumer)?, id)) else {
            return Err(Error::NotFound(format!("{} has no adjustment {id}", quoted(consumer))));
        };
        let mut adjustment = Adjustment::clone(adjustment);
        match (adjustment.state, verdict.approve) {
            (AdjustmentState::Pending, true) => {
                self.approve(adjustable(policy, &adjustment.request)?, &mut adjustment, counters)?;
            }
            (AdjustmentState::Pending, false) => adjustment.state = AdjustmentState::Denied,
            // A retry.
            (AdjustmentState::Approved, true) | (AdjustmentState::Denied, false) => return Ok(adjustment),
            (state, _) => {
                return Err(Error::Precondition(format!("adjustment {id} is already {state}; request a new one")));
            }
        }
        adjustment.decided = Some(Signature { by: verdict.by.clone(), at: self.now });
        adjustment.comment.clone_from(&verdict.comment);
        Ok(self.keep(adjustment))
    }

    /// The limit's value for that consumer. Few consumers have adjustments, so the dimensions are seldom needed.
    pub(crate) fn allowed(&self, limit: &Limit, consumer: &str, dimensions: impl FnOnce() -> Dimensions) -> u64 {
        let grants = limit.is_adjustable().then(|| self.grants(consumer)).flatten();
        grants.and_then(|grants| grants.governing(limit, &dimensions())).map_or(limit.value, |grant| grant.value)
    }

    fn approve(&mut self, limit: &Limit, adjustment: &mut Adjustment, counters: &[Counter]) -> Result<(), Error> {
        let AdjustmentRequest { consumer, dimensions, value, ignore_safety_checks: ignored, .. } = &adjustment.request;
        let previous = self.allowed(limit, consumer, || dimensions.clone());
        let grant = Grant { limit: limit.name.clone(), dimensions: dimensions.clone(), value: *value };
        let mut grants = self.grants(consumer).cloned().unwrap_or_default();
        grants.in_force.retain(|old| (&old.limit, &old.dimensions) != (&grant.limit, &grant.dimensions));
        grants.in_force.push(grant.clone());

        let governed = |counter: &&Counter| grants.governing(limit, &counter.dimensions()) == Some(&grant);
        let counters = counters.iter().filter(|counter| counter.is_of(limit)).filter(governed);
        let used = counters.map(|counter| self.count(limit, counter).0).max().unwrap_or(0);
        let mut failed = Vec::new();
        if *value < previous.min(used) && !ignored.contains(&SafetyCheck::BelowUsage) {
            failed.push(format!("QUOTA_DECREASE_BELOW_USAGE: {used} is in use"));
        }
        if previous.saturating_sub(*value) > previous / 10 && !ignored.contains(&SafetyCheck::PercentageTooHigh) {
            failed.push("QUOTA_DECREASE_PERCENTAGE_TOO_HIGH: the cut is more than 10%".to_owned());
        }
        if !failed.is_empty() {
            let (name, failed) = (&limit.name, failed.join("; "));
            let cause = format!("lowering {name} from {previous} to {value} fails a safety check ({failed})");
            return Err(Error::Precondition(format!("{cause}. To go ahead, name the checks to ignore")));
        }
        self.set_grants(consumer, grants);
        (adjustment.previous_value, adjustment.state) = (previous, AdjustmentState::Approved);
        Ok(())
    }

    fn grants(&self, consumer: &str) -> Option<&Grants> {
        match self.get(&Kind::Grants.key([consumer])) {
            Some(Record::Grants(grants)) => Some(grants),
            _ => None,
        }
    }

    fn set_grants(&mut self, consumer: &str, grants: Grants) {
        self.set(&Kind::Grants.key([consumer]), Some(Record::Grants(Box::new(grants))));
    }

    fn keep(&mut self, adjustment: Adjustment) -> Adjustment {
        let key = key_of(&adjustment.request.consumer, adjustment.id);
        self.set(&key, Some(Record::Adjustment(Box::new(adjustment.clone()))));
        adjustment
    }
}

impl Memory {
    /// By consumer, oldest first.
    pub fn adjustments(&self) -> Vec<&Adjustment> {
        let found = self.iter().filter_map(|(_, record)| match record {
            Record::Adjustment(adjustment) => Some(&**adjustment),
            _ => None,
        });
        let mut adjustments: Vec<_> = found.collect();
        adjustments.sort_by_key(|adjustment| (&adjustment.request.consumer, adjustment.id));
        adjustments
    }
}

fn key_of(consumer: &str, id: u64) -> String {
    Kind::Adjustment.key([consumer, &id.to_string()])
}

fn adjustable<'a>(policy: &'a Policy, request: &AdjustmentRequest) -> Result<&'a Limit, Error> {
    let AdjustmentRequest { consumer, limit: name, dimensions, .. } = request;
    checked("the consumer", consumer)?;
    let limit =
        policy.limit(name).ok_or_else(|| Error::NotFound(format!("the policy has no limit {}", quoted(name))))?;
    if !limit.is_adjustable() {
        let why = if limit.fixed { "is a fixed system limit" } else { "is shared by all consumers" };
        return Err(Error::Precondition(format!("{name} {why}, and cannot be adjusted")));
    }
    for (dimension, value) in dimensions {
        if *dimension == policy.consumer || !limit.dimensions.contains(dimension) {
            let cause = format!("{name} has no dimension {} apart from the consumer", quoted(dimension));
            return Err(Error::Invalid(cause));
        }
        checked(dimension, value)?;
    }
    Ok(limit)
}

fn check_note(what: &str, text: &str) -> Result<(), Error> {
    if text.len() > MAX_NOTE_BYTES {
        return Err(Error::Invalid(format!("the {what} is longer than the limit of {MAX_NOTE_BYTES} bytes")));
    }
    Ok(())
}
