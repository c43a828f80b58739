//! Pins the bytes of the records in a run's data file. Tasks that were built from different sources
//! read each other's records, so a change to any of them needs a new [`LAYOUT_VERSION`].

use numerics::internals::GridInternals;
use serde::Serialize;
use shm_layout::LAYOUT_VERSION;
use xxhash_rust::xxh3::xxh3_64;

use super::{Charter, Failure, Index, Saved, Supervision, budget::Account};
use crate::{
    checkpoint::format::{Item, SavedTile},
    error::Error,
    grid::{Grid, Tile},
    plan::{
        BundleMember, Consumption, Plan, Production,
        tests::{consumes, grids, produces, task},
    },
    time::Filter,
};

/// When a hash changes, raise the version in `shm-layout` and here too.
const PINNED: (u32, [(&str, u64); 11]) = (
    7,
    [
        ("declarations", 0x07ec090801a632e0),
        ("fields", 0x34b9ce4a16da3787),
        ("budget plans", 0x9606cf236a102217),
        ("task plans", 0x9ad70cb678e6a145),
        ("index", 0xc4998f9169c2a4f0),
        ("charter", 0x94d6345d4627359c),
        ("failure", 0x78388a2d6f2088e6),
        ("account", 0xcb26a91dc264fd33),
        ("saved tile", 0xa1d55f7151f05453),
        ("rectilinear grid", 0xbccbbd5c2791ece5),
        ("mesh", 0xed2b1fae70b1f4e1),
    ],
);

fn hash(record: &impl Serialize) -> u64 {
    xxh3_64(&postcard::to_stdvec(record).unwrap())
}

/// No list in these samples is empty, since that would hide its elements' type.
#[test]
fn records_keep_their_bytes_within_a_layout_version() {
    let listed = Production {
        tile: Tile::indices(&[3, 1]),
        member: BundleMember::all("ice", &1.into()).next(),
        ..produces("ice[0]", 0..0, 10)
    };
    let mean = Consumption {
        budget: true,
        ..consumes("sst", 20, 10, Filter::Mean)
    };
    let tasks = [
        task(("sea", 0), [produces("sst", 0..4, 10), listed], []),
        task(("air", 0), [], [mean]),
    ];
    let plan = Plan::new(&tasks, &grids()).unwrap();
    let charter = Charter {
        components: vec!["air".into()],
        takes_checkpoints: true,
        supervision: Some(Supervision {
            token: "token".into(),
            only_check: false,
            experiment: "x.toml".into(),
            external: vec!["air".into()],
            logs: vec![Some("air.0.log".into())],
        }),
    };
    let failure = Failure {
        error: Error::invalid("why"),
        culprit: Some(1),
    };
    let mut account = Account::default();
    account.in_flight.entry(1).or_default().add(2.5);
    account.received.entry(3).or_default().add(4.5);
    let item = Item {
        stream: "unfiltered".into(),
        sample: Some(1),
        offset: 2,
        widths: vec![8],
        xxh3: "0".into(),
    };
    let tile = SavedTile {
        field: "sst".into(),
        cells: vec![[0, 4]],
        items: vec![item],
        in_flight: [("air".into(), vec![[1, 2]])].into(),
    };
    let plane =
        Grid::plane(&[0.0, 1.0], &[0.0, 2.0]).and_then(|grid| grid.with_levels(&[1.0, 2.0]));
    let found = [
        hash(&tasks),
        hash(&plan.fields),
        hash(&plan.budgets),
        hash(&plan.tasks),
        hash(&Index::default()),
        hash(&charter),
        hash(&failure),
        hash(&account),
        hash(&Saved {
            file: "sea.0.part.bin".into(),
            tile,
        }),
        // A grid's key is the hash of its record.
        plane.unwrap().key(),
        Grid::points(&[10.0, 20.0], &[30.0, 40.0]).unwrap().key(),
    ];
    let named = std::array::from_fn(|index| (PINNED.1[index].0, found[index]));
    assert_eq!((LAYOUT_VERSION, named), PINNED);
}
