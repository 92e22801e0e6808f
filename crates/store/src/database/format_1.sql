CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO state VALUES ('home.id', lower(hex(randomblob(16))));
CREATE TABLE counters (name TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE workspaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    root TEXT NOT NULL UNIQUE,
    shelf TEXT, -- its folder under workspaces/, or NULL if the files live in root
    named INTEGER NOT NULL,
    registered TEXT NOT NULL,
    forgotten INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    name TEXT,
    created TEXT NOT NULL
);

-- Entries and notes mirror the user's files. Long-term memories live only here.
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

CREATE TABLE item_patterns (
    pattern TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    main INTEGER NOT NULL,
    PRIMARY KEY (pattern, item)
) WITHOUT ROWID;
CREATE INDEX item_patterns_item ON item_patterns (item);

CREATE TABLE mirrored_files (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    path TEXT NOT NULL,
    stamp TEXT,
    hash TEXT NOT NULL,
    lines INTEGER, -- set if what is appended can be read without the rest
    PRIMARY KEY (workspace, path)
) WITHOUT ROWID;

-- Each time that an entry was logged, or logged again.
CREATE TABLE occurrences (
    item INTEGER NOT NULL REFERENCES items,
    session TEXT,
    day TEXT NOT NULL,
    UNIQUE (item, session)
);
CREATE INDEX occurrences_day ON occurrences (day);

CREATE TABLE signals (
    id TEXT PRIMARY KEY,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    skill TEXT NOT NULL COLLATE NOCASE,
    at TEXT NOT NULL,
    session TEXT,
    inferred INTEGER NOT NULL,
    content TEXT NOT NULL
);
CREATE INDEX signals_time ON signals (workspace, at);
CREATE INDEX signals_skill ON signals (skill, at);

CREATE TABLE proposals (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace INTEGER NOT NULL REFERENCES workspaces,
    status TEXT NOT NULL,
    created TEXT NOT NULL,
    changed TEXT NOT NULL,
    draft TEXT NOT NULL,
    history TEXT NOT NULL
);
CREATE INDEX proposals_status ON proposals (workspace, status);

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
CREATE INDEX ledger_hash ON ledger (hash);
CREATE TRIGGER ledger_no_update BEFORE UPDATE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_no_delete BEFORE DELETE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;

CREATE TABLE reviews (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    day TEXT NOT NULL,
    markdown TEXT NOT NULL,
    activity INTEGER NOT NULL, -- how much had happened on the day when it was reviewed
    PRIMARY KEY (workspace, day)
);

-- A row is a scheduled time that has run.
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
CREATE INDEX outbox_queue ON outbox (status, chat, id);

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
CREATE INDEX sessions_id ON sessions (id, workspace);
CREATE INDEX sessions_time ON sessions (workspace, last_active);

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
-- Ids are random, so no index starts with one: a session's rows would be spread over all its pages.
CREATE INDEX calls_id ON calls (session, id);
CREATE INDEX calls_session ON calls (session, at);
CREATE INDEX calls_time ON calls (workspace, at, id);
CREATE INDEX calls_pattern ON calls (workspace, pattern, at, key, session, teaches, sighting_of) WHERE pattern IS NOT NULL;

-- What happened in a session beside its calls.
CREATE TABLE turns (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    live INTEGER NOT NULL, -- seen by a hook, and not yet in a transcript
    PRIMARY KEY (session, at, kind, text)
) WITHOUT ROWID;
CREATE INDEX turns_live ON turns (session, kind, text, at) WHERE live;

-- How far each transcript, database or log has been read.
CREATE TABLE cursors (source TEXT PRIMARY KEY, position TEXT NOT NULL) WITHOUT ROWID;

-- What was put before the agent in a session.
CREATE TABLE showings (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    subject TEXT NOT NULL,
    in_context INTEGER NOT NULL DEFAULT 1,
    item INTEGER,
    awaiting INTEGER -- the failed call whose next attempt will show whether the lesson helped
);
CREATE INDEX showings_session ON showings (session, subject);

-- Patterns that became an entry. One that the owner deleted is not written again.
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

-- The protected and the evolved files, with the hash that each had when it was last seen.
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

-- The entries and notes that we wrote, so that one that a host drops can be put back.
CREATE TABLE written (
    item INTEGER PRIMARY KEY REFERENCES items,
    at TEXT NOT NULL,
    missed TEXT -- the day on which it was found gone
);

-- The dashboard's sign-in links and sessions.
CREATE TABLE owner_passes (hash TEXT PRIMARY KEY, kind TEXT NOT NULL, expires TEXT NOT NULL) WITHOUT ROWID;

-- The tokens that each language model has used, or has reserved for a call under way.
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

-- Notes that a model turned into an entry. One that the owner deleted is not written again.
CREATE TABLE reflected_notes (
    workspace INTEGER NOT NULL REFERENCES workspaces,
    note TEXT NOT NULL,
    PRIMARY KEY (workspace, note)
) WITHOUT ROWID;

-- Genes, capsules and genes' past runs that the owner accepted or saved. They serve every workspace.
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

-- Hashes of the memories and signals that were imported, so that each comes in once.
CREATE TABLE imported (workspace INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (workspace, key)) WITHOUT ROWID;
CREATE INDEX items_memory_text ON items (workspace, source_hash) WHERE kind = 'memory';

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
