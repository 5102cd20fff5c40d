//! rocm-init finds the libraries that each real server loads, and their targets.
