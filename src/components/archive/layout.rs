//! How the file that a restart continues stores a variable. It keeps that form, also where a new file
//! would get another.

use std::path::Path;

use crate::{
    cf::{File, details::FileDetails, partial_path},
    element::DType,
};

#[derive(Clone, Copy)]
pub struct FileLayout {
    pub dtype: DType,
    pub has_time_bounds: bool,
}

/// The file that may be continued. One that cannot be read or does not fit is refused later.
pub fn continued(path: &Path) -> Option<File> {
    let path = numerics::staged::destination(path).ok()?;
    (File::open(partial_path(&path)).or_else(|_| File::open(&path))).ok()
}

impl FileLayout {
    pub fn of(file: &File, variable: &str) -> Option<Self> {
        let array = file.dataset().array(&variable.replace('/', "_"))?;
        let time = file.dataset().array(&array.dimensions.first()?.name)?;
        Some(Self {
            dtype: array.dtype?,
            has_time_bounds: time.attributes.get("bounds").is_some(),
        })
    }
}
