-- The first findings of each verdict. Shorter ids first puts 9 before 10.
select *
from (
    select
        findings.*,
        row_number() over (
            partition by findings.source, findings.snapshot_id, findings.verdict
            order by
                findings.is_acknowledged asc, findings.is_confirmed desc,
                findings.namespace asc, length(findings.work_id) asc, findings.work_id asc
        ) as place
    from {workaudit__findings} as findings
    inner join ({snapshots}) as shown
        on findings.source = shown.source and findings.snapshot_id = shown.snapshot_id
) as ranked
where place <= {limit}
order by place
