//! Programs built against the first release still compile, link and load.
//!
//! The headers here are that release's, without comments, and each `.symbols` file lists what its
//! library exported. A later release adds its own declarations and symbols to them.

use crate::common::Bench;

const HERE: &str = "$REPO/bindings/c/tests/released";

/// The macros, the whole structs and the prototypes of a header, each without white space.
fn declarations(bench: &Bench, header: &str) -> Vec<String> {
    let text = bench.ok(&format!(r#"cc -w -fpreprocessed -dD -E -P -xc "{header}""#));
    let (mut all, mut open) = (Vec::new(), String::new());
    for line in text.lines() {
        let line: String = line.split_whitespace().collect();
        if line.starts_with("#define") {
            all.push(line);
        } else if !(line.starts_with('#') || line == "extern\"C\"{" || line == "}") {
            open += &line;
            if open.ends_with(';') && open.contains('{') == open.contains('}') {
                all.push(std::mem::take(&mut open));
            }
        }
    }
    all
}

#[test]
fn every_released_constant_struct_and_prototype_is_unchanged() {
    let bench = Bench::new();
    for header in ["couplet.h", "couplet_ddb.h"] {
        let released = declarations(&bench, &format!("{HERE}/{header}"));
        let today = declarations(&bench, &format!("$PREFIX/include/{header}"));
        let lost = Vec::from_iter(released.iter().filter(|it| !today.contains(it)));
        assert!(
            released.len() > 20 && lost.is_empty(),
            "{header} lacks {lost:#?}"
        );
    }
}

#[test]
fn every_released_symbol_is_exported_under_the_released_file_name() {
    let bench = Bench::new();
    for library in ["libcouplet", "libcouplet-ddb"] {
        let released = bench.ok(&format!(r#"cat "{HERE}/{library}.symbols""#));
        let today = bench.ok(&format!(
            r#"nm -D --defined-only --format=just-symbols "$PREFIX/lib/{library}.so.0.1""#
        ));
        let lost = released
            .lines()
            .filter(|name| !today.lines().any(|it| it == *name));
        assert_eq!(Vec::from_iter(lost), [""; 0], "{library}");
    }
}
