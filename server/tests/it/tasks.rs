//! Port tasks, and what people say about them.

use portbot_client::Client;
use portbot_model::Sha;
use portbot_model::api::*;

use crate::harness::*;

const FRAMES: &str = "src/ia32/frames-ia32.c";

on_both_engines!(
    a_change_opens_a_task_and_a_citation_closes_it,
    filing_twice_gives_one_task,
    of_racing_claims_one_wins,
    verdicts_follow_a_rebased_commit,
    verdicts_move_to_another_server,
    a_baseline_outlasts_its_commit,
);

async fn owing(engine: Engine) -> (Harness, Sha, i64) {
    let setup = Setup::new(engine).await;
    let origin = setup.upstream.append("Mark frames", CODEGEN, "int marker = 1;");
    let harness = setup.start(PORTS).await;
    let id = harness.tasks().await[0].id;
    (harness, origin, id)
}

async fn say(client: &Client, tasks: &[i64], action: Action, text: &str) -> portbot_client::Result<Vec<Task>> {
    client.give_verdict(PROJECT, &GiveVerdict { tasks: tasks.to_vec(), action, text: text.into(), commit: None }).await
}

async fn state(harness: &Harness, id: i64) -> TaskState {
    harness.sync().await;
    harness.client.task(id).await.unwrap().task.state
}

fn port(harness: &Harness, origin: Sha) -> Sha {
    let message = format!("X87: Mark frames\n\nport {origin} (r2)");
    harness.upstream().append(&message, "src/x87/codegen-x87.c", "int marker = 1;")
}

fn revert(harness: &Harness, commit: Sha) -> Sha {
    harness.upstream().git(["revert", "--no-edit", &commit.to_string()]);
    harness.upstream().head()
}

async fn a_change_opens_a_task_and_a_citation_closes_it(engine: Engine) {
    let (harness, origin, id) = owing(engine).await;
    let summary = harness.client.project(PROJECT).await.unwrap().ports.remove(0);
    assert_eq!((summary.owed, summary.caught_up_to.unwrap().label(), summary.lag_commits), (1, "r1".into(), 1));

    let ported = port(&harness, origin);
    assert_eq!(state(&harness, id).await, TaskState::Done);
    assert_eq!(harness.client.task(id).await.unwrap().task.closed_by[0].hash, ported);
    assert_eq!(harness.client.project(PROJECT).await.unwrap().ports[0].lag_commits, 0);
    revert(&harness, ported);
    assert_eq!(state(&harness, id).await, TaskState::Open);
}

async fn filing_twice_gives_one_task(engine: Engine) {
    let harness = Setup::new(engine).await.start(PORTS).await;
    let shared = harness.upstream().append("Change shared code", "src/runtime.c", "int shared;");
    harness.sync().await;
    let file = async |commit: String| {
        harness
            .client
            .file_task(PROJECT, &FileTask { commit, port: "x87".into(), note: "needs a stub".into() })
            .await
            .unwrap()
    };
    let (by_position, by_hash) = tokio::join!(file("r2".into()), file(shared.short()));
    assert_eq!((by_position.id, by_position.state), (by_hash.id, TaskState::Open));
    assert_eq!(harness.tasks().await.len(), 1);
    let timeline = harness.client.task(by_hash.id).await.unwrap().timeline;
    assert_eq!(
        Vec::from_iter(timeline.iter().map(|moment| (&*moment.what, moment.actor.as_deref()))),
        [("file", Some("admin"))]
    );
    port(&harness, shared);
    assert_eq!(state(&harness, by_hash.id).await, TaskState::Done);
}

async fn of_racing_claims_one_wins(engine: Engine) {
    let (harness, _, id) = owing(engine).await;
    let first = harness.client_with("first", &[Role::Triage]).await;
    let second = harness.client_with("second", &[Role::Triage]).await;
    let ids = [id];
    let (won, lost) = match tokio::join!(say(&first, &ids, Action::Claim, ""), say(&second, &ids, Action::Claim, "")) {
        (Ok(won), lost) | (lost, Ok(won)) => (won, refusal(lost)),
        both => panic!("{both:?}"),
    };
    assert_eq!(lost, (409, format!("{} has claimed task {id}; release it first", won[0].assignee.as_ref().unwrap())));
}

async fn verdicts_follow_a_rebased_commit(engine: Engine) {
    let (harness, origin, id) = owing(engine).await;
    say(&harness.client, &[id], Action::Waive, "SSE only").await.unwrap();
    let upstream = harness.upstream();
    upstream.git(["reset", "--hard", "HEAD^"]);
    upstream.append("Slipped in before", "README", "text");
    upstream.git(["cherry-pick", &origin.to_string()]);
    let harness = harness.stop().await.start(&format!("{PORTS}owners = [\"x87 maintainer\"]")).await;
    let tasks: Vec<_> =
        harness.tasks().await.into_iter().map(|task| (task.id, task.state, task.commit.unwrap().hash)).collect();
    assert_eq!(tasks, [(id, TaskState::Waived, harness.upstream().head())]);
}

async fn verdicts_move_to_another_server(engine: Engine) {
    let (old, _, id) = owing(Engine::Sqlite).await;
    say(&old.client, &[id], Action::Claim, "").await.unwrap();
    say(&old.client, &[id], Action::Note, "half done").await.unwrap();
    let records = old.client.export_verdicts(PROJECT).await.unwrap();

    let mut setup = Setup::new(engine).await;
    setup.repo = old.setup.repo.clone();
    let new = setup.start(PORTS).await;
    let broken = [records[0].clone(), VerdictRecord { key: "r2".into(), ..records[1].clone() }];
    assert!(refusal(new.client.import_verdicts(PROJECT, &broken).await).1.starts_with("verdict 2:"));
    assert_eq!(new.client.import_verdicts(PROJECT, &records).await.unwrap(), Imported { added: 2, known: 0 });
    assert_eq!(new.client.import_verdicts(PROJECT, &records).await.unwrap(), Imported { added: 0, known: 2 });
    assert_eq!(new.client.export_verdicts(PROJECT).await.unwrap(), records);
    assert_eq!(new.tasks().await[0].assignee.as_deref(), Some("admin"));
}

#[tokio::test]
async fn a_reland_keeps_the_task_and_its_claim() {
    let (harness, origin, id) = owing(Engine::Sqlite).await;
    say(&harness.client, &[id], Action::Claim, "").await.unwrap();
    let reverted = revert(&harness, origin);
    assert_eq!(state(&harness, id).await, TaskState::Moot);
    let reland = revert(&harness, reverted);
    assert_eq!(state(&harness, id).await, TaskState::Claimed);
    let tasks = harness.tasks().await;
    assert_eq!((tasks.len(), tasks[0].commit.as_ref().unwrap().hash), (1, reland));
}

#[tokio::test]
async fn a_review_holds_the_task_until_its_commit_lands() {
    let (harness, _, id) = owing(Engine::Sqlite).await;
    let url = "https://review.example.org/c/4711";
    assert_eq!(refusal(say(&harness.client, &[id], Action::Review, "javascript:alert(1)").await).0, 400);
    assert_eq!(say(&harness.client, &[id], Action::Review, url).await.unwrap()[0].state, TaskState::InReview);
    harness.upstream().append(&format!("Catch up\n\nReviewed-on: {url}"), "src/x87/frames-x87.c", "int other;");
    assert_eq!(state(&harness, id).await, TaskState::Done);
}

#[tokio::test]
async fn a_link_lasts_while_its_commit_does_and_reopening_wins_over_the_ledger() {
    let (harness, origin, id) = owing(Engine::Sqlite).await;
    let fix = harness.upstream().append("Catch up", "src/x87/frames-x87.c", "int other;");
    harness.sync().await;
    let link = GiveVerdict { tasks: vec![id], action: Action::Link, text: String::new(), commit: Some("r3".into()) };
    assert_eq!(harness.client.give_verdict(PROJECT, &link).await.unwrap()[0].closed_by[0].hash, fix);
    revert(&harness, fix);
    assert_eq!(state(&harness, id).await, TaskState::Open);

    port(&harness, origin);
    assert_eq!(state(&harness, id).await, TaskState::Done);
    say(&harness.client, &[id], Action::Reopen, "it missed a case").await.unwrap();
    harness.upstream().append("Unrelated", "README", "text");
    assert_eq!(state(&harness, id).await, TaskState::Open);
    harness.upstream().append(
        &format!("X87: Mark frames, part two\n\nport {origin}"),
        "src/x87/codegen-x87.c",
        "int rest;",
    );
    assert_eq!(state(&harness, id).await, TaskState::Done);
}

#[tokio::test]
async fn filters_pages_and_blockers_follow_each_verdict() {
    let setup = Setup::new(Engine::Sqlite).await;
    for number in 0..24 {
        let title = format!("Change {} frame {number}", ["even", "odd"][number % 2]);
        setup.upstream.append(&title, CODEGEN, &format!("int marker{number} = {number};"));
    }
    let harness = setup.start(PORTS).await;
    let all = harness.tasks().await;
    let ids = Vec::from_iter(all.iter().map(|task| task.id));
    assert_eq!(all[23].blocked_by, ids[..MAX_BLOCKERS]);
    let assert_lists = async |filter: TaskFilter, places: &[usize]| {
        let (mut listed, mut paging) = (Vec::new(), Paging::first(2));
        let url = format!("{}/api/v1/projects/{PROJECT}/tasks", harness.server.url());
        loop {
            let asked = http().get(&url).bearer_auth(harness.server.token()).query(&filter).query(&paging);
            let page: Page<Task> = asked.send().await.unwrap().json().await.unwrap();
            listed.extend(page.items.iter().map(|task| task.id));
            let Some(next) = page.next else { break };
            paging.cursor = Some(next);
        }
        assert_eq!(listed, Vec::from_iter(places.iter().map(|place| ids[*place])), "{filter:?}");
    };
    let words = |q: &str, state| TaskFilter { q: Some(q.into()), state: Some(state), ..TaskFilter::default() };
    assert_lists(words("ODD 2", StateFilter::Open), &[21, 23]).await;
    assert_lists(words("even 2", StateFilter::Unclaimed), &[2, 12, 20, 22]).await;

    say(&harness.client, &[ids[12], ids[3]], Action::Claim, "").await.unwrap();
    say(&harness.client, &[ids[2], ids[20]], Action::Waive, "SSE only").await.unwrap();
    assert_lists(words("even 2", StateFilter::Open), &[12, 22]).await;
    assert_lists(words("even 2", StateFilter::Unclaimed), &[22]).await;
    assert_lists(words("even 2", StateFilter::All), &[12, 22, 20, 2]).await;
    assert_lists(words("", StateFilter::Closed), &[20, 2]).await;
    let claimed = TaskFilter { assignee: Some("admin".into()), port: Some("x87".into()), ..TaskFilter::default() };
    assert_lists(claimed, &[3, 12]).await;
    assert_lists(TaskFilter { commit: Some("r5".into()), ..TaskFilter::default() }, &[3]).await;
    assert_lists(TaskFilter { kind: Some(TaskKind::Regression), ..TaskFilter::default() }, &[]).await;
    let blockers_of = async |place: usize| harness.client.task(ids[place]).await.unwrap().task.blocked_by;
    assert_eq!(blockers_of(4).await, [ids[0], ids[1], ids[3]]);

    say(&harness.client, &[ids[2]], Action::Reopen, "").await.unwrap();
    assert_eq!(blockers_of(4).await, ids[..4]);
    let found = harness.client.search(PROJECT, "even 2").await.unwrap();
    assert_eq!(Vec::from_iter(found.tasks.iter().map(|task| task.id)), [ids[22], ids[12], ids[2]]);
    assert_eq!(found.commits[0].title, "Change even frame 22");
}

#[tokio::test]
async fn the_next_task_is_the_first_that_nothing_blocks() {
    let (harness, _, first) = owing(Engine::Sqlite).await;
    let code = std::fs::read_to_string(harness.upstream().path.join(CODEGEN)).unwrap();
    harness.upstream().commit("Change the marker", &[(CODEGEN, &code.replace("marker = 1", "marker = 2"))]);
    harness.upstream().append("Grow frames", FRAMES, "int size = 8;");
    harness.sync().await;
    let tasks = harness.tasks().await;
    assert_eq!(Vec::from_iter(tasks.iter().map(|task| task.blocked_by.clone())), [vec![], vec![first], vec![]]);
    let next =
        async || harness.client.next_task(PROJECT, "x87", &NextFilter::default()).await.unwrap().map(|task| task.id);

    assert_eq!(next().await, Some(first));
    say(&harness.client, &[first], Action::Claim, "").await.unwrap();
    assert_eq!(next().await, Some(tasks[2].id));
    assert_eq!(refusal(say(&harness.client, &[first, 999], Action::Waive, "SSE only").await).0, 404);
    assert_eq!(state(&harness, first).await, TaskState::Claimed);
    say(&harness.client, &[first, tasks[2].id], Action::Waive, "SSE only").await.unwrap();
    assert_eq!(next().await, Some(tasks[1].id));
}

#[tokio::test]
async fn a_baseline_hides_older_debt_until_someone_files_it() {
    let (harness, _, old) = owing(Engine::Sqlite).await;
    let recent = harness.upstream().append("Grow frames", FRAMES, "int size = 8;");
    let harness = harness.stop().await.start(&format!("baseline = \"r3\"\n{PORTS}")).await;
    assert_eq!(Vec::from_iter(harness.tasks().await.into_iter().map(|task| task.commit.unwrap().hash)), [recent]);
    let filed = harness
        .client
        .file_task(PROJECT, &FileTask { commit: "r2".into(), port: "x87".into(), note: String::new() })
        .await
        .unwrap();
    assert_eq!((filed.id, filed.state), (old, TaskState::Open));
}

async fn a_baseline_outlasts_its_commit(engine: Engine) {
    let (harness, ..) = owing(engine).await;
    let config = format!("baseline = \"{}\"\n{PORTS}", harness.upstream().append("Release", "README", "1.0"));
    let setup = harness.stop().await.start(&config).await.stop().await;
    setup.upstream.git(["commit", "--amend", "--message", "Release 1.0"]);
    let harness = setup.start(&config).await;
    assert_eq!(harness.tasks().await, []);
    assert!(harness.client.project(PROJECT).await.unwrap().warnings[0].starts_with("cannot resolve `baseline`"));
}

#[tokio::test]
async fn a_filed_commits_own_review_closes_nothing() {
    let setup = Setup::new(Engine::Sqlite).await;
    let url = "https://review.example.org/c/1";
    setup.upstream.append(&format!("Change shared code\n\nReviewed-on: {url}"), "src/runtime.c", "int shared;");
    let harness = setup.start(PORTS).await;
    let request = FileTask { commit: "r2".into(), port: "x87".into(), note: String::new() };
    let id = harness.client.file_task(PROJECT, &request).await.unwrap().id;
    assert_eq!(say(&harness.client, &[id], Action::Review, url).await.unwrap()[0].state, TaskState::InReview);
}

#[tokio::test]
async fn a_misspelt_name_gets_a_suggestion() {
    let (harness, ..) = owing(Engine::Sqlite).await;
    let file = async |commit: &str, port: &str| {
        refusal(
            harness
                .client
                .file_task(PROJECT, &FileTask { commit: commit.into(), port: port.into(), note: String::new() })
                .await,
        )
    };
    assert_eq!(file("r2", "x86").await, (404, "jit has no port `x86`; did you mean `x87`?".into()));
    assert!(file("r99", "x87").await.1.starts_with("`r99` names no commit"));
}

const TWO_LINES: &str = "int emit(void) {\n  flush_cache();\n  return 0;\n}\n";
const IGNORING: &str = "ignore = [\"src/ia32/**\"]";

/// Restarts the server with settings under which x87 owes nothing for ia32's changes.
async fn without_debts(harness: Harness) -> Harness {
    harness.stop().await.start(&format!("{PORTS}{IGNORING}")).await
}

#[tokio::test]
async fn lists_leave_out_debts_of_lower_confidence_and_next_offers_them_last() {
    let setup = Setup::new(Engine::Sqlite).await;
    setup.upstream.append("Grow frames", FRAMES, "int size = 8;");
    let origin = setup.upstream.commit("Flush the cache", &[(CODEGEN, TWO_LINES)]);
    let ported =
        setup.upstream.commit(&format!("X87: Flush\n\nPort {origin}"), &[("src/x87/codegen-x87.c", TWO_LINES)]);
    setup.upstream.git(["revert", "--no-edit", &ported.to_string()]);
    let harness = setup.start(PORTS).await;
    let [low, high] = &harness.tasks().await[..] else { panic!() };
    assert_eq!((low.confidence, high.confidence), (Some(Confidence::Low), Some(Confidence::High)));
    let listed = async |confidence| {
        let tasks = harness.client.tasks(PROJECT, &TaskFilter { confidence, ..TaskFilter::default() }, None).await;
        Vec::from_iter(tasks.unwrap().iter().map(|task| task.id))
    };
    let next = async |confidence| {
        harness.client.next_task(PROJECT, "x87", &NextFilter { confidence }).await.unwrap().map(|task| task.id)
    };
    assert_eq!(listed(Some(Confidence::Low)).await, [low.id, high.id]);
    assert_eq!(listed(Some(Confidence::Medium)).await, [high.id]);
    assert_eq!(next(None).await, Some(high.id));
    say(&harness.client, &[high.id], Action::Claim, "").await.unwrap();
    assert_eq!((next(None).await, next(Some(Confidence::Medium)).await), (Some(low.id), None));

    let filing = FileTask { commit: "r2".into(), port: "x87".into(), note: String::new() };
    assert_eq!(harness.client.file_task(PROJECT, &filing).await.unwrap().confidence, None);
    assert_eq!(listed(Some(Confidence::High)).await, [low.id, high.id]);
    assert_eq!(harness.get("projects/jit/tasks?confidence=sure").await.status(), 400);
}

/// ia32 changes only a function that x87 does not have.
pub async fn with_a_dismissed_commit() -> (Harness, Sha) {
    let setup = Setup::new(Engine::Sqlite).await;
    let function = |name: &str, value: u32| format!("int {name}(void) {{\n  prepare();\n  return {value};\n}}\n");
    let common = ["emit", "call", "jump", "push"].map(|name| function(name, 0)).concat();
    let with_cpuid = |value| format!("{common}{}", function("read_cpuid", value));
    setup.upstream.commit("Grow", &[(CODEGEN, &with_cpuid(1)), ("src/x87/codegen-x87.c", &common)]);
    let origin = setup.upstream.commit("Read another leaf", &[(CODEGEN, &with_cpuid(7))]);
    (setup.start(&format!("baseline = \"r3\"\n{PORTS}")).await, origin)
}

#[tokio::test]
async fn a_dismissed_commit_has_a_reason_and_no_task_until_someone_files_it() {
    let (harness, origin) = with_a_dismissed_commit().await;
    let dismissed = async |q: &str| {
        harness.client.dismissed(PROJECT, "x87", &DismissedFilter { q: Some(q.into()) }, None).await.unwrap()
    };
    let summary = harness.client.project(PROJECT).await.unwrap().ports.remove(0);
    assert_eq!((harness.tasks().await.len(), summary.owed, summary.lag_commits), (0, 0, 0));
    assert!(harness.get("projects/jit/ports/x87/badge.svg").await.text().await.unwrap().contains("caught up"));
    let [Dismissed { commit, reason }] = &dismissed("").await[..] else { panic!() };
    assert_eq!(commit.hash, origin);
    let detail: CommitDetail = harness.get(&format!("projects/jit/commits/{origin}")).await.json().await.unwrap();
    assert_eq!(&detail.dismissed["x87"], reason);
    assert_eq!((dismissed(reason).await.len(), dismissed("elsewhere").await.len()), (1, 0));

    let filing = FileTask { commit: origin.to_string(), port: "x87".into(), note: String::new() };
    let id = harness.client.file_task(PROJECT, &filing).await.unwrap().id;
    assert_eq!((state(&harness, id).await, dismissed("").await.len()), (TaskState::Open, 0));
    port(&harness, origin);
    assert_eq!(state(&harness, id).await, TaskState::Done);
}

#[tokio::test]
async fn tasks_that_people_acted_on_outlast_their_debts_and_the_others_close() {
    let setup = Setup::new(Engine::Sqlite).await;
    for name in ["claimed", "filed", "waived", "noted", "untouched"] {
        let [sibling, own] = ["ia32", "x87"].map(|port| format!("src/{port}/{name}-{port}.c"));
        setup.upstream.commit("Add a file", &[(&sibling, TWO_LINES), (&own, TWO_LINES)]);
        setup.upstream.append(name, &sibling, &format!("int {name} = 1;"));
    }
    let harness = setup.start(PORTS).await;
    let ids = Vec::from_iter(harness.tasks().await.iter().map(|task| task.id));
    say(&harness.client, &ids[..1], Action::Claim, "").await.unwrap();
    let filing = FileTask { commit: "r5".into(), port: "x87".into(), note: String::new() };
    harness.client.file_task(PROJECT, &filing).await.unwrap();
    say(&harness.client, &ids[2..3], Action::Waive, "SSE only").await.unwrap();
    say(&harness.client, &ids[..4], Action::Note, "seen").await.unwrap();
    let verdicts = harness.client.export_verdicts(PROJECT).await.unwrap();

    let harness = without_debts(harness).await;
    let mut tasks = Vec::from_iter(harness.tasks().await.iter().map(|task| (task.id, task.state)));
    tasks.sort();
    let states = [TaskState::Claimed, TaskState::Open, TaskState::Waived, TaskState::Moot, TaskState::Moot];
    assert_eq!(tasks, Vec::from_iter(ids.into_iter().zip(states)));
    assert_eq!(harness.client.export_verdicts(PROJECT).await.unwrap(), verdicts);
}

#[tokio::test]
async fn an_old_claim_does_not_open_a_closed_task_whose_debt_is_gone() {
    let (harness, origin, id) = owing(Engine::Sqlite).await;
    say(&harness.client, &[id], Action::Claim, "").await.unwrap();
    revert(&harness, origin);
    assert_eq!(state(&harness, id).await, TaskState::Moot);
    assert_eq!(state(&without_debts(harness).await, id).await, TaskState::Moot);
}

#[tokio::test]
async fn an_old_filing_does_not_open_a_closed_task_whose_debt_is_gone() {
    let (harness, origin, id) = owing(Engine::Sqlite).await;
    let filing = FileTask { commit: origin.to_string(), port: "x87".into(), note: String::new() };
    harness.client.file_task(PROJECT, &filing).await.unwrap();
    revert(&harness, origin);
    assert_eq!(state(&harness, id).await, TaskState::Moot);
    assert_eq!(state(&without_debts(harness).await, id).await, TaskState::Waived);
}

#[tokio::test]
async fn a_rescan_that_finds_an_old_port_only_suggests_it_for_a_claimed_task() {
    let (harness, origin, id) = owing(Engine::Sqlite).await;
    let message = format!("Catch up\n\nPort {origin}");
    let ported = harness.upstream().append(&message, "src/x87-new/codegen-x87.c", "int marker = 1;");
    say(&harness.client, &[id], Action::Claim, "").await.unwrap();
    assert_eq!(state(&harness, id).await, TaskState::Claimed);

    let harness = harness.stop().await.start(&PORTS.replace("src/x87/", "src/x87*/")).await;
    let task = harness.client.task(id).await.unwrap().task;
    assert_eq!((task.state, task.suggested[0].hash), (TaskState::Claimed, ported));
    assert_eq!(say(&harness.client, &[id], Action::Link, "").await.unwrap()[0].closed_by[0].hash, ported);
}

/// Earlier releases booked such a debt on the merge. Filing the merge gives the task that they stored.
#[tokio::test]
async fn a_task_for_a_merge_moves_to_the_commit_that_it_brought() {
    let setup = Setup::new(Engine::Sqlite).await;
    let upstream = &setup.upstream;
    let code = |lines: &str| format!("int emit(void) {{\n{lines}  return 0;\n}}\n");
    let arm = "src/arm/codegen-arm.c";
    upstream.git(["branch", "stable"]);
    upstream.commit("Add arm", &[(arm, &code(""))]);
    upstream.git(["checkout", "stable"]);
    let origin = upstream.commit("Check for room", &[(CODEGEN, &code("  check_room(top, limit);\n"))]);
    upstream.git(["checkout", "main"]);
    upstream.git(["merge", "--no-ff", "--no-commit", "stable"]);
    let merge = upstream.commit("Merge stable", &[(arm, &code("  compare(top, limit);\n  branch_high(slow);\n"))]);
    let ports = format!("{}[ports.arm]\nfiles = [\"src/arm/**\"]\n", PORTS.replace("[\"ia32\"]", "[\"arm\"]"));
    let harness = setup.start(&ports).await;
    let filing = FileTask { commit: merge.to_string(), port: "x87".into(), note: "crashes".into() };
    let id = harness.client.file_task(PROJECT, &filing).await.unwrap().id;
    say(&harness.client, &[id], Action::Claim, "").await.unwrap();

    let harness = harness.stop().await.start(&ports).await;
    let open = harness.client.tasks(PROJECT, &TaskFilter::default(), None).await.unwrap();
    let open = Vec::from_iter(open.iter().filter(|task| task.state.is_open()));
    let [task] = open[..] else { panic!("{open:?}") };
    assert_eq!((task.id, task.state, task.commit.as_ref().unwrap().hash), (id, TaskState::Claimed, origin));
    let verdicts = harness.client.export_verdicts(PROJECT).await.unwrap();
    assert_eq!((&*verdicts[0].text, &verdicts[0].key), ("crashes", &origin.to_string()));
}
