-- Text as a typed value. A cell that cannot be read raises an error that diagnose.py finds the line of.

create or replace temporary macro refuse(name, cell, problem) as
error('workaudit cell ' || to_json([name, left(cell, 200), problem]));

-- The size tells the unit, from 2001 on. Anything else, such as a spreadsheet's day number, is no epoch time.
-- The fraction is apart, because DuckDB is hundreds of times slower with a decimal of over 18 digits.
create or replace temporary macro epoch_instant(whole, fraction) as
make_timestamptz(case
    -- 2026072710 would be in 2034, and is more likely a day and its hour.
    when whole between greatest(2e9, epoch(now()) + 3e7) and 2.1e9 and whole % 100 < 24 and whole % 10000 < 3200
        and whole % 1000000 < 130000 then null
    when whole between 1e9 and 1e10 then whole * 1000000 + cast(fraction * 1000000 as bigint)
    when whole between 1e12 and 1e13 then whole * 1000 + cast(fraction * 1000 as bigint)
    when whole between 1e15 and 1e16 then whole + cast(fraction as bigint)
    when whole between 6.3e17 and 6.7e17 then (whole - 621355968000000000) // 10  -- .NET's ticks
    when whole between 1e18 and 9e18 then whole // 1000
end);

-- Every day that the text could mean. Two is ambiguous; a two-digit year could mean still more.
create or replace temporary macro possible_days(day) as
list_distinct(list_filter(
    list_transform(
        [trim(regexp_replace(regexp_replace(day, '^(mon|tue|wed|thu|fri|sat|sun)[a-z]*', ''), '[-/., ]+', ' ', 'g'))],
        lambda words: [
            try_strptime(words, ['%Y %m %d', '%d %m %Y', '%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y']),
            try_strptime(words, '%m %d %Y'),
            case when regexp_full_match(words, '\d{8}') then try_strptime(words, '%Y%m%d') end
        ]
    )[1],
    lambda candidate: year(candidate) >= 1900
));

create or replace temporary macro time_parts(cell) as
regexp_extract(
    regexp_replace(
        regexp_replace(lower(trim(cell)), '^(\d{8})[t _]?(\d\d)(\d\d)', '\1 \2:\3'), '^(\d{8} \d\d:\d\d)(\d\d)', '\1:\2'
    ),
    '^([^:]*?)(?:[t ,]+(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?[\s\x{202f}]*([ap]m)?'
    || '\s*(?:z|utc|gmt)?\s*(?:([-+\x{2212}])(\d{1,2}):?(\d\d)?(?: [a-z]{3,5})?)?)?$',
    ['day', 'hour', 'minute', 'second', 'fraction', 'half', 'sign', 'zone_hours', 'zone_minutes']
);

create or replace temporary macro digits(part) as coalesce(try_cast(part as bigint), 0);

create or replace temporary macro spelled_instant(name, cell, parts, days) as
case
    when len(days) > 1
        then refuse(name, cell, 'could be day/month or month/day. Write it as 2026-07-27T00:00:00Z')
    when
        len(days) = 1 and digits(parts.hour) <= if(parts.half = '', 23, 12) and digits(parts.minute) < 60
        and digits(parts.second) <= 60 and digits(parts.zone_hours) <= 14 and digits(parts.zone_minutes) < 60
        then make_timestamptz(
            epoch_us(days[1]) + digits(rpad(parts.fraction, 6, '0')) + 1000000 * (
                3600 * if(parts.half = '', digits(parts.hour), digits(parts.hour) % 12 + if(parts.half = 'pm', 12, 0))
                + 60 * digits(parts.minute) + digits(parts.second)
                - if(parts.sign = '+', 60, -60) * (60 * digits(parts.zone_hours) + digits(parts.zone_minutes))
            )
        )
    when regexp_full_match(cell, '\d{1,8}(\.\d+)?')
        then refuse(name, cell, 'is not a time. Export dates as text. For seconds since a start, state `times_from:`')
    else refuse(
        name, cell, 'is not a time. Write it as 2026-07-27T00:00:00Z, with a four-digit year and a numeric offset'
    )
end;

create or replace temporary macro unusual_instant(name, cell) as
case
    -- MySQL, Go and .NET write these days for a time that is not set.
    when is_unset(cell) or cell[:10] in ('0000-00-00', '0001-01-01') then null
    when cell in ('infinity', '-infinity') then cast(cell as timestamptz)
    else coalesce(
        case when regexp_full_match(cell, '\d{9,19}(\.\d+)?') then list_transform(
            [try_cast(split_part(cell, '.', 1) as bigint)],
            lambda whole: epoch_instant(whole, cast('0.' || split_part(cell, '.', 2) as decimal(8, 7)))
        )[1] end,
        -- Many tools write what is almost ISO 8601, and the last way to read it is ten times slower.
        case when regexp_full_match(cell, '20\d\d-[-\d]{5}[T ][:\d]{8}([.,]\d+)?( [-+](0\d|1[0-4]):?[0-5]\d)?( UTC)?')
            then try_cast(cell.replace(' UTC', '').replace(',', '.').replace(' +', '+').replace(' -', '-') as timestamptz)
        end,
        -- A zone's full name is exact. An abbreviation such as IST or CST is not.
        case when regexp_full_match(cell, '\d{4}-.* \w+/[\w/]+') then try(cast(cell as timestamptz)) end,
        -- Java and Temporal write the zone's name in brackets, after the offset or in its place.
        case when cell like '____-%]' then try(cast(
            regexp_replace(cell, '(T\d\d:\d\d)([^:])', '\1:00\2')
            .regexp_replace('(Z|[-+]\d\d:\d\d)\[.*\]$', '\1')
            .regexp_replace('\[(\w+/[\w/]+|UTC)\]$', ' \1') as timestamptz
        )) end,
        list_transform([time_parts(cell)], lambda parts: list_transform(
            [possible_days(parts.day)], lambda days: spelled_instant(name, cell, parts, days)
        )[1])[1]
    )
end;

create or replace temporary macro read_instant(name, cell) as
coalesce(
    case
        when cell like '____-__-_____:__:__%' and cell >= '1' and (suffix(cell, 'Z') or cell[-1] <= '9')
            -- The cast would search all zones for one of that name.
            and not contains(cell, ' +') and not contains(cell, ' -')
            then try_cast(cell as timestamptz)
    end,
    case when cell <> '' then unusual_instant(name, cell) end
);

create or replace temporary macro read_boolean(name, cell) as
case
    when cell is null or cell = '' then null
    when lower(trim(cell)) in ('true', 't', 'yes', 'y', '1', '1.0') then true
    when lower(trim(cell)) in ('false', 'f', 'no', 'n', '0', '0.0') then false
    when not is_unset(cell) then refuse(name, cell, 'is neither true nor false')
end;

create or replace temporary macro read_count(name, cell) as
case
    when regexp_full_match(cell, '\d{1,18}(\.0)?') then cast(cell as bigint)
    when regexp_full_match(cell, '\d{1,3}([,.''\pZ]\d{3}){1,5}') then cast(regexp_replace(cell, '\D', '', 'g') as bigint)
    when not is_unset(cell) then refuse(name, cell, 'is not a count. Write digits alone')
end;

-- A number with a decimal comma or grouped thousands, as one with neither. Null for any other text.
create or replace temporary macro ungrouped(name, cell) as
case
    when regexp_full_match(cell, '-?[1-9]\d?\d?[.,]\d{3}')
        then refuse(name, cell, 'could be thousands or a decimal. Write it as 2500 or 2.5')
    when regexp_full_match(cell, '-?[1-9]\d?\d?(,\d{3})+(\.\d+)?') then replace(cell, ',', '')
    when regexp_full_match(cell, '-?(\d+|[1-9]\d?\d?(\.\d{3})+)(,\d+)?') then translate(cell, ',.', '.')
    when regexp_full_match(cell, '-?\d+([''\pZ]\d{3})+([.,]\d+)?')
        then regexp_replace(replace(cell, ',', '.'), '[''\pZ]', '', 'g')
end;

create or replace temporary macro unless_doubtful(name, cell, pattern) as
if(regexp_full_match(cell, pattern), ungrouped(name, cell), cell);

create or replace temporary macro read_seconds(name, cell) as
case
    when regexp_full_match(cell, '\d{1,11}(\.\d+)?|\d(\.\d+)?[eE](-\d+|\+?0?\d)') then cast(cell as decimal(18, 6))
    when not is_unset(cell) then coalesce(
        case when cell >= '0' then try_cast(ungrouped(name, cell) as decimal(18, 6)) end,
        refuse(name, cell, 'is not a number of seconds. Write it as 2.5')
    )
end;

create or replace temporary macro may_be_rounded(cell) as
suffix(cell, '.0') or (strlen(cell) < 32 and (contains(cell, '+') or contains(cell, '.')));

-- Postgres cannot hold it, and every engine is to give the same answer.
create or replace temporary macro without_nul(name, cell, sound) as
if(contains(cell, chr(0)), refuse(name, cell, 'holds a NUL character, which not every warehouse can keep'), sound);

create or replace temporary macro read_id(name, cell, max_bytes, sound) as
case
    when strlen(cell) > max_bytes then refuse(name, cell, 'is longer than the limit of ' || max_bytes || ' bytes')
    -- 1e15 alone can be a hexadecimal id.
    when may_be_rounded(cell) and regexp_full_match(cell, '-?(\d([.,]\d+[eE]\+?|[eE]\+)\d\d\d?|\d{17,}\.0|\d{13,}000\.0)')
        then refuse(name, cell, 'was rounded, as by a spreadsheet, so ids have merged. Export them again, as text')
    else sound
end;

-- A float holds a whole id exactly only below 2^53, or 2^24 in single precision.
create or replace temporary macro read_float_id(name, cell, exact_below) as
case
    when isnan(cell) then null
    when abs(cell) >= exact_below
        then refuse(name, cast(cell as varchar), 'is a float too large to be exact. Export ids as text or integers')
    when cell = trunc(cell) then cast(cast(cell as bigint) as varchar)
    else cast(cell as varchar)
end;

-- The test is several times quicker than the trimming. After two spaces, the reader takes quotes for part of a cell.
create or replace temporary macro trimmed(cell) as
case
    when cell is null or cell = ' ' then ''
    when cell < '!' or suffix(cell, ' ') or suffix(cell, chr(9)) or suffix(cell, chr(10)) or strlen(cell) <> length(cell)
        then cell.regexp_replace('^[\s\pZ]+"(.*)"[\s\pZ]*$', '\1').regexp_replace('^[\s\pZ]+|[\s\pZ]+$', '', 'g')
    else cell
end;
