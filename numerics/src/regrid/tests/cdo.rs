//! CDO's results on its built-in topography.

use std::process::Command;

use super::*;

/// The values that a chain of CDO operators gives, with NaN for missing ones.
fn cdo(operators: &str) -> Vec<f64> {
    let output = Command::new("cdo")
        .args([
            "-s",
            "--double",
            "-b",
            "F64",
            "outputf,%.17g,1",
            "-setmisstoc,1e30",
        ])
        .args(operators.split(' '))
        .output()
        .expect("these tests need cdo");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let text = String::from_utf8(output.stdout).unwrap();
    let values = text
        .split_whitespace()
        .map(|word| word.parse::<f64>().unwrap());
    values
        .map(|value| if value > 1e29 { NAN } else { value })
        .collect()
}

#[test]
fn the_sea_floor_is_regridded_as_by_remapcon() {
    for (from, to) in [("r180x90", "n48"), ("n48", "r50x31")] {
        let sea = format!("-divc,100 -setrtomiss,0,1e4 -topo,{from}");
        let found = regrid(&named(from), &named(to), &options(|_| ()), &cdo(&sea));
        assert_close(&found, &cdo(&format!("-remapcon,{to} {sea}")), 1e-9);
    }
}

#[test]
fn the_topography_is_interpolated_as_by_remapbil() {
    let (heights, bilinear) = (
        "-divc,100 -topo,r180x90",
        options(|o| o.method = Method::Bilinear),
    );
    let found = regrid(&named("r180x90"), &named("n24"), &bilinear, &cdo(heights));
    assert_close(&found, &cdo(&format!("-remapbil,n24 {heights}")), 1e-9);
}
