fn main() -> std::process::ExitCode {
    evolve_mcp::run()
}
