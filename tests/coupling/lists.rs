//! Lists with holes and repeats, and grids without coordinates.

use couplet::{Consume, ErrorKind, Grid, Produce, Tile};

use crate::harness::{Run, plane, values};

const HOLE: usize = Tile::HOLE;

#[test]
fn holes_are_neither_read_nor_written_and_a_repeated_cell_arrives_in_each_place() {
    let levels = |grid: Grid| grid.with_levels(&[1.0, 2.0]).unwrap();
    for grid in [plane(3, 2), Grid::indexed(6).unwrap()].map(levels) {
        let run = Run::new(&["a", "b"]);
        let producers = run.tasks("a", 3, |a| {
            let cells = [&[HOLE, 4, 5, HOLE, 0][..], &[3, 1, HOLE], &[HOLE]][a.rank()];
            let options = Produce::new().every(1).tile(Tile::indices(cells));
            let mut field = a.produce("f", &grid, options)?;
            a.start()?;
            let value = |level: f64| cells.iter().map(move |&cell| level + cell as f64);
            field.send(0.0, &Vec::from_iter(value(10.0).chain(value(20.0))))?;
            if let couplet::Status::Done(mut slot) = field.slot::<f64>(1.0)? {
                slot.fill(a.rank() as f64);
                slot.commit()?;
            }
            Ok(field.slot_shape())
        });
        let consumer = run.task("b", |b| {
            let tile = Tile::indices(&[5, HOLE, 0, 1, 2, 5]);
            let mut field = b.consume("f", &grid, Consume::new().tile(tile).missing(-9.0))?;
            b.start()?;
            let (mut first, mut coverage) = ([-1_f32; 12], [-1.0; 12]);
            field.get_with_coverage(0.0, &mut first, &mut coverage)?;
            let couplet::Status::Done(second) = field.view::<f64>(1.0)? else {
                panic!("the field is due");
            };
            Ok((first, coverage, second[..6].to_vec()))
        });
        assert_eq!(values(producers), [[2, 1, 3], [2, 1, 2], [2, 1, 0]]);
        let (first, coverage, second) = consumer.value();
        assert_eq!(first[..6], [15.0, -1.0, 10.0, 11.0, -9.0, 15.0]);
        assert_eq!(first[6..], [25.0, -1.0, 20.0, 21.0, -9.0, 25.0]);
        assert_eq!(coverage[6..], [1.0, -1.0, 1.0, 1.0, 0.0, 1.0]);
        assert_eq!(second, [0.0, 0.0, 0.0, 1.0, -9.0, 0.0]);
    }
}

#[test]
fn what_needs_coordinates_and_a_cell_sent_twice_are_faults_by_name() {
    let run = Run::new(&["a"]);
    let task = run.task("a", |a| {
        let (grid, every) = (Grid::indexed(8)?, || Produce::new().every(1));
        for name in ["regridded", "filled", "longer"] {
            a.produce(name, &grid, every())?;
        }
        a.produce(
            "twice",
            &grid,
            every().tile(Tile::indices(&[3, HOLE, 2, 3])),
        )?;
        a.consume("regridded", &Grid::named("r4x2")?, Consume::new())?;
        a.consume("filled", &grid, Consume::new().fill(couplet::Fill::Nearest))?;
        a.consume("longer", &Grid::indexed(9)?, Consume::new())?;
        a.start()
    });
    let faults = [
        "4 faults",
        "\"regridded\" from a: from 8 indexed cells to 4 x 2 lon-lat without `weights`, method = \
         \"conservative\" needs coordinates",
        "\"filled\" from a: `fill` needs coordinates, and the grid (8 indexed cells) has none",
        "\"longer\" from a: from 8 indexed cells to 9 indexed cells",
        "\"twice\": the tile has cell 3 twice",
    ];
    task.fails(ErrorKind::Registration, &faults);
}
