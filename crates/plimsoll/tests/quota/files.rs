//! The offline commands, and files as people save them.

use std::fs;

use serde_json::{Value, json};

use crate::setup::{AIRFLOW, Site, Store};

const PATH: &str = "/v1/projects/acme/locations/l/environments/prod:loadSnapshot";

/// Four calls in one minute, out of order and in each form; one in the next minute; one with no route.
fn log() -> String {
    let dimensions = json!({"project": "acme", "environment": "prod"});
    [
        json!({"time": "2026-03-01T10:00:59Z", "method": "POST", "path": PATH, "status": 200}).to_string(),
        json!({"time": "2026-03-01T11:00:00+01:00", "operation": "environments.loadSnapshot", "dimensions": dimensions}).to_string(),
        format!("::1 - - [01/Mar/2026:02:00:10 -0800] \"POST {PATH} HTTP/1.1\" 200 2 \"-\" \"curl/8\""),
        format!("::1 - ann [01/Mar/2026:10:00:20 +0000] \"POST {PATH}?alt=json HTTP/2.0\" 200 2"),
        json!({"time": "2026-03-01T10:01:00Z", "method": "POST", "path": PATH}).to_string(),
        "::1 - - [01/Mar/2026:10:02:00 +0000] \"GET /favicon.ico HTTP/1.1\" 404 0\n".to_owned(),
    ]
    .join("\n")
}

#[test]
fn a_replay_shows_what_would_be_refused() {
    let site = Site::new(Store::Embedded, AIRFLOW);
    site.write("calls", &log());
    let found: Value = serde_json::from_str(&site.run("replay -f policy.yaml calls -o json").unwrap()).unwrap();
    let refused = json!([
        {"line": 1, "time": "2026-03-01T10:00:59Z", "reason": "LoadsPerMinute for project=acme: requested 50, used 150, limited to 150"},
        {"line": 6, "time": "2026-03-01T10:02:00Z", "reason": "no route matches \"GET /favicon.ico\""},
    ]);
    assert_eq!(found, json!({"calls": 6, "allowed": 4, "refusalsByLimit": {"LoadsPerMinute": 1}, "refused": refused}));
}

#[test]
fn other_encodings_and_line_ends_give_the_same_result() {
    let site = Site::new(Store::Embedded, AIRFLOW);
    site.write("calls", &log());
    let clean = site.run("replay -f policy.yaml calls").unwrap();
    assert!(clean.starts_with("6 calls: 4 allowed, 2 refused"), "{clean}");
    let encodings: [fn(&str) -> Vec<u8>; 2] =
        [|text| text.into(), |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()];
    for (encode, end) in encodings.into_iter().flat_map(|encode| [(encode, "\r\n"), (encode, "\r")]) {
        for (name, text) in [("policy.yaml", AIRFLOW), ("calls", &log())] {
            fs::write(site.path(name), encode(&format!("\u{feff}{}{end}", text.replace('\n', end)))).unwrap();
        }
        assert_eq!(site.run("replay -f policy.yaml calls").unwrap(), clean);
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let site = Site::new(Store::Embedded, AIRFLOW);
    assert!(site.run("check -f policy.yaml").unwrap().contains("is valid, with 11 limits"));
    for (line, cause) in [
        (r#"{"time": "2026-03-01 10:00", "operation": "a"}"#, "time: "),
        (r#"{"time": "2026-03-01T10:00Z", "method": "GET"}"#, "a call needs an operation, or a method and a path"),
        (r#"{"time": "2026-03-01T10:00Z", "operation": "a"} {}"#, "expected one JSON object on a line"),
        ("time,method,path", "expected a JSON object"),
        (&"x".repeat(70_000), "the line is longer than the limit of 64 KiB"),
    ] {
        site.write("calls", &(log() + line));
        let error = site.run("replay -f policy.yaml calls").unwrap_err();
        assert!(error.starts_with(&format!("error: calls:7: {cause}")), "{error}");
    }
    site.write("calls", "\n");
    assert!(site.run("replay -f policy.yaml calls").unwrap_err().contains("calls: there is no call in it"));
    for (policy, cause) in [
        (
            AIRFLOW.replace("per: minute, value: 1500", "per: week, value: 1500"),
            "policy.yaml:20: limits[2].per: unknown variant",
        ),
        (AIRFLOW.replace("timeZone", "timezone"), "policy.yaml:6: timezone: unknown field"),
        (AIRFLOW.repeat(200), "larger than the limit of 1 MiB"),
    ] {
        site.write("policy.yaml", &policy);
        let error = site.run("check -f policy.yaml").unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
