package workflow

import "golang.org/x/sys/unix"

// ioctlFIONREAD is the ioctl that returns how many bytes can be read without blocking.
const ioctlFIONREAD = unix.TIOCINQ
