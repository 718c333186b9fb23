//! An item of `waves`: clusters that move together.

#[derive(Clone, Debug)]
pub struct Wave {
    pub name: String,
    /// Names in which `*` stands for any text.
    pub clusters: Vec<String>,
    /// Its file and line.
    pub position: String,
}
