//! Cutting a tile into the rectangles that the separable kernel works on.

use std::{collections::HashMap, ops::Range, sync::Arc};

use super::{along_x::AlongX, matrix::MAX_TARGETS, separable::Separable};
use crate::regrid::{
    route::Route,
    simd::LANES,
    tiles::patch::{Patch, PatchColumns},
    weights::{
        axis::{Tap, Weights, row_of},
        higher::along_axis,
    },
};

/// A rectangle is made higher until it has about so many cells, and cut along x beyond so many.
const FEWEST_CELLS: usize = if cfg!(test) { 64 } else { 4096 };
const MOST_CELLS: usize = if cfg!(test) { 256 } else { 1 << 16 };
/// Columns that a listed tile leaves out are worked out too, up to so many in a row.
const SKIPPED: usize = 2 * LANES;

pub(super) struct Rectangle {
    pub source: Patch,
    pub poles: Vec<usize>,
    pub target: Patch,
    pub cover: Vec<f64>,
    pub kernel: Separable,
}

/// The pass along x for some target columns, with the source's columns and the target's.
type PassX = (Arc<AlongX>, [Arc<PatchColumns>; 2]);

/// Rectangles around these runs of target cells.
pub(super) fn rectangles(route: &Route, runs: &[Range<usize>]) -> Vec<Rectangle> {
    let (source, target) = (&route.source, &route.target);
    let ([_, ny, nx], [_, target_ny, target_nx]) = (source.shape(), target.shape());
    let wanted = by_row(runs, target_nx);
    let (Some((top, _)), Some((bottom, _))) = (wanted.first(), wanted.last()) else {
        return Vec::new();
    };
    let west = wanted.iter().map(|(_, x)| x.start).min().unwrap_or(0);
    let east = wanted.iter().map(|(_, x)| x.end).max().unwrap_or(0);
    let (method, poles) = (
        route.options.method,
        source.is_lonlat() && source.x_axis().is_closed(),
    );
    let x = along_axis(source.x_axis(), target.x_axis(), method, west..east, false);
    let y = along_axis(
        source.y_axis(),
        target.y_axis(),
        method,
        *top..bottom + 1,
        poles,
    );

    let x_first = ny < target_ny;
    // A repair reads further rows around each band, which count for less in a higher one.
    let stretch = if route.options.has_negative_weights() {
        2
    } else {
        1
    };
    let source_width = window(&x, 0..x.len(), nx).len();
    let (mut passes, mut all) = (HashMap::<_, PassX>::new(), Vec::new());
    let (mut first, mut rest) = (0, &wanted[..]);
    while first < y.len() {
        let band = first..band_end(&y, first, x_first, source_width.max(x.len()), stretch);
        let (rows, within);
        (rows, first) = (used(&y, band.clone()), band.end);
        (within, rest) = rest.split_at(rest.partition_point(|(row, _)| *row < top + band.end));
        let has_pole = rows.last().is_some_and(|&row| row >= ny);
        let cells_per_column = band.len().max(rows.len() * source_width / x.len());
        let widest = (MOST_CELLS / cells_per_column).clamp(LANES, MAX_TARGETS);
        for columns in spans(within, widest) {
            let own = columns.start - west..columns.end - west;
            let (along_x, [from, to]) =
                passes.entry((own.clone(), has_pole)).or_insert_with(|| {
                    let from = match has_pole {
                        true => Vec::from_iter(0..nx),
                        false => window(&x, own.clone(), nx),
                    };
                    let taps = Vec::from_iter(own.clone().map(|i| x.of(i)));
                    let place = |column| from.partition_point(|&it| it < column);
                    let along_x = Arc::new(AlongX::new(&taps, from.len(), &place));
                    (
                        along_x,
                        [
                            PatchColumns::new(from.into_iter()),
                            PatchColumns::new(columns),
                        ],
                    )
                });
            let (mut along_y, mut cover) = (Weights::default(), Vec::new());
            for j in band.clone() {
                along_y.taps.extend(y.of(j).iter().map(|tap| Tap {
                    index: rows.partition_point(|&row| row < tap.index),
                    weight: tap.weight,
                }));
                along_y.ends.push(along_y.taps.len());
                cover.extend(x.cover[own.clone()].iter().map(|share| share * y.cover[j]));
            }
            let source_rows = rows.iter().map(|&row| row_of(source, row));
            all.push(Rectangle {
                source: Patch::rectangle(source, source_rows, from.clone()),
                poles: (0..rows.len()).filter(|&j| rows[j] >= ny).collect(),
                target: Patch::rectangle(target, top + band.start..top + band.end, to.clone()),
                cover,
                kernel: Separable::new(along_x.clone(), along_y, rows.len(), x_first),
            });
        }
    }
    all
}

/// The row and the columns of each piece of the runs, by rising row.
fn by_row(runs: &[Range<usize>], nx: usize) -> Vec<(usize, Range<usize>)> {
    let mut data_of = Vec::new();
    for &Range { start: first, end } in runs {
        for y in first / nx..end.div_ceil(nx) {
            data_of.push((y, first.saturating_sub(y * nx)..nx.min(end - y * nx)));
        }
    }
    data_of.sort_by_key(|(y, _)| *y);
    data_of
}

/// Where the band of target rows from `first` on ends: at a whole number of groups of [`LANES`] on
/// the side of the pass along x. It is `stretch` times as high as is usual.
fn band_end(y: &Weights, first: usize, x_first: bool, width: usize, stretch: usize) -> usize {
    let groups = stretch * (FEWEST_CELLS / (LANES * width)).max(1);
    if !x_first {
        return y.len().min(first + groups * LANES);
    }
    // Neighbouring bands both cross the source rows that they share, so more taps need higher ones.
    let most = LANES * groups.max(stretch * y.of(first).len().div_ceil(2));
    let last = y.len().min(first + (MOST_CELLS / SKIPPED).max(1));
    let mut rows = Vec::new();
    let overflows = |&j: &usize| {
        for tap in y.of(j) {
            rows.extend((!rows.contains(&tap.index)).then_some(tap.index));
        }
        j > first && rows.len() > most
    };
    (first..last).find(overflows).unwrap_or(last)
}

/// The indices that these targets read, in rising order.
fn used(weights: &Weights, targets: Range<usize>) -> Vec<usize> {
    let mut used = Vec::from_iter(targets.flat_map(|t| weights.of(t)).map(|tap| tap.index));
    used.sort_unstable();
    used.dedup();
    used
}

/// The source columns to read for these targets, in rising order. That is the shortest stretch that
/// has all which they use, which may cross the seam; or just those, if they are far apart.
fn window(x: &Weights, targets: Range<usize>, nx: usize) -> Vec<usize> {
    let used = used(x, targets);
    let (Some(&first), Some(&last)) = (used.first(), used.last()) else {
        return used;
    };
    let widest_gap = used.windows(2).max_by_key(|pair| pair[1] - pair[0]);
    let stretch: Vec<usize> = match widest_gap {
        Some(&[a, b]) if b - a > first + nx - last => (first..=a).chain(b..=last).collect(),
        _ => (first..=last).collect(),
    };
    if stretch.len() <= LANES * used.len() {
        stretch
    } else {
        used
    }
}

/// Ranges of at most `widest` columns that have all of these pieces of rows.
fn spans(data_of: &[(usize, Range<usize>)], widest: usize) -> Vec<Range<usize>> {
    let mut joined = Vec::from_iter(data_of.iter().map(|(_, columns)| columns.clone()));
    joined.sort_by_key(|columns| columns.start);
    joined.dedup_by(|next, kept| {
        let near = next.start <= kept.end + SKIPPED;
        kept.end = if near {
            kept.end.max(next.end)
        } else {
            kept.end
        };
        near
    });
    let cut = |Range { start, end }: Range<usize>| {
        let step = (end - start).div_ceil((end - start).div_ceil(widest));
        (start..end)
            .step_by(step)
            .map(move |at| at..end.min(at + step))
    };
    joined.into_iter().flat_map(cut).collect()
}
