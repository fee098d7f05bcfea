// Package worktree gives parts of a run git worktrees and branches of their own.
//
// It never changes a file of the user's checkout, and never loses work: what is left uncommitted
// in a worktree is committed before that goes, and a branch goes only once another holds all of it.
package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/conductor/conductor/internal/proc"
)

// Folder holds the worktrees, at the top of the user's checkout. There a coding CLI that plays the
// agents may edit them without asking to leave its project.
const Folder = ".conductor-worktrees"

// Main is the name of the worktree of a whole run.
const Main = "main"

// Files beside a worktree say how far it got, since git cannot tell a checkout that was cut off.
const (
	begun = ".begun" // lists the worktrees that it was made from, and itself
	ready = ".ready"
)

// turn keeps this process's git commands apart, because git's own locks fail where they should wait.
var turn sync.Mutex

// Order says which worktree to make.
type Order struct {
	Run, Name string
	From      string // a folder of the repository
	Base      string // where the branch starts; what From has checked out, if empty
	// Again says that the run has had this worktree before, so a branch of its name is its own.
	Again bool
}

// Tree is a worktree.
type Tree struct {
	Dir    string // the folder in it that corresponds to the one it was made from
	Top    string
	Branch string
	Base   string // the branch or commit that it started from
	Root   string // the top of the user's checkout
}

// Branch returns the name of a worktree's branch.
func Branch(run, name string) string { return "conductor/" + refName(run) + "/" + name }

// refName spells a run's id without the dots that git forbids in some places.
func refName(run string) string { return strings.ReplaceAll(run, ".", "+") }

type git struct {
	ctx context.Context
	env []string
}

func newGit(ctx context.Context, environ []string) git {
	// A hook that started us may have pointed git at another repository.
	return git{ctx, slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	})}
}

func (g git) run(dir string, args ...string) (string, error) {
	settings := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "commit.gpgSign=false", "-c", "user.name=conductor", "-c", "user.email=conductor@localhost"}
	output, err := proc.Run(g.ctx, proc.Command{Name: "git", Args: append(settings, args...), Env: g.env, Dir: dir})
	if err == nil && output.ExitCode != 0 {
		err = fmt.Errorf("git %s: %s", args[0], strings.TrimSpace(output.Stderr))
	}
	return strings.TrimSpace(output.Stdout), err
}

// root returns the top of the user's checkout, from a folder in it or in one of a run's worktrees.
func (g git) root(dir, run string) (string, error) {
	top, err := g.run(dir, "rev-parse", "--show-toplevel")
	top = filepath.FromSlash(top)
	if holder := filepath.Dir(top); filepath.Base(holder) == run && filepath.Base(filepath.Dir(holder)) == Folder {
		top = filepath.Dir(filepath.Dir(holder))
	}
	return top, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Add makes a worktree. Whatever of it is there already is kept, so it can be asked again after a crash.
func Add(ctx context.Context, environ []string, order Order) (tree Tree, err error) {
	turn.Lock()
	defer turn.Unlock()
	g, from := newGit(ctx, environ), order.From
	if tree.Root, err = g.root(from, order.Run); err != nil {
		return tree, fmt.Errorf(`a worktree needs a git repository at %s, so run "git init" and commit first: %w`, from, err)
	}
	prefix, err := g.run(from, "rev-parse", "--show-prefix")
	if err != nil {
		return tree, err
	}
	if tree.Base = order.Base; tree.Base == "" {
		tree.Base, _ = g.run(from, "symbolic-ref", "--quiet", "--short", "HEAD") // empty when detached
	}
	start, err := g.run(from, "rev-parse", "--verify", "--quiet", "--end-of-options", cmp.Or(tree.Base, "HEAD")+"^{commit}")
	if err != nil {
		return tree, fmt.Errorf("%q is not a commit in the repository at %s; a worktree starts from committed work", cmp.Or(tree.Base, "HEAD"), tree.Root)
	}
	top := filepath.Join(tree.Root, Folder, order.Run, order.Name)
	tree.Top, tree.Dir, tree.Branch, tree.Base = top, filepath.Join(top, prefix), Branch(order.Run, order.Name), cmp.Or(tree.Base, start)
	if !exists(top+ready) || !exists(top) {
		outer, _ := g.run(from, "rev-parse", "--show-toplevel")      // it has just worked
		lineage, _ := os.ReadFile(filepath.FromSlash(outer) + begun) // none for the user's checkout
		if err := g.create(tree, start, string(lineage)+order.Name+"\n", order.Again || exists(top+begun)); err != nil {
			return tree, err
		}
	}
	return tree, os.MkdirAll(tree.Dir, 0o777)
}

func (g git) create(tree Tree, start, lineage string, ours bool) error {
	top := tree.Top
	// Forced twice, since a checkout that was cut off leaves its entry locked.
	args := []string{"worktree", "add", "--force", "--force", "--quiet"}
	if _, err := g.run(tree.Root, "rev-parse", "--verify", "--quiet", "refs/heads/"+tree.Branch); err != nil {
		args = append(args, "-b", tree.Branch, top, start)
	} else if args = append(args, top, tree.Branch); !ours {
		return fmt.Errorf("an earlier run of the same id left the branch %q; rename or delete it, or give this run another id", tree.Branch)
	}
	err := errors.Join(
		os.RemoveAll(top+ready), os.RemoveAll(top), os.MkdirAll(filepath.Dir(top), 0o777),
		os.WriteFile(filepath.Join(filepath.Dir(top), ".gitignore"), []byte("*\n"), 0o666), os.WriteFile(top+begun, []byte(lineage), 0o666),
	)
	if err == nil {
		_, err = g.run(tree.Root, args...)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(top+ready, nil, 0o666)
}

// Remove takes away all the worktrees of a run that was started in dir, and returns the branches
// that stay because they hold work.
func Remove(ctx context.Context, environ []string, dir, run string) (kept []string, err error) {
	root := dir
	for !exists(filepath.Join(root, Folder, run)) {
		if filepath.Dir(root) == root {
			return nil, nil
		}
		root = filepath.Dir(root)
	}
	turn.Lock()
	defer turn.Unlock()
	g, holder := newGit(ctx, environ), filepath.Join(root, Folder, run)
	entries, err := os.ReadDir(holder)
	var names []string
	depth := map[string]int{}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), begun); ok {
			lineage, _ := os.ReadFile(filepath.Join(holder, entry.Name())) // it only sets the order
			names, depth[name] = append(names, name), strings.Count(string(lineage), "\n")
		}
	}
	// Inner ones come first, so that of two equal branches the outer is the one to stay.
	slices.SortStableFunc(names, func(a, b string) int { return depth[b] - depth[a] })
	for _, name := range names {
		top, branch := filepath.Join(holder, name), Branch(run, name)
		if fault := g.remove(root, top, branch); fault != nil {
			err = errors.Join(err, fmt.Errorf("the worktree %s stays: %w", top, fault))
		}
	}
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		branch := Branch(run, name)
		holders, _ := g.run(root, "for-each-ref", "--format=%(refname)", "--contains", "refs/heads/"+branch, "refs/heads") // none if it is gone
		if n := len(strings.Fields(holders)); n == 1 {
			kept = append(kept, branch)
		} else if n > 1 {
			_, _ = g.run(root, "branch", "--delete", "--force", branch) // somebody may have it checked out
		}
	}
	err = os.RemoveAll(holder)
	_ = os.Remove(filepath.Dir(holder)) // unless other runs use it
	return kept, err
}

func (g git) remove(root, top, branch string) error {
	if exists(top+ready) && exists(filepath.Join(top, ".git")) {
		if current, err := g.run(top, "symbolic-ref", "--short", "HEAD"); err != nil || current != branch {
			return fmt.Errorf("it is no longer on the branch %q", branch)
		}
		changes, err := g.run(top, "status", "--porcelain")
		if err == nil && changes != "" {
			if _, err = g.run(top, "add", "--all"); err == nil {
				_, err = g.run(top, "commit", "--quiet", "--message", "Keep what was left uncommitted")
			}
		}
		// Once the files begin to go, what is left of them must not be taken for work.
		if err = cmp.Or(err, g.ctx.Err()); err != nil {
			return err
		} else if err := os.Remove(top + ready); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(top); err != nil {
		return err
	}
	_, _ = g.run(root, "worktree", "remove", "--force", "--force", top) // git may never have heard of it
	return nil
}
