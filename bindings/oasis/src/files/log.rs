//! A task's debug file.

use std::{
    cell::{Cell, OnceCell},
    fmt::Arguments,
    fs::File,
    io::Write,
};

/// From this debug level on, each exchange is logged.
const TRACING: i32 = 2;

/// It is created by its first line. A log that cannot be written does not stop the run.
pub struct Log {
    name: String,
    file: OnceCell<Option<File>>,
    pub level: Cell<i32>,
}

impl Log {
    /// For a task of the component with this id.
    pub fn new(component: usize, rank: usize, level: i32) -> Self {
        let name = match rank {
            0 => format!("debug.root.{component:02}"),
            _ => format!("debug.{component:02}.{rank:06}"),
        };
        Self {
            name,
            file: OnceCell::new(),
            level: Cell::new(level),
        }
    }

    pub fn write(&self, line: Arguments) {
        let file = self.file.get_or_init(|| File::create(&self.name).ok());
        if let Some(mut file) = file.as_ref() {
            let _ = file.write_all(format!("{line}\n").as_bytes());
        }
    }

    #[inline]
    pub fn trace(&self, line: Arguments) {
        if self.level.get() >= TRACING {
            self.write(line);
        }
    }
}

/// Tells the user something on stderr, in one piece, since other ranks may be writing too.
pub fn tell(message: Arguments) {
    let _ = std::io::stderr().write_all(format!("couplet: {message}\n").as_bytes());
}
