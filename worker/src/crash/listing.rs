//! What to ask gdb about a core, and how to read its answers. Nothing here does I/O.

use std::ops::Range;
use std::sync::LazyLock;

use portbot_model::text::truncate;
use regex::Regex;

/// Printed between the answers.
const SEPARATOR: &str = "--portbot--";
/// Where instructions vary in length, only decoding forward tells where one begins. So gdb tries every start up to this
/// far before the fault. A wrong start soon falls into step.
const BYTES_BEFORE: usize = 48;
const NEIGHBOURS: usize = 5;
const MAX_PLACE_CHARS: usize = 80;

/// A frame's address if it has one, and its function.
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^#[0-9]+ +(?:0x([0-9a-f]+) in )?\.?(.+?) \(").expect("it is valid"));
/// The frames that only carry out an abort or a call to the C library.
static RUNTIME: LazyLock<Regex> = LazyLock::new(|| {
    let functions = concat!(
        r"(?:\.?_*(?:GI_+)?(?:raise|gsignal|abort|assert_fail|pthread_kill|kernel_vsyscall|libc_message|dl_sysinfo)",
        r"(?:_[a-z0-9_]+)?(?:\.[a-z0-9.]+)?|[^ ]*(?:Abort|Fatal|Dcheck)[^(]*(?:\(.*\))?)",
    );
    let libraries = r" from [^ ]*/(?:libc|libpthread|libstdc\+\+|ld[^/.]*)\.so";
    Regex::new(&format!(r"^#[0-9]+ +(?:0x[0-9a-f]+ in )?{functions} \(|{libraries}")).expect("it is valid")
});
/// A section of the program or of a library.
static SECTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"0x([0-9a-f]+) - 0x([0-9a-f]+) is \.").expect("it is valid"));

pub fn commands(all_threads: bool) -> impl Iterator<Item = String> {
    let backtrace = if all_threads { "thread apply all -ascending backtrace 30" } else { "backtrace 50" };
    let fixed = [backtrace, "info registers", "info files", "disassemble /r $pc,+32"].map(str::to_owned);
    let before = (1..=BYTES_BEFORE).rev().map(|bytes| format!("disassemble /r $pc-{bytes},$pc+1"));
    fixed.into_iter().chain(before).flat_map(|command| [format!(r"echo \n{SEPARATOR}\n"), command])
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub backtrace: String,
    pub registers: String,
    pub instruction: String,
    pub disassembly: String,
    /// The function that crashed, or the kind of code if it has no symbol. Empty if that cannot be told.
    pub place: String,
}

impl Listing {
    /// `None` if there is not even a backtrace.
    pub fn parse(output: &str, has_program: bool) -> Option<Self> {
        let mut answers = output.split(&format!("\n{SEPARATOR}\n")).skip(1).collect::<Vec<_>>().into_iter();
        let backtrace = answers.next().filter(|text| text.contains("#0"))?.trim();
        let [registers, files, after] = std::array::from_fn(|_| answers.next().unwrap_or_default());
        let after = Vec::from_iter(instructions(after).take(NEIGHBOURS + 1));
        let before = answers.find_map(leading_to_the_fault).unwrap_or_default();
        let instruction = after.first().map(|[.., text]| Vec::from_iter(text.split_whitespace()).join(" "));
        let instruction = instruction.unwrap_or_default();
        let registers = registers.lines().filter(|line| !line.contains("<unavailable>"));
        Some(Self {
            place: if has_program { place(backtrace, files, &instruction).unwrap_or_default() } else { String::new() },
            backtrace: backtrace.to_owned(),
            registers: Vec::from_iter(registers).join("\n"),
            disassembly: in_columns(&[before, after].concat()),
            instruction,
        })
    }
}

/// Each one's address, bytes and text.
fn instructions(answer: &str) -> impl Iterator<Item = [&str; 3]> {
    answer.lines().filter_map(|line| Vec::from_iter(line.splitn(3, '\t')).try_into().ok())
}

/// The last instructions before the fault, if the answer arrives at it by valid ones.
fn leading_to_the_fault(answer: &str) -> Option<Vec<[&str; 3]>> {
    let mut lines = Vec::from_iter(instructions(answer));
    lines.pop_if(|[address, ..]| address.starts_with("=>"))?;
    let lines = lines.split_off(lines.len().saturating_sub(NEIGHBOURS));
    lines.iter().all(|[.., text]| !text.contains("(bad)")).then_some(lines)
}

fn in_columns(lines: &[[&str; 3]]) -> String {
    let [first, second] = [0, 1].map(|column| lines.iter().map(|line| line[column].len()).max().unwrap_or(0));
    let line = |[address, bytes, text]: &[&str; 3]| {
        format!("{address:first$}  {bytes:second$}  {}", text.trim_end().replace('\t', " "))
    };
    Vec::from_iter(lines.iter().map(line)).join("\n")
}

fn place(backtrace: &str, files: &str, instruction: &str) -> Option<String> {
    let number = |digits: &str| u64::from_str_radix(digits, 16).unwrap_or(0);
    let frame = backtrace.lines().filter(|line| !RUNTIME.is_match(line)).find_map(|line| FRAME.captures(line))?;
    if &frame[2] != "??" {
        return Some(truncate(&frame[2], MAX_PLACE_CHARS).into_owned());
    }
    let address = number(frame.get(1)?.as_str());
    let mut sections = SECTION.captures_iter(files).map(|it| Range { start: number(&it[1]), end: number(&it[2]) });
    if sections.any(|section| section.contains(&address)) {
        return None;
    }
    Some(match (frame[0].starts_with("#0 "), instruction.split(' ').next()) {
        (true, Some("")) => "unmapped memory".to_owned(),
        (true, Some(mnemonic)) => format!("generated code ({mnemonic})"),
        _ => "generated code".to_owned(),
    })
}
