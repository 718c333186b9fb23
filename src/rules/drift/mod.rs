//! Rules on drift.
