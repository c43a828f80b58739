//! Records whose arrays tasks read where they lie, and the table that keeps each of them once.
//!
//! After its length, such a record has the number of its sections, their lengths, and the sections,
//! each padded to whole words.

use std::{
    os::unix::fs::FileExt,
    ptr::NonNull,
    sync::{
        Arc,
        atomic::Ordering::{AcqRel, Acquire, Relaxed},
    },
};

use memmap2::{Mmap, MmapOptions};
use rustix::fs::{FallocateFlags, fallocate};
use serde::de::DeserializeOwned;
use shm_layout::MAX_KEYS;

use super::{mapping::damaged, segment::Segment, signal::Signal, store::write_error};
use crate::{
    error::{Error, ErrorKind, Result, refuse},
    flat::{Flat, Packer, Plain, Unpacker},
    show,
};

const WORD: usize = 8;

impl Segment {
    /// The offset of the record with this key, which is 0 until it is written, and whether the
    /// caller is the first to `claim` it and must write it.
    pub fn entry(&self, key: u64, claim: bool) -> Result<(Signal<'_>, bool)> {
        let (before, from) = self.keyed.split_at(key as usize % MAX_KEYS);
        for entry in from.iter().chain(before) {
            let taken = match claim {
                true => entry.key.compare_exchange(0, key, AcqRel, Acquire),
                false => Err(entry.key.load(Acquire)),
            };
            match taken {
                Err(0) => return Err(damaged("a grid or a table of weights is unknown")),
                Err(other) if other != key => {}
                _ => return Ok((Signal::from(&entry.record), taken.is_ok())),
            }
        }
        refuse!(
            "a run can have at most {MAX_KEYS} different grids, parts of grids and weight files"
        );
    }

    /// Appends a value to be read in place, and returns its offset.
    pub fn append_packed(&self, packed: &Packer) -> Result<u64> {
        let lens = packed.sections().map(<[u8]>::len);
        let table = Vec::from_iter([lens.clone().count()].into_iter().chain(lens));
        self.append_words(
            [bytemuck::cast_slice(&table)]
                .into_iter()
                .chain(packed.sections()),
        )
    }

    /// Appends a record that is made of these pieces, each from the start of a word.
    pub fn append_words<'a>(&self, pieces: impl Iterator<Item = &'a [u8]> + Clone) -> Result<u64> {
        let padded = |piece: &[u8]| piece.len().next_multiple_of(WORD) as u64;
        let len: u64 = pieces.clone().map(padded).sum();
        let allotted = self
            .progress
            .data_len
            .fetch_add(len + 3 * WORD as u64, Relaxed);
        let offset = allotted.next_multiple_of(WORD as u64);
        let mut at = offset;
        let mut write = |piece: &[u8]| {
            let written = self.data.write_all_at(piece, at);
            at += padded(piece);
            written.map_err(|cause| write_error(&self.data, &self.data_dir, len, cause))
        };
        write(&len.to_le_bytes())?;
        for piece in pieces {
            write(piece)?;
        }
        // The file must reach past the last padding.
        write(&[0])?;
        Ok(offset)
    }

    /// Maps a record of [`Self::append_packed`].
    pub fn map_packed(&self, offset: u64) -> Result<MappedRecord> {
        let len = self.record_len(offset)?;
        let mut options = MmapOptions::new();
        // SAFETY: the record lies within the file, which never shrinks, and it was written in full
        // before its offset was published. No task writes to it again.
        let map = unsafe { options.offset(offset + 8).len(len).map(&self.data) };
        let map = map.map_err(|cause| {
            let len = show::bytes(len as u64);
            let message = format!("cannot map {len}: {cause}. Check `ulimit -v`");
            Error::new(ErrorKind::Memory, message)
        })?;
        let mut record = MappedRecord {
            map: Arc::new(map),
            values: 0..0,
            section: 0,
            at: 0,
        };
        record.at = record.word(0)?.saturating_add(1).saturating_mul(WORD);
        record.values = record.next_section()?;
        Ok(record)
    }

    /// Frees the pages of a record that no task will read again.
    pub fn discard(&self, offset: u64) -> Result<()> {
        let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        // A file system that makes no holes only keeps the memory.
        let _ = fallocate(
            &self.data,
            hole,
            offset + 8,
            self.record_len(offset)? as u64,
        );
        Ok(())
    }
}

/// A record in a read-only mapping, which lasts as long as any array from it.
pub(crate) struct MappedRecord {
    map: Arc<Mmap>,
    /// The encoded values that have not been read.
    values: std::ops::Range<usize>,
    /// The number and the start of the next section.
    section: usize,
    at: usize,
}

impl MappedRecord {
    /// All of it, to be copied to another host.
    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    fn word(&self, index: usize) -> Result<usize> {
        let word = self.map.as_chunks::<WORD>().0.get(index);
        Ok(usize::from_le_bytes(
            *word.ok_or_else(|| damaged("a record is cut short"))?,
        ))
    }

    fn next_section(&mut self) -> Result<std::ops::Range<usize>> {
        self.section += 1;
        let bytes = self.at..self.at.saturating_add(self.word(self.section)?);
        if self.section > self.word(0)? || bytes.end > self.map.len() {
            return Err(damaged("a record is cut short"));
        }
        self.at = bytes.end.next_multiple_of(WORD);
        Ok(bytes)
    }
}

impl Unpacker for MappedRecord {
    fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        let bytes = &self.map[self.values.clone()];
        let (value, rest) = postcard::take_from_bytes(bytes).map_err(damaged)?;
        self.values.start = self.values.end - rest.len();
        Ok(value)
    }

    fn array<T: Plain>(&mut self) -> Result<Flat<T>> {
        let section = self.next_section()?;
        let items = bytemuck::checked::try_cast_slice(&self.map[section]).map_err(damaged)?;
        Ok(Flat::new(MappedArray {
            items: NonNull::from(items),
            _map: self.map.clone(),
        }))
    }
}

/// An array in a mapping. Its alignment and values were checked once, and not at every use.
struct MappedArray<T> {
    items: NonNull<[T]>,
    _map: Arc<Mmap>,
}

// SAFETY: it is a shared reference to `T`s, and an `Arc`.
unsafe impl<T: Sync> Send for MappedArray<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for MappedArray<T> {}

impl<T> AsRef<[T]> for MappedArray<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: `items` was a valid slice of the mapping, which `_map` keeps and nobody writes.
        unsafe { self.items.as_ref() }
    }
}
