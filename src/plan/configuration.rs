//! What must stay the same for a run to continue from a checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Declarations, Grids, Plan, Since,
    exchanges::{
        BUDGET, BUDGET_SINCE, DATA_SINCE, Exchange, MIDDLES_SINCE, OF_SAMPLES, OFFSET, OUTPUT,
        Options, QUANTITY, exchanges,
    },
};
use crate::{
    Quantity,
    grid::{Likeness, exact_fingerprints},
    show,
    time::{Filter, Folding},
};

/// What a restart does not compare.
const FREE: [&str; 5] = [BUDGET, OUTPUT, DATA_SINCE, BUDGET_SINCE, MIDDLES_SINCE];

/// Each exchange of a run, with the options of each way in which it is taken. Checkpoints store it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Configuration(BTreeMap<String, BTreeSet<Options>>);

/// The numbers by which checkpoints may know each grid of a run.
pub(crate) struct Fingerprints(Vec<(Likeness, [u64; 2])>);

impl Fingerprints {
    pub fn new(grids: &Grids) -> Self {
        Self(Vec::from_iter(
            grids
                .values()
                .map(|it| (Likeness::of(it), exact_fingerprints(it))),
        ))
    }

    /// The likeness of this run's grid that a checkpoint means by this word, if any.
    fn grid(&self, word: &str) -> Option<Likeness> {
        let saved = u64::from_str_radix(word, 16)
            .ok()
            .filter(|_| word.len() == 16)?;
        let candidates = self.0.iter().filter_map(|&(likeness, exact)| {
            let distance = exact.contains(&saved).then_some(0);
            Some((distance.or(likeness.distance(Likeness(saved)))?, likeness))
        });
        candidates.min_by_key(|it| it.0).map(|it| it.1)
    }

    /// A checkpoint's text, with this run's numbers for its grids.
    pub fn update(&self, text: &str) -> String {
        let update = |word: &str| self.grid(word).map_or(word.to_owned(), |it| it.to_string());
        Vec::from_iter(text.split(' ').map(update)).join(" ")
    }
}

impl Configuration {
    pub fn new(plan: &Plan, tasks: &[Declarations], grids: &Grids) -> Self {
        let mut all = Self::default();
        if let Some(origin) = tasks[0].terms.origin {
            let options = [
                ("start".to_owned(), origin.date().to_string()),
                ("calendar".to_owned(), origin.calendar().to_string()),
            ];
            all.0
                .insert("the run's dates".into(), [options.into()].into());
        }
        for Exchange { what, options, .. } in exchanges(plan, tasks, grids) {
            all.0.entry(what).or_default().insert(options);
        }
        all
    }

    /// Notes in `tasks` since when each consumer and budget is part of a run that restarts at `time`
    /// from a checkpoint with this configuration. Returns whether any came later than time 0.
    pub fn date_consumers(
        &self,
        time: f64,
        plan: &Plan,
        tasks: &mut [Declarations],
        grids: &Grids,
    ) -> bool {
        let mut any = false;
        for Exchange {
            seat,
            index,
            what,
            options,
        } in exchanges(plan, tasks, grids)
        {
            let saved = || self.0.get(&what).into_iter().flatten();
            let earliest = |key, alike: &dyn Fn(&&Options) -> bool| {
                let since =
                    |way: &Options| way.get(key).and_then(|it| it.parse().ok()).unwrap_or(0.0);
                saved().filter(alike).map(since).fold(time, f64::min)
            };
            let same_samples = |way: &&Options| {
                OF_SAMPLES
                    .iter()
                    .all(|&key| way.get(key) == options.get(key))
                    && fold_alike(way, &options)
            };
            let same_budget = |way: &&Options| {
                way.contains_key(BUDGET) && strip(way, &FREE) == strip(&options, &FREE)
            };
            let wanted = &mut tasks[seat].consumes[index];
            wanted.since.data = wanted.since.data.max(earliest(DATA_SINCE, &same_samples));
            if wanted.budget {
                wanted.since.budget = wanted
                    .since
                    .budget
                    .max(earliest(BUDGET_SINCE, &same_budget));
            }
            if options.contains_key(MIDDLES_SINCE) {
                let same_line =
                    |way: &&Options| same_samples(way) && way.contains_key(MIDDLES_SINCE);
                wanted.since.middles = earliest(MIDDLES_SINCE, &same_line);
            }
            any |= wanted.since != Since::default();
        }
        any
    }

    /// The same, for a checkpoint that does not say which components are output: there, those that
    /// sent nothing to another count as that.
    pub fn with_outputs_guessed(&self) -> Self {
        let mut marked = self.clone();
        for (what, ways) in &mut marked.0 {
            let Some((_, consumer)) = what.rsplit_once(" to ") else {
                continue;
            };
            let from = format!("\" from {consumer} to ");
            if !self.0.keys().any(|other| other.contains(&from)) {
                let mark = |mut way: Options| {
                    way.insert(OUTPUT.into(), true.to_string());
                    way
                };
                *ways = std::mem::take(ways).into_iter().map(mark).collect();
            }
        }
        marked
    }

    /// Brings the fingerprints of a saved configuration up to date.
    pub fn update(&mut self, fingerprints: &Fingerprints) {
        let update = |(key, value): (String, String)| match key.ends_with("grid") {
            true => (key, fingerprints.update(&value)),
            false => (key, value),
        };
        for ways in self.0.values_mut() {
            let saved = std::mem::take(ways).into_iter();
            ways.extend(saved.map(|options| options.into_iter().map(update).collect::<Options>()));
        }
    }

    /// The same, without these options.
    pub fn without(&self, keys: &[&str]) -> Self {
        let exchanges = self.0.iter();
        Self(BTreeMap::from_iter(exchanges.map(|(what, ways)| {
            (
                what.clone(),
                ways.iter().map(|way| strip(way, keys)).collect(),
            )
        })))
    }

    /// How this run differs from the one that was `saved`, in all but its output and its budgets.
    pub fn changes_from(&self, saved: &Self) -> Vec<String> {
        let mut all: BTreeSet<_> = self.0.keys().chain(saved.0.keys()).collect();
        all.retain(|&what| {
            let mut ways = [self, saved]
                .into_iter()
                .filter_map(|it| it.0.get(what))
                .flatten();
            !ways.all(|way| way.contains_key(OUTPUT))
        });
        let (saved, current) = (saved.without(&FREE), self.without(&FREE));
        let change = |what: &String| match (saved.0.get(what), current.0.get(what)) {
            (Some(was), Some(is)) if was == is || only_gains_quantity(was, is) => None,
            (Some(was), Some(is)) => {
                Some(match was.difference(is).zip(is.difference(was)).next() {
                    Some((was, is)) => format!("{what}: {}", changed_options(was, is)),
                    None => format!("{what} is taken in {} ways, not {}", is.len(), was.len()),
                })
            }
            (None, _) => Some(format!("the checkpoint lacks {what}")),
            (_, None) => Some(format!("this run lacks {what}")),
        };
        all.into_iter().filter_map(change).collect()
    }
}

/// Whether a way can continue the windows of a `saved` one with the same filter. A plain window can
/// become one of directions.
fn fold_alike(saved: &Options, way: &Options) -> bool {
    let filter: Filter = (saved.get("time").and_then(|it| it.parse().ok())).unwrap_or_default();
    let folding = |way: &Options| {
        let number = |key| way.get(key)?.parse().ok();
        Folding::of(filter, number("scale"), number(OFFSET))
    };
    let is_direction = |way: &Options| way.get(QUANTITY) == Some(&Quantity::Direction.to_string());
    let is_plain = filter != Filter::Mean || !saved.contains_key(QUANTITY);
    folding(saved) == folding(way) && (is_plain || is_direction(saved) == is_direction(way))
}

/// Whether an exchange differs only by a quantity that it did not have, and by the offset between units
/// that a difference does without. Some checkpoints are from before quantities counted in a run.
fn only_gains_quantity(was: &BTreeSet<Options>, is: &BTreeSet<Options>) -> bool {
    let difference = Some(&Quantity::Difference.to_string());
    let gained: &[&str] = match is.iter().any(|way| way.get(QUANTITY) == difference) {
        true => &[QUANTITY, OFFSET],
        false => &[QUANTITY],
    };
    let rest =
        |ways: &BTreeSet<Options>| BTreeSet::from_iter(ways.iter().map(|it| strip(it, gained)));
    !was.iter().any(|way| way.contains_key(QUANTITY)) && rest(was) == rest(is)
}

fn strip(options: &Options, keys: &[&str]) -> Options {
    let mut options = options.clone();
    options.retain(|key, _| !keys.contains(&key.as_str()));
    options
}

fn changed_options(was: &Options, is: &Options) -> String {
    let keys: BTreeSet<_> = was.keys().chain(is.keys()).collect();
    let changed = keys.into_iter().filter(|key| was.get(*key) != is.get(*key));
    show::list(changed.map(|key| {
        let [was, is] =
            [was, is].map(|options| options.get(key).map_or("the default", String::as_str));
        match key.ends_with("grid") {
            true => format!("the {key} is another"),
            false => format!("{key} was {was} and is now {is}"),
        }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grid::Grid;

    #[test]
    fn a_saved_grid_is_known_by_its_fingerprint_and_whatever_its_last_bits() {
        let grid = |lat: f64| Grid::lonlat(&[0.0, 1.0], &[0.0, lat]).unwrap();
        let (own, rounded, other) = (grid(1.0), grid(1.0 + 1e-9), grid(1.001));
        let known = Fingerprints::new(&Grids::from_iter([(1, own.clone())]));
        let key = |number: u64| format!("ocean on {number:016x} as heat");
        let [now, rounded, other] = [&own, &rounded, &other].map(|it| key(Likeness::of(it).0));
        assert_ne!(rounded, now);
        assert_eq!(known.update(&rounded), now);
        assert_eq!(known.update(&key(own.fingerprint())), now);
        assert_eq!(known.update(&other), other);
    }
}
