//! Not a member of the workspace, like a crate from a registry.

pub fn two() -> i32 {
    2
}
