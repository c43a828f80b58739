//! The ways to exchange that are timed, and the kinds that they are reported under.

use serde::Serialize;

numerics::word_enum! {
    /// One way to exchange. Its word is that of the tasks' orders.
    pub enum Way as "way" {
        InPlace = "in-place",
        Copying = "copying",
        Bare = "bare",
        Blocking = "blocking",
        NonBlocking = "non-blocking",
        WindowAndMessage = "window-and-message",
        WindowAndFlag = "window-and-flag",
    }
}

impl Way {
    /// Those that this command's own tasks take.
    pub const OWN: [Self; 3] = [Self::InPlace, Self::Copying, Self::Bare];
    pub const SENDS: [Self; 2] = [Self::Blocking, Self::NonBlocking];
    pub const WINDOWS: [Self; 2] = [Self::WindowAndMessage, Self::WindowAndFlag];

    pub fn kind(self) -> WayKind {
        match self {
            Self::InPlace => WayKind::InPlace,
            Self::Copying => WayKind::Copying,
            Self::Bare => WayKind::Floor,
            Self::Blocking | Self::NonBlocking => WayKind::Sends,
            Self::WindowAndMessage | Self::WindowAndFlag => WayKind::Window,
        }
    }
}

/// A column of the results. Of the ways of one kind, the fastest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WayKind {
    InPlace,
    Copying,
    Sends,
    Window,
    Floor,
}

impl WayKind {
    pub const ALL: [Self; 5] = [
        Self::InPlace,
        Self::Copying,
        Self::Sends,
        Self::Window,
        Self::Floor,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::InPlace => "in place",
            Self::Copying => "copying",
            Self::Sends => "MPI's sends",
            Self::Window => "MPI's window",
            Self::Floor => "bare memory",
        }
    }
}
