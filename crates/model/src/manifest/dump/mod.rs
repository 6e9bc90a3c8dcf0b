//! What `kubectl get -o yaml` or `-o json` wrote. It may be gigabytes, so one item at a time is held in full.

mod json;
mod yaml;

use std::collections::{BTreeSet, HashSet};
use std::hash::Hash;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{InputError, decode_stored, identify, source, strict, wording};
use crate::{Kind, Labels, Object, Shape, Time};

/// A fault's line, if known, and its cause.
type Fault = (Option<usize>, String);

/// Unlike manifests, its objects have been stored already, so they are taken as they are.
#[derive(Debug, Default)]
pub struct Dump {
    pub objects: Vec<Object>,
    /// The last time that a pod was created, or a node was created or heard from.
    pub latest: Option<Time>,
    /// The kinds in it that have no bearing on scheduling.
    pub skipped: BTreeSet<String>,
    /// Like pods share their memory.
    shapes: HashSet<Arc<Shape>>,
    labels: HashSet<Labels>,
}

impl Dump {
    /// Reads files, folders, and `-` for standard input.
    pub fn open(paths: &[PathBuf]) -> Result<Self, InputError> {
        let mut dump = Self::default();
        for path in source::files(paths)? {
            let (name, reader) = source::reader(&path)?;
            dump.read(&name, reader, source::length(&path).map_or(usize::MAX, |length| length as usize))?;
        }
        Ok(dump)
    }

    fn read(&mut self, name: &str, reader: impl Read, most_bytes: usize) -> Result<(), InputError> {
        let mut text =
            BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader));
        let outcome = lead(&mut text).map_err(|error| (None, error.to_string())).and_then(|lead| match lead.last() {
            Some(b'{' | b'[') => json::read(self, lead.as_slice().chain(text), json::CHUNK),
            _ => yaml::read(self, lead.as_slice().chain(text), most_bytes),
        });
        outcome.map_err(|(line, cause)| InputError::in_file(name, line, wording::without_rust_types(cause)))
    }

    /// Takes an item of a list whose other fields are still being read. One that needs them is kept among them.
    fn add_item(&mut self, mut item: Value, list: &mut Map<String, Value>) -> Result<(), String> {
        if item.get("kind").is_some() || inherit_kind(&mut item, list) {
            return self.add(item);
        }
        let waiting = list.entry("items").or_insert(Value::Array(Vec::new()));
        waiting.as_array_mut().into_iter().for_each(|waiting| waiting.push(item.take()));
        Ok(())
    }

    /// An object, or a list of them.
    fn add(&mut self, mut value: Value) -> Result<(), String> {
        let Some((name, api_version)) = value["kind"].as_str().zip(value["apiVersion"].as_str()) else {
            return Err("expected a Kubernetes object with a kind and an apiVersion, as `kubectl get -o json` \
                 and `-o yaml` write it"
                .to_owned());
        };
        if let Some(kind) = Kind::find(api_version, name) {
            let key = identify(kind, &mut value, self.objects.len()).map_err(|problem| format!("{kind}: {problem}"))?;
            let object = decode_stored(kind, &mut value).map_err(|problem| format!("{kind} {key}: {problem}"))?;
            let conditions = value["status"]["conditions"].as_array().into_iter().flatten();
            let heartbeat = conditions.filter_map(|condition| Time::deserialize(&condition["lastHeartbeatTime"]).ok());
            self.latest = self.latest.max(heartbeat.max());
            self.keep(object);
        } else if !name.ends_with("List") {
            // No server stores a near miss of a kind that is read, so it is a slip in editing.
            strict::kind_of(api_version, name).map_err(|problem| problem.to_string())?;
            self.skipped.insert(name.to_owned());
        } else if let Value::Object(mut list) = value
            && let Some(Value::Array(items)) = list.remove("items")
        {
            for mut item in items {
                inherit_kind(&mut item, &list);
                self.add(item)?;
            }
        }
        Ok(())
    }

    fn keep(&mut self, mut object: Object) {
        let time = match &mut object {
            Object::Pod(pod) => {
                share(&mut self.shapes, &mut pod.shape);
                share(&mut self.labels, &mut pod.labels);
                pod.created
            }
            Object::Node(node) => node.created.max(node.ready_changed),
            _ => Time::default(),
        };
        self.latest = self.latest.max(Some(time).filter(|&time| time != Time::default()));
        self.objects.push(object);
    }
}

fn share<T: Clone + Eq + Hash>(known: &mut HashSet<T>, value: &mut T) {
    match known.get(value) {
        Some(same) => value.clone_from(same),
        None => drop(known.insert(value.clone())),
    }
}

/// The API server leaves the kind off the items of a typed list. Returns whether the list tells it.
fn inherit_kind(item: &mut Value, list: &Map<String, Value>) -> bool {
    let kind = list.get("kind").and_then(|kind| kind.as_str()?.strip_suffix("List")).filter(|kind| !kind.is_empty());
    let (Some(item), Some(kind), Some(api_version)) = (item.as_object_mut(), kind, list.get("apiVersion")) else {
        return false;
    };
    item.entry("kind").or_insert_with(|| kind.into());
    item.entry("apiVersion").or_insert_with(|| api_version.clone());
    true
}

/// Takes the text up to and with its first character that is not a space.
fn lead(text: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut lead = Vec::new();
    for byte in text.bytes() {
        lead.push(byte?);
        if !lead.last().is_some_and(u8::is_ascii_whitespace) {
            break;
        }
    }
    Ok(lead)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
    use serde_json::json;

    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<String>, String> {
        let mut dump = Dump::default();
        dump.read("dump", bytes, bytes.len()).map_err(|error| error.to_string())?;
        Ok(dump.objects.iter().map(Object::identity).map(|(kind, key)| format!("{kind} {key}")).collect())
    }

    fn pod(name: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "shop"}})
    }

    #[test]
    fn every_form_of_list_gives_the_same_objects() {
        let (a, b) = (pod("a"), pod("b"));
        let untyped = json!([{"metadata": a["metadata"]}, {"metadata": b["metadata"]}]);
        let service = json!({"apiVersion": "v1", "kind": "Service", "status": "anything"});
        let list = json!({"apiVersion": "v1", "items": [a, service, b], "kind": "List"});
        let forms = [
            format!("\n{list:#}"),
            format!("{a}\n{b}"),
            format!("[{a}, {b}]"),
            format!(r#"{{"kind": "PodList", "apiVersion": "v1", "items": {untyped}}}"#),
            format!(r#"{{"apiVersion": "v1", "items": {untyped}, "kind": "PodList"}}"#),
            format!(r#"{{"apiVersion": "v1", "items": [{list}], "kind": "List"}}"#),
            format!("apiVersion: v1\nitems:\n- {a}\n- {b}\nkind: List\n"),
            format!("apiVersion: v1\nitems: {untyped}\nkind: PodList\n"),
            format!("# taken today\n---\n{a}\n---\n---\n{b}\n"),
            format!("- {a}\n- {b}\n"),
        ];
        for form in forms {
            let utf16: Vec<_> = format!("\u{feff}{form}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [form.as_bytes(), format!("\u{feff}{form}").as_bytes(), &utf16] {
                assert_eq!(read(bytes).unwrap(), ["Pod shop/a", "Pod shop/b"], "{form}");
            }
        }
    }

    #[test]
    fn items_may_straddle_reads_and_a_late_fault_has_its_line() {
        let mut items: Vec<_> = (0..3000).map(|index| pod(&format!("p{index}"))).collect();
        items.iter_mut().for_each(|item| item["spec"] = json!({"padding": vec![json!([-1.5e-7, "é", true]); 20]}));
        items[7]["spec"]["padding"] = "x".repeat(3 << 20).into();
        let text = |items: &[Value]| format!("{:#}", json!({"apiVersion": "v1", "items": items, "kind": "List"}));
        assert_eq!(read(text(&items).as_bytes()).unwrap().len(), 3000);

        items[2999]["spec"] = json!({"nodeName": ["MARK"]});
        let faulty = text(&items);
        assert!(read(faulty.as_bytes()).unwrap_err().contains("Pod shop/p2999: spec.nodeName: invalid type"));
        let line = faulty.lines().position(|line| line.contains("MARK")).unwrap() + 1;
        let error = read(faulty.replace("\"MARK\"", "MARK").as_bytes()).unwrap_err();
        assert_eq!(error, format!("dump:{line}: expected value"));
    }

    #[test]
    fn a_faulty_yaml_item_has_its_own_line() {
        let yaml = format!("apiVersion: v1\nitems:\n- {}\n- {}\n- {}\nkind: List\n", pod("a"), pod("B"), pod("c"));
        assert!(read(yaml.as_bytes()).unwrap_err().starts_with("dump:4: Pod: metadata.name"));
    }

    #[test]
    fn a_dump_that_was_cut_short_is_refused() {
        let json = json!({"apiVersion": "v1", "items": [pod("a"), pod("b")], "kind": "List"}).to_string();
        for end in 1..json.len() {
            assert!(read(&json.as_bytes()[..end]).is_err(), "{}", &json[..end]);
        }
        let yaml = format!("apiVersion: v1\nitems:\n- {}\n", pod("a"));
        assert!(read(yaml.as_bytes()).unwrap_err().contains("cut short"));
    }

    /// Full of what a splitter could take for the end of an item.
    fn any_value(rng: &mut ChaCha8Rng, depth: u32) -> Value {
        const TEXTS: [&str; 8] = ["", "\"", "\\", "]}", "},{", "é\n- ", "---", "items"];
        let text = TEXTS[rng.random_range(0..TEXTS.len())];
        match rng.random_range(0..if depth == 0 { 4 } else { 6 }) {
            0 => Value::Null,
            1 => rng.random_range(-1e9..1e9).into(),
            2 => rng.random::<bool>().into(),
            3 => text.into(),
            4 => (0..rng.random_range(0..3)).map(|_| any_value(rng, depth - 1)).collect(),
            _ => json!({text: any_value(rng, depth - 1)}),
        }
    }

    fn any_list(rng: &mut ChaCha8Rng) -> (Value, Vec<String>) {
        let names: Vec<_> = (0..rng.random_range(0..4)).map(|index| format!("p{index}")).collect();
        let mut items: Vec<_> = names.iter().map(|name| pod(name)).collect();
        items.iter_mut().for_each(|item| item["extra"] = any_value(rng, 3));
        let list = json!({"apiVersion": "v1", "extra": any_value(rng, 2), "items": items, "kind": "List"});
        (list, names.iter().map(|name| format!("Pod shop/{name}")).collect())
    }

    #[test]
    fn any_list_gives_its_items_in_json_and_in_yaml() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..100 {
            let (list, expected) = any_list(&mut rng);
            for text in [list.to_string(), format!("{list:#}"), serde_saphyr::to_string(&list).unwrap()] {
                assert_eq!(read(text.as_bytes()).as_ref(), Ok(&expected), "{text}");
            }
        }
    }

    #[test]
    fn json_gives_the_same_objects_or_fault_wherever_a_read_ends() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        for round in 0..400 {
            let mut text = format!("{:#}", any_list(&mut rng).0).into_bytes();
            if round % 2 == 1 {
                let at = rng.random_range(0..text.len());
                text[at] = b"\"\\,:[]{}-.e1 "[rng.random_range(0..13)];
            }
            let in_chunks = |chunk| {
                let mut dump = Dump::default();
                json::read(&mut dump, text.as_slice(), chunk).map(|()| dump.objects.len())
            };
            let (whole, shown) = (in_chunks(json::CHUNK), String::from_utf8_lossy(&text));
            assert_eq!(in_chunks(rng.random_range(1..40)), whole, "{shown}");
            assert!(whole.is_err() || serde_json::from_slice::<serde::de::IgnoredAny>(&text).is_ok(), "{shown}");
        }
    }

    #[test]
    fn text_that_looks_like_a_huge_number_is_kept() {
        let labels = "{a: &a 1234e567, b: *a, <<: {c: 1E400}, d: 123456789012345678901234567890123456e789, e: last}";
        let yaml = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: a, labels: {labels}}}}}");
        let expected = json!({
            "a": "1234e567", "b": "1234e567", "c": "1E400", "d": "123456789012345678901234567890123456e789", "e": "last"
        });
        for text in
            [format!("---\n{yaml}"), format!("- {yaml}"), format!("apiVersion: v1\nitems: [{yaml}]\nkind: List")]
        {
            let mut dump = Dump::default();
            dump.read("dump", text.as_bytes(), text.len()).unwrap();
            let [Object::Pod(pod)] = &dump.objects[..] else { panic!("{text}") };
            assert_eq!(json!(pod.labels), expected, "{text}");
        }
    }

    #[test]
    fn aliases_are_limited_over_all_the_documents() {
        let (text, aliases) = ("x".repeat(20_000), "*a,".repeat(1000));
        let long = format!("kind: Secret\napiVersion: v1\na: &a {text}\nb: [{aliases}]\n");
        let many = format!("---\nkind: Secret\napiVersion: v1\na: &a [{}]\nb: [{aliases}]\n", "x,".repeat(70));
        assert!(read(many.as_bytes()).is_ok());
        for text in [long, many.repeat(2)] {
            assert!(read(text.as_bytes()).unwrap_err().contains("with its aliases expanded"));
        }
    }
}
