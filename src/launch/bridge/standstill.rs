//! Proving a deadlock across hosts.
//!
//! A host *stands still* if each of its tasks is blocked or has finished, and its relay has nothing left
//! to pass on. Only a *move* from another host can end that: a sample, a gap, a ring's end or a cursor.
//! Each relay reports a standstill with how many moves it has sent to each host and taken from it. If all
//! hosts stand still and those counts pair up, no move is in flight, so none will ever be made again.
//!
//! The reports need not be from one moment. The first host to go on after its report would have to take a
//! move that its sender had not counted, and so had made after its own report.

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    run::{
        Run,
        waits::{Waits, describe},
    },
};

/// The moves between this host and one other.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Moves {
    pub sent: u64,
    pub taken: u64,
}

/// One host's report.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Standstill {
    /// Those of its tasks that have not finished.
    pub waits: Waits,
    /// By host.
    pub moves: Vec<Moves>,
}

/// The latest report of every host.
pub(super) struct Standstills {
    own: usize,
    reports: Vec<Option<Standstill>>,
    /// What the last look at this host found.
    seen: Option<Standstill>,
}

impl Standstills {
    pub fn new(own: usize, hosts: usize) -> Self {
        Self {
            own,
            reports: vec![None; hosts],
            seen: None,
        }
    }

    pub fn hosts(&self) -> usize {
        self.reports.len()
    }

    /// Takes one look at this host. A standstill counts once two looks in a row have found the same.
    /// Returns this host's report, if that has changed.
    pub fn look(&mut self, found: Option<Standstill>) -> Option<Option<Standstill>> {
        let report = found.clone().filter(|_| found == self.seen);
        self.seen = found;
        let old = std::mem::replace(&mut self.reports[self.own], report.clone());
        (old != report).then_some(report)
    }

    pub fn hear(&mut self, host: usize, report: Option<Standstill>) {
        self.reports[host] = report;
    }

    /// Whether every host stands still with nothing in flight.
    fn is_final(&self) -> bool {
        let moves = |of: usize, with: usize| self.reports[of].as_ref()?.moves.get(with);
        let is_empty = |from, to| {
            let ends = moves(from, to).zip(moves(to, from));
            ends.is_some_and(|(sender, taker)| sender.sent == taker.taken)
        };
        (0..self.hosts()).all(|from| (0..self.hosts()).all(|to| is_empty(from, to)))
    }

    /// The deadlock that the reports prove, in the same words on every host.
    pub fn deadlock(&self, run: &Run) -> Result<Option<Error>> {
        if !self.is_final() {
            return Ok(None);
        }
        let reports = self.reports.iter().flatten();
        let waits = Waits::from_iter(reports.flat_map(|report| report.waits.clone()));
        let mut awaited = waits.values().flat_map(|wait| wait.awaited());
        let is_closed = awaited.all(|seat| waits.contains_key(&seat));
        let first = waits.keys().min().filter(|_| is_closed);
        first.map(|&seat| describe(run, &waits, seat)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(moves: [(u64, u64); 2]) -> Option<Standstill> {
        Some(Standstill {
            waits: Waits::new(),
            moves: moves.map(|(sent, taken)| Moves { sent, taken }).into(),
        })
    }

    #[test]
    fn a_standstill_is_final_after_two_equal_looks_with_nothing_in_flight() {
        let mut all = Standstills::new(0, 2);
        let own = report([(0, 0), (5, 3)]);
        all.hear(1, report([(3, 5), (0, 0)]));
        assert!(all.look(own.clone()).is_none() && !all.is_final());
        assert!(all.look(own.clone()) == Some(own.clone()) && all.is_final());
        assert!(all.look(own).is_none() && all.is_final());
        for other in [report([(3, 4), (0, 0)]), report([(4, 5), (0, 0)]), None] {
            all.hear(1, other);
            assert!(!all.is_final());
        }
        all.hear(1, report([(3, 5), (0, 0)]));
        assert!(all.look(None) == Some(None) && !all.is_final());
    }
}
