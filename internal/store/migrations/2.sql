ALTER TABLE waits ADD COLUMN role TEXT NOT NULL DEFAULT '';
ALTER TABLE waits ADD COLUMN due INTEGER NOT NULL DEFAULT 0; -- the deadline, if there is one
CREATE INDEX waits_by_due ON waits (due) WHERE due > 0;

-- What the agents of a run leave for each other.
CREATE TABLE board (
	run     INTEGER NOT NULL,
	grp     TEXT NOT NULL,
	kind    TEXT NOT NULL,
	updated INTEGER NOT NULL,
	data    TEXT NOT NULL,
	UNIQUE (run, grp, kind)
);
CREATE TRIGGER board_goes_with_run AFTER DELETE ON runs BEGIN DELETE FROM board WHERE run = old.num; END;

ALTER TABLE runs ADD COLUMN served    INTEGER NOT NULL DEFAULT 0; -- a server carries it on
ALTER TABLE runs ADD COLUMN version   INTEGER NOT NULL DEFAULT 0; -- if set, "workflow" is a published slug
ALTER TABLE runs ADD COLUMN starter   TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN cause     TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN start_key TEXT NOT NULL DEFAULT '';   -- a tick or an idempotency key
CREATE UNIQUE INDEX runs_by_start_key ON runs (workflow, start_key) WHERE start_key != '';
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_workflow ON runs (workflow);
CREATE INDEX runs_by_starter ON runs (starter);
CREATE INDEX runs_unsettled ON runs (num) WHERE served AND (status IN ('queued', 'interrupted', 'paused') OR owner != '');

ALTER TABLE waits ADD COLUMN votes  TEXT NOT NULL DEFAULT '';   -- the responses that have not decided it yet
ALTER TABLE waits ADD COLUMN told   INTEGER NOT NULL DEFAULT 0; -- how often it has been announced
ALTER TABLE waits ADD COLUMN remind INTEGER NOT NULL DEFAULT 0; -- when to announce it next; -1 for never
CREATE INDEX waits_by_remind ON waits (remind) WHERE remind >= 0;
CREATE INDEX waits_by_role ON waits (role);

CREATE TABLE users (
	name    TEXT PRIMARY KEY,
	admin   INTEGER NOT NULL,
	token   TEXT UNIQUE, -- its hash; null once revoked
	created INTEGER NOT NULL
);
CREATE TABLE sessions (
	hash    TEXT PRIMARY KEY,
	token   TEXT NOT NULL, -- the hash of the token that opened it
	expires INTEGER NOT NULL
);
CREATE TABLE roles (
	key     TEXT PRIMARY KEY,
	label   TEXT NOT NULL,
	holders TEXT NOT NULL -- a JSON list of names
);
CREATE TABLE workflows (
	slug             TEXT PRIMARY KEY,
	name             TEXT NOT NULL,
	description      TEXT NOT NULL,
	enabled          INTEGER NOT NULL,
	version          INTEGER NOT NULL,
	template         TEXT NOT NULL,
	template_version INTEGER NOT NULL,
	created          INTEGER NOT NULL,
	updated          INTEGER NOT NULL
);
-- Those of each workflow's newest version.
CREATE TABLE triggers (
	slug     TEXT NOT NULL,
	cron     TEXT NOT NULL,
	timezone TEXT NOT NULL,
	event    TEXT NOT NULL,
	next     INTEGER NOT NULL, -- the next tick; 0 for none
	UNIQUE (slug, cron, timezone, event)
);
CREATE INDEX triggers_by_next ON triggers (next) WHERE next > 0;
-- Every version of every workflow and of every user's template. A row is never changed.
CREATE TABLE versions (
	kind    TEXT NOT NULL,
	name    TEXT NOT NULL,
	version INTEGER NOT NULL,
	author  TEXT NOT NULL,
	at      INTEGER NOT NULL,
	text    TEXT NOT NULL,
	PRIMARY KEY (kind, name, version)
);
