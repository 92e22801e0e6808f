//! Gives Lance's build scripts a `protoc` without CMake or a C++ compiler.

use std::path::PathBuf;

/// The compiler named by `PROTOC`, else the prebuilt one for this platform.
pub fn protoc() -> PathBuf {
    std::env::var_os("PROTOC").map(PathBuf::from).unwrap_or_else(|| {
        protoc_bin_vendored::protoc_bin_path()
            .expect("no prebuilt protoc for this platform: install one and set PROTOC")
    })
}
