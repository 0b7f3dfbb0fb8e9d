//! The ledger is kept in the database, so that no commit is read twice.

use portbot_client::Client;
use portbot_model::api::*;
use portbot_server::{Server, Settings};
use portbot_testkit::eventually;

use crate::harness::*;

on_both_engines!(
    a_restart_reads_only_the_new_landings,
    new_settings_read_the_history_again,
    the_old_answers_are_served_until_there_are_new_ones
);

const IGNORING: &str = "ignore_titles = ['^Mark']\n";

async fn landings_read(server: &Server) -> u32 {
    let metrics = http().get(format!("{}/metrics", server.url())).send().await.unwrap().text().await.unwrap();
    metrics.lines().find_map(|line| line.strip_prefix("portbot_landings_read_total ")).unwrap().parse().unwrap()
}

async fn open_titles(client: &Client) -> Vec<String> {
    client.tasks(PROJECT, &TaskFilter::default(), None).await.unwrap().into_iter().map(|task| task.title).collect()
}

async fn with_a_debt(engine: Engine) -> Harness {
    let setup = Setup::new(engine).await;
    setup.upstream.append("Mark frames", CODEGEN, "int marker = 1;");
    let harness = setup.start(PORTS).await;
    assert_eq!(landings_read(&harness.server).await, 2);
    harness
}

async fn a_restart_reads_only_the_new_landings(engine: Engine) {
    let setup = with_a_debt(engine).await.stop().await;
    setup.upstream.append("Count slots", CODEGEN, "int slots = 4;");
    let harness = setup.start(&format!("{PORTS}owners = ['x87-maintainer']\n")).await;
    assert_eq!(open_titles(&harness.client).await, ["Mark frames", "Count slots"]);
    assert_eq!(landings_read(&harness.server).await, 1);

    let setup = harness.stop().await;
    setup.upstream.git(["reset", "--quiet", "--hard", "HEAD~2"]);
    setup.upstream.append("Align frames", CODEGEN, "int alignment = 16;");
    assert_eq!(open_titles(&setup.start(PORTS).await.client).await, ["Align frames"]);
}

async fn new_settings_read_the_history_again(engine: Engine) {
    let harness = with_a_debt(engine).await.stop().await.start(&format!("{PORTS}{IGNORING}")).await;
    assert_eq!((open_titles(&harness.client).await, landings_read(&harness.server).await), (vec![], 2));
}

async fn the_old_answers_are_served_until_there_are_new_ones(engine: Engine) {
    let setup = with_a_debt(engine).await.stop().await;
    // Without the first commit, the history cannot be read again.
    let first = setup.upstream.git(["rev-parse", "HEAD~"]);
    let file = setup.upstream.path.join(".git/objects").join(&first[..2]).join(first[2..].trim());
    std::fs::rename(&file, file.with_extension("away")).unwrap();
    let with_a_port = format!("{PORTS}{IGNORING}[ports.ppc]\nfiles = ['src/ppc/**']\nfollows = ['ia32']\n");
    let server = Server::start(setup.settings.clone(), vec![setup.config(&with_a_port)]).await.unwrap();
    let client = Client::new(server.url(), Some(server.token().to_owned())).unwrap();
    assert!(server.sync(PROJECT).await.unwrap_err().to_string().contains("cannot read the history"));
    assert_eq!(open_titles(&client).await, ["Mark frames"]);
    let ports = client.project(PROJECT).await.unwrap().ports;
    assert_eq!(Vec::from_iter(ports.iter().map(|port| (&*port.name, port.absent))), [("ppc", true), ("x87", false)]);

    std::fs::rename(file.with_extension("away"), &file).unwrap();
    server.sync(PROJECT).await.unwrap();
    assert_eq!(open_titles(&client).await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_servers_read_each_landing_once() {
    let first = with_a_debt(Engine::Postgres).await;
    let settings = Settings { data: first.setup.folder.path().join("second"), ..first.setup.settings.clone() };
    let second = Server::start(settings, vec![first.setup.config(PORTS)]).await.unwrap();
    let client = Client::new(second.url(), Some(first.server.token().to_owned())).unwrap();
    second.sync(PROJECT).await.unwrap();
    second.step_until_idle().await.unwrap();
    assert_eq!(open_titles(&client).await, ["Mark frames"]);

    first.upstream().append("Count slots", CODEGEN, "int slots = 4;");
    first.sync().await;
    eventually("the second has the new debt", async || (open_titles(&client).await.len() == 2).then_some(())).await;
    // Whichever was first to fetch the new commit has read it.
    assert_eq!(landings_read(&first.server).await + landings_read(&second).await, 3);
}
