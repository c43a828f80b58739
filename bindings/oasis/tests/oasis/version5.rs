//! What OASIS3-MCT 5 adds. The expected values are worked out by hand.

use crate::{
    common::Bench,
    harness::{Library::Couplet, contents, job, mpirun, namcouple, ncgen, results, weights},
};

#[test]
fn a_model_in_c_sends_to_one_in_python() {
    let bench = Bench::new();
    namcouple(&bench, 10, &["a b 1 10 0 r.nc EXPORTED;seag airg"]);
    let ranks = [
        "-n 1 ./sea",
        "-n 1 /usr/bin/python3 $REPO/bindings/oasis/tests/python_model.py",
    ];
    bench.ok(&format!(
        "dir=$PREFIX/lib/couplet-oasis
        mpicc.openmpi -Wall -Werror -I$dir/include $REPO/bindings/oasis/tests/c_model.c -o sea \
            -L$dir/lib -Wl,-rpath,$dir/lib -loasis.cbind
        PYTHONPATH=$dir/python {}",
        mpirun(&ranks.map(String::from))
    ));
    assert_eq!(
        contents(&bench, "masks.nc")["airg.frc"],
        [0., 0.5, 1., 0., 0.5, 1.]
    );
}

#[test]
fn conserv_scales_each_sign_alone_and_counts_fractions() {
    let bench = Bench::new();
    let entries = [
        "a b 1 10 2 r.nc EXPORTED;s t;MAPPING CONSERV;map.nc;GSSPOS",
        "a c 1 10 2 r.nc EXPORTED;s t;MAPPING CONSERV;map.nc;BSSPOS",
    ];
    namcouple(&bench, 10, &entries);
    weights(&bench, "map.nc", [4, 2], &[(1, 1, &[1.0]), (3, 2, &[1.0])]);
    let sizes = "dimensions: m = 4; n = 2; variables:";
    ncgen(
        &bench,
        "areas.nc",
        &format!("{sizes} double s.srf(m), t.srf(n); data: s.srf = 1, 1, 1, 1; t.srf = 1, 1;"),
    );
    ncgen(
        &bench,
        "masks.nc",
        &format!("{sizes} double s.frc(m), t.msk(n); data: s.frc = 1, 1, 0.5, 0; t.msk = 0, 0;"),
    );
    let sea = "partition 0 3 0 0 4; out a 1 1; enddef; put 1 0 4 1 3 -2 -7";
    let air = "partition 0 3 0 0 2; in b 1 1; in c 1 1; enddef; get 1 0 2 9 9; get 2 0 2 9 9";
    bench.ok(&job(&bench, Couplet, &[("sea", sea), ("air", air)]));
    assert_eq!(results(&bench, "air.0"), [[3., 4., -1.], [3., 2., -2.]]);
}
