//! One module for each page.

mod analysis;
pub mod briefing;
pub mod impact;
pub mod lesson;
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
