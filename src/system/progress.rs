//! Progress bars on stderr. They draw only on a terminal.

use indicatif::{ProgressBar, ProgressStyle};

pub fn counter(label: &str, total: u64) -> ProgressBar {
    bar(label, total, "{msg} {wide_bar} {pos}/{len}")
}

pub fn bytes(label: &str, total: u64) -> ProgressBar {
    bar(label, total, "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")
}

fn bar(label: &str, total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid built-in template");
    ProgressBar::new(total).with_style(style).with_message(label.to_owned())
}
