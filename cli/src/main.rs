//! The `hsatap` program. Its code is in the library beside this file, where unit tests reach it.

fn main() -> std::process::ExitCode {
    hsatap_cli::main()
}
