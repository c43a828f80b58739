//! A cache whose entries live for as long as somebody uses them.

use std::sync::{
    Arc, Weak,
    atomic::{
        AtomicU32,
        Ordering::{Relaxed, SeqCst},
        fence,
    },
};

use parking_lot::{Mutex, MutexGuard};

pub(super) struct WeakCache<T> {
    entries: Mutex<Vec<Weak<T>>>,
    /// The process that last found the lock free.
    holder: AtomicU32,
}

impl<T> WeakCache<T> {
    pub const fn new() -> Self {
        Self {
            entries: Mutex::new(Vec::new()),
            holder: AtomicU32::new(0),
        }
    }

    /// `None` in a process that was forked while another thread held the lock, which nobody will ever let go
    /// of. Such a process does without the cache.
    fn lock(&self) -> Option<MutexGuard<'_, Vec<Weak<T>>>> {
        let process = std::process::id();
        loop {
            // A thread notes its process before it takes the lock, so whoever sees that taken sees the note.
            let is_free = !self.entries.is_locked();
            fence(SeqCst);
            if is_free {
                self.holder.store(process, Relaxed);
                fence(SeqCst);
            } else if self.holder.load(Relaxed) != process {
                return None;
            }
            if let Some(entries) = self.entries.try_lock() {
                return Some(entries);
            }
            std::thread::yield_now();
        }
    }

    pub fn find(&self, fits: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        let entries = self.lock()?;
        let mut alive = entries.iter().filter_map(Weak::upgrade);
        alive.find(|entry| fits(entry))
    }

    /// How many entries are in use.
    pub fn len(&self) -> usize {
        let entries = self.lock();
        let all = entries.iter().flat_map(|entries| entries.iter());
        all.filter(|it| it.strong_count() > 0).count()
    }

    pub fn insert(&self, entry: T) -> Arc<T> {
        let entry = Arc::new(entry);
        if let Some(mut entries) = self.lock() {
            entries.retain(|entry| entry.strong_count() > 0);
            entries.push(Arc::downgrade(&entry));
        }
        entry
    }
}

#[test]
fn a_lock_that_a_parent_process_held_only_ends_the_sharing() {
    let cache = WeakCache::new();
    let first = cache.insert(1);
    assert_eq!(cache.find(|&it| it == 1), Some(first.clone()));
    std::mem::forget(cache.lock());
    cache
        .holder
        .store(std::os::unix::process::parent_id(), Relaxed);
    assert_eq!(*cache.insert(2), 2);
    assert_eq!(cache.find(|_| true), None);
}
