//! The `fluxaudit` binary.

/// A scan makes millions of small allocations on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default, freed memory goes back to the system after a second, which is longer than most runs.
const PURGE_DELAY_MS: std::ffi::c_long = 5;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MS);
    fluxaudit::run(std::env::args_os())
}
