//! The numbers that tune discovery.
//!
//! Unless it says otherwise, each was set on the projects that `docs/init.md` lists.

/// Beside a single known backend, a sibling is one too if the two define at least this many things in common,
pub const MIN_COMMON_THINGS: usize = 5;
/// or this many if neither has a known name, since Node's ciphers share a small interface too,
pub const MIN_COMMON_THINGS_UNNAMED: usize = 30;
/// and if they are at least this alike. Modules that only share a style stay below it.
pub const MIN_LIKENESS: f64 = 0.3;
/// A further sibling is a backend if it is this much as alike to the known ones as they are to each other.
pub const FURTHER_SIBLING_LIKENESS: f64 = 0.5;
/// A group of siblings counts this many times as much for each of its first two CPU names. Operating systems and
/// library modules define the same things too, as in OCaml's `otherlibs/unix` and `stdlib`.
pub const CPU_NAME_WEIGHT: usize = 8;
/// A further group belongs to the backends if it has this share of the main group's common things and commits.
pub const MIN_GROUP_SHARE: f64 = 0.02;
/// A backend has this share of the median backend's common things. wasmtime switches stacks on CPUs that it cannot
/// compile for.
pub const MIN_BACKEND_SHARE: f64 = 0.15;
/// Of two related names, the lesser is a part of the other unless it has this share of the other's core things.
/// LuaJIT's `x64` has 55% and is a part. V8's `ia32` has 77% and TinyCC's `x86_64` 78%, and they are whole.
pub const WHOLE_BACKEND_SHARE: f64 = 0.65;

/// How many of the latest commits show who leads.
pub const RECENT_COMMITS: usize = 10_000;
/// A backend is the twin of a sibling that has this share of its lines. SBCL's `loongarch64`, which is none, has 69%
/// of `riscv`'s.
pub const TWIN_LINES: f64 = 0.75;

/// The first list goes back this far,
pub const FIRST_LIST_DAYS: i64 = 365;
/// or further, until some port has this many debts, as in a project that has gone quiet,
pub const MIN_FIRST_LIST: usize = 20;
/// or less far, so that no port has more than this many. These three are a choice, not measured.
pub const MAX_FIRST_LIST: usize = 50;
