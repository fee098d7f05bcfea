package effect

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/conductor/conductor/internal/atomicfile"
	"github.com/conductor/conductor/internal/engine"
)

func writeFile(write *engine.Write) engine.Result {
	if err := replaceFile(write); err != nil {
		return engine.Result{Failure: engine.Failf(engine.ScriptError, "cannot write the output_file %q inside %s: %v", write.Path, write.Dir, err)}
	}
	return engine.Result{}
}

// replaceFile writes a file whole or not at all, and follows no link out of the folder.
func replaceFile(write *engine.Write) error {
	root, err := os.OpenRoot(write.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(write.Path), 0o777); err != nil {
		return err
	}
	var mode fs.FileMode
	if info, err := root.Stat(write.Path); err == nil {
		mode = info.Mode().Perm()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.Write(root, write.Path, write.Content, mode)
}
