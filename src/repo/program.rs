//! Finds other programs, and reads their output within limits.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::Child;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

pub fn find(name: &str) -> Option<PathBuf> {
    let search_path = env::var_os("PATH")?;
    // A relative entry would find a program in the repository under audit.
    let directories = env::split_paths(&search_path).filter(|directory| directory.is_absolute());
    directories.map(|directory| directory.join([name, env::consts::EXE_SUFFIX].concat())).find(|path| path.is_file())
}

/// At most `limit` bytes of what the process prints. None past the deadline, when it is ended.
pub fn output(process: &mut Child, limit: u64, deadline: Duration) -> Option<io::Result<String>> {
    let mut stdout = process.stdout.take()?.take(limit);
    let (sender, receiver) = mpsc::channel::<io::Result<String>>();
    thread::spawn(move || {
        let mut text = String::new();
        _ = sender.send(stdout.read_to_string(&mut text).map(|_| text));
    });
    receiver.recv_timeout(deadline).map_err(|_| process.kill().and_then(|()| process.wait())).ok()
}
