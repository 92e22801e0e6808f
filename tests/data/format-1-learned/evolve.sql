BEGIN TRANSACTION;
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "state" VALUES('home.id','edd92e9f9d016c09bb2f8e272743d8e8');
CREATE TABLE counters (name TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "counters" VALUES('1:ERR-20260321-',3);
INSERT INTO "counters" VALUES('1:ERR-20260322-',1);
INSERT INTO "counters" VALUES('MEM-20260322-',3);
CREATE TABLE workspaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    root TEXT NOT NULL UNIQUE,
    shelf TEXT, -- its folder under workspaces/, or NULL if the files live in root
    named INTEGER NOT NULL,
    registered TEXT NOT NULL,
    forgotten INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "workspaces" VALUES(1,'/home/user/agent',NULL,1,'2026-03-20 09:00:10.037863486+00:00',0);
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
);
INSERT INTO "items" VALUES(1,1,'error','ERR-20260321-001','ERR-20260321-001','ref-4c1eae6f38','/home/user/agent/.learnings/ERRORS.md',3,'2026-03-21','pending',NULL,'{"summary":"`python a.py` (missing command) keeps failing the same way","category":"observed","error":"bash: python: command not found","command":"python a.py","suggested_action":"Use `python3` in place of `python`: `python3 a.py` worked where `python a.py` failed.","priority":"medium","status":"pending","area":"infra","logged":"2026-03-21","logged_at":"2026-03-21T09:01:50+00:00","last_seen":"2026-03-22","recurrence_count":3,"source":"observed"}','d8c195d5e975d3870b47d5e078cca7fa','6750c3f31fd01a4de51deffbacf3d632',NULL,NULL,0,0,2,2,0,NULL,1,1,0);
INSERT INTO "items" VALUES(2,1,'error','ERR-20260321-002','ERR-20260321-002','ref-d0de5668e4','/home/user/agent/.learnings/ERRORS.md',34,'2026-03-21','pending',NULL,'{"summary":"`shop publish` (type or lint error) keeps failing the same way","category":"observed","error":"Error: the theme is unknown","command":"shop publish","suggested_action":"Add `2>&1 tail -20`: `shop publish 2>&1 | tail -20` worked where `shop publish` failed.","priority":"medium","status":"pending","area":"infra","logged":"2026-03-21","logged_at":"2026-03-21T09:02:10+00:00","last_seen":"2026-03-22","recurrence_count":3,"source":"observed"}','9695c48163c06b81a327de9bc36e3e53','0c1e76c69a92ee8d041654b25a4eee6d',NULL,NULL,0,0,2,2,0,NULL,1,1,0);
INSERT INTO "items" VALUES(3,1,'error','ERR-20260321-003','ERR-20260321-003','ref-d56741c2e9','/home/user/agent/.learnings/ERRORS.md',65,'2026-03-21','pending',NULL,'{"summary":"`tea brew` keeps failing the same way","category":"observed","error":"tea: error: the kettle is empty","command":"tea brew","suggested_action":"Fill the kettle before brewing.","priority":"medium","status":"pending","area":"infra","logged":"2026-03-21","logged_at":"2026-03-21T09:02:30+00:00","last_seen":"2026-03-22","recurrence_count":3,"source":"observed"}','1c2535ecde8507fcc4eedb4584124974','4fdf0509238a8ddb2582700c9f7891d9',NULL,NULL,0,0,2,2,0,NULL,1,1,0);
INSERT INTO "items" VALUES(4,1,'error','ERR-20260322-001','ERR-20260322-001','ref-478a9cfd6d','/home/user/agent/.learnings/ERRORS.md',96,'2026-03-22','pending',NULL,'{"summary":"Cron delivery fails on a prefixed chat id","category":"error","error":"Error: recipient must be a numeric chat ID","suggested_action":"Pass the bare number","priority":"medium","status":"pending","area":"config","logged":"2026-03-22","logged_at":"2026-03-22T09:04:40+00:00","recurrence_count":1}','721ea588ce7ab76d2aff7a14721abff1','f2a8d05441d8e2e570d8a0c243e5abea',NULL,NULL,0,0,0,0,0,NULL,1,1,0);
INSERT INTO "items" VALUES(5,1,'note','NOTE-20260322-c280e22d','NOTE-20260322-c280e22d','ref-2959499d50','/home/user/agent/memory/2026-03-22.md',3,'2026-03-22',NULL,NULL,'{"summary":"The shop closes on Mondays","logged":"2026-03-22"}','60d7b46336b59a6ca3cdaad694cf78de','082382db1d250149600637ef9c596a6b',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(6,1,'note','NOTE-20260320-f71fdf11','NOTE-20260320-f71fdf11','ref-1dc41c05c5','/home/user/agent/memory/2026-03-20.md',3,'2026-03-20',NULL,NULL,'{"summary":"Session at 09:00 (claude-code, 7 calls). Asked: “Build the shop site” Failed: `python a.py` (missing command), `shop publish` (type or lint error), `tea brew` and 1 more. Unfinished (failed): “Build the shop site”","logged":"2026-03-20","source":"session"}','8752f000a3586f707d8d5bade9749c95','2f84caafff225fed1f935c847cc63ea4',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(7,1,'note','NOTE-20260321-56e1b392','NOTE-20260321-56e1b392','ref-f1af9b070e','/home/user/agent/memory/2026-03-21.md',3,'2026-03-21',NULL,NULL,'{"summary":"Session at 09:01 (claude-code, 7 calls). Asked: “Build the shop site” Failed: `python a.py` (missing command), `shop publish` (type or lint error), `tea brew` and 1 more. Unfinished (failed): “Build the shop site”","logged":"2026-03-21","source":"session"}','6edaf0e43aa7426b9c1e9315e951d696','c93af22b9bfc44131732303f4bc5a481',NULL,NULL,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(8,1,'memory','MEM-20260322-001','MEM-20260322-001','ref-44edc98d3a',NULL,NULL,'2026-03-22','pending',NULL,'{"summary":"`tea brew` keeps failing the same way → Fill the kettle before brewing.","category":"procedure","status":"active","logged":"2026-03-22","see_also":["ERR-20260321-003"],"importance":0.9}','7f6636805b91b0a8238bbe8950637a21','64b63d32d1fea3fb640766406e7a8a9f',NULL,3,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(9,1,'memory','MEM-20260322-002','MEM-20260322-002','ref-be80d74b61',NULL,NULL,'2026-03-22','pending',NULL,'{"summary":"`shop publish` (type or lint error) keeps failing the same way → Add `2>&1 tail -20`: `shop publish 2>&1 | tail -20` worked where `shop publish` failed.","category":"procedure","status":"active","logged":"2026-03-22","see_also":["ERR-20260321-002"],"importance":0.9}','ccab8eec1e20adeb12d6eca2da82258c','29bed6bc21d5cd62996aa980842658c5',NULL,2,0,0,0,0,0,NULL,1,0,0);
INSERT INTO "items" VALUES(10,1,'memory','MEM-20260322-003','MEM-20260322-003','ref-d77f8d3ee6',NULL,NULL,'2026-03-22','pending',NULL,'{"summary":"`python a.py` (missing command) keeps failing the same way → Use `python3` in place of `python`: `python3 a.py` worked where `python a.py` failed.","category":"procedure","status":"active","logged":"2026-03-22","see_also":["ERR-20260321-001"],"importance":0.9}','73a8f17fd91dc73dca4b77475a29e9e1','4fbf7426bdfd01bd8b8d2fdb1823e33b',NULL,1,0,0,0,0,0,NULL,1,0,0);
CREATE TABLE item_patterns (
    pattern TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    main INTEGER NOT NULL,
    PRIMARY KEY (pattern, item)
) WITHOUT ROWID;
INSERT INTO "item_patterns" VALUES('command not found: python',1,1);
INSERT INTO "item_patterns" VALUES('recipient must be a numeric chat id',4,1);
INSERT INTO "item_patterns" VALUES('tea error the kettle is empty',3,1);
INSERT INTO "item_patterns" VALUES('the theme is unknown',2,1);
CREATE TABLE mirrored_files (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    path TEXT NOT NULL,
    stamp TEXT,
    hash TEXT NOT NULL,
    lines INTEGER, -- set if what is appended can be read without the rest
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/.learnings/ERRORS.md','10028865:1732:[1798562081, 287860130, 1798562081, 284380286]','fc99dc447d4daa7bba95cb2a1e2454eebb6e366f085c32bc7b4991216e5ad5db',117);
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/memory/2026-03-20.md',NULL,'983a9aea0981b0ca0ef4c9c8041478fc10315d942c978f7eeff01cbd26baa9c9',3);
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/memory/2026-03-21.md',NULL,'4397564cbf8af3d6a6766410ac144d74bc3b54eb0c65e6ae810489422b591958',3);
INSERT INTO "mirrored_files" VALUES(1,'/home/user/agent/memory/2026-03-22.md','10052285:43:[1798562081, 304088961, 1798562081, 303760915]','b38c79fa3b06858dd81d71cae0d7b19156927c093090f4392d74ed7efb129657',3);
CREATE TABLE occurrences (
    item INTEGER NOT NULL REFERENCES items,
    session TEXT,
    day TEXT NOT NULL,
    UNIQUE (item, session)
);
INSERT INTO "occurrences" VALUES(1,'s21','2026-03-21');
INSERT INTO "occurrences" VALUES(1,'s20','2026-03-20');
INSERT INTO "occurrences" VALUES(2,'s21','2026-03-21');
INSERT INTO "occurrences" VALUES(2,'s20','2026-03-20');
INSERT INTO "occurrences" VALUES(3,'s21','2026-03-21');
INSERT INTO "occurrences" VALUES(3,'s20','2026-03-20');
INSERT INTO "occurrences" VALUES(1,'s22','2026-03-22');
INSERT INTO "occurrences" VALUES(2,'s22','2026-03-22');
INSERT INTO "occurrences" VALUES(3,'s22','2026-03-22');
INSERT INTO "occurrences" VALUES(4,NULL,'2026-03-22');
CREATE TABLE signals (
    id TEXT PRIMARY KEY,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    skill TEXT NOT NULL COLLATE NOCASE,
    at TEXT NOT NULL,
    session TEXT,
    inferred INTEGER NOT NULL,
    content TEXT NOT NULL
);
INSERT INTO "signals" VALUES('s_4ba684d4f4b35f15',1,'commit','2026-03-20 09:01:20.000308979+00:00','s20',1,'{"id":"s_4ba684d4f4b35f15","skill":"commit","at":"2026-03-20T09:01:20.000308979Z","outcome":"pass","trigger":null,"iterations":1,"corrections":0,"user_feedback":null,"duration_s":null,"cost":1.0,"task_summary":"Build the shop site","session":"s20","inferred":true}');
INSERT INTO "signals" VALUES('s_e1f712313d7364a1',1,'commit','2026-03-21 09:02:50.000380102+00:00','s21',1,'{"id":"s_e1f712313d7364a1","skill":"commit","at":"2026-03-21T09:02:50.000380102Z","outcome":"pass","trigger":null,"iterations":1,"corrections":0,"user_feedback":null,"duration_s":null,"cost":1.0,"task_summary":"Build the shop site","session":"s21","inferred":true}');
INSERT INTO "signals" VALUES('s_4f998cd8da78e0e7',1,'commit','2026-03-22 09:04:20.000291556+00:00','s22',1,'{"id":"s_4f998cd8da78e0e7","skill":"commit","at":"2026-03-22T09:04:20.000291556Z","outcome":"pass","trigger":null,"iterations":1,"corrections":0,"user_feedback":null,"duration_s":null,"cost":1.0,"task_summary":"Build the shop site","session":"s22","inferred":true}');
CREATE TABLE proposals (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    status TEXT NOT NULL,
    created TEXT NOT NULL,
    changed TEXT NOT NULL,
    draft TEXT NOT NULL,
    history TEXT NOT NULL
);
INSERT INTO "proposals" VALUES(1,1,'pending','2026-03-22 09:05:10.017454297+00:00','2026-03-22 09:05:10.017454297+00:00','{"change":{"kind":"instruction","path":"/home/user/agent/CLAUDE.local.md","text":"`tea brew` keeps failing the same way → Fill the kettle before brewing."},"case":{"title":"Make it a standing instruction: `tea brew` keeps failing the same way","rationale":"It came up 3 times in 3 sessions within 30 days.","evidence":["ERR-20260321-003"],"expected_impact":"The agent knows it before it goes wrong.","risk":"It takes up context in every session.","backtest":null,"pattern":"tea error the kettle is empty","topic":"promote 3 instructions","validation":[],"gene":null},"diff":"--- /home/user/agent/CLAUDE.local.md\n+++ /home/user/agent/CLAUDE.local.md\n@@ -0,0 +1,3 @@\n+<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->\n+- `tea brew` keeps failing the same way → Fill the kettle before brewing.\n+<!-- evolve:end -->\n"}','{}');
INSERT INTO "proposals" VALUES(2,1,'pending','2026-03-22 09:05:10.019543599+00:00','2026-03-22 09:05:10.019543599+00:00','{"change":{"kind":"instruction","path":"/home/user/agent/CLAUDE.local.md","text":"`shop publish` (type or lint error) keeps failing the same way → Add `2>&1 tail -20`: `shop publish 2>&1 | tail -20` worked where `shop publish` failed."},"case":{"title":"Make it a standing instruction: `shop publish` (type or lint error) keeps failing the same way","rationale":"It came up 3 times in 3 sessions within 30 days.","evidence":["ERR-20260321-002"],"expected_impact":"The agent knows it before it goes wrong.","risk":"It takes up context in every session.","backtest":null,"pattern":"the theme is unknown","topic":"promote 2 instructions","validation":[],"gene":null},"diff":"--- /home/user/agent/CLAUDE.local.md\n+++ /home/user/agent/CLAUDE.local.md\n@@ -0,0 +1,3 @@\n+<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->\n+- `shop publish` (type or lint error) keeps failing the same way → Add `2>&1 tail -20`: `shop publish 2>&1 | tail -20` worked where `shop publish` failed.\n+<!-- evolve:end -->\n"}','{}');
INSERT INTO "proposals" VALUES(3,1,'pending','2026-03-22 09:05:10.020433966+00:00','2026-03-22 09:05:10.020433966+00:00','{"change":{"kind":"instruction","path":"/home/user/agent/CLAUDE.local.md","text":"`python a.py` (missing command) keeps failing the same way → Use `python3` in place of `python`: `python3 a.py` worked where `python a.py` failed."},"case":{"title":"Make it a standing instruction: `python a.py` (missing command) keeps failing the same way","rationale":"It came up 3 times in 3 sessions within 30 days.","evidence":["ERR-20260321-001"],"expected_impact":"The agent knows it before it goes wrong.","risk":"It takes up context in every session.","backtest":null,"pattern":"command not found: python","topic":"promote 1 instructions","validation":[],"gene":null},"diff":"--- /home/user/agent/CLAUDE.local.md\n+++ /home/user/agent/CLAUDE.local.md\n@@ -0,0 +1,3 @@\n+<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->\n+- `python a.py` (missing command) keeps failing the same way → Use `python3` in place of `python`: `python3 a.py` worked where `python a.py` failed.\n+<!-- evolve:end -->\n"}','{}');
INSERT INTO "proposals" VALUES(4,1,'pending','2026-03-22 09:05:10.021418650+00:00','2026-03-22 09:05:10.021418650+00:00','{"change":{"kind":"rule","message":"This command keeps failing here (missing command). Recorded fix: Use `python3` in place of `python`: `python3 a.py` worked where `python a.py` failed.","action":"block","tool":"Bash","test":{"field":"command","operator":"regex_match","pattern":"(^|[;&|] *)python( |$)"},"host":null,"model":null,"task_category":null},"case":{"title":"Head off `python a.py` before it fails","rationale":"It failed the same way 3 times in 3 sessions.","evidence":["ERR-20260321-001","call-15","call-8","call-1"],"expected_impact":"The agent uses the fix at once.","risk":"It also meets the command once that would work again.","backtest":{"action":"block","failures_matched":3,"failures":9,"successes_matched":0,"successes":9},"pattern":"command not found: python","topic":"rule 29b2f159c7a327f6185726ea76ed23ce","validation":[],"gene":null},"diff":"--- /home/user/agent/PERFORMANCE.md\n+++ /home/user/agent/PERFORMANCE.md\n@@ -0,0 +1,3 @@\n+<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->\n+- block (Bash, command regex_match `` (^|[;&|] *)python( |$) ``): This command keeps failing here (missing command). Recorded fix: Use `python3` in place of `python`: `python3 a.py` worked where `python a.py` failed.\n+<!-- evolve:end -->\n"}','{}');
INSERT INTO "proposals" VALUES(5,1,'pending','2026-03-22 09:05:10.022668301+00:00','2026-03-22 09:05:10.022668301+00:00','{"change":{"kind":"rule","message":"This command keeps failing here (other). Recorded fix: Fill the kettle before brewing.","action":"warn","tool":"Bash","test":{"field":"command","operator":"regex_match","pattern":"(^|[;&|] *)tea +brew *($|[;&|]|2>)"},"host":null,"model":null,"task_category":null},"case":{"title":"Head off `tea brew` before it fails","rationale":"It failed the same way 3 times in 3 sessions.","evidence":["ERR-20260321-003","call-19","call-12","call-5"],"expected_impact":"The agent uses the fix at once.","risk":"It also meets the command once that would work again.","backtest":{"action":"warn","failures_matched":3,"failures":9,"successes_matched":3,"successes":9},"pattern":"tea error the kettle is empty","topic":"rule 6d99010e072748072c6262dd145d3432","validation":[],"gene":null},"diff":"--- /home/user/agent/PERFORMANCE.md\n+++ /home/user/agent/PERFORMANCE.md\n@@ -0,0 +1,3 @@\n+<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->\n+- warn (Bash, command regex_match `` (^|[;&|] *)tea +brew *($|[;&|]|2>) ``): This command keeps failing here (other). Recorded fix: Fill the kettle before brewing.\n+<!-- evolve:end -->\n"}','{}');
INSERT INTO "proposals" VALUES(6,1,'pending','2026-03-22 09:05:10.023721382+00:00','2026-03-22 09:05:10.023721382+00:00','{"change":{"kind":"rule","message":"This command keeps failing here (type or lint error). Recorded fix: Add `2>&1 tail -20`: `shop publish 2>&1 | tail -20` worked where `shop publish` failed.","action":"warn","tool":"Bash","test":{"field":"command","operator":"regex_match","pattern":"(^|[;&|] *)shop +publish *($|[;&|]|2>)"},"host":null,"model":null,"task_category":null},"case":{"title":"Head off `shop publish` before it fails","rationale":"It failed the same way 3 times in 3 sessions.","evidence":["ERR-20260321-002","call-17","call-10","call-3"],"expected_impact":"The agent uses the fix at once.","risk":"It also meets the command once that would work again.","backtest":{"action":"warn","failures_matched":3,"failures":9,"successes_matched":3,"successes":9},"pattern":"the theme is unknown","topic":"rule 722699ca2448ad4c784136e5c1278467","validation":[],"gene":null},"diff":"--- /home/user/agent/PERFORMANCE.md\n+++ /home/user/agent/PERFORMANCE.md\n@@ -0,0 +1,3 @@\n+<!-- evolve:begin (approved by the owner; `evolve rollback` removes a line) -->\n+- warn (Bash, command regex_match `` (^|[;&|] *)shop +publish *($|[;&|]|2>) ``): This command keeps failing here (type or lint error). Recorded fix: Add `2>&1 tail -20`: `shop publish 2>&1 | tail -20` worked where `shop publish` failed.\n+<!-- evolve:end -->\n"}','{}');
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
INSERT INTO "ledger" VALUES(1,'','2026-03-22T09:05:10.017767543+00:00',1,'local user','shell','proposed','P-1','{"kind":"promotion","diff_sha256":"b70a1f02a886ddd56168e872278b0dd0ee62a1269c4f09bae8c894a25df9261e"}','7012e73a8be844d11d5a0a65a79848aa3f9437166f40440f42907a537b130671');
INSERT INTO "ledger" VALUES(2,'7012e73a8be844d11d5a0a65a79848aa3f9437166f40440f42907a537b130671','2026-03-22T09:05:10.019649678+00:00',1,'local user','shell','proposed','P-2','{"kind":"promotion","diff_sha256":"7471be976bbeb254362d2b5ecb150264041c48343f482e2b66c81387ae01f595"}','0fded9053620ef136222dadcf3f1bd8c51dd8d09138d713fa3d164449a9229ba');
INSERT INTO "ledger" VALUES(3,'0fded9053620ef136222dadcf3f1bd8c51dd8d09138d713fa3d164449a9229ba','2026-03-22T09:05:10.020548501+00:00',1,'local user','shell','proposed','P-3','{"kind":"promotion","diff_sha256":"375992d1b5f9ad77a5d69403b966d761019a5788ffe33ff4a02a69f0c40ddcc4"}','ba749815830afc0470a3690156b2f4aea5d724627cbfdf773fc27731e6650b9f');
INSERT INTO "ledger" VALUES(4,'ba749815830afc0470a3690156b2f4aea5d724627cbfdf773fc27731e6650b9f','2026-03-22T09:05:10.021579011+00:00',1,'local user','shell','proposed','P-4','{"kind":"rule","diff_sha256":"412349c77d50686c2f138abd69c3640728b02d3435c7d3e213f1cdd834de3cae"}','03e0dbd2f4b5a361142325c2a608df783c21b4145c5124c214d21e11609880aa');
INSERT INTO "ledger" VALUES(5,'03e0dbd2f4b5a361142325c2a608df783c21b4145c5124c214d21e11609880aa','2026-03-22T09:05:10.022780992+00:00',1,'local user','shell','proposed','P-5','{"kind":"rule","diff_sha256":"78c305bfc3650e7f01b4d248f736ee33bbed57b18bbcbfcb02856b5619059f83"}','8b8648caadd8c8c33bca489b108cecccb62993a932e60ca5e361ca6cb1cbc0c5');
INSERT INTO "ledger" VALUES(6,'8b8648caadd8c8c33bca489b108cecccb62993a932e60ca5e361ca6cb1cbc0c5','2026-03-22T09:05:10.023836378+00:00',1,'local user','shell','proposed','P-6','{"kind":"rule","diff_sha256":"370dd6ef6ff86f12393a2ef86ccbc24065cdb57472ac67b6f7db3cf9cb897ca2"}','ae17fb4066ba59427162914056db97e95994433a599ce43b6a0613c2fba997c7');
CREATE TABLE reviews (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    day TEXT NOT NULL,
    markdown TEXT NOT NULL,
    activity INTEGER NOT NULL, -- how much had happened on the day when it was reviewed
    PRIMARY KEY (workspace, day)
);
INSERT INTO "reviews" VALUES(1,'2026-03-22','## Daily review · agent · 2026-03-22
Repeat rate by week: 38.1 per 100 calls
1 session · score 0.57 (+0.00) · 7 calls · 43% worked
3 repeated mistakes · 1 error · 1 note · 1 skill use · 100% passed · 3 kept in long-term memory

### Repeated mistakes
- 3× `tea brew` keeps failing the same way (ERR-20260321-003)
  Recorded fix: Fill the kettle before brewing.
- 3× `shop publish` (type or lint error) keeps failing the same way (ERR-20260321-002)
  Recorded fix: Add `2>&1 tail -20`: `shop publish 2>&1 | tail -20` worked where `shop publish` failed.
- 3× `python a.py` (missing command) keeps failing the same way (ERR-20260321-001)
  Recorded fix: Use `python3` in place of `python`: `python3 a.py` worked where `python a.py` failed.

### Findings
- [medium] 1×, seen in an earlier session too: bash: python: command not found
  latest call: python a.py
  → Use `python3` in place of `python`: `python3 a.py` worked where `python a.py` failed. (ERR-20260321-001)
- [medium] 1×, seen in an earlier session too: tea: error: the kettle is empty
  latest call: tea brew
  → Fill the kettle before brewing. (ERR-20260321-003)
- [medium] 1×, seen in an earlier session too: Error: the theme is unknown
  latest call: shop publish
  → Add `2>&1 tail -20`: `shop publish 2>&1 | tail -20` worked where `shop publish` failed. (ERR-20260321-002)
- [medium] 1×, seen in an earlier session too: Unknown skill: commit
  latest call: Skill commit

### Learned
- Cron delivery fails on a prefixed chat id (ERR-20260322-001)
  → Pass the bare number

### Further findings
- [low] 3× a failure that followed from another: `python a.py` (missing command)

### Failed calls
- By tool: Bash 3, Skill 1
- By kind: other 2, missing command 1, type or lint error 1',18);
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
);
INSERT INTO "sessions" VALUES(1,1,'claude-code','s20',NULL,'2026-03-20 09:00:10.019446858+00:00','2026-03-20 09:01:30.000406191+00:00','2026-03-20 09:01:30.002214016+00:00','Build the shop site','coding','failed',0,'2026-03-20 09:01:30.000406191+00:00');
INSERT INTO "sessions" VALUES(2,1,'claude-code','s21',NULL,'2026-03-21 09:01:40.000364523+00:00','2026-03-21 09:03:00.000339876+00:00','2026-03-21 09:03:00.001874590+00:00','Build the shop site','coding','failed',0,'2026-03-21 09:03:00.000339876+00:00');
INSERT INTO "sessions" VALUES(3,1,'claude-code','s22',NULL,'2026-03-22 09:03:10.000355746+00:00','2026-03-22 09:04:30.000364864+00:00','2026-03-22 09:04:30.001895820+00:00','Build the shop site','coding','failed',0,NULL);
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
INSERT INTO "calls" VALUES(1,1,1,'t1','2026-03-20 09:00:20.000311443+00:00',NULL,'Bash','python a.py','{"command":"python a.py"}','failed',NULL,NULL,'bash: python: command not found','command not found: python','{"command":{"failed":"python a.py","worked":"python3 a.py"}}',1,1);
INSERT INTO "calls" VALUES(2,1,1,'t2','2026-03-20 09:00:30.000419044+00:00',NULL,'Bash','python3 a.py','{"command":"python3 a.py"}','ok',NULL,NULL,NULL,NULL,NULL,0,NULL);
INSERT INTO "calls" VALUES(3,1,1,'t3','2026-03-20 09:00:40.000332042+00:00',NULL,'Bash','shop publish','{"command":"shop publish"}','failed',NULL,NULL,'Error: the theme is unknown','the theme is unknown','{"command":{"failed":"shop publish","worked":"shop publish 2>&1 | tail -20"}}',1,2);
INSERT INTO "calls" VALUES(4,1,1,'t4','2026-03-20 09:00:50.000379490+00:00',NULL,'Bash','shop publish 2>&1 | tail -20','{"command":"shop publish 2>&1 | tail -20"}','ok',NULL,NULL,NULL,NULL,NULL,0,NULL);
INSERT INTO "calls" VALUES(5,1,1,'t5','2026-03-20 09:01:00.000421138+00:00',NULL,'Bash','tea brew','{"command":"tea brew"}','failed',NULL,NULL,'tea: error: the kettle is empty','tea error the kettle is empty','{"command":{"failed":"tea brew","worked":"tea brew 2>&1 | tail -5"}}',1,3);
INSERT INTO "calls" VALUES(6,1,1,'t6','2026-03-20 09:01:10.000367118+00:00',NULL,'Bash','tea brew 2>&1 | tail -5','{"command":"tea brew 2>&1 | tail -5"}','ok',NULL,NULL,NULL,NULL,NULL,0,NULL);
INSERT INTO "calls" VALUES(7,1,1,'t7','2026-03-20 09:01:20.000308979+00:00',NULL,'Skill','commit','{"skill":"commit"}','failed',NULL,NULL,'Unknown skill: commit','unknown skill commit',NULL,1,NULL);
INSERT INTO "calls" VALUES(8,2,1,'t10','2026-03-21 09:01:50.000307135+00:00',NULL,'Bash','python a.py','{"command":"python a.py"}','failed',NULL,NULL,'bash: python: command not found','command not found: python','{"command":{"failed":"python a.py","worked":"python3 a.py"}}',1,1);
INSERT INTO "calls" VALUES(9,2,1,'t11','2026-03-21 09:02:00.000527218+00:00',NULL,'Bash','python3 a.py','{"command":"python3 a.py"}','ok',NULL,NULL,NULL,NULL,NULL,0,NULL);
INSERT INTO "calls" VALUES(10,2,1,'t12','2026-03-21 09:02:10.000287769+00:00',NULL,'Bash','shop publish','{"command":"shop publish"}','failed',NULL,NULL,'Error: the theme is unknown','the theme is unknown','{"command":{"failed":"shop publish","worked":"shop publish 2>&1 | tail -20"}}',1,2);
INSERT INTO "calls" VALUES(11,2,1,'t13','2026-03-21 09:02:20.000529592+00:00',NULL,'Bash','shop publish 2>&1 | tail -20','{"command":"shop publish 2>&1 | tail -20"}','ok',NULL,NULL,NULL,NULL,NULL,0,NULL);
INSERT INTO "calls" VALUES(12,2,1,'t14','2026-03-21 09:02:30.000315371+00:00',NULL,'Bash','tea brew','{"command":"tea brew"}','failed',NULL,NULL,'tea: error: the kettle is empty','tea error the kettle is empty','{"command":{"failed":"tea brew","worked":"tea brew 2>&1 | tail -5"}}',1,3);
INSERT INTO "calls" VALUES(13,2,1,'t15','2026-03-21 09:02:40.000376445+00:00',NULL,'Bash','tea brew 2>&1 | tail -5','{"command":"tea brew 2>&1 | tail -5"}','ok',NULL,NULL,NULL,NULL,NULL,0,NULL);
INSERT INTO "calls" VALUES(14,2,1,'t16','2026-03-21 09:02:50.000380102+00:00',NULL,'Skill','commit','{"skill":"commit"}','failed',NULL,NULL,'Unknown skill: commit','unknown skill commit',NULL,1,NULL);
INSERT INTO "calls" VALUES(15,3,1,'t19','2026-03-22 09:03:20.000283571+00:00',NULL,'Bash','python a.py','{"command":"python a.py"}','failed',NULL,NULL,'bash: python: command not found','command not found: python','{"command":{"failed":"python a.py","worked":"python3 a.py"}}',1,1);
INSERT INTO "calls" VALUES(16,3,1,'t20','2026-03-22 09:03:30.000345207+00:00',NULL,'Bash','python3 a.py','{"command":"python3 a.py"}','ok',NULL,NULL,NULL,NULL,NULL,0,NULL);
INSERT INTO "calls" VALUES(17,3,1,'t21','2026-03-22 09:03:40.000291115+00:00',NULL,'Bash','shop publish','{"command":"shop publish"}','failed',NULL,NULL,'Error: the theme is unknown','the theme is unknown','{"command":{"failed":"shop publish","worked":"shop publish 2>&1 | tail -20"}}',1,2);
INSERT INTO "calls" VALUES(18,3,1,'t22','2026-03-22 09:03:50.000377627+00:00',NULL,'Bash','shop publish 2>&1 | tail -20','{"command":"shop publish 2>&1 | tail -20"}','ok',NULL,NULL,NULL,NULL,NULL,0,NULL);
INSERT INTO "calls" VALUES(19,3,1,'t23','2026-03-22 09:04:00.000312735+00:00',NULL,'Bash','tea brew','{"command":"tea brew"}','failed',NULL,NULL,'tea: error: the kettle is empty','tea error the kettle is empty','{"command":{"failed":"tea brew","worked":"tea brew 2>&1 | tail -5"}}',1,3);
INSERT INTO "calls" VALUES(20,3,1,'t24','2026-03-22 09:04:10.000377727+00:00',NULL,'Bash','tea brew 2>&1 | tail -5','{"command":"tea brew 2>&1 | tail -5"}','ok',NULL,NULL,NULL,NULL,NULL,0,NULL);
INSERT INTO "calls" VALUES(21,3,1,'t25','2026-03-22 09:04:20.000291556+00:00',NULL,'Skill','commit','{"skill":"commit"}','failed',NULL,NULL,'Unknown skill: commit','unknown skill commit',NULL,1,NULL);
CREATE TABLE turns (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    live INTEGER NOT NULL, -- seen by a hook, and not yet in a transcript
    PRIMARY KEY (session, at, kind, text)
) WITHOUT ROWID;
INSERT INTO "turns" VALUES(1,'2026-03-20 09:00:10.019446858+00:00','prompt','Build the shop site',1);
INSERT INTO "turns" VALUES(1,'2026-03-20 09:01:20.000308979+00:00','skill','commit',1);
INSERT INTO "turns" VALUES(2,'2026-03-21 09:01:40.000364523+00:00','prompt','Build the shop site',1);
INSERT INTO "turns" VALUES(2,'2026-03-21 09:02:50.000380102+00:00','skill','commit',1);
INSERT INTO "turns" VALUES(3,'2026-03-22 09:03:10.000355746+00:00','prompt','Build the shop site',1);
INSERT INTO "turns" VALUES(3,'2026-03-22 09:04:20.000291556+00:00','skill','commit',1);
CREATE TABLE cursors (source TEXT PRIMARY KEY, position TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE showings (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    subject TEXT NOT NULL,
    in_context INTEGER NOT NULL DEFAULT 1,
    item INTEGER,
    awaiting INTEGER -- the failed call whose next attempt will show whether the lesson helped
);
INSERT INTO "showings" VALUES(2,'item 1',1,1,NULL);
INSERT INTO "showings" VALUES(2,'item 2',1,2,NULL);
INSERT INTO "showings" VALUES(2,'item 3',1,3,NULL);
INSERT INTO "showings" VALUES(3,'item 1',1,1,NULL);
INSERT INTO "showings" VALUES(3,'item 2',1,2,NULL);
INSERT INTO "showings" VALUES(3,'item 3',1,3,NULL);
CREATE TABLE drafted_patterns (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    pattern TEXT NOT NULL,
    PRIMARY KEY (workspace, pattern)
) WITHOUT ROWID;
INSERT INTO "drafted_patterns" VALUES(1,'command not found: python');
INSERT INTO "drafted_patterns" VALUES(1,'tea error the kettle is empty');
INSERT INTO "drafted_patterns" VALUES(1,'the theme is unknown');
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
INSERT INTO "written" VALUES(1,'2026-03-21 09:01:50.027360176+00:00',NULL);
INSERT INTO "written" VALUES(2,'2026-03-21 09:02:10.010679499+00:00',NULL);
INSERT INTO "written" VALUES(3,'2026-03-21 09:02:30.010999949+00:00',NULL);
INSERT INTO "written" VALUES(4,'2026-03-22 09:04:40.014442676+00:00',NULL);
INSERT INTO "written" VALUES(5,'2026-03-22 09:04:50.010291122+00:00',NULL);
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
CREATE TRIGGER ledger_no_update BEFORE UPDATE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_no_delete BEFORE DELETE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER cards_forget AFTER UPDATE OF draft ON proposals WHEN new.draft != old.draft BEGIN
    UPDATE cards SET face = json_set(face, '$.title', 'P-' || new.number, '$.facts', json('[]'), '$.diff', NULL) WHERE proposal = new.number;
    DELETE FROM outbox WHERE kind != 'card' AND card IN (SELECT id FROM cards WHERE proposal = new.number);
END;
UPDATE items SET indexed = 0;
COMMIT;
PRAGMA user_version = 1;
