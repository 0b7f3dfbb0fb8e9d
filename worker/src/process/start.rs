//! The system calls that a child makes between `fork` and `exec`, and the worker's end of its seccomp filters.
//! All of the worker's `unsafe` code is here.
#![expect(unsafe_code, reason = "only the new process can make these calls, and no safe wrapper has most of them")]

use std::ffi::CStr;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Linux's default stack size, and its default hard limit on open files. A step may raise either.
const FIXED_LIMITS: [(Resource, u64); 2] = [(Resource::Stack, 8 << 20), (Resource::Nofile, 4096)];
const LIFTED_LIMITS: [Resource; 5] = [Resource::As, Resource::Cpu, Resource::Data, Resource::Fsize, Resource::Nproc];

/// `action` runs between `fork` and `exec`, so it must neither allocate nor lock.
fn before_exec(command: &mut Command, action: impl FnMut() -> io::Result<()> + Send + Sync + 'static) {
    // SAFETY: each action in this file makes plain system calls on data that was prepared before the fork.
    unsafe { command.pre_exec(action) };
}

fn checked(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn write(path: &CStr, text: &[u8]) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    Ok(rustix::io::write(file, text).map(drop)?)
}

/// A command that runs under `supervise.sh`. Add the program as its first argument.
pub fn supervised() -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", include_str!("supervise.sh"), "sh"]);
    before_exec(&mut command, || {
        rustix::process::setsid()?;
        reset_inherited_state();
        Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
    });
    command
}

/// Resets the umask, limits, signals and open files, so that results do not depend on how the worker was started.
/// Errors are ignored, since an old kernel lacks some of these calls.
fn reset_inherited_state() {
    rustix::process::umask(Mode::from_raw_mode(0o022));
    for (resource, value) in FIXED_LIMITS {
        let hard = getrlimit(resource).maximum;
        let set = |maximum: Option<u64>| {
            setrlimit(resource, Rlimit { current: Some(maximum.map_or(value, |most| most.min(value))), maximum })
        };
        _ = set(hard.map(|hard| hard.max(value))).or_else(|_| set(hard));
    }
    for resource in LIFTED_LIMITS {
        let maximum = getrlimit(resource).maximum;
        _ = setrlimit(resource, Rlimit { current: maximum, maximum });
    }
    set_core_limit(0);
    let default_action = [0u64; 8];
    let mask_bytes = (libc::SIGRTMAX() as usize + 1) / 8;
    // SAFETY: zeros are the default action and an empty set of signals, and the other calls take no pointer.
    unsafe {
        for signal in 1..=libc::SIGRTMAX() {
            // Use the raw system call: glibc's `sigaction` rejects two signals that its `posix_spawn` leaves ignored.
            libc::syscall(libc::SYS_rt_sigaction, signal, default_action.as_ptr(), null::<u64>(), mask_bytes);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        // The low byte says whether the system is 32-bit. The rest are flags, such as that of `setarch -R`.
        libc::personality((libc::personality(0xffff_ffff) & 0xff) as libc::c_ulong);
        libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC);
    }
}

/// Sets only the soft limit, so that a step may raise it.
fn set_core_limit(bytes: u64) {
    let maximum = getrlimit(Resource::Core).maximum;
    _ = setrlimit(Resource::Core, Rlimit { current: Some(bytes.min(maximum.unwrap_or(u64::MAX))), maximum });
}

/// Lets each process of a [`supervised`] command write a core of up to `bytes`.
pub fn allow_cores(command: &mut Command, bytes: u64) {
    before_exec(command, move || {
        set_core_limit(bytes);
        Ok(())
    });
}

/// Gives the command `file` as its descriptor `number`.
pub fn pass_as(command: &mut Command, file: OwnedFd, number: i32) {
    before_exec(command, move || {
        // SAFETY: nothing in the new process goes on to use the descriptor that this replaces.
        unsafe {
            checked(libc::dup2(file.as_raw_fd(), number)).and_then(|()| checked(libc::fcntl(number, libc::F_SETFD, 0)))
        }
    });
}

/// `processes` is the `cgroup.procs` of a cgroup.
pub fn join_cgroup(command: &mut Command, processes: OwnedFd) {
    before_exec(command, move || Ok(rustix::io::write(&processes, b"0").map(drop)?));
}

/// Makes the command root of a new user namespace, whose own `binfmt_misc` has one rule. It needs Linux 6.7.
pub fn register_binfmt(command: &mut Command, rule: String) {
    let user = format!("0 {} 1", rustix::process::geteuid().as_raw());
    let group = format!("0 {} 1", rustix::process::getegid().as_raw());
    before_exec(command, move || {
        // SAFETY: the new process has one thread, so no other shares what it gives up.
        checked(unsafe { libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS) })?;
        write(c"/proc/self/setgroups", b"deny")?;
        write(c"/proc/self/uid_map", user.as_bytes())?;
        write(c"/proc/self/gid_map", group.as_bytes())?;
        let kind = c"binfmt_misc".as_ptr();
        let place = c"/proc/sys/fs/binfmt_misc".as_ptr();
        // SAFETY: the strings are static and end in NUL, and this file system takes no data.
        checked(unsafe { libc::mount(kind, place, kind, 0, null()) })?;
        write(c"/proc/sys/fs/binfmt_misc/register", rule.as_bytes())
    });
}

fn instruction(code: u32, k: u32, skip_if_true: usize) -> libc::sock_filter {
    libc::sock_filter { code: code as u16, jt: skip_if_true as u8, jf: 0, k }
}

/// A seccomp filter that takes `action` if the call's field at `offset` has one of `values`, and else allows it.
fn filter(offset: usize, values: &[u32], action: u32) -> Vec<libc::sock_filter> {
    let load = instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0);
    let compare = |(index, value): (usize, &u32)| {
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, *value, values.len() - index)
    };
    let endings = [libc::SECCOMP_RET_ALLOW, action].map(|it| instruction(libc::BPF_RET | libc::BPF_K, it, 0));
    [load].into_iter().chain(values.iter().enumerate().map(compare)).chain(endings).collect()
}

/// Returns the listener's descriptor, if `flags` ask for one.
fn install(filter: &mut [libc::sock_filter], flags: libc::c_ulong) -> io::Result<libc::c_int> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let on: libc::c_ulong = 1;
    let unused: libc::c_ulong = 0;
    // SAFETY: `program` and its filter outlive the call, which copies them.
    let result = unsafe {
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused))?;
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) as libc::c_int
    };
    checked(result).map(|()| result)
}

/// Has the kernel kill, with SIGSYS, any process that makes a system call as this `AUDIT_ARCH_*`.
pub fn forbid_architecture(command: &mut Command, audit_arch: u32) {
    let mut filter = filter(offset_of!(libc::seccomp_data, arch), &[audit_arch], libc::SECCOMP_RET_KILL_PROCESS);
    before_exec(command, move || install(&mut filter, 0).map(drop));
}

/// Makes each `execve` wait for [`answer_exec`], on a listener that the command sends over `socket`.
/// Without a socket, the command fails to start.
pub fn send_listener(command: &mut Command, socket: Result<UnixStream, Errno>) {
    let numbers = [libc::SYS_execve as u32, libc::SYS_execveat as u32];
    let mut filter = filter(offset_of!(libc::seccomp_data, nr), &numbers, libc::SECCOMP_RET_USER_NOTIF);
    before_exec(command, move || {
        let socket = socket.as_ref().map_err(|error| *error)?;
        let listener = install(&mut filter, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)?;
        // SAFETY: the call has just made this descriptor.
        let listener = unsafe { OwnedFd::from_raw_fd(listener) };
        let listeners = [listener.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&listeners));
        Ok(sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()).map(drop)?)
    });
}

pub fn receive_listener(socket: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC))?;
    let listener = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    listener.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

/// Takes the next `execve` from `listener`, and lets it go ahead unless `refuses` is true of its process's id.
pub fn answer_exec(listener: BorrowedFd, refuses: fn(u32) -> bool) -> Result<(), Errno> {
    let listener = listener.as_raw_fd();
    let as_errno = |result| checked(result).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO));
    // SAFETY: the structure holds only integers.
    let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: the request fills in a structure of this type.
    retry_on_intr(|| as_errno(unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }))?;
    let (error, flags) =
        if refuses(call.pid) { (-libc::ENOEXEC, 0) } else { (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32) };
    let answer = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
    // SAFETY: the request reads a structure of this type.
    retry_on_intr(|| as_errno(unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) }))
}
