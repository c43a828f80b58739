//! Reading and writing CF NetCDF files, against what other programs make of them.

#![allow(
    clippy::disallowed_methods,
    reason = "a test may take a failure for absence, and then fails"
)]

#[path = "common/data.rs"]
mod data;

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
    sync::Arc,
};

use couplet::{
    Calendar, DType, Element, Grid, Origin, Result, Tile,
    cf::{self, Attributes, File, Reader, Stamp, TimeAxis, Variable, Writer},
    with_dtype,
};
use data::{Folder, assert_close, data};

const NAN: f64 = f64::NAN;

fn reader(path: impl AsRef<Path>, name: &str) -> Reader {
    File::open(path).unwrap().reader(name).unwrap()
}

fn read_all<T: Element>(reader: &Reader) -> Result<Vec<T>> {
    let grid = &reader.variable().grid;
    let mut values = vec![T::default(); grid.len() * reader.variable().records()];
    for (record, values) in values.chunks_mut(grid.len()).enumerate() {
        reader.read(record, &Tile::whole(grid), values)?;
    }
    Ok(values)
}

fn values(path: impl AsRef<Path>, name: &str) -> Vec<f64> {
    read_all(&reader(path, name)).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("it was not refused").to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

/// A file with a 2 x 2 grid, and whatever else is given.
fn small(folder: &Folder, dimensions: &str, variables: &str, data: &str) -> File {
    let cdl = format!(
        "dimensions: lon = 2; lat = 2; {dimensions} \
         variables: float lon(lon); lon:units = \"degree_E\"; \
         float lat(lat); lat:units = \"degreesN\"; {variables} \
         data: lon = 0, 180; lat = -45, 45; {data}"
    );
    File::open(folder.ncgen("small.nc", &cdl)).unwrap()
}

mod reading {
    use super::*;

    #[test]
    fn real_rectilinear_files_read_as_in_python() {
        let cases = [
            ("coads_climatology.cdf", "SST", "COADSX", "COADSY", 1),
            ("esku_heat_budget.cdf", "FDH", "ESKUX", "ESKUY", 1),
            (
                "levitus_climatology.cdf",
                "TEMP",
                "XAXLEVITR",
                "YAXLEVITR",
                20,
            ),
            (
                "ocean_atlas_subset.nc",
                "TEMP",
                "XAX_SUBSET",
                "YAX_SUBSET",
                19,
            ),
            ("etopo20.cdf", "ROSE", "ETOPO20X1_1081", "ETOPO20Y", 1),
            ("etopo5.cdf", "ROSE", "ETOPO05_X", "ETOPO05_Y", 1),
            ("tas_rectilinear_grid_2D.nc", "tas", "lon", "lat", 1),
            ("uas_rectilinear_grid_2D.nc", "uas", "lon", "lat", 1),
            ("vas_rectilinear_grid_2D.nc", "vas", "lon", "lat", 1),
            ("rectilinear_grid_3D.nc", "t", "lon", "lat", 17),
            ("nc4uvt.nc", "grp1/T", "grp1/lon", "grp1/lat", 14),
            ("uv300.nc", "U", "lon", "lat", 1),
            ("sstdata_netcdf.nc", "sst", "lon", "lat", 1),
            ("meccatemp.cdf", "t", "lon", "lat", 1),
            ("sstanom.robinsonproj.nc", "SST", "lon", "lat", 1),
            ("941110_P.cdf", "Psl", "lon", "lat", 1),
        ];
        // Python prints the axes, and the middle half of the last record's rows 30 to 39.
        let mut script =
            String::from("show = lambda a: print(*np.ma.filled(a.astype('f8'), np.nan).ravel())\n");
        for (file, name, lon, lat, _) in cases {
            script += &format!(
                "f = netCDF4.Dataset({:?}); v = f[{name:?}]; n = v.shape[-1]\n\
                 last = (-1,) * (v.dimensions[0].lower() == 'time')\n\
                 show(f[{lon:?}][:]); show(f[{lat:?}][:])\n\
                 show(v[last + (..., slice(30, 40), slice(n // 4, 3 * n // 4))])\n",
                data(file)
            );
        }
        let printed = Folder::default().python(&script);
        let numbers = |line: &str| line.split(' ').map(|word| word.parse().unwrap()).collect();
        let lines: Vec<Vec<f64>> = printed.lines().map(numbers).collect();
        assert_eq!(lines.len(), 3 * cases.len());
        for ((file, name, .., levels), expected) in cases.into_iter().zip(lines.chunks(3)) {
            let reader = reader(data(file), name);
            let grid = &reader.variable().grid;
            assert_eq!(grid.shape()[0], levels, "{file}");
            assert_close(grid.x(), &expected[0], 0.0);
            assert_close(grid.y(), &expected[1], 0.0);
            let tile = Tile::new(grid.x().len() / 4..3 * grid.x().len() / 4, 30..40);
            let mut found = vec![0.0; tile.cells(grid)];
            reader
                .read(reader.variable().records() - 1, &tile, &mut found)
                .unwrap();
            assert_close(&found, &expected[2], 0.0);
        }
    }

    #[test]
    fn a_variable_has_its_units_missing_value_and_edges() {
        let reader = reader(data("levitus_climatology.cdf"), "TEMP");
        let variable = reader.variable();
        assert_eq!(
            (variable.dtype, variable.missing),
            (DType::F32, Some(-1e10))
        );
        assert_eq!(variable.units(), Some("DEG C"));
        assert_eq!(variable.level_attributes.text("positive"), Some("down"));
        assert_eq!(variable.grid.level_bounds().unwrap()[19], [4500.0, 5000.0]);
        assert!(variable.time.is_none() && variable.attributes.get("_FillValue").is_none());
    }

    #[test]
    fn other_grids_are_refused_by_name() {
        for (file, name, words) in [
            ("seam.nc", "ps", "lack the units degrees_east"),
            ("ocean.nc", "T", "lacks a longitude and a latitude"),
            ("uv300.nc", "u", "Did you mean \"U\""),
        ] {
            assert_refused(File::open(data(file)).unwrap().reader(name), words);
        }
        let mapped = "int crs; crs:grid_mapping_name = \"polar_stereographic\"; \
            float a(lat, lon); a:grid_mapping = \"crs\";";
        let file = small(&Folder::default(), "", mapped, "");
        assert_refused(file.reader("a"), "projected grid (polar_stereographic)");
    }

    #[test]
    fn a_tile_is_the_same_in_any_dimension_order() {
        let (folder, file) = (Folder::default(), data("rectilinear_grid_3D.nc"));
        let all = folder.values(&file, "t");
        let tile = Tile::new(5..8, 90..92).levels([16, 3]).halo(1, 0);
        let mut expected = Vec::new();
        for row in [16 * 96 + 90, 16 * 96 + 91, 3 * 96 + 90, 3 * 96 + 91] {
            expected.extend([&[-1.0], &all[row * 192..][5..8], &[-1.0]].concat());
        }
        for order in ["time,lev,lat,lon", "lon,lat,lev,time", "lat,time,lon,lev"] {
            folder.run(&format!("ncpdq -O -v t -a {order} {file} turned.nc"));
            let reader = reader(folder.path("turned.nc"), "t");
            let mut found = [-1.0; 20];
            reader.read(0, &tile, &mut found).unwrap();
            assert_close(&found, &expected, 0.0);
            assert_close(&read_all(&reader).unwrap(), &all, 0.0);
        }
    }

    #[test]
    fn packing_fill_values_and_valid_ranges_are_undone() {
        let file = small(
            &Folder::default(),
            "",
            "short packed(lat, lon); packed:scale_factor = -0.5; packed:add_offset = 10.; \
                packed:_FillValue = -1s; packed:valid_range = 0., 20.; \
             byte bytes(lat, lon); bytes:_Unsigned = \"true\"; bytes:_FillValue = -1b; \
             float rounded(lat, lon); rounded:missing_value = 1e20, -9.; \
             int ranged(lat, lon); ranged:valid_min = 0; \
             int64 large(lat, lon);",
            "packed = 2, -1, 21, -20; bytes = 1, -1, -2, 127; rounded = 1e20, -9, _, 4; \
             ranged = -5, 0, 1, 300; large = 9007199254740993, 0, -1, 1;",
        );
        for (name, dtype, expected) in [
            ("packed", DType::F64, [9.0, NAN, NAN, 20.0]),
            ("bytes", DType::U8, [1.0, NAN, 254.0, 127.0]),
            ("rounded", DType::F32, [NAN, NAN, NAN, 4.0]),
            ("ranged", DType::I32, [NAN, 0.0, 1.0, 300.0]),
        ] {
            let reader = file.reader(name).unwrap();
            assert_eq!(reader.variable().dtype, dtype);
            assert_close(&read_all(&reader).unwrap(), &expected, 0.0);
        }
        let reader = |name| file.reader(name).unwrap();
        assert_eq!(read_all::<i64>(&reader("large")).unwrap()[0], (1 << 53) + 1);
        assert_eq!(read_all::<i32>(&reader("ranged")).unwrap(), [-1, 0, 1, 300]);
        assert_eq!(
            read_all::<u16>(&reader("bytes")).unwrap(),
            [1, 255, 254, 127]
        );
        assert_refused(read_all::<i8>(&reader("ranged")), "300 does not fit in i8");
        assert_refused(read_all::<i32>(&reader("packed")), "missing cells");
        assert_refused(
            reader("large").read(1, &Tile::new(0..1, 0..1), &mut [0.0]),
            "1 records",
        );
        assert_refused(
            reader("large").read(0, &Tile::new(0..2, 0..1), &mut [0.0]),
            "2 values",
        );
    }

    #[test]
    fn a_fifth_dimension_must_have_one_point() {
        let variables = "float a(member, time, z, lat, lon); float z(z); z:axis = \"Z\";";
        let file = |members| {
            let dimensions = format!("member = {members}; time = 3; z = 2;");
            small(&Folder::default(), &dimensions, variables, "z = 1, 2;")
        };
        let reader = file(1).reader("a").unwrap();
        assert_eq!(
            (reader.variable().records(), reader.variable().grid.shape()),
            (3, [2, 2, 2])
        );
        assert_refused(file(2).reader("a"), "dimension \"member\"");
    }

    fn dates(reader: &Reader) -> Result<Vec<String>> {
        let (origin, stamps) = reader.variable().time.as_ref().unwrap().seconds()?;
        let times = stamps
            .into_iter()
            .flat_map(|it| [it.time].into_iter().chain(it.bounds.into_iter().flatten()));
        Ok(times
            .map(|time| origin.unwrap().date_at(time).to_string())
            .collect())
    }

    #[test]
    fn time_axes_give_dates_or_say_why_not() {
        let dates_of = |file, name| dates(&reader(data(file), name));
        assert_eq!(
            dates_of("coads_climatology.cdf", "SST").unwrap()[0],
            "0000-01-16T06:00:00"
        );
        assert_eq!(
            dates_of("tas_rectilinear_grid_2D.nc", "tas").unwrap()[..3],
            [
                "2005-01-16T12:00:00",
                "2005-01-01T00:00:00",
                "2005-02-01T00:00:00"
            ]
        );
        assert_refused(dates_of("uv300.nc", "U"), "units \"month\"");
        for (attributes, times, expected) in [
            (
                "\"Days since 1964-2-28\"; t:calendar = \"NOLEAP\"",
                "1.041666666666667",
                "1964-03-01T01:00:00",
            ),
            ("\"months since 1958-1-1\"", "13.5", "1959-02-15T00:00:00"),
            ("\"day as %Y%m%d.%f\"", "19851231.75", "1985-12-31T18:00:00"),
            (
                "\"hours\"; t:time_origin = \"1-JAN-1990\"",
                "25",
                "1990-01-02T01:00:00",
            ),
        ] {
            let variables = format!("float a(t, lat, lon); double t(t); t:units = {attributes};");
            let file = small(
                &Folder::default(),
                "t = unlimited;",
                &variables,
                &format!("t = {times};"),
            );
            assert_eq!(dates(&file.reader("a").unwrap()).unwrap(), [expected]);
        }
    }

    #[test]
    fn a_truncated_file_is_refused_in_every_format() {
        let folder = Folder::default();
        for format in ["classic", "64-bit-offset", "cdf5", "nc4"] {
            for file in ["sstdata_netcdf.nc", "uv300.nc"] {
                // A child that another test is starting shares HDF5's lock on a file that was open
                // here, so no name is written twice.
                let whole = format!("{format}-{file}");
                folder.run(&format!("nccopy -k {format} {} {whole}", data(file)));
                File::open(folder.path(&whole)).unwrap();
                let bytes = fs::read(folder.path(&whole)).unwrap();
                for length in [0, 100, bytes.len() / 2, bytes.len() - 1] {
                    fs::write(folder.path("cut.nc"), &bytes[..length]).unwrap();
                    assert_refused(File::open(folder.path("cut.nc")), "truncated");
                }
            }
        }
    }

    #[test]
    fn bounds_that_cannot_be_read_are_not_left_out() {
        let folder = Folder::default();
        let variables = "float a(t, lat, lon); double t(t); t:axis = \"T\"; t:bounds = \"tb\"; double tb(t, two);";
        small(&folder, "t = 1; two = 2;", variables, "t = 1; tb = 0, 2;");
        folder.run("nccopy -k classic small.nc in.nc");
        let file = File::open(folder.path("in.nc")).unwrap();
        assert!(
            file.reader("a")
                .unwrap()
                .variable()
                .time
                .as_ref()
                .unwrap()
                .bounded
        );
        let bytes = fs::read(folder.path("in.nc")).unwrap();
        fs::write(folder.path("in.nc"), &bytes[..bytes.len() - 8]).unwrap();
        assert_eq!(
            file.reader("a").err().unwrap().kind(),
            couplet::ErrorKind::Io
        );
    }

    #[test]
    fn a_grid_is_a_name_or_a_file_in_a_folder() {
        let folder = Folder::default();
        let grid = |text: &str| cf::grid(text, &folder.path(""));
        small(&folder, "", "", "");
        assert_eq!(grid("small.nc").unwrap(), Grid::named("r2x2").unwrap());
        assert_eq!(grid("n48").unwrap().shape(), [1, 96, 192]);
        assert_eq!(grid(&data("vinth2p.nc")).unwrap().shape(), [18, 64, 128]);
        assert_refused(grid("t63"), "no name like r360x180");
        assert_eq!(grid(&data("pop.nc")).unwrap().shape(), [1, 384, 320]);
        assert_refused(grid("."), "not a regular file");
    }
}

mod writing {
    use super::*;

    fn create(path: &Path, variables: &[Variable]) -> Result<Writer> {
        Writer::create(path, variables, &Attributes::default(), &[])
    }

    /// `a` and `b` on one time axis and `slow` on another, all on a 2 x 2 grid.
    fn series() -> [Variable; 3] {
        let origin = Origin::new("2005-01-01".parse().unwrap(), Calendar::NoLeap).unwrap();
        [("a", "time"), ("b", "time"), ("slow", "time_slow")].map(|(name, axis)| {
            let mut variable = Variable::new(name, Grid::named("r2x2").unwrap(), DType::F64);
            variable.time = Some(Arc::new(TimeAxis::new(axis, Some(origin), true)));
            variable
        })
    }

    /// Appends a variable's next day, on which every cell holds the day's number.
    fn append_day(writer: &mut Writer, variable: usize) {
        let day = writer.records(variable) as f64;
        let bounds = Some([day * 86400.0, (day + 1.0) * 86400.0]);
        writer
            .append(
                variable,
                Some(Stamp {
                    time: day * 86400.0,
                    bounds,
                }),
                &[day; 4],
            )
            .unwrap();
    }

    fn append_days(writer: &mut Writer, counts: [usize; 3]) {
        for (variable, count) in counts.into_iter().enumerate() {
            (0..count).for_each(|_| append_day(writer, variable));
        }
    }

    fn days(count: usize) -> Vec<f64> {
        (0..count).flat_map(|day| [day as f64; 4]).collect()
    }

    #[test]
    fn all_ten_types_come_back_exactly() {
        let folder = Folder::default();
        let (path, grid) = (folder.path("out.nc"), Grid::named("r2x1").unwrap());
        let variables =
            DType::ALL.map(|dtype| Variable::new(&dtype.to_string(), grid.clone(), dtype));
        let mut writer = create(&path, &variables).unwrap();
        for (index, dtype) in DType::ALL.into_iter().enumerate() {
            with_dtype!(dtype, T => writer.append(index, None, &[T::MIN, T::MAX]).unwrap());
        }
        writer.finish().unwrap();
        for dtype in DType::ALL {
            let reader = reader(&path, &dtype.to_string());
            assert_eq!(reader.variable().dtype, dtype);
            with_dtype!(dtype, T => assert_eq!(read_all::<T>(&reader).unwrap(), [T::MIN, T::MAX]));
        }
        let script = "f = xr.open_dataset('out.nc'); print(f.u64.values[0, 1], f.i8.values[0, 0])";
        assert_eq!(folder.python(script), "18446744073709551615 -128\n");
    }

    #[test]
    fn several_grids_come_back_bit_for_bit() {
        let real = [
            "etopo20.cdf",
            "levitus_climatology.cdf",
            "meccatemp.cdf",
            "sstanom.robinsonproj.nc",
            "nc4uvt.nc",
        ];
        let mut grids = real
            .map(|name| cf::grid(&data(name), Path::new("")).unwrap())
            .to_vec();
        grids.push(Grid::named("r1x1").unwrap().with_levels(&[2.0]).unwrap());
        grids.push(Grid::lonlat(&[350.1, 0.3, 10.7], &[60.0, 20.0]).unwrap());
        grids.push(
            Grid::plane(&[0.1, 0.2, 0.3], &[5.0, 1.0])
                .unwrap()
                .with_x_period(0.3)
                .unwrap(),
        );
        let named =
            |(i, grid): (usize, &Grid)| Variable::new(&format!("v{i}"), grid.clone(), DType::I8);
        let variables: Vec<_> = grids.iter().enumerate().map(named).collect();
        let folder = Folder::default();
        let mut writer = create(&folder.path("out.nc"), &variables).unwrap();
        for (index, grid) in grids.iter().enumerate() {
            writer.append(index, None, &vec![0i8; grid.len()]).unwrap();
        }
        writer.finish().unwrap();
        for variable in variables {
            let reader = reader(folder.path("out.nc"), &variable.name);
            assert_eq!(reader.variable().grid.difference(&variable.grid), None);
        }
    }

    #[test]
    fn several_time_axes_grow_and_open_in_xarray_and_cdo() {
        let (folder, mut variables) = (Folder::default(), series());
        variables[0].attributes.set("cell_methods", "time: mean");
        let mut writer = create(&folder.path("out.nc"), &variables).unwrap();
        append_days(&mut writer, [7, 6, 5]);
        writer.set_attribute("budget", 1.5).unwrap();
        writer.finish().unwrap();
        assert_eq!(folder.names(), ["out.nc"]);
        let printed = folder.python(
            "f = xr.open_dataset('out.nc')\n\
             print(f.budget, f.Conventions, f.a.cell_methods, f.time.values[-1], f.time_slow_bnds.values[-1, 1])\n\
             print(f.a.values[:, 0, 0], f.b.values[:, 0, 0], f.slow.values[:, 0, 0])",
        );
        assert_eq!(
            printed,
            "1.5 CF-1.9 time: mean 2005-01-07 00:00:00 2005-01-06 00:00:00\n\
             [0. 1. 2. 3. 4. 5. 6.] [ 0.  1.  2.  3.  4.  5. nan] [0. 1. 2. 3. 4.]\n"
        );
        assert!(folder.cdo("showdate out.nc").trim().ends_with("2005-01-07"));
    }

    #[test]
    fn a_time_axis_with_room_to_spare_is_cut_without_a_copy() {
        use std::os::unix::fs::MetadataExt;
        // An unsigned variable makes the file CDF-5, whose header has wider numbers.
        for dtype in [DType::I32, DType::U32] {
            let (folder, grid) = (Folder::default(), Grid::named("r1x1").unwrap());
            let mut variables = series().to_vec();
            variables.push(Variable::new("last", grid, dtype));
            let mut writer = create(&folder.path("out.nc"), &variables).unwrap();
            append_days(&mut writer, [5, 5, 5]);
            match dtype {
                DType::I32 => writer.append(3, None, &[7_i32]).unwrap(),
                _ => writer.append(3, None, &[7_u32]).unwrap(),
            }
            let inode = |name| fs::metadata(folder.path(name)).unwrap().ino();
            let before = inode("out.nc.partial");
            writer.finish().unwrap();
            assert_eq!(inode("out.nc"), before);
            // NCO moves the data about when it outgrows the header.
            folder.run(&format!(
                "ncatted -a note,global,c,c,{} out.nc",
                "x".repeat(20_000)
            ));
            let printed = folder.python(
                "f = xr.open_dataset('out.nc'); print(f.slow.values[:, 0, 0], f.a.values[:, 0, 0], f['last'].item())",
            );
            assert_eq!(printed, "[0. 1. 2. 3. 4.] [0. 1. 2. 3. 4.] 7\n");
        }
    }

    #[test]
    fn a_late_attribute_does_not_move_the_data() {
        let folder = Folder::default();
        let mut writer = create(&folder.path("out.nc"), &series()).unwrap();
        append_days(&mut writer, [2, 2, 1]);
        writer.flush().unwrap();
        let before = fs::metadata(folder.path("out.nc.partial")).unwrap().len();
        writer.set_attribute("record", "x".repeat(10_000)).unwrap();
        writer.finish().unwrap();
        assert_eq!(fs::metadata(folder.path("out.nc")).unwrap().len(), before);
    }

    #[test]
    fn an_unfinished_file_never_harms_the_old_one() {
        let folder = Folder::default();
        let path = folder.path("out.nc");
        fs::write(&path, "old").unwrap();
        let mut writer = create(&path, &series()).unwrap();
        assert_refused(create(&path, &series()), "another process");
        append_days(&mut writer, [1, 1, 1]);
        assert_eq!(folder.names(), ["out.nc", "out.nc.partial"]);
        drop(writer);
        assert_eq!(folder.names(), ["out.nc"]);

        let mut writer = create(&path, &series()).unwrap();
        writer.keep_partial();
        append_days(&mut writer, [3, 2, 3]);
        drop(writer);
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(values(cf::partial_path(&path), "a"), days(2));
        assert_eq!(values(cf::partial_path(&path), "slow"), days(3));
        let script = "print(xr.open_dataset('out.nc.partial', engine='netcdf4', decode_times=False).time.values)";
        assert_eq!(folder.python(script), "[    0. 86400.]\n");
    }

    #[test]
    fn mistakes_are_refused_and_leave_the_writer_usable() {
        let folder = Folder::default();
        let (path, [a, _, _]) = (folder.path("out.nc"), series());
        assert_refused(create(&path, &[a.clone(), a.clone()]), "two variables");
        for name in ["o.zarr", "o.GRB2", "o.nc.gz"] {
            let variables = std::slice::from_ref(&a);
            assert_refused(create(&folder.path(name), variables), "only NetCDF");
            assert_refused(
                Writer::check(&folder.path(name), variables, &[]),
                "only NetCDF",
            );
        }
        let mut byte = Variable::new("bad\nname", a.grid.clone(), DType::U8);
        assert_refused(create(&path, &[byte.clone()]), "cannot store");
        byte.name = "byte".into();
        assert_refused(
            create(&path, &[byte.clone()]).unwrap().finish(),
            "never written",
        );
        byte.missing = Some(-1.0);
        assert_refused(create(&path, &[byte]), "does not fit in u8");
        assert_eq!(folder.names(), [""; 0]);

        let mut writer = create(&path, &series()).unwrap();
        append_day(&mut writer, 0);
        let stamp = Some(Stamp {
            time: 5.0,
            bounds: Some([0.0, 9.0]),
        });
        assert_refused(
            writer.append(1, stamp, &[0.0; 4]),
            "record 0 of the time axis",
        );
        assert_refused(writer.append(0, stamp, &[0.0; 3]), "4 values of f64");
        assert_refused(writer.append(0, None, &[0.0; 4]), "needs a stamp");
        assert_refused(writer.append(3, stamp, &[0.0; 4]), "no variable");
        append_days(&mut writer, [0, 1, 1]);
        writer.finish().unwrap();
        assert_eq!(values(&path, "b"), days(1));
    }

    #[test]
    fn a_resumed_file_equals_an_unbroken_one() {
        let folder = Folder::default();
        let mut unbroken = create(&folder.path("unbroken.nc"), &series()).unwrap();
        append_days(&mut unbroken, [6, 6, 5]);
        unbroken.finish().unwrap();

        let path = folder.path("out.nc");
        let mut writer = create(&path, &series()).unwrap();
        writer.keep_partial();
        append_days(&mut writer, [5, 4, 2]);
        drop(writer);
        let old = File::open(cf::partial_path(&path)).unwrap();
        let resume = |variables: &[Variable]| {
            let before = |_, stamp: Stamp| stamp.time < 3.0 * 86400.0;
            Writer::resume(&path, variables, &Attributes::default(), &[], &old, before)
        };
        let mut moved = series();
        moved[1].grid = Grid::named("n1").unwrap();
        assert_refused(resume(&moved), "\"b\" was on another grid");
        let mut writer = resume(&series()).unwrap();
        assert_eq!(
            [0, 1, 2].map(|variable| writer.records(variable)),
            [3, 3, 2]
        );
        append_days(&mut writer, [3, 3, 3]);
        writer.finish().unwrap();
        assert!(fs::read(path).unwrap() == fs::read(folder.path("unbroken.nc")).unwrap());
    }

    #[test]
    fn a_killed_writer_leaves_every_flushed_record() {
        const CHILD: &str = "COUPLET_TEST_WRITE_UNTIL_KILLED";
        if std::env::var_os(CHILD).is_some() {
            let mut writer = create(Path::new("out.nc"), &series()).unwrap();
            for _ in 0..1_000_000 {
                append_days(&mut writer, [1, 1, 1]);
                writer.flush().unwrap();
                println!("flushed");
            }
            return;
        }
        for flushed in [1, 2, 16, 33, 150] {
            let folder = Folder::default();
            let mut child = folder
                .command(std::env::current_exe().unwrap().to_str().unwrap())
                .args(["a_killed_writer", "--nocapture"])
                .env(CHILD, "1")
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
            let reports = lines.filter(|line| line.as_ref().unwrap().ends_with("flushed"));
            assert_eq!(reports.take(flushed).count(), flushed);
            child.kill().unwrap();
            child.wait().unwrap();
            assert!(!folder.path("out.nc").exists());
            for name in ["a", "b", "slow"] {
                let found = values(folder.path("out.nc.partial"), name);
                assert_eq!(found, days(flushed.max(found.len() / 4)));
            }
        }
    }
}
