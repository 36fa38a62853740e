-- Written for PostgreSQL; the store respells a few types for SQLite. Times are Unix
-- milliseconds by the database's clock, and 0 is none. BYTEA holds JSON, or text
-- that may have any bytes in it.

CREATE TABLE threads (
	id TEXT PRIMARY KEY,
	name TEXT NOT NULL UNIQUE,
	created BIGINT NOT NULL,
	title TEXT NOT NULL,
	queue TEXT NOT NULL,
	priority BIGINT NOT NULL,
	settings BYTEA NOT NULL, -- what the next message inherits, with env
	env BYTEA NOT NULL, -- secret
	state TEXT NOT NULL,
	reason TEXT NOT NULL,
	queued BIGINT NOT NULL, -- its place in the queue
	due BIGINT NOT NULL, -- when its wait or lease ends or, if it is dead, when it is purged
	runtime TEXT NOT NULL, -- of its next run
	flexible BOOLEAN NOT NULL, -- it moves or fails instead of waiting for a usage limit
	host TEXT NOT NULL, -- has its session or worktree
	pinned BOOLEAN NOT NULL, -- it may run nowhere else
	worker TEXT NOT NULL,
	run TEXT NOT NULL, -- the active one: the fencing token
	graced BOOLEAN NOT NULL, -- its lease ran out once, and was given one more renewal's time
	seq BIGINT NOT NULL, -- of its last event
	retry_from BIGINT NOT NULL, -- a retry leaves out messages before this seq
	failures BIGINT NOT NULL,
	losses BIGINT NOT NULL,
	rounds BIGINT NOT NULL,
	speaker TEXT NOT NULL, -- the runtime that has seen all of the conversation
	outcome TEXT NOT NULL,
	error BYTEA NOT NULL,
	branch TEXT NOT NULL,
	worktree_dir TEXT NOT NULL,
	input_tokens BIGINT NOT NULL,
	cached_tokens BIGINT NOT NULL,
	output_tokens BIGINT NOT NULL,
	cost DOUBLE PRECISION NOT NULL,
	updated BIGINT NOT NULL
);
CREATE INDEX threads_state ON threads (state, reason, queue, priority DESC, queued, id);
CREATE INDEX threads_due ON threads (due) WHERE due > 0;
CREATE INDEX threads_idle ON threads (state, updated) WHERE state = 'idle';

CREATE TABLE messages (
	id TEXT PRIMARY KEY,
	thread TEXT NOT NULL,
	seq BIGINT NOT NULL, -- of its user-message
	key TEXT NOT NULL,
	created BIGINT NOT NULL,
	state TEXT NOT NULL,
	run TEXT NOT NULL, -- the last that took it
	reason TEXT NOT NULL, -- why it waits until due
	due BIGINT NOT NULL,
	stage TEXT NOT NULL, -- '', or 'check' or 'fix' once its first turn is done
	solo BOOLEAN NOT NULL, -- it is a script, and shares no run
	settings BYTEA NOT NULL,
	env BYTEA NOT NULL, -- secret
	feedback BYTEA NOT NULL, -- the prompt of the 'fix' stage
	prompt BYTEA NOT NULL,
	files BYTEA NOT NULL
);
CREATE INDEX messages_thread ON messages (thread, state, seq);
CREATE UNIQUE INDEX messages_key ON messages (key) WHERE key <> '';

-- A row goes when its prerequisite has succeeded.
CREATE TABLE needs (
	thread TEXT NOT NULL,
	message TEXT NOT NULL,
	prerequisite TEXT NOT NULL,
	PRIMARY KEY (thread, message, prerequisite)
);
CREATE INDEX needs_prerequisite ON needs (prerequisite);

CREATE TABLE runs (
	id TEXT PRIMARY KEY,
	thread TEXT NOT NULL,
	created BIGINT NOT NULL,
	runtime TEXT NOT NULL,
	checking BOOLEAN NOT NULL,
	claimed BOOLEAN NOT NULL,
	worker TEXT NOT NULL,
	site TEXT NOT NULL, -- where its claim's locks are
	lease_ms BIGINT NOT NULL,
	after_seq BIGINT NOT NULL, -- of the thread's last event before it
	state TEXT NOT NULL,
	host TEXT NOT NULL,
	scope TEXT NOT NULL,
	pid BIGINT NOT NULL,
	pty BOOLEAN NOT NULL,
	n BIGINT NOT NULL, -- n, i and k place the last record taken
	i BIGINT NOT NULL,
	k BIGINT NOT NULL,
	last_output BIGINT NOT NULL,
	why TEXT NOT NULL, -- of the cancel that was asked for
	retracted BIGINT NOT NULL, -- the log row that says so
	input_tokens BIGINT NOT NULL,
	cached_tokens BIGINT NOT NULL,
	output_tokens BIGINT NOT NULL,
	cost DOUBLE PRECISION NOT NULL,
	ending BYTEA NOT NULL -- its run-end
);
CREATE INDEX runs_thread ON runs (thread, created);

-- A row holds the records of one run that came together, as JSON lines.
CREATE TABLE log (
	id BIGSERIAL PRIMARY KEY,
	thread TEXT NOT NULL,
	run TEXT NOT NULL,
	seq BIGINT NOT NULL, -- of the thread's last event before this row
	at BIGINT NOT NULL,
	late BOOLEAN NOT NULL, -- it came after its run had ended
	events BYTEA NOT NULL,
	raw BYTEA NOT NULL
);
CREATE INDEX log_thread ON log (thread, id);
CREATE INDEX log_seq ON log (thread, seq, id);

CREATE TABLE schedules (
	name TEXT PRIMARY KEY,
	cron TEXT NOT NULL,
	timezone TEXT NOT NULL,
	due BIGINT NOT NULL,
	thread TEXT NOT NULL, -- of its last firing
	fired BIGINT NOT NULL,
	queue TEXT NOT NULL, -- the rest is what each firing sends
	priority BIGINT NOT NULL,
	host TEXT NOT NULL,
	solo BOOLEAN NOT NULL,
	settings BYTEA NOT NULL,
	env BYTEA NOT NULL, -- secret
	prompt BYTEA NOT NULL,
	files BYTEA NOT NULL
);
CREATE INDEX schedules_due ON schedules (due);

CREATE TABLE checkpoints (
	name TEXT PRIMARY KEY,
	cursor TEXT NOT NULL
);

CREATE TABLE sessions (
	thread TEXT NOT NULL,
	runtime TEXT NOT NULL,
	id BYTEA NOT NULL,
	host TEXT NOT NULL,
	usage BYTEA NOT NULL, -- its total, where the runtime counts that way
	PRIMARY KEY (thread, runtime)
);

CREATE TABLE approvals (
	id TEXT PRIMARY KEY,
	thread TEXT NOT NULL,
	run TEXT NOT NULL,
	created BIGINT NOT NULL,
	due BIGINT NOT NULL,
	decision TEXT NOT NULL, -- '' while it is open
	decided_by TEXT NOT NULL,
	request BYTEA NOT NULL
);
CREATE INDEX approvals_thread ON approvals (thread, decision);
CREATE INDEX approvals_open ON approvals (due) WHERE decision = '';

CREATE TABLE workers (
	id TEXT PRIMARY KEY,
	name TEXT NOT NULL UNIQUE,
	queue TEXT NOT NULL,
	thread TEXT NOT NULL, -- the only one that it works on, if any
	jobs BIGINT NOT NULL,
	max_quota DOUBLE PRECISION NOT NULL,
	site TEXT NOT NULL,
	pid BIGINT NOT NULL,
	host TEXT NOT NULL, -- where its runs happen
	created BIGINT NOT NULL,
	seen BIGINT NOT NULL,
	stopping BOOLEAN NOT NULL,
	tokens BIGINT NOT NULL,
	cost DOUBLE PRECISION NOT NULL
);

-- What a worker has yet to pass on to its runs.
CREATE TABLE controls (
	id BIGSERIAL PRIMARY KEY,
	worker TEXT NOT NULL,
	data BYTEA NOT NULL
);

-- A runtime that is not to be started: by one worker or, if that is '', by any.
CREATE TABLE holds (
	runtime TEXT NOT NULL,
	worker TEXT NOT NULL,
	reason TEXT NOT NULL,
	due BIGINT NOT NULL,
	message TEXT NOT NULL,
	PRIMARY KEY (runtime, worker)
);

-- How much of each usage window a runtime last said was spent.
CREATE TABLE quotas (
	runtime TEXT NOT NULL,
	due BIGINT NOT NULL,
	utilization DOUBLE PRECISION NOT NULL,
	PRIMARY KEY (runtime, due)
);

CREATE TABLE api_keys (
	id TEXT PRIMARY KEY,
	name TEXT NOT NULL UNIQUE,
	role TEXT NOT NULL,
	hash TEXT NOT NULL UNIQUE, -- SHA-256 of the key
	created BIGINT NOT NULL,
	due BIGINT NOT NULL -- when it expires
);

-- A durable step, or a wait. See lib/store/step.go.
CREATE TABLE steps (
	id TEXT PRIMARY KEY,
	thread TEXT NOT NULL,
	message TEXT NOT NULL,
	name TEXT NOT NULL,
	occurrence BIGINT NOT NULL,
	type TEXT NOT NULL,
	digest TEXT NOT NULL, -- of its command
	taken BOOLEAN NOT NULL, -- the active run has come to it
	run TEXT NOT NULL, -- the one that shows it; '' if none has shown its end
	seq BIGINT NOT NULL, -- of the event that began it
	state TEXT NOT NULL,
	token TEXT NOT NULL,
	awaits TEXT NOT NULL, -- the thread that is to wake it
	started BIGINT NOT NULL,
	due BIGINT NOT NULL,
	duration BIGINT NOT NULL,
	size BIGINT NOT NULL,
	drained BOOLEAN NOT NULL, -- its command read stdin to the end
	error TEXT NOT NULL,
	output BYTEA NOT NULL
);
CREATE UNIQUE INDEX steps_key ON steps (message, name, occurrence);
CREATE INDEX steps_same ON steps (message, name, digest, occurrence) WHERE (NOT taken OR state = 'failed');
CREATE INDEX steps_left ON steps (message, name, type, occurrence) WHERE NOT taken;
CREATE INDEX steps_taken ON steps (thread) WHERE taken;
CREATE INDEX steps_thread ON steps (thread, state, seq);
CREATE INDEX steps_token ON steps (token) WHERE token <> '';
CREATE UNIQUE INDEX steps_hook ON steps (token) WHERE token <> '' AND state = 'waiting';
CREATE INDEX steps_awaits ON steps (awaits) WHERE awaits <> '';

CREATE TABLE notes (
	id BIGSERIAL PRIMARY KEY,
	key TEXT NOT NULL,
	author TEXT NOT NULL, -- a thread's name
	created BIGINT NOT NULL,
	text BYTEA NOT NULL
);
CREATE UNIQUE INDEX notes_key ON notes (key) WHERE key <> '';

-- The version that new messages get.
CREATE TABLE agents (
	name TEXT PRIMARY KEY,
	version BIGINT NOT NULL
);

CREATE TABLE agent_versions (
	name TEXT NOT NULL,
	version BIGINT NOT NULL,
	created BIGINT NOT NULL,
	files BYTEA NOT NULL,
	schedules BYTEA NOT NULL, -- as its deployment resolved them
	PRIMARY KEY (name, version)
);
