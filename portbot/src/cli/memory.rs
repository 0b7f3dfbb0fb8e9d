//! Has the allocator give large buffers back to the system.

/// Once glibc has freed a large buffer, it takes the next ones from each thread's own heap, and keeps that memory. Every
/// thread that handles a large upload would then hold on to its peak. Fixed thresholds turn that off.
#[expect(unsafe_code, reason = "`mallopt` has no safe wrapper")]
#[cfg(target_env = "gnu")]
pub fn return_large_buffers() {
    for threshold in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: it takes no pointer, and only sets a number that later allocations read.
        unsafe { libc::mallopt(threshold, 4 << 20) };
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn return_large_buffers() {}
