//! Links the binary so that it starts fast, since a hook starts it for every tool call.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |part: &str| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    // A position-independent binary has the loader patch every pointer in its data, most of them LanceDB's.
    // A static one is started by code that needs to be position-independent.
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // The benchmark's floor gets the same help.
        println!("cargo::rustc-link-arg-examples=-no-pie");
    }
}
