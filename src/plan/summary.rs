//! The plan as a person wants to read it.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use numerics::internals::RegridOptionsInternals;
use serde::Serialize;

use super::{Consumption, Declarations, Grids, InletPlan, Plan, SourcePlan};
use crate::{
    Nan, Quantity,
    element::DType,
    error::Result,
    regrid::{self, Direction, Part},
    show,
    time::{Filter, Period},
    units,
};

/// Who sends what to whom in a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The components, by name.
    pub components: Vec<ComponentSummary>,
    /// One for each field that a component consumes.
    pub flows: Vec<Flow>,
    /// The bytes of shared memory that the rings need.
    pub shared_memory: u64,
    /// What looks like a mistake, but does not keep the run from starting.
    pub warnings: Vec<String>,
}

/// One component of a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ComponentSummary {
    /// Its name.
    pub name: String,
    /// Its number of tasks.
    pub tasks: usize,
    /// The fields that it produces and nobody consumes.
    pub unused: Vec<String>,
    /// The optional fields that it consumes and nobody produces.
    pub absent: Vec<String>,
}

/// One field on its way to one component. A merged field has a flow for each source.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Flow {
    /// The consumer's name for the field.
    pub field: String,
    /// The producers' name for it.
    pub source_field: String,
    /// The number of sources that are merged into the field; 1 if it has one.
    pub merged_from: usize,
    /// The consumer's names for the eastward and northward fields of its vector.
    pub vector: Option<[String; 2]>,
    /// What its values are taken for.
    pub quantity: Quantity,
    /// What says so, such as "its cell_methods"; nothing if it is the default.
    pub quantity_from: Option<&'static str>,
    /// What a NaN from its producer is.
    pub nan: Nan,
    /// The producers' units and the consumer's, if values are converted between them.
    pub conversion: Option<[String; 2]>,
    /// The producing components.
    pub from: Vec<String>,
    /// The consuming component.
    pub to: String,
    /// The producers' grid.
    pub source_grid: String,
    /// The consumer's grid.
    pub target_grid: String,
    /// The element type in the rings.
    pub dtype: DType,
    /// The bytes of one sample, over all producers.
    pub bytes: u64,
    /// The producers' period.
    pub sent_every: Period,
    /// The consumer's period.
    pub every: Period,
    /// The lag in seconds.
    pub lag: f64,
    /// The time filter.
    pub time: Filter,
    /// What the filter does beyond what its name says.
    pub time_note: Option<String>,
    /// The regridding method, or `copy` between equal grids.
    pub method: String,
    /// The slots of each ring.
    pub depth: usize,
    /// The share of the consumer's unmasked area on which no produced cell falls.
    pub uncovered: f64,
    /// Whether the quantity decides how it is regridded.
    #[serde(skip)]
    by_quantity: bool,
}

impl Summary {
    pub(crate) fn new(plan: &Plan, tasks: &[Declarations], grids: &Grids) -> Result<Self> {
        let mut order: Vec<_> = tasks.iter().zip(&plan.tasks).collect();
        order.sort_by_key(|(task, _)| (&task.component, task.rank));
        let (mut components, mut flows) = (Vec::new(), Vec::new());
        for tasks in order.chunk_by(|a, b| a.0.component == b.0.component) {
            let name = &tasks[0].0.component;
            let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
            let mut absent = IndexSet::new();
            for (wanted, inlet) in tasks
                .iter()
                .flat_map(|(task, plan)| task.consumes.iter().zip(&plan.inlets))
            {
                let Some(inlet) = inlet else {
                    absent.insert(wanted.name.clone());
                    continue;
                };
                let first = &inlet.sources[0];
                let (demand, id) = (first.demand, first.readers[0]);
                let timing = (demand.filter, demand.lag, demand.gets.tick(1));
                let key = (
                    &wanted.name,
                    wanted.grid,
                    id.field,
                    timing,
                    first.regrid.method,
                    first.meaning.quantity,
                );
                groups.entry(key).or_default().push((wanted, inlet));
            }
            for members in groups.values() {
                for source in &members[0].1.sources {
                    flows.push(flow(plan, grids, name, members, source)?);
                }
            }
            let unused = (plan.fields.iter())
                .filter(|field| field.component == *name && field.streams.is_empty());
            components.push(ComponentSummary {
                name: name.clone(),
                tasks: tasks.len(),
                unused: unused.map(|field| field.name.clone()).collect(),
                absent: absent.into_iter().collect(),
            });
        }
        Ok(Self {
            components,
            flows,
            shared_memory: plan.arena_bytes,
            warnings: Vec::from_iter(IndexSet::<_>::from_iter(
                order
                    .iter()
                    .flat_map(|(task, _)| task.warnings.iter().cloned())
                    .chain(plan.warnings(tasks, grids)),
            )),
        })
    }
}

fn flow(
    plan: &Plan,
    grids: &Grids,
    to: &str,
    members: &[(&Consumption, &InletPlan)],
    planned: &SourcePlan,
) -> Result<Flow> {
    let (wanted, inlet) = members[0];
    let own = match inlet.vector {
        None => &planned.readers[..],
        Some((Direction::East, eastward)) => &planned.readers[..eastward],
        Some((Direction::North, eastward)) => &planned.readers[eastward..],
    };
    let fields = Vec::from_iter(own.iter().map(|id| (&plan.fields[id.field], id.stream)));
    let (first, stream) = (fields[0].0, &fields[0].0.streams[fields[0].1]);
    let (source, target) = (&grids[&first.grid], &grids[&wanted.grid]);
    let (mut parts, mut bytes) = (Vec::new(), 0);
    for (field, stream) in &fields {
        for (_, tile) in field.parts.iter() {
            let spans = field.streams[*stream].format.spans(tile.cells(source));
            bytes += spans.iter().map(|span| span.len() as u64).sum::<u64>();
            parts.push(Part::plain(tile.clone()));
        }
    }
    let tiles: Vec<_> = members
        .iter()
        .map(|(wanted, _)| wanted.tile.clone())
        .collect();
    Ok(Flow {
        field: wanted.name.clone(),
        source_field: first.name.clone(),
        merged_from: inlet.sources.len(),
        vector: wanted.vector.clone(),
        quantity: planned.meaning.quantity,
        quantity_from: planned.meaning.reason(),
        nan: first.nan,
        by_quantity: planned.regrid.quantity != Quantity::Mean,
        conversion: (first.units.clone().zip(wanted.units.clone()))
            .filter(|(from, to)| units::conversion(from, to) != Ok(units::Affine::IDENTITY))
            .map(Into::into),
        from: fields
            .iter()
            .map(|(field, _)| field.component.clone())
            .collect(),
        to: to.to_owned(),
        source_grid: source.to_string(),
        target_grid: target.to_string(),
        dtype: stream.format.dtype,
        bytes,
        sent_every: first.sends.period(),
        every: planned.demand.gets.period(),
        lag: show::number(first.sends.clock.seconds(planned.demand.lag)),
        time: planned.demand.filter,
        time_note: planned.demand.explanation(),
        method: match planned.regrid.keeps_columns(source, target) {
            _ if planned.regrid.weights.is_some() => "weights".to_owned(),
            true => "copy".to_owned(),
            false => planned.regrid.method.to_string(),
        },
        depth: stream.rings[0].depth,
        uncovered: match planned.regrid.is_runoff() {
            true => 0.0,
            false => regrid::uncovered(source, &parts, target, &tiles)?,
        },
    })
}

impl Flow {
    /// What its values are taken for, why, and what follows from that.
    fn values(&self) -> String {
        let reason = self.quantity_from.unwrap_or("default");
        let consequence = match self.quantity {
            Quantity::Difference => ": no offset between units",
            Quantity::Total if self.by_quantity => ": shared out by area",
            Quantity::Class if self.by_quantity => ": picked, never averaged",
            Quantity::Direction if self.by_quantity => ": combined as unit vectors",
            _ => "",
        };
        let nan = match self.nan {
            _ if !self.dtype.is_float() => "",
            Nan::Error => "; NaN is an error",
            _ => "; NaN is missing",
        };
        format!("{}, by {reason}{consequence}{nan}", self.quantity)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Components")?;
        let width = self
            .components
            .iter()
            .map(|c| c.name.chars().count())
            .max()
            .unwrap_or(0);
        for ComponentSummary {
            name,
            tasks,
            unused,
            absent,
        } in &self.components
        {
            write!(
                f,
                "  {name:width$}  {tasks} task{}",
                if *tasks == 1 { "" } else { "s" }
            )?;
            for (what, fields) in [("nobody consumes", unused), ("nobody produces", absent)] {
                if !fields.is_empty() {
                    write!(f, "; {what} its {}", show::list(fields))?;
                }
            }
            writeln!(f)?;
        }
        writeln!(f, "\nFlows")?;
        for flow in &self.flows {
            let Flow {
                field,
                to,
                source_grid,
                target_grid,
                dtype,
                sent_every,
                every,
                time,
                method,
                depth,
                ..
            } = flow;
            writeln!(f, "  {field}: {} -> {to}", flow.from.join(" + "))?;
            if flow.source_field != *field {
                writeln!(f, "    name   sent as {}", flow.source_field)?;
            }
            if flow.merged_from > 1 {
                writeln!(
                    f,
                    "    merge  one of {} sources, by coverage",
                    flow.merged_from
                )?;
            }
            if let Some([east, north]) = &flow.vector {
                writeln!(f, "    vector of {east} and {north}")?;
            }
            writeln!(f, "    values {}", flow.values())?;
            if let Some([from, to]) = &flow.conversion {
                writeln!(f, "    units  {from} -> {to}")?;
            }
            writeln!(
                f,
                "    data   {} of {dtype}, in rings of {depth} slots",
                show::bytes(flow.bytes)
            )?;
            writeln!(
                f,
                "    time   sent every {sent_every}; {time} every {every}, lag {}",
                show::seconds(flow.lag)
            )?;
            if let Some(note) = &flow.time_note {
                writeln!(f, "           {note}")?;
            }
            write!(f, "    space  {source_grid} -> {target_grid}: {method}, ")?;
            match flow.uncovered {
                0.0 => writeln!(f, "fully covered")?,
                ..5e-5 => writeln!(f, "under 0.01% not covered")?,
                share => writeln!(f, "{:.2}% not covered", 100.0 * share)?,
            }
        }
        for warning in &self.warnings {
            writeln!(f, "\nWarning: {warning}")?;
        }
        write!(f, "\nShared memory: {}", show::bytes(self.shared_memory))
    }
}
