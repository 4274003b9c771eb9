//! Quantities as people read them.

/// A value with three digits, in the unit that suits it. Each unit is `step` times the one before.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    // Each bound is the least value that would be rounded up to one more digit.
    while value >= 999.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = if unit == 0 || value >= 99.95 {
        0
    } else if value >= 9.995 {
        1
    } else {
        2
    };
    format!("{value:.decimals$} {}", units[unit])
}

/// A time, such as `12.5 us`.
pub fn time(nanoseconds: u64) -> String {
    scaled(nanoseconds as f64, 1000.0, &["ns", "us", "ms", "s"])
}

/// A size, such as `4.00 MiB`.
pub fn size(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

/// A number with commas between its thousands.
pub fn number(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// A number of things, such as `1 launch` or `1,200 launches`.
pub fn count(value: u64, thing: &str) -> String {
    let plural = match thing.strip_suffix('y') {
        _ if value == 1 => thing.into(),
        Some(stem) => format!("{stem}ies"),
        None if thing.ends_with("ch") || thing.ends_with('s') => format!("{thing}es"),
        None => format!("{thing}s"),
    };
    format!("{} {plural}", number(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_keep_three_digits() {
        assert_eq!(
            [999, 1000, 9996, 999_600, 7_200_000_000_000].map(time),
            ["999 ns", "1.00 us", "10.0 us", "1.00 ms", "7200 s"]
        );
        assert_eq!(size(4 << 20), "4.00 MiB");
        assert_eq!(
            [
                count(1, "copy"),
                count(2, "copy"),
                count(1_002_003, "launch")
            ],
            ["1 copy", "2 copies", "1,002,003 launches"]
        );
    }
}
