//! YAML as a tree that knows its lines. Every scalar stays text, so `1.10`, `007` and `no` are what was typed.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput};

use super::node::{Fault, Node, Value};

const MAX_DEPTH: usize = 16;
/// Of the tree, with every alias and anchor copied out.
const MAX_WEIGHT: usize = 8 << 20;
const NO_ANCHOR: usize = 0;
/// What DOS tools leave at the end of a file.
const END_OF_FILE: char = '\u{1a}';

pub fn parse(text: &str) -> Result<Node, Fault> {
    let text = text.trim_end_matches(END_OF_FILE).replace("\r\n", "\n").replace('\r', "\n");
    // The parser would take a zero byte for the end of the file.
    let is_stray = |character: char| character.is_ascii_control() && character != '\t';
    if let Some(at) = text.lines().position(|line| line.contains(is_stray)) {
        return Err(Fault::at(at + 1, "it holds a control character; save the file as UTF-8 text"));
    }
    let mut reader =
        Reader { text: &text, parser: Parser::new_from_str(&text), anchors: HashMap::new(), weight: 0 };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return root.ok_or_else(|| Fault::anywhere("it is empty")),
            (Event::DocumentStart(_), line) => {
                let document = reader.node(0)?.filter(|document| !document.is_absent());
                if root.is_some() && document.is_some() {
                    return Err(Fault::at(line, "a second document starts here, and a file holds one job"));
                }
                root = root.or(document);
            }
            _ => {}
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    /// Each with its weight.
    anchors: HashMap<usize, (Node, usize)>,
    weight: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), Fault> {
        let event = self.parser.next_event().ok_or_else(|| Fault::anywhere("it ends too soon"))?;
        event.map(|(event, span)| (event, span.start.line())).map_err(|error| explain(&error, self.text))
    }

    /// `None` at the end of a list or mapping.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        let ((event, line), weight_before) = (self.next()?, self.weight);
        if depth > MAX_DEPTH {
            return Err(Fault::at(line, format!("it is nested over {MAX_DEPTH} levels deep")));
        }
        self.grow(size_of::<Node>(), line)?;
        let (value, anchor, tag) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.grow(text.len(), line)?;
                let is_bare = style == ScalarStyle::Plain && tag.is_none();
                if is_bare {
                    check_bare(&text, anchor).map_err(|cause| Fault::at(line, cause))?;
                }
                (Value::Text { text: text.into(), is_bare }, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => (Value::List(self.children(depth)?), anchor, tag),
            Event::MappingStart(anchor, tag) => {
                let mut children = self.children(depth)?.into_iter();
                let pairs = std::iter::from_fn(|| children.next().zip(children.next()));
                (Value::Map(merged(pairs.collect())?), anchor, tag)
            }
            Event::Alias(anchor) => {
                let anchored = self.anchors.get(&anchor).cloned();
                let (node, weight) = anchored.ok_or_else(|| Fault::at(line, "an alias refers to itself"))?;
                self.grow(weight, line)?;
                (node.value, NO_ANCHOR, None)
            }
            _ => return Ok(None),
        };
        if tag.is_some_and(|tag| !tag.is_yaml_core_schema() || tag.suffix == "binary") {
            return Err(Fault::at(line, "YAML takes a leading `!` for a tag; put the value in quotes"));
        }
        let node = Node { line, value };
        if anchor != NO_ANCHOR {
            let weight = self.weight - weight_before;
            self.grow(weight, line)?;
            self.anchors.insert(anchor, (node.clone(), weight));
        }
        Ok(Some(node))
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Node>, Fault> {
        std::iter::from_fn(|| self.node(depth + 1).transpose()).collect()
    }

    fn grow(&mut self, weight: usize, line: usize) -> Result<(), Fault> {
        self.weight += weight;
        if self.weight > MAX_WEIGHT {
            return Err(Fault::at(line, "it has too many values, counting what its aliases repeat"));
        }
        Ok(())
    }
}

/// Puts the keys of the mappings under `<<` in its place. A mapping's own keys win, and then the earlier ones.
fn merged(pairs: Vec<(Node, Node)>) -> Result<Vec<(Node, Node)>, Fault> {
    let is_merge =
        |(key, _): &(Node, Node)| matches!(&key.value, Value::Text { text, is_bare: true } if text == "<<");
    let (merges, mut own): (Vec<_>, Vec<_>) = pairs.into_iter().partition(is_merge);
    let name = |key: &Node| key.text().ok().map(String::from);
    let mut names: HashSet<_> = own.iter().map(|(key, _)| name(key)).collect();
    for source in merges.iter().flat_map(|(_, sources)| sources.items()) {
        let Value::Map(pairs) = &source.value else {
            return Err(source.fault("`<<` takes a mapping, like `<<: *defaults`"));
        };
        own.extend(pairs.iter().filter(|(key, _)| names.insert(name(key))).cloned());
    }
    Ok(own)
}

/// Refuses the unquoted values that YAML reads as something that nobody meant.
fn check_bare(text: &str, anchor: usize) -> Result<(), &'static str> {
    if text.is_empty() && anchor != NO_ANCHOR {
        Err("YAML takes a leading `&` for an anchor; put the value in quotes")
    } else if text.starts_with(['“', '‘', '„']) {
        Err("YAML does not know curly quotes; use straight ones")
    } else if text.starts_with('\u{a0}') {
        Err("it is indented with no-break spaces; use plain ones")
    } else {
        Ok(())
    }
}

fn explain(error: &ScanError, text: &str) -> Fault {
    let (line, info) = (error.marker().line(), error.info());
    let has_tab = |line: &str| line.trim_start_matches(' ').starts_with('\t');
    // A value that runs on into a tab is blamed where it starts.
    let reach = if info.contains("tab") { usize::MAX } else { 1 };
    if let Some(further) = text.lines().skip(line.saturating_sub(1)).take(reach).position(has_tab) {
        return Fault::at(line + further, "it is indented with a tab, which YAML forbids; use spaces");
    }
    if let Some(at) = text.lines().take(line).position(|line| line.contains(":\u{a0}")) {
        return Fault::at(at + 1, "a no-break space follows the colon; use a plain one");
    }
    let advice = "check the indentation, and quote a value that holds `: ` or starts with a symbol";
    Fault::at(line, format!("this is not YAML ({info}); {advice}"))
}
