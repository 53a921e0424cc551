//! Rows on their way to a table, kept in the binary format of PostgreSQL's `COPY`.

use borsh::BorshSerialize;
use ionet_client::{Pubkey, Signature};

use super::{Amount, Packed, Raw, Utf8};

const NULL: i32 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    BigInt,
    Text,
    Bytes,
}

/// What a column can hold. Integers are `BIGINT`, a `&str` is `TEXT`, and all else is `BYTEA`.
pub trait Value {
    const KIND: Kind;

    fn write(&self, out: &mut Vec<u8>);
}

/// A [`Value`], or an `Option` of one.
pub trait Field {
    fn put(&self, out: &mut Vec<u8>) -> Kind;
}

impl<T: Value> Field for T {
    fn put(&self, out: &mut Vec<u8>) -> Kind {
        out.extend_from_slice(&[0; 4]);
        let start = out.len();
        self.write(out);
        let length = i32::try_from(out.len() - start).expect("no engine holds a value of 2 GiB");
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
        T::KIND
    }
}

impl<T: Value> Field for Option<T> {
    fn put(&self, out: &mut Vec<u8>) -> Kind {
        match self {
            Some(value) => drop(value.put(out)),
            None => out.extend_from_slice(&NULL.to_be_bytes()),
        }
        T::KIND
    }
}

macro_rules! values {
    ($([$($parameters:tt)*] $type:ty: $kind:ident, |$value:ident| $bytes:expr;)*) => {$(
        impl<$($parameters)*> Value for $type {
            const KIND: Kind = Kind::$kind;

            fn write(&self, out: &mut Vec<u8>) {
                let $value = self;
                out.extend_from_slice($bytes);
            }
        }
    )*};
}

values! {
    [] i64: BigInt, |value| &value.to_be_bytes();
    [] u32: BigInt, |value| &i64::from(*value).to_be_bytes();
    [] u16: BigInt, |value| &i64::from(*value).to_be_bytes();
    [] u8: BigInt, |value| &i64::from(*value).to_be_bytes();
    [] &str: Text, |value| value.as_bytes();
    [] &[u8]: Bytes, |value| value;
    [] Vec<u8>: Bytes, |value| value;
    [const N: usize] [u8; N]: Bytes, |value| value;
    [] Pubkey: Bytes, |value| value.as_ref();
    [] Signature: Bytes, |value| value.as_ref();
    [T: AsRef<[u8]>] Raw<T>: Bytes, |value| value.0.as_ref();
    [] Amount: Bytes, |value| &value.0.to_be_bytes();
    [] Utf8: Bytes, |value| value.0.as_bytes();
}

impl<T: BorshSerialize> Value for Packed<T> {
    const KIND: Kind = Kind::Bytes;

    fn write(&self, out: &mut Vec<u8>) {
        self.0.serialize(out).expect("a vector takes any write");
    }
}

/// It needs no connection, so it can be filled on another thread.
#[derive(Clone, Default)]
pub struct Rows {
    kinds: Vec<Kind>,
    bytes: Vec<u8>,
    count: usize,
}

/// A row's value for one column.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a>(pub Option<&'a [u8]>);

impl<'a> Cell<'a> {
    pub fn integer(self) -> Option<i64> {
        self.0.map(|bytes| i64::from_be_bytes(bytes.try_into().expect("it was pushed as an integer")))
    }

    pub fn text(self) -> Option<&'a str> {
        self.0.map(|bytes| str::from_utf8(bytes).expect("it was pushed as text"))
    }
}

impl Rows {
    /// Adds a row, with its fields in the order of the table's columns.
    pub fn push(&mut self, fields: &[&dyn Field]) {
        let width = i16::try_from(fields.len()).expect("no engine has so many columns");
        self.bytes.extend_from_slice(&width.to_be_bytes());
        let kinds = fields.iter().map(|field| field.put(&mut self.bytes));
        if self.count == 0 {
            self.kinds = kinds.collect();
        } else {
            assert!(kinds.eq(self.kinds.iter().copied()), "rows of one table must have the same types");
        }
        self.count += 1;
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.count = 0;
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    /// Row after row.
    pub(super) fn cells(&self) -> Vec<Cell<'_>> {
        let (mut cells, mut rest) = (Vec::with_capacity(self.count * self.kinds.len()), &self.bytes[..]);
        for _ in 0..self.count {
            rest = &rest[size_of::<i16>()..];
            for _ in &self.kinds {
                let (length, after) = rest.split_first_chunk().expect("each field starts with its length");
                let length = usize::try_from(i32::from_be_bytes(*length)).ok();
                cells.push(Cell(length.map(|length| &after[..length])));
                rest = &after[length.unwrap_or(0)..];
            }
        }
        cells
    }
}
