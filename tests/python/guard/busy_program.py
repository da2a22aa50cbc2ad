"""Run by test_upgrade.py, under an earlier release or this one: charge invoices for as long as it is told to."""

import os
import sys

import workaudit

url, log = sys.argv[1:]
guard = workaudit.Guard(url)
effects = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)


@guard.idempotent(key=["customer", "invoice"])
def charge(customer, invoice, amount=500):
    os.write(effects, f"{customer!r} {invoice!r}\n".encode())
    if invoice == "slow":
        print(repr("started"), flush=True)
        sys.stdin.readline()
    return {"receipt": f"r-{invoice}"}


def refused(*arguments):
    try:
        return not charge(*arguments)
    except workaudit.StoreUnavailable:
        return True


print(hasattr(workaudit, "was_replayed"), flush=True)
for line in sys.stdin:
    print(eval(line), flush=True)
