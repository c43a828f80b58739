//! The cells of a listed tile, in the order of the task's array and in that of the grid.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::{
    error::Result,
    flat::{Flat, Packer, Unpacker},
};

/// An entry that stands for no cell.
pub(super) const HOLE: usize = usize::MAX;

/// A list of cells. Comparing and hashing it take no time that grows with its length.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Entries", into = "Entries")]
pub(super) struct CellList {
    pub entries: Flat<usize>,
    /// Entries that count up by one: the first cell, its position, and their number. By first cell.
    pub stretches: Flat<[usize; 3]>,
    pub facts: ListFacts,
}

/// What is worked out once about a list.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct ListFacts {
    hash: u128,
    pub holes: usize,
    pub highest: Option<usize>,
    /// The lowest cell that it has more than once.
    pub repeated: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Entries {
    cells: Vec<usize>,
}

impl From<Entries> for CellList {
    fn from(Entries { cells }: Entries) -> Self {
        Self::new(cells)
    }
}

impl From<CellList> for Entries {
    fn from(list: CellList) -> Self {
        let cells = list.entries.to_vec();
        Self { cells }
    }
}

impl CellList {
    pub fn new(entries: Vec<usize>) -> Self {
        let (mut stretches, mut position, mut holes) = (Vec::new(), 0, 0);
        for stretch in entries.chunk_by(|&a, &b| follows(a, b)) {
            match stretch[0] {
                HOLE => holes += 1,
                first => stretches.push([first, position, stretch.len()]),
            }
            position += stretch.len();
        }
        stretches.sort_unstable();
        let overlap = stretches.windows(2).find(|s| s[1][0] < s[0][0] + s[0][2]);
        let facts = ListFacts {
            hash: xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(&entries)),
            holes,
            highest: stretches.iter().map(|&[cell, _, len]| cell + len - 1).max(),
            repeated: overlap.map(|pair| pair[1][0]),
        };
        Self {
            entries: entries.into(),
            stretches: stretches.into(),
            facts,
        }
    }

    pub fn pack(&self, packer: &mut Packer) {
        packer.value(&self.facts);
        packer.array(&self.entries);
        packer.array(&self.stretches);
    }

    pub fn unpack(packed: &mut impl Unpacker) -> Result<Self> {
        Ok(Self {
            facts: packed.value()?,
            entries: packed.array()?,
            stretches: packed.array()?,
        })
    }

    /// Visits those of the `rising` cells that a list without repeats has: each one's position
    /// there, and here.
    pub fn find(&self, rising: &[u32], mut visit: impl FnMut(usize, usize)) {
        let (mut at, mut stretches) = (0, &self.stretches[..]);
        while let (Some(&cell), Some(&[first, position, len])) = (rising.get(at), stretches.first())
        {
            let cell = cell as usize;
            if cell < first {
                at += gallop(&rising[at..], |&cell| (cell as usize) < first);
            } else if cell >= first + len {
                stretches = &stretches[gallop(stretches, |s| s[0] + s[2] <= cell)..];
            } else {
                visit(at, position + cell - first);
                at += 1;
            }
        }
    }
}

/// Whether two entries are cells that lie one after the other in the grid.
pub(super) fn follows(entry: usize, next: usize) -> bool {
    next != HOLE && entry.checked_add(1) == Some(next)
}

/// A binary search for the first item that is not `before`, quickest if that comes early.
pub(super) fn gallop<T>(items: &[T], before: impl Fn(&T) -> bool) -> usize {
    let mut end = 1;
    while end < items.len() && before(&items[end]) {
        end *= 2;
    }
    end / 2 + items[end / 2..end.min(items.len())].partition_point(before)
}

impl PartialEq for CellList {
    fn eq(&self, other: &Self) -> bool {
        self.facts.hash == other.facts.hash
    }
}

impl Eq for CellList {}

impl Hash for CellList {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.facts.hash.hash(state);
    }
}
