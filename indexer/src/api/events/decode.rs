//! An event's Borsh body as JSON, by its IDL. `schema.rs` describes the same JSON.

use anchor_lang_idl_spec::{IdlArrayLen, IdlField, IdlType};
use anyhow::{Context, Result, bail};
use borsh::BorshDeserialize;
use ionet_client::Pubkey;
use ionet_client::economics::decimal;
use serde_json::{Map, Value};

use super::layout::{HIDDEN_FIELDS, Shape, Unit, is_text, named, shape, snake_case, unit};
use crate::replies::{dollars, io, moment};

/// `decimals` is that of the token of the event's cluster or lot, if it has one.
pub fn decode(name: &str, body: &[u8], decimals: Option<u8>) -> Result<Value> {
    let mut reader = Reader { body, decimals };
    let Shape::Struct(fields) = shape(name)? else { bail!("{name} is not an event") };
    reader.object(name, fields).map(Value::Object).with_context(|| format!("cannot decode a {name}"))
}

struct Reader<'a> {
    body: &'a [u8],
    decimals: Option<u8>,
}

impl Reader<'_> {
    fn read<T: BorshDeserialize>(&mut self) -> Result<T> {
        Ok(T::deserialize(&mut self.body)?)
    }

    fn object(&mut self, owner: &str, fields: &[IdlField]) -> Result<Map<String, Value>> {
        let mut object = Map::new();
        for IdlField { name, ty, .. } in fields {
            let value = self.value(owner, name, ty, &mut object)?;
            if !HIDDEN_FIELDS.contains(&name.as_str()) {
                object.insert(name.clone(), value);
            }
        }
        Ok(object)
    }

    /// An enum is always its variant's name, so that variant's own fields go `beside` it.
    fn value(
        &mut self,
        owner: &str,
        field: &str,
        ty: &IdlType,
        beside: &mut Map<String, Value>,
    ) -> Result<Value> {
        Ok(match ty {
            IdlType::Bool => self.read::<bool>()?.into(),
            IdlType::U8 => self.read::<u8>()?.into(),
            IdlType::U16 => self.read::<u16>()?.into(),
            IdlType::U32 => self.read::<u32>()?.into(),
            IdlType::I32 => self.read::<i32>()?.into(),
            IdlType::I64 => moment(self.read()?).into(),
            IdlType::U64 => self.amount(unit(owner, field)?)?.into(),
            IdlType::U128 => self.read::<u128>()?.to_string().into(),
            IdlType::String => self.read::<String>()?.into(),
            IdlType::Pubkey => Pubkey::new_from_array(self.read()?).to_string().into(),
            IdlType::Option(inner) if self.read()? => self.value(owner, field, inner, beside)?,
            IdlType::Option(_) => Value::Null,
            IdlType::Vec(inner) => {
                let count: u32 = self.read()?;
                (0..count).map(|_| self.value(owner, field, inner, beside)).collect::<Result<_>>()?
            }
            IdlType::Array(inner, IdlArrayLen::Value(length)) if **inner == IdlType::U8 => {
                let bytes = self.body.split_off(..*length).context("the body is cut short")?;
                match is_text(field) {
                    true => String::from_utf8_lossy(bytes).trim_end_matches('\0').into(),
                    false => hex::encode(bytes).into(),
                }
            }
            IdlType::Defined { name, .. } => match shape(name)? {
                Shape::Struct(fields) => self.object(name, fields)?.into(),
                Shape::Enum(variants) => {
                    let variant = variants.get(usize::from(self.read::<u8>()?)).context("no such variant")?;
                    beside.extend(self.object(name, named(&variant.fields)?)?);
                    snake_case(&variant.name).into()
                }
            },
            other => bail!("{owner}.{field} is a {other:?}, which has no JSON form"),
        })
    }

    fn amount(&mut self, unit: Unit) -> Result<String> {
        let amount: u64 = self.read()?;
        Ok(match unit {
            Unit::Io => io(amount),
            Unit::Token => decimal::format(amount, self.decimals.context("its token is not indexed")?),
            Unit::Dollars => dollars(amount),
            Unit::Plain => amount.to_string(),
        })
    }
}
