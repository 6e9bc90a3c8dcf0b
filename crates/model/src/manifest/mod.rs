//! Reading manifests as users keep them: YAML or JSON, in streams or Lists. A fault names its file, line and field.

mod dump;
mod json;
mod source;
mod strict;
mod wording;
mod yaml;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::dump::Dump;
use self::source::Place;
pub use self::source::Source;
use crate::{Key, Kind, Object, Problem};

#[derive(Debug, thiserror::Error)]
pub struct InputError {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl InputError {
    pub fn in_file(file: &str, line: Option<usize>, message: String) -> Self {
        Self { file: file.to_owned(), line, message }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

/// Where an object came from.
#[derive(Clone, Debug)]
pub struct Origin {
    source: Arc<Source>,
    place: Place,
    /// The way to the object within its document, through any Lists.
    path: Vec<String>,
    /// Such as `Deployment default/web`, once that is known.
    subject: Option<String>,
}

impl Origin {
    /// Finds the line. That takes a pass over the file, so it is for the fault that ends a run.
    pub fn error(&self, problem: &Problem) -> InputError {
        let line = self.source.line(self.place, &[self.path.as_slice(), &problem.path].concat());
        let message =
            self.subject.as_ref().map_or_else(|| problem.to_string(), |subject| format!("{subject}: {problem}"));
        InputError::in_file(&self.source.name, line, wording::without_rust_types(message))
    }
}

#[derive(Debug)]
pub struct Manifest {
    pub object: Object,
    /// The object as it was written, with its namespace filled in.
    pub value: Value,
    pub origin: Origin,
}

#[derive(Debug, Default)]
pub struct Manifests {
    pub items: Vec<Manifest>,
    /// How many objects there were of each kind that has no bearing on scheduling.
    pub skipped: BTreeMap<String, usize>,
}

/// Reads a file that holds one document of settings rather than Kubernetes objects.
pub fn read_settings<T: DeserializeOwned>(source: Source) -> Result<T, InputError> {
    read_checked_settings(source, |_| Ok(()))
}

/// A problem that `check` finds gets its line too.
pub fn read_checked_settings<T: DeserializeOwned>(
    source: Source,
    check: impl FnOnce(&T) -> Result<(), Problem>,
) -> Result<T, InputError> {
    let [document] = <[_; 1]>::try_from(source.documents()?).map_err(|documents| {
        InputError::in_file(&source.name, None, format!("expected one document, found {}", documents.len()))
    })?;
    let origin = Origin { source: Arc::new(source), place: document.place, path: Vec::new(), subject: None };
    let settings = serde_path_to_error::deserialize(&document.value).map_err(Problem::from);
    settings.and_then(|settings| check(&settings).map(|()| settings)).map_err(|problem| origin.error(&problem))
}

impl Manifests {
    pub fn read(sources: impl IntoIterator<Item = Source>) -> Result<Self, InputError> {
        let mut manifests = Self::default();
        for source in sources.into_iter().map(Arc::new) {
            for document in source.documents()? {
                let origin = Origin { source: source.clone(), place: document.place, path: Vec::new(), subject: None };
                manifests.add(document.value, origin)?;
            }
        }
        Ok(manifests)
    }

    fn add(&mut self, mut value: Value, mut origin: Origin) -> Result<(), InputError> {
        if let Value::Array(items) = value {
            return self.add_all(items, &origin);
        }
        // What a template's `toYaml` makes of nothing.
        if value.as_object().is_some_and(serde_json::Map::is_empty) {
            return Ok(());
        }
        let text = |field: &str| {
            let missing = || origin.error(&Problem::new(&[field], "missing: this is not a Kubernetes object"));
            value[field].as_str().map(str::to_owned).ok_or_else(missing)
        };
        let (name, api_version) = (text("kind")?, text("apiVersion")?);
        if let (Some(item_kind), Some(items)) = (name.strip_suffix("List"), value.get_mut("items")) {
            let is_read = item_kind.is_empty() || Kind::find(&api_version, item_kind).is_some();
            if is_read && !items.is_array() && !items.is_null() {
                return Err(origin.error(&Problem::new(&["items"], "expected a list; start each item with `-`")));
            }
            let mut items = items.as_array_mut().map(std::mem::take).unwrap_or_default();
            // The API server leaves the kind off the items of a typed list.
            for item in items.iter_mut().filter_map(Value::as_object_mut).filter(|_| !item_kind.is_empty()) {
                item.entry("kind").or_insert_with(|| item_kind.into());
                item.entry("apiVersion").or_insert_with(|| api_version.as_str().into());
            }
            origin.path.push("items".to_owned());
            return self.add_all(items, &origin);
        }
        let Some(kind) = strict::kind_of(&api_version, &name).map_err(|problem| origin.error(&problem))? else {
            *self.skipped.entry(name).or_default() += 1;
            return Ok(());
        };
        origin.subject = Some(name);
        let key = identify(kind, &mut value, self.items.len()).map_err(|problem| origin.error(&problem))?;
        origin.subject = Some(format!("{kind} {key}"));
        let object = decode(kind, &mut value).map_err(|problem| origin.error(&problem))?;
        self.items.push(Manifest { object, value, origin });
        Ok(())
    }

    fn add_all(&mut self, items: Vec<Value>, list: &Origin) -> Result<(), InputError> {
        items.into_iter().enumerate().try_for_each(|(index, item)| {
            let mut origin = list.clone();
            origin.path.push(index.to_string());
            self.add(item, origin)
        })
    }
}

/// Settles the name and namespace as `kubectl create` would.
fn identify(kind: Kind, object: &mut Value, serial: usize) -> Result<Key, Problem> {
    let missing = || Problem::new(&["metadata", "name"], "missing, or not text");
    let metadata = object.get_mut("metadata").and_then(Value::as_object_mut).ok_or_else(missing)?;
    let text = |field| metadata.get(field).filter(|value| !value.is_null()).map(|value| value.as_str().ok_or(field));
    let name = match (text("name"), text("generateName")) {
        (Some(Ok(name)), _) => name.to_owned(),
        (None, Some(Ok(prefix))) => format!("{prefix}{serial}"),
        _ => return Err(missing()),
    };
    if !crate::labels::is_dns_subdomain(&name) {
        let cause = format!("{name:?} is not a valid name: use lower-case letters, digits, '-' and '.'");
        return Err(Problem::new(&["metadata", "name"], cause));
    }
    let namespace = match text("namespace") {
        _ if !kind.is_namespaced() => "",
        None | Some(Ok("")) => "default",
        Some(Ok(namespace)) if crate::labels::is_dns_subdomain(namespace) => namespace,
        Some(_) => return Err(Problem::new(&["metadata", "namespace"], "not a valid name")),
    };
    let key = Key::new(namespace, name);
    metadata.insert("name".to_owned(), key.name.as_str().into());
    if kind.is_namespaced() {
        metadata.insert("namespace".to_owned(), key.namespace.as_str().into());
    } else {
        metadata.remove("namespace");
    }
    Ok(key)
}

fn decode(kind: Kind, value: &mut Value) -> Result<Object, Problem> {
    strict::check_fields(kind, value)?;
    let object = decode_stored(kind, value)?;
    match &object {
        Object::CapacityQuota(quota) => quota.rule.clone().err().or(quota.objection.clone()).map_or(Ok(object), Err),
        Object::CapacityBuffer(buffer) => {
            buffer.spec.clone().err().or(buffer.objection.clone()).map_or(Ok(object), Err)
        }
        Object::ComputeClass(class) => class.spec.clone().map(|_| object),
        _ => Ok(object),
    }
}

/// With none of the checks that only come before an object is stored.
fn decode_stored(kind: Kind, value: &mut Value) -> Result<Object, Problem> {
    // In our own kinds a null stays, because `cpu:` with no value must not read as no limit.
    if !kind.is_custom() {
        drop_nulls(value);
    }
    let mut track = serde_path_to_error::Track::new();
    Object::decode(kind, serde_path_to_error::Deserializer::new(&*value, &mut track))
        .map_err(|error| serde_path_to_error::Error::new(track.path(), error).into())
}

/// The API server reads a null field as an absent one, and templating tools write many.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
