//! Pure functions from inventory and catalog to findings.

mod drift;
mod live;
