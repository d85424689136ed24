package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sched/sched/internal/job"
	"github.com/sched/sched/internal/output"
)

// WriteOutput implements store.Shared.
func (s *Store) WriteOutput(ctx context.Context, run job.RunID, chunks []output.Chunk) error {
	return s.write(ctx, 0, func(ctx context.Context, conn *pgx.Conn) error {
		return writeOutput(ctx, conn, s.clientID(), run, chunks)
	})
}

// clientID distinguishes the output that this Store wrote from that of other nodes.
func (s *Store) clientID() int64 { return int64(s.subscriber.senderID) }

func writeOutput(ctx context.Context, conn *pgx.Conn, clientID int64, run job.RunID, chunks []output.Chunk) error {
	segments := []outputRow{}
	for _, c := range chunks {
		start := c.Next - int64(len(c.Data))
		if c.Gap > 0 {
			segments = append(segments, outputRow{Run: int64(run), Start: start - c.Gap, Upto: start, Lost: c.Lost})
		}
		if len(c.Data) > 0 {
			segments = append(segments, outputRow{Run: int64(run), Start: start, Upto: c.Next, Data: c.Data})
		}
	}
	return callProcedure(ctx, conn, "sched.write_output", map[string]any{
		"client_id": clientID, "run_id": int64(run), "segments": segments, "autocommit": isAutocommit(conn),
	})
}

// selectSegments reads the first segment that ends after offset $2, and the following segments for up to $3 bytes
// of data.
const selectSegments = `
	with head as (select start, upto, data is null gap from sched.output where run = $1 and upto > $2 order by upto limit 1),
	bound as (select case when gap then upto else greatest(start, $2) end + $3 last from head)
	select start, upto, lost, data from sched.output
	where run = $1 and upto > $2 and upto <= (
		select coalesce((select min(upto) from sched.output where run = $1 and upto >= last), last) from bound)
	order by upto`

// ReadOutput implements store.Shared.
func (s *Store) ReadOutput(ctx context.Context, run job.RunID, offset int64, size int) (output.Chunk, error) {
	offset, size = max(offset, 0), max(size, 0)
	segments, err := s.queryAll(ctx, 0, func(row pgx.CollectableRow) (segment outputRow, err error) {
		err = row.Scan(&segment.Start, &segment.Upto, &segment.Lost, &segment.Data)
		return segment, err
	}, selectSegments, int64(run), offset, size)
	chunk := output.Chunk{Next: offset}
	for _, segment := range segments {
		// Stop at a range that is not written yet, or at a second gap.
		if segment.Start > chunk.Next || segment.Data == nil && chunk.Next > offset {
			break
		}
		if segment.Data == nil {
			chunk = output.Chunk{Gap: segment.Upto - offset, Lost: segment.Lost, Next: segment.Upto}
			continue
		}
		data := segment.Data[chunk.Next-segment.Start:]
		data = data[:min(len(data), size-len(chunk.Data))]
		chunk.Data = append(chunk.Data, data...)
		chunk.Next += int64(len(data))
	}
	return chunk, err
}
