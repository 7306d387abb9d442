//! Folds freeboard's events into usage projections.
