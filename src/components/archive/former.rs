//! What becomes of the file that has the archive's name already.

use std::{
    collections::{BTreeMap, HashMap},
    ops::RangeInclusive,
    path::Path,
};

use numerics::staged;

use crate::{
    cf::{
        TimeAxis, archived_members,
        dataset::{Array, Dataset},
    },
    error::{Error, Result},
    paths,
    show::notice,
};

/// The global attribute of a file that ends before its run would have.
pub const CUT_SHORT: &str = "cut_short";

/// How the file that is about to get the archive's name came to its end.
#[derive(Clone, Copy, PartialEq)]
pub enum Completeness {
    Finished,
    /// It was cut short, but continues the former file and has passed that one's end.
    Overtook,
    CutShort,
}

/// Keeps the file at `path` under another name if its successor, the partial file, is no
/// replacement for it.
pub fn make_way(path: &Path, successor: Completeness) -> Result<()> {
    let found =
        paths::metadata(path).map_err(|cause| Error::io("look for a former file", cause))?;
    if found.is_none_or(|it| it.len() == 0) {
        return Ok(());
    }
    let Ok(former) = Holdings::of(path) else {
        return keep(path, "cannot be read");
    };
    let new = Holdings::of(&staged::partial_path(path))?;
    for (name, extent) in &former.arrays {
        match new.arrays.get(name) {
            Some(successor) if successor.covers(extent) => {}
            Some(_) => return keep(path, "has records that the new one lacks"),
            None => return keep(path, &format!("has {name}, which the new one lacks")),
        }
    }
    if successor == Completeness::CutShort && !former.is_cut_short {
        return keep(path, "is finished, unlike the new one");
    }
    Ok(())
}

/// Keeps the file at `path` under another name, unless its times count from another date than those
/// of `axis` do. It is then of an experiment that may well go on from this one.
pub fn keep_if_on(path: &Path, axis: &TimeAxis) -> Result<()> {
    let units = axis.attributes.text("units").unwrap_or("").to_lowercase();
    match Holdings::of(path) {
        Ok(former) if former.arrays.values().all(|it| it.units != units) => Ok(()),
        Ok(_) => keep(path, "has records that the new series lacks"),
        Err(_) => keep(path, "cannot be read"),
    }
}

/// What an archive holds, as far as that decides whether another can replace it.
struct Holdings {
    /// Those that have records, by name. Each member of a bundle counts, as `tracers[no3]`.
    arrays: BTreeMap<String, Reach>,
    is_cut_short: bool,
}

/// How far an array's records reach.
#[derive(Clone)]
struct Reach {
    records: usize,
    /// Those of its times, which name the date that they count from.
    units: String,
    times: Option<RangeInclusive<f64>>,
}

impl Reach {
    fn covers(&self, other: &Self) -> bool {
        let covers_times = other.times.as_ref().is_none_or(|theirs| {
            let holds = |time| self.times.as_ref().is_some_and(|own| own.contains(time));
            self.units == other.units && holds(theirs.start()) && holds(theirs.end())
        });
        self.records >= other.records && covers_times
    }
}

impl Holdings {
    fn of(path: &Path) -> Result<Self> {
        let file = Dataset::open(path)?;
        let mut axes = HashMap::new();
        let is_time = |array: &&Array| array.is_coordinate() && array.path.starts_with("time");
        for axis in file.arrays.iter().filter(is_time) {
            let mut times = file.values(axis)?;
            times.retain(|time| !time.is_nan());
            let extent = Reach {
                records: times.len(),
                units: axis.word("units"),
                times: times.first().zip(times.last()).map(|(&a, &b)| a..=b),
            };
            axes.insert(&axis.path, extent);
        }
        let mut arrays = BTreeMap::new();
        for array in &file.arrays {
            let Some(extent) = array.dimensions.first().and_then(|it| axes.get(&it.name)) else {
                continue;
            };
            if extent.records == 0 {
                continue;
            }
            let names = match archived_members(&file, array)? {
                Some(members) => {
                    (members.iter().map(|it| format!("{}[{it}]", array.path))).collect()
                }
                None => vec![array.path.clone()],
            };
            arrays.extend(names.into_iter().map(|name| (name, extent.clone())));
        }
        Ok(Self {
            arrays,
            is_cut_short: file.attributes.get(CUT_SHORT).is_some(),
        })
    }
}

/// Gives a file a free name beside its own. `reason` goes on from its name.
pub fn keep(path: &Path, reason: &str) -> Result<()> {
    let shown = path.display();
    let kept = staged::set_aside(path)
        .map_err(|cause| Error::io(format_args!("move {shown} aside"), cause))?;
    notice(format_args!(
        "{shown} {reason}, so it is kept as {}",
        kept.display()
    ));
    Ok(())
}
