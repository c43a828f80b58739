//! What ties an archive's file to a checkpoint: a hash of each variable's records before it.
//!
//! Only values enter it, so equal runs write equal checkpoints, and a file may be compressed or renamed.

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::{
    checkpoint::{
        failed,
        format::{hex, read_json, write_json},
    },
    element::Element,
    error::{Error, Result},
    time::rounding,
};

/// The hash of a variable's records so far.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Digest(u64);

impl Digest {
    /// With one more record. All ways in which a float can be missing count as one, as in the file.
    #[must_use]
    pub fn with<T: Element>(self, values: &[T], missing: Option<f64>) -> Self {
        let mut hasher = Xxh3::with_seed(self.0);
        let (nan, missing) = (T::cast_f64(f64::NAN), missing.map(T::cast_f64));
        let is_gap = |value: T| value.to_f64().is_nan() || Some(value) == missing;
        let mut buffer = [nan; 1024];
        for chunk in values.chunks(buffer.len()) {
            for (plain, &value) in buffer.iter_mut().zip(chunk) {
                let gap = T::DTYPE.is_float() && is_gap(value);
                *plain = if gap { nan } else { value };
            }
            hasher.update(bytemuck::cast_slice(&buffer[..chunk.len()]));
        }
        Self(hasher.digest())
    }
}

/// The content of `COMPONENT.records.json` in a checkpoint.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct SavedDigests {
    /// The time of the first get that belongs in the file.
    pub begun: f64,
    pub variables: BTreeMap<String, String>,
}

impl SavedDigests {
    pub fn new(begun: f64, names: &[String], digests: &[Digest]) -> Self {
        let digests = digests.iter().map(|digest| hex(digest.0));
        Self {
            begun,
            variables: names.iter().cloned().zip(digests).collect(),
        }
    }

    /// `None` if the checkpoint is of version 1, or of a run without this archive.
    pub fn read(checkpoint: &Path, component: &str) -> Result<Option<Self>> {
        let name = file_name(component);
        let path = checkpoint.join(&name);
        let unknown = |cause| Error::io(format_args!("look for {}", path.display()), cause);
        let exists = path.try_exists().map_err(unknown)?;
        exists.then(|| read_json(checkpoint, &name)).transpose()
    }
}

fn file_name(component: &str) -> String {
    format!("{component}.records.json")
}

/// The digests that checkpoints to come may need. A variable can be several checkpoints ahead.
pub struct DigestLog {
    component: String,
    begun: f64,
    names: Vec<String>,
    /// By variable: its digest at the latest checkpoint, or at the start.
    saved: Vec<Digest>,
    /// By variable: the time of each get since, and the digest with its record.
    since: Vec<VecDeque<(f64, Digest)>>,
}

impl DigestLog {
    pub fn new(component: &str, begun: f64, names: Vec<String>, saved: Vec<Digest>) -> Self {
        Self {
            component: component.to_owned(),
            begun,
            since: vec![VecDeque::new(); names.len()],
            names,
            saved,
        }
    }

    /// Enters the record that was got at `time`.
    pub fn add<T: Element>(
        &mut self,
        variable: usize,
        time: f64,
        values: &[T],
        missing: Option<f64>,
    ) {
        let since = &mut self.since[variable];
        let before = since.back().map_or(self.saved[variable], |last| last.1);
        since.push_back((time, before.with(values, missing)));
    }

    /// Writes the digests of the records before `time` into the folder of its checkpoint.
    pub fn save(&mut self, time: f64, folder: &Path) -> Result<()> {
        for (saved, since) in self.saved.iter_mut().zip(&mut self.since) {
            let earlier = since.partition_point(|(got, _)| *got < time - rounding(time));
            *saved = since
                .drain(..earlier)
                .next_back()
                .map_or(*saved, |last| last.1);
        }
        let path = folder.join(file_name(&self.component));
        let content = SavedDigests::new(self.begun, &self.names, &self.saved);
        write_json(&path, &content).map_err(failed(&path))
    }
}
