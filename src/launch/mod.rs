//! What a launcher needs, such as `couplet run` is.

mod bridge;
mod supervisor;
mod warnings;

#[doc(hidden)]
pub use bridge::{Host, Link, Relay, RelayHandle, Traffic};
pub use supervisor::{Purpose, Supervisor, clean, stop};

pub use crate::plan::{ComponentSummary, Flow, Summary};
#[doc(hidden)]
pub use crate::run::launchers::{ModelTask, model_task};
