//! `evolve serve`.

use std::sync::Arc;

use anyhow::Result;
use evolve_store::ledger::Door;
use evolve_store::memory::daily;
use evolve_store::workspace::Workspace;

use super::Shell;
use crate::app::Caller;
use crate::doors::{mcp, web};
use crate::remote::Link;
use crate::schedule::keeper;
use crate::service::running::{self, Starter};

pub fn run(shell: Shell, http: Option<&str>, no_auth: bool, started_by: Option<Starter>) -> Result<()> {
    let folder = shell.place()?.folder().clone();
    let own_caller = || {
        if http.is_none() && Link::for_folder(&shell.app.store, &folder).is_some() {
            return Ok(Caller::local(Workspace::stand_in(&shell.app.store)?.id, Door::Mcp));
        }
        let ws = shell.workspace()?;
        if !shell.app.store.config().excludes(&ws.root)
            && let Err(error) = shell.app.store.with(&ws, |cx| daily::ensure(cx, cx.today()))
        {
            tracing::warn!("{error:#}");
        }
        anyhow::Ok(Caller::local(ws.id, Door::Mcp))
    };
    // With tokens, the folder that the server happens to start in is nobody's workspace.
    let caller = (http.is_none() || no_auth || shell.workspace.is_some()).then(own_caller).transpose()?;
    let app = Arc::new(shell.app);
    keeper::start(&app, crate::doors::buttons::telegram::poll)?;
    match (http, caller) {
        (None, Some(caller)) => mcp::stdio::serve(app, caller, folder),
        (address, caller) => {
            let announce = |bound| running::announce(&app.store.home, bound, started_by);
            let open_as = caller.filter(|_| no_auth);
            mcp::http::serve(app.clone(), address.unwrap_or_default(), open_as, web::routes(app.clone()), announce)
        }
    }
}
