-- A call keeps its facts. Its outcome, error, pattern and cause are derived from them, like the lessons.
DROP INDEX calls_pattern;
ALTER TABLE calls DROP COLUMN fix;
ALTER TABLE calls DROP COLUMN teaches;
ALTER TABLE calls DROP COLUMN sighting_of;
ALTER TABLE calls ADD COLUMN cause TEXT;
ALTER TABLE calls ADD COLUMN report TEXT; -- how the host said that it ended; NULL until then
ALTER TABLE calls ADD COLUMN folder TEXT; -- NULL for the session's own
ALTER TABLE calls ADD COLUMN agent TEXT; -- NULL unless a subagent made it
ALTER TABLE calls ADD COLUMN job TEXT; -- the host's name for a command that went to the background
ALTER TABLE calls ADD COLUMN stored INTEGER; -- in Unix seconds; retention counts from here, or else with the session
ALTER TABLE calls ADD COLUMN hooked INTEGER; -- for an id that may come again: when a hook showed it, in Unix milliseconds,
ALTER TABLE calls ADD COLUMN logged INTEGER; -- and when a transcript says that it began
ALTER TABLE calls ADD COLUMN output TEXT; -- a masked excerpt, where it can hold an error
UPDATE calls SET output = error,
    report = CASE outcome WHEN 'ok' THEN 'unseen' WHEN 'failed' THEN 'error' ELSE outcome END;
CREATE INDEX calls_pattern ON calls (workspace, pattern, at, session) WHERE pattern IS NOT NULL;
CREATE INDEX calls_job ON calls (session, job) WHERE job IS NOT NULL;

ALTER TABLE sessions ADD COLUMN folder TEXT; -- where it began

-- A skill that never loaded was not used.
CREATE TEMP TABLE unloaded AS SELECT turns.session, turns.at, turns.text FROM turns WHERE kind = 'skill' AND EXISTS (
    SELECT 1 FROM calls WHERE calls.session = turns.session AND calls.at = turns.at
        AND outcome IN ('failed', 'refused', 'cancelled') AND instr(target, turns.text));
DELETE FROM signals WHERE inferred AND (session, at, skill) IN (
    SELECT sessions.id, at, text FROM unloaded JOIN sessions ON sessions.key = unloaded.session);
DELETE FROM turns WHERE kind = 'skill' AND (session, at, text) IN (SELECT * FROM unloaded);
DROP TABLE unloaded;

ALTER TABLE showings ADD COLUMN at TEXT;
ALTER TABLE showings ADD COLUMN cued INTEGER NOT NULL DEFAULT 0;
ALTER TABLE showings ADD COLUMN agent TEXT NOT NULL DEFAULT ''; -- a subagent has a context of its own
ALTER TABLE showings ADD COLUMN fleeting INTEGER NOT NULL DEFAULT 0; -- its host drops it when the turn ends
ALTER TABLE showings ADD COLUMN trace TEXT; -- a hash of its line, by which that is found in a context

-- What an agent is still to hear about a call, on a host that takes no text before it.
CREATE TABLE notes_due (session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, call TEXT, text TEXT NOT NULL);
CREATE INDEX notes_due_session ON notes_due (session);

-- How far a workspace's lessons are behind its calls. Without a row they are up to date with any learner.
CREATE TABLE learning (workspace INTEGER PRIMARY KEY, version INTEGER NOT NULL, stale_since TEXT);
INSERT INTO learning SELECT id, 0, NULL FROM workspaces;

CREATE TABLE trails (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    agent TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (session, agent)
);

-- All but the body is worked out from the body, so that a briefing need not read that.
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
CREATE INDEX lessons_rank ON lessons (workspace, standing, rank);
CREATE INDEX lessons_timely ON lessons (workspace, rank) WHERE timely;
CREATE INDEX lessons_pattern ON lessons (workspace, standing, pattern);
CREATE INDEX lessons_machine ON lessons (workspace, rank) WHERE machine;

CREATE TABLE lesson_terms (
    term TEXT NOT NULL,
    lesson INTEGER NOT NULL REFERENCES lessons ON DELETE CASCADE,
    PRIMARY KEY (term, lesson)
) WITHOUT ROWID;
CREATE INDEX lesson_terms_lesson ON lesson_terms (lesson);

-- The workspaces in which another one's lesson about the machine has proved untrue.
CREATE TABLE spared (
    lesson INTEGER NOT NULL REFERENCES lessons ON DELETE CASCADE,
    workspace INTEGER NOT NULL,
    PRIMARY KEY (lesson, workspace)
) WITHOUT ROWID;

-- What we last wrote into a lesson's entry. Other text there is the user's, and a deleted entry is not written again.
CREATE TABLE lesson_entries (
    item INTEGER PRIMARY KEY REFERENCES items,
    workspace INTEGER NOT NULL,
    key TEXT NOT NULL,
    summary TEXT NOT NULL,
    fix TEXT,
    retired INTEGER NOT NULL DEFAULT 0,
    UNIQUE (workspace, key)
);

-- Beyond its first time, what speaks for telling an entry unasked.
ALTER TABLE items ADD COLUMN weight REAL AS (
    min(coalesce(content ->> 'recurrence_count', 1), 6) - 1 + 2 * min(helped + worked, 3) - recurred
    + CASE content ->> 'priority' WHEN 'critical' THEN 3 WHEN 'high' THEN 1.5 ELSE 0 END);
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

-- A project is known by its folder's and its repository's identity on the disk, and by its history.
ALTER TABLE workspaces ADD COLUMN folder_mark TEXT;
ALTER TABLE workspaces ADD COLUMN git_mark TEXT;
ALTER TABLE workspaces ADD COLUMN lineage TEXT;
ALTER TABLE workspaces ADD COLUMN project INTEGER; -- the clones of one project share it
ALTER TABLE workspaces ADD COLUMN merged_into INTEGER; -- set if the row only says where a folder's history goes
ALTER TABLE workspaces ADD COLUMN home_folder TEXT; -- its folder under workspaces/, if that does not follow from root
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

-- What the owner does not want told. A lesson that has an entry is muted through that.
ALTER TABLE items ADD COLUMN muted INTEGER NOT NULL DEFAULT 0;
CREATE TABLE muted_lessons (workspace INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (workspace, key)) WITHOUT ROWID;

ALTER TABLE showings ADD COLUMN since TEXT; -- when the context first got it; `at` is the last time

-- How often a mistake was made before its lesson was told. It outlasts those calls.
CREATE TABLE baselines (
    workspace INTEGER NOT NULL,
    key TEXT NOT NULL,
    chances INTEGER NOT NULL,
    mistakes INTEGER NOT NULL,
    until TEXT NOT NULL,
    PRIMARY KEY (workspace, key)
) WITHOUT ROWID;

-- These entries are read again, since more places now count for their date and their Recurrence-Count.
UPDATE items SET source_hash = '' WHERE kind IN ('learning', 'error', 'feature') AND present
    AND (day IS NULL OR content ->> 'other' NOTNULL OR content ->> 'resolution' NOTNULL );
UPDATE mirrored_files SET stamp = NULL, hash = '' WHERE path IN (SELECT file FROM items WHERE source_hash = '');

-- Hooks on other machines. Their events can arrive twice.
ALTER TABLE sessions ADD COLUMN machine INTEGER NOT NULL DEFAULT 0; -- 0 for the home's own
CREATE TABLE deliveries (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id TEXT NOT NULL,
    stored INTEGER NOT NULL,
    PRIMARY KEY (session, id)
) WITHOUT ROWID;

-- The latest record of each series that was read from a hub, or made for it.
CREATE TABLE hub_records (
    hub TEXT NOT NULL,
    member TEXT NOT NULL,
    series TEXT NOT NULL,
    revision INTEGER NOT NULL,
    hash TEXT NOT NULL,
    says TEXT NOT NULL,
    gist TEXT, -- of an offer; it stays when the words are erased here
    PRIMARY KEY (hub, member, series)
);

-- What the owner has agreed may leave.
CREATE TABLE hub_shares (
    hub TEXT NOT NULL,
    series TEXT NOT NULL,
    workspace INTEGER NOT NULL,
    id TEXT NOT NULL,
    day TEXT NOT NULL,
    source TEXT NOT NULL,
    offer TEXT, -- NULL once it is withdrawn
    PRIMARY KEY (hub, series)
);

-- What has reached a workspace, with its backtest. One that the owner rejected or forgot does not come again.
CREATE TABLE hub_arrivals (
    workspace INTEGER NOT NULL,
    gist TEXT NOT NULL,
    arrival TEXT NOT NULL,
    met INTEGER NOT NULL DEFAULT 0,
    contradicted INTEGER NOT NULL DEFAULT 0,
    tested TEXT,
    PRIMARY KEY (gist, workspace)
);

-- The entries that came from a hub, and on how many machines each has helped and was contradicted.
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

-- The version of the masking that what is stored has been through.
INSERT INTO state SELECT 'masked', '1' WHERE NOT EXISTS (SELECT 1 FROM workspaces);
