//! Debian's public data files, and the programs whose answers tests compare with.

#![allow(dead_code, reason = "each test program uses its own part")]

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// The path of a file in `ferret-datasets` or `libncarg-data`.
pub fn data(name: &str) -> String {
    let folders = ["ferret-vis/data", "ncarg/data/cdf", "ncarg/data/nug"];
    let mut paths = folders
        .iter()
        .map(|folder| format!("/usr/share/{folder}/{name}"));
    let found = paths.find(|path| Path::new(path).try_exists().unwrap());
    found.unwrap_or_else(|| panic!("no {name}: install ferret-datasets and libncarg-data"))
}

/// A temporary folder in which programs run.
pub struct Folder(tempfile::TempDir);

impl Default for Folder {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl Folder {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The names of the files in it, sorted.
    pub fn names(&self) -> Vec<String> {
        let paths = numerics::paths::list(self.0.path()).unwrap();
        let names = paths.iter().map(|path| path.file_name().unwrap());
        names.map(|name| name.to_str().unwrap().into()).collect()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0);
        command
    }

    fn output(&self, program: &str, arguments: &[&str]) -> Vec<u8> {
        let output = self.command(program).args(arguments).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{program} {arguments:?}: {said}");
        output.stdout
    }

    /// Runs a command line whose words have no blanks, and gives what it prints. It must succeed.
    pub fn run(&self, line: &str) -> String {
        let words: Vec<_> = line.split_whitespace().collect();
        String::from_utf8(self.output(words[0], &words[1..])).unwrap()
    }

    /// Runs `cdo` quietly, with NetCDF output in double precision.
    pub fn cdo(&self, arguments: &str) -> String {
        self.run(&format!("cdo -s -b F64 -f nc {arguments}"))
    }

    /// Runs a script in Debian's Python, with `np`, `xr` and `netCDF4` imported.
    pub fn python(&self, script: &str) -> String {
        let script = format!("import netCDF4, numpy as np, xarray as xr\n{script}");
        String::from_utf8(self.output("/usr/bin/python3", &["-c", &script])).unwrap()
    }

    /// All of a variable in the file's order, as netCDF4-python reads it, with NaN where missing.
    pub fn values(&self, file: &str, variable: &str) -> Vec<f64> {
        let script = "import sys, netCDF4, numpy as np\n\
            values = netCDF4.Dataset(sys.argv[1])[sys.argv[2]][:].astype('f8')\n\
            sys.stdout.buffer.write(np.ma.filled(values, np.nan).tobytes())";
        let bytes = self.output("/usr/bin/python3", &["-c", script, file, variable]);
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| f64::from_ne_bytes(bytes))
            .collect()
    }

    /// Makes a NetCDF-4 file from the inside of a CDL text.
    pub fn ncgen(&self, name: &str, cdl: &str) -> PathBuf {
        fs::write(self.path("text.cdl"), format!("netcdf file {{ {cdl} }}")).unwrap();
        // Another test's child may have inherited HDF5's lock on a file of this name.
        let _ = fs::remove_file(self.path(name));
        self.run(&format!("ncgen -4 -o {name} text.cdl"));
        fs::remove_file(self.path("text.cdl")).unwrap();
        self.path(name)
    }
}

/// Asserts that the same cells are NaN and that the others differ by at most `tolerance`.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    assert!(
        expected.iter().any(|value| !value.is_nan()),
        "nothing to compare"
    );
    for (i, (a, b)) in found.iter().zip(expected).enumerate() {
        let close = (a - b).abs() <= tolerance || a.is_nan() && b.is_nan();
        assert!(close, "value {i} is {a}, not {b}");
    }
}
