-- The routines of schema 1 do not check the client's format, so none may remain
-- under its signature. A call that is already waiting for a lock fails too: in
-- sched.announce, or on the column nodes.format.
drop procedure sched.apply, sched.prune, sched.trim_output, sched.beat, sched.write_output;
drop function sched.announce;

alter table sched.format add singleton boolean primary key default true check (singleton);
alter table sched.catalog add singleton boolean primary key default true check (singleton);
alter table sched.tally add singleton boolean primary key default true check (singleton);

alter table sched.nodes add format integer not null default 1;
alter table sched.nodes alter format drop default;

drop index sched.runs_with_output;
create index runs_with_output on sched.runs (job, id) where has_output and not live;

create table sched.finished_output (job bigint primary key, size bigint not null);
create index finished_output_largest on sched.finished_output (size desc, job);
insert into sched.finished_output select job, sum(size) from sched.runs where has_output and not live and size > 0 group by job;

create table sched.running_output (run bigint primary key, job bigint not null, writer bigint not null, size bigint not null);
insert into sched.running_output
select id, job, 0, (select coalesce(sum(length(data)), 0) from sched.output where run = id) from sched.runs where live and started;
