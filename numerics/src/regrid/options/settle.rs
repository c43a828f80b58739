//! What the option `quantity` makes of the others.

use super::{Conserve, Fill, Method, Normalize, RegridOptions, Vertical};
use crate::{
    error::{Result, refuse},
    grid::{Grid, GridKind},
    quantity::Quantity,
    regrid::weights::axis::Weights,
};

impl RegridOptions {
    /// The options that a transfer takes. Their quantity is `Mean` where the method overrides it, or
    /// where there is nothing for it to do.
    pub(crate) fn settled(&self, source: &Grid, target: &Grid) -> Result<Self> {
        let stays = self.keeps_columns(source, target);
        let is_idle = match self.quantity {
            Quantity::Total => stays && !self.reads_everything(),
            Quantity::Direction => (stays || self.picks()) && self.fill != Fill::Creep,
            _ => false,
        };
        match is_idle && self.vertical == Vertical::None {
            true if self.quantity == Quantity::Direction => {
                Ok(self.without_weighting().for_means())
            }
            true => Ok(self.for_means()),
            false => self.settled_for_arithmetic(source, target),
        }
    }

    /// Like [`Self::settled`], for values that are also interpolated in time, merged or added up, so
    /// that the quantity counts even between equal grids.
    pub(crate) fn settled_for_arithmetic(&self, source: &Grid, target: &Grid) -> Result<Self> {
        let method = self.weights.is_none().then_some(self.method);
        let conserves = matches!(
            method,
            Some(Method::Conservative | Method::Conservative2 | Method::Runoff)
        );
        let has_areas = source.kind() != GridKind::Points;
        match self.quantity {
            Quantity::Total if has_areas && (conserves || self.keeps_columns(source, target)) => {
                if self.offset.is_some_and(|offset| offset != 0.0) {
                    refuse!(
                        "totals take no `offset`, which would depend on the cells' sizes; with \
                         quantity = \"mean\" they are regridded like a mean"
                    );
                }
                Ok(Self {
                    normalize: Normalize::Cell,
                    ..self.clone()
                })
            }
            Quantity::Class if self.picks() || method == Some(Method::default()) => {
                self.for_classes(source, target)
            }
            // The sine and the cosine would each have a winner of their own.
            Quantity::Direction if self.is_for_classes() && !self.keeps_columns(source, target) => {
                refuse!(
                    "method = \"largest\" cannot pick among directions that are also combined, in \
                     time, between levels or by `fill`; take \"nearest\""
                )
            }
            Quantity::Direction if !self.is_runoff() => Ok(self.without_weighting()),
            _ => Ok(self.for_means()),
        }
    }

    /// Whether each target cell takes the value of one source cell.
    pub(crate) fn picks(&self) -> bool {
        self.weights.is_none() && matches!(self.method, Method::Nearest | Method::Largest)
    }

    fn for_means(&self) -> Self {
        Self {
            quantity: Quantity::Mean,
            ..self.clone()
        }
    }

    /// Without the options that keep an integral, which classes and directions do not have.
    fn without_weighting(&self) -> Self {
        Self {
            normalize: Normalize::Valid,
            conserve: Conserve::None,
            ..self.clone()
        }
    }

    /// Whether every level of the target lies outside those of the source.
    pub(crate) fn reaches_no_level(&self, source: &Grid, target: &Grid) -> bool {
        let weights = Weights::vertical(source, target, self.vertical, 0..target.shape()[0]);
        weights.is_ok_and(|it| (0..it.len()).all(|level| it.of(level).is_empty()))
    }

    fn for_classes(&self, source: &Grid, target: &Grid) -> Result<Self> {
        let mut options = self.without_weighting();
        let levels = 0..target.shape()[0];
        if self.vertical != Vertical::None
            && Weights::vertical(source, target, Vertical::None, levels).is_err()
        {
            refuse!(
                "`vertical` would blend classes; choose among the source's levels, or set \
                 quantity = \"mean\" to average their codes"
            );
        }
        options.vertical = Vertical::None;
        if self.fill == Fill::Creep {
            options.fill = Fill::Nearest;
        }
        if !self.picks() && !self.keeps_columns(source, target) {
            options.method = Method::Largest;
            if options.check(source, target).is_err() {
                options.method = Method::Nearest;
            }
        }
        Ok(options)
    }
}
