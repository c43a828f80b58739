//! The files of a checkpoint.
//!
//! `manifest.json` lists all files. Each task has a `COMPONENT.RANK.part.json`, which says where the
//! pieces of its `COMPONENT.RANK.part.bin` belong in the whole grid. Numbers there are little-endian.
//!
//! Version 2 has all that version 1 has. It adds files in subfolders to the manifest, the options in
//! [`OPTIONS_SINCE_2`] to its configuration, and the archives' digests.

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs::{self, File},
    io::Write,
    path::Path,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    error::{Error, ErrorKind, Result},
    plan::Configuration,
    show,
};

pub(super) const VERSION: u32 = 2;
/// The options that version 1 did not record, and that a restart from it cannot compare.
const OPTIONS_SINCE_2: [&str; 1] = ["vector"];
pub(crate) const MANIFEST: &str = "manifest.json";
pub(crate) const INDEX: &str = ".part.json";
pub(crate) const DATA: &str = ".part.bin";

const _: () = assert!(
    cfg!(target_endian = "little"),
    "checkpoints hold arrays as they lie in memory"
);

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The format's version, which is stored in the envelope.
    #[serde(skip)]
    pub version: u32,
    pub time: f64,
    pub(crate) configuration: Configuration,
    /// The length of every other file in the folder and below it, the models' own included.
    pub(crate) files: BTreeMap<String, u64>,
}

/// One task's part.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct PartIndex {
    pub component: String,
    /// The same as in the manifest, so that a part of another checkpoint is noticed.
    pub time: f64,
    pub tiles: Vec<SavedTile>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedTile {
    pub field: String,
    /// Its cells in the order in which they are stored: a first global index and a count each.
    pub cells: Vec<[usize; 2]>,
    pub items: Vec<Item>,
    /// By budget: the samples in flight, with the bits of their integrals.
    pub in_flight: BTreeMap<String, Vec<[u64; 2]>>,
}

/// A sample or an open window.
#[derive(Serialize, Deserialize)]
pub(crate) struct Item {
    pub stream: String,
    /// `None` for the open window.
    pub sample: Option<u64>,
    pub offset: u64,
    /// It is stored as arrays one after another, with this many bytes for each cell.
    pub widths: Vec<usize>,
    pub xxh3: String,
}

pub(crate) fn hex(checksum: u64) -> String {
    format!("{checksum:016x}")
}

/// What every JSON file of a checkpoint looks like, in any version.
#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    couplet_checkpoint: u32,
    /// Of the text of `content`.
    xxh3: String,
    #[serde(borrow)]
    content: &'a RawValue,
}

/// Writes a JSON file, which appears only when it is whole and on the disk.
pub(crate) fn write_json(path: &Path, content: &impl Serialize) -> std::io::Result<()> {
    let content = serde_json::value::to_raw_value(content)?;
    let envelope = Envelope {
        couplet_checkpoint: VERSION,
        xxh3: hex(xxh3_64(content.get().as_bytes())),
        content: &content,
    };
    let draft = path.with_extension("draft");
    let mut file = File::create(&draft)?;
    file.write_all(&serde_json::to_vec(&envelope)?)?;
    file.sync_all()?;
    fs::rename(draft, path)
}

pub(crate) fn read_json<T: DeserializeOwned>(dir: &Path, name: &str) -> Result<T> {
    read_with_version(dir, name).map(|(content, _)| content)
}

fn read_with_version<T: DeserializeOwned>(dir: &Path, name: &str) -> Result<(T, u32)> {
    let damaged = |cause: &dyn Display| refusal(dir, format_args!("{name} is damaged: {cause}"));
    let text =
        fs::read(dir.join(name)).map_err(|cause| refusal(dir, format_args!("{name}: {cause}")))?;
    let envelope: Envelope<'_> = serde_json::from_slice(&text).map_err(|cause| damaged(&cause))?;
    let version = envelope.couplet_checkpoint;
    if !(1..=VERSION).contains(&version) {
        return Err(refusal(
            dir,
            format_args!("it has format version {version}, and this release reads 1 to {VERSION}"),
        ));
    }
    if envelope.xxh3 != hex(xxh3_64(envelope.content.get().as_bytes())) {
        return Err(damaged(&"its checksum is wrong"));
    }
    let content = serde_json::from_str(envelope.content.get()).map_err(|cause| damaged(&cause))?;
    Ok((content, version))
}

pub(crate) fn refusal(dir: &Path, reason: impl Display) -> Error {
    Error::new(
        ErrorKind::Checkpoint,
        format!("cannot restart from {}: {reason}", dir.display()),
    )
}

impl Manifest {
    pub fn read(dir: &Path) -> Result<Self> {
        if dir.join(MANIFEST).exists() {
            let (manifest, version) = read_with_version(dir, MANIFEST)?;
            return Ok(Self {
                version,
                ..manifest
            });
        }
        let nearby = [Some(dir), dir.parent()]
            .into_iter()
            .flatten()
            .flat_map(fs::read_dir);
        let nearby = nearby.flatten().flatten().map(|entry| entry.path());
        let mut whole: Vec<_> = nearby
            .filter(|path| read_json::<Self>(path, MANIFEST).is_ok())
            .collect();
        whole.sort_by_key(|path| std::cmp::Reverse((path.as_os_str().len(), path.clone())));
        let mut reason = match dir.is_dir() {
            true => format!("it has no {MANIFEST}, so it is incomplete or no checkpoint"),
            false => "there is no such folder".to_owned(),
        };
        if !whole.is_empty() {
            reason += &format!(
                ". Whole checkpoints: {}",
                show::list(whole.iter().map(|path| path.display()))
            );
        }
        Err(refusal(dir, reason))
    }

    /// Refuses a checkpoint that lacks a file, or a part of one.
    pub fn check_files(&self, dir: &Path) -> Result<()> {
        for (name, &written) in &self.files {
            let found = fs::metadata(dir.join(name)).map(|metadata| metadata.len());
            let reason = match found {
                Ok(found) if found == written => continue,
                Ok(found) => {
                    format!("{name} is damaged: it has {found} bytes, and {written} were written")
                }
                Err(cause) => format!("it is incomplete: {name}: {cause}"),
            };
            return Err(refusal(dir, reason));
        }
        Ok(())
    }

    /// Refuses a checkpoint that is not whole, or is not of a run like this one.
    pub fn verify(&self, dir: &Path, configuration: &Configuration) -> Result<()> {
        self.check_files(dir)?;
        let changes = match self.version {
            1 => (configuration.without(&OPTIONS_SINCE_2))
                .changes_from(&self.configuration.with_outputs_guessed()),
            _ => configuration.changes_from(&self.configuration),
        };
        match changes {
            changes if changes.is_empty() => Ok(()),
            changes => Err(refusal(
                dir,
                format_args!(
                    "it is from another configuration:\n  - {}",
                    changes.join("\n  - ")
                ),
            )),
        }
    }
}
