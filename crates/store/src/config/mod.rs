//! `config.toml`: every key is optional, and a wrong one is an error that names it.

pub mod fallback;
mod sharing;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use chrono_tz::Tz;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use evolve_base::choice::choice;
use evolve_base::paths;
use evolve_base::text::{self, pattern};
use evolve_learn::redact;
use serde::Deserialize;

pub use sharing::{Hub, Journal, Server};

use crate::files;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub timezone: Option<Zone>,
    pub language: Option<Language>,
    pub proxy: Option<String>,
    pub exclude: Vec<PathBuf>,
    pub schedule: Schedule,
    pub telegram: Telegram,
    pub feishu: Feishu,
    pub embedding: Embedding,
    pub models: Vec<Model>,
    pub evolution: Evolution,
    pub observe: Observe,
    pub safety: Safety,
    pub http: Http,
    pub server: Server,
    pub hub: Hub,
    pub journal: Journal,
    pub workspaces: Vec<WorkspaceSettings>,
}

choice!(Language { En = "en", Zh = "zh" });

impl Language {
    /// Such as "2 calls". `english` takes a plain s.
    pub fn count(self, count: usize, english: &str, chinese: &str) -> String {
        self.pick(format!("{count} {english}{}", if count == 1 { "" } else { "s" }), format!("{count} {chinese}"))
    }

    /// The wording for this language.
    pub fn pick<T>(self, english: T, chinese: T) -> T {
        match self {
            Self::En => english,
            Self::Zh => chinese,
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Zone(pub Tz);

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
            .map(Self)
            .map_err(|_| format!("{name:?} is not a time zone; use an IANA name such as \"Asia/Shanghai\""))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Schedule {
    pub review: Option<When>,
    pub reflect: Option<When>,
    pub proposals: Option<When>,
    pub slow_loop: Option<When>,
    pub sync: Option<When>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct When(pub Option<Cron>);

impl TryFrom<String> for When {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if source.eq_ignore_ascii_case("off") {
            return Ok(Self(None));
        }
        // `All` runs a skipped local time at the next valid instant, and a repeated one once.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::All).build();
        let cron =
            parser.parse(&source).map_err(|error| format!("{error}; use cron such as \"0 23 * * *\", or \"off\""))?;
        Ok(Self(Some(cron)))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Telegram {
    token: Option<String>,
    pub chat_id: Option<ChatId>,
    /// A topic of a forum group.
    pub topic_id: Option<NonZeroU32>,
    pub api_url: Option<String>,
    pub approvals: bool,
    pub allowed_users: Vec<i64>,
}

impl Telegram {
    pub fn token(&self) -> Option<String> {
        let tokens = [std::env::var("EVOLVE_TELEGRAM_TOKEN").ok(), self.token.clone()];
        tokens.into_iter().flatten().map(|token| token.trim().to_owned()).find(|token| !token.is_empty())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Feishu {
    /// A custom bot, which can only send.
    pub webhook: Option<String>,
    pub webhook_secret: Option<String>,
    pub app_id: Option<String>,
    pub app_secret: Option<String>,
    pub chat_id: Option<String>,
    pub api_url: Option<String>,
    /// Turns the callback on.
    pub verification_token: Option<String>,
    pub encrypt_key: Option<String>,
    pub allowed_users: Vec<String>,
}

impl Feishu {
    fn check(&self) -> Result<()> {
        let app = [("app_id", &self.app_id), ("app_secret", &self.app_secret), ("chat_id", &self.chat_id)];
        let callback = [("verification_token", &self.verification_token), ("encrypt_key", &self.encrypt_key)];
        for (key, value) in app.iter().chain(&callback).chain([&("webhook_secret", &self.webhook_secret)]) {
            ensure!(
                value.as_ref().is_none_or(|value| !value.trim().is_empty()),
                "key `feishu.{key}` is empty; fill it in or remove it"
            );
        }
        let has_app = app.iter().chain(&callback).any(|(_, value)| value.is_some());
        for (key, value) in app {
            ensure!(
                !has_app || value.is_some(),
                "key `feishu.{key}` is needed: an app bot has `app_id`, `app_secret` and `chat_id`"
            );
        }
        ensure!(
            self.webhook.is_some() || self.webhook_secret.is_none(),
            "key `feishu.webhook` is needed with `webhook_secret`"
        );
        Ok(())
    }
}

choice!(Channel { Telegram = "telegram", Feishu = "feishu", FeishuWebhook = "feishu_webhook" });

/// A place where the owner reads. A webhook's address is a secret, so its `id` is empty.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Chat {
    pub channel: Channel,
    /// With a topic, `GROUP/TOPIC`.
    pub id: String,
}

impl Chat {
    /// Topic 1 is the group's general one, which Telegram does not take by number.
    pub fn in_telegram(group: &str, topic: Option<u32>) -> Self {
        let id = topic.filter(|topic| *topic > 1).map_or_else(|| group.to_owned(), |topic| format!("{group}/{topic}"));
        Self { channel: Channel::Telegram, id }
    }

    /// Its id without a topic.
    pub fn group(&self) -> &str {
        text::before(&self.id, "/")
    }

    pub fn topic(&self) -> Option<u32> {
        self.id.split_once('/')?.1.parse().ok()
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct ChatId(pub String);

impl TryFrom<toml::Value> for ChatId {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let written = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        let is_a_name =
            written.strip_prefix('@').is_some_and(|name| !name.is_empty() && name.chars().all(text::is_word_char));
        if is_a_name || text::is_number(written.strip_prefix('-').unwrap_or(&written)) {
            return Ok(Self(written));
        }
        Err(match pattern!("^[A-Za-z:]+:(-?[0-9]+)").captures(&written) {
            Some(found) => {
                format!("Telegram does not know the prefix in {written:?}; write just the number: {}", &found[1])
            }
            None => "write the chat's number, such as 1001 or -1001234567890, or a channel's \"@name\"".to_owned(),
        })
    }
}

choice!(Provider { Local = "local", Openai = "openai", None = "none" });

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Embedding {
    pub provider: Provider,
    pub model: String,
    pub base_url: Option<String>,
    pub api_key: Option<String>,
    /// From so many items of one kind in a workspace, LanceDB's index searches them.
    pub index_from: usize,
}

impl Default for Embedding {
    fn default() -> Self {
        let model = "ibm-granite/granite-embedding-107m-multilingual".to_owned();
        Self { provider: Provider::Local, model, base_url: None, api_key: None, index_from: 200_000 }
    }
}

choice!(ModelProvider { Openai = "openai", Anthropic = "anthropic", ClaudeCli = "claude-cli" });
choice!(Dialect { Generic = "generic", Openai = "openai", Ollama = "ollama", Zhipu = "zhipu" });
choice!(Task { Reflect = "reflect", Draft = "draft", Lessons = "lessons", Evaluate = "evaluate" });

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub provider: ModelProvider,
    pub base_url: Option<String>,
    pub model: Option<String>,
    api_key: Option<String>,
    pub api_key_env: Option<String>,
    /// Of an OpenAI-compatible server whose address does not tell.
    dialect: Option<Dialect>,
    /// Empty for every task.
    #[serde(default)]
    pub tasks: Vec<Task>,
    context_tokens: Option<u32>,
    output_tokens: Option<u32>,
    #[serde(default = "default_to::<300>")]
    pub timeout_s: u32,
    #[serde(default = "default_to::<300_000>")]
    pub daily_tokens: u32,
}

fn default_to<const VALUE: u32>() -> u32 {
    VALUE
}

impl Model {
    pub fn name(&self) -> String {
        self.model.clone().unwrap_or_else(|| self.provider.to_string())
    }

    pub fn key(&self) -> Option<String> {
        let keys = [self.api_key_env.as_ref().and_then(|name| std::env::var(name).ok()), self.api_key.clone()];
        keys.into_iter().flatten().map(|key| key.trim().to_owned()).find(|key| !key.is_empty())
    }

    /// The address without the route.
    pub fn base(&self) -> &str {
        self.base_url.as_deref().unwrap_or_default().trim_end_matches('/').trim_end_matches("/chat/completions")
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect.unwrap_or_else(|| match url::Url::parse(self.base()) {
            Ok(url) if url.host_str() == Some("api.openai.com") => Dialect::Openai,
            Ok(url) if url.path().ends_with("/paas/v4") => Dialect::Zhipu,
            Ok(url) if url.port() == Some(11434) => Dialect::Ollama,
            _ => Dialect::Generic,
        })
    }

    /// Ollama has 4,096 by default, and silently cuts a longer prompt.
    pub fn context_tokens(&self) -> u32 {
        let may_be_local = self.provider == ModelProvider::Openai && self.dialect() != Dialect::Openai;
        self.context_tokens.unwrap_or(if may_be_local { 4_096 } else { 32_000 })
    }

    pub fn output_tokens(&self) -> u32 {
        self.output_tokens.unwrap_or((self.context_tokens() / 4).min(8_000))
    }

    pub fn timeout(&self) -> std::time::Duration {
        std::time::Duration::from_secs(self.timeout_s.into())
    }

    fn check(&self, at: usize) -> Result<()> {
        let key = |name: &str| format!("key `models[{at}].{name}`");
        let is_url = |url: &String| url::Url::parse(url).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        ensure!(
            self.base_url.as_ref().map_or(self.provider != ModelProvider::Openai, is_url),
            "{} must be a URL such as \"http://localhost:11434/v1\"",
            key("base_url")
        );
        ensure!(
            self.model.as_ref().map_or(self.provider == ModelProvider::ClaudeCli, |name| !name.trim().is_empty()),
            "{} must name a model, such as \"qwen3:32b\"",
            key("model")
        );
        let context = self.context_tokens();
        ensure!((2_048..=2_000_000).contains(&context), "{} must be from 2048 to 2000000", key("context_tokens"));
        ensure!(
            (16..=context / 2).contains(&self.output_tokens()),
            "{} must be from 16 to half of `context_tokens`, which is {context}",
            key("output_tokens")
        );
        ensure!((1..=3_600).contains(&self.timeout_s), "{} must be from 1 to 3600", key("timeout_s"));
        Ok(())
    }
}

choice!(Strategy { Adaptive = "adaptive", Balanced = "balanced", Innovate = "innovate", Harden = "harden", RepairOnly = "repair-only" });

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evolution {
    pub strategy: Option<Strategy>,
    /// The name that a capsule's conditions can ask for.
    pub environment: Option<String>,
    pub skill_roots: Vec<PathBuf>,
    /// A command line. The path of a copy of the skill is added.
    pub evaluator: Option<String>,
    pub evaluator_runs: usize,
    pub write_claude_md: bool,
    pub instructions_budget: usize,
    pub cards_per_day: u32,
}

impl Default for Evolution {
    fn default() -> Self {
        Self {
            strategy: None,
            environment: None,
            skill_roots: Vec::new(),
            evaluator: None,
            evaluator_runs: 5,
            write_claude_md: false,
            instructions_budget: 2_000,
            cards_per_day: 5,
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Observe {
    pub retention_days: u16,
    pub recall_chars: usize,
    /// The share of contexts that get no lessons ahead of time, so that their effect can be measured.
    pub holdout: f64,
}

impl Default for Observe {
    fn default() -> Self {
        Self { retention_days: 90, recall_chars: 1_500, holdout: 0.0 }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Safety {
    /// Files and folders, relative to a workspace or absolute.
    pub protected: Vec<PathBuf>,
    pub git: bool,
    pub memory_mb: u32,
    pub validation_programs: Vec<String>,
}

impl Default for Safety {
    fn default() -> Self {
        let programs = ["node", "npm", "npx", "python3", "pytest", "cargo", "grep", "test"];
        Self {
            protected: Vec::new(),
            git: false,
            memory_mb: 2_048,
            validation_programs: programs.map(String::from).into(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceSettings {
    pub path: PathBuf,
    pub name: Option<String>,
    pub timezone: Option<Zone>,
    pub language: Option<Language>,
    #[serde(default)]
    pub schedule: Schedule,
    #[serde(alias = "chat")]
    pub chat_id: Option<ChatId>,
    pub topic_id: Option<NonZeroU32>,
}

impl Config {
    /// With the text that it was read from.
    pub fn load(path: &Path) -> Result<(Self, String)> {
        ensure!(path.exists() || !path.is_symlink(), "{} is a link to a file that is gone", path.display());
        let source = String::from_utf8_lossy(&files::read(path)?).into_owned();
        let config = Self::parse(&source)
            .map_err(|error| anyhow!("{}: {}", path.display(), redact::mask(&error.to_string())))?;
        Ok((config, source))
    }

    /// The parser's own report quotes the source line, which may hold a token, so it is not used.
    pub fn parse(source: &str) -> Result<Self> {
        let describe = |error: &toml::de::Error| {
            let line = error.span().map_or(0, |span| source.bytes().take(span.start).filter(|b| *b == b'\n').count());
            format!("line {}: {}", line + 1, error.message().trim())
        };
        let document = toml::Deserializer::parse(source).map_err(|error| anyhow!(describe(&error)))?;
        let config: Self = serde_path_to_error::deserialize(document)
            .map_err(|error| anyhow!("key `{}`, {}", error.path(), describe(error.inner())))?;
        for (key, url) in [
            ("proxy", &config.proxy),
            ("telegram.api_url", &config.telegram.api_url),
            ("feishu.webhook", &config.feishu.webhook),
            ("feishu.api_url", &config.feishu.api_url),
            ("embedding.base_url", &config.embedding.base_url),
        ] {
            let valid = url.as_deref().is_none_or(|url| url::Url::parse(url).is_ok_and(|url| url.has_host()));
            ensure!(valid, "key `{key}` must be a URL such as \"http://127.0.0.1:7890\"");
        }
        config.models.iter().enumerate().try_for_each(|(at, model)| model.check(at))?;
        config.feishu.check()?;
        config.server.check()?;
        config.journal.check()?;
        let embedding = &config.embedding;
        ensure!(embedding.index_from >= 500, "key `embedding.index_from` must be 500 or more");
        ensure!(
            embedding.provider != Provider::Openai || embedding.base_url.is_some(),
            "key `embedding.base_url` is needed with provider \"openai\", for example \"http://localhost:11434/v1\""
        );
        ensure!(
            (2..=100).contains(&config.evolution.evaluator_runs),
            "key `evolution.evaluator_runs` must be from 2 to 100"
        );
        let evaluator = config.evolution.evaluator.as_deref();
        ensure!(
            evaluator.is_none_or(|line| shlex::split(line).is_some_and(|words| !words.is_empty())),
            "key `evolution.evaluator` must be a command with balanced quotes"
        );
        ensure!(
            (0.0..=1.0).contains(&config.observe.holdout),
            "key `observe.holdout` must be a share from 0 to 1, such as 0.2"
        );
        ensure!(
            config.telegram.chat_id.is_some() || config.telegram.topic_id.is_none(),
            "key `telegram.chat_id` is needed with `topic_id`"
        );
        ensure!(config.observe.retention_days > 0, "key `observe.retention_days` must be 1 or more");
        Ok(config)
    }

    pub fn for_workspace(&self, root: &Path) -> Option<&WorkspaceSettings> {
        self.workspaces.iter().find(|settings| paths::resolve(&settings.path) == root)
    }

    pub fn chats(&self, workspace: Option<&WorkspaceSettings>) -> Vec<Chat> {
        let (own_chat, own_topic) =
            workspace.map_or((None, None), |settings| (settings.chat_id.as_ref(), settings.topic_id));
        // A topic belongs to its group.
        let topic = own_topic.or(self.telegram.topic_id.filter(|_| own_chat.is_none()));
        let telegram = own_chat.or(self.telegram.chat_id.as_ref());
        let ids = [
            (Channel::Telegram, telegram.map(|id| Chat::in_telegram(&id.0, topic.map(NonZeroU32::get)).id)),
            (Channel::Feishu, self.feishu.chat_id.clone()),
            (Channel::FeishuWebhook, self.feishu.webhook.as_ref().map(|_| String::new())),
        ];
        ids.into_iter().filter_map(|(channel, id)| Some(Chat { channel, id: id? })).collect()
    }

    /// Masks the configured keys, tokens and secrets, which may have no shape that `redact` knows.
    pub fn mask_keys(&self, text: &str) -> String {
        // A shorter key is a placeholder such as "ollama", which is also an ordinary word.
        const SHORTEST: usize = 12;
        let embedding = [std::env::var("EVOLVE_EMBEDDING_API_KEY").ok(), self.embedding.api_key.clone()];
        let Feishu { webhook, webhook_secret, app_secret, verification_token, encrypt_key, .. } = &self.feishu;
        let feishu = [webhook, webhook_secret, app_secret, verification_token, encrypt_key].map(Clone::clone);
        let all = self
            .models
            .iter()
            .map(Model::key)
            .chain(embedding)
            .chain(feishu)
            .chain([self.telegram.token(), self.server.token()]);
        let mut keys: Vec<String> = all.flatten().filter(|key| key.len() >= SHORTEST).collect();
        // One key can be part of another.
        keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
        keys.iter().fold(text.to_owned(), |text, key| text.replace(key, "[REDACTED]"))
    }

    pub fn excludes(&self, folder: &Path) -> bool {
        self.exclude.iter().any(|excluded| paths::resolve(folder).starts_with(paths::resolve(excluded)))
    }

    /// Its sessions are recorded by a shared server, and not here.
    pub fn is_served(&self, folder: &Path) -> bool {
        let has_its_own =
            || self.server.projects.keys().any(|project| paths::resolve(folder).starts_with(paths::resolve(project)));
        self.server.url.is_some() && (self.server.token().is_some() || has_its_own())
    }

    /// The configured zone, else `TZ`, else the system's, else UTC.
    pub fn zone(&self) -> Tz {
        let named = |name: String| name.trim_start_matches(':').parse().ok();
        self.timezone
            .map(|zone| zone.0)
            .or_else(|| std::env::var("TZ").ok().and_then(named))
            .or_else(|| iana_time_zone::get_timezone().ok().and_then(named))
            .unwrap_or(Tz::UTC)
    }
}
