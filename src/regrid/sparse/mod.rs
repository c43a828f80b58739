//! Regridding with a weight for each pair of cells.
//!
//! A chunk of targets reads its few source cells from the parts into the cache, on several levels,
//! and then uses each weight once for all of those.

mod direct;
mod gather;
mod matrix;
mod sheet;

use std::{cell::Cell, ops::Range, sync::Arc};

use parking_lot::Mutex;

use super::{
    Conserve, Direction, ExactSum, Threads,
    layout::Held,
    separable::rows::{self, RowScratch},
    simd::{ROWS, interleave},
    stages::{
        finish::{Finish, Sheet, Tally},
        line::{self, Buffer, Channel, Line},
        passes::{self, Passes},
        writer::{Destination, Writer},
    },
    transfer::{Pieces, Route},
    weights::links::{self, Centres},
};
use crate::{
    error::Result,
    grid::{Tile, sphere::Point},
};
use direct::Direct;
use gather::{Call, Gather, Owners};
use matrix::{Chunk, Matrix};
use sheet::{Donors, Targets};

/// The weights of a tile that is not empty, and the parts that they read.
pub(super) struct Sparse {
    tile: Targets,
    /// The whole target, whose integral `conserve` needs.
    whole: Option<Targets>,
    /// The whole source, in lists, for `conserve` and `fill`.
    everything: Vec<Vec<u32>>,
    /// Reads the lists of `tile`, of `whole` and of `everything`, numbered in that order.
    gather: Gather,
    /// For each chunk of `tile` and of `whole`, a way around the gather.
    direct: Vec<Option<Direct>>,
    directions: Option<Vec<Point>>,
    /// For each of the tile's levels, the donors that it last had.
    known: Mutex<Vec<Option<Arc<Valid>>>>,
}

/// The cells of a level that have data, and their centres.
type Valid = (Vec<bool>, Arc<Centres>);

/// The memory in which one thread works.
#[derive(Default)]
struct Scratch {
    scratch_rows: RowScratch,
    sources: [Line; ROWS],
    results: [Line; ROWS],
    lanes: [Buffer; 2],
}

impl Scratch {
    fn with<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
        let mut scratch = SCRATCH.take().unwrap_or_default();
        let result = work(&mut scratch);
        SCRATCH.set(Some(scratch));
        result
    }

    /// Regrids up to [`ROWS`] channels, each of one of the lines.
    fn multiply(&mut self, chunk: &Chunk, planes: &[(usize, Channel)]) {
        match *planes {
            [(line, channel)] => chunk.multiply::<1>(
                self.sources[line].get(channel).as_chunks().0,
                self.results[line].get_mut(channel).as_chunks_mut().0,
            ),
            [_, _] => self.abreast::<2>(chunk, planes, |[a, b], lanes| {
                lanes
                    .iter_mut()
                    .zip(a.iter().zip(b))
                    .for_each(|(lane, (a, b))| *lane = [*a, *b]);
            }),
            _ => self.abreast::<ROWS>(chunk, planes, interleave),
        }
    }

    fn abreast<const N: usize>(
        &mut self,
        chunk: &Chunk,
        planes: &[(usize, Channel)],
        interleave: impl Fn([&[f64]; N], &mut [[f64; N]]),
    ) {
        let [sources, results] = &mut self.lanes;
        let (wide, narrow) = (chunk.sources.len() + 1, chunk.targets.len());
        sources.reserve(N * wide);
        results.reserve(N * narrow);
        let sources = &mut sources.get_mut().as_chunks_mut().0[..wide];
        let results = &mut results.get_mut().as_chunks_mut().0[..narrow];
        let plane = |i: usize| planes[i.min(planes.len() - 1)];
        interleave(
            std::array::from_fn(|i| self.sources[plane(i).0].get(plane(i).1)),
            sources,
        );
        chunk.multiply(sources, results);
        for (lane, &(line, channel)) in planes.iter().enumerate().take(N) {
            let out = self.results[line].get_mut(channel);
            out.iter_mut()
                .zip(&*results)
                .for_each(|(out, lanes)| *out = lanes[lane]);
        }
    }
}

impl Sparse {
    /// For a vector, `partner` has the direction of `parts`, and the other component's parts.
    pub fn new(
        route: &Route,
        parts: Vec<Held>,
        partner: Option<(Direction, Vec<Held>)>,
        threads: &Threads,
    ) -> Result<Self> {
        let (source, [levels, ny, nx]) = (&route.source, route.source.shape());
        let owners = Owners::new(source, parts.iter().enumerate());
        let targets = |tile: &Tile| {
            Matrix::shared(route, tile, &owners, threads).map(|it| Targets::new(route, tile, it))
        };
        let tile = targets(&route.tile)?;
        let conserves = route.options.conserve == Conserve::Global;
        let whole = conserves
            .then(|| targets(&Tile::whole(&route.target)))
            .transpose()?;
        let all = if route.options.reads_everything() {
            ny * nx
        } else {
            0
        };
        let everything: Vec<Vec<u32>> = links::batches(all)
            .map(|cells| {
                cells
                    .filter(|&c| source.twin(c) == c)
                    .map(|c| c as u32)
                    .collect()
            })
            .collect();

        let chunks = [&tile]
            .into_iter()
            .chain(&whole)
            .flat_map(|it| &it.matrix.chunks);
        let lists = chunks
            .clone()
            .map(|chunk| &chunk.sources)
            .chain(&everything);
        let lists: Vec<&[u32]> = lists.map(Vec::as_slice).collect();
        let directions = partner
            .as_ref()
            .map(|&(wanted, _)| tile.directions(route, wanted));
        let gather = Gather::new(source, parts, partner, &route.vertical.used(levels), &lists);
        let direct = |(list, chunk)| Direct::new(route, &gather, list, chunk);
        Ok(Self {
            direct: chunks.enumerate().map(direct).collect(),
            directions,
            gather,
            known: Mutex::new(vec![None; route.vertical.len()]),
            tile,
            whole,
            everything,
        })
    }

    pub fn parts(&self) -> impl Iterator<Item = &Held> {
        self.gather.parts()
    }

    pub fn apply(
        &self,
        route: &Route,
        pieces: Pieces,
        destination: Destination,
        integral: Option<&mut ExactSum>,
        threads: &Threads,
    ) -> Result<()> {
        let (found, vector) = (
            rows::inspect(self.parts(), pieces)?,
            self.directions.is_some(),
        );
        let call = Call {
            grid: &route.source,
            pieces,
            channels: line::channels(found.fraction, vector),
            bare: !(found.fraction || found.later || vector),
            cells: &[],
        };
        let finish = Finish::new(route, &self.tile, found.fraction, self.directions.as_ref());
        let job = Job {
            sparse: self,
            call,
            threads,
        };
        passes::run(
            &job,
            finish,
            self.whole.as_ref(),
            &mut Donors::default(),
            destination,
            integral,
        )
    }
}

/// One call of [`Sparse::apply`].
struct Job<'j, 'a> {
    sparse: &'j Sparse,
    call: Call<'j, 'a>,
    threads: &'j Threads,
}

impl Passes<Targets> for Job<'_, '_> {
    fn survey(&self, finish: &Finish<Targets>, k: usize, mut donors: Option<&mut Donors>) -> f64 {
        let (
            Sparse {
                tile,
                whole,
                everything,
                gather,
                ..
            },
            route,
        ) = (self.sparse, finish.route);
        let first = [tile]
            .into_iter()
            .chain(whole)
            .map(|it| it.matrix.chunks.len())
            .sum();
        let [_, ny, nx] = route.source.shape();
        if let Some(donors) = &mut donors {
            donors.cells.clear();
            donors.cells.resize(ny * nx, [0.0; 5]);
        }
        let mut integral = ExactSum::default();
        Scratch::with(
            |Scratch {
                 scratch_rows,
                 sources: [line, ..],
                 ..
             }| {
                for (list, cells) in (first..).zip(everything) {
                    gather.read(
                        &Call { cells, ..self.call },
                        list,
                        route.vertical.of(k),
                        line,
                        scratch_rows,
                    );
                    if line.full {
                        line.get_mut(Channel::Weight).fill(1.0);
                    }
                    let [sums, weights, valid, y, z, _] = line.strips();
                    let valid = if finish.has_fraction {
                        &*valid
                    } else {
                        &*weights
                    };
                    for (i, &cell) in cells.iter().enumerate().filter(|&(i, _)| valid[i] > 0.0) {
                        let area = route.source.area(cell as usize);
                        integral.add(finish.amount([sums[i], weights[i], valid[i]], area));
                        if let Some(donors) = &mut donors {
                            donors.cells[cell as usize] =
                                [sums[i], weights[i], valid[i], y[i], z[i]];
                        }
                    }
                }
            },
        );
        if let Some(donors) = donors {
            let valid = donors
                .cells
                .iter()
                .map(|cell| cell[Channel::Valid as usize] > 0.0);
            let (valid, mut known) = (Vec::from_iter(valid), self.sparse.known.lock());
            let same = known
                .iter()
                .flatten()
                .find(|known| known.0 == valid)
                .cloned();
            let found = same.unwrap_or_else(|| {
                let centres = Centres::new(&route.source, (0..ny * nx).filter(|&cell| valid[cell]));
                Arc::new((valid, Arc::new(centres)))
            });
            donors.centres = known[k].insert(found).1.clone();
        }
        integral.value() * route.vertical.cover[k]
    }

    fn pass(
        &self,
        finish: &Finish<Targets>,
        levels: Range<usize>,
        destination: &mut Destination,
        tally: &mut Tally,
    ) -> Result<()> {
        let chunks = &finish.stencil.matrix.chunks;
        let terms: usize = chunks.iter().map(Chunk::terms).sum();
        self.threads.run(terms * levels.len(), |shares| {
            if shares == 1 {
                let all = std::slice::from_mut(destination);
                return self.share(finish, &levels, 0..chunks.len(), 1, all, tally);
            }
            let starts = levels.clone().skip(1).map(|k| finish.route.place(k, 0));
            let mut each = destination.split_all(starts);
            self.share(finish, &levels, 0..chunks.len(), shares, &mut each, tally)
        })
    }
}

impl Job<'_, '_> {
    /// Does these chunks in so many shares. There is a destination for each level, or one for all.
    fn share(
        &self,
        finish: &Finish<Targets>,
        levels: &Range<usize>,
        rows: Range<usize>,
        shares: usize,
        out: &mut [Destination],
        tally: &mut Tally,
    ) -> Result<()> {
        if shares > 1 && rows.len() > 1 {
            let (half, middle) = (shares / 2, rows.start + rows.len() / 2);
            let cuts = levels
                .clone()
                .map(|k| finish.stencil.place(finish.route, k, middle));
            let halves = out
                .iter_mut()
                .zip(cuts)
                .map(|(out, at)| out.split(at).into());
            let (mut before, mut after): (Vec<_>, Vec<_>) = halves.unzip();
            let (mut second, rest) = (Tally::default(), shares - half);
            let results = rayon::join(
                || self.share(finish, levels, rows.start..middle, half, &mut before, tally),
                || {
                    self.share(
                        finish,
                        levels,
                        middle..rows.end,
                        rest,
                        &mut after,
                        &mut second,
                    )
                },
            );
            tally.merge(&second);
            return results.0.and(results.1);
        }
        Scratch::with(|scratch| {
            for j in rows {
                let chunk = &finish.stencil.matrix.chunks[j];
                let unreached = chunk.sources.is_empty()
                    && finish.donors.is_none()
                    && finish.rule.nothing.is_nan();
                for first in levels.clone().step_by(ROWS) {
                    let group = first..levels.end.min(first + ROWS);
                    if !unreached {
                        self.regrid(finish, j, group.clone(), scratch);
                    }
                    for (k, line) in group.zip(&mut scratch.results) {
                        let destination = &mut out[(k - levels.start).min(out.len() - 1)];
                        let mut writer = Writer {
                            finish,
                            k,
                            destination,
                            tally,
                        };
                        if unreached {
                            writer.write_nothing(j)?
                        } else {
                            writer.write(j, line)?
                        }
                    }
                }
            }
            Ok(())
        })
    }

    /// Leaves chunk `j` on up to [`ROWS`] levels in the scratch's results.
    fn regrid(
        &self,
        finish: &Finish<Targets>,
        j: usize,
        levels: Range<usize>,
        scratch: &mut Scratch,
    ) {
        let (Sparse { tile, gather, .. }, chunk) = (self.sparse, &finish.stencil.matrix.chunks[j]);
        let list = if std::ptr::eq(finish.stencil, tile) {
            j
        } else {
            tile.matrix.chunks.len() + j
        };
        let call = Call {
            cells: &chunk.sources,
            ..self.call
        };
        let direct = self.sparse.direct[list].as_ref();
        if direct.is_some_and(|direct| direct.multiply(&call, chunk, &mut scratch.results[0])) {
            return;
        }
        let (mut planes, mut count) = ([(0, Channel::Value); ROWS], 0);
        for (at, k) in levels.enumerate() {
            let line = &mut scratch.sources[at];
            gather.read(
                &call,
                list,
                finish.route.vertical.of(k),
                line,
                &mut scratch.scratch_rows,
            );
            direct.inspect(|direct| direct.note(line));
            scratch.results[at].resize(chunk.targets.len());
            scratch.results[at].full = line.full;
            for &channel in &call.channels[..if line.full { 1 } else { call.channels.len() }] {
                planes[count] = (at, channel);
                count = (count + 1) % ROWS;
                if count == 0 {
                    scratch.multiply(chunk, &planes);
                }
            }
        }
        if count > 0 {
            scratch.multiply(chunk, &planes[..count]);
        }
    }
}
