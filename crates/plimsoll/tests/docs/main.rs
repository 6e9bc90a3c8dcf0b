//! The README and the pages in `docs/` say what is so. `docs/contributing/testing.md` has the rules for their blocks.

mod blocks;
mod links;
mod page;
mod session;

use std::thread;

use page::Page;

/// Each on a thread of its own, so that a failure names its page and hides no other.
fn for_every_page(check: fn(&Page)) {
    let pages = Page::all();
    assert!(pages.len() > 20);
    thread::scope(|scope| {
        for page in &pages {
            thread::Builder::new().name(page.name.clone()).spawn_scoped(scope, move || check(page)).unwrap();
        }
    });
}

#[test]
fn every_block_is_run_or_read() {
    for_every_page(|page| blocks::check(page).unwrap_or_else(|fault| panic!("{fault}")));
}

#[test]
fn every_link_leads_somewhere() {
    for_every_page(|page| assert_eq!(links::broken(page), [""; 0]));
}

#[test]
fn a_wrong_page_is_caught() {
    for (language, text, fault) in [
        ("toml", "a = 1", "nothing tests"),
        ("yaml", "spec: {}", "nothing tests"),
        ("yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}", "nothing tests"),
        ("yaml", "apiVersion: plimsoll.dev/v1alpha1\nkind: NodeGroup\nmetadata: {name: a}\nspec: {sise: 1}", "sise"),
        ("yaml", "image: {repo: a}", "no value repo"),
        ("text", "never printed", "did not print"),
        ("console", "$ plimsoll size --rate 1\n1 active and 1 standby units", "30 active"),
        ("sh", "plimsoll plan --dumb a", "--dumb"),
        ("sh", "plimsoll plan --max-nodes-total many", "many"),
        ("sh", "plimsoll run", "--cloud-provider"),
        ("sh", "kubectl apply -f deploy/absent.yaml | head", "deploy/absent.yaml"),
        ("sh", "unheard-of", "not found"),
    ] {
        let found = blocks::check(&Page::parse("docs/wrong.md", &format!("```{language}\n{text}\n```\n")));
        assert!(found.as_ref().is_err_and(|found| found.contains(fault)), "{text}: {found:?}");
    }
    let page =
        Page::parse("docs/wrong.md", "# A `b`\n[a](#a-b) [b](#c) [c](quotas.md#status) [d](quotas.md#e) [e](f.md)");
    assert_eq!(links::broken(&page), ["#c", "quotas.md#e", "f.md"]);
}
