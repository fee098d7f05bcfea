package store

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// blank is what the migrations make of an empty file; a test keeps it so. Running them would take
// a quarter of a short run's time, and tests and CI start from a new store again and again.
//
//go:embed blank.db
var blank []byte

// createFile makes the store's file if there is none, readable by the user alone. An existing one
// must not be opened here: closing any descriptor of a file drops all of this process's locks on it.
func createFile(path string) error {
	// SQLite would replay the log of a store that was moved aside into any file but an empty one.
	if exists(path) || !exists(path+"-wal") && copyBlank(path) == nil {
		return nil
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// copyBlank puts a whole store at path, or nothing. It fails if another process has come first, or
// the file system has no hard links.
func copyBlank(path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(blank)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Link(draft.Name(), path)
}
