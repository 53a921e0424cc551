//! The events' JSON schemas, by their IDLs. `decode.rs` writes that JSON.

use anchor_lang_idl_spec::{IdlArrayLen, IdlField, IdlType};
use anyhow::{Result, bail};
use ionet_client::artifacts::PROGRAMS;
use serde_json::{Map, Value, json};

use super::layout::{HIDDEN_FIELDS, LAYOUT, Shape, Unit, is_text, named, shape, snake_case, unit};
use crate::api::http::document::{ADDRESS, AMOUNT, reference};

type Schemas = Map<String, Value>;

/// Adds each event's schema, and says in `DecodedEvent` which goes with which name.
pub fn describe(document: &mut Value) -> Result<()> {
    let (mut schemas, mut choices) = (Schemas::new(), Vec::new());
    for name in LAYOUT.events.keys() {
        let properties = json!({"name": {"const": name}, "data": define(name, &mut schemas)?});
        choices.push(json!({"type": "object", "required": ["name", "data"], "properties": properties}));
    }
    let components = &mut document["components"]["schemas"];
    components["EventName"] = json!({"type": "string", "enum": Vec::from_iter(LAYOUT.events.keys())});
    components["DecodedEvent"]["properties"]["name"] = reference("schemas", "EventName");
    let programs = PROGRAMS.each_ref().map(|program| program.name);
    components["DecodedEvent"]["properties"]["program"]["enum"] = json!(programs);
    components["DecodedEvent"]["properties"]["data"] = json!({"description": "It depends on `name`."});
    components["DecodedEvent"]["oneOf"] = choices.into();
    for (name, schema) in schemas {
        components[name] = schema;
    }
    Ok(())
}

/// The prefix keeps the programs' types apart from the API's own.
fn define(name: &str, schemas: &mut Schemas) -> Result<Value> {
    let schema = match shape(name)? {
        Shape::Enum(variants) => {
            json!({"type": "string", "enum": Vec::from_iter(variants.iter().map(|one| snake_case(&one.name)))})
        }
        Shape::Struct(fields) => {
            let mut properties = Schemas::new();
            add_fields(name, fields, &mut properties, schemas)?;
            let required =
                fields.iter().map(|field| &field.name).filter(|name| properties.contains_key(*name));
            json!({"type": "object", "required": Vec::from_iter(required), "properties": properties})
        }
    };
    let name = format!("Chain{name}");
    schemas.insert(name.clone(), schema);
    Ok(reference("schemas", &name))
}

fn add_fields(
    owner: &str,
    fields: &[IdlField],
    properties: &mut Schemas,
    schemas: &mut Schemas,
) -> Result<()> {
    for IdlField { name, ty, .. } in fields.iter().filter(|field| !HIDDEN_FIELDS.contains(&&*field.name)) {
        properties.insert(name.clone(), schema_of(owner, name, ty, schemas)?);
        if let IdlType::Defined { name, .. } = ty
            && let Shape::Enum(variants) = shape(name)?
        {
            for variant in variants {
                add_fields(name, named(&variant.fields)?, properties, schemas)?;
            }
        }
    }
    Ok(())
}

fn schema_of(owner: &str, field: &str, ty: &IdlType, schemas: &mut Schemas) -> Result<Value> {
    let integer = |least: i64, most: i64| json!({"type": "integer", "minimum": least, "maximum": most});
    let text =
        |pattern: &str, about: &str| json!({"type": "string", "pattern": pattern, "description": about});
    let digits = text("^[0-9]+$", "An integer.");
    Ok(match ty {
        IdlType::Bool => json!({"type": "boolean"}),
        IdlType::U8 => integer(0, u8::MAX.into()),
        IdlType::U16 => integer(0, u16::MAX.into()),
        IdlType::U32 => integer(0, u32::MAX.into()),
        IdlType::I32 => integer(i32::MIN.into(), i32::MAX.into()),
        IdlType::I64 => json!({"type": ["integer", "null"], "description": "A time, or null for none."}),
        IdlType::U64 => match unit(owner, field)? {
            Unit::Io => text(AMOUNT, "In $IO."),
            Unit::Token => text(AMOUNT, "In the event's `mint`."),
            Unit::Dollars => text(AMOUNT, "In dollars."),
            Unit::Plain => digits,
        },
        IdlType::U128 => digits,
        IdlType::String => json!({"type": "string"}),
        IdlType::Pubkey => json!({"type": "string", "pattern": ADDRESS}),
        IdlType::Option(inner) => {
            json!({"oneOf": [schema_of(owner, field, inner, schemas)?, {"type": "null"}]})
        }
        IdlType::Vec(inner) => json!({"type": "array", "items": schema_of(owner, field, inner, schemas)?}),
        IdlType::Array(inner, IdlArrayLen::Value(length)) if **inner == IdlType::U8 => match is_text(field) {
            true => json!({"type": "string", "maxLength": length}),
            false => json!({"type": "string", "pattern": format!("^[0-9a-f]{{{}}}$", 2 * length)}),
        },
        IdlType::Defined { name, .. } => define(name, schemas)?,
        other => bail!("{owner}.{field} is a {other:?}, which has no JSON form"),
    })
}
