//! The demo in a real browser.

use super::built::Demo;
use crate::browser_driver::Browser;

#[test]
fn a_porter_claims_a_draft_reads_a_regression_and_waives_a_debt() {
    let demo = Demo::without_workers();
    let token = std::fs::read_to_string(demo.user.path("demo/data/token")).unwrap();
    let browser = Browser::start(&demo.server.url);
    browser.open(&format!("/signin?next=/p/demo#{}", token.trim()));
    browser.see("#ports tr", "x87 follows ia32 1 owed");
    browser.see("#ports tr", "1 ready");

    browser.click("#ports a", "x87");
    browser.see("#tasks tr", "draft ready");
    browser.press("j\n");
    browser.click("#actions button", "Claim");
    browser.see("#task .badge", "claimed");
    browser.see("#origin h3", "ia32");
    browser.see("#drafted h3", "x87");
    browser.see("#draft", "fixes jit/shifts");

    browser.press("gr");
    browser.click("#regressions .lead", "jit/frame-dump");
    browser.see("#regression", "and on no other target");
    browser.click("#regression a", "Compare output");
    browser.see(".heading", "They differ in");
    browser.click("th a", "Log");
    browser.see("h1", "on ppc64");
    browser.see_on_screen(".marked");

    browser.press("/r34571\n");
    browser.click("#states a", "ppc64 port");
    browser.click("#waive summary", "Waive");
    browser.write("#waive textarea", "ppc64 runs well on the fallback.");
    browser.click("#waive button", "Waive");
    browser.see("#task .badge", "waived");
    browser.see(".timeline", "ppc64 runs well on the fallback.");

    browser.press("gc");
    browser.see("#console tr:has(.badge.busy)", "claimed");
    browser.finish();
}
