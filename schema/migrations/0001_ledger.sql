-- Each table's key and partition come from the record alone, so a record that is
-- delivered again replaces itself, and the views read with FINAL.

CREATE DATABASE IF NOT EXISTS picket{{onCluster}};

CREATE TABLE IF NOT EXISTS picket.migrations{{onCluster}} (
    version UInt32,
    ts DateTime('UTC')
) {{engine "migrations" "ts"}}
ORDER BY version;

CREATE TABLE IF NOT EXISTS picket.flow_rows{{onCluster}} (
    ts DateTime64(6, 'UTC'),
    flow_id String,
    parent_flow_id String,
    root_flow_id String,
    agent LowCardinality(String),
    principal String,
    attributes String,
    scope String,
    read_only Bool,
    expires_at DateTime64(6, 'UTC'),
    policy_version LowCardinality(String),
    INDEX by_time ts TYPE minmax GRANULARITY 1,
    INDEX by_root root_flow_id TYPE bloom_filter(0.01) GRANULARITY 1
) {{engine "flow_rows" "ts"}}
PARTITION BY toYYYYMM(ts) ORDER BY flow_id
{{settings}};

CREATE TABLE IF NOT EXISTS picket.job_rows{{onCluster}} (
    ts DateTime64(6, 'UTC'),
    job_id String,
    revision UInt8,
    parent_job_id String,
    kind LowCardinality(String),
    flow_id String,
    root_flow_id String,
    agent LowCardinality(String),
    principal String,
    scope String,
    tool LowCardinality(String),
    input_hash String,
    input String,
    outcome LowCardinality(String),
    phase LowCardinality(String),
    guard LowCardinality(String),
    message String,
    tool_ran Bool,
    guards_input UInt32,
    guards_output UInt32,
    guards_validation UInt32,
    duration_us Int64,
    tool_offset_us Int64,
    tool_duration_us Int64,
    policy_version LowCardinality(String),
    trace_id String,
    guards Nested(
        guard LowCardinality(String),
        phase LowCardinality(String),
        verdict LowCardinality(String),
        shadow Bool,
        message String,
        worker LowCardinality(String),
        offset_us Int64,
        duration_us Int64
    ),
    INDEX by_time ts TYPE minmax GRANULARITY 1,
    INDEX by_flow flow_id TYPE bloom_filter(0.01) GRANULARITY 1,
    INDEX by_root root_flow_id TYPE bloom_filter(0.01) GRANULARITY 1
) {{engine "job_rows" "revision"}}
PARTITION BY toYYYYMM(ts) ORDER BY job_id
{{settings}};

CREATE TABLE IF NOT EXISTS picket.refusal_rows{{onCluster}} (
    ts DateTime64(6, 'UTC'),
    refusal_id String,
    job_id String,
    flow_id String,
    root_flow_id String,
    agent LowCardinality(String),
    principal String,
    scope String,
    tool LowCardinality(String),
    input_hash String,
    phase LowCardinality(String),
    guard LowCardinality(String),
    message String,
    shadow Bool,
    policy_version LowCardinality(String),
    trace_id String,
    INDEX by_time ts TYPE minmax GRANULARITY 1
) {{engine "refusal_rows" "ts"}}
PARTITION BY toYYYYMM(ts) ORDER BY (job_id, refusal_id)
{{settings}};

CREATE TABLE IF NOT EXISTS picket.approval_rows{{onCluster}} (
    ts DateTime64(6, 'UTC'),
    approval_id String,
    job_id String,
    flow_id String,
    tool LowCardinality(String),
    principal String,
    state LowCardinality(String),
    decided_by String
) {{engine "approval_rows" "ts"}}
PARTITION BY toYYYYMM(ts) ORDER BY (approval_id, state, ts)
{{settings}};

-- A row that is not `given` withdraws an answer that its caller never got.
CREATE TABLE IF NOT EXISTS picket.answer_rows{{onCluster}} (
    ts DateTime64(6, 'UTC'),
    job_id String,
    revision UInt8,
    given Bool,
    flow_id String,
    root_flow_id String,
    agent LowCardinality(String),
    principal String,
    scope String,
    verdict LowCardinality(String),
    label LowCardinality(String),
    refused Bool,
    reason String,
    checks String,
    tool_call_count Int64,
    elapsed_ms Int64,
    task String,
    draft String,
    INDEX by_time ts TYPE minmax GRANULARITY 1
) {{engine "answer_rows" "revision"}}
PARTITION BY toYYYYMM(ts) ORDER BY job_id
{{settings}};

CREATE TABLE IF NOT EXISTS picket.confirmation_rows{{onCluster}} (
    ts DateTime64(6, 'UTC'),
    job_id String,
    operator String
) {{engine "confirmation_rows" "ts"}}
PARTITION BY toYYYYMM(ts) ORDER BY (job_id, ts)
{{settings}};

CREATE TABLE IF NOT EXISTS picket.rejected_rows{{onCluster}} (
    ts DateTime64(6, 'UTC'),
    request_id String,
    status Int64,
    route LowCardinality(String),
    reason String,
    remote String,
    skipped Int64
) {{engine "rejected_rows" "ts"}}
PARTITION BY toYYYYMM(ts) ORDER BY request_id
{{settings}};

CREATE TABLE IF NOT EXISTS picket.ending_rows{{onCluster}} (
    ts DateTime64(6, 'UTC'),
    flow_id String,
    principal String,
    ended_by String
) {{engine "ending_rows" "ts"}}
PARTITION BY toYYYYMM(ts) ORDER BY (flow_id, principal, ts)
{{settings}};

-- The views run with their definer's rights, so a reader needs none on the tables.

CREATE VIEW IF NOT EXISTS picket.flows{{onCluster}} {{asDefiner}} AS
SELECT ts, flow_id, parent_flow_id, root_flow_id, agent, principal, attributes, scope, read_only, expires_at, policy_version
FROM picket.flow_rows FINAL;

CREATE VIEW IF NOT EXISTS picket.jobs{{onCluster}} {{asDefiner}} AS
SELECT ts, job_id, parent_job_id, kind, flow_id, root_flow_id, agent, principal, scope, tool, input_hash, input,
    outcome, phase, guard, message, tool_ran, guards_input, guards_output, guards_validation,
    duration_us, tool_offset_us, tool_duration_us, policy_version, trace_id
FROM picket.job_rows FINAL;

-- ts is the gated job's, so that a filter on it can use that table's index.
CREATE VIEW IF NOT EXISTS picket.guard_jobs{{onCluster}} {{asDefiner}} AS
SELECT j.ts AS ts, concat(j.job_id, '.', toString(position)) AS job_id, j.job_id AS gates_job_id, position,
    g_phase AS gates_phase, g_guard AS guard, g_verdict AS verdict, g_shadow AS shadow, g_message AS message,
    g_worker AS worker, g_offset AS offset_us, g_duration AS duration_us,
    j.flow_id AS flow_id, j.root_flow_id AS root_flow_id, j.agent AS agent, j.principal AS principal, j.tool AS tool
FROM picket.job_rows AS j FINAL
ARRAY JOIN guards.shadow AS g_shadow, arrayEnumerate(guards.shadow) AS position, guards.phase AS g_phase,
    guards.guard AS g_guard, guards.verdict AS g_verdict, guards.message AS g_message, guards.worker AS g_worker,
    guards.offset_us AS g_offset, guards.duration_us AS g_duration;

CREATE VIEW IF NOT EXISTS picket.refusals{{onCluster}} {{asDefiner}} AS
SELECT ts, refusal_id, job_id, flow_id, root_flow_id, agent, principal, scope, tool, input_hash,
    phase, guard, message, shadow, policy_version, trace_id
FROM picket.refusal_rows FINAL;

CREATE VIEW IF NOT EXISTS picket.approvals{{onCluster}} {{asDefiner}} AS
SELECT ts, approval_id, job_id, flow_id, tool, principal, state, decided_by
FROM picket.approval_rows FINAL;

CREATE VIEW IF NOT EXISTS picket.answers{{onCluster}} {{asDefiner}} AS
SELECT a.ts AS ts, a.job_id AS job_id, flow_id, root_flow_id, agent, principal, scope, verdict, label, refused, reason,
    checks, tool_call_count, elapsed_ms, task, draft, confirmed_by
FROM picket.answer_rows AS a FINAL
LEFT JOIN (SELECT job_id, argMin(operator, ts) AS confirmed_by FROM picket.confirmation_rows GROUP BY job_id) AS c
    ON c.job_id = a.job_id
WHERE given;

CREATE VIEW IF NOT EXISTS picket.endings{{onCluster}} {{asDefiner}} AS
SELECT ts, flow_id, principal, ended_by
FROM picket.ending_rows FINAL;

CREATE VIEW IF NOT EXISTS picket.rejected_requests{{onCluster}} {{asDefiner}} AS
SELECT ts, request_id, status, route, reason, remote, skipped
FROM picket.rejected_rows FINAL;
