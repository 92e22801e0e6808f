//! One module for each tab.

mod analysis;
pub mod lessons;
pub mod overview;
pub mod proposals;
pub mod reviews;
pub mod system;
pub mod trials;

/// The query string of a long list.
#[derive(serde::Deserialize)]
pub struct Paging {
    page: Option<usize>,
}
