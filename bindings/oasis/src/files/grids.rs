//! `grids.nc`, `masks.nc` and `areas.nc`.

use couplet::{Result, Tile};

use super::{
    cells::{Input, Output, Placement},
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
    pub at: Placement,
    pub values: Vec<f64>,
}

impl GridPiece {
    fn name(&self) -> String {
        format!("{}.{}", self.grid, self.suffix)
    }

    /// Whether its file has the variable already. It is then never written.
    pub fn is_stored(&self) -> Result<bool> {
        let file = Input::open_if_there(file_of(&self.suffix))?;
        Ok(file.is_some_and(|file| file.has(&self.name())))
    }

    pub fn write(&self, lock: &RunLock) -> Result<()> {
        let (name, [ny, nx]) = (self.name(), self.at.shape);
        let [corners, rows, columns] = ["crn", "y", "x"].map(|it| format!("{it}_{}", self.grid));
        let corners = self.corners.map(|count| (&*corners, count));
        let dimensions = Vec::from_iter(corners.into_iter().chain([(&*rows, ny), (&*columns, nx)]));
        let write = |file: &mut Output| {
            match &*self.suffix {
                // A cell that no task gives is masked.
                "msk" => file.define(&name, &dimensions, 1_i32)?,
                _ => file.define(&name, &dimensions, 0.0_f64)?,
            }
            let mut layers = self
                .values
                .chunks(self.at.ownership.cells.len())
                .enumerate();
            layers.try_for_each(|(k, it)| file.put(&name, self.corners.and(Some(k)), &self.at, it))
        };
        lock.holding(|| Output::edit(file_of(&self.suffix), write))
    }
}

/// What the files say of the grid with this name.
pub struct GridFiles<'a>(pub &'a str);

impl GridFiles<'_> {
    fn variable(&self, suffix: &str) -> Result<(Input, String)> {
        Ok((
            Input::open(file_of(suffix))?,
            format!("{}.{suffix}", self.0),
        ))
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
        Ok(self
            .all("msk")?
            .iter()
            .map(|&masked| masked == 0.0)
            .collect())
    }

    /// For each element of a task's array: whether it is unmasked, and the area with which it enters
    /// an integral. That is 0 if it is masked, or if another element owns its cell.
    pub fn areas(&self, at: &Placement) -> Result<(Vec<bool>, Vec<f64>)> {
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
