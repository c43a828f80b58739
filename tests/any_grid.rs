//! Curvilinear, rotated and unstructured files, against CDO, and in coupled runs.

#![cfg(feature = "cli")]

#[path = "common/data.rs"]
mod data;

use couplet::{Consume, ErrorKind, Grid, Produce, RegridOptions, Regridder, Setup, Tile, cf};
use data::{Folder, assert_close, data};
use numerics::internals::WeightTableInternals;

const BIPOLAR: &str = "tos_ocean_bipolar_grid.nc";
const ICON: &str = "triangular_grid_ICON.nc";
const ROTATED: &str = "tas_rotated_grid_EUR11.nc";
/// Cuts off the bipolar grid's halo, which CDO would count twice.
const NO_HALO: &str = "-selindexbox,2,255,1,220";
const COUPLET: &str = env!("CARGO_BIN_EXE_couplet");

fn regrid(folder: &Folder, arguments: &str) {
    folder.run(&format!("{COUPLET} regrid {arguments} --dtype f64"));
}

fn refusal(folder: &Folder, arguments: &str) -> String {
    let output = folder
        .command(COUPLET)
        .arg("regrid")
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

/// The grid and the first record of a variable.
fn read(folder: &Folder, file: &str, name: &str) -> (Grid, Vec<f64>) {
    let reader = cf::File::open(folder.path(file))
        .unwrap()
        .reader(name)
        .unwrap();
    let grid = reader.variable().grid.clone();
    let mut values = vec![0.0; grid.len()];
    reader.read(0, &Tile::whole(&grid), &mut values).unwrap();
    (grid, values)
}

/// Compares within a share of the expected field's range.
#[track_caller]
fn assert_agree(found: &[f64], expected: &[f64], share: f64) {
    let range = |pick: fn(f64, f64) -> f64| expected.iter().copied().fold(f64::NAN, pick);
    assert_close(found, expected, share * (range(f64::max) - range(f64::min)));
}

/// Checks that two files of Couplet's have the same sum of value × area × coverage, with areas
/// worked out from their bounds. `columns` of the first count.
fn assert_same_integral(folder: &Folder, name: &str, files: [&str; 2], columns: &str) {
    let [a, b] = files;
    folder.python(&format!(
        "def integral(file, columns):
    d = xr.open_dataset(file, decode_times=False)
    x, y = (np.radians(d[('r' if 'rlon' in d else '') + it + '_bnds'].values) for it in ('lon', 'lat'))
    if 'rlon' in d:
        x, y = np.broadcast_arrays(x[None, :, [0, 1, 1, 0]], y[:, None, [0, 0, 1, 1]])
    if x.shape[-1] == 2:
        area = abs(np.diff(np.sin(y)) * np.diff(x).T)
    else:
        p = np.stack([np.cos(y) * np.cos(x), np.cos(y) * np.sin(x), np.sin(y)], -1)
        a, b, c = p[..., :1, :], p[..., 1:-1, :], p[..., 2:, :]
        volume = (a * np.cross(b - a, c - a)).sum(-1)
        area = abs(2 * np.arctan2(volume, 1 + (a * b + b * c + c * a).sum(-1)).sum(-1))
    return np.nansum((d['{name}'] * d['{name}_coverage'] * area).values[..., columns])
a, b = integral('{a}', np.s_[{columns}]), integral('{b}', np.s_[:])
assert abs(a / b - 1) < 1e-12, (a, b)"
    ));
}

fn to_and_from_lonlat(folder: &Folder, file: &str, name: &str, (trim, columns): (&str, &str)) {
    regrid(
        folder,
        &format!("{file} ours.nc --to r180x90 --var {name} --coverage"),
    );
    folder.cdo(&format!(
        "remapcon,r180x90 {trim} -selname,{name} {file} cdo.nc"
    ));
    assert_agree(
        &folder.values("ours.nc", name),
        &folder.values("cdo.nc", name),
        1e-8,
    );
    regrid(
        folder,
        &format!("{file} copy.nc --to {file} --var {name} --coverage"),
    );
    assert_same_integral(folder, name, ["copy.nc", "ours.nc"], columns);
    assert_eq!(read(folder, "copy.nc", name).0, read(folder, file, name).0);

    folder.cdo("-topo,r180x90 topo.nc");
    regrid(folder, &format!("topo.nc back.nc --to {file}"));
    folder.cdo(&format!(
        "remapcon,{file} -setgridtype,curvilinear topo.nc cdo.nc"
    ));
    assert_agree(
        &folder.values("back.nc", "topo"),
        &folder.values("cdo.nc", "topo"),
        1e-8,
    );
}

#[test]
fn the_bipolar_grid_agrees_with_cdo_and_keeps_integrals() {
    to_and_from_lonlat(&Folder::default(), &data(BIPOLAR), "tos", (NO_HALO, ":254"));
}

#[test]
fn triangles_agree_with_cdo_and_keep_integrals() {
    let folder = Folder::default();
    to_and_from_lonlat(&folder, &data(ICON), "S", ("", ":"));
    regrid(&folder, "topo.nc copy.nc --to r180x90 --coverage");
    regrid(
        &folder,
        &format!("topo.nc back.nc --to {} --coverage", data(ICON)),
    );
    assert_same_integral(&folder, "topo", ["copy.nc", "back.nc"], ":");
}

#[test]
fn a_rotated_grid_agrees_with_cdo_and_keeps_integrals() {
    let folder = Folder::default();
    folder.run(&format!(
        "ncks -d rlon,100,250 -d rlat,150,300 {} part.nc",
        data(ROTATED)
    ));
    to_and_from_lonlat(&folder, "part.nc", "tas", ("", ":"));
}

#[test]
fn weights_pass_between_cdo_and_couplet() {
    let (folder, icon) = (Folder::default(), data(ICON));
    folder.cdo(&format!("-selname,S -sellevidx,1 {icon} in.nc"));
    for (method, operator) in [("conservative", "con"), ("idw", "dis"), ("nearest", "nn")] {
        folder.cdo(&format!("gen{operator},n16 in.nc theirs.nc"));
        folder.cdo("remap,n16,theirs.nc in.nc cdo.nc");
        regrid(&folder, "in.nc out.nc --to n16 --weights theirs.nc");
        assert_agree(
            &folder.values("out.nc", "S"),
            &folder.values("cdo.nc", "S"),
            1e-12,
        );

        regrid(
            &folder,
            &format!("in.nc out.nc --to n16 --method {method} --save-weights ours.nc"),
        );
        // CDO would compute its own weights, unseen, for a file that it does not like.
        folder.run("ncap2 -O -s remap_matrix*=2 ours.nc twice.nc");
        folder.cdo("divc,2 -remap,n16,twice.nc in.nc cdo.nc");
        assert_agree(
            &folder.values("out.nc", "S"),
            &folder.values("cdo.nc", "S"),
            1e-12,
        );
    }
    let refused = |to| refusal(&folder, &format!("in.nc x.nc --to {to} --weights ours.nc"));
    assert!(refused("n8").contains("for a target of 2048 cells, not for the 512"));
    assert!(refused("r64x32").contains("for another target: its cell 0"));
    assert!(refusal(&folder, "in.nc x.nc --to n8 --weights in.nc").contains("neither SCRIP's"));
}

#[test]
fn no_part_of_a_weight_file_is_left_out() {
    let folder = Folder::default();
    let read = |columns: usize, variables: &str, data: &str| {
        let text = format!(
            "dimensions: one = 1; two = 2; num_wgts = {columns}; variables: int src_address(one), \
             dst_address(one); double remap_matrix(one, num_wgts); {variables} \
             data: src_address = 1; dst_address = 1; {data}"
        );
        cf::read_weights(folder.ncgen("w.nc", &text))
    };
    let refusal = |outcome: couplet::Result<_>| outcome.unwrap_err().to_string();
    let plain = read(1, "", "remap_matrix = 1;").unwrap();
    assert!(refusal(read(3, "", "remap_matrix = 1, 0, 0.1;")).contains("conservative2"));
    assert_eq!(read(3, "", "remap_matrix = 1, 0, 0;").unwrap(), plain);
    let fields = read(
        1,
        "int num_links_per_src_field(two);",
        "remap_matrix = 1; num_links_per_src_field = 0, 1;",
    );
    assert!(refusal(fields).contains("several source fields"));

    let fixed = |count: i32, cell: i32| {
        read(
            1,
            "double fixed_values(one); int num_dst_per_fixed_value(one), dst_address_fixed(one);",
            &format!(
                "remap_matrix = 1; fixed_values = 5; num_dst_per_fixed_value = {count}; \
                 dst_address_fixed = {cell};"
            ),
        )
    };
    // Checkpoints know a file by its links alone.
    let table = fixed(1, 3).unwrap();
    assert!(table != plain && table.fingerprint() == plain.fingerprint());
    assert!(refusal(fixed(2, 3)).contains("differ in length"));
    assert!(refusal(fixed(1, 0)).contains("count from 1"));
}

#[test]
fn each_normalisation_of_esmf_weights_is_honoured() {
    let (folder, source) = (Folder::default(), Grid::named("r2x1").unwrap());
    let apply = |normalization: &str, cols: &str, weights: &str| {
        let path = folder.ncgen(
            "w.nc",
            &format!(
                "dimensions: n_s = 2; n_b = 1; variables: int col(n_s), row(n_s); \
             double S(n_s), area_b(n_b), frac_b(n_b); :normalization = \"{normalization}\"; \
             :map_method = \"Conservative remapping\"; \
             data: col = {cols}; row = 1, 1; S = {weights}; area_b = 8; frac_b = 0.5;"
            ),
        );
        let options = RegridOptions::parse([("weights", path.to_str().unwrap())])?;
        let (mut value, mut coverage) = ([0.0], [0.0]);
        let mut regridder = Regridder::new(&source, &Grid::named("r1x1")?, &options)?;
        regridder.apply_with(&[4.0, 8.0], None, &mut value, Some(&mut coverage))?;
        Ok::<_, couplet::Error>([value[0], coverage[0]])
    };
    assert_eq!(apply("fracarea", "1, 2", "0.25, 0.75"), Ok([7.0, 0.5]));
    assert_eq!(apply("destarea", "2, 1", "0.375, 0.125"), Ok([7.0, 0.5]));
    assert_eq!(apply("none", "1, 2", "1, 3"), Ok([7.0, 0.5]));
    assert_eq!(apply("destarea", "1, 2", "-0.5, 1.5"), Ok([10.0, 1.0]));
    // As OASIS, CESM and xESMF write them.
    assert_eq!(apply("no norm", "0, 2", "0, 1"), Ok([8.0, 1.0]));
    assert_eq!(apply("conservative", "1, 2", "0.5, 1.5"), Ok([7.0, 2.0]));
    let [unmapped, coverage] = apply("", "1, 2", "NaN, 1").unwrap();
    assert!(unmapped.is_nan() && coverage == 0.0);
    assert!(
        apply("destarea", "0, 1", "1, 1")
            .unwrap_err()
            .to_string()
            .contains("count from 1")
    );
    assert!(
        apply("destarea", "1, 3", "1, 1")
            .unwrap_err()
            .to_string()
            .contains("source of 3")
    );
}

#[test]
fn a_ugrid_mesh_of_mixed_polygons_is_read() {
    let folder = Folder::default();
    folder.ncgen(
        "mesh.nc",
        "dimensions: node = 5; face = 2; most = 4; variables: int mesh; \
         mesh:node_coordinates = \"x y\"; mesh:face_node_connectivity = \"nodes\"; \
         int nodes(face, most); nodes:start_index = 1; nodes:_FillValue = -9; \
         double x(node), y(node); x:units = \"degrees_east\"; y:units = \"degrees_north\"; \
         double h(face); h:mesh = \"mesh\"; h:location = \"face\"; \
         data: x = 0, 45, 90, 0, 180; y = 0, 0, 0, 90, 0; nodes = 1, 2, 3, 4, 4, 5, 3, _; h = 1, 3;",
    );
    regrid(&folder, "mesh.nc out.nc --to r1x1 --coverage");
    assert_close(&folder.values("out.nc", "h"), &[2.0], 1e-14);
    assert_close(&folder.values("out.nc", "h_coverage"), &[0.25], 1e-14);
}

#[test]
fn inferred_corners_close_the_seam_of_an_ocean_grid() {
    let folder = Folder::default();
    let (grid, _) = read(&folder, &data("pop.nc"), "t");
    let lat = Vec::from_iter((0..13).map(|j| -70.0 + 10.0 * f64::from(j)));
    let belt = Grid::lonlat(Grid::named("r36x1").unwrap().x(), &lat).unwrap();
    let [mut values, mut coverage] = [0, 1].map(|_| vec![0.0; belt.len()]);
    let mut regridder = Regridder::new(&grid, &belt, &Default::default())
        .unwrap()
        .with_threads(2);
    regridder
        .apply_with(
            grid.centres().unwrap()[1],
            None,
            &mut values,
            Some(&mut coverage),
        )
        .unwrap();
    assert_eq!(coverage, vec![1.0; belt.len()]);
    let middles = Vec::from_iter(lat.iter().flat_map(|&lat| [lat; 36]));
    let mut pairs = values.iter().zip(middles);
    assert!(pairs.all(|(mean, middle)| (mean - middle).abs() < 2.0));
}

#[test]
fn data_and_archive_tasks_couple_the_bipolar_grid_to_triangles() {
    let (folder, bipolar, icon) = (Folder::default(), data(BIPOLAR), data(ICON));
    let experiment = format!(
        "[run]\nname = \"any-grid-{}\"\nduration = 0\n\
         [component.ocean]\nkind = \"data\"\nfile = \"{bipolar}\"\ntasks = 2\n\
         produce.tos = {{ every = 1, records = \"in_order\" }}\n\
         [component.out]\nkind = \"archive\"\nfile = \"out.nc\"\ngrid = \"flat.nc\"\ntasks = 3\n\
         consume.tos = {{ dtype = \"f64\" }}\n",
        std::process::id()
    );
    folder.cdo(&format!("-const,0,{icon} flat.nc"));
    std::fs::write(folder.path("run.toml"), experiment).unwrap();
    folder.run(&format!("{COUPLET} run run.toml"));
    folder.cdo(&format!("remapcon,{icon} {NO_HALO} {bipolar} cdo.nc"));
    assert_agree(
        &folder.values("out.nc", "tos"),
        &folder.values("cdo.nc", "tos"),
        1e-8,
    );
}

/// Two models of two tasks exchange their fields. Each task has every other block of seven cells,
/// backwards. Gives what each model got.
fn exchange(
    run: &str,
    models: &[(Grid, Vec<f64>); 2],
    options: [Consume; 2],
) -> couplet::Result<[Vec<f64>; 2]> {
    const NAMES: [&str; 2] = ["ocean", "atmosphere"];
    let run = format!("{run}-{}", std::process::id());
    let task = |model: usize, rank: usize| {
        let (grid, values) = &models[model];
        let cells = Vec::from_iter((0..grid.len()).rev().filter(|cell| cell / 7 % 2 == rank));
        let tile = Tile::indices(&cells);
        let mut task = Setup::new(NAMES[model])
            .run(&run)
            .components(NAMES)
            .rank(rank)
            .tasks(2)
            .join()?;
        let mut out = task.produce(
            NAMES[model],
            grid,
            Produce::new()
                .every(1)
                .tile(tile.clone())
                .nan(couplet::Nan::Missing),
        )?;
        let mut into = task.consume(NAMES[1 - model], grid, options[model].clone().tile(tile))?;
        task.start()?;
        let mut array = Vec::from_iter(cells.iter().map(|&cell| values[cell]));
        out.send(0.0, &array)?;
        assert!(into.get(0.0, &mut array)?.is_done());
        task.finish().map(|_| (model, cells, array))
    };
    let mut got = models.each_ref().map(|(grid, _)| vec![0.0; grid.len()]);
    std::thread::scope(|scope| {
        for handle in [0, 1, 2, 3].map(|seat| scope.spawn(move || task(seat / 2, seat % 2))) {
            let (model, cells, array) = handle.join().unwrap()?;
            cells
                .into_iter()
                .zip(array)
                .for_each(|(cell, value)| got[model][cell] = value);
        }
        Ok(got)
    })
}

#[test]
fn tasks_with_lists_of_cells_couple_both_ways() {
    let (folder, bipolar, icon) = (Folder::default(), data(BIPOLAR), data(ICON));
    folder.cdo(&format!("-topo,{icon} topo.nc"));
    folder.cdo(&format!("gencon,{bipolar} topo.nc weights.nc"));
    folder.cdo(&format!("remap,{bipolar},weights.nc topo.nc on_ocean.nc"));
    folder.cdo(&format!(
        "remapcon,{icon} {NO_HALO} {bipolar} on_triangles.nc"
    ));
    let models = [
        read(&folder, &bipolar, "tos"),
        read(&folder, "topo.nc", "topo"),
    ];
    let from_file = Consume::new().weights(folder.path("weights.nc"));

    let got = exchange("lists", &models, [from_file.clone(), Consume::new()]).unwrap();
    assert_agree(&got[0], &folder.values("on_ocean.nc", "topo"), 1e-12);
    assert_agree(&got[1], &folder.values("on_triangles.nc", "tos"), 1e-8);

    let fault = exchange("misfit", &models, [from_file.clone(), from_file]).unwrap_err();
    assert_eq!(fault.kind(), ErrorKind::Registration);
    assert!(
        fault.to_string().contains("for a source of 20480 cells"),
        "{fault}"
    );
}
