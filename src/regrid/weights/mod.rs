//! The weights of each method: along one axis, cell by cell, or as a table from a file.

mod adjacency;
pub(super) mod axis;
mod bilinear;
pub(super) mod links;
mod nearest;
mod polygons;
pub(super) mod runoff;
pub(super) mod table;
mod zones;
