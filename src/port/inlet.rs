//! The receiving side of one field in one task: its cursors, and the transfer out of the rings.

use std::{ops::Range, sync::atomic::AtomicU64};

use shm_layout::Stopwatch;

use super::{Timed, outlet::sample_in};
use crate::{
    element::{CellsMut, DType},
    error::Result,
    hosts::{Credits, Unpacker},
    plan::InletPlan,
    regrid::{
        Board, DataOfPart, ExactSum, FieldAhead, LaterSample, Merge, PartData, Threads, Transfer,
        TransferOutput,
    },
    run::{budget::Account, stopwatch::SampledTimer},
    shm::{Blocker, Readiness, Ref, RingReader, Stores},
    time::{Demand, Format, Need, Timeline},
};

/// Where one producer tile is read.
pub(crate) struct TileReader {
    pub reader: usize,
    pub ring: usize,
    pub format: Format,
    pub cells: usize,
    /// If it is on another host, and its samples come packed.
    pub unpacker: Option<Box<Unpacker>>,
}

/// What makes the caller's array out of the producers' tiles.
pub(crate) enum TransferOrMerge {
    Single(Box<Transfer>),
    Merged(Box<Merge>),
}

impl TransferOrMerge {
    /// Whether a get may ask for this part.
    pub fn reads(&self, part: usize) -> bool {
        match self {
            Self::Single(transfer) => transfer.reads(part),
            Self::Merged(merge) => merge.reads(part),
        }
    }

    /// The cells of a part on which a result can depend.
    pub fn needs(&self, part: usize) -> Vec<Range<usize>> {
        match self {
            Self::Single(transfer) => transfer.needs(part),
            Self::Merged(merge) => merge.needs(part),
        }
    }
}

/// The words of a [`Board`], and this task's place among those that share it.
pub(crate) struct BoardSeat {
    pub words: Ref<[AtomicU64]>,
    pub rank: usize,
    pub task_count: usize,
}

/// One source's share of a budget.
struct Receipts {
    budget: usize,
    demand: Demand,
    account: Account,
    /// The integral of what the due get has received, which counts once that get is complete.
    latest: ExactSum,
}

pub(crate) struct Inlet {
    pub timeline: Timeline,
    /// That of the first source. All have the same gets, and data from the same one on.
    pub demand: Demand,
    pub closed: bool,
    /// The element type that loses nothing.
    pub dtype: DType,
    /// One for each source, or none without a budget.
    receipts: Vec<Receipts>,
    /// One for each producing component.
    readers: Vec<RingReader>,
    /// By reader, for a merge, whose sources may differ in their periods. Otherwise empty.
    merged_demands: Vec<Demand>,
    /// By part; `None` for a tile that this task does not need.
    tiles: Vec<Option<Box<TileReader>>>,
    /// Whether any of them has an unpacker.
    has_packed_tiles: bool,
    transfer: TransferOrMerge,
    /// The get for which the transfer last made its sums ahead.
    summed_for: i64,
    pub board: Option<BoardSeat>,
    /// If producers on other hosts follow its cursors.
    pub credits: Option<Box<Credits>>,
    /// Where every sample has what the transfer would make of it, if it does, and in which type.
    unchanged: Option<(InSlot, DType)>,
    /// Holds a view that is not a stretch of one slot.
    pub scratch: Vec<u64>,
    timer: SampledTimer,
}

/// Bytes of a ready sample that need no transfer.
#[derive(Clone)]
pub(crate) struct InSlot {
    reader: usize,
    ring: usize,
    sample: u64,
    bytes: Range<usize>,
}

/// The sample that the short way of a get has found.
#[derive(Clone, Copy)]
pub(crate) struct SmallSample {
    sample: u64,
    /// The lowest sample that a later get can need.
    lowest_after: u64,
}

impl Timed for Inlet {
    #[inline]
    fn timeline(&mut self) -> Option<&mut Timeline> {
        (!self.closed).then_some(&mut self.timeline)
    }
}

impl Inlet {
    pub fn new(
        timeline: Timeline,
        plan: &InletPlan,
        readers: Vec<RingReader>,
        tiles: Vec<Option<Box<TileReader>>>,
        transfer: TransferOrMerge,
    ) -> Self {
        let receipts = plan.sources.iter().filter_map(|source| {
            let (budget, demand) = source.budget?;
            Some(Receipts {
                budget,
                demand,
                account: Account::default(),
                latest: ExactSum::default(),
            })
        });
        let merged = plan.sources.iter().filter(|_| plan.sources.len() > 1);
        let mut inlet = Self {
            timeline,
            demand: plan.sources[0].demand,
            closed: false,
            dtype: plan.dtype,
            receipts: receipts.collect(),
            readers,
            merged_demands: merged
                .flat_map(|it| it.readers.iter().map(|_| it.demand))
                .collect(),
            has_packed_tiles: tiles.iter().flatten().any(|it| it.unpacker.is_some()),
            tiles,
            transfer,
            summed_for: i64::MIN,
            board: None,
            credits: None,
            unchanged: None,
            scratch: Vec::new(),
            timer: SampledTimer::default(),
        };
        inlet.unchanged = inlet.find_unchanged();
        inlet.release();
        inlet
    }

    fn find_unchanged(&self) -> Option<(InSlot, DType)> {
        let TransferOrMerge::Single(transfer) = &self.transfer else {
            return None;
        };
        let (part, cells) = transfer.unchanged()?;
        let tile = self.tiles[part].as_ref()?;
        let dtype = tile.format.dtype;
        let place = InSlot {
            reader: tile.reader,
            ring: tile.ring,
            sample: 0,
            bytes: cells.start * dtype.size()..cells.end * dtype.size(),
        };
        let is_plain = !tile.format.fraction && self.receipts.is_empty() && !self.has_packed_tiles;
        is_plain.then_some((place, dtype))
    }

    /// The budgets that this inlet enters, and its share of each so far.
    pub fn accounts(&self) -> impl Iterator<Item = (usize, Account)> {
        self.receipts.iter().map(|receipts| {
            let mut account = receipts.account.clone();
            account.position = Some(receipts.demand.lowest(self.timeline.next()));
            (receipts.budget, account)
        })
    }

    /// Moves the cursors up to the lowest samples that a future get can need.
    #[inline(always)]
    pub fn release(&mut self) {
        for (index, reader) in self.readers.iter_mut().enumerate() {
            let demand = self.merged_demands.get(index).unwrap_or(&self.demand);
            reader.release(demand.lowest(self.timeline.next()));
        }
        self.report_cursors();
    }

    #[inline]
    fn report_cursors(&mut self) {
        if let Some(credits) = &mut self.credits {
            credits.report();
        }
    }

    /// Gives up the gets that were due before `time`.
    pub fn pass(&mut self, time: f64) {
        self.timeline.pass(time);
        self.release();
    }

    pub fn close(&mut self) {
        self.closed = true;
        if let TransferOrMerge::Single(transfer) = &mut self.transfer {
            transfer.forget_sums();
        }
        self.readers.iter_mut().for_each(RingReader::close);
        self.report_cursors();
    }

    /// Looks for what a get needs in every ring.
    #[inline]
    pub fn poll(&mut self, need: Need) -> Readiness<'_> {
        for (index, reader) in self.readers.iter_mut().enumerate() {
            let samples = samples_of(self.merged_demands.get(index), need, self.timeline.next());
            if samples.is_empty() {
                continue;
            }
            match reader.poll(samples) {
                Readiness::Ready => (),
                other => return other,
            }
        }
        Readiness::Ready
    }

    /// Whether the due get would gain from [`Self::sum_ahead`].
    #[inline]
    pub fn wants_company(&self) -> bool {
        matches!(&self.transfer, TransferOrMerge::Single(transfer) if transfer.wants_company())
            && !self.has_packed_tiles
            && matches!(self.demand.need(self.timeline.next()), Need::One(_))
    }

    /// The element types of the tiles that it reads.
    fn source_types(&self) -> impl Iterator<Item = DType> {
        self.tiles.iter().flatten().map(|tile| tile.format.dtype)
    }

    /// Whether its next get is due with that of `first`, and can be summed with it once it is ready.
    pub fn can_join(&self, first: &Self) -> bool {
        use TransferOrMerge::Single;
        matches!((&self.transfer, &first.transfer), (Single(own), Single(other)) if own.is_like(other))
            && self.wants_company()
            && !self.closed
            && self.timeline.next_time() == first.timeline.next_time()
            && self.source_types().eq(first.source_types())
    }

    /// Whether the sample of a get that [wants company](Self::wants_company) has come.
    pub fn has_its_sample(&mut self) -> bool {
        let need = self.demand.need(self.timeline.next());
        matches!(self.poll(need), Readiness::Ready)
    }

    /// Does most of the regridding for the next gets of inlets that are ready, and can join the first.
    pub fn sum_ahead(inlets: &mut [&mut Self], threads: &Threads) {
        let (mut transfers, mut data) = (Vec::new(), Vec::new());
        for inlet in inlets {
            let (get, TransferOrMerge::Single(transfer)) =
                (inlet.timeline.next(), &mut inlet.transfer)
            else {
                unreachable!("a merge wants no company");
            };
            inlet.summed_for = get;
            transfers.push(&mut **transfer);
            data.push(data_of(
                &inlet.readers,
                &inlet.tiles,
                &[],
                inlet.demand.need(get),
                get,
            ));
        }
        let data = data.iter().map(|data_of| data_of as DataOfPart);
        let fields = transfers.into_iter().zip(data);
        let fields = fields.map(|(transfer, data_of)| FieldAhead { transfer, data_of });
        Transfer::sum_ahead(&mut Vec::from_iter(fields), threads);
    }

    /// Regrids the ready samples out of their slots into the caller's arrays.
    #[inline]
    pub fn receive(
        &mut self,
        need: Need,
        values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
        threads: &Threads,
        stopwatch: &Stopwatch,
    ) -> Result<()> {
        if !self.has_packed_tiles {
            return self.regrid(need, values, coverage, threads, stopwatch);
        }
        let unpacked = self.unpack(need);
        let outcome =
            unpacked.and_then(|()| self.regrid(need, values, coverage, threads, stopwatch));
        let tiles = self.tiles.iter_mut().flatten();
        (tiles.filter_map(|tile| tile.unpacker.as_deref_mut())).for_each(Unpacker::release);
        outcome
    }

    /// Spreads out the ready samples that are packed.
    fn unpack(&mut self, need: Need) -> Result<()> {
        for tile in self.tiles.iter_mut().flatten() {
            let Some(unpacker) = &mut tile.unpacker else {
                continue;
            };
            let own = self.merged_demands.get(tile.reader);
            for sample in samples_of(own, need, self.timeline.next()) {
                unpacker.unpack(sample, self.readers[tile.reader].slot(tile.ring, sample))?;
            }
        }
        Ok(())
    }

    fn regrid(
        &mut self,
        need: Need,
        values: CellsMut<'_>,
        coverage: Option<&mut [f64]>,
        threads: &Threads,
        stopwatch: &Stopwatch,
    ) -> Result<()> {
        let (readers, tiles) = (&self.readers, &self.tiles);
        let (merged_demands, get) = (&self.merged_demands, self.timeline.next());
        let data_of = data_of(readers, tiles, merged_demands, need, get);
        let board = self.board.as_ref().map(|seat| Board {
            words: &seat.words,
            get: get as u64,
            rank: seat.rank,
            task_count: seat.task_count,
        });
        let mut integrals = vec![ExactSum::default(); self.receipts.len()];
        self.timer.time(stopwatch, || match &mut self.transfer {
            TransferOrMerge::Single(transfer) => {
                if self.summed_for != get {
                    transfer.forget_sums();
                }
                let output = TransferOutput {
                    values: Some(values),
                    coverage,
                    integral: integrals.first_mut(),
                    board,
                };
                transfer.apply(&data_of, output, threads)
            }
            TransferOrMerge::Merged(merge) => {
                merge.apply(&data_of, values, coverage, &mut integrals, threads)
            }
        })?;
        for (receipts, integral) in self.receipts.iter_mut().zip(integrals) {
            receipts.latest = integral;
        }
        Ok(())
    }

    /// Enters the due get, which has been received, in the budgets, and moves on to the next.
    #[inline(always)]
    pub fn complete(&mut self) {
        let get = self.timeline.next();
        for receipts in &mut self.receipts {
            let (demand, received) = (&receipts.demand, &mut receipts.account.received);
            if demand.need(get) != Need::Nothing {
                let steps = demand.steps_of_get(get);
                received.entry(steps).or_default().merge(&receipts.latest);
            }
        }
        self.timeline.advance();
    }

    /// Where the result of a get already lies, as `dtype`, if it does.
    #[inline]
    pub fn in_slot(&self, need: Need, dtype: DType) -> Option<InSlot> {
        match (need, &self.unchanged) {
            (Need::One(sample), Some((place, stored))) if *stored == dtype => Some(InSlot {
                sample,
                ..place.clone()
            }),
            _ => None,
        }
    }

    /// Completes a get of a small field, as `len` bytes of `dtype`, if it is due at exactly `time` and up to
    /// so many looks find its sample.
    #[inline(always)]
    pub fn get_at_once(
        &mut self,
        time: f64,
        dtype: DType,
        len: usize,
        looks: usize,
    ) -> Option<SmallSample> {
        let ([reader], Some((place, stored))) = (&mut self.readers[..], &self.unchanged) else {
            return None;
        };
        let is_usual = !self.closed && self.credits.is_none() && self.timeline.is_on_time(time);
        if !(is_usual
            && *stored == dtype
            && len == place.bytes.len()
            && reader.can_watch(place.ring))
        {
            return None;
        }
        // The books are kept while the sample is on its way.
        let (get, before) = (self.timeline.next(), self.timeline.position());
        let (sample, lowest_after) = (self.demand.sole_sample(get)?, self.demand.lowest(get + 1));
        self.timeline.advance_on_time();
        if !reader.watch(place.ring, sample, looks) {
            self.timeline.go_back(before);
            return None;
        }
        Some(SmallSample {
            sample,
            lowest_after,
        })
    }

    #[inline(always)]
    pub fn small_bytes(&self, small: SmallSample) -> &[u8] {
        let (place, _) = self.unchanged.as_ref().expect("it was found there");
        &self.readers[0].slot(place.ring, small.sample)[place.bytes.clone()]
    }

    /// What [`Self::release`] would do after [`Self::get_at_once`].
    #[inline(always)]
    pub fn release_small(&mut self, small: SmallSample) {
        self.readers[0].release(small.lowest_after);
    }

    /// Whether up to so many looks at a small slot find those bytes there. If so, the get is ready.
    #[inline(always)]
    pub fn watch(&mut self, place: &InSlot, looks: usize) -> bool {
        self.readers[place.reader].watch(place.ring, place.sample, looks)
    }

    #[inline(always)]
    pub fn bytes(&self, place: &InSlot) -> &[u8] {
        &self.readers[place.reader].slot(place.ring, place.sample)[place.bytes.clone()]
    }

    /// Copies what has been published of those bytes, from `done` on, and counts it. It stops short if
    /// the ring has no pieces or has ended. After a piece it takes up to so many further looks for the next.
    #[inline]
    pub fn copy_pieces(
        &self,
        place: &InSlot,
        out: &mut [u8],
        done: &mut usize,
        further_looks: usize,
    ) -> Result<(), Blocker<'_>> {
        let (reader, Range { start, end }) = (&self.readers[place.reader], place.bytes.clone());
        let stores = Stores::for_array(out.len());
        let mut looks = 0;
        while *done < out.len() {
            let filled = match reader.beginning(place.ring, place.sample, start + *done) {
                Ok(Some(filled)) => filled,
                Ok(None) => break,
                // A writer that has begun is about to publish more, which is not worth setting up a wait for.
                Err(_) if looks > 0 => {
                    looks -= 1;
                    std::hint::spin_loop();
                    continue;
                }
                Err(blocker) => return Err(blocker),
            };
            looks = further_looks;
            let new = &filled[start + *done..end.min(filled.len())];
            stores.copy(&mut out[*done..][..new.len()], new);
            *done += new.len();
        }
        Ok(())
    }
}

/// The samples that a reader supplies to the get with this number and `need`. In a merge, each reader
/// has its `own` demand.
#[inline]
fn samples_of(own: Option<&Demand>, need: Need, get: i64) -> Range<u64> {
    match own.map_or(need, |demand| demand.need(get)) {
        Need::Nothing => 0..0,
        Need::One(sample) => sample..sample + 1,
        Need::Between(sample, _) => sample..sample + 2,
    }
}

/// Gives each part's data for the get with this number, which is ready.
#[inline]
fn data_of<'i>(
    readers: &'i [RingReader],
    tiles: &'i [Option<Box<TileReader>>],
    merged_demands: &'i [Demand],
    need: Need,
    get: i64,
) -> impl Fn(usize) -> PartData<'i> {
    move |part: usize| {
        let tile = tiles[part].as_deref().expect("the transfer reads the part");
        let own = merged_demands.get(tile.reader);
        let (first, later) = match own.map_or(need, |demand| demand.need(get)) {
            Need::Nothing => unreachable!("a get without data receives nothing"),
            Need::One(sample) => (sample, None),
            Need::Between(sample, weight) => (sample, Some(weight)),
        };
        let slot = |sample| match &tile.unpacker {
            Some(unpacker) => unpacker.slot(sample),
            None => readers[tile.reader].slot(tile.ring, sample),
        };
        let sample = |sample| sample_in(slot(sample), tile.format, tile.cells);
        PartData {
            sample: sample(first),
            later: later.map(|weight| LaterSample {
                sample: sample(first + 1),
                weight,
            }),
        }
    }
}
