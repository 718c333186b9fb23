//! Finds other programs, and runs them within limits.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

const MAX_ERROR_BYTES: u64 = 1 << 20;

pub fn find(name: &str) -> Option<PathBuf> {
    let search_path = env::var_os("PATH")?;
    // A relative entry would find a program in the repository under audit.
    let directories = env::split_paths(&search_path).filter(|directory| directory.is_absolute());
    directories.map(|directory| directory.join([name, env::consts::EXE_SUFFIX].concat())).find(|path| path.is_file())
}

pub struct Printed {
    pub status: ExitStatus,
    pub output: String,
    pub errors: String,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("cannot be run: {0}")]
    Io(#[from] io::Error),
    #[error("did not finish in {} seconds", .0.as_secs())]
    TooSlow(Duration),
    #[error("printed more than the limit of {} MiB", .0 >> 20)]
    TooLong(u64),
}

/// Runs a command to its end, or ends it once it has printed `limit` bytes or taken longer than `allowed`.
pub fn run(command: &mut Command, limit: u64, allowed: Duration) -> Result<Printed, RunError> {
    let mut process: Child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let start = Instant::now();
    let printed = collect(&mut process, limit, allowed);
    // Its arguments may hold credentials.
    tracing::debug!("{:?} ran for {:.0?}", command.get_program(), start.elapsed());
    if printed.is_err() {
        _ = process.kill().and_then(|()| process.wait());
    }
    printed
}

fn collect(process: &mut Child, limit: u64, allowed: Duration) -> Result<Printed, RunError> {
    let start = Instant::now();
    let pipes = [read(process.stdout.take(), limit), read(process.stderr.take(), MAX_ERROR_BYTES)];
    let text = |pipe: &Receiver<Result<String, RunError>>| {
        pipe.recv_timeout(allowed.saturating_sub(start.elapsed())).unwrap_or(Err(RunError::TooSlow(allowed)))
    };
    let (output, errors) = (text(&pipes[0])?, text(&pipes[1])?);
    // A process may close its output and live on.
    loop {
        match process.try_wait()? {
            Some(status) => return Ok(Printed { status, output, errors }),
            None if start.elapsed() > allowed => return Err(RunError::TooSlow(allowed)),
            None => thread::sleep(Duration::from_micros(200)),
        }
    }
}

fn read(pipe: Option<impl Read + Send + 'static>, limit: u64) -> Receiver<Result<String, RunError>> {
    let (sender, receiver) = mpsc::channel::<Result<String, RunError>>();
    thread::spawn(move || {
        let mut bytes: Vec<u8> = Vec::new();
        sender.send(match pipe.map_or(Ok(0), |pipe| pipe.take(limit + 1).read_to_end(&mut bytes)) {
            Ok(count) if count as u64 > limit => Err(RunError::TooLong(limit)),
            Ok(_) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) => Err(error.into()),
        })
    });
    receiver
}
