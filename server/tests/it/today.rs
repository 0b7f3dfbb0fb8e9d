//! What waits for one person, and one port's status.

use portbot_client::Client;
use portbot_model::api::*;

use crate::harness::*;
use crate::own_ci::{OWN_CI, tap};
use crate::web::visitor::Visitor;

const OWNED: &str = "owners = [\"Ana Lima <Ana@example.org>\"]\n";

async fn today(client: &Client, port: Option<&str>) -> Today {
    let filter = TodayFilter { port: port.map(str::to_owned), ..TodayFilter::default() };
    client.today(&filter).await.unwrap().remove(0)
}

fn titles(tasks: &[Task]) -> Vec<&str> {
    tasks.iter().map(|task| task.title.as_str()).collect()
}

#[tokio::test]
async fn an_owner_sees_their_own_ports_and_anyone_else_sees_all() {
    let setup = Setup::new(Engine::Sqlite).await;
    setup.upstream.append("Fold sums", "src/shared.c", "int fold;");
    setup.upstream.append("Mark frames", "src/ia32/frames-ia32.c", "int marker;");
    for number in 1..=3 {
        let code = format!("int emit(void) {{\n  return {number};\n}}\n");
        setup.upstream.commit(&format!("Return {number}"), &[(CODEGEN, &code)]);
    }
    let harness = setup.start(&format!("{OWN_CI}{PORTS}{OWNED}")).await;
    for (target, test) in [("x87", "sum"), ("ppc64", "swap")] {
        harness.upload("r1", target, &[("unit", &tap(&[&format!("ok - {test}")]))]).await;
        harness.upload("r2", target, &[("unit", &tap(&[&format!("not ok - {test}")]))]).await;
    }
    harness.step().await;
    let ana = harness.client_with("ana@example.org", &[Role::Triage]).await;
    let claim = async |client: &Client, task| {
        let verdict = GiveVerdict { tasks: vec![task], action: Action::Claim, text: String::new(), commit: None };
        client.give_verdict(PROJECT, &verdict).await.unwrap();
    };
    claim(&ana, harness.tasks().await.iter().find(|task| task.title == "Mark frames").unwrap().id).await;

    let own = today(&ana, None).await;
    assert_eq!(own.ports, Some(vec!["x87".to_owned()]));
    assert_eq!(Vec::from_iter(own.regressions.iter().map(|it| &it.target)), ["x87"]);
    let lists = [&own.claims, &own.drafts, &own.debts].map(|tasks| titles(tasks));
    assert_eq!(lists, [vec!["Mark frames"], vec!["Return 1"], vec!["Return 3", "Return 2"]]);
    let home = Visitor::new(&harness, ana.token()).get("/").await;
    assert_eq!(home.text("main h2"), "New regressions See all | Claimed by you | Ready drafts | New debts");
    assert_eq!(home.link("Overview of all ports"), "/p/jit");

    let all = today(&harness.client, None).await;
    assert_eq!((all.ports, all.regressions.len(), all.claims.len(), all.debt_count), (None, 2, 0, 2));
    assert!(Visitor::admin(&harness).get("/").await.text(".heading").contains("owners = [\"admin\"]"));
    assert!(today(&ana, Some("ia32")).await.regressions.is_empty());
    claim(&harness.client, own.regressions[0].task.unwrap()).await;
    assert_eq!(today(&ana, None).await.regressions, []);
    let misspelt = TodayFilter { port: Some("x78".into()), ..TodayFilter::default() };
    assert_eq!(refusal(ana.today(&misspelt).await).0, 404);
}

#[tokio::test]
async fn a_status_can_be_of_one_port() {
    let harness = Harness::start(&format!("{OWN_CI}{PORTS}")).await;
    for port in ["x87", "ia32"] {
        let ProjectSummary { ports, targets, .. } = harness.client.port_status(PROJECT, port).await.unwrap();
        let names = ports.iter().map(|it| &it.name).chain(targets.iter().map(|it| &it.name));
        assert_eq!(Vec::from_iter(names), [port, port]);
    }
    assert_eq!(refusal(harness.client.port_status(PROJECT, "ppc64").await).0, 404);
}
