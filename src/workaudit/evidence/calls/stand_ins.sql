-- Calls without their values.
with

named as (
    select
        * replace (nullif(nullif(arguments, ''), 'null') as arguments),
        coalesce(arguments_digested, false) as from_guard,
        case when arguments_digested is not true then {loaded_by} end as loaded_by
    from ({calls})
),

picked as (
    select
        *,
        case
            when loaded_by is not null and (arguments ^@ '{' or regexp_matches(arguments, '^\s*[{]'))
                then [exact_text(cast(json as text)) for json in {identifying}]
        end as fields,
        case when loaded_by is not null then try(json_keys(arguments)) end as outer_names,
        -- A tool often takes its key as an argument.
        coalesce(nullif(idempotency_key, ''), case
            when not from_guard and contains(arguments, '"idempotency_key"')
                then nullif(try(arguments ->> 'idempotency_key'), '')
        end) as any_key
    from named
),

joined as (
    select
        *,
        list_aggregate(fields, 'string_agg', chr(29)) as exact,
        -- Most values are only letters and digits, and so no list, fraction, time or mask.
        not regexp_matches(exact, '[^\pL\pM\pN\x1d_/#+=-]|(?i)redacted') as is_plain,
        if(is_plain, lower(exact), list_aggregate([blurred_text(field) for field in fields], 'string_agg', chr(29))) as blurred
    from picked
),

digested as (
    select *, digest_of(loaded_by || exact) as loaded_intent from joined
),

identified as materialized (
    select
        * exclude (fields, outer_names, exact, is_plain, blurred),
        -- Nearly always it is the intent, which the models then take.
        case when exact <> blurred then digest_of(loaded_by || blurred) end as loaded_likeness,
        case
            when list_position(fields, '') > 0
                then array_to_string([name for name, place in {names} if fields[place] = ''], ', ')
        end as loaded_absent,
        case
            when exact is null then null
            when {is_given_twice} then 'field_given_twice'
            when is_plain then null
            when contains(exact, chr(30)) and list_bool_or([has_path_twice(field) for field in fields])
                then 'field_given_twice'
            when {is_redacted} then 'field_redacted'
        end as loaded_problem
    from digested
),

-- Stand-ins say what differs between calls that share a key or an intent, and what fields a tool has.
shared_keys as (
    select hash(any_key) from identified where any_key is not null group by all having count(*) > 1
),

shared_intents as (
    select hash(loaded_intent) from identified where any_key is not null group by all having count(*) > 1
),

marked as not materialized (
    select
        *,
        arguments is not null and not from_guard and not (
            {is_settled} and loaded_absent is null and (loaded_by is null or loaded_intent is not null)
            and (any_key is null or not (hash(any_key) in (from shared_keys) or hash(loaded_intent) in (from shared_intents)))
        ) as needs_stand_ins
    from identified
),

-- Apart, since DuckDB pays for that long expression in each batch of rows, however few of them need it.
replaced as (
    select * replace (if({is_object}, stand_ins(arguments), 'unreadable') as arguments) from marked where needs_stand_ins
    union all
    select * replace (if(arguments is null or from_guard, arguments, '{}') as arguments) from marked
    where needs_stand_ins is not true
)

select
    coalesce(source, {source}) as source,
    tool_name,
    call_id,
    started_at,
    ended_at,
    status,
    arguments,
    true as arguments_digested,
    from_guard,
    {opaque_key} as idempotency_key,
    receipt_id,
    digest_of(nullif(result_digest, '')) as result_digest,
    scope,
    conversation_id,
    likeness,
    loaded_by,
    loaded_intent,
    loaded_likeness,
    loaded_absent,
    loaded_problem,
    case when loaded_by is null and not from_guard then {alike_key} end as loaded_alike_key,
    {load_id} as load_id,
    {is_settled} as is_settled,
    call_id ^@ 'chat/' as is_untimed,
    trace_id,
    file_number
from replaced
