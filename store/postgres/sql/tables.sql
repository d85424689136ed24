-- Records are CBOR; the other columns exist for queries. Names are
-- bytea, so that they sort by bytes whatever the database's encoding and locale.
-- Instants are nanoseconds since 1970, and zero for none.

-- Every table has a primary key: without one, PostgreSQL refuses to update a
-- table that is in a publication. A change here needs a step in migrations, and one in rows.go.

create table sched.format (version integer not null, singleton boolean primary key default true check (singleton));

-- One row. Its lock orders the commits that write more than states and runs.
create table sched.catalog (version bigint not null, record bytea, singleton boolean primary key default true check (singleton));
insert into sched.catalog values (0, null);

-- One row, which every commit updates last. serial is the number of the last notification.
create table sched.tally (
    serial    bigint not null,
    jobs      bigint not null,
    runs      bigint not null,
    output    bigint not null,
    singleton boolean primary key default true check (singleton)
);
insert into sched.tally values (0, 0, 0, 0);

create table sched.blobs (key bytea primary key, value bytea not null);

create sequence sched.job_ids;
create sequence sched.run_ids;

create table sched.jobs (
    id           bigint primary key,
    name         bytea not null,
    "group"      bytea not null,
    folded_name  bytea not null,
    folded_group bytea not null,
    removed      bigint not null,
    definition   bytea not null
);
create unique index jobs_names on sched.jobs (name) where removed = 0;
create index jobs_trash on sched.jobs (removed, id) where removed <> 0;

-- A job's row here is the lock on its runs and events. No column that a fire
-- changes is indexed, so updates stay within their page.
create table sched.states (
    id             bigint primary key,
    version        bigint not null,
    wake           bigint not null,
    fire           bigint not null,
    seen           bigint not null,
    pruned_through bigint not null default 0,
    state          bytea not null
) with (fillfactor = 50);

-- Jobs whose runs and events are still to be deleted.
create table sched.purged (id bigint primary key);

create table sched.runs (
    id         bigint primary key,
    job        bigint not null,
    due        bigint not null,
    through    bigint not null,
    latest     bigint not null,
    size       bigint not null,
    status     smallint not null,
    live       boolean not null,
    failure    boolean not null,
    started    boolean not null,
    has_output boolean not null,
    file       boolean not null,
    trimmed    boolean not null default false,
    worker     bytea not null,
    record     bytea not null,
    inline     bytea
) with (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);
create index runs_of_job on sched.runs (job, id);
create index runs_live on sched.runs (job, id) where live;
create index runs_failures on sched.runs (id) where failure;
create index runs_failures_of_job on sched.runs (job, id) where failure;
create index runs_with_output on sched.runs (job, id) where has_output and not live;

create table sched.events (job bigint, number bigint, record bytea not null, primary key (job, number));

-- The range [start, upto) of a run's output. data is null for a gap.
create table sched.output (
    run   bigint,
    upto  bigint,
    start bigint not null,
    lost  boolean not null,
    data  bytea,
    primary key (run, upto)
);

-- The sum of runs.size over each job's finished runs. Its rows are written under the lock on sched.tally.
create table sched.finished_output (job bigint primary key, size bigint not null);
create index finished_output_largest on sched.finished_output (size desc, job);

-- The bytes in sched.output of each run that was live when they were written. writer identifies the client.
create table sched.running_output (run bigint primary key, job bigint not null, writer bigint not null, size bigint not null);

-- format is the schema version that the node's runner writes.
create table sched.nodes (
    name     bytea primary key,
    home     bytea not null,
    started  bigint not null,
    draining boolean not null,
    seen     timestamptz not null,
    expires  timestamptz not null,
    record   bytea not null,
    format   integer not null
);
