-- Values as digests. The parts in braces are the dbt project's macros, in macros/effects.

create or replace temporary macro digest_of(value) as substr(md5(value), 1, 24);

-- Only DuckDB can try a cast, and so tell that two offsets give one instant.
create or replace temporary macro folded(value) as
coalesce(
    case
        when contains(value, ':') and value like '%____-__-_____:__%'
            then epoch_us(try(cast(regexp_replace(upper({unspaced}), '^(.{16})([^:]|$)', '\1:00\2') as timestamptz))) || ' us'
    end,
    {folded}
);

-- An identifying field as one text, and the same without what tells nearly equal ones apart. Empty if it is absent.
create or replace temporary macro exact_text(json) as
coalesce(
    case
        when json ^@ '"' then nfc_normalize(if(contains(json, '\'), json ->> '$', substr(json, 2, length(json) - 2)))
        when json ^@ '{' or json ^@ '['
            then list_aggregate(list_sort([chr(30) || leaf[1] || chr(31) || leaf[2] for leaf in {leaves}]), 'string_agg', '')
        when json like '%.0' then json[:-3]
        when json <> 'null' then json
    end,
    ''
);

create or replace temporary macro blurred_text(exact) as
if(
    exact ^@ chr(30),
    list_aggregate(
        list_sort([
            ltrim(regexp_replace(split_part(leaf, chr(31), 1), '\.\d+', '', 'g') || chr(31), chr(31))
            || folded(split_part(leaf, chr(31), 2))
            for leaf in split(exact[2:], chr(30))
        ]),
        'string_agg',
        chr(30)
    ),
    folded(exact)
);

create or replace temporary macro stands_twice(name, names) as
list_position(names, name) + list_position(list_reverse(names), name) <= len(names);

create or replace temporary macro has_path_twice(exact) as
[len(paths) > list_unique(paths) for paths in [regexp_extract_all(exact, '\x1e[^\x1f]*')]][1];

-- Not a map, which would refuse a name that stands twice.
create or replace temporary macro stand_ins(json) as
concat('{', list_aggregate([to_json(leaf[1]) || ':"' || {stand_in} || '"' for leaf in {all_leaves}], 'string_agg', ','), '}');
