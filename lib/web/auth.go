package web

// This file authenticates and authorizes requests. A request's key is looked up when the
// request arrives, and the request's context is canceled if the key is revoked later.

import (
	"context"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
	"sync"

	"convoy/lib/exitcode"
	"convoy/lib/store"
)

// A Role determines which routes a key may use.
type Role string

// The roles. An admin may use every route. A viewer and a worker may not use each other's routes.
const (
	RoleAnonymous Role = "" // no key is required
	RoleViewer    Role = "viewer"
	RoleWorker    Role = "worker"
	RoleAdmin     Role = "admin"
)

// canAccess reports whether r may use a route that requires the role required.
func (r Role) canAccess(required Role) bool {
	return required == RoleAnonymous || r == required || r == RoleAdmin
}

// apiKeyContextKey is the context key for a request's store.APIKey.
type apiKeyContextKey struct{}

// getRequestKey returns the key that authenticated r. The Name is empty for Server.Token.
func getRequestKey(r *http.Request) store.APIKey {
	key, _ := r.Context().Value(apiKeyContextKey{}).(store.APIKey)
	return key
}

// getRequestRole returns the role of the key that authenticated r, or RoleAnonymous.
func getRequestRole(r *http.Request) Role { return Role(getRequestKey(r).Role) }

// serveRoute authorizes r, validates its query parameters, and calls the handler of route.
func (s *Server) serveRoute(route route, w http.ResponseWriter, r *http.Request) error {
	key, err := s.findKey(r.Context(), s.getRequestSecret(r))
	if err != nil {
		return err
	}
	if err := authorizeKey(key, route.requiredRole); err != nil {
		return err
	}
	if err := checkQueryParameters(r); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), apiKeyContextKey{}, key))
	defer cancel()
	if key.Name != "" { // Server.Token cannot be revoked
		untrack := s.activeRequests.trackRequest(key.ID, cancel)
		defer untrack()
	}
	err = route.handler(s, w, r.WithContext(ctx))
	if err != nil && ctx.Err() != nil {
		return exitcode.TempFail.Errorf("the server is stopping, or the key was revoked")
	}
	return err
}

// authorizeKey returns a 401 or 403 error unless key may use a route that requires the role required.
func authorizeKey(key store.APIKey, required Role) error {
	role := Role(key.Role)
	if role.canAccess(required) {
		return nil
	}
	if role == RoleAnonymous {
		err := exitcode.Usage.Errorf("the key is missing, wrong or revoked").
			Hintf("send Authorization: Bearer KEY, with the token that convoy-serve printed or a key from convoy-serve key add")
		return withHTTPStatus(http.StatusUnauthorized, err)
	}
	err := exitcode.Usage.Errorf("this route needs the role %s, and key %s has the role %s", required, key.Name, role)
	return withHTTPStatus(http.StatusForbidden, err)
}

// getRequestSecret returns the bearer token of r, or else the value of its login cookie, or else "".
func (s *Server) getRequestSecret(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return secret
	}
	if cookie, err := r.Cookie(s.getCookieName()); err == nil {
		return cookie.Value
	}
	return ""
}

// findKey returns the key that has secret. If there is none, it returns a key with RoleAnonymous.
func (s *Server) findKey(ctx context.Context, secret string) (store.APIKey, error) {
	secret = strings.TrimSpace(secret)
	switch {
	case secret == "":
		return store.APIKey{}, nil
	case subtle.ConstantTimeCompare([]byte(secret), []byte(s.Token)) == 1:
		return store.APIKey{Role: string(RoleAdmin)}, nil
	}
	return s.db.FindKeyBySecret(ctx, secret)
}

// activeRequests is the set of requests in progress whose keys can be revoked.
type activeRequests struct {
	requests sync.Map // the keys are *activeRequest
}

type activeRequest struct {
	keyID  string
	cancel context.CancelFunc
}

// trackRequest adds a request to the set, and returns a function that removes it.
func (a *activeRequests) trackRequest(keyID string, cancel context.CancelFunc) (untrack func()) {
	request := &activeRequest{keyID: keyID, cancel: cancel}
	a.requests.Store(request, nil)
	return func() { a.requests.Delete(request) }
}

// groupByKeyID returns the cancel functions of the requests, by the ID of their key.
func (a *activeRequests) groupByKeyID() map[string][]context.CancelFunc {
	cancelsByKeyID := map[string][]context.CancelFunc{}
	for entry := range a.requests.Range {
		request := entry.(*activeRequest)
		cancelsByKeyID[request.keyID] = append(cancelsByKeyID[request.keyID], request.cancel)
	}
	return cancelsByKeyID
}

// watchRevokedKeys calls cancelRevokedRequests whenever the keys may have changed, until ctx is canceled.
func (s *Server) watchRevokedKeys(ctx context.Context) {
	// The callback never fails, so the only possible error is that of ctx.
	_ = s.db.WatchTopic(ctx, store.QueueTopic, func() (bool, error) {
		s.cancelRevokedRequests(ctx)
		return false, nil
	})
}

// cancelRevokedRequests cancels the active requests whose keys no longer exist.
func (s *Server) cancelRevokedRequests(ctx context.Context) {
	// The requests are collected before the keys are listed, so that a new key is not taken for a revoked one.
	cancelsByKeyID := s.activeRequests.groupByKeyID()
	if len(cancelsByKeyID) == 0 {
		return
	}
	keys, err := s.db.ListKeys(ctx)
	if err != nil {
		return // the next notification or poll tries again
	}
	for keyID, cancels := range cancelsByKeyID {
		if slices.ContainsFunc(keys, func(key *store.APIKey) bool { return key.ID == keyID }) {
			continue
		}
		for _, cancel := range cancels {
			cancel()
		}
	}
}
