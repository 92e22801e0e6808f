BEGIN TRANSACTION;
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "state" VALUES('home.id','96420e8f32707249edf27fefcbb36a42');
INSERT INTO "state" VALUES('sighted.1','9');
CREATE TABLE counters (name TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "counters" VALUES('1:ERR-20260321-',2);
CREATE TABLE workspaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    root TEXT NOT NULL UNIQUE,
    shelf TEXT, -- its folder under workspaces/, or NULL if the files live in root
    named INTEGER NOT NULL,
    registered TEXT NOT NULL,
    forgotten INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "workspaces" VALUES(1,'/home/user/agent',NULL,1,'2026-03-20 09:00:10.017777681+00:00',0);
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    name TEXT,
    created TEXT NOT NULL
);
CREATE TABLE items (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL, -- 0 for a global memory
    kind TEXT NOT NULL,
    id TEXT COLLATE NOCASE,
    ref TEXT NOT NULL COLLATE NOCASE,
    handle TEXT NOT NULL COLLATE NOCASE,
    file TEXT,
    line INTEGER,
    day TEXT,
    state TEXT,
    pattern_key TEXT COLLATE NOCASE,
    content TEXT NOT NULL,
    source_hash TEXT NOT NULL,
    vector_key TEXT NOT NULL,
    chain INTEGER, -- the first entry of its recurrence chain
    origin INTEGER, -- the item that a memory was made from
    helped INTEGER NOT NULL DEFAULT 0,
    wrong INTEGER NOT NULL DEFAULT 0,
    shown INTEGER NOT NULL DEFAULT 0,
    worked INTEGER NOT NULL DEFAULT 0,
    recurred INTEGER NOT NULL DEFAULT 0,
    accepted TEXT, -- the observed fix that the owner accepted
    present INTEGER NOT NULL DEFAULT 1,
    indexed INTEGER NOT NULL DEFAULT 0,
    embedded INTEGER NOT NULL DEFAULT 0
, weight REAL AS (
    min(coalesce(content ->> 'recurrence_count', 1), 6) - 1 + 2 * min(helped + worked, 3) - recurred
    + CASE content ->> 'priority' WHEN 'critical' THEN 3 WHEN 'high' THEN 1.5 ELSE 0 END));
INSERT INTO "items" VALUES(1,1,'error','ERR-20260321-001','ERR-20260321-001','ref-b4edf7a312','/home/user/agent/.learnings/ERRORS.md',3,'2026-03-21','pending','observed.2dbee546c8','{"summary":"`python` fails here (command not found).","category":"observed","error":"bash: python: command not found","suggested_action":"`python3 PATH` works.","priority":"medium","status":"pending","area":"infra","logged":"2026-03-21","logged_at":"2026-03-21T09:01:10+00:00","last_seen":"2026-03-22","pattern_key":"observed.2dbee546c8","recurrence_count":3,"source":"observed"}','e466810544e640087e0e0ee8ae5f360c','105d18a758906505b98726a9c6ab3f4f',NULL,NULL,0,0,2,2,0,NULL,1,0,0);
INSERT INTO "items" VALUES(2,1,'error','ERR-20260321-002','ERR-20260321-002','ref-ed7c16a847','/home/user/agent/.learnings/ERRORS.md',29,'2026-03-21','pending','observed.08371c4707','{"summary":"`Skill commit` fails here (Unknown skill: commit).","category":"observed","error":"Unknown skill: commit","priority":"medium","status":"pending","area":"infra","logged":"2026-03-21","logged_at":"2026-03-21T09:01:30+00:00","last_seen":"2026-03-22","pattern_key":"observed.08371c4707","recurrence_count":3,"source":"observed"}','d889e9f89b4ecd2d043815e7bc3f2bc9','bcb8c00e0b6a90a8d4c084300879b451',NULL,NULL,0,0,2,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(3,1,'note','NOTE-20260322-c280e22d','NOTE-20260322-c280e22d','ref-13ec2e7455','/home/user/agent/memory/2026-03-22.md',3,'2026-03-22',NULL,NULL,'{"summary":"The shop closes on Mondays","logged":"2026-03-22"}','60d7b46336b59a6ca3cdaad694cf78de','082382db1d250149600637ef9c596a6b',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(4,1,'note','NOTE-20260320-c9dc2402','NOTE-20260320-c9dc2402','ref-d58810634a','/home/user/agent/memory/2026-03-20.md',3,'2026-03-20',NULL,NULL,'{"summary":"Session at 09:00 (claude-code, 3 calls). Asked: “Build the shop site” Failed: `python a.py` (missing command), `Skill commit`. Unfinished (failed): “Build the shop site”","logged":"2026-03-20","source":"session"}','39b92f7a183edb7499954cfab8ec984f','b40f6c6625b7e618a9c7eeea9188b082',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(5,1,'note','NOTE-20260321-2eb11d97','NOTE-20260321-2eb11d97','ref-a0487c42d4','/home/user/agent/memory/2026-03-21.md',3,'2026-03-21',NULL,NULL,'{"summary":"Session at 09:01 (claude-code, 3 calls). Asked: “Build the shop site” Failed: `python a.py` (missing command), `Skill commit`. Unfinished (failed): “Build the shop site”","logged":"2026-03-21","source":"session"}','8a1632bc4e2729f0750b4b1fd5734f3c','7c2cd3f705171b289e478e5eef6b9ce8',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
CREATE TABLE item_patterns (
    pattern TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    main INTEGER NOT NULL,
    PRIMARY KEY (pattern, item)
) WITHOUT ROWID;
INSERT INTO "item_patterns" VALUES('command not found: python',1,1);
INSERT INTO "item_patterns" VALUES('unknown skill commit',2,1);
CREATE TABLE mirrored_files (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    path TEXT NOT NULL,
    stamp TEXT,
    hash TEXT NOT NULL,
    lines INTEGER, -- set if what is appended can be read without the rest
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/.learnings/ERRORS.md','10060504:762:[1798567374, 312839483, 1798567374, 312839483]','294ea917b34be4d002edf23e80d0d6c7615f8fb8a7df35f136c383ac92224101',50);
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/memory/2026-03-20.md',NULL,'83d1cc540895008ce575d8df83ff8596d39b642b65d21904f0311fdd463efddb',3);
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/memory/2026-03-21.md',NULL,'57c305e6d67d1674f2f65c7d649501b2317c224ba683713b30978aa5effecb52',3);
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/memory/2026-03-22.md','10086445:43:[1798567374, 297014408, 1798567374, 296662659]','b38c79fa3b06858dd81d71cae0d7b19156927c093090f4392d74ed7efb129657',3);
CREATE TABLE occurrences (
    item INTEGER NOT NULL REFERENCES items,
    session TEXT,
    day TEXT NOT NULL,
    UNIQUE (item, session)
);
INSERT INTO "occurrences" VALUES(1,'s20','2026-03-20');
INSERT INTO "occurrences" VALUES(1,'s21','2026-03-21');
INSERT INTO "occurrences" VALUES(2,'s20','2026-03-20');
INSERT INTO "occurrences" VALUES(2,'s21','2026-03-21');
INSERT INTO "occurrences" VALUES(1,'s22','2026-03-22');
INSERT INTO "occurrences" VALUES(2,'s22','2026-03-22');
CREATE TABLE signals (
    id TEXT PRIMARY KEY,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    skill TEXT NOT NULL COLLATE NOCASE,
    at TEXT NOT NULL,
    session TEXT,
    inferred INTEGER NOT NULL,
    content TEXT NOT NULL
);
CREATE TABLE proposals (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    status TEXT NOT NULL,
    created TEXT NOT NULL,
    changed TEXT NOT NULL,
    draft TEXT NOT NULL,
    history TEXT NOT NULL
);
CREATE TABLE ledger (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    previous TEXT NOT NULL,
    at TEXT NOT NULL,
    workspace INTEGER REFERENCES workspaces, -- NULL for the whole home
    who TEXT NOT NULL,
    door TEXT NOT NULL,
    event TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE TABLE reviews (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    day TEXT NOT NULL,
    markdown TEXT NOT NULL,
    activity INTEGER NOT NULL, -- how much had happened on the day when it was reviewed
    PRIMARY KEY (workspace, day)
);
INSERT INTO "reviews" VALUES(1,'2026-03-22','## Daily review · agent · 2026-03-22
Repeat rate by week: 44.4 per 100 calls
1 session · score 0.57 (+0.00) · 3 calls · 33% worked
2 repeated mistakes · 1 note

### Repeated mistakes
- 3× `Skill commit` fails here (Unknown skill: commit). (ERR-20260321-002)
  No fix is recorded yet.
- 3× `python` fails here (command not found). (ERR-20260321-001)
  Recorded fix: `python3 PATH` works.

### Findings
- [medium] 1×, seen in an earlier session too: bash: python: command not found
  latest call: python a.py
  → `python3 PATH` works. (ERR-20260321-001)
- [medium] 1×, seen in an earlier session too: Unknown skill: commit
  latest call: Skill commit
  → [ERR-20260321-002] `Skill commit` fails here (Unknown skill: commit). (ERR-20260321-002)

### Notes
- The shop closes on Mondays

### Failed calls
- By tool: Bash 1, Skill 1
- By kind: missing command 1, other 1',9);
CREATE TABLE job_runs (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    job TEXT NOT NULL,
    scheduled TEXT NOT NULL,
    finished TEXT NOT NULL,
    PRIMARY KEY (workspace, job, scheduled)
) WITHOUT ROWID;
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    kind TEXT NOT NULL DEFAULT 'text',
    card INTEGER,
    body TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued',
    created TEXT NOT NULL,
    due TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    message_id INTEGER,
    error TEXT
);
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    host TEXT, -- NULL for a day of a plain log file
    id TEXT NOT NULL,
    model TEXT,
    started TEXT NOT NULL,
    last_active TEXT NOT NULL,
    stored TEXT NOT NULL, -- when it last got an event; retention counts from here
    asked TEXT,
    category TEXT NOT NULL DEFAULT 'general',
    ending TEXT NOT NULL DEFAULT 'interrupted',
    closed INTEGER NOT NULL DEFAULT 0,
    written_until TEXT -- how far its record in the daily file reaches
, folder TEXT);
INSERT INTO "sessions" VALUES(1,1,'claude-code','s20',NULL,'2026-03-20 09:00:10.000334396+00:00','2026-03-20 09:00:50.000247092+00:00','2026-03-20 09:00:50.001686227+00:00','Build the shop site','coding','failed',0,'2026-03-20 09:00:50.000247092+00:00',NULL);
INSERT INTO "sessions" VALUES(2,1,'claude-code','s21',NULL,'2026-03-21 09:01:00.000241182+00:00','2026-03-21 09:01:40.000267210+00:00','2026-03-21 09:01:40.001742283+00:00','Build the shop site','coding','failed',0,'2026-03-21 09:01:40.000267210+00:00',NULL);
INSERT INTO "sessions" VALUES(3,1,'claude-code','s22',NULL,'2026-03-22 09:01:50.000241363+00:00','2026-03-22 09:02:30.000248005+00:00','2026-03-22 09:02:30.001664738+00:00','Build the shop site','coding','failed',0,NULL,NULL);
CREATE TABLE calls (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    workspace INTEGER NOT NULL,
    id TEXT NOT NULL,
    at TEXT NOT NULL,
    round TEXT,
    tool TEXT NOT NULL,
    target TEXT NOT NULL,
    input TEXT NOT NULL,
    outcome TEXT, -- NULL until its result is seen
    duration_ms INTEGER,
    output_hash TEXT,
    error TEXT,
    pattern TEXT, cause TEXT, report TEXT, folder TEXT, agent TEXT, job TEXT, stored INTEGER, hooked INTEGER, logged INTEGER, output TEXT);
INSERT INTO "calls" VALUES(1,1,1,'t1','2026-03-20 09:00:20.000277840+00:00',NULL,'Bash','python a.py','{"command":"python a.py"}','failed',NULL,NULL,'bash: python: command not found','command not found: python','no_program','error',NULL,NULL,NULL,1773997220,1773997220000,NULL,'Exit code 127
bash: python: command not found');
INSERT INTO "calls" VALUES(2,1,1,'t2','2026-03-20 09:00:30.000254957+00:00',NULL,'Bash','python3 a.py','{"command":"python3 a.py"}','ok',NULL,'75a11da44c802486',NULL,NULL,NULL,'ok',NULL,NULL,NULL,1773997230,1773997230000,NULL,NULL);
INSERT INTO "calls" VALUES(3,1,1,'t3','2026-03-20 09:00:40.000238146+00:00',NULL,'Skill','commit','{"skill":"commit"}','failed',NULL,NULL,'Unknown skill: commit','unknown skill commit','unavailable','error',NULL,NULL,NULL,1773997240,1773997240000,NULL,'Unknown skill: commit');
INSERT INTO "calls" VALUES(4,2,1,'t6','2026-03-21 09:01:10.000239368+00:00',NULL,'Bash','python a.py','{"command":"python a.py"}','failed',NULL,NULL,'bash: python: command not found','command not found: python','no_program','error',NULL,NULL,NULL,1774083670,1774083670000,NULL,'Exit code 127
bash: python: command not found');
INSERT INTO "calls" VALUES(5,2,1,'t7','2026-03-21 09:01:20.000244988+00:00',NULL,'Bash','python3 a.py','{"command":"python3 a.py"}','ok',NULL,'75a11da44c802486',NULL,NULL,NULL,'ok',NULL,NULL,NULL,1774083680,1774083680000,NULL,NULL);
INSERT INTO "calls" VALUES(6,2,1,'t8','2026-03-21 09:01:30.000242234+00:00',NULL,'Skill','commit','{"skill":"commit"}','failed',NULL,NULL,'Unknown skill: commit','unknown skill commit','unavailable','error',NULL,NULL,NULL,1774083690,1774083690000,NULL,'Unknown skill: commit');
INSERT INTO "calls" VALUES(7,3,1,'t11','2026-03-22 09:02:00.000238947+00:00',NULL,'Bash','python a.py','{"command":"python a.py"}','failed',NULL,NULL,'bash: python: command not found','command not found: python','no_program','error',NULL,NULL,NULL,1774170120,1774170120000,NULL,'Exit code 127
bash: python: command not found');
INSERT INTO "calls" VALUES(8,3,1,'t12','2026-03-22 09:02:10.000223098+00:00',NULL,'Bash','python3 a.py','{"command":"python3 a.py"}','ok',NULL,'75a11da44c802486',NULL,NULL,NULL,'ok',NULL,NULL,NULL,1774170130,1774170130000,NULL,NULL);
INSERT INTO "calls" VALUES(9,3,1,'t13','2026-03-22 09:02:20.000252923+00:00',NULL,'Skill','commit','{"skill":"commit"}','failed',NULL,NULL,'Unknown skill: commit','unknown skill commit','unavailable','error',NULL,NULL,NULL,1774170140,1774170140000,NULL,'Unknown skill: commit');
CREATE TABLE turns (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    live INTEGER NOT NULL, -- seen by a hook, and not yet in a transcript
    PRIMARY KEY (session, at, kind, text)
) WITHOUT ROWID;
INSERT INTO "turns" VALUES(1,'2026-03-20 09:00:10.000334396+00:00','prompt','Build the shop site',1);
INSERT INTO "turns" VALUES(2,'2026-03-21 09:01:00.000241182+00:00','prompt','Build the shop site',1);
INSERT INTO "turns" VALUES(3,'2026-03-22 09:01:50.000241363+00:00','prompt','Build the shop site',1);
CREATE TABLE cursors (source TEXT PRIMARY KEY, position TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE showings (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    subject TEXT NOT NULL,
    in_context INTEGER NOT NULL DEFAULT 1,
    item INTEGER,
    awaiting INTEGER -- the failed call whose next attempt will show whether the lesson helped
, at TEXT, cued INTEGER NOT NULL DEFAULT 0);
INSERT INTO "showings" VALUES(2,'lesson |python|command not found',1,1,NULL,'2026-03-21 09:01:10.011778998+00:00',0);
INSERT INTO "showings" VALUES(2,'lesson Skill|commit|unknown skill commit',1,2,6,'2026-03-21 09:01:30.010558673+00:00',0);
INSERT INTO "showings" VALUES(3,'lesson |python|command not found',1,1,NULL,'2026-03-22 09:02:00.005336624+00:00',0);
INSERT INTO "showings" VALUES(3,'lesson Skill|commit|unknown skill commit',1,2,9,'2026-03-22 09:02:20.004610082+00:00',0);
CREATE TABLE drafted_patterns (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    pattern TEXT NOT NULL,
    PRIMARY KEY (workspace, pattern)
) WITHOUT ROWID;
CREATE TABLE rule_sets (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    version INTEGER NOT NULL,
    since TEXT NOT NULL,
    proposals TEXT NOT NULL,
    PRIMARY KEY (workspace, version)
) WITHOUT ROWID;
CREATE TABLE health (series TEXT NOT NULL, sample TEXT NOT NULL);
CREATE TABLE watched_files (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    path TEXT NOT NULL,
    hash TEXT NOT NULL,
    edited_outside TEXT,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
CREATE TABLE witnesses (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    at TEXT NOT NULL,
    root TEXT NOT NULL,
    tip TEXT NOT NULL,
    files TEXT NOT NULL
);
CREATE TABLE written (
    item INTEGER PRIMARY KEY REFERENCES items,
    at TEXT NOT NULL,
    missed TEXT -- the day on which it was found gone
);
INSERT INTO "written" VALUES(1,'2026-03-21 09:01:10.010934456+00:00',NULL);
INSERT INTO "written" VALUES(2,'2026-03-21 09:01:30.009726945+00:00',NULL);
INSERT INTO "written" VALUES(3,'2026-03-22 09:02:40.004709650+00:00',NULL);
CREATE TABLE owner_passes (hash TEXT PRIMARY KEY, kind TEXT NOT NULL, expires TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE model_usage (
    day TEXT NOT NULL,
    model TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    PRIMARY KEY (day, model)
) WITHOUT ROWID;
CREATE TABLE reflections (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    day TEXT NOT NULL,
    report TEXT NOT NULL,
    PRIMARY KEY (workspace, day)
);
CREATE TABLE reflected_notes (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    note TEXT NOT NULL,
    PRIMARY KEY (workspace, note)
) WITHOUT ROWID;
CREATE TABLE genes (
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    content TEXT, -- NULL for a gene that was removed
    PRIMARY KEY (kind, id)
);
CREATE TABLE quarantine (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    batch INTEGER NOT NULL,
    position INTEGER NOT NULL,
    source TEXT NOT NULL,
    hash TEXT NOT NULL,
    asset TEXT NOT NULL,
    UNIQUE (workspace, hash)
);
CREATE TABLE imported (workspace INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (workspace, key)) WITHOUT ROWID;
CREATE TABLE cards (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE, -- random; its buttons carry it
    purpose TEXT NOT NULL,
    proposal INTEGER NOT NULL REFERENCES proposals,
    status TEXT NOT NULL,
    diff_sha256 TEXT NOT NULL,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    message_id TEXT,
    face TEXT NOT NULL,
    followed INTEGER NOT NULL, -- it is edited when the proposal's status changes
    created TEXT NOT NULL
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    proposal INTEGER NOT NULL REFERENCES proposals,
    action TEXT NOT NULL,
    words TEXT,
    door TEXT NOT NULL,
    user TEXT NOT NULL,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    typed INTEGER NOT NULL
);
CREATE TABLE notes_due (session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, call TEXT, text TEXT NOT NULL);
CREATE TABLE learning (workspace INTEGER PRIMARY KEY, version INTEGER NOT NULL, stale_since TEXT);
INSERT INTO "learning" VALUES(1,1,NULL);
CREATE TABLE trails (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    agent TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (session, agent)
);
INSERT INTO "trails" VALUES(1,'','{"open":[{"episode":{"mark":{"at":"2026-03-20T09:00:40.000238146Z","call":3,"session":1},"sign":"Skill|commit|unknown skill commit","cause":"unavailable","error":"Unknown skill: commit","pattern":"unknown skill commit","tool":"Skill","form":null,"trigger":{"tool":{"name":"Skill","with":["skill",{"value":"commit"}],"lacks":[]}},"is_pointed":true,"place":null,"skill":null,"site":null,"failures":1,"refuted":[],"finding":null,"is_past":false,"is_flaky":false},"blamed":"commit","role":"Acts","folder":".","was_left_there":false,"target":"commit","input":{"skill":"commit"},"hint":"Unknown skill: commit\n","steps":[],"edits":0,"tries":0,"running":[],"setup":[],"calls":0,"last":{"at":"2026-03-20T09:00:40.000238146Z","call":3,"session":1}}],"skill":null,"streak":["Skill unknown skill commit {\"skill\":\"commit\"}",1]}');
INSERT INTO "trails" VALUES(2,'','{"open":[{"episode":{"mark":{"at":"2026-03-21T09:01:30.000242234Z","call":6,"session":2},"sign":"Skill|commit|unknown skill commit","cause":"unavailable","error":"Unknown skill: commit","pattern":"unknown skill commit","tool":"Skill","form":null,"trigger":{"tool":{"name":"Skill","with":["skill",{"value":"commit"}],"lacks":[]}},"is_pointed":true,"place":null,"skill":null,"site":null,"failures":1,"refuted":[],"finding":null,"is_past":false,"is_flaky":false},"blamed":"commit","role":"Acts","folder":".","was_left_there":false,"target":"commit","input":{"skill":"commit"},"hint":"Unknown skill: commit\n","steps":[],"edits":0,"tries":0,"running":[],"setup":[],"calls":0,"last":{"at":"2026-03-21T09:01:30.000242234Z","call":6,"session":2}}],"skill":null,"streak":["Skill unknown skill commit {\"skill\":\"commit\"}",1]}');
INSERT INTO "trails" VALUES(3,'','{"open":[{"episode":{"mark":{"at":"2026-03-22T09:02:20.000252923Z","call":9,"session":3},"sign":"Skill|commit|unknown skill commit","cause":"unavailable","error":"Unknown skill: commit","pattern":"unknown skill commit","tool":"Skill","form":null,"trigger":{"tool":{"name":"Skill","with":["skill",{"value":"commit"}],"lacks":[]}},"is_pointed":true,"place":null,"skill":null,"site":null,"failures":1,"refuted":[],"finding":null,"is_past":false,"is_flaky":false},"blamed":"commit","role":"Acts","folder":".","was_left_there":false,"target":"commit","input":{"skill":"commit"},"hint":"Unknown skill: commit\n","steps":[],"edits":0,"tries":0,"running":[],"setup":[],"calls":0,"last":{"at":"2026-03-22T09:02:20.000252923Z","call":9,"session":3}}],"skill":null,"streak":["Skill unknown skill commit {\"skill\":\"commit\"}",1]}');
CREATE TABLE lessons (
    id INTEGER PRIMARY KEY,
    workspace INTEGER NOT NULL,
    key TEXT NOT NULL,
    standing TEXT NOT NULL,
    rank REAL NOT NULL,
    timely INTEGER NOT NULL, -- it is told before its error comes
    machine INTEGER NOT NULL,
    host TEXT, -- set if it is about one host's tool
    pattern TEXT,
    card TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (workspace, key)
);
INSERT INTO "lessons" VALUES(1,1,'|python|command not found','confirmed',6.86031091301676724473e+02,1,1,NULL,'command not found: python','{"standing":"confirmed","is_timely":true,"evidence":2.931986251963737,"occasions":3,"last_made":{"at":"2026-03-22T09:02:00.000238947Z","call":7,"session":3},"last":"2026-03-22T09:02:00.000238947Z","is_a_bypass":false,"pattern":"command not found: python","stamp":"43c0e88802790aa9858b0ed2e4c27d31","english":{"mistake":"`python` fails here (command not found).","remedy":"`python3 PATH` works."},"chinese":{"mistake":"`python` 在这里会失败（command not found）。","remedy":"`python3 PATH` 可以。"}}','{"key":"|python|command not found","episodes":[{"mark":{"at":"2026-03-20T09:00:20.000277840Z","call":1,"session":1},"sign":"|python|command not found","cause":"no_program","error":"bash: python: command not found","pattern":"command not found: python","tool":"Bash","form":["python","a.py"],"trigger":{"command":{"words":["python"],"lacks":[],"mentions":null}},"is_pointed":true,"place":null,"skill":null,"site":null,"failures":1,"refuted":[],"finding":{"remedy":{"command":{"form":["python3","a.py"],"dropped":["python"],"added":["python3"],"folder":null,"replacement":"python3"}},"proof":"evident","bypass":false,"trigger":null},"is_past":true,"is_flaky":false},{"mark":{"at":"2026-03-21T09:01:10.000239368Z","call":4,"session":2},"sign":"|python|command not found","cause":"no_program","error":"bash: python: command not found","pattern":"command not found: python","tool":"Bash","form":["python","a.py"],"trigger":{"command":{"words":["python"],"lacks":[],"mentions":null}},"is_pointed":true,"place":null,"skill":null,"site":null,"failures":1,"refuted":[],"finding":{"remedy":{"command":{"form":["python3","a.py"],"dropped":["python"],"added":["python3"],"folder":null,"replacement":"python3"}},"proof":"evident","bypass":false,"trigger":null},"is_past":true,"is_flaky":false},{"mark":{"at":"2026-03-22T09:02:00.000238947Z","call":7,"session":3},"sign":"|python|command not found","cause":"no_program","error":"bash: python: command not found","pattern":"command not found: python","tool":"Bash","form":["python","a.py"],"trigger":{"command":{"words":["python"],"lacks":[],"mentions":null}},"is_pointed":true,"place":null,"skill":null,"site":null,"failures":1,"refuted":[],"finding":{"remedy":{"command":{"form":["python3","a.py"],"dropped":["python"],"added":["python3"],"folder":null,"replacement":"python3"}},"proof":"evident","bypass":false,"trigger":null},"is_past":true,"is_flaky":false}],"recurred":[],"clear":[],"followed":[],"refuted":[],"asked":false}');
INSERT INTO "lessons" VALUES(2,1,'Skill|commit|unknown skill commit','confirmed',6.86031099017726091931e+02,1,0,'claude-code','unknown skill commit','{"standing":"confirmed","is_timely":true,"evidence":2.931986251963737,"occasions":3,"last_made":{"at":"2026-03-22T09:02:20.000252923Z","call":9,"session":3},"last":"2026-03-22T09:02:20.000252923Z","is_a_bypass":false,"pattern":"unknown skill commit","stamp":"a88e148a73da26a75452c7464d55e20f","english":{"mistake":"`Skill commit` fails here (Unknown skill: commit).","remedy":null},"chinese":{"mistake":"`Skill commit` 在这里会失败（Unknown skill: commit）。","remedy":null}}','{"key":"Skill|commit|unknown skill commit","episodes":[{"mark":{"at":"2026-03-20T09:00:40.000238146Z","call":3,"session":1},"sign":"Skill|commit|unknown skill commit","cause":"unavailable","error":"Unknown skill: commit","pattern":"unknown skill commit","tool":"Skill","form":null,"trigger":{"tool":{"name":"Skill","with":["skill",{"value":"commit"}],"lacks":[]}},"is_pointed":true,"place":null,"skill":null,"site":null,"failures":1,"refuted":[],"finding":null,"is_past":false,"is_flaky":false},{"mark":{"at":"2026-03-21T09:01:30.000242234Z","call":6,"session":2},"sign":"Skill|commit|unknown skill commit","cause":"unavailable","error":"Unknown skill: commit","pattern":"unknown skill commit","tool":"Skill","form":null,"trigger":{"tool":{"name":"Skill","with":["skill",{"value":"commit"}],"lacks":[]}},"is_pointed":true,"place":null,"skill":null,"site":null,"failures":1,"refuted":[],"finding":null,"is_past":false,"is_flaky":false},{"mark":{"at":"2026-03-22T09:02:20.000252923Z","call":9,"session":3},"sign":"Skill|commit|unknown skill commit","cause":"unavailable","error":"Unknown skill: commit","pattern":"unknown skill commit","tool":"Skill","form":null,"trigger":{"tool":{"name":"Skill","with":["skill",{"value":"commit"}],"lacks":[]}},"is_pointed":true,"place":null,"skill":null,"site":null,"failures":1,"refuted":[],"finding":null,"is_past":false,"is_flaky":false}],"recurred":[],"clear":[],"followed":[],"refuted":[],"asked":false}');
CREATE TABLE lesson_terms (
    term TEXT NOT NULL,
    lesson INTEGER NOT NULL REFERENCES lessons ON DELETE CASCADE,
    PRIMARY KEY (term, lesson)
) WITHOUT ROWID;
INSERT INTO "lesson_terms" VALUES('cue python',1);
INSERT INTO "lesson_terms" VALUES('key |python|command not found',1);
INSERT INTO "lesson_terms" VALUES('sign |python|command not found',1);
INSERT INTO "lesson_terms" VALUES('watch python',1);
INSERT INTO "lesson_terms" VALUES('watch python3',1);
INSERT INTO "lesson_terms" VALUES('cue skill',2);
INSERT INTO "lesson_terms" VALUES('key Skill|commit|unknown skill commit',2);
INSERT INTO "lesson_terms" VALUES('sign Skill|commit|unknown skill commit',2);
INSERT INTO "lesson_terms" VALUES('watch Skill',2);
CREATE TABLE spared (
    lesson INTEGER NOT NULL REFERENCES lessons ON DELETE CASCADE,
    workspace INTEGER NOT NULL,
    PRIMARY KEY (lesson, workspace)
) WITHOUT ROWID;
CREATE TABLE lesson_entries (
    item INTEGER PRIMARY KEY REFERENCES items,
    workspace INTEGER NOT NULL,
    key TEXT NOT NULL,
    summary TEXT NOT NULL,
    fix TEXT,
    retired INTEGER NOT NULL DEFAULT 0,
    UNIQUE (workspace, key)
);
INSERT INTO "lesson_entries" VALUES(1,1,'|python|command not found','`python` fails here (command not found).','`python3 PATH` works.',0);
INSERT INTO "lesson_entries" VALUES(2,1,'Skill|commit|unknown skill commit','`Skill commit` fails here (Unknown skill: commit).',NULL,0);
CREATE UNIQUE INDEX items_ref ON items (workspace, ref);
CREATE INDEX items_id ON items (workspace, id);
CREATE INDEX items_handle ON items (workspace, handle);
CREATE INDEX items_file ON items (workspace, file, line);
CREATE INDEX items_day ON items (workspace, kind, day);
CREATE INDEX items_summary ON items (workspace, kind, content ->> 'summary');
CREATE INDEX items_pattern_key ON items (workspace, pattern_key) WHERE pattern_key IS NOT NULL;
CREATE INDEX items_chain ON items (chain) WHERE chain IS NOT NULL;
CREATE INDEX items_origin ON items (origin) WHERE origin IS NOT NULL;
CREATE INDEX items_vector ON items (vector_key);
CREATE INDEX items_to_index ON items (key) WHERE NOT indexed;
CREATE INDEX items_to_embed ON items (key) WHERE present AND NOT embedded;
CREATE INDEX item_patterns_item ON item_patterns (item);
CREATE INDEX occurrences_day ON occurrences (day);
CREATE INDEX signals_time ON signals (workspace, at);
CREATE INDEX signals_skill ON signals (skill, at);
CREATE INDEX proposals_status ON proposals (workspace, status);
CREATE INDEX ledger_hash ON ledger (hash);
CREATE TRIGGER ledger_no_update BEFORE UPDATE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_no_delete BEFORE DELETE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE INDEX outbox_queue ON outbox (status, chat, id);
CREATE INDEX sessions_id ON sessions (id, workspace);
CREATE INDEX sessions_time ON sessions (workspace, last_active);
CREATE INDEX calls_id ON calls (session, id);
CREATE INDEX calls_session ON calls (session, at);
CREATE INDEX calls_time ON calls (workspace, at, id);
CREATE INDEX turns_live ON turns (session, kind, text, at) WHERE live;
CREATE INDEX showings_session ON showings (session, subject);
CREATE INDEX items_memory_text ON items (workspace, source_hash) WHERE kind = 'memory';
CREATE INDEX cards_proposal ON cards (proposal);
CREATE TRIGGER cards_forget AFTER UPDATE OF draft ON proposals WHEN new.draft != old.draft BEGIN
    UPDATE cards SET face = json_set(face, '$.title', 'P-' || new.number, '$.facts', json('[]'), '$.diff', NULL) WHERE proposal = new.number;
    DELETE FROM outbox WHERE kind != 'card' AND card IN (SELECT id FROM cards WHERE proposal = new.number);
END;
CREATE INDEX calls_pattern ON calls (workspace, pattern, at, session) WHERE pattern IS NOT NULL;
CREATE INDEX calls_job ON calls (session, job) WHERE job IS NOT NULL;
CREATE INDEX notes_due_session ON notes_due (session);
CREATE INDEX lessons_rank ON lessons (workspace, standing, rank);
CREATE INDEX lessons_timely ON lessons (workspace, rank) WHERE timely;
CREATE INDEX lessons_pattern ON lessons (workspace, standing, pattern);
CREATE INDEX lessons_machine ON lessons (workspace, rank) WHERE machine;
CREATE INDEX lesson_terms_lesson ON lesson_terms (lesson);
CREATE INDEX items_weight ON items (workspace, weight, day) WHERE weight > 0;
CREATE INDEX items_in_progress ON items (workspace, day) WHERE state = 'in_progress';
-- Until a workspace is trusted, the text in its folder that is not `vouched` for is the repository's.
ALTER TABLE workspaces ADD COLUMN trusted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE workspaces ADD COLUMN takes_notes INTEGER NOT NULL DEFAULT 0; -- its folder may hold daily files, which quote prompts
UPDATE workspaces SET trusted = named;
ALTER TABLE items ADD COLUMN vouched TEXT; -- its source_hash when evolve wrote it or the owner accepted it
UPDATE items SET vouched = source_hash WHERE key IN (SELECT item FROM written) OR NOT EXISTS (
    SELECT 1 FROM workspaces WHERE id = workspace AND 1 IN (instr(file, root || '/.learnings/'), instr(file, root || '/memory/')));
ALTER TABLE items ADD COLUMN origin_stamp TEXT; -- of what its origin said when the owner approved this memory
ALTER TABLE tokens ADD COLUMN global INTEGER NOT NULL DEFAULT 0;

-- What must not be recorded again when a transcript is read: a text, by a salted hash, or a session up to a time.
CREATE TABLE erased (workspace INTEGER, trace TEXT NOT NULL);

-- What each session did again and again, so that `distill` reads only the sessions that have changed.
ALTER TABLE sessions ADD COLUMN tallied TEXT; -- its `stored` at that time
CREATE TABLE habits (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    workspace INTEGER NOT NULL,
    kind TEXT NOT NULL,
    what TEXT NOT NULL,
    at TEXT NOT NULL,
    times INTEGER NOT NULL,
    good INTEGER NOT NULL,
    calls TEXT NOT NULL -- of the last good time
);
CREATE INDEX habits_session ON habits (session);
CREATE INDEX habits_what ON habits (workspace, kind, what, at);

-- The sentences that the owner typed. One that may state a rule stays as long as a call, and any other for a day.
CREATE TABLE sayings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    workspace INTEGER NOT NULL,
    at TEXT NOT NULL,
    text TEXT NOT NULL,
    lasting INTEGER NOT NULL, -- 0 if it states no rule
    hooked INTEGER NOT NULL, -- a hook saw it being sent; a transcript is a file that anyone may have written
    stored TEXT NOT NULL, -- retention counts from here
    repeats INTEGER -- the standing instruction that it says again
);
CREATE INDEX sayings_session ON sayings (session);
CREATE INDEX sayings_time ON sayings (workspace, at);
CREATE INDEX sayings_text ON sayings (workspace, text) WHERE lasting;
CREATE INDEX sayings_passing ON sayings (at) WHERE NOT lasting;
ALTER TABLE sessions ADD COLUMN in_group INTEGER NOT NULL DEFAULT 0; -- its transcript has strangers' words
CREATE INDEX items_instructions ON items (workspace) WHERE kind = 'memory' AND present AND content ->> 'quote' NOTNULL;

-- How often a rule has held an agent back in this turn, and the last call that it has looked at.
CREATE TABLE holds (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    rule TEXT NOT NULL,
    times INTEGER NOT NULL DEFAULT 0,
    call INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, rule)
) WITHOUT ROWID;

-- The version of the masking that what is stored has been through.
INSERT INTO state VALUES ('masked', '1');
UPDATE workspaces SET takes_notes = named;
UPDATE items SET indexed = 0;
ALTER TABLE workspaces ADD COLUMN folder_mark TEXT;
ALTER TABLE workspaces ADD COLUMN git_mark TEXT;
ALTER TABLE workspaces ADD COLUMN lineage TEXT;
ALTER TABLE workspaces ADD COLUMN project INTEGER;
ALTER TABLE workspaces ADD COLUMN merged_into INTEGER;
ALTER TABLE workspaces ADD COLUMN home_folder TEXT;
CREATE TRIGGER workspaces_move AFTER UPDATE OF root ON workspaces WHEN new.root != old.root BEGIN
    UPDATE items SET file = new.root || substr(file, length(old.root) + 1)
        WHERE workspace = new.id AND instr(file, old.root || '/') = 1;
    UPDATE OR REPLACE mirrored_files SET path = new.root || substr(path, length(old.root) + 1)
        WHERE workspace = new.id AND instr(path, old.root || '/') = 1;
    UPDATE OR REPLACE watched_files SET path = new.root || substr(path, length(old.root) + 1)
        WHERE workspace = new.id AND instr(path, old.root || '/') = 1;
    UPDATE OR REPLACE cursors SET source = new.root || substr(source, length(old.root) + 1)
        WHERE instr(source, old.root || '/memory/') = 1;
    UPDATE proposals SET history = json_set(history, '$.moved_to',
            new.root || substr(coalesce(history ->> 'moved_to', draft ->> '$.change.path'), length(old.root) + 1))
        WHERE workspace = new.id AND instr(coalesce(history ->> 'moved_to', draft ->> '$.change.path'), old.root || '/') = 1;
END;
ALTER TABLE showings ADD COLUMN agent TEXT NOT NULL DEFAULT '';
ALTER TABLE showings ADD COLUMN fleeting INTEGER NOT NULL DEFAULT 0;
ALTER TABLE showings ADD COLUMN trace TEXT;
ALTER TABLE items ADD COLUMN muted INTEGER NOT NULL DEFAULT 0;
CREATE TABLE muted_lessons (workspace INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (workspace, key)) WITHOUT ROWID;
ALTER TABLE showings ADD COLUMN since TEXT;
CREATE TABLE baselines (
    workspace INTEGER NOT NULL,
    key TEXT NOT NULL,
    chances INTEGER NOT NULL,
    mistakes INTEGER NOT NULL,
    until TEXT NOT NULL,
    PRIMARY KEY (workspace, key)
) WITHOUT ROWID;
ALTER TABLE sessions ADD COLUMN machine INTEGER NOT NULL DEFAULT 0;
CREATE TABLE deliveries (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id TEXT NOT NULL,
    stored INTEGER NOT NULL,
    PRIMARY KEY (session, id)
) WITHOUT ROWID;
CREATE TABLE hub_records (
    hub TEXT NOT NULL,
    member TEXT NOT NULL,
    series TEXT NOT NULL,
    revision INTEGER NOT NULL,
    hash TEXT NOT NULL,
    says TEXT NOT NULL,
    gist TEXT,
    PRIMARY KEY (hub, member, series)
);
CREATE TABLE hub_shares (
    hub TEXT NOT NULL,
    series TEXT NOT NULL,
    workspace INTEGER NOT NULL,
    id TEXT NOT NULL,
    day TEXT NOT NULL,
    source TEXT NOT NULL,
    offer TEXT,
    PRIMARY KEY (hub, series)
);
CREATE TABLE hub_arrivals (
    workspace INTEGER NOT NULL,
    gist TEXT NOT NULL,
    arrival TEXT NOT NULL,
    met INTEGER NOT NULL DEFAULT 0,
    contradicted INTEGER NOT NULL DEFAULT 0,
    tested TEXT,
    PRIMARY KEY (gist, workspace)
);
CREATE TABLE team_lessons (
    item INTEGER PRIMARY KEY REFERENCES items,
    workspace INTEGER NOT NULL,
    gist TEXT NOT NULL,
    facts TEXT NOT NULL,
    helped INTEGER NOT NULL DEFAULT 0,
    contradicted INTEGER NOT NULL DEFAULT 0,
    holds INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX team_lessons_gist ON team_lessons (workspace, gist);
CREATE TABLE team_terms (
    hash TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES team_lessons ON DELETE CASCADE,
    PRIMARY KEY (hash, item)
) WITHOUT ROWID;
COMMIT;
PRAGMA user_version = 2;
