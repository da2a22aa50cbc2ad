-- Celery's envelopes. This goes ahead of keys.lua.
local function text_or_null(value)
    return type(value) == 'string' and value or cjson.null
end

-- The body comes first and is nearly all of a large message, so it is passed over unparsed.
local function without_body(text)
    local _, opened = text:find('^%[?{"body": ?"')
    local closed = opened and text:find('"', opened + 1, true)
    if not closed or text:byte(closed - 1) == 92 then return text end
    return text:sub(1, opened) .. text:sub(closed)
end

-- The fields of celery.Message, as JSON. A task's arguments stay on the server.
local function task_of(text, is_wrapped)
    local is_json, message = pcall(cjson.decode, text)
    if not is_json then
        -- Python writes a lone surrogate as an escape that cjson refuses.
        is_json, message = pcall(cjson.decode, (text:gsub('\\u[dD][89a-fA-F]', '\\u00')))
    end
    local ok, task = pcall(function()
        if is_wrapped then message = message[1] end
        local headers, properties = message.headers, message.properties
        local id = headers.id or properties.correlation_id
        return type(id) == 'string' and cjson.encode({
            id, tonumber(headers.retries) or 0, text_or_null(headers.task),
            text_or_null((properties.delivery_info or {}).routing_key), text_or_null(headers.eta),
        })
    end)
    return ok and task or '[null,0,null,null,null]'
end

