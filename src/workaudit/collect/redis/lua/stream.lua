-- One step through the recorder's stream, as one JSON text: the entries' ids, and their lines.
-- KEYS: the stream. ARGV: the budget in microseconds; where to start.
local budget, start, spent, ids, lines = tonumber(ARGV[1]), ARGV[2], 0, {}, {}
repeat
    local entries = redis.call('XRANGE', KEYS[1], start, '+', 'COUNT', 50)
    for _, entry in ipairs(entries) do
        local values = {}
        for i = 2, #entry[2], 2 do values[#values + 1] = entry[2][i] end
        ids[#ids + 1], lines[#lines + 1] = entry[1], table.concat(values, '\n')
        start, spent = '(' .. entry[1], spent + 4 + #lines[#lines] * 0.008
        if spent >= budget then break end
    end
until #entries == 0 or spent >= budget
return cjson.encode({ids, lines})
