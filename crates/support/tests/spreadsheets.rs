use std::path::Path;

use ionet_support::spreadsheet;

#[test]
fn a_workbook_is_read_as_csv_with_its_rows_numbers() {
    let text =
        spreadsheet::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inventory.xlsx")).unwrap();
    assert_eq!(text, "\nname,processors,city,price\n\"rack, a\",8,Köln,2.49\n");
}

#[test]
fn a_csv_file_is_read_in_each_encoding_that_excel_saves() {
    let (text, file) = ("name;city\r\nrack1;Köln\r\n", tempfile::NamedTempFile::new().unwrap());
    let windows_1252 = text.chars().map(|letter| letter as u8).collect();
    let utf_16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), windows_1252, utf_16] {
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(spreadsheet::read(file.path()).unwrap(), text);
    }
}
