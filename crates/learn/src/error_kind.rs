//! A broad name for the cause of a failure, for people to read.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    MissingCommand,
    MissingDependency,
    EditDidNotApply,
    MissingFile,
    Permission,
    Timeout,
    Network,
    FailedTest,
    Syntax,
    WrongUsage,
    TypeOrLintError,
    FailingCheck,
    ExitCodeOnly,
    Other,
}

const KINDS: [(ErrorKind, &[&str]); 11] = [
    (ErrorKind::MissingCommand, &["command not found", "no such tool", "missing script"]),
    (
        ErrorKind::MissingDependency,
        &[
            "no module named",
            "cannot find module",
            "importerror",
            "unresolved import",
            "eresolve",
            "cannot find package",
            "missing library",
        ],
    ),
    (
        ErrorKind::EditDidNotApply,
        &[
            "string to replace",
            "not been read",
            "modified since",
            "could not find the exact",
            "failed to find expected",
        ],
    ),
    (
        ErrorKind::MissingFile,
        &["no such file", "does not exist", "directory not found", "enoent", "不存在", "找不到", "没有那个文件"],
    ),
    (
        ErrorKind::Permission,
        &["permission denied", "forbidden", "unauthori", "eacces", "not permitted", " 401", " 403", "权限"],
    ),
    (ErrorKind::Timeout, &["timed out", "timeout", "超时"]),
    (ErrorKind::Network, &["connection", "econn", "resolve host", "eaddrinuse", "network", " 429", " 502", " 503"]),
    (ErrorKind::FailedTest, &["assert", "test failed"]),
    (ErrorKind::Syntax, &["syntax", "parse", "unexpected token"]),
    (ErrorKind::WrongUsage, &["usage", "unrecognized", "unknown option", "invalid", "validationerror", "must be"]),
    (ErrorKind::TypeOrLintError, &["type ", "typeerror", "is unknown", "ts2"]),
];

impl ErrorKind {
    /// `pattern` is the error's fingerprint.
    pub fn of(pattern: &str) -> Self {
        KINDS.iter().find(|(_, signs)| crate::text::has_any(pattern, signs)).map_or(Self::Other, |(kind, _)| *kind)
    }

    /// In English and in Chinese.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::MissingCommand => ("missing command", "缺少命令"),
            Self::MissingDependency => ("missing dependency", "缺少依赖"),
            Self::EditDidNotApply => ("edit did not apply", "编辑未生效"),
            Self::MissingFile => ("missing file", "文件不存在"),
            Self::Permission => ("permission", "权限"),
            Self::Timeout => ("timeout", "超时"),
            Self::Network => ("network", "网络"),
            Self::FailedTest => ("failed test", "测试失败"),
            Self::Syntax => ("syntax", "语法"),
            Self::WrongUsage => ("wrong usage", "用法错误"),
            Self::TypeOrLintError => ("type or lint error", "类型或 lint 错误"),
            Self::FailingCheck => ("failing check", "检查未通过"),
            Self::ExitCodeOnly => ("exit code only", "只有退出码"),
            Self::Other => ("other", "其他"),
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.names().0)
    }
}
