//! Finds a model's files on disk, or downloads them from a Hugging Face hub. A cut-off download resumes.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_LENGTH, ETAG, RANGE};

use crate::env::Env;
use crate::text::{self, pattern};
use crate::{home, net, progress};

pub const POOLING: &str = "1_Pooling/config.json";
pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
/// Fetched last, so that a folder with it is complete.
pub const WEIGHTS: &str = "model.safetensors";

fn cache() -> Result<PathBuf> {
    let named =
        home::path_variable("HF_HOME").or_else(|| Some(home::path_variable("XDG_CACHE_HOME")?.join("huggingface")));
    named.map_or_else(|| Ok(home::user_home()?.join(".cache/huggingface")), Ok)
}

fn own_folder(model: &str) -> Result<PathBuf> {
    Ok(cache()?.join("evolve").join(model.replace('/', "--")))
}

/// The model as a folder of the user's, as our download, or as one by Hugging Face's own tools.
pub fn on_disk(model: &str) -> Result<Option<PathBuf>> {
    let folder = home::expand(Path::new(model));
    if !pattern!(r"^[A-Za-z0-9][A-Za-z0-9_.-]*/[A-Za-z0-9][A-Za-z0-9_.-]*$").is_match(model) {
        ensure!(folder.is_dir(), "`embedding.model` is neither a folder nor a hub name such as \"owner/model\"");
        return Ok(Some(folder));
    }
    let shared = cache()?.join("hub").join(format!("models--{}", model.replace('/', "--")));
    let snapshot =
        fs::read_to_string(shared.join("refs/main")).map(|commit| shared.join("snapshots").join(commit.trim()));
    let has = |folder: &PathBuf, names: &[&str]| names.iter().all(|name| folder.join(name).is_file());
    let own = Some(own_folder(model)?).filter(|folder| has(folder, &[CONFIG, TOKENIZER, WEIGHTS]));
    Ok(own.or(snapshot.ok().filter(|folder| has(folder, &[POOLING, CONFIG, TOKENIZER, WEIGHTS]))))
}

pub fn bytes_so_far(model: &str) -> u64 {
    let files = own_folder(model).into_iter().flat_map(fs::read_dir).flatten().flatten();
    files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
}

pub fn download(env: &Env, model: &str) -> Result<PathBuf> {
    let folder = own_folder(model)?;
    fs::create_dir_all(folder.join("1_Pooling"))?;
    // In the cache and not in the home, since several homes can share one cache.
    let lock = File::create(folder.join(".lock"))?;
    lock.lock()?;
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".to_owned());
    let client = net::client(&env.config())?.build()?;
    for name in [POOLING, CONFIG, TOKENIZER, WEIGHTS].into_iter().filter(|name| !folder.join(name).is_file()) {
        let url = format!("{}/{model}/resolve/main/{name}", hub.trim_end_matches('/'));
        net::block_on(fetch(&client, &url, &folder, name))?;
    }
    Ok(folder)
}

async fn fetch(client: &reqwest::Client, url: &str, folder: &Path, name: &str) -> Result<()> {
    let head = client.head(url).send().await.map_err(reqwest::Error::without_url)?;
    if name == POOLING && head.status() == StatusCode::NOT_FOUND {
        return Ok(());
    }
    let head = head.error_for_status().map_err(reqwest::Error::without_url)?;
    let header = |name| head.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let size: u64 = header(CONTENT_LENGTH).parse().unwrap_or(0);
    // Named by version, so that parts of two versions are never joined.
    let partial = folder.join(format!("{}.partial", text::key_of(&[name, header(ETAG)])));
    let mut file = File::options().append(true).create(true).open(&partial)?;
    let mut request = client.get(url);
    if (1..size).contains(&file.metadata()?.len()) {
        request = request.header(RANGE, format!("bytes={}-", file.metadata()?.len()));
    }
    let mut response =
        request.send().await.and_then(reqwest::Response::error_for_status).map_err(reqwest::Error::without_url)?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        file.set_len(0)?;
    }
    let bar = progress::bytes(&format!("Downloading {name}"), size).with_position(file.metadata()?.len());
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        file.write_all(&chunk)?;
        let tenth = |position: u64| position * 10 / size.max(1);
        let before = tenth(bar.position());
        bar.inc(chunk.len() as u64);
        if bar.is_hidden() && name == WEIGHTS && size > 0 && tenth(bar.position()) > before {
            tracing::info!("downloading the embedding model: {} of {} MB", bar.position() >> 20, size >> 20);
        }
    }
    bar.finish_and_clear();
    ensure!(size == 0 || file.metadata()?.len() == size, "{name} arrived incomplete");
    file.sync_all()?;
    Ok(fs::rename(partial, folder.join(name))?)
}
