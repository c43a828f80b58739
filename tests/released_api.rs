//! The Rust API of release 0.1.0, written out from rustdoc's description of it: each function with its
//! signature, each public field and variant, and each type's traits. It is compiled and never run.
//!
//! If this stops compiling, a program of a user has stopped too. It has only what the API
//! docs show: hidden items are not promised.

#![allow(unused, clippy::all, reason = "it is only compiled")]

use std::{
    fmt::{Debug, Display},
    hash::Hash,
    panic::{RefUnwindSafe, UnwindSafe},
    str::FromStr,
};

use serde::{Serialize, de::DeserializeOwned};

fn is_iterator<T>(_: impl IntoIterator<Item = T>) {}

#[rustfmt::skip]
mod release_0_1 {
use super::*;

const _: () = { use couplet::Budget; };
const _: () = { use couplet::Calendar; };
const _: () = { use couplet::Component; };
const _: () = { use couplet::Conserve; };
const _: () = { use couplet::Consume; };
const _: () = { use couplet::Consumer; };
const _: () = { use couplet::DType; };
const _: () = { use couplet::Date; };
const _: () = { use couplet::Element; };
const _: () = { use couplet::Error; };
const _: () = { use couplet::ErrorKind; };
const _: () = { use couplet::Fill; };
const _: () = { use couplet::Filter; };
const _: () = { use couplet::Grid; };
const _: () = { use couplet::GridKind; };
const _: () = { use couplet::Lag; };
const _: () = { use couplet::Method; };
const _: () = { use couplet::Normalize; };
const _: () = { use couplet::Offer; };
const _: () = { use couplet::Origin; };
const _: () = { use couplet::Period; };
const _: () = { use couplet::Produce; };
const _: () = { use couplet::Producer; };
const _: () = { use couplet::RegridOptions; };
const _: () = { use couplet::Regridder; };
const _: () = { use couplet::Result; };
const _: () = { use couplet::Setup; };
const _: () = { use couplet::Slot; };
const _: () = { use couplet::Status; };
const _: () = { use couplet::Tile; };
const _: () = { use couplet::Vertical; };
const _: () = { use couplet::View; };
const _: () = { use couplet::WeightTable; };
const _: () = { use couplet::analysis::Analysis; };
const _: () = { use couplet::analysis::Dimension; };
const _: () = { use couplet::analysis::Extreme; };
const _: () = { use couplet::analysis::Operation; };
const _: () = { use couplet::analysis::Real; };
const _: () = { use couplet::analysis::Running; };
const _: () = { use couplet::analysis::locate; };
const _: () = { use couplet::analysis::reduce; };
const _: () = { use couplet::cf::Attributes; };
const _: () = { use couplet::cf::File; };
const _: () = { use couplet::cf::Reader; };
const _: () = { use couplet::cf::Stamp; };
const _: () = { use couplet::cf::TimeAxis; };
const _: () = { use couplet::cf::Value; };
const _: () = { use couplet::cf::Variable; };
const _: () = { use couplet::cf::Writer; };
const _: () = { use couplet::cf::grid; };
const _: () = { use couplet::cf::partial_path; };
const _: () = { use couplet::cf::read_weights; };
const _: () = { use couplet::cf::template; };
const _: () = { use couplet::cf::write_weights; };
const _: () = { use couplet::components::run; };
const _: () = { use couplet::experiment::ComponentSection; };
const _: () = { use couplet::experiment::Consume; };
const _: () = { use couplet::experiment::Experiment; };
const _: () = { use couplet::experiment::Kind; };
const _: () = { use couplet::experiment::Produce; };
const _: () = { use couplet::experiment::Records; };
const _: () = { use couplet::experiment::RunSection; };
const _: () = { use couplet::grid::EARTH_RADIUS; };
const _: () = { use couplet::grid::Grid; };
const _: () = { use couplet::grid::GridKind; };
const _: () = { use couplet::grid::Run; };
const _: () = { use couplet::grid::Tile; };
const _: () = { use couplet::launch::ComponentSummary; };
const _: () = { use couplet::launch::Flow; };
const _: () = { use couplet::launch::Purpose; };
const _: () = { use couplet::launch::Summary; };
const _: () = { use couplet::launch::Supervisor; };
const _: () = { use couplet::launch::clean; };
const _: () = { use couplet::observe::Blocked; };
const _: () = { use couplet::observe::ComponentState; };
const _: () = { use couplet::observe::Observer; };
const _: () = { use couplet::observe::Sample; };
const _: () = { use couplet::observe::Snapshot; };
const _: () = { use couplet::observe::Stage; };
const _: () = { use couplet::observe::StreamState; };
const _: () = { use couplet::observe::TaskState; };
const _: () = { use couplet::observe::Usage; };
const _: () = { use couplet::observe::runs; };
const _: () = { use couplet::pool::Farm; };
const _: () = { use couplet::pool::Fork; };
const _: () = { use couplet::pool::Pool; };
const _: () = { use couplet::pool::Statistics; };
const _: () = { use couplet::regrid::Conserve; };
const _: () = { use couplet::regrid::Fill; };
const _: () = { use couplet::regrid::Method; };
const _: () = { use couplet::regrid::Normalize; };
const _: () = { use couplet::regrid::RegridOptions; };
const _: () = { use couplet::regrid::Regridder; };
const _: () = { use couplet::regrid::Vertical; };
const _: () = { use couplet::regrid::WeightTable; };
const _: () = { use couplet::time::Calendar; };
const _: () = { use couplet::time::Date; };
const _: () = { use couplet::time::Filter; };
const _: () = { use couplet::time::Lag; };
const _: () = { use couplet::time::Origin; };
const _: () = { use couplet::time::Period; };
const _: () = { use couplet::units::Affine; };
const _: () = { use couplet::units::conversion; };
const _: () = { use couplet::with_dtype; };

const _: () = { fn f(couplet::Budget { field, consumer, units, carried_in, sent, received, lost, unread, in_flight, .. }: &couplet::Budget) { let _: &String = field; let _: &String = consumer; let _: &Option<String> = units; let _: &f64 = carried_in; let _: &f64 = sent; let _: &f64 = received; let _: &f64 = lost; let _: &f64 = unread; let _: &f64 = in_flight; } };
const _: () = { fn f(it: &couplet::Budget) { let _: f64 = couplet::Budget::residual(it); } };
const _: () = { fn f(it: &couplet::Budget) { let _: f64 = couplet::Budget::relative_residual(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize + DeserializeOwned + Display>() {} let _ = f::<couplet::Budget>; };

const _: () = { fn f(it: &couplet::Calendar) { match it { couplet::Calendar::Standard => {} couplet::Calendar::ProlepticGregorian => {} couplet::Calendar::Julian => {} couplet::Calendar::NoLeap => {} couplet::Calendar::AllLeap => {} couplet::Calendar::Day360 => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + Serialize + DeserializeOwned + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::Calendar>; };

const _: () = { fn f(name: &str) { let _: couplet::Result<couplet::Component> = couplet::Component::join(name); } };
const _: () = { fn f(it: &couplet::Component) { let _: &str = couplet::Component::name(it); } };
const _: () = { fn f(it: &couplet::Component) { let _: usize = couplet::Component::rank(it); } };
const _: () = { fn f(it: &couplet::Component) { let _: usize = couplet::Component::tasks(it); } };
const _: () = { fn f(it: &couplet::Component) { let _: f64 = couplet::Component::start_time(it); } };
const _: () = { fn f(it: &couplet::Component) { let _: Option<f64> = couplet::Component::end_time(it); } };
const _: () = { fn f(it: &couplet::Component) { let _: Option<couplet::Origin> = couplet::Component::origin(it); } };
const _: () = { fn f(it: &mut couplet::Component, name: &str, grid: &couplet::Grid, options: couplet::Produce) { let _: couplet::Result<couplet::Producer> = couplet::Component::produce(it, name, grid, options); } };
const _: () = { fn f(it: &mut couplet::Component, name: &str, grid: &couplet::Grid, options: couplet::Consume) { let _: couplet::Result<couplet::Consumer> = couplet::Component::consume(it, name, grid, options); } };
const _: () = { fn f(it: &mut couplet::Component, fault: impl Display) { couplet::Component::fault(it, fault); } };
const _: () = { fn f(it: &mut couplet::Component, what: &str, value: &str) { couplet::Component::agree(it, what, value); } };
const _: () = { fn f(it: &mut couplet::Component, field: &str, source: Option<&str>) { let _: couplet::Result<Option<couplet::Offer>> = couplet::Component::discover(it, field, source); } };
const _: () = { fn f(it: &mut couplet::Component) { let _: couplet::Result<()> = couplet::Component::start(it); } };
const _: () = { fn f(it: &mut couplet::Component) { let _: couplet::Result<()> = couplet::Component::wait(it); } };
const _: () = { fn f(it: &mut couplet::Component) { let _: couplet::Result<()> = couplet::Component::poll(it); } };
const _: () = { fn f(it: &mut couplet::Component, time: f64) { let _: couplet::Result<Option<std::path::PathBuf>> = couplet::Component::checkpoint_due(it, time); } };
const _: () = { fn f(it: &mut couplet::Component, time: f64) { let _: couplet::Result<()> = couplet::Component::checkpoint(it, time); } };
const _: () = { fn f(it: &couplet::Component) { let _: Option<&std::path::Path> = couplet::Component::restart_dir(it); } };
const _: () = { fn f(it: couplet::Component) { let _: couplet::Result<Vec<couplet::Budget>> = couplet::Component::finish(it); } };
const _: () = { fn f(it: couplet::Component, reason: impl Display) { couplet::Component::abandon(it, reason); } };
const _: () = { fn f<T: Unpin>() {} let _ = f::<couplet::Component>; };

const _: () = { fn f(it: &couplet::Conserve) { match it { couplet::Conserve::None => {} couplet::Conserve::Global => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Serialize + DeserializeOwned + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::Conserve>; };

const _: () = { fn f(couplet::Consume { every, tile, lag, time, source, units, depth, skip, optional, missing, method, weights, normalize, min_coverage, fill, conserve, vertical, scale, offset, vector, budget, timeout, dtype, variable, coverage_variable, .. }: &couplet::Consume) { let _: &Option<couplet::Period> = every; let _: &Option<couplet::Tile> = tile; let _: &Option<couplet::Lag> = lag; let _: &Option<couplet::Filter> = time; let _: &Option<String> = source; let _: &Option<String> = units; let _: &Option<usize> = depth; let _: &Option<bool> = skip; let _: &Option<bool> = optional; let _: &Option<f64> = missing; let _: &Option<couplet::Method> = method; let _: &Option<std::path::PathBuf> = weights; let _: &Option<couplet::Normalize> = normalize; let _: &Option<f64> = min_coverage; let _: &Option<couplet::Fill> = fill; let _: &Option<couplet::Conserve> = conserve; let _: &Option<couplet::Vertical> = vertical; let _: &Option<f64> = scale; let _: &Option<f64> = offset; let _: &Option<[String; 2]> = vector; let _: &Option<bool> = budget; let _: &Option<couplet::Period> = timeout; let _: &Option<couplet::DType> = dtype; let _: &Option<String> = variable; let _: &Option<String> = coverage_variable; } };
const _: () = { fn f() { let _: couplet::Consume = couplet::Consume::new(); } };
const _: () = { fn f(it: couplet::Consume, every: impl Into<couplet::Period>) { let _: couplet::Consume = couplet::Consume::every(it, every); } };
const _: () = { fn f(it: couplet::Consume, tile: couplet::Tile) { let _: couplet::Consume = couplet::Consume::tile(it, tile); } };
const _: () = { fn f(it: couplet::Consume, lag: impl Into<couplet::Lag>) { let _: couplet::Consume = couplet::Consume::lag(it, lag); } };
const _: () = { fn f(it: couplet::Consume, time: couplet::Filter) { let _: couplet::Consume = couplet::Consume::time(it, time); } };
const _: () = { fn f(it: couplet::Consume, source: impl Into<String>) { let _: couplet::Consume = couplet::Consume::source(it, source); } };
const _: () = { fn f(it: couplet::Consume, units: impl Into<String>) { let _: couplet::Consume = couplet::Consume::units(it, units); } };
const _: () = { fn f(it: couplet::Consume, depth: usize) { let _: couplet::Consume = couplet::Consume::depth(it, depth); } };
const _: () = { fn f(it: couplet::Consume, skip: bool) { let _: couplet::Consume = couplet::Consume::skip(it, skip); } };
const _: () = { fn f(it: couplet::Consume, optional: bool) { let _: couplet::Consume = couplet::Consume::optional(it, optional); } };
const _: () = { fn f(it: couplet::Consume, missing: f64) { let _: couplet::Consume = couplet::Consume::missing(it, missing); } };
const _: () = { fn f(it: couplet::Consume, method: couplet::Method) { let _: couplet::Consume = couplet::Consume::method(it, method); } };
const _: () = { fn f(it: couplet::Consume, weights: impl Into<std::path::PathBuf>) { let _: couplet::Consume = couplet::Consume::weights(it, weights); } };
const _: () = { fn f(it: couplet::Consume, normalize: couplet::Normalize) { let _: couplet::Consume = couplet::Consume::normalize(it, normalize); } };
const _: () = { fn f(it: couplet::Consume, min_coverage: f64) { let _: couplet::Consume = couplet::Consume::min_coverage(it, min_coverage); } };
const _: () = { fn f(it: couplet::Consume, fill: couplet::Fill) { let _: couplet::Consume = couplet::Consume::fill(it, fill); } };
const _: () = { fn f(it: couplet::Consume, conserve: couplet::Conserve) { let _: couplet::Consume = couplet::Consume::conserve(it, conserve); } };
const _: () = { fn f(it: couplet::Consume, vertical: couplet::Vertical) { let _: couplet::Consume = couplet::Consume::vertical(it, vertical); } };
const _: () = { fn f(it: couplet::Consume, scale: f64) { let _: couplet::Consume = couplet::Consume::scale(it, scale); } };
const _: () = { fn f(it: couplet::Consume, offset: f64) { let _: couplet::Consume = couplet::Consume::offset(it, offset); } };
const _: () = { fn f(it: couplet::Consume, vector: [String; 2]) { let _: couplet::Consume = couplet::Consume::vector(it, vector); } };
const _: () = { fn f(it: couplet::Consume, budget: bool) { let _: couplet::Consume = couplet::Consume::budget(it, budget); } };
const _: () = { fn f(it: couplet::Consume, timeout: impl Into<couplet::Period>) { let _: couplet::Consume = couplet::Consume::timeout(it, timeout); } };
const _: () = { fn f(it: &mut couplet::Consume, key: &str, value: &str) { let _: couplet::Result<()> = couplet::Consume::set(it, key, value); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + DeserializeOwned>() {} let _ = f::<couplet::Consume>; };

const _: () = { fn f(it: &couplet::Consumer) { let _: &str = couplet::Consumer::name(it); } };
const _: () = { fn f(it: &couplet::Consumer) { let _: [usize; 3] = couplet::Consumer::shape(it); } };
const _: () = { fn f(it: &couplet::Consumer) { let _: bool = couplet::Consumer::is_connected(it); } };
const _: () = { fn f(it: &couplet::Consumer) { let _: couplet::Result<couplet::DType> = couplet::Consumer::dtype(it); } };
const _: () = { fn f(it: &couplet::Consumer) { let _: Option<f64> = couplet::Consumer::missing(it); } };
const _: () = { fn f(it: &couplet::Consumer) { let _: couplet::Result<f64> = couplet::Consumer::next_time(it); } };
const _: () = { fn f(it: &couplet::Consumer) { let _: couplet::Result<Option<[f64; 2]>> = couplet::Consumer::next_window(it); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Consumer, time: f64, values: &mut [T]) { let _: couplet::Result<couplet::Status> = couplet::Consumer::get::<T>(it, time, values); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Consumer, time: f64, values: &mut [T]) { let _: couplet::Result<couplet::Status> = couplet::Consumer::try_get::<T>(it, time, values); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Consumer, time: f64, values: &mut [T], coverage: &mut [f64]) { let _: couplet::Result<couplet::Status> = couplet::Consumer::get_with_coverage::<T>(it, time, values, coverage); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Consumer, time: f64, values: &mut [T], coverage: &mut [f64]) { let _: couplet::Result<couplet::Status> = couplet::Consumer::try_get_with_coverage::<T>(it, time, values, coverage); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Consumer, time: f64) { let _: couplet::Result<couplet::Status<couplet::View<'_, T>>> = couplet::Consumer::view::<T>(it, time); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Consumer, time: f64) { let _: couplet::Result<couplet::Status<couplet::View<'_, T>>> = couplet::Consumer::try_view::<T>(it, time); } };
const _: () = { fn f(it: &mut couplet::Consumer) { let _: couplet::Result<()> = couplet::Consumer::close(it); } };
const _: () = { fn f<T: Unpin>() {} let _ = f::<couplet::Consumer>; };

const _: () = { fn f(it: &couplet::DType) { match it { couplet::DType::I8 => {} couplet::DType::I16 => {} couplet::DType::I32 => {} couplet::DType::I64 => {} couplet::DType::U8 => {} couplet::DType::U16 => {} couplet::DType::U32 => {} couplet::DType::U64 => {} couplet::DType::F32 => {} couplet::DType::F64 => {} } } };
const _: [couplet::DType; 10] = couplet::DType::ALL;
const _: () = { fn f(it: couplet::DType) { let _: usize = couplet::DType::size(it); } };
const _: () = { fn f(it: couplet::DType) { let _: bool = couplet::DType::is_float(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Hash + Serialize + DeserializeOwned + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::DType>; };

const _: () = { fn f(it: couplet::Date) { let _: i32 = couplet::Date::year(it); } };
const _: () = { fn f(it: couplet::Date) { let _: u8 = couplet::Date::month(it); } };
const _: () = { fn f(it: couplet::Date) { let _: u8 = couplet::Date::day(it); } };
const _: () = { fn f(it: couplet::Date) { let _: f64 = couplet::Date::seconds(it); } };
const _: () = { fn f(it: couplet::Date, year: i32) { let _: couplet::Date = couplet::Date::with_year(it, year); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + PartialEq + Eq + Hash + PartialOrd + Ord + Serialize + DeserializeOwned + Display + Debug + FromStr + TryFrom<String>>() {} let _ = f::<couplet::Date>; };

const _: () = { fn f(kind: couplet::ErrorKind, message: impl Into<String>) { let _: couplet::Error = couplet::Error::new(kind, message); } };
const _: () = { fn f(message: impl Into<String>) { let _: couplet::Error = couplet::Error::invalid(message); } };
const _: () = { fn f(action: impl Display, cause: impl Display) { let _: couplet::Error = couplet::Error::io(action, cause); } };
const _: () = { fn f(it: couplet::Error, context: impl Display) { let _: couplet::Error = couplet::Error::context(it, context); } };
const _: () = { fn f(it: &couplet::Error) { let _: couplet::ErrorKind = couplet::Error::kind(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + PartialEq + Eq + std::error::Error + Display + Serialize + DeserializeOwned + Debug>() {} let _ = f::<couplet::Error>; };

const _: () = { fn f(it: &couplet::ErrorKind) { match it { couplet::ErrorKind::Invalid => {} couplet::ErrorKind::Io => {} couplet::ErrorKind::Registration => {} couplet::ErrorKind::Memory => {} couplet::ErrorKind::TaskFailed => {} couplet::ErrorKind::Deadlock => {} couplet::ErrorKind::Timeout => {} couplet::ErrorKind::Ended => {} couplet::ErrorKind::Stopped => {} couplet::ErrorKind::Checkpoint => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Serialize + DeserializeOwned>() {} let _ = f::<couplet::ErrorKind>; };

const _: () = { fn f(it: &couplet::Fill) { match it { couplet::Fill::None => {} couplet::Fill::Nearest => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Serialize + DeserializeOwned + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::Fill>; };

const _: () = { fn f(it: &couplet::Filter) { match it { couplet::Filter::Instant => {} couplet::Filter::Mean => {} couplet::Filter::Sum => {} couplet::Filter::Min => {} couplet::Filter::Max => {} couplet::Filter::Hold => {} couplet::Filter::Linear => {} _ => {} } } };
const _: () = { fn f(it: couplet::Filter) { let _: bool = couplet::Filter::is_reduction(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Serialize + DeserializeOwned + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::Filter>; };

const _: () = { fn f(it: &couplet::Grid) { let _: u64 = couplet::Grid::fingerprint(it); } };
const _: () = { fn f(it: &couplet::Grid, other: &couplet::Grid) { let _: Option<String> = couplet::Grid::difference(it, other); } };
const _: () = { fn f(nx: usize, ny: usize, lon: &[f64], lat: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::curvilinear(nx, ny, lon, lat); } };
const _: () = { fn f(nx: usize, ny: usize, lon: &[f64], lat: &[f64], corner_lon: &[f64], corner_lat: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::curvilinear_with_corners(nx, ny, lon, lat, corner_lon, corner_lat); } };
const _: () = { fn f(lon: &[f64], lat: &[f64], corner_lon: &[f64], corner_lat: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::unstructured(lon, lat, corner_lon, corner_lat); } };
const _: () = { fn f(lon: &[f64], lat: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::points(lon, lat); } };
const _: () = { fn f(rlon: &[f64], rlat: &[f64], pole_lon: f64, pole_lat: f64) { let _: couplet::Result<couplet::Grid> = couplet::Grid::rotated(rlon, rlat, pole_lon, pole_lat); } };
const _: () = { fn f(it: couplet::Grid, angles: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::with_angles(it, angles); } };
const _: () = { fn f(it: couplet::Grid) { let _: couplet::Result<couplet::Grid> = couplet::Grid::with_angles_of_rows(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: Option<[&[f64]; 2]> = couplet::Grid::centres(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: Option<[&[f64]; 2]> = couplet::Grid::corners(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: Option<[f64; 2]> = couplet::Grid::pole(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: Option<&[f64]> = couplet::Grid::angles(it); } };
const _: () = { fn f(name: &str) { let _: couplet::Result<couplet::Grid> = couplet::Grid::named(name); } };
const _: () = { fn f(text: &str) { let _: bool = couplet::Grid::is_name(text); } };
const _: () = { fn f(it: &couplet::Grid, index: [usize; 3]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::cell(it, index); } };
const _: () = { fn f(it: &couplet::Grid, standard_name: &str) { let _: bool = couplet::Grid::has_rows_along(it, standard_name); } };
const _: () = { fn f(lon: &[f64], lat: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::lonlat(lon, lat); } };
const _: () = { fn f(lon: &[f64], lat: &[f64], lon_bounds: Option<&[f64]>, lat_bounds: Option<&[f64]>) { let _: couplet::Result<couplet::Grid> = couplet::Grid::lonlat_with_bounds(lon, lat, lon_bounds, lat_bounds); } };
const _: () = { fn f(x: &[f64], y: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::plane(x, y); } };
const _: () = { fn f(x: &[f64], y: &[f64], x_bounds: Option<&[f64]>, y_bounds: Option<&[f64]>) { let _: couplet::Result<couplet::Grid> = couplet::Grid::plane_with_bounds(x, y, x_bounds, y_bounds); } };
const _: () = { fn f(it: couplet::Grid, bounds: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::with_x_bounds(it, bounds); } };
const _: () = { fn f(it: couplet::Grid, bounds: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::with_y_bounds(it, bounds); } };
const _: () = { fn f(it: couplet::Grid, period: f64) { let _: couplet::Result<couplet::Grid> = couplet::Grid::with_x_period(it, period); } };
const _: () = { fn f(it: couplet::Grid, period: f64) { let _: couplet::Result<couplet::Grid> = couplet::Grid::with_y_period(it, period); } };
const _: () = { fn f(it: couplet::Grid, levels: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::with_levels(it, levels); } };
const _: () = { fn f(it: couplet::Grid, bounds: &[f64]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::with_level_bounds(it, bounds); } };
const _: () = { fn f(it: couplet::Grid, mask: &[bool]) { let _: couplet::Result<couplet::Grid> = couplet::Grid::with_mask(it, mask); } };
const _: () = { fn f(it: couplet::Grid) { let _: couplet::Grid = couplet::Grid::without_mask(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: couplet::GridKind = couplet::Grid::kind(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: bool = couplet::Grid::is_lonlat(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: &[f64] = couplet::Grid::x(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: &[f64] = couplet::Grid::y(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: &[[f64; 2]] = couplet::Grid::x_bounds(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: &[[f64; 2]] = couplet::Grid::y_bounds(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: Option<f64> = couplet::Grid::x_period(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: Option<f64> = couplet::Grid::y_period(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: Option<&[f64]> = couplet::Grid::levels(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: Option<&[[f64; 2]]> = couplet::Grid::level_bounds(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: Option<&[bool]> = couplet::Grid::mask(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: [usize; 3] = couplet::Grid::shape(it); } };
const _: () = { fn f(it: &couplet::Grid) { let _: usize = couplet::Grid::len(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + PartialEq + Eq + Display + Debug + Clone + Serialize + DeserializeOwned>() {} let _ = f::<couplet::Grid>; };

const _: () = { fn f(it: &couplet::GridKind) { match it { couplet::GridKind::LonLat => {} couplet::GridKind::Plane => {} couplet::GridKind::Rotated => {} couplet::GridKind::Curvilinear => {} couplet::GridKind::Unstructured => {} couplet::GridKind::Points => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Serialize + DeserializeOwned + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::GridKind>; };

const _: () = { fn f(it: &couplet::Lag) { match it { couplet::Lag::Seconds(a0) => { let _: &f64 = a0; } couplet::Lag::Step => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + FromStr + Display + From<f64> + From<i32> + Serialize + DeserializeOwned>() {} let _ = f::<couplet::Lag>; };

const _: () = { fn f(it: &couplet::Method) { match it { couplet::Method::Conservative => {} couplet::Method::Bilinear => {} couplet::Method::Nearest => {} couplet::Method::Idw => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Serialize + DeserializeOwned + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::Method>; };

const _: () = { fn f(it: &couplet::Normalize) { match it { couplet::Normalize::Valid => {} couplet::Normalize::Cell => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Serialize + DeserializeOwned + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::Normalize>; };

const _: () = { fn f(couplet::Offer { component, grid, every, dtype, units, missing, fraction, attributes, .. }: &couplet::Offer) { let _: &String = component; let _: &couplet::Grid = grid; let _: &Option<couplet::Period> = every; let _: &couplet::DType = dtype; let _: &Option<String> = units; let _: &Option<f64> = missing; let _: &bool = fraction; let _: &std::collections::BTreeMap<String, String> = attributes; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug>() {} let _ = f::<couplet::Offer>; };

const _: () = { fn f(date: couplet::Date, calendar: couplet::Calendar) { let _: couplet::Result<couplet::Origin> = couplet::Origin::new(date, calendar); } };
const _: () = { fn f(it: &couplet::Origin) { let _: couplet::Date = couplet::Origin::date(it); } };
const _: () = { fn f(it: &couplet::Origin) { let _: couplet::Calendar = couplet::Origin::calendar(it); } };
const _: () = { fn f(it: &couplet::Origin, seconds: f64) { let _: couplet::Date = couplet::Origin::date_at(it, seconds); } };
const _: () = { fn f(it: &couplet::Origin, date: couplet::Date) { let _: couplet::Result<f64> = couplet::Origin::seconds_to(it, date); } };
const _: () = { fn f(it: &couplet::Origin, months: i64) { let _: i64 = couplet::Origin::month_start(it, months); } };
const _: () = { fn f(it: &couplet::Origin, seconds: i64) { let _: i64 = couplet::Origin::months_until(it, seconds); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + Hash + Serialize + DeserializeOwned + TryFrom<(couplet::Date, couplet::Calendar)>>() {} let _ = f::<couplet::Origin>; };

const _: () = { fn f(it: &couplet::Period) { match it { couplet::Period::Seconds(a0) => { let _: &f64 = a0; } couplet::Period::Months(a0) => { let _: &u32 = a0; } _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + FromStr + Display + From<f64> + From<i32> + Serialize + DeserializeOwned>() {} let _ = f::<couplet::Period>; };

const _: () = { fn f(couplet::Produce { every, tile, dtype, units, missing, fraction, attributes, timeout, variable, fraction_variable, file, find, records, cyclic, operation, var, dim, .. }: &couplet::Produce) { let _: &Option<couplet::Period> = every; let _: &Option<couplet::Tile> = tile; let _: &Option<couplet::DType> = dtype; let _: &Option<String> = units; let _: &Option<f64> = missing; let _: &Option<bool> = fraction; let _: &Option<std::collections::BTreeMap<String, String>> = attributes; let _: &Option<couplet::Period> = timeout; let _: &Option<String> = variable; let _: &Option<String> = fraction_variable; let _: &Option<Vec<std::path::PathBuf>> = file; let _: &Option<std::collections::BTreeMap<String, String>> = find; let _: &Option<couplet::experiment::Records> = records; let _: &Option<bool> = cyclic; let _: &Option<couplet::analysis::Operation> = operation; let _: &Option<Vec<String>> = var; let _: &Option<couplet::analysis::Dimension> = dim; } };
const _: () = { fn f() { let _: couplet::Produce = couplet::Produce::new(); } };
const _: () = { fn f(it: couplet::Produce, every: impl Into<couplet::Period>) { let _: couplet::Produce = couplet::Produce::every(it, every); } };
const _: () = { fn f(it: couplet::Produce, tile: couplet::Tile) { let _: couplet::Produce = couplet::Produce::tile(it, tile); } };
const _: () = { fn f(it: couplet::Produce, dtype: couplet::DType) { let _: couplet::Produce = couplet::Produce::dtype(it, dtype); } };
const _: () = { fn f(it: couplet::Produce, units: impl Into<String>) { let _: couplet::Produce = couplet::Produce::units(it, units); } };
const _: () = { fn f(it: couplet::Produce, missing: f64) { let _: couplet::Produce = couplet::Produce::missing(it, missing); } };
const _: () = { fn f(it: couplet::Produce, fraction: bool) { let _: couplet::Produce = couplet::Produce::fraction(it, fraction); } };
const _: () = { fn f(it: couplet::Produce, attributes: std::collections::BTreeMap<String, String>) { let _: couplet::Produce = couplet::Produce::attributes(it, attributes); } };
const _: () = { fn f(it: couplet::Produce, timeout: impl Into<couplet::Period>) { let _: couplet::Produce = couplet::Produce::timeout(it, timeout); } };
const _: () = { fn f(it: &mut couplet::Produce, key: &str, value: &str) { let _: couplet::Result<()> = couplet::Produce::set(it, key, value); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + DeserializeOwned>() {} let _ = f::<couplet::Produce>; };

const _: () = { fn f(it: &couplet::Producer) { let _: &str = couplet::Producer::name(it); } };
const _: () = { fn f(it: &couplet::Producer) { let _: couplet::DType = couplet::Producer::dtype(it); } };
const _: () = { fn f(it: &couplet::Producer) { let _: [usize; 3] = couplet::Producer::shape(it); } };
const _: () = { fn f(it: &couplet::Producer) { let _: [usize; 3] = couplet::Producer::slot_shape(it); } };
const _: () = { fn f(it: &couplet::Producer) { let _: Option<f64> = couplet::Producer::missing(it); } };
const _: () = { fn f(it: &couplet::Producer) { let _: bool = couplet::Producer::has_fraction(it); } };
const _: () = { fn f(it: &couplet::Producer) { let _: couplet::Result<f64> = couplet::Producer::next_time(it); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Producer, time: f64, values: &[T]) { let _: couplet::Result<couplet::Status> = couplet::Producer::send::<T>(it, time, values); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Producer, time: f64, values: &[T]) { let _: couplet::Result<couplet::Status> = couplet::Producer::try_send::<T>(it, time, values); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Producer, time: f64, values: &[T], fraction: &[f64]) { let _: couplet::Result<couplet::Status> = couplet::Producer::send_with_fraction::<T>(it, time, values, fraction); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Producer, time: f64, values: &[T], fraction: &[f64]) { let _: couplet::Result<couplet::Status> = couplet::Producer::try_send_with_fraction::<T>(it, time, values, fraction); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Producer, time: f64) { let _: couplet::Result<couplet::Status<couplet::Slot<'_, T>>> = couplet::Producer::slot::<T>(it, time); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Producer, time: f64) { let _: couplet::Result<couplet::Status<couplet::Slot<'_, T>>> = couplet::Producer::try_slot::<T>(it, time); } };
const _: () = { fn f(it: &mut couplet::Producer) { let _: couplet::Result<()> = couplet::Producer::close(it); } };
const _: () = { fn f<T: Unpin>() {} let _ = f::<couplet::Producer>; };

const _: () = { fn f(couplet::RegridOptions { method, weights, normalize, min_coverage, fill, conserve, vertical, missing, scale, offset, .. }: &couplet::RegridOptions) { let _: &couplet::Method = method; let _: &Option<couplet::WeightTable> = weights; let _: &couplet::Normalize = normalize; let _: &f64 = min_coverage; let _: &couplet::Fill = fill; let _: &couplet::Conserve = conserve; let _: &couplet::Vertical = vertical; let _: &Option<f64> = missing; let _: &Option<f64> = scale; let _: &Option<f64> = offset; } };
const _: () = { fn f<T: couplet::Element>(it: &couplet::RegridOptions) { let _: couplet::Result<T> = couplet::RegridOptions::missing_value::<T>(it); } };
const _: () = { fn f<'a>(options: impl IntoIterator<Item = (&'a str, &'a str)>) { let _: couplet::Result<couplet::RegridOptions> = couplet::RegridOptions::parse(options); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned>() {} let _ = f::<couplet::RegridOptions>; };

const _: () = { fn f(source: &couplet::Grid, target: &couplet::Grid, options: &couplet::RegridOptions) { let _: couplet::Result<couplet::Regridder> = couplet::Regridder::new(source, target, options); } };
const _: () = { fn f(it: couplet::Regridder, sentinel: f64) { let _: couplet::Regridder = couplet::Regridder::with_source_missing(it, sentinel); } };
const _: () = { fn f(it: couplet::Regridder, count: usize) { let _: couplet::Regridder = couplet::Regridder::with_threads(it, count); } };
const _: () = { fn f<S: couplet::Element, D: couplet::Element>(it: &mut couplet::Regridder, source: &[S], target: &mut [D]) { let _: couplet::Result<()> = couplet::Regridder::apply::<S, D>(it, source, target); } };
const _: () = { fn f<S: couplet::Element, D: couplet::Element>(it: &mut couplet::Regridder, source: &[S], fraction: Option<&[f64]>, target: &mut [D], coverage: Option<&mut [f64]>) { let _: couplet::Result<()> = couplet::Regridder::apply_with::<S, D>(it, source, fraction, target, coverage); } };
const _: () = { fn f<S: couplet::Element, D: couplet::Element>(it: &mut couplet::Regridder, source: [&[S]; 2], a2: [&mut [D]; 2]) { let _: couplet::Result<()> = couplet::Regridder::apply_vector::<S, D>(it, source, a2); } };
const _: () = { fn f<T: Send + Sync + Unpin + Debug>() {} let _ = f::<couplet::Regridder>; };

const _: () = { fn f(component: impl Into<String>) { let _: couplet::Setup = couplet::Setup::new(component); } };
const _: () = { fn f(it: couplet::Setup, name: impl Into<String>) { let _: couplet::Setup = couplet::Setup::run(it, name); } };
const _: () = { fn f(it: couplet::Setup, names: impl IntoIterator<Item = impl Into<String>>) { let _: couplet::Setup = couplet::Setup::components(it, names); } };
const _: () = { fn f(it: couplet::Setup, rank: usize) { let _: couplet::Setup = couplet::Setup::rank(it, rank); } };
const _: () = { fn f(it: couplet::Setup, tasks: usize) { let _: couplet::Setup = couplet::Setup::tasks(it, tasks); } };
const _: () = { fn f(it: couplet::Setup, threads: usize) { let _: couplet::Setup = couplet::Setup::threads(it, threads); } };
const _: () = { fn f(it: couplet::Setup, path: impl Into<std::path::PathBuf>) { let _: couplet::Setup = couplet::Setup::experiment(it, path); } };
const _: () = { fn f(it: couplet::Setup, key: &str, value: &str) { let _: couplet::Result<couplet::Setup> = couplet::Setup::set(it, key, value); } };
const _: () = { fn f(it: couplet::Setup, wanted: impl Fn() -> bool + 'static) { let _: couplet::Setup = couplet::Setup::interrupt(it, wanted); } };
const _: () = { fn f(it: couplet::Setup) { let _: couplet::Setup = couplet::Setup::apart(it); } };
const _: () = { fn f(it: couplet::Setup) { let _: couplet::Result<couplet::Component> = couplet::Setup::join(it); } };
const _: () = { fn f<T: Unpin + Default>() {} let _ = f::<couplet::Setup>; };

const _: () = { fn f<T: couplet::Element>(it: &mut couplet::Slot<'_, T>) { let _: (&mut [T], &mut [f64]) = <couplet::Slot<'_, T>>::with_fraction(it); } };
const _: () = { fn f<T: couplet::Element>(it: couplet::Slot<'_, T>) { let _: couplet::Result<()> = <couplet::Slot<'_, T>>::commit(it); } };

const _: () = { fn f<T>(it: &couplet::Status<T>) { match it { couplet::Status::Done(a0) => { let _: &T = a0; } couplet::Status::NotDue => {} couplet::Status::NoData => {} couplet::Status::WouldBlock => {} } } };
const _: () = { fn f<T>(it: &couplet::Status<T>) { let _: bool = <couplet::Status<T>>::is_done(it); } };
const _: () = { fn f<T>(it: couplet::Status<T>) { let _: Option<T> = <couplet::Status<T>>::done(it); } };
const _: () = { fn f<T, U>(it: couplet::Status<T>, change: impl FnOnce(T) -> U) { let _: couplet::Status<U> = <couplet::Status<T>>::map(it, change); } };
const _: () = { fn f<T: Send + Sync + Clone + Copy + PartialEq + Eq>() {} let _ = f::<couplet::Status<i32>>; };

const _: () = { fn f(x: std::ops::Range<usize>, y: std::ops::Range<usize>) { let _: couplet::Tile = couplet::Tile::new(x, y); } };
const _: () = { fn f(cells: &[usize]) { let _: couplet::Tile = couplet::Tile::indices(cells); } };
const _: () = { fn f(grid: &couplet::Grid) { let _: couplet::Tile = couplet::Tile::whole(grid); } };
const _: () = { fn f(grid: &couplet::Grid, rank: usize, tasks: usize) { let _: couplet::Tile = couplet::Tile::share(grid, rank, tasks); } };
const _: () = { fn f(it: couplet::Tile, indices: impl IntoIterator<Item = usize>) { let _: couplet::Tile = couplet::Tile::levels(it, indices); } };
const _: () = { fn f(it: couplet::Tile, x: usize, y: usize) { let _: couplet::Tile = couplet::Tile::halo(it, x, y); } };
const _: () = { fn f(it: &couplet::Tile) { let _: Option<&[usize]> = couplet::Tile::cell_indices(it); } };
const _: () = { fn f(it: &couplet::Tile) { let _: std::ops::Range<usize> = couplet::Tile::x(it); } };
const _: () = { fn f(it: &couplet::Tile) { let _: std::ops::Range<usize> = couplet::Tile::y(it); } };
const _: () = { fn f(it: &couplet::Tile) { let _: Option<&[usize]> = couplet::Tile::level_indices(it); } };
const _: () = { fn f(it: &couplet::Tile) { let _: [usize; 2] = couplet::Tile::halo_widths(it); } };
const _: () = { fn f(it: &couplet::Tile) { let _: bool = couplet::Tile::is_empty(it); } };
const _: () = { fn f(it: &couplet::Tile, grid: &couplet::Grid) { let _: [usize; 3] = couplet::Tile::shape(it, grid); } };
const _: () = { fn f(it: &couplet::Tile, grid: &couplet::Grid) { let _: usize = couplet::Tile::array_len(it, grid); } };
const _: () = { fn f(it: &couplet::Tile, grid: &couplet::Grid) { let _: usize = couplet::Tile::cells(it, grid); } };
const _: () = { fn f(it: &couplet::Tile, grid: &couplet::Grid) { let _: couplet::Result<()> = couplet::Tile::check(it, grid); } };
const _: () = { fn f(it: &couplet::Tile, other: &couplet::Tile, grid: &couplet::Grid) { let _: bool = couplet::Tile::overlaps(it, other, grid); } };
const _: () = { fn f(it: &couplet::Tile, grid: &couplet::Grid) { is_iterator::<couplet::grid::Run>(couplet::Tile::runs(it, grid)); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Hash + Serialize + DeserializeOwned + Display>() {} let _ = f::<couplet::Tile>; };

const _: () = { fn f(it: &couplet::Vertical) { match it { couplet::Vertical::None => {} couplet::Vertical::Linear => {} couplet::Vertical::Conservative => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Serialize + DeserializeOwned + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::Vertical>; };


const _: () = { fn f(source: &couplet::Grid, target: &couplet::Grid, method: couplet::Method, threads: usize) { let _: couplet::Result<couplet::WeightTable> = couplet::WeightTable::new(source, target, method, threads); } };
const _: () = { fn f(it: &couplet::WeightTable) { is_iterator::<(usize, usize, f64)>(couplet::WeightTable::links(it)); } };
const _: () = { fn f(it: &couplet::WeightTable) { let _: &[f64] = couplet::WeightTable::cover(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Serialize + DeserializeOwned + PartialEq + Display + Debug>() {} let _ = f::<couplet::WeightTable>; };

const _: () = { fn f(operation: couplet::analysis::Operation, grid: &couplet::Grid, dimension: Option<couplet::analysis::Dimension>, threads: usize) { let _: couplet::Result<couplet::analysis::Analysis> = couplet::analysis::Analysis::new(operation, grid, dimension, threads); } };
const _: () = { fn f(it: couplet::analysis::Analysis, units: Option<&str>) { let _: couplet::analysis::Analysis = couplet::analysis::Analysis::with_units(it, units); } };
const _: () = { fn f(it: &couplet::analysis::Analysis) { let _: &couplet::Grid = couplet::analysis::Analysis::grid(it); } };
const _: () = { fn f(it: &couplet::analysis::Analysis) { let _: Option<&str> = couplet::analysis::Analysis::units(it); } };
const _: () = { fn f<T: couplet::analysis::Real>(it: &couplet::analysis::Analysis, fields: &[&[T]], out: &mut [T]) { let _: couplet::Result<()> = couplet::analysis::Analysis::apply::<T>(it, fields, out); } };
const _: () = { fn f<T: couplet::analysis::Real>(it: &couplet::analysis::Analysis, field: &[T]) { let _: couplet::Result<Option<couplet::analysis::Extreme>> = couplet::analysis::Analysis::locate::<T>(it, field); } };
const _: () = { fn f<T: Send + Sync + Unpin>() {} let _ = f::<couplet::analysis::Analysis>; };

const _: () = { fn f(it: &couplet::analysis::Dimension) { match it { couplet::analysis::Dimension::Time => {} couplet::analysis::Dimension::Level => {} couplet::analysis::Dimension::Y => {} couplet::analysis::Dimension::X => {} _ => {} } } };
const _: [couplet::analysis::Dimension; 4] = couplet::analysis::Dimension::ALL;
const _: () = { fn f(it: couplet::analysis::Dimension, grid: &couplet::Grid) { let _: &'static str = couplet::analysis::Dimension::name(it, grid); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + FromStr + TryFrom<String>>() {} let _ = f::<couplet::analysis::Dimension>; };

const _: () = { fn f(couplet::analysis::Extreme { value, index, centre, level, .. }: &couplet::analysis::Extreme) { let _: &f64 = value; let _: &[usize; 3] = index; let _: &[f64; 2] = centre; let _: &Option<f64> = level; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq>() {} let _ = f::<couplet::analysis::Extreme>; };

const _: () = { fn f(it: &couplet::analysis::Operation) { match it { couplet::analysis::Operation::MaxElement => {} couplet::analysis::Operation::MinElement => {} couplet::analysis::Operation::DimAvg => {} couplet::analysis::Operation::DimMax => {} couplet::analysis::Operation::DimMin => {} couplet::analysis::Operation::DimMedian => {} couplet::analysis::Operation::AreaMean => {} couplet::analysis::Operation::Vorticity => {} couplet::analysis::Operation::Divergence => {} couplet::analysis::Operation::StreamFunction => {} couplet::analysis::Operation::VelocityPotential => {} _ => {} } } };
const _: () = { fn f(it: couplet::analysis::Operation) { let _: bool = couplet::analysis::Operation::takes_vector(it); } };
const _: () = { fn f(it: couplet::analysis::Operation) { let _: bool = couplet::analysis::Operation::takes_dimension(it); } };
const _: () = { fn f(it: couplet::analysis::Operation) { let _: bool = couplet::analysis::Operation::finds_element(it); } };
const _: () = { fn f(it: couplet::analysis::Operation, fields: usize, has_dimension: bool) { let _: couplet::Result<()> = couplet::analysis::Operation::check(it, fields, has_dimension); } };
const _: () = { fn f<'a>(it: couplet::analysis::Operation, fields: &[String], dimension: Option<&str>, attribute: impl Fn(&str) -> Option<&'a str>) { let _: Vec<(&'static str, String)> = couplet::analysis::Operation::describe(it, fields, dimension, attribute); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Serialize + DeserializeOwned + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::analysis::Operation>; };

const _: () = { fn f(operation: couplet::analysis::Operation, cells: usize, threads: usize) { let _: couplet::Result<couplet::analysis::Running> = couplet::analysis::Running::new(operation, cells, threads); } };
const _: () = { fn f<T: couplet::analysis::Real>(it: &mut couplet::analysis::Running, values: &[T]) { let _: couplet::Result<()> = couplet::analysis::Running::add::<T>(it, values); } };
const _: () = { fn f<T: couplet::analysis::Real>(it: &couplet::analysis::Running) { let _: Vec<T> = couplet::analysis::Running::result::<T>(it); } };
const _: () = { fn f<T: Send + Sync + Unpin>() {} let _ = f::<couplet::analysis::Running>; };
const _: () = { fn f<T: couplet::analysis::Real>(operation: couplet::analysis::Operation, values: &[T], threads: usize) { let _: couplet::Result<Option<usize>> = couplet::analysis::locate::<T>(operation, values, threads); } };
const _: () = { fn f<T: couplet::analysis::Real>(operation: couplet::analysis::Operation, values: &[T], shape: [usize; 3], out: &mut [T], threads: usize) { let _: couplet::Result<()> = couplet::analysis::reduce::<T>(operation, values, shape, out, threads); } };

const _: () = { fn f(it: &couplet::cf::Attributes, name: &str) { let _: Option<&couplet::cf::Value> = couplet::cf::Attributes::get(it, name); } };
const _: () = { fn f(it: &couplet::cf::Attributes, name: &str) { let _: Option<&str> = couplet::cf::Attributes::text(it, name); } };
const _: () = { fn f(it: &mut couplet::cf::Attributes, name: &str, value: impl Into<couplet::cf::Value>) { couplet::cf::Attributes::set(it, name, value); } };
const _: () = { fn f(it: couplet::cf::Attributes, name: &str, value: impl Into<couplet::cf::Value>) { let _: couplet::cf::Attributes = couplet::cf::Attributes::with(it, name, value); } };
const _: () = { fn f(it: &couplet::cf::Attributes, names: &[&str]) { let _: couplet::cf::Attributes = couplet::cf::Attributes::without(it, names); } };
const _: () = { fn f(it: &couplet::cf::Attributes) { is_iterator::<(&str, &couplet::cf::Value)>(couplet::cf::Attributes::iter(it)); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned>() {} let _ = f::<couplet::cf::Attributes>; };

const _: () = { fn f(path: impl AsRef<std::path::Path>) { let _: couplet::Result<couplet::cf::File> = couplet::cf::File::open(path); } };
const _: () = { fn f(it: &couplet::cf::File) { let _: &couplet::cf::Attributes = couplet::cf::File::attributes(it); } };
const _: () = { fn f(it: &couplet::cf::File) { let _: couplet::Result<Vec<&str>> = couplet::cf::File::fields(it); } };
const _: () = { fn f(it: &couplet::cf::File, fields: &[couplet::cf::Variable]) { let _: Vec<&str> = couplet::cf::File::others(it, fields); } };
const _: () = { fn f(it: &couplet::cf::File, name: &str) { let _: couplet::Result<couplet::cf::Reader> = couplet::cf::File::reader(it, name); } };
const _: () = { fn f(it: &couplet::cf::File, new: &couplet::cf::Variable) { let _: couplet::Result<couplet::cf::Reader> = couplet::cf::File::predecessor(it, new); } };
const _: () = { fn f<T: Send + Sync + Unpin>() {} let _ = f::<couplet::cf::File>; };

const _: () = { fn f(it: &couplet::cf::Reader) { let _: &couplet::cf::Variable = couplet::cf::Reader::variable(it); } };
const _: () = { fn f(it: &couplet::cf::Reader) { let _: [Option<&str>; 4] = couplet::cf::Reader::dimensions(it); } };
const _: () = { fn f<T: couplet::Element>(it: &couplet::cf::Reader, record: usize, tile: &couplet::Tile, out: &mut [T]) { let _: couplet::Result<()> = couplet::cf::Reader::read::<T>(it, record, tile, out); } };
const _: () = { fn f<T: Send + Sync + Unpin>() {} let _ = f::<couplet::cf::Reader>; };

const _: () = { fn f(couplet::cf::Stamp { time, bounds }: &couplet::cf::Stamp) { let _: &f64 = time; let _: &Option<[f64; 2]> = bounds; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq>() {} let _ = f::<couplet::cf::Stamp>; };

const _: () = { fn f(couplet::cf::TimeAxis { name, attributes, bounded, climatology, stamps, .. }: &couplet::cf::TimeAxis) { let _: &String = name; let _: &couplet::cf::Attributes = attributes; let _: &bool = bounded; let _: &bool = climatology; let _: &Vec<couplet::cf::Stamp> = stamps; } };
const _: () = { fn f(name: &str, origin: Option<couplet::Origin>, bounded: bool) { let _: couplet::cf::TimeAxis = couplet::cf::TimeAxis::new(name, origin, bounded); } };
const _: () = { fn f(it: &couplet::cf::TimeAxis) { let _: couplet::Result<(Option<couplet::Origin>, Vec<couplet::cf::Stamp>)> = couplet::cf::TimeAxis::seconds(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq>() {} let _ = f::<couplet::cf::TimeAxis>; };

const _: () = { fn f(it: &couplet::cf::Value) { match it { couplet::cf::Value::Text(a0) => { let _: &String = a0; } couplet::cf::Value::Numbers(a0, a1) => { let _: &couplet::DType = a0; let _: &Vec<f64> = a1; } _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Serialize + DeserializeOwned + From<&'static str> + From<String> + From<f64>>() {} let _ = f::<couplet::cf::Value>; };

const _: () = { fn f(couplet::cf::Variable { name, grid, dtype, missing, attributes, time, level_name, level_attributes, .. }: &couplet::cf::Variable) { let _: &String = name; let _: &couplet::Grid = grid; let _: &couplet::DType = dtype; let _: &Option<f64> = missing; let _: &couplet::cf::Attributes = attributes; let _: &Option<std::sync::Arc<couplet::cf::TimeAxis>> = time; let _: &String = level_name; let _: &couplet::cf::Attributes = level_attributes; } };
const _: () = { fn f(name: &str, grid: couplet::Grid, dtype: couplet::DType) { let _: couplet::cf::Variable = couplet::cf::Variable::new(name, grid, dtype); } };
const _: () = { fn f(it: &couplet::cf::Variable) { let _: Option<&str> = couplet::cf::Variable::units(it); } };
const _: () = { fn f(it: &couplet::cf::Variable) { let _: usize = couplet::cf::Variable::records(it); } };
const _: () = { fn f(it: couplet::cf::Variable, columns: &couplet::Grid) { let _: couplet::Result<couplet::cf::Variable> = couplet::cf::Variable::on_columns_of(it, columns); } };
const _: () = { fn f(it: couplet::cf::Variable, target: &couplet::cf::Variable) { let _: couplet::Result<couplet::cf::Variable> = couplet::cf::Variable::on_levels_of(it, target); } };
const _: () = { fn f(it: &couplet::cf::Variable, name: &str) { let _: couplet::cf::Variable = couplet::cf::Variable::coverage(it, name); } };
const _: () = { fn f(it: couplet::cf::Variable, grid: couplet::Grid) { let _: couplet::cf::Variable = couplet::cf::Variable::on(it, grid); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug>() {} let _ = f::<couplet::cf::Variable>; };

const _: () = { fn f(path: &std::path::Path, variables: &[couplet::cf::Variable], attributes: &couplet::cf::Attributes, inputs: &[&std::path::Path]) { let _: couplet::Result<couplet::cf::Writer> = couplet::cf::Writer::create(path, variables, attributes, inputs); } };
const _: () = { fn f(path: &std::path::Path, variables: &[couplet::cf::Variable], inputs: &[&std::path::Path]) { let _: couplet::Result<()> = couplet::cf::Writer::check(path, variables, inputs); } };
const _: () = { fn f(path: &std::path::Path, variables: &[couplet::cf::Variable], attributes: &couplet::cf::Attributes, inputs: &[&std::path::Path], old: &couplet::cf::File, keep: impl Fn(usize, couplet::cf::Stamp) -> bool) { let _: couplet::Result<couplet::cf::Writer> = couplet::cf::Writer::resume(path, variables, attributes, inputs, old, keep); } };
const _: () = { fn f(it: &mut couplet::cf::Writer) { couplet::cf::Writer::keep_partial(it); } };
const _: () = { fn f(it: &couplet::cf::Writer, variable: usize) { let _: usize = couplet::cf::Writer::records(it, variable); } };
const _: () = { fn f<T: couplet::Element>(it: &mut couplet::cf::Writer, variable: usize, stamp: Option<couplet::cf::Stamp>, values: &[T]) { let _: couplet::Result<()> = couplet::cf::Writer::append::<T>(it, variable, stamp, values); } };
const _: () = { fn f(it: &mut couplet::cf::Writer, variable: usize) { let _: couplet::Result<()> = couplet::cf::Writer::end(it, variable); } };
const _: () = { fn f(it: &mut couplet::cf::Writer) { let _: couplet::Result<()> = couplet::cf::Writer::flush(it); } };
const _: () = { fn f(it: &mut couplet::cf::Writer) { let _: couplet::Result<()> = couplet::cf::Writer::sync(it); } };
const _: () = { fn f(it: &mut couplet::cf::Writer, name: &str, value: impl Into<couplet::cf::Value>) { let _: couplet::Result<()> = couplet::cf::Writer::set_attribute(it, name, value); } };
const _: () = { fn f(it: couplet::cf::Writer) { let _: couplet::Result<()> = couplet::cf::Writer::finish(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {} let _ = f::<couplet::cf::Writer>; };
const _: () = { fn f(text: &str, folder: &std::path::Path) { let _: couplet::Result<couplet::Grid> = couplet::cf::grid(text, folder); } };
const _: () = { fn f(path: &std::path::Path) { let _: std::path::PathBuf = couplet::cf::partial_path(path); } };
const _: () = { fn f(path: impl AsRef<std::path::Path>) { let _: couplet::Result<couplet::WeightTable> = couplet::cf::read_weights(path); } };
const _: () = { fn f(text: &str, folder: &std::path::Path) { let _: couplet::Result<couplet::cf::Variable> = couplet::cf::template(text, folder); } };
const _: () = { fn f(path: impl AsRef<std::path::Path>, table: &couplet::WeightTable, method: couplet::Method, grids: [&couplet::Grid; 2], inputs: &[&std::path::Path]) { let _: couplet::Result<()> = couplet::cf::write_weights(path, table, method, grids, inputs); } };
const _: () = { fn f(file: &std::path::Path, experiment: &couplet::experiment::Experiment, name: &str, interrupt: impl Fn() -> bool + 'static) { let _: couplet::Result<()> = couplet::components::run(file, experiment, name, interrupt); } };

const _: () = { fn f(couplet::experiment::ComponentSection { name, kind, command, env, tasks, mpi, threads, file, find, host, grid, produce, consume, .. }: &couplet::experiment::ComponentSection) { let _: &String = name; let _: &couplet::experiment::Kind = kind; let _: &Vec<String> = command; let _: &std::collections::BTreeMap<String, String> = env; let _: &usize = tasks; let _: &bool = mpi; let _: &Option<usize> = threads; let _: &Vec<std::path::PathBuf> = file; let _: &std::collections::BTreeMap<String, String> = find; let _: &Option<String> = host; let _: &Option<String> = grid; let _: &indexmap::IndexMap<String, couplet::Produce> = produce; let _: &indexmap::IndexMap<String, couplet::Consume> = consume; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + DeserializeOwned>() {} let _ = f::<couplet::experiment::ComponentSection>; };

const _: () = { fn f(couplet::experiment::Experiment { dir, run, components, .. }: &couplet::experiment::Experiment) { let _: &std::path::PathBuf = dir; let _: &couplet::experiment::RunSection = run; let _: &Vec<couplet::experiment::ComponentSection> = components; } };
const _: () = { fn f(text: &str, path: &std::path::Path) { let _: couplet::Result<couplet::experiment::Experiment> = couplet::experiment::Experiment::parse(text, path); } };
const _: () = { fn f(it: &couplet::experiment::Experiment, name: &str) { let _: Option<&couplet::experiment::ComponentSection> = couplet::experiment::Experiment::component(it, name); } };
const _: () = { fn f(path: &std::path::Path) { let _: couplet::Result<couplet::experiment::Experiment> = couplet::experiment::Experiment::read(path); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug>() {} let _ = f::<couplet::experiment::Experiment>; };

const _: () = { fn f(it: &couplet::experiment::Kind) { match it { couplet::experiment::Kind::Model => {} couplet::experiment::Kind::Data => {} couplet::experiment::Kind::Archive => {} couplet::experiment::Kind::Analysis => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Serialize + DeserializeOwned + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::experiment::Kind>; };

const _: () = { fn f(it: &couplet::experiment::Records) { match it { couplet::experiment::Records::ByDate => {} couplet::experiment::Records::InOrder => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Serialize + DeserializeOwned + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord + Display + FromStr + TryFrom<String>>() {} let _ = f::<couplet::experiment::Records>; };

const _: () = { fn f(couplet::experiment::RunSection { name, start, calendar, duration, checkpoint_every, checkpoint_dir, restart, logs, timeout, registration_timeout, bind, .. }: &couplet::experiment::RunSection) { let _: &Option<String> = name; let _: &Option<couplet::Date> = start; let _: &Option<couplet::Calendar> = calendar; let _: &Option<couplet::Period> = duration; let _: &Option<couplet::Period> = checkpoint_every; let _: &Option<std::path::PathBuf> = checkpoint_dir; let _: &Option<std::path::PathBuf> = restart; let _: &Option<std::path::PathBuf> = logs; let _: &Option<couplet::Period> = timeout; let _: &Option<couplet::Period> = registration_timeout; let _: &Option<bool> = bind; } };
const _: () = { fn f(it: &mut couplet::experiment::RunSection, key: &str, value: &str) { let _: couplet::Result<()> = couplet::experiment::RunSection::set(it, key, value); } };
const _: () = { fn f(it: &couplet::experiment::RunSection) { let _: couplet::Result<Option<couplet::Origin>> = couplet::experiment::RunSection::origin(it); } };
const _: () = { fn f(it: &couplet::experiment::RunSection) { let _: couplet::Result<Option<f64>> = couplet::experiment::RunSection::end_time(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + DeserializeOwned>() {} let _ = f::<couplet::experiment::RunSection>; };
const _: f64 = couplet::grid::EARTH_RADIUS;

const _: () = { fn f(couplet::grid::Run { array, packed, global, len }: &couplet::grid::Run) { let _: &usize = array; let _: &usize = packed; let _: &usize = global; let _: &usize = len; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq>() {} let _ = f::<couplet::grid::Run>; };

const _: () = { fn f(couplet::launch::ComponentSummary { name, tasks, unused, absent, .. }: &couplet::launch::ComponentSummary) { let _: &String = name; let _: &usize = tasks; let _: &Vec<String> = unused; let _: &Vec<String> = absent; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize>() {} let _ = f::<couplet::launch::ComponentSummary>; };

const _: () = { fn f(couplet::launch::Flow { field, from, to, source_grid, target_grid, dtype, bytes, sent_every, every, lag, time, method, depth, uncovered, .. }: &couplet::launch::Flow) { let _: &String = field; let _: &Vec<String> = from; let _: &String = to; let _: &String = source_grid; let _: &String = target_grid; let _: &couplet::DType = dtype; let _: &u64 = bytes; let _: &couplet::Period = sent_every; let _: &couplet::Period = every; let _: &f64 = lag; let _: &couplet::Filter = time; let _: &String = method; let _: &usize = depth; let _: &f64 = uncovered; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize>() {} let _ = f::<couplet::launch::Flow>; };
const _: () = { fn f(it: &couplet::launch::Purpose) { match it { couplet::launch::Purpose::Run => {} couplet::launch::Purpose::Check => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq>() {} let _ = f::<couplet::launch::Purpose>; };
const _: () = { fn f(couplet::launch::Summary { components, flows, shared_memory, .. }: &couplet::launch::Summary) { let _: &Vec<couplet::launch::ComponentSummary> = components; let _: &Vec<couplet::launch::Flow> = flows; let _: &u64 = shared_memory; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize + Display>() {} let _ = f::<couplet::launch::Summary>; };

const _: () = { fn f(experiment: &couplet::experiment::Experiment, file: &std::path::Path, logs: &std::path::Path, purpose: couplet::launch::Purpose) { let _: couplet::Result<couplet::launch::Supervisor> = couplet::launch::Supervisor::new(experiment, file, logs, purpose); } };
const _: () = { fn f(it: &couplet::launch::Supervisor, section: &couplet::experiment::ComponentSection, rank: Option<usize>) { let _: Vec<(&'static str, Option<std::ffi::OsString>)> = couplet::launch::Supervisor::environment(it, section, rank); } };
const _: () = { fn f(it: &couplet::launch::Supervisor, section: &couplet::experiment::ComponentSection, rank: Option<usize>) { let _: Option<&std::path::Path> = couplet::launch::Supervisor::log(it, section, rank); } };
const _: () = { fn f(it: &couplet::launch::Supervisor, section: &couplet::experiment::ComponentSection, rank: Option<usize>, mishap: Option<&str>) { couplet::launch::Supervisor::exited(it, section, rank, mishap); } };
const _: () = { fn f(it: &couplet::launch::Supervisor, kind: couplet::ErrorKind, reason: impl Display) { couplet::launch::Supervisor::stop(it, kind, reason); } };
const _: () = { fn f(it: &couplet::launch::Supervisor) { let _: Option<(couplet::Error, Option<&std::path::Path>)> = couplet::launch::Supervisor::failure(it); } };
const _: () = { fn f(it: &couplet::launch::Supervisor) { let _: bool = couplet::launch::Supervisor::has_tasks(it); } };
const _: () = { fn f(it: &couplet::launch::Supervisor) { let _: Option<String> = couplet::launch::Supervisor::awaited(it); } };
const _: () = { fn f(it: &couplet::launch::Supervisor) { let _: f64 = couplet::launch::Supervisor::start_time(it); } };
const _: () = { fn f(it: &couplet::launch::Supervisor) { let _: f64 = couplet::launch::Supervisor::time(it); } };
const _: () = { fn f(it: &couplet::launch::Supervisor) { let _: couplet::Result<Option<couplet::launch::Summary>> = couplet::launch::Supervisor::summary(it); } };
const _: () = { fn f(it: &couplet::launch::Supervisor) { let _: couplet::Result<Vec<couplet::Budget>> = couplet::launch::Supervisor::budgets(it); } };
const _: () = { fn f<T: Send + Unpin + UnwindSafe>() {} let _ = f::<couplet::launch::Supervisor>; };

const _: () = { fn f() { let _: couplet::Result<Vec<String>> = couplet::launch::clean(); } };

const _: () = { fn f(couplet::observe::Blocked { field, sends, component, rank, .. }: &couplet::observe::Blocked) { let _: &String = field; let _: &bool = sends; let _: &String = component; let _: &usize = rank; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Serialize>() {} let _ = f::<couplet::observe::Blocked>; };

const _: () = { fn f(couplet::observe::ComponentState { name, tasks, .. }: &couplet::observe::ComponentState) { let _: &String = name; let _: &Vec<couplet::observe::TaskState> = tasks; } };
const _: () = { fn f(it: &couplet::observe::ComponentState) { let _: Option<f64> = couplet::observe::ComponentState::time(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize>() {} let _ = f::<couplet::observe::ComponentState>; };

const _: () = { fn f(it: &couplet::observe::Observer, field: &str, source: Option<&str>, patience: std::time::Duration) { let _: couplet::Result<couplet::observe::Sample> = couplet::observe::Observer::peek(it, field, source, patience); } };
const _: () = { fn f(it: &couplet::observe::Observer, field: &str, source: Option<&str>, patience: std::time::Duration, interrupted: impl FnMut() -> bool) { let _: couplet::Result<couplet::observe::Sample> = couplet::observe::Observer::peek_unless(it, field, source, patience, interrupted); } };
const _: () = { fn f(it: &couplet::observe::Observer) { let _: couplet::Result<couplet::observe::Snapshot> = couplet::observe::Observer::snapshot(it); } };
const _: () = { fn f(it: &couplet::observe::Observer) { let _: couplet::Result<Vec<couplet::observe::StreamState>> = couplet::observe::Observer::streams(it); } };
const _: () = { fn f(run: &str) { let _: couplet::Result<couplet::observe::Observer> = couplet::observe::Observer::open(run); } };
const _: () = { fn f(run: &str) { let _: couplet::Result<Option<couplet::observe::Observer>> = couplet::observe::Observer::find(run); } };
const _: () = { fn f<T: Send + Unpin + UnwindSafe>() {} let _ = f::<couplet::observe::Observer>; };

const _: () = { fn f(couplet::observe::Sample { field, from, grid, values, fraction, dtype, time, reduction, origin, units, attributes, .. }: &couplet::observe::Sample) { let _: &String = field; let _: &Vec<String> = from; let _: &couplet::Grid = grid; let _: &Vec<f64> = values; let _: &Option<Vec<f64>> = fraction; let _: &couplet::DType = dtype; let _: &f64 = time; let _: &Option<(couplet::Filter, [f64; 2])> = reduction; let _: &Option<couplet::Origin> = origin; let _: &Option<String> = units; let _: &std::collections::BTreeMap<String, String> = attributes; } };
const _: () = { fn f(it: &couplet::observe::Sample, level: usize) { let _: couplet::Result<(couplet::Grid, &[f64])> = couplet::observe::Sample::level(it, level); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug>() {} let _ = f::<couplet::observe::Sample>; };

const _: () = { fn f(couplet::observe::Snapshot { run, elapsed, origin, start_time, end_time, crowded, failure, components, .. }: &couplet::observe::Snapshot) { let _: &String = run; let _: &f64 = elapsed; let _: &Option<couplet::Origin> = origin; let _: &Option<f64> = start_time; let _: &Option<f64> = end_time; let _: &bool = crowded; let _: &Option<String> = failure; let _: &Vec<couplet::observe::ComponentState> = components; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize>() {} let _ = f::<couplet::observe::Snapshot>; };

const _: () = { fn f(it: &couplet::observe::Stage) { match it { couplet::observe::Stage::Gone => {} couplet::observe::Stage::Absent => {} couplet::observe::Stage::Registering => {} couplet::observe::Stage::Running => {} couplet::observe::Stage::Finished => {} couplet::observe::Stage::Elsewhere => {} _ => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Serialize>() {} let _ = f::<couplet::observe::Stage>; };

const _: () = { fn f(couplet::observe::StreamState { field, from, to, every, reduction, bytes, depth, filled, .. }: &couplet::observe::StreamState) { let _: &String = field; let _: &String = from; let _: &Vec<String> = to; let _: &couplet::Period = every; let _: &Option<couplet::Filter> = reduction; let _: &u64 = bytes; let _: &usize = depth; let _: &Vec<usize> = filled; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize>() {} let _ = f::<couplet::observe::StreamState>; };

const _: () = { fn f(couplet::observe::TaskState { stage, pid, time, usage, blocked, .. }: &couplet::observe::TaskState) { let _: &couplet::observe::Stage = stage; let _: &Option<u32> = pid; let _: &Option<f64> = time; let _: &couplet::observe::Usage = usage; let _: &Option<couplet::observe::Blocked> = blocked; } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Serialize>() {} let _ = f::<couplet::observe::TaskState>; };

const _: () = { fn f(couplet::observe::Usage { computing, regridding, waiting, .. }: &couplet::observe::Usage) { let _: &f64 = computing; let _: &f64 = regridding; let _: &std::collections::BTreeMap<String, f64> = waiting; } };
const _: () = { fn f(it: &couplet::observe::Usage) { let _: f64 = couplet::observe::Usage::busy(it); } };
const _: () = { fn f(it: &couplet::observe::Usage) { let _: f64 = couplet::observe::Usage::waited(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned>() {} let _ = f::<couplet::observe::Usage>; };
const _: () = { fn f() { let _: couplet::Result<Vec<String>> = couplet::observe::runs(); } };

const _: () = { fn f(it: &couplet::pool::Fork) { match it { couplet::pool::Fork::Before => {} couplet::pool::Fork::InMaster => {} couplet::pool::Fork::InWorker => {} } } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq>() {} let _ = f::<couplet::pool::Fork>; };

const _: () = { fn f() { let _: couplet::pool::Pool = couplet::pool::Pool::new(); } };
const _: () = { fn f(it: couplet::pool::Pool, workers: usize) { let _: couplet::pool::Pool = couplet::pool::Pool::workers(it, workers); } };
const _: () = { fn f(it: couplet::pool::Pool, master_works: bool) { let _: couplet::pool::Pool = couplet::pool::Pool::master_works(it, master_works); } };
const _: () = { fn f(it: couplet::pool::Pool, serial: bool) { let _: couplet::pool::Pool = couplet::pool::Pool::serial(it, serial); } };
const _: () = { fn f(it: couplet::pool::Pool, retries: u32) { let _: couplet::pool::Pool = couplet::pool::Pool::retries(it, retries); } };
const _: () = { fn f(it: couplet::pool::Pool, timeout: std::time::Duration) { let _: couplet::pool::Pool = couplet::pool::Pool::timeout(it, timeout); } };
const _: () = { fn f<J, R>(it: &couplet::pool::Pool, jobs: impl IntoIterator<Item = J>, work: impl Fn(J) -> R, reap: impl FnMut(u64, couplet::Result<R>) -> couplet::Result<()>) where J: Serialize + DeserializeOwned, R: Serialize + DeserializeOwned { let _: couplet::Result<couplet::pool::Statistics> = couplet::pool::Pool::run(it, jobs, work, reap); } };
const _: () = { fn f(it: &couplet::pool::Pool, farm: &mut impl couplet::pool::Farm) { let _: couplet::Result<couplet::pool::Statistics> = couplet::pool::Pool::run_farm(it, farm); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default>() {} let _ = f::<couplet::pool::Pool>; };

const _: () = { fn f(couplet::pool::Statistics { jobs, jobs_by_master, workers_used, workers_lost, retries, longest_queue, sow_time, work_time, master_work_time, reap_time, elapsed, .. }: &couplet::pool::Statistics) { let _: &u64 = jobs; let _: &u64 = jobs_by_master; let _: &usize = workers_used; let _: &u64 = workers_lost; let _: &u64 = retries; let _: &usize = longest_queue; let _: &std::time::Duration = sow_time; let _: &std::time::Duration = work_time; let _: &std::time::Duration = master_work_time; let _: &std::time::Duration = reap_time; let _: &std::time::Duration = elapsed; } };
const _: () = { fn f(it: &couplet::pool::Statistics) { let _: f64 = couplet::pool::Statistics::average_workers(it); } };
const _: () = { fn f(it: &couplet::pool::Statistics) { let _: f64 = couplet::pool::Statistics::sustainable_workers(it); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq + Display>() {} let _ = f::<couplet::pool::Statistics>; };

const _: () = { fn f(couplet::units::Affine { scale, offset }: &couplet::units::Affine) { let _: &f64 = scale; let _: &f64 = offset; } };
const _: couplet::units::Affine = couplet::units::Affine::IDENTITY;
const _: () = { fn f(it: couplet::units::Affine, value: f64) { let _: f64 = couplet::units::Affine::apply(it, value); } };
const _: () = { fn f(it: couplet::units::Affine, next: couplet::units::Affine) { let _: couplet::units::Affine = couplet::units::Affine::then(it, next); } };
const _: () = { fn f<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Serialize + DeserializeOwned>() {} let _ = f::<couplet::units::Affine>; };
const _: () = { fn f(from: &str, to: &str) { let _: couplet::Result<couplet::units::Affine> = couplet::units::conversion(from, to); } };
}
