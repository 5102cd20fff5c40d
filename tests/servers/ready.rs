//! Healthy means that the real server has answered.
