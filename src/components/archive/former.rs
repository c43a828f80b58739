//! What becomes of the file that has the archive's name already.

use std::{collections::HashMap, path::Path};

use numerics::staged;

use crate::{
    cf::dataset::{Array, Dataset},
    error::{Error, ErrorKind, Result},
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
    let unknown = |cause| Error::io("look for a former file", cause);
    if paths::metadata(path).map_err(unknown)?.is_none() {
        return Ok(());
    }
    let former = match Dataset::open(path) {
        Ok(former) => former,
        Err(no_archive) if no_archive.kind() == ErrorKind::Invalid => return Ok(()),
        Err(failure) => return Err(failure),
    };
    let new = Dataset::open(&staged::partial_path(path))?;
    let new_records = record_counts(&new);
    // A field that has gone is held against the longest that there is.
    let most = new_records.values().copied().max().unwrap_or(0);
    let has_more =
        |(field, records): (&str, usize)| records > *new_records.get(field).unwrap_or(&most);
    if record_counts(&former).into_iter().any(has_more) {
        keep(path, "has more records than the new one")
    } else if successor == Completeness::CutShort && former.attributes.get(CUT_SHORT).is_none() {
        keep(path, "is finished, unlike the new one")
    } else {
        Ok(())
    }
}

/// The number of records of each field in an archive.
fn record_counts(archive: &Dataset) -> HashMap<&str, usize> {
    let count = |array: &Array| {
        let axis = array
            .dimensions
            .first()
            .filter(|it| it.name.starts_with("time"))?;
        let is_field = !matches!(array.path.strip_prefix(&axis.name), Some("" | "_bnds"));
        is_field.then_some(axis.len)
    };
    let arrays = archive.arrays.iter();
    arrays
        .filter_map(|array| Some((&*array.path, count(array)?)))
        .collect()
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
