//! Numbers and lists as messages show them, and notices on stderr.

/// A number without the noise of its last bits: 0.3, not 0.30000000000000004.
pub fn number(value: f64) -> f64 {
    format!("{value:.13e}").parse().unwrap_or(value)
}

/// A model time or a span of it.
pub fn seconds(value: f64) -> String {
    format!("{} s", number(value))
}

/// A size in binary units.
pub fn bytes(count: u64) -> String {
    let power = count.checked_ilog(1024).unwrap_or(0);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
    let decimals = usize::from(power > 0);
    format!(
        "{:.decimals$} {unit}",
        count as f64 / 1024_f64.powi(power as i32)
    )
}

/// The first few items, and how many more there are.
pub fn list(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown: Vec<_> = items
        .by_ref()
        .take(SHOWN)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Tells the user something on stderr, which may well be closed.
pub fn notice(message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("couplet: {message}\n").as_bytes());
}
