//! The commands for the kill switch and the audit.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Shell;
use crate::app::Call;
use crate::audit::{self, witness};
use crate::env::Cx;
use crate::ledger::Door;
use crate::safety;

pub fn switch(shell: &Shell, turn: fn(Cx, Door) -> Result<()>) -> Result<()> {
    let status = shell.call(|Call { cx, door, .. }| turn(cx, door).and_then(|()| safety::status(cx.env, cx.db)))?;
    shell.out.print(&status, |status| format!("evolve is {status}."))
}

pub fn verify(shell: &Shell, tip: Option<&str>) -> Result<()> {
    ensure!(tip.is_none_or(|tip| tip.len() >= 8), "--tip needs at least 8 digits of the hash");
    let env = &shell.app.env;
    let verification = audit::verify(env, &*env.store.connect()?, tip)?;
    shell.out.print(&verification, |found| {
        let ledger = found.ok.then(|| format!("The ledger's {} records are intact. Tip: {}", found.records, found.tip));
        let files =
            found.changed_outside.iter().map(|path| format!("Changed outside the pipeline: {}", path.display()));
        ledger.into_iter().chain(found.problems.clone()).chain(files).collect::<Vec<_>>().join("\n")
    })?;
    ensure!(verification.ok, "{}", verification.problems.join("; "));
    Ok(())
}

pub fn prove(shell: &Shell, file: &Path) -> Result<()> {
    let proof = shell.call(|call| witness::prove(call.cx, file))?;
    shell.out.print(&proof, |proof| {
        format!(
            "Witnessed {} with SHA-256 {}\n{} steps to the root {}\nunder the tip {}",
            proof.witnessed.format("%F %T UTC"),
            proof.sha256,
            proof.steps.len(),
            proof.root,
            proof.tip
        )
    })?;
    ensure!(proof.included, "{} has changed since that witness", file.display());
    Ok(())
}
