package testutil

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// An Engine is a database engine.
type Engine string

// The supported engines.
const (
	SQLite   Engine = "sqlite"
	Postgres Engine = "postgres"
)

// Password is the password of every PostgreSQL test database.
const Password = "s3cret-Pw"

// RunOnEachEngine runs test as a subtest for each engine.
func RunOnEachEngine(t *testing.T, test func(t *testing.T, engine Engine)) {
	t.Helper()
	for _, engine := range []Engine{SQLite, Postgres} {
		t.Run(string(engine), func(t *testing.T) { test(t, engine) })
	}
}

// NewDatabase returns the name of a new, empty database, for store.Open or CONVOY_DB.
func (e Engine) NewDatabase(t testing.TB) string {
	t.Helper()
	if e == SQLite {
		return filepath.Join(t.TempDir(), "convoy.db")
	}
	return GetSharedPostgres(t).NewDatabase(t)
}

// A PostgresServer is a PostgreSQL server for tests. It listens only on a Unix socket in a private
// directory, and stops when the process that started it exits, even if that process is killed.
type PostgresServer struct {
	directory     string
	binDirectory  string
	owner         *syscall.Credential // set if the tests run as root, which PostgreSQL refuses
	watchdogStdin io.Closer
	watchdog      *exec.Cmd // stops the server and removes directory when watchdogStdin is closed
	databaseCount atomic.Int64
}

var (
	errNoPostgres     = errors.New("PostgreSQL is not installed: no initdb on the PATH or under /usr/lib/postgresql")
	startSharedServer = sync.OnceValues(func() (*PostgresServer, error) { return startPostgresServer("fsync = off") })
)

// GetSharedPostgres returns the server that all of a package's tests use.
func GetSharedPostgres(t testing.TB) *PostgresServer {
	t.Helper()
	server, err := startSharedServer()
	requireNoError(t, err)
	return server
}

// StartPostgres starts a server for one test, which may restart it. Each of settings is a line of postgresql.conf.
func StartPostgres(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	server, err := startPostgresServer(settings...)
	requireNoError(t, err)
	t.Cleanup(server.stopServer)
	return server
}

// requireNoError fails the test if err is not nil. If PostgreSQL is not installed, it skips the
// test instead, unless CONVOY_TEST_NO_SKIP is set.
func requireNoError(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errNoPostgres) && os.Getenv("CONVOY_TEST_NO_SKIP") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

// findPostgresBinDirectory returns the directory of initdb: the one on the PATH, or else the newest
// under /usr/lib/postgresql. It returns "" if there is none.
func findPostgresBinDirectory() string {
	installed, _ := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/bin/initdb")
	slices.Reverse(installed)
	onPath, _ := exec.LookPath("initdb")
	initdb, err := filepath.EvalSymlinks(cmp.Or(append([]string{onPath}, installed...)...))
	if err != nil || !filepath.IsAbs(initdb) {
		return ""
	}
	return filepath.Dir(initdb)
}

func startPostgresServer(settings ...string) (*PostgresServer, error) {
	binDirectory := findPostgresBinDirectory()
	if binDirectory == "" {
		return nil, errNoPostgres
	}
	directory, err := os.MkdirTemp("/tmp", "convoy-pg") // The path of a Unix socket must be short.
	if err != nil {
		return nil, err
	}
	s := &PostgresServer{directory: directory, binDirectory: binDirectory}
	if err := s.assignUnprivilegedOwner(); err != nil {
		return nil, err
	}
	const watchdogScript = `read -r _; "$0" stop -s -m immediate; cd / && rm -rf "$1"`
	s.watchdog = s.buildCommand("/bin/sh", "-c", watchdogScript, filepath.Join(s.binDirectory, "pg_ctl"), s.directory)
	s.watchdogStdin, err = s.watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := s.watchdog.Start(); err != nil {
		return nil, err
	}
	if err := s.initializeCluster(settings); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.directory, "log"))
		s.stopServer()
		return nil, fmt.Errorf("%w\n%s", err, log)
	}
	return s, nil
}

// assignUnprivilegedOwner makes the server run as the user nobody if the tests run as root.
func (s *PostgresServer) assignUnprivilegedOwner() error {
	if os.Getuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(s.directory, uid, gid)
}

// initializeCluster creates the data directory, starts the server and creates the user convoy.
func (s *PostgresServer) initializeCluster(settings []string) error {
	if _, err := s.runProgram("initdb", "--no-sync", "--username=admin", "--encoding=UTF8", "--locale=C", "--auth=trust"); err != nil {
		return err
	}
	defaults := []string{
		"listen_addresses = ''",
		"unix_socket_directories = '" + s.directory + "'",
		"max_connections = 300",
		"password_encryption = md5",
		"deadlock_timeout = 100ms",
	}
	for name, text := range map[string]string{
		"postgresql.auto.conf": strings.Join(append(defaults, settings...), "\n"),
		"pg_hba.conf":          "local all admin trust\nlocal all all md5",
	} {
		if err := os.WriteFile(filepath.Join(s.directory, "data", name), []byte(text+"\n"), 0o600); err != nil {
			return err
		}
	}
	if _, err := s.runProgram("pg_ctl", "start", "--log=log"); err != nil {
		return err
	}
	_, err := s.runSQL("postgres", "CREATE USER convoy PASSWORD '"+Password+"'")
	return err
}

func (s *PostgresServer) stopServer() {
	_ = s.watchdogStdin.Close()
	_ = s.watchdog.Wait()
}

func (s *PostgresServer) buildCommand(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = s.directory
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner, Setsid: true}
	cmd.Env = []string{
		"PATH=/usr/bin:/bin",
		"LC_ALL=C",
		"PGDATA=" + filepath.Join(s.directory, "data"),
		"PGHOST=" + s.directory,
		"PGUSER=admin",
	}
	return cmd
}

func (s *PostgresServer) runProgram(program string, args ...string) (string, error) {
	out, err := s.buildCommand(filepath.Join(s.binDirectory, program), args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return string(bytes.TrimSpace(out)), nil
}

func (s *PostgresServer) runSQL(database, statement string) (string, error) {
	return s.runProgram("psql", "-XAtq", "--dbname="+database, "--command="+statement)
}

// ExecSQL runs statement as the administrator in the database that url names, and returns its rows.
func (s *PostgresServer) ExecSQL(t testing.TB, url, statement string) string {
	t.Helper()
	path, _, _ := strings.Cut(url, "?")
	rows, err := s.runSQL(filepath.Base(path), statement)
	requireNoError(t, err)
	return rows
}

// NewDatabase returns the URL of a new, empty database. Its owner has a password, and no privileges.
func (s *PostgresServer) NewDatabase(t testing.TB) string {
	t.Helper()
	url, err := s.createDatabase()
	requireNoError(t, err)
	return url
}

func (s *PostgresServer) createDatabase() (url string, err error) {
	name := fmt.Sprint("test", s.databaseCount.Add(1))
	_, err = s.runSQL("postgres", "CREATE DATABASE "+name+" OWNER convoy")
	return "postgres://convoy:" + Password + "@/" + name + "?host=" + s.directory, err
}

// CrashAndRestart stops the server without flushing, as a crash would, and starts it again.
func (s *PostgresServer) CrashAndRestart() error {
	_, err := s.runProgram("pg_ctl", "restart", "--mode=immediate", "--log=log")
	return err
}
