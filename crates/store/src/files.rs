//! Reads and writes the user's files without re-encoding a byte.
//!
//! A write appends, or replaces the file atomically. It is durable before it returns.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use evolve_base::file::stamp_of;
pub use evolve_base::file::{is_unchanged, read, stamp};
pub use evolve_base::lines::{as_next_block, line_end, lines, splice_lines};
use evolve_base::{paths, text};
use evolve_entries::markdown;

use crate::home::{Home, Lock};

/// How often a rewrite starts again because another program changed the file under it.
const ATTEMPTS: usize = 8;

const KEPT_JOURNAL: usize = 16 << 10;

/// Their bytes, then ours without a second title.
pub fn joined(path: &Path, theirs: &[u8], ours: &[u8]) -> Result<Vec<u8>> {
    if theirs.is_empty() || theirs == ours {
        return Ok(ours.to_vec());
    }
    let is_markdown = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    let text = str::from_utf8(ours).ok().filter(|_| is_markdown);
    ensure!(text.is_some(), "{} exists and only UTF-8 Markdown can be added to it; rename it first", path.display());
    let (ours, their_lines) = (lines(ours), lines(theirs));
    let has_title = ours.first().and_then(|line| markdown::heading(line)).is_some_and(|(level, _)| level == 1);
    let body = ours[usize::from(has_title && ours.first() == their_lines.first())..].join("\n");
    let body = body.trim_matches('\n');
    if body.is_empty() || their_lines.join("\n").trim_end().ends_with(&format!("\n{body}")) {
        return Ok(theirs.to_vec());
    }
    let apart = [markdown::literal_lines(&their_lines), markdown::literal_lines(&ours)].concat();
    ensure!(
        markdown::literal_lines(&[their_lines, ours].concat()) == apart,
        "{} ends inside a code fence or an HTML comment, which would hide what is added; close it first",
        path.display()
    );
    Ok([theirs, &as_next_block(theirs, &format!("{body}\n"))].concat())
}

/// A stamp for a file that was written just now. Its time is set back by a nanosecond, which no later write keeps.
fn seal(file: &File, length: u64) -> Option<String> {
    file.set_modified(file.metadata().ok()?.modified().ok()? - Duration::from_nanos(1)).ok()?;
    file.metadata().ok().filter(|metadata| metadata.len() == length).as_ref().map(stamp_of)
}

/// A file that no other `evolve` process can write while this value lives.
pub struct Locked {
    path: PathBuf,
    /// Doubles as the journal: it holds an append until that is on disk.
    lock: Lock,
    home: Home,
}

/// The file's stamps just before and after an append. There is none after if another program appended too.
pub struct Appended {
    pub before: String,
    pub after: Option<String>,
    start: u64,
}

impl Locked {
    pub fn open(home: &Home, path: &Path) -> Result<Self> {
        let path = paths::resolve(path);
        let lock = home.lock(&format!("file-{}", text::key_of(&[&path.to_string_lossy()])))?;
        let locked = Self { path, lock, home: home.clone() };
        locked.finish_torn_append().with_context(|| locked.cannot_write())?;
        Ok(locked)
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        read(&self.path)
    }

    /// The file's last few bytes, which are all that [`as_next_block`] needs of a file that ends in a line end.
    pub fn ending(&self) -> Result<Vec<u8>> {
        let mut file = File::open(&self.path)?;
        let length = file.metadata()?.len();
        Ok(tail(&mut file, length.saturating_sub(4))?)
    }

    fn append(&self, bytes: &[u8]) -> Result<Appended> {
        self.check_writable(&self.path)?;
        self.journalled_append(bytes).with_context(|| self.cannot_write())
    }

    /// Appends without reading the file, and cuts the bytes off again if `confirm` fails.
    pub fn append_and<T>(&self, bytes: &[u8], confirm: impl FnOnce(&Appended) -> Result<T>) -> Result<T> {
        let appended = self.append(bytes)?;
        confirm(&appended).or_else(|error| {
            let cut_off = || {
                let mut file = File::options().read(true).write(true).open(&self.path)?;
                if tail(&mut file, appended.start)? == bytes { file.set_len(appended.start) } else { Ok(()) }
            };
            cut_off().with_context(|| format!("{error:#}; {} keeps the change", self.path.display()))?;
            Err(error)
        })
    }

    /// Replaces the content by what `change` makes of it. `change` may run more than once.
    pub fn rewrite(&self, mut change: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let old = self.read()?;
            let new = change(&old)?;
            if new == old {
                return Ok(());
            }
            if let Some(added) = new.strip_prefix(old.as_slice()) {
                return self.append(added).map(drop);
            }
            self.check_writable(&self.path)?;
            self.check_writable(self.folder())?;
            if self.swap(&old, &new).with_context(|| self.cannot_write())? {
                return Ok(());
            }
        }
        bail!("another program keeps changing {}; try again", self.path.display())
    }

    /// Like [`Self::rewrite`], but the old content comes back if `confirm` fails, as it does on a full disk.
    pub fn rewrite_and<T>(
        &self,
        mut change: impl FnMut(&[u8]) -> Result<Vec<u8>>,
        confirm: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        // While the replaced file is open its blocks stay taken, which keeps room for going back.
        let reserve = self.path.is_file().then(|| File::open(&self.path));
        self.rewrite(|now| {
            (old, new) = (now.to_vec(), change(now)?);
            Ok(new.clone())
        })?;
        confirm().or_else(|error| {
            drop(reserve);
            let put_back = || match self.read()? {
                // Cutting an append off needs no room.
                now if now == new && new.starts_with(&old) => {
                    Ok(File::options().write(true).open(&self.path)?.set_len(old.len() as u64)?)
                }
                _ => self.rewrite(|now| Ok(if now == new { &old } else { now }.to_vec())),
            };
            put_back().with_context(|| format!("{error:#}; {} keeps the change", self.path.display()))?;
            Err(error)
        })
    }

    pub fn remove(&self) -> Result<()> {
        fs::remove_file(&self.path).and_then(|()| self.sync_folder()).with_context(|| self.cannot_write())
    }

    /// A rename would get around a read-only mode, so the mode is checked and not just tried.
    fn check_writable(&self, place: &Path) -> Result<()> {
        let nearest = place.ancestors().find_map(|path| Some((path, fs::metadata(path).ok()?)));
        match nearest {
            Some((path, metadata)) if metadata.permissions().readonly() => {
                bail!("cannot write {}: {} is read-only", self.path.display(), path.display())
            }
            _ => Ok(()),
        }
    }

    fn open_to_append(&self) -> std::io::Result<File> {
        let mut options = File::options();
        if !self.path.exists() {
            let mode = if self.home.holds(&self.path) { 0o700 } else { 0o777 };
            fs::DirBuilder::new().recursive(true).mode(mode).create(self.folder())?;
            options.create(true).mode(mode & 0o666);
        }
        options.read(true).append(true).open(&self.path)
    }

    fn journalled_append(&self, bytes: &[u8]) -> std::io::Result<Appended> {
        let mut file = self.open_to_append()?;
        let start = file.metadata()?.len();
        let journal = &self.lock.0;
        let record = journal_of(&self.path, start, bytes);
        journal.write_all_at(&record, 0)?;
        journal.sync_data()?;
        let before = stamp_of(&file.metadata()?);
        let written = file.write_all(bytes).and_then(|()| {
            let after = seal(&file, start + bytes.len() as u64);
            file.sync_data().map(|()| Appended { before, after, start })
        });
        if written.is_err() && bytes.starts_with(&tail(&mut file, start)?) {
            file.set_len(start)?;
        }
        // A journal that keeps its length is synced without the filesystem's own, which takes half as long.
        if record.len() <= KEPT_JOURNAL {
            journal.write_all_at(&vec![0; record.len()], 0)
        } else {
            journal.set_len(0)
        }?;
        if start == 0 {
            self.sync_folder()?;
        }
        written
    }

    fn finish_torn_append(&self) -> std::io::Result<()> {
        let journal = tail(&mut &self.lock.0, 0)?;
        if journal.iter().all(|byte| *byte == 0) {
            return Ok(());
        }
        if let Some((_, start, bytes)) = read_journal(&journal)
            && let Ok(mut file) = File::options().read(true).append(true).open(&self.path)
        {
            let written = tail(&mut file, start)?;
            if let Some(missing) = bytes.strip_prefix(written.as_slice()).filter(|_| !written.is_empty()) {
                file.write_all(missing)?;
                file.sync_data()?;
            }
        }
        self.lock.0.set_len(0)
    }

    /// False if the file no longer holds `old`: other programs do not take our lock.
    fn swap(&self, old: &[u8], new: &[u8]) -> std::io::Result<bool> {
        let mut replaced = File::open(&self.path)?;
        let metadata = replaced.metadata()?;
        // One may be left from a process that was killed here.
        let _ = fs::remove_file(self.folder().join(self.draft_name()));
        let mut replacement =
            tempfile::Builder::new().prefix(&self.draft_name()).rand_bytes(0).tempfile_in(self.folder())?;
        replacement.write_all(new)?;
        // Only root may hand a file to another owner, and anyone else's is already right.
        let _ = std::os::unix::fs::fchown(replacement.as_file(), Some(metadata.uid()), Some(metadata.gid()));
        replacement.as_file().set_permissions(metadata.permissions())?;
        replacement.as_file().sync_all()?;
        if fs::read(&self.path)? != old {
            return Ok(false);
        }
        replacement.persist(&self.path)?;
        self.sync_folder()?;
        let appended_meanwhile = tail(&mut replaced, old.len() as u64)?;
        if !appended_meanwhile.is_empty() {
            self.journalled_append(&appended_meanwhile)?;
        }
        Ok(true)
    }

    fn draft_name(&self) -> String {
        format!(".evolve-{}.tmp", &text::key_of(&[&self.path.to_string_lossy()])[..8])
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn sync_folder(&self) -> std::io::Result<()> {
        File::open(self.folder())?.sync_all()
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

/// A hash of the rest, the offset, the path and a NUL, then the bytes that are being appended.
fn journal_of(path: &Path, start: u64, bytes: &[u8]) -> Vec<u8> {
    let body = [&start.to_le_bytes(), path.as_os_str().as_bytes(), b"\0", bytes].concat();
    [text::sha256(&body).into_bytes(), body].concat()
}

/// `None` if the journal itself is torn, in which case the file was not touched yet. Zeros may follow it.
fn read_journal(journal: &[u8]) -> Option<(&Path, u64, &[u8])> {
    let journal = &journal[..=journal.iter().rposition(|byte| *byte != 0)?];
    let (_, body) = journal.split_at_checked(64).filter(|(hash, body)| *hash == text::sha256(body).as_bytes())?;
    let (start, rest) = body.split_first_chunk::<8>()?;
    let end_of_path = rest.iter().position(|byte| *byte == 0)?;
    Some((Path::new(OsStr::from_bytes(&rest[..end_of_path])), u64::from_le_bytes(*start), &rest[end_of_path + 1..]))
}

/// Completes every append that a killed process left unfinished.
pub fn finish_torn_appends(home: &Home) -> Result<()> {
    let locks = fs::read_dir(home.path("locks")).into_iter().flatten().flatten();
    for lock in locks.filter(|lock| lock.metadata().is_ok_and(|metadata| metadata.len() > 0)) {
        if let Some((path, ..)) = read_journal(&fs::read(lock.path())?) {
            Locked::open(home, path)?;
        }
    }
    Ok(())
}

fn tail(file: &mut (impl Read + Seek), start: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scratch(content: &str) -> Result<(tempfile::TempDir, Home, PathBuf)> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("notes.md");
        fs::write(&path, content)?;
        let home = Home::at(folder.path().join("home"));
        Ok((folder, home, path))
    }

    #[test]
    fn the_next_start_finishes_a_torn_append() -> Result<()> {
        let (_folder, home, path) = scratch("old\nne")?;
        let journal = [journal_of(&path, 4, b"new\n"), vec![0; 100]].concat();
        Locked::open(&home, &path)?.lock.0.write_all_at(&journal, 0)?;
        finish_torn_appends(&home)?;
        assert_eq!(read(&path)?, b"old\nnew\n");
        Ok(())
    }

    #[test]
    fn a_rewrite_keeps_what_another_program_appends_meanwhile() -> Result<()> {
        let (_folder, home, path) = scratch("a\n")?;
        Locked::open(&home, &path)?.rewrite(|old| {
            if old == b"a\n" {
                fs::write(&path, "a\ntheirs\n")?;
            }
            Ok(splice_lines(old, 0..1, &["ours".into()]))
        })?;
        assert_eq!(fs::read_to_string(&path)?, "ours\ntheirs\n");
        Ok(())
    }
}
