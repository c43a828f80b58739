//! Plain shared memory, without Couplet: where the tasks meet, time a flag, and exchange for the floor.

use std::{
    fs::File,
    io,
    ops::Range,
    sync::atomic::{
        AtomicU64,
        Ordering::{AcqRel, Acquire, Release},
    },
    time::Instant,
};

use memmap2::{MmapOptions, MmapRaw};
use rustix::mm::{MapFlags, ProtFlags, mmap};

pub const HUGE_PAGE: usize = 2 << 20;
/// A flag has a pair of cache lines to itself. The first three lie as mpi.c expects.
pub const FLAG_BYTES: usize = 128;
const ARRIVALS: usize = 0;
const PROBES: [usize; 2] = [FLAG_BYTES, 2 * FLAG_BYTES];
const SPINS_BEFORE_YIELDING: u64 = 1 << 20;

/// One task's mapping of the file that its crew shares for a case. The first huge page has the
/// board's own flags, and the rest is for the floor.
pub struct CrewMemory {
    /// The file is mapped over a part of this, so that it starts on a huge page.
    room: MmapRaw,
    file: Range<usize>,
    crowded: bool,
    meetings: u64,
    probes: u64,
}

#[expect(unsafe_code, reason = "the floor is memory that nothing guards")]
impl CrewMemory {
    pub fn open(path: &str, crowded: bool) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        let len = file.metadata()?.len() as usize;
        let room = MmapRaw::from(MmapOptions::new().len(len + HUGE_PAGE).map_anon()?);
        let skip = room.as_ptr().align_offset(HUGE_PAGE);
        let start = room.as_mut_ptr().wrapping_add(skip).cast();
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: this replaces a part of `room`, which nothing refers to yet, and goes with it.
        unsafe {
            mmap(
                start,
                len,
                access,
                MapFlags::SHARED | MapFlags::FIXED,
                file,
                0,
            )
        }?;
        Ok(Self {
            room,
            file: skip..skip + len,
            crowded,
            meetings: 0,
            probes: 0,
        })
    }

    fn address<T>(&self, offset: usize, count: usize) -> *mut T {
        assert!(offset + count * size_of::<T>() <= self.file.len());
        assert!(offset.is_multiple_of(align_of::<T>()));
        let start = self.room.as_mut_ptr();
        start.wrapping_add(self.file.start + offset).cast()
    }

    /// Gives whole huge pages to this task's NUMA node. A kernel that refuses leaves small ones.
    pub fn claim(&self, bytes: Range<usize>) {
        /// `libc` has this only for glibc.
        const MADV_COLLAPSE: libc::c_int = 25;
        for page in bytes.step_by(HUGE_PAGE) {
            self.flag(page).store(0, Release);
            let page = self.address::<u8>(page, HUGE_PAGE);
            // SAFETY: this advice changes no byte of any memory.
            unsafe { libc::madvise(page.cast(), HUGE_PAGE, MADV_COLLAPSE) };
        }
    }

    #[inline]
    pub fn flag(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the word is aligned and mapped for as long as `self`, and any bits are valid.
        unsafe { AtomicU64::from_ptr(self.address(offset, 1)) }
    }

    /// # Safety
    /// No other task may use these values while the result lives.
    #[inline]
    pub unsafe fn values_mut(&mut self, offset: usize, count: usize) -> &mut [f64] {
        // SAFETY: they are aligned and mapped, and the caller keeps other tasks out.
        unsafe { std::slice::from_raw_parts_mut(self.address(offset, count), count) }
    }

    /// # Safety
    /// No other task may write these values while the result lives.
    #[inline]
    pub unsafe fn values(&self, offset: usize, count: usize) -> &[f64] {
        // SAFETY: they are aligned and mapped, and the caller keeps writers out.
        unsafe { std::slice::from_raw_parts(self.address(offset, count), count) }
    }

    /// Spins until another task has raised a flag to `count`.
    #[inline]
    pub fn wait(&self, offset: usize, count: u64) {
        let (flag, mut spins) = (self.flag(offset), 0);
        while flag.load(Acquire) < count {
            spins += 1;
            if self.crowded || spins > SPINS_BEFORE_YIELDING {
                std::thread::yield_now();
            }
        }
    }

    /// Waits for all tasks.
    pub fn meet(&mut self, tasks: usize) {
        self.meetings += 1;
        self.flag(ARRIVALS).fetch_add(1, AcqRel);
        self.wait(ARRIVALS, self.meetings * tasks as u64);
    }

    /// The seconds that a flag takes from one of two tasks to the other. It tells how close their
    /// cores are just now, which on a virtual machine changes.
    pub fn time_of_flag(&mut self, seat: usize) -> f64 {
        const TRIES: usize = 4;
        const TRIPS: usize = 40;
        let (own, other) = (PROBES[seat], PROBES[1 - seat]);
        let tries = (0..TRIES).map(|_| {
            let start = Instant::now();
            for _ in 0..TRIPS {
                self.probes += 1;
                if seat == 1 {
                    self.wait(other, self.probes);
                }
                self.flag(own).store(self.probes, Release);
                if seat == 0 {
                    self.wait(other, self.probes);
                }
            }
            start.elapsed().as_secs_f64() / (2 * TRIPS) as f64
        });
        tries.fold(f64::INFINITY, f64::min)
    }
}
