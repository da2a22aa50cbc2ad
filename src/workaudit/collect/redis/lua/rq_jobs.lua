-- What RQ holds on several jobs, as one JSON text. Arguments and return values stay on the server.
-- ARGV: RQ's prefix; the ids, as JSON; the budget in microseconds, at which it stops short.
-- Each row is false, or the fields of rq_jobs.Job in order, with the failure in two forms in place of the last.
local FIELDS = {
    'status', 'origin', 'created_at', 'enqueued_at', 'started_at', 'ended_at', 'worker_name', 'result_ttl',
    'failure_ttl', 'repeats_left', 'dependency_ids', 'allow_dependency_failures', 'description', 'meta',
}
local STATUS, CREATED_AT, TASK, HAS_SCHEDULE = 1, 3, 13, 14
local SUCCESSES, FAILED_AT, FAILURE, OLD_FAILURE = 15, 16, 17, 18
-- RQ's own words on a job that it gave up are short. Anything longer is a traceback.
local SHORT = 300
-- In microseconds.
local COST = {job = 12, result = 4, byte = 0.003}
local spent = 0

local function read_results(row, key)
    -- One result on a finished job is its one success.
    if redis.call('XLEN', key) <= (row[STATUS] == 'finished' and 1 or 0) then return end
    for age, entry in ipairs(redis.call('XREVRANGE', key, '+', '-', 'COUNT', 10)) do
        local result = {}
        for i = 1, #entry[2], 2 do result[entry[2][i]] = entry[2][i + 1] end
        spent = spent + COST.result + (#(result.return_value or '') + #(result.exc_string or '')) * COST.byte
        if result.type == '1' then
            row[SUCCESSES] = entry[1] .. ' ' .. row[SUCCESSES]
        elseif age == 1 then
            row[FAILED_AT] = entry[1]
            row[FAILURE] = result.exc_string and #result.exc_string < SHORT and result.exc_string or ''
        end
    end
end

local function read_job(name)
    local key = ARGV[1] .. ':job:' .. name
    -- A job's sets are named after it, with a colon.
    if name:find(':', 1, true) and redis.call('TYPE', key).ok ~= 'hash' then return false end
    local row = redis.call('HMGET', key, unpack(FIELDS))
    if not (row[STATUS] or row[CREATED_AT]) then return false end
    for i = 1, OLD_FAILURE do row[i] = row[i] or '' end
    spent = spent + (#row[TASK] + #row[HAS_SCHEDULE]) * COST.byte
    -- Unless the user gave one, the description is the call, with its arguments.
    row[TASK] = row[TASK]:sub(-1) == ')' and row[TASK]:match('^([%w_.\128-\255]+)%(') or ''
    local meta = row[HAS_SCHEDULE]
    row[HAS_SCHEDULE] = (meta:find('interval', 1, true) or meta:find('cron_string', 1, true)) ~= nil
    read_results(row, ARGV[1] .. ':results:' .. name)
    -- Early versions keep their words on an abandoned job in its hash, as bytes.
    local words = row[STATUS] == 'failed' and redis.call('HGET', key, 'exc_info')
    spent = spent + #(words or '') * COST.byte
    if words and #words < SHORT then
        row[OLD_FAILURE] = words:gsub('.', function(byte) return string.format('%02x', byte:byte()) end)
    end
    return row
end

local rows = {}
for i, name in ipairs(cjson.decode(ARGV[2])) do
    rows[i] = read_job(name)
    spent = spent + COST.job
    if spent >= tonumber(ARGV[3]) then break end
end
return cjson.encode(rows)
