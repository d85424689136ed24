package job

import "slices"

// Node is a runner that shares a store with others.
type Node struct {
	Name    string   `json:"name"`
	Labels  []string `json:"labels"`
	Version string   `json:"version"`
	Started Instant  `json:"started"`
	// LastHeartbeat is the time of the last heartbeat, by the store's clock.
	LastHeartbeat Instant `json:"seen"`
	// Alive is set while the node's lease is valid.
	Alive bool `json:"alive"`
	// Draining is set while the node is shutting down and starts no new runs.
	Draining bool `json:"draining"`
}

// Matches reports whether the node may run the job.
func (n *Node) Matches(s *Spec) bool {
	return s.On == "" || s.On == n.Name || slices.Contains(n.Labels, s.On)
}
