//! The tasks that C holds handles to, with what it has been lent of them.

use std::{
    collections::{HashMap, HashSet},
    ffi::{CString, c_char},
};

use couplet::Result;
use session::{
    Session,
    handles::{self, Handles, SleeplessLock, WhenBusy},
};

use crate::status::c_string;

pub(crate) static TASKS: Handles<TaskForC, SleeplessLock> =
    Handles::new("component", WhenBusy::Refuse);

pub(crate) struct TaskForC {
    pub session: Session,
    pub strings: LentStrings,
    /// The messages of the last `couplet_all_gather`, end to end.
    pub messages: Vec<u8>,
    /// Where each of them starts, and where the last one ends.
    pub message_starts: Vec<usize>,
}

/// Strings that last as long as their task.
#[derive(Default)]
pub(crate) struct LentStrings {
    strings: HashSet<CString>,
    /// The addresses of the strings of each list.
    lists: HashMap<Vec<String>, Vec<usize>>,
}

impl LentStrings {
    /// Null for `None`.
    pub fn lend(&mut self, text: Option<impl Into<Vec<u8>>>) -> *const c_char {
        let kept = text.map(c_string).and_then(|text| {
            self.strings.insert(text.clone());
            self.strings.get(&text)
        });
        kept.map_or(std::ptr::null(), |text| text.as_ptr())
    }

    /// An array of pointers to these strings.
    pub fn lend_list(&mut self, texts: Vec<String>) -> *const usize {
        let lend = |text: &String| self.lend(Some(&**text)).expose_provenance();
        let addresses = Vec::from_iter(texts.iter().map(lend));
        self.lists.entry(texts).or_insert(addresses).as_ptr()
    }
}

/// Returns the handle of the field that `declare` adds to the task with this handle.
pub(crate) fn add_field(
    handle: u64,
    declare: impl FnOnce(&mut Session) -> Result<usize>,
) -> Result<u64> {
    let field = TASKS.with(handle, |task| declare(&mut task.session))?;
    Ok(handles::handle_of_part(handle, field))
}

/// Runs `work` on the session that a field's handle names, and on the field's number there.
#[inline(always)]
pub(crate) fn with_field<R>(
    handle: u64,
    work: impl FnOnce(&mut Session, usize) -> Result<R>,
) -> Result<R> {
    TASKS.with(
        handle,
        #[inline(always)]
        |task| work(&mut task.session, handles::part(handle)),
    )
}
