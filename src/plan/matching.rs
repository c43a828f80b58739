//! The consumers' side of the plan: each consumption matched to its fields and streams.

use std::collections::HashMap;

use super::{
    Consumption, Declarations, Field, Grids, InletPlan, Input, Plan, ReaderAt, ReaderId, Stream,
    faults::Faults,
    fields::{Offered, differ, grid_difference, overlaps},
};
use crate::{
    element::DType,
    error::{Error, Result, nearest, refuse},
    grid::Tile,
    regrid::{Direction, RegridOptions, Vertical},
    show,
    time::{Demand, Filter},
    units,
};

pub(super) fn connect(
    plan: &mut Plan,
    input: &Input<'_>,
    offered: &Offered<'_>,
    faults: &mut Faults,
) {
    let mut matcher = Matcher {
        plan,
        input,
        offered,
        faults,
        sources: HashMap::new(),
    };
    for &(seat, task) in &input.order {
        let inlets = task.consumes.iter();
        let inlets = inlets
            .map(|wanted| matcher.inlet(seat, task, wanted))
            .collect();
        matcher.plan.tasks[seat].inlets = inlets;
    }
    check_shared_grids(input, faults);
}

struct Matcher<'a, 'p> {
    plan: &'p mut Plan,
    input: &'a Input<'a>,
    offered: &'a Offered<'a>,
    faults: &'p mut Faults,
    /// The outcome of [`Self::look_up`], by name and source.
    sources: HashMap<(&'a str, Option<&'a str>), Found>,
}

#[derive(Clone)]
enum Found {
    Fields(Vec<usize>),
    /// The rest of the message for a consumer that needs it.
    Nobody(String),
    Ambiguous(String),
    /// A producer's fault is listed already.
    Faulty,
}

impl<'a> Matcher<'a, '_> {
    fn inlet(
        &mut self,
        seat: usize,
        task: &Declarations,
        wanted: &'a Consumption,
    ) -> Option<InletPlan> {
        let (name, grids) = (&wanted.name, self.input.grids);
        let target = &grids[&wanted.grid];
        self.faults.take(
            format_args!("{task} consumes {name:?}"),
            wanted.tile.check(target),
        );
        let context = format!("{} consumes {name:?}", task.component);
        let own = self.fields(task, wanted, name)?;
        let (fields, vector) = match &wanted.vector {
            None => (own.clone(), None),
            Some([east, north]) => {
                let direction = self.faults.take(&context, direction(name, east, north))?;
                let (east, north) = (
                    self.fields(task, wanted, east)?,
                    self.fields(task, wanted, north)?,
                );
                let [u, v] = [east[0], north[0]].map(|field| &self.plan.fields[field]);
                if let Some(what) = mismatch(u, v, grids) {
                    let (u, v) = (&u.name, &v.name);
                    self.faults
                        .add(format_args!("{context}: {u:?} and {v:?} differ in {what}"));
                }
                let count = east.len();
                ([east, north].concat(), Some((direction, count)))
            }
        };
        let first = &self.plan.fields[own[0]];
        let context = format!("{context} from {}", first.component);
        let demand = self
            .faults
            .take(&context, demand(first, wanted, self.input));
        let regrid = self.faults.take(&context, convert(first, wanted))?;
        self.faults
            .take(&context, regrid.check(&grids[&first.grid], target));
        if vector.is_some() {
            self.faults.take(&context, regrid.check_vector());
        }
        let demand = demand?;
        let dtype = first.format.after(demand.filter).dtype;
        let alike = |&field: &usize| self.plan.fields[field].format.dtype == first.format.dtype;
        let copied = grids[&first.grid].has_columns_of(target)
            && fields.iter().all(alike)
            && demand.filter != Filter::Linear
            && (regrid.scale, regrid.offset, regrid.vertical) == (None, None, Vertical::None);
        let dtype = if copied { dtype } else { DType::F64 };
        let reader = |field| self.add_reader(field, seat, demand, wanted.slack);
        Some(InletPlan {
            demand,
            regrid,
            dtype,
            readers: fields.into_iter().map(reader).collect(),
            vector,
            budget: None,
        })
    }

    /// The fields that make up `name` for this consumer. Lists a fault if it cannot have them.
    fn fields(
        &mut self,
        task: &Declarations,
        wanted: &'a Consumption,
        name: &'a str,
    ) -> Option<Vec<usize>> {
        let key = (name, wanted.source.as_deref());
        if !self.sources.contains_key(&key) {
            self.sources.insert(key, self.look_up(key.0, key.1));
        }
        match &self.sources[&key] {
            Found::Fields(fields) => return Some(fields.clone()),
            Found::Faulty => {}
            Found::Nobody(_) if wanted.optional => {}
            Found::Nobody(rest) | Found::Ambiguous(rest) => {
                self.faults
                    .add(format_args!("{} consumes {name:?}{rest}", task.component));
            }
        }
        None
    }

    fn look_up(&self, name: &str, source: Option<&str>) -> Found {
        let all = self.offered.get(name).map_or(&[][..], Vec::as_slice);
        let chosen = (all.iter()).filter(|(component, _)| source.is_none_or(|s| s == *component));
        let Some(fields) = chosen.map(|(_, field)| *field).collect::<Option<Vec<_>>>() else {
            return Found::Faulty;
        };
        let producers = |name: &str| show::list(self.offered[name].iter().map(|entry| entry.0));
        match source {
            _ if !fields.is_empty() => match self.conflict(&fields) {
                Some(conflict) => {
                    Found::Ambiguous(format!(", which {conflict}. Name its `source`"))
                }
                None => Found::Fields(fields),
            },
            Some(source) if !all.is_empty() => Found::Nobody(format!(
                " from {source}, but it comes from {}",
                producers(name)
            )),
            _ => Found::Nobody(match nearest(name, self.offered.keys().copied()) {
                Some(guess) => format!(
                    ", which nobody produces. Did you mean {guess:?} (from {})?",
                    producers(guess)
                ),
                None => ", which nobody produces".to_owned(),
            }),
        }
    }

    /// Why these components' fields are not the parts of one.
    fn conflict(&self, fields: &[usize]) -> Option<String> {
        let fields: Vec<&Field> = fields
            .iter()
            .map(|&field| &self.plan.fields[field])
            .collect();
        let both = |a: &Field, b: &Field| format!("{} and {} produce", a.component, b.component);
        let (first, others) = fields
            .split_first()
            .filter(|(_, others)| !others.is_empty())?;
        let differing = others.iter().find_map(|other| {
            let what = mismatch(first, other, self.input.grids)?;
            Some(format!(
                "{} with a difference in {what}",
                both(first, other)
            ))
        });
        let tiles: Vec<(&Field, Tile)> = (fields.iter())
            .flat_map(|&field| {
                field
                    .parts
                    .iter()
                    .map(move |(_, tile)| (field, tile.clone()))
            })
            .collect();
        differing.or_else(|| {
            let [a, b] = overlaps(&tiles, &self.input.grids[&fields[0].grid])
                .find(|[a, b]| a.0.component != b.0.component)?;
            Some(format!(
                "{} on tiles that overlap ({}; {})",
                both(a.0, b.0),
                a.1,
                b.1
            ))
        })
    }

    /// Adds a reader to the stream of `field` that serves `demand`.
    fn add_reader(&mut self, field: usize, seat: usize, demand: Demand, slack: usize) -> ReaderId {
        let Field {
            streams, format, ..
        } = &mut self.plan.fields[field];
        let reduction = demand.filter.is_reduction().then_some(&demand);
        let found = streams
            .iter()
            .position(|stream| stream.reduction() == reduction);
        let index = found.unwrap_or_else(|| {
            streams.push(Stream {
                demands: Vec::new(),
                format: format.after(demand.filter),
                slack: 0,
                rings: Vec::new(),
                readers: Vec::new(),
            });
            streams.len() - 1
        });
        let stream = &mut streams[index];
        if !stream.demands.contains(&demand) {
            stream.demands.push(demand);
        }
        stream.slack = stream.slack.max(slack);
        stream.readers.push(ReaderAt {
            seat,
            cursor: 0,
            reads: 0,
        });
        ReaderId {
            field,
            stream: index,
            reader: stream.readers.len() - 1,
        }
    }
}

fn direction(name: &str, east: &str, north: &str) -> Result<Direction> {
    match (name == east, name == north) {
        (true, false) => Ok(Direction::East),
        (false, true) => Ok(Direction::North),
        _ => refuse!("`vector` must name it and one other field, not {east:?} and {north:?}"),
    }
}

/// Why two fields cannot be read as one, or as a pair.
fn mismatch(a: &Field, b: &Field, grids: &Grids) -> Option<String> {
    let convertible =
        |(a, b): (&String, &String)| units::conversion(a, b) == Ok(units::Affine::IDENTITY);
    let (ours, theirs) = (a.units.as_ref(), b.units.as_ref());
    grid_difference(a.grid, b.grid, grids)
        .or_else(|| differ("period", Some(a.sends.period()), Some(b.sends.period())))
        .or_else(|| differ("fraction", Some(a.format.fraction), Some(b.format.fraction)))
        .or_else(|| {
            differ("units", ours, theirs).filter(|_| !ours.zip(theirs).is_some_and(convertible))
        })
}

fn demand(field: &Field, wanted: &Consumption, input: &Input<'_>) -> Result<Demand> {
    let gets = wanted
        .every
        .map_or(Ok(field.sends), |every| input.timing.schedule(every))?;
    if let (Filter::Linear, Some(checkpoints)) = (wanted.filter, input.timing.checkpoints)
        && !checkpoints.lies_on(&field.sends)
    {
        refuse!(
            "with time = \"linear\", checkpoint_every = {} must be a multiple of the producer's \
             period of {}",
            checkpoints.period(),
            field.sends.period()
        );
    }
    Demand::new(field.sends, gets, wanted.lag, wanted.filter)
}

/// The consumer's options, with the conversion of units before its own scale and offset.
fn convert(field: &Field, wanted: &Consumption) -> Result<RegridOptions> {
    let mut options = wanted.regrid.clone();
    let Some((from, to)) = field.units.as_ref().zip(wanted.units.as_ref()) else {
        return Ok(options);
    };
    let conversion = units::conversion(from, to)?;
    if conversion.offset != 0.0 && wanted.filter == Filter::Sum {
        let message =
            format!("a sum cannot be converted from {from:?} to {to:?}, whose zeros differ");
        return Err(Error::invalid(message));
    }
    if conversion != units::Affine::IDENTITY {
        let both = conversion.then(units::Affine {
            scale: options.scale.unwrap_or(1.0),
            offset: options.offset.unwrap_or(0.0),
        });
        (options.scale, options.offset) = (Some(both.scale), Some(both.offset));
    }
    Ok(options)
}

/// Tasks that each take a tile of a field must mean the same grid. One that takes the whole of a grid
/// may have its own, and a task may take a field again on other grids.
fn check_shared_grids(input: &Input<'_>, faults: &mut Faults) {
    let mut firsts = HashMap::new();
    for (_, task) in &input.order {
        let mut grids_of: HashMap<&str, Vec<u64>> = HashMap::new();
        let tiled = task.consumes.iter().filter(|wanted| {
            let whole = Tile::whole(&input.grids[&wanted.grid]);
            wanted.tile.x().len() * wanted.tile.y().len() != whole.x().len() * whole.y().len()
        });
        for wanted in tiled.clone() {
            grids_of.entry(&wanted.name).or_default().push(wanted.grid);
        }
        for Consumption { name, grid, .. } in
            tiled.filter(|wanted| grids_of[&*wanted.name].len() == 1)
        {
            let (first, first_grid, listed) = firsts
                .entry((&task.component, name))
                .or_insert((task, *grid, false));
            if let Some(what) =
                grid_difference(*first_grid, *grid, input.grids).filter(|_| !*listed)
            {
                *listed = true;
                faults.add(format_args!(
                    "{first} and {task} consume {name:?}, but disagree on {what}"
                ));
            }
        }
    }
}
