//! Imports point down the layers in `layers.toml`, and no files import each other in a circle.

mod source;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use source::Crate;

#[derive(Deserialize)]
struct Rules {
    confined: BTreeMap<String, Vec<PathBuf>>,
    crates: BTreeMap<String, CrateRules>,
}

#[derive(Deserialize)]
struct CrateRules {
    uses: Vec<String>,
    layers: Vec<Vec<String>>,
    #[serde(default)]
    independent: Vec<String>,
}

/// For each file, the files that it imports, with one of the paths by which it does.
type Graph<'a> = BTreeMap<&'a Path, BTreeMap<&'a Path, String>>;

#[test]
fn imports_point_down() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let faults = check_workspace(workspace, include_str!("layers.toml"));
    assert!(faults.is_empty(), "see testkit/tests/imports/layers.toml\n\n{}\n", faults.join("\n"));
}

#[test]
fn each_kind_of_fault_is_reported() {
    let workspace = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("Cargo.toml", "workspace.members = ['app', 'new']"),
        ("app/Cargo.toml", "dependencies = { portbot-new = '1', sqlx = '1' }"),
        ("app/src/lib.rs", "mod low; mod left; mod right; mod stray; pub use left::*;"),
        ("app/src/low.rs", "pub fn f() { dbg!(crate::Left); sqlx::query(); }"),
        ("app/src/left.rs", "use crate::low; pub struct Left; fn g() { low::f() }"),
        ("app/src/right.rs", "use super::left::Left; #[cfg(test)] use crate::stray::a::Stray;"),
        ("app/src/stray.rs", "mod a; mod b;"),
        ("app/src/stray/a.rs", "pub struct Stray;"),
        ("app/src/stray/b.rs", "use super::a::Stray;"),
    ] {
        let path = workspace.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let rules = "confined.sqlx = ['store/src']
        crates.app = { uses = [], layers = [['low'], ['left', 'right']], independent = ['stray'] }";
    assert_eq!(
        check_workspace(workspace.path(), rules),
        [
            "a circle: app/src/left.rs (low::f) -> app/src/low.rs (crate::Left) -> app/src/left.rs",
            "app may not depend on portbot-new",
            "app may not depend on sqlx",
            "app/src/low.rs imports up from app/src/left.rs (crate::Left)",
            "app/src/low.rs may not use sqlx",
            "app/src/right.rs imports sideways from app/src/left.rs (super::left::Left)",
            "app/src/stray/b.rs imports sideways from app/src/stray/a.rs (super::a::Stray)",
            "app: the module stray has no layer",
            "new has no entry",
        ]
    );
}

fn check_workspace(workspace: &Path, rules: &str) -> Vec<String> {
    let rules: Rules = toml::from_str(rules).unwrap();
    let mut faults = BTreeSet::new();
    for member in manifest(workspace)["workspace"]["members"].as_array().unwrap() {
        let name = member.as_str().unwrap();
        let Some(own) = rules.crates.get(name) else {
            faults.insert(format!("{name} has no entry"));
            continue;
        };
        let mut source = Crate::read(&workspace.join(name).join("src"));
        for module in source.modules.values_mut() {
            module.file = module.file.strip_prefix(workspace).unwrap().to_owned();
        }
        faults.extend(check_dependencies(name, &manifest(&workspace.join(name)), &rules));
        faults.extend(check_confined(&source, &rules));
        faults.extend(check_layers(name, &source, &own.layers));
        faults.extend(check_independent(&source, &own.independent));
        faults.extend(check_circles(&source));
    }
    faults.into_iter().collect()
}

fn manifest(folder: &Path) -> toml::Table {
    std::fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse().unwrap()
}

fn check_dependencies(name: &str, manifest: &toml::Table, rules: &Rules) -> Vec<String> {
    let is_allowed = |dependency: &str| match dependency.strip_prefix("portbot-") {
        Some(other) => rules.crates[name].uses.iter().any(|allowed| allowed == other),
        None => rules.confined.get(dependency).is_none_or(|folders| folders.iter().any(|it| it.starts_with(name))),
    };
    let forbidden = manifest["dependencies"].as_table().unwrap().keys().filter(|it| !is_allowed(it));
    forbidden.map(|dependency| format!("{name} may not depend on {dependency}")).collect()
}

fn check_confined(source: &Crate, rules: &Rules) -> Vec<String> {
    let mut faults = Vec::new();
    for (library, folders) in &rules.confined {
        for module in source.modules.values() {
            let is_used = module.paths.iter().any(|path| path.len() > 1 && path[0] == library.replace('-', "_"));
            if is_used && !folders.iter().any(|folder| module.file.starts_with(folder)) {
                faults.push(format!("{} may not use {library}", module.file.display()));
            }
        }
    }
    faults
}

fn check_layers(name: &str, source: &Crate, layers: &[Vec<String>]) -> Vec<String> {
    let find = |name: &str| layers.iter().position(|layer| layer.iter().any(|module| module == name));
    let layer_of = |module: &[String]| match module.get(1) {
        Some(top) => find(top),
        None => find("lib").or(find("main")).or(Some(layers.len())),
    };
    let strays = source.modules.keys().filter(|module| layer_of(module).is_none());
    let mut faults: Vec<_> = strays.map(|module| format!("{name}: the module {} has no layer", module[1])).collect();
    for (from, to, path) in source.imports().filter(|(from, to, _)| from.get(1) != to.get(1)) {
        let direction = match layer_of(from).zip(layer_of(&to)) {
            Some((from, to)) if from < to => "up",
            Some((from, to)) if from == to => "sideways",
            _ => continue,
        };
        let [from, to] = [from, &to].map(|module| source.modules[module].file.display());
        faults.push(format!("{from} imports {direction} from {to} ({path})"));
    }
    faults
}

fn check_independent(source: &Crate, parents: &[String]) -> Vec<String> {
    let mut faults = Vec::new();
    for (from, to, path) in source.imports() {
        if let ([_, parent, child, ..], [_, other_parent, other_child, ..]) = (&from[..], &to[..])
            && parents.contains(parent)
            && parent == other_parent
            && child != other_child
        {
            let [from, to] = [from, &to].map(|module| source.modules[module].file.display());
            faults.push(format!("{from} imports sideways from {to} ({path})"));
        }
    }
    faults
}

fn check_circles(source: &Crate) -> Vec<String> {
    let mut graph = Graph::new();
    for (from, to, path) in source.imports() {
        graph.entry(&source.modules[from].file).or_default().insert(&source.modules[&to].file, path);
    }
    graph.keys().filter_map(|start| shortest_circle(&graph, start)).collect()
}

/// It passes only through files that sort after `start`, so that each circle is reported once.
fn shortest_circle(graph: &Graph, start: &Path) -> Option<String> {
    let mut seen = BTreeSet::new();
    let mut queue = VecDeque::from([(start, String::new())]);
    while let Some((file, route)) = queue.pop_front() {
        for (&next, path) in graph.get(file).into_iter().flatten() {
            let route = format!("{route}{} ({path}) -> ", file.display());
            if next == start {
                return Some(format!("a circle: {route}{}", start.display()));
            }
            if next > start && seen.insert(next) {
                queue.push_back((next, route));
            }
        }
    }
    None
}
