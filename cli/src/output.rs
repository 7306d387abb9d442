//! Everything that commands print: results on standard output, notices and progress on standard error.

mod decisions;
mod progress;
mod sheet;
mod stream;
mod table;
mod text;

pub use decisions::DecisionPrinter;
pub use freeboard_model::wording::count;
pub use progress::Progress;
pub use sheet::{Csv, Markdown, markdown_text};
pub use stream::{Out, notice, warn};
pub use table::{Cell, Column, Table};
pub use text::{Tone, nearest, plain, terminal_width, whole_seconds, wrap};
