//! The experiment file with its `{{blanks}}`, and each member's own file.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use couplet::{
    Error, Grid, Result,
    experiment::{ComponentSection, Experiment, RunSection},
};
use numerics::{
    paths,
    text::{ILLEGIBLE, NOT_UTF8},
};
use toml_edit::{DocumentMut, TableLike, Value};

use super::{
    inputs::{is_executable, regular_file},
    table::{MEMBER, MemberRow, key},
};

/// The blank for the experiment file's folder.
const HERE: &str = "here";
/// An argument with one of these extensions is code, and no output of an earlier run.
const SCRIPTS: [&str; 7] = ["py", "sh", "bash", "jl", "r", "pl", "ncl"];
/// The keys under `[run]` that may change from one leg of a member to the next.
const OF_A_LEG: [&str; 8] = [
    "duration",
    "restart",
    "checkpoint_every",
    "logs",
    "bind",
    "timeout",
    "registration_timeout",
    "host_timeout",
];
/// The permissions of a file that only its owner can use.
pub const PRIVATE: u32 = 0o700;

pub struct Template {
    document: DocumentMut,
    path: PathBuf,
    /// The absolute path of the file's folder.
    pub here: String,
    /// The permissions that a file with a member's experiment may have. Those with `env` are private.
    pub mode: u32,
    /// The same for a file with the table's values, which is private if `env` takes any of them.
    pub mode_of_values: u32,
    /// As [`key`]s.
    blanks: BTreeSet<String>,
}

impl Template {
    /// No copy of it or of the table gets permissions beyond `mode`.
    pub fn new(text: &str, path: &Path, mut mode: u32) -> Result<Self> {
        let mut document: DocumentMut = text.parse().map_err(|cause| {
            let hint = "A blank stands in quotes even for a number: tasks = \"{{tasks}}\"";
            Error::invalid(format!("{}: {cause}{hint}", path.display()))
        })?;
        let (mut blanks, mut illegible) = (BTreeSet::new(), None);
        let mut mode_of_values = mode;
        each_text(&mut document, &mut |place, text| {
            let is_env = matches!(place, ["component", _, "env", ..]);
            if is_env {
                mode = PRIVATE;
            }
            if text.contains(ILLEGIBLE) {
                illegible.get_or_insert(place.join("."));
            }
            fill(text, |name| {
                if is_env && name != MEMBER && name != HERE {
                    mode_of_values = PRIVATE;
                }
                blanks.insert(name);
                ""
            });
            None
        });
        if let Some(key) = illegible {
            return Err(Error::invalid(format!(
                "{}: {key}: {NOT_UTF8}",
                path.display()
            )));
        }
        if blanks.iter().all(|name| name == HERE) {
            return Err(Error::invalid(format!(
                "{} has no blank such as \"{{{{depth}}}}\" for a column of the table, so all \
                 members would be the same",
                path.display()
            )));
        }
        let folder = Path::new(".").join(path);
        let here = folder.parent().unwrap_or(&folder).canonicalize();
        let here = here.map_err(|cause| Error::io("find the experiment's folder", cause))?;
        let not_text = |here| Error::invalid(format!("the folder's name {here:?} is not UTF-8"));
        Ok(Self {
            document,
            path: path.to_owned(),
            here: here.into_os_string().into_string().map_err(not_text)?,
            mode,
            mode_of_values,
            blanks,
        })
    }

    /// The columns that the table must have.
    pub fn columns(&self) -> Vec<String> {
        let names = self
            .blanks
            .iter()
            .filter(|name| *name != MEMBER && *name != HERE);
        names.cloned().collect()
    }

    /// Warns of arguments that name files which the members will not find.
    pub fn notes(&self) -> Result<Vec<String>> {
        let (mut arguments, mut notes) = (Vec::new(), Vec::new());
        each_text(&mut self.document.clone(), &mut |place, text| {
            if matches!(place, ["component", _, "command", index] if *index != "0") {
                arguments.push(text.to_owned());
            }
            None
        });
        for text in arguments.iter().filter(|it| Path::new(it).is_relative()) {
            if regular_file(&Path::new(&self.here).join(text))?.is_some()
                && !self.is_script(text)?
            {
                notes.push(format!(
                    "each member looks for {text} in its own folder. If it is an input, write \
                     \"{{{{here}}}}/{text}\""
                ));
            }
        }
        Ok(notes)
    }

    fn filled(&self, row: &MemberRow, here: &str) -> DocumentMut {
        let mut document = self.document.clone();
        each_text(&mut document, &mut |place, text| {
            let filled = fill(text, |name| match name.as_str() {
                MEMBER => &row.name,
                HERE => here,
                column => &row.values[column],
            });
            (filled != text).then(|| typed(place, filled))
        });
        document
    }

    /// Changes if the member's experiment does, but not with comments, layout or a move of the folder.
    pub fn fingerprint(&self, row: &MemberRow) -> String {
        let text = self.filled(row, "{{here}}").to_string();
        let content = text.parse::<toml::Table>().ok();
        let content = content.and_then(|it| serde_json::to_string(&it).ok());
        blake3::hash(content.unwrap_or(text).as_bytes()).to_string()
    }

    /// Whether the member is a further leg of `former`, which is the text of its own file from when
    /// the template was in the folder `former_here`.
    pub fn continues(&self, row: &MemberRow, former: &str, former_here: &str) -> Result<bool> {
        let leg = |text: &str| {
            let end = Experiment::parse(text, &self.path)
                .and_then(|it| it.run.end_time())
                .ok()?;
            let mut document: DocumentMut = text.parse().ok()?;
            each_text(&mut document, &mut |_, text| {
                Some(text.replace(former_here, &self.here).into())
            });
            let mut settings: toml::Table = document.to_string().parse().ok()?;
            settings
                .get_mut("run")?
                .as_table_mut()?
                .retain(|key, _| !OF_A_LEG.contains(&key));
            Some((settings, end.unwrap_or(f64::INFINITY)))
        };
        let legs = leg(former).zip(leg(&self.text(row, true)?));
        Ok(legs
            .is_some_and(|((former, former_end), (next, end))| former == next && former_end <= end))
    }

    /// The member's experiment, as it will be in `dir`.
    pub fn experiment(&self, row: &MemberRow, dir: &Path) -> Result<Experiment> {
        // macOS writes an accent as a character of its own.
        let allowed = |c: char| {
            c.is_alphanumeric() || "-_.+= ".contains(c) || ('\u{300}'..='\u{36f}').contains(&c)
        };
        let reserved = row.name.starts_with('.') || row.name == super::summary::FILE;
        if reserved || !row.name.chars().all(allowed) {
            return Err(Error::invalid(format!(
                "{:?} cannot name a member's folder: use letters, digits, spaces and -_.+= with no \
                 dot first",
                row.name
            )));
        }
        let text = self.text(row, true)?;
        Experiment::parse(&text, &dir.join(super::folder::EXPERIMENT))
    }

    /// The member's own file, which finds its inputs from any folder and writes into its own.
    pub fn text(&self, row: &MemberRow, may_bind: bool) -> Result<String> {
        let mut document = self.filled(row, &self.here);
        // So far the lines are those of the user's file, which an error should point at.
        let experiment = Experiment::parse(&document.to_string(), &self.path)?;
        let is_input = |place: &[&str], text: &str| {
            Ok(match place {
                ["run", "restart"] => {
                    !experiment.run.restarts_from_latest() || self.has_folder(text)?
                }
                ["component", _, "produce", _, "file", ..]
                | ["component", _, "consume", _, "weights"] => true,
                ["component", name, "file", ..] => (experiment.component(name))
                    .is_some_and(|section| section.kind == couplet::experiment::Kind::Data),
                ["component", _, "grid"] => !Grid::is_name(text),
                ["component", _, "command"] | ["component", _, "command", "0"] => {
                    text.contains('/')
                }
                ["component", _, "command", _] => self.is_script(text)?,
                _ => false,
            })
        };
        let mut outcome: Result<()> = Ok(());
        each_text(&mut document, &mut |place, text| {
            let is_input = is_input(place, text).map_err(|fault| outcome = Err(fault));
            let path = Path::new(&self.here).join(text);
            (is_input == Ok(true)).then(|| path.to_string_lossy().as_ref().into())
        });
        outcome?;
        let run = document.entry("run").or_insert(toml_edit::table());
        let name = experiment.run.name.unwrap_or_default();
        run["name"] = format!("{name}.{}", row.name).into();
        if !may_bind {
            run["bind"] = false.into();
        }
        Ok(document.to_string())
    }

    /// Whether an argument is code beside the experiment file, as after `python3` or `mpirun`.
    fn is_script(&self, argument: &str) -> Result<bool> {
        let path = Path::new(&self.here).join(argument);
        let script = (path.extension())
            .is_some_and(|it| SCRIPTS.iter().any(|known| it.eq_ignore_ascii_case(known)));
        let is_program = path.extension().is_none_or(|it| it == "exe" || it == "x");
        Ok(regular_file(&path)?.is_some_and(|file| script || is_executable(&file) && is_program))
    }

    /// Whether a folder or a link of this name lies beside the experiment file.
    fn has_folder(&self, name: &str) -> Result<bool> {
        let path = Path::new(&self.here).join(name);
        let found = paths::if_present(path.symlink_metadata())
            .map_err(|cause| crate::catalog::unreadable(path.display(), cause))?;
        Ok(found.is_some_and(|it| it.is_dir() || it.is_symlink()))
    }
}

/// The text with each `{{name}}` replaced. What is put in is not searched again.
fn fill<'a>(mut text: &str, mut value: impl FnMut(String) -> &'a str) -> String {
    let mut filled = String::new();
    while let Some((before, after)) = text.split_once("}}") {
        let blank = before.rsplit_once("{{").filter(|(_, name)| {
            let allowed = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
            name.chars().all(allowed) && !key(name).is_empty()
        });
        filled.extend(match blank {
            Some((start, name)) => [start, value(key(name))],
            None => [before, "}}"],
        });
        text = after;
    }
    filled + text
}

/// A value is text, unless its key refuses that and it reads as a number or a truth value.
fn typed(place: &[&str], text: String) -> Value {
    let nested = |keys: &[&str]| {
        let wrap = |value, key: &&str| toml::Table::from_iter([(key.to_string(), value)]).into();
        keys.iter().rfold(toml::Value::from(text.as_str()), wrap)
    };
    let takes_text = match place {
        ["component", _, "command", ..] => true,
        ["component", _, keys @ ..] => nested(keys).try_into::<ComponentSection>().is_ok(),
        ["run", keys @ ..] => nested(keys).try_into::<RunSection>().is_ok(),
        _ => true,
    };
    let in_list = place
        .last()
        .is_some_and(|last| last.parse::<usize>().is_ok());
    let other = (text
        .strip_suffix(".0")
        .unwrap_or(&text)
        .parse::<i64>()
        .map(Value::from)
        .ok())
    .or_else(|| text.parse::<f64>().map(Value::from).ok())
    .or_else(|| text.to_lowercase().parse::<bool>().map(Value::from).ok());
    other
        .filter(|_| !takes_text && !in_list)
        .unwrap_or_else(|| text.into())
}

/// Is given the keys that lead to a text, with a list's index as the last, and may replace it.
type Visit<'a> = dyn FnMut(&[&str], &str) -> Option<Value> + 'a;

fn each_text(document: &mut DocumentMut, visit: &mut Visit<'_>) {
    in_table(document.as_table_mut(), &[], visit);
}

fn in_table(table: &mut dyn TableLike, place: &[&str], visit: &mut Visit<'_>) {
    for (key, item) in table.iter_mut() {
        let place = [place, &[key.get()]].concat();
        if let Some(value) = item.as_value_mut() {
            in_value(value, &place, visit);
        } else if let Some(table) = item.as_table_like_mut() {
            in_table(table, &place, visit);
        }
    }
}

fn in_value(value: &mut Value, place: &[&str], visit: &mut Visit<'_>) {
    match value {
        Value::String(text) => {
            if let Some(mut new) = visit(place, text.value()) {
                *new.decor_mut() = text.decor().clone();
                *value = new;
            }
        }
        Value::Array(list) => {
            for (index, value) in list.iter_mut().enumerate() {
                in_value(value, &[place, &[&index.to_string()]].concat(), visit);
            }
        }
        Value::InlineTable(table) => in_table(table, place, visit),
        _ => {}
    }
}
