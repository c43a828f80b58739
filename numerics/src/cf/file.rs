//! A CF file, and the fields and grids in it.

use std::{collections::HashSet, ops::Range, path::Path, sync::Arc};

use super::{
    attributes::Attributes,
    conventions,
    dataset::{Array, Dataset},
    describe::{MemberSearch, ReadPurpose},
    details::VariableDetails,
    dimensions::BOUNDS,
    grids::{
        arrange::{Arrangement, arrange},
        geometry,
        horizontal::{self, Horizontal, NO_AXES},
        mesh,
        signs::is_position,
    },
    meaning::second_component,
    reader::Reader,
    variable::Variable,
};
use crate::{
    error::{Error, Result, refuse},
    grid::Grid,
    words,
};

/// A NetCDF file that is open for reading.
pub struct File(Arc<Dataset>);

impl File {
    /// Opens a file in any NetCDF format. Refuses one that is truncated.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_on(path.as_ref(), None)
    }

    /// See [`Dataset::unless_failed`].
    pub(super) fn unless_failed<T>(&self, outcome: Result<T>) -> Result<T> {
        let failed = self.0.unless_failed(Ok(()));
        failed
            .map_err(|error| error.context(&self.0.shown))
            .and(outcome)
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
        self.unless_failed(Ok(()))?;
        if fields.is_empty() {
            let cause = Error::invalid(match &self.0.assumed {
                Some(grid) => format!("no variable has the rows and columns of {grid}"),
                None => format!("no variable has {NO_AXES}"),
            });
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
        let others = self
            .data()
            .filter(|array| !fields.iter().any(|field| carries(field, array)));
        others.map(|array| &*array.path).collect()
    }

    /// A reader for the variable `name`, or `group/name`.
    pub fn reader(&self, name: &str) -> Result<Reader> {
        Reader::new(self.0.clone(), self.index(name)?, ReadPurpose::Field)
    }

    fn index(&self, name: &str) -> Result<usize> {
        self.0.index(name).ok_or_else(|| {
            let known: Vec<_> = self.data().map(|array| &*array.path).collect();
            words::unknown("variable", name, &known).context(&self.0.shown)
        })
    }

    /// A reader for the variable that `new` would continue. Refuses one whose grid, type, units or
    /// time units differ.
    pub fn predecessor(&self, new: &Variable) -> Result<Reader> {
        let open = |file: &Self| match new.member_dimension() {
            Some(_) => file.bundle_reader(&new.stored_name(), &MemberSearch::Evident),
            None => file.reader(&new.stored_name()),
        };
        let mut reader = open(self);
        if !new.grid.has_coordinates() && !new.grid.is_scalar() {
            let path = Path::new(&self.0.shown);
            reader = open(&Self::open_on(path, Some(new.grid.clone()))?);
        }
        let reader = reader?;
        check_continues(reader.variable(), new).map(|()| reader)
    }

    /// The arrays that are not coordinates or their bounds.
    fn data(&self) -> impl Iterator<Item = &Array> {
        let mut serving = self.grid_parts();
        for array in &self.0.arrays {
            let named = BOUNDS
                .iter()
                .chain(&["coordinates"])
                .flat_map(|it| self.0.named_by(array, it));
            serving.extend(named.map(|named| &*named.path));
        }
        (self.0.arrays.iter()).filter(move |array| {
            !(array.is_coordinate() && array.dtype.is_some() || serving.contains(&*array.path))
        })
    }
}

/// What the command and the bindings ask of a [`File`].
pub trait FileDetails: Sized {
    /// Like [`File::open`]. Variables without coordinates lie on `grid` if they have its size.
    fn open_on(path: &Path, grid: Option<Grid>) -> Result<Self>;

    /// The CF meaning of arrays that are open, such as those of xarray.
    fn new(dataset: Dataset) -> Self;

    /// Its arrays, once they are in CF's terms.
    fn dataset(&self) -> &Dataset;

    /// Whether it lacks both the variable and its time axis, as it does if that had no record at the finish.
    fn has_left_out(&self, variable: &Variable) -> bool;

    /// Whether any variable lies on a grid that can be read.
    fn has_coordinates(&self) -> bool;

    /// Like [`File::reader`], but a record may hold several fields, one for each member of further
    /// dimensions, and the caller must look at [`Variable::faults`].
    fn stack_reader(&self, name: &str) -> Result<Reader>;

    /// Like [`File::reader`], but a record may hold a field for each member of a bundle.
    fn bundle_reader(&self, name: &str, search: &MemberSearch) -> Result<Reader>;

    /// How a variable lies on these rows and columns of `grid`, or `None` if it has no coordinates.
    fn arrangement(
        &self,
        name: &str,
        grid: &Grid,
        window: [Range<usize>; 2],
    ) -> Result<Option<Arrangement>>;

    /// The pairs among these variables whose names in CF say that they are the components of one
    /// vector along the two axes of a grid, such as `x_wind` and `y_wind`.
    fn grid_vectors<'a>(&self, names: &[&'a str]) -> Vec<[&'a str; 2]>;

    /// The arrays that only describe a horizontal grid.
    fn grid_parts(&self) -> HashSet<&str>;

    /// The rotated pole or the projection of the variables that have these dimensions.
    fn mapping_along(&self, dimensions: &[String]) -> Option<&str>;
}

impl FileDetails for File {
    fn open_on(path: &Path, grid: Option<Grid>) -> Result<Self> {
        let mut dataset = Dataset::open(path).map_err(|error| error.context(path.display()))?;
        dataset.assumed = grid.map(|grid| grid.surface());
        let file = Self::new(dataset);
        file.unless_failed(Ok(())).map(|()| file)
    }

    fn new(mut dataset: Dataset) -> Self {
        conventions::translate(&mut dataset);
        Self(Arc::new(dataset))
    }

    fn has_left_out(&self, variable: &Variable) -> bool {
        let lacks = |name: &str| self.0.index(name).is_none();
        lacks(&variable.stored_name()) && variable.time.as_ref().is_some_and(|it| lacks(&it.name))
    }

    fn dataset(&self) -> &Dataset {
        &self.0
    }

    fn has_coordinates(&self) -> bool {
        // After a failed read nothing shows that there are none, and `reader` reports the failure.
        let is_located = |array| horizontal::locate(&self.0, array).is_usable();
        self.data().any(is_located) || self.unless_failed(Ok(())).is_err()
    }

    fn stack_reader(&self, name: &str) -> Result<Reader> {
        Reader::new(self.0.clone(), self.index(name)?, ReadPurpose::Regridding)
    }

    fn bundle_reader(&self, name: &str, search: &MemberSearch) -> Result<Reader> {
        Reader::new(
            self.0.clone(),
            self.index(name)?,
            ReadPurpose::Bundle(search),
        )
    }

    fn arrangement(
        &self,
        name: &str,
        grid: &Grid,
        window: [Range<usize>; 2],
    ) -> Result<Option<Arrangement>> {
        let [_, ny, nx] = grid.shape();
        if !grid.has_coordinates()
            || window[0].end > ny
            || window[1].end > nx
            || window.iter().any(Range::is_empty)
        {
            return Ok(None);
        }
        self.unless_failed(arrange(
            &self.0,
            &self.0.arrays[self.index(name)?],
            grid,
            window,
        ))
    }

    fn grid_vectors<'a>(&self, names: &[&'a str]) -> Vec<[&'a str; 2]> {
        let arrays = Vec::from_iter(
            names
                .iter()
                .filter_map(|&name| Some((name, self.0.array(name)?))),
        );
        let pair = |&(name, first): &(&'a str, &Array)| {
            let like_first = |wanted: String| {
                let same = |it: &&(_, &Array)| {
                    it.1.dimensions == first.dimensions && it.1.word("standard_name") == wanted
                };
                Vec::from_iter(arrays.iter().filter(same).map(|it| it.0))
            };
            let seconds = like_first(second_component(&first.word("standard_name"))?);
            // Among several, as for two heights, the names must differ as u and v or x and y do.
            let is_twin = |other: &&str| {
                let letters = name
                    .to_lowercase()
                    .into_bytes()
                    .into_iter()
                    .zip(other.to_lowercase().into_bytes());
                let differences = Vec::from_iter(letters.filter(|(a, b)| a != b));
                name.len() == other.len()
                    && matches!(differences[..], [(b'u', b'v') | (b'x', b'y')])
            };
            match (&seconds[..], like_first(first.word("standard_name")).len()) {
                ([only], 1) => Some([name, *only]),
                _ => Some([name, seconds.into_iter().find(is_twin)?]),
            }
        };
        arrays.iter().filter_map(pair).collect()
    }

    fn grid_parts(&self) -> HashSet<&str> {
        let dataset = &*self.0;
        let mut parts = HashSet::new();
        for array in &dataset.arrays {
            let is_part = is_position(array)
                || mesh::is_mesh(array)
                || array.word("cf_role").ends_with("_connectivity")
                || array.word("geometry_type") == "polygon"
                || array.word("standard_name").starts_with("projection_") && !array.is_coordinate();
            let names_parts = |attribute: &str| {
                let of_mesh =
                    attribute.ends_with("_coordinates") || attribute.ends_with("_connectivity");
                let always =
                    ["mesh", "CDI_grid_reduced_points", mesh::NODE_COUNTS].contains(&attribute);
                let of_polygons = geometry::PARTS.contains(&attribute);
                always || is_part && (of_mesh || of_polygons || BOUNDS.contains(&attribute))
            };
            let attributes = array.attributes.iter().filter(|it| names_parts(it.0));
            let named = attributes.flat_map(|(attribute, _)| dataset.named_by(array, attribute));
            let named = named.chain(horizontal::mappings(dataset, array));
            parts.extend(named.chain(is_part.then_some(array)).map(|it| &*it.path));
        }
        parts
    }

    fn mapping_along(&self, dimensions: &[String]) -> Option<&str> {
        let is_along = |array: &&Array| {
            (dimensions.iter()).all(|name| array.dimensions.iter().any(|it| it.name == *name))
        };
        let mut fields = self.data().filter(is_along);
        Some(
            &fields
                .find_map(|it| horizontal::mapping_of(&self.0, it))?
                .path,
        )
    }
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
    if let Some(difference) = old.member_difference(new) {
        refuse!("{name:?} had {difference}");
    }
    // A file keeps no mask, and need not have the angles.
    let stored = match new.grid.angles() {
        Some(angles) => old
            .grid
            .clone()
            .with_angles(angles)
            .unwrap_or(old.grid.clone()),
        None => old.grid.clone(),
    };
    let wanted = new.grid.clone().without_mask();
    // What stays masked is the cells without a place, which the file of a curvilinear grid does not mark.
    let stored = stored.without_mask();
    let masked = wanted
        .mask()
        .and_then(|mask| stored.clone().with_mask(mask).ok());
    let stored = masked.unwrap_or(stored);
    // Derived coordinates have other last bits on another processor.
    let is_alike = || stored.likeness().distance(wanted.likeness()).is_some();
    match stored.difference(&wanted).filter(|_| !is_alike()) {
        Some(difference) => refuse!("{name:?} was on another grid: {difference}"),
        None => Ok(()),
    }
}
