//! Keeps a hook's events in a file while the database is busy.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use evolve_base::paths::Place;
use evolve_store::Store;
use evolve_store::workspace::Workspace;

use super::record::{self, Batch, Totals};

pub fn put(store: &Store, place: &Place, batch: &Batch) -> Result<()> {
    let folder = store.home.folder("spool")?;
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(&serde_json::to_vec(&(place, batch))?)?;
    file.persist(folder.join(format!("{:020}-{}.json", store.clock.now().timestamp_micros(), std::process::id())))?;
    Ok(())
}

/// Records up to `most` spooled batches, oldest first.
pub fn drain(store: &Store, most: usize, totals: &mut Totals) -> Result<()> {
    let listed = fs::read_dir(store.home.path("spool")).into_iter().flatten().flatten().map(|file| file.path());
    let mut paths: Vec<PathBuf> =
        listed.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let Some(_only_reader) = store.home.try_lock("spool")? else { return Ok(()) };
    paths.sort();
    for path in paths.iter().take(most).filter(|path| path.exists()) {
        match serde_json::from_slice::<(Place, Batch)>(&fs::read(path)?) {
            Ok((Place::Named(folder), _)) if !folder.is_dir() => {}
            Ok((place, batch)) => {
                store.with(&Workspace::of(store, &place)?, |cx| record::record(cx, &batch, totals))?
            }
            Err(error) => totals.problems.push(format!("dropped the unreadable {}: {error}", path.display())),
        }
        fs::remove_file(path)?;
    }
    Ok(())
}
