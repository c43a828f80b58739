//! A CF file, and the fields and grids in it.

use std::{collections::HashSet, path::Path, sync::Arc};

use super::{
    attributes::Attributes,
    dataset::{Array, Dataset},
    describe::{self, BOUNDS, NO_AXES},
    grids::{
        horizontal::{self, Horizontal},
        mesh,
    },
    reader::Reader,
    variable::Variable,
};
use crate::{
    element::DType,
    error::{Error, Result, refuse},
    grid::Grid,
    words,
};

/// A NetCDF file that is open for reading.
pub struct File(Arc<Dataset>);

impl File {
    /// Opens a file in any NetCDF format. Refuses one that is truncated.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let dataset = Dataset::open(path).map_err(|error| error.context(path.display()))?;
        Ok(Self(Arc::new(dataset)))
    }

    /// The global attributes.
    pub fn attributes(&self) -> &Attributes {
        &self.0.attributes
    }

    /// The names of the variables that lie on a horizontal grid, be it of a kind that
    /// [`File::reader`] refuses. Refuses a file that has none.
    pub fn fields(&self) -> Result<Vec<&str>> {
        let on_grid = |array: &&Array| {
            array.dtype.is_some()
                && !matches!(horizontal::locate(&self.0, array), Horizontal::Absent)
        };
        let fields: Vec<_> = self
            .data()
            .filter(on_grid)
            .map(|array| &*array.path)
            .collect();
        if fields.is_empty() {
            let cause = Error::invalid(format!("no variable has {NO_AXES}"));
            return Err(cause.context(&self.0.shown));
        }
        Ok(fields)
    }

    /// The names of the variables that a file with just these `fields` would lack.
    pub fn others(&self, fields: &[Variable]) -> Vec<&str> {
        let carries = |field: &Variable, array: &Array| {
            let name = array.name();
            field.name == array.path
                || field.level_name == name
                || field.time.as_ref().is_some_and(|time| time.name == name)
                || field
                    .companions
                    .iter()
                    .any(|companion| companion.name == name)
        };
        let others = self.data().filter(|array| {
            array.dtype.is_none() || !fields.iter().any(|field| carries(field, array))
        });
        others.map(|array| &*array.path).collect()
    }

    /// A reader for the variable `name`, or `group/name`.
    pub fn reader(&self, name: &str) -> Result<Reader> {
        let Some(index) = self.0.index(name) else {
            let known: Vec<_> = self.data().map(|array| &*array.path).collect();
            return Err(words::unknown("variable", name, &known).context(&self.0.shown));
        };
        Reader::new(self.0.clone(), index)
    }

    /// A reader for the variable that `new` would continue. Refuses one whose grid, type, units or
    /// time units differ.
    pub fn predecessor(&self, new: &Variable) -> Result<Reader> {
        let reader = self.reader(&new.stored_name())?;
        check_continues(reader.variable(), new).map(|()| reader)
    }

    /// The arrays that are not coordinates or their bounds.
    fn data(&self) -> impl Iterator<Item = &Array> {
        let mut serving = HashSet::new();
        for array in &self.0.arrays {
            for attribute in BOUNDS
                .iter()
                .chain(&["coordinates", "grid_mapping"])
                .chain(&mesh::TOPOLOGY)
            {
                serving.extend(
                    self.0
                        .named_by(array, attribute)
                        .iter()
                        .map(|named| &named.path),
                );
            }
        }
        self.0.arrays.iter().filter(move |array| {
            !(array.is_coordinate() && array.dtype.is_some()
                || horizontal::is_position(array)
                || serving.contains(&array.path))
        })
    }

    fn template(&self) -> Result<Variable> {
        let fields = match (self.fields(), horizontal::lone_axes(&self.0)) {
            (Err(_), Some(axes)) => {
                let grid = describe::lonlat(&self.0, axes);
                return grid.map(bare).map_err(|error| error.context(&self.0.shown));
            }
            (fields, _) => fields?,
        };
        let describe = |name: &str| Ok::<_, Error>(self.reader(name)?.variable().clone());
        let first = describe(fields[0])?;
        let is_deep =
            |it: &Variable| it.grid.levels().is_some() && it.grid.has_columns_of(&first.grid);
        Ok(fields
            .into_iter()
            .flat_map(describe)
            .find(is_deep)
            .unwrap_or(first))
    }
}

fn bare(grid: Grid) -> Variable {
    Variable::new("grid", grid, DType::F64)
}

/// The grid that `text` stands for: a name such as `r360x180` or `n48`, or the path of a NetCDF
/// file, relative to `folder`.
///
/// A file gives the grid of its first field, with the levels of the first field on that grid that
/// has any. A file without fields gives the grid that its coordinates span.
pub fn grid(text: &str, folder: &Path) -> Result<Grid> {
    Ok(template(text, folder)?.grid)
}

/// Like [`grid`], but gives a variable on the grid, which also has the levels' name and units.
pub fn template(text: &str, folder: &Path) -> Result<Variable> {
    if Grid::is_name(text) {
        return Grid::named(text).map(bare);
    }
    let file = File::open(folder.join(text)).map_err(|error| {
        error.context(format_args!(
            "the grid {text:?} is no name like r360x180 or n48, nor a NetCDF file"
        ))
    })?;
    file.template()
}

fn check_continues(old: &Variable, new: &Variable) -> Result<()> {
    let traits = |variable: &Variable| {
        let time = variable.time.as_deref();
        let of_time = |name| {
            time.and_then(|time| time.attributes.text(name))
                .unwrap_or("none")
        };
        let missing = variable.missing.filter(|_| !variable.dtype.is_float());
        [
            ("type", variable.dtype.to_string()),
            ("units", variable.units().unwrap_or("none").into()),
            (
                "missing value",
                missing.map_or("none".into(), |missing| missing.to_string()),
            ),
            ("time units", of_time("units").into()),
            ("calendar", of_time("calendar").into()),
        ]
    };
    let name = &new.name;
    if let Some(((what, was), (_, is))) = traits(old)
        .into_iter()
        .zip(traits(new))
        .find(|(a, b)| a != b)
    {
        refuse!("{name:?} had the {what} {was:?}, and now has {is:?}");
    }
    match old.grid.difference(&new.grid.clone().without_mask()) {
        Some(difference) => refuse!("{name:?} was on another grid: {difference}"),
        None => Ok(()),
    }
}
