//! One variable's records, over all of its files.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use numerics::cf::series;

use super::records::{Described, Times, decode};
use crate::{
    cf::{FieldIndex, File, MemberSearch, Reader, Variable, details::*},
    components::ARCHIVE_SOURCE,
    element::Element,
    error::{Error, Result, refuse},
    grid::Tile,
    time::{Origin, Period},
};

/// Lets fields share their open files, and keeps few open that no field is reading.
#[derive(Default)]
pub struct Files(HashMap<PathBuf, File>);

impl Files {
    fn open(&mut self, path: &Path) -> Result<&File> {
        const MOST: usize = 32;
        if !self.0.contains_key(path) {
            if self.0.len() == MOST {
                self.0.clear();
            }
            self.0.insert(path.into(), File::open(path)?);
        }
        Ok(&self.0[path])
    }
}

/// A file that `file` names.
struct NamedFile {
    path: PathBuf,
    /// Whether a pattern does.
    is_of_series: bool,
}

fn candidates(paths: &[PathBuf]) -> Result<Vec<NamedFile>> {
    let mut all = Vec::new();
    for named in paths {
        let found = series::files(named, "")?;
        if found.is_empty() {
            refuse!("there is no file like {}", named.display());
        }
        all.extend(found.into_iter().map(|path| NamedFile {
            is_of_series: path != *named,
            path,
        }));
    }
    Ok(all)
}

/// In an unfinished or an older archive, an axis that cannot be empty may have one record without a time.
fn has_records(variable: &Variable) -> bool {
    let axis = variable.time.as_ref();
    axis.is_none_or(|axis| axis.stamps.iter().any(|stamp| !stamp.time.is_nan()))
}

pub struct ForcingSeries {
    /// As the first file has it.
    pub variable: Variable,
    /// Records that are taken in order need no times, so the error waits until they are needed.
    pub times: Result<Times>,
    /// What is doubtful about those times.
    pub doubts: Vec<String>,
    /// The shape of the chunks of the first file that is compressed.
    pub chunk: Option<[usize; 3]>,
    /// The indices of the members that are read, one after the other. A plain field is member 0.
    pub members: Vec<usize>,
    search: MemberSearch,
    parts: Vec<series::SeriesFile>,
    /// The index of a part, and its reader.
    open: Option<(usize, Reader)>,
}

impl ForcingSeries {
    /// Files that have times are put in their order. `stated` replaces attributes of the variable,
    /// and `period` is that of the sends, if it is given.
    pub fn open(
        paths: &[PathBuf],
        name: &str,
        search: MemberSearch,
        stated: &BTreeMap<String, String>,
        period: Option<f64>,
        files: &mut Files,
    ) -> Result<Self> {
        let (mut timelines, mut is_archived, mut chunk) = (Vec::new(), true, None);
        let candidates = candidates(paths)?;
        let (count, mut passed_over, mut first_method) = (candidates.len(), 0, None);
        let mut describe = |NamedFile { path, is_of_series }| {
            let file = files.open(&path)?;
            // A period may have no record of a variable. If none has, the last says what is wrong.
            let may_lack = is_of_series && passed_over + 1 < count;
            let reader = (!may_lack || file.dataset().array(name).is_some())
                .then(|| file.bundle_reader(name, &search))
                .transpose()?;
            let Some(reader) = reader.filter(|it| !may_lack || has_records(it.variable())) else {
                passed_over += 1;
                return Ok(None);
            };
            let source = file.attributes().text("source");
            is_archived &= source.is_some_and(|it| it.starts_with(ARCHIVE_SOURCE));
            chunk = chunk.or(reader.compressed_chunk());
            let variable = reader.variable().clone();
            let axis = variable.dates().map_or("", |axis| &axis.name);
            let method = series::method_over_time(&variable.attributes, axis);
            if let Some(own) = method.filter(|_| !stated.contains_key("cell_methods")) {
                let (other, theirs) = first_method.get_or_insert((path.clone(), own.clone()));
                if own != *theirs {
                    let (other, path) = (other.display(), path.display());
                    refuse!(
                        "{other} and {path} disagree on {name:?}: its cell_methods over time are \
                         {theirs:?} and {own:?}. If one is wrong, give attributes.cell_methods"
                    );
                }
            }
            timelines.push(decode(&variable).map_err(|error| error.context(path.display())));
            Ok(Some((path, variable)))
        };
        let described = candidates
            .into_iter()
            .filter_map(|it| describe(it).transpose());
        let mut joined = series::Series::of(described)?;
        if let Some(difference) = joined.mixed_storage {
            return Err(difference);
        }
        if joined.files.len() > 1 && joined.variable.dates().is_none() {
            refuse!("{name:?} has no time, and so can come from one file only");
        }
        for (key, text) in stated {
            joined.variable.attributes.set(key, text.as_str());
        }
        let (described, mut doubts) = (Described::new(&joined.variable, is_archived), Vec::new());
        if described.is_misnamed_mean {
            let attributes = &mut joined.variable.attributes;
            let methods = attributes.text("cell_methods").unwrap_or("");
            attributes.set("cell_methods", format!("{methods} time: mean"));
        }
        let times = match timelines.into_iter().collect() {
            Ok(timelines) => {
                let timeline = joined.sort(timelines)?;
                Ok(Times::new(timeline, &described, period, &mut doubts)?)
            }
            Err(error) => Err(error),
        };
        Ok(Self {
            variable: joined.variable,
            times,
            doubts,
            chunk,
            members: vec![0],
            search,
            parts: joined.files,
            open: None,
        })
    }

    /// Whether it is one record without a time axis, which holds for all time.
    pub fn is_constant(&self) -> bool {
        self.variable.time.is_none() && self.parts.len() == 1
    }

    /// Whether its records are at the same times as those of `other`.
    pub fn has_times_of(&self, other: &Self) -> bool {
        let mut parts = self.parts.iter().zip(&other.parts);
        self.parts.len() == other.parts.len()
            && parts.all(|(ours, theirs)| ours.dates == theirs.dates)
    }

    pub fn records(&self) -> usize {
        self.parts.iter().map(|part| part.records).sum()
    }

    /// "a.nc", or "a.nc to z.nc".
    pub fn shown(&self) -> String {
        let (first, last) = (&self.parts[0].path, &self.parts[self.parts.len() - 1].path);
        match self.parts.len() {
            1 => first.display().to_string(),
            _ => format!("{} to {}", first.display(), last.display()),
        }
    }

    /// The period of the records, for a field that gives no `every`.
    pub fn spacing(&self, run: Option<Origin>) -> Result<Period> {
        let needed = |error: Error| error.context("it needs `every`");
        let times = self.times.as_ref().map_err(|error| needed(error.clone()))?;
        times.spacing(run.is_some()).ok_or_else(|| {
            let why = match (times.seconds.len(), times.before_holes.first()) {
                (1, _) => "has only one record".into(),
                (_, None) => "has records that are not evenly spaced".into(),
                (_, Some(&record)) => format!(
                    "has records that are not evenly spaced, with a hole after {}. Is a file missing?",
                    series::show_time(times.seconds[record], times.origin)
                ),
            };
            needed(Error::invalid(format!("{} {why}", self.shown())))
        })
    }

    pub fn read<T: Element>(
        &mut self,
        mut record: usize,
        tile: &Tile,
        out: &mut [T],
        files: &mut Files,
    ) -> Result<()> {
        let mut part = 0;
        while record >= self.parts[part].records {
            record -= self.parts[part].records;
            part += 1;
        }
        let reader = match self.open.take() {
            Some((open, reader)) if open == part => reader,
            _ => (files.open(&self.parts[part].path)?)
                .bundle_reader(&self.variable.name, &self.search)?,
        };
        let (_, reader) = self.open.insert((part, reader));
        let cells = tile.cells(&self.variable.grid).max(1);
        for (&member, out) in self.members.iter().zip(out.chunks_mut(cells)) {
            reader.read_member(FieldIndex { record, member }, tile, out)?;
        }
        Ok(())
    }
}
