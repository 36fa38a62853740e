# Completion for @COMMAND@, which computes the candidates itself.

function __convoy_words
    set -l words (commandline -opc)
    set -l token (commandline -ct)
    set -l typed (string unescape -- "$token")
    set -l program (string replace -r '^~' -- $HOME $words[1])
    set -l reply ($program --complete $words[2..] "$typed" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]*=' "$token")
    set -l path (string replace -r -- '^--[^=]*=' '' "$token")
    switch "$reply[1]"
        case files
            string join \n -- "$flag"(__fish_complete_path "$path")
        case dirs
            string join \n -- "$flag"(__fish_complete_directories "$path")
        case words
            string join \n -- $reply[2..]
    end
end

complete -c @COMMAND@ -f -a '(__convoy_words)'
