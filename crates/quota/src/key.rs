//! The keys of records. They are part of the stored format.
//!
//! A key is a letter for its kind and some fields, each ended by a control character that no field may hold.

use crate::error::quoted;
use crate::{Dimensions, Error, Limit, Name, Period};

const END: char = '\x1f';
const MAX_FIELD_BYTES: usize = 256;
/// Stands for the period of an allocation limit.
const HELD: &str = "held";

#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Kind {
    Counter = b'u',
    Allocation = b'a',
    Pod = b'p',
    Grants = b'g',
    Adjustment = b'j',
}

impl Kind {
    pub fn key<'a>(self, fields: impl IntoIterator<Item = &'a str>) -> String {
        let mut key = String::with_capacity(96);
        key.extend([char::from(self as u8), END]);
        fields.into_iter().for_each(|field| push(&mut key, field));
        key
    }
}

fn push(key: &mut String, field: &str) {
    key.push_str(field);
    key.push(END);
}

pub(crate) fn fields(key: &str) -> impl Iterator<Item = &str> {
    key.split_terminator(END).skip(1)
}

/// Passes text that can be a field.
pub(crate) fn checked<'a>(what: &str, text: &'a str) -> Result<&'a str, Error> {
    let fault = if text.is_empty() {
        "is empty".to_owned()
    } else if text.len() > MAX_FIELD_BYTES {
        format!("is longer than the limit of {MAX_FIELD_BYTES} bytes")
    } else if text.contains(char::is_control) {
        "holds a control character".to_owned()
    } else {
        return Ok(text);
    };
    Err(Error::Invalid(format!("{what} {} {fault}", quoted(text))))
}

/// What the keys of some records start with. With no consumer, those of all consumers.
#[derive(Clone, Debug)]
pub struct Prefix(String);

impl Prefix {
    pub fn counters(consumer: Option<&str>) -> Result<Self, Error> {
        Self::new(Kind::Counter, consumer)
    }

    pub fn grants(consumer: Option<&str>) -> Result<Self, Error> {
        Self::new(Kind::Grants, consumer)
    }

    pub fn adjustments(consumer: Option<&str>) -> Result<Self, Error> {
        Self::new(Kind::Adjustment, consumer)
    }

    pub fn pods() -> Self {
        Self(Kind::Pod.key([]))
    }

    fn new(kind: Kind, consumer: Option<&str>) -> Result<Self, Error> {
        Ok(Self(kind.key(consumer.map(|consumer| checked("the consumer", consumer)).transpose()?)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The key of one count of usage. It does not name a limit, so usage outlives a change of the limit's name or value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Counter(pub(crate) Name);

impl Counter {
    pub(crate) fn new(limit: &Limit, dimensions: &Dimensions) -> Result<Self, Error> {
        let value = |name: &str| match dimensions.get(name) {
            Some(value) => checked(name, value),
            None => Err(Error::Invalid(format!("the dimension {name} is missing, and {} needs it", limit.name))),
        };
        let consumer = limit.consumer.as_deref().map(value).transpose()?.unwrap_or_default();
        let mut key = Kind::Counter.key([consumer, &limit.metric.name, period_name(limit)]);
        for name in &limit.dimensions {
            push(&mut key, name);
            push(&mut key, value(name)?);
        }
        Ok(Self(key.into()))
    }

    /// Empty for a count that all consumers share.
    pub fn consumer(&self) -> &str {
        fields(&self.0).next().unwrap_or_default()
    }

    pub fn dimensions(&self) -> Dimensions {
        let mut fields = fields(&self.0).skip(3);
        std::iter::from_fn(|| Some((fields.next()?.into(), fields.next()?.into()))).collect()
    }

    pub(crate) fn metric(&self) -> &str {
        fields(&self.0).nth(1).unwrap_or_default()
    }

    pub(crate) fn is_of(&self, limit: &Limit) -> bool {
        fields(&self.0).skip(1).take(2).eq([&limit.metric.name, period_name(limit)])
            && fields(&self.0).skip(3).step_by(2).eq(&limit.dimensions)
    }
}

fn period_name(limit: &Limit) -> &'static str {
    limit.period.map_or(HELD, Period::name)
}
