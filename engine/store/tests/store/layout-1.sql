DROP TABLE IF EXISTS fanout_v1_logs, fanout_v1_runs;

CREATE TABLE fanout_v1_runs (
    id             text PRIMARY KEY,
    epoch          bigint NOT NULL,
    holder_pid     integer NOT NULL,
    lease_until    timestamptz NOT NULL,
    stop_requested boolean NOT NULL DEFAULT false
);

CREATE TABLE fanout_v1_logs (
    run   text REFERENCES fanout_v1_runs ON DELETE CASCADE,
    log   text,
    start bigint,
    lines bytea NOT NULL,
    PRIMARY KEY (run, log, start)
);

INSERT INTO fanout_v1_runs VALUES ('old', 1700000000000000, 4242, '-infinity', false);
INSERT INTO fanout_v1_logs VALUES
    ('old', 'journal', 0, E'one\n'),
    ('old', 'journal', 4, E'two\n'),
    ('old', 'summary', 0, E'done\n'),
    ('old', 'transcript-7', 0, E'said\n');
