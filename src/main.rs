//! The `fluxaudit` binary.

/// A scan makes millions of small allocations on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    fluxaudit::run(std::env::args_os())
}
