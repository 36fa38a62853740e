package record

// CodeCheckLock is the code of the notice that a check is waiting for its Settings.CheckLock.
const CodeCheckLock = "check-lock"
