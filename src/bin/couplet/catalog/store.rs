//! The catalog's SQLite file.
//!
//! It keeps SQLite's rollback journal, since a write-ahead log cannot be shared between hosts.
//! Files are read and checksummed outside transactions, so that these are short.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use couplet::{Error, Result};
use rusqlite::{Connection, OpenFlags, Params, Row, Transaction, TransactionBehavior};

const VARIABLE: &str = "COUPLET_CATALOG";
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Cplt");
const VERSION: i32 = 1;
/// How long another process may hold the lock.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Catalog {
    connection: Connection,
    pub path: PathBuf,
}

/// The catalog's file, if one is configured.
pub fn configured() -> Option<PathBuf> {
    std::env::var_os(VARIABLE)
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
}

fn required() -> Result<PathBuf> {
    let path = configured().ok_or_else(|| {
        Error::invalid(format!(
            "no catalog is configured; name its file, as in: export {VARIABLE}=$HOME/catalog.db"
        ))
    })?;
    // SQLite gives names such as ":memory:" a meaning of their own. An absolute path has none.
    std::path::absolute(path).map_err(|cause| Error::io("find the catalog", cause))
}

impl Catalog {
    /// Opens the configured catalog, which must exist.
    pub fn open() -> Result<Self> {
        let path = required()?;
        if !path
            .try_exists()
            .map_err(|cause| super::unreadable(path.display(), cause))?
        {
            return Err(Error::invalid(format!(
                "there is no catalog at {}; `couplet catalog add` starts one",
                path.display()
            )));
        }
        Self::at(&path)
    }

    /// Opens the configured catalog, or starts it.
    pub fn open_or_create() -> Result<Self> {
        Self::at(&required()?)
    }

    fn at(path: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let connection = Connection::open_with_flags(path, flags)
            .and_then(|connection| connection.busy_timeout(PATIENCE).map(|()| connection))
            .map_err(|cause| Error::io(format_args!("open the catalog {}", path.display()), cause));
        let catalog = Self {
            connection: connection?,
            path: path.into(),
        };
        let mut found = format(&catalog.connection).map_err(|cause| catalog.fault(cause))?;
        if found.is_none() {
            // Another process may be starting it too, so look again under the lock.
            found = catalog.write(|db| {
                if format(db)?.is_none() {
                    db.execute_batch(include_str!("schema.sql"))?;
                    db.pragma_update(None, "application_id", APPLICATION_ID)?;
                    db.pragma_update(None, "user_version", VERSION)?;
                }
                format(db)
            })?;
        }
        let path = path.display();
        match found {
            Some([APPLICATION_ID, VERSION]) => Ok(catalog),
            Some([APPLICATION_ID, version]) if version > VERSION => Err(Error::invalid(format!(
                "the catalog {path} has version {version}, and this Couplet knows only version \
                 {VERSION}; use a newer Couplet"
            ))),
            _ => Err(Error::invalid(format!(
                "{path} is the database of another program, not a catalog"
            ))),
        }
    }

    /// All rows of a query.
    pub fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let all = || {
            let mut statement = self.connection.prepare_cached(sql)?;
            let rows = statement.query_map(parameters, read)?;
            rows.collect::<rusqlite::Result<_>>()
        };
        all().map_err(|cause| self.fault(cause))
    }

    /// The first value of a query, if it has one.
    pub fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        parameters: impl Params,
    ) -> Result<Option<T>> {
        let rows = self.rows(sql, parameters, |row| row.get(0))?;
        Ok(rows.into_iter().next())
    }

    /// Makes all of `changes`, or none.
    pub fn write<T>(&self, changes: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let attempt = || {
            // A transaction that begins by reading could not wait for the lock later.
            let transaction =
                Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
            let outcome = changes(&transaction)?;
            transaction.commit().map(|()| outcome)
        };
        attempt().map_err(|cause| self.fault(cause))
    }

    fn fault(&self, cause: rusqlite::Error) -> Error {
        Error::io(
            format_args!("use the catalog {}", self.path.display()),
            cause,
        )
    }
}

/// The application and version of a database, unless it is blank.
fn format(db: &Connection) -> rusqlite::Result<Option<[i32; 2]>> {
    let sql = "SELECT application_id, user_version, EXISTS (SELECT * FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    db.query_row(sql, [], |row| {
        let (found, has_tables) = ([row.get(0)?, row.get(1)?], row.get(2)?);
        Ok((has_tables || found != [0, 0]).then_some(found))
    })
}

pub fn host() -> String {
    whoami::hostname().unwrap_or("unknown".into())
}

/// The rows of this host and this user.
#[derive(Clone, Copy)]
pub struct Here {
    pub resource: i64,
    pub user: i64,
}

impl Here {
    pub fn enter(db: &Connection) -> rusqlite::Result<Self> {
        // In a container a user may have only a number.
        let user = whoami::username();
        let user = user.unwrap_or_else(|_| rustix::process::getuid().as_raw().to_string());
        let id = |table: &str, column: &str, value: String| {
            let sql = format!(
                "INSERT INTO {table} ({column}) VALUES (?1)
                 ON CONFLICT DO UPDATE SET {column} = ?1 RETURNING id"
            );
            db.query_row(&sql, [value], |row| row.get(0))
        };
        Ok(Self {
            resource: id("resource", "host", host())?,
            user: id("user", "name", user)?,
        })
    }
}
