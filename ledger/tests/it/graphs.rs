//! Merges and forks.

use portbot_ledger::Tips;

use crate::project::{IA32, PPC, Project, X87, config, owed, source};

#[test]
fn a_merge_of_old_commits_is_one_landing_and_each_is_owed_once() {
    let mut project = Project::new();
    let start = project.head;
    let main = project.commit("Write docs", &[("README", Some("A JIT\n".into()))]);
    project.head = start;
    project.time = 1_000;
    let side = [project.add("One", &[IA32], "enter", "one();"), project.add("Two", &[IA32], "call", "two();")];
    let merged = project.text(IA32);
    project.head = Some(main);
    let merge = project.merge("Merge", &side[1..], &[(IA32, Some(merged))]);

    let ledger = project.scan();
    assert_eq!(ledger.landings(None).map(|commit| commit.sha).collect::<Vec<_>>(), [start.unwrap(), main, merge]);
    assert_eq!(ledger.brought(None, 3).iter().map(|commit| commit.sha).collect::<Vec<_>>(), [side[0], side[1], merge]);
    assert_eq!((owed(&ledger, "x87"), owed(&ledger, "ppc64")), (side.to_vec(), side.to_vec()));
}

#[test]
fn a_merge_can_port_and_its_own_lines_are_owed_with_the_commit_that_they_adapt() {
    let mut project = Project::new();
    let start = project.head;
    let side = project.add("One", &[IA32], "enter", "one();");
    project.head = start;
    project.add("Two", &[IA32, X87, PPC], "call", "two();");
    let with = |path, lines| (path, Some(project.text(path).replace("  emit_enter", &format!("{lines}  emit_enter"))));
    let (plain, evil) = ([with(IA32, "  one();\n"), with(X87, "  one();\n")], [with(IA32, "  one();\n  extra();\n")]);
    let base = project.head;
    project.merge("Merge", &[side], &plain);
    assert_eq!((project.owed("x87"), project.owed("ppc64")), (vec![], vec![side]));
    project.head = base;
    let merge = project.merge("Merge", &[side], &evil);
    assert_eq!((project.owed("ppc64"), project.entry("ppc64", side).chain), (vec![side], vec![merge]));
}

#[test]
fn a_forks_debts_survive_merging_upstream() {
    let mut project = Project::empty();
    let start = project.commit("Start", &[(IA32, Some(source()))]);
    let ahead = project.add("One", &[IA32], "enter", "one();");
    let upstream = project.add("Two", &[IA32], "call", "two();");
    let merged = project.text(IA32);
    project.head = Some(start);
    project.commit("Add ppc", &[(PPC, Some(source()))]);
    let before = project.add(&format!("PPC: One\n\nPort {ahead}"), &[PPC], "enter", "own_way();");
    let after = project.merge("Merge upstream", &[upstream], &[(IA32, Some(merged))]);
    for fork in [before, after] {
        let ledger =
            project.scan_with(&config("branch = 'ppc'"), &Tips { upstream, forks: [("ppc64".into(), fork)].into() });
        assert_eq!(owed(&ledger, "ppc64"), [upstream]);
        assert_eq!(ledger.landings(Some("ppc64")).last().unwrap().sha, fork);
        assert_eq!(ledger.problems().count(), 0);
    }
}

#[test]
fn a_forks_debts_survive_a_rebase_and_a_merge_the_other_way_round() {
    let mut project = Project::empty();
    let start = project.commit("Start", &[(IA32, Some(source()))]);
    let written = project.time;
    let port = project.commit("Add ppc", &[(PPC, Some(source()))]);
    project.head = Some(start);
    let paid = project.add("One", &[IA32], "enter", "one();");
    let upstream = project.add("Two", &[IA32], "call", "two();");
    let merged = project.merge("Merge ppc", &[port], &[(PPC, Some(source()))]);
    let now = std::mem::replace(&mut project.time, written);
    project.head = Some(upstream);
    let rebased = project.commit("Add ppc", &[(PPC, Some(source()))]);
    project.time = now;
    let config = config("branch = 'ppc'");
    let tips = |fork| Tips { upstream, forks: [("ppc64".into(), fork)].into() };
    for fork in [rebased, merged] {
        let mut ledger = project.scan_with(&config, &tips(fork));
        assert_eq!(owed(&ledger, "ppc64"), [paid, upstream]);
        assert_eq!(ledger.landings(Some("ppc64")).last().unwrap().sha, fork);
        project.head = Some(fork);
        let fork = project.add(&format!("PPC: One\n\nPort {paid}"), &[PPC], "enter", "own_way();");
        ledger.update(&project.repo(), &tips(fork)).unwrap();
        assert_eq!(owed(&ledger, "ppc64"), [upstream]);
        assert!(ledger.entries("ppc64").eq(project.scan_with(&config, &tips(fork)).entries("ppc64")));
    }
}

#[test]
fn a_port_that_is_written_on_upstreams_tip_owes_nothing_before_it() {
    let mut project = Project::empty();
    project.commit("Start", &[(IA32, Some(source()))]);
    let upstream = project.add("One", &[IA32], "enter", "one();");
    let fork = project.commit("Add ppc", &[(PPC, Some(source()))]);
    let tips = Tips { upstream, forks: [("ppc64".into(), fork)].into() };
    assert_eq!(owed(&project.scan_with(&config("branch = 'ppc'"), &tips), "ppc64"), []);
}
