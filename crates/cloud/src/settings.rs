//! What the flags and the environment tell the `gce`, `aws` and `clusterapi` providers.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;

use configparser::ini::Ini;
use plimsoll_model::manifest::Source;
use plimsoll_model::{Catalog, Group, Name};

/// Not `Debug`, as the environment may hold credentials.
#[derive(Clone, Default)]
pub struct CloudSettings {
    pub cloud_config: Option<PathBuf>,
    pub nodes: Vec<NamedGroup>,
    /// Each `--node-group-auto-discovery`. A group needs to match only one.
    pub discovery: Vec<String>,
    /// Marks the groups that are created for this cluster.
    pub cluster_name: Option<String>,
    /// The group that new ones are copied from. It needs a `cluster_name`.
    pub base_group: Option<Name>,
    /// The keys of those labels and taints of the base group that its copies have too.
    pub inherited: Vec<Name>,
    pub catalog: Catalog,
    pub read_quotas: bool,
    /// In units a second for each API, instead of the provider's own figure.
    pub api_rate: Option<NonZeroU32>,
    /// The only source of credentials and endpoints, besides `cloud_config`.
    pub environment: HashMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
}

impl Bounds {
    /// What is known of a group before its template is read.
    pub(crate) fn outline(self, name: &Name, auto_created: bool) -> Group {
        Group { name: name.clone(), min_size: self.min, max_size: self.max, auto_created, ..Group::default() }
    }

    pub(crate) fn parse(min: &str, max: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse().map_err(|_| format!("{text:?} is not a number of nodes"));
        let (min, max) = (number(min)?, number(max)?);
        if min > max {
            Err(format!("the minimum of {min} is above the maximum of {max}"))
        } else {
            Ok(Self { min, max })
        }
    }
}

/// A value of `--nodes`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedGroup {
    pub bounds: Bounds,
    pub id: String,
}

impl FromStr for NamedGroup {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.splitn(3, ':').collect::<Vec<_>>()[..] {
            [min, max, id] if !id.is_empty() => Ok(Self { bounds: Bounds::parse(min, max)?, id: id.to_owned() }),
            _ => Err("expected MIN:MAX:GROUP".to_owned()),
        }
    }
}

impl CloudSettings {
    /// Reads what follows the discoverer's name and its colon.
    pub(crate) fn discoveries<T>(
        &self,
        discoverer: &str,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let one = |text: &String| {
            let terms = text.strip_prefix(discoverer).and_then(|rest| rest.strip_prefix(':'));
            let terms = terms.ok_or_else(|| format!("for this provider it must begin with {discoverer}:"));
            terms.and_then(&read).map_err(|cause| format!("--node-group-auto-discovery={text}: {cause}"))
        };
        self.discovery.iter().map(one).collect()
    }

    pub(crate) fn require_groups(&self) -> Result<(), String> {
        let none = self.nodes.is_empty() && self.discovery.is_empty();
        if none { Err("name the node groups with --nodes or --node-group-auto-discovery".to_owned()) } else { Ok(()) }
    }

    pub(crate) fn ini(&self) -> Result<CloudConfig, String> {
        let mut ini = Ini::new();
        if let Some(path) = &self.cloud_config {
            let source = Source::open(path).map_err(|error| error.to_string())?;
            // The parser would take a file whose lines end in a lone CR for one line, and find no settings.
            let text = source.text().replace("\r\n", "\n").replace('\r', "\n");
            ini.read(text).map_err(|cause| format!("{}: {cause}", path.display()))?;
            if !source.text().trim().is_empty() && ini.sections().iter().any(|section| section == "default") {
                return Err(format!("{}: expected an INI file whose first setting follows [Global]", path.display()));
            }
        }
        Ok(CloudConfig(ini))
    }
}

/// The INI file that a cloud's controller manager reads too, so keys that mean nothing here are passed over.
pub(crate) struct CloudConfig(Ini);

impl CloudConfig {
    /// In lower case.
    pub fn sections(&self) -> Vec<String> {
        self.0.sections()
    }

    pub fn get(&self, section: &str, key: &str) -> Option<String> {
        self.0.get(section, key).map(|value| value.trim_matches('"').to_owned()).filter(|value| !value.is_empty())
    }
}
