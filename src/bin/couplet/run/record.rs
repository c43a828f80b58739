//! The record that a run leaves beside its logs. Every later release must open it.

use std::{
    fs,
    io::{BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use couplet::{Error, Filter, Origin, Period, Result, experiment::Experiment, observe::Usage};
use indexmap::IndexMap;
use numerics::{paths, staged};
use serde::{Deserialize, Serialize};

use super::balance::Load;
use crate::plot::MapImage;

pub const VERSION: u32 = 1;
const NAME: &str = "run.json";
/// Several times what the largest run leaves.
const LARGEST: u64 = 256 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct RunRecord {
    pub version: u32,
    /// The release that wrote it.
    pub couplet: String,
    pub run: String,
    pub experiment: String,
    pub host: String,
    /// When it was launched, in UTC.
    pub began: String,
    /// Wall time from the launch to the end.
    pub seconds: f64,
    /// Wall time from the end of registration to the end, or to the failure.
    pub elapsed: f64,
    pub failure: Option<String>,
    pub origin: Option<Origin>,
    /// `None` if the run never started.
    pub start_time: Option<f64>,
    /// The model time of its latest exchange.
    pub time: Option<f64>,
    /// Whether it had more tasks than cores.
    pub crowded: bool,
    pub components: Vec<RecordedComponent>,
    pub streams: Vec<RecordedStream>,
    pub budgets: Vec<RecordedBudget>,
    pub timeline: Vec<Moment>,
    pub maps: Vec<Map>,
}

#[derive(Serialize, Deserialize)]
pub struct RecordedComponent {
    pub name: String,
    /// By rank. A stored record of one host of several has none for the others' components.
    pub tasks: Vec<Usage>,
}

#[derive(Serialize, Deserialize)]
pub struct RecordedStream {
    pub field: String,
    pub from: String,
    pub to: Vec<String>,
    pub every: Period,
    pub reduction: Option<Filter>,
    pub bytes: u64,
    pub depth: usize,
}

/// JSON has null for a number that is not finite.
#[derive(Serialize, Deserialize)]
pub struct RecordedBudget {
    pub field: String,
    pub consumer: String,
    pub units: Option<String>,
    pub figures: IndexMap<String, Option<f64>>,
    pub relative_residual: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Moment {
    pub elapsed: f64,
    /// By component: its model time.
    pub times: Vec<Option<f64>>,
    /// By component: its mean task's seconds of computing, regridding and waiting so far.
    pub usage: Vec<[f64; 3]>,
}

/// The first level of a field's last sample, coarsely.
#[derive(Serialize, Deserialize)]
pub struct Map {
    pub field: String,
    pub note: String,
    pub units: Option<String>,
    /// Whether `x` and `y` are degrees.
    pub spherical: bool,
    pub x: [f64; 2],
    pub y: [f64; 2],
    pub columns: usize,
    /// Rows from the top, as little-endian `f32` in base 64.
    pub values: String,
}

impl Map {
    pub fn new(field: String, note: String, units: Option<String>, raster: &MapImage) -> Self {
        let bytes = raster
            .values
            .iter()
            .flat_map(|&it| (it as f32).to_le_bytes());
        Self {
            field,
            note,
            units,
            spherical: raster.spherical,
            x: raster.x,
            y: raster.y,
            columns: raster.columns,
            values: BASE64_STANDARD.encode(Vec::from_iter(bytes)),
        }
    }

    pub fn raster(&self) -> Result<MapImage> {
        let bytes = BASE64_STANDARD.decode(&self.values);
        let bytes = bytes.map_err(|cause| Error::invalid(cause.to_string()))?;
        let values = bytes.as_chunks().0.iter();
        Ok(MapImage {
            spherical: self.spherical,
            x: self.x,
            y: self.y,
            columns: self.columns,
            values: values.map(|&it| f32::from_le_bytes(it).into()).collect(),
        })
    }
}

impl RunRecord {
    pub fn loads(&self) -> Vec<Load> {
        let load =
            |component: &RecordedComponent| Load::new(&component.name, component.tasks.iter());
        self.components.iter().map(load).collect()
    }

    /// Puts the record in the folder of a run's logs.
    pub fn write(&self, logs: &Path) -> Result<()> {
        let write = || {
            fs::create_dir_all(logs)?;
            staged::write_with(&logs.join(NAME), |file| {
                let mut out = BufWriter::new(file);
                serde_json::to_writer(&mut out, self)?;
                out.write_all(b"\n").and_then(|()| out.flush())
            })
        };
        write()
            .map_err(|cause| Error::io(format_args!("write {}", logs.join(NAME).display()), cause))
    }

    /// Removes an earlier run's record, which would pass for this one's if its launcher were killed.
    pub fn remove(experiment: &Experiment) {
        // A folder that is at fault gets its warning when the new record is written.
        let _ = fs::remove_file(experiment.run.logs.clone().unwrap_or_default().join(NAME));
    }

    /// The record that `place` is, or holds, or holds in its `logs`.
    pub fn find(place: &Path) -> Result<PathBuf> {
        for path in [
            place.into(),
            place.join(NAME),
            place.join("logs").join(NAME),
        ] {
            let found = paths::metadata(&path)
                .map_err(|cause| Error::io(format_args!("read {}", path.display()), cause))?;
            if found.is_some_and(|it| it.is_file()) {
                return Ok(path);
            }
        }
        Err(Error::invalid(format!(
            "there is no {NAME} in {}. `couplet run` leaves it in the folder of the logs",
            place.display()
        )))
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct RecordHeader {
            version: u32,
        }
        let failed = |cause| Error::io(format_args!("read {}", path.display()), cause);
        let refused = |why: &dyn std::fmt::Display| {
            Error::invalid(format!("{} is not a run's record: {why}", path.display()))
        };
        let (mut file, mut bytes) = (fs::File::open(path).map_err(failed)?, Vec::new());
        if file.metadata().map_err(failed)?.len() > LARGEST {
            return Err(refused(&"it is larger than 256 MiB"));
        }
        file.read_to_end(&mut bytes).map_err(failed)?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let RecordHeader { version } = serde_json::from_slice(json).map_err(|it| refused(&it))?;
        if version > VERSION {
            return Err(Error::invalid(format!(
                "{} is a record of version {version}, and this program knows only up to {VERSION}. \
                 Use a newer release of Couplet",
                path.display()
            )));
        }
        serde_json::from_slice(json).map_err(|it| refused(&it))
    }
}
