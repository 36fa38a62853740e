package web

// This file signs browsers in and out. Server.Token is valid only until the server stops, so a browser
// exchanges it for a key of its own, which survives a restart and can be listed and revoked like any other.

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"convoy/lib/record"
)

const (
	loginLifetime     = 30 * 24 * time.Hour
	browserKeyPrefix  = "browser-"
	maxLoginFormBytes = 4 << 10
)

// getLogin signs in with the parameter "token" if it is present, and otherwise shows the login form.
func (s *Server) getLogin(w http.ResponseWriter, r *http.Request) error {
	if query := r.URL.Query(); query.Has("token") {
		return s.loginWithSecret(w, r, query.Get("token"))
	}
	return writeLoginForm(w, http.StatusOK, "")
}

func (s *Server) postLogin(w http.ResponseWriter, r *http.Request) error {
	data, err := readBody(r, maxLoginFormBytes)
	if err != nil {
		return err
	}
	form, _ := url.ParseQuery(string(data)) // a malformed field counts as absent
	return s.loginWithSecret(w, r, form.Get("token"))
}

func writeLoginForm(w http.ResponseWriter, status int, errorMessage string) error {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	return getTemplates()["login"].ExecuteTemplate(w, "login", errorMessage)
}

// loginWithSecret sets the login cookie and redirects, which removes secret from the address bar.
// An invalid link leaves a browser that is already signed in as it is.
func (s *Server) loginWithSecret(w http.ResponseWriter, r *http.Request, secret string) error {
	key, err := s.findKey(r.Context(), secret)
	if err != nil {
		return err
	}
	canView := Role(key.Role).canAccess(RoleViewer)
	hasStoredAdminKey := getRequestRole(r) == RoleAdmin && getRequestKey(r).Name != ""
	switch {
	case !canView && r.Method == http.MethodPost:
		return writeLoginForm(w, http.StatusUnauthorized, "That is not the key of an admin or a viewer.")
	case !canView && !getRequestRole(r).canAccess(RoleViewer):
		http.Redirect(w, r, "/login", http.StatusSeeOther)
		return nil
	case canView && key.Name != "":
		http.SetCookie(w, s.newLoginCookie(strings.TrimSpace(secret)))
	case Role(key.Role) == RoleAdmin && !hasStoredAdminKey: // secret is Server.Token
		browserKey, err := s.db.AddKey(r.Context(), browserKeyPrefix+record.NewID(), string(RoleAdmin), loginLifetime)
		if err != nil {
			return err
		}
		http.SetCookie(w, s.newLoginCookie(browserKey.Secret))
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}

// postLogout deletes the login cookie, and revokes its key if loginWithSecret created that key.
func (s *Server) postLogout(w http.ResponseWriter, r *http.Request) error {
	if key := getRequestKey(r); key.ExpiresAt != 0 && strings.HasPrefix(key.Name, browserKeyPrefix) {
		if _, err := s.db.RevokeKey(r.Context(), key.Name); err != nil {
			return err
		}
	}
	expiredCookie := s.newLoginCookie("")
	expiredCookie.MaxAge = -1
	http.SetCookie(w, expiredCookie)
	http.Redirect(w, r, "/login", http.StatusSeeOther)
	return nil
}

// getCookieName includes the port, because a browser shares cookies between all ports of a host.
func (s *Server) getCookieName() string { return "convoy-" + s.port }

func (s *Server) newLoginCookie(secret string) *http.Cookie {
	return &http.Cookie{
		Name:     s.getCookieName(),
		Value:    secret,
		Path:     "/",
		MaxAge:   int(loginLifetime.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
		Secure:   s.options.ServesTLS != nil || s.options.ProxyURL != nil,
	}
}
