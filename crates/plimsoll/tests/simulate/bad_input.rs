//! What is refused, and how: with the file, line, field and cause.

use std::fs::File;

use crate::command::{Folder, simulate};
use crate::manifests::{
    annotated, daemon_set, deployment, deployment_with, group, group_with_spec, object, quota, quota_with_spec,
};

/// `message` is what follows the file's name.
#[track_caller]
fn assert_both_refuse(input: impl AsRef<[u8]>, message: &str) {
    let folder = Folder::with("bad.yaml", input);
    for command in ["check", "simulate"] {
        folder.run(&format!("{command} -f bad.yaml")).assert_refused(&format!("error: bad.yaml:{message}"));
    }
}

#[test]
fn a_misspelt_field_in_one_of_our_kinds_is_an_error() {
    let limited = |selector| quota_with_spec(&format!("{selector}, limits: {{resources: {{cpu: 8}}}}"));
    for (input, field) in [
        (quota_with_spec("limit: {resources: {cpu: 8}}"), "spec.limit"),
        (quota_with_spec("limits: {resource: {cpu: 8}}"), "spec.limits.resource"),
        (limited("selectors: {}"), "spec.selectors"),
        (limited("selector: {matchLabel: {a: b}}"), "spec.selector.matchLabel"),
        (
            limited("selector: {matchExpressions: [{key: a, operator: In, value: [b]}]}"),
            "spec.selector.matchExpressions[0].value",
        ),
        (quota("cpu: 8").replace("spec:", "Spec:"), "Spec"),
    ] {
        assert_both_refuse(input, &format!("5: CapacityQuota fleet: {field}: unknown field"));
    }
    assert_both_refuse(group("a", 4, "maxsize: 3"), "5: NodeGroup a: spec.maxsize: unknown field");
    assert_both_refuse(group("a", 4, "taints: [{key: a, efect: x}]"), "5: NodeGroup a: spec.taints[0].efect: unknown");
}

#[test]
fn a_limit_that_would_not_bind_is_an_error() {
    for (limits, message) in [
        ("cpus: 8", ".cpus: no node has such a resource"),
        ("'nvidia.com/gpu ': 8", "[nvidia.com/gpu ]: \"nvidia.com/gpu \" is not a valid resource name"),
        ("cpu: ", ".cpu: invalid type: null, expected a quantity"),
        ("cpu: -1", ".cpu: -1 is negative"),
        ("cpu: 1.5", ".cpu: 1.5 is not a whole number"),
        ("memory: 64GB", ".memory: \"64GB\" is not a quantity"),
    ] {
        assert_both_refuse(quota(limits), &format!("5: CapacityQuota fleet: spec.limits.resources{message}"));
    }
}

#[test]
fn a_near_miss_of_a_kind_is_not_skipped() {
    for (api_version, kind, message) in [
        ("autoscaling.x-k8s.io/v1", "CapacityQuota", "2: apiVersion: \"autoscaling.x-k8s.io/v1\" is not served"),
        ("autoscaling.k8s.io/v1beta1", "CapacityQuota", "2: apiVersion: \"autoscaling.k8s.io/v1beta1\" is not served"),
        ("autoscaling.x-k8s.io/v1beta1", "CapacityQouta", "3: kind: autoscaling.x-k8s.io has no kind"),
        ("apps/v1", "deployment", "3: kind: there is no kind \"deployment\"; did you mean Deployment?"),
        ("app/v1", "Deployment", "2: apiVersion: \"app/v1\" is not served; a Deployment is apps/v1"),
    ] {
        assert_both_refuse(object(api_version, kind, "a", ""), message);
    }
    assert_both_refuse("apiVersion: v1\nkind: List\nitems:\n  kind: Pod\n", "3: items: expected a list");
}

#[test]
fn other_kinds_are_skipped_with_one_note() {
    let others = object("v1", "Service", "a", "") + &object("batch.volcano.sh/v1alpha1", "Job", "a", "");
    let run = Folder::with("input.yaml", others + &quota("cpu: 8")).run("check -f input.yaml");
    assert_eq!(run.stderr, "note: skipped kinds that are not simulated: 1 Job, 1 Service\n");
    assert_eq!(run.success(), "1 object checked, no problems\n");
}

#[test]
fn a_bad_value_is_named_with_its_cause() {
    for (input, message) in [
        (group("a", 4, "minSize: 5, maxSize: 2"), "NodeGroup a: spec.minSize: 5 is above the maxSize of 2"),
        (group("a", 4, "price: -1"), "NodeGroup a: spec.price: -1 is not a price"),
        (group("a", 4, "spot: yes"), "NodeGroup a: spec.spot: invalid type: string \"yes\", expected true or false"),
        (group("a", 4, "size: '2'"), "NodeGroup a: spec.size: invalid type: string \"2\", expected a whole number"),
        (group("a", 4, "allocatable: {cpu: 5}"), "NodeGroup a: spec.allocatable.cpu: is above the capacity"),
        (group_with_spec("a", "machineType: m5.large"), "NodeGroup a: spec.machineType: \"m5.large\" is not in"),
        (group("a", 4, "size: 1.5"), "NodeGroup a: spec.size: invalid type: floating point `1.5`, expected a whole"),
        (
            group("a", 4, "zone: 1"),
            "NodeGroup a: spec.zone: invalid type: integer `1`, expected text; put it in quotes",
        ),
        (group_with_spec("a", ""), "NodeGroup a: spec: needs a machineType"),
        (
            deployment("web", 1, "lots"),
            "Deployment default/web: spec.template.spec.containers[0].resources.requests.cpu: \"lots\" is not a",
        ),
    ] {
        assert_both_refuse(input, &format!("5: {message}"));
    }
}

#[test]
fn a_bad_annotation_is_named_with_its_cause() {
    for (annotation, message) in [
        ("plimsoll.dev/at: '20'", "at]: \"20\" is not a duration"),
        ("plimsoll.dev/at: 2m, plimsoll.dev/until: 1m", "until]: must be later"),
        ("plimsoll.dev/after: 2m", "after]: unknown annotation"),
        ("plimsoll.dev/enforcement: warn", "enforcement]: \"warn\" is neither audit nor enforce"),
        ("plimsoll.dev/pods-per-second: '2'", "pods-per-second]: a CapacityQuota has no replicas"),
    ] {
        let message = format!("4: CapacityQuota fleet: metadata.annotations[plimsoll.dev/{message}");
        assert_both_refuse(annotated(&quota("cpu: 8"), annotation), &message);
    }
}

#[test]
fn the_line_is_the_fields_own_in_streams_and_lists() {
    let message = "NodeGroup b: spec.zoen: unknown field";
    let item = "- apiVersion: plimsoll.dev/v1alpha1\n  kind: NodeGroup\n  metadata: {name: b}\n  spec:\n    zoen: a\n";
    let list = format!("---\n# Nothing.\n---\napiVersion: v1\nkind: List\nitems:\n{item}");
    assert_both_refuse(quota("cpu: 8") + &list, &format!("16: {message}"));
    let json = r#"{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}
        {"apiVersion": "plimsoll.dev/v1alpha1", "kind": "NodeGroup", "metadata": {"name": "b"}, "spec": {
            "size": 1,
            "zoen": "a"}}"#;
    assert_both_refuse(json, &format!("4: {message}"));
}

#[test]
fn a_repeated_key_cannot_replace_a_limit() {
    assert_both_refuse(quota("cpu: 8, cpu: 800"), "5: duplicate mapping key `cpu`");
    assert_both_refuse("{\"resources\": {\n\"cpu\": 8,\n\"cpu\": 800}}", "3: duplicate key `cpu`");
}

#[test]
fn text_that_is_no_manifest_is_refused() {
    assert_both_refuse("replicas: 3\n", "1: kind: missing: this is not a Kubernetes object");
    assert_both_refuse("kind: Pod\nspec:\n\ta: b\n", "3: tabs disallowed");
    assert_both_refuse("{\"kind\":\n\"Pod\"", "2: EOF while parsing");
    assert_both_refuse(b"# caf\xe9\n", " not valid UTF-8 text");
    simulate("# Nothing yet.\n", "").assert_refused("the input has nothing to simulate");
}

#[test]
fn a_syntax_error_points_to_the_slip_behind_it() {
    for (input, hint) in [
        ("# Pasted.\napiVersion:\u{a0}v1\nkind: Pod\n", "line 2 has a no-break space"),
        ("// A pod.\n{\n  \"kind\": \"Pod\"\n}\n", "line 1 has a // comment"),
        ("kind: Pod\nspec: {{ .Values.spec }}\n", "line 2 has a {{ template }}"),
    ] {
        simulate(input, "").assert_refused(hint);
    }
}

#[test]
fn a_path_with_nothing_to_read_is_refused() {
    let folder = Folder::with("notes/readme.txt", "");
    folder.run("check -f absent.yaml").assert_refused("error: absent.yaml: No such file");
    folder.run("check -f notes").assert_refused("error: notes: the folder has no .yaml, .yml or .json file");
}

#[test]
fn a_folder_that_is_not_rendered_yet_is_refused() {
    let folder = Folder::with("chart/Chart.yaml", "name: shop")
        .and("all/prod/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization")
        .and("all/prod/web.yaml", deployment("web", 1, "1"));
    folder.run("check -f chart").assert_refused("give the output of `helm template chart`");
    folder.run("simulate -f all").assert_refused("give the output of `kubectl kustomize all/prod`");
}

#[test]
fn only_a_simulation_needs_the_classes_that_pods_name() {
    let folder = Folder::with("web.yaml", deployment_with("web", 1, "", "priorityClassName: high"));
    folder.run("check -f web.yaml").success();
    let message = "web.yaml:5: Deployment default/web: spec.template.spec.priorityClassName";
    folder.run("simulate -f web.yaml").assert_refused(message);
}

#[test]
fn size_is_limited() {
    let folder = Folder::with("huge.yaml", "");
    // The file is sparse, so it takes no room.
    File::create(folder.path("huge.yaml")).unwrap().set_len((2 << 30) + 1).unwrap();
    folder.run("check -f huge.yaml").assert_refused("huge.yaml: larger than the limit of 2 GiB");
    assert_both_refuse(
        deployment("a", 2_000_000, "1") + &deployment("b", 1, "1"),
        "10: Deployment default/b: spec.replicas: takes the input past the limit of 2000000 pods",
    );
    assert_both_refuse(
        group("a", 4, "size: 100000") + &group("b", 4, "size: 1"),
        "10: NodeGroup b: spec.size: takes the input past the limit of 100000 nodes",
    );
    let daemons: String = (0..21).map(|index| daemon_set("1m").replace("agent", &format!("agent-{index}"))).collect();
    assert_both_refuse(
        group("a", 4, "size: 99000") + &daemons,
        "110: DaemonSet default/agent-20: spec.template: takes the input past the limit of 2000000 pods",
    );
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let yaml = |depth| group("a", 4, "") + &object("v1", "ConfigMap", "a", &format!("a: {}", nested(depth)));
    simulate(yaml(90), "").success();
    assert_both_refuse(yaml(101), "10: nested deeper than the limit of 100 levels");
    assert_both_refuse(nested(100_000), "1: recursion limit exceeded");
}

#[test]
fn aliases_cannot_multiply_without_end() {
    let level = |level: u32| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10));
    let input = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    let repeating = |value: String| format!("---\na: &a {value}\nb: [{}]\n", "*a,".repeat(1000));
    let many_documents = repeating(format!("[{}]", "x,".repeat(70))).repeat(2);
    for input in [input, repeating("x".repeat(20_000)), many_documents] {
        simulate(input, "").assert_refused("larger than the limit for YAML, with its aliases expanded");
    }
}

#[test]
fn a_bad_catalog_is_refused() {
    for (entry, message) in [
        ("m: {cpu: 4, memory: 16Gi, prize: 1}", "2: machineTypes.m.prize: unknown field"),
        ("m: {cpu: 4}", "2: machineTypes.m: missing field `memory`"),
        ("m: {cpu: 4, memory: 16}", "2: machineTypes.m.memory: 16 bytes leave nothing for pods"),
        ("m: {cpu: 0, memory: 16Gi}", "2: machineTypes.m.cpu: 0 leaves nothing for pods"),
        (
            "m: {cpu: 4, memory: 16Gi, price: $1}",
            "2: machineTypes.m.price: invalid type: string \"$1\", expected a number",
        ),
        (
            "m: {cpu: 4, memory: 16Gi, gpu: {type: Tesla T4, count: 1}}",
            "2: machineTypes.m: \"Tesla T4\" is not a valid",
        ),
        ("{}", "1: machineTypes: lists no machine type"),
    ] {
        let folder =
            Folder::with("catalog.yaml", format!("machineTypes:\n  {entry}\n")).and("in.yaml", quota("cpu: 8"));
        let run = folder.run("check -f in.yaml --machine-catalog catalog.yaml");
        run.assert_refused(&format!("error: catalog.yaml:{message}"));
    }
}

#[test]
fn a_bad_flag_is_refused() {
    for (flag, message) in [
        ("--for 20", "\"20\" is not a duration"),
        ("--for 4000d", "at most ten years"),
        ("--cold-start 2m..1m", "the range ends before it starts"),
        ("--restart-every 0", "must be longer than zero"),
        ("--restart-every 1ms", "at most 100000 restarts"),
        ("--cores-total 64", "expected two whole numbers"),
        ("--memory-total 9:1", "the minimum is above the maximum"),
        ("--gpu-total 0:8", "expected a type and two whole numbers"),
    ] {
        simulate(group("a", 4, ""), flag).assert_refused(message);
    }
}
