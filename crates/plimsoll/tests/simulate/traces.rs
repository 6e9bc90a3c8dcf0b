//! `--trace`: each format, files as people save them, and what is refused.

use serde_json::{Value, json};

use crate::command::{Folder, Run};

const POOL: &str = "
apiVersion: plimsoll.dev/v1alpha1
kind: NodeGroup
metadata: {name: pool}
spec: {capacity: {cpu: 4, memory: 16Gi}, price: 1}
---
apiVersion: plimsoll.dev/v1alpha1
kind: NodeGroup
metadata: {name: gpu}
spec: {capacity: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}, price: 3, taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
";

const PODS: &str =
    "created,deleted,cpu,memory,gpu\n0,600,2.5,1Gi,0\n300,1500,1500m,512Mi,0\n400,430,2,1Gi,0\n1200,,1,1Gi,1\n";
const REPLICAS: &str = "Time,web\n2026-05-13 12:00:00,2\n2026-05-13 12:10:00,6\n2026-05-13 12:20:30,3\n";

fn workload(namespace: &str, name: &str) -> String {
    let container = json!({"name": "app", "resources": {"requests": {"cpu": 1}}});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    let metadata = json!({"name": name, "namespace": namespace});
    let object =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"template": template}});
    format!("---\n{object}\n")
}

fn replay(workloads: &[(&str, &str)], trace: impl AsRef<[u8]>, args: &str) -> Run {
    let workloads: String = workloads.iter().map(|(namespace, name)| workload(namespace, name)).collect();
    let folder = Folder::with("input.yaml", format!("{POOL}{workloads}")).and("trace", trace);
    folder.run(&format!("simulate -f input.yaml --trace trace -o json {args}"))
}

fn on_web(trace: impl AsRef<[u8]>) -> Run {
    replay(&[("shop", "web")], trace, "")
}

fn parsed(run: Run) -> Value {
    serde_json::from_str(&run.success()).unwrap()
}

fn pods(outcome: &Value) -> Vec<&Value> {
    outcome["items"].as_array().unwrap().iter().filter(|item| item["kind"] == "Pod").collect()
}

fn running(outcome: &Value, app: &str) -> usize {
    pods(outcome).iter().filter(|pod| pod["metadata"]["labels"]["app"] == app).count()
}

fn purchases(outcome: &Value) -> Vec<(u64, &str)> {
    let rows = outcome["actions"].as_array().unwrap().iter().filter(|row| row["action"] == "create");
    rows.map(|row| (row["at"].as_f64().unwrap() as u64, row["group"].as_str().unwrap())).collect()
}

#[test]
fn recorded_pods_come_and_go_on_time() {
    let outcome = parsed(replay(&[], PODS, ""));
    assert_eq!(purchases(&outcome), [(0, "pool"), (400, "pool"), (1200, "gpu")]);
    // The waits are 90 s, none, the 30 s that the third pod lived, and 90 s.
    assert_eq!(outcome["summary"]["waitSeconds"], json!({"p50": 30.0, "p95": 90.025, "p99": 90.025, "max": 90.025}));
    assert_eq!(outcome["summary"]["durationSeconds"], 1500.0 + 3600.0);
    let [last] = pods(&outcome)[..] else { panic!("one pod is never deleted") };
    assert_eq!(last["spec"]["nodeName"], "gpu-1");
}

#[test]
fn recorded_pods_take_the_template_of_a_named_workload() {
    let outcome = parsed(replay(&[("shop", "web")], PODS, "--workload deployment/web"));
    let last = pods(&outcome).into_iter().find(|pod| pod["spec"]["nodeName"] == "gpu-1").unwrap();
    assert_eq!([&last["metadata"]["namespace"], &last["metadata"]["labels"]["app"]], ["shop", "web"]);
}

#[test]
fn pods_that_admission_refuses_are_reported() {
    let limits = "{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {cpu: 2}}]}}";
    let folder = Folder::with("input.yaml", format!("{POOL}---\n{limits}")).and("trace", PODS);
    assert!(folder.run("simulate -f input.yaml --trace trace").success().contains("pods of the trace were refused"));
}

#[test]
fn replicas_scale_a_workload_on_the_dates_of_the_trace() {
    let outcome = parsed(on_web(REPLICAS));
    assert_eq!(purchases(&outcome), [(0, "pool"), (600, "pool")]);
    assert_eq!(running(&outcome, "web"), 3);
    assert_eq!(pods(&outcome)[0]["metadata"]["creationTimestamp"], "2026-05-13T12:00:00Z");
}

#[test]
fn a_warm_up_leaves_out_the_pods_that_were_there_already() {
    let steady = "Time,web\n0,3\n600,4\n";
    let longest = |args| parsed(replay(&[("shop", "web")], steady, args))["summary"]["waitSeconds"]["max"].clone();
    assert_eq!([longest(""), longest("--warm-up 5m")], [90.025, 0.0]);
}

#[test]
fn pods_as_people_save_them_give_the_same_result() {
    let expected = replay(&[], PODS, "").success();
    let (header, rows) = PODS.split_once('\n').unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{PODS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", PODS.replace('\n', "\r\n")),
        format!("sep=;\n{}", PODS.replace(',', ";").replace('.', ",")),
        format!("Pods of May,,\n\n{}\n,,,,\n", PODS.replace(',', "\t")).replace(",,", ""),
        format!("{}\n{}", header.to_uppercase(), rows.lines().rev().collect::<Vec<_>>().join("\n\n")),
        PODS.replace("1500,", "\"1,500.0\",").replace("1Gi", "1 GiB").replace("600", "10m"),
    ];
    for trace in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(replay(&[], &trace, "").success(), expected, "{}", String::from_utf8_lossy(&trace));
    }
}

#[test]
fn replicas_in_any_form_give_the_same_result() {
    let expected = on_web(REPLICAS).success();
    let stream = |instance, values| json!({"metric": {"deployment": "web", "instance": instance}, "values": values});
    let streams = json!([
        stream("a", json!([[1_778_673_600, "2"], [1_778_674_200.0, "6"]])),
        stream("b", json!([[1_778_674_200, "6"], [1_778_674_500, "NaN"], [1_778_674_830, "3"]])),
    ]);
    let dates = ["13/05/2026", "5/13/2026", "13.05.2026", "2026/05/13", "13 May 2026"];
    let others = [
        json!({"status": "success", "data": {"resultType": "matrix", "result": streams}}).to_string(),
        streams.to_string(),
        REPLICAS.replace(' ', "T").replace("T12", "T14").replace("0,", "0+02:00,"),
        REPLICAS.replace("web", r#""kube_deployment_spec_replicas{deployment=""web"", namespace=""shop""}""#),
        "web,time\n2,1778673600000\n5.2,1778674200000\n,1778674300000\n3,1778674830000".to_owned(),
        "Series;Time;Value\nweb;1778674830;3\nweb;1778673600;2\nweb;1778674200;6\n".to_owned(),
    ];
    for trace in dates.map(|date| REPLICAS.replace("2026-05-13", date)).into_iter().chain(others) {
        assert_eq!(on_web(&trace).success(), expected, "{trace}");
    }
}

#[test]
fn each_series_finds_its_workload() {
    let workloads = [("shop", "web"), ("shop", "api"), ("blog", "web")];
    let run = replay(&workloads, "Time,shop/web,api,gone\n0,2,3,4\n", "");
    assert!(run.stderr.contains("skipped series that name no workload: `gone`"), "{}", run.stderr);
    let outcome = parsed(run);
    assert_eq!([running(&outcome, "web"), running(&outcome, "api")], [2 + 1, 3]);

    let nameless = "Time,Value\n0,5\n";
    assert_eq!(running(&parsed(on_web(nameless)), "web"), 5);
    assert_eq!(running(&parsed(replay(&workloads, nameless, "--workload api")), "api"), 5);
    replay(&workloads, nameless, "").assert_refused("no series names a workload");
    replay(&workloads, REPLICAS, "").assert_refused("may be any of deployment/blog/web, deployment/shop/web");
    replay(&workloads, REPLICAS, "--workload db").assert_refused("--workload: the manifests have no \"db\"");
    replay(&[], REPLICAS, "").assert_refused("replicas need a workload");
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_with_its_cause() {
    let pod = |row: &str| format!("created,deleted,cpu,memory\r\n\r\n{row}\r\n");
    for (trace, message) in [
        (String::new(), "trace: found no header"),
        (pod(""), "no rows below the header"),
        ("created,cpu,memory\n0,1,1Gi".to_owned(), "there is no column \"deleted\""),
        (pod("9,5,1,1Gi"), "trace:3: the pod is deleted before it is created"),
        (pod("0,5,0,5,1Gi"), "trace:3: the header has 4 cells, and this row 5"),
        (pod("0,5,1,16384"), "trace:3: memory: 16384 would be bytes"),
        (pod("0,5,4000,1Gi"), "trace:3: cpu: no machine has 4000 cores"),
        (pod("soon,5,1,1Gi"), "trace:3: created: \"soon\" is not a time"),
        (pod("#DIV/0!,5,1,1Gi"), "trace:3: created: \"#DIV/0!\" is not a time"),
        ("created,end,cpu,mem,note\n0,5,1,1Gi,\"big\n0,5,1,1Gi,small\n".to_owned(), "trace:2: a quote is never closed"),
        (r#"[{"values": [[1e308, "1"]]}]"#.to_owned(), "1e308 is not a Unix time"),
        (r#"[{"values": [[-5, "1"]]}]"#.to_owned(), "-5e0 is not a Unix time"),
        (format!("Time{}\n0", ",web".repeat(10_001)), "the limit of 10000 series"),
        (pod("0,1778673600,1,1Gi"), "more than ten years"),
        (pod("1.77867E+12,1.77868E+12,1,1Gi"), "has lost its last digits"),
        (pod("46155.5,46155.75,1,1Gi"), "a spreadsheet's day numbers"),
        ("Time;web\n0;1.200".to_owned(), "trace:2: web: \"1.200\" may be about 1 or 1200"),
        ("Time,web\n0,1.2 K".to_owned(), "turn off \"Formatted data\""),
        ("Time,web\n0,3000000".to_owned(), "the limit of 2000000 pods"),
        ("Time,web\n60,1\n60,2".to_owned(), "has both 1 and 2 replicas at 1m"),
        (REPLICAS.replace("2026-05-13", "01/02/2026"), "may have the day or the month first"),
        (r#"{"status": "error", "error": "parse error"}"#.to_owned(), "the query failed: parse error"),
        (r#"{"data": {"result": [{"metric": {}, "value": [0, "1"]}]}}"#.to_owned(), "query_range"),
    ] {
        on_web(trace).assert_refused(message);
    }
}
