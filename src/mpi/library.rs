//! The shim's table: finding it, and starting and ending MPI through it.

#![expect(unsafe_code, reason = "this module calls the shim, which is C")]

use std::{
    ffi::{CStr, OsStr, c_int, c_void},
    mem::ManuallyDrop,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    sync::Once,
    thread::ThreadId,
    time::Duration,
};

use libloading::os::unix::{self as loader, RTLD_GLOBAL, RTLD_NOW};
use parking_lot::Mutex;

use super::{
    Backoff, Network, bridge, launcher,
    network::{JobAborter, wrong_thread},
    pieces::{Pieces, is_inside_mpi, piece_length},
};
use crate::{
    error::{Error, ErrorKind, Result, refuse},
    paths,
};

const VERSION: c_int = 4;
const FILE: &str = "libcouplet-mpi.so";
/// After this long, a process whose `MPI_Abort` has not ended it ends itself.
const ABORT_PATIENCE: Duration = Duration::from_secs(3);

/// As bindings/mpi/mpi.c declares and describes it.
#[repr(C)]
pub(super) struct ShimTable {
    version: c_int,
    state: extern "C" fn() -> MpiState,
    start: unsafe extern "C" fn(),
    end: unsafe extern "C" fn(),
    abort: unsafe extern "C" fn(c_int),
    world: unsafe extern "C" fn() -> c_int,
    find_place: unsafe extern "C" fn(c_int, &mut RankInfo),
    communicator: unsafe extern "C" fn(c_int, c_int) -> c_int,
    at_finalize: unsafe extern "C" fn(extern "C" fn(Box<Hook>), Box<Hook>),
    open: unsafe extern "C" fn(c_int) -> MpiEndpoint,
    pub is_open: unsafe extern "C" fn(MpiEndpoint) -> c_int,
    pub start_send: unsafe extern "C" fn(MpiEndpoint, c_int, c_int, c_int, *const u8, c_int),
    pub start_receive: unsafe extern "C" fn(MpiEndpoint, c_int, c_int, c_int, *mut u8, c_int),
    pub test_some: unsafe extern "C" fn(MpiEndpoint, c_int, *mut c_int) -> c_int,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct MpiEndpoint(*mut c_void);

// SAFETY: one lock covers all calls, and the network refuses a thread that MPI has not allowed.
unsafe impl Send for MpiEndpoint {}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
#[expect(dead_code, reason = "the shim makes these values")]
enum MpiState {
    NotStarted,
    Running,
    Ended,
}

#[derive(Default)]
#[repr(C)]
struct RankInfo {
    rank: c_int,
    size: c_int,
    is_multiple: c_int,
    is_serialized: c_int,
    is_main_thread: c_int,
}

impl RankInfo {
    /// The one thread that may call MPI, unless any may. It must be the caller.
    fn only_thread(&self) -> Result<Option<ThreadId>> {
        match (self.is_serialized != 0, self.is_main_thread != 0) {
            (true, _) => Ok(None),
            (false, true) => Ok(Some(std::thread::current().id())),
            (false, false) => Err(wrong_thread()),
        }
    }
}

/// What `MPI_Finalize` is to do first.
struct Hook(Box<dyn FnOnce() + Send>);

/// A network that lasts as long as MPI does.
#[derive(Clone)]
struct Opened {
    network: Network,
    library: Library,
    has_started_mpi: bool,
    /// A forked child must leave MPI alone.
    pid: u32,
}

static OPENED: Mutex<Vec<Opened>> = Mutex::new(Vec::new());

/// Ends the MPI that Couplet started, or that a model leaves running because its run was stopped on
/// request. After a failure it does not, since that would wait for all ranks; the launcher ends a job
/// whose rank leaves so.
extern "C" fn at_exit() {
    let mut opened = OPENED.lock().clone();
    opened.retain(|opened| opened.pid == std::process::id());
    let networks = || opened.iter().map(|opened| &opened.network);
    // An error within MPI, or a signal's handler, may end the process from inside a call.
    if is_inside_mpi() {
        return;
    }
    let must_end = |it: &&Opened| it.has_started_mpi || it.network.ends_mpi_at_exit();
    if let Some(Library(table)) = opened.iter().find(must_end).map(|it| it.library)
        && (table.state)() == MpiState::Running
    {
        networks().for_each(Network::end);
        if networks().all(Network::is_closed) {
            // MPI wants no thread left inside it. This is the order in which it would call the hooks.
            networks().rev().for_each(Network::drain);
            // SAFETY: MPI is running, and the program has made its last call.
            unsafe { (table.end)() };
        }
    }
    networks().for_each(Network::forsake);
}

/// The shim of one MPI library.
#[derive(Clone, Copy)]
pub struct Library(pub(super) &'static ShimTable);

impl Library {
    /// The variable that names the shim's file.
    pub const VARIABLE: &str = "COUPLET_MPI_LIBRARY";

    /// The file to load: the one that the user names, or the one installed with this code, or else
    /// a bare name for the system's loader to find.
    pub fn path() -> Result<PathBuf> {
        if let Some(path) = std::env::var_os(Self::VARIABLE).filter(|path| !path.is_empty()) {
            return Ok(path.into());
        }
        for file in own_library().into_iter().chain(std::env::current_exe()) {
            for relative in [FILE.to_owned(), format!("../lib/{FILE}")] {
                let path = file.with_file_name(relative);
                let failed = |cause| Error::io(format_args!("look for {}", path.display()), cause);
                if paths::metadata(&path).map_err(failed)?.is_some() {
                    return Ok(path);
                }
            }
        }
        Ok(FILE.into())
    }

    /// Loads `libcouplet-mpi.so`, and with it the MPI library. Neither is ever unloaded.
    pub fn load() -> Result<Self> {
        let path = Self::path()?;
        let find = || -> Result<*const c_void, libloading::Error> {
            // SAFETY: loading MPI runs only its own initialisers, and the symbol's type is the shim's.
            // Open MPI's plugins need its symbols to be global.
            unsafe {
                let library = loader::Library::open(Some(&path), RTLD_NOW | RTLD_GLOBAL)?;
                let library = ManuallyDrop::new(library);
                Ok(library.get::<extern "C" fn() -> _>(b"couplet_mpi_table")?())
            }
        };
        let table = find().map_err(|cause| {
            let message = format!(
                "Couplet reaches MPI through {FILE}, which cannot be loaded ({cause}). Build it \
                 with `make install-mpi MPICC=mpicc`, or set {} to its path",
                Self::VARIABLE
            );
            Error::new(ErrorKind::Io, message)
        })?;
        // SAFETY: this is what the shim's one function returned.
        unsafe { Self::linked(table) }
    }

    /// For a layer that links the shim itself.
    ///
    /// # Safety
    ///
    /// `table` must be what `couplet_mpi_table` returned, in code that stays loaded.
    pub unsafe fn linked(table: *const c_void) -> Result<Self> {
        // SAFETY: every version of the table begins with its number.
        let version = unsafe { *table.cast::<c_int>() };
        if version != VERSION {
            refuse!(
                "the MPI shim has version {version}, and this Couplet needs {VERSION}. Build it \
                 again with `make install-mpi`"
            );
        }
        // SAFETY: a table of this version has this layout.
        Ok(Self(unsafe { &*table.cast() }))
    }

    /// Has `MPI_Finalize` begin with `duty`, before those that were given earlier. It does nothing unless
    /// MPI is running, and this thread may call it.
    pub(crate) fn at_finalize(self, duty: impl FnOnce() + Send + 'static) {
        extern "C" fn run(hook: Box<Hook>) {
            hook.0();
        }
        if (self.0.state)() == MpiState::Running && self.place(None).1.only_thread().is_ok() {
            // SAFETY: MPI is running, and the shim hands the hook back once.
            unsafe { (self.0.at_finalize)(run, Box::new(Hook(Box::new(duty)))) }
        }
    }

    /// Ends the job for a task that has no network, and prints the cause. If that is not this task's own,
    /// its owner gets the time to do so first.
    pub(crate) fn abort_alone(self, cause: &Error, is_own: bool) {
        if !is_own {
            std::thread::sleep(ABORT_PATIENCE);
        }
        bridge::tell_failure(cause);
        self.abort(1);
    }

    /// MPI must be running, and `communicator` a handle of its own, or `None` for the world.
    fn place(self, communicator: Option<i32>) -> (c_int, RankInfo) {
        let mut place = RankInfo::default();
        // SAFETY: MPI is running, and it checks the handle itself.
        unsafe {
            let handle = communicator.unwrap_or_else(|| (self.0.world)());
            (self.0.find_place)(handle, &mut place);
            (handle, place)
        }
    }

    /// Under the launcher of another MPI, each process would take itself for a whole job.
    fn check_launcher(self) -> Result<()> {
        let size = self.place(None).1.size as usize;
        match launcher::world_rank()?.and_then(|world| world.size) {
            Some(started) if started > 1 && size == 1 => refuse!(
                "the launcher started {started} ranks, but MPI sees only one. {FILE} may have been \
                 built for another MPI than the launcher's, or `srun` may need `--mpi=pmix`"
            ),
            _ => Ok(()),
        }
    }
}

/// The shared library, or else the program, that holds this code.
fn own_library() -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`, and the name in it is that of loaded code.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(at_exit as *const c_void, &mut found);
        (!found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))?
    };
    // A program's name is as it was typed, and must not be taken from the working directory.
    Some(PathBuf::from(OsStr::from_bytes(name.to_bytes()))).filter(|path| path.is_absolute())
}

impl JobAborter for Library {
    fn abort(&self, status: i32) {
        // `MPI_Abort` may wait for a launcher that is beyond a lost link.
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(ABORT_PATIENCE);
            // SAFETY: this only ends the process.
            unsafe { libc::_exit(status) }
        });
        // SAFETY: MPI is running at the first call, and the second only ends the process.
        unsafe {
            if (self.0.state)() == MpiState::Running {
                (self.0.abort)(status);
            }
            libc::_exit(status)
        }
    }

    fn await_abort(&self, status: i32) {
        std::thread::sleep(ABORT_PATIENCE);
        self.abort(status);
    }

    fn is_aborted(&self) -> bool {
        false
    }
}

impl Network {
    /// Joins the ranks of a communicator, which is given as its Fortran handle, or else those of the
    /// world. All of them call this. If MPI is not running it is started, and ends with the process.
    pub fn open(library: Library, communicator: Option<i32>) -> Result<Self> {
        let (network, backoff) = (Self::begin_to_open(library, communicator)?, Backoff::new());
        while network.is_opening() {
            network.poll();
            backoff.pause();
        }
        Ok(network)
    }

    /// The same, without a wait for the other ranks, unless MPI must be started. Messages leave in the
    /// first poll after all have come. So a wait for one of them can be given up.
    pub fn begin_to_open(library: Library, communicator: Option<i32>) -> Result<Self> {
        static EXIT_HANDLER: Once = Once::new();
        let (table, piece) = (library.0, piece_length()?);
        static OPENING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = OPENING.lock();
        let state = (table.state)();
        match state {
            // SAFETY: MPI has never been started.
            MpiState::NotStarted => unsafe { (table.start)() },
            MpiState::Running => {}
            MpiState::Ended => refuse!("a component cannot start after MPI_Finalize"),
        }
        library.check_launcher()?;
        let (handle, place) = library.place(communicator);
        let only_thread = place.only_thread()?;
        // SAFETY: MPI is running, and `OPENED` keeps the network for ever. That stops using the endpoint
        // when it is drained, before the shim frees it.
        let pieces = unsafe { Pieces::new(table, (table.open)(handle), piece) };
        let (rank, size) = (place.rank as usize, place.size as usize);
        let network = Self::new(rank, size, Box::new(pieces), Box::new(library));
        only_thread.map(|thread| network.0.only_thread.set(thread));
        OPENED.lock().push(Opened {
            network: network.clone(),
            library,
            has_started_mpi: state == MpiState::NotStarted,
            pid: std::process::id(),
        });
        let to_drain = network.clone();
        bridge::tell_of_mpi(true);
        library.at_finalize(move || {
            to_drain.drain();
            bridge::tell_of_mpi(false);
        });
        // SAFETY: the handler is a plain function. Being later than MPI's own, it runs before them.
        EXIT_HANDLER.call_once(|| _ = unsafe { libc::atexit(at_exit) });
        if place.is_multiple != 0 {
            network.start_polling()?;
        }
        Ok(network)
    }
}

/// A new communicator of one component's tasks, as its Fortran handle. They all call this, and no
/// other rank does. Their ranks in the world must be consecutive.
pub fn component_communicator(rank: usize, tasks: usize) -> Result<i32> {
    let library = Library::load()?;
    if (library.0.state)() != MpiState::Running {
        refuse!(
            "a component's communicator needs a running MPI. Call MPI_Init first, and build {FILE} \
             with the model's own MPI"
        );
    }
    library.check_launcher()?;
    let world = library.place(None).1;
    world.only_thread()?;
    let (world_rank, size) = (world.rank as usize, world.size as usize);
    match world_rank.checked_sub(rank) {
        // SAFETY: MPI is running, and the ranks are within its world.
        Some(first) if first + tasks <= size => unsafe {
            Ok((library.0.communicator)(first as c_int, tasks as c_int))
        },
        _ => refuse!(
            "task {rank} of {tasks} is rank {world_rank} of {size} in MPI's world, which so cannot \
             hold its component. Start the experiment with `mpirun couplet bridge`, or give the \
             component `mpi = true` and an `mpirun` of its own"
        ),
    }
}
