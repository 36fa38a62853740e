// Package config reads the user's profiles and runtime definitions, and parses the option
// values that flags, profiles and JSONL input share. It never reads configuration from the
// working directory, because a cloned repository must not control what is executed.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"convoy/lib/exitcode"
)

const byteOrderMark = "\ufeff"

// Flags select a config file and a profile in it.
type Flags struct {
	Config  string `env:"CONVOY_CONFIG" placeholder:"FILE" help:"Config file (default: ~/.config/convoy/config.toml)."`
	Profile string `placeholder:"NAME" help:"Profile to use from the config file ($CONVOY_PROFILE)."`
}

// DBFlags are the flags of every command that opens the database.
type DBFlags struct {
	DB string `env:"CONVOY_DB" placeholder:"FILE" help:"Database file or postgres:// URL (default: ~/.local/state/convoy/convoy.db)."`
	Flags
}

// FormatArgs returns the command-line arguments that pass f to another command.
func (f Flags) FormatArgs() []string {
	var args []string
	if f.Config != "" {
		args = append(args, "--config", f.Config)
	}
	if f.Profile != "" {
		args = append(args, "--profile", f.Profile)
	}
	return args
}

// A Profile is a [profiles.NAME] table, which holds default values for flags.
type Profile struct {
	Options
	DB     string `toml:"db"`
	URL    string `toml:"url"` // the server that convoy-connect uses
	APIKey string `toml:"api_key"`
}

// Config is the content of the config file, and the profile that is selected from it.
type Config struct {
	DefaultProfile string             `toml:"default_profile"`
	Profiles       map[string]Profile `toml:"profiles"`
	Runtimes       map[string]Runtime `toml:"runtimes"`

	Path               string  `toml:"-"`
	Profile            Profile `toml:"-"` // the selected profile; zero if there is none
	HasProfileFlag     bool    `toml:"-"` // the profile was selected with --profile
	EnvironmentOptions Options `toml:"-"` // the options from CONVOY_* environment variables, which override the profile's
}

// Load reads the config file and selects a profile. A missing file is an error only if f.Config names it.
func (f Flags) Load() (*Config, error) {
	defaultPath := filepath.Join(getXDGDir("XDG_CONFIG_HOME", "~/.config"), "config.toml")
	c := &Config{Path: cmp.Or(f.Config, defaultPath)}
	data, err := os.ReadFile(c.Path)
	if err != nil && (f.Config != "" || !errors.Is(err, fs.ErrNotExist)) {
		return nil, exitcode.Usage.Errorf("config: %w", err)
	}
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if len(data) > 0 {
		if err := DecodeTOML(c.Path, data, c); err != nil {
			return nil, err
		}
		if err := c.validateConfig(keyLocation{path: c.Path, data: data}); err != nil {
			return nil, err
		}
	}
	c.HasProfileFlag = f.Profile != ""
	c.EnvironmentOptions, err = readEnvironmentOptions()
	profileErr := c.selectProfile(cmp.Or(f.Profile, os.Getenv("CONVOY_PROFILE")))
	return c, cmp.Or(err, profileErr)
}

// DecodeTOML decodes data, the content of the file at path, into the struct target. An error
// names the line and, for an unknown key, the most similar valid key.
func DecodeTOML[T any](path string, data []byte, target *T) error {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(target); err != nil {
		return keyLocation{path: path, data: data}.translateDecodeError(err, reflect.TypeFor[T]())
	}
	return nil
}

// selectProfile sets c.Profile to the profile called name. If name is empty, it uses the
// profile for the working directory, or else default_profile.
func (c *Config) selectProfile(name string) error {
	name = cmp.Or(name, c.findProfileForWorkDir(), c.DefaultProfile)
	if name == "" {
		return nil
	}
	profile, ok := c.Profiles[name]
	if !ok {
		return exitcode.Usage.Errorf("no profile %q in %s", name, c.Path).
			Hintf("%s", SuggestName(name, slices.Sorted(maps.Keys(c.Profiles))))
	}
	c.Profile = profile
	return nil
}

// findProfileForWorkDir returns the name of the profile with the longest cwd that contains
// the working directory, or "" if there is none.
func (c *Config) findProfileForWorkDir() string {
	var bestName string
	var bestLength int
	for _, name := range slices.Sorted(maps.Keys(c.Profiles)) {
		dir := c.Profiles[name].Cwd
		if dir == "" || !containsWorkDir(dir) {
			continue
		}
		if length := len(resolvePath(dir)); length > bestLength {
			bestName = name
			bestLength = length
		}
	}
	return bestName
}

// ProfileDir returns the selected profile's cwd. It returns "" if that contains the working
// directory, which the caller should then use unchanged.
func (c *Config) ProfileDir() string {
	if dir := c.Profile.Cwd; dir != "" && !containsWorkDir(dir) {
		return dir
	}
	return ""
}

// ResolveDatabase returns the database to use: dbFlag (the value of --db), the profile's, or the default.
func (c *Config) ResolveDatabase(dbFlag string) string {
	return cmp.Or(dbFlag, c.Profile.DB, filepath.Join(StateDir(), "convoy.db"))
}
