//! `largest`.

use super::{
    meshes::{at_centres, tilted},
    *,
};

#[test]
fn the_class_with_the_most_area_wins_and_in_a_tie_the_lowest() {
    let row = |edges: &[f64]| {
        let centres = Vec::from_iter(edges.windows(2).map(|it| (it[0] + it[1]) / 2.0));
        Grid::plane_with_bounds(&centres, &[0.0], Some(edges), Some(&[-1.0, 1.0])).unwrap()
    };
    let (source, target) = (row(&[0.0, 3.0, 7.0, 10.0]), row(&[0.0, 10.0]));
    let largest = options(|o| o.method = Method::Largest);
    for (values, class, coverage) in [
        ([7.0, 2.0, 7.0], 7.0, 1.0),
        ([7.0, 2.0, NAN], 2.0, 0.7),
        ([7.0, NAN, 0.1], 0.1, 0.6),
        ([NAN; 3], NAN, 0.0),
    ] {
        let found = regrid_with(&source, &target, &largest, &values, None);
        assert_same_bits(&found[0], &[class]);
        assert_close(&found[1], &[coverage], 1e-15);
    }
}

#[test]
fn from_a_mesh_it_is_the_class_whose_own_coverage_is_highest() {
    let (source, target) = (tilted(15), named("r10x6"));
    let classes = at_centres(&source, |cell, _| (cell * cell % 7 % 3) as f64);
    let shares = [0.0, 1.0, 2.0].map(|class| {
        let ones = Vec::from_iter(classes.iter().map(|&it| f64::from(it == class)));
        regrid(&source, &target, &options(|_| ()), &ones)
    });
    let found = regrid(
        &source,
        &target,
        &options(|o| o.method = Method::Largest),
        &classes,
    );
    for (cell, class) in found.into_iter().enumerate() {
        assert!(
            shares
                .iter()
                .all(|it| it[cell] <= shares[class as usize][cell] + 1e-9)
        );
    }
}

#[test]
fn what_would_blend_classes_is_refused() {
    let (source, target) = (named("r4x2"), named("r2x2"));
    let mut largest = options(|o| o.method = Method::Largest);
    let mut regridder = Regridder::new(&source, &target, &largest).unwrap();
    let (ones, [mut a, mut b]) = ([1.0; 8], [[0.0; 4]; 2]);
    assert_refused(
        regridder.apply_with(&ones, Some(&ones), &mut a, None),
        "no fraction",
    );
    assert_refused(
        regridder.apply_vector([&ones, &ones], [&mut a, &mut b]),
        "no vector",
    );
    largest.fill = Fill::Creep;
    assert_refused(Regridder::new(&source, &target, &largest), "would blend");
}
