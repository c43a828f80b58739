//! What is exchanged, by how many tasks, and how it is split among them.

use std::{fmt, ops::Range, str::FromStr};

use bytesize::{ByteSize, GIB, KIB, MIB};
use serde::Serialize;
use shm_layout::MAX_TASKS;

pub const MAX_FIELDS: u64 = 1000;
const MAX_BYTES: u64 = 8 * GIB;
const MAX_COLUMNS: usize = 1024;

/// The tasks of the two components. The first component starts each step, and the second answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Tasks {
    pub starters: usize,
    pub answerers: usize,
}

/// A task's place in its component.
pub struct Placing {
    pub answers: bool,
    pub rank: usize,
    pub tasks: usize,
}

impl Tasks {
    /// Beyond a pair the two sides differ, so that their tiles do not line up.
    pub fn split(count: usize) -> Self {
        let starters = (count / 2 + 1).min(count - 1);
        Self {
            starters,
            answerers: count - starters,
        }
    }

    /// A pair, all cores, and powers of four between them.
    pub fn up_to(cores: usize) -> Vec<Self> {
        let cores = cores.clamp(2, MAX_TASKS);
        let powers = (0..).map(|power| 2 << (2 * power));
        let fewer = powers.take_while(|&count| count < cores && (count == 2 || 2 * count <= cores));
        fewer.chain([cores]).map(Self::split).collect()
    }

    pub fn count(self) -> usize {
        self.starters + self.answerers
    }

    pub fn side_of(self, seat: usize) -> Placing {
        let answers = seat >= self.starters;
        Placing {
            answers,
            rank: if answers { seat - self.starters } else { seat },
            tasks: if answers {
                self.answerers
            } else {
                self.starters
            },
        }
    }
}

impl FromStr for Tasks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<u16>().ok().map(usize::from);
        let tasks = match text.split_once(['x', 'X', '×']) {
            Some((first, second)) => {
                (number(first).zip(number(second))).map(|(starters, answerers)| Self {
                    starters,
                    answerers,
                })
            }
            None => number(text).filter(|&count| count >= 2).map(Self::split),
        };
        let possible = |it: &Self| it.starters.min(it.answerers) > 0 && it.count() <= MAX_TASKS;
        tasks.filter(possible).ok_or_else(|| {
            format!("give 2 to {MAX_TASKS} tasks in all, as a number or for each side, as in 4x3")
        })
    }
}

impl fmt::Display for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count() {
            2 => write!(f, "2 tasks"),
            count => write!(f, "{count} tasks, {} × {}", self.starters, self.answerers),
        }
    }
}

/// Reads the size of a field, and rounds it up to whole values, or beyond 1 MiB to whole rows.
pub fn parse_size(text: &str) -> Result<u64, String> {
    match text.trim().parse::<ByteSize>().map(|size| size.as_u64()) {
        Ok(bytes @ 1..=MIB) => Ok(bytes.next_multiple_of(8)),
        Ok(bytes @ 1..=MAX_BYTES) => Ok(bytes.next_multiple_of(8 * MAX_COLUMNS as u64)),
        _ => Err(format!(
            "give a size from 8B to {}, such as 64B, 32KiB or 8MiB",
            size(MAX_BYTES).replace(' ', "")
        )),
    }
}

/// A size, without a fraction that is zero.
pub fn size(bytes: u64) -> String {
    numerics::show::bytes(bytes).replace(".0 ", " ")
}

/// What one component hands to the other in a step: so many fields, each of so many bytes over all
/// of its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Payload {
    pub fields: usize,
    pub bytes: u64,
}

impl Payload {
    /// Every combination of what the user chose, with defaults for the rest, in ascending order.
    pub fn chosen(sizes: &[u64], fields: &[u64], tasks: Tasks) -> Vec<Self> {
        let is_pair = tasks.count() == 2;
        let load = |fields: u64, bytes| Self {
            fields: fields as usize,
            bytes,
        };
        let mut loads = Vec::new();
        if is_pair && sizes.is_empty() && fields.is_empty() {
            // A coupled model's surface fields: 144 KiB is a grid of 192 × 96.
            loads = vec![load(30, 32 * KIB), load(30, 144 * KIB)];
        }
        let sizes = match sizes {
            [] if is_pair => &[
                64,
                512,
                4 * KIB,
                32 * KIB,
                256 * KIB,
                MIB,
                8 * MIB,
                64 * MIB,
            ][..],
            [] => &[MIB, 64 * MIB],
            chosen => chosen,
        };
        for &fields in if fields.is_empty() { &[1] } else { fields } {
            loads.extend(sizes.iter().map(|&bytes| load(fields, bytes)));
        }
        loads.sort();
        loads.dedup();
        loads
    }

    pub fn total(self) -> u64 {
        self.bytes * self.fields as u64
    }
}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fields {
            1 => write!(f, "{}", size(self.bytes)),
            fields => write!(f, "{fields} × {}", size(self.bytes)),
        }
    }
}

/// A load on a grid, which each component splits into bands of rows.
#[derive(Clone, Copy)]
pub struct Banding {
    pub columns: usize,
    pub rows: usize,
    pub fields: usize,
    pub tasks: Tasks,
}

impl Banding {
    /// `None` if some task would be left without a value.
    pub fn new(load: Payload, tasks: Tasks) -> Option<Self> {
        let values = load.bytes as usize / 8;
        let most = tasks.starters.max(tasks.answerers);
        // With several rows to a task, the bands are nearly equal.
        let rows_wanted = if most == 1 { 1 } else { 8 * most };
        let widest = (values / rows_wanted).clamp(1, MAX_COLUMNS);
        let columns = (1..=widest).rfind(|&columns| values.is_multiple_of(columns))?;
        (values >= most).then_some(Self {
            columns,
            rows: values / columns,
            fields: load.fields,
            tasks,
        })
    }

    /// The indices of a field's values that a task holds.
    pub fn band(self, seat: usize) -> Range<usize> {
        let side = self.tasks.side_of(seat);
        let start = |rank: usize| self.rows * rank / side.tasks * self.columns;
        start(side.rank)..start(side.rank + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_tasks_go_from_a_pair_to_all_cores_in_a_few_steps() {
        let counts = |cores| Vec::from_iter(Tasks::up_to(cores).into_iter().map(Tasks::count));
        assert_eq!([counts(1), counts(2)], [[2], [2]]);
        assert_eq!(counts(3), [2, 3]);
        assert_eq!(counts(48), [2, 8, 48]);
        assert_eq!(counts(256), [2, 8, 32, 128, 256]);
    }

    #[test]
    fn tasks_and_sizes_are_read_or_refused() {
        let tasks = |text: &str| text.parse::<Tasks>().map(|tasks| tasks.to_string());
        assert_eq!(tasks("8").unwrap(), "8 tasks, 5 × 3");
        assert_eq!(tasks("1x4").unwrap(), "5 tasks, 1 × 4");
        for text in ["1", "0x2", "4x", "2049", "-2", "", "2x2x2"] {
            assert!(tasks(text).is_err(), "{text}");
        }
        let sizes = ["64", "1 KiB", "3b", "2MB"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [64, 1024, 8, 245 * 8192]);
        for text in ["0", "9GiB", "big", "-1", ""] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn each_components_bands_cover_the_field_once_and_none_is_empty() {
        let mut rng = fastrand::Rng::with_seed(31);
        for _ in 0..300 {
            let tasks = Tasks::split(rng.usize(2..300));
            let limit = 2 << rng.u32(..28);
            let bytes = parse_size(&rng.u64(1..limit).to_string()).unwrap();
            let Some(layout) = Banding::new(Payload { fields: 1, bytes }, tasks) else {
                assert!(bytes < 8 * tasks.starters as u64);
                continue;
            };
            for seats in [0..tasks.starters, tasks.starters..tasks.count()] {
                let end = seats.map(|seat| layout.band(seat)).fold(0, |end, band| {
                    assert!(band.start == end && !band.is_empty());
                    band.end
                });
                assert_eq!(8 * end as u64, bytes);
            }
        }
    }
}
