// Preloaded into a server, this makes each sync take 2 ms longer, as on a cloud disk.
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int file) {
  usleep(2000);
  return syscall(SYS_fsync, file);
}

int fdatasync(int file) {
  usleep(2000);
  return syscall(SYS_fdatasync, file);
}
