package daemon

type rlimitValue = uint64
