//! The one way from the bytes of a file that people type to its text.

use std::{borrow::Cow, fs::File, io::Read, path::Path};

use crate::{
    error::{Error, Result, refuse},
    show,
};

/// The most bytes of an experiment file, a table of members or a namcouple.
pub const LARGEST: u64 = 16 << 20;
/// What stands in decoded text for bytes that were not text. It is harmless in a comment.
pub const ILLEGIBLE: char = char::REPLACEMENT_CHARACTER;
/// What to tell of a value that holds [`ILLEGIBLE`].
pub const NOT_UTF8: &str =
    "this is not UTF-8 text; save the file as UTF-8 (in a spreadsheet: \"CSV UTF-8\")";

/// UTF-8, or UTF-16 after its byte order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The text of a file of at most [`LARGEST`] bytes.
pub fn read(path: &Path) -> Result<String> {
    let (mut bytes, shown) = (Vec::new(), path.display());
    let read = File::open(path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
    read.map_err(|cause| Error::io(format_args!("read {shown}"), cause))?;
    if bytes.len() as u64 > LARGEST {
        refuse!("{shown} is larger than {}", show::bytes(LARGEST));
    }
    let text = decode(&bytes);
    if text.contains('\0') {
        refuse!("{shown}: {NOT_UTF8}");
    }
    Ok(text.into_owned())
}
