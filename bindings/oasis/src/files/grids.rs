//! `grids.nc`, `masks.nc` and `areas.nc`.

use couplet::{DType, Result, Tile};
use numerics::cf::dataset::Dimension;

use super::{
    cells::{CellsInFile, InputFile, OutputFile},
    lock::RunLock,
};

/// The file that holds the variables with this suffix.
fn file_of(suffix: &str) -> &'static str {
    match suffix {
        "msk" => "masks.nc",
        "srf" => "areas.nc",
        _ => "grids.nc",
    }
}

/// What one task gives of one variable, through `oasis_write_grid` and its like.
pub struct GridPiece {
    pub grid: String,
    /// Such as `lon`.
    pub suffix: String,
    /// The number of corners, for the variables that have them.
    pub corners: Option<usize>,
    pub at: CellsInFile,
    pub values: Vec<f64>,
}

impl GridPiece {
    fn name(&self) -> String {
        format!("{}.{}", self.grid, self.suffix)
    }

    /// Whether its file has the variable already. It is then never written.
    pub fn is_stored(&self) -> Result<bool> {
        let file = InputFile::open_if_there(file_of(&self.suffix))?;
        Ok(file.is_some_and(|file| file.has(&self.name())))
    }

    pub fn write(&self, lock: &RunLock) -> Result<()> {
        let (name, [ny, nx]) = (self.name(), self.at.shape);
        let along = |axis, len| Dimension::fixed(&format!("{axis}_{}", self.grid), len);
        let mut dimensions = Vec::from_iter(self.corners.map(|count| along("crn", count)));
        dimensions.extend([along("y", ny), along("x", nx)]);
        let write = |file: &mut OutputFile| {
            match &*self.suffix {
                // A cell that no task gives is masked.
                "msk" => file.define(&name, &dimensions, DType::I32, 1.0)?,
                _ => file.define(&name, &dimensions, DType::F64, 0.0)?,
            }
            let cells = self.at.ownership.cells.len();
            let mut layers = self.values.chunks(cells).enumerate();
            layers.try_for_each(|(k, it)| file.put(&name, self.corners.and(Some(k)), &self.at, it))
        };
        lock.holding(|| OutputFile::edit(file_of(&self.suffix), write))
    }
}

/// What the files say of the grid with this name.
pub struct GridFiles<'a>(pub &'a str);

impl GridFiles<'_> {
    fn variable(&self, suffix: &str) -> Result<(InputFile, String)> {
        let name = format!("{}.{suffix}", self.0);
        Ok((InputFile::open(file_of(suffix))?, name))
    }

    fn all(&self, suffix: &str) -> Result<Vec<f64>> {
        let (file, name) = self.variable(suffix)?;
        file.all(&name)
    }

    /// Its rows and columns.
    pub fn shape(&self) -> Result<[usize; 2]> {
        let (file, name) = self.variable("lon")?;
        match file.shape(&name)?[..] {
            [count] | [count, 1] => Ok([1, count]),
            [ny, nx] => Ok([ny, nx]),
            _ => refuse!("{name} in grids.nc must have one or two dimensions"),
        }
    }

    /// Longitudes and latitudes.
    pub fn centres(&self) -> Result<[Vec<f64>; 2]> {
        Ok([self.all("lon")?, self.all("lat")?])
    }

    pub fn has_corners(&self) -> Result<bool> {
        self.variable("clo").map(|(file, name)| file.has(&name))
    }

    /// Longitudes and latitudes, with the corners of each of so many cells side by side.
    pub fn corners(&self, cells: usize) -> Result<[Vec<f64>; 2]> {
        let by_cell = |layers: Vec<f64>| {
            let corners = |cell| layers.iter().skip(cell).step_by(cells).copied();
            (0..cells).flat_map(corners).collect()
        };
        Ok([self.all("clo")?, self.all("cla")?].map(by_cell))
    }

    /// True where there is data, which is where the file has 0.
    pub fn mask(&self) -> Result<Vec<bool>> {
        let masked = self.all("msk")?;
        Ok(masked.iter().map(|&masked| masked == 0.0).collect())
    }

    /// For each element of a task's array: whether it is unmasked, and the area with which it enters
    /// an integral. That is 0 if it is masked, or if another element owns its cell.
    pub fn areas(&self, at: &CellsInFile) -> Result<(Vec<bool>, Vec<f64>)> {
        let own = |suffix| {
            let (file, name) = self.variable(suffix)?;
            file.cells(&name, None, at)
        };
        let unmasked = Vec::from_iter(own("msk")?.iter().map(|&masked| masked == 0.0));
        let mut areas = own("srf")?;
        for ((area, &unmasked), &cell) in areas.iter_mut().zip(&unmasked).zip(&at.ownership.owned) {
            if !unmasked || cell == Tile::HOLE {
                *area = 0.0;
            }
        }
        Ok((unmasked, areas))
    }
}
