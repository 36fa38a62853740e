// Package definition reads, validates and deploys agent definitions: instructions, settings,
// tools and schedules. A definition is stored only if Parse accepts it.
package definition

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"convoy/lib/agent/tool"
	"convoy/lib/config"
	"convoy/lib/exitcode"
)

// The defaults for the keys of agent.toml.
const (
	defaultModel         = "anthropic/claude-sonnet-5" // Vercel's AI Gateway and OpenRouter both use this name.
	defaultContextWindow = 128_000
	defaultMaxReplies    = 200
	defaultYieldAfter    = 2 * time.Minute
	defaultToolTimeout   = 10 * time.Minute
)

const defaultInstructions = "You are a helpful assistant with a notepad that your team shares. Keep your answers short."

// namePattern matches the tool names that model providers accept. It also applies to agents and schedules.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

const nameHint = "a name has up to 64 letters, digits, _ and -"

// declarationPathPattern matches the path of a tool declaration, and captures the tool's name.
var declarationPathPattern = regexp.MustCompile(`^` + ToolsDir + `([^/]+)\.json$`)

// Settings are the keys of agent.toml.
type Settings struct {
	Model          string          `toml:"model,omitempty"`
	Tools          []string        `toml:"tools"` // nil enables all tools
	Approve        []string        `toml:"approve,omitempty"`
	AllowAddresses []string        `toml:"allow_addresses,omitempty"`
	ContextWindow  int             `toml:"context_window,omitzero"` // in tokens
	MaxReplies     int             `toml:"max_replies,omitzero"`    // per message
	YieldAfter     config.Duration `toml:"yield_after,omitzero"`
	ToolTimeout    config.Duration `toml:"tool_timeout,omitzero"`
}

// A Definition is a validated agent definition, with defaults applied.
type Definition struct {
	Settings
	Name             string // empty for the default agent
	Version          int
	Instructions     string
	DeclaredTools    map[string]tool.Declaration // every executable in ToolsDir, enabled or not
	AllowedAddresses []netip.Prefix              // parsed from AllowAddresses
	Files            Files
}

// Default returns the agent for a message without --agent. It has the built-in tools and no schedules.
func Default() *Definition {
	d, err := Parse(Files{InstructionsFile: []byte(defaultInstructions)})
	if err != nil {
		panic(err)
	}
	return d
}

// Parse validates files and returns the definition that they describe.
func Parse(files Files) (*Definition, error) {
	d := &Definition{
		Instructions:  strings.TrimSpace(normalizeText(files[InstructionsFile])),
		DeclaredTools: map[string]tool.Declaration{},
		Files:         files,
	}
	if d.Instructions == "" || strings.ContainsRune(d.Instructions, 0) {
		return nil, exitcode.Usage.Errorf("%s is empty, or not in UTF-8", InstructionsFile).
			Hintf("describe the agent's task in that file")
	}
	totalBytes := 0
	for _, path := range slices.Sorted(maps.Keys(files)) {
		totalBytes += len(files[path])
		if totalBytes > maxTotalBytes || len(files) > maxFileCount {
			return nil, exitcode.Usage.Errorf("%w", errTooLarge)
		}
		if !isDefinitionPath(path) {
			return nil, exitcode.Usage.Errorf("%q is not a valid path in an agent definition", path)
		}
		if err := d.addToolDeclaration(path); err != nil {
			return nil, err
		}
	}
	if err := config.DecodeTOML(SettingsFile, files[SettingsFile], &d.Settings); err != nil {
		return nil, err
	}
	return d, d.resolveSettings()
}

// addToolDeclaration adds the file at path to DeclaredTools. It ignores a path that is not a tool declaration.
func (d *Definition) addToolDeclaration(path string) error {
	match := declarationPathPattern.FindStringSubmatch(path)
	if match == nil {
		return nil
	}
	name := match[1]
	switch {
	case !namePattern.MatchString(name):
		return exitcode.Usage.Errorf("%s: invalid tool name %q", path, name).Hintf(nameHint)
	case slices.Contains(tool.ListBuiltinNames(), name):
		return exitcode.Usage.Errorf("%s: %s is a built-in tool", path, name).Hintf("rename your tool")
	case len(d.Files[ToolsDir+name]) == 0:
		return exitcode.Usage.Errorf("%s declares a tool, but there is no program %s", path, ToolsDir+name).
			Hintf("give the program that name, with no extension; keep other JSON files in a subdirectory of %s", ToolsDir)
	}
	declaration, err := tool.ParseDeclaration([]byte(normalizeText(d.Files[path])))
	if err != nil {
		return exitcode.Usage.Errorf("%s: %w", path, err).Hintf(`the format is {"description": TEXT, "parameters": SCHEMA}`)
	}
	d.DeclaredTools[name] = declaration
	return nil
}

// resolveSettings validates d.Settings and applies the defaults.
func (d *Definition) resolveSettings() error {
	knownTools := append(tool.ListBuiltinNames(), slices.Sorted(maps.Keys(d.DeclaredTools))...)
	for _, name := range slices.Concat(d.Tools, d.Approve) {
		if !slices.Contains(knownTools, name) {
			return exitcode.Usage.Errorf("%s: no tool %q is built in or declared in %s%s.json", SettingsFile, name, ToolsDir, name).
				Hintf("%s", config.SuggestName(name, knownTools))
		}
	}
	if d.Tools == nil {
		d.Tools = knownTools
	}
	for _, text := range d.AllowAddresses {
		prefix, err := parseAddressRange(text)
		if err != nil {
			return exitcode.Usage.Errorf("%s: allow_addresses: %q is not an address or range such as 10.0.0.0/8", SettingsFile, text)
		}
		d.AllowedAddresses = append(d.AllowedAddresses, prefix)
	}
	if d.ContextWindow < 0 {
		return exitcode.Usage.Errorf("%s: invalid context_window value %d: must be at least 1", SettingsFile, d.ContextWindow)
	}
	if d.MaxReplies < 0 {
		return exitcode.Usage.Errorf("%s: invalid max_replies value %d: must be at least 1", SettingsFile, d.MaxReplies)
	}
	d.Model = cmp.Or(d.Model, defaultModel)
	d.ContextWindow = cmp.Or(d.ContextWindow, defaultContextWindow)
	d.MaxReplies = cmp.Or(d.MaxReplies, defaultMaxReplies)
	d.YieldAfter.Duration = cmp.Or(d.YieldAfter.Duration, defaultYieldAfter)
	d.ToolTimeout.Duration = cmp.Or(d.ToolTimeout.Duration, defaultToolTimeout)
	return nil
}

// parseAddressRange parses a CIDR prefix or a single IP address.
func parseAddressRange(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	return netip.ParsePrefix(text)
}

// NeedsApproval reports whether every call of the named tool requires approval.
func (d *Definition) NeedsApproval(name string) bool {
	return name == tool.ClearNotes || slices.Contains(d.Approve, name)
}
