//! A task's hold on the MPI job that it is a rank of.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    path::Path,
    rc::Rc,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::{
    Hosting,
    control::{Control, HostPlan},
    ending::GRACE,
    imports::{ImportedRing, Imports, RingNeed, WantedRing},
    leader::Leader,
    notes::Note,
    post::Post,
    probe::DeadlockProbe,
    roster::Roster,
    seats::Spokesman,
};
use crate::{
    error::{Error, ErrorKind, Result},
    mpi::{Channel, Network, Pause, bridge},
    run::{Index, Run, budget::Budget},
    shm::{Arena, Forks, Mirror, RingAt, RingReader},
    show,
    time::Demand,
};

/// A call that comes sooner than this after a poll makes none. Over TCP a poll costs system calls, which would
/// come between a get and the send that answers it.
const FRESH: Duration = Duration::from_micros(10);

/// A control holds its run's shared memory, so it goes as soon as nobody needs it.
type SharedControl = Arc<Mutex<Option<Control>>>;

thread_local! {
    /// Those of this thread's finished tasks that others still needed, as they do a leader.
    static LINGERING: RefCell<Vec<(Forks, SharedControl)>> = const { RefCell::new(Vec::new()) };
}

/// A task has one whenever it has a network, even if the whole run is on its host: its waits must then
/// keep the model's own messages moving.
pub(crate) struct Job {
    pub network: Network,
    run: Arc<Run>,
    seat: usize,
    control: SharedControl,
    forks: Forks,
    polled_at: Cell<Instant>,
    /// The number of this task's host, in a run that spans several.
    host: Cell<Option<usize>>,
    /// Whether this is its host's first task.
    is_first: Cell<bool>,
    links: OnceCell<Links>,
    /// Whether every link has both of its ends, so that samples and cursors may be taken in.
    is_linked: Cell<bool>,
}

/// What a task needs to make links.
pub(crate) struct Links {
    pub mirror: Mirror,
    imports: RefCell<Imports>,
    pub(super) post: Rc<Post>,
    /// What other hosts' tasks need, by the offset of the ring's head, until it is linked.
    needs: RefCell<HashMap<u64, Vec<(RemoteConsumer, RingNeed)>>>,
}

#[derive(Clone, Copy)]
pub(super) struct RemoteConsumer {
    pub rank: usize,
    pub seat: usize,
}

impl Links {
    /// Notes that some cells of another host's ring are needed. All such calls precede the first import.
    pub fn want(&self, ring: WantedRing) {
        self.imports.borrow_mut().want(ring);
    }

    /// Adds a wanted ring, of the producer in `seat`, to a reader that has this `demand`.
    pub fn import(
        &self,
        ring: RingAt,
        seat: usize,
        reader: &mut RingReader,
        demand: Demand,
    ) -> Result<ImportedRing> {
        (self.imports.borrow_mut()).connect(&self.mirror, ring, seat, reader, demand)
    }

    pub(super) fn needs_of(&self, ring: RingAt) -> Vec<(RemoteConsumer, RingNeed)> {
        let needs = self.needs.borrow_mut().remove(&ring.control);
        needs.unwrap_or_default()
    }
}

impl Job {
    pub fn new(run: Arc<Run>, seat: usize, network: Network) -> Self {
        let control = Control::new(run.clone(), seat, network.clone());
        let control = Arc::new(Mutex::new(Some(control)));
        let kept = control.clone();
        // A signal's handler may end the process in the middle of a call.
        network.at_end(move || {
            if let Some(Some(control)) = kept.try_lock().as_deref_mut() {
                control.end();
            }
        });
        Self {
            network,
            run,
            seat,
            control,
            forks: Forks::now(),
            polled_at: Cell::new(Instant::now()),
            host: Cell::new(None),
            is_first: Cell::new(false),
            links: OnceCell::new(),
            is_linked: Cell::new(false),
        }
    }

    fn control(&self) -> MappedMutexGuard<'_, Control> {
        MutexGuard::map(self.control.lock(), |it| {
            it.as_mut().expect("it lasts as long as the job")
        })
    }

    /// Waits for all ranks of the job, and learns where the run's tasks are.
    pub fn meet(
        &self,
        hosting: &Hosting,
        checkpoint_dir: Option<&Path>,
        pause: Pause,
    ) -> Result<()> {
        let (run, network, rank) = (&*self.run, &self.network, self.network.rank());
        let roster = Roster::gather(run, self.seat, hosting, network, pause)?;
        let mut control = self.control();
        if roster.hosts.len() > 1 {
            let leader = roster.hosts[0].ranks[0];
            if rank == roster.hosts[roster.own].ranks[0] {
                roster.seat_all(run)?;
                let spokesman = control.spokesman.insert(Spokesman::new(run, &roster)?);
                if let Some(dir) = checkpoint_dir.filter(|_| rank == leader) {
                    spokesman.mark(run, network, dir);
                }
                self.is_first.set(true);
            }
            control.leader_rank = Some(leader);
            control.is_sentinel = roster.hosts[roster.own].sentinel == Some(rank);
            self.host.set(Some(roster.own));
            self.watch_hosts(&roster, hosting.timeout)?;
        }
        (control.has_met, control.ranks) = (true, roster.ranks().collect());
        control.serve(None);
        Ok(())
    }

    /// The hosts that can send heartbeats stand in a circle, and each listens to its two neighbours.
    fn watch_hosts(&self, roster: &Roster, timeout: Duration) -> Result<()> {
        let hosts = roster.hosts.iter();
        let circle = Vec::from_iter(hosts.filter_map(|it| Some((it.sentinel?, it.name.clone()))));
        let (count, own) = (circle.len(), self.network.rank());
        let Some(at) = (circle.iter().position(|it| it.0 == own)).filter(|_| count > 1) else {
            return Ok(());
        };
        let neighbours = [at + 1, at + count - 1].map(|place| circle[place % count].clone());
        let (names, run) = (HashMap::from(neighbours), Arc::downgrade(&self.run));
        let (ranks, network) = (names.keys().copied().collect(), self.network.clone());
        self.network.watch(ranks, timeout, move |rank| {
            let (name, timeout) = (&names[&rank], show::seconds(timeout.as_secs_f64()));
            let message = format!("host {name} has been silent for {timeout}");
            let mut cause = Error::new(ErrorKind::Timeout, message);
            if let Some(run) = run.upgrade() {
                // Now, since MPI may end the job as soon as a task sends the news over the lost link.
                if !run.has_failed() {
                    bridge::tell_cause(&cause);
                }
                cause = run.fail(cause, None).error;
            }
            // The tasks here may all wait for that host in calls of their own, and never hear of this.
            std::thread::sleep(3 * GRACE);
            network.abort(&cause);
        })
    }

    /// The number of this task's host, if the run spans several.
    pub fn host(&self) -> Option<usize> {
        self.host.get()
    }

    /// Moves messages, and acts on those that have come. Returns whether anything moved.
    #[inline(never)]
    pub fn poll(&self) -> bool {
        let has_moved = self.network.poll();
        if let Some(links) = self.links.get().filter(|_| self.is_linked.get()) {
            while let Some(message) = self.network.take(Channel::Samples) {
                let taken = (links.imports.borrow_mut()).take(&links.mirror, &message.bytes);
                taken.unwrap_or_else(|error| drop(self.run.fail(error, None)));
            }
        }
        let note = self.network.take(Channel::Control);
        let is_starting = self.host().is_some() && !self.is_linked.get();
        if note.is_some() || is_starting || self.run.has_failed() || self.run.wants_stop() {
            self.control().serve(note);
        }
        self.polled_at.set(Instant::now());
        has_moved
    }

    /// Polls until nothing more moves.
    pub fn catch_up(&self) {
        while self.poll() {}
    }

    /// The same at the start of a call, unless the task has only just polled.
    pub fn keep_up(&self) {
        if self.polled_at.get().elapsed() >= FRESH {
            self.catch_up();
        }
    }

    /// How long the task may sleep between polls, while it waits for others to register.
    pub fn registration_nap(&self) -> Duration {
        let network = &self.network;
        match self.is_first.get() || network.is_sending() || network.is_receiving() {
            true => Duration::from_millis(1),
            false => Duration::from_millis(10),
        }
    }

    /// Makes the task's mirror of the host's arena, if the run spans hosts.
    pub fn mirror(&self, arena: &Arena) -> Result<Option<&Links>> {
        if self.host().is_some() {
            let (index, mut control) = (Index::read(&self.run)?, self.control());
            let plan = HostPlan {
                index,
                arena: arena.clone(),
            };
            let leads = control.leader_rank == Some(self.network.rank());
            control.leader = leads.then(|| Leader::new(&self.run, &plan));
            control.plan = Some(plan);
            let links = Links {
                mirror: Mirror::new(arena)?,
                imports: RefCell::default(),
                post: Rc::new(Post::new(self.network.clone())),
                needs: RefCell::default(),
            };
            self.links.get_or_init(|| links);
        }
        Ok(self.links())
    }

    pub fn links(&self) -> Option<&Links> {
        self.links.get()
    }

    /// Tells each producer on another host what this task reads. This precedes the second barrier.
    pub fn send_needs(&self) -> Result<()> {
        let needs = self.links().map(|it| it.imports.borrow_mut().take_needs());
        for (seat, needs) in needs.transpose()?.unwrap_or_default() {
            Note::Needs(needs).send(&self.network, self.run.job_rank(seat));
            (self.run.segment.seats[seat].needed_by).fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// After the second barrier: whether the needs of all consumers have come. If so, they can be linked.
    pub fn take_needs(&self) -> Result<bool> {
        let (mut control, run) = (self.control(), &self.run);
        // The other hosts may not know yet that this one is ready.
        control.serve(None);
        let expected = run.segment.seats[self.seat].needed_by.load(Relaxed);
        if control.needs.len() < expected as usize {
            return Ok(false);
        }
        if let Some(links) = self.links() {
            let (seats, mut by_ring) = (run.seats_by_rank(), links.needs.borrow_mut());
            for (rank, needs) in std::mem::take(&mut control.needs) {
                let seat = seats.get(rank)?;
                for need in needs {
                    (by_ring.entry(need.ring).or_default())
                        .push((RemoteConsumer { rank, seat }, need));
                }
            }
        }
        Ok(true)
    }

    /// Notes that the task's rings are linked, and its registration is over.
    pub fn start(&self) -> Result<()> {
        self.is_linked.set(true);
        // All ranks have come this far, so they have most likely left their former runs.
        LINGERING.with_borrow_mut(|former| {
            former.retain(|(forks, control)| {
                !forks.in_child()
                    && control
                        .lock()
                        .take_if(Control::catch_up_and_retire)
                        .is_none()
            });
        });
        let spokesman = self.control().spokesman.take();
        spokesman.map_or(Ok(()), |spokesman| spokesman.retire(&self.run))
    }

    /// For a task that has posted its wait: sends off a probe for a cycle across hosts.
    pub fn probe(&self) -> Result<()> {
        // A cursor that is held back would stop every probe, and end no wait.
        self.links().inspect(|links| links.post.settle());
        let visit =
            |plan| DeadlockProbe::default().visit(&self.run, plan, self.seat, &self.network);
        self.control().plan.as_ref().map_or(Ok(()), visit)
    }

    /// Tells the leader that this task's part of the checkpoint at `time` is on the disk.
    pub fn report_saved(&self, time: f64) {
        // A wish to stop goes first.
        self.poll();
        if let Some(leader) = self.control().leader_rank {
            Note::Saved(time).send(&self.network, leader);
        }
        self.catch_up();
    }

    /// Tells the other hosts if the run has failed.
    pub fn announce_failure(&self) {
        self.control().announce_failure();
    }

    /// See [`Control::finish`].
    pub fn finish(&self, look: impl Fn() -> Result<()>) -> Result<Vec<Budget>> {
        self.control().finish(look)
    }
}

impl Drop for Job {
    /// This makes no call of MPI, since it may be on any thread.
    fn drop(&mut self) {
        if !self.forks.in_child()
            && let Some(mut control) = self.control.try_lock()
            && control.take_if(|it| it.retire()).is_none()
            && control.as_ref().is_some_and(Control::has_finished_well)
        {
            let entry = (self.forks, self.control.clone());
            let _ = LINGERING.try_with(|former| former.borrow_mut().push(entry));
        }
    }
}
