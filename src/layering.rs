//! Holds the source to the layout that docs/architecture.md states.

use std::{collections::BTreeMap, fs, path::PathBuf};

use walkdir::WalkDir;

const MOST_FILES_IN_A_FOLDER: usize = 18;

/// The source files of both crates.
fn source_files() -> Vec<PathBuf> {
    let entries = ["numerics/src", "src"].into_iter().flat_map(WalkDir::new);
    let paths = entries.map(|entry| entry.unwrap().into_path());
    Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|it| it == "rs")))
}

/// The library's modules in the manual's table, from the top.
fn modules() -> Vec<&'static str> {
    let page = include_str!("../docs/architecture.md");
    let table = page.split("\n## ").find(|part| part.starts_with("Modules"));
    let rows = table.unwrap().lines();
    let names = rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    names.filter(|name| !name.contains('/')).collect()
}

/// The first name of each path that starts at `crate::`, also within braces.
fn imports(source: &str) -> Vec<&str> {
    fn first_name(path: &str) -> &str {
        let mut names = path
            .trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        names.next().unwrap()
    }
    let mut found = Vec::new();
    for path in source.split("crate::").skip(1) {
        found.push(first_name(path));
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            if depth == 0 {
                break;
            }
            if depth == 1 && matches!(character, '{' | ',') {
                found.push(first_name(&path[at + 1..]));
            }
        }
    }
    found.retain(|name| !name.is_empty());
    found
}

#[test]
fn imports_are_found_within_braces() {
    let source = "use crate::{\n a::{b, c},\n d,\n};\nfn f() { crate::e::g(h, i) }";
    assert_eq!(imports(source), ["a", "d", "e"]);
}

#[test]
fn a_module_imports_only_those_above_it() {
    let modules = modules();
    assert!(modules.contains(&"broker"));
    let mut upward = Vec::new();
    for (row, module) in modules.iter().enumerate() {
        let mut files = source_files();
        files.retain(|file| {
            let path = file.with_extension("");
            path.iter().skip_while(|it| *it != "src").nth(1) == Some(module.as_ref())
        });
        assert!(!files.is_empty(), "there is no module {module}");
        for file in files {
            let text = fs::read_to_string(&file).unwrap();
            // Comments may link to anything.
            let code = text.lines().filter(|line| !line.trim().starts_with("//"));
            let code = code.collect::<Vec<_>>().join("\n");
            for name in imports(&code) {
                if modules[row + 1..].contains(&name) {
                    upward.push(format!("{} imports {name}", file.display()));
                }
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_folder_is_a_heap() {
    let mut counts = BTreeMap::<PathBuf, usize>::new();
    for file in source_files() {
        *counts.entry(file.parent().unwrap().into()).or_default() += 1;
    }
    counts.retain(|_, count| *count > MOST_FILES_IN_A_FOLDER);
    assert!(counts.is_empty(), "{counts:#?}");
}
