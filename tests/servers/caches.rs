//! What the real servers compile is kept, and compiled once.
