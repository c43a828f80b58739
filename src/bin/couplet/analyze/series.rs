//! The records of one variable, or of a wind's two, over all input files.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use couplet::{
    Error, Origin, Result,
    analysis::Dimension,
    cf::{File, Reader, Stamp, TimeAxis, Variable},
    units::{self, Affine},
};

pub struct Series {
    /// The first variable as the first file has it, but with the times of all files.
    pub variable: Variable,
    pub names: Vec<String>,
    /// The file's names for [`Dimension::ALL`].
    dimensions: [Option<String>; 4],
    /// In the order of their times.
    paths: Vec<PathBuf>,
}

fn readers(path: &Path, names: &[String]) -> Result<Vec<Reader>> {
    let file = File::open(path)?;
    names.iter().map(|name| file.reader(name)).collect()
}

/// Why two variables cannot be parts of one field, or of one vector.
fn mismatch(a: &Variable, b: &Variable) -> Option<String> {
    let [ours, theirs] = [a, b].map(|it| it.units().unwrap_or("none"));
    if let Some(difference) = a.grid_difference(b) {
        return Some(format!(
            "grids ({difference}); `couplet regrid` gives them one"
        ));
    }
    let same = units::conversion(ours, theirs) == Ok(Affine::IDENTITY);
    (!same).then(|| format!("units, {ours:?} and {theirs:?}"))
}

impl Series {
    /// Checks every file, and keeps none open.
    pub fn open(paths: &[PathBuf], names: &[String]) -> Result<Self> {
        let (mut first, mut parts) = (None, Vec::new());
        for path in paths {
            let (readers, shown) = (readers(path, names)?, path.display());
            let (own, last) = (readers[0].variable(), readers[names.len() - 1].variable());
            let times = || (own.time != last.time).then(|| "times".into());
            if let Some(what) = mismatch(own, last).or_else(times) {
                let pair = names.join(" and ");
                return Err(Error::invalid(format!(
                    "{shown}: {pair} have different {what}"
                )));
            }
            let dimensions = readers[0].dimensions().map(|name| name.map(str::to_owned));
            let (model, _) = first.get_or_insert((own.clone(), dimensions));
            if let Some(what) = mismatch(model, own) {
                let (first, name) = (paths[0].display(), &own.name);
                let message = format!("{first} and {shown} have {name} with different {what}");
                return Err(Error::invalid(message));
            }
            if own.records() == 0 {
                return Err(Error::invalid(format!(
                    "{shown} has no record of {}",
                    own.name
                )));
            }
            if own.dtype != model.dtype {
                model.dtype = couplet::DType::F64;
            }
            // Several files are joined by their dates, wherever they keep those.
            let dates = own.dates().filter(|_| paths.len() > 1);
            parts.push((path.clone(), dates.or(own.time.as_ref()).cloned()));
        }
        let (mut variable, mut dimensions) = first.expect("the command needs an input");
        for note in variable.notes() {
            crate::tell(format_args!("note: {note}"));
        }
        if parts.len() > 1 {
            let axis = join(&mut parts)?;
            dimensions[0].get_or_insert(axis.name.clone());
            variable.time = Some(Arc::new(axis));
        }
        Ok(Self {
            variable,
            names: names.to_vec(),
            dimensions,
            paths: parts.into_iter().map(|(path, _)| path).collect(),
        })
    }

    /// The dimension with this name in the file, or else with this usual name.
    pub fn dimension(&self, name: &str) -> Result<Dimension> {
        let known = Dimension::ALL.into_iter().zip(&self.dimensions);
        let known = Vec::from_iter(known.filter_map(|(it, name)| Some((it, name.as_deref()?))));
        let (name, usual) = (name.trim(), name.parse().ok());
        let found = (known.iter().find(|it| it.1 == name))
            .or_else(|| known.iter().find(|it| it.1.eq_ignore_ascii_case(name)))
            .or_else(|| known.iter().find(|it| Some(it.0) == usual));
        found.map(|it| it.0).ok_or_else(|| {
            let (field, known) = (&self.names[0], Vec::from_iter(known.iter().map(|it| it.1)));
            let known = known.join(", ");
            Error::invalid(format!("{field} has no dimension {name:?}; it has {known}"))
        })
    }

    /// The time of a record of the series, if it has times.
    pub fn stamp(&self, record: usize) -> Option<Stamp> {
        self.variable.time.as_ref().map(|time| time.stamps[record])
    }

    /// Visits each record with its index in the series, its file's readers and its index there.
    pub fn each(&self, mut visit: impl FnMut(usize, &[Reader], usize) -> Result<()>) -> Result<()> {
        let mut indices = 0..self.variable.records();
        let changed = || Error::invalid("an input changed while it was read");
        for path in &self.paths {
            let readers = readers(path, &self.names)?;
            for record in 0..readers[0].variable().records() {
                visit(indices.next().ok_or_else(changed)?, &readers, record)?;
            }
        }
        indices.next().map_or(Ok(()), |_| Err(changed()))
    }
}

type DatedFile = (PathBuf, Option<Arc<TimeAxis>>);

/// One axis for all files. Those with dates are put in their order; others stay as given.
fn join(parts: &mut Vec<DatedFile>) -> Result<TimeAxis> {
    let first = parts[0].clone();
    let differ = |(path, _): &DatedFile, what: &str| {
        let (first, other) = (first.0.display(), path.display());
        Error::invalid(format!("{first} and {other} have different {what}"))
    };
    if let Some(odd) = parts.iter().find(|it| it.1.is_some() != first.1.is_some()) {
        return Err(differ(odd, "dimensions: only one has time"));
    }
    let Some(mut axis) = first.1.as_deref().cloned() else {
        let mut axis = TimeAxis::new("time", None, false);
        axis.attributes = axis.attributes.without(&["standard_name", "units"]);
        axis.attributes.set("long_name", "index of the input file");
        axis.stamps = Vec::from_iter((0..parts.len()).map(|index| Stamp {
            time: index as f64,
            bounds: None,
        }));
        return Ok(axis);
    };
    let scale = |axis: &TimeAxis| {
        ["units", "calendar", "time_origin"]
            .map(|name| axis.attributes.text(name).map(String::from))
    };
    let axes = || {
        parts
            .iter()
            .flat_map(|part| Some((part, part.1.as_deref()?)))
    };
    let bounded = axes().all(|(_, own)| own.bounded);
    let alike = axes().all(|(_, own)| scale(own) == scale(&axis));
    let origin = axis.seconds().ok().and_then(|(origin, _)| origin);
    let mut placed = Vec::new();
    for (part, own) in axes() {
        let stamps = match alike {
            true => own.stamps.clone(),
            false => since(origin, own)
                .map_err(|cause| differ(part, &format!("time axes, and {cause}")))?,
        };
        placed.push((part.clone(), stamps));
    }
    if origin.is_some() {
        placed.sort_by(|a, b| a.1[0].time.total_cmp(&b.1[0].time));
        for pair in placed.windows(2) {
            if pair[0].1.iter().any(|it| it.time >= pair[1].1[0].time) {
                let [a, b] = [0, 1].map(|i| pair[i].0.0.display());
                return Err(Error::invalid(format!("the times of {a} and {b} overlap")));
            }
        }
    }
    if !alike {
        axis.attributes = TimeAxis::new("", origin, bounded).attributes;
    }
    let stamps = placed.iter().flat_map(|(_, stamps)| stamps);
    axis.stamps = Vec::from_iter(stamps.map(|stamp| Stamp {
        bounds: stamp.bounds.filter(|_| bounded),
        ..*stamp
    }));
    axis.bounded = bounded;
    *parts = placed.into_iter().map(|(part, _)| part).collect();
    Ok(axis)
}

/// The stamps of an axis in seconds since `origin`.
fn since(origin: Option<Origin>, axis: &TimeAxis) -> Result<Vec<Stamp>> {
    let (own, stamps) = axis.seconds()?;
    let shift = match origin.zip(own) {
        Some((origin, own)) if origin.calendar() == own.calendar() => {
            origin.seconds_to(own.date())?
        }
        Some(_) => return Err(Error::invalid("their calendars differ")),
        None => return Err(Error::invalid("not both have dates")),
    };
    Ok(Vec::from_iter(stamps.into_iter().map(|stamp| Stamp {
        time: stamp.time + shift,
        bounds: stamp.bounds.map(|bounds| bounds.map(|it| it + shift)),
    })))
}
