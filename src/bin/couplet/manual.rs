//! Tests that the command lines and experiment files in the manual and the help are valid.

use std::{fs, path::Path};

use clap::{CommandFactory, Parser};
use couplet::experiment::Experiment;
use toml::{Table, Value, toml};

use crate::Command;

/// The manual's code blocks in this language.
fn samples(language: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = numerics::paths::list(&root.join("docs"))
        .unwrap()
        .into_iter();
    let mut found = Vec::new();
    for page in pages.chain([root.join("README.md")]) {
        if page.extension().is_some_and(|extension| extension == "md") {
            let text = fs::read_to_string(&page).unwrap();
            let blocks = text.split("```").skip(1).step_by(2);
            let blocks = blocks.map(|block| block.split_once('\n').unwrap());
            let blocks = blocks.inspect(|(tag, _)| assert_ne!(*tag, "", "{}", page.display()));
            found.extend(
                blocks
                    .filter(|it| it.0 == language)
                    .map(|it| it.1.to_owned()),
            );
        }
    }
    assert!(!found.is_empty());
    found
}

/// Parses each call of `couplet` in a script, and counts them.
fn parse_calls(script: &str) -> usize {
    let script = script.replace("\\\n", "");
    let lines = script.lines().filter_map(shlex::split);
    let calls = lines.filter_map(|words| {
        let words = words
            .into_iter()
            .filter(|word| !word.starts_with("PREFIX="));
        let call = words.skip_while(|word| word.rsplit('/').next() != Some("couplet"));
        let call = Vec::from_iter(call.take_while(|word| !word.starts_with(['&', '|', '>', ':'])));
        (call.len() > 1).then_some(call)
    });
    let calls = Vec::from_iter(calls);
    for call in &calls {
        Command::try_parse_from(call).unwrap_or_else(|error| panic!("{call:?}: {error}"));
    }
    calls.len()
}

#[test]
fn the_manuals_command_lines_parse() {
    assert!(parse_calls(&samples("sh").concat()) > 10);
}

#[test]
fn every_subcommands_help_has_an_example_that_parses() {
    fn check(parent: &clap::Command) {
        for command in parent.get_subcommands().filter(|it| !it.is_hide_set()) {
            let help = command.get_after_help().map(ToString::to_string);
            assert!(parse_calls(&help.unwrap_or_default()) > 0, "{command}");
            check(command);
        }
    }
    check(&Command::command());
}

#[test]
fn the_manuals_experiment_files_parse() {
    // Templates for ensembles are run by the tests in Python.
    for sample in samples("toml").iter().filter(|it| !it.contains("{{")) {
        // An excerpt may leave out the components, or what they are.
        let mut file: Table = sample.parse().unwrap();
        let components = file.entry("component").or_insert(toml!([model]).into());
        let components = components.as_table_mut().unwrap();
        let fields = components
            .values()
            .filter_map(|it| it.get("consume")?.as_table());
        let sources = fields
            .flat_map(Table::values)
            .filter_map(|it| it.get("source"));
        let sources = sources.flat_map(|it| it.as_array().cloned().unwrap_or(vec![it.clone()]));
        for source in Vec::from_iter(sources) {
            components
                .entry(source.as_str().unwrap())
                .or_insert(Table::new().into());
        }
        for (name, section) in components {
            let section = section.as_table_mut().unwrap();
            if !section.contains_key("kind") && !section.contains_key("command") {
                section.extend(match name.as_str() {
                    "out" => toml!(kind = "archive" file = "out.nc"),
                    _ => toml!(command = ["model"]),
                });
            }
        }
        let text = toml::to_string(&Value::from(file)).unwrap();
        Experiment::parse(&text, Path::new("sample.toml")).unwrap();
    }
}

#[test]
fn the_manuals_c_is_from_the_example() {
    for sample in samples("c") {
        assert!(include_str!("../../../examples/atmosphere.c").contains(&sample));
    }
}
