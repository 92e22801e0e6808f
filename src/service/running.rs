//! Which HTTP servers of this home are up. Each holds the OS lock of a file that says where it listens.

use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use evolve_base::choice::choice;
use evolve_store::files;
use evolve_store::home::Home;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

const FOLDER: &str = "servers";
const PATIENCE: Duration = Duration::from_secs(30);

choice!(Starter { Service = "service", Dashboard = "dashboard" });

#[derive(Debug, Serialize, Deserialize)]
pub struct Server {
    pub address: SocketAddr,
    pub pid: u32,
    /// `None` if it was started by hand.
    pub started_by: Option<Starter>,
}

impl Server {
    /// Where a browser on this machine finds it.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        format!("http://{address}")
    }
}

/// Lists this process as a server until the file is dropped or the process dies.
pub fn announce(home: &Home, address: SocketAddr, started_by: Option<Starter>) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(home.folder(FOLDER)?)?;
    file.as_file().lock()?;
    file.write_all(&serde_json::to_vec(&Server { address, pid: std::process::id(), started_by })?)?;
    Ok(file)
}

/// The service first, and the one that `evolve dashboard` started last.
pub fn servers(home: &Home) -> Result<Vec<Server>> {
    let mut servers: Vec<Server> = Vec::new();
    for entry in fs::read_dir(home.folder(FOLDER)?)? {
        let path = entry?.path();
        // A server may be starting or ending at this moment.
        let Ok(file) = File::open(&path) else { continue };
        let Ok(server) = serde_json::from_reader(&file) else { continue };
        match file.try_lock_shared() {
            Ok(()) => drop(fs::remove_file(&path)),
            Err(_) => servers.push(server),
        }
    }
    servers.sort_by_key(|server| match server.started_by {
        Some(Starter::Service) => 0,
        None => 1,
        Some(Starter::Dashboard) => 2,
    });
    Ok(servers)
}

pub fn started_by(home: &Home, starter: Starter) -> Result<Option<Server>> {
    Ok(servers(home)?.into_iter().find(|server| server.started_by == Some(starter)))
}

/// A server that is up, or else a new one in the background, and whether it is new.
pub fn find_or_start(home: &Home) -> Result<(Server, bool)> {
    let _only_starter = home.lock("start-server")?;
    if let Some(server) = servers(home)?.into_iter().next() {
        return Ok((server, false));
    }
    let log = home.append_to("dashboard.log").map(|_| home.path("dashboard.log"))?;
    // Any free port, so that it never stands in the way of the service or of `evolve serve`.
    let mut child = Command::new(std::env::current_exe()?)
        .args(["serve", "--http", "127.0.0.1:0", "--started-by", Starter::Dashboard.as_str()])
        .env("EVOLVE_HOME", home.path(""))
        .current_dir(home.path(""))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&log).with_context(|| format!("cannot write {}", log.display()))?)
        .process_group(0)
        .spawn()
        .context("cannot start the server")?;
    let server = wait_for(|| {
        ensure!(child.try_wait()?.is_none(), "the server ended: {}", files::lines(&files::read(&log)?).join(" "));
        started_by(home, Starter::Dashboard)
    })?;
    Ok((server.with_context(|| format!("the server did not come up; see {}", log.display()))?, true))
}

/// Ends the server that [`find_or_start`] started. False if there is none.
pub fn stop_started(home: &Home) -> Result<bool> {
    let Some(server) = started_by(home, Starter::Dashboard)? else { return Ok(false) };
    // SAFETY: a plain system call. The process holds its file's lock, so the id is still its own.
    unsafe { libc::kill(server.pid.try_into()?, libc::SIGTERM) };
    match wait_for(|| Ok(started_by(home, Starter::Dashboard)?.is_none().then_some(())))? {
        Some(()) => Ok(true),
        None => bail!("the server with process id {} did not stop", server.pid),
    }
}

/// `None` if `look` finds nothing in time.
pub(super) fn wait_for<T>(mut look: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
    let started = Instant::now();
    loop {
        match look()? {
            None if started.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(50)),
            found => return Ok(found),
        }
    }
}
