package web

// This file rejects the requests that another site's page can make a browser send.

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"convoy/lib/exitcode"
	"convoy/lib/textutil"
)

// checkHostAndOrigin returns a 403 error if the Host header is not a name of this server, which
// prevents DNS rebinding, or if the Origin header is another site's, which prevents request forgery.
func (s *Server) checkHostAndOrigin(r *http.Request) error {
	hostname := (&url.URL{Host: r.Host}).Hostname()
	if !s.isAllowedHost(hostname) {
		err := exitcode.Usage.Errorf("the Host header %q is not a name of this server", textutil.TruncateUTF8(r.Host, 80)).
			Hintf("use the url that convoy-serve printed, or pass this one to convoy-serve --proxy")
		return withHTTPStatus(http.StatusForbidden, err)
	}
	origin := r.Header.Get("Origin")
	if origin != "" && !s.isAllowedOrigin(r, origin) {
		err := exitcode.Usage.Errorf("cross-origin requests from %q are not allowed", textutil.TruncateUTF8(origin, 80))
		return withHTTPStatus(http.StatusForbidden, err)
	}
	return nil
}

// isAllowedHost reports whether hostname refers to this server. Every IP address is allowed, because
// only a name can be rebound, and so is every name under localhost, because no site can own one.
func (s *Server) isAllowedHost(hostname string) bool {
	if net.ParseIP(hostname) != nil || strings.HasSuffix("."+strings.ToLower(hostname), ".localhost") {
		return true
	}
	if proxy := s.options.ProxyURL; proxy != nil && strings.EqualFold(hostname, proxy.Hostname()) {
		return true
	}
	certificate := s.options.ServesTLS
	return certificate != nil && certificate.Leaf.VerifyHostname(hostname) == nil
}

// isAllowedOrigin reports whether origin is the origin that r was sent to, or that of the proxy.
func (s *Server) isAllowedOrigin(r *http.Request, origin string) bool {
	proxy := s.options.ProxyURL
	if proxy != nil && strings.EqualFold(origin, proxy.String()) {
		return true
	}
	scheme := "http://"
	if r.TLS != nil || (proxy != nil && strings.EqualFold(r.Host, proxy.Host)) {
		scheme = "https://"
	}
	return strings.EqualFold(origin, scheme+r.Host)
}
