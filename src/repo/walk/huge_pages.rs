//! Huge pages of memory, for as long as a large scan lasts.
//!
//! A scan keeps nearly all that it allocates, so they waste little there, and spare tens of thousands of page faults.

/// While it lives, Linux may give huge pages to a process that otherwise refuses them.
pub struct HugePages {
    were_refused: bool,
}

impl HugePages {
    pub fn allow() -> Self {
        Self { were_refused: refuse(false) }
    }
}

impl Drop for HugePages {
    fn drop(&mut self) {
        refuse(self.were_refused);
    }
}

/// Returns whether they were refused before. A failure costs only time.
#[cfg(target_os = "linux")]
fn refuse(is_refused: bool) -> bool {
    let before: bool = rustix::thread::transparent_huge_pages_are_disabled().unwrap_or_default();
    _ = rustix::thread::disable_transparent_huge_pages(is_refused);
    before
}

#[cfg(not(target_os = "linux"))]
fn refuse(_: bool) -> bool {
    false
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use rustix::thread::transparent_huge_pages_are_disabled as are_refused;

    use super::*;

    #[test]
    fn the_process_gets_its_own_setting_back() {
        for setting in [true, false] {
            refuse(setting);
            let allowed = HugePages::allow();
            assert_eq!(are_refused(), Ok(false));
            drop(allowed);
            assert_eq!(are_refused(), Ok(setting));
        }
    }
}
