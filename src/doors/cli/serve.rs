//! `evolve serve`.

use std::sync::Arc;

use anyhow::Result;
use evolve_store::ledger::Door;
use evolve_store::memory::daily;

use super::Shell;
use crate::app::Caller;
use crate::change::skill::Reach;
use crate::doors::{mcp, web};
use crate::schedule::keeper;
use crate::service::running::{self, Starter};

pub fn run(shell: Shell, http: Option<&str>, no_auth: bool, started_by: Option<Starter>) -> Result<()> {
    let own_caller = || {
        let ws = shell.workspace()?;
        if !shell.app.store.config().excludes(&ws.root)
            && let Err(error) = shell.app.store.with(&ws, |cx| daily::ensure(cx, cx.today()))
        {
            tracing::warn!("{error:#}");
        }
        anyhow::Ok(Caller { workspace: ws.id, door: Door::Mcp, reach: Reach::Everywhere })
    };
    // With tokens, the folder that the server happens to start in is nobody's workspace.
    let caller = (http.is_none() || no_auth || shell.workspace.is_some()).then(own_caller).transpose()?;
    let app = Arc::new(shell.app);
    keeper::start(&app, crate::doors::buttons::telegram::poll)?;
    match (http, caller) {
        (None, Some(caller)) => mcp::stdio::serve(app, caller),
        (address, caller) => {
            let announce = |bound| running::announce(&app.store.home, bound, started_by);
            let open_as = caller.filter(|_| no_auth);
            mcp::http::serve(app.clone(), address.unwrap_or_default(), open_as, web::routes(app.clone()), announce)
        }
    }
}
