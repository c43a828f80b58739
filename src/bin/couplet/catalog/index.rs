//! Entering files into the catalog.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use couplet::{Error, Result};
use numerics::{paths, staged::partial_path};
use rayon::prelude::*;
use rusqlite::Connection;
use serde::Serialize;
use walkdir::WalkDir;

use super::{
    contents::FileContents,
    copies::{Sighting, unreadable},
    store::{Catalog, Here},
};

/// Files to a transaction. An interrupted `add` keeps the batches that it finished.
const BATCH: usize = 64;

/// A file that has been read, and is ready to be entered.
pub struct ExaminedFile {
    pub file: Sighting,
    checksum: String,
    /// `None` if the catalog has them.
    contents: Option<FileContents>,
}

impl Catalog {
    /// Reads as much of each file as the catalog does not know yet.
    pub fn examine(&self, files: Vec<Sighting>) -> Result<Vec<Result<ExaminedFile>>> {
        let recalled = files.iter().map(|file| self.recall(file));
        let recalled: Vec<_> = recalled.collect::<Result<_>>()?;
        let checksums: Vec<_> = (recalled.into_par_iter().zip(&files))
            .map(|(recalled, file)| recalled.map_or_else(|| file.checksum(), Ok))
            .collect();
        // NetCDF stays on this thread.
        let entry = |(file, checksum): (Sighting, Result<String>)| {
            let checksum = checksum?;
            // What could not be described is tried again, since the cause may have passed.
            let sql = "SELECT id FROM dataset WHERE checksum = ?
                       AND NOT EXISTS (SELECT * FROM variable WHERE dataset = id AND grid IS NULL)";
            let contents = match self.value::<i64>(sql, [&checksum])? {
                Some(_) => None,
                None => Some(
                    FileContents::read(&file.path).and_then(|it| file.confirm().map(|()| it))?,
                ),
            };
            Ok(ExaminedFile {
                file,
                checksum,
                contents,
            })
        };
        Ok(files.into_iter().zip(checksums).map(entry).collect())
    }
}

impl ExaminedFile {
    /// Gives the row of its data set, and whether that is new.
    pub fn insert(&self, db: &Connection, here: Here) -> rusqlite::Result<(i64, bool)> {
        let Self { file, checksum, .. } = self;
        let sql = "INSERT OR IGNORE INTO dataset (checksum, bytes) VALUES (?, ?)";
        let new = db.execute(sql, (checksum, file.bytes))? == 1;
        let sql = "SELECT id FROM dataset WHERE checksum = ?";
        let id = db.query_row(sql, [checksum], |row| row.get(0))?;
        if let Some(contents) = &self.contents {
            contents.insert(db, id)?;
        }
        db.execute(
            "INSERT INTO copy (dataset, path, resource, user, stamp) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE
             SET dataset = ?1, user = iif(dataset = ?1, user, ?4), stamp = ?5",
            (id, &file.path, here.resource, here.user, file.stamp()),
        )?;
        Ok((id, new))
    }
}

/// What came of `couplet catalog add`.
#[derive(Default, Serialize)]
pub struct Added {
    pub files: Vec<AddedFile>,
    /// Files in folders that are not NetCDF, or not finished.
    pub passed_over: usize,
    /// Copies that the catalog knew at these paths, and that are gone.
    pub forgotten: Vec<String>,
    pub faults: indexmap::IndexSet<String>,
}

#[derive(Serialize)]
pub struct AddedFile {
    path: String,
    checksum: String,
    /// Whether no copy of it was known.
    pub new: bool,
}

/// A file that cannot be entered is listed as a fault, and does not stop the others.
pub fn add(catalog: &Catalog, paths: &[PathBuf]) -> Result<Added> {
    let mut added = Added::default();
    let mut files = Vec::new();
    for path in paths {
        let forgotten = forget_missing(catalog, path, &mut added)?;
        if forgotten.is_empty() || !matches!(path.try_exists(), Ok(false)) {
            collect(path, &mut files, &mut added);
        }
        added.forgotten.extend(forgotten);
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.path.clone()));
    let progress = indicatif::ProgressBar::new(files.len() as u64);
    for batch in files.chunks(BATCH) {
        let mut entries = Vec::new();
        for entry in catalog.examine(batch.to_vec())? {
            entries.extend(added.noting(entry));
        }
        catalog.write(|db| {
            let here = Here::enter(db)?;
            for entry in entries {
                added.files.push(AddedFile {
                    new: entry.insert(db, here)?.1,
                    path: entry.file.path,
                    checksum: entry.checksum,
                });
            }
            Ok(())
        })?;
        progress.inc(batch.len() as u64);
    }
    progress.finish_and_clear();
    Ok(added)
}

impl Added {
    fn noting<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let note = |fault: Error| self.faults.insert(fault.to_string());
        outcome.map_err(note).ok()
    }
}

/// A file that is named must be NetCDF. In a folder, others are passed over.
fn collect(root: &Path, files: &mut Vec<Sighting>, added: &mut Added) {
    for found in WalkDir::new(root).follow_links(true).sort_by_file_name() {
        let file = match found {
            Ok(found) if found.file_type().is_dir() => continue,
            Ok(found) => match obstacle(&found) {
                Ok(None) => Sighting::of(found.path()),
                Ok(Some(_)) if found.depth() > 0 => {
                    added.passed_over += 1;
                    continue;
                }
                Ok(Some(why)) => Err(Error::invalid(format!("{} {why}", root.display()))),
                Err(cause) => Err(unreadable(found.path().display(), cause)),
            },
            Err(fault) => {
                let path = fault.path().unwrap_or(root).to_owned();
                let is_root = fault.depth() == 0;
                let leads_nowhere = |cause: &io::Error| {
                    matches!(
                        cause.raw_os_error(),
                        Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP)
                    )
                };
                match fault.into_io_error() {
                    Some(cause) if is_root || !leads_nowhere(&cause) => {
                        Err(unreadable(path.display(), cause))
                    }
                    // A link to nowhere, or to a folder above it.
                    _ => continue,
                }
            }
        };
        files.extend(added.noting(file));
    }
}

/// Why a file is nothing for the catalog.
fn obstacle(found: &walkdir::DirEntry) -> io::Result<Option<&'static str>> {
    let (path, mut start) = (found.path(), Vec::new());
    if found.file_type().is_file() {
        File::open(path)?.take(4).read_to_end(&mut start)?;
    }
    let unfinished = |path: &Path| partial_path(&path.with_extension("")) == path;
    Ok(match start[..] {
        _ if unfinished(path) || unfinished(&path.with_extension("")) => Some("is unfinished"),
        [b'C', b'D', b'F', 1 | 2 | 5] | [0x89, b'H', b'D', b'F'] => None,
        _ => Some("is not a NetCDF file"),
    })
}

/// An absolute path without symbolic links, as far as it exists.
pub fn resolved(path: &Path) -> Result<PathBuf> {
    paths::resolve(path).map_err(|cause| unreadable(path.display(), cause))
}

/// Forgets this host's copies at or under `root` that are gone. Their lineage stays.
fn forget_missing(catalog: &Catalog, root: &Path, added: &mut Added) -> Result<Vec<String>> {
    let Some(root) = added.noting(resolved(root)) else {
        return Ok(Vec::new());
    };
    let root = root.to_string_lossy();
    // '0' is the character after '/'.
    let sql = "SELECT copy.id, path FROM copy JOIN resource ON resource.id = resource
               WHERE (path = ?1 OR path > ?1 || '/' AND path < ?1 || '0') AND host = ?2";
    let place = (root.trim_end_matches('/'), super::store::host());
    let mut known = catalog.rows(sql, place, |row| <(i64, String)>::try_from(row))?;
    known.retain(|(_, path)| {
        let found = paths::metadata(path.as_ref()).map_err(|cause| unreadable(path, cause));
        matches!(added.noting(found), Some(None))
    });
    if !known.is_empty() {
        let forget = |db: &Connection, id| db.execute("DELETE FROM copy WHERE id = ?", [id]);
        catalog.write(|db| (known.iter()).try_for_each(|(id, _)| forget(db, *id).map(drop)))?;
    }
    Ok(known.into_iter().map(|(_, path)| path).collect())
}
