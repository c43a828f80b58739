//! Tells whether a file in a classic format (CDF-1, CDF-2, CDF-5) is whole.
//!
//! The NetCDF library reads zeros past the end of such a file and does not say where a variable
//! lies, so this walks the header for the length that the file must have.

use std::{
    fs::File,
    io::{self, BufReader, Read},
};

use crate::error::{Error, Result, refuse};

/// Refuses a classic file that is cut short. Other formats pass: HDF5 checks its own length.
pub(super) fn check_whole(file: File, length: u64) -> Result<()> {
    let mut input = BufReader::new(file);
    let mut magic = [0; 4];
    let needed = input.read_exact(&mut magic).and_then(|()| match magic {
        [b'C', b'D', b'F', version @ (1 | 2 | 5)] => Header { input, version }.end_of_data(),
        _ => Ok(0),
    });
    match needed {
        Ok(needed) if needed > length => {
            refuse!("the file is truncated: it has {length} bytes of the {needed} that it needs")
        }
        Ok(_) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            refuse!("the file is truncated: it ends within its header, after {length} bytes")
        }
        Err(error) => Err(Error::io("read the header", error)),
    }
}

struct Header {
    input: BufReader<File>,
    version: u8,
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is damaged")
}

fn padded(bytes: u64) -> u64 {
    bytes.saturating_add(3) & !3
}

impl Header {
    fn integer(&mut self, wide: bool) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.input
            .read_exact(&mut bytes[if wide { 0 } else { 4 }..])?;
        Ok(u64::from_be_bytes(bytes))
    }

    fn count(&mut self) -> io::Result<u64> {
        self.integer(self.version == 5)
    }

    /// Passes a list's tag and gives its length.
    fn list(&mut self) -> io::Result<u64> {
        self.integer(false)?;
        self.count()
    }

    fn name(&mut self) -> io::Result<()> {
        let length @ 1..=256 = self.count()? else {
            return Err(damaged());
        };
        let mut name = vec![0; padded(length) as usize];
        self.input.read_exact(&mut name)?;
        // The `netcdf` crate panics on a name that is not UTF-8.
        str::from_utf8(&name[..length as usize])
            .map(drop)
            .map_err(|_| damaged())
    }

    fn element_size(&mut self) -> io::Result<u64> {
        match self.integer(false)? {
            1 | 2 | 7 => Ok(1),
            3 | 8 => Ok(2),
            4 | 5 | 9 => Ok(4),
            6 | 10 | 11 => Ok(8),
            _ => Err(damaged()),
        }
    }

    fn attributes(&mut self) -> io::Result<()> {
        for _ in 0..self.list()? {
            self.name()?;
            let bytes = padded(self.element_size()?.saturating_mul(self.count()?));
            self.input
                .seek_relative(bytes.try_into().map_err(|_| damaged())?)?;
        }
        Ok(())
    }

    fn end_of_data(mut self) -> io::Result<u64> {
        let records = self.count()?;
        let mut dimensions = Vec::new();
        for _ in 0..self.list()? {
            self.name()?;
            dimensions.push(self.count()?);
        }
        self.attributes()?;

        let (mut end_of_fixed, mut end_of_first_record) = (0, 0);
        let mut record_parts = Vec::new();
        for _ in 0..self.list()? {
            self.name()?;
            let (mut bytes, mut in_records) = (1u64, false);
            for _ in 0..self.count()? {
                match *dimensions.get(self.count()? as usize).ok_or_else(damaged)? {
                    0 => in_records = true,
                    length => bytes = bytes.saturating_mul(length),
                }
            }
            self.attributes()?;
            bytes = bytes.saturating_mul(self.element_size()?);
            self.count()?; // The same size, but capped at 4 GiB.
            let end = self.integer(self.version > 1)?.saturating_add(bytes);
            if in_records {
                record_parts.push(bytes);
                end_of_first_record = end.max(end_of_first_record);
            } else {
                end_of_fixed = end.max(end_of_fixed);
            }
        }
        let stride = match record_parts[..] {
            [only] => only,
            _ => record_parts
                .into_iter()
                .map(padded)
                .fold(0, u64::saturating_add),
        };
        let end_of_records = records.checked_sub(1).map_or(0, |later| {
            later
                .saturating_mul(stride)
                .saturating_add(end_of_first_record)
        });
        Ok(end_of_fixed.max(end_of_records))
    }
}
