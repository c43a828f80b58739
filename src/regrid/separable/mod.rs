//! Regridding between rectilinear grids, one axis after the other.

pub(super) mod blocks;
pub(super) mod pass_x;
mod pass_y;
mod pass_y_loop;
pub(super) mod prefetch;
pub(super) mod rows;
pub(super) mod stencil;
pub(super) mod store;

use std::{cell::Cell, ops::Range};

use super::{
    Conserve, Direction, ExactSum, Threads,
    layout::{Held, Needs, Window},
    separable::{
        rows::{Reader, Source, row_of},
        stencil::{Projection, Scratch, Stencil},
    },
    stages::{
        fill::Donors,
        finish::{Finish, Tally},
        line::Channel,
        passes::{self, Passes},
        writer::{Destination, Writer},
    },
    transfer::{Pieces, Route},
    weights::axis::{Tap, Weights},
};
use crate::error::Result;

/// The weights of a tile that is not empty, and the parts that they read.
pub(super) struct Separable {
    source: Source,
    tile: Stencil,
    /// The whole target, whose integral `conserve` needs.
    whole: Option<Stencil>,
    projection: Option<Projection>,
    /// The cells read for each row of the tile, on average.
    reads_per_row: usize,
}

fn horizontal(route: &Route, [x, y]: [Range<usize>; 2]) -> [Weights; 2] {
    if route.same_columns {
        return [Weights::select(x), Weights::select(y)];
    }
    let (source, target, method) = (&route.source, &route.target, route.options.method);
    let poles = source.is_lonlat() && source.x_axis().is_closed();
    [
        Weights::horizontal(source.x_axis(), target.x_axis(), method, x, false),
        Weights::horizontal(source.y_axis(), target.y_axis(), method, y, poles),
    ]
}

impl Separable {
    /// For a vector, `partner` has the direction of `parts`, and the other component's parts.
    pub fn new(route: &Route, parts: Vec<Held>, partner: Option<(Direction, Vec<Held>)>) -> Self {
        let (source, target) = (&route.source, &route.target);
        let ([levels, ny, nx], [_, target_ny, target_nx]) = (source.shape(), target.shape());
        let cells = [route.tile.x(), route.tile.y()];
        let [x, y] = horizontal(route, cells.clone());

        let everything = route.options.reads_everything();
        let mut rows = vec![everything; ny];
        y.taps
            .iter()
            .for_each(|tap| rows[row_of(source, tap.index)] = true);
        let whole_rows = everything || y.taps.iter().any(|tap| tap.index >= ny);
        let window = Window::around(&if whole_rows {
            vec![true; nx]
        } else {
            x.used(nx)
        });
        let needs = Needs {
            window,
            rows,
            levels: route.vertical.used(levels),
        };

        // The pass along x costs more, so it runs on the side with fewer rows.
        let stencil = |cells, weights| Stencil::new(cells, weights, &needs.window, ny < target_ny);
        let all = [0..target_nx, 0..target_ny];
        let longitude = |x: usize| target.x()[x].to_radians().sin_cos();
        Self {
            reads_per_row: needs.window.width() * needs.rows.iter().filter(|&&row| row).count()
                / y.len(),
            tile: stencil(cells, [x, y]),
            whole: (route.options.conserve == Conserve::Global)
                .then(|| stencil(all.clone(), horizontal(route, all))),
            projection: partner.as_ref().map(|&(wanted, _)| Projection {
                wanted,
                longitudes: route.tile.x().map(longitude).collect(),
            }),
            source: Source::new(source, &needs, parts, partner),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Held> {
        self.source.parts()
    }

    pub fn apply(
        &self,
        route: &Route,
        pieces: Pieces,
        destination: Destination,
        integral: Option<&mut ExactSum>,
        threads: &Threads,
    ) -> Result<()> {
        let reader = self.source.open(&route.source, pieces)?;
        let job = Job {
            separable: self,
            reader: &reader,
            threads,
        };
        thread_local!(static DONORS: Cell<Donors> = Cell::default());
        let finish = Finish::new(
            route,
            &self.tile,
            reader.has_fraction(),
            self.projection.as_ref(),
        );
        let mut donors = DONORS.take();
        let done = passes::run(
            &job,
            finish,
            self.whole.as_ref(),
            &mut donors,
            destination,
            integral,
        );
        DONORS.set(donors);
        done
    }
}

/// One call of [`Separable::apply`].
struct Job<'j, 'a> {
    separable: &'j Separable,
    reader: &'j Reader<'j, 'a>,
    threads: &'j Threads,
}

impl Passes<Stencil> for Job<'_, '_> {
    fn survey(&self, finish: &Finish, k: usize, mut donors: Option<&mut Donors>) -> f64 {
        let (Finish { route, .. }, reader) = (finish, self.reader);
        let (columns, rows) = (route.source.x_axis(), route.source.y_axis());
        if let Some(donors) = &mut donors {
            donors.clear(&route.source, reader.channels);
        }
        let mut integral = ExactSum::default();
        Scratch::with(
            reader.source.width,
            |Scratch {
                 line, scratch_rows, ..
             }| {
                for index in (0..rows.distinct()).map(|rank| rows.by_rank(rank)) {
                    reader.sum(
                        route.vertical.of(k),
                        &[Tap { index, weight: 1.0 }],
                        line,
                        scratch_rows,
                    );
                    if line.full {
                        line.get_mut(Channel::Weight).fill(1.0);
                    }
                    if let Some(donors) = &mut donors {
                        donors.push(columns, line, reader.valid());
                    }
                    if route.options.conserve == Conserve::None {
                        continue;
                    }
                    let [sums, weights, valid] =
                        [Channel::Value, Channel::Weight, reader.valid()].map(|c| line.get(c));
                    let cells = (0..columns.distinct())
                        .filter(|&x| valid[x] > 0.0)
                        .map(|x| {
                            finish.amount([sums[x], weights[x], valid[x]], columns.measures()[x])
                        });
                    integral.add(cells.sum::<f64>() * route.source.row_scale(index));
                }
            },
        );
        integral.value() * route.vertical.cover[k]
    }

    fn pass(
        &self,
        finish: &Finish,
        levels: Range<usize>,
        destination: &mut Destination,
        tally: &mut Tally,
    ) -> Result<()> {
        let height = finish.stencil.rows.len();
        let rows = levels.start * height..levels.end * height;
        let cells = rows.len() * (self.separable.reads_per_row + finish.stencil.columns.len());
        self.threads.run(cells, |shares| {
            self.share(finish, rows, shares, destination, tally)
        })
    }
}

impl Job<'_, '_> {
    /// Does these rows, counted through the levels, in so many shares.
    fn share(
        &self,
        finish: &Finish,
        rows: Range<usize>,
        shares: usize,
        destination: &mut Destination,
        tally: &mut Tally,
    ) -> Result<()> {
        let height = finish.stencil.rows.len();
        if shares > 1 && rows.len() > 1 {
            let half = shares / 2;
            let middle = rows.start + (rows.len() * half).div_ceil(shares);
            let [mut before, mut after] =
                destination.split(finish.route.place(middle / height, middle % height));
            let mut second = Tally::default();
            let results = rayon::join(
                || self.share(finish, rows.start..middle, half, &mut before, tally),
                || {
                    self.share(
                        finish,
                        middle..rows.end,
                        shares - half,
                        &mut after,
                        &mut second,
                    )
                },
            );
            tally.merge(&second);
            return results.0.and(results.1);
        }
        for k in rows.start / height..rows.end.div_ceil(height) {
            let on_level = rows.start.saturating_sub(k * height)..height.min(rows.end - k * height);
            let mut writer = Writer {
                finish,
                k,
                destination,
                tally,
            };
            finish.stencil.run(
                self.reader,
                finish.route.vertical.of(k),
                on_level,
                &mut writer,
            )?;
        }
        Ok(())
    }
}
