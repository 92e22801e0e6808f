//! `evolve service` and `evolve dashboard`.

use anyhow::Result;
use evolve_base::paths;
use evolve_store::access::passes;
use serde_json::json;

use super::Shell;
use super::args::ServiceAction;
use crate::doors::web;
use crate::service::{self, Service, State, Status, running};

pub fn service(shell: &Shell, action: ServiceAction) -> Result<()> {
    let service = Service::of(&shell.app.store.home)?;
    match action {
        ServiceAction::Install { http } => {
            register_named_workspace(shell)?;
            service.install(http)?;
            for name in service::withheld_variables(&shell.app.store.config()) {
                eprintln!("evolve: the service does not get {name}; put its value into config.toml if it needs it");
            }
        }
        ServiceAction::Start => service.start()?,
        ServiceAction::Stop => service.stop()?,
        ServiceAction::Uninstall => service.uninstall()?,
        ServiceAction::Status => {}
    }
    shell.out.print(&service.status()?, |Status { manager, file, state, url, log }| {
        let headline = match (state, url) {
            (State::NotInstalled, _) => return "Not installed. `evolve service install` sets it up.".to_owned(),
            (State::Running, Some(url)) => {
                format!("Running under {manager} at {url}. `evolve dashboard` signs you in.")
            }
            (State::Running, None) => format!("Running under {manager}, but not listening for this EVOLVE_HOME."),
            (State::Stopped, _) => "Stopped. `evolve service start` starts it.".to_owned(),
            (State::Failing, _) => format!("Failing under {manager}. The log says why."),
        };
        format!("{headline}\nDefinition: {}\nLog: {log}", file.display())
    })
}

pub fn dashboard(shell: &Shell, stop: bool) -> Result<()> {
    let store = &shell.app.store;
    if stop {
        let stopped = running::stop_started(&store.home)?;
        return shell.out.print(&json!({"stopped": stopped}), |_| {
            if stopped { "Stopped." } else { "No server that this command started is running." }.to_owned()
        });
    }
    register_named_workspace(shell)?;
    let (server, started) = running::find_or_start(&store.home)?;
    let url = web::sign_in_link(&server.url(), &passes::invite(store)?);
    shell.out.print(&json!({"url": url, "started": started, "pid": server.pid}), |_| {
        let note = if started { "\nThe server runs in the background until `evolve dashboard --stop`." } else { "" };
        format!("{url}\nThis link signs in one browser, within {} minutes.{note}", passes::LINK_LIFE.num_minutes())
    })
}

/// The folder that these commands happen to run in is not made a workspace.
fn register_named_workspace(shell: &Shell) -> Result<()> {
    if shell.workspace.is_some() || paths::path_variable("EVOLVE_WORKSPACE").is_some() {
        shell.workspace()?;
    }
    Ok(())
}
