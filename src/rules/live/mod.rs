//! Rules on what only a cluster shows.
