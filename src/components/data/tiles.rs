//! Which cells of a variable each task reads.

use crate::grid::{Grid, Tile};

/// Deals the variables out among the tasks.
pub struct Dealer {
    rank: usize,
    tasks: usize,
    /// The task that gets the first stretch of the next compressed variable.
    next: usize,
}

impl Dealer {
    pub fn new(rank: usize, tasks: usize) -> Self {
        let next = 0;
        Self { rank, tasks, next }
    }

    /// A band of rows, unless the variable is compressed in chunks of this shape. A chunk can only be
    /// inflated whole, so each then goes to one task, and tasks that get none take other variables.
    pub fn tile(&mut self, grid: &Grid, chunk: Option<[usize; 3]>) -> Tile {
        let Some(chunk) = chunk.filter(|_| self.tasks > 1) else {
            return Tile::share(grid, self.rank, self.tasks);
        };
        let shape @ [_, ny, nx] = grid.shape();
        let chunks_along = |axis: usize| shape[axis].div_ceil(chunk[axis]);
        let horizontal = if ny > 1 { 1 } else { 2 };
        let axis = match chunks_along(0).min(self.tasks) > chunks_along(horizontal) {
            true => 0,
            false => horizontal,
        };
        let sharers = chunks_along(axis).min(self.tasks);
        let place = (self.rank + self.tasks - self.next) % self.tasks;
        self.next = (self.next + sharers) % self.tasks;
        let start = |place| shape[axis].min(place * chunks_along(axis) / sharers * chunk[axis]);
        let own = start(place)..start(place + 1);
        match axis {
            _ if own.is_empty() => Tile::share(grid, self.tasks, self.tasks),
            0 => Tile::whole(grid).levels(own),
            1 => Tile::new(0..nx, own),
            _ => Tile::new(own, 0..ny),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cell_is_read_once_and_no_chunk_by_two_tasks() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let [levels, ny, nx, tasks] = [(); 4].map(|()| random.usize(1..8));
            let chunk = [levels, ny, nx].map(|len| random.usize(1..=len + 1));
            let grid = Grid::named(&format!("r{nx}x{ny}")).unwrap();
            let depths = Vec::from_iter((0..levels).map(|level| level as f64));
            let grid = grid.with_levels(&depths).unwrap();
            let (mut reads, mut readers) = (vec![0; grid.len()], std::collections::HashMap::new());
            for rank in 0..tasks {
                let mut dealer = Dealer::new(rank, tasks);
                dealer.tile(&grid, Some(grid.shape()));
                let tile = dealer.tile(&grid, Some(chunk));
                for cell in tile
                    .runs(&grid)
                    .flat_map(|run| run.global..run.global + run.len)
                {
                    let place = [cell / nx / ny, cell / nx % ny, cell % nx];
                    let of_chunk = [0, 1, 2].map(|axis| place[axis] / chunk[axis]);
                    assert_eq!(*readers.entry(of_chunk).or_insert(rank), rank);
                    reads[cell] += 1;
                }
            }
            assert!(reads.iter().all(|&count| count == 1));
        }
    }
}
