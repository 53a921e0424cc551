//! A value of the file, and the shapes that it can be asked to have.

use std::collections::BTreeMap;

use ionet_support::suggest::closest;

/// What is wrong with a file, and where.
#[derive(Debug)]
pub struct Fault {
    pub line: Option<usize>,
    pub cause: String,
}

impl Fault {
    pub fn at(line: usize, cause: impl ToString) -> Self {
        Self { line: Some(line), cause: cause.to_string() }
    }

    pub fn anywhere(cause: impl ToString) -> Self {
        Self { line: None, cause: cause.to_string() }
    }

    pub fn under(self, key: &str) -> Self {
        Self { cause: format!("{key}: {}", self.cause), ..self }
    }
}

#[derive(Clone)]
pub struct Node {
    /// From 1.
    pub line: usize,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    Text { text: String, is_bare: bool },
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn fault(&self, cause: impl ToString) -> Fault {
        Fault::at(self.line, cause)
    }

    pub fn is_absent(&self) -> bool {
        matches!(&self.value, Value::Text { text, is_bare: true }
            if ["", "~", "null", "Null", "NULL"].contains(&text.as_str()))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub fn text(&self) -> Result<&str, Fault> {
        match &self.value {
            Value::Text { text, .. } => Ok(text),
            _ => Err(self.fault("one value belongs here; if it holds brackets or `: `, put it in quotes")),
        }
    }

    /// Reads the text, less the space around it.
    pub fn parse<T>(&self, parser: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Fault> {
        parser(self.text()?.trim()).map_err(|cause| self.fault(cause))
    }

    /// A list's items. Anything else is a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// A mapping with only these keys. `advise` may explain one that is not among them.
    pub fn fields(
        &self,
        keys: &'static [&'static str],
        advise: fn(&str) -> Option<&'static str>,
    ) -> Result<Fields<'_>, Fault> {
        let Value::Map(pairs) = &self.value else {
            let keys = keys.join(", ");
            return Err(self.fault(format!("`key: value` lines belong here; the keys are {keys}")));
        };
        let mut found = BTreeMap::new();
        for (key, value) in pairs {
            let (typed, folded) = (key.text()?, fold(key.text()?));
            // As in Compose, such a key only holds what an alias refers to.
            if typed.starts_with("x-") {
                continue;
            }
            let Some(&known) = keys.iter().find(|known| fold(known) == folded) else {
                let meant = closest(&typed.to_lowercase(), keys.iter().copied());
                let advice = (advise(&folded).map(String::from))
                    .or(meant.map(|meant| format!("did you mean `{meant}`?")))
                    .unwrap_or_else(|| format!("the keys are {}", keys.join(", ")));
                return Err(key.fault(format!("there is no key `{typed}`; {advice}")));
            };
            if let Some((first, _)) = found.insert(known, (key.line, value)) {
                return Err(key.fault(format!("`{known}` is already on line {first}")));
            }
        }
        Ok(Fields { line: self.line, found })
    }
}

/// `Max-Price`, `maxPrice` and `max_price` are one key.
fn fold(key: &str) -> String {
    key.to_lowercase().replace(['-', '_', ' '], "")
}

pub fn no_advice(_key: &str) -> Option<&'static str> {
    None
}

pub struct Fields<'a> {
    line: usize,
    /// Each value with its key's line.
    found: BTreeMap<&'static str, (usize, &'a Node)>,
}

impl<'a> Fields<'a> {
    /// Reads a key's value, if it has one. A fault names the key.
    pub fn read<T>(
        &self,
        key: &str,
        reader: impl FnOnce(&'a Node) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        let node = self.found.get(key).map(|&(_, node)| node).filter(|node| !node.is_absent());
        node.map(reader).transpose().map_err(|fault| fault.under(key))
    }

    pub fn require<T>(
        &self,
        key: &str,
        reader: impl FnOnce(&'a Node) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let line = self.found.get(key).map_or(self.line, |&(line, _)| line);
        self.read(key, reader)?.ok_or_else(|| Fault::at(line, format!("`{key}` is required")))
    }

    pub fn parse<T>(
        &self,
        key: &str,
        parser: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Fault> {
        self.read(key, |node| node.parse(parser))
    }
}
