// Package limits holds no code. Its tests try the limits of docs/limits.md on the real binary, at
// each limit and just past it, with caps on memory and processor time.
package limits
