//! The passes over the target that one call takes, whichever kernel makes them.

use std::ops::Range;

use super::{
    finish::{Count, Finish, Sheet, Tally},
    writer::Destination,
};
use crate::{
    error::Result,
    regrid::{ExactSum, Fill},
};

/// A kernel with the data of one call.
pub(in crate::regrid) trait Passes<S: Sheet> {
    /// Reads the whole source on the tile's level `k`. Gives its integral, and lists its valid cells.
    fn survey(&self, finish: &Finish<S>, k: usize, donors: Option<&mut S::Donors>) -> f64;

    /// Regrids and finishes these of the tile's levels, on several threads if that is worth it.
    fn pass(
        &self,
        finish: &Finish<S>,
        levels: Range<usize>,
        destination: &mut Destination,
        tally: &mut Tally,
    ) -> Result<()>;
}

/// Fills the destination. `whole` is the whole target, if the result is to be corrected.
pub(in crate::regrid) fn run<S: Sheet>(
    job: &impl Passes<S>,
    mut finish: Finish<S>,
    whole: Option<&S>,
    donors: &mut S::Donors,
    destination: Destination,
    integral: Option<&mut ExactSum>,
) -> Result<()> {
    let (route, mut tally) = (finish.route, Tally::default());
    let mut deliver = |finish: Finish<'_, S>, mut destination: Destination| {
        if !route.options.reads_everything() {
            return job.pass(
                &finish,
                0..route.vertical.len(),
                &mut destination,
                &mut tally,
            );
        }
        let fills = route.options.fill == Fill::Nearest;
        for k in 0..route.vertical.len() {
            let integral = job.survey(&finish, k, fills.then_some(&mut *donors));
            let mut finish = Finish {
                donors: fills.then_some(&*donors),
                ..finish
            };
            if let Some(stencil) = whole {
                let trial = Finish {
                    stencil,
                    count: Count::ForCorrection,
                    ..finish
                };
                let mut found = Tally::default();
                job.pass(&trial, k..k + 1, &mut Destination::default(), &mut found)?;
                finish.correction = found.correction(integral);
            }
            job.pass(&finish, k..k + 1, &mut destination, &mut tally)?;
        }
        Ok(())
    };
    let Some(integral) = integral else {
        return deliver(finish, destination);
    };
    let counted = if route.options.rescales() {
        deliver(finish, destination)?;
        finish.rule = finish.rule.unscaled();
        Destination::default()
    } else {
        destination
    };
    deliver(
        Finish {
            count: Count::Integral,
            ..finish
        },
        counted,
    )?;
    integral.merge(&tally.value);
    Ok(())
}
