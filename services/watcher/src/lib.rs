//! Watches a Kubernetes cluster and appends frames of events to freeboard's log.
