//! Reading a fleet file, which has one host a row.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ionet_support::printable::is_unprintable;
use ionet_support::sheet::{Columns, Row, Sheet};
use ionet_support::{number, spreadsheet};

use super::FleetError;
use crate::files::FileError;
use crate::staking::state::{ClassTerms, HardwareClass, LinkTier, MAX_NAME_BYTES, MAX_PROCESSORS, is_label};
use crate::supply::FactsUpdate;
use crate::{Client, Pubkey, driver};
use crate::{class_names, values};

const COLUMNS: Columns = Columns {
    required: &["name", "class", "processors", "country", "city", "price"],
    optional: &["link", "driver", "ram", "disk", "stakers_share", "worker"],
};

/// The terms of each hardware class, by its name.
pub type Classes = HashMap<String, ClassTerms>;

pub async fn classes(client: &Client) -> crate::Result<Classes> {
    Ok(client.all::<HardwareClass>().await?.iter().map(|class| (class.name.clone(), class.terms)).collect())
}

pub struct Host {
    pub line: usize,
    pub name: String,
    pub class: String,
    pub processors: u8,
    pub country: [u8; 2],
    pub city: String,
    /// In millionths of a dollar a processor-hour.
    pub price: u64,
    pub link: Option<LinkTier>,
    pub facts: FactsUpdate,
    pub stakers_share_bps: Option<u16>,
    pub worker: Option<Pubkey>,
}

pub struct Fleet {
    pub(super) path: PathBuf,
    pub hosts: Vec<Host>,
    pub ignored_columns: Vec<String>,
}

impl Fleet {
    /// Fails if any row is wrong, and names each.
    pub fn read(path: &Path, classes: &Classes) -> Result<Self, FleetError> {
        let text = spreadsheet::read(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => FleetError::NoFile(path.into()),
            _ => FileError::unreadable(path, error).into(),
        })?;
        let sheet = Sheet::read(&text, &COLUMNS).map_err(|fault| FleetError::invalid(path, vec![fault]))?;
        let mut hosts = Vec::new();
        let mut faults = Vec::new();
        let mut names = HashMap::new();
        let mut workers = HashMap::new();
        for row in &sheet.rows {
            let unique = host(&sheet, row, classes).and_then(|host| {
                let first = *names.entry(host.name.to_lowercase()).or_insert(row.line);
                let first_with_key =
                    host.worker.map_or(row.line, |key| *workers.entry(key).or_insert(row.line));
                match (first == row.line, first_with_key == row.line) {
                    (false, _) => Err(format!("the name `{}` is also on line {first}", host.name)),
                    (_, false) => Err(format!(
                        "its worker key is also on line {first_with_key}; each host needs its own"
                    )),
                    _ => Ok(host),
                }
            });
            match unique {
                Ok(host) => hosts.push(host),
                Err(fault) => faults.push(format!("line {}: {fault}", row.line)),
            }
        }
        if sheet.rows.is_empty() {
            faults.push("it has a header and no hosts".into());
        }
        if faults.is_empty() {
            Ok(Self { path: path.into(), hosts, ignored_columns: sheet.ignored })
        } else {
            Err(FleetError::invalid(path, faults))
        }
    }
}

fn host(sheet: &Sheet, row: &Row, classes: &Classes) -> Result<Host, String> {
    let cells = Cells { sheet, row };
    let size = |text: &str| values::gigabytes(&sheet.with_point(text)?);
    Ok(Host {
        line: row.line,
        name: cells.required("name", label)?,
        class: cells.required("class", |text| class(text, classes))?,
        processors: cells.required("processors", |text| processors(&sheet.with_point(text)?))?,
        country: cells.required("country", values::country)?,
        city: cells.optional("city", label)?.unwrap_or_default(),
        price: cells.required("price", |text| price(&sheet.with_point(text)?))?,
        link: cells.optional("link", values::link)?,
        facts: FactsUpdate {
            driver: cells.optional("driver", |text| driver::parse(&text.replace(',', ".")))?,
            ram_gb: cells.optional("ram", size)?,
            disk_gb: cells.optional("disk", size)?,
        },
        stakers_share_bps: cells
            .optional("stakers_share", |text| values::percent(&sheet.with_point(text)?))?,
        worker: cells.optional("worker", values::address)?,
    })
}

struct Cells<'a> {
    sheet: &'a Sheet,
    row: &'a Row,
}

impl Cells<'_> {
    fn optional<T>(
        &self,
        column: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        self.sheet.cell(self.row, column).map(parse).transpose().map_err(|fault| format!("{column}: {fault}"))
    }

    fn required<T>(&self, column: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<T, String> {
        self.optional(column, parse)?.ok_or_else(|| format!("{column} is empty"))
    }
}

fn label(text: &str) -> Result<String, String> {
    (is_label(text) && !text.contains(is_unprintable)).then(|| text.into()).ok_or_else(|| {
        format!("`{text}` must be one line of at most {MAX_NAME_BYTES} bytes, with no invisible marks")
    })
}

fn class(text: &str, classes: &Classes) -> Result<String, String> {
    let name = class_names::one(text, classes.keys().map(String::as_str))?;
    if classes[name].open { Ok(name.into()) } else { Err(format!("`{name}` takes no new devices")) }
}

fn processors(text: &str) -> Result<u8, String> {
    number::require_unambiguous(text)?;
    let count = values::amount(text, 0).ok().and_then(|count| u8::try_from(count).ok());
    let count = count.filter(|count| (1..=MAX_PROCESSORS).contains(count));
    count.ok_or_else(|| format!("`{text}` is not a whole number from 1 to {MAX_PROCESSORS}"))
}

fn price(text: &str) -> Result<u64, String> {
    let price = values::dollars(text.trim_end_matches('$'))?;
    if price == 0 { Err("it must be more than 0".into()) } else { Ok(price) }
}
