//! Telling other hosts how far the tasks here have come, and repeating here what theirs do.

use std::{
    collections::HashSet,
    sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst},
};

use shm_layout::stage;

use super::notes::{News, Note, write};
use crate::{
    error::Result,
    plan::{Cpus, Declarations},
    run::{Run, budget::Account, messages, shared, stages},
};

/// This host's seats, and what the other hosts know of them.
pub(super) struct LocalSeats {
    seats: Vec<Told>,
    /// Of the records that have been sent.
    keys: HashSet<u64>,
}

#[derive(Default)]
struct Told {
    seat: usize,
    stage: u32,
    searched: u32,
    /// The offset of its last message.
    message: u64,
    time: Option<f64>,
}

impl LocalSeats {
    pub fn new(seats: impl Iterator<Item = usize>) -> Self {
        let untold = |seat| Told {
            seat,
            ..Told::default()
        };
        Self {
            seats: seats.map(untold).collect(),
            keys: HashSet::new(),
        }
    }

    pub fn seats(&self) -> impl Iterator<Item = usize> {
        self.seats.iter().map(|told| told.seat)
    }

    /// Whether the other hosts know that all have reached a stage.
    pub fn has_told(&self, reached: u32) -> bool {
        self.seats.iter().all(|told| told.stage >= reached)
    }

    /// Writes what the tasks have done towards posting their declarations.
    pub fn report_registration(&mut self, run: &Run, letter: &mut Vec<u8>) -> Result<()> {
        for told in &mut self.seats {
            let record = &run.segment.seats[told.seat];
            let now = run.stage(told.seat).min(stage::POSTED);
            let searched = record.searched.load(SeqCst);
            for message in messages::read_new(run, told.seat, &mut told.message)? {
                write(letter, &Note::Seat(told.seat, News::Traded(message)));
            }
            let news = match now {
                stage::JOINED if told.stage < now => News::Joined,
                stage::ASKING if (now, searched) != (told.stage, told.searched) => {
                    News::Asking(searched)
                }
                stage::POSTED if told.stage < now => {
                    let declared: Declarations =
                        run.segment.read(record.declarations.load(Acquire))?;
                    for &key in declared.keys.iter().filter(|&&key| self.keys.insert(key)) {
                        let bytes = shared::open(run, key)?.bytes().to_vec();
                        write(letter, &Note::Record(key, bytes));
                    }
                    News::Posted(Box::new(declared))
                }
                _ => continue,
            };
            (told.stage, told.searched) = (now, searched);
            write(letter, &Note::Seat(told.seat, news));
        }
        Ok(())
    }

    /// Writes how far the tasks have come, and which have finished.
    pub fn report_progress(&mut self, run: &Run, letter: &mut Vec<u8>) -> Result<()> {
        let seats = self.seats.iter_mut();
        for told in seats.filter(|told| told.stage < stage::FINISHED) {
            let finished = run.stage(told.seat) == stage::FINISHED;
            if let Some(time) = run.time(told.seat).filter(|&time| Some(time) != told.time) {
                told.time = Some(time);
                write(letter, &Note::Seat(told.seat, News::Time(time)));
            }
            if finished {
                let accounts = run.segment.fetch(&run.segment.seats[told.seat].accounts)?;
                let news = News::Finished(accounts.unwrap_or_default());
                write(letter, &Note::Seat(told.seat, news));
                told.stage = stage::FINISHED;
            }
        }
        Ok(())
    }
}

/// Keeps another host's record, unless a task here has stored the same.
pub(super) fn store_record(run: &Run, key: u64, bytes: &[u8]) -> Result<()> {
    shared::claim(run, key, || run.segment.append_words([bytes].into_iter()))
}

/// Acts here for the tasks of one other host.
pub(super) struct StandIn {
    seats: Vec<usize>,
    /// Whether that host is this very machine, so that its tasks use the same processors.
    beside: bool,
}

impl StandIn {
    pub fn new(seats: Vec<usize>, beside: bool) -> Self {
        Self { seats, beside }
    }

    pub fn has(&self, seat: usize) -> bool {
        self.seats.contains(&seat)
    }

    pub fn repeat(&self, run: &Run, seat: usize, news: News) -> Result<()> {
        let record = &run.segment.seats[seat];
        if run.stage(seat) == stage::EMPTY {
            record.time.store(f64::NAN.to_bits(), Relaxed);
            record.stage.store(stage::JOINED, Release);
        }
        match news {
            News::Joined => {}
            News::Traded(message) => messages::post(run, seat, &message)?,
            News::Asking(searched) => {
                record.searched.store(searched, SeqCst);
                stages::arrive(run, seat, stage::ASKING);
            }
            News::Posted(declared) => self.post(run, seat, *declared)?,
            News::Time(time) => record.time.store(time.to_bits(), Relaxed),
            News::Finished(accounts) => finish(run, seat, &accounts)?,
        }
        Ok(())
    }

    fn post(&self, run: &Run, seat: usize, mut declared: Declarations) -> Result<()> {
        declared.elsewhere = true;
        if !self.beside {
            declared.cpus = Cpus::default();
        }
        let record = &run.segment.seats[seat].declarations;
        run.segment.post(record, &declared)?;
        stages::count_posted(run, seat)
    }

    pub fn make_ready(&self, run: &Run) {
        for &seat in &self.seats {
            stages::count_ready(run, seat);
        }
    }
}

fn finish(run: &Run, seat: usize, accounts: &[(usize, Account)]) -> Result<()> {
    if !accounts.is_empty() {
        let record = &run.segment.seats[seat].accounts;
        run.segment.post(record, &accounts)?;
    }
    stages::count_finished(run, seat).map(drop)
}
