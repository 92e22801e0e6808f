//! Credentials in commands are masked, and options that only look like them stay.

use evolve_learn::redact::{MASK, mask};

/// `§` is the secret.
const GIVEN: &[&str] = &[
    "mysql -u shop -p§ orders",
    "mysqldump -h db -P 3306 -u shop -p'§' orders > dump.sql",
    "docker exec db /usr/bin/mariadb -uroot -p§",
    "mysql -u shop \\\n  -p§ orders",
    "mysql -e 'select 1; select 2' -p§",
    "ssh box 'mysql -p§' && echo 'done'",
    "sh -c \"mysql -u shop -p\\\"§\\\" orders\"",
    "Don't run `mysql -p§` again.",
    "subprocess.run([\"mysql\", \"-u\", \"shop\", \"-p§\"])",
    "sshpass -p § ssh -p 22 box",
    "sshpass -v -p§ scp -P 22 a box:",
    "SSHPASS=§ sshpass -e ssh -p 22 box",
    "redis-cli -h cache -p 6379 -a § ping",
    "redis-cli AUTH §",
    "mongosh -u shop -p § --port 27017",
    "docker login -u shop -p § registry.example.com",
    "az login --service-principal -u app -p=§",
    "echo § | docker login -u shop --password-stdin",
    "echo '§' | sudo -S make install",
    "gh auth login --with-token <<< §",
    "sqlcmd -S db -U sa -P '§'",
    "sqlplus shop/§@db",
    "ldapsearch -x -D cn=admin -w § -b dc=example",
    "smbclient //nas/share -U shop%§",
    "curl -su shop:§ https://example.com",
    "curl --user='shop:§' https://example.com",
    "curl -H 'X-Api-Key: §' -H 'Accept: text/plain' example.com",
    "curl -H \"Authorization: §\" example.com",
    "curl --header 'PRIVATE-TOKEN: §' example.com",
    "curl -b 'sid=§' example.com",
    "wget --http-password=§ example.com",
    "http -a § example.com",
    "openssl pkcs12 -in a.p12 -passin pass:§",
    "keytool -list -storepass § -keystore a.jks",
    "unzip -P § a.zip",
    "7z x -p§ a.7z",
    "gpg --batch --passphrase § -d a.gpg",
    "htpasswd -bc users shop §",
    "kubectl create secret generic db --from-literal=url=§",
    "gh secret set DEPLOY --body §",
    "aws configure set aws_secret_access_key §",
    "npm config set //example.com/:_authToken §",
    "vault login §",
    "deploy --client-secret § --region eu",
    "PGPASSWORD=§ psql -p 5432",
    "export MYSQL_PWD='§'",
    "docker run -e DB_PASS=§ -p 80:80 shop",
    "psql -c \"ALTER USER shop WITH PASSWORD '§'\"",
    "evolve erase § --yes",
    "mysql -h $(cat $(pwd)/host) -u shop -p§ orders",
    "mysql -h `cat host` -p§",
    "mysql orders < dump.sql 2>&1 -p§",
    "mysql -vp§",
    "curl -d '{\n \"a\": 1\n}' -u admin:§ example.com",
    "curl example.com/$(date +%s) -u admin:§",
    "curl -d 'user=a&pass=§' example.com",
    "ldapsearch -xw §",
    "echo § | sudo -kS ls",
    "DB_PASSWORD_PROD=§ SECRET_KEY_2=§ DBPASS=§ APP_CREDENTIALS=§ make",
    "TF_VAR_db_pass=§ terraform apply -var db_pass=§",
    "$env:DB_PASS = \"§\"",
    "mvn -Ddb.pass=§ -Dsonar.login=§",
    "mount -o user=a,pass=§ //nas/a /mnt",
    "migrate 'root:§@tcp(db:3306)/shop'",
    "cargo login §",
    "az sql server create -p §",
    "aws ssm put-parameter --type SecureString --value §",
    "tailscale up --authkey §",
];

#[test]
fn a_credential_is_masked_and_the_rest_of_its_command_stays() {
    let mut wrong = Vec::new();
    for (command, secret) in
        GIVEN.iter().flat_map(|command| ["Vq70xTk29", "tigerlily", "p@ss.w0rd!"].map(|secret| (command, secret)))
    {
        let masked = mask(&command.replace('§', secret));
        if masked != command.replace('§', MASK) || mask(&masked) != masked {
            wrong.push(masked);
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn quotes_hold_any_character() {
    for command in
        ["mysql -p'§' orders", "DB_PASSWORD='§' make", "sshpass -p '§' ssh box", "curl -u 'shop:§' example.com"]
    {
        assert_eq!(mask(&command.replace('§', "two words; & | \"more\"")), command.replace('§', MASK));
    }
    assert_eq!(mask("mysql -p'$ecret' orders"), "mysql -p'[REDACTED]' orders");
    assert_eq!(mask("mysql -p'<a' && sshpass -p '-b' ssh"), "mysql -p'[REDACTED]' && sshpass -p '[REDACTED]' ssh");
    assert_eq!(mask("mysql -p'cut off he"), "mysql -p'[REDACTED]");
}

#[test]
fn an_error_that_repeats_the_password_is_masked_too() {
    assert_eq!(mask("mysql -pVq70xTk29\nbad login Vq70xTk29"), "mysql -p[REDACTED]\nbad login [REDACTED]");
}

#[test]
fn what_only_looks_like_a_credential_stays() {
    let changed: Vec<String> = [
        "mkdir -p build/out && cp -pr a b",
        "ssh -p 22 box",
        "sshpass -f pass.txt ssh -p 2222 box",
        "mysql -u shop -p orders",
        "mysql -P 3306 --port=3306 --protocol=tcp -p\"$DB_PASSWORD\"",
        "docker run --name mysql -p 3306:3306 mysql",
        "docker run --name mongo -p 27017:27017 mongo",
        "docker run --name mysql -p3306:3306 mysql",
        "cargo test login -p shop",
        "psql -p 5432 -U shop --no-password orders",
        "redis-cli -p 6379 ping",
        "curl -u shop -H 'Content-Type: application/json' -H \"Authorization: Bearer $TOKEN\" example.com",
        "docker login --password-stdin registry.example.com",
        "docker build --secret id=npm,src=.npmrc .",
        "llm --max-tokens 100 --token-file a.txt",
        "The --token flag is needed, and --password must be set.",
        "PWD=/srv OLDPWD=/tmp SKIP_AUTH=true make",
        "echo done | tee log",
        "evolve erase --session 4f2a",
        "find /var/lib/mysql -perm 644 -print",
        "kubectl logs mongo -p web",
        "docker run --name mongo -p 27017 mongo",
        "SORT_KEY=name SSH_KEY=~/.ssh/id_rsa TOKEN_URL=https://example.com PASSWORD_MIN_LENGTH=128 make",
        "Client(token=self.token, secret=load(), pw=env['A'])",
        "pass=120 fail=0",
        "sshpass -p <your password> ssh box --token <token> now",
        "mysql -p$(cat pw) --password `cat pw`",
        "GET http://localhost:5173/@vite/client",
    ]
    .into_iter()
    .filter_map(|text| Some(mask(text)).filter(|masked| masked != text))
    .collect();
    assert_eq!(changed, [""; 0]);
}
