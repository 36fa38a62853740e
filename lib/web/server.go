// Package web serves the dashboard and the HTTP API. Sending a message executes code, so
// every request goes through the route table in routes.go, where each route names the
// role that it requires. Handlers contain no logic that the commands lack.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"net/url"
	"time"

	"convoy/lib/config"
	"convoy/lib/store"
)

const (
	headerTimeout   = 10 * time.Second
	bodyTimeout     = 5 * time.Minute
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 2 * time.Second // for the responses that are in progress when the server stops
	maxHeaderBytes  = 32 << 10
)

// contentSecurityPolicy lets a page load this server's own scripts, styles and images, and nothing else.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Options configure a Server.
type Options struct {
	ServesTLS   *tls.Certificate // the certificate, if the server terminates TLS itself
	ProxyURL    *url.URL         // the public URL, if a reverse proxy terminates TLS
	ReportError func(error)      // receives the errors that were not caused by a client
}

// A Server handles requests for one database.
type Server struct {
	// Token is a secret with the role admin. It is valid for as long as this server runs.
	Token string

	db                *store.DB
	cfg               *config.Config
	options           Options
	mux               *http.ServeMux
	port              string // the listener's port, set by Serve
	activeRequests    activeRequests
	feedCache         feedCache
	workerConnections workerConnections
}

// New returns a server with a new random Token.
func New(db *store.DB, cfg *config.Config, options Options) *Server {
	s := &Server{
		Token:   store.NewSecret(),
		db:      db,
		cfg:     cfg,
		options: options,
		mux:     http.NewServeMux(),
	}
	for _, route := range routes {
		s.mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			response := &responseWriter{ResponseWriter: w}
			if err := s.serveRoute(route, response, r); err != nil {
				s.writeError(response, r, err)
			}
		})
	}
	return s
}

// Serve handles the connections of listener until ctx is canceled, which also ends every open stream.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_, s.port, _ = net.SplitHostPort(listener.Addr().String())
	server := &http.Server{
		Handler:           http.HandlerFunc(s.dispatchRequest),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		WriteTimeout:      bodyTimeout + writeTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          log.New(errorLogWriter(s.options.ReportError), "", 0),
	}
	go s.watchRevokedKeys(ctx)
	serveErr := make(chan error, 1)
	go func() {
		if s.options.ServesTLS == nil {
			serveErr <- server.Serve(listener)
			return
		}
		server.TLSConfig = &tls.Config{
			Certificates: []tls.Certificate{*s.options.ServesTLS},
			MinVersion:   tls.VersionTLS12,
		}
		serveErr <- server.ServeTLS(listener, "", "")
	}()
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
	}
	shutdownCtx, cancelShutdown := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancelShutdown()
	if server.Shutdown(shutdownCtx) != nil {
		return server.Close()
	}
	return nil
}

// An errorLogWriter reports each line that net/http logs as an error.
type errorLogWriter func(error)

func (reportError errorLogWriter) Write(line []byte) (int, error) {
	reportError(errors.New(string(line)))
	return len(line), nil
}

// dispatchRequest sets the security headers, rejects cross-site requests, and routes the others.
func (s *Server) dispatchRequest(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if err := s.checkHostAndOrigin(r); err != nil {
		s.writeError(&responseWriter{ResponseWriter: w}, r, err)
		return
	}
	s.mux.ServeHTTP(w, r)
}
