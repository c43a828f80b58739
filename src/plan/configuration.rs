//! What must stay the same for a run to continue from a checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Declarations, Grids, Plan};
use crate::{regrid::RegridOptions, show, time::Filter};

type Options = BTreeMap<String, String>;

/// Each exchange of a run with its options, in words. Checkpoints store it, so the words are fixed,
/// and an option at its default is left out: options can then be added without outdating any.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Configuration(BTreeMap<String, BTreeSet<Options>>);

impl Configuration {
    pub fn new(plan: &Plan, tasks: &[Declarations], grids: &Grids) -> Self {
        let prints: BTreeMap<u64, String> = (grids.iter())
            .map(|(key, grid)| (*key, format!("{:016x}", grid.fingerprint())))
            .collect();
        let mut all = Self::default();
        if let Some(origin) = tasks[0].terms.origin {
            let options = [
                ("start", origin.date().to_string()),
                ("calendar", origin.calendar().to_string()),
            ];
            all.add(
                "the run's dates".into(),
                options.map(|(key, value)| (key, Some(value))),
            );
        }
        for (task, planned) in tasks.iter().zip(&plan.tasks) {
            let inlets = task.consumes.iter().zip(&planned.inlets);
            let sources = inlets.flat_map(|(wanted, inlet)| {
                let sources = inlet.iter().flat_map(|inlet| &inlet.sources);
                sources
                    .enumerate()
                    .map(move |(place, source)| (wanted, place, source))
            });
            for (wanted, place, source) in sources {
                let (demand, regrid, usual) =
                    (source.demand, &source.regrid, RegridOptions::default());
                for field in source.readers.iter().map(|id| &plan.fields[id.field]) {
                    // How a component passes data among its own tasks is part of its tiling.
                    if field.component == task.component
                        && (demand.filter, demand.lag) == (Filter::Instant, 0)
                    {
                        continue;
                    }
                    let options = [
                        ("source grid", Some(prints[&field.grid].clone())),
                        ("source period", Some(field.sends.period().to_string())),
                        ("source dtype", Some(field.format.dtype.to_string())),
                        ("source missing", unless(field.format.missing, None)),
                        ("fraction", unless(Some(field.format.fraction), Some(false))),
                        ("grid", Some(prints[&wanted.grid].clone())),
                        ("every", Some(demand.gets.period().to_string())),
                        (
                            "lag",
                            Some(match field.sends.fixed() {
                                Some(_) => show::seconds(demand.sends.clock.seconds(demand.lag)),
                                None => wanted.lag.to_string(),
                            }),
                        ),
                        ("time", Some(demand.filter.to_string())),
                        ("method", unless(Some(regrid.method), Some(usual.method))),
                        ("neighbours", unless(regrid.neighbours, None)),
                        ("spread", unless(regrid.spread, None)),
                        (
                            "weights",
                            regrid
                                .weights
                                .as_ref()
                                .map(|it| format!("{:016x}", it.fingerprint())),
                        ),
                        (
                            "normalize",
                            unless(Some(regrid.normalize), Some(usual.normalize)),
                        ),
                        ("min_coverage", unless(Some(regrid.min_coverage), Some(0.0))),
                        ("fill", unless(Some(regrid.fill), Some(usual.fill))),
                        (
                            "conserve",
                            unless(Some(regrid.conserve), Some(usual.conserve)),
                        ),
                        (
                            "vertical",
                            unless(Some(regrid.vertical), Some(usual.vertical)),
                        ),
                        ("scale", unless(regrid.scale, Some(1.0))),
                        ("offset", unless(regrid.offset, Some(0.0))),
                        (
                            "name",
                            (!wanted.field.is_empty()).then(|| wanted.name.clone()),
                        ),
                        ("place in `source`", unless(Some(place + 1), Some(1))),
                        ("budget", unless(Some(wanted.budget), Some(false))),
                        (
                            "vector",
                            (wanted.vector.as_ref()).map(|it| format!("{it:?}")),
                        ),
                    ];
                    all.add(
                        format!(
                            "{:?} from {} to {}",
                            field.name, field.component, task.component
                        ),
                        options,
                    );
                }
            }
        }
        all
    }

    fn add<const N: usize>(&mut self, what: String, options: [(&str, Option<String>); N]) {
        let set = options
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)));
        self.0.entry(what).or_default().insert(set.collect());
    }

    /// The same, without these options.
    pub fn without(&self, keys: &[&str]) -> Self {
        let strip = |options: &Options| {
            let mut options = options.clone();
            options.retain(|key, _| !keys.contains(&key.as_str()));
            options
        };
        let exchanges = self.0.iter();
        Self(BTreeMap::from_iter(exchanges.map(|(what, ways)| {
            (what.clone(), ways.iter().map(strip).collect())
        })))
    }

    /// How this run differs from the one that was `saved`.
    pub fn changes_from(&self, saved: &Self) -> Vec<String> {
        let all: BTreeSet<_> = self.0.keys().chain(saved.0.keys()).collect();
        let change = |what: &String| match (saved.0.get(what), self.0.get(what)) {
            (Some(was), Some(is)) if was == is => None,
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

fn unless<T: PartialEq + ToString>(value: Option<T>, default: Option<T>) -> Option<String> {
    (value != default)
        .then_some(value)?
        .map(|value| value.to_string())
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
