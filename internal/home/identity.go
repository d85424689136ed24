package home

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sched/sched/internal/job"
)

// Identity is a runner's configuration as a cluster node.
type Identity struct {
	// Node is the node name. Empty means the host name.
	Node string `json:"node,omitempty"`
	// Labels ignores blank entries, so that a blank label clears the saved ones.
	Labels []string `json:"labels,omitempty"`
	// Lease is the heartbeat timeout. Zero means store.DefaultLease.
	Lease time.Duration `json:"lease,omitempty"`
}

func (d Dir) identityFile() string { return d.File("node") }

// Identity returns the identity that the last runner saved.
func (d Dir) Identity() (last Identity, err error) {
	text, err := os.ReadFile(d.identityFile())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return last, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &last)
	}
	if err != nil {
		return last, fmt.Errorf("cannot read this node's name and labels from %s: %w; delete the file and pass --node and --label again", d.identityFile(), err)
	}
	return last, nil
}

// Merge fills the unset fields of id from last and validates the result.
func (id Identity) Merge(last Identity) (Identity, error) {
	labels := id.Labels
	if labels == nil {
		labels = last.Labels
	}
	id = Identity{Node: cmp.Or(id.Node, last.Node), Lease: cmp.Or(id.Lease, last.Lease)}
	for _, label := range labels {
		label = strings.TrimSpace(label)
		if label == "" || slices.Contains(id.Labels, label) {
			continue
		}
		if err := job.CheckLabel(label); err != nil {
			return id, err
		}
		id.Labels = append(id.Labels, label)
	}
	if id.Node == "" {
		return id, nil
	}
	return id, job.CheckName("node", id.Node)
}

// Flags returns the equivalent flags of "sched daemon".
func (id Identity) Flags() (flags []string) {
	if id.Node != "" {
		flags = append(flags, "--node="+id.Node)
	}
	for _, label := range id.Labels {
		flags = append(flags, "--label="+label)
	}
	if id.Lease != 0 {
		flags = append(flags, "--lease="+job.FormatDuration(id.Lease))
	}
	return flags
}

// SaveIdentity stores id for the next background runner.
func (d Dir) SaveIdentity(id Identity) error {
	if last, err := d.Identity(); err == nil && reflect.DeepEqual(last, id) {
		return nil
	}
	text, err := json.Marshal(id)
	if err != nil {
		return err
	}
	return replaceFile(d.identityFile(), string(text))
}
