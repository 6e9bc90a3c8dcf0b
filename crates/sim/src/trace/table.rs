//! A CSV file as spreadsheets and dashboards save it: any usual separator, and perhaps a title above the header.

use csv::{Reader, ReaderBuilder, StringRecord};

use super::number::Style;
use super::{Fault, MAX_ROWS};

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
const MAX_ROWS_ABOVE_HEADER: usize = 30;

pub(super) struct Table<'a> {
    text: &'a str,
    separator: u8,
    rows_above: usize,
    /// With no blank names at its end.
    pub header: Vec<String>,
    pub style: Style,
}

pub(super) struct Row<'a> {
    table: &'a Table<'a>,
    cells: &'a StringRecord,
}

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// Letter case, spaces and punctuation do not count.
fn is_one_of(name: &str, spellings: &[&str]) -> bool {
    let letters = || name.chars().filter(|letter| letter.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase());
    spellings.iter().any(|spelling| letters().eq(spelling.chars()))
}

fn is_comment(first_cell: &str) -> bool {
    // Such as #N/A, #DIV/0! and #NAME?.
    let is_failed_formula = |code: &str| {
        code == "N/A"
            || (code.ends_with(['!', '?']) && !code.contains(|letter: char| letter.is_lowercase() || letter == ' '))
    };
    first_cell.strip_prefix('#').is_some_and(|rest| !is_failed_formula(rest))
}

impl<'a> Table<'a> {
    /// The header is the first row that has one of the `columns` and some other.
    pub fn find(text: &'a str, columns: &[&str]) -> Option<Self> {
        let with = |separator| {
            let rows = reader(text, separator).into_records().map_while(Result::ok).take(MAX_ROWS_ABOVE_HEADER + 1);
            rows.enumerate().find_map(|(rows_above, cells)| {
                let mut header: Vec<_> = cells.iter().map(|name| name.trim().to_owned()).collect();
                while header.pop_if(|name| name.is_empty()).is_some() {}
                let is_header = header.len() > 1
                    && !header[0].starts_with('#')
                    && header.iter().any(|name| is_one_of(name, columns));
                let style = if separator == b';' { Style::Unknown } else { Style::DecimalPoint };
                is_header.then_some(Self { text, separator, rows_above, header, style })
            })
        };
        SEPARATORS.into_iter().filter_map(with).min_by_key(|table| table.rows_above)
    }

    pub fn column(&self, spellings: &[&str]) -> Result<Option<usize>, Fault> {
        let mut found = (0..self.header.len()).filter(|&column| is_one_of(&self.header[column], spellings));
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => {
                Err(format!("the columns {:?} and {:?} mean the same; keep one", self.header[one], self.header[other])
                    .into())
            }
            (column, _) => Ok(column),
        }
    }

    pub fn required(&self, spellings: &[&str]) -> Result<usize, Fault> {
        let missing = || format!("there is no column {:?}, only {}", spellings[0], self.header.join(", ")).into();
        self.column(spellings)?.ok_or_else(missing)
    }

    /// Leaves out blank rows and comments.
    pub fn for_each_row(&self, mut visit: impl FnMut(Row<'_>) -> Result<(), Fault>) -> Result<(), Fault> {
        let (mut reader, mut cells, mut rows) = (reader(self.text, self.separator), StringRecord::new(), 0);
        reader.records().take(self.rows_above + 1).for_each(drop);
        while reader.read_record(&mut cells).map_err(|error| error.to_string())? {
            let row = Row { table: self, cells: &cells };
            let Some(last) = (0..cells.len()).rfind(|&column| !row.cell(column).is_empty()) else { continue };
            if reader.position().byte() as usize == self.text.len() && row.has_open_quote() {
                return Err(row.fault("a quote is never closed".to_owned()));
            }
            if is_comment(row.cell(0)) {
                continue;
            }
            if last >= self.header.len() || cells.len() < self.header.len() {
                let cause = format!("the header has {} cells, and this row {}", self.header.len(), cells.len());
                return Err(row.fault(cause));
            }
            rows += 1;
            if rows > MAX_ROWS {
                return Err(format!("longer than the limit of {MAX_ROWS} rows").into());
            }
            visit(row)?;
        }
        if rows == 0 { Err("there are no rows below the header".to_owned().into()) } else { Ok(()) }
    }
}

impl Row<'_> {
    pub fn cell(&self, column: usize) -> &str {
        self.cells[column].trim()
    }

    pub fn parse<T>(&self, column: usize, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Fault> {
        parse(self.cell(column)).map_err(|cause| self.fault(format!("{}: {cause}", self.table.header[column])))
    }

    pub fn fault(&self, cause: String) -> Fault {
        // A record's position is where the one before it ended.
        let line = self.cells.position().map(|position| {
            let blank = self.onwards().iter().take_while(|byte| b"\r\n".contains(byte));
            position.line() as usize + blank.filter(|&&byte| byte == b'\n').count()
        });
        Fault(line, cause)
    }

    /// The text from this row to the end.
    fn onwards(&self) -> &[u8] {
        &self.table.text.as_bytes()[self.cells.position().map_or(0, |position| position.byte() as usize)..]
    }

    /// For the last row. The reader closes a quote at the end of the file, with every later row in its cell.
    fn has_open_quote(&self) -> bool {
        let has_more_lines = self.cell(self.cells.len() - 1).contains(['\r', '\n']);
        has_more_lines && self.onwards().iter().filter(|&&byte| byte == b'"').count() % 2 == 1
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    use super::*;

    #[test]
    fn any_cells_come_back_with_their_lines_however_they_are_saved() {
        const CELLS: [&str; 8] = ["1", "a b", "1,5", "a;b", "a\tb", "5\" disk", "two\nlines", "é"];
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..300 {
            let separator = char::from(SEPARATORS[rng.random_range(0..3)]);
            let end = ["\n", "\r\n"][rng.random_range(0..2)];
            let noise = [String::new(), end.to_owned(), format!("{separator}{end}"), format!("# Note{end}")];
            let (mut text, mut expected) = (format!("{}Time{separator}b{end}", noise[rng.random_range(0..4)]), vec![]);
            for _ in 0..rng.random_range(1..5) {
                text += &noise[rng.random_range(0..4)];
                let cells = [(); 2].map(|()| CELLS[rng.random_range(0..CELLS.len())].to_owned());
                let [a, b] = cells.each_ref().map(|cell| cell.replace('"', "\"\""));
                expected.push((Some(text.lines().count() + 1), cells));
                text += &format!("\"{a}\"{separator}\"{b}\"{end}");
            }
            let mut found = Vec::new();
            let read = Table::find(&text, &["time"]).unwrap().for_each_row(|row| {
                found.push((row.fault(String::new()).0, [0, 1].map(|column| row.cell(column).to_owned())));
                Ok(())
            });
            assert_eq!((read, found), (Ok(()), expected), "{text}");
        }
    }
}
