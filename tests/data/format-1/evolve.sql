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
    fix TEXT
);
INSERT INTO "calls" VALUES(1,1,1,'t1','2026-03-25 12:13:00.000594274+00:00',NULL,'Bash','export-report','{"command":"export-report"}','failed',NULL,NULL,'export: out: No such file or directory','export § no such file or directory',NULL);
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
CREATE TABLE health (series TEXT NOT NULL, sample TEXT NOT NULL);
INSERT INTO "health" VALUES('change','{"at":"2026-03-25T12:10:00.016714444Z","failed":false,"seconds":0.004880465}');
INSERT INTO "health" VALUES('change','{"at":"2026-03-25T12:11:00.024174919Z","failed":false,"seconds":0.009213884}');
INSERT INTO "health" VALUES('beat','{"at":"2026-03-25T23:00:30.002899549Z","process":21625,"load":1.5517578125,"memory_mb":72.0,"growth_mb":0.0,"events_ever":6,"events":0.0}');
CREATE TABLE item_patterns (
    pattern TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    main INTEGER NOT NULL,
    PRIMARY KEY (pattern, item)
) WITHOUT ROWID;
INSERT INTO "item_patterns" VALUES('export § no such file or directory',2,1);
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
INSERT INTO "items" VALUES(1,1,'learning','LRN-20260325-001','LRN-20260325-001','ref-0bd0be6e06','/home/user/agent/.learnings/LEARNINGS.md',3,'2026-03-25','pending',NULL,'{"summary":"Reports go out before noon","category":"best_practice","suggested_action":"Start at ten","priority":"high","status":"pending","area":"config","logged":"2026-03-25","recurrence_count":1}','fc775a4c72d0c8499586ae374b6a0008','edf8e4d07c75854b6aa05567ac8d6a4c',NULL,NULL,0,0,0,0,0,NULL,1,1,0);
INSERT INTO "items" VALUES(2,1,'error','ERR-20260325-001','ERR-20260325-001','ref-399a3930c9','/home/user/agent/.learnings/ERRORS.md',3,'2026-03-25','pending',NULL,'{"summary":"The export needs a folder","category":"error","error":"export: out: No such file or directory","suggested_action":"Create it first","priority":"medium","status":"pending","area":"config","logged":"2026-03-25","recurrence_count":1}','d2eba915351361b7cc3e83c1bb67f55a','2efb1669b45e324f43ed3c2afbd33dce',NULL,NULL,0,0,1,0,0,NULL,1,1,0);
INSERT INTO "items" VALUES(3,1,'memory','MEM-20260325-001','MEM-20260325-001','ref-10f016b5cf',NULL,NULL,'2026-03-25','pending',NULL,'{"summary":"The owner prefers metric units","category":"preference","status":"active","logged":"2026-03-25","importance":0.5}','16dac5a67dbf05e8512295f0f015c30b','1c7e5aa4ac79e3280d6700c43b78bf10',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(4,1,'note','NOTE-20260325-ba0e89ba','NOTE-20260325-ba0e89ba','ref-b635084482','/home/user/agent/memory/2026-03-25.md',3,'2026-03-25',NULL,NULL,'{"summary":"Moved the briefing","logged":"2026-03-25"}','625f1e45f480dce4cd219ff61e55963a','9fb2bb66f7f8047efeecfe61771d1259',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(5,1,'note','NOTE-20260325-c39efaee','NOTE-20260325-c39efaee','ref-9f2902a931','/home/user/agent/memory/2026-03-25.md',4,'2026-03-25',NULL,NULL,'{"summary":"Session at 12:13 (claude-code, 1 calls). Failed: `export-report` (missing file). Unfinished (failed).","logged":"2026-03-25","source":"session"}','a2d825fc22a9166dd1f6ecba11850d62','f4779805b07936e170554581c03c47ea',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(6,1,'memory','MEM-20260325-002','MEM-20260325-002','ref-fc9ab42460',NULL,NULL,'2026-03-25','pending',NULL,'{"summary":"Reports go out before noon → Start at ten","category":"procedure","status":"active","logged":"2026-03-25","see_also":["LRN-20260325-001"],"importance":0.7}','0adae9f9ba8736b744939e38622ebc0a','722cb141654be681abbcbd574840dc63',NULL,1,0,0,0,0,0,NULL,1,0,0);
CREATE TABLE job_runs (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    job TEXT NOT NULL,
    scheduled TEXT NOT NULL,
    finished TEXT NOT NULL,
    PRIMARY KEY (workspace, job, scheduled)
) WITHOUT ROWID;
INSERT INTO "job_runs" VALUES(1,'review','2026-03-25 23:00:00+00:00','2026-03-25 23:00:30.058418505+00:00');
INSERT INTO "job_runs" VALUES(1,'slow_loop','2026-03-25 23:00:00+00:00','2026-03-25 23:00:30.030999391+00:00');
INSERT INTO "job_runs" VALUES(1,'witness','2026-03-25 23:00:00+00:00','2026-03-25 23:00:30.032868297+00:00');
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
INSERT INTO "ledger" VALUES(1,'','2026-03-25T12:08:00.033671472+00:00',1,'agent','mcp','proposed','P-1','{"kind":"patch","diff_sha256":"58b92e3457a685bd23da36ffc777f5a3bdef73f6664ca56be4687e2e9d9047ce"}','e70489f76bbed599139c02dcc9ec9c37692acb44c529db3950cd154245a364cb');
INSERT INTO "ledger" VALUES(2,'e70489f76bbed599139c02dcc9ec9c37692acb44c529db3950cd154245a364cb','2026-03-25T12:09:00.026808629+00:00',1,'agent','mcp','proposed','P-2','{"kind":"rule","diff_sha256":"284c3f0220b8a5872988aa0de84cf69d0c647a9af5cf450556013afc15837310"}','e05b18d253efcc7f35a35526c57d22303fa6630b61f21db9aecc929b7f85b364');
INSERT INTO "ledger" VALUES(3,'e05b18d253efcc7f35a35526c57d22303fa6630b61f21db9aecc929b7f85b364','2026-03-25T12:09:00.010885259+00:00',1,'owner','shell','proposed','P-3','{"kind":"promotion","diff_sha256":"3e0bc167df337e597fb0eae2fda7c653302977d3f049cbbff37f97a05268c30d"}','d4299280ebd9a7a53d820c9c48957e33e5d53da64fd6ef2857c3865ffa18a2eb');
INSERT INTO "ledger" VALUES(4,'d4299280ebd9a7a53d820c9c48957e33e5d53da64fd6ef2857c3865ffa18a2eb','2026-03-25T12:10:00.011334221+00:00',1,'owner','shell','approved','P-1','{"kind":"patch","diff_sha256":"58b92e3457a685bd23da36ffc777f5a3bdef73f6664ca56be4687e2e9d9047ce"}','54b00adede0db87deb1410be13b5425ce2262de88b1dd20e4db8a957c9507895');
INSERT INTO "ledger" VALUES(5,'54b00adede0db87deb1410be13b5425ce2262de88b1dd20e4db8a957c9507895','2026-03-25T12:10:00.012597241+00:00',1,'owner','shell','witnessed','6e6d4f07d9de468b68cfcb741713e11cc9c6bfbfc3044bc4d19a2097f8ad761c','{"files":1}','09d7568937ca447e29637a6af22f683e41859c2ec72735f290bc58275ef2fe32');
INSERT INTO "ledger" VALUES(6,'09d7568937ca447e29637a6af22f683e41859c2ec72735f290bc58275ef2fe32','2026-03-25T12:10:00.016582937+00:00',1,'owner','shell','applied','P-1','{"kind":"patch","diff_sha256":"58b92e3457a685bd23da36ffc777f5a3bdef73f6664ca56be4687e2e9d9047ce"}','fef4f41872a92654d9def3ea84da92c9785770b659de46180fc87174a217aab2');
INSERT INTO "ledger" VALUES(7,'fef4f41872a92654d9def3ea84da92c9785770b659de46180fc87174a217aab2','2026-03-25T12:10:00.017493235+00:00',1,'owner','shell','witnessed','be575377c8c485c2f9c5d3ccf2bbdbfdefb88cde6e53002461a6faf3cbe14034','{"files":2}','b3437aa24e82e79b3a18bf7f4d7ee75d0110d4ac292053a790870d5b2d50cb60');
INSERT INTO "ledger" VALUES(8,'b3437aa24e82e79b3a18bf7f4d7ee75d0110d4ac292053a790870d5b2d50cb60','2026-03-25T12:11:00.014165724+00:00',1,'owner','shell','approved','P-2','{"kind":"rule","diff_sha256":"284c3f0220b8a5872988aa0de84cf69d0c647a9af5cf450556013afc15837310"}','8a14954ecc1b17e6b6b00e1cba920089cfce246b1cd946f264b243e5dc93c153');
INSERT INTO "ledger" VALUES(9,'8a14954ecc1b17e6b6b00e1cba920089cfce246b1cd946f264b243e5dc93c153','2026-03-25T12:11:00.015909996+00:00',1,'owner','shell','witnessed','be575377c8c485c2f9c5d3ccf2bbdbfdefb88cde6e53002461a6faf3cbe14034','{"files":2}','adbdd70859387aa0ce592eeb06708d57e919b975fa0146c42f1d845dc6430873');
INSERT INTO "ledger" VALUES(10,'adbdd70859387aa0ce592eeb06708d57e919b975fa0146c42f1d845dc6430873','2026-03-25T12:11:00.023993629+00:00',1,'owner','shell','applied','P-2','{"kind":"rule","diff_sha256":"284c3f0220b8a5872988aa0de84cf69d0c647a9af5cf450556013afc15837310"}','9bcbb914c9a1ae245291686f82d7d35156126a8ceaa2d7eaf8cd4eb7d80f93ef');
INSERT INTO "ledger" VALUES(11,'9bcbb914c9a1ae245291686f82d7d35156126a8ceaa2d7eaf8cd4eb7d80f93ef','2026-03-25T12:11:00.025170397+00:00',1,'owner','shell','witnessed','b83adbe3e6127204eb07071452879f7a630f6bbe065d51c118cb868c745500cb','{"files":3}','1d868b38b35e99a7220e99171d4776d27a360920f74b614c4718a051374827ce');
INSERT INTO "ledger" VALUES(12,'1d868b38b35e99a7220e99171d4776d27a360920f74b614c4718a051374827ce','2026-03-25T12:12:00.007963188+00:00',1,'owner','shell','rejected','P-3','{"kind":"promotion","diff_sha256":"3e0bc167df337e597fb0eae2fda7c653302977d3f049cbbff37f97a05268c30d"}','b690622119af407ae55305d84c9a8f86ac0cb4d5011b1675fb44bf44e9b10aba');
INSERT INTO "ledger" VALUES(13,'b690622119af407ae55305d84c9a8f86ac0cb4d5011b1675fb44bf44e9b10aba','2026-03-25T23:00:30.032443820+00:00',1,'evolve','scheduler','witnessed','b83adbe3e6127204eb07071452879f7a630f6bbe065d51c118cb868c745500cb','{"files":3}','9de8640219f4a36a383ecb61883fe9f45099ce0617c4d1bdb4b3514bb7ccb4ec');
CREATE TABLE mirrored_files (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    path TEXT NOT NULL,
    stamp TEXT,
    hash TEXT NOT NULL,
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/.learnings/ERRORS.md','22:312:1798235380.912766055','c0e1bb0a2817af3799a6cbe6f78f81efd2f0e385535af67f4f21041155411126');
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/.learnings/LEARNINGS.md','18:260:1798235380.865488299','9d74e4a8a4daa952051cab738caf695f0574ceddfe7c58c76d15641fbd2673c2');
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/memory/2026-03-25.md','29:163:1798235381.617874450','54c48bae36aca98e55cbe8e97d891a0a1551f9b8a86210f4bf979e19757c582a');
CREATE TABLE occurrences (
    item INTEGER NOT NULL REFERENCES items,
    session TEXT,
    day TEXT NOT NULL,
    UNIQUE (item, session)
);
INSERT INTO "occurrences" VALUES(1,NULL,'2026-03-25');
INSERT INTO "occurrences" VALUES(2,NULL,'2026-03-25');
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
CREATE TABLE proposals (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    status TEXT NOT NULL,
    created TEXT NOT NULL,
    changed TEXT NOT NULL,
    draft TEXT NOT NULL,
    history TEXT NOT NULL
);
INSERT INTO "proposals" VALUES(1,1,'trial','2026-03-25 12:08:00.033113897+00:00','2026-03-25 12:10:00.016396498+00:00','{"change":{"kind":"patch","skill":"job","path":"/home/user/agent/skills/job/SKILL.md","span":{"old":"Check the result.","new":"Check the result twice."}},"case":{"title":"job: It was missed.","rationale":"It was missed.","evidence":[],"expected_impact":null,"risk":null,"backtest":null,"pattern":null,"topic":null,"validation":[]},"diff":"--- /home/user/agent/skills/job/SKILL.md\n+++ /home/user/agent/skills/job/SKILL.md\n@@ -4,5 +4,5 @@\n ---\n \n Run the job.\n-Check the result.\n+Check the result twice.\n Report to the user.\n\\ No newline at end of file\n"}','{"reason":null,"approved_through":"shell","evaluation":null,"in_flight":null,"touched":true,"placement":{"before":{"line_hashes":["e4f8f08fb98b","32caf9beb600","a6550b2a7e18","e4f8f08fb98b","9d1e0e2d9459","a171ded42481","9fd5ae45a9f7","003fb50d9767"],"lines":{"start":6,"end":7},"column":0,"unique":true},"after":{"line_hashes":["e4f8f08fb98b","32caf9beb600","a6550b2a7e18","e4f8f08fb98b","9d1e0e2d9459","a171ded42481","f43b90022581","003fb50d9767"],"lines":{"start":6,"end":7},"column":0,"unique":true}},"made_file":false,"memory":null,"trial":{"started":"2026-03-25T12:10:00.013154256Z","ended":null,"baseline":[{"passed":true,"duration":3.0,"cost":null}],"votes":{"good":0,"bad":0,"neutral":0},"pauses":[],"checked":"2026-03-25T23:00:30.028792331Z","absent_since":null,"awaits_owner":false},"offered_again":null,"note":null}');
INSERT INTO "proposals" VALUES(2,1,'trial','2026-03-25 12:09:00.024403578+00:00','2026-03-25 12:11:00.023755703+00:00','{"change":{"kind":"rule","message":"Use python3.","action":"warn","tool":"Bash","test":{"field":null,"operator":"regex_match","pattern":"^python "},"host":null,"model":null,"task_category":null},"case":{"title":"warn: Use python3.","rationale":"There is no python.","evidence":[],"expected_impact":"Fewer failures of the kind that it matches.","risk":"Low: it only adds a line to the agent''s context.","backtest":{"action":"warn","failures_matched":0,"failures":0,"successes_matched":0,"successes":0},"pattern":null,"topic":null,"validation":[]},"diff":"--- /home/user/agent/PERFORMANCE.md\n+++ /home/user/agent/PERFORMANCE.md\n@@ -0,0 +1,3 @@\n+<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->\n+- warn (Bash, input regex_match `` ^python ``): Use python3.\n+<!-- evolve:end -->\n"}','{"reason":null,"approved_through":"shell","evaluation":null,"in_flight":null,"touched":true,"placement":null,"made_file":true,"memory":null,"trial":{"started":"2026-03-25T12:11:00.016436463Z","ended":null,"baseline":[],"votes":{"good":0,"bad":0,"neutral":0},"pauses":[],"checked":"2026-03-25T23:00:30.029092534Z","absent_since":null,"awaits_owner":false},"offered_again":null,"note":null}');
INSERT INTO "proposals" VALUES(3,1,'rejected','2026-03-25 12:09:00.009866217+00:00','2026-03-25 12:12:00.007468510+00:00','{"change":{"kind":"instruction","path":"/home/user/agent/CLAUDE.local.md","text":"Reports go out before noon → Start at ten"},"case":{"title":"Make it a standing instruction: Reports go out before noon","rationale":"It was asked for by hand.","evidence":["LRN-20260325-001"],"expected_impact":"The agent knows it before it goes wrong.","risk":"It takes up context in every session.","backtest":null,"pattern":null,"topic":null,"validation":[]},"diff":"--- /home/user/agent/CLAUDE.local.md\n+++ /home/user/agent/CLAUDE.local.md\n@@ -0,0 +1,3 @@\n+<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->\n+- Reports go out before noon → Start at ten\n+<!-- evolve:end -->\n"}','{"reason":"Not always","approved_through":null,"evaluation":null,"in_flight":null,"touched":false,"placement":null,"made_file":false,"memory":null,"trial":null,"offered_again":null,"note":null}');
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
- Ledger tip: 9de8640219f4a36a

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
INSERT INTO "rule_sets" VALUES(1,1,'2026-03-25 12:11:00.030670254+00:00','["P-2"]');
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
INSERT INTO "sessions" VALUES(1,1,'claude-code','s1',NULL,'2026-03-25 12:13:00.000594274+00:00','2026-03-25 12:13:00.000594274+00:00','2026-03-25 12:13:00.005074378+00:00',NULL,'general','failed',0,'2026-03-25 12:13:00.000594274+00:00');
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
INSERT INTO "signals" VALUES('s_0267b6a6',1,'job','2026-03-25 12:07:00.029991991+00:00',NULL,0,'{"id":"s_0267b6a6","skill":"job","at":"2026-03-25T12:07:00.029991991Z","outcome":"pass","trigger":null,"iterations":null,"corrections":null,"user_feedback":null,"duration_s":3.0,"cost":null,"task_summary":null,"session":null,"inferred":false}');
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "state" VALUES('home.id','e11620f3f0410131d392c216298a9417');
INSERT INTO "state" VALUES('passport.1','{"fingerprint":"a6e2f52243f6ef7bc68c87636554e6bd","root":"b83adbe3e6127204eb07071452879f7a630f6bbe065d51c118cb868c745500cb","tip":"1d868b38b35e99a7220e99171d4776d27a360920f74b614c4718a051374827ce","issued":"2026-03-25T12:11:00.025417009Z","seal":"2c269e31e598c05fc88a73648d8f22cd37d772b21b13f74aa97d13ace7ba53f3"}');
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    name TEXT,
    created TEXT NOT NULL
);
INSERT INTO "tokens" VALUES('tok-9f439653','2eaa48239e2e57adc70a746add49ef9bfa7b938224383c476ac6b20db5175b50',1,NULL,'2026-03-25 12:05:00.003703588+00:00');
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
INSERT INTO "witnesses" VALUES(1,'2026-03-25 12:10:00.012669506+00:00','6e6d4f07d9de468b68cfcb741713e11cc9c6bfbfc3044bc4d19a2097f8ad761c','09d7568937ca447e29637a6af22f683e41859c2ec72735f290bc58275ef2fe32','{"/home/user/.evolve/config.toml":"d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905"}');
INSERT INTO "witnesses" VALUES(1,'2026-03-25 12:10:00.017557305+00:00','be575377c8c485c2f9c5d3ccf2bbdbfdefb88cde6e53002461a6faf3cbe14034','b3437aa24e82e79b3a18bf7f4d7ee75d0110d4ac292053a790870d5b2d50cb60','{"/home/user/.evolve/config.toml":"d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905","/home/user/agent/skills/job/SKILL.md":"a0f3b941a84e277409ebf72a577e5fe73cd2f045e5f8e0a664d932506cc314d4"}');
INSERT INTO "witnesses" VALUES(1,'2026-03-25 12:11:00.015985898+00:00','be575377c8c485c2f9c5d3ccf2bbdbfdefb88cde6e53002461a6faf3cbe14034','adbdd70859387aa0ce592eeb06708d57e919b975fa0146c42f1d845dc6430873','{"/home/user/.evolve/config.toml":"d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905","/home/user/agent/skills/job/SKILL.md":"a0f3b941a84e277409ebf72a577e5fe73cd2f045e5f8e0a664d932506cc314d4"}');
INSERT INTO "witnesses" VALUES(1,'2026-03-25 12:11:00.025243073+00:00','b83adbe3e6127204eb07071452879f7a630f6bbe065d51c118cb868c745500cb','1d868b38b35e99a7220e99171d4776d27a360920f74b614c4718a051374827ce','{"/home/user/.evolve/config.toml":"d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905","/home/user/agent/PERFORMANCE.md":"b96a7d95c5003638746691679dfe930c6460cb059a1c710208f8f6c24f88eac1","/home/user/agent/skills/job/SKILL.md":"a0f3b941a84e277409ebf72a577e5fe73cd2f045e5f8e0a664d932506cc314d4"}');
INSERT INTO "witnesses" VALUES(1,'2026-03-25 23:00:30.032678240+00:00','b83adbe3e6127204eb07071452879f7a630f6bbe065d51c118cb868c745500cb','9de8640219f4a36a383ecb61883fe9f45099ce0617c4d1bdb4b3514bb7ccb4ec','{"/home/user/.evolve/config.toml":"d9c33d18a3af3d22a00283ff0f92484629f06109e79c08e8322442a52d8ab905","/home/user/agent/PERFORMANCE.md":"b96a7d95c5003638746691679dfe930c6460cb059a1c710208f8f6c24f88eac1","/home/user/agent/skills/job/SKILL.md":"a0f3b941a84e277409ebf72a577e5fe73cd2f045e5f8e0a664d932506cc314d4"}');
CREATE TABLE workspaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    root TEXT NOT NULL UNIQUE,
    shelf TEXT, -- its folder under workspaces/, or NULL if the files live in root
    named INTEGER NOT NULL,
    registered TEXT NOT NULL,
    forgotten INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "workspaces" VALUES(1,'/home/user/agent',NULL,1,'2026-03-25 12:01:00.005329016+00:00',0);
CREATE TABLE written (
    item INTEGER PRIMARY KEY REFERENCES items,
    at TEXT NOT NULL,
    missed TEXT -- the day on which it was found gone
);
INSERT INTO "written" VALUES(1,'2026-03-25 12:01:00.015616864+00:00',NULL);
INSERT INTO "written" VALUES(2,'2026-03-25 12:02:00.016948673+00:00',NULL);
INSERT INTO "written" VALUES(4,'2026-03-25 12:04:00.005907412+00:00',NULL);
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
CREATE INDEX calls_id ON calls (id, session);
CREATE INDEX calls_session ON calls (session, at);
CREATE INDEX calls_time ON calls (workspace, at);
CREATE INDEX calls_pattern ON calls (workspace, pattern, at) WHERE pattern IS NOT NULL;
CREATE INDEX showings_session ON showings (session, subject);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('workspaces',1);
INSERT INTO "sqlite_sequence" VALUES('items',6);
INSERT INTO "sqlite_sequence" VALUES('proposals',3);
INSERT INTO "sqlite_sequence" VALUES('ledger',13);
INSERT INTO "sqlite_sequence" VALUES('sessions',1);
INSERT INTO "sqlite_sequence" VALUES('calls',1);
-- A message about one proposal, as it was when the message was last edited.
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
CREATE INDEX cards_proposal ON cards (proposal);
-- A draft changes only when its text is forgotten, and then no card may keep a copy.
CREATE TRIGGER cards_forget AFTER UPDATE OF draft ON proposals WHEN new.draft != old.draft BEGIN
    UPDATE cards SET face = json_set(face, '$.title', 'P-' || new.number, '$.facts', json('[]'), '$.diff', NULL) WHERE proposal = new.number;
    DELETE FROM outbox WHERE kind != 'card' AND card IN (SELECT id FROM cards WHERE proposal = new.number);
END;

-- Decisions made in a chat that are not carried out yet.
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
COMMIT;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
