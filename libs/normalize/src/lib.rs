//! Turns Kubernetes objects, dumps and manifests into freeboard's events.
