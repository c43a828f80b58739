//! Asking for data by what it is.

use std::{collections::BTreeMap, fmt, path::Path};

use bytesize::ByteSize;
use couplet::{Calendar, Date, Error, Result, cf, units};
use serde::Serialize;

use super::{
    contents::{self, DateSpan, VariableEntry},
    copies::{DatasetEntry, short},
    index::resolved,
    store::Catalog,
};

const KEYS: &str = "variable, standard_name, long_name, units, grid, time, calendar, run, command, \
                    user, host, folder, name, size, checksum, global_NAME";
/// The keys that say which of a file's variables is meant.
const NAMING: [&str; 3] = ["variable", "standard_name", "long_name"];
const LISTED: usize = 12;

/// Conditions that one variable of a data set must all meet.
#[derive(Clone, Default)]
pub struct Query(Vec<Condition>);

#[derive(Clone)]
struct Condition {
    key: String,
    value: String,
    test: Test,
}

#[derive(Clone)]
enum Test {
    /// An expression on the table `variable`, and the values of its parameters.
    Sql(String, Vec<String>),
    Units,
    Time([CalendarMoment; 2]),
}

/// A data set, and those of its variables that match.
#[derive(Clone, Serialize)]
pub struct Match {
    #[serde(flatten)]
    pub dataset: DatasetEntry,
    pub variables: Vec<VariableEntry>,
}

impl Query {
    /// Adds a condition. Paths in it are relative to `folder`.
    pub fn and(mut self, key: &str, value: &str, folder: &Path) -> Result<Self> {
        let (key, value) = (key.trim(), value.trim());
        let key = match key.starts_with("global_") {
            true => key.to_owned(),
            false => key.to_lowercase().replace('-', "_"),
        };
        let test = Test::new(&key, value, folder);
        self.0.push(Condition {
            test: test.map_err(|error| error.context(format_args!("{key}={value}")))?,
            key,
            value: value.into(),
        });
        Ok(self)
    }

    pub fn names_a_variable(&self) -> bool {
        self.0.iter().any(|it| NAMING.contains(&it.key.as_str()))
    }

    /// The data sets that match and have a known copy, be it intact or not, the earliest first.
    pub fn matches(&self, catalog: &Catalog) -> Result<Vec<Match>> {
        let mut all = examined(catalog, self.variables(catalog)?)?;
        all.sort_by_key(|it| it.variables[0].time.map(|span| span.first));
        Ok(all)
    }

    fn variables(&self, catalog: &Catalog) -> Result<BTreeMap<i64, Vec<VariableEntry>>> {
        let mut sql =
            "SELECT * FROM variable WHERE dataset IN (SELECT dataset FROM copy)".to_owned();
        let mut values = Vec::new();
        for condition in &self.0 {
            if let Test::Sql(expression, own) = &condition.test {
                sql += &format!(" AND ({expression})");
                values.extend(own);
            }
        }
        let rows = catalog.rows(&sql, rusqlite::params_from_iter(values), |row| {
            Ok((row.get("dataset")?, VariableEntry::from_row(row)?))
        })?;
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (dataset, variable) in rows {
            if self.0.iter().all(|condition| condition.admits(&variable)) {
                all.entry(dataset).or_default().push(variable);
            }
        }
        Ok(all)
    }

    /// Why none of the `matches` serves, with the candidates.
    pub fn failure(&self, catalog: &Catalog, matches: &[Match]) -> Result<Error> {
        if !matches.is_empty() {
            return Ok(Error::invalid(format!(
                "what matches {self} has no intact copy:{}\n`couplet catalog add` enters a file \
                 that was moved or changed",
                list(matches)
            )));
        }
        // The candidates meet as many conditions as any do, those that name the variable first.
        let mut conditions = self.0.clone();
        conditions.sort_by_key(|it| !NAMING.contains(&it.key.as_str()));
        let (mut met, mut unmet) = (Self::default(), Self::default());
        for condition in conditions {
            met.0.push(condition);
            if met.variables(catalog)?.is_empty() {
                unmet.0.extend(met.0.pop());
            }
        }
        let wanted = unmet.0.first().map(|it| it.value.to_lowercase());
        let distance = |it: &VariableEntry| {
            let names = [Some(&it.name), it.standard_name.as_ref()];
            let pairs = names
                .into_iter()
                .filter_map(|name| name.zip(wanted.as_ref()));
            let likeness = pairs.map(|(a, b)| strsim::jaro_winkler(&a.to_lowercase(), b));
            (-1e3 * likeness.fold(0.0, f64::max)) as i32
        };
        let mut candidates = Vec::from_iter(met.variables(catalog)?);
        if unmet.names_a_variable() {
            for (_, variables) in &mut candidates {
                variables.sort_by_cached_key(distance);
            }
            candidates.sort_by_cached_key(|(_, variables)| distance(&variables[0]));
        }
        candidates.truncate(LISTED / 2);
        candidates.iter_mut().for_each(|(_, it)| it.truncate(1));
        let path = catalog.path.display();
        Ok(Error::invalid(match &examined(catalog, candidates)?[..] {
            [] => format!("the catalog {path} has no data; `couplet catalog add` enters files"),
            near => format!(
                "nothing in the catalog {path} matches {self}. Candidates that lack {unmet}:{}",
                list(near)
            ),
        }))
    }
}

fn examined(
    catalog: &Catalog,
    found: impl IntoIterator<Item = (i64, Vec<VariableEntry>)>,
) -> Result<Vec<Match>> {
    let examine = |(id, variables)| {
        let dataset = catalog.dataset(id)?;
        Ok(Match { dataset, variables })
    };
    found.into_iter().map(examine).collect()
}

/// A line for each variable, each after a line break.
pub fn list<'a>(matches: impl IntoIterator<Item = &'a Match>) -> String {
    let mut lines = Vec::new();
    for Match { dataset, variables } in matches {
        let place = dataset.intact().next().map_or_else(
            || Vec::from_iter(dataset.copies.iter().map(ToString::to_string)).join(", "),
            str::to_owned,
        );
        let checksum = short(&dataset.checksum);
        let line = |variable| format!("\n  {place}: {variable}; checksum {checksum}");
        lines.extend(variables.iter().map(line));
    }
    if let more @ 1.. = lines.len().saturating_sub(LISTED) {
        lines.truncate(LISTED);
        lines.push(format!("\n  and {more} more"));
    }
    lines.concat()
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conditions = self.0.iter().map(|it| format!("{}={}", it.key, it.value));
        f.write_str(&Vec::from_iter(conditions).join(" "))
    }
}

impl Condition {
    fn admits(&self, variable: &VariableEntry) -> bool {
        match &self.test {
            Test::Sql(..) => true,
            Test::Units => (variable.units.as_ref()).is_some_and(|units| {
                units::conversion(units, &self.value) == Ok(units::Affine::IDENTITY)
            }),
            Test::Time(period) => variable.time.is_some_and(|span| reaches(span, *period)),
        }
    }
}

impl Test {
    fn new(key: &str, value: &str, folder: &Path) -> Result<Self> {
        const OUTPUTS: &str =
            "SELECT dataset FROM link JOIN method ON method.id = method WHERE role = 'output'";
        // Trimming all other characters off a path leaves its folder.
        const FILE_NAME: &str = "substr(path, length(rtrim(path, replace(path, '/', ''))) + 1)";
        let sql = |expression: &str, value: &str| Self::Sql(expression.into(), vec![value.into()]);
        let made = |by: &str| sql(&format!("dataset IN ({OUTPUTS} AND {by})"), value);
        let made_or_seen = |column: &str, row: &str| {
            let seen = format!("SELECT dataset FROM copy WHERE {column} IN ({row})");
            let made = format!("{OUTPUTS} AND {column} IN ({row})");
            let expression = format!("dataset IN ({seen} UNION {made})");
            Self::Sql(expression, vec![value.into(); 2])
        };
        let is_shape = |(nx, ny): (&str, &str)| nx.parse::<u64>().and(ny.parse::<u64>()).is_ok();
        Ok(match key {
            _ if value.is_empty() => return Err(Error::invalid("the value is missing")),
            "variable" => sql("name = ?", value),
            "standard_name" => sql("standard_name = ?", value),
            "long_name" => sql("instr(lower(long_name), lower(?))", value),
            "units" => Self::Units,
            "grid" if value.split_once('x').is_some_and(is_shape) => sql("shape = ?", value),
            "grid" => sql(
                "columns = ?",
                &contents::columns(&cf::grid(value, folder)?)?,
            ),
            "time" => Self::Time(period(value)?),
            "calendar" => sql("calendar = ?", &value.parse::<Calendar>()?.to_string()),
            "run" => made("run = ?"),
            "command" if value == "none" => {
                Self::Sql(format!("dataset NOT IN ({OUTPUTS})"), vec![])
            }
            "command" => made("command ->> 0 = lower(?)"),
            "user" => made_or_seen("user", "SELECT id FROM user WHERE name = ?"),
            "host" => made_or_seen("resource", "SELECT id FROM resource WHERE host = ?"),
            "folder" => sql(
                "dataset IN (SELECT dataset FROM copy WHERE instr(path, ?) = 1)",
                &resolved(&folder.join(value))?.join("").to_string_lossy(),
            ),
            "name" if value.contains('/') => {
                return Err(Error::invalid(
                    "a name has no folder; give that as `folder`",
                ));
            }
            "name" => Self::Sql(
                format!(
                    "dataset IN (SELECT dataset FROM copy WHERE {FILE_NAME} = ? OR {FILE_NAME} GLOB ?)"
                ),
                vec![value.into(); 2],
            ),
            "size" => Self::Sql(
                "dataset IN (SELECT id FROM dataset WHERE bytes BETWEEN ? AND ?)".into(),
                sizes(value)?.map(|bytes| bytes.to_string()).into(),
            ),
            "checksum" => sql(
                "dataset IN (SELECT id FROM dataset WHERE instr(checksum, lower(?)) = 1)",
                value,
            ),
            _ => match key.strip_prefix("global_") {
                Some(name) => Self::Sql(
                    "dataset IN (SELECT dataset FROM attribute WHERE name = ? AND value = ?)"
                        .into(),
                    vec![name.into(), value.into()],
                ),
                None => return Err(Error::invalid(format!("unknown key. Known: {KEYS}"))),
            },
        })
    }
}

/// The fewest and the most bytes of a size, or of `FROM..TO`.
fn sizes(text: &str) -> Result<[u64; 2]> {
    let bytes = |text: &str, open_end| match text.trim() {
        "" => Ok(open_end),
        size => size.parse().map(|ByteSize(bytes)| bytes).map_err(|_| {
            Error::invalid(format!("{size:?} is no size, as 4096, 20MB and 1.5GiB are"))
        }),
    };
    let (from, to) = text.split_once("..").unwrap_or((text, text));
    match [bytes(from, 0)?, bytes(to, u64::MAX)?] {
        [from, to] if from > to => Err(Error::invalid("the smaller size comes first")),
        sizes => Ok(sizes),
    }
}

/// A date that compares alike in every calendar. Its month and day may lie past the last.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct CalendarMoment {
    year: i32,
    month: u8,
    day: u8,
    seconds: f64,
}

fn moment(date: Date) -> CalendarMoment {
    CalendarMoment {
        year: date.year(),
        month: date.month(),
        day: date.day(),
        seconds: date.seconds(),
    }
}

/// The first and last moment of a year, a month, a day, an instant, or of `FROM..TO`.
fn period(text: &str) -> Result<[CalendarMoment; 2]> {
    let ends = |text: &str| {
        let text = text.trim();
        let numbers: Result<Vec<u16>, _> = text.split(['-', '/']).map(str::parse).collect();
        let midnight = |year, month, day| CalendarMoment {
            year,
            month,
            day,
            seconds: 0.0,
        };
        Ok::<_, Error>(match numbers.as_deref() {
            _ if text.is_empty() => [i32::MIN, i32::MAX].map(|year| midnight(year, 1, 1)),
            Ok(&[year]) => [1, 13].map(|month| midnight(year.into(), month, 1)),
            Ok(&[year, month @ 1..=12]) => {
                [1, 32].map(|day| midnight(year.into(), month as u8, day))
            }
            _ => match moment(text.parse()?) {
                day if day.seconds == 0.0 && !text.contains(':') => [
                    day,
                    CalendarMoment {
                        seconds: 86400.0,
                        ..day
                    },
                ],
                instant => [instant; 2],
            },
        })
    };
    let (from, to) = text.split_once("..").unwrap_or((text, text));
    match [ends(from)?[0], ends(to)?[1]] {
        [from, to] if from > to => Err(Error::invalid("it ends before it begins")),
        period => Ok(period),
    }
}

/// A mean of December does not reach into January, though its upper bound is the 1st.
fn reaches(span: DateSpan, [from, to]: [CalendarMoment; 2]) -> bool {
    moment(span.since) <= to && (moment(span.until) > from || moment(span.last) >= from)
}
