CREATE TABLE runs (
	num       INTEGER PRIMARY KEY AUTOINCREMENT,
	id        TEXT NOT NULL UNIQUE,
	workflow  TEXT NOT NULL,
	file      TEXT NOT NULL,
	status    TEXT NOT NULL,
	owner     TEXT NOT NULL,              -- the token of the lease; empty if there is none
	cancel    INTEGER NOT NULL DEFAULT 0, -- somebody has asked the owner to cancel
	created   INTEGER NOT NULL,           -- times are Unix milliseconds
	updated   INTEGER NOT NULL
);
-- The large values of a run, apart from the row that every commit reads.
CREATE TABLE documents (
	run    INTEGER PRIMARY KEY,
	spec   TEXT NOT NULL,
	ending TEXT NOT NULL DEFAULT ''
);
CREATE TABLE journal (
	seq        INTEGER PRIMARY KEY,
	run        INTEGER NOT NULL,
	key        TEXT NOT NULL,
	kind       TEXT NOT NULL,
	at         INTEGER NOT NULL,
	superseded INTEGER NOT NULL,
	data       TEXT NOT NULL
);
CREATE INDEX journal_by_run ON journal (run);
-- Questions that nobody has answered yet.
CREATE TABLE waits (
	run      INTEGER NOT NULL,
	key      TEXT NOT NULL,
	at       INTEGER NOT NULL,
	question TEXT NOT NULL,
	UNIQUE (run, key)
);
-- What was said in the coding CLIs, and how far each of their files has been read.
CREATE TABLE transcripts (
	path     TEXT PRIMARY KEY,
	bookmark TEXT NOT NULL
);
CREATE TABLE messages (
	num      INTEGER PRIMARY KEY,
	cli      TEXT NOT NULL,
	session  TEXT NOT NULL,
	id       TEXT NOT NULL,
	revision INTEGER NOT NULL,
	project  TEXT NOT NULL,
	file     TEXT NOT NULL,
	role     TEXT NOT NULL,
	at       INTEGER NOT NULL,
	text     TEXT NOT NULL,
	UNIQUE (cli, session, id)
);
CREATE VIRTUAL TABLE message_words USING fts5 (text, content = messages, content_rowid = num);
