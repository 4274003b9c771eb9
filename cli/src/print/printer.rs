//! Prints a listing as the user asked: in a format, with some of its columns and rows, in an order.

use std::io::{self, IsTerminal, Write};

use hsatap_analysis::tables::{Definition, Heading, Kind, Listing, Row, TextColumn, plain_cell};

use crate::print::form::{Entry, Form};
use crate::print::layout::{Layout, Names, columns_help};
use crate::print::output::{Out, stdout};
use crate::print::sorter::{SortColumn, Sorter};
use crate::print::table::Remark;

/// A listing on its way out. It is made for standard output, and tests give it another.
pub struct Printer<W: Write = Out> {
    form: Form<W>,
    sorter: Option<Sorter<Entry>>,
    /// How many more rows may be printed, if they are not sorted.
    room: usize,
    /// Whether the latest row was left out, and so its remarks are too.
    has_left_out_row: bool,
}

impl Printer {
    /// `headings` are those of the table for people.
    pub fn new(layout: &Layout, listing: &Listing, headings: &[Heading]) -> io::Result<Self> {
        let keys = Vec::from_iter(listing.column_names().map(String::from));
        let kinds = Vec::from_iter(listing.columns.iter().map(|(_, kind)| *kind));
        let names = Names {
            headings,
            keys: &keys,
        };
        Self::start(stdout(), io::stdout().is_terminal(), layout, &names, &kinds)
    }

    /// For rows that belong to no listing. A table shows all their values as they are.
    pub fn with_keys(layout: &Layout, keys: &[String]) -> io::Result<Self> {
        let headings = Vec::from_iter(keys.iter().map(|key| Heading::left(key).of(key)));
        let names = Names {
            headings: &headings,
            keys,
        };
        Self::start(stdout(), io::stdout().is_terminal(), layout, &names, &[])
    }
}

impl<W: Write> Printer<W> {
    fn start(
        out: W,
        is_on_terminal: bool,
        layout: &Layout,
        names: &Names,
        kinds: &[Kind],
    ) -> io::Result<Self> {
        let mut sort_columns = Vec::new();
        for word in layout.sort.iter().filter(|word| !word.trim().is_empty()) {
            let descending = word.trim().strip_prefix('-');
            sort_columns.push(SortColumn {
                place: names.place_of(names.for_table(descending.unwrap_or(word))?)?,
                is_descending: descending.is_some(),
            });
        }
        let limit = layout.limit.unwrap_or(usize::MAX);
        Ok(Self {
            form: Form::new(out, is_on_terminal, layout, names, kinds)?,
            sorter: (!sort_columns.is_empty()).then(|| Sorter::new(sort_columns, limit)),
            room: limit,
            has_left_out_row: false,
        })
    }

    /// Prints an item. Only what is needed is made of it: its row, its table's cells, or both.
    pub fn push<'a>(
        &mut self,
        row: impl FnOnce() -> Row<'a>,
        cells: impl FnOnce() -> Vec<String>,
    ) -> io::Result<()> {
        let needs_row = self.sorter.is_some() || self.form.needs_row();
        let row = if needs_row { row() } else { Vec::new() };
        self.push_with(&row, |_| cells())
    }

    /// Prints a row whose table shows all its values as they are.
    pub fn push_row(&mut self, row: Row) -> io::Result<()> {
        self.push_with(&row, |row| row.iter().map(plain_cell).collect())
    }

    fn push_with(&mut self, row: &Row, cells: impl FnOnce(&Row) -> Vec<String>) -> io::Result<()> {
        let key = self.sorter.as_ref().map(|sorter| sorter.key_if_wanted(row));
        self.has_left_out_row = self.room == 0 || matches!(key, Some(None));
        if self.has_left_out_row {
            return Ok(());
        }

        let entry = Entry {
            texts: self.form.texts(row, cells)?,
            remarks: Vec::new(),
        };
        if let (Some(sorter), Some(key)) = (&mut self.sorter, key.flatten()) {
            return sorter.push(key, entry);
        }
        self.room -= 1;
        self.form.write(entry)
    }

    /// Adds a line under a table's latest row.
    pub fn remark(&mut self, remark: Remark) -> io::Result<()> {
        if self.has_left_out_row {
            return Ok(());
        }
        match self.sorter.as_mut().and_then(Sorter::latest) {
            Some(entry) => entry.remarks.push(remark),
            None => self.form.remark(remark)?,
        }
        Ok(())
    }

    /// Fails once no more rows are wanted, which ends a walk. [`Self::finish_after`] forgives that.
    pub fn check_for_room(&self) -> io::Result<()> {
        match self.room {
            0 => Err(io::Error::other("enough rows")),
            _ => Ok(()),
        }
    }

    /// Finishes after a walk that calls [`Self::check_for_room`].
    pub fn finish_after(self, walked: hsatap_analysis::Result) -> hsatap_analysis::Result {
        if self.room > 0 {
            walked?;
        }
        Ok(self.finish()?)
    }

    pub fn finish(self) -> io::Result<()> {
        self.finish_with(Vec::new())
    }

    /// Finishes with some lines under a table.
    pub fn finish_with(mut self, footnotes: Vec<Remark>) -> io::Result<()> {
        for entry in self.sorter.into_iter().flat_map(Sorter::into_sorted) {
            self.form.write(entry)?;
        }
        for footnote in footnotes {
            self.form.remark(footnote)?;
        }
        self.form.finish()
    }
}

/// A listing, and the columns of it that people see.
#[derive(Clone, Copy)]
pub struct View {
    pub definition: &'static Definition,
    pub columns: &'static [TextColumn],
}

impl View {
    pub fn headings(self) -> Vec<Heading<'static>> {
        self.columns.iter().map(|column| column.heading).collect()
    }

    pub fn help(self) -> String {
        columns_help(self.definition, &self.headings())
    }
}

/// A [`Printer`] that makes its table's cells from the rows themselves.
pub struct ViewPrinter {
    pub printer: Printer,
    view: View,
    /// The start of the trace, from which a table counts moments.
    origin: u64,
}

impl ViewPrinter {
    pub fn new(layout: &Layout, view: View) -> io::Result<Self> {
        Ok(Self {
            printer: Printer::new(layout, &view.definition.listing, &view.headings())?,
            view,
            origin: 0,
        })
    }

    pub fn counting_from(self, origin: u64) -> Self {
        Self { origin, ..self }
    }

    pub fn push(&mut self, row: Row) -> io::Result<()> {
        let listing = &self.view.definition.listing;
        self.printer.push_with(&row, |row| {
            let columns = self.view.columns.iter();
            let cells = columns.map(|column| column.text(listing, row, self.origin));
            cells.collect()
        })
    }

    pub fn finish(self) -> io::Result<()> {
        self.printer.finish()
    }
}

#[cfg(test)]
mod tests {
    use hsatap_analysis::value::Value;

    use super::*;
    use crate::print::layout::Format;
    use crate::print::table::{left, right};

    fn printed(layout: &Layout, is_on_terminal: bool) -> String {
        let mut out = Vec::new();
        let names = Names {
            headings: &[left("NAME"), right("N").of("count"), left("GRID")],
            keys: &["name", "count", "grid"].map(String::from),
        };
        let mut printer = Printer::start(&mut out, is_on_terminal, layout, &names, &[]).unwrap();
        let first = vec!["=a\x07".into(), Value::Int(-1), Value::list([1_u32, 2])];
        printer.push_row(first).unwrap();
        printer.remark(Remark::Name("note".into())).unwrap();
        let second = vec![Value::Null, Value::Int(5), Value::Null];
        printer.push_row(second).unwrap();
        printer.finish().unwrap();
        console::strip_ansi_codes(&String::from_utf8(out).unwrap()).into()
    }

    #[test]
    fn csv_guards_text_but_not_a_negative_number() {
        assert_eq!(
            printed(&Layout::whole(Format::Csv), false),
            "name,count,grid\n'=a\x07,-1,\"[1,2]\"\n,5,\n"
        );
    }

    #[test]
    fn csv_on_a_terminal_has_no_control_characters() {
        assert_eq!(
            printed(&Layout::whole(Format::Csv), true),
            "name,count,grid\n'=a\\u{7},-1,\"[1,2]\"\n,5,\n"
        );
    }

    #[test]
    fn json_has_every_key_in_every_line() {
        let expected = concat!(
            r#"{"name":"=a\u0007","count":-1,"grid":[1,2]}"#,
            "\n",
            r#"{"name":null,"count":5,"grid":null}"#,
            "\n",
        );
        assert_eq!(printed(&Layout::whole(Format::Json), false), expected);
    }

    #[test]
    fn only_a_table_has_remarks() {
        let expected = "NAME      N  GRID\n=a\\u{7}  -1  [1,2]\nnote\n-         5  -\n";
        assert_eq!(printed(&Layout::default(), false), expected);
    }

    #[test]
    fn a_remark_stays_with_its_row_or_is_left_out_with_it() {
        let mut layout = Layout {
            columns: vec!["n".into()],
            sort: vec!["-n".into()],
            ..Layout::default()
        };
        assert_eq!(printed(&layout, false), " N\n 5\n-1\nnote\n");
        layout.limit = Some(1);
        assert_eq!(printed(&layout, false), "N\n5\n");
        layout.format = Format::Json;
        assert_eq!(printed(&layout, false), "{\"count\":5}\n");
    }
}
