//! Reduces each item of a YAML List as the parser reaches it.

use std::fmt;
use std::io::Read;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::{Dump, Fault};
use crate::manifest::json::Unambiguous;
use crate::manifest::yaml;

pub(super) fn read(dump: &mut Dump, mut reader: impl Read, most_bytes: usize) -> Result<(), Fault> {
    // On a stream, the parser's own count starts again with each document.
    let mut values_left = yaml::most_values(most_bytes);
    for document in serde_saphyr::read_with_options::<_, Document>(&mut reader, yaml::options(most_bytes)) {
        let Document { dump: part, fault, values } = document.map_err(|error| yaml::fault(&error))?;
        fault.map_or(Ok(()), Err)?;
        values_left = values_left.checked_sub(values).ok_or_else(|| (None, yaml::OVEREXPANDED.to_owned()))?;
        dump.skipped.extend(part.skipped);
        dump.latest = dump.latest.max(part.latest);
        part.objects.into_iter().for_each(|object| dump.keep(object));
    }
    Ok(())
}

#[derive(Default)]
struct Document {
    dump: Dump,
    /// The first in an item. The parser would put it at the top of the list.
    fault: Option<Fault>,
    values: usize,
}

fn values_in(value: &Value) -> usize {
    1 + match value {
        Value::Object(fields) => fields.len() + fields.values().map(values_in).sum::<usize>(),
        Value::Array(items) => items.iter().map(values_in).sum(),
        _ => 0,
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Document {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("what `kubectl get -o yaml` or `-o json` writes")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    /// What a table such as `kubectl get pods` reads as. It is too long to repeat.
    fn visit_str<E: Error>(self, _: &str) -> Result<Self, E> {
        Err(E::invalid_type(serde::de::Unexpected::Other("plain text"), &self))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Unambiguous(item)) = items.next_element()? {
            self.values += values_in(&item);
            self.dump.add(item).map_err(A::Error::custom)?;
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        let (mut fields, mut is_list) = (Map::new(), false);
        while let Some(key) = entries.next_key::<String>()? {
            if key == "items" {
                is_list = true;
                entries.next_value_seed(Items { document: &mut self, list: &mut fields })?;
            } else {
                fields.insert(key, entries.next_value::<Unambiguous>()?.0);
            }
        }
        // kubectl writes the kind after the items.
        if is_list && !fields.contains_key("kind") {
            return Err(A::Error::custom("the list has no kind, so the dump may be cut short"));
        }
        self.values += fields.values().map(values_in).sum::<usize>();
        self.dump.add(fields.into()).map_err(A::Error::custom)?;
        Ok(self)
    }
}

struct Items<'a> {
    document: &'a mut Document,
    list: &'a mut Map<String, Value>,
}

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Document { dump, fault, values } = self.document;
        while let Some(item) = items.next_element::<serde_saphyr::Spanned<Unambiguous>>()? {
            *values += values_in(&item.value.0);
            if fault.is_none() {
                let line = Some(item.referenced.line() as usize);
                *fault = dump.add_item(item.value.0, self.list).err().map(|cause| (line, cause));
            }
        }
        Ok(())
    }
}
