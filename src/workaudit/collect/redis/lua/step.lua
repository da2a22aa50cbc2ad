-- One step through a large key, as one JSON text. ARGV, after those of keys.lua: its kind; the place or the cursor.
local kind, size = kind_and_size(KEYS[1])
local items, cursor = {}, '0'
if kind ~= ARGV[3] then
    size = 0
elseif kind == 'list' then
    -- Each step goes over two items again, and must gain some.
    items = listed(KEYS[1], size, true, tonumber(ARGV[4]), budget, 4)
else
    items, cursor = scanned(KEYS[1], kind, ARGV[4], budget)
end
return cjson.encode({items, size, cursor})
