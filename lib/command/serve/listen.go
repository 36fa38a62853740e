package serve

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"runtime"
	"strconv"
	"strings"

	"convoy/lib/cli"
	"convoy/lib/execution/supervise"
	"convoy/lib/exitcode"
	"convoy/lib/web"
)

// listenFlags configure the server's address and TLS.
type listenFlags struct {
	Listen  string `env:"CONVOY_LISTEN" default:"127.0.0.1:7420" placeholder:"ADDR" help:"Address and port (default: 127.0.0.1:7420). Port 0 selects any free port."`
	TLSCert string `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Serve HTTPS with this certificate, in PEM format."`
	TLSKey  string `name:"tls-key" and:"tls" placeholder:"FILE" help:"The certificate's private key."`
	Proxy   string `placeholder:"URL" help:"The https URL of a reverse proxy that provides TLS."`
}

// buildServerOptions loads the certificate and parses the proxy URL, if they were given.
func (f listenFlags) buildServerOptions() (web.Options, error) {
	opts := web.Options{ReportError: cli.ReportError}
	if f.TLSCert != "" || f.TLSKey != "" {
		certificate, err := tls.LoadX509KeyPair(f.TLSCert, f.TLSKey)
		if err != nil {
			return opts, exitcode.Usage.Errorf("--tls-cert and --tls-key: %w", err)
		}
		opts.ServesTLS = &certificate
	}
	if f.Proxy != "" {
		proxyURL, err := url.Parse(f.Proxy)
		if err != nil || proxyURL.Scheme != "https" || proxyURL.Hostname() == "" || strings.Trim(proxyURL.Path, "/") != "" {
			return opts, exitcode.Usage.Errorf("--proxy takes an https address with no path, such as https://convoy.example.com")
		}
		opts.ProxyURL = &url.URL{Scheme: proxyURL.Scheme, Host: strings.TrimSuffix(proxyURL.Host, ":443")}
	}
	return opts, nil
}

// openListener listens on --listen. It requires TLS or a proxy for any address other
// than loopback, so that API keys never cross a network unencrypted.
func (f listenFlags) openListener(opts web.Options) (net.Listener, error) {
	addressText := f.Listen
	if _, err := strconv.Atoi(addressText); err == nil { // It is only a port number.
		addressText = "127.0.0.1:" + addressText
	}
	address, err := net.ResolveTCPAddr("tcp", addressText)
	if err != nil {
		return nil, exitcode.Usage.Errorf("--listen: %w", err).Hintf("write it as 127.0.0.1:7420")
	}
	if !address.IP.IsLoopback() && opts.ServesTLS == nil && opts.ProxyURL == nil {
		return nil, exitcode.Usage.Errorf("%s can be reached from other machines, so it needs TLS", addressText).
			Hintf("give --tls-cert and --tls-key, or --proxy https://NAME if a proxy provides it")
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, exitcode.IO.Errorf("%w", err).Hintf("choose another port with --listen")
	}
	return listener, nil
}

// formatPublicURL returns the URL at which clients reach a server that listens on address.
// If the certificate is not valid for that IP address, the URL has the certificate's first DNS name.
func formatPublicURL(address net.Addr, opts web.Options) string {
	switch {
	case opts.ProxyURL != nil:
		return opts.ProxyURL.String()
	case opts.ServesTLS == nil:
		return "http://" + address.String()
	}
	host, port, _ := net.SplitHostPort(address.String())
	leaf := opts.ServesTLS.Leaf
	if leaf.VerifyHostname(host) != nil && len(leaf.DNSNames) > 0 && !strings.Contains(leaf.DNSNames[0], "*") {
		host = leaf.DNSNames[0]
	}
	return "https://" + net.JoinHostPort(host, port)
}

// formatBrowserURL replaces 127.0.0.1 in publicURL with a name under .localhost that other local servers
// cannot guess, because a browser sends a host's cookies to all of its ports. On macOS it keeps
// the address, because before macOS 26 Safari would look such a name up in the DNS.
func formatBrowserURL(publicURL string) string {
	namespaceID := supervise.GetLockNamespaceID()
	if namespaceID == "" || runtime.GOOS == "darwin" {
		return publicURL
	}
	prefix := fmt.Sprintf("http://convoy-%.8x.localhost:", sha256.Sum256([]byte(namespaceID)))
	return strings.Replace(publicURL, "http://127.0.0.1:", prefix, 1)
}
