//! What a port lacks, in the API.

use portbot_model::api::*;

use crate::harness::*;

pub const ROTATE: &str = "void rotate(void) {\n  put(1);\n}";

async fn gaps(harness: &Harness, query: &str) -> Vec<PortGap> {
    let page: Page<PortGap> =
        harness.get(&format!("projects/jit/ports/x87/parity?{query}")).await.json().await.unwrap();
    page.items
}

#[tokio::test]
async fn a_gap_from_before_the_baseline_can_be_filed_and_goes_when_it_is_filled() {
    let setup = Setup::new(Engine::Sqlite).await;
    let since = setup.upstream.append("Rotate", CODEGEN, ROTATE);
    setup.upstream.append("Go on", "README", "text");
    let harness = setup.start(&format!("baseline = \"r3\"\n{PORTS}")).await;
    let [PortGap { gap, commit, task: None, .. }] = &gaps(&harness, "").await[..] else { panic!() };
    assert_eq!((&*gap.name, gap.since, &*commit.as_ref().unwrap().title), ("rotate", since, "Rotate"));
    for (query, count) in [("state=missing&q=ROT", 1), ("state=stub", 0), ("q=swap", 0)] {
        assert_eq!(gaps(&harness, query).await.len(), count, "{query}");
    }
    assert_eq!(harness.get("projects/jit/ports/x88/parity").await.status(), 404);

    let filing = FileTask { commit: since.to_string(), port: "x87".into(), note: gap.note() };
    let id = harness.client.file_task(PROJECT, &filing).await.unwrap().id;
    assert_eq!(
        gaps(&harness, "").await[0].task,
        Some(PortMark { port: "x87".into(), task: id, state: TaskState::Open })
    );

    harness.upstream().append("Catch up", "src/x87/codegen-x87.c", ROTATE);
    harness.sync().await;
    assert_eq!(gaps(&harness, "").await, []);
}
