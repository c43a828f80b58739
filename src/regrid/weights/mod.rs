//! The weights of each method: along one axis, cell by cell, or as a table from a file.

mod around;
pub(super) mod axis;
pub(super) mod links;
mod polygons;
pub(super) mod table;
mod zones;
