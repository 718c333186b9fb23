//! Formats, config, baselines, installation and hostile input.
