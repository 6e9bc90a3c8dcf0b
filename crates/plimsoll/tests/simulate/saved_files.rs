//! However the input is saved or split up, the result is the same.

use plimsoll_model::manifest::{Manifests, Source};
use serde_json::{Value, json};

use crate::command::{Folder, simulate};
use crate::manifests::{deployment, group_with_spec, quota};

fn parts() -> [String; 3] {
    [group_with_spec("pool", "machineType: n2-standard-4"), quota("cpu: 8"), deployment("web", 3, "3")]
}

fn clean_report() -> String {
    let report = simulate(parts().concat(), "").success();
    assert!(report.starts_with("After 1h: 2 nodes, 2 pods running, 1 waiting\n"), "{report}");
    report
}

#[test]
fn encodings_and_layouts_read_alike() {
    let (yaml, expected) = (parts().concat(), clean_report());
    let manifests = Manifests::read([Source::new("input", &yaml)]).unwrap();
    let objects: Vec<Value> = manifests.items.into_iter().map(|item| item.value).collect();
    let list = format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": objects}));
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let edited = |old, new| {
        assert!(yaml.contains(old), "{yaml}");
        yaml.replace(old, new).into_bytes()
    };
    let saved: [(_, Vec<u8>); 12] = [
        ("CRLF", yaml.replace('\n', "\r\n").into()),
        ("a byte order mark", format!("\u{feff}{yaml}").into()),
        ("PowerShell's YAML", utf16(&yaml)),
        ("PowerShell's JSON", utf16(&list)),
        ("Helm's empty documents", yaml.replace("---\n", "---\n# Source: chart\n---\n").into()),
        ("a template's nulls", yaml.replace("image: app", "image: app, ports: null").into()),
        ("a template's empty map", format!("{yaml}---\n{{}}\n").into()),
        ("Helm's numbers", edited("replicas: 3", "replicas: 3e+00")),
        ("a commit that looks like a number", edited("{name: web", "{labels: {commit: 1234e567}, name: web")),
        ("anchors", edited("{name: web", "{labels: &l {a: b}, annotations: {<<: *l}, name: web")),
        ("JSON lines", objects.iter().map(|object| format!("{object}\n")).collect::<String>().into()),
        ("a JSON array", json!(objects).to_string().into()),
    ];
    for (form, bytes) in saved {
        assert_eq!(simulate(bytes, "").success(), expected, "{form}");
    }
}

#[test]
fn a_commit_that_looks_like_a_number_keeps_its_text_as_with_kubectl() {
    let pod = |commit: &str, rest: &str| {
        let text = format!("apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  labels: {{commit: {commit}}}\n{rest}");
        Manifests::read([Source::new("input", text)]).map_err(|error| error.to_string())
    };
    for commit in ["1234e567", "1E400", "1.5e999", "1_000e567"] {
        assert_eq!(pod(commit, "").unwrap().items[0].value["metadata"]["labels"]["commit"], commit);
    }
    assert!(pod("1234e567", "spec: {nodeName: []}").unwrap_err().starts_with("input:6: "));
    for number in [".inf", "-.Inf", ".nan", "123e4", "123456789012345678901234567890"] {
        let error = pod(number, "").unwrap_err();
        assert!(error.starts_with("input:5: ") && error.ends_with("put it in quotes"), "{error}");
    }
}

#[test]
fn files_folders_and_standard_input_read_alike() {
    let ([group, quota, web], expected) = (parts(), clean_report());
    let folder = Folder::with("all/group.yaml", group)
        .and("all/team/quota.YML", quota)
        .and("all/web.yaml", web)
        .and("all/readme.md", "Not a manifest.")
        .and("all/.github/ci.yaml", "on: push");
    assert_eq!(folder.run("simulate -f all").success(), expected);
    assert_eq!(folder.pipe("all/web.yaml", "simulate -f - all/team -f all/group.yaml").success(), expected);
}

#[test]
fn the_printed_catalog_can_be_edited_and_read_back() {
    let folder = Folder::with("input.yaml", parts().concat());
    let printed = folder.run("catalog").success();
    let folder = folder
        .and("printed.yaml", &printed)
        .and("own.yaml", "machineTypes:\r\n  n2-standard-4: {cpu: 8, memory: 32Gi, price: 2}\r\n");
    let report = |catalog| folder.run(&format!("simulate -f input.yaml --machine-catalog {catalog}")).success();
    assert_eq!(report("printed.yaml"), clean_report());
    assert!(report("own.yaml").contains("$2.00 an hour at the end"));
}
