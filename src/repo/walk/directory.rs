//! A directory that is being listed. On Linux its files are opened through it, since finding each again from the root
//! would take a tenth of a large scan.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Directory,
    Link,
    /// A pipe, a socket or a device.
    Other,
}

pub type Entries = Vec<(OsString, EntryKind)>;

impl EntryKind {
    pub fn of(path: &Path) -> io::Result<Self> {
        fs::symlink_metadata(path).map(|metadata| metadata.file_type().into())
    }
}

impl From<fs::FileType> for EntryKind {
    fn from(kind: fs::FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Directory,
            _ if kind.is_symlink() => Self::Link,
            _ => Self::Other,
        }
    }
}

#[cfg(target_os = "linux")]
pub struct Directory(std::os::fd::OwnedFd);

#[cfg(target_os = "linux")]
impl Directory {
    pub fn list(path: &Path) -> io::Result<(Self, Entries)> {
        use std::os::unix::ffi::OsStrExt;

        use rustix::fs::{FileType, Mode, OFlags, RawDir};

        let handle = rustix::fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let mut buffer = [std::mem::MaybeUninit::<u8>::uninit(); 8192];
        let (mut listing, mut entries) = (RawDir::new(&handle, &mut buffer), Entries::new());
        while let Some(entry) = listing.next().transpose()? {
            let name = std::ffi::OsStr::from_bytes(entry.file_name().to_bytes());
            let kind: EntryKind = match entry.file_type() {
                _ if name == "." || name == ".." => continue,
                FileType::RegularFile => EntryKind::File,
                FileType::Directory => EntryKind::Directory,
                FileType::Symlink => EntryKind::Link,
                // Some file systems' listings have no types.
                FileType::Unknown => EntryKind::of(&path.join(name))?,
                _ => EntryKind::Other,
            };
            entries.push((name.to_owned(), kind));
        }
        Ok((Self(handle), entries))
    }

    pub fn open(&self, name: &std::ffi::OsStr) -> io::Result<File> {
        use rustix::fs::{Mode, OFlags};

        Ok(rustix::fs::openat(&self.0, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?.into())
    }
}

#[cfg(not(target_os = "linux"))]
pub struct Directory(std::path::PathBuf);

#[cfg(not(target_os = "linux"))]
impl Directory {
    pub fn list(path: &Path) -> io::Result<(Self, Entries)> {
        let describe = |entry: fs::DirEntry| Ok((entry.file_name(), entry.file_type()?.into()));
        let entries: io::Result<Entries> = fs::read_dir(path)?.map(|entry| entry.and_then(describe)).collect();
        Ok((Self(path.to_owned()), entries?))
    }

    pub fn open(&self, name: &std::ffi::OsStr) -> io::Result<File> {
        File::open(self.0.join(name))
    }
}
