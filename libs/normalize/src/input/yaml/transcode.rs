//! Writes a YAML value as JSON while it is parsed, so that aliases cannot expand it without bound.

use crate::limits::OBJECT_BYTES;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor},
};
use std::fmt;

pub const TOO_LARGE: &str = "too large";

/// A value as JSON, on one line.
pub struct Json(pub Vec<u8>);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut json = Vec::new();
        Writer(&mut json).deserialize(deserializer).map(|()| Self(json))
    }
}

/// Adds a field to a map that is still open, or opens one.
pub fn add_field<E: Error>(map: &mut Vec<u8>, key: &str, json: &[u8]) -> Result<(), E> {
    map.push(if map.is_empty() { b'{' } else { b',' });
    Writer(map).write(key)?;
    map.push(b':');
    map.extend(json);
    Ok(())
}

struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    fn write<E: Error>(self, scalar: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut *self.0, &scalar).map_err(E::custom)?;
        if self.0.len() > OBJECT_BYTES { Err(E::custom(TOO_LARGE)) } else { Ok(()) }
    }

    /// Each entry is followed by a comma, and the last of those gives way to the bracket.
    fn close(self, bracket: u8) {
        self.0.pop_if(|last| *last == b',');
        self.0.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for Writer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Writer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.write(())
    }

    fn visit_bool<E: Error>(self, truth: bool) -> Result<(), E> {
        self.write(truth)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<(), E> {
        self.write(number)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<(), E> {
        self.write(number)
    }

    /// Kubernetes takes `2.0` and `1e3` as whole numbers.
    fn visit_f64<E: Error>(self, number: f64) -> Result<(), E> {
        if number.fract() == 0.0 && number.abs() < 9e18 { self.write(number as i64) } else { self.write(number) }
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.write(text)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while items.next_element_seed(Writer(self.0))?.is_some() {
            self.0.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        self.0.push(b'{');
        while let Some(key) = fields.next_key::<String>()? {
            Writer(self.0).write(key)?;
            self.0.push(b':');
            fields.next_value_seed(Writer(self.0))?;
            self.0.push(b',');
        }
        self.close(b'}');
        Ok(())
    }
}
