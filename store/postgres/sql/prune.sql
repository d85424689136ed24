-- prune deletes up to batch_size runs that exceed the retentions (jobs[i] keeps keep_counts[i] runs), and the
-- runs and events of purged jobs. files returns the deleted runs that had an output file.
create procedure sched.prune(
    client_format integer, jobs bigint[], keep_counts bigint[], keep_failure_count bigint, ok_status smallint, batch_size bigint,
    inout files bigint[], inout more boolean
) language plpgsql as $$
declare
    delete_ids bigint[];
    owners bigint[];
    purged_ids bigint[];
    owner bigint;
    last_due bigint;
    deleted_count bigint;
    deleted_bytes bigint;
    output_jobs bigint[];
    output_sizes bigint[];
begin
    perform sched.require_format(client_format);
    select coalesce(array_agg(id), '{}'), array_agg(job) into delete_ids, owners from (
        select r.id, k.job
        from unnest(jobs, keep_counts) k(job, keep),
        lateral (
            select id from sched.runs where job between k.job and k.job and not live order by job desc, id desc offset k.keep limit 1
        ) last_expired,
        lateral (
            select coalesce((
                select id from sched.runs where job between k.job and k.job and status = ok_status order by job desc, id desc limit 1
            ), 0) id offset 0
        ) last_success,
        lateral (
            select coalesce((
                select id from sched.runs where job between k.job and k.job and failure and id > last_success.id order by job, id limit 1
            ), 0) id offset 0
        ) first_failure,
        lateral (
            select id from sched.runs
            where job between k.job and k.job and id <= last_expired.id and not live
            and id not in (last_success.id, first_failure.id) and (not failure or id <= (
                select id from sched.runs where job between k.job and k.job and failure order by job desc, id desc offset keep_failure_count limit 1))
            order by job, id limit batch_size + 1
        ) r
        limit batch_size + 1
    ) expired;
    more := cardinality(delete_ids) > batch_size;
    delete_ids := delete_ids[:batch_size];
    perform from sched.states where id = any(owners) order by id for update;

    purged_ids := array(select id from sched.purged order by id limit batch_size for update skip locked);
    if cardinality(purged_ids) > 0 then
        delete_ids := delete_ids || array(select id from sched.runs where job = any(purged_ids) limit batch_size);
    end if;

    for owner, last_due in select job, max(through) from (select job, through from sched.runs where id = any(delete_ids) offset 0) r group by job loop
        update sched.states set pruned_through = last_due where id = owner and pruned_through < last_due;
    end loop;
    with deleted as (delete from sched.runs where id = any(delete_ids) returning id, job, size, live, file)
    select count(*), coalesce(sum(size), 0), array_agg(id order by id) filter (where file),
        array_agg(job) filter (where size > 0 and not live), array_agg(-size) filter (where size > 0 and not live)
    into deleted_count, deleted_bytes, files, output_jobs, output_sizes from deleted;
    delete from sched.output where run = any(delete_ids);

    if cardinality(purged_ids) > 0 then
        delete from sched.events where ctid = any(array(select ctid from sched.events where job = any(purged_ids) limit 16 * batch_size));
        delete from sched.purged p where id = any(purged_ids)
            and not exists (select from sched.runs where job = p.id offset 0) and not exists (select from sched.events where job = p.id offset 0);
        more := more or exists (select from sched.purged);
    end if;
    if deleted_count > 0 then
        perform sched.announce_commit('{}', 0, -deleted_count, -deleted_bytes);
    end if;
    if output_jobs is not null then
        perform sched.add_finished_output(output_jobs, output_sizes);
    end if;
    commit;
end $$;

-- trim_output deletes the output of up to batch_size finished runs while the total exceeds budget: each
-- time the oldest output of the job with the largest total. running_jobs and running_sizes describe
-- the client's node; other nodes count with what they have stored. Locked rows are skipped.
create procedure sched.trim_output(
    client_format integer, client_id bigint, budget bigint, running_jobs bigint[], running_sizes bigint[], batch_size bigint,
    inout files bigint[], inout more boolean, inout largest_running bigint
) language plpgsql as $$
declare
    excess bigint;
    freed bigint := 0;
    -- The candidate jobs: their finished and running bytes, and the last run dropped of each.
    jobs bigint[];
    finished bigint[];
    running bigint[];
    last_dropped bigint[];
    largest integer;
    oldest record;
    dropped bigint[] := '{}';
    dropped_jobs bigint[];
    dropped_sizes bigint[];
begin
    perform sched.require_format(client_format);
    more := false;
    largest_running := 0;
    -- Two nodes that both trimmed the excess would trim twice as much.
    if not pg_try_advisory_xact_lock('sched.output'::regclass::oid::bigint) then
        return;
    end if;
    delete from sched.running_output where run = any(array(
        select run from sched.running_output o where (select live from sched.runs where id = o.run) is not true for update skip locked));
    select running_jobs || array_agg(job), running_sizes || array_agg(size) into running_jobs, running_sizes
    from sched.running_output o where writer <> client_id and (select live from sched.runs where id = o.run);
    select output + (select coalesce(sum(size), 0) from unnest(running_sizes) size) - budget into excess from sched.tally;

    if excess > 0 then
        select array_agg(job), array_agg(finished_size), array_agg(running_size), array_agg(0) into jobs, finished, running, last_dropped
        from (
            select job, max(finished_size) finished_size, sum(running_size) running_size from (
                (select job, size, 0 from sched.finished_output order by size desc, job limit batch_size + 1)
                union all
                select job, coalesce((select size from sched.finished_output f where f.job = r.job), 0), size
                from unnest(running_jobs, running_sizes) r(job, size)
            ) sizes(job, finished_size, running_size)
            group by job
        ) candidates;
    end if;
    while freed < excess loop
        select c.i into largest from unnest(jobs, finished, running) with ordinality c(job, finished_size, running_size, i)
        where finished_size + running_size > 0 order by finished_size + running_size desc, job limit 1;
        exit when not found;
        if finished[largest] <= 0 then
            largest_running := jobs[largest];
            exit;
        end if;
        more := cardinality(dropped) = batch_size;
        exit when more;
        select id, size, file into oldest from sched.runs
        where job between jobs[largest] and jobs[largest] and (job, id) > (jobs[largest], last_dropped[largest]) and has_output and not live
        order by job, id limit 1 for update skip locked;
        exit when not found;
        last_dropped[largest] := oldest.id;
        finished[largest] := finished[largest] - oldest.size;
        freed := freed + oldest.size;
        dropped := dropped || oldest.id;
        dropped_jobs := dropped_jobs || jobs[largest];
        dropped_sizes := dropped_sizes || -oldest.size;
        if oldest.file then
            files := files || oldest.id;
        end if;
    end loop;
    if cardinality(dropped) > 0 then
        update sched.runs set size = 0, has_output = false, file = false, trimmed = true, inline = null where id = any(dropped);
        delete from sched.output where run = any(dropped);
        perform sched.announce_commit('{}', 0, 0, -freed);
        perform sched.add_finished_output(dropped_jobs, dropped_sizes);
    end if;
    commit;
end $$;
