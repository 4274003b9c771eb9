//! Whole numbers as spreadsheets save them.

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
    // `'123` and `="123"` are the ways to keep digits as text.
    let text = cell
        .trim()
        .trim_start_matches(['=', '\''])
        .trim_matches('"');
    if text.contains(['e', 'E']) && text.replace(',', ".").parse::<f64>().is_ok() {
        return Err(format!(
            "`{cell}` is in scientific notation: a spreadsheet has rounded it, and the lost digits \
             cannot be recovered. Import rocprofv3's own file, or format the column as text before saving"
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
    fn rounding_is_noticed() {
        for cell in ["1.55015E+15", "1,55E+15"] {
            assert!(whole(cell).unwrap_err().contains("scientific notation"));
        }
        assert!(looks_rounded(1_550_151_853_029_630));
        assert!(!looks_rounded(1_550_151_853_029_631));
        assert!(!looks_rounded(155_015_185_302_960));
    }
}
