//! What a team decides: its config file, and the findings that it ignores.
