-- leases adds the column alive to sched.nodes. The time from the last heartbeat of any node to
-- the server's start is database downtime, and does not count against a lease.
create or replace view sched.leases as
select name, record, draining, seen,
    clock_timestamp() < expires
        + case when expires > last_heartbeat then greatest(pg_postmaster_start_time() - last_heartbeat, '0') else '0' end as alive
from sched.nodes, (select max(seen) from sched.nodes) last(last_heartbeat);

-- write_lease writes a node's lease, or raises SC002 if another runner has node_name.
-- action is 'join', 'renew' or 'leave'.
create procedure sched.write_lease(
    client_format integer, action text, node_name bytea, node_home bytea, node_started bigint,
    is_draining boolean, lease interval, node_record bytea
) language plpgsql as $$
declare
    write_time timestamptz;
    last_heartbeat timestamptz;
    outage interval;
    old sched.nodes;
begin
    perform pg_advisory_xact_lock('sched.nodes'::regclass::oid::bigint);
    perform sched.require_format(client_format);
    write_time := clock_timestamp();
    select max(seen) into last_heartbeat from sched.nodes;
    outage := pg_postmaster_start_time() - last_heartbeat;
    if action <> 'join' then
        -- This runner was up, yet no node sent a heartbeat, so the database was unreachable.
        -- A third of the lease still counts, so that leases expire if heartbeats are only slow.
        outage := greatest(outage, write_time - last_heartbeat - lease / 3);
    end if;
    if outage > '0' then
        update sched.nodes set expires = expires + outage where expires > last_heartbeat;
    end if;

    select * into old from sched.nodes where name = node_name;
    if (case action when 'join' then old.home <> node_home and old.expires > write_time
        else (old.home, old.started) <> (node_home, node_started) end) then
        raise sqlstate 'SC002';
    end if;
    -- A heartbeat that the runner cancelled at its stop can arrive after its leave.
    if action = 'renew' and old.draining and old.expires = old.seen then
        return;
    end if;
    insert into sched.nodes values (node_name, node_home, node_started, is_draining or action = 'leave', write_time,
        case action when 'leave' then write_time else write_time + lease end, node_record, client_format)
    on conflict (name) do update set (home, started, draining, seen, expires, record, format) =
        (excluded.home, excluded.started, excluded.draining, excluded.seen, excluded.expires, excluded.record, excluded.format);
    if action <> 'renew' or old.expires <= write_time or old.draining is distinct from is_draining then
        perform pg_notify('sched_nodes', '');
    end if;
    -- A runner that has been up for an hour has already interrupted the runs of dead nodes.
    if to_timestamp(node_started / 1000000000) < write_time - interval '1 hour' then
        delete from sched.nodes where expires < write_time - interval '1 day';
    end if;
    commit;
end $$;

-- write_output stores segments of the output of run_id, replacing the ranges that they overlap.
create procedure sched.write_output(
    client_format integer, client_id bigint, run_id bigint, segments sched.output[], autocommit boolean
) language plpgsql as $$
declare
    segment sched.output;
    remainders sched.output[];
    owner record;
    replaced_bytes bigint;
    size_delta bigint := 0;
begin
    perform sched.require_format(client_format);
    select job, live into owner from sched.runs where id = run_id and not trimmed and inline is null for update;
    if not found then
        return;
    end if;
    for segment in select * from unnest(segments) loop
        with deleted as (
            delete from sched.output
            where run = run_id and upto > segment.start and start < segment.upto
                and upto <= coalesce((select min(upto) from sched.output where run = run_id and upto >= segment.upto), segment.upto)
            returning *
        )
        select array(
            select (run, segment.start, start, lost, substring(data for (segment.start - start)::integer))::sched.output
            from deleted where start < segment.start and data is not null
            union all
            select (run, upto, segment.upto, lost, substring(data from (segment.upto - start + 1)::integer))::sched.output
            from deleted where upto > segment.upto and data is not null
            union all
            select (run, segment.start, start, lost, null)::sched.output from deleted where start < segment.start and data is null
            union all
            select (run, upto, segment.upto, lost, null)::sched.output from deleted where upto > segment.upto and data is null
        ), (select coalesce(sum(length(data)), 0) from deleted) into remainders, replaced_bytes;
        size_delta := size_delta - replaced_bytes + coalesce(length(segment.data), 0) + (select coalesce(sum(length(data)), 0) from unnest(remainders));
        insert into sched.output select * from unnest(remainders) union all select segment.*;
    end loop;
    if owner.live then
        insert into sched.running_output as o values (run_id, owner.job, client_id, size_delta)
        on conflict (run) do update set writer = client_id, size = o.size + size_delta;
    end if;
    if autocommit then
        commit;
    end if;
end $$;
