//! The launcher's line to a program that embeds it, as Python's `couplet.launch` does.
//!
//! Standard input is then a socket. The launcher writes the run's name to it once the run exists,
//! and how the run ended once it has. When the parent closes it or dies, the run is terminated.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::AsFd,
};

use couplet::{Error, Result};
use signal_hook::{consts::SIGTERM, low_level::raise};

pub struct Parent(File);

impl Parent {
    pub fn on_stdin() -> Result<Self> {
        let socket = io::stdin().as_fd().try_clone_to_owned();
        Ok(Self(
            socket
                .map_err(|cause| Error::io("use stdin", cause))?
                .into(),
        ))
    }

    /// Announces the run. The launcher must be listening for signals by now.
    pub fn announce(&mut self, run: &str) {
        self.say(run);
        std::thread::spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            raise(SIGTERM)
        });
    }

    pub fn say(&mut self, line: &str) {
        // A parent that is gone has the run terminated anyway.
        let _ = writeln!(self.0, "{line}");
    }
}
