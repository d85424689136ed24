package job

import "slices"

// reservedVariables are the variables that sched sets for a run or a hook, after the job's own.
var reservedVariables = []string{
	"SCHED_JOB", "SCHED_RUN", "SCHED_DUE", "SCHED_WORKER", "SCHED_ATTEMPT", "SCHED_COUNT", "SCHED_HOME", "SCHED_SHARD", "SCHED_SHARDS",
	"SCHED_ALERT", "SCHED_STATUS", "SCHED_REASON", "SCHED_EXIT_CODE", "SCHED_STARTED", "SCHED_FINISHED", "SCHED_DURATION",
	"SCHED_POOL", "SCHED_HOSTNAME",
}

// IsReservedVariable reports whether sched would overwrite a job's variable of that name.
func IsReservedVariable(name string) bool { return slices.Contains(reservedVariables, name) }
