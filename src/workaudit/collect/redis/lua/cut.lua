-- Read lists, sorted sets and hashes at one instant, as one JSON text, since a long reply is slow for a client to parse.
-- KEYS: the keys. ARGV, after those of keys.lua: as JSON, the set of large keys, of which only the ends are wanted.
-- If the others are too much for the budget, it returns what each would cost.
local is_large = cjson.decode(ARGV[3])
local time = redis.call('TIME')
local found, large, total = {}, {}, 0

for _, key in ipairs(KEYS) do
    local kind, size = kind_and_size(key)
    if kind ~= 'none' and not SIZE_COMMAND[kind] then return cjson.encode({unexpected = key}) end
    if size > 0 then
        local each = COST[kind] + (holds_messages and kind ~= 'zset' and COST.message or 0)
        found[key] = {kind = kind, size = size, cost = size * each}
        if is_large[key] then large[#large + 1] = key else total = total + size * each end
    end
end

local function too_much()
    for _, one in pairs(found) do one.items = nil end
    return cjson.encode({too_much = found})
end

if total > budget then return too_much() end
for key, one in pairs(found) do
    if not is_large[key] then
        local before = spent
        if one.kind == 'list' then
            one.items = listed(key, one.size, true, 0, budget)
        else
            one.items = scanned(key, one.kind, '0', budget)
        end
        local read = one.kind == 'list' and #one.items or #one.items / 2
        one.cost = math.max(one.cost, (spent - before) * one.size / math.max(read, 1))
        if spent >= budget then return too_much() end
    end
end

local share = budget / (4 * #large)
local limit = spent
for _, key in ipairs(large) do
    local one = found[key]
    if one.kind == 'list' then
        one.oldest = listed(key, one.size, true, 0, limit + share)
        one.newest = listed(key, one.size, false, 0, limit + 2 * share)
    elseif one.kind == 'zset' and share >= COST.zset then
        local count = math.floor(share / COST.zset)
        one.oldest = redis.call('ZRANGE', key, 0, count - 1, 'WITHSCORES')
        one.newest = redis.call('ZRANGE', key, -count, -1, 'WITHSCORES')
        spent = spent + 2 * share
    end
    limit = limit + 2 * share
end
return cjson.encode({microseconds = string.format('%d%06d', time[1], time[2]), found = found})
