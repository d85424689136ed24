package daemon

type rlimitValue = int64
