//! How values are stored. Each of these wrappers both binds a `BYTEA` and reads one.

use borsh::{BorshDeserialize, BorshSerialize};
use sqlx::any::{AnyTypeInfo, AnyValueRef};
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::{Any, Decode, Encode, Type};

type Arguments = <Any as sqlx::Database>::ArgumentBuffer;

/// An address or a signature, as its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Raw<T>(pub T);

/// A `state` column: the program's own type, in Borsh.
#[derive(Clone, Debug)]
pub struct Packed<T>(pub T);

/// A `u64`, which no SQL integer holds, as 8 bytes that sort as the number does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount(pub u64);

/// Text that a user wrote. PostgreSQL's `TEXT` refuses a NUL, and sorts by locale.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Utf8(pub String);

pub fn pack(state: &impl BorshSerialize) -> Vec<u8> {
    borsh::to_vec(state).expect("a vector takes any write")
}

/// A name as it is searched for. Going by way of capitals makes `ß` the same as `ss`, and `ς` as `σ`.
pub fn fold_case(name: &str) -> Vec<u8> {
    let letters = name.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    letters.collect::<String>().into_bytes()
}

macro_rules! stored_as_bytes {
    ($($name:ident $(<$parameter:ident>)?),*) => {$(
        impl$(<$parameter>)? Type<Any> for $name$(<$parameter>)? {
            fn type_info() -> AnyTypeInfo {
                <[u8] as Type<Any>>::type_info()
            }
        }
    )*};
}

stored_as_bytes!(Raw<T>, Packed<T>, Amount, Utf8);

fn bind(bytes: &[u8], arguments: &mut Arguments) -> Result<IsNull, BoxDynError> {
    Encode::<Any>::encode(bytes, arguments)
}

fn bytes(value: AnyValueRef<'_>) -> Result<&[u8], BoxDynError> {
    Decode::<Any>::decode(value)
}

impl<T: AsRef<[u8]>> Encode<'_, Any> for Raw<T> {
    fn encode_by_ref(&self, arguments: &mut Arguments) -> Result<IsNull, BoxDynError> {
        bind(self.0.as_ref(), arguments)
    }
}

impl<'r, T: TryFrom<&'r [u8]>> Decode<'r, Any> for Raw<T> {
    fn decode(value: AnyValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(T::try_from(bytes(value)?).map_err(|_| "a stored key has the wrong length")?))
    }
}

impl<T: BorshSerialize> Encode<'_, Any> for Packed<T> {
    fn encode_by_ref(&self, arguments: &mut Arguments) -> Result<IsNull, BoxDynError> {
        bind(&pack(&self.0), arguments)
    }
}

impl<'r, T: BorshDeserialize> Decode<'r, Any> for Packed<T> {
    fn decode(value: AnyValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(borsh::from_slice(bytes(value)?)?))
    }
}

impl Encode<'_, Any> for Amount {
    fn encode_by_ref(&self, arguments: &mut Arguments) -> Result<IsNull, BoxDynError> {
        bind(&self.0.to_be_bytes(), arguments)
    }
}

impl<'r> Decode<'r, Any> for Amount {
    fn decode(value: AnyValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(u64::from_be_bytes(bytes(value)?.try_into()?)))
    }
}

impl Encode<'_, Any> for Utf8 {
    fn encode_by_ref(&self, arguments: &mut Arguments) -> Result<IsNull, BoxDynError> {
        bind(self.0.as_bytes(), arguments)
    }
}

impl<'r> Decode<'r, Any> for Utf8 {
    fn decode(value: AnyValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(str::from_utf8(bytes(value)?)?.into()))
    }
}
