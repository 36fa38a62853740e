package workflow

// ioctlFIONREAD is the ioctl that returns how many bytes can be read without blocking.
const ioctlFIONREAD = 0x4004667f
