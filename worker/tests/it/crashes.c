// Crashes or hangs in the way that its argument names.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int enter(void *code) {
#ifdef __powerpc64__
  void *volatile descriptor[3] = {code};
  return ((int (*)(void))descriptor)();
#else
  return ((int (*)(void))code)();
#endif
}

static void generate(void) {
#ifdef __powerpc64__
  unsigned code[] = {0x3860002a, 0x38800000, 0xe8640008, 0x4e800020};
#else
  unsigned char code[] = {0x55, 0x89, 0xe5, 0xb8, 42, 0, 0, 0, 0xf2, 0x0f, 0x2c, 0xc0, 0x5d, 0xc3};
#endif
  void *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  enter(memcpy(page, code, sizeof code));
}

static void *spin(void *nothing) {
  for (;;) {}
}

static void nap(void) {
  for (;;) pause();
}

static void store(void) { *(volatile int *)8 = 1; }

static void verify(int frames) { assert(frames == 7); }

int main(int count, char **words) {
  pthread_t thread;
  if (!strcmp(words[1], "generated")) generate();
  if (!strncmp(words[1], "store", 5)) store();
  if (!strcmp(words[1], "assert")) verify(count);
  if (!strcmp(words[1], "hang") && !pthread_create(&thread, 0, spin, 0)) nap();
}
