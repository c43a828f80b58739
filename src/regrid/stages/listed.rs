//! A list of cells as the target of the separable kernel, which makes the rectangle around them.

use crate::{
    element::CellsMut,
    error::Result,
    regrid::{Output, transfer::Route},
    with_dtype,
};

/// The rectangle around a listed tile, and its results.
pub(in crate::regrid) struct Listed {
    pub route: Route,
    /// Where the rectangle has each cell of the list.
    picks: Vec<usize>,
    values: Vec<u64>,
    coverage: Vec<f64>,
}

impl Listed {
    pub fn new(list: &Route) -> Result<Option<Self>> {
        let Some((around, picks)) = list.tile.around_list(&list.target) else {
            return Ok(None);
        };
        let mut listed = vec![false; around.x().len() * around.y().len()];
        picks.iter().for_each(|&pick| listed[pick] = true);
        let route = Route {
            listed: Some(listed),
            ..Route::new(&list.source, &list.target, &around, &list.options)?
        };
        Ok(Some(Self {
            route,
            picks,
            values: Vec::new(),
            coverage: Vec::new(),
        }))
    }

    /// Has the rectangle filled, and copies the list's cells from it.
    pub fn apply(
        &mut self,
        list: &Route,
        mut out: Output,
        writes: bool,
        fill: impl FnOnce(&Route, Output) -> Result<()>,
    ) -> Result<()> {
        fn pick<T: Copy>(picks: &[usize], routes: [&Route; 2], all: &[T], out: &mut [T]) {
            for k in 0..routes[0].vertical.len() {
                let (out, all) = (
                    &mut out[routes[0].place(k, 0)..],
                    &all[routes[1].place(k, 0)..],
                );
                out.iter_mut()
                    .zip(picks)
                    .for_each(|(out, &pick)| *out = all[pick]);
            }
        }
        let (len, dtype, routes) = (self.route.array_len, out.values.dtype, [list, &self.route]);
        self.values
            .resize((len * dtype.size()).div_ceil(size_of::<u64>()), 0);
        self.coverage
            .resize(out.coverage.as_ref().map_or(0, |_| len), 0.0);
        let bytes = &mut bytemuck::cast_slice_mut(&mut self.values)[..len * dtype.size()];
        let staged = Output {
            values: CellsMut { dtype, bytes },
            coverage: out.coverage.is_some().then_some(&mut self.coverage[..]),
            integral: out.integral,
        };
        fill(&self.route, staged)?;
        if writes {
            with_dtype!(dtype, T => {
                pick::<T>(&self.picks, routes, bytemuck::cast_slice(&self.values), out.values.typed())
            });
        }
        if let Some(coverage) = out.coverage {
            pick(&self.picks, routes, &self.coverage, coverage);
        }
        Ok(())
    }
}
