//! Where the commonly used programs take a credential. Options whose name says so need no row.

/// How a program is given one.
#[derive(Clone, Copy)]
pub enum Takes {
    /// The value of any of these options or keywords.
    Value(&'static str),
    /// Only what is joined to the option. Alone, it makes the program ask.
    Joined(&'static str),
    /// What follows the separator in the value of any of these options, as in `user:password`.
    Pair(&'static str, char),
    /// The value of a header whose name says that it is one.
    Header(&'static str),
    /// The operand at this place after a subcommand, from 1.
    Operand(&'static str, usize),
    /// The last operand, if there is an option with this letter.
    Last(char),
    /// What follows the separator in any operand, up to an `@`.
    Login(char),
}

use Takes::{Header, Joined, Last, Login, Operand, Pair, Value};

pub struct Program {
    pub names: &'static [&'static str],
    /// A subcommand without which the row does not hold.
    pub only_with: Option<&'static str>,
    pub takes: &'static [Takes],
}

const fn any(names: &'static [&'static str], takes: &'static [Takes]) -> Program {
    Program { names, only_with: None, takes }
}

const fn with(names: &'static [&'static str], subcommand: &'static str, takes: &'static [Takes]) -> Program {
    Program { names, only_with: Some(subcommand), takes }
}

pub static PROGRAMS: &[Program] = &[
    any(
        &[
            "mysql",
            "mysqldump",
            "mysqlpump",
            "mysqlimport",
            "mysqlcheck",
            "mysqlshow",
            "mysqlbinlog",
            "mysqlsh",
            "mysqlslap",
            "mariadb",
            "mariadb-dump",
            "mariadb-check",
            "mariadb-import",
            "xtrabackup",
            "mariabackup",
            "7z",
            "7za",
            "7zz",
            "rar",
            "unrar",
        ],
        &[Joined("-p")],
    ),
    any(&["mysqladmin", "mariadb-admin"], &[Joined("-p"), Value("password")]),
    any(
        &[
            "sshpass",
            "mycli",
            "mydumper",
            "myloader",
            "mongo",
            "mongosh",
            "mongodump",
            "mongorestore",
            "mongoexport",
            "mongoimport",
            "mongostat",
            "mongotop",
            "mongofiles",
            "cqlsh",
            "cypher-shell",
            "rabbitmqadmin",
            "twine",
            "useradd",
            "usermod",
            "rdesktop",
            "ncftpput",
            "ncftpget",
            "evil-winrm",
            "couchbase-cli",
        ],
        &[Value("-p")],
    ),
    with(
        &[
            "docker", "podman", "nerdctl", "buildah", "skopeo", "helm", "oras", "crane", "cosign", "oc", "cf", "az",
            "ibmcloud", "fly", "argocd", "npm",
        ],
        "login",
        &[Value("-p")],
    ),
    with(&["vault"], "login", &[Operand("login", 1)]),
    with(&["cargo"], "login", &[Operand("login", 1)]),
    with(&["snyk"], "auth", &[Operand("auth", 1)]),
    with(&["az"], "create", &[Value("-p")]),
    with(&["aws"], "SecureString", &[Value("--value")]),
    any(&["vercel", "doctl", "codecov"], &[Value("-t")]),
    any(&["mvn", "mvnw", "gradle", "gradlew", "sonar-scanner"], &[Joined("-Dsonar.login=")]),
    with(&["influx"], "setup", &[Value("-p -t")]),
    with(&["poetry", "uv", "flit"], "publish", &[Value("-p -t")]),
    with(&["nuget"], "push", &[Value("-k -ApiKey")]),
    any(&["redis-cli", "valkey-cli", "keydb-cli", "redis-benchmark"], &[Value("-a AUTH auth requirepass")]),
    any(
        &["sqlcmd", "bcp", "osql", "tsql", "ipmitool", "mosquitto_pub", "mosquitto_sub", "zip", "unzip"],
        &[Value("-P")],
    ),
    any(&["ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami"], &[Value("-w")]),
    any(&["ldappasswd"], &[Value("-w -s -a")]),
    any(&["slappasswd"], &[Value("-s")]),
    any(&["plink", "pscp", "psftp", "putty"], &[Value("-pw")]),
    any(&["ssh-keygen"], &[Value("-N -P")]),
    any(&["snmpwalk", "snmpget", "snmpset", "snmpbulkwalk"], &[Value("-c -A -X")]),
    any(
        &["curl"],
        &[
            Pair("-u -U -E --user --proxy-user --cert", ':'),
            Pair("-b --cookie", '='),
            Value("--oauth2-bearer"),
            Header("-H --header"),
        ],
    ),
    any(&["wget", "grpcurl", "websocat", "wscat", "hey", "wrk", "aria2c"], &[Header("-H --header -rpc-header")]),
    any(&["ab"], &[Pair("-A", ':'), Header("-H")]),
    any(&["http", "https", "xh"], &[Value("-a --auth"), Header("")]),
    with(&["gh", "glab"], "api", &[Header("-H --header")]),
    with(&["claude"], "mcp", &[Header("-H --header")]),
    with(&["gh", "glab"], "secret", &[Value("-b --body")]),
    with(&["kubectl", "oc"], "secret", &[Pair("--from-literal", '=')]),
    with(&["secretsmanager", "keyvault"], "--name", &[Value("--secret-string --value")]),
    any(&["etcdctl"], &[Pair("--user", ':')]),
    any(&["skopeo", "podman", "buildah"], &[Pair("--creds --src-creds --dest-creds", ':')]),
    any(&["smbclient", "rpcclient", "smbget"], &[Pair("-U --user", '%')]),
    any(&["lftp"], &[Pair("-u", ',')]),
    any(&["xfreerdp"], &[Joined("/p:")]),
    any(&["sqlplus", "expdp", "impdp", "sqlldr"], &[Login('/')]),
    any(&["openssl"], &[Joined("pass:"), Value("-k -K -hmac")]),
    any(&["htpasswd", "mosquitto_passwd"], &[Last('b')]),
    any(&["rabbitmqctl"], &[Operand("add_user", 2), Operand("change_password", 2), Operand("authenticate_user", 2)]),
    with(&["mc"], "alias", &[Operand("set", 4)]),
    any(&["ngrok"], &[Value("authtoken add-authtoken")]),
    any(&["nmcli"], &[Value("password wifi-sec.psk")]),
    any(&["wpa_passphrase"], &[Operand("wpa_passphrase", 2)]),
    with(&["security"], "add-generic-password", &[Value("-w")]),
    with(&["security"], "add-internet-password", &[Value("-w")]),
    with(&["security"], "unlock-keychain", &[Value("-p")]),
    with(&["security"], "create-keychain", &[Value("-p")]),
    with(&["security"], "import", &[Value("-P")]),
    any(&["evolve"], &[Operand("erase", 1)]),
];
