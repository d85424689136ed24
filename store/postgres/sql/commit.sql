-- Every write is one call of a procedure that commits by itself, so no lock is held while
-- waiting for a client, which may be suspended or unreachable.
--
-- The lock order prevents deadlocks: sched.format, sched.catalog, sched.states by id, the runs
-- and events of those jobs, a run's output, sched.tally.
--
-- Rows are looked up by subqueries, never by joins: plans are cached, and a join that was
-- planned on an empty table would scan a large one.

-- require_format raises SC003 unless the schema is at client_format. Every procedure calls it
-- before writing; its lock blocks a migration until the commit.
create function sched.require_format(client_format integer) returns void language plpgsql as $$
declare
    stored integer;
begin
    lock table sched.format in row share mode;
    select version into stored from sched.format where singleton;
    if stored <> client_format then
        raise sqlstate 'SC003' using message = 'the schema is at format ' || stored, detail = stored;
    end if;
end $$;

-- announce_commit adds the deltas to sched.tally and sends each of payloads with the next serial number.
create function sched.announce_commit(payloads text[], job_delta bigint, run_delta bigint, output_delta bigint)
returns void language plpgsql as $$
declare
    previous_serial bigint;
begin
    update sched.tally
    set serial = serial + cardinality(payloads), jobs = jobs + job_delta, runs = runs + run_delta, output = output + output_delta
    returning serial - cardinality(payloads) into previous_serial;
    for i in 1 .. cardinality(payloads) loop
        perform pg_notify('sched_commits', (previous_serial + i) || ' ' || payloads[i]);
    end loop;
end $$;

-- add_finished_output adds each of sizes to the sum of the job at the same index.
-- The caller holds the lock on sched.tally, so the order of the rows cannot cause a deadlock.
create function sched.add_finished_output(jobs bigint[], sizes bigint[]) returns void language plpgsql as $$
begin
    insert into sched.finished_output as f
    select job, sum(size) from unnest(jobs, sizes) c(job, size) group by job having sum(size) <> 0
    on conflict (job) do update set size = f.size + excluded.size;
    delete from sched.finished_output where job = any(jobs) and size = 0;
end $$;

-- apply writes a store.Change. It raises SC001 if catalog_version, or a version in new_states or
-- purged_states, differs from the stored one. Unless autocommit, it joins the caller's transaction.
create procedure sched.apply(
    client_format integer,
    catalog_version bigint, catalog_record bytea, -- a null record leaves the catalog unchanged
    new_states sched.states[], new_jobs sched.jobs[], purged_states sched.states[],
    new_runs sched.runs[], deleted_run_ids bigint[],
    new_events sched.events[], max_event_count bigint,
    new_blobs sched.blobs[], -- a null value deletes the key
    payloads text[], autocommit boolean
) language plpgsql as $$
declare
    affected_count bigint;
    deleted_bytes bigint;
    job_delta bigint := 0;
    run_delta bigint := 0;
    output_delta bigint := 0;
    -- The changes to sched.finished_output.
    output_jobs bigint[];
    output_sizes bigint[];
begin
    perform sched.require_format(client_format);
    if catalog_record is not null or cardinality(new_jobs) + cardinality(purged_states) + cardinality(new_blobs) > 0
        or exists (select from unnest(new_events) where job = 0)
    then
        perform from sched.catalog for update;
    end if;
    if catalog_record is not null then
        update sched.catalog set version = version + 1, record = catalog_record where version = catalog_version;
        if not found then
            raise sqlstate 'SC001' using message = 'the pools, calendars or settings were';
        end if;
    end if;
    perform from sched.states where id = any(array(
        select id from unnest(new_states || purged_states)
        union all select job from unnest(new_runs)
        union all select job from unnest(new_events)
        union all select job from sched.runs where id = any(deleted_run_ids)
    )) order by id for update;
    perform from unnest(new_states || purged_states) c
    where c.version <> coalesce((select version from sched.states s where s.id = c.id), 0);
    if found then
        raise sqlstate 'SC001' using message = 'a job was';
    end if;

    insert into sched.states (id, version, wake, fire, seen, state)
    select id, version + 1, wake, fire, seen, state from unnest(new_states)
    on conflict (id) do update set
        (version, wake, fire, seen, state) = (excluded.version, excluded.wake, excluded.fire, excluded.seen, excluded.state);
    if cardinality(purged_states) > 0 then
        delete from sched.states where id = any(array(select id from unnest(purged_states)));
        insert into sched.purged select id from unnest(purged_states) on conflict do nothing;
    end if;

    if cardinality(new_jobs) + cardinality(purged_states) > 0 then
        -- All old names are deleted before any insert, so that two jobs can swap names.
        with deleted as (
            delete from sched.jobs
            where id = any(array(select id from unnest(new_jobs) union all select id from unnest(purged_states))) returning removed
        )
        select (select count(*) from unnest(new_jobs) where removed = 0) - count(*) into job_delta from deleted where removed = 0;
        insert into sched.jobs select * from unnest(new_jobs) on conflict do nothing;
        get diagnostics affected_count = row_count;
        if affected_count <> cardinality(new_jobs) then
            raise sqlstate 'SC001' using message = 'a name is in use, or was';
        end if;
    end if;

    if cardinality(new_runs) > 0 then
        -- These locks prevent trim_output from changing a size that is being replaced.
        select -count(*), -coalesce(sum(size), 0),
            array_agg(job) filter (where size > 0 and not live), array_agg(-size) filter (where size > 0 and not live)
        into run_delta, output_delta, output_jobs, output_sizes
        from (
            select job, size, live from sched.runs r
            where id = any(array(select id from unnest(new_runs))) and (select true from sched.states s where s.id = r.job) for update
        ) old;
        with upserted as (
            insert into sched.runs as r select * from unnest(new_runs) c
            where (select true from sched.states s where s.id = c.job)
            on conflict (id) do update set
                (job, due, through, latest, size, status, live, failure, started, has_output, file, trimmed, worker, record, inline) =
                (excluded.job, excluded.due, excluded.through, excluded.latest, excluded.size, excluded.status, excluded.live, excluded.failure,
                 excluded.started, excluded.has_output, excluded.file, false, excluded.worker, excluded.record, excluded.inline)
            returning r.id, r.job, r.size, r.live, r.inline is not null as is_inline
        ), superseded as (
            delete from sched.output where run = any(array(select id from upserted where is_inline))
        )
        select run_delta + count(*), output_delta + coalesce(sum(size), 0),
            output_jobs || array_agg(job) filter (where size > 0 and not live),
            output_sizes || array_agg(size) filter (where size > 0 and not live)
        into run_delta, output_delta, output_jobs, output_sizes from upserted;
    end if;
    if cardinality(deleted_run_ids) > 0 then
        with deleted as (delete from sched.runs where id = any(deleted_run_ids) returning job, size, live)
        select count(*), coalesce(sum(size), 0),
            output_jobs || array_agg(job) filter (where size > 0 and not live),
            output_sizes || array_agg(-size) filter (where size > 0 and not live)
        into affected_count, deleted_bytes, output_jobs, output_sizes from deleted;
        run_delta := run_delta - affected_count;
        output_delta := output_delta - deleted_bytes;
        delete from sched.output where run = any(deleted_run_ids);
    end if;

    if cardinality(new_events) > 0 then
        insert into sched.events
        select c.job, coalesce((select max(number) from sched.events e where e.job = c.job), 0)
            + row_number() over (partition by c.job order by c.ordinality), c.record
        from unnest(new_events) with ordinality c
        where c.job = 0 or (select true from sched.states s where s.id = c.job);
        delete from sched.events where ctid = any(array(
            select old.ctid from (select distinct job from unnest(new_events)) c, lateral (
                select ctid from sched.events
                where job = c.job and number <= (select max(number) from sched.events where job = c.job) - max_event_count offset 0
            ) old));
    end if;
    if cardinality(new_blobs) > 0 then
        delete from sched.blobs where key = any(array(select key from unnest(new_blobs)));
        insert into sched.blobs select * from unnest(new_blobs) where value is not null;
    end if;

    perform sched.announce_commit(payloads, job_delta, run_delta, output_delta);
    if output_jobs is not null then
        perform sched.add_finished_output(output_jobs, output_sizes);
    end if;
    if autocommit then
        commit;
    end if;
end $$;
