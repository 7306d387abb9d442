//! Carries freeboard's decisions out in the cluster.
