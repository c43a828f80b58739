//! Writing a task's rings and open windows into a checkpoint.

use std::{collections::BTreeMap, fs::File, io::Write};

use xxhash_rust::xxh3::Xxh3;

use super::{Inlet, Outlet, StreamWriter};
use crate::{
    checkpoint::{
        CheckpointWriter, Memo, OwnState, Published, failed,
        format::{Item, SavedTile, hex},
    },
    error::Result,
    plan::Configuration,
    run::budget::{Account, Accounts},
    time::Demand,
};

/// One task's part of one checkpoint, while it is being written.
pub(crate) struct PartWriter {
    pub time: f64,
    tiles: Vec<SavedTile>,
    /// The file of its arrays, once there are any.
    data: Option<File>,
    written: u64,
    /// As they stood at that time.
    accounts: Accounts,
}

impl Outlet {
    /// The budgets that this outlet enters, and its share of each so far.
    pub fn accounts(&self) -> impl Iterator<Item = (usize, Account)> {
        (self.ledgers.iter()).map(|ledger| (ledger.budget, ledger.account.clone()))
    }
}

impl PartWriter {
    pub fn new(time: f64) -> Self {
        Self {
            time,
            tiles: Vec::new(),
            data: None,
            written: 0,
            accounts: Accounts::new(),
        }
    }

    /// Takes note of an inlet that has made all its gets before the time, and no other.
    pub fn add_inlet(&mut self, inlet: &Inlet) {
        self.accounts.extend(inlet.accounts());
    }

    /// Saves an outlet's open windows, and the samples that a get at or after the time needs.
    pub fn add_outlet(
        &mut self,
        folder: &CheckpointWriter,
        field: &str,
        outlet: &mut Outlet,
    ) -> Result<()> {
        self.accounts.extend(outlet.accounts());
        let time = self.time;
        let lowest = |demand: &Demand| demand.lowest(demand.gets.first_from(time));
        let (cells, next) = (outlet.cells, outlet.timeline.next());
        let mut items = Vec::new();
        for output in outlet.streams.iter_mut().filter(|_| cells > 0) {
            let (stream, lowest) = (
                stream_name(output),
                output.demands.iter().map(lowest).min().unwrap_or(0),
            );
            for (sample, slot) in output.writer.held().filter(|(sample, _)| *sample >= lowest) {
                let columns = output.format.spans(cells).map(|span| &slot[span]);
                items.push(self.write(folder, &stream, Some(sample), &columns, cells)?);
            }
            let demand = &output.demands[0];
            // A field that was closed earlier has a window that will never be completed.
            if let Some(window) = &mut output.window
                && outlet.timeline.calls_before(time) == 0
                && demand
                    .destination(next)
                    .is_some_and(|get| *demand.window(get as i64).start() < next)
            {
                let columns = window.columns().map(|column| &*column);
                items.push(self.write(folder, &stream, None, &columns, cells)?);
            }
        }
        let in_flight = BTreeMap::from_iter(outlet.ledgers.iter().map(|ledger| {
            let entries = ledger.account.in_flight.range(lowest(&ledger.demand)..);
            (
                ledger.key.clone(),
                entries
                    .map(|(sample, sum)| [*sample, sum.value().to_bits()])
                    .collect(),
            )
        }));
        if !items.is_empty() || !in_flight.is_empty() {
            let cells = outlet
                .tile
                .runs(&outlet.grid)
                .map(|run| [run.global, run.len])
                .collect();
            self.tiles.push(SavedTile {
                field: field.to_owned(),
                cells,
                items,
                in_flight,
            });
        }
        Ok(())
    }

    fn write(
        &mut self,
        folder: &CheckpointWriter,
        stream: &str,
        sample: Option<u64>,
        columns: &[&[u8]],
        cells: usize,
    ) -> Result<Item> {
        let path = folder.data_file(self.time)?;
        let file = match &mut self.data {
            Some(file) => file,
            none => none.insert(File::create(&path).map_err(failed(&path))?),
        };
        let (offset, mut checksum) = (self.written, Xxh3::new());
        for column in columns {
            file.write_all(column).map_err(failed(&path))?;
            checksum.update(column);
            self.written += column.len() as u64;
        }
        Ok(Item {
            stream: stream.to_owned(),
            sample,
            offset,
            widths: columns.iter().map(|column| column.len() / cells).collect(),
            xxh3: hex(checksum.digest()),
        })
    }

    /// Hands the part in. See [`CheckpointWriter::hand_in`].
    pub fn complete(
        self,
        folder: &CheckpointWriter,
        own_state: OwnState,
        tasks: usize,
        configuration: impl FnOnce() -> Result<Configuration>,
    ) -> Result<Option<Published<Accounts>>> {
        // A write that failed late is reported only to the descriptor that made it.
        if let Some(data) = self.data {
            data.sync_all()
                .map_err(failed(&folder.data_file(self.time)?))?;
        }
        let memo = Memo {
            component: folder.component.clone(),
            own_state,
            accounts: self.accounts,
        };
        folder.hand_in(self.time, self.tiles, &memo, tasks, configuration)
    }
}

/// What checkpoints call a stream.
pub(super) fn stream_name(output: &StreamWriter) -> String {
    match output.demands.first().filter(|_| output.window.is_some()) {
        Some(demand) => {
            let lag = match demand.sends.fixed() {
                Some(step) => demand.lag / step,
                None => demand.lag.min(1),
            };
            format!(
                "{} every {}, {lag} steps behind",
                demand.filter,
                demand.gets.period()
            )
        }
        None => "unfiltered".to_owned(),
    }
}
