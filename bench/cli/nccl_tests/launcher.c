// Each of nccl-tests' names is a copy of this program, which becomes busgauge under that name. A link would
// not do: some callers, such as DCGM, resolve it first, and wheels cannot hold one.

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { bad_input = 2 };

int main(int argc, char** argv) {
  static const char* const places[] = {"../busgauge", BUSGAUGE_INSTALLED_PROGRAM};  // as built, as installed
  char self[PATH_MAX] = "";
  if (argc < 1 || readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
    perror("busgauge: cannot read /proc/self/exe");
    return bad_input;
  }
  const int folder = (int)(strrchr(self, '/') - self);
  argv[0] = self;

  for (size_t i = 0; i < sizeof places / sizeof places[0]; ++i) {
    char program[2 * PATH_MAX];
    snprintf(program, sizeof program, "%.*s/%s", folder, self, places[i]);
    execv(program, argv);
    if (errno != ENOENT) break;
  }
  fprintf(
      stderr,
      "%s: cannot start %.*s/%s: %s. A stand-in must stay in the folder that it was installed in; to have "
      "it elsewhere, make a link to it\n",
      self + folder + 1, folder, self, BUSGAUGE_INSTALLED_PROGRAM, strerror(errno));
  return bad_input;
}
