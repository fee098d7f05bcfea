// Package atomicfile replaces files so that the old one or the new one is there, whenever we die.
package atomicfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces or creates a file. Mode 0 is the umask's choice.
func Write(root *os.Root, name, text string, mode fs.FileMode) error {
	draft, err := Stage(root, name, text, mode)
	if err != nil {
		return err
	}
	if err = root.Rename(draft, name); err != nil {
		_ = root.Remove(draft) // the first error says more
	}
	return err
}

// Stage is the first half of [Write], for a caller that replaces several files together. It syncs a
// draft beside the file and returns its path, to be renamed or removed. A failure leaves no draft.
func Stage(root *os.Root, name, text string, mode fs.FileMode) (string, error) {
	draft := filepath.Join(filepath.Dir(name), ".conductor-"+rand.Text())
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(mode.Perm(), 0o666))
	if err != nil {
		return "", err
	}
	if _, err = file.WriteString(text); err == nil && mode != 0 {
		err = file.Chmod(mode) // whatever the umask
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = root.Remove(draft) // the first error says more
		return "", err
	}
	return draft, nil
}
