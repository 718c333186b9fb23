//! The `fluxaudit` binary.

/// A scan makes millions of small allocations on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default, freed memory goes back to the system after a second, which is longer than most runs.
const PURGE_DELAY_MS: std::ffi::c_long = 5;

/// Freed ranges of this size do not wait even that long.
const PURGE_AT_ONCE_KIB: std::ffi::c_long = 4096;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MS);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, PURGE_AT_ONCE_KIB);
    // Huge pages would add a sixth to the memory of a large audit, and double that of a small one. So only a large scan
    // takes them, and memory goes back to the system in small pieces.
    mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, 1);
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    fluxaudit::run(std::env::args_os())
}
