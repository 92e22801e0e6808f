//! Runs another program with no shell, a time limit that ends its whole process group, and bounded output.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

/// Bytes that are returned of each stream, from its end.
const KEPT_OUTPUT: u64 = 1 << 20;
/// A program that prints more is stopped.
const MOST_OUTPUT: u64 = 64 << 20;

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub took: Duration,
}

pub fn run(command: &mut Command, input: Stdio, limit: Duration) -> Result<Finished> {
    let program = command.get_program().to_string_lossy().into_owned();
    // Files, since a pipe would stay open for as long as any grandchild lives.
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let started = Instant::now();
    command.stdin(input).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0);
    let mut child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    let ended = loop {
        match child.try_wait()? {
            Some(status) => break Ok(status),
            None if started.elapsed() > limit => {
                break Err(format!("did not finish within {} seconds", limit.as_secs()));
            }
            None if stdout.metadata()?.len() + stderr.metadata()?.len() > MOST_OUTPUT => {
                break Err(format!("printed more than {} MiB", MOST_OUTPUT >> 20));
            }
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    let took = started.elapsed();
    // SAFETY: a plain system call, aimed at the group that was made for this child.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    child.wait()?;
    match ended {
        Ok(status) => Ok(Finished { status, stdout: end_of(&mut stdout)?, stderr: end_of(&mut stderr)?, took }),
        Err(why) => bail!("{program} {why}"),
    }
}

fn end_of(file: &mut std::fs::File) -> Result<String> {
    let mut bytes = Vec::new();
    file.seek(std::io::SeekFrom::Start(file.metadata()?.len().saturating_sub(KEPT_OUTPUT)))?;
    file.take(KEPT_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
