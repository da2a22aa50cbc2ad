-- The commands take a store as it is. These stand for the columns that an older format lacks.

-- name: work_id_in_1
key

-- name: work_id_in_2
key

-- name: shown_likeness_in_1
null
