with

-- While an incoherent snapshot decides, nothing can be said of where an id is now.
newest as (
    select *
    from (
        select
            source, snapshot_id, cutoff_at, read_revision, is_coherent, reason,
            row_number() over (partition by source order by is_coherent asc, is_newest desc, revision desc)
                as precedence
        from {{ workaudit.standing() }} as standing
        where decides
    ) as deciding
    where precedence = 1
),

unjudged as (
    select {{ workaudit.small('newest') }} newest.source, kept.namespace, kept.work_id
    from {{ ref('workaudit', 'hist_workaudit__rows') }} as kept
    inner join newest on kept.revision = newest.read_revision
    where kept.counted_as = 'unjudged'
),

ids as (
    select ids.source, ids.namespace, ids.work_id, ids.verdict, ids.bucket, ids.reason, ids.attention, ids.accepted_at
    from {{ workaudit.remembered_ids() }} as ids
    left join unjudged on {{ workaudit.same_id('ids', 'unjudged', 'source') }}
    where unjudged.work_id is null and (ids.is_owed or ids.verdict = 'CONSERVED')
    union all
    select source, namespace, work_id, null, null, null, null, null from unjudged
)

select {{ workaudit.small('newest') }}
    newest.source,
    newest.snapshot_id,
    newest.cutoff_at,
    ids.namespace,
    ids.work_id,
    case when newest.is_coherent then ids.verdict else 'UNVERIFIABLE' end as verdict,
    case when newest.is_coherent then ids.bucket end as bucket,
    case when newest.is_coherent then ids.reason else newest.reason end as reason,
    case when newest.is_coherent then ids.attention end as attention,
    ids.accepted_at
from ids
inner join newest on ids.source = newest.source
