-- Read lists, sorted sets and hashes at one instant, within a budget of time.
-- KEYS: the keys. ARGV: the budget in microseconds; "ids", or "messages" for Celery's envelopes.
-- Returns one JSON text, since a long reply is slow for a client to parse.
local budget, holds_messages = tonumber(ARGV[1]), ARGV[2] == 'messages'
local STEP = 500
-- In microseconds. Newer servers stop the clock during a script, so the cost is also reckoned.
local COST = {list = 0.5, zset = 1.5, hash = 1, message = 5, byte = 0.008}
local SIZE_COMMAND = {list = 'LLEN', zset = 'ZCARD', hash = 'HLEN'}

local function now()
    local time = redis.call('TIME')
    return time[1] * 1000000 + time[2]
end

local started, cost, entries, kinds, sizes = now(), 0, 0, {}, {}

local function over_budget()
    return cost > budget or now() - started > budget
end

-- Only a task's id and retry count leave the server; its arguments stay behind.
local function task_of(text, is_wrapped)
    local ok, task = pcall(function()
        local message = cjson.decode(text)
        if is_wrapped then message = message[1] end
        local id, retries = message.headers.id or message.properties.correlation_id, message.headers.retries
        return type(id) == 'string' and {id, tonumber(retries) or 0}
    end)
    cost = cost + #text * COST.byte
    return ok and task or {cjson.null, 0}
end

for i, key in ipairs(KEYS) do
    kinds[i] = redis.call('TYPE', key).ok
    if kinds[i] ~= 'none' and not SIZE_COMMAND[kinds[i]] then
        return cjson.encode({unexpected = key})
    end
    sizes[i] = kinds[i] == 'none' and 0 or redis.call(SIZE_COMMAND[kinds[i]], key)
    entries = entries + sizes[i]
    if sizes[i] > 0 then
        cost = cost + sizes[i] * (COST[kinds[i]] + (holds_messages and kinds[i] ~= 'zset' and COST.message or 0))
    end
end

local too_big = cjson.encode({too_big = entries})
if over_budget() then return too_big end

-- For each key that exists: its kind, and its contents in parts.
local contents = {}
for i, key in ipairs(KEYS) do
    local parts = {}
    if kinds[i] == 'hash' then
        local cursor = '0'
        repeat
            local page = redis.call('HSCAN', key, cursor, 'COUNT', STEP)
            cursor = page[1]
            for j = 2, #page[2], 2 do page[2][j] = task_of(page[2][j], true) end
            if #page[2] > 0 then parts[#parts + 1] = page[2] end
            if over_budget() then return too_big end
        until cursor == '0'
    else
        for first = 0, sizes[i] - 1, STEP do
            local part
            if kinds[i] == 'zset' then
                part = redis.call('ZRANGE', key, first, first + STEP - 1, 'WITHSCORES')
            else
                part = redis.call('LRANGE', key, first, first + STEP - 1)
                for j = 1, holds_messages and #part or 0 do part[j] = task_of(part[j], false) end
            end
            parts[#parts + 1] = part
            if over_budget() then return too_big end
        end
    end
    if sizes[i] > 0 then contents[key] = {kinds[i], parts} end
end
return cjson.encode({microseconds = string.format('%.0f', started), contents = contents})
