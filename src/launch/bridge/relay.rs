//! The loop that writes letters to the other hosts and acts on theirs.

use std::{
    collections::VecDeque,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use shm_layout::stage;

use super::{
    Host, RelayHandle, Transport,
    exports::Exports,
    imports::Imports,
    notes::{Note, read, write},
    plan::RelayPlan,
    seats::{LocalSeats, StandIn, store_record},
    standstill::{Moves, Standstill, Standstills},
    transport::{Backoff, letter_pieces, receive_letter, receive_sample, sample_pieces},
};
use crate::{
    error::{Error, Result},
    plan::{ReaderId, TaskPlan},
    run::{
        Run,
        waits::{Wait, Waits, are_stuck},
    },
    shm::{Directory, Signal, sleep_on_any},
    show,
};

/// Tasks write to their seats on every exchange, so the relay reads those no more often than this.
const ROLL_CALL: Duration = Duration::from_millis(100);

/// Stands in, in one host's run, for the tasks of all other hosts.
///
/// It holds their seats, so a launcher that waits for every task waits for the whole experiment.
pub struct Relay {
    run: Arc<Run>,
    name: String,
    local_seats: LocalSeats,
    /// `None` until all tasks here are ready.
    next_roll_call: Option<Instant>,
    planned: Option<RelayPlan>,
    others: Vec<Other>,
    /// For each of the others. They are apart, since samples are sent while letters come in.
    exports: Vec<Exports>,
    sent: Traffic,
    standstills: Standstills,
    /// A deadlock across hosts, which is no more this host's than another's.
    deadlock: Option<Error>,
}

/// The samples that one host has sent to others. Each tile counts, for each host that it went to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// How many.
    pub samples: u64,
    /// Their size together.
    pub bytes: u64,
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} samples, {}", self.samples, show::bytes(self.bytes))
    }
}

/// Another host.
struct Other {
    host: usize,
    stand_in: StandIn,
    imports: Imports,
    /// The letter to it that is being written.
    letter: Vec<u8>,
    /// Its notes that have not been acted on.
    unread: VecDeque<Note>,
    moves: Moves,
    /// Its farewell.
    left: Option<Option<Error>>,
}

// The run that it shares is made for processes that die at any moment, so a panic harms it no more.
impl std::panic::UnwindSafe for Relay {}

impl Relay {
    /// Joins the run that a [`Supervisor`](crate::launch::Supervisor) has made of
    /// [`Host::experiment`], before any task is started.
    pub fn open(host: &Host) -> Result<Self> {
        let directory = Directory::lock()?;
        let name = host.experiment().run.name.as_deref();
        let run = Run::open(&directory, name.unwrap_or_default())?;
        let seats_of = |number: usize| {
            let blocks = run.blocks().filter(|(name, _)| host.of(name) == number);
            Vec::from_iter(blocks.flat_map(|(_, seats)| seats))
        };
        let others = host.others().map(|(number, beside)| Other {
            host: number,
            stand_in: StandIn::new(seats_of(number), beside),
            imports: Imports::default(),
            letter: Vec::new(),
            unread: VecDeque::new(),
            moves: Moves::default(),
            left: None,
        });
        let others = Vec::from_iter(others);
        let elsewhere = others.iter().flat_map(|other| seats_of(other.host));
        run.segment.sit_in_all(&directory, elsewhere)?;
        Ok(Self {
            name: host.name().to_owned(),
            local_seats: LocalSeats::new(seats_of(host.number()).into_iter()),
            next_roll_call: None,
            planned: None,
            sent: Traffic::default(),
            exports: others.iter().map(|_| Exports::default()).collect(),
            standstills: Standstills::new(host.number(), others.len() + 1),
            deadlock: None,
            others,
            run: Arc::new(run),
        })
    }

    /// For a thread that watches over the transport.
    pub fn handle(&self) -> RelayHandle {
        RelayHandle(self.run.clone())
    }

    /// Relays until the experiment has finished or failed, and every host knows. A failure, here or
    /// elsewhere, becomes that of this host's run.
    pub fn run(mut self, transport: &dyn Transport) -> Traffic {
        let mut backoff = Backoff::idle();
        while !self.is_over() {
            let written = self.write_letters();
            self.check(written);
            let sent = self.send(transport, true);
            let heard = hear(&self.run, &mut self.others, transport);
            let acted = self.act();
            if sent || heard || self.check(acted) == Some(true) {
                backoff = Backoff::idle();
            } else {
                backoff.pause_with(|at_most| self.sleep(at_most));
            }
        }
        let farewell = Note::Farewell(self.cause());
        for other in &mut self.others {
            write(&mut other.letter, &farewell);
        }
        self.send(transport, false);
        while self.others.iter().any(|other| other.left.is_none()) {
            hear(&self.run, &mut self.others, transport);
            backoff.pause();
        }
        self.sent
    }

    fn is_over(&self) -> bool {
        let finished = |seat| self.run.stage(seat) == stage::FINISHED;
        self.run.has_failed()
            || self.local_seats.has_told(stage::FINISHED) && (0..self.run.seats()).all(finished)
    }

    /// Why the run has failed, in the words of the host on which it did.
    fn cause(&self) -> Option<Error> {
        let error = self.run.failure()?.error;
        let told = |other: &Other| matches!(&other.left, Some(Some(theirs)) if *theirs == error);
        let is_shared = self.deadlock.as_ref() == Some(&error) || self.others.iter().any(told);
        Some(match is_shared {
            true => error,
            false => error.context(format_args!("on host {}", self.name)),
        })
    }

    fn check<T>(&self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.run.fail(error, None)).ok()
    }

    /// Reads the plan once there is one, and returns whether there is.
    fn is_planned(&mut self) -> Result<bool> {
        if self.planned.is_none() && self.run.has_passed(shm_layout::barrier::PLANNED) {
            self.planned = Some(RelayPlan::read(&self.run)?);
        }
        Ok(self.planned.is_some())
    }

    fn write_letters(&mut self) -> Result<()> {
        let (run, mut to_all) = (&self.run, Vec::new());
        match self.next_roll_call {
            None if self.local_seats.has_told(stage::POSTED) => self.import_when_ready()?,
            None => self.local_seats.report_registration(run, &mut to_all)?,
            Some(due) if due <= Instant::now() => {
                self.next_roll_call = Some(Instant::now() + ROLL_CALL);
                self.local_seats.report_progress(run, &mut to_all)?;
                if let Some(report) = self.standstills.look(self.standstill()) {
                    write(&mut to_all, &Note::Standstill(report));
                }
                self.deadlock = self.standstills.deadlock(run)?;
                self.deadlock.clone().map_or(Ok(()), Err)?;
            }
            Some(_) => {}
        }
        for other in &mut self.others {
            other.letter.extend(&to_all);
            other.moves.sent += other.imports.report(&mut other.letter);
        }
        Ok(())
    }

    /// This host's report, if it stands still.
    fn standstill(&self) -> Option<Standstill> {
        let (run, RelayPlan { index, arena, .. }) = (&self.run, self.planned.as_ref()?);
        let seats = self.local_seats.seats();
        let working = seats.filter(|&seat| run.stage(seat) != stage::FINISHED);
        let waits = working.map(|seat| Some((seat, Wait::read(run, index, arena, seat)?)));
        let waits: Waits = waits.collect::<Option<_>>()?;
        // This comes between two looks at the tasks, so it sees all that they have done.
        let is_idle = self.awaited().all(|(signal, needed)| signal.get() < needed)
            && self.others.iter().all(|other| other.unread.is_empty());
        let mut moves = vec![Moves::default(); self.standstills.hosts()];
        for other in &self.others {
            moves[other.host] = other.moves;
        }
        (is_idle && are_stuck(run, arena, &waits)).then_some(Standstill { waits, moves })
    }

    /// Once the tasks here know which tiles they read, asks the other hosts for those.
    fn import_when_ready(&mut self) -> Result<()> {
        let ready = |seat| self.run.stage(seat) >= stage::READY;
        if !(self.local_seats.seats().all(ready) && self.is_planned()?) {
            return Ok(());
        }
        let (run, planned) = (&self.run, self.planned.as_ref().expect("it was read"));
        let tasks = self.local_seats.seats();
        let tasks = tasks.map(|seat| run.segment.read(planned.index.tasks[seat]));
        let tasks: Vec<TaskPlan> = tasks.collect::<Result<_>>()?;
        let inlets = tasks.iter().flat_map(|task| task.inlets.iter().flatten());
        let sources = inlets.flat_map(|inlet| &inlet.sources);
        let readers = sources.flat_map(|source| source.readers.iter().map(move |id| (source, *id)));
        for other in &mut self.others {
            let producer = |id: &ReaderId| planned.fields[id.field].parts[0].0;
            let theirs = (readers.clone()).filter(|(_, id)| other.stand_in.has(producer(id)));
            other.imports = Imports::new(run, planned, theirs, &mut other.letter)?;
        }
        self.next_roll_call = Some(Instant::now());
        Ok(())
    }

    /// Sends the letters, and returns whether there were any. Samples go straight from their slots.
    /// It receives all the while, so two hosts that send at once do not wait for each other.
    fn send(&mut self, transport: &dyn Transport, with_samples: bool) -> bool {
        let mut letters = Vec::new();
        for (other, exports) in self.others.iter_mut().zip(&mut self.exports) {
            if with_samples {
                other.moves.sent += exports.announce(&mut other.letter);
            }
            if !other.letter.is_empty() {
                letters.push((other.host, std::mem::take(&mut other.letter), &*exports));
            }
        }
        let mut messages = Vec::new();
        for (host, letter, exports) in &letters {
            let samples = exports.announced().filter(|_| with_samples);
            let samples = samples.inspect(|slot| {
                self.sent.samples += 1;
                self.sent.bytes += slot.len() as u64;
            });
            let pieces = letter_pieces(letter).chain(samples.flat_map(sample_pieces));
            messages.extend(pieces.map(|piece| (*host, piece)));
        }
        if messages.is_empty() {
            return false;
        }
        let backoff = Backoff::carrying(messages.iter().map(|(_, piece)| piece.len()).sum());
        transport.send(&messages, &mut || {
            if !hear(&self.run, &mut self.others, transport) {
                backoff.pause();
            }
        });
        true
    }

    /// Acts on the notes that have come, and returns whether there were any that it could act on.
    fn act(&mut self) -> Result<bool> {
        let (mut acted, is_planned) = (false, self.is_planned()?);
        let run = &self.run;
        for (other, exports) in self.others.iter_mut().zip(&mut self.exports) {
            // Another host may have its plan before this one has.
            let is_early = |note: &Note| matches!(note, Note::Ready(_)) && !is_planned;
            while !other.unread.front().is_none_or(is_early) {
                match (other.unread.pop_front(), &self.planned) {
                    (Some(Note::Seat(seat, news)), _) => other.stand_in.repeat(run, seat, news)?,
                    (Some(Note::Record(key, bytes)), _) => store_record(run, key, &bytes)?,
                    (Some(Note::Cursor(reader, to)), _) => {
                        exports.move_cursor(run, reader, to);
                        other.moves.taken += 1;
                    }
                    (Some(Note::Standstill(report)), _) => {
                        self.standstills.hear(other.host, report)
                    }
                    (Some(Note::Ready(interests)), Some(planned)) => {
                        *exports = Exports::new(run, planned, &interests)?;
                        other.stand_in.make_ready(run);
                    }
                    _ => unreachable!("all other notes are acted on as they come"),
                }
                acted = true;
            }
        }
        Ok(acted)
    }

    /// The heads and cursors of this host, and the values at which there is more to pass on.
    fn awaited(&self) -> impl Iterator<Item = (Signal<'_>, u64)> + Clone {
        let heads = self.exports.iter().flat_map(Exports::awaited);
        let cursors = self.others.iter().flat_map(|other| other.imports.awaited());
        heads.chain(cursors)
    }

    /// A send or a get on this host ends the sleep. A letter does not.
    fn sleep(&self, at_most: Duration) {
        sleep_on_any(self.awaited(), &self.run.segment.progress.bell, at_most);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.run.segment.leave();
    }
}

/// Takes in one letter from each host that has sent one, and returns whether any had.
fn hear(run: &Run, others: &mut [Other], transport: &dyn Transport) -> bool {
    let mut heard = false;
    for other in others {
        let Some(letter) = receive_letter(transport, other.host) else {
            continue;
        };
        heard = true;
        let mut rest = &letter[..];
        while !rest.is_empty() {
            let note = read(&mut rest).inspect_err(|_| rest = &[]);
            if let Err(error) = note.and_then(|note| other.take(run, note, transport)) {
                run.fail(error, None);
            }
        }
    }
    heard
}

impl Other {
    /// Puts a sample straight into its slot. Notes that could free a slot of ours are kept for later.
    fn take(&mut self, run: &Run, note: Note, transport: &dyn Transport) -> Result<()> {
        match note {
            Note::Sample {
                ring,
                sample,
                bytes,
            } => {
                let fill = |slot: &mut [u8]| receive_sample(transport, self.host, slot);
                self.imports.deliver(run, ring, sample, bytes, fill)?;
                self.moves.taken += 1;
            }
            Note::Passed(ring, next) => {
                self.imports.pass(ring, next);
                self.moves.taken += 1;
            }
            Note::End(ring) => {
                self.imports.end(ring);
                self.moves.taken += 1;
            }
            Note::Farewell(cause) => self.left.insert(cause).clone().map_or(Ok(()), Err)?,
            note => self.unread.push_back(note),
        }
        Ok(())
    }
}
