//! What can be wrong with input. No message quotes a value that could be secret.

use freeboard_model::release::Place;
use freeboard_proto::v1::ObjectKey;
use std::fmt;

/// A file that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct InputError {
    /// Where the fault is.
    pub place: Place,
    /// The cause and the remedy.
    pub message: String,
}

/// An [`InputError`] whose file is not yet named.
#[derive(Debug)]
pub(crate) struct Fault {
    pub line: u64,
    pub message: String,
}

impl Fault {
    pub fn new(line: u64, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }

    pub fn in_file(self, file: &str) -> InputError {
        InputError { place: Place { file: file.into(), line: self.line }, message: self.message }
    }
}

/// Why an object does not parse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ObjectError {
    /// The keys and list indices that lead to the field.
    pub path: Vec<String>,
    /// What is wrong with it.
    pub message: String,
}

impl ObjectError {
    pub(crate) fn new(path: &[&str], message: impl Into<String>) -> Self {
        Self { path: path.iter().map(ToString::to_string).collect(), message: message.into() }
    }

    /// Restates one of serde's errors, which quote the value that they met.
    pub(crate) fn of_serde(error: &serde_path_to_error::Error<serde_json::Error>) -> Self {
        let path = error.path().iter().map(|segment| match segment {
            serde_path_to_error::Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        });
        let said = error.inner().to_string();
        let expected = said.rsplit_once(", expected ").filter(|_| said.starts_with("invalid "));
        let message = match expected.map(|(_, expected)| expected) {
            Some("a string") => "it must be a string; put it in quotes",
            Some("a boolean") => "it must be true or false, without quotes",
            Some("a sequence") => "it must be a list",
            Some("u32") => "it must be a whole number from 0 to 2147483647, without quotes",
            Some("i32" | "i64") => "it must be a whole number, without quotes",
            Some(crate::api::SCALAR) => "it must be a string or a number",
            Some(expected) if expected == "a map" || expected.starts_with("struct ") => "it must be a map",
            _ => "it is not of the form that Kubernetes gives this field",
        };
        Self { path: path.collect(), message: message.into() }
    }
}

impl fmt::Display for ObjectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.path.iter().enumerate() {
            match step.parse::<usize>() {
                Ok(index) => write!(f, "[{index}]")?,
                Err(_) => write!(f, "{}{}", if position == 0 { "" } else { "." }, shown(step))?,
            }
        }
        write!(f, "{}{}", if self.path.is_empty() { "" } else { ": " }, self.message)
    }
}

/// Says where in an object a failure happened.
pub(crate) trait Within {
    /// Puts a key or an index before the error's path.
    fn within(self, step: impl ToString) -> Self;
}

impl<T> Within for Result<T, ObjectError> {
    fn within(self, step: impl ToString) -> Self {
        self.map_err(|mut error| {
            error.path.insert(0, step.to_string());
            error
        })
    }
}

/// The text of the gap that an object which does not parse makes of its kind.
pub fn gap_of(key: &ObjectKey, error: &ObjectError) -> String {
    let name = match (key.namespace.as_str(), key.name.as_str()) {
        (_, "") => "an object".into(),
        ("", name) => shown(name),
        (namespace, name) => format!("{}/{}", shown(namespace), shown(name)),
    };
    format!("{name} does not parse: {error}")
}

/// A name from the input, fit for a message: short, and without control characters.
pub(crate) fn shown(name: &str) -> String {
    name.chars().take(253).map(|character| if character.is_control() { '\u{fffd}' } else { character }).collect()
}

/// The known word that a mistyped one most likely stands for.
pub(crate) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |known: &str| strsim::osa_distance(&known.to_lowercase(), &shown(word).to_lowercase());
    known.into_iter().min_by_key(|known| distance(known)).filter(|known| distance(known) <= known.len().div_ceil(3))
}

/// The remedy for a word that is none of those known.
pub(crate) fn suggestion(word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "none is defined".into(),
        None => format!("write one of {}", known.join(", ")),
    }
}
