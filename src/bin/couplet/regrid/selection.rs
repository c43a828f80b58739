//! Which variables are regridded, and which of them together.

use couplet::{
    Error, ErrorKind, GridKind, Result,
    cf::{File, Reader, Variable},
    regrid::Method,
    units::{self, Affine},
};

use super::{Args, job, same_columns, workspace::Workspace};
use numerics::cf::{details::*, meaning::turns_unasked};

/// One variable, or the two components of a vector.
pub struct VariableGroup {
    pub readers: Vec<Reader>,
    /// Whether it comes along only as a coordinate of others, so that options which change values
    /// are not for it.
    pub is_companion: bool,
}

pub fn select(
    args: &Args,
    file: &File,
    target: &Variable,
    workspace: &mut Workspace,
) -> Result<Vec<VariableGroup>> {
    let mut names = match &args.var[..] {
        [] => file.fields()?,
        names => names.iter().map(|name| name.trim()).collect(),
    };
    let mut pairs = Vec::from_iter(args.vector.iter().map(|[east, north]| [&**east, north]));
    names.extend(pairs.iter().flatten());
    if !args.coverage {
        let options = job::plain_options(args);
        let single = Vec::from_iter(
            names
                .iter()
                .copied()
                .filter(|it| !pairs.as_flattened().contains(it)),
        );
        let can_turn = |names: &[&str; 2]| {
            let [Ok(first), Ok(second)] = names.map(|name| file.stack_reader(name)) else {
                return false;
            };
            let (first, second) = (first.variable(), second.variable());
            turns_unasked(&options, &first.grid, &target.grid) && check_pair(first, second).is_ok()
        };
        pairs.extend(file.grid_vectors(&single).into_iter().filter(can_turn));
    }

    let (mut groups, mut seen) = (Vec::new(), Vec::new());
    for name in names {
        let pair = pairs.iter().find(|pair| pair.contains(&name));
        let members = pair.map_or(vec![name], |pair| pair.to_vec());
        if !seen.contains(&members) {
            let readers = members.iter().map(|name| file.stack_reader(name));
            groups.push(VariableGroup {
                readers: readers.collect::<Result<_>>()?,
                is_companion: false,
            });
            seen.push(members);
        }
    }
    if args.var.is_empty() && args.weights.is_none() {
        leave_out_points(args, target, &mut groups, workspace);
    }
    add_companions(args, file, &mut groups, workspace)?;
    Ok(groups)
}

/// A mesh often has fields on its nodes and edges beside those on its faces.
fn leave_out_points(
    args: &Args,
    target: &Variable,
    groups: &mut Vec<VariableGroup>,
    workspace: &mut Workspace,
) {
    let lacks_cells = |group: &VariableGroup| {
        let grid = &group.readers[0].variable().grid;
        grid.kind() == GridKind::Points && !same_columns(grid, &target.grid)
    };
    if args.method.unwrap_or_default() != Method::Conservative || groups.iter().all(lacks_cells) {
        return;
    }
    let points = groups
        .extract_if(.., |group| lacks_cells(group))
        .flat_map(|it| it.readers);
    let names = Vec::from_iter(points.map(|reader| reader.variable().name.clone()));
    if !names.is_empty() {
        let names = names.join(", ");
        workspace.note(format!(
            "left out, as they lie on points, which need --method idw or nearest: {names}"
        ));
    }
}

/// Adds the fields that are coordinates of the chosen ones, or terms of their levels.
fn add_companions(
    args: &Args,
    file: &File,
    groups: &mut Vec<VariableGroup>,
    workspace: &mut Workspace,
) -> Result<()> {
    let variables = |groups: &[VariableGroup]| {
        let readers = groups.iter().flat_map(|it| &it.readers);
        Vec::from_iter(readers.map(|reader| reader.variable().clone()))
    };
    let chosen = variables(groups);
    let mut known = Vec::from_iter(chosen.iter().map(|it| &*it.name));
    for name in chosen
        .iter()
        .flat_map(|it| it.gridded_companions(args.keeps_levels()))
    {
        if known.contains(&name) {
            continue;
        }
        known.push(name);
        match file.stack_reader(name) {
            Ok(reader)
                if args.save_weights.is_none()
                    || same_columns(&reader.variable().grid, &chosen[0].grid) =>
            {
                groups.push(VariableGroup {
                    readers: vec![reader],
                    is_companion: true,
                });
            }
            Ok(_) => workspace.note(format!("{name} was left out, as it lies on another grid")),
            Err(failure) if failure.kind() == ErrorKind::Io => return Err(failure),
            Err(fault) => workspace.note(format!("{name} was left out: {fault}")),
        }
    }
    Ok(())
}

pub fn check_pair(east: &Variable, north: &Variable) -> Result<()> {
    let units = units::conversion(east.units().unwrap_or(""), north.units().unwrap_or(""));
    let difference = match east.grid.difference(&north.grid) {
        Some(difference) => format!("grids: {difference}"),
        None if east.time != north.time => "times".into(),
        None if east.members() != north.members() => "dimensions".into(),
        None if east.dtype != north.dtype => "types".into(),
        None if units != Ok(Affine::IDENTITY) => "units".into(),
        None => return Ok(()),
    };
    Err(Error::invalid(format!(
        "the components have different {difference}"
    )))
}
