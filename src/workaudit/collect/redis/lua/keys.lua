-- Reading a key in parts, within a budget. This goes ahead of cut.lua and step.lua.
-- ARGV: the budget in microseconds; "ids", or "messages" for Celery's envelopes; then the script's own.
local budget, holds_messages = tonumber(ARGV[1]), ARGV[2] == 'messages'
-- In microseconds. Time is reckoned and not read, since newer servers stop the clock during a script.
local COST = {list = 1, zset = 3, hash = 2, message = 8, passed = 0.002, copied_byte = 0.0025, parsed_byte = 0.008}
local SIZE_COMMAND = {list = 'LLEN', zset = 'ZCARD', hash = 'HLEN'}
local SCAN_COMMAND = {zset = 'ZSCAN', hash = 'HSCAN'}
local spent = 0

-- How many entries to ask for at once, given the largest of the last few. A message's size is not known until it has
-- been read, so few are; but more from deep in a long list, where each command first walks to its place.
local function at_once(kind, depth, largest)
    if kind == 'zset' or not holds_messages then return 250 end
    if not largest then return 2 end
    local most = math.max(4, math.min(16, depth / 500), depth / 12000)
    return math.max(1, math.floor(math.min(most, 1e6 / largest)))
end

-- An entry as it leaves the server.
local function described(kind, text)
    spent = spent + COST[kind] + #text * COST.copied_byte
    if kind == 'zset' or not holds_messages then return text end
    text = without_body(text)
    spent = spent + COST.message + #text * COST.parsed_byte
    return task_of(text, kind == 'hash')
end

-- Items of a list, going inwards from one end and leaving out `skipped`, until `limit` has been spent.
local function listed(key, size, from_oldest, skipped, limit, fewest)
    -- RQ takes from the left, and Celery from the right.
    local from_right = from_oldest == holds_messages
    local items, largest = {}, nil
    local function is_enough() return spent >= limit and #items >= (fewest or 0) end
    while skipped + #items < size and not is_enough() do
        local first = skipped + #items
        local depth = math.min(first, size - first)
        local last = first + at_once('list', depth, largest) - 1
        -- The walk to its place. However long that takes, a step must gain enough to be worth it.
        spent = spent + (holds_messages and math.min(depth * COST.passed, budget / 6) or 0)
        local part = redis.call('LRANGE', key, from_right and -last - 1 or first, from_right and -first - 1 or last)
        largest = 1
        for i = 1, #part do
            local text = part[from_right and #part + 1 - i or i]
            largest = math.max(largest, #text)
            items[#items + 1] = described('list', text)
            if is_enough() then break end
        end
    end
    return items
end

-- Members or fields, each followed by its value, until `limit` has been spent; and the cursor to go on from.
local function scanned(key, kind, cursor, limit)
    local items, largest = {}, nil
    repeat
        local page = redis.call(SCAN_COMMAND[kind], key, cursor, 'COUNT', at_once(kind, 0, largest))
        cursor = page[1]
        for i = 1, #page[2], 2 do
            local value = page[2][i + 1]
            largest = math.max(i > 1 and largest or 1, #value)
            items[#items + 1] = page[2][i]
            items[#items + 1] = described(kind, value)
        end
    until cursor == '0' or spent >= limit
    return items, cursor
end

local function kind_and_size(key)
    local kind = redis.call('TYPE', key).ok
    return kind, SIZE_COMMAND[kind] and redis.call(SIZE_COMMAND[kind], key) or 0
end

