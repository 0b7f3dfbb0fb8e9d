//! Known faults of emulators, which make correct programs crash.

/// Exits with [`FOUND`] if the main thread has another's `%gs` base after a signal handler.
pub const GS_PROBE: &str = r#"#include <pthread.h>
#include <signal.h>
#include <unistd.h>
static void handle(int number) { (void)number; }
static void *idle(void *nothing) { return nothing; }
static unsigned self(void) {
    unsigned address;
    __asm__ volatile("movl %%gs:0, %0" : "=r"(address));
    return address;
}
int main(void) {
    pthread_t thread;
    unsigned before = self();
    signal(SIGUSR1, handle);
    if (pthread_create(&thread, 0, idle, 0) || pthread_join(thread, 0)) return 1;
    raise(SIGUSR1);
    _exit(self() == before ? 0 : 42);
}
"#;

pub const FOUND: i32 = 42;

pub const GS_FAULT: &str = "this worker's qemu-i386 gives the main thread another thread's %gs base when it returns \
    from a signal handler, so a correct program with threads and signals can crash; use QEMU 10.0 or later";
