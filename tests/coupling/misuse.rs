//! A caller's mistakes are errors, after which the run can go on.

use couplet::{Consume, ErrorKind::Invalid, Produce, Result};

use crate::harness::{Run, assert_error, exit, fork, plane};

#[track_caller]
fn refused<T>(outcome: Result<T>, reason: &str) {
    assert_error(&outcome.err().expect("it was accepted"), Invalid, &[reason]);
}

#[test]
fn wrong_arrays_times_and_orders_are_refused_and_change_nothing() {
    let (run, grid) = (Run::new(&["a"]), plane(2, 1));
    let task = run.process(|| {
        let mut task = run.setup("a").join()?;
        let mut out = task.produce("x", &grid, Produce::new().every(3600))?;
        let mut back = task.consume("x", &grid, Consume::new())?;
        let mut ice = task.produce("ice", &grid, Produce::new().every(3600).fraction(true))?;
        refused(
            task.produce("", &grid, Produce::new()),
            "name has 1 to 256 bytes",
        );
        refused(out.send(0.0, &[1.0, 2.0]), "call `start` first");
        refused(back.get(0.0, &mut [0.0; 2]), "call `start` first");
        task.start()?;
        refused(task.start(), "started already");
        refused(
            task.consume("late", &grid, Consume::new()),
            "started already",
        );
        refused(task.checkpoint(0.0), "neither `checkpoint_every` nor");

        refused(
            out.send(0.0, &[1.0]),
            "a[0] cannot send \"x\" at t = 0 s: the array has 1 elements, and the tile has 2",
        );
        refused(
            out.send(0.0, &[1.0_f32, 2.0]),
            "declared with dtype f64, and the array has f32",
        );
        refused(out.slot::<i64>(0.0), "dtype f64");
        refused(
            out.send_with_fraction(0.0, &[1.0; 2], &[1.0; 2]),
            "not declared with `fraction`",
        );
        refused(ice.send(0.0, &[1.0; 2]), "each send needs one");
        refused(
            ice.send_with_fraction(0.0, &[1.0; 2], &[0.5, 50.0]),
            "fraction at index 1 is 50",
        );
        refused(out.send(f64::NAN, &[1.0; 2]), "not finite");
        refused(out.send(-1.0, &[1.0; 2]), "cannot go back");
        let mut slot = None;
        couplet::interop::lend_slot(&mut out, 0.0, couplet::DType::F64, true, &mut slot)?;
        refused(out.send(0.0, &[1.0; 2]), "still in use");
        drop(slot);
        out.send(0.0, &[1.0, 300.0])?;

        refused(back.get(0.0, &mut [0.0; 3]), "has 3 elements");
        refused(
            back.get_with_coverage(0.0, &mut [0.0; 2], &mut []),
            "the coverage has 0 elements",
        );
        refused(back.get(0.0, &mut [0_u8; 2]), "300");
        let mut values = [0.0; 2];
        back.get(0.0, &mut values)?;
        back.get(2700.0, &mut values)?;
        refused(
            back.get(5400.0, &mut values),
            "at t = 5400 s: the call due at t = 3600 s was never made",
        );
        ice.close()?;
        refused(ice.send_with_fraction(0.0, &[1.0; 2], &[1.0; 2]), "closed");
        task.finish()?;
        refused(out.send(3600.0, &[1.0; 2]), "the task has finished");
        Ok(values)
    });
    assert_eq!(task.value(), [1.0, 300.0]);
}

#[test]
fn a_forked_child_can_neither_send_nor_end_its_parents_task() {
    let (run, grid) = (Run::new(&["a"]).on_one_host(), plane(1, 1));
    let task = run.process(|| {
        let mut task = run.setup("a").join()?;
        let mut out = task.produce("x", &grid, Produce::new().every(1))?;
        let mut back = task.consume("x", &grid, Consume::new().timeout(0.01))?;
        task.start()?;
        let Some(child) = fork() else {
            let refusal = out
                .send(0.0, &[1.0])
                .is_err_and(|error| error.to_string().contains("forked child"));
            drop((task, out, back));
            exit(if refusal { 0 } else { 1 })
        };
        let status = rustix::process::waitpid(Some(child), rustix::process::WaitOptions::empty());
        assert_eq!(status.unwrap().unwrap().1.exit_status(), Some(0));
        // A failed run, or a sample from the child, would show here.
        assert_eq!(
            back.get(0.0, &mut [0.0]).unwrap_err().kind(),
            couplet::ErrorKind::Timeout
        );
        assert_eq!(run.leftovers().len(), 2);
        task.finish().map(drop)
    });
    task.value();
}

/// Writes through a pointer that the library has lent, as a C or Fortran model can.
#[expect(unsafe_code, reason = "it does what the types forbid")]
fn scribble(lent: *const f64) {
    let no_core = rustix::process::Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    rustix::process::setrlimit(rustix::process::Resource::Core, no_core).unwrap();
    // SAFETY: not sound, on purpose. The process is expected to end here.
    unsafe { lent.cast_mut().write_volatile(-1.0) }
}

#[test]
fn a_consumer_that_writes_to_its_view_crashes_and_changes_nothing_for_others() {
    let (run, grid) = (Run::new(&["a", "b"]), plane(1, 1));
    let writer = run.task("b", |task| {
        let mut field = task.consume("x", &grid, Consume::new())?;
        task.start()?;
        scribble(field.view::<f64>(0.0)?.done().unwrap().as_ptr());
        Ok(())
    });
    let reader = run.process(|| {
        let mut task = run.setup("a").join()?;
        let mut out = task.produce("x", &grid, Produce::new().every(1))?;
        let mut back = task.consume("x", &grid, Consume::new())?;
        task.start()?;
        out.send(0.0, &[280.0])?;
        let view = back.view::<f64>(0.0)?.done().unwrap();
        run.wait_for("written");
        Ok(view[0])
    });
    writer.dies();
    run.announce("written");
    assert_eq!(reader.value(), 280.0);
}

#[test]
fn a_forked_child_cannot_write_to_a_slot_that_it_inherits() {
    // A smaller slot is private memory until it is committed.
    let (run, grid) = (Run::new(&["a"]), plane(65, 1));
    let task = run.task("a", |task| {
        let mut out = task.produce("x", &grid, Produce::new().every(1))?;
        let mut back = task.consume("x", &grid, Consume::new())?;
        task.start()?;
        let mut slot = out.slot::<f64>(0.0)?.done().unwrap();
        slot[0] = 280.0;
        let pointer = slot.as_ptr();
        let by_pointer = || {
            scribble(pointer);
            Ok(())
        };
        run.process(by_pointer).dies();
        let mut by_handle = std::panic::AssertUnwindSafe(&mut slot);
        let panics =
            run.process(|| Ok(std::panic::catch_unwind(move || by_handle[0] = -1.0).is_err()));
        assert!(panics.value());
        slot.commit()?;
        Ok(back.view::<f64>(0.0)?.done().unwrap()[0])
    });
    assert_eq!(task.value(), 280.0);
}

#[test]
#[expect(
    unsafe_code,
    reason = "it closes and writes to descriptors by number, as C does"
)]
fn a_model_may_print_to_streams_that_are_closed() {
    let (run, grid) = (Run::new(&["a"]), plane(1, 1));
    let task = run.process(|| {
        // SAFETY: nothing in this process owns the standard streams.
        (0..3).for_each(|stream| _ = unsafe { libc::close(stream) });
        let mut task = run.setup("a").join()?;
        let banner = [b'x'; 4096];
        for stream in 0..3 {
            // SAFETY: the buffer has that length.
            unsafe { libc::write(stream, banner.as_ptr().cast(), banner.len()) };
        }
        let mut out = task.produce("x", &grid, Produce::new().every(1))?;
        let mut back = task.consume("x", &grid, Consume::new())?;
        task.start()?;
        out.send(0.0, &[280.0])?;
        let got = back.view::<f64>(0.0)?.done().unwrap()[0];
        task.finish().map(|_| got)
    });
    assert_eq!(task.value(), 280.0);
    assert!(run.leftovers().is_empty());
}
