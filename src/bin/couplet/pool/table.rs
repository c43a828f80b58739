//! The table of members, as people type it and spreadsheets save it.

use std::collections::{BTreeMap, HashMap};

use couplet::{Error, Result};
use csv::{ReaderBuilder, StringRecord, Trim};
use numerics::text::{ILLEGIBLE, NOT_UTF8};

use super::numbers::{Decimal, Marks};

/// The column that names the members.
pub const MEMBER: &str = "member";
const MOST_MEMBERS: usize = 100_000;
/// The header is looked for among so many rows, since titles may stand above it.
const HEADER_ROWS: usize = 50;

pub struct MemberTable {
    /// Those that the experiment uses, as [`key`]s.
    pub columns: Vec<String>,
    pub rows: Vec<MemberRow>,
    /// What the user may not expect.
    pub notes: Vec<String>,
}

pub struct MemberRow {
    pub line: usize,
    pub name: String,
    /// By column.
    pub values: BTreeMap<String, String>,
}

/// The form in which names of columns are compared.
pub fn key(name: &str) -> String {
    let words = name.split(|c: char| c.is_whitespace() || "-_".contains(c));
    (Vec::from_iter(words.filter(|word| !word.is_empty())).join("_")).to_lowercase()
}

/// The rows that are not empty, each with its line. Lines end in LF alone.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let mut reader = ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(Trim::All);
    let records = reader.delimiter(delimiter).from_reader(text.as_bytes());
    // Neither its reading nor its decoding can fail.
    let records = records.into_records().flatten();
    let filled = records.filter(|record| record.iter().any(|cell| !cell.is_empty()));
    filled.map(move |record| {
        // The position is that of any empty lines before the record.
        let (line, byte) = record
            .position()
            .map_or((1, 0), |at| (at.line(), at.byte()));
        let empty = text[byte as usize..].bytes().take_while(|&b| b == b'\n');
        (line as usize + empty.count(), record)
    })
}

/// The row that names the columns.
struct HeaderRow {
    delimiter: u8,
    line: usize,
    keys: Vec<String>,
}

/// The row that holds most of the wanted names, with any of the delimiters.
fn header(text: &str, wanted: &[String]) -> Option<HeaderRow> {
    let candidates = [b'\t', b';', b','].into_iter().flat_map(|delimiter| {
        let rows = records(text, delimiter).take(HEADER_ROWS);
        rows.map(move |(line, row)| HeaderRow {
            delimiter,
            line,
            keys: row.iter().map(key).collect(),
        })
    });
    candidates.min_by_key(|HeaderRow { line, keys, .. }| {
        let names = wanted.iter().map(String::as_str).chain([MEMBER]);
        let lacking = names.filter(|name| !keys.iter().any(|key| key == name));
        (lacking.count(), *line, usize::MAX - keys.len())
    })
}

impl MemberTable {
    pub fn read(text: &str, wanted: &[String], decimal: Option<Decimal>) -> Result<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let HeaderRow {
            delimiter,
            line: header_line,
            keys,
        } = header(&text, wanted).ok_or_else(|| Error::invalid("the table is empty"))?;
        let at = |line: usize, why: String| Error::invalid(format!("line {line}: {why}"));
        let named = || {
            keys.iter()
                .map(String::as_str)
                .filter(|key| !key.is_empty())
        };
        let find = |name: &str| {
            let mut found = (0..keys.len()).filter(|&index| keys[index] == name);
            match (found.next(), found.next()) {
                (_, Some(_)) => Err(at(header_line, format!("two columns are called {name}"))),
                (index, None) => Ok(index),
            }
        };
        let name_column = find(MEMBER)?;
        let mut used = Vec::new();
        for name in wanted {
            let index = find(name)?.ok_or_else(|| {
                if keys.iter().any(|key| key.contains(ILLEGIBLE)) && !name.is_ascii() {
                    return at(header_line, NOT_UTF8.into());
                }
                let known = Vec::from_iter(named().take(20)).join(", ");
                let why = format!("no column for the experiment's {{{{{name}}}}} among: {known}");
                at(header_line, why)
            })?;
            used.push((index, name));
        }
        used.sort();
        if used.is_empty() && name_column.is_none() {
            return Err(at(header_line, format!("no column is called {MEMBER}")));
        }

        let body = records(&text, delimiter).filter(|(line, _)| *line > header_line);
        let body = Vec::from_iter(body.take(MOST_MEMBERS + 1));
        if body.is_empty() {
            return Err(at(header_line, "no member follows the header".into()));
        }
        if body.len() > MOST_MEMBERS {
            let why = format!("the table has more than {MOST_MEMBERS} members");
            return Err(Error::invalid(why));
        }
        let cells = (body.iter())
            .flat_map(|(_, record)| used.iter().filter_map(|(index, _)| record.get(*index)));
        let marks = Marks::new(cells, delimiter, decimal);

        let (mut rows, mut lines, mut rewritten) = (Vec::new(), HashMap::new(), None);
        for (line, record) in &body {
            let line = *line;
            check_shape(record, &keys, delimiter).map_err(|why| at(line, why))?;
            let cell = |index: usize| match record.get(index).unwrap_or_default() {
                "" => Err(at(line, format!("the cell for {} is empty", keys[index]))),
                cell if cell.contains(ILLEGIBLE) => Err(at(line, NOT_UTF8.into())),
                cell => Ok(cell),
            };
            let name = match name_column {
                Some(index) => cell(index)?.to_owned(),
                None => format!("{:03}", rows.len() + 1),
            };
            if let Some(first) = lines.insert(name.to_lowercase(), line) {
                return Err(at(line, format!("{name:?} names line {first} already")));
            }
            let mut values = BTreeMap::new();
            for &(index, column) in &used {
                let cell = cell(index)?;
                let value = marks.plain(cell).ok_or_else(|| {
                    let why = format!(
                        "{column} = {cell} can be read in more than one way. Say which with \
                         --decimal point, --decimal comma or --decimal text"
                    );
                    at(line, why)
                })?;
                if value != cell && decimal.is_none() {
                    rewritten.get_or_insert(format!(
                        "numbers such as {cell} are passed on as {value}; --decimal text keeps them"
                    ));
                }
                values.insert(column.clone(), value);
            }
            rows.push(MemberRow { line, name, values });
        }

        let unused = named().filter(|key| *key != MEMBER && !wanted.iter().any(|it| it == key));
        let unused = unused.map(|key| format!("the experiment does not use the column {key}"));
        Ok(Self {
            columns: used.iter().map(|&(_, name)| name.clone()).collect(),
            rows,
            notes: unused.chain(rewritten).collect(),
        })
    }
}

/// Refuses a row whose cells may have slipped into other columns, or that has swallowed other rows.
fn check_shape(record: &StringRecord, keys: &[String], delimiter: u8) -> Result<(), String> {
    let width = keys.iter().rposition(|key| !key.is_empty()).unwrap_or(0) + 1;
    if record.iter().skip(width).any(|cell| !cell.is_empty()) {
        let why = "the row has more cells than the header. Put a value with a comma in quotes";
        return Err(why.to_owned());
    }
    let has_rows = |cell: &str| {
        let later = cell.split_once('\n').map(|(_, later)| later);
        later.is_some_and(|later| later.matches(delimiter as char).count() >= width - 1)
    };
    match record.iter().any(has_rows) {
        true => Err("a quoted cell runs on over the next rows. Close its quote".to_owned()),
        false => Ok(()),
    }
}
