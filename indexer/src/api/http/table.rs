//! A route's list as rows and columns. The columns come from the OpenAPI document, not from the
//! rows, so they are the same in every export.

use serde_json::Value;

/// What a spreadsheet takes for the start of a formula, and the mark that says it is not one.
const FORMULA_STARTS: [char; 9] = ['=', '+', '-', '@', '＝', '＋', '－', '＠', '\''];

pub struct Table {
    /// JSON pointers into a reply.
    rows_at: String,
    next_at: Option<String>,
    /// JSON pointers into a row.
    columns: Vec<String>,
}

impl Table {
    /// The reply's page, the one page within it, or else its one array of objects.
    pub fn of(document: &Value, reply: &Value) -> Option<Self> {
        let properties = resolve(document, reply)["properties"].as_object()?;
        let within = |name: &str| &resolve(document, &properties[name])["properties"]["items"];
        let (page, items) = match properties.get("items") {
            Some(items) => (String::new(), items),
            None => match only(properties.keys().filter(|name| within(name).is_object())) {
                Some(name) => (format!("/{name}"), within(name)),
                None => {
                    let arrays = properties.iter().filter(|(_, array)| is_object(document, &array["items"]));
                    let (name, array) = only(arrays)?;
                    let columns = columns(document, &array["items"], "");
                    let next_at = properties.contains_key("next").then(|| "/next".into());
                    return Some(Self { rows_at: format!("/{name}"), next_at, columns });
                }
            },
        };
        let columns = columns(document, &items["items"], "");
        Some(Self { rows_at: format!("{page}/items"), next_at: Some(format!("{page}/next")), columns })
    }

    pub fn rows<'a>(&self, reply: &'a Value) -> &'a [Value] {
        reply.pointer(&self.rows_at).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn next<'a>(&self, reply: &'a Value) -> Option<&'a str> {
        reply.pointer(self.next_at.as_ref()?)?.as_str()
    }

    pub fn heading(&self) -> Vec<u8> {
        let names = self.columns.iter().map(|pointer| pointer.trim_start_matches('/').replace('/', "."));
        write([names.chain(self.next_at.iter().map(|_| "next".into())).collect()])
    }

    /// `next` goes on the last row.
    pub fn lines(&self, rows: &[Value], next: Option<&str>) -> Vec<u8> {
        write(rows.iter().enumerate().map(|(at, row)| {
            let next = next.filter(|_| at + 1 == rows.len()).unwrap_or_default();
            let cells = self.columns.iter().map(|column| cell(row.pointer(column)));
            cells.chain(self.next_at.iter().map(|_| next.into())).collect()
        }))
    }
}

fn write(records: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    // All text is quoted, since some spreadsheets also split at semicolons and tabs.
    let mut writer = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    for record in records {
        writer.write_record(record).expect("a vector takes any write, and the records are of one length");
    }
    writer.into_inner().expect("a vector takes any write")
}

fn cell(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) if needs_mark(text) => format!("'{text}"),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

fn needs_mark(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_negative_number = text.strip_prefix('-').is_some_and(|rest| rest.splitn(2, '.').all(is_digits));
    text.trim_start().starts_with(FORMULA_STARTS) && !is_negative_number
}

/// An object is spread over columns. Anything else is one, an array as JSON.
fn columns(document: &Value, schema: &Value, pointer: &str) -> Vec<String> {
    let schema = resolve(document, schema);
    if let Some(parts) = schema["allOf"].as_array() {
        return parts.iter().flat_map(|part| columns(document, part, pointer)).collect();
    }
    let Some(properties) = schema["properties"].as_object() else { return vec![pointer.into()] };
    let within = |(name, schema)| columns(document, schema, &format!("{pointer}/{name}"));
    properties.iter().flat_map(within).collect()
}

fn is_object(document: &Value, schema: &Value) -> bool {
    resolve(document, schema)["properties"].is_object()
}

/// Follows a reference, and looks past the null of an optional value.
fn resolve<'a>(document: &'a Value, schema: &'a Value) -> &'a Value {
    let referred = schema["$ref"].as_str().and_then(|path| document.pointer(path.strip_prefix('#')?));
    let choices = schema["oneOf"].as_array().into_iter().flatten();
    let inner = referred.or_else(|| only(choices.filter(|choice| choice["type"] != "null")));
    inner.map_or(schema, |inner| resolve(document, inner))
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[test]
fn only_what_could_run_is_marked() {
    assert!(["=A1", "\t@x", "-1+2", "-", "-1.2.3", "+1", "＝1", "'a"].into_iter().all(needs_mark));
    assert!(!["-12.5", "-3", "a=1", "0.5", ""].into_iter().any(needs_mark));
}
