-- Some fields of several hashes, as one JSON text. A key of another type gives false.
-- ARGV: the keys' prefix; the fields, as JSON; the rest of each key, as JSON.
local fields, rows = cjson.decode(ARGV[2]), {}
for i, name in ipairs(cjson.decode(ARGV[3])) do
    local key = ARGV[1] .. name
    rows[i] = redis.call('TYPE', key).ok == 'hash' and redis.call('HMGET', key, unpack(fields))
end
return cjson.encode(rows)
