//! Works out which files of a crate import which.
//!
//! A file imports another if it names an item defined there, by `use` or by a path, also through a re-export.
//! `mod x;` and `pub use` are not imports, and test code does not count.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree, Visibility};

/// The segments of a path. A module's path starts with `crate`.
type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    /// Every path that its code names.
    pub paths: BTreeSet<Segments>,
    items: BTreeSet<String>,
    aliases: Vec<(String, Segments)>,
    globs: Vec<Segments>,
}

pub struct Crate {
    pub modules: BTreeMap<Segments, Module>,
}

impl Crate {
    pub fn read(src: &Path) -> Self {
        let root = if src.join("lib.rs").exists() { src.join("lib.rs") } else { src.join("main.rs") };
        let mut this = Self { modules: BTreeMap::new() };
        this.add(vec!["crate".to_owned()], &root, src, &parse(&root));
        this
    }

    fn add(&mut self, path: Segments, file: &Path, folder: &Path, items: &[Item]) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in items {
            module.visit_item(item);
            match item {
                Item::Mod(child) if !is_for_tests(&child.attrs) => {
                    let folder = folder.join(child.ident.to_string());
                    let path = [path.clone(), vec![child.ident.to_string()]].concat();
                    if let Some((_, items)) = &child.content {
                        self.add(path, file, &folder, items);
                    } else {
                        let file = [folder.with_extension("rs"), folder.join("mod.rs")];
                        let file = file.iter().find(|file| file.exists()).expect("a module has a file");
                        self.add(path, file, &folder, &parse(file));
                    }
                }
                _ => module.items.extend(names_defined_by(item)),
            }
        }
        self.modules.insert(path, module);
    }

    /// Each import of another file: the module that imports, the module that defines, and the path as it is written.
    pub fn imports(&self) -> impl Iterator<Item = (&Segments, Segments, String)> {
        self.modules.iter().flat_map(move |(from, module)| {
            module.paths.iter().filter_map(move |path| {
                let to = self.definer(from, path, &mut BTreeSet::new())?;
                (self.modules[&to].file != module.file).then(|| (from, to, path.join("::")))
            })
        })
    }

    /// The module that defines the item which `path` names in the module `at`. `seen` ends circles of re-exports.
    fn definer(&self, at: &[String], path: &[String], seen: &mut BTreeSet<(Segments, Segments)>) -> Option<Segments> {
        let (first, rest) = path.split_first()?;
        if path.len() > 16 || !seen.insert((at.to_vec(), path.to_vec())) {
            return None;
        }
        let inner = match first.as_str() {
            "crate" => at[..1].to_vec(),
            "self" => at.to_vec(),
            "super" => at[..at.len() - 1].to_vec(),
            _ => [at, &path[..1]].concat(),
        };
        if !rest.is_empty() && self.modules.contains_key(&inner) {
            return self.definer(&inner, rest, seen);
        }
        let module = &self.modules[at];
        if module.items.contains(first) {
            return Some(at.to_vec());
        }
        let aliases = module.aliases.iter().filter(|(name, _)| name == first);
        let mut candidates: Vec<_> = aliases.map(|(_, target)| [target, rest].concat()).collect();
        if candidates.is_empty() {
            candidates.extend(module.globs.iter().map(|glob| [glob, path].concat()));
        }
        candidates.iter().find_map(|candidate| self.definer(at, candidate, seen))
    }
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree, is_import: bool) {
        let (ident, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, is_import);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree, is_import));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if ident != "self" {
            path.push(ident.to_string());
        }
        self.aliases.push((alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone()));
        if is_import {
            self.paths.insert(path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let attributes = match item {
            Item::Mod(_) => return,
            Item::Const(item) => &item.attrs[..],
            Item::Fn(item) => &item.attrs,
            Item::Impl(item) => &item.attrs,
            Item::Struct(item) => &item.attrs,
            Item::Use(item) => &item.attrs,
            _ => &[],
        };
        if !is_for_tests(attributes) {
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_for_tests(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Vec::new(), &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// The arguments of a macro or an attribute, which syn leaves unparsed.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens.clone() {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
                TokenTree::Ident(ident) => {
                    if std::mem::take(&mut colons) != 2 {
                        path.clear();
                    }
                    path.push(ident.to_string());
                    // A lower-case word alone is more likely a variable or a field than an item.
                    if path.len() > 1 || path[0].starts_with(char::is_uppercase) {
                        self.paths.insert(path.clone());
                    }
                }
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                _ => colons = 0,
            }
        }
    }
}

fn parse(file: &Path) -> Vec<Item> {
    let text = std::fs::read_to_string(file).unwrap();
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display())).items
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn names_defined_by(item: &Item) -> Vec<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Macro(syn::ItemMacro { ident: Some(name), .. }) => name,
        // A macro that wraps the definitions of types.
        Item::Macro(item) => {
            let words: Vec<_> = item.mac.tokens.clone().into_iter().map(|token| token.to_string()).collect();
            let definitions = words.windows(2).filter(|pair| pair[0] == "enum" || pair[0] == "struct");
            return definitions.map(|pair| pair[1].clone()).collect();
        }
        _ => return Vec::new(),
    };
    vec![name.to_string()]
}
