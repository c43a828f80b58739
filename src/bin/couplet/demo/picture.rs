//! The demo's map, drawn from the last record of its archive.

use std::path::Path;

use couplet::{Error, Grid, Method, RegridOptions, Regridder, Result, Tile, cf};

use crate::plot::MapPlot;

/// A PNG of the sea's temperature, the air's over land and ice, and the ice cover.
pub fn draw(archive: &Path) -> Result<Vec<u8>> {
    let file = cf::File::open(archive)?;
    let variable = file.reader("sst")?.variable().clone();
    let grid = &variable.grid;
    let sst = last_record(&file, "sst", grid)?;
    let air = last_record(&file, "air_temperature", grid)?;
    let ice = last_record(&file, "ice_cover", grid)?;

    let land = Vec::from_iter(sst.iter().map(|sst| sst.is_nan()));
    let surface = Vec::from_iter((0..grid.len()).map(|i| if land[i] { air[i] } else { sst[i] }));
    let map = MapPlot {
        title: &format!("Surface temperature{}", month(&variable)?),
        note: "couplet demo: air over land, water at sea, and sea ice in white",
        units: "°C",
        range: Some([-30.0, 32.0]),
        outline: Some(&land),
        veil: Some(&ice),
        ..MapPlot::new(grid, &surface)
    };
    map.png()
}

fn last_record(file: &cf::File, name: &str, target: &Grid) -> Result<Vec<f64>> {
    let reader = file.reader(name)?;
    let (grid, records) = (&reader.variable().grid, reader.variable().records());
    let too_short = || Error::invalid(format!("it ended before the first record of {name:?}"));
    let last = records.checked_sub(1).ok_or_else(too_short)?;
    let (mut values, mut result) = (vec![0.0_f64; grid.len()], vec![0.0; target.len()]);
    reader.read(last, &Tile::whole(grid), &mut values)?;
    let mut options = RegridOptions::default();
    options.method = Method::Bilinear;
    Regridder::new(grid, target, &options)?.apply(&values, &mut result)?;
    Ok(result)
}

/// ", January 2004", if the last record has a date.
fn month(variable: &cf::Variable) -> Result<String> {
    const MONTHS: &str =
        "January February March April May June July August September October November December";
    let times = variable.time.as_deref().map(cf::TimeAxis::seconds);
    let named = times.transpose()?.and_then(|(origin, stamps)| {
        let stamp = stamps.last()?;
        let date = origin?.date_at(stamp.bounds.map_or(stamp.time, |[start, _]| start));
        let name = MONTHS.split(' ').nth(usize::from(date.month()) - 1)?;
        Some(format!(", {name} {}", date.year()))
    });
    Ok(named.unwrap_or_default())
}
