//! Numbers as spreadsheets save them.

/// What some locale puts between groups of three digits.
const GROUP_SEPARATORS: [char; 7] = [',', '.', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];
const DECIMAL_MARKS: [char; 2] = ['.', ','];
const GROUP_LEN: usize = 3;
/// How many digits of a number a spreadsheet keeps.
const SPREADSHEET_DIGITS: u32 = 15;

/// Reads digits that may be grouped in threes, be kept as text, or have zero decimals.
pub fn whole(cell: &str) -> Result<u64, String> {
    if let Ok(number) = cell.parse() {
        return Ok(number);
    }
    let text = without_text_guard(cell);
    if text.contains(['e', 'E']) && text.replace(',', ".").parse::<f64>().is_ok() {
        return with_all_digits(text).ok_or_else(|| format!(
            "`{cell}` is in scientific notation: a spreadsheet has rounded it, and the lost digits \
             cannot be recovered. Import the tool's own file, or format the column as text before saving"
        ));
    }

    let groups: Vec<&str> = without_zero_decimals(text)
        .split(GROUP_SEPARATORS)
        .collect();
    let is_well_grouped = match &groups[..] {
        [] | [_] => true,
        [first, rest @ ..] => {
            first.len() <= GROUP_LEN && rest.iter().all(|group| group.len() == GROUP_LEN)
        }
    };
    match groups.concat().parse() {
        Ok(number) if is_well_grouped => Ok(number),
        _ => Err(format!("`{cell}` is not a whole number")),
    }
}

/// A whole number in scientific notation, if every one of its digits is written.
fn with_all_digits(text: &str) -> Option<u64> {
    let (mantissa, exponent) = text.split_once(['e', 'E'])?;
    let (before, after) = mantissa.split_once(DECIMAL_MARKS).unwrap_or((mantissa, ""));
    let (moved, decimals) = after.split_at_checked(exponent.parse().ok()?)?;
    let is_whole = decimals.bytes().all(|digit| digit == b'0');
    [before, moved].concat().parse().ok().filter(|_| is_whole)
}

/// Reads a number that may have decimals after a point or a comma, and grouped digits before that.
///
/// `is_point_decimal` says that the file is not from a locale that groups digits with points.
pub fn real(cell: &str, is_point_decimal: bool) -> Result<f64, String> {
    let text = without_text_guard(cell);
    let refusal = || format!("`{cell}` is not a number");
    let Some((before, after)) = text.rsplit_once(DECIMAL_MARKS) else {
        return text
            .replace(GROUP_SEPARATORS, "")
            .parse()
            .map_err(|_| refusal());
    };
    let mark = &text[before.len()..][..1];
    if before.contains(mark) {
        return whole(text)
            .map(|number| number as f64)
            .map_err(|_| refusal());
    }

    let could_be_a_group = after.len() == GROUP_LEN && before.len() <= GROUP_LEN && before != "0";
    if could_be_a_group && !(mark == "." && is_point_decimal) {
        return Err(format!(
            "`{cell}` could have three decimals or grouped digits. Import the tool's own file, \
             or save this one with commas between cells and no separators in numbers"
        ));
    }
    let digits = format!("{}.{after}", before.replace(GROUP_SEPARATORS, ""));
    digits.parse().map_err(|_| refusal())
}

/// `'123` and `="123"` are the ways to keep digits as text.
fn without_text_guard(cell: &str) -> &str {
    cell.trim()
        .trim_start_matches(['=', '\''])
        .trim_matches('"')
}

fn without_zero_decimals(text: &str) -> &str {
    let Some((before, after)) = text.rsplit_once(DECIMAL_MARKS) else {
        return text;
    };
    if after.bytes().any(|digit| digit != b'0') {
        return text;
    }
    // Three zeroes are a group, as in `1,000`, unless what is before them shows otherwise.
    let mark = &text[before.len()..][..1];
    let could_be_a_group = if before.contains(GROUP_SEPARATORS) {
        before.contains(mark)
    } else {
        before.len() <= GROUP_LEN
    };
    if after.len() == GROUP_LEN && could_be_a_group {
        text
    } else {
        before
    }
}

/// Whether a spreadsheet may have zeroed the end of a number.
pub fn looks_rounded(number: u64) -> bool {
    let digits = number.checked_ilog10().unwrap_or(0) + 1;
    digits > SPREADSHEET_DIGITS && number.is_multiple_of(10u64.pow(digits - SPREADSHEET_DIGITS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouping_and_zero_decimals_are_read() {
        let cells = [
            "1234000",
            " 1,234,000 ",
            "1.234.000",
            "1 234 000,00",
            "1234000.0",
            "1234000.000",
            "1,234,000.000",
            "'1234000",
            "1.234000E+06",
            "1,2340000e6",
            "=\"1234000\"",
        ];
        for cell in cells {
            assert_eq!(whole(cell), Ok(1_234_000), "{cell}");
        }
    }

    #[test]
    fn what_is_not_whole_is_refused() {
        for cell in ["", "-1", "1.5", "12,34", "x"] {
            assert_eq!(whole(cell), Err(format!("`{cell}` is not a whole number")));
        }
    }

    #[test]
    fn decimals_are_read_after_either_mark_unless_that_is_ambiguous() {
        for cell in [
            "1234.5",
            "1234,5",
            "1.234,50",
            "1,234.5",
            "1 234,5",
            "1,2345E+3",
        ] {
            assert_eq!(real(cell, false), Ok(1234.5), "{cell}");
        }
        assert_eq!(real("1,234,567", true), Ok(1_234_567.0));
        assert_eq!(real("16.384", true), Ok(16.384));
        for cell in ["16,384", "16.384"] {
            assert!(real(cell, false).unwrap_err().contains("three decimals"));
        }
    }

    #[test]
    fn rounding_is_noticed() {
        for cell in ["1.55015E+15", "1,55E+15"] {
            assert!(whole(cell).unwrap_err().contains("scientific notation"));
        }
        assert!(looks_rounded(1_550_151_853_029_630));
        assert!(!looks_rounded(1_550_151_853_029_631));
        assert!(!looks_rounded(155_015_185_302_960));
    }
}
