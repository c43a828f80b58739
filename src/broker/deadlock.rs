//! Proving that tasks wait for each other.
//!
//! A task that has waited for a while posts what would end its wait, and makes its epoch odd. The
//! detector collects the posts of every task that it could be woken through. If all of them are
//! blocked, and no condition holds, and after that no epoch has changed, then at one moment none of
//! them could move, and only they could have ended each other's waits. A task that is merely slow, or
//! stopped by a signal outside a wait, has an even epoch and is never part of such a proof.

use std::{
    fmt::Write,
    sync::atomic::Ordering::{Acquire, SeqCst},
};

use indexmap::IndexMap;
use shm_layout::{Awaited, MAX_TASKS};

use super::task::Task;
use crate::{
    error::{Error, ErrorKind, Result},
    plan::Declarations,
    port::Stall,
    show,
};

/// A task's post of what it waits for, withdrawn when dropped.
pub(super) struct Blocked<'a>(&'a Task);

impl<'a> Blocked<'a> {
    pub fn post(task: &'a Task, stalls: &[Stall]) -> Result<Self> {
        let wired = task.wired();
        let list = wired
            .arena
            .slice::<Awaited>(wired.index.awaited[task.seat], stalls.len())?;
        for (entry, stall) in list.iter().zip(stalls) {
            entry.counter.store(stall.peer.offset, SeqCst);
            entry.needed.store(stall.needed, SeqCst);
            entry.time.store(stall.time.to_bits(), SeqCst);
            entry.owner.store(stall.peer.seat as u32, SeqCst);
            entry.port.store(stall.label.port(), SeqCst);
        }
        let seat = &task.run.segment.seats[task.seat];
        seat.awaited.store(stalls.len() as u32, SeqCst);
        seat.wait_epoch.fetch_add(1, SeqCst);
        Ok(Self(task))
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        self.0.run.segment.seats[self.0.seat]
            .wait_epoch
            .fetch_add(1, SeqCst);
    }
}

/// A copy of an [`Awaited`].
struct Edge {
    counter: u64,
    needed: u64,
    time: f64,
    owner: usize,
    port: usize,
}

/// By seat: the epoch, and the ways out of the wait.
type Posts = IndexMap<usize, (u64, Vec<Edge>)>;

/// Fails if the task, which has posted its wait, can never be woken.
pub(super) fn check(task: &Task) -> Result<()> {
    match prove(task) {
        Some(posts) => Err(Error::new(ErrorKind::Deadlock, describe(task, &posts)?)),
        None => Ok(()),
    }
}

/// A post that makes no sense was being rewritten, so it proves nothing.
fn prove(task: &Task) -> Option<Posts> {
    let (seats, wired) = (&task.run.segment.seats, task.wired());
    let (mut posts, mut unread) = (Posts::new(), vec![task.seat]);
    while let Some(seat) = unread.pop() {
        if posts.contains_key(&seat) {
            continue;
        }
        let epoch = seats[seat].wait_epoch.load(SeqCst);
        let count = seats[seat].awaited.load(SeqCst) as usize;
        if epoch % 2 == 0 || count == 0 {
            return None;
        }
        let list = wired
            .arena
            .slice::<Awaited>(*wired.index.awaited.get(seat)?, count)
            .ok()?;
        let edges = Vec::from_iter(list.iter().map(|entry| Edge {
            counter: entry.counter.load(SeqCst),
            needed: entry.needed.load(SeqCst),
            time: f64::from_bits(entry.time.load(SeqCst)),
            owner: entry.owner.load(SeqCst) as usize % MAX_TASKS,
            port: entry.port.load(SeqCst) as usize,
        }));
        unread.extend(edges.iter().map(|edge| edge.owner));
        posts.insert(seat, (epoch, edges));
    }
    for edge in posts.values().flat_map(|(_, edges)| edges) {
        if wired
            .arena
            .peer(edge.counter, edge.owner)
            .ok()?
            .signal()
            .get()
            >= edge.needed
        {
            return None;
        }
    }
    let unchanged =
        |(&seat, (epoch, _)): (&usize, &(u64, _))| seats[seat].wait_epoch.load(SeqCst) == *epoch;
    posts.iter().all(unchanged).then_some(posts)
}

fn describe(task: &Task, posts: &Posts) -> Result<String> {
    // Following any one way out of each wait must come round; the earliest call is the telling one.
    let way_out = |seat: usize| {
        let earliest = posts[&seat]
            .1
            .iter()
            .min_by(|a, b| a.time.total_cmp(&b.time));
        earliest.expect("a post has an edge")
    };
    let mut path = vec![task.seat];
    let mut cycle = loop {
        let next = way_out(path[path.len() - 1]).owner;
        match path.iter().position(|&seat| seat == next) {
            Some(start) => break path.split_off(start),
            None => path.push(next),
        }
    };
    let run = &task.run;
    let first = (0..cycle.len()).min_by_key(|&at| run.task_name(cycle[at]));
    cycle.rotate_left(first.unwrap_or(0));

    let mut message = "deadlock:".to_owned();
    let (mut full_ring, mut awaited_get) = (None, None);
    for &seat in &cycle {
        let edge = way_out(seat);
        let record = run.segment.seats[seat].declarations.load(Acquire);
        let declared: Declarations = run.segment.read(record)?;
        let (owner, time, index) = (
            run.task_name(edge.owner),
            show::seconds(edge.time),
            edge.port / 2,
        );
        if edge.port % 2 == 1 {
            let field = declared
                .produces
                .get(index)
                .map_or("?", |field| &field.name);
            let _ = write!(
                message,
                "\n  {declared} waits to send {field:?} at t = {time}, for {owner} to free a slot"
            );
            full_ring.get_or_insert(format!(
                "Make each task's calls in the order of their times, give {owner} a larger \
                 `depth` for {field:?}, or produce it with `elastic`"
            ));
        } else {
            let field = declared
                .consumes
                .get(index)
                .map_or("?", |field| &field.name);
            let _ = write!(
                message,
                "\n  {declared} waits to get {field:?} at t = {time} from {owner}"
            );
            awaited_get.get_or_insert(format!(
                "Let {owner} send before it gets, or give {declared} a longer `lag` for {field:?}"
            ));
        }
    }
    Ok(format!(
        "{message}\n{}",
        full_ring.or(awaited_get).unwrap_or_default()
    ))
}
