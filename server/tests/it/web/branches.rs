//! The pages of a branch other than the default one.

use super::snapshots::assert_page;
use super::visitor::Visitor;
use crate::branches::{RELEASES, port, with_a_backport};
use crate::harness::*;

const QUERY: &str = "branch=release%2F1";

#[tokio::test]
async fn a_branch_is_chosen_from_the_menu_and_every_link_and_form_keeps_it() {
    let setup = Setup::new(Engine::Sqlite).await;
    let (origin, backport) = with_a_backport(&setup.upstream);
    port(&setup.upstream, origin);
    let harness = setup.start(&format!("{TARGETS}{PORTS}{RELEASES}")).await;
    harness.step().await;
    let visitor = Visitor::admin(&harness);
    assert_page(&visitor, "commit_with_a_backport", &format!("/p/jit/commits/{origin}")).await;
    let start = visitor.get("/p/jit/console").await.link("release/1");
    assert_eq!(start, format!("/p/jit/console?{QUERY}"));

    let pages = visitor.crawl(&[&start]).await;
    let of_branch = Vec::from_iter(pages.iter().filter(|(_, page)| page.text("#branch summary") == "release/1"));
    assert!(of_branch.len() > 15, "{:?}", pages.keys());
    for (address, page) in of_branch {
        assert!(page.status < 400, "{address}");
        let mut links = [page.attributes("main a", "href"), page.attributes("header nav a", "href")].concat();
        links.extend(page.forms().map(|form| form.action));
        let across = page.attributes("#branches a", "href");
        for link in links.iter().filter(|link| link.starts_with('?') || link.starts_with("/p/")) {
            assert!(link.contains(QUERY) || across.contains(link), "{address} leads to {link}");
        }
        let filters = page.select("form").filter(|form| form.attribute("method").is_none());
        for form in filters.filter(|_| address.starts_with("/p/")) {
            assert_eq!(form.select("[name=branch]").len(), 1, "a form of {address}");
        }
    }

    let commit = visitor.get(&format!("/p/jit/commits/{backport}?{QUERY}")).await;
    let task = visitor.get(&commit.link("x87 port task 2")).await;
    assert_eq!(visitor.press(&task, "Claim", &[]).await.location(), Some("/tasks/2"));
    assert_eq!(harness.client.task(2).await.unwrap().task.assignee.as_deref(), Some("admin"));
    let unknown = visitor.get("/p/jit/tasks?branch=release/2").await;
    assert!(unknown.status == 404 && unknown.text("main").contains("main, release/1"), "{}", unknown.text("main"));
}
