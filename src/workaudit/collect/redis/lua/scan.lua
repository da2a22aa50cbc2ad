-- One step of SCAN, as one JSON text. ARGV: the cursor; the pattern.
return cjson.encode(redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', 2000))
