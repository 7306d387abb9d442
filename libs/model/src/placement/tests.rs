//! Placement against views that are written out by hand.
