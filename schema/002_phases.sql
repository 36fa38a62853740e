-- Format 2 stores the phase of each run and message, and renames some columns.
-- As in 001_initial.sql, the SQL is PostgreSQL's, and the store translates it for SQLite.

-- The phase that the run executes. Format 1 did not distinguish a fix from a turn.
ALTER TABLE runs ADD COLUMN phase TEXT NOT NULL DEFAULT 'turn';
UPDATE runs SET phase = 'check' WHERE checking;
ALTER TABLE runs DROP COLUMN checking;

-- The phase of the message's active or next run.
ALTER TABLE messages RENAME COLUMN stage TO phase;
UPDATE messages SET phase = 'turn' WHERE phase = '';

-- The runtime whose session contains the whole conversation.
ALTER TABLE threads RENAME COLUMN speaker TO last_runtime;

-- The lease has expired once, and was extended by one renewal interval.
ALTER TABLE threads RENAME COLUMN graced TO lease_extended;

-- At a usage limit, the thread may switch to its fallback or fail instead of waiting.
ALTER TABLE threads RENAME COLUMN flexible TO can_skip_quota_wait;

-- The prompt is a script, which never shares a run with another message.
ALTER TABLE messages RENAME COLUMN solo TO is_script;
ALTER TABLE schedules RENAME COLUMN solo TO is_script;

-- Identifies the directory that contains the worker's lock files.
ALTER TABLE runs RENAME COLUMN site TO lock_namespace;
ALTER TABLE workers RENAME COLUMN site TO lock_namespace;

-- The run-end record as JSON, or the JSON value null.
ALTER TABLE runs RENAME COLUMN ending TO run_end;

-- Runtimes that must not be started until due: by one worker or, if worker is '', by any.
ALTER TABLE holds RENAME TO runtime_blocks;

-- The base, commit and changes of the thread's branch as JSON, and the start of the agent's last answer.
ALTER TABLE threads ADD COLUMN branch_state BYTEA NOT NULL DEFAULT 'null';
ALTER TABLE threads ADD COLUMN answer TEXT NOT NULL DEFAULT '';

-- The ids of all threads that the message needs, as JSON, if it may create a worktree from their branches.
ALTER TABLE messages ADD COLUMN prerequisites BYTEA NOT NULL DEFAULT 'null';

-- The last commit of the thread's branch whose changes to protected files were accepted.
ALTER TABLE threads ADD COLUMN accepted_commit TEXT NOT NULL DEFAULT '';

-- The cost is a lower bound, because a run was cut short.
ALTER TABLE runs ADD COLUMN cost_incomplete BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE threads ADD COLUMN cost_incomplete BOOLEAN NOT NULL DEFAULT FALSE;

-- A runtime has a row from a failure of its provider until the provider's next response.
CREATE TABLE incidents (
	runtime TEXT PRIMARY KEY,
	since BIGINT NOT NULL,
	due BIGINT NOT NULL, -- when the next probe may start, or 0 if the incident is not an outage
	probe TEXT NOT NULL, -- the id of the thread that may run meanwhile, or ''
	probe_count BIGINT NOT NULL,
	message TEXT NOT NULL
);

-- Since the thread's last success: when its provider first and last failed, and whether its session was replaced.
ALTER TABLE threads ADD COLUMN failing_since BIGINT NOT NULL DEFAULT 0;
ALTER TABLE threads ADD COLUMN last_failed_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE threads ADD COLUMN session_replaced BOOLEAN NOT NULL DEFAULT FALSE;

-- The usage of the runs of deleted threads, which still counts towards the totals.
CREATE TABLE deleted_runs (
	created BIGINT NOT NULL,
	runtime TEXT NOT NULL,
	input_tokens BIGINT NOT NULL,
	cached_tokens BIGINT NOT NULL,
	output_tokens BIGINT NOT NULL,
	cost DOUBLE PRECISION NOT NULL,
	cost_incomplete BOOLEAN NOT NULL
);

-- The idempotency keys of deleted messages, which remain in use.
CREATE TABLE deleted_keys (
	hash TEXT PRIMARY KEY, -- SHA-256 of the key
	message TEXT NOT NULL,
	thread_name TEXT NOT NULL,
	queue TEXT NOT NULL,
	created BIGINT NOT NULL,
	state TEXT NOT NULL
);
CREATE INDEX deleted_keys_message ON deleted_keys (message);

-- A merge queue is an internal thread. Another thread has the id of the queue for which it waits or
-- is being fixed, the branch that has its work, and its last merge result as JSON.
ALTER TABLE threads ADD COLUMN is_internal BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE threads ADD COLUMN merge_queue TEXT NOT NULL DEFAULT '';
ALTER TABLE threads ADD COLUMN merged_into TEXT NOT NULL DEFAULT '';
ALTER TABLE threads ADD COLUMN merge_state BYTEA NOT NULL DEFAULT 'null';
CREATE INDEX threads_merge_queue ON threads (merge_queue) WHERE merge_queue <> '';

-- The latest patch of each thread's branch.
CREATE TABLE patches (
	thread TEXT PRIMARY KEY,
	revisions TEXT NOT NULL, -- BASE..COMMIT
	summary BYTEA NOT NULL, -- the patch record as JSON, without its diff
	diff BYTEA NOT NULL
);

-- The last verdict of the thread's reviewer, or ''.
ALTER TABLE threads ADD COLUMN review TEXT NOT NULL DEFAULT '';

-- What convoy-pause has paused.
ALTER TABLE threads ADD COLUMN paused BOOLEAN NOT NULL DEFAULT FALSE;
CREATE TABLE paused_queues (
	name TEXT PRIMARY KEY
);

-- The point in another thread from which --fork began this one, as JSON.
ALTER TABLE threads ADD COLUMN fork BYTEA NOT NULL DEFAULT 'null';

-- The message's first run starts a new session.
ALTER TABLE messages ADD COLUMN is_fresh BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX sessions_id ON sessions (id);

-- Whether an agent has sent all of the thread's messages, the id of the thread whose run created it,
-- and the id of the root of its delegation tree. A root that has delegated names itself.
ALTER TABLE threads ADD COLUMN delegated BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE threads ADD COLUMN delegation_parent TEXT NOT NULL DEFAULT '';
ALTER TABLE threads ADD COLUMN delegation_root TEXT NOT NULL DEFAULT '';
CREATE INDEX threads_delegation_root ON threads (delegation_root) WHERE delegation_root <> '';
