//! Objects as trees of JSON values, for the few jobs that need all of an object.

use crate::ObjectError;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Parses an object. Kubernetes takes a null field as an absent one, so those are dropped.
pub fn parse(json: &[u8]) -> Result<Value, ObjectError> {
    // Errors of syntax quote nothing.
    let mut tree =
        serde_json::from_slice(json).map_err(|error| ObjectError::new(&[], format!("its JSON is broken: {error}")))?;
    drop_nulls(&mut tree);
    Ok(tree)
}

/// Removes every field that is null.
pub fn drop_nulls(tree: &mut Value) {
    match tree {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Reads a type from a tree, and names the field that does not fit.
pub fn read<T: DeserializeOwned>(tree: &Value) -> Result<T, ObjectError> {
    serde_path_to_error::deserialize(tree).map_err(|error| ObjectError::of_serde(&error))
}

/// The value at a path such as `status.used`.
pub fn at<'a>(tree: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(tree, |tree, key| tree.get(key))
}

/// The text of a string or a number.
pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
