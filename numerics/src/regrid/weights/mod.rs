//! The weights of each method: along one axis, cell by cell, or as a table from a file.

pub(super) mod axis;
mod bicubic;
mod bilinear;
pub(super) mod cell_set;
mod conservative2;
pub(super) mod creep;
pub(super) mod higher;
mod largest;
pub(super) mod links;
mod nearest;
mod polygons;
pub(super) mod repair;
mod room;
pub(super) mod ruler;
pub(super) mod runoff;
mod stored;
mod swing;
pub(super) mod table;
mod zones;
