//! Finds a model's files on disk, or downloads them from a Hugging Face hub. A cut-off download resumes.

use std::fs::{self, File};
use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use evolve_base::text::{self, pattern};
use evolve_base::{file, paths};
use indicatif::ProgressBar;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_LENGTH, ETAG, RANGE};
use sha2::{Digest, Sha256};

pub const POOLING: &str = "1_Pooling/config.json";
pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
/// Fetched last, so that a folder with it is complete.
pub const WEIGHTS: &str = "model.safetensors";

const FILES: [&str; 4] = [POOLING, CONFIG, TOKENIZER, WEIGHTS];
/// Before each further try of a download whose connection broke off.
const PAUSES_MS: [u64; 3] = [100, 400, 1_500];

pub const PINNED_MODEL: &str = "ibm-granite/granite-embedding-107m-multilingual";
/// Its commit, and the SHA-256 of each of [`FILES`] in it.
const PINNED: (&str, [&str; 4]) = (
    "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    [
        "7fae3727656cff4a760964a58f1e4b31695c97c75d2e26346df32a87d494bbca",
        "aa3b6a5d1d6efeacdb844fb8ba773556463af2195003ad5e70a6f014d11be9cf",
        "7fc9e475f2ac473f070052d92b0c46ec2b91d9cd672935feb6fd837a65d33f78",
        "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283",
    ],
);

fn pin(model: &str) -> Option<(&'static str, [&'static str; 4])> {
    (model == PINNED_MODEL).then_some(PINNED)
}

fn hf_home() -> Result<PathBuf> {
    let named =
        paths::path_variable("HF_HOME").or_else(|| Some(paths::path_variable("XDG_CACHE_HOME")?.join("huggingface")));
    named.map_or_else(|| Ok(paths::user_home()?.join(".cache/huggingface")), Ok)
}

fn named_cache() -> Option<PathBuf> {
    paths::path_variable("HF_HUB_CACHE").or_else(|| paths::path_variable("HUGGINGFACE_HUB_CACHE"))
}

fn own_folder(model: &str) -> Result<PathBuf> {
    Ok(named_cache().map_or_else(hf_home, Ok)?.join("evolve").join(model.replace('/', "--")))
}

fn token() -> Option<String> {
    let saved = || {
        fs::read_to_string(paths::path_variable("HF_TOKEN_PATH").or_else(|| Some(hf_home().ok()?.join("token")))?).ok()
    };
    let token =
        ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"].iter().find_map(|name| std::env::var(name).ok()).or_else(saved)?;
    text::non_empty(token.trim()).filter(|_| !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
}

fn is_on(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| text::among("1 on yes true", &value.to_lowercase()))
}

pub fn is_a_name(model: &str) -> bool {
    pattern!(r"^[A-Za-z0-9][A-Za-z0-9_.-]*/[A-Za-z0-9][A-Za-z0-9_.-]*$").is_match(model)
}

/// The model as a folder of the user's, as our download, or as one by Hugging Face's own tools.
pub fn on_disk(model: &str) -> Result<Option<PathBuf>> {
    let folder = paths::expand(Path::new(model));
    if !is_a_name(model) {
        ensure!(folder.is_dir(), "`embedding.model` is neither a folder nor a hub name such as \"owner/model\"");
        return Ok(Some(folder));
    }
    let name = model.replace('/', "--");
    let shared =
        named_cache().map_or_else(|| hf_home().map(|home| home.join("hub")), Ok)?.join(format!("models--{name}"));
    let commits =
        pin(model).map(|(commit, _)| commit.to_owned()).into_iter().chain(fs::read_to_string(shared.join("refs/main")));
    let snapshots = commits
        .map(|commit| shared.join("snapshots").join(commit.trim()))
        .filter(|folder| folder.join(POOLING).is_file());
    let mut folders = [own_folder(model)?, hf_home()?.join("evolve").join(&name)].into_iter().chain(snapshots);
    Ok(folders.find(|folder| [CONFIG, TOKENIZER, WEIGHTS].iter().all(|name| folder.join(name).is_file())))
}

fn sha256_of(path: &Path) -> Result<String> {
    let (mut file, mut hash) = (std::io::BufReader::with_capacity(1 << 20, File::open(path)?), Sha256::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        hash.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(hex::encode(hash.finalize()))
}

fn is_a_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The pinned checksum, else the one from our download, else the one by which Hugging Face's tools name a large file.
fn expected(model: &str, folder: &Path, at: usize) -> Option<String> {
    let file = folder.join(FILES[at]);
    let blob = || Some(file.read_link().ok()?.file_name()?.to_str()?.to_owned());
    pin(model)
        .map(|(_, sums)| sums[at].to_owned())
        .or_else(|| fs::read_to_string(file.with_added_extension("sha256")).ok())
        .or_else(blob)
        .filter(|sum| is_a_sha256(sum))
}

/// The model's files that do not have their checksum. One that has not changed since it passed is read again only if `thorough`.
pub fn damaged(model: &str, folder: &Path, thorough: bool) -> Vec<PathBuf> {
    let is_damaged = |at: &usize| {
        let Some(expected) = expected(model, folder, *at) else { return false };
        let file = folder.join(FILES[*at]);
        let Ok(note) = own_folder(model)
            .map(|own| own.join(format!(".passed-{}", text::key_of(&[&file.to_string_lossy(), &expected]))))
        else {
            return true;
        };
        if !thorough && fs::read_to_string(&note).is_ok_and(|stamp| file::is_unchanged(&file, &stamp)) {
            return false;
        }
        let (stamp, passes) = (file::stamp(&file), sha256_of(&file).is_ok_and(|sum| sum == expected));
        // In a cache that cannot be written, it is read each time.
        let _ = note
            .parent()
            .map(fs::create_dir_all)
            .map(|_| fs::write(&note, stamp.filter(|_| passes).unwrap_or_default()));
        !passes
    };
    (0..FILES.len()).filter(is_damaged).map(|at| folder.join(FILES[at])).collect()
}

pub fn bytes_so_far(model: &str) -> u64 {
    let files = own_folder(model).into_iter().flat_map(fs::read_dir).flatten().flatten();
    files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
}

/// Makes the bar for a file, from its label and its size.
pub type NewBar = fn(&str, u64) -> ProgressBar;

pub async fn download(client: reqwest::ClientBuilder, model: &str, new_bar: NewBar) -> Result<PathBuf> {
    ensure!(!is_on("HF_HUB_OFFLINE") && !is_on("TRANSFORMERS_OFFLINE"), "HF_HUB_OFFLINE forbids it");
    let folder = own_folder(model)?;
    fs::create_dir_all(folder.join("1_Pooling"))?;
    // In the cache and not in the home, since several homes can share one cache.
    let lock = File::create(folder.join(".lock"))?;
    lock.lock()?;
    let hub = std::env::var("HF_ENDPOINT")
        .ok()
        .and_then(|hub| text::non_empty(&hub))
        .unwrap_or_else(|| "https://huggingface.co".to_owned());
    let mut headers = reqwest::header::HeaderMap::new();
    // The default model is public, so a mirror is not given the token for it.
    if let Some(token) = token().filter(|_| pin(model).is_none() || std::env::var_os("HF_TOKEN").is_some()) {
        headers.insert(
            reqwest::header::AUTHORIZATION,
            format!("Bearer {token}").parse().ok().context("the Hugging Face token is not usable")?,
        );
    }
    // A kept connection can be closed by the server just as it is used again, and these few requests gain nothing by it.
    let client = client.default_headers(headers).pool_max_idle_per_host(0).build()?;
    let damaged = damaged(model, &folder, false);
    for (at, name) in FILES
        .into_iter()
        .enumerate()
        .filter(|(_, name)| !folder.join(name).is_file() || damaged.contains(&folder.join(name)))
    {
        let url = format!(
            "{}/{model}/resolve/{}/{name}",
            hub.trim_end_matches('/'),
            pin(model).map_or("main", |(commit, _)| commit)
        );
        let mut pauses = PAUSES_MS.into_iter();
        while let Err(error) = fetch(&client, &url, &folder, name, pin(model).map(|(_, sums)| sums[at]), new_bar).await
        {
            let broke_off = |cause: &reqwest::Error| !(cause.is_connect() || cause.is_status() || cause.is_timeout());
            match pauses.next().filter(|_| error.downcast_ref().is_some_and(broke_off)) {
                Some(pause) => tokio::time::sleep(std::time::Duration::from_millis(pause)).await,
                None => return Err(error),
            }
        }
    }
    Ok(folder)
}

async fn fetch(
    client: &reqwest::Client,
    url: &str,
    folder: &Path,
    name: &str,
    pinned: Option<&str>,
    new_bar: NewBar,
) -> Result<()> {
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
    let bar = new_bar(&format!("Downloading {name}"), size).with_position(file.metadata()?.len());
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
    let sum = sha256_of(&partial)?;
    if pinned.is_some_and(|pinned| pinned != sum) {
        fs::remove_file(&partial)?;
        anyhow::bail!("{name} arrived with the wrong checksum");
    }
    fs::write(folder.join(name).with_added_extension("sha256"), sum)?;
    Ok(fs::rename(partial, folder.join(name))?)
}
