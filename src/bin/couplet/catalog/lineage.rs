//! What a file was made from, and what was made from it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt,
    path::Path,
};

use couplet::{Error, Result};
use numerics::paths;
use serde::Serialize;

use super::{
    copies::{DatasetEntry, Sighting, short, unreadable},
    index::resolved,
    store::Catalog,
};

#[derive(Serialize)]
pub struct Lineage {
    #[serde(flatten)]
    pub dataset: DatasetEntry,
    /// All steps that lead to it, the oldest first.
    made_by: Vec<Invocation>,
    /// All steps that follow from it, the oldest first.
    used_by: Vec<Invocation>,
}

#[derive(Serialize)]
struct Invocation {
    command: Vec<String>,
    folder: String,
    host: String,
    user: String,
    finished: String,
    couplet: String,
    run: Option<String>,
    experiment: Option<String>,
    inputs: Vec<LineageEdge>,
    outputs: Vec<LineageEdge>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct LineageEdge {
    #[serde(skip)]
    dataset: i64,
    /// Where it was then.
    path: String,
    checksum: String,
}

impl Lineage {
    /// A file is known by its bytes, whatever its name; one that is gone, by its path.
    pub fn of(catalog: &Catalog, path: &Path) -> Result<Self> {
        let sql = "SELECT dataset FROM (
                       SELECT dataset, 1 AS current, id FROM copy WHERE path = ?1
                       UNION ALL SELECT dataset, 0, rowid FROM link WHERE path = ?1
                   ) ORDER BY current DESC, id DESC LIMIT 1";
        let by_path = catalog.value(sql, [resolved(path)?.to_string_lossy()])?;
        let found = paths::metadata(path).map_err(|cause| unreadable(path.display(), cause))?;
        let id = match (by_path, found) {
            (Some(id), None) => id,
            _ => {
                let file = Sighting::of(path)?;
                let checksum = catalog.recall(&file)?.map_or_else(|| file.checksum(), Ok)?;
                catalog.id_of(&checksum)?.ok_or_else(|| {
                    let why = match by_path {
                        Some(_) => "has changed since it was entered into",
                        None => "is not in",
                    };
                    let (path, catalog) = (path.display(), catalog.path.display());
                    Error::invalid(format!("{path} {why} the catalog {catalog}"))
                })?
            }
        };
        Ok(Self {
            dataset: catalog.dataset(id)?,
            made_by: follow(catalog, id, "output", |step| &step.inputs)?,
            used_by: follow(catalog, id, "input", |step| &step.outputs)?,
        })
    }
}

/// The steps in which a data set has `role`, and so on from their `next` data sets. Of a step
/// that was repeated with the same outcome, only the latest.
fn follow(
    catalog: &Catalog,
    start: i64,
    role: &str,
    next: fn(&Invocation) -> &[LineageEdge],
) -> Result<Vec<Invocation>> {
    let (mut steps, mut repeats) = (BTreeMap::new(), HashSet::new());
    // A step may write the very bytes that it read, so there can be circles.
    let (mut seen, mut pending) = (BTreeSet::from([start]), vec![start]);
    while let Some(dataset) = pending.pop() {
        let sql = "SELECT method FROM link WHERE dataset = ? AND role = ? ORDER BY method DESC";
        for id in catalog.rows(sql, (dataset, role), |row| row.get::<_, i64>(0))? {
            if steps.contains_key(&id) {
                continue;
            }
            for step in Invocation::read(catalog, id)? {
                let links = [step.inputs.clone(), step.outputs.clone()];
                if repeats.insert((step.command.clone(), links)) {
                    let datasets = next(&step).iter().map(|link| link.dataset);
                    pending.extend(datasets.filter(|&dataset| seen.insert(dataset)));
                    steps.insert(id, step);
                }
            }
        }
    }
    Ok(steps.into_values().collect())
}

impl Invocation {
    fn read(catalog: &Catalog, id: i64) -> Result<Vec<Self>> {
        let links = |role: &str| {
            let sql =
                "SELECT dataset, path, checksum FROM link JOIN dataset ON dataset.id = dataset
                       WHERE method = ? AND role = ? ORDER BY link.rowid";
            catalog.rows(sql, (id, role), |row| {
                Ok(LineageEdge {
                    dataset: row.get(0)?,
                    path: row.get(1)?,
                    checksum: row.get(2)?,
                })
            })
        };
        let sql = "SELECT value FROM method, json_each(command) WHERE method.id = ? ORDER BY key";
        let words: Vec<String> = catalog.rows(sql, [id], |row| row.get(0))?;
        let (inputs, outputs) = (links("input")?, links("output")?);
        let sql = "SELECT * FROM method JOIN resource ON resource.id = resource
                   JOIN user ON user.id = user WHERE method.id = ?";
        catalog.rows(sql, [id], |row| {
            Ok(Self {
                command: [&["couplet".into()], &words[..]].concat(),
                folder: row.get("folder")?,
                host: row.get("host")?,
                user: row.get("name")?,
                finished: row.get("finished")?,
                couplet: row.get("version")?,
                run: row.get("run")?,
                experiment: row.get("experiment")?,
                inputs: inputs.clone(),
                outputs: outputs.clone(),
            })
        })
    }
}

impl fmt::Display for Lineage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DatasetEntry {
            checksum, bytes, ..
        } = &self.dataset;
        write!(f, "Data set {}, {bytes} bytes", short(checksum))?;
        for copy in &self.dataset.copies {
            write!(f, "\n  {copy}")?;
        }
        for (heading, steps) in [("Made by", &self.made_by), ("Used by", &self.used_by)] {
            let none = if steps.is_empty() {
                " no recorded command"
            } else {
                ""
            };
            write!(f, "\n\n{heading}{none}")?;
            steps.iter().try_for_each(|step| write!(f, "\n{step}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let command = Vec::from_iter(self.command.iter().map(|word| quoted(word))).join(" ");
        let (finished, user, host) = (&self.finished, &self.user, &self.host);
        write!(
            f,
            "  {command}\n    {finished}, by {user} on {host} in {}",
            self.folder
        )?;
        if let Some(run) = &self.run {
            write!(f, ", as the run {run}")?;
        }
        for (verb, links) in [("read ", &self.inputs), ("wrote", &self.outputs)] {
            for LineageEdge { path, checksum, .. } in links {
                write!(f, "\n    {verb} {} {path}", short(checksum))?;
            }
        }
        Ok(())
    }
}

/// A word as a shell would take it back.
fn quoted(word: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "-_./,=:+@%".contains(c);
    match !word.is_empty() && word.chars().all(plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
