package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Remove takes away all the worktrees of a run that was started in dir, and returns the branches
// that stay because they hold work. A worktree whose work cannot be saved stays too, with an error.
func Remove(ctx context.Context, environ []string, dir, run string) (kept []string, err error) {
	for !exists(filepath.Join(dir, Folder, run)) {
		if filepath.Dir(dir) == dir {
			return nil, nil
		}
		dir = filepath.Dir(dir)
	}
	turn.Lock()
	defer turn.Unlock()
	p, _, err := newGit(ctx, environ).locate(dir, run)
	if err != nil {
		return nil, err
	}
	marks, _ := os.ReadDir(p.marks) // none if an earlier try got that far
	var names []string
	outer := map[string][]string{}
	for _, mark := range marks {
		if name, ok := strings.CutSuffix(mark.Name(), begun); ok {
			names, outer[name] = append(names, name), strings.Fields(p.mark(name, begun))
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return len(outer[b]) - len(outer[a]) })
	for _, name := range names {
		if fault := p.remove(name); fault != nil {
			err = errors.Join(err, fmt.Errorf(`the worktree %s stays, for %w; "git worktree remove" takes it away`, p.top(name), fault))
		} else if p.keep(name, outer[name]) {
			kept = append(kept, Branch(run, name))
		}
	}
	if err != nil {
		return kept, err
	}
	err = os.RemoveAll(p.marks)
	for _, path := range []string{p.top(".gitignore"), p.top(""), filepath.Join(p.root, Folder), filepath.Dir(p.marks)} {
		_ = os.Remove(path) // a folder goes only if it is empty
	}
	return kept, err
}

// keep deletes a branch that has been merged, and reports whether there still is one. Only a
// branch around it, or one that is not the run's, can stand for it: an inner one holds it merely
// because it started there.
func (p place) keep(name string, outer []string) bool {
	branch := Branch(p.run, name)
	holders, err := p.do(p.root, "for-each-ref", "--format=%(refname)", "--contains", "refs/heads/"+branch, "refs/heads")
	if err != nil {
		return false
	}
	for _, holder := range strings.Fields(holders) {
		if other, ours := strings.CutPrefix(holder, "refs/heads/"+Branch(p.run, "")); !ours || slices.Contains(outer, other) {
			_, err = p.do(p.root, "branch", "--delete", "--force", branch)
			return err != nil // somebody has it checked out
		}
	}
	return true
}

func (p place) remove(name string) error {
	top, mark := p.top(name), filepath.Join(p.marks, name+ready)
	if exists(mark) && exists(top) {
		if err := p.save(top, Branch(p.run, name)); err != nil {
			return err
		}
	}
	// Once the files begin to go, what is left of them must not be taken for work.
	if err := os.RemoveAll(mark); err != nil {
		return err
	} else if err := os.RemoveAll(top); err != nil {
		return err
	}
	_, _ = p.do(p.root, "worktree", "remove", "--force", "--force", top) // git may never have heard of it
	return nil
}

// save commits what is left in a worktree, and makes sure that nothing would go with its folder.
func (p place) save(top, branch string) error {
	if current, err := p.do(top, "symbolic-ref", "--short", "HEAD"); err != nil || current != branch {
		return fmt.Errorf("it is no longer on the branch %q", branch)
	}
	if _, err := p.do(top, "add", "--all"); err != nil {
		return err
	}
	files, err := p.do(top, "ls-files", "--stage", "-z")
	for entry := range strings.SplitSeq(files, "\x00") {
		if _, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000") && exists(filepath.Join(top, path, ".git", "HEAD")) {
			return fmt.Errorf("%q in it is a repository of its own", path)
		}
	}
	if _, staged := p.do(top, "diff", "--cached", "--quiet"); err == nil && staged != nil {
		_, err = p.do(top, "commit", "--quiet", "--message", "Keep what was left uncommitted")
	}
	if err != nil {
		return err
	}
	if left, err := p.do(top, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"); err != nil || left != "" {
		return errors.Join(fmt.Errorf("a commit cannot hold these changes: %.200q", left), err)
	}
	return nil
}
