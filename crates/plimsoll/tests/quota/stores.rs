//! One suite, for both stores.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use plimsoll_testbed::{Signal, wait_for};
use serde_json::{Value, json};

use crate::http::send;
use crate::setup::{SHOP, Site, Store, on_both_stores, seats};

on_both_stores!(
    a_refusal_has_googles_shape_and_charges_nothing,
    allocations_are_checked_taken_and_released_by_id,
    windows_end_and_allocations_expire,
    adjustments_bind_and_outlive_a_kill,
    a_reload_keeps_usage_and_a_bad_edit_keeps_the_policy,
    a_full_store_refuses_only_new_keys,
    callers_text_stays_text,
);

fn a_refusal_has_googles_shape_and_charges_nothing(store: Store) {
    let site = Site::new(store, SHOP);
    let server = site.serve();
    let first = server.authorize("POST /acme/a/bulk");
    assert_eq!(first.header("ratelimit-policy"), r#""Orders";q=1000;w=3600, "OrdersPerTill";q=600;w=3600"#);
    assert_eq!(first.header("ratelimit"), r#""Orders";r=700;t=3600, "OrdersPerTill";r=300;t=3600"#);
    assert_eq!((first.status, first.header("retry-after")), (200, ""));
    assert_eq!(server.authorize("POST //acme/%61/bulk/?again").status, 200);

    let refused = server.authorize("POST /acme/a/order");
    let message = "Quota exceeded for quota metric 'orders' and limit 'OrdersPerTill' of service 'shop.example' for \
                   consumer 'project:acme'.";
    refused.assert_fails(429, message);
    let error = refused.json()["error"].take();
    assert_eq!((&error["code"], &error["status"]), (&json!(429), &json!("RESOURCE_EXHAUSTED")));
    assert_eq!(error["details"][0]["reason"], "RATE_LIMIT_EXCEEDED");
    assert_eq!(error["details"][0]["metadata"]["consumer"], "projects/acme");
    assert_eq!(error["details"][1]["violations"][0]["quotaDimensions"], json!({"project": "acme", "till": "a"}));
    let wait = refused.header("retry-after");
    assert_eq!(error["details"][2]["retryDelay"], format!("{wait}s"));
    assert!(refused.header("ratelimit").ends_with(&format!("\"OrdersPerTill\";r=0;t={wait}")));

    assert_eq!(server.used("Orders"), 600);
    assert!(server.grants(json!({"methodName": "bulk", "labels": {"till": "b"}})));
    assert_eq!(server.used("Orders"), 900);
    server.wait_for_metric("decisions_total{outcome=\"allowed\"} 3");
    server.wait_for_metric("refusals_total{limit=\"OrdersPerTill\"} 1");
}

fn with(mut operation: Value, field: &str, value: &str) -> Value {
    operation[field] = value.into();
    operation
}

fn allocations_are_checked_taken_and_released_by_id(store: Store) {
    let site = Site::new(store, SHOP);
    let server = site.serve();
    let check = |count| server.grants(with(seats("", count), "quotaMode", "CHECK_ONLY"));
    assert_eq!([check(100), check(100), check(101)], [true, true, false]);
    for _ in 0..2 {
        assert_eq!(server.allocate(seats("a", 60)).json(), seats("a", 60));
    }
    server.allocate(seats("a", 61)).assert_fails(409, "already holds a different allocation");
    let error = server.allocate(seats("b", 41)).json()["allocateErrors"][0].take();
    assert_eq!((&error["code"], &error["subject"]), (&json!("RESOURCE_EXHAUSTED"), &json!("project:acme")));
    assert_eq!(error["description"], "Seats for project=acme: requested 41, used 60, limited to 100");
    assert_eq!(error["status"]["details"][0]["reason"], "RESOURCE_QUOTA_EXCEEDED");
    assert_eq!([server.release("a"), server.release("a"), server.release("b")], [true, false, false]);
    assert_eq!(server.used("Seats"), 0);
}

fn windows_end_and_allocations_expire(store: Store) {
    let site = Site::new(store, SHOP);
    let server = site.serve();
    assert!(server.grants(with(seats("brief", 100), "ttl", "0.5s")));
    wait_for("a refusal", || server.authorize("GET /acme").status == 429);
    wait_for("the next second", || server.authorize("GET /acme").status == 200);
    wait_for("the expiry", || server.used("Seats") == 0);
    // Valkey keeps a key for a minute more.
    if store == Store::Embedded {
        server.wait_for_metric("live_keys 0");
    }
    assert!(server.grants(seats("next", 100)));
}

fn adjustments_bind_and_outlive_a_kill(store: Store) {
    let mut site = Site::new(store, SHOP);
    let server = site.serve();
    let run = |command: &str| site.run(&format!("{command} {}", server.as_admin()));
    assert_eq!(
        run("request acme Orders 2000").unwrap(),
        "adjustment 1 of acme is approved: Orders from 1000 to 2000\n"
    );
    assert!(run("request acme Seats 150 --justification=launch").unwrap().contains("2 of acme is pending"));
    assert!(run("request acme OrdersPerTill 900 --for=till=a").unwrap().ends_with("600 to 900 for till=a\n"));
    assert!(run("request acme Pings 2").unwrap_err().contains("Pings is a fixed system limit"));
    assert!(!server.grants(seats("a", 150)));
    assert!(run("approve acme 2").unwrap().contains("is approved"));
    assert!(run("deny acme 3 --comment=no").unwrap().contains("is denied"));
    assert!(server.grants(seats("a", 150)));
    assert!(run("request acme Seats 140").unwrap_err().contains("QUOTA_DECREASE_BELOW_USAGE: 150 is in use"));
    run("request acme Seats 140 --ignore-safety-checks=QUOTA_DECREASE_BELOW_USAGE").unwrap();
    let history = run("list").unwrap();
    assert!(
        history.contains("denied by ann") && history.contains("approved automatically") && history.contains("launch")
    );

    drop(server);
    site.restart_valkey();
    let server = site.serve();
    assert_eq!(site.run(&format!("list acme {}", server.as_admin())).unwrap(), history);
    let usage = site.run(&format!("usage acme {}", server.as_admin())).unwrap();
    assert!(usage.contains("150/140") && usage.contains("0/2000"), "{usage}");
}

fn a_reload_keeps_usage_and_a_bad_edit_keeps_the_policy(store: Store) {
    let site = Site::new(store, SHOP);
    let server = site.serve();
    assert_eq!(server.authorize("POST /acme/a/bulk").status, 200);
    site.write("policy.yaml", &SHOP.replace("value: 600", "value: 301"));
    server.wait_for_log("reloaded the policy");
    assert_eq!(server.authorize("POST /acme/a/order").status, 429);

    site.write("policy.yaml", &SHOP.replace("metric: seats", "metric: saets"));
    server.wait_for_log("keeping the old policy: policy.yaml:14: ");
    server.wait_for_metric("reload_failed{file=\"policy\"} 1");
    assert_eq!((server.authorize("POST /acme/a/order").status, server.used("Orders")), (429, 300));
}

fn a_full_store_refuses_only_new_keys(store: Store) {
    let site = Site::new(store, SHOP);
    let server = site.serve_with("--max-keys=3");
    assert_eq!(server.authorize("POST /acme/a/order").status, 200);
    server.authorize("POST /other/a/order").assert_fails(503, "as many live keys as it may");
    assert_eq!(server.authorize("POST /acme/a/order").status, 200);
}

fn callers_text_stays_text(store: Store) {
    let site = Site::new(store, SHOP);
    let server = site.serve();
    for project in ["acme", "a*", "%3Cscript%3E%22"] {
        assert_eq!(server.authorize(&format!("POST /{project}/a/bulk")).status, 200);
    }
    assert!(!server.get("/v1/usage?consumer=a*").text.contains("acme"));
    for path in ["/", "/?consumer=%3Cscript%3E%22"] {
        let page = server.get(path).text;
        assert!(page.contains("project=&lt;script&gt;&quot;, till=a") && page.contains(" 50%"), "{page}");
        assert!(!page.contains("<script"), "{page}");
    }
}

#[test]
fn a_store_that_is_down_or_silent_gives_503_until_it_is_back() {
    let mut site = Site::new(Store::Valkey, SHOP);
    let server = site.serve();
    assert!(server.grants(seats("a", 100)));
    site.valkey.as_mut().unwrap().signal(Signal::STOP);
    server.authorize("POST /acme/a/order").assert_fails(503, "the quota store is unavailable");
    site.valkey = None;
    server.allocate(seats("b", 1)).assert_fails(503, "the quota store is unavailable");
    assert_eq!(send(&server.address, "POST /v1/authorize/acme/a/order", &[], "").status, 503);
    assert_eq!(
        crate::envoy::ask(&server, &[], 0, &[crate::envoy::ORDER]).unwrap_err().code(),
        tonic::Code::Unavailable
    );
    assert_eq!([server.get("/readyz").status, server.get("/healthz").status], [503, 200]);

    site.restart_valkey();
    wait_for("the store", || server.get("/readyz").status == 200);
    assert_eq!((server.grants(seats("b", 1)), server.used("Orders")), (false, 0));
}

/// The lines of Valkey's answer.
fn tell(site: &Site, command: &str) -> impl Iterator<Item = String> + use<> {
    let mut valkey = TcpStream::connect(("127.0.0.1", site.valkey_port.unwrap())).unwrap();
    valkey.write_all(format!("{command}\r\n").as_bytes()).unwrap();
    BufReader::new(valkey).lines().map(Result::unwrap)
}

fn ask(site: &Site, command: &str) -> String {
    tell(site, command).next().unwrap()
}

#[test]
fn replicas_go_by_the_latest_time_in_valkey_when_its_clock_is_behind() {
    let site = Site::new(Store::Valkey, SHOP);
    // As if a replica had committed in the year 2100, and the clock had then stepped back.
    assert_eq!(ask(&site, "SET plimsoll:time 4102444800000"), "+OK");
    let replicas = [site.serve(), site.serve()];
    assert_eq!([0, 1, 0].map(|replica| replicas[replica].authorize("POST /acme/a/bulk").status), [200, 200, 429]);
    let usage = replicas[1].get("/v1/usage").json();
    assert!(usage["usage"][0]["resets"].as_str().unwrap().starts_with("2100-01-01T01:"), "{usage}");
}

/// The name of each command that `work` causes, and how many arguments it has. The script is left out, as it reads only
/// the keys that it is given and an idle service calls it too.
fn commands_of(site: &Site, work: impl FnOnce()) -> Vec<(String, usize)> {
    let mut monitor = tell(site, "MONITOR");
    assert_eq!(monitor.next().unwrap(), "+OK");
    work();
    ask(site, "ECHO finished");
    let lines = monitor.take_while(|line| !line.ends_with("\"finished\"")).filter(|line| !line.contains(" lua] "));
    let commands = lines.map(|line| (line.split('"').nth(1).unwrap().to_owned(), line.matches("\" \"").count()));
    commands.filter(|(name, _)| !["EVALSHA", "CLIENT"].contains(&name.as_str())).collect()
}

#[test]
fn one_consumer_is_read_from_valkey_with_the_same_commands_however_many_there_are() {
    let site = Site::new(Store::Valkey, SHOP);
    let (server, other_replica) = (site.serve(), site.serve());
    let run = |command: &str| site.run(&format!("{command} {}", server.as_admin()));
    assert!(other_replica.grants(seats("a", 100)));
    run("request acme Orders 2000").unwrap();
    let look = || {
        assert_eq!(server.used("Seats"), 100);
        assert_eq!(run("list acme").unwrap().matches("Orders").count(), 1);
        assert!(run("request acme Seats 95").unwrap_err().contains("100 is in use"));
    };
    let alone = commands_of(&site, look);
    // Usage is a count and the grants, the list is an adjustment, and the decrease is the count again.
    assert_eq!(alone, vec![[("ZRANGEBYLEX".to_owned(), 6), ("MGET".to_owned(), 1)]; 4].concat());

    for project in 0..600 {
        assert_eq!(other_replica.authorize(&format!("POST /acme{project}/a/order")).status, 200);
    }
    run("request acme1 Orders 2000").unwrap();
    assert_eq!(commands_of(&site, look), alone);
    // More than one page of the index: two counts for each of the others, and acme's count and adjustment.
    assert_eq!(server.get("/v1/usage").json()["total"], 1202);
}

#[test]
fn the_index_in_valkey_lets_go_of_what_is_released_or_expires() {
    let site = Site::new(Store::Valkey, SHOP);
    let server = site.serve();
    let listed = || ["index", "expiries"].map(|set| ask(&site, &format!("ZCARD plimsoll:{set}")));
    assert!(server.grants(with(seats("brief", 1), "ttl", "3600s")));
    assert_eq!(listed(), [":2", ":2"]);
    // The count no longer expires.
    assert!(server.grants(seats("lasting", 1)));
    assert_eq!(listed(), [":3", ":1"]);
    assert_eq!(server.release("brief"), true);
    assert_eq!(server.authorize("POST /acme/a/order").status, 200);
    assert_eq!(listed(), [":4", ":2"]);

    let two_hours_pass = "for _, key in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do \
                          redis.call('PEXPIREAT', key, redis.call('ZINCRBY', KEYS[1], -7200000, key)) end return 0";
    assert_eq!(ask(&site, &format!("EVAL \"{two_hours_pass}\" 1 plimsoll:expiries")), ":0");
    wait_for("the sweep", || listed() == [":2", ":0"]);
    server.wait_for_metric("live_keys 2");
    assert_eq!((server.used("Orders"), server.used("Seats")), (0, 1));
}
