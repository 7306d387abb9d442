//! Kubernetes' capacity rules, freeboard's config, and the view that projections fold into.
