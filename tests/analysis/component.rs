//! The `analysis` component, between a `data` component and an archive.

use couplet::experiment::Experiment;

use crate::{
    data::{Folder, assert_close, data},
    runs::Started,
};

const WINDS: &str = "
[component.atm]
kind = 'data'
file = 'in.nc'
tasks = 2
produce.U = { every = '1h', records = 'in_order' }
produce.V = { every = '1h', records = 'in_order' }
";

/// Makes `in.nc`: six records of winds on three levels.
fn winds() -> Folder {
    let folder = Folder::default();
    folder.python(&format!(
        "given = xr.open_dataset('{}')[['U', 'V']].isel(lev=[0, 3, 6], lat=slice(1, None, 3), lon=slice(0, None, 4))
records = xr.concat([given.roll(lon=k) * (1 + k) for k in range(6)], 'time').assign_coords(time=range(6))
records['lat'] = ('lat', np.linspace(-90, 90, records.lat.size), given.lat.attrs)
records.U.attrs['units'] = records.V.attrs['units'] = 'm/s'
records.astype('f4').to_netcdf('in.nc')",
        data("nc4uvt.nc")
    ));
    folder
}

fn archive(fields: &[&str]) -> String {
    let consume = fields
        .iter()
        .map(|field| format!("consume.{field} = {{}}\n"));
    format!(
        "[component.out]\nkind = 'archive'\nfile = 'out.nc'\n{}",
        String::from_iter(consume)
    )
}

#[test]
fn results_in_flight_are_those_of_the_command_and_can_be_analysed_again() {
    let folder = winds();
    let fields = [
        "zeta",
        "chi",
        "zonal",
        "top",
        "top_lon",
        "top_lat",
        "top_level",
    ];
    folder.runs(&format!(
        "{WINDS}
[component.first]
kind = 'analysis'
produce.zeta = {{ operation = 'vorticity', var = ['U', 'V'] }}
produce.chi = {{ operation = 'velocity_potential', var = 'U, V' }}
produce.zonal = {{ operation = 'dim_median', var = 'U', dim = 'lon' }}
[component.second]
kind = 'analysis'
produce.top = {{ operation = 'max_element', var = 'zeta' }}
{}",
        archive(&fields)
    ));
    folder
        .analyze("vorticity in.nc --var U,V -o zeta.nc")
        .succeeds();
    folder
        .analyze("velocity_potential in.nc --var U,V -o chi.nc")
        .succeeds();
    folder.python(
        "out, given = xr.open_dataset('out.nc'), xr.open_dataset('in.nc')
zeta = xr.open_dataset('zeta.nc').vorticity
assert (out.zeta.units, out.chi.units, out.zonal.units, out.lev.units) == ('s-1', 'm2 s-1', 'm/s', 'hPa')
np.testing.assert_array_equal(out.zeta, zeta)
np.testing.assert_array_equal(out.chi, xr.open_dataset('chi.nc').velocity_potential)
np.testing.assert_allclose(out.zonal.squeeze(), np.median(given.U, 3), 1e-6)
top = zeta.isel(zeta.argmax(['lev', 'lat', 'lon']))
for name, expected in dict(top=top, top_lon=top.lon, top_lat=top.lat, top_level=top.lev).items():
    np.testing.assert_array_equal(out[name].squeeze(), expected)",
    );
}

#[test]
fn fields_are_filtered_converted_and_regridded_first_and_a_restart_changes_nothing() {
    let folder = winds();
    let experiment = |run: &str| {
        format!(
            "checkpoint_every = '3h'\n{run}\n{WINDS}
[component.means]
kind = 'analysis'
grid = 'r8x4'
produce.mean = {{ operation = 'area_mean', var = 'U', dtype = 'f64' }}
consume.U = {{ every = '2h', time = 'mean', lag = 'step', units = 'cm/s' }}
{}",
            archive(&["mean"])
        )
    };
    folder.runs(&experiment("duration = '6h'"));
    folder
        .analyze("area_mean in.nc --var U -o each.nc --dtype f64")
        .succeeds();
    let each = folder.listed("each.nc");
    let windows = each
        .chunks(6)
        .flat_map(|two| (0..3).map(|k| 50.0 * (two[k] + two[k + 3])));
    // No window has closed at time 0.
    let expected = Vec::from_iter([f64::NAN; 3].into_iter().chain(windows));
    assert_close(&folder.listed("out.nc"), &expected, 1e-9);

    let unbroken = folder.bytes("out.nc");
    let mut checkpoints = numerics::paths::list(&folder.path("checkpoints")).unwrap();
    checkpoints.retain(|path| path.to_string_lossy().contains("10800"));
    folder.runs(&experiment(&format!(
        "duration = '6h'\nrestart = {:?}",
        checkpoints[0]
    )));
    assert!(folder.bytes("out.nc") == unbroken);
}

#[test]
fn a_wind_is_regridded_as_a_vector_and_both_components_are_filtered_alike() {
    let folder = winds();
    folder.runs(&format!(
        "{WINDS}
[component.spin]
kind = 'analysis'
grid = 'n4'
produce.psi = {{ operation = 'stream_function', var = 'U,V' }}
consume.V = {{ every = '6h', time = 'mean', lag = 'step' }}
{}",
        archive(&["psi"])
    ));
    folder.cdo("timmean in.nc mean.nc");
    let mut regrid = folder.command(env!("CARGO_BIN_EXE_couplet"));
    Started::new(regrid.args("regrid mean.nc n4.nc --to n4 --vector U,V".split(' '))).succeeds();
    folder
        .analyze("stream_function n4.nc --var U,V -o psi.nc")
        .succeeds();
    // The values are near 1e8.
    assert_close(
        &folder.listed("-seltimestep,2 out.nc"),
        &folder.listed("psi.nc"),
        1e3,
    );
}

#[test]
fn faults_come_before_the_first_step() {
    let folder = winds();
    let text = format!(
        "{WINDS}
[component.spin]
kind = 'analysis'
produce.zeta = {{ operation = 'vorticity', var = 'U,VV' }}
[component.flat]
kind = 'analysis'
grid = 'r4x2'
produce.delta = {{ operation = 'divergence', var = 'U,V' }}
{}",
        archive(&["zeta"])
    );
    let reasons = [
        "found 2 faults",
        "Did you mean \"V\"",
        "cannot compute \"delta\"",
        "three points",
    ];
    folder
        .experiment(&text)
        .couplet("check")
        .fails_with(&reasons);
}

#[test]
fn a_scale_on_a_wind_in_other_units_is_refused_unless_the_units_are_given() {
    let folder = winds();
    let check = |options: &str| {
        let winds = WINDS.replace("U = {", "U = { units = 'cm/s',");
        let text = format!(
            "{winds}
[component.spin]
kind = 'analysis'
produce.zeta = {{ operation = 'vorticity', var = 'U,V' }}
consume.U = {{ {options} }}
{}",
            archive(&["zeta"])
        );
        folder.experiment(&text).couplet("check")
    };
    check("scale = -1").fails_with(&["its wind is in \"cm/s\""]);
    check("scale = -1, units = 'm/s'").succeeds();
}

#[test]
fn analyses_of_each_other_fail_and_do_not_hang() {
    let text = "
[component.a]
kind = 'analysis'
produce.x = { operation = 'area_mean', var = 'y' }
[component.b]
kind = 'analysis'
produce.y = { operation = 'area_mean', var = 'x' }";
    let folder = Folder::default();
    folder
        .experiment(text)
        .couplet("run")
        .fails_with(&["waits for this one"]);
}

#[test]
fn a_mistake_in_the_section_is_reported_with_its_line() {
    let file = "[component.a]\nkind = 'analysis'\n[component.a.produce.m]\n\
        operation = 'dim_avg'\nvar = 'U'\ndim = 'lon'\n";
    assert!(Experiment::parse(file, "x.toml".as_ref()).is_ok());
    for (right, wrong, expected) in [
        (
            "dim_avg",
            "dim_av",
            "line 4: unknown operation \"dim_av\". Did you mean \"dim_avg\"?",
        ),
        ("var = 'U'", "", "line 3: m needs an `operation`"),
        ("'U'", "'U,V'", "line 4: dim_avg takes one field, not 2"),
        ("'U'", "'m'", "line 5: m is a result of this component"),
        ("dim = 'lon'", "", "needs a `dim`"),
        (
            "'lon'",
            "'time'",
            "line 6: an analysis sees one time at once",
        ),
        (
            "'lon'",
            "'lon'\ndtype = 'i32'",
            "line 7: the result of an analysis is f32 or f64",
        ),
        (
            "'lon'",
            "'lon'\n[component.a.consume.u]",
            "line 7: unknown `var` \"u\"",
        ),
        (
            "'analysis'",
            "'analysis'\ntasks = 2",
            "line 3: an analysis is one task",
        ),
        (
            "kind = 'analysis'",
            "command = 'x'",
            "`operation` is for kind = \"analysis\"",
        ),
    ] {
        let error = Experiment::parse(&file.replace(right, wrong), "x.toml".as_ref()).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
