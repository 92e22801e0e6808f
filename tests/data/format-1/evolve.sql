BEGIN TRANSACTION;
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
    pattern TEXT,
    fix TEXT,
    teaches INTEGER NOT NULL DEFAULT 0, -- a failure of the kind that can become an entry
    sighting_of INTEGER -- the entry among whose occurrences it was noted
);
INSERT INTO "calls" VALUES(1,1,1,'t1','2026-03-25 12:13:00.000494006+00:00',NULL,'Bash','export-report','{"command":"export-report"}','failed',NULL,NULL,'export: out: No such file or directory','export § no such file or directory',NULL,1,NULL);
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
CREATE TABLE counters (name TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "counters" VALUES('1:ERR-20260325-',1);
INSERT INTO "counters" VALUES('1:LRN-20260325-',1);
INSERT INTO "counters" VALUES('MEM-20260325-',2);
CREATE TABLE cursors (source TEXT PRIMARY KEY, position TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE drafted_patterns (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    pattern TEXT NOT NULL,
    PRIMARY KEY (workspace, pattern)
) WITHOUT ROWID;
CREATE TABLE genes (
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    content TEXT, -- NULL for a gene that was removed
    PRIMARY KEY (kind, id)
);
CREATE TABLE health (series TEXT NOT NULL, sample TEXT NOT NULL);
INSERT INTO "health" VALUES('change','{"at":"2026-03-25T12:10:00.184849321Z","failed":false,"seconds":0.089882346}');
INSERT INTO "health" VALUES('change','{"at":"2026-03-25T12:11:00.146326918Z","failed":false,"seconds":0.058630081}');
INSERT INTO "health" VALUES('beat','{"at":"2026-03-25T23:00:30.007200858Z","process":17553,"load":4.18798828125,"memory_mb":77.2109375,"growth_mb":0.0,"events_ever":6,"events":0.0}');
CREATE TABLE imported (workspace INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (workspace, key)) WITHOUT ROWID;
CREATE TABLE item_patterns (
    pattern TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    main INTEGER NOT NULL,
    PRIMARY KEY (pattern, item)
) WITHOUT ROWID;
INSERT INTO "item_patterns" VALUES('export § no such file or directory',2,1);
INSERT INTO "item_patterns" VALUES('out no such file or directory',2,0);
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
);
INSERT INTO "items" VALUES(1,1,'learning','LRN-20260325-001','LRN-20260325-001','ref-f01b29a984','/home/user/agent/.learnings/LEARNINGS.md',3,'2026-03-25','pending',NULL,'{"summary":"Reports go out before noon","category":"best_practice","suggested_action":"Start at ten","priority":"high","status":"pending","area":"config","logged":"2026-03-25","logged_at":"2026-03-25T12:01:00+00:00","recurrence_count":1}','fc775a4c72d0c8499586ae374b6a0008','edf8e4d07c75854b6aa05567ac8d6a4c',NULL,NULL,0,0,0,0,0,NULL,1,1,0);
INSERT INTO "items" VALUES(2,1,'error','ERR-20260325-001','ERR-20260325-001','ref-5313718ce1','/home/user/agent/.learnings/ERRORS.md',3,'2026-03-25','pending',NULL,'{"summary":"The export needs a folder","category":"error","error":"export: out: No such file or directory","suggested_action":"Create it first","priority":"medium","status":"pending","area":"config","logged":"2026-03-25","logged_at":"2026-03-25T12:02:00+00:00","recurrence_count":1}','d2eba915351361b7cc3e83c1bb67f55a','2efb1669b45e324f43ed3c2afbd33dce',NULL,NULL,0,0,1,0,0,NULL,1,1,0);
INSERT INTO "items" VALUES(3,1,'memory','MEM-20260325-001','MEM-20260325-001','ref-9cfed66695',NULL,NULL,'2026-03-25','pending',NULL,'{"summary":"The owner prefers metric units","category":"preference","status":"active","logged":"2026-03-25","importance":0.5}','16dac5a67dbf05e8512295f0f015c30b','1c7e5aa4ac79e3280d6700c43b78bf10',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(4,1,'note','NOTE-20260325-ba0e89ba','NOTE-20260325-ba0e89ba','ref-78cc0147bd','/home/user/agent/memory/2026-03-25.md',3,'2026-03-25',NULL,NULL,'{"summary":"Moved the briefing","logged":"2026-03-25"}','625f1e45f480dce4cd219ff61e55963a','9fb2bb66f7f8047efeecfe61771d1259',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(5,1,'note','NOTE-20260325-de4382b2','NOTE-20260325-de4382b2','ref-8b3378290c','/home/user/agent/memory/2026-03-25.md',4,'2026-03-25',NULL,NULL,'{"summary":"Session at 12:13 (claude-code, 1 call). Failed: `export-report` (missing file). Unfinished (failed).","logged":"2026-03-25","source":"session"}','97d4b6190f0ecd87dbebbedbe0550506','e828a146849340585e51f094a0fda848',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(6,1,'memory','MEM-20260325-002','MEM-20260325-002','ref-2379acb495',NULL,NULL,'2026-03-25','pending',NULL,'{"summary":"Reports go out before noon → Start at ten","category":"procedure","status":"active","logged":"2026-03-25","see_also":["LRN-20260325-001"],"importance":0.7}','0adae9f9ba8736b744939e38622ebc0a','722cb141654be681abbcbd574840dc63',NULL,1,0,0,0,0,0,NULL,1,0,0);
CREATE TABLE job_runs (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    job TEXT NOT NULL,
    scheduled TEXT NOT NULL,
    finished TEXT NOT NULL,
    PRIMARY KEY (workspace, job, scheduled)
) WITHOUT ROWID;
INSERT INTO "job_runs" VALUES(1,'review','2026-03-25 23:00:00+00:00','2026-03-25 23:00:30.361234355+00:00');
INSERT INTO "job_runs" VALUES(1,'slow_loop','2026-03-25 23:00:00+00:00','2026-03-25 23:00:30.228333872+00:00');
INSERT INTO "job_runs" VALUES(1,'witness','2026-03-25 23:00:00+00:00','2026-03-25 23:00:30.230615142+00:00');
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
INSERT INTO "ledger" VALUES(1,'','2026-03-25T12:08:00.121849232+00:00',1,'agent','mcp','proposed','P-1','{"kind":"patch","diff_sha256":"58b92e3457a685bd23da36ffc777f5a3bdef73f6664ca56be4687e2e9d9047ce"}','1efc02b215951154cfe21197770291c738a971262ae931fd49ded57c81a4d1ea');
INSERT INTO "ledger" VALUES(2,'1efc02b215951154cfe21197770291c738a971262ae931fd49ded57c81a4d1ea','2026-03-25T12:09:00.167419916+00:00',1,'agent','mcp','proposed','P-2','{"kind":"rule","diff_sha256":"284c3f0220b8a5872988aa0de84cf69d0c647a9af5cf450556013afc15837310"}','0570cad973fdd665c7236a867430ee8b80968c6df0c067e62d77c42b90042cf0');
INSERT INTO "ledger" VALUES(3,'0570cad973fdd665c7236a867430ee8b80968c6df0c067e62d77c42b90042cf0','2026-03-25T12:09:00.080599765+00:00',1,'owner','shell','proposed','P-3','{"kind":"promotion","diff_sha256":"3e0bc167df337e597fb0eae2fda7c653302977d3f049cbbff37f97a05268c30d"}','3a03c188ae9a8ec1ee1dc3df87655ce2ab8406788d25de34997f352007d0298c');
INSERT INTO "ledger" VALUES(4,'3a03c188ae9a8ec1ee1dc3df87655ce2ab8406788d25de34997f352007d0298c','2026-03-25T12:10:00.094420019+00:00',1,'owner','shell','approved','P-1','{"kind":"patch","diff_sha256":"58b92e3457a685bd23da36ffc777f5a3bdef73f6664ca56be4687e2e9d9047ce"}','edd2d0a2450ba65aa6c7a1a6dd57df925d8d54c4c89d993080e49be41141efe2');
INSERT INTO "ledger" VALUES(5,'edd2d0a2450ba65aa6c7a1a6dd57df925d8d54c4c89d993080e49be41141efe2','2026-03-25T12:10:00.117444880+00:00',1,'owner','shell','witnessed','6e6d4f07d9de468b68cfcb741713e11cc9c6bfbfc3044bc4d19a2097f8ad761c','{"files":1}','0dda24dd8950ccb32730a78b9aaddf3a6a425e7f44138dc78020633bbb9dc3d9');
INSERT INTO "ledger" VALUES(6,'0dda24dd8950ccb32730a78b9aaddf3a6a425e7f44138dc78020633bbb9dc3d9','2026-03-25T12:10:00.184555290+00:00',1,'owner','shell','applied','P-1','{"kind":"patch","diff_sha256":"58b92e3457a685bd23da36ffc777f5a3bdef73f6664ca56be4687e2e9d9047ce"}','48a4b4cc3dcaab84548b9e2ee91b9611fc282de747aba24c168047cab85f960f');
INSERT INTO "ledger" VALUES(7,'48a4b4cc3dcaab84548b9e2ee91b9611fc282de747aba24c168047cab85f960f','2026-03-25T12:10:00.186170119+00:00',1,'owner','shell','witnessed','be575377c8c485c2f9c5d3ccf2bbdbfdefb88cde6e53002461a6faf3cbe14034','{"files":2}','768edaf404ef7eb7a32c1e10f188fa191c15dc198dd155169f30d676a03b4b80');
INSERT INTO "ledger" VALUES(8,'768edaf404ef7eb7a32c1e10f188fa191c15dc198dd155169f30d676a03b4b80','2026-03-25T12:11:00.086515440+00:00',1,'owner','shell','approved','P-2','{"kind":"rule","diff_sha256":"284c3f0220b8a5872988aa0de84cf69d0c647a9af5cf450556013afc15837310"}','1978f90d049991071c7366dc750c4b6ebd73acd532e52062646b85085289b677');
INSERT INTO "ledger" VALUES(9,'1978f90d049991071c7366dc750c4b6ebd73acd532e52062646b85085289b677','2026-03-25T12:11:00.088913579+00:00',1,'owner','shell','witnessed','be575377c8c485c2f9c5d3ccf2bbdbfdefb88cde6e53002461a6faf3cbe14034','{"files":2}','aa10c5bcd000d3b73c069c5eb799b5ed3b3cc2eac7ddd4b4e331cb5bc790cece');
INSERT INTO "ledger" VALUES(10,'aa10c5bcd000d3b73c069c5eb799b5ed3b3cc2eac7ddd4b4e331cb5bc790cece','2026-03-25T12:11:00.145994164+00:00',1,'owner','shell','applied','P-2','{"kind":"rule","diff_sha256":"284c3f0220b8a5872988aa0de84cf69d0c647a9af5cf450556013afc15837310"}','4a571c972668a6a6bc4730ca2725cca620401f5d7f82cf67a1943bf537a6c98d');
INSERT INTO "ledger" VALUES(11,'4a571c972668a6a6bc4730ca2725cca620401f5d7f82cf67a1943bf537a6c98d','2026-03-25T12:11:00.157663464+00:00',1,'owner','shell','witnessed','b83adbe3e6127204eb07071452879f7a630f6bbe065d51c118cb868c745500cb','{"files":3}','fcd01fcec174234f4e498ebc195291d0d3b91d7bbf6a6890a95c472aca5abd79');
INSERT INTO "ledger" VALUES(12,'fcd01fcec174234f4e498ebc195291d0d3b91d7bbf6a6890a95c472aca5abd79','2026-03-25T12:12:00.004600910+00:00',1,'owner','shell','rejected','P-3','{"kind":"promotion","diff_sha256":"3e0bc167df337e597fb0eae2fda7c653302977d3f049cbbff37f97a05268c30d"}','19545418fa3d7cfc40e4804a5e0d97c39ad36e3e8cdcb6c3389510aa726b6661');
INSERT INTO "ledger" VALUES(13,'19545418fa3d7cfc40e4804a5e0d97c39ad36e3e8cdcb6c3389510aa726b6661','2026-03-25T23:00:30.230181729+00:00',1,'evolve','scheduler','witnessed','b83adbe3e6127204eb07071452879f7a630f6bbe065d51c118cb868c745500cb','{"files":3}','21efcb7b321a920b88ce347d6287ebdd27856b8b486200837871722ed9ddffa9');
CREATE TABLE mirrored_files (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    path TEXT NOT NULL,
    stamp TEXT,
    hash TEXT NOT NULL,
    lines INTEGER, -- set if what is appended can be read without the rest
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/.learnings/ERRORS.md','22:312:1798237859.565575460','c0e1bb0a2817af3799a6cbe6f78f81efd2f0e385535af67f4f21041155411126',NULL);
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/.learnings/LEARNINGS.md','18:260:1798237859.393327273','9d74e4a8a4daa952051cab738caf695f0574ceddfe7c58c76d15641fbd2673c2',NULL);
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/memory/2026-03-25.md','29:162:1798237863.297327442','7d024a93656fda53f7ae74fd236725bacbad345278c0e90d4b5b78859ca97c7d',NULL);
CREATE TABLE model_usage (
    day TEXT NOT NULL,
    model TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    PRIMARY KEY (day, model)
) WITHOUT ROWID;
CREATE TABLE occurrences (
    item INTEGER NOT NULL REFERENCES items,
    session TEXT,
    day TEXT NOT NULL,
    UNIQUE (item, session)
);
INSERT INTO "occurrences" VALUES(1,NULL,'2026-03-25');
INSERT INTO "occurrences" VALUES(2,NULL,'2026-03-25');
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
CREATE TABLE owner_passes (hash TEXT PRIMARY KEY, kind TEXT NOT NULL, expires TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE proposals (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    status TEXT NOT NULL,
    created TEXT NOT NULL,
    changed TEXT NOT NULL,
    draft TEXT NOT NULL,
    history TEXT NOT NULL
);
INSERT INTO "proposals" VALUES(1,1,'trial','2026-03-25 12:08:00.121359694+00:00','2026-03-25 12:10:00.173785357+00:00','{"change":{"kind":"patch","skill":"job","path":"/home/user/agent/skills/job/SKILL.md","span":{"old":"Check the result.","new":"Check the result twice."}},"case":{"title":"job: It was missed.","rationale":"It was missed.","evidence":[],"expected_impact":null,"risk":null,"backtest":null,"pattern":null,"topic":null,"validation":[],"gene":null},"diff":"--- /home/user/agent/skills/job/SKILL.md\n+++ /home/user/agent/skills/job/SKILL.md\n@@ -4,5 +4,5 @@\n ---\n \n Run the job.\n-Check the result.\n+Check the result twice.\n Report to the user.\n\\ No newline at end of file\n"}','{"reason":null,"approved_through":"shell","evaluation":null,"in_flight":null,"touched":true,"placement":{"before":{"line_hashes":["e4f8f08fb98b","32caf9beb600","a6550b2a7e18","e4f8f08fb98b","9d1e0e2d9459","a171ded42481","9fd5ae45a9f7","003fb50d9767"],"lines":{"start":6,"end":7},"column":0,"unique":true},"after":{"line_hashes":["e4f8f08fb98b","32caf9beb600","a6550b2a7e18","e4f8f08fb98b","9d1e0e2d9459","a171ded42481","f43b90022581","003fb50d9767"],"lines":{"start":6,"end":7},"column":0,"unique":true}},"made_file":false,"memory":null,"trial":{"started":"2026-03-25T12:10:00.118202451Z","ended":null,"baseline":[{"passed":true,"duration":3.0,"cost":null}],"votes":{"good":0,"bad":0,"neutral":0},"pauses":[],"checked":"2026-03-25T23:00:30.214553823Z","absent_since":null,"awaits_owner":false},"offered_again":null,"note":null}');
INSERT INTO "proposals" VALUES(2,1,'trial','2026-03-25 12:09:00.166878510+00:00','2026-03-25 12:11:00.113539424+00:00','{"change":{"kind":"rule","message":"Use python3.","action":"warn","tool":"Bash","test":{"field":null,"operator":"regex_match","pattern":"^python "},"host":null,"model":null,"task_category":null},"case":{"title":"warn: Use python3.","rationale":"There is no python.","evidence":[],"expected_impact":"Fewer failures of the kind that it matches.","risk":"Low: it only adds a line to the agent''s context.","backtest":{"action":"warn","failures_matched":0,"failures":0,"successes_matched":0,"successes":0},"pattern":null,"topic":null,"validation":[],"gene":null},"diff":"--- /home/user/agent/PERFORMANCE.md\n+++ /home/user/agent/PERFORMANCE.md\n@@ -0,0 +1,3 @@\n+<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->\n+- warn (Bash, input regex_match `` ^python ``): Use python3.\n+<!-- evolve:end -->\n"}','{"reason":null,"approved_through":"shell","evaluation":null,"in_flight":null,"touched":true,"placement":null,"made_file":true,"memory":null,"trial":{"started":"2026-03-25T12:11:00.089563488Z","ended":null,"baseline":[],"votes":{"good":0,"bad":0,"neutral":0},"pauses":[],"checked":"2026-03-25T23:00:30.214921974Z","absent_since":null,"awaits_owner":false},"offered_again":null,"note":null}');
INSERT INTO "proposals" VALUES(3,1,'rejected','2026-03-25 12:09:00.074786760+00:00','2026-03-25 12:12:00.004094040+00:00','{"change":{"kind":"instruction","path":"/home/user/agent/CLAUDE.local.md","text":"Reports go out before noon → Start at ten"},"case":{"title":"Make it a standing instruction: Reports go out before noon","rationale":"It was asked for by hand.","evidence":["LRN-20260325-001"],"expected_impact":"The agent knows it before it goes wrong.","risk":"It takes up context in every session.","backtest":null,"pattern":null,"topic":null,"validation":[],"gene":null},"diff":"--- /home/user/agent/CLAUDE.local.md\n+++ /home/user/agent/CLAUDE.local.md\n@@ -0,0 +1,3 @@\n+<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->\n+- Reports go out before noon → Start at ten\n+<!-- evolve:end -->\n"}','{"reason":"Not always","approved_through":null,"evaluation":null,"in_flight":null,"touched":false,"placement":null,"made_file":false,"memory":null,"trial":null,"offered_again":null,"note":null}');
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
CREATE TABLE reflected_notes (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    note TEXT NOT NULL,
    PRIMARY KEY (workspace, note)
) WITHOUT ROWID;
CREATE TABLE reflections (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    day TEXT NOT NULL,
    report TEXT NOT NULL,
    PRIMARY KEY (workspace, day)
);
CREATE TABLE reviews (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    day TEXT NOT NULL,
    markdown TEXT NOT NULL,
    activity INTEGER NOT NULL, -- how much had happened on the day when it was reviewed
    PRIMARY KEY (workspace, day)
);
INSERT INTO "reviews" VALUES(1,'2026-03-25','## Daily review · agent · 2026-03-25
Repeat rate by week: 0.0 per 100 calls
1 session · score 0.57 · 1 call · 0% worked
1 error · 1 learning · 1 note · 1 skill use · 100% passed · 1 kept in long-term memory

### Changes
- P-1 trial: job: It was missed.
  It was approved without a terminal.
- P-2 trial: warn: Use python3.
  It was approved without a terminal.

### Findings
- [low] 1 unfinished session
  “s1”

### Learned
- Reports go out before noon (LRN-20260325-001, still open)
  → Start at ten
- The export needs a folder (ERR-20260325-001)
  → Create it first

### For the record
- Ledger tip: 21efcb7b321a920b

### Failed calls
- By tool: Bash 1
- By kind: missing file 1',7);
CREATE TABLE rule_sets (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    version INTEGER NOT NULL,
    since TEXT NOT NULL,
    proposals TEXT NOT NULL,
    PRIMARY KEY (workspace, version)
) WITHOUT ROWID;
INSERT INTO "rule_sets" VALUES(1,1,'2026-03-25 12:11:00.195504689+00:00','["P-2"]');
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
);
INSERT INTO "sessions" VALUES(1,1,'claude-code','s1',NULL,'2026-03-25 12:13:00.000494006+00:00','2026-03-25 12:13:00.000494006+00:00','2026-03-25 12:13:00.014427884+00:00',NULL,'general','failed',0,'2026-03-25 12:13:00.000494006+00:00');
CREATE TABLE showings (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    subject TEXT NOT NULL,
    in_context INTEGER NOT NULL DEFAULT 1,
    item INTEGER,
    awaiting INTEGER -- the failed call whose next attempt will show whether the lesson helped
);
INSERT INTO "showings" VALUES(1,'item 2',1,2,1);
CREATE TABLE signals (
    id TEXT PRIMARY KEY,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    skill TEXT NOT NULL COLLATE NOCASE,
    at TEXT NOT NULL,
    session TEXT,
    inferred INTEGER NOT NULL,
    content TEXT NOT NULL
);
INSERT INTO "signals" VALUES('s_e1b884f8',1,'job','2026-03-25 12:07:00.160985636+00:00',NULL,0,'{"id":"s_e1b884f8","skill":"job","at":"2026-03-25T12:07:00.160985636Z","outcome":"pass","trigger":null,"iterations":null,"corrections":null,"user_feedback":null,"duration_s":3.0,"cost":null,"task_summary":null,"session":null,"inferred":false}');
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "state" VALUES('home.id','6ee1d23be11280308e30d2a6c4918760');
INSERT INTO "state" VALUES('passport.1','{"fingerprint":"a6e2f52243f6ef7bc68c87636554e6bd","root":"b83adbe3e6127204eb07071452879f7a630f6bbe065d51c118cb868c745500cb","tip":"fcd01fcec174234f4e498ebc195291d0d3b91d7bbf6a6890a95c472aca5abd79","issued":"2026-03-25T12:11:00.193868971Z","seal":"a5e0cc0584d26dc92deee6cd21c26188a1674630a9ca850da5d1cf08383c97a2"}');
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    name TEXT,
    created TEXT NOT NULL
);
INSERT INTO "tokens" VALUES('tok-1b1b886e','d944c44ab7dcda7c66e7c756b823a844f7d8cbddf51be34b9e97dd4af6e6c929',1,NULL,'2026-03-25 12:05:00.012896543+00:00');
CREATE TABLE turns (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    live INTEGER NOT NULL, -- seen by a hook, and not yet in a transcript
    PRIMARY KEY (session, at, kind, text)
) WITHOUT ROWID;
CREATE TABLE watched_files (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    path TEXT NOT NULL,
    hash TEXT NOT NULL,
    edited_outside TEXT,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
INSERT INTO "watched_files" VALUES(1,'/home/user/.claude/settings.json','',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/.evolve/config.toml','d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/.hermes/config.yaml','',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/.openclaw/openclaw.json','',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/agent/.claude/settings.json','',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/agent/.claude/settings.local.json','',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/agent/.mcp.json','',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/agent/IDENTITY.md','',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/agent/PERFORMANCE.md','b96a7d95c5003638746691679dfe930c6460cb059a1c710208f8f6c24f88eac1',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/agent/SOUL.md','',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/agent/USER.md','',NULL);
INSERT INTO "watched_files" VALUES(1,'/home/user/agent/skills/job/SKILL.md','a0f3b941a84e277409ebf72a577e5fe73cd2f045e5f8e0a664d932506cc314d4',NULL);
CREATE TABLE witnesses (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    at TEXT NOT NULL,
    root TEXT NOT NULL,
    tip TEXT NOT NULL,
    files TEXT NOT NULL
);
INSERT INTO "witnesses" VALUES(1,'2026-03-25 12:10:00.117577309+00:00','6e6d4f07d9de468b68cfcb741713e11cc9c6bfbfc3044bc4d19a2097f8ad761c','0dda24dd8950ccb32730a78b9aaddf3a6a425e7f44138dc78020633bbb9dc3d9','{"/home/user/.evolve/config.toml":"d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905"}');
INSERT INTO "witnesses" VALUES(1,'2026-03-25 12:10:00.186268233+00:00','be575377c8c485c2f9c5d3ccf2bbdbfdefb88cde6e53002461a6faf3cbe14034','768edaf404ef7eb7a32c1e10f188fa191c15dc198dd155169f30d676a03b4b80','{"/home/user/.evolve/config.toml":"d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905","/home/user/agent/skills/job/SKILL.md":"a0f3b941a84e277409ebf72a577e5fe73cd2f045e5f8e0a664d932506cc314d4"}');
INSERT INTO "witnesses" VALUES(1,'2026-03-25 12:11:00.088996935+00:00','be575377c8c485c2f9c5d3ccf2bbdbfdefb88cde6e53002461a6faf3cbe14034','aa10c5bcd000d3b73c069c5eb799b5ed3b3cc2eac7ddd4b4e331cb5bc790cece','{"/home/user/.evolve/config.toml":"d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905","/home/user/agent/skills/job/SKILL.md":"a0f3b941a84e277409ebf72a577e5fe73cd2f045e5f8e0a664d932506cc314d4"}');
INSERT INTO "witnesses" VALUES(1,'2026-03-25 12:11:00.181301957+00:00','b83adbe3e6127204eb07071452879f7a630f6bbe065d51c118cb868c745500cb','fcd01fcec174234f4e498ebc195291d0d3b91d7bbf6a6890a95c472aca5abd79','{"/home/user/.evolve/config.toml":"d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905","/home/user/agent/PERFORMANCE.md":"b96a7d95c5003638746691679dfe930c6460cb059a1c710208f8f6c24f88eac1","/home/user/agent/skills/job/SKILL.md":"a0f3b941a84e277409ebf72a577e5fe73cd2f045e5f8e0a664d932506cc314d4"}');
INSERT INTO "witnesses" VALUES(1,'2026-03-25 23:00:30.230359242+00:00','b83adbe3e6127204eb07071452879f7a630f6bbe065d51c118cb868c745500cb','21efcb7b321a920b88ce347d6287ebdd27856b8b486200837871722ed9ddffa9','{"/home/user/.evolve/config.toml":"d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905","/home/user/agent/PERFORMANCE.md":"b96a7d95c5003638746691679dfe930c6460cb059a1c710208f8f6c24f88eac1","/home/user/agent/skills/job/SKILL.md":"a0f3b941a84e277409ebf72a577e5fe73cd2f045e5f8e0a664d932506cc314d4"}');
CREATE TABLE workspaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    root TEXT NOT NULL UNIQUE,
    shelf TEXT, -- its folder under workspaces/, or NULL if the files live in root
    named INTEGER NOT NULL,
    registered TEXT NOT NULL,
    forgotten INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "workspaces" VALUES(1,'/home/user/agent',NULL,1,'2026-03-25 12:01:00.064025182+00:00',0);
CREATE TABLE written (
    item INTEGER PRIMARY KEY REFERENCES items,
    at TEXT NOT NULL,
    missed TEXT -- the day on which it was found gone
);
INSERT INTO "written" VALUES(1,'2026-03-25 12:01:00.116830217+00:00',NULL);
INSERT INTO "written" VALUES(2,'2026-03-25 12:02:00.058739107+00:00',NULL);
INSERT INTO "written" VALUES(4,'2026-03-25 12:04:00.128771146+00:00',NULL);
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
CREATE INDEX calls_pattern ON calls (workspace, pattern, at, key, session, teaches, sighting_of) WHERE pattern IS NOT NULL;
CREATE INDEX turns_live ON turns (session, kind, text, at) WHERE live;
CREATE INDEX showings_session ON showings (session, subject);
CREATE INDEX items_memory_text ON items (workspace, source_hash) WHERE kind = 'memory';
CREATE INDEX cards_proposal ON cards (proposal);
CREATE TRIGGER cards_forget AFTER UPDATE OF draft ON proposals WHEN new.draft != old.draft BEGIN
    UPDATE cards SET face = json_set(face, '$.title', 'P-' || new.number, '$.facts', json('[]'), '$.diff', NULL) WHERE proposal = new.number;
    DELETE FROM outbox WHERE kind != 'card' AND card IN (SELECT id FROM cards WHERE proposal = new.number);
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('workspaces',1);
INSERT INTO "sqlite_sequence" VALUES('items',6);
INSERT INTO "sqlite_sequence" VALUES('proposals',3);
INSERT INTO "sqlite_sequence" VALUES('ledger',13);
INSERT INTO "sqlite_sequence" VALUES('sessions',1);
INSERT INTO "sqlite_sequence" VALUES('calls',1);
COMMIT;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
