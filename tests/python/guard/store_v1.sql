-- A dump of a store in format 1. Every later release must open it: never regenerate it.
BEGIN TRANSACTION;
CREATE TABLE workaudit_guard_attempts (
    key text not null,
    seat text not null,
    attempt_id text not null,
    state text not null,
    sends integer not null default 1,
    started_at bigint not null,
    lease_expires_at bigint,
    ended_at bigint,
    resend_until bigint,
    worker_id text not null,
    tool text not null,
    scope text not null,
    label text not null,
    arguments text not null,
    fingerprint text not null,
    error text,
    receipt_id text,
    resolved_by text,
    reason text,
    result text,
    primary key (key, seat)
);
INSERT INTO "workaudit_guard_attempts" VALUES('75af6436a9ee32d56f15fd8471485258813a1a5e05177e9f7597a3aa12fc11e3','','4d1abfd231c4e8588a1d228a','completed',1,1798784707049887,1798784737049890,1798784707053478,NULL,'worker:1','charge','[]','invoice_id="inv-7"','{"invoice_id":"text:c315b53f72a9128f1b83a886","amount":"number:40280ab80e30ad4f55ce22e0"}','388ff221cd0071d4286e235e',NULL,NULL,NULL,NULL,'{"$":"tuple","v":["r-1",500]}');
CREATE TABLE workaudit_guard_store (format_version integer not null, salt text not null);
INSERT INTO "workaudit_guard_store" VALUES(1,'2b5a59c23769e27797ed79b8868e22f3');
COMMIT;
