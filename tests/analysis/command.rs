//! `couplet analyze` on real files, against NumPy and CDO.

use std::fs;

use crate::data::{Folder, assert_close, data};

#[test]
fn reductions_of_real_files_are_those_of_numpy() {
    let folder = Folder::default();
    // Gaps that change by the month, and levels; and curvilinear rows.
    let atlas = data("ocean_atlas_subset.nc");
    folder.run(&format!(
        "ncks -d XAX_SUBSET,0,,9 -d YAX_SUBSET,0,,5 {atlas} atlas.nc"
    ));
    let bipolar = data("tos_ocean_bipolar_grid.nc");
    folder.run(&format!("ncks -d x,2,,8 -d y,0,,8 {bipolar} tos.nc"));
    let mut cases = Vec::new();
    for (file, name, dimensions) in [
        (
            "atlas.nc",
            "TEMP",
            &["TIME", "zaxlevit19", "lat", "XAX_SUBSET"][..],
        ),
        ("tos.nc", "tos", &["time", "y", "x"]),
    ] {
        for (axis, dimension) in dimensions.iter().enumerate() {
            for (ours, theirs) in [
                ("avg", "mean"),
                ("max", "max"),
                ("min", "min"),
                ("median", "median"),
            ] {
                let out = format!("{}.nc", cases.len());
                let arguments =
                    format!("dim_{ours} {file} -o {out} --var {name} --dim {dimension}");
                folder
                    .analyze(&format!("{arguments} --dtype f64"))
                    .succeeds();
                cases.push(format!(
                    "('{file}', '{name}', {axis}, np.nan{theirs}, '{out}', 'dim_{ours}')"
                ));
            }
        }
    }
    let checked = folder.python(&format!(
        "for file, name, axis, reduce, out, result in [{}]:
    given = np.ma.filled(netCDF4.Dataset(file)[name][:].astype('f8'), np.nan)
    found, expected = xr.open_dataset(out, decode_times=False)[result], reduce(given, axis)
    np.testing.assert_allclose(found.values.reshape(expected.shape), expected, 1e-13, 1e-13)
    print(found.attrs['cell_methods'])",
        cases.join(", ")
    ));
    assert_eq!(checked.lines().count(), 28);
    assert!(
        checked.starts_with("TIME: mean\n") && checked.contains("lat: median\n"),
        "{checked}"
    );
}

#[test]
fn reductions_of_real_files_are_those_of_cdo() {
    let folder = Folder::default();
    let (coads, icon) = (
        data("coads_climatology.cdf"),
        data("triangular_grid_ICON.nc"),
    );
    // CDO gives lon-lat cells great circles for edges, so their areas differ a little.
    for (file, name, ours, theirs, tolerance) in [
        (&coads, "SST", "dim_avg --dim time", "timmean", 1e-12),
        (&coads, "SST", "dim_max --dim lon", "zonmax", 0.0),
        (&coads, "SST", "area_mean", "fldmean", 2e-3),
        (&icon, "S", "area_mean", "fldmean", 1e-9),
    ] {
        let arguments = format!("{ours} {file} --var {name} -o out.nc --dtype f64");
        folder.analyze(&arguments).succeeds();
        let expected = folder.listed(&format!("-{theirs} -selname,{name} {file}"));
        assert_close(&folder.listed("out.nc"), &expected, tolerance);
    }
}

#[test]
fn an_extreme_is_written_and_told_with_its_place() {
    let (folder, file) = (Folder::default(), data("nc4uvt.nc"));
    let said = folder
        .analyze(&format!("max_element {file} --var U -o max.nc"))
        .succeeds();
    folder
        .analyze(&format!("min_element {file} --var T,V -o min.nc"))
        .succeeds();
    let expected = folder.python(&format!(
        "given = xr.open_dataset('{file}')
for name, out, result, find in [('V', 'min.nc', 'min_element_V', np.argmin),
        ('T', 'min.nc', 'min_element_T', np.argmin), ('U', 'max.nc', 'max_element', np.argmax)]:
    index = np.unravel_index(find(given[name].values), given[name].shape)
    found, cell = xr.open_dataset(out)[result], given[name][index]
    assert found.item() == cell.item() and tuple(found.attrs['index']) == index
    assert [found[d].item() for d in found.dims] == [cell[d].item() for d in given[name].dims]
print(f'{{cell.values[()]!s}} m/s at lon {{cell.lon.values[()]!s}}, lat {{cell.lat.values[()]!s}}, lev {{cell.lev.item()}}')"
    ));
    assert!(said.contains(expected.trim()), "{said} lacks {expected}");
}

#[test]
fn real_winds_come_close_to_the_spectral_answer_and_the_stream_function_has_their_vorticity() {
    let (folder, file) = (Folder::default(), data("uv300.nc"));
    let spectra = format!("-uv2dv -chname,U,u,V,v -invertlat -selname,U,V {file}");
    folder.cdo(&format!("sp2gp {spectra} ref.nc"));
    folder.cdo(&format!("sp2gp -dv2ps {spectra} inverse.nc"));
    for operation in [
        "vorticity",
        "divergence",
        "stream_function",
        "velocity_potential",
    ] {
        folder
            .analyze(&format!("{operation} {file} -o {operation}.nc --var U,V"))
            .succeeds();
    }
    let errors = folder.python(
        "read = lambda name: xr.open_dataset(name + '.nc')[name].astype('f8')
psi = read('stream_function')
lat, dx = np.radians(psi.lat.values)[:, None], np.radians(360 / psi.lon.size)
def error(found, exact):
    print(np.sqrt(((np.cos(lat) * (found - exact)**2).sum((1, 2)) / (np.cos(lat) * exact**2).sum((1, 2))).max()))
for name, file, theirs, units in [('vorticity', 'ref', 'svo', 's-1'), ('divergence', 'ref', 'sd', 's-1'),
        ('stream_function', 'inverse', 'stream', 'm2 s-1'), ('velocity_potential', 'inverse', 'velopot', 'm2 s-1')]:
    assert read(name).units == units
    error(read(name).values, netCDF4.Dataset(file + '.nc')[theirs][:, ::-1])
psi, edges = psi.values, np.r_[[[-np.pi / 2]], (lat[1:] + lat[:-1]) / 2, [[np.pi / 2]]]
flux = np.pad(np.cos(edges[1:-1]) * np.diff(psi, axis=1) / np.diff(lat, axis=0), [(0, 0), (1, 1), (0, 0)])
along = (np.roll(psi, 1, 2) - 2 * psi + np.roll(psi, -1, 2)) * np.diff(edges, axis=0) / (dx**2 * np.cos(lat))
error((along + np.diff(flux, axis=1)) / np.diff(np.sin(edges), axis=0) / 6.37122e6**2, read('vorticity').values)",
    );
    let errors = Vec::from_iter(errors.lines().map(|line| line.parse::<f64>().unwrap()));
    let limits = [0.07, 0.22, 0.005, 0.02, 0.001];
    assert!((0..5).all(|i| errors[i] <= limits[i]), "{errors:?}");
}

#[test]
fn the_order_of_axes_and_the_units_of_a_wind_change_nothing() {
    let (folder, file) = (Folder::default(), data("uv300.nc"));
    folder.run(&format!("ncpdq -a lon,-lat {file} turned.nc"));
    folder.cdo(&format!(
        "-setattribute,U@units=cm/s,V@units=cm/s -mulc,100 -selname,U,V {file} cm.nc"
    ));
    let vorticity = |file: &str, flip: &str| {
        folder
            .analyze(&format!("Vorticity {file} -o out.nc --var U,V"))
            .succeeds();
        folder.listed(&format!("{flip} out.nc"))
    };
    let expected = vorticity(&file, "");
    assert_close(&vorticity("turned.nc", "-invertlat"), &expected, 1e-10);
    assert_close(&vorticity("cm.nc", ""), &expected, 1e-10);
}

#[test]
fn a_wind_that_is_named_after_the_rows_of_its_grid_follows_them() {
    let folder = Folder::default();
    // A rotation about the grid's own pole.
    folder.python(
        "rlat, rlon = np.arange(-10, 31, 2.0), np.arange(0, 20, 2.0)
u = 40 * np.cos(np.radians(rlat))[:, None] + 0 * rlon
wind = lambda values, name: (('rlat', 'rlon'), values, dict(grid_mapping='pole', standard_name=name))
axis = lambda name, values, long: (name, values, dict(standard_name=long, units='degrees'))
pole = dict(grid_mapping_name='rotated_latitude_longitude', grid_north_pole_latitude=20.0, grid_north_pole_longitude=-162.0)
xr.Dataset(dict(u=wind(u, 'x_wind'), v=wind(0 * u, 'y_wind'), plain=wind(u, 'wind'), pole=((), 0, pole)),
    dict(rlat=axis('rlat', rlat, 'grid_latitude'), rlon=axis('rlon', rlon, 'grid_longitude'))).to_netcdf('in.nc')",
    );
    let exact = |cell: u32| 80.0 * (f64::from(cell / 10 * 2) - 10.0).to_radians().sin() / 6.37122e6;
    for wind in ["u,v", "plain,v --along-rows"] {
        folder
            .analyze(&format!("vorticity in.nc -o out.nc --var {wind}"))
            .succeeds();
        assert_close(
            &folder.listed("out.nc"),
            &Vec::from_iter((0..210).map(exact)),
            1e-8,
        );
    }
}

#[test]
fn a_series_in_any_order_and_with_its_own_time_units_is_like_one_file() {
    let (folder, file) = (Folder::default(), data("tas_rectilinear_grid_2D.nc"));
    folder.cdo(&format!("-samplegrid,4 {file} all.nc"));
    folder.cdo("-seltimestep,1/5 all.nc a.nc");
    folder.cdo("-seltimestep,6 all.nc b.nc");
    folder.cdo("-setreftime,1999-03-01,00:00:00,hours -seltimestep,7/12 all.nc c.nc");
    let operations = [
        "area_mean",
        "max_element",
        "dim_min --dim time",
        "dim_median --dim time",
    ];
    for (index, operation) in operations.iter().enumerate() {
        folder
            .analyze(&format!("{operation} all.nc -o one{index}.nc"))
            .succeeds();
        folder
            .analyze(&format!("{operation} c.nc a.nc b.nc -o many{index}.nc"))
            .succeeds();
    }
    folder.python(
        "for i in range(4):
    one, many = (xr.open_dataset(f'{name}{i}.nc') for name in ('one', 'many'))
    xr.testing.assert_equal(one, many)
edges = xr.open_dataset('all.nc').time_bnds.values
assert many.time_bnds.values.tolist() == [[edges[0, 0].item(), edges[-1, 1].item()]]",
    );
    (folder.analyze("area_mean a.nc all.nc -o out.nc")).fails_with(&["a.nc and all.nc overlap"]);
}

#[test]
fn memory_does_not_grow_with_the_series() {
    let folder = Folder::default();
    folder.python(
        "values = np.random.default_rng(1).random((32, 2, 100, 240))
axes = dict(lat=np.linspace(-89, 89, 100), lon=np.arange(240) * 1.5)
for i, record in enumerate(values):
    xr.Dataset(dict(v=(('lev', 'lat', 'lon'), record)), axes).to_netcdf(f'{i}.nc', format='NETCDF3_64BIT')
np.median(values, 0).tofile('median')",
    );
    // A small parent, since a child's peak starts at its parent's.
    let peak = "import os, sys\n\
        _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)\n\
        print(usage.ru_maxrss if status == 0 else 'failed')";
    for operation in ["area_mean", "dim_avg --dim time", "dim_median --dim time"] {
        let [short, long] = [3, 32].map(|files| {
            let mut command = folder.command("/usr/bin/python3");
            command.args(["-S", "-c", peak, env!("CARGO_BIN_EXE_couplet"), "analyze"]);
            command.args(format!("{operation} -o out.nc --memory 1").split(' '));
            command.env_remove("COUPLET_CATALOG");
            let output = command
                .args((0..files).map(|i| format!("{i}.nc")))
                .output()
                .unwrap();
            String::from_utf8(output.stdout)
                .unwrap()
                .trim()
                .parse::<u64>()
                .unwrap()
        });
        // The long series has 12,000 KiB.
        assert!(long < short + 4000, "{operation}: {short} KiB, then {long}");
    }
    let bytes = folder.bytes("median");
    let expected = Vec::from_iter(bytes.chunks(8).map(bytemuck::pod_read_unaligned));
    assert_close(&folder.listed("out.nc"), &expected, 1e-15);
}

#[test]
fn a_median_is_the_same_in_blocks_of_levels_and_of_parts_of_rows() {
    let folder = Folder::default();
    folder.python(
        "random = np.random.default_rng(2)
for name, shape in [('levels', (20, 5, 30, 100)), ('parts', (50, 1, 2, 2700))]:
    values = random.random(shape)
    axes = dict(lat=np.linspace(-45, 45, shape[2]), lon=np.arange(shape[3]) / 10)
    xr.Dataset(dict(v=(('time', 'lev', 'lat', 'lon'), values)), axes).to_netcdf(name + '.nc')
    np.median(values, 0).tofile(name)",
    );
    for name in ["levels", "parts"] {
        folder
            .analyze(&format!(
                "dim_median {name}.nc -o out.nc --dim time --memory 1"
            ))
            .succeeds();
        let bytes = folder.bytes(name);
        let expected = Vec::from_iter(bytes.chunks(8).map(bytemuck::pod_read_unaligned));
        assert_close(&folder.listed("out.nc"), &expected, 1e-15);
    }
}

#[test]
fn a_mistake_is_explained_and_harms_no_file() {
    let folder = Folder::default();
    fs::copy(data("uv300.nc"), folder.path("in.nc")).unwrap();
    std::os::unix::fs::symlink("in.nc", folder.path("link.nc")).unwrap();
    fs::write(folder.path("out.nc"), "older").unwrap();
    fs::write(folder.path("cut.nc"), &folder.bytes("in.nc")[..100_000]).unwrap();
    folder.run("ncks -d lat,0,9 in.nc south.nc");
    // Only the second record has a gap, so the output is under way when it is met.
    folder.run("ncap2 -s U(1,5,5)=-999.f in.nc gap.nc");
    let before = (folder.names(), folder.bytes("in.nc"));
    for (arguments, reason) in [
        ("vortcity in.nc --var U,V", "Did you mean \"vorticity\"?"),
        ("vorticity in.nc", "needs --var U,V; the file has U, V"),
        ("vorticity in.nc --var U", "takes two fields"),
        ("vorticity in.nc --var U,U", "names U twice"),
        ("vorticity in.nc --var u,V", "Did you mean \"U\"?"),
        ("vorticity in.nc --var U,V --dim lat", "takes no --dim"),
        ("dim_avg in.nc --var U", "needs a --dim"),
        (
            "dim_avg in.nc --var U --dim lev",
            "no dimension \"lev\"; it has time, lat, lon",
        ),
        ("area_mean in.nc --var U --dtype i16", "f32 or f64"),
        ("area_mean in.nc south.nc --var U", "different grids"),
        ("area_mean in.nc cut.nc --var U", "cut.nc"),
        ("area_mean in.nc absent.nc --var U", "absent.nc"),
        ("stream_function gap.nc --var U,V", "record 1"),
    ] {
        folder
            .analyze(&format!("{arguments} -o out.nc"))
            .fails_with(&[reason]);
    }
    for output in ["in.nc", "./link.nc"] {
        let arguments = format!("area_mean gap.nc in.nc --var U -o {output}");
        folder
            .analyze(&arguments)
            .fails_with(&["would replace the input in.nc"]);
    }
    assert!((folder.names(), folder.bytes("in.nc")) == before);
    assert_eq!(folder.bytes("out.nc"), b"older");
}

#[test]
fn a_mean_over_time_weighs_months_by_their_bounds_and_knows_directions_and_classes() {
    let folder = Folder::default();
    folder.ncgen(
        "in.nc",
        "dimensions: time = 2; two = 2; variables: double time(time), b(time, two), t(time), \
         d(time), c(time); time:units = \"days since 2001-01-01\"; time:bounds = \"b\"; \
         d:standard_name = \"wind_from_direction\"; d:units = \"degree\"; c:flag_values = 0., 59.; \
         data: time = 15, 45; b = 0, 31, 31, 59; t = 59, 0; d = 0, 360; c = 59, 0;",
    );
    let mean = |arguments: &str| {
        folder.analyze(&format!("dim_avg in.nc -o out.nc --dim time {arguments}"))
    };
    for (arguments, expected) in [
        ("--var t", 31.0),
        ("--var d", 0.0),
        ("--var c --quantity mean", 31.0),
    ] {
        mean(arguments).succeeds();
        assert_close(&folder.values("out.nc", "dim_avg"), &[expected], 1e-12);
    }
    mean("--var c").fails_with(&["classes", "--quantity mean"]);
}
