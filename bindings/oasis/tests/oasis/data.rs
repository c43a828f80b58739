//! The folder in which the injector of faults is built.

use std::path::PathBuf;

use crate::common::Bench;

pub struct Folder(Bench);

impl Default for Folder {
    fn default() -> Self {
        Self(Bench::new())
    }
}

impl Folder {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn run(&self, line: &str) {
        self.0.ok(line);
    }
}
