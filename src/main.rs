//! The `fluxaudit` binary.

fn main() -> std::process::ExitCode {
    fluxaudit::run(std::env::args_os())
}
