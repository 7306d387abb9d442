//! Turns freeboard's projections into decisions.
