-- Two first users may connect at once, and IF NOT EXISTS alone does not settle that race.
SELECT pg_advisory_xact_lock(hashtext('fanout_v1'));

CREATE TABLE IF NOT EXISTS fanout_v1_runs (
    id             text PRIMARY KEY,
    epoch          bigint NOT NULL,
    holder_pid     integer NOT NULL,
    lease_until    timestamptz NOT NULL,
    stop_requested boolean NOT NULL DEFAULT false
);

-- One row for each write, placed by the byte at which it starts.
CREATE TABLE IF NOT EXISTS fanout_v1_logs (
    run   text REFERENCES fanout_v1_runs ON DELETE CASCADE,
    log   text,
    start bigint,
    lines bytea NOT NULL,
    PRIMARY KEY (run, log, start)
);
