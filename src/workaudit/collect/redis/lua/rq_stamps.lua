-- For a part of a list or a registry, as one JSON text: each id, and the fields of rq_jobs.Job.stamp.
-- KEYS: the key. ARGV: RQ's prefix; the first place; how many.
local job = ARGV[1] .. ':job:*->'
local rows = redis.pcall(
    'SORT_RO', KEYS[1], 'BY', 'nosort', 'LIMIT', ARGV[2], ARGV[3], 'GET', '#',
    'GET', job .. 'status', 'GET', job .. 'created_at', 'GET', job .. 'enqueued_at', 'GET', job .. 'ended_at'
)
-- An ACL that names keys forbids this. Every job is then read.
return cjson.encode(rows.err and {} or rows)
