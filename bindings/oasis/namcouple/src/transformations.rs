//! An entry's list of transformations, and the lines that configure each.

use std::{iter::Peekable, slice};

use crate::{
    lines::{Line, Parsed},
    model::{Affine, Conserve, Entry, Interpolation, Normalization, Reduction, Status},
};

type Lines<'a> = Peekable<slice::Iter<'a, Line>>;

#[derive(Clone, Copy, PartialEq)]
enum Transformation {
    Loctrans,
    Blasold,
    Checkin,
    Mapping,
    Scripr,
    Conserv,
    Blasnew,
    Checkout,
}

const KINDS: [(&str, Transformation); 8] = [
    ("LOCTRANS", Transformation::Loctrans),
    ("BLASOLD", Transformation::Blasold),
    ("CHECKIN", Transformation::Checkin),
    ("MAPPING", Transformation::Mapping),
    ("SCRIPR", Transformation::Scripr),
    ("CONSERV", Transformation::Conserv),
    ("BLASNEW", Transformation::Blasnew),
    ("CHECKOUT", Transformation::Checkout),
];

/// Reads the `count` transformations that the entry's `first` line announces.
pub fn read(entry: &mut Entry, first: &Line, count: i64, lines: &mut Lines) -> Parsed<()> {
    let Some(list) = lines.next() else {
        return Err(first.fault(format!(
            "the entry lists none of its {count} transformations"
        )));
    };
    let kinds = (0..list.words.len()).map(|at| list.choice(at, "the transformation", &KINDS));
    let kinds = kinds.collect::<Parsed<Vec<_>>>()?;
    if kinds.len() as i64 != count {
        let (listed, line) = (kinds.len(), first.number);
        return Err(list.fault(format!(
            "{listed} transformations are listed, but line {line} announces {count}"
        )));
    }
    for (at, (&kind, name)) in kinds.iter().zip(&list.words).enumerate() {
        let on_source = matches!(
            kind,
            Transformation::Loctrans | Transformation::Blasold | Transformation::Checkin
        );
        if kinds[..at].contains(&kind) {
            return Err(list.fault(format!("{name} is listed twice")));
        }
        if entry.status == Status::Input || entry.status == Status::Output && !on_source {
            return Err(list.fault(format!(
                "{name} needs a field that goes to a model from one"
            )));
        }
        if matches!(kind, Transformation::Checkin | Transformation::Checkout) {
            lines.next_if(|line| line.words[0].to_ascii_uppercase().starts_with("INT"));
        }
        let mut next = || {
            let missing = || list.fault(format!("a line of parameters for {name} is missing"));
            lines.next().ok_or_else(missing)
        };
        match kind {
            Transformation::Loctrans => entry.reduction = reduction(next()?)?,
            Transformation::Blasold => entry.source.affine = Some(affine(next)?),
            Transformation::Checkin => entry.source.check = true,
            // The rest of its line says where and how OASIS multiplies, which alters only rounding.
            Transformation::Mapping => entry.mapping = Some(next()?.words[0].clone()),
            Transformation::Scripr => entry.interpolation = Some(interpolation(next()?)?),
            Transformation::Conserv => entry.conserve = Some(conserve(next()?)?),
            Transformation::Blasnew => entry.target.affine = Some(affine(next)?),
            Transformation::Checkout => entry.target.check = true,
        }
    }
    // OASIS corrects only what it has remapped.
    entry
        .conserve
        .take_if(|_| entry.mapping.is_none() && entry.interpolation.is_none());
    Ok(())
}

fn reduction(line: &Line) -> Parsed<Option<Reduction>> {
    let known = [
        ("INSTANT", None),
        ("AVERAGE", Some(Reduction::Mean)),
        ("ACCUMUL", Some(Reduction::Sum)),
        ("T_MIN", Some(Reduction::Min)),
        ("T_MAX", Some(Reduction::Max)),
    ];
    line.choice(0, "LOCTRANS", &known)
}

/// `FACTOR 0`, or `FACTOR 1` and then `CONSTANT VALUE`
fn affine<'a>(mut next: impl FnMut() -> Parsed<&'a Line>) -> Parsed<Affine> {
    let line = next()?;
    let scale = line.real(0, "the factor")?;
    let offset = match line.choice(1, "the number of terms", &[("0", false), ("1", true)])? {
        false => 0.0,
        true => {
            let line = next()?;
            line.choice(0, "the term", &[("CONSTANT", ())])?;
            line.real(1, "the constant")?
        }
    };
    Ok(Affine { scale, offset })
}

/// `METHOD GRID_TYPE FIELD_TYPE SEARCH BINS`, and then the method's own parameters
fn interpolation(line: &Line) -> Parsed<Interpolation> {
    type Parameters = fn(&Line) -> Parsed<Interpolation>;
    let methods: [(&str, Parameters); 5] = [
        ("BILINEAR", |_| Ok(Interpolation::Bilinear)),
        ("BICUBIC", |_| Ok(Interpolation::Bicubic)),
        ("DISTWGT", |line| {
            let neighbours = line.positive(5, "the number of neighbours")?;
            Ok(Interpolation::InverseDistance { neighbours })
        }),
        ("GAUSWGT", gaussian),
        ("CONSERV", conservative),
    ];
    let parameters = line.choice(0, "SCRIPR", &methods)?;
    line.choice(1, "the grid type", &[("LR", ()), ("D", ()), ("U", ())])?;
    line.choice(2, "the field type", &[("SCALAR", ()), ("VECTOR", ())])?;
    parameters(line)
}

fn gaussian(line: &Line) -> Parsed<Interpolation> {
    let neighbours = line.positive(5, "the number of neighbours")?;
    match line.real(6, "the variance")? {
        variance if variance > 0.0 => Ok(Interpolation::Gaussian {
            neighbours,
            variance,
        }),
        variance => Err(line.fault(format!("the variance is {variance}; it must be above 0"))),
    }
}

fn conservative(line: &Line) -> Parsed<Interpolation> {
    let normalizations = [
        ("FRACAREA", Normalization::CoveredPart),
        ("FRACNNEI", Normalization::CoveredPartOrNearest),
        ("DESTAREA", Normalization::WholeCell),
    ];
    Ok(Interpolation::Conservative {
        normalization: line.choice(5, "the normalization", &normalizations)?,
        second_order: line.choice(6, "the order", &[("FIRST", false), ("SECOND", true)])?,
    })
}

/// The rest of the line chooses how OASIS rounds its sums. Couplet's are exact.
fn conserve(line: &Line) -> Parsed<Conserve> {
    let known = [
        ("GLOBAL", (false, false)),
        ("GLBPOS", (true, false)),
        ("BASBAL", (false, true)),
        ("BASPOS", (true, true)),
    ];
    let (multiplies, keeps_mean) = line.choice(0, "CONSERV", &known)?;
    Ok(Conserve {
        multiplies,
        keeps_mean,
    })
}
