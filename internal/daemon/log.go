package daemon

import "os"

// maxLogSize is the size at which a background runner's log is rotated.
const maxLogSize = 1 << 20

// rotatingLog is a log file opened for appending. At maxLogSize it is copied to path.1 and truncated. The
// descriptor stays the same, because the Go runtime writes panics to it.
type rotatingLog struct {
	file *os.File
	path string
}

func (l *rotatingLog) Write(line []byte) (int, error) {
	if info, err := l.file.Stat(); err == nil && info.Size()+int64(len(line)) > maxLogSize {
		if old, err := os.ReadFile(l.path); err == nil {
			_ = os.WriteFile(l.path+".1", old, 0o600) // Truncate even if the copy fails.
		}
		_ = l.file.Truncate(0)
	}
	return l.file.Write(line)
}

func isSameFile(file *os.File, path string) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}
