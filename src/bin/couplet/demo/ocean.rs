//! A slab ocean: a well-mixed layer of water that stores heat, and freezes when it runs out.

use couplet::{Component, Consume, Filter, Grid, Lag, Method, Result};

use super::model::{Band, DAY, clock, first_guess, within};
use crate::plot::sea_mask;

/// The freezing point of sea water, °C.
const FREEZING: f64 = -1.8;
/// The heat capacity of sea water, J/m³/K.
const WATER_CAPACITY: f64 = 4.1e6;
/// The heat that melts ice, J/m³.
const MELTING_HEAT: f64 = 3.0e8;
/// The thermal conductivity of ice with some snow on it, W/m/K.
const ICE_CONDUCTIVITY: f64 = 1.0;
/// The thickness of new ice, m. Ice spreads until it covers its cell, and then thickens.
const NEW_ICE: f64 = 0.3;
/// The heat that a surface gives to air that is one degree colder, W/m²/K.
const EXCHANGE: f64 = 25.0;

#[derive(clap::Args)]
pub struct Args {
    /// The grid, such as r180x90 or n48
    #[arg(long, default_value = "r360x180", value_parser = Grid::named)]
    grid: Grid,
    /// The depth of the mixed layer, in m
    #[arg(long, default_value_t = 50.0, value_parser = within(1.0..=5000.0))]
    depth: f64,
}

pub fn run(Args { grid, depth }: Args) -> Result<()> {
    let sea = sea_mask(&grid)?;
    let grid = grid.with_mask(&sea)?;

    let mut ocean = Component::join("ocean")?;
    let band = Band::new(&ocean, &grid);
    let daily = || Consume::new().tile(band.tile.clone()).every(DAY);
    let options = daily().units("degC").method(Method::Bilinear);
    let mut air_in = ocean.consume("air_temperature", &grid, options)?;
    let options = daily().units("W m-2").time(Filter::Mean).lag(Lag::Step);
    let mut radiation_in = ocean.consume("net_radiation", &grid, options)?;
    let options = band.produce(DAY, "W m-2", "heat flux from the sea to the air");
    let mut release_out = ocean.produce("heat_release", &grid, options)?;
    let options = band.produce(DAY, "degC", "sea surface temperature");
    let mut sst_out = ocean.produce("sst", &grid, options)?;
    let options = band.produce(DAY, "1", "albedo of sea ice").fraction(true);
    let mut albedo_out = ocean.produce("ice_albedo", &grid, options)?;
    ocean.start()?;

    // The whole state: heat above the freezing point in J/m², where a deficit is ice.
    let capacity = WATER_CAPACITY * depth;
    let mut heat = Vec::from_iter(band.cells.clone().map(|cell| {
        let latitude = grid.y()[cell / grid.x().len()];
        let warmth = first_guess(latitude.to_radians().sin()) - FREEZING;
        let per_degree = if warmth > 0.0 { capacity } else { 5e7 };
        if sea[cell] { warmth * per_degree } else { 0.0 }
    }));
    if let Some(dir) = ocean.restart_dir() {
        band.load(dir, "heat", &mut heat)?;
    }

    let sea = &sea[band.cells.clone()];
    let [mut air, mut radiation] = [(); 2].map(|()| vec![0.0; heat.len()]);
    let [mut release, mut sst, mut albedo, mut cover] = [(); 4].map(|()| vec![0.0; heat.len()]);
    let (times, end) = clock(&ocean)?;
    for time in times {
        if let Some(dir) = ocean.checkpoint_due(time)? {
            band.save(&dir, "heat", &heat)?;
        }
        if time >= end || !air_in.get(time, &mut air)?.is_done() {
            continue;
        }
        // Yesterday's mean. On the first day there is none, and the zeros stay.
        radiation_in.get(time, &mut radiation)?;

        for i in (0..heat.len()).filter(|&i| sea[i]) {
            sst[i] = FREEZING + heat[i].max(0.0) / capacity;
            let ice = (-heat[i]).max(0.0) / MELTING_HEAT;
            cover[i] = (ice / NEW_ICE).min(1.0);
            let top = ice_surface(ice.max(NEW_ICE), air[i], radiation[i]);
            // Ice darkens as it nears melting.
            albedo[i] = 0.5 + 0.1 * (-top / 5.0).min(1.0);

            let surface = sst[i] + cover[i] * (top - sst[i]);
            release[i] = EXCHANGE * (surface - air[i]);
            heat[i] += (radiation[i] - release[i]) * DAY;
        }

        release_out.send(time, &release)?;
        sst_out.send(time, &sst)?;
        albedo_out.send_with_fraction(time, &albedo, &cover)?;
    }
    ocean.finish().map(drop)
}

/// The temperature at which the top of the ice gains as much as it loses, unless it melts first.
fn ice_surface(thickness: f64, air: f64, radiation: f64) -> f64 {
    let conductance = ICE_CONDUCTIVITY / thickness;
    ((radiation + EXCHANGE * air + conductance * FREEZING) / (EXCHANGE + conductance)).min(0.0)
}
