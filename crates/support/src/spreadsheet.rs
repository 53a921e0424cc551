//! The text of a table, from a workbook or from a CSV file in whatever encoding its program chose.

use std::io::{self, Cursor};
use std::path::Path;

use calamine::Reader;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

const WORKBOOKS: [&str; 5] = ["xlsx", "xlsm", "xlsb", "xls", "ods"];

/// Of a workbook, it gives the first sheet as CSV, with each row on its own line number.
pub fn read(path: &Path) -> io::Result<String> {
    let bytes = crate::read_bytes(path)?;
    if !path
        .extension()
        .is_some_and(|extension| WORKBOOKS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
    {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes, true);
        return Ok(detector.guess(None, Utf8Detection::Allow).decode(&bytes).0.into());
    }
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(io::Error::other)?;
    let sheet = workbook
        .worksheet_range_at(0)
        .ok_or_else(|| io::Error::other("it has no sheet"))?
        .map_err(io::Error::other)?;
    let mut text = csv::Writer::from_writer(vec![b'\n'; sheet.start().map_or(0, |(row, _)| row as usize)]);
    for row in sheet.rows() {
        text.write_record(row.iter().map(ToString::to_string))?;
    }
    String::from_utf8(text.into_inner().map_err(io::Error::other)?).map_err(io::Error::other)
}
