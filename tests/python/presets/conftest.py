import pytest

FOUND = """
    select
        verdicts.source, verdicts.work_id,
        if(verdicts.verdict = 'CONSERVED', coalesce(endings.outcome, verdicts.bucket), verdicts.verdict) as fate
    from {workaudit__verdicts} as verdicts
    left join {workaudit__endings} as endings
        on verdicts.source = endings.source and verdicts.work_id = endings.work_id"""


@pytest.fixture
def fates(duck):
    """By source and id: the verdict, or for a conserved id its outcome or bucket."""

    def read():
        found = {}
        for source, work_id, fate in duck.rows(FOUND):
            found.setdefault(source, {})[work_id] = fate
        return found

    return read
