//! Whole numbers as spreadsheets save them.

const GROUPERS: [char; 7] = [',', '.', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];

/// Reads digits that may be grouped in threes, be kept as text, or have zero decimals.
pub fn whole(cell: &str) -> Result<u64, String> {
    if let Ok(number) = cell.parse() {
        return Ok(number);
    }
    let text = cell
        .trim()
        .trim_start_matches(['=', '\''])
        .trim_matches('"');
    if text.contains(['e', 'E']) && text.replace(',', ".").parse::<f64>().is_ok() {
        return Err(format!(
            "`{cell}` is in scientific notation: a spreadsheet has rounded it, and the lost digits cannot be recovered. \
             Import rocprofv3's own file, or format the column as text before saving"
        ));
    }
    let is_decimals = |(rest, zeroes): &(&str, &str)| {
        zeroes.bytes().all(|digit| digit == b'0') && {
            let mark = &text[rest.len()..][..1];
            zeroes.len() != 3
                || rest.contains(GROUPERS) && !rest.contains(mark)
                || rest.len() > 3 && !rest.contains(GROUPERS)
        }
    };
    let text = text
        .rsplit_once(['.', ','])
        .filter(is_decimals)
        .map_or(text, |parts| parts.0);
    let groups: Vec<&str> = text.split(GROUPERS).collect();
    let is_grouped = groups.len() == 1
        || groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
    groups
        .concat()
        .parse()
        .ok()
        .filter(|_| is_grouped)
        .ok_or(format!("`{cell}` is not a whole number"))
}

/// Whether a spreadsheet, which keeps 15 digits, may have zeroed the end of a number.
pub fn looks_rounded(number: u64) -> bool {
    number
        .checked_ilog10()
        .and_then(|digits| digits.checked_sub(14))
        .is_some_and(|lost| lost > 0 && number.is_multiple_of(10u64.pow(lost)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouping_and_zero_decimals_are_read_and_rounding_is_refused() {
        for cell in [
            "1234000",
            " 1,234,000 ",
            "1.234.000",
            "1 234 000,00",
            "1234000.0",
            "1,234,000.000",
            "'1234000",
            "=\"1234000\"",
        ] {
            assert_eq!(whole(cell), Ok(1_234_000), "{cell}");
        }
        assert!(
            ["", "-1", "1.5", "12,34", "x"]
                .iter()
                .all(|cell| whole(cell).unwrap_err().contains("not a whole number"))
        );
        assert!(
            ["1.55015E+15", "1,55E+15"]
                .iter()
                .all(|cell| whole(cell).unwrap_err().contains("scientific notation"))
        );
        assert!(looks_rounded(1_550_151_853_029_630) && !looks_rounded(155_015_185_302_960));
    }
}
