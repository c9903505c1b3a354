SET client_encoding = 'UTF8';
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

INSERT INTO fanout_v1_runs VALUES
('budget-half', 1799075571571000, 28646, '2027-01-04 15:13:02.58732+00', false),
('plan-done', 1799075566691801, 28566, '-infinity', false),
('plan-half', 1799075566866153, 28575, '2027-01-04 15:12:57.877824+00', false),
('rows-done', 1799075572995066, 28655, '-infinity', false),
('script-done', 1799075569867395, 28608, '-infinity', false),
('script-half', 1799075570114930, 28626, '2027-01-04 15:13:01.130842+00', false),
('tasks-done', 1799075568258029, 28586, '-infinity', false),
('tasks-half', 1799075568435735, 28596, '2027-01-04 15:12:59.447686+00', false);

INSERT INTO fanout_v1_logs VALUES
('budget-half', 'events', 0, convert_to($${"type":"run_start","policy":"paced","concurrency":10,"ceiling":10,"dispatch":"ready","budgetUsd":1.0,"budgetTokens":null,"atMs":0.0}
{"type":"phase_added","phase":0,"title":"Read","atMs":0.0}
{"type":"phase_added","phase":1,"title":"Sum","atMs":0.0}
{"type":"agent_added","agent":"reader","label":"读者","kind":"agent","phase":0,"role":"worker","model":"m","atMs":0.0}
{"type":"agent_added","agent":"last","label":"last","kind":"agent","phase":1,"role":"synth","model":"m","atMs":0.0}
{"type":"state_changed","from":"pending","to":"executing","atMs":0.0}
{"type":"phase_start","phase":0,"title":"Read","atMs":0.0}
{"type":"agent_queued","agent":"reader","phase":0,"role":"worker","inputs":[],"atMs":0.0}
{"type":"agent_start","agent":"reader","atMs":0.0}
{"type":"call_start","agent":"reader","turn":1,"maxTokens":4096,"atMs":3.392}
{"type":"spending","spentUsd":0.0,"heldUsd":0.01232,"spentTokens":0,"heldTokens":4096,"atMs":3.392}
{"type":"first_token","agent":"reader","turn":1,"atMs":7.401}
{"type":"call_end","agent":"reader","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":7.775}
{"type":"spending","spentUsd":0.000712,"heldUsd":0.0,"spentTokens":6,"heldTokens":0,"atMs":7.775}
{"type":"tool_start","agent":"reader","atMs":7.775}
{"type":"tool_call","agent":"reader","name":"read","subject":"notes.txt","ok":true,"atMs":9.505}
{"type":"tool_end","agent":"reader","atMs":9.724}
{"type":"call_start","agent":"reader","turn":2,"maxTokens":4096,"atMs":9.724}
{"type":"spending","spentUsd":0.000712,"heldUsd":0.010062,"spentTokens":6,"heldTokens":4096,"atMs":9.724}
{"type":"first_token","agent":"reader","turn":2,"atMs":13.664}
{"type":"call_end","agent":"reader","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":14.038}
{"type":"spending","spentUsd":0.001424,"heldUsd":0.0,"spentTokens":12,"heldTokens":0,"atMs":14.038}
{"type":"agent_end","agent":"reader","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":14.446,"atMs":14.446}
{"type":"phase_end","phase":0,"atMs":14.446}
{"type":"phase_start","phase":1,"title":"Sum","atMs":14.446}
{"type":"agent_queued","agent":"last","phase":1,"role":"synth","inputs":["reader"],"atMs":14.446}
{"type":"agent_start","agent":"last","atMs":14.446}
{"type":"call_start","agent":"last","turn":1,"maxTokens":4096,"atMs":16.091}
{"type":"spending","spentUsd":0.001424,"heldUsd":0.008612,"spentTokens":12,"heldTokens":4096,"atMs":16.091}
$$, 'UTF8')),
('budget-half', 'index', 0, convert_to($${"goal":"Sum up the notes"}
{"agent":["reader","读者"]}
{"agent":["last","last"]}
$$, 'UTF8')),
('budget-half', 'journal', 0, convert_to($${"type":"open","format":1,"unixMs":1799075571584,"folder":"/home/me/notes"}
{"type":"plan","plan":{"objective":"Sum up the notes","phases":[{"title":"Read","agents":[{"id":"reader","label":"读者","prompt":"Read notes.txt"}]},{"title":"Sum","agents":[{"id":"last","role":"synth","prompt":"Sum up","inputsFrom":["reader"]}]}]}}
{"type":"state","state":"executing","unixMs":1799075571585}
$$, 'UTF8')),
('budget-half', 'journal', 388, convert_to($${"type":"held","agent":"reader","costUsd":0.01232,"tokensOut":4096}
$$, 'UTF8')),
('budget-half', 'journal', 456, convert_to($${"type":"spent","agent":"reader","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('budget-half', 'journal', 523, convert_to($${"type":"held","agent":"reader","costUsd":0.010062,"tokensOut":4096}
$$, 'UTF8')),
('budget-half', 'journal', 592, convert_to($${"type":"spent","agent":"reader","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('budget-half', 'journal', 659, convert_to($${"type":"answer","agent":"reader","fingerprint":"22209c8cd9c05a11","text":"It says: buy milk.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":14.446},"usedTools":true}
$$, 'UTF8')),
('budget-half', 'journal', 899, convert_to($${"type":"held","agent":"last","costUsd":0.008612,"tokensOut":4096}
$$, 'UTF8')),
('budget-half', 'summary', 0, convert_to($${"format":1,"title":"Sum up the notes","folder":"/home/me/notes","unixMs":1799075571584,"earlierCostUsd":0.0}
$$, 'UTF8')),
('budget-half', 'transcript-1829139792028158550', 0, convert_to($${"type":"agent_start","agent":"reader","atMs":0.0}
{"type":"call_start","agent":"reader","turn":1,"maxTokens":4096,"atMs":3.392}
{"type":"content","agent":"reader","kind":"prompt","text":"Read notes.txt","atMs":5.381}
{"type":"call_end","agent":"reader","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":7.775}
{"type":"tool_start","agent":"reader","atMs":7.775}
{"type":"content","agent":"reader","kind":"tool_input","text":"read notes.txt","atMs":8.412}
{"type":"content","agent":"reader","kind":"tool_result","text":"1\tbuy milk\n","atMs":9.572}
{"type":"tool_end","agent":"reader","atMs":9.724}
{"type":"call_start","agent":"reader","turn":2,"maxTokens":4096,"atMs":9.724}
{"type":"content","agent":"reader","kind":"text","text":"It says: buy milk.","atMs":13.767}
{"type":"call_end","agent":"reader","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":14.038}
{"type":"agent_end","agent":"reader","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":14.446,"atMs":14.446}
$$, 'UTF8')),
('budget-half', 'transcript-312668867041707993', 0, convert_to($${"type":"agent_start","agent":"last","atMs":14.446}
{"type":"call_start","agent":"last","turn":1,"maxTokens":4096,"atMs":16.091}
{"type":"content","agent":"last","kind":"prompt","text":"<input from=\"reader\">\nIt says: buy milk.\n</input>\n\nSum up","atMs":17.434}
$$, 'UTF8')),
('plan-done', 'events', 0, convert_to($${"type":"run_start","policy":"paced","concurrency":10,"ceiling":10,"dispatch":"ready","budgetUsd":null,"budgetTokens":null,"atMs":0.0}
{"type":"phase_added","phase":0,"title":"Read","atMs":0.0}
{"type":"phase_added","phase":1,"title":"Sum","atMs":0.0}
{"type":"agent_added","agent":"reader","label":"读者","kind":"agent","phase":0,"role":"worker","model":"m","atMs":0.0}
{"type":"agent_added","agent":"last","label":"last","kind":"agent","phase":1,"role":"synth","model":"m","atMs":0.0}
{"type":"state_changed","from":"pending","to":"executing","atMs":0.0}
{"type":"phase_start","phase":0,"title":"Read","atMs":0.0}
{"type":"agent_queued","agent":"reader","phase":0,"role":"worker","inputs":[],"atMs":0.0}
{"type":"agent_start","agent":"reader","atMs":0.0}
{"type":"call_start","agent":"reader","turn":1,"maxTokens":4096,"atMs":2.697}
{"type":"first_token","agent":"reader","turn":1,"atMs":5.155}
{"type":"call_end","agent":"reader","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":5.543}
{"type":"tool_start","agent":"reader","atMs":5.543}
{"type":"tool_call","agent":"reader","name":"read","subject":"notes.txt","ok":true,"atMs":6.269}
{"type":"tool_end","agent":"reader","atMs":6.761}
{"type":"call_start","agent":"reader","turn":2,"maxTokens":4096,"atMs":6.761}
{"type":"first_token","agent":"reader","turn":2,"atMs":8.352}
{"type":"call_end","agent":"reader","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":8.909}
{"type":"agent_end","agent":"reader","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":9.191,"atMs":9.191}
{"type":"phase_end","phase":0,"atMs":9.191}
{"type":"phase_start","phase":1,"title":"Sum","atMs":9.191}
{"type":"agent_queued","agent":"last","phase":1,"role":"synth","inputs":["reader"],"atMs":9.191}
{"type":"agent_start","agent":"last","atMs":9.191}
{"type":"call_start","agent":"last","turn":1,"maxTokens":4096,"atMs":10.435}
{"type":"first_token","agent":"last","turn":1,"atMs":11.714}
{"type":"call_end","agent":"last","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":12.095}
{"type":"agent_end","agent":"last","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":2.968,"atMs":12.159}
{"type":"phase_end","phase":1,"atMs":12.159}
{"type":"state_changed","from":"executing","to":"done","atMs":12.159}
{"type":"run_end","stopReason":"done","state":"done","elapsedMs":12.159,"agents":{"total":2,"done":2,"failed":0,"skipped":0,"replayed":0},"calls":{"sent":3,"ok":3,"throttled":0,"failed":0},"peakConcurrency":1,"totalCostUsd":0.002136,"totalTokensIn":2100,"totalTokensCached":0,"totalTokensOut":18,"atMs":12.159}
$$, 'UTF8')),
('plan-done', 'index', 0, convert_to($${"goal":"Sum up the notes"}
{"agent":["reader","读者"]}
{"agent":["last","last"]}
$$, 'UTF8')),
('plan-done', 'journal', 0, convert_to($${"type":"open","format":1,"unixMs":1799075566701,"folder":"/home/me/notes"}
{"type":"plan","plan":{"objective":"Sum up the notes","phases":[{"title":"Read","agents":[{"id":"reader","label":"读者","prompt":"Read notes.txt"}]},{"title":"Sum","agents":[{"id":"last","role":"synth","prompt":"Sum up","inputsFrom":["reader"]}]}]}}
{"type":"state","state":"executing","unixMs":1799075566702}
$$, 'UTF8')),
('plan-done', 'journal', 388, convert_to($${"type":"spent","agent":"reader","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('plan-done', 'journal', 455, convert_to($${"type":"spent","agent":"reader","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('plan-done', 'journal', 522, convert_to($${"type":"answer","agent":"reader","fingerprint":"22209c8cd9c05a11","text":"It says: buy milk.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":9.191},"usedTools":true}
$$, 'UTF8')),
('plan-done', 'journal', 761, convert_to($${"type":"spent","agent":"last","costUsd":0.000712,"tokensOut":6}
{"type":"answer","agent":"last","fingerprint":"b01f73dc2434f5c4","text":"One note.","tally":{"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":2.968}}
{"type":"state","state":"done","unixMs":1799075566713}
$$, 'UTF8')),
('plan-done', 'output', 0, convert_to($${"finalOutput":"One note."}
$$, 'UTF8')),
('plan-done', 'summary', 0, convert_to($${"format":1,"title":"Sum up the notes","folder":"/home/me/notes","unixMs":1799075566701,"earlierCostUsd":0.0,"summary":{"stopReason":"done","state":"done","elapsedMs":12.159,"agents":{"total":2,"done":2,"failed":0,"skipped":0,"replayed":0},"calls":{"sent":3,"ok":3,"throttled":0,"failed":0},"peakConcurrency":1,"totalCostUsd":0.002136,"totalTokensIn":2100,"totalTokensCached":0,"totalTokensOut":18}}
$$, 'UTF8')),
('plan-done', 'transcript-1829139792028158550', 0, convert_to($${"type":"agent_start","agent":"reader","atMs":0.0}
{"type":"call_start","agent":"reader","turn":1,"maxTokens":4096,"atMs":2.697}
{"type":"content","agent":"reader","kind":"prompt","text":"Read notes.txt","atMs":3.636}
{"type":"call_end","agent":"reader","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":5.543}
{"type":"tool_start","agent":"reader","atMs":5.543}
{"type":"content","agent":"reader","kind":"tool_input","text":"read notes.txt","atMs":6.059}
{"type":"content","agent":"reader","kind":"tool_result","text":"1\tbuy milk\n","atMs":6.344}
{"type":"tool_end","agent":"reader","atMs":6.761}
{"type":"call_start","agent":"reader","turn":2,"maxTokens":4096,"atMs":6.761}
{"type":"content","agent":"reader","kind":"text","text":"It says: buy milk.","atMs":8.742}
{"type":"call_end","agent":"reader","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":8.909}
{"type":"agent_end","agent":"reader","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":9.191,"atMs":9.191}
$$, 'UTF8')),
('plan-done', 'transcript-312668867041707993', 0, convert_to($${"type":"agent_start","agent":"last","atMs":9.191}
{"type":"call_start","agent":"last","turn":1,"maxTokens":4096,"atMs":10.435}
{"type":"content","agent":"last","kind":"prompt","text":"<input from=\"reader\">\nIt says: buy milk.\n</input>\n\nSum up","atMs":10.865}
{"type":"content","agent":"last","kind":"text","text":"One note.","atMs":12.023}
{"type":"call_end","agent":"last","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":12.095}
{"type":"agent_end","agent":"last","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":2.968,"atMs":12.159}
$$, 'UTF8')),
('plan-half', 'events', 0, convert_to($${"type":"run_start","policy":"paced","concurrency":10,"ceiling":10,"dispatch":"ready","budgetUsd":null,"budgetTokens":null,"atMs":0.0}
{"type":"phase_added","phase":0,"title":"Read","atMs":0.0}
{"type":"phase_added","phase":1,"title":"Sum","atMs":0.0}
{"type":"agent_added","agent":"reader","label":"读者","kind":"agent","phase":0,"role":"worker","model":"m","atMs":0.0}
{"type":"agent_added","agent":"last","label":"last","kind":"agent","phase":1,"role":"synth","model":"m","atMs":0.0}
{"type":"state_changed","from":"pending","to":"executing","atMs":0.0}
{"type":"phase_start","phase":0,"title":"Read","atMs":0.0}
{"type":"agent_queued","agent":"reader","phase":0,"role":"worker","inputs":[],"atMs":0.0}
{"type":"agent_start","agent":"reader","atMs":0.0}
{"type":"call_start","agent":"reader","turn":1,"maxTokens":4096,"atMs":2.625}
{"type":"first_token","agent":"reader","turn":1,"atMs":5.171}
{"type":"call_end","agent":"reader","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":5.593}
{"type":"tool_start","agent":"reader","atMs":5.593}
{"type":"tool_call","agent":"reader","name":"read","subject":"notes.txt","ok":true,"atMs":6.956}
{"type":"tool_end","agent":"reader","atMs":7.162}
{"type":"call_start","agent":"reader","turn":2,"maxTokens":4096,"atMs":7.162}
{"type":"first_token","agent":"reader","turn":2,"atMs":9.02}
{"type":"call_end","agent":"reader","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":9.607}
{"type":"agent_end","agent":"reader","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":9.904,"atMs":9.904}
{"type":"phase_end","phase":0,"atMs":9.904}
{"type":"phase_start","phase":1,"title":"Sum","atMs":9.904}
{"type":"agent_queued","agent":"last","phase":1,"role":"synth","inputs":["reader"],"atMs":9.904}
{"type":"agent_start","agent":"last","atMs":9.904}
{"type":"call_start","agent":"last","turn":1,"maxTokens":4096,"atMs":11.342}
$$, 'UTF8')),
('plan-half', 'index', 0, convert_to($${"goal":"Sum up the notes"}
{"agent":["reader","读者"]}
{"agent":["last","last"]}
$$, 'UTF8')),
('plan-half', 'journal', 0, convert_to($${"type":"open","format":1,"unixMs":1799075566874,"folder":"/home/me/notes"}
{"type":"plan","plan":{"objective":"Sum up the notes","phases":[{"title":"Read","agents":[{"id":"reader","label":"读者","prompt":"Read notes.txt"}]},{"title":"Sum","agents":[{"id":"last","role":"synth","prompt":"Sum up","inputsFrom":["reader"]}]}]}}
{"type":"state","state":"executing","unixMs":1799075566875}
$$, 'UTF8')),
('plan-half', 'journal', 388, convert_to($${"type":"spent","agent":"reader","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('plan-half', 'journal', 455, convert_to($${"type":"spent","agent":"reader","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('plan-half', 'journal', 522, convert_to($${"type":"answer","agent":"reader","fingerprint":"22209c8cd9c05a11","text":"It says: buy milk.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":9.904},"usedTools":true}
$$, 'UTF8')),
('plan-half', 'summary', 0, convert_to($${"format":1,"title":"Sum up the notes","folder":"/home/me/notes","unixMs":1799075566874,"earlierCostUsd":0.0}
$$, 'UTF8')),
('plan-half', 'transcript-1829139792028158550', 0, convert_to($${"type":"agent_start","agent":"reader","atMs":0.0}
{"type":"call_start","agent":"reader","turn":1,"maxTokens":4096,"atMs":2.625}
{"type":"content","agent":"reader","kind":"prompt","text":"Read notes.txt","atMs":3.594}
{"type":"call_end","agent":"reader","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":5.593}
{"type":"tool_start","agent":"reader","atMs":5.593}
{"type":"content","agent":"reader","kind":"tool_input","text":"read notes.txt","atMs":6.121}
{"type":"content","agent":"reader","kind":"tool_result","text":"1\tbuy milk\n","atMs":7.009}
{"type":"tool_end","agent":"reader","atMs":7.162}
{"type":"call_start","agent":"reader","turn":2,"maxTokens":4096,"atMs":7.162}
{"type":"content","agent":"reader","kind":"text","text":"It says: buy milk.","atMs":9.431}
{"type":"call_end","agent":"reader","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":9.607}
{"type":"agent_end","agent":"reader","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":9.904,"atMs":9.904}
$$, 'UTF8')),
('plan-half', 'transcript-312668867041707993', 0, convert_to($${"type":"agent_start","agent":"last","atMs":9.904}
{"type":"call_start","agent":"last","turn":1,"maxTokens":4096,"atMs":11.342}
{"type":"content","agent":"last","kind":"prompt","text":"<input from=\"reader\">\nIt says: buy milk.\n</input>\n\nSum up","atMs":11.849}
$$, 'UTF8')),
('rows-done', 'events', 0, convert_to($${"type":"run_start","policy":"paced","concurrency":10,"ceiling":10,"dispatch":"ready","budgetUsd":null,"budgetTokens":null,"atMs":0.0}
{"type":"phase_added","phase":0,"title":"rows","atMs":0.67}
{"type":"agent_added","agent":"b1c0fbd58aef445f-1","label":"agent 1","kind":"agent","phase":0,"role":"worker","model":"m","atMs":0.67}
{"type":"agent_added","agent":"773fcf29c4fa6bc3-1","label":"agent 2","kind":"agent","phase":0,"role":"worker","model":"m","atMs":0.67}
{"type":"state_changed","from":"pending","to":"executing","atMs":0.67}
{"type":"phase_start","phase":0,"title":"rows","atMs":0.67}
{"type":"agent_queued","agent":"b1c0fbd58aef445f-1","phase":0,"role":"worker","inputs":[],"atMs":0.67}
{"type":"agent_queued","agent":"773fcf29c4fa6bc3-1","phase":0,"role":"worker","inputs":[],"atMs":0.67}
{"type":"agent_start","agent":"b1c0fbd58aef445f-1","atMs":0.67}
{"type":"agent_start","agent":"773fcf29c4fa6bc3-1","atMs":0.67}
{"type":"call_start","agent":"b1c0fbd58aef445f-1","turn":1,"maxTokens":4096,"atMs":3.146}
{"type":"call_start","agent":"773fcf29c4fa6bc3-1","turn":1,"maxTokens":4096,"atMs":3.182}
{"type":"first_token","agent":"b1c0fbd58aef445f-1","turn":1,"atMs":6.38}
{"type":"call_end","agent":"b1c0fbd58aef445f-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":6.997}
{"type":"agent_end","agent":"b1c0fbd58aef445f-1","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":6.425,"atMs":7.095}
$$, 'UTF8')),
('rows-done', 'events', 1559, convert_to($${"type":"call_end","agent":"773fcf29c4fa6bc3-1","turn":1,"status":400,"tokensIn":0,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":0,"costUsd":0.0,"error":{"kind":"bad_request"},"atMs":209.285}
{"type":"agent_end","agent":"773fcf29c4fa6bc3-1","ok":false,"unfinished":false,"costUsd":0.0,"tokensIn":0,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":0,"turns":0,"elapsedMs":208.615,"cause":{"kind":"unanswerable","message":"the request was rejected (400): this row is refused"},"atMs":209.285}
{"type":"phase_end","phase":0,"atMs":209.285}
{"type":"agent_added","agent":"5c5d23f81394f6bd-1","label":"agent 3","kind":"agent","phase":0,"role":"worker","model":"m","atMs":210.15}
{"type":"agent_added","agent":"ba00a4bfd3d6acff-1","label":"agent 4","kind":"agent","phase":0,"role":"worker","model":"m","atMs":210.15}
{"type":"phase_start","phase":0,"title":"rows","atMs":210.15}
{"type":"agent_queued","agent":"5c5d23f81394f6bd-1","phase":0,"role":"worker","inputs":[],"atMs":210.15}
{"type":"agent_queued","agent":"ba00a4bfd3d6acff-1","phase":0,"role":"worker","inputs":[],"atMs":210.15}
{"type":"agent_start","agent":"5c5d23f81394f6bd-1","atMs":210.15}
{"type":"agent_start","agent":"ba00a4bfd3d6acff-1","atMs":210.15}
{"type":"call_start","agent":"5c5d23f81394f6bd-1","turn":1,"maxTokens":4096,"atMs":211.875}
{"type":"call_start","agent":"ba00a4bfd3d6acff-1","turn":1,"maxTokens":4096,"atMs":211.905}
{"type":"first_token","agent":"5c5d23f81394f6bd-1","turn":1,"atMs":214.54}
{"type":"call_end","agent":"5c5d23f81394f6bd-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":215.004}
{"type":"agent_end","agent":"5c5d23f81394f6bd-1","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":4.935,"atMs":215.085}
{"type":"first_token","agent":"ba00a4bfd3d6acff-1","turn":1,"atMs":215.903}
{"type":"call_end","agent":"ba00a4bfd3d6acff-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":215.972}
{"type":"agent_end","agent":"ba00a4bfd3d6acff-1","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":5.877,"atMs":216.027}
{"type":"phase_end","phase":0,"atMs":216.027}
{"type":"state_changed","from":"executing","to":"done","atMs":216.263}
{"type":"run_end","stopReason":"done","state":"done","elapsedMs":216.263,"agents":{"total":4,"done":3,"failed":1,"skipped":0,"replayed":0},"calls":{"sent":4,"ok":3,"throttled":0,"failed":1},"peakConcurrency":2,"totalCostUsd":0.002136,"totalTokensIn":2100,"totalTokensCached":0,"totalTokensOut":18,"atMs":216.263}
$$, 'UTF8')),
('rows-done', 'index', 0, convert_to($${"agent":["b1c0fbd58aef445f-1","agent 1"]}
{"agent":["773fcf29c4fa6bc3-1","agent 2"]}
$$, 'UTF8')),
('rows-done', 'index', 86, convert_to($${"agent":["5c5d23f81394f6bd-1","agent 3"]}
{"agent":["ba00a4bfd3d6acff-1","agent 4"]}
{"returned":"[\"Row 0: buy milk.\",null,\"Row 2: buy milk.\",\"Row 3: buy milk.\"]"}
$$, 'UTF8')),
('rows-done', 'journal', 0, convert_to($${"type":"open","format":1,"unixMs":1799075573004,"folder":"/home/me/notes"}
{"type":"script","file":"rows.js","text":"export const meta = { name: \"rows\", description: \"Answer rows in two waves\" };\nconst wave = (rows) => parallel(rows.map((row) => () => agent(`Row ${row}`)));\nreturn [...(await wave([0, 1])), ...(await wave([2, 3]))];\n","args":null}
{"type":"state","state":"executing","unixMs":1799075573006}
$$, 'UTF8')),
('rows-done', 'journal', 417, convert_to($${"type":"spent","agent":"b1c0fbd58aef445f-1","costUsd":0.000712,"tokensOut":6}
{"type":"answer","agent":"b1c0fbd58aef445f-1","fingerprint":"250580f5700a00ac","text":"Row 0: buy milk.","tally":{"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":6.425}}
$$, 'UTF8')),
('rows-done', 'journal', 726, convert_to($${"type":"failure","answer":{"agent":"773fcf29c4fa6bc3-1","fingerprint":"20a97f41bc9c4483","text":"","tally":{"costUsd":0.0,"tokensIn":0,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":0,"turns":0,"elapsedMs":208.615}},"cause":{"kind":"unanswerable","message":"the request was rejected (400): this row is refused"}}
$$, 'UTF8')),
('rows-done', 'journal', 1043, convert_to($${"type":"spent","agent":"5c5d23f81394f6bd-1","costUsd":0.000712,"tokensOut":6}
{"type":"answer","agent":"5c5d23f81394f6bd-1","fingerprint":"e1fe939c8a47474e","after":"773fcf29c4fa6bc3-1","text":"Row 2: buy milk.","tally":{"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":4.935},"provisional":true}
$$, 'UTF8')),
('rows-done', 'journal', 1400, convert_to($${"type":"spent","agent":"ba00a4bfd3d6acff-1","costUsd":0.000712,"tokensOut":6}
{"type":"answer","agent":"ba00a4bfd3d6acff-1","fingerprint":"34ecf188346306bd","after":"773fcf29c4fa6bc3-1","text":"Row 3: buy milk.","tally":{"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":5.877},"provisional":true}
{"type":"state","state":"done","unixMs":1799075573221}
$$, 'UTF8')),
('rows-done', 'output', 0, convert_to($${"finalOutput":"[\"Row 0: buy milk.\",null,\"Row 2: buy milk.\",\"Row 3: buy milk.\"]","value":["Row 0: buy milk.",null,"Row 2: buy milk.","Row 3: buy milk."]}
$$, 'UTF8')),
('rows-done', 'summary', 0, convert_to($${"format":1,"title":"rows: Answer rows in two waves","folder":"/home/me/notes","unixMs":1799075573004,"earlierCostUsd":0.0,"summary":{"stopReason":"done","state":"done","elapsedMs":216.263,"agents":{"total":4,"done":3,"failed":1,"skipped":0,"replayed":0},"calls":{"sent":4,"ok":3,"throttled":0,"failed":1},"peakConcurrency":2,"totalCostUsd":0.002136,"totalTokensIn":2100,"totalTokensCached":0,"totalTokensOut":18}}
$$, 'UTF8')),
('rows-done', 'transcript-17639225060641686560', 0, convert_to($${"type":"agent_start","agent":"5c5d23f81394f6bd-1","atMs":210.15}
{"type":"call_start","agent":"5c5d23f81394f6bd-1","turn":1,"maxTokens":4096,"atMs":211.875}
{"type":"content","agent":"5c5d23f81394f6bd-1","kind":"prompt","text":"Row 2","atMs":213.435}
{"type":"content","agent":"5c5d23f81394f6bd-1","kind":"text","text":"Row 2: buy milk.","atMs":214.951}
{"type":"call_end","agent":"5c5d23f81394f6bd-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":215.004}
{"type":"agent_end","agent":"5c5d23f81394f6bd-1","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":4.935,"atMs":215.085}
$$, 'UTF8')),
('rows-done', 'transcript-2385647256141271800', 0, convert_to($${"type":"agent_start","agent":"773fcf29c4fa6bc3-1","atMs":0.67}
{"type":"call_start","agent":"773fcf29c4fa6bc3-1","turn":1,"maxTokens":4096,"atMs":3.182}
{"type":"content","agent":"773fcf29c4fa6bc3-1","kind":"prompt","text":"Row 1","atMs":4.796}
$$, 'UTF8')),
('rows-done', 'transcript-2385647256141271800', 246, convert_to($${"type":"content","agent":"773fcf29c4fa6bc3-1","kind":"call_error","text":"this row is refused","atMs":209.017}
{"type":"call_end","agent":"773fcf29c4fa6bc3-1","turn":1,"status":400,"tokensIn":0,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":0,"costUsd":0.0,"error":{"kind":"bad_request"},"atMs":209.285}
{"type":"agent_end","agent":"773fcf29c4fa6bc3-1","ok":false,"unfinished":false,"costUsd":0.0,"tokensIn":0,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":0,"turns":0,"elapsedMs":208.615,"cause":{"kind":"unanswerable","message":"the request was rejected (400): this row is refused"},"atMs":209.285}
$$, 'UTF8')),
('rows-done', 'transcript-7884965886639016685', 0, convert_to($${"type":"agent_start","agent":"b1c0fbd58aef445f-1","atMs":0.67}
{"type":"call_start","agent":"b1c0fbd58aef445f-1","turn":1,"maxTokens":4096,"atMs":3.146}
{"type":"content","agent":"b1c0fbd58aef445f-1","kind":"prompt","text":"Row 0","atMs":4.741}
{"type":"content","agent":"b1c0fbd58aef445f-1","kind":"text","text":"Row 0: buy milk.","atMs":6.81}
{"type":"call_end","agent":"b1c0fbd58aef445f-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":6.997}
{"type":"agent_end","agent":"b1c0fbd58aef445f-1","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":6.425,"atMs":7.095}
$$, 'UTF8')),
('rows-done', 'transcript-9409286356336476688', 0, convert_to($${"type":"agent_start","agent":"ba00a4bfd3d6acff-1","atMs":210.15}
{"type":"call_start","agent":"ba00a4bfd3d6acff-1","turn":1,"maxTokens":4096,"atMs":211.905}
{"type":"content","agent":"ba00a4bfd3d6acff-1","kind":"prompt","text":"Row 3","atMs":213.505}
{"type":"content","agent":"ba00a4bfd3d6acff-1","kind":"text","text":"Row 3: buy milk.","atMs":215.933}
{"type":"call_end","agent":"ba00a4bfd3d6acff-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":215.972}
{"type":"agent_end","agent":"ba00a4bfd3d6acff-1","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":5.877,"atMs":216.027}
$$, 'UTF8')),
('script-done', 'events', 0, convert_to($${"type":"run_start","policy":"paced","concurrency":10,"ceiling":10,"dispatch":"ready","budgetUsd":null,"budgetTokens":null,"atMs":0.0}
{"type":"phase_added","phase":0,"title":"Read","atMs":0.693}
{"type":"agent_added","agent":"ed4a1cbca014fac2-1","label":"writer","kind":"agent","phase":0,"role":"worker","model":"m","atMs":0.693}
{"type":"state_changed","from":"pending","to":"executing","atMs":0.693}
{"type":"phase_start","phase":0,"title":"Read","atMs":0.693}
{"type":"agent_queued","agent":"ed4a1cbca014fac2-1","phase":0,"role":"worker","inputs":[],"atMs":0.693}
{"type":"agent_start","agent":"ed4a1cbca014fac2-1","atMs":0.693}
{"type":"call_start","agent":"ed4a1cbca014fac2-1","turn":1,"maxTokens":4096,"atMs":3.241}
{"type":"first_token","agent":"ed4a1cbca014fac2-1","turn":1,"atMs":5.627}
{"type":"call_end","agent":"ed4a1cbca014fac2-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":5.682}
{"type":"tool_start","agent":"ed4a1cbca014fac2-1","atMs":5.682}
{"type":"tool_call","agent":"ed4a1cbca014fac2-1","name":"write","subject":"notes.txt","ok":true,"atMs":18.49}
{"type":"tool_end","agent":"ed4a1cbca014fac2-1","atMs":18.851}
{"type":"call_start","agent":"ed4a1cbca014fac2-1","turn":2,"maxTokens":4096,"atMs":18.851}
{"type":"first_token","agent":"ed4a1cbca014fac2-1","turn":2,"atMs":21.431}
{"type":"call_end","agent":"ed4a1cbca014fac2-1","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":21.573}
{"type":"agent_end","agent":"ed4a1cbca014fac2-1","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":24.611,"atMs":25.304}
{"type":"phase_end","phase":0,"atMs":25.304}
{"type":"agent_added","agent":"e8cb46b548829652-1","label":"reader","kind":"agent","phase":0,"role":"worker","model":"m","atMs":25.713}
{"type":"phase_start","phase":0,"title":"Read","atMs":25.713}
{"type":"agent_queued","agent":"e8cb46b548829652-1","phase":0,"role":"worker","inputs":[],"atMs":25.713}
{"type":"agent_start","agent":"e8cb46b548829652-1","atMs":25.713}
{"type":"call_start","agent":"e8cb46b548829652-1","turn":1,"maxTokens":4096,"atMs":27.117}
{"type":"first_token","agent":"e8cb46b548829652-1","turn":1,"atMs":29.453}
{"type":"call_end","agent":"e8cb46b548829652-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":29.49}
{"type":"tool_start","agent":"e8cb46b548829652-1","atMs":29.49}
{"type":"tool_call","agent":"e8cb46b548829652-1","name":"read","subject":"notes.txt","ok":true,"atMs":30.706}
{"type":"tool_end","agent":"e8cb46b548829652-1","atMs":30.819}
{"type":"call_start","agent":"e8cb46b548829652-1","turn":2,"maxTokens":4096,"atMs":30.819}
{"type":"first_token","agent":"e8cb46b548829652-1","turn":2,"atMs":32.788}
{"type":"call_end","agent":"e8cb46b548829652-1","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":32.926}
{"type":"agent_end","agent":"e8cb46b548829652-1","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":7.49,"atMs":33.203}
{"type":"phase_end","phase":0,"atMs":33.203}
{"type":"script_log","text":"read","atMs":44.681}
{"type":"agent_added","agent":"a6f4bbb97b0399d8-1","label":"last","kind":"agent","phase":0,"role":"worker","model":"m","atMs":44.681}
{"type":"phase_start","phase":0,"title":"Read","atMs":44.681}
{"type":"agent_queued","agent":"a6f4bbb97b0399d8-1","phase":0,"role":"worker","inputs":[],"atMs":44.681}
{"type":"agent_start","agent":"a6f4bbb97b0399d8-1","atMs":44.681}
{"type":"call_start","agent":"a6f4bbb97b0399d8-1","turn":1,"maxTokens":4096,"atMs":46.67}
{"type":"first_token","agent":"a6f4bbb97b0399d8-1","turn":1,"atMs":49.165}
{"type":"call_end","agent":"a6f4bbb97b0399d8-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":49.286}
{"type":"agent_end","agent":"a6f4bbb97b0399d8-1","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":4.686,"atMs":49.367}
{"type":"phase_end","phase":0,"atMs":49.367}
{"type":"state_changed","from":"executing","to":"done","atMs":49.62}
{"type":"run_end","stopReason":"done","state":"done","elapsedMs":49.62,"agents":{"total":3,"done":3,"failed":0,"skipped":0,"replayed":0},"calls":{"sent":5,"ok":5,"throttled":0,"failed":0},"peakConcurrency":1,"totalCostUsd":0.00356,"totalTokensIn":3500,"totalTokensCached":0,"totalTokensOut":30,"atMs":49.62}
$$, 'UTF8')),
('script-done', 'index', 0, convert_to($${"agent":["ed4a1cbca014fac2-1","writer"]}
{"agent":["e8cb46b548829652-1","reader"]}
{"agent":["a6f4bbb97b0399d8-1","last"]}
{"returned":"{\"notes\":\"It says: buy milk.\",\"sum\":\"One note.\"}"}
$$, 'UTF8')),
('script-done', 'journal', 0, convert_to($${"type":"open","format":1,"unixMs":1799075569878,"folder":"/home/me/notes"}
{"type":"script","file":"script.js","text":"export const meta = { name: \"notes\", description: \"Sum up the notes\" };\nphase(\"Read\");\nawait agent(\"Write notes.txt\", { label: \"writer\" });\nconst notes = await agent(\"Read notes.txt\", { label: \"reader\" });\nawait new Promise((resolve) => setTimeout(resolve, 10));\nlog(\"read\");\nreturn { notes, sum: await agent(`${notes}\\nSum up`, { label: \"last\" }) };\n","args":null}
{"type":"state","state":"executing","unixMs":1799075569879}
$$, 'UTF8')),
('script-done', 'journal', 572, convert_to($${"type":"spent","agent":"ed4a1cbca014fac2-1","costUsd":0.000712,"tokensOut":6}
{"type":"acting","agent":"ed4a1cbca014fac2-1","calls":["write: notes.txt"]}
$$, 'UTF8')),
('script-done', 'journal', 727, convert_to($${"type":"spent","agent":"ed4a1cbca014fac2-1","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('script-done', 'journal', 806, convert_to($${"type":"answer","agent":"ed4a1cbca014fac2-1","fingerprint":"15237e4c85dadc0c","text":"Written.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":24.611},"usedTools":true}
$$, 'UTF8')),
('script-done', 'journal', 1048, convert_to($${"type":"spent","agent":"e8cb46b548829652-1","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('script-done', 'journal', 1127, convert_to($${"type":"spent","agent":"e8cb46b548829652-1","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('script-done', 'journal', 1206, convert_to($${"type":"answer","agent":"e8cb46b548829652-1","fingerprint":"82f6513aeb96a103","after":"ed4a1cbca014fac2-1","text":"It says: buy milk.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":7.49},"usedTools":true}
$$, 'UTF8')),
('script-done', 'journal', 1485, convert_to($${"type":"waited","timer":"timer-4a1179ed6257672c-1"}
$$, 'UTF8')),
('script-done', 'journal', 1538, convert_to($${"type":"spent","agent":"a6f4bbb97b0399d8-1","costUsd":0.000712,"tokensOut":6}
{"type":"answer","agent":"a6f4bbb97b0399d8-1","fingerprint":"47d236085c7f6f7e","after":"e8cb46b548829652-1","text":"One note.","tally":{"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":4.686}}
{"type":"state","state":"done","unixMs":1799075569928}
$$, 'UTF8')),
('script-done', 'output', 0, convert_to($${"finalOutput":"{\"notes\":\"It says: buy milk.\",\"sum\":\"One note.\"}","value":{"notes":"It says: buy milk.","sum":"One note."}}
$$, 'UTF8')),
('script-done', 'summary', 0, convert_to($${"format":1,"title":"notes: Sum up the notes","folder":"/home/me/notes","unixMs":1799075569878,"earlierCostUsd":0.0,"summary":{"stopReason":"done","state":"done","elapsedMs":49.62,"agents":{"total":3,"done":3,"failed":0,"skipped":0,"replayed":0},"calls":{"sent":5,"ok":5,"throttled":0,"failed":0},"peakConcurrency":1,"totalCostUsd":0.00356,"totalTokensIn":3500,"totalTokensCached":0,"totalTokensOut":30}}
$$, 'UTF8')),
('script-done', 'transcript-11337698721808833942', 0, convert_to($${"type":"agent_start","agent":"e8cb46b548829652-1","atMs":25.713}
{"type":"call_start","agent":"e8cb46b548829652-1","turn":1,"maxTokens":4096,"atMs":27.117}
{"type":"content","agent":"e8cb46b548829652-1","kind":"prompt","text":"Read notes.txt","atMs":28.053}
{"type":"call_end","agent":"e8cb46b548829652-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":29.49}
{"type":"tool_start","agent":"e8cb46b548829652-1","atMs":29.49}
{"type":"content","agent":"e8cb46b548829652-1","kind":"tool_input","text":"read notes.txt","atMs":29.897}
{"type":"content","agent":"e8cb46b548829652-1","kind":"tool_result","text":"1\tbuy milk\n","atMs":30.758}
{"type":"tool_end","agent":"e8cb46b548829652-1","atMs":30.819}
{"type":"call_start","agent":"e8cb46b548829652-1","turn":2,"maxTokens":4096,"atMs":30.819}
{"type":"content","agent":"e8cb46b548829652-1","kind":"text","text":"It says: buy milk.","atMs":32.821}
{"type":"call_end","agent":"e8cb46b548829652-1","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":32.926}
{"type":"agent_end","agent":"e8cb46b548829652-1","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":7.49,"atMs":33.203}
$$, 'UTF8')),
('script-done', 'transcript-17716990174482833758', 0, convert_to($${"type":"agent_start","agent":"ed4a1cbca014fac2-1","atMs":0.693}
{"type":"call_start","agent":"ed4a1cbca014fac2-1","turn":1,"maxTokens":4096,"atMs":3.241}
{"type":"content","agent":"ed4a1cbca014fac2-1","kind":"prompt","text":"Write notes.txt","atMs":4.183}
{"type":"call_end","agent":"ed4a1cbca014fac2-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":5.682}
{"type":"tool_start","agent":"ed4a1cbca014fac2-1","atMs":5.682}
{"type":"content","agent":"ed4a1cbca014fac2-1","kind":"tool_input","text":"write notes.txt\ncontent: buy milk\n","atMs":6.958}
{"type":"content","agent":"ed4a1cbca014fac2-1","kind":"tool_result","text":"Wrote 9 bytes to notes.txt.","atMs":18.631}
{"type":"tool_end","agent":"ed4a1cbca014fac2-1","atMs":18.851}
{"type":"call_start","agent":"ed4a1cbca014fac2-1","turn":2,"maxTokens":4096,"atMs":18.851}
{"type":"content","agent":"ed4a1cbca014fac2-1","kind":"text","text":"Written.","atMs":21.474}
{"type":"call_end","agent":"ed4a1cbca014fac2-1","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":21.573}
{"type":"agent_end","agent":"ed4a1cbca014fac2-1","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":24.611,"atMs":25.304}
$$, 'UTF8')),
('script-done', 'transcript-2550281755792587881', 0, convert_to($${"type":"agent_start","agent":"a6f4bbb97b0399d8-1","atMs":44.681}
{"type":"call_start","agent":"a6f4bbb97b0399d8-1","turn":1,"maxTokens":4096,"atMs":46.67}
{"type":"content","agent":"a6f4bbb97b0399d8-1","kind":"prompt","text":"It says: buy milk.\nSum up","atMs":47.706}
{"type":"content","agent":"a6f4bbb97b0399d8-1","kind":"text","text":"One note.","atMs":49.204}
{"type":"call_end","agent":"a6f4bbb97b0399d8-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":49.286}
{"type":"agent_end","agent":"a6f4bbb97b0399d8-1","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":4.686,"atMs":49.367}
$$, 'UTF8')),
('script-half', 'events', 0, convert_to($${"type":"run_start","policy":"paced","concurrency":10,"ceiling":10,"dispatch":"ready","budgetUsd":null,"budgetTokens":null,"atMs":0.0}
{"type":"phase_added","phase":0,"title":"Read","atMs":0.606}
{"type":"agent_added","agent":"ed4a1cbca014fac2-1","label":"writer","kind":"agent","phase":0,"role":"worker","model":"m","atMs":0.606}
{"type":"state_changed","from":"pending","to":"executing","atMs":0.606}
{"type":"phase_start","phase":0,"title":"Read","atMs":0.606}
{"type":"agent_queued","agent":"ed4a1cbca014fac2-1","phase":0,"role":"worker","inputs":[],"atMs":0.606}
{"type":"agent_start","agent":"ed4a1cbca014fac2-1","atMs":0.606}
{"type":"call_start","agent":"ed4a1cbca014fac2-1","turn":1,"maxTokens":4096,"atMs":3.193}
{"type":"first_token","agent":"ed4a1cbca014fac2-1","turn":1,"atMs":5.594}
{"type":"call_end","agent":"ed4a1cbca014fac2-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":5.632}
{"type":"tool_start","agent":"ed4a1cbca014fac2-1","atMs":5.632}
{"type":"tool_call","agent":"ed4a1cbca014fac2-1","name":"write","subject":"notes.txt","ok":true,"atMs":18.24}
{"type":"tool_end","agent":"ed4a1cbca014fac2-1","atMs":18.532}
{"type":"call_start","agent":"ed4a1cbca014fac2-1","turn":2,"maxTokens":4096,"atMs":18.532}
{"type":"first_token","agent":"ed4a1cbca014fac2-1","turn":2,"atMs":21.049}
{"type":"call_end","agent":"ed4a1cbca014fac2-1","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":21.184}
{"type":"agent_end","agent":"ed4a1cbca014fac2-1","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":24.117,"atMs":24.723}
{"type":"phase_end","phase":0,"atMs":24.723}
{"type":"agent_added","agent":"e8cb46b548829652-1","label":"reader","kind":"agent","phase":0,"role":"worker","model":"m","atMs":25.126}
{"type":"phase_start","phase":0,"title":"Read","atMs":25.126}
{"type":"agent_queued","agent":"e8cb46b548829652-1","phase":0,"role":"worker","inputs":[],"atMs":25.126}
{"type":"agent_start","agent":"e8cb46b548829652-1","atMs":25.126}
{"type":"call_start","agent":"e8cb46b548829652-1","turn":1,"maxTokens":4096,"atMs":26.454}
{"type":"first_token","agent":"e8cb46b548829652-1","turn":1,"atMs":28.701}
{"type":"call_end","agent":"e8cb46b548829652-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":28.737}
{"type":"tool_start","agent":"e8cb46b548829652-1","atMs":28.737}
{"type":"tool_call","agent":"e8cb46b548829652-1","name":"read","subject":"notes.txt","ok":true,"atMs":29.901}
{"type":"tool_end","agent":"e8cb46b548829652-1","atMs":30.013}
{"type":"call_start","agent":"e8cb46b548829652-1","turn":2,"maxTokens":4096,"atMs":30.013}
{"type":"first_token","agent":"e8cb46b548829652-1","turn":2,"atMs":31.621}
{"type":"call_end","agent":"e8cb46b548829652-1","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":32.1}
{"type":"agent_end","agent":"e8cb46b548829652-1","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":7.241,"atMs":32.367}
{"type":"phase_end","phase":0,"atMs":32.367}
{"type":"script_log","text":"read","atMs":43.745}
{"type":"agent_added","agent":"a6f4bbb97b0399d8-1","label":"last","kind":"agent","phase":0,"role":"worker","model":"m","atMs":43.745}
{"type":"phase_start","phase":0,"title":"Read","atMs":43.745}
{"type":"agent_queued","agent":"a6f4bbb97b0399d8-1","phase":0,"role":"worker","inputs":[],"atMs":43.745}
{"type":"agent_start","agent":"a6f4bbb97b0399d8-1","atMs":43.745}
{"type":"call_start","agent":"a6f4bbb97b0399d8-1","turn":1,"maxTokens":4096,"atMs":45.646}
$$, 'UTF8')),
('script-half', 'index', 0, convert_to($${"agent":["ed4a1cbca014fac2-1","writer"]}
{"agent":["e8cb46b548829652-1","reader"]}
{"agent":["a6f4bbb97b0399d8-1","last"]}
$$, 'UTF8')),
('script-half', 'journal', 0, convert_to($${"type":"open","format":1,"unixMs":1799075570127,"folder":"/home/me/notes"}
{"type":"script","file":"script.js","text":"export const meta = { name: \"notes\", description: \"Sum up the notes\" };\nphase(\"Read\");\nawait agent(\"Write notes.txt\", { label: \"writer\" });\nconst notes = await agent(\"Read notes.txt\", { label: \"reader\" });\nawait new Promise((resolve) => setTimeout(resolve, 10));\nlog(\"read\");\nreturn { notes, sum: await agent(`${notes}\\nSum up`, { label: \"last\" }) };\n","args":null}
{"type":"state","state":"executing","unixMs":1799075570128}
$$, 'UTF8')),
('script-half', 'journal', 572, convert_to($${"type":"spent","agent":"ed4a1cbca014fac2-1","costUsd":0.000712,"tokensOut":6}
{"type":"acting","agent":"ed4a1cbca014fac2-1","calls":["write: notes.txt"]}
$$, 'UTF8')),
('script-half', 'journal', 727, convert_to($${"type":"spent","agent":"ed4a1cbca014fac2-1","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('script-half', 'journal', 806, convert_to($${"type":"answer","agent":"ed4a1cbca014fac2-1","fingerprint":"15237e4c85dadc0c","text":"Written.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":24.117},"usedTools":true}
$$, 'UTF8')),
('script-half', 'journal', 1048, convert_to($${"type":"spent","agent":"e8cb46b548829652-1","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('script-half', 'journal', 1127, convert_to($${"type":"spent","agent":"e8cb46b548829652-1","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('script-half', 'journal', 1206, convert_to($${"type":"answer","agent":"e8cb46b548829652-1","fingerprint":"82f6513aeb96a103","after":"ed4a1cbca014fac2-1","text":"It says: buy milk.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":7.241},"usedTools":true}
$$, 'UTF8')),
('script-half', 'journal', 1486, convert_to($${"type":"waited","timer":"timer-4a1179ed6257672c-1"}
$$, 'UTF8')),
('script-half', 'summary', 0, convert_to($${"format":1,"title":"notes: Sum up the notes","folder":"/home/me/notes","unixMs":1799075570127,"earlierCostUsd":0.0}
$$, 'UTF8')),
('script-half', 'transcript-11337698721808833942', 0, convert_to($${"type":"agent_start","agent":"e8cb46b548829652-1","atMs":25.126}
{"type":"call_start","agent":"e8cb46b548829652-1","turn":1,"maxTokens":4096,"atMs":26.454}
{"type":"content","agent":"e8cb46b548829652-1","kind":"prompt","text":"Read notes.txt","atMs":27.319}
{"type":"call_end","agent":"e8cb46b548829652-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":28.737}
{"type":"tool_start","agent":"e8cb46b548829652-1","atMs":28.737}
{"type":"content","agent":"e8cb46b548829652-1","kind":"tool_input","text":"read notes.txt","atMs":29.117}
{"type":"content","agent":"e8cb46b548829652-1","kind":"tool_result","text":"1\tbuy milk\n","atMs":29.956}
{"type":"tool_end","agent":"e8cb46b548829652-1","atMs":30.013}
{"type":"call_start","agent":"e8cb46b548829652-1","turn":2,"maxTokens":4096,"atMs":30.013}
{"type":"content","agent":"e8cb46b548829652-1","kind":"text","text":"It says: buy milk.","atMs":31.991}
{"type":"call_end","agent":"e8cb46b548829652-1","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":32.1}
{"type":"agent_end","agent":"e8cb46b548829652-1","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":7.241,"atMs":32.367}
$$, 'UTF8')),
('script-half', 'transcript-17716990174482833758', 0, convert_to($${"type":"agent_start","agent":"ed4a1cbca014fac2-1","atMs":0.606}
{"type":"call_start","agent":"ed4a1cbca014fac2-1","turn":1,"maxTokens":4096,"atMs":3.193}
{"type":"content","agent":"ed4a1cbca014fac2-1","kind":"prompt","text":"Write notes.txt","atMs":4.118}
{"type":"call_end","agent":"ed4a1cbca014fac2-1","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":5.632}
{"type":"tool_start","agent":"ed4a1cbca014fac2-1","atMs":5.632}
{"type":"content","agent":"ed4a1cbca014fac2-1","kind":"tool_input","text":"write notes.txt\ncontent: buy milk\n","atMs":6.946}
{"type":"content","agent":"ed4a1cbca014fac2-1","kind":"tool_result","text":"Wrote 9 bytes to notes.txt.","atMs":18.361}
{"type":"tool_end","agent":"ed4a1cbca014fac2-1","atMs":18.532}
{"type":"call_start","agent":"ed4a1cbca014fac2-1","turn":2,"maxTokens":4096,"atMs":18.532}
{"type":"content","agent":"ed4a1cbca014fac2-1","kind":"text","text":"Written.","atMs":21.091}
{"type":"call_end","agent":"ed4a1cbca014fac2-1","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":21.184}
{"type":"agent_end","agent":"ed4a1cbca014fac2-1","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":24.117,"atMs":24.723}
$$, 'UTF8')),
('script-half', 'transcript-2550281755792587881', 0, convert_to($${"type":"agent_start","agent":"a6f4bbb97b0399d8-1","atMs":43.745}
{"type":"call_start","agent":"a6f4bbb97b0399d8-1","turn":1,"maxTokens":4096,"atMs":45.646}
{"type":"content","agent":"a6f4bbb97b0399d8-1","kind":"prompt","text":"It says: buy milk.\nSum up","atMs":46.628}
$$, 'UTF8')),
('tasks-done', 'events', 0, convert_to($${"type":"run_start","policy":"paced","concurrency":10,"ceiling":10,"dispatch":"ready","budgetUsd":null,"budgetTokens":null,"atMs":0.0}
{"type":"phase_added","phase":0,"title":"Wave 1","atMs":0.0}
{"type":"phase_added","phase":1,"title":"Wave 2","atMs":0.0}
{"type":"agent_added","agent":"reader","label":"reader","kind":"agent","phase":0,"role":"worker","model":"m","atMs":0.0}
{"type":"agent_added","agent":"reader#critic","label":"reader#critic","kind":"critic","phase":0,"role":"critic","model":"m","atMs":0.0}
{"type":"agent_added","agent":"last","label":"last","kind":"agent","phase":1,"role":"worker","model":"m","atMs":0.0}
{"type":"state_changed","from":"pending","to":"executing","atMs":0.0}
{"type":"phase_start","phase":0,"title":"Wave 1","atMs":0.0}
{"type":"agent_queued","agent":"reader","phase":0,"role":"worker","inputs":[],"atMs":0.0}
{"type":"agent_start","agent":"reader","atMs":0.0}
{"type":"call_start","agent":"reader","turn":1,"maxTokens":4096,"atMs":2.855}
{"type":"first_token","agent":"reader","turn":1,"atMs":5.587}
{"type":"call_end","agent":"reader","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":5.629}
{"type":"tool_start","agent":"reader","atMs":5.629}
{"type":"tool_call","agent":"reader","name":"read","subject":"notes.txt","ok":true,"atMs":6.605}
{"type":"tool_end","agent":"reader","atMs":6.965}
{"type":"call_start","agent":"reader","turn":2,"maxTokens":4096,"atMs":6.965}
{"type":"first_token","agent":"reader","turn":2,"atMs":9.027}
{"type":"call_end","agent":"reader","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":9.227}
{"type":"review_start","agent":"reader","atMs":9.595}
{"type":"call_start","agent":"reader#critic","turn":1,"maxTokens":4096,"atMs":10.557}
{"type":"first_token","agent":"reader#critic","turn":1,"atMs":12.52}
{"type":"call_end","agent":"reader#critic","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":12.894}
{"type":"agent_end","agent":"reader","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":13.172,"atMs":13.172}
{"type":"phase_end","phase":0,"atMs":13.172}
{"type":"phase_start","phase":1,"title":"Wave 2","atMs":13.172}
{"type":"agent_queued","agent":"last","phase":1,"role":"worker","inputs":["reader"],"atMs":13.172}
{"type":"agent_start","agent":"last","atMs":13.172}
{"type":"call_start","agent":"last","turn":1,"maxTokens":4096,"atMs":14.2}
{"type":"first_token","agent":"last","turn":1,"atMs":15.944}
{"type":"call_end","agent":"last","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":16.407}
{"type":"agent_end","agent":"last","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":3.311,"atMs":16.483}
{"type":"phase_end","phase":1,"atMs":16.483}
{"type":"state_changed","from":"executing","to":"done","atMs":16.483}
{"type":"run_end","stopReason":"done","state":"done","elapsedMs":16.483,"agents":{"total":2,"done":2,"failed":0,"skipped":0,"replayed":0},"calls":{"sent":4,"ok":4,"throttled":0,"failed":0},"peakConcurrency":1,"totalCostUsd":0.002848,"totalTokensIn":2800,"totalTokensCached":0,"totalTokensOut":24,"atMs":16.483}
$$, 'UTF8')),
('tasks-done', 'index', 0, convert_to($${"goal":"Sum up the notes"}
{"agent":["reader","reader"]}
{"agent":["reader#critic","reader#critic"]}
{"agent":["last","last"]}
$$, 'UTF8')),
('tasks-done', 'journal', 0, convert_to($${"type":"open","format":1,"unixMs":1799075568266,"folder":"/home/me/notes"}
{"type":"plan","plan":{"goal":"Sum up the notes","tasks":[{"id":"reader","goal":"Read notes.txt","acceptance":{"type":"llm-judge","rubric":"Quotes them"}},{"id":"last","goal":"Sum up","dependsOn":["reader"],"maxTokens":50000}]}}
{"type":"state","state":"executing","unixMs":1799075568267}
$$, 'UTF8')),
('tasks-done', 'journal', 365, convert_to($${"type":"spent","agent":"reader","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('tasks-done', 'journal', 432, convert_to($${"type":"spent","agent":"reader","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('tasks-done', 'journal', 499, convert_to($${"type":"submitted","agent":"reader","fingerprint":"cf0a51bb9f68cd93","text":"It says: buy milk.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":0.0},"usedTools":true}
$$, 'UTF8')),
('tasks-done', 'journal', 739, convert_to($${"type":"spent","agent":"reader#critic","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('tasks-done', 'journal', 813, convert_to($${"type":"answer","agent":"reader","fingerprint":"cf0a51bb9f68cd93","text":"It says: buy milk.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":13.172},"usedTools":true}
$$, 'UTF8')),
('tasks-done', 'journal', 1053, convert_to($${"type":"spent","agent":"last","costUsd":0.000712,"tokensOut":6}
{"type":"answer","agent":"last","fingerprint":"64964319e8edb70b","text":"One note.","tally":{"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":3.311}}
{"type":"state","state":"done","unixMs":1799075568283}
$$, 'UTF8')),
('tasks-done', 'output', 0, convert_to($${"finalOutput":"One note."}
$$, 'UTF8')),
('tasks-done', 'summary', 0, convert_to($${"format":1,"title":"Sum up the notes","folder":"/home/me/notes","unixMs":1799075568266,"earlierCostUsd":0.0,"summary":{"stopReason":"done","state":"done","elapsedMs":16.483,"agents":{"total":2,"done":2,"failed":0,"skipped":0,"replayed":0},"calls":{"sent":4,"ok":4,"throttled":0,"failed":0},"peakConcurrency":1,"totalCostUsd":0.002848,"totalTokensIn":2800,"totalTokensCached":0,"totalTokensOut":24}}
$$, 'UTF8')),
('tasks-done', 'transcript-1829139792028158550', 0, convert_to($${"type":"agent_start","agent":"reader","atMs":0.0}
{"type":"call_start","agent":"reader","turn":1,"maxTokens":4096,"atMs":2.855}
{"type":"content","agent":"reader","kind":"prompt","text":"Read notes.txt","atMs":4.114}
{"type":"call_end","agent":"reader","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":5.629}
{"type":"tool_start","agent":"reader","atMs":5.629}
{"type":"content","agent":"reader","kind":"tool_input","text":"read notes.txt","atMs":6.167}
{"type":"content","agent":"reader","kind":"tool_result","text":"1\tbuy milk\n","atMs":6.659}
{"type":"tool_end","agent":"reader","atMs":6.965}
{"type":"call_start","agent":"reader","turn":2,"maxTokens":4096,"atMs":6.965}
{"type":"content","agent":"reader","kind":"text","text":"It says: buy milk.","atMs":9.062}
{"type":"call_end","agent":"reader","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":9.227}
{"type":"review_start","agent":"reader","atMs":9.595}
{"type":"agent_end","agent":"reader","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":13.172,"atMs":13.172}
$$, 'UTF8')),
('tasks-done', 'transcript-312668867041707993', 0, convert_to($${"type":"agent_start","agent":"last","atMs":13.172}
{"type":"call_start","agent":"last","turn":1,"maxTokens":4096,"atMs":14.2}
{"type":"content","agent":"last","kind":"prompt","text":"<input from=\"reader\">\nIt says: buy milk.\n</input>\n\nSum up","atMs":14.863}
{"type":"content","agent":"last","kind":"text","text":"One note.","atMs":16.327}
{"type":"call_end","agent":"last","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":16.407}
{"type":"agent_end","agent":"last","ok":true,"unfinished":false,"costUsd":0.000712,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"turns":1,"elapsedMs":3.311,"atMs":16.483}
$$, 'UTF8')),
('tasks-done', 'transcript-3862329783089869907', 0, convert_to($${"type":"call_start","agent":"reader#critic","turn":1,"maxTokens":4096,"atMs":10.557}
{"type":"content","agent":"reader#critic","kind":"prompt","text":"<input from=\"reader\">\nIt says: buy milk.\n</input>\n\nThe task was: Read notes.txt\n\nRubric: Quotes them\n\nDoes the work above meet the rubric? Begin with YES or NO.","atMs":10.997}
{"type":"content","agent":"reader#critic","kind":"text","text":"YES","atMs":12.851}
{"type":"call_end","agent":"reader#critic","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":12.894}
$$, 'UTF8')),
('tasks-half', 'events', 0, convert_to($${"type":"run_start","policy":"paced","concurrency":10,"ceiling":10,"dispatch":"ready","budgetUsd":null,"budgetTokens":null,"atMs":0.0}
{"type":"phase_added","phase":0,"title":"Wave 1","atMs":0.0}
{"type":"phase_added","phase":1,"title":"Wave 2","atMs":0.0}
{"type":"agent_added","agent":"reader","label":"reader","kind":"agent","phase":0,"role":"worker","model":"m","atMs":0.0}
{"type":"agent_added","agent":"reader#critic","label":"reader#critic","kind":"critic","phase":0,"role":"critic","model":"m","atMs":0.0}
{"type":"agent_added","agent":"last","label":"last","kind":"agent","phase":1,"role":"worker","model":"m","atMs":0.0}
{"type":"state_changed","from":"pending","to":"executing","atMs":0.0}
{"type":"phase_start","phase":0,"title":"Wave 1","atMs":0.0}
{"type":"agent_queued","agent":"reader","phase":0,"role":"worker","inputs":[],"atMs":0.0}
{"type":"agent_start","agent":"reader","atMs":0.0}
{"type":"call_start","agent":"reader","turn":1,"maxTokens":4096,"atMs":2.915}
{"type":"first_token","agent":"reader","turn":1,"atMs":5.467}
{"type":"call_end","agent":"reader","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":6.212}
{"type":"tool_start","agent":"reader","atMs":6.212}
{"type":"tool_call","agent":"reader","name":"read","subject":"notes.txt","ok":true,"atMs":7.575}
{"type":"tool_end","agent":"reader","atMs":7.764}
{"type":"call_start","agent":"reader","turn":2,"maxTokens":4096,"atMs":7.764}
{"type":"first_token","agent":"reader","turn":2,"atMs":9.924}
{"type":"call_end","agent":"reader","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":10.115}
{"type":"review_start","agent":"reader","atMs":10.448}
{"type":"call_start","agent":"reader#critic","turn":1,"maxTokens":4096,"atMs":11.546}
{"type":"first_token","agent":"reader#critic","turn":1,"atMs":13.609}
{"type":"call_end","agent":"reader#critic","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":14.013}
{"type":"agent_end","agent":"reader","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":14.268,"atMs":14.268}
{"type":"phase_end","phase":0,"atMs":14.268}
{"type":"phase_start","phase":1,"title":"Wave 2","atMs":14.268}
{"type":"agent_queued","agent":"last","phase":1,"role":"worker","inputs":["reader"],"atMs":14.268}
{"type":"agent_start","agent":"last","atMs":14.268}
{"type":"call_start","agent":"last","turn":1,"maxTokens":4096,"atMs":15.326}
$$, 'UTF8')),
('tasks-half', 'index', 0, convert_to($${"goal":"Sum up the notes"}
{"agent":["reader","reader"]}
{"agent":["reader#critic","reader#critic"]}
{"agent":["last","last"]}
$$, 'UTF8')),
('tasks-half', 'journal', 0, convert_to($${"type":"open","format":1,"unixMs":1799075568444,"folder":"/home/me/notes"}
{"type":"plan","plan":{"goal":"Sum up the notes","tasks":[{"id":"reader","goal":"Read notes.txt","acceptance":{"type":"llm-judge","rubric":"Quotes them"}},{"id":"last","goal":"Sum up","dependsOn":["reader"],"maxTokens":50000}]}}
{"type":"state","state":"executing","unixMs":1799075568445}
$$, 'UTF8')),
('tasks-half', 'journal', 365, convert_to($${"type":"spent","agent":"reader","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('tasks-half', 'journal', 432, convert_to($${"type":"spent","agent":"reader","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('tasks-half', 'journal', 499, convert_to($${"type":"submitted","agent":"reader","fingerprint":"cf0a51bb9f68cd93","text":"It says: buy milk.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":0.0},"usedTools":true}
$$, 'UTF8')),
('tasks-half', 'journal', 739, convert_to($${"type":"spent","agent":"reader#critic","costUsd":0.000712,"tokensOut":6}
$$, 'UTF8')),
('tasks-half', 'journal', 813, convert_to($${"type":"answer","agent":"reader","fingerprint":"cf0a51bb9f68cd93","text":"It says: buy milk.","tally":{"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":14.268},"usedTools":true}
$$, 'UTF8')),
('tasks-half', 'summary', 0, convert_to($${"format":1,"title":"Sum up the notes","folder":"/home/me/notes","unixMs":1799075568444,"earlierCostUsd":0.0}
$$, 'UTF8')),
('tasks-half', 'transcript-1829139792028158550', 0, convert_to($${"type":"agent_start","agent":"reader","atMs":0.0}
{"type":"call_start","agent":"reader","turn":1,"maxTokens":4096,"atMs":2.915}
{"type":"content","agent":"reader","kind":"prompt","text":"Read notes.txt","atMs":3.846}
{"type":"call_end","agent":"reader","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":6.212}
{"type":"tool_start","agent":"reader","atMs":6.212}
{"type":"content","agent":"reader","kind":"tool_input","text":"read notes.txt","atMs":6.71}
{"type":"content","agent":"reader","kind":"tool_result","text":"1\tbuy milk\n","atMs":7.627}
{"type":"tool_end","agent":"reader","atMs":7.764}
{"type":"call_start","agent":"reader","turn":2,"maxTokens":4096,"atMs":7.764}
{"type":"content","agent":"reader","kind":"text","text":"It says: buy milk.","atMs":9.957}
{"type":"call_end","agent":"reader","turn":2,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":10.115}
{"type":"review_start","agent":"reader","atMs":10.448}
{"type":"agent_end","agent":"reader","ok":true,"unfinished":false,"costUsd":0.001424,"tokensIn":1400,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":12,"turns":2,"elapsedMs":14.268,"atMs":14.268}
$$, 'UTF8')),
('tasks-half', 'transcript-312668867041707993', 0, convert_to($${"type":"agent_start","agent":"last","atMs":14.268}
{"type":"call_start","agent":"last","turn":1,"maxTokens":4096,"atMs":15.326}
{"type":"content","agent":"last","kind":"prompt","text":"<input from=\"reader\">\nIt says: buy milk.\n</input>\n\nSum up","atMs":16.01}
$$, 'UTF8')),
('tasks-half', 'transcript-3862329783089869907', 0, convert_to($${"type":"call_start","agent":"reader#critic","turn":1,"maxTokens":4096,"atMs":11.546}
{"type":"content","agent":"reader#critic","kind":"prompt","text":"<input from=\"reader\">\nIt says: buy milk.\n</input>\n\nThe task was: Read notes.txt\n\nRubric: Quotes them\n\nDoes the work above meet the rubric? Begin with YES or NO.","atMs":11.996}
{"type":"content","agent":"reader#critic","kind":"text","text":"YES","atMs":13.971}
{"type":"call_end","agent":"reader#critic","turn":1,"status":200,"tokensIn":700,"tokensCached":0,"tokensCacheWrite":0,"tokensOut":6,"costUsd":0.000712,"atMs":14.013}
$$, 'UTF8'));
