//! A task's line to the `couplet bridge` that started it.
//!
//! The task's output goes to its log, and only the task learns which run its host has. So it sends
//! notices to its bridge, each through a connection of its own, which the bridge closes once it has
//! acted. The socket has a name and no file, so a script between the two does not cut the line.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    os::{
        fd::AsRawFd,
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener, UnixStream},
    },
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::launcher;
pub use super::launcher::{WorldRank, world_rank};
use crate::error::{Error, Result};

/// The variable that holds the socket's name.
pub const VARIABLE: &str = "COUPLET_BRIDGE";
/// After a stop on request, tasks have this long to hear of it and leave. One may never hear of it, if it
/// waits in a call of the model's own for another that has stopped.
pub const GRACE_AFTER_STOP: Duration = Duration::from_secs(60);
/// Neither end waits longer than this for the other.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a task tells its bridge.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// It has a seat in the run of this name.
    Seated(String),
    /// The job is about to end, for this cause.
    Failed(Error),
    /// Whether it now uses MPI. A process that exits while it does takes the job with it.
    UsesMpi(bool),
}

/// Whether a bridge started this process.
pub fn is_parent() -> bool {
    launcher::text(VARIABLE).is_some()
}

/// Tells the bridge, if there is one, the name of this host's run, and waits until it has opened that.
pub fn seated(run: &str) {
    tell(&Notice::Seated(run.to_owned()));
}

pub(super) fn tell_of_mpi(is_used: bool) {
    tell(&Notice::UsesMpi(is_used));
}

/// Has the bridge, if there is one, print the cause of a failure. It prints only the first.
pub(crate) fn tell_cause(cause: &Error) {
    tell(&Notice::Failed(cause.clone()));
}

/// Prints the cause for which this task is about to end the job, and has the bridge print it too.
pub(super) fn tell_failure(cause: &Error) {
    tell_cause(cause);
    // In one piece, since other ranks may be writing too.
    let _ = io::stderr().write_all(format!("error: {cause}\n").as_bytes());
}

/// A bridge that cannot be reached is gone, and its launcher then ends the job.
fn tell(notice: &Notice) {
    let send = |name: String| -> io::Result<()> {
        let mut line = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
        line.set_read_timeout(Some(PATIENCE))?;
        line.write_all(&postcard::to_stdvec(notice).map_err(io::Error::other)?)?;
        line.shutdown(Shutdown::Write)?;
        line.read_to_end(&mut Vec::new()).map(drop)
    };
    let _ = launcher::text(VARIABLE).map(send);
}

/// The bridge's end.
pub struct Listener {
    socket: UnixListener,
    name: String,
}

/// The task waits until this is dropped.
pub struct Receipt {
    _line: UnixStream,
}

impl Listener {
    /// Opens a socket with a name of its own.
    pub fn new() -> Result<Self> {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        let name = format!("couplet-{}-{}", std::process::id(), now.as_nanos());
        let socket = SocketAddr::from_abstract_name(&name)
            .and_then(|address| UnixListener::bind_addr(&address))
            .map_err(|cause| Error::io("listen to the task", cause))?;
        Ok(Self { socket, name })
    }

    /// The value for [`VARIABLE`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Waits for each notice in turn. Other users' processes are not heard.
    pub fn notices(&self) -> impl Iterator<Item = (Notice, Receipt)> {
        let lines = self.socket.incoming().map_while(io::Result::ok);
        lines.filter(is_from_this_user).filter_map(|mut line| {
            let mut bytes = Vec::new();
            line.set_read_timeout(Some(PATIENCE)).ok()?;
            line.read_to_end(&mut bytes).ok()?;
            Some((postcard::from_bytes(&bytes).ok()?, Receipt { _line: line }))
        })
    }
}

#[expect(unsafe_code, reason = "the standard library has no stable way to ask")]
fn is_from_this_user(line: &UnixStream) -> bool {
    // SAFETY: zeros are a valid `ucred`, and the kernel writes no more than its length.
    unsafe {
        let (mut peer, mut len): (libc::ucred, _) =
            (std::mem::zeroed(), size_of::<libc::ucred>() as _);
        let (level, option) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
        libc::getsockopt(
            line.as_raw_fd(),
            level,
            option,
            (&raw mut peer).cast(),
            &mut len,
        ) == 0
            && peer.uid == libc::geteuid()
    }
}
