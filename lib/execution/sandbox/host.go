package sandbox

// This file lists the paths of the host that every sandbox hides or shows.

import (
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"convoy/lib/config"
	"convoy/lib/record"
)

// homePaths are the toolchains and settings in the home directory. None of them holds credentials by default.
var homePaths = []string{
	".asdf", ".bun", ".cargo/bin", ".deno", ".ghcup", ".local/bin", ".local/lib", ".local/share/fnm", ".local/share/mise",
	".local/share/pipx", ".local/share/pnpm", ".local/share/uv/python", ".local/share/uv/tools", ".nix-profile", ".nvm", ".pyenv",
	".rbenv", ".rustup", ".sdkman", ".tool-versions", ".volta", "anaconda3", "go/bin", "miniconda3", "miniforge3", "sdk",
	".gitconfig", ".gitignore", ".gitignore_global",
}

// configPaths are the settings in XDG_CONFIG_HOME.
var configPaths = []string{"git/attributes", "git/config", "git/ignore", "go/env", "mise"}

// toolchainVariables name further paths to show.
var toolchainVariables = []string{
	"CONDA_PREFIX", "GIT_CONFIG_GLOBAL", "GOROOT", "JAVA_HOME", "NODE_EXTRA_CA_CERTS", "NVM_DIR", "PYENV_ROOT", "RUSTUP_HOME",
	"SSL_CERT_FILE", "VIRTUAL_ENV",
}

// hiddenVariables name the paths that hold keys, logins or sockets, and may be outside the home directory.
var hiddenVariables = []string{
	"AWS_SHARED_CREDENTIALS_FILE", "DOCKER_CONFIG", "GH_CONFIG_DIR", "GNUPGHOME", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG",
	"NETRC", "PGHOST", "PGPASSFILE", "SSH_AUTH_SOCK", "TMPDIR", "TMUX_TMPDIR", "XAUTHORITY",
	"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "XDG_STATE_HOME",
}

// GetHomeDir returns the home directory of this process.
func GetHomeDir() string { return os.Getenv("HOME") }

// GetXDGDir returns the directory in the XDG variable called name, or else defaultDir in the home directory.
func GetXDGDir(getenv func(string) string, name, defaultDir string) string {
	if dir := getenv(name); filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(getenv("HOME"), defaultDir)
}

// ListHostMounts returns the mounts of every sandbox, for a process whose PATH is searchPath. They
// include implied, which have no effect on a path that every sandbox hides.
func ListHostMounts(searchPath string, implied []Mount) []Mount {
	mounts := slices.Concat(
		NewMounts(Visible, "/etc/resolv.conf", "/run/current-system", getGoModuleCache()),
		NewMountsIn(GetHomeDir(), Visible, homePaths...),
		NewMountsIn(GetXDGDir(os.Getenv, "XDG_CONFIG_HOME", ".config"), Visible, configPaths...),
	)
	for _, dir := range filepath.SplitList(searchPath) {
		mounts = append(mounts, Mount{Path: dir, Access: Visible})
		if filepath.Base(dir) == "bin" {
			mounts = append(mounts, NewMountsIn(filepath.Dir(dir), Visible, "lib", "libexec", "pyvenv.cfg")...)
		}
	}
	for _, name := range toolchainVariables {
		mounts = append(mounts, Mount{Path: os.Getenv(name), Access: Visible})
	}
	mounts = append(mounts, implied...)
	for _, name := range hiddenVariables {
		mounts = append(mounts, Mount{Path: os.Getenv(name), Access: Hidden})
	}
	if account, err := user.Current(); err == nil {
		mounts = append(mounts, Mount{Path: account.HomeDir, Access: Hidden})
	}
	return slices.Concat(mounts, NewMounts(Hidden, config.StateDir()), NewMounts(Private, "/run", "/tmp", "/var/tmp", GetHomeDir()))
}

// ListExecutableMounts returns the mounts that show the program at path, and its npm packages, if any.
func ListExecutableMounts(path string) []Mount {
	mounts := NewMounts(Visible, path)
	resolved, _ := resolvePath(path)
	if prefix, _, found := strings.Cut(resolved, "/node_modules/"); found {
		mounts = append(mounts, Mount{Path: prefix + "/node_modules", Access: Visible})
	}
	return mounts
}

// ListDatabaseMounts returns the mounts that hide the database called name: its files, or its server's socket.
func ListDatabaseMounts(name string) []Mount {
	if record.IsDatabaseURL(name) {
		address, err := url.Parse(name)
		if err != nil {
			return nil
		}
		return NewMounts(Hidden, address.Query().Get("host"), address.Query().Get("passfile"), address.Query().Get("sslkey"))
	}
	path, _ := filepath.Abs(config.ExpandHome(name))
	path, _ = resolvePath(path)
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return nil
	}
	return NewMounts(Reserved, path, path+"-wal", path+"-shm", path+"-journal")
}

// NewUserMounts returns the mounts for the paths that a user has named, which may begin with ~.
func NewUserMounts(readablePaths, writablePaths []string) []Mount {
	mounts := append(NewMounts(ReadOnly, readablePaths...), NewMounts(Writable, writablePaths...)...)
	for index := range mounts {
		mounts[index].Path = config.ExpandHome(mounts[index].Path)
	}
	return mounts
}
