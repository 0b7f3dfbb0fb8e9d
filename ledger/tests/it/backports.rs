//! A release branch, compared with the default branch.

use portbot_ledger::Ledger;
use portbot_model::api::BackportEvidence;
use portbot_model::{LedgerState, Sha};

use crate::project::*;

const MARK: &str = "mark_frame(TYPE_MARKER);";
/// Shares nothing with [`MARK`], so only a message or a backport can tell that it ports it.
const PORTED: &str = "push_word(7);";

/// Two lines of history, of which `project.head` is on the one that was last switched to.
struct Branches {
    project: Project,
    trunk: Sha,
}

impl Branches {
    /// `build` writes the default branch, and the release branch starts before that.
    fn after<T>(mut project: Project, build: impl FnOnce(&mut Project) -> T) -> (Self, T) {
        let point = project.head;
        let built = build(&mut project);
        let trunk = project.tip();
        project.head = point;
        (Self { project, trunk }, built)
    }

    /// The default branch has an origin, and x87's port of it.
    fn with_a_port(origin_message: &str) -> (Self, Sha, Sha) {
        let (branches, (origin, port)) = Self::after(Project::new(), |project| {
            let origin = project.add(origin_message, &[IA32], "enter", MARK);
            (origin, project.add(&format!("X87: Mark frames\n\nPort {origin}"), &[X87], "enter", PORTED))
        });
        (branches, origin, port)
    }

    fn pick(&mut self, original: Sha, path: &str, line: &str) -> Sha {
        self.project.add(&format!("Backport\n\n(cherry picked from commit {original})"), &[path], "enter", line)
    }

    fn revert(&mut self, commit: Sha, path: &str, line: &str) -> Sha {
        self.project.remove(&format!("Revert it\n\nThis reverts commit {commit}."), &[path], line)
    }

    fn ledger(&self) -> Ledger {
        let mut ledger = self.project.scan();
        let trunk = self.project.scan_with(&config(""), &self.trunk.into());
        ledger.compare_with(&self.project.repo(), &trunk).unwrap();
        ledger
    }

    fn state(&self, origin: Sha) -> (LedgerState, Vec<Sha>) {
        let entry = self.ledger().entry("x87", origin).expect("an entry").clone();
        (entry.state, entry.ported_by)
    }
}

#[test]
fn a_port_owes_no_backport_from_before_it_came_to_the_branch() {
    let (mut branches, origin, _) = Branches::with_a_port("Mark frames");
    let code = branches.project.text(X87);
    branches.project.commit("Drop the port", &[(X87, None)]);
    let backport = branches.pick(origin, IA32, MARK);
    branches.project.commit("Add the port", &[(X87, Some(code))]);
    assert!(branches.ledger().entry("x87", backport).is_none_or(|entry| entry.state != LedgerState::Open));
}

#[test]
fn a_backport_is_recognised_by_each_kind_of_evidence() {
    let (mut branches, origin, port) = Branches::with_a_port("8000001: Mark frames\n\nChange-Id: I1234");
    let point = branches.project.head;
    let adapted = "mark_old_frame();";
    for (message, line, evidence) in [
        (format!("A\n\n(cherry picked from commit {origin})"), adapted, BackportEvidence::CherryPickLine),
        (format!("A\n\nBackport-of: {origin}"), adapted, BackportEvidence::CherryPickLine),
        ("A\n\nChange-Id: I1234".to_owned(), adapted, BackportEvidence::ChangeId),
        ("Other words".to_owned(), MARK, BackportEvidence::Patch),
        ("8000001: Other words".to_owned(), adapted, BackportEvidence::BugId),
    ] {
        branches.project.head = point;
        let backport = branches.project.add(&message, &[IA32], "enter", line);
        let ledger = branches.ledger();
        let found = Vec::from_iter(ledger.originals_of(backport).iter().map(|it| (it.original, it.evidence)));
        assert_eq!(found, [(origin, evidence)]);
        assert_eq!((owed(&ledger, "x87"), ledger.to_pick("x87", backport)), (vec![backport], &[port][..]), "{message}");
    }
}

#[test]
fn a_quoted_line_another_patch_and_a_bug_in_other_files_are_no_backport() {
    let (mut branches, origin, _) = Branches::with_a_port("8000001: Mark frames");
    let project = &mut branches.project;
    let commits = [
        project.add(&format!("A\n\nIt said:\n  (cherry picked from commit {origin})"), &[IA32], "call", "a();"),
        project.add("Mark frames", &[IA32], "leave", MARK),
        project.add("8000001: Mark frames", &[X87], "enter", "b();"),
    ];
    let ledger = branches.ledger();
    assert!(commits.iter().all(|&commit| ledger.originals_of(commit).is_empty()));
}

#[test]
fn a_real_port_is_owed_though_the_rules_see_no_need_and_its_backport_closes_the_debt() {
    let (mut branches, (origin, port)) = Branches::after(Project::new(), |project| {
        let origin = project.commit("Count frames", &[("src/shared.c", Some("int frames;\n".into()))]);
        (origin, project.add(&format!("X87: Count frames\n\nPort {origin}"), &[X87], "enter", PORTED))
    });
    let message = format!("Count frames\n\n(cherry picked from commit {origin})");
    let backport = branches.project.commit(&message, &[("src/shared.c", Some("int frames;\n".into()))]);
    assert_eq!(branches.project.owed("x87"), []);
    assert_eq!(owed(&branches.ledger(), "x87"), [backport]);

    let message = format!("X87: Count frames\n\nPort {origin}\n\n(cherry picked from commit {port})");
    let ported = branches.project.add(&message, &[X87], "enter", PORTED);
    assert_eq!(branches.state(backport), (LedgerState::Ported, vec![ported]));
    assert_eq!((branches.project.scan().problems().count(), branches.ledger().problems().count()), (1, 0));

    branches.revert(ported, X87, PORTED);
    assert_eq!(branches.state(backport), (LedgerState::Open, vec![]));
}

#[test]
fn a_reverted_backport_is_owed_again_only_when_it_lands_again() {
    let (mut branches, origin, port) = Branches::with_a_port("Mark frames");
    let first = branches.pick(origin, IA32, MARK);
    branches.revert(first, IA32, MARK);
    assert_eq!(branches.state(first), (LedgerState::Moot, vec![]));
    let second = branches.pick(origin, IA32, MARK);
    let ledger = branches.ledger();
    assert_eq!((owed(&ledger, "x87"), ledger.to_pick("x87", second)), (vec![second], &[port][..]));
}

#[test]
fn a_port_in_two_commits_is_owed_until_both_are_backported() {
    let (mut branches, (origin, ports)) = Branches::after(Project::new(), |project| {
        let origin = project.add("Mark frames", &[IA32], "enter", MARK);
        (
            origin,
            ["a();", "b();"].map(|line| project.add(&format!("X87: {line}\n\nPort {origin}"), &[X87], "enter", line)),
        )
    });
    let backport = branches.pick(origin, IA32, MARK);
    assert_eq!(branches.ledger().to_pick("x87", backport), ports);
    let first = branches.pick(ports[0], X87, "a();");
    assert_eq!(branches.ledger().to_pick("x87", backport), [ports[1]]);
    let second = branches.pick(ports[1], X87, "b();");
    assert_eq!(branches.state(backport), (LedgerState::Ported, vec![first, second]));
}

#[test]
fn a_port_that_is_written_on_the_branch_closes_the_debt() {
    let (mut branches, origin, _) = Branches::with_a_port("Mark frames");
    let point = branches.project.head;
    let backport = branches.pick(origin, IA32, MARK);
    for cited in [origin, backport] {
        branches.project.head = Some(backport);
        let port = branches.project.add(&format!("X87: By hand\n\nPort {cited}"), &[X87], "enter", "by_hand();");
        assert_eq!(branches.state(backport), (LedgerState::Ported, vec![port]));
    }
    branches.project.head = point;
    let both = branches.project.add(&format!("A\n\n(cherry picked from commit {origin})"), &[IA32, X87], "enter", MARK);
    assert_eq!(branches.state(both), (LedgerState::Ported, vec![both]));
}

#[test]
fn the_shared_history_is_before_the_baseline_and_entries_stay_in_order() {
    let mut project = Project::new();
    let settled = project.add("Trap", &[IA32], "leave", "trap();");
    project.add(&format!("X87: Trap\n\nPort {settled}"), &[X87], "leave", "trap();");
    let old = project.add("Align", &[IA32], "call", "align_stack();");
    let (mut branches, (late_port, origin)) = Branches::after(project, |project| {
        let late_port = project.add(&format!("X87: Align\n\nPort {old}"), &[X87], "call", "pad();");
        (late_port, project.add("Mark frames", &[IA32], "enter", MARK))
    });
    let backport = branches.pick(origin, IA32, MARK);
    let own = branches.project.add("Check", &[IA32], "jump", "check_target();");

    let ledger = branches.ledger();
    assert_eq!(ledger.branch_point().unwrap().sha, old);
    let listed = ledger.entries("x87").map(|it| (it.origin, ledger.is_before_baseline(it, ledger.default_baseline())));
    assert_eq!(Vec::from_iter(listed), [(settled, true), (old, true), (backport, false), (own, false)]);
    assert_eq!((ledger.to_pick("x87", old), ledger.to_pick("x87", backport)), (&[late_port][..], &[][..]));
}
