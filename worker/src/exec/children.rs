//! Keeps the programs that a test starts on the target's CPU.
//!
//! QEMU passes `execve` to the kernel, which runs an i386 program on an x86-64 machine itself, with SSE2 and all.
//! So the sandbox gets a `binfmt_misc` of its own, which sends the target's programs back to the emulator.
//! Where there can be none, such a program is killed. That rule cannot tell a target of the machine's own architecture
//! from `sh`, so there the emulator may start no program at all.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use portbot_model::config::Target;

use crate::process::{CAN_INTERCEPT, intercept_execs, start};
use crate::programs::{find_program, program_of, quoted, script_text};

/// The path, inside the sandbox, of the script that runs the emulator.
pub const INTERPRETER: &str = "/.emulator";

/// What an ELF header says of the machine: its class (1 for 32 bits), its byte order (1 for little-endian), its number.
#[derive(Clone, Copy)]
struct Machine(u8, u8, u16);

/// Keyed by what follows `qemu-` in the emulator's name.
const MACHINES: &[(&str, Machine)] = &[
    ("aarch64", Machine(2, 1, 183)),
    ("aarch64_be", Machine(2, 2, 183)),
    ("alpha", Machine(2, 1, 0x9026)),
    ("arm", Machine(1, 1, 40)),
    ("armeb", Machine(1, 2, 40)),
    ("hppa", Machine(1, 2, 15)),
    ("i386", Machine(1, 1, 3)),
    ("loongarch64", Machine(2, 1, 258)),
    ("m68k", Machine(1, 2, 4)),
    ("mips", Machine(1, 2, 8)),
    ("mips64", Machine(2, 2, 8)),
    ("mips64el", Machine(2, 1, 8)),
    ("mipsel", Machine(1, 1, 8)),
    ("ppc", Machine(1, 2, 20)),
    ("ppc64", Machine(2, 2, 21)),
    ("ppc64le", Machine(2, 1, 21)),
    ("riscv32", Machine(1, 1, 243)),
    ("riscv64", Machine(2, 1, 243)),
    ("s390x", Machine(2, 2, 22)),
    ("sh4", Machine(1, 1, 42)),
    ("sparc", Machine(1, 2, 2)),
    ("sparc64", Machine(2, 2, 43)),
    ("x86_64", Machine(2, 1, 62)),
];

/// The start of a native program's ELF header.
static OWN_HEADER: LazyLock<[u8; 20]> = LazyLock::new(|| {
    let mut header = [0; 20];
    _ = File::open("/bin/sh").and_then(|mut sh| sh.read_exact(&mut header));
    header
});

static SANDBOX_HAS_BINFMT: LazyLock<bool> = LazyLock::new(|| {
    let mut bwrap = Command::new("bwrap");
    start::register_binfmt(&mut bwrap, ":probe:E::probe::/bin/false:".to_owned());
    bwrap.args(["--unshare-user", "--ro-bind", "/", "/", "true"]).output().is_ok_and(|it| it.status.success())
});

impl Machine {
    /// The machine of the first QEMU that a command line or a script mentions.
    fn named_in(text: &str) -> Option<Self> {
        let name_at = |rest: &str| {
            let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
            MACHINES.iter().find(|(known, _)| *known == name).map(|&(_, machine)| machine)
        };
        text.lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .flat_map(|it| it.split("qemu-").skip(1))
            .find_map(name_at)
    }

    /// Bytes 4, 5, 18 and 19 of the header.
    fn bytes(self) -> [u8; 4] {
        let Self(class, order, number) = self;
        let [first, second] = if order == 1 { number.to_le_bytes() } else { number.to_be_bytes() };
        [class, order, first, second]
    }

    fn is_own(self) -> bool {
        self.bytes() == [4, 5, 18, 19].map(|offset| OWN_HEADER[offset])
    }

    /// The flag `P` passes the interpreter the program's path and then all of its arguments, including `argv[0]`.
    fn binfmt_rule(self) -> String {
        let spell = |elf: [u8; 4], [class, order, first, second]: [u8; 4]| -> String {
            let header = elf.into_iter().chain([class, order]).chain([0; 12]).chain([first, second]);
            header.map(|byte| format!("\\x{byte:02x}")).collect()
        };
        format!(":target:M::{}:{}:{INTERPRETER}:P", spell(*b"\x7fELF", self.bytes()), spell([0xff; 4], [0xff; 4]))
    }
}

/// A target's `$EMULATOR` on this machine. A built-in target of its own architecture asks for no particular CPU, and
/// so needs none.
pub fn emulator_of(target: &Target) -> &str {
    let is_usual = target.remote.is_none()
        && Target::built_in(&target.arch).is_some_and(|usual| usual.emulator == target.emulator)
        && !target.env.contains_key("QEMU_CPU");
    if is_usual && Machine::named_in(&target.emulator).is_some_and(Machine::is_own) { "" } else { &target.emulator }
}

fn is_qemu(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"qemu-"))
}

/// Either the file or the name that it was started by may be the one that says QEMU.
pub fn runs_qemu(process: u32) -> bool {
    let file = std::fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
    let line = std::fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    let name = String::from_utf8_lossy(line.split(|&byte| byte == 0).next().unwrap_or_default());
    is_qemu(&file) || is_qemu(Path::new(&*name))
}

/// What happens when an emulated program starts another program for the target.
pub struct ChildPolicy {
    machine: Machine,
    /// The emulator's command line, with a full path first, since a child may have no `PATH`.
    emulator: Vec<String>,
    /// If false, such a program fails to run.
    pub are_emulated: bool,
}

impl ChildPolicy {
    /// `None` unless `emulator` is QEMU, or a script that runs it.
    pub fn of(emulator: &str, search_path: &str, is_sandboxed: bool) -> Option<Self> {
        let program = find_program(program_of(emulator), search_path);
        let in_a_file = |word: &str| {
            let file = find_program(word, search_path)?.canonicalize().ok()?;
            Machine::named_in(&file.file_name()?.to_string_lossy()).or_else(|| Machine::named_in(&script_text(&file)?))
        };
        let machine = Machine::named_in(emulator).or_else(|| emulator.split_whitespace().find_map(in_a_file))?;
        let mut words: Vec<String> = emulator.split_whitespace().map(str::to_owned).collect();
        if let Some(program) = program {
            words[0] = program.to_string_lossy().into_owned();
        }
        Some(Self { machine, emulator: words, are_emulated: !machine.is_own() && is_sandboxed && *SANDBOX_HAS_BINFMT })
    }

    pub fn is_i386(&self) -> bool {
        matches!(self.machine, Machine(1, 1, 3))
    }

    /// Why a crash under this emulator has no backtrace, if QEMU has no format of core for its machine.
    pub fn problem_with_cores(&self) -> Option<String> {
        matches!(self.machine, Machine(_, _, 2 | 43)).then(|| {
            "crashes have no backtrace, since QEMU writes no core for SPARC; `portbot repro --gdb` stops at one"
                .to_owned()
        })
    }

    /// Why this machine cannot keep children from running natively, if it cannot.
    pub fn problem(&self) -> Option<&'static str> {
        (self.machine.is_own() && !*CAN_INTERCEPT).then_some(
            "a test's children would leave the emulator, as it is for this machine's own architecture; stopping them \
            takes seccomp on Linux 5.9 or later, so use such a worker or one of another architecture",
        )
    }

    /// What a job's log says before its tests.
    pub fn warning(&self) -> Option<&'static str> {
        if self.machine.is_own() {
            return Some(
                "an emulated program that starts another will fail here with \"Exec format error\", since that would \
                run on the real CPU; a worker of another architecture can emulate it",
            );
        }
        (!self.are_emulated).then_some(
            "a program of the target that starts without $EMULATOR, as a test's child does, will fail here with SIGSYS \
            or \"Exec format error\"; emulating it takes the sandbox, and binfmt_misc on Linux 6.7 or later",
        )
    }

    /// Sets `command` up so that no child runs natively. If children are emulated, it returns the text of
    /// [`INTERPRETER`], and the command starts as root of a user namespace.
    pub fn confine(&self, command: &mut Command) -> Option<String> {
        if self.are_emulated {
            start::register_binfmt(command, self.machine.binfmt_rule());
            return Some(self.interpreter());
        }
        if self.machine.is_own() {
            intercept_execs(command, runs_qemu);
            return None;
        }
        // A 64-bit kernel can run its own architecture's 32-bit programs natively. For any other, `execve` just fails.
        if let Machine(1, order, number) = self.machine {
            const AUDIT_ARCH_LITTLE_ENDIAN: u32 = 0x4000_0000;
            start::forbid_architecture(
                command,
                u32::from(number) | if order == 1 { AUDIT_ARCH_LITTLE_ENDIAN } else { 0 },
            );
        }
        // The machine's own `binfmt_misc` may start another QEMU, which would take its default CPU.
        if let Some(cpu) = self.emulator.iter().skip_while(|word| *word != "-cpu").nth(1) {
            command.env("QEMU_CPU", cpu);
        }
        None
    }

    fn interpreter(&self) -> String {
        let words = Vec::from_iter(self.emulator.iter().map(|word| quoted(word)));
        let program = Path::new(&self.emulator[0]);
        let name = if is_qemu(program) && script_text(program).is_none() { r#"-0 "$portbot_name""# } else { "" };
        let arguments = "portbot_program=$1 portbot_name=$2; shift 2";
        format!("#!/bin/sh\n{arguments}\nexec {} {name} \"$portbot_program\" \"$@\"\n", words.join(" "))
    }
}
