//! Switches, times and sizes, as users write them.

use std::time::Duration;

/// Every quantity is below this, so that it also fits in an `i64`.
const QUANTITY_LIMIT: f64 = 9e18;

/// Parses `1`, `0`, `yes`, `off` and the like.
pub fn parse_switch(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!("`{text}` is neither 1 nor 0")),
    }
}

/// Parses a time such as `250ms` or `1.5s`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    parse_quantity(text, nanoseconds_in)
        .map(Duration::from_nanos)
        .ok_or_else(|| format!("`{text}` is not a time such as 500us, 250ms, 1.5s or 2m"))
}

/// Parses a size such as `500MB` or `2GiB`. `K`, `M`, `G` and `T` alone are binary units.
pub fn parse_size(text: &str) -> Result<u64, String> {
    parse_quantity(text, bytes_in)
        .ok_or_else(|| format!("`{text}` is not a size such as 500MB or 2GiB"))
}

/// Parses a number and its unit. `scale` gives the size of a unit that is in small letters.
fn parse_quantity(text: &str, scale: fn(&str) -> Option<f64>) -> Option<u64> {
    let text = text.trim();
    let unit_start = text.find(char::is_alphabetic).unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_start);

    let number: f64 = number.trim().parse().ok()?;
    let value = number * scale(&unit.to_lowercase())?;
    let is_in_range = (0.0..QUANTITY_LIMIT).contains(&value);
    is_in_range.then(|| value.round() as u64)
}

fn nanoseconds_in(unit: &str) -> Option<f64> {
    match unit {
        "ns" => Some(1.0),
        // The micro sign and the Greek letter look alike, and are different characters.
        "us" | "µs" | "μs" => Some(1e3),
        "ms" => Some(1e6),
        "" | "s" => Some(1e9),
        "m" | "min" => Some(60e9),
        "h" => Some(3600e9),
        _ => None,
    }
}

fn bytes_in(unit: &str) -> Option<f64> {
    const KIB: f64 = 1024.0;
    match unit {
        "" | "b" => Some(1.0),
        "kb" => Some(1e3),
        "mb" => Some(1e6),
        "gb" => Some(1e9),
        "tb" => Some(1e12),
        "k" | "kib" => Some(KIB),
        "m" | "mib" => Some(KIB.powi(2)),
        "g" | "gib" => Some(KIB.powi(3)),
        "t" | "tib" => Some(KIB.powi(4)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_take_units() {
        assert_eq!(parse_duration("1.5 s"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_duration("20µs"), Ok(Duration::from_micros(20)));
        assert_eq!(parse_size("2GiB"), Ok(2 << 30));
        assert_eq!(parse_size("500mb"), Ok(500_000_000));
    }

    #[test]
    fn what_is_no_quantity_is_refused() {
        for bad in ["", "-1", "1,5s", "NaN", "5 parsecs", "1e99"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }
}
