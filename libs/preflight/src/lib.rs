//! Works out whether a release will roll out on a cluster.
