//! The end of a failed task's log, without the backtraces that would push its own message out.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::Path,
};

/// How far back the log is read.
const BYTES: u64 = 256 << 10;
/// Lines that are shown, not counting backtraces.
const LINES: usize = 20;
/// Lines that are shown of each backtrace.
const FRAMES: usize = 6;

/// The lines to show, each behind a bar. `None` if there are none.
pub fn of_log(log: &Path) -> Option<String> {
    let mut file = File::open(log).ok()?;
    let start = file.metadata().ok()?.len().saturating_sub(BYTES);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut end = Vec::new();
    file.read_to_end(&mut end).ok()?;
    let lines = excerpt(&String::from_utf8_lossy(&end));
    let quoted = Vec::from_iter(lines.iter().map(|line| format!("  | {line:.1000}")));
    (!quoted.is_empty()).then(|| quoted.join("\n"))
}

fn excerpt(text: &str) -> Vec<String> {
    let lines = Vec::from_iter(text.lines());
    let (mut backwards, mut left) = (Vec::new(), LINES);
    for stretch in lines.chunk_by(|a, b| is_frame(a) && is_frame(b)).rev() {
        if left == 0 {
            break;
        }
        left -= 1;
        let (shown, hidden) = stretch.split_at(stretch.len().min(FRAMES));
        if !hidden.is_empty() {
            backwards.push(format!("({} more lines of backtrace)", hidden.len()));
        }
        backwards.extend(shown.iter().rev().map(|&line| line.to_owned()));
    }
    backwards.into_iter().rev().collect()
}

/// Whether a line looks like part of a backtrace of gfortran, ifx, Open MPI, glibc or Rust.
fn is_frame(line: &str) -> bool {
    let is_address = |word: &str| {
        let (digits, least) = word.strip_prefix("0x").map_or((word, 16), |it| (it, 5));
        let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        // Without a prefix, it is told from the digits of a number by its padding.
        is_hex && digits.len() >= least && (least < 16 || digits.starts_with("0000"))
    };
    let inner = line.trim_start();
    let numbered = inner.split_once(": ");
    let numbered =
        numbered.is_some_and(|(number, name)| number.parse::<u16>().is_ok() && name.contains("::"));
    (inner.len() < line.len() && (inner.starts_with("at ") || numbered))
        || line.split([' ', '[', ']', '(', ')', '+']).any(is_address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_outlasts_the_backtrace_of_any_compiler() {
        let frames = [
            "#12  0x7f3a1c621a12 in ???\n",
            "#3  0x401196 in ocean\n\tat /src/ocean.f90:31\n",
            "libc.so.6          00007F3A1C629D90  Unknown               Unknown  Unknown\n",
            "[node:311] [ 2] /lib/libc.so.6(+0x2724a)[0x7f3a1c62724a]\n",
            "  14: core::panicking::panic_fmt\n             at /src/panicking.rs:75:14\n",
        ];
        for frame in frames {
            let lines = excerpt(&format!("ERROR STOP no salt\n{}", frame.repeat(30)));
            let hidden = 30 * frame.lines().count() - FRAMES;
            assert_eq!((&*lines[0], lines.len()), ("ERROR STOP no salt", 8));
            assert_eq!(lines[7], format!("({hidden} more lines of backtrace)"));
        }
    }

    #[test]
    fn a_models_own_numbers_are_no_backtrace() {
        let line = |step| format!("  {step}: energy 1234567890123456 0.0000123456789012");
        let log = Vec::from_iter((0..30).map(line));
        assert_eq!(excerpt(&log.join("\n")), log[10..]);
    }
}
