//! Makes a task's senders and receivers from the entries, and declares their fields to the core.

use std::{collections::HashMap, rc::Rc};

use couplet::{Component, Produce, Result};
use couplet_namcouple::{Entry, Namcouple, Status};
use session::{overlaps::tile, totals::TaskTable};

use super::{
    check::Check,
    clock::{Clock, Group},
    conserve::{self, Corrector, Integrator},
    receiver::{Inflow, Receiver},
    sender::{Observers, Outflow, Sender},
    window::Window,
};
use crate::{
    census::{Census, Direction, Party},
    files::{History, Log, Placement, Restart, RunLock, SavedWindow, read_record},
    route::{Route, Router, own_shape},
};

/// By the name of the variable.
#[derive(Default)]
pub struct Connections {
    pub senders: HashMap<String, Vec<Sender>>,
    pub receivers: HashMap<String, Receiver>,
}

pub struct Connector<'a> {
    pub task: &'a mut Component,
    pub namcouple: &'a Namcouple,
    pub census: &'a Census,
    pub lock: &'a Rc<RunLock>,
    pub log: &'a Rc<Log>,
}

/// What both ends of a field that goes from model to model agree on.
struct Link<'a> {
    source: &'a Party<'a>,
    route: Route,
    /// The field's name in the core.
    name: String,
    options: Produce,
}

impl Link<'_> {
    /// The core's name for the array that goes with a link's weight of this index.
    fn array_name(name: &str, index: usize) -> String {
        match index {
            0 => name.to_owned(),
            _ => format!("{name} (fld{})", index + 1),
        }
    }

    fn source_integrals(&self) -> TaskTable {
        conserve::table(format!("{} (integral sent)", self.name), self.source)
    }
}

impl Connector<'_> {
    /// Faults go to the core, whose `start` reports those of all tasks at once.
    pub fn connect(mut self) -> Connections {
        let (mut connections, mut router) = (Connections::default(), Router::default());
        for entry in &self.namcouple.entries {
            let (entry, groups) = (Rc::new(entry.clone()), <[Group; 2]>::default());
            for member in 0..entry.source.fields.len() {
                let (outflow, inflow) = self.flows(&mut router, &entry, member);
                let (source, target) = (&entry.source.fields[member], &entry.target.fields[member]);
                if entry.status != Status::Input {
                    connections
                        .senders
                        .entry(source.clone())
                        .or_default()
                        .push(Sender {
                            entry: entry.clone(),
                            clock: Clock::for_puts(&entry, self.namcouple.runtime),
                            group: groups[0].clone(),
                            outflow,
                        });
                }
                if entry.status != Status::Output {
                    let receiver = Receiver {
                        entry: entry.clone(),
                        clock: Clock::for_gets(&entry, self.namcouple.runtime),
                        group: groups[1].clone(),
                        is_bundle: (self.census.party(target, Direction::In))
                            .is_ok_and(|it| it.bundle > 1),
                        inflow,
                        doubles: Vec::new(),
                    };
                    connections.receivers.insert(target.clone(), receiver);
                }
            }
        }
        connections
    }

    fn note<T>(&mut self, entry: &Entry, outcome: Result<T>) -> Option<T> {
        let note = |error| {
            self.task
                .fault(format_args!("namcouple, line {}: {error}", entry.line))
        };
        outcome.map_err(note).ok()
    }

    /// This task's parts in one field of an entry.
    fn flows(
        &mut self,
        router: &mut Router,
        entry: &Entry,
        member: usize,
    ) -> (Option<Outflow>, Option<Inflow>) {
        let census = self.census;
        // The core lists a fault once for each component that reports it, so only one does.
        let mut party = |wanted: bool, field, direction| match wanted
            .then(|| census.party(field, direction))?
        {
            party if census.is_first() => self.note(entry, party),
            party => party.ok(),
        };
        let source = party(
            entry.status != Status::Input,
            &entry.source.fields[member],
            Direction::Out,
        );
        let target = party(
            entry.status != Status::Output,
            &entry.target.fields[member],
            Direction::In,
        );
        let link = match (&source, &target) {
            (Some(source), Some(target)) if target.place().is_some() => {
                let link = self.link(router, entry, source, target);
                self.note(entry, link)
            }
            (Some(source), Some(target)) if source.place().is_some() => {
                self.link(router, entry, source, target).ok()
            }
            _ => None,
        };
        if link.is_none() && entry.is_exchanged() {
            return (None, None);
        }
        let outflow = source.as_ref().and_then(|source| {
            let outflow = self.outflow(entry, member, source, link.as_ref());
            self.note(entry, outflow).flatten()
        });
        let inflow = target.as_ref().and_then(|target| {
            let inflow = self.inflow(entry, target, link.as_ref());
            self.note(entry, inflow).flatten()
        });
        (outflow, inflow)
    }

    fn link<'p>(
        &mut self,
        router: &mut Router,
        entry: &Entry,
        source: &'p Party,
        target: &Party,
    ) -> Result<Link<'p>> {
        let entries = self.namcouple.entries.iter().filter(|it| it.is_exchanged());
        let sources = entries.clone().flat_map(|it| &it.source.fields);
        let name = match sources.filter(|it| *it == source.field).count() {
            1 => source.field.to_owned(),
            _ => format!("{} (to {})", source.field, target.field),
        };
        // Models need not make their calls in the order of the times that those serve, so no fixed
        // number of slots suits them all. But a source that nothing holds back would fill a ring
        // that grows. That one gets fixed slots, and more of them than OASIS's single buffer.
        let elastic = self
            .census
            .leads(self.namcouple, target.component, source.component)
            || entries.clone().any(|it| it.lag < 0);
        let route = router.route(self.namcouple, entry, [source, target])?;
        if let (None, Some(method), Some(0)) = (&route.weights, entry.interpolation, target.place())
            && target.field == entry.target.fields[0]
        {
            let (line, files) = (entry.line, entry.weight_files().join(" or "));
            crate::files::tell(format_args!(
                "namcouple, line {line}: there is no {files}, so Couplet's {method} makes the weights"
            ));
        }
        Ok(Link {
            source,
            route,
            name,
            options: Produce::new().every(entry.period as f64).elastic(elastic),
        })
    }

    fn history(&self, entry: &Entry, party: &Party) -> Result<Option<History>> {
        let written = matches!(entry.status, Status::ExportedAndWritten | Status::Output);
        let history = || History::new(&party.variables(), party.component, entry.number);
        written.then(history).transpose()
    }

    fn outflow(
        &mut self,
        entry: &Entry,
        member: usize,
        party: &Party,
        link: Option<&Link>,
    ) -> Result<Option<Outflow>> {
        let (Some(place), Some(ownership)) = (party.place(), party.ownership()) else {
            return Ok(None);
        };
        let shape = link.map_or_else(
            || own_shape(&entry.source, party),
            |it| Ok(it.route.shapes[0]),
        )?;
        let at = Placement { shape, ownership };
        let bundles = entry
            .source
            .fields
            .iter()
            .map(|it| self.census.party(it, Direction::Out));
        let bundles = Vec::from_iter(bundles.map(|party| party.map_or(0, |party| party.bundle)));
        let members = [bundles[..member].iter().sum(), bundles.iter().sum()];
        let restart = Restart::new(entry, party.variables(), members, at.clone());
        let first = (entry.lag > 0 && link.is_some())
            .then(|| restart.read_field(self.namcouple.restart_optional));
        let window = entry
            .reduction
            .map_or(Ok(SavedWindow::default()), |_| restart.read_window())?;
        let mut outflow = Outflow {
            window: Window::new(entry.reduction, window),
            restart,
            producers: Vec::new(),
            weights: link.and_then(|link| link.route.weights.clone()),
            first: first.transpose()?,
            len: at.ownership.cells.len() * party.bundle,
            scratch: Vec::new(),
            observers: Observers {
                at: at.clone(),
                lock: self.lock.clone(),
                log: self.log.clone(),
                history: self.history(entry, party)?,
                check: None,
                integrator: None,
            },
        };
        let Some(link) = link else {
            return Ok(Some(outflow));
        };
        let (task, grid) = (&mut *self.task, &link.route.grids[0]);
        let options = link.options.clone().tile(tile(&at.ownership.owned, grid));
        for index in 0..link.route.columns.len() {
            let name = Link::array_name(&link.name, index);
            outflow
                .producers
                .push(task.produce(&name, grid, options.clone())?);
        }
        if entry.source.check {
            let name = format!("{} (CHECKIN)", link.name);
            outflow.observers.check = Some(Check::new(task, name, party, place, &link.options)?);
        }
        if entry.conserve.is_some() {
            let (table, cells) = (link.source_integrals(), (&*entry.source.grid, &at));
            outflow.observers.integrator =
                Some(Integrator::new(task, &table, cells, place, &link.options)?);
        }
        Ok(Some(outflow))
    }

    fn inflow(
        &mut self,
        entry: &Entry,
        party: &Party,
        link: Option<&Link>,
    ) -> Result<Option<Inflow>> {
        let (Some(place), Some(ownership)) = (party.place(), party.ownership()) else {
            return Ok(None);
        };
        let shape = link.map_or_else(
            || own_shape(&entry.target, party),
            |it| Ok(it.route.shapes[1]),
        )?;
        let at = Placement { shape, ownership };
        let mut inflow = Inflow {
            at: at.clone(),
            lock: self.lock.clone(),
            log: self.log.clone(),
            variables: party.variables(),
            consumers: Vec::new(),
            corrector: None,
            check: None,
            history: self.history(entry, party)?,
            scratch: Vec::new(),
        };
        let Some(link) = link else {
            // A bad input file is found now, together with all other faults.
            read_record(&entry.file, &inflow.variables, 0, &at)?;
            return Ok(Some(inflow));
        };
        let (task, grid) = (&mut *self.task, &link.route.grids[1]);
        let tile = tile(&at.ownership.cells, grid);
        for (index, options) in link.route.columns.iter().enumerate() {
            // A source that is missing has a fault of its own, which needs no echo here.
            let options = options.clone().optional(true).depth(1).tile(tile.clone());
            let options = options.field(Link::array_name(&link.name, index));
            let name = Link::array_name(party.field, index);
            inflow.consumers.push(task.consume(&name, grid, options)?);
        }
        if entry.target.check {
            let name = format!("{} (CHECKOUT)", party.field);
            inflow.check = Some(Check::new(task, name, party, place, &link.options)?);
        }
        if let Some(method) = entry.conserve {
            let table = conserve::table(format!("{} (integral remapped)", party.field), party);
            let cells = (&*entry.target.grid, &at);
            inflow.corrector = Some(Corrector {
                method,
                integrator: Integrator::new(task, &table, cells, place, &link.options)?,
                tables: [link.source_integrals().reader(task)?, table.reader(task)?],
            });
        }
        Ok(Some(inflow))
    }
}
