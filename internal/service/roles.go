package service

import (
	"cmp"
	"slices"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/store"
)

// Role is a name for those who may answer a gate. Its holders are looked up at each answer.
type Role = store.Role

// Roles lists the roles by key.
func (s *Service) Roles(user User) ([]Role, error) {
	if err := mayManage(user); err != nil {
		return nil, err
	}
	return s.store.Roles()
}

// PutRole adds a role, or replaces the one with its key.
func (s *Service) PutRole(user User, role Role) (Role, error) {
	if err := cmp.Or(s.mayChange(user), checkName("key", role.Key), checkLength("label", role.Label, longestName)); err != nil {
		return Role{}, err
	}
	users, err := s.store.Users()
	if err != nil {
		return Role{}, err
	}
	names := make([]string, len(users))
	for i, known := range users {
		names[i] = known.Name
	}
	role.Label, role.Holders = cmp.Or(role.Label, role.Key), slices.Compact(append([]string{}, slices.Sorted(slices.Values(role.Holders))...))
	for _, holder := range role.Holders {
		if _, known := slices.BinarySearch(names, holder); !known {
			return Role{}, BadInput("holders", "there is no user %.80q; %s", holder, cmp.Or(diag.Suggestion(holder, names), "add the user first"))
		}
	}
	if err := s.store.PutRole(role); err != nil {
		return Role{}, err
	}
	return role, s.recount()
}

// MergeRole is PutRole, but a role that exists keeps its label if none is given, and its holders if they are nil.
func (s *Service) MergeRole(user User, role Role) (Role, error) {
	roles, err := s.Roles(user)
	if err != nil {
		return Role{}, err
	}
	if at := slices.IndexFunc(roles, func(old Role) bool { return old.Key == role.Key }); at >= 0 {
		if role.Label = cmp.Or(role.Label, roles[at].Label); role.Holders == nil {
			role.Holders = roles[at].Holders
		}
	}
	return s.PutRole(user, role)
}

// SetHolders replaces the holders of a role.
func (s *Service) SetHolders(user User, key string, holders []string) (Role, error) {
	roles, err := s.Roles(user)
	if err != nil {
		return Role{}, err
	}
	for _, role := range roles {
		if role.Key == key {
			role.Holders = holders
			return s.PutRole(user, role)
		}
	}
	return Role{}, missing("role", key)
}

// DeleteRole removes a role. A gate that names it then waits for its deadline, or for the role to come back.
func (s *Service) DeleteRole(user User, key string) error {
	if err := s.mayChange(user); err != nil {
		return err
	}
	return orMissing(s.store.DeleteRole(key), "role", key)
}

// holders returns who can answer for each role now, which a revoked user cannot.
func (s *Service) holders() (map[string][]string, error) {
	users, err := s.store.Users()
	if err != nil {
		return nil, err
	}
	active := map[string]bool{}
	for _, user := range users {
		active[user.Name] = user.Token != ""
	}
	roles, err := s.store.Roles()
	holders := map[string][]string{}
	for _, role := range roles {
		holders[role.Key] = slices.DeleteFunc(role.Holders, func(name string) bool { return !active[name] })
	}
	return holders, err
}
