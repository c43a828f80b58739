//! Keeps a second job out of the run's folder, where it would write the same files.

use std::fs::{File, TryLockError};

use couplet::{Error, Result};

/// A shared lock on the working folder. A file system without locks gives no such protection.
pub struct FolderClaim(File);

impl FolderClaim {
    pub fn open() -> Result<Self> {
        let folder = File::open(".").map_err(|cause| Error::io("open the working folder", cause));
        folder.map(Self)
    }

    /// For the first task, before any other [shares](Self::share) the folder.
    pub fn take(&self) -> Result<()> {
        if let Err(TryLockError::WouldBlock) = self.0.try_lock() {
            refuse!("another job is running in this folder. Wait for it, or use another folder");
        }
        self.share();
        Ok(())
    }

    /// Keeps other jobs out for as long as this task runs.
    pub fn share(&self) {
        let _ = self.0.try_lock_shared();
    }
}
