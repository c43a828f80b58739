//! The `archive` component: its tasks regrid fields in parallel, and rank 0 writes them to a file.

mod digests;
mod entry;
mod flow;
mod former;
mod layout;
mod output;
mod restart;
mod timing;

use std::path::Path;

use super::{cadence::Cadence, discover, noted, serve};
use crate::{
    broker::Component,
    cf,
    error::{Error, Result},
    experiment::{ComponentSection, Consume, Experiment, Kind},
    grid::Grid,
    paths,
};
use entry::ArchivedField;
use output::Draft;

pub fn run(
    component: &mut Component,
    section: &ComponentSection,
    experiment: &Experiment,
) -> Result<()> {
    let origin = component.origin();
    let target = section
        .grid
        .as_ref()
        .map(|grid| cf::template(grid, &experiment.dir));
    let target = target.and_then(|target| noted(component, target));
    let continued = (component.restart_dir()).and_then(|_| layout::continued(&section.file[0]));
    let (mut entries, mut flows, mut variables) = (Vec::new(), Vec::new(), 0);
    for (name, options) in &section.consume {
        let offer = discover(component, name, options)?;
        let entry = offer.as_ref().map_or(Ok(None), |offer| {
            ArchivedField::new(
                name,
                options,
                offer,
                target.as_ref(),
                continued.as_ref(),
                origin,
            )
        });
        let declared = entry.and_then(|entry| match entry {
            Some(entry) => {
                flows.extend(flow::declare(component, name, &entry, variables)?);
                variables += entry.variables.len();
                entries.push(entry);
                Ok(())
            }
            // The run itself says what is wrong, or lets an optional field pass.
            None => {
                let grid = offer.map_or_else(|| Grid::named("r1x1"), |offer| Ok(offer.grid))?;
                component.consume(name, &grid, Consume::new()).map(drop)
            }
        });
        let about = |error: Error| error.context(format_args!("cannot store {name:?}"));
        noted(component, declared.map_err(about));
    }
    drop(continued);
    if let Some(other) = noted(component, fellow_writer(section, experiment)).flatten() {
        let file = section.file[0].display();
        component.fault(format_args!("{file} is the file of {other} too"));
    }
    let grid_file = section.grid.as_ref().map(|grid| experiment.dir.join(grid));
    let inputs = Vec::from_iter(data_files(experiment).chain(grid_file.as_deref()));
    let draft =
        (component.rank() == 0).then(|| Draft::new(&section.file[0], &entries, &inputs, component));
    let draft = draft.and_then(|draft| noted(component, draft));
    component.start()?;

    let checkpoints = experiment
        .run
        .checkpoint_every
        .map(|every| Cadence::new(every, origin));
    let checkpoints = checkpoints.transpose()?;
    let mut output = draft
        .map(|draft| draft.open(component, checkpoints))
        .transpose()?;
    let outcome = serve(component, flows, |flow| flow(output.as_mut()));
    match output {
        Some(output) => output.close(outcome),
        None => outcome,
    }
}

/// Another archive that writes the same file, however it spells the path.
fn fellow_writer<'a>(
    section: &ComponentSection,
    experiment: &'a Experiment,
) -> Result<Option<&'a str>> {
    let resolved = |archive: &ComponentSection| {
        let path = &archive.file[0];
        (numerics::staged::destination(path).and_then(|file| paths::resolve(&file)))
            .map_err(|cause| Error::io(format_args!("create {}", path.display()), cause))
    };
    let own = resolved(section)?;
    for other in &experiment.components {
        if other.kind == Kind::Archive && other.name != section.name && resolved(other)? == own {
            return Ok(Some(&other.name));
        }
    }
    Ok(None)
}

fn data_files(experiment: &Experiment) -> impl Iterator<Item = &Path> {
    let sections = experiment
        .components
        .iter()
        .filter(|section| section.kind == Kind::Data);
    sections.flat_map(|section| {
        let of_fields = section
            .produce
            .values()
            .flat_map(|field| field.file.iter().flatten());
        section.file.iter().chain(of_fields).map(AsRef::as_ref)
    })
}
