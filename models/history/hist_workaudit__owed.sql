-- The state of each id that is open or wrong, where it has changed, and a last row once it is neither.
with

states as (
    select {{ workaudit.select_list(workaudit.history_columns('owed'), {'replaces': 'judged.has_state'}, 'judged') }}
    from {{ ref('workaudit', 'int_workaudit__judged') }} as judged
    where judged.is_new_state
)

select * from states
{{ workaudit.unless_stored('owed') }}
